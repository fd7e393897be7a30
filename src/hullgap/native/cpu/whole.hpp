// SMO on whole problems, many in one call.
#pragma once

#include "interface.hpp"

// Improve the chosen problems of a batch, and write their gradients. The steps count towards the rule's limit. Once the
// call has done `call_work` it begins no further problem; `was_solved` marks the chosen ones that it began.
// `float32_solve` may be null. A problem that runs out of work or rows in float32 gets errors of infinity.
void solve_each(const Matrix& matrix, const Float32Solve* float32_solve, const Batch& batch, const Index* chosen,
                Index count, const StopRule& rule, Index threads, double call_work, const BatchState& state,
                bool* was_solved);

// Write the float32 kernel matrix of some rows, with `stride` numbers to a line: whole vectors.
void store_square(const Rows& rows, const Index* members, Index count, Index stride, Index threads, float* out);
