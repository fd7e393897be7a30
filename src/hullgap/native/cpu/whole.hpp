// SMO on whole problems, many in one call. It keeps its kernel values between calls, so a problem may take several.
#pragma once

#include <memory>

#include "interface.hpp"

class WholeProblems {
public:
    // All that the arguments point to must outlive the result. `bounds` is for float32 rows, and null for float64.
    static std::unique_ptr<WholeProblems> open(const Matrix& matrix, const Float32Bounds* bounds, const Batch& batch,
                                               const BatchState& state, const StorePlan& plan);

    virtual ~WholeProblems() = default;

    // Improve the chosen problems, and write how each stands in the state's `stages`. Their steps count towards the
    // rule's limit. One is paused after `problem_work`, and none begins once the call has done that much for each lane.
    // A paused one goes on where it was if it is chosen in the very next call, and otherwise starts anew.
    virtual void solve_some(const Index* chosen, Index count, const StopRule& rule, double problem_work) = 0;
};
