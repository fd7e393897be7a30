// Running tasks side by side.
#pragma once

#include <functional>

#include "interface.hpp"

// `thread` is below the thread count, and no two tasks that run at once have the same.
using Task = std::function<void(Index task, Index thread)>;

// Run tasks 0 to count - 1 on at most that many threads, the caller's among them. An exception in one is rethrown.
void run_tasks(Index threads, Index count, const Task& task);

// How long this thread has spent in `run_tasks` with helpers. The benchmarks find a fit's serial share from it.
double seconds_shared();
