// Each calling thread has a team of helpers of its own, so callers never wait for each other. A team ends with its
// caller's thread. A forked child has none of its parent's threads, so it abandons the team and starts another.
#include "team.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace {

// Waking a sleeping thread takes about as long as a small task, so a thread looks for work this long before it
// sleeps. It yields meanwhile, which costs others nothing when cores are scarce.
constexpr std::chrono::microseconds VIGIL(400);

template <typename Condition>
void watch_briefly(Condition is_met) {
    const auto end = std::chrono::steady_clock::now() + VIGIL;
    while (!is_met() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

class Team {
public:
    ~Team() {
        {
            const std::lock_guard<std::mutex> lock(mutex);
            is_dismissed = true;
            job_number++;
        }
        job_posted.notify_all();
        for (std::thread& helper : helpers) helper.join();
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
            while (Index(helpers.size()) < wanted) helpers.emplace_back(&Team::serve, this, Index(helpers.size()) + 1);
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

    std::vector<std::thread> helpers;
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

thread_local std::unique_ptr<Team> own_team;

void abandon_team() { static_cast<void>(own_team.release()); }

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, abandon_team);

}  // namespace

void run_tasks(Index threads, Index count, const Task& task) {
    threads = std::min(threads, count);
    if (threads <= 1) {
        for (Index each = 0; each < count; each++) task(each, 0);
        return;
    }
    if (!own_team) own_team = std::make_unique<Team>();
    own_team->run(threads, count, task);
}
