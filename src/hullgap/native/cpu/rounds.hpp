// One round of the block solver: select a block, solve it, update the gradient, and survey the result.
#pragma once

#include "interface.hpp"

// Pack the active variables' rows into `panels`, if they are dense.
void pack_active(const Rows& rows, const ActiveSet& active, Index threads);

// Fill `rising`, `falling`, `highest` and `lowest`.
SurveyCounts survey(const ActiveSet& active);

// Add to the block, up to its capacity, equal shares of each group's highest risers and lowest fallers.
void select_violators(const double* rising, const double* falling, Index groups, Index count, Block& block);

// Improve some variables from their known gradient, and return the steps taken.
Index solve_block(const Matrix& matrix, const Variables& variables, const double* gradient, const StopRule& rule,
                  Index threads, double* dual, Index& rows_computed);

// The last survey must be of the gradient as it stands.
SurveyCounts run_round(const Matrix& matrix, const ActiveSet& active, const StopRule& rule, Index row_threads,
                       Index threads, Block& block);
