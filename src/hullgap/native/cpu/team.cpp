// Each calling thread has a team of helpers of its own, so callers never wait for each other. A team ends with its
// caller's thread. A forked child has none of its parent's threads, so it abandons the team and starts another.
#include "team.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

namespace {

// Waking a sleeping thread takes about as long as a small task, so a thread looks for work this long before it
// sleeps. It yields meanwhile, which costs others nothing when cores are scarce.
constexpr std::chrono::microseconds VIGIL(400);

template <typename Condition>
void watch_briefly(Condition is_met) {
    const auto end = std::chrono::steady_clock::now() + VIGIL;
    while (!is_met() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

// The caller and the helpers own the team together, and the last of them to end frees it.
class Team : public std::enable_shared_from_this<Team> {
public:
    // The helpers are not waited for. On Windows a thread that is ending holds a lock that they need in order to end.
    void dismiss() {
        {
            const std::lock_guard<std::mutex> lock(mutex);
            is_dismissed = true;
            job_number++;
        }
        job_posted.notify_all();
    }

    void run(Index threads, Index count, const Task& task) {
        hire(threads - 1);
        {
            const std::lock_guard<std::mutex> lock(mutex);
            job = &task;
            job_threads = threads;
            task_count = count;
            next_task = 0;
            job_number++;
        }
        job_posted.notify_all();
        work(task, 0);

        // Only the helpers that have begun are waited for, so one that gets no core delays nobody.
        watch_briefly([this] { return working == 0; });
        std::unique_lock<std::mutex> lock(mutex);
        job = nullptr;
        job_done.wait(lock, [this] { return working == 0; });
        const std::exception_ptr thrown = failure;
        failure = nullptr;
        if (thrown) std::rethrow_exception(thrown);
    }

private:
    void hire(Index wanted) {
        try {
            for (; helper_count < wanted; helper_count++) {
                std::thread(&Team::serve, shared_from_this(), helper_count + 1).detach();
            }
        } catch (const std::system_error&) {
            // The system allows no more threads. Those that there are will do all the tasks.
        }
    }

    void serve(Index thread) {
        Index last_job = 0;
        bool took_part = true;
        while (true) {
            if (took_part) watch_briefly([&] { return job_number != last_job; });
            std::unique_lock<std::mutex> lock(mutex);
            job_posted.wait(lock, [&] { return job_number != last_job; });
            if (is_dismissed) return;
            last_job = job_number;
            took_part = thread < job_threads;
            if (!job || !took_part) continue;
            const Task& task = *job;
            working++;
            lock.unlock();
            work(task, thread);
            lock.lock();
            if (--working == 0) job_done.notify_one();
        }
    }

    void work(const Task& task, Index thread) {
        try {
            for (Index mine = next_task++; mine < task_count; mine = next_task++) task(mine, thread);
        } catch (...) {
            const std::lock_guard<std::mutex> lock(mutex);
            failure = std::current_exception();
        }
    }

    Index helper_count = 0;
    std::mutex mutex;
    std::condition_variable job_posted;
    std::condition_variable job_done;
    const Task* job = nullptr;
    Index job_threads = 0;
    Index task_count = 0;
    std::atomic<Index> job_number{0};
    std::atomic<Index> next_task{0};
    std::atomic<Index> working{0};
    std::exception_ptr failure;
    bool is_dismissed = false;
};

struct Caller {
    ~Caller() { team->dismiss(); }

    const std::shared_ptr<Team> team = std::make_shared<Team>();
    std::chrono::duration<double> time_shared{0};
};

thread_local std::unique_ptr<Caller> caller;

#ifndef _WIN32
void abandon_team() { static_cast<void>(caller.release()); }

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, abandon_team);
#endif

}  // namespace

void run_tasks(Index threads, Index count, const Task& task) {
    threads = std::min(threads, count);
    if (threads <= 1) {
        for (Index each = 0; each < count; each++) task(each, 0);
        return;
    }
    if (!caller) caller = std::make_unique<Caller>();
    const auto began = std::chrono::steady_clock::now();
    caller->team->run(threads, count, task);
    caller->time_shared += std::chrono::steady_clock::now() - began;
}

double seconds_shared() { return caller ? caller->time_shared.count() : 0; }
