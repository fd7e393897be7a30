// One round of the block solver: select a block, solve it, update the gradient, and find its extremes.
#pragma once

#include "interface.hpp"

// Fill an active set, whose arrays have room, with the held variables at those places; and summarise it. Its distinct
// rows are found if it comes with room for their starts.
SummaryCounts take_up(const HeldVariables& held, const Index* places, Index threads, ActiveSet& active);

// Copy the variables and their gradient back. `unit_errors` may be null; see native/active.py.
void hand_back(const ActiveSet& active, const Index* places, const double* unit_errors, double term_size, Index threads,
               const HeldVariables& held);

// Write how far each variable is from violating, against those extremes of each group.
void find_slack(const HeldVariables& held, const double* highest, const double* lowest, Index threads, double* slack);

// Pack the active variables' rows into `panels`, if they are dense.
void pack_active(const Rows& rows, const ActiveSet& active, Index threads);

// Fill `rising`, `falling`, `highest` and `lowest`.
SummaryCounts summarise(const ActiveSet& active, Index threads);

// Fill most of the block with an even sample of the violators within its depth, on each side that has too many to fit.
void sample_violators(const ActiveSet& active, Block& block);

// Add to the block, up to its capacity, equal shares of each group's highest risers and lowest fallers.
void select_violators(const Sides& sides, Block& block);

// Fill the block with the variables that want to move whose rows are nearest to each seed; with none if all would fit.
Contrast select_neighbours(const Sides& sides, const Rows& rows, const Index* variable_rows, const Seeds& seeds,
                           Index threads, Block& block);

// Improve some variables from their known gradient. Only the report's size, steps and rows are filled in.
RoundReport solve_block(const Matrix& matrix, const Variables& variables, const double* gradient, const StopRule& rule,
                        Index threads, double* dual);

// `summarise` must have seen the gradient as it stands. The block comes back as what the next one must hold.
RoundReport run_round(const Matrix& matrix, const ActiveSet& active, const StopRule& rule, Index block_threads,
                      Index threads, Block& block, SummaryCounts& counts);
