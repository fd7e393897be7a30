// Running tasks side by side.
#pragma once

#include <algorithm>
#include <functional>

#include "interface.hpp"

// `thread` is below the thread count, and no two tasks that run at once have the same.
using Task = std::function<void(Index task, Index thread)>;

// Run tasks 0 to count - 1 on at most that many threads, the caller's among them. An exception in one is rethrown.
void run_tasks(Index threads, Index count, const Task& task);

// How long this thread has spent in `run_tasks` with helpers. The benchmarks find a fit's serial share from it.
double seconds_shared();

constexpr Index STRETCH_LENGTH = 4096;  // variables
constexpr Index ROWS_IN_A_TASK = 512;

// Cut the numbers below `count` into stretches of that length, and run `work(first, end)` on each.
template <typename Work>
void run_in_stretches(Index threads, Index count, Work work, Index length = STRETCH_LENGTH) {
    run_tasks(threads, (count + length - 1) / length,
              [&](Index task, Index) { work(task * length, std::min((task + 1) * length, count)); });
}
