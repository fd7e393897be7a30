// The library's C interface. Each function returns 0, or 1 if it ran out of memory; no exception leaves it.
#include <utility>

#include "linear.hpp"
#include "loops.hpp"
#include "rounds.hpp"
#include "sums.hpp"
#include "whole.hpp"

namespace {

template <typename Work>
int guarded(Work work) {
    try {
        work();
        return 0;
    } catch (...) {  // on macOS `operator new` may be the system's, whose exceptions have types unknown here
        return 1;
    }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int hullgap_panel_bytes() { return PANEL_VECTORS * VECTOR_BYTES; }

int hullgap_seconds_shared(double* seconds) {
    return guarded([&] { *seconds = seconds_shared(); });
}

int hullgap_values_computed(Index in_float32, Index* count) {
    return guarded([&] { *count = values_computed(in_float32); });
}

int hullgap_count_roundings(const RowData* rows, Index threads, double* roundings) {
    return guarded([&] { count_roundings(*rows, threads, roundings); });
}

int hullgap_kernel_sums(const Rows* target_rows, const Index* targets, Index count, const Rows* source_rows,
                        const Terms* terms, const Nearness* nearness, Index threads, double* out) {
    const auto sums = source_rows->data.is_float32 ? kernel_sums<float> : kernel_sums<double>;
    return guarded([&] { sums(*target_rows, targets, count, *source_rows, *terms, *nearness, threads, out); });
}

int hullgap_kernel_values(const Rows* target_rows, const Index* targets, Index count, const Rows* source_rows,
                          const Index* sources, Index source_count, Index threads, double* out) {
    const auto values = source_rows->data.is_float32 ? kernel_values<float> : kernel_values<double>;
    return guarded([&] { values(*target_rows, targets, count, *source_rows, sources, source_count, threads, out); });
}

int hullgap_split_into_cells(const RowData* rows, Index threads, Index* cell_of_row, Boxes* cells) {
    return guarded([&] { split_into_cells(*rows, threads, cell_of_row, *cells); });
}

int hullgap_mark_near_cells(const Boxes* targets, const Boxes* sources, Index is_absolute, double reach, Index threads,
                            unsigned char* is_near) {
    return guarded([&] { mark_near_cells(*targets, *sources, is_absolute, reach, threads, is_near); });
}

int hullgap_open_problems(const Matrix* matrix, const Float32Bounds* bounds, const Batch* batch,
                          const BatchState* state, const StorePlan* plan, Handle* problems) {
    return guarded([&] { problems->object = WholeProblems::open(*matrix, bounds, *batch, *state, *plan).release(); });
}

int hullgap_solve_some(const Handle* problems, const Index* chosen, Index count, const StopRule* rule,
                       double problem_work) {
    return guarded(
        [&] { static_cast<WholeProblems*>(problems->object)->solve_some(chosen, count, *rule, problem_work); });
}

int hullgap_close_problems(Handle* problems) {
    return guarded([&] { delete static_cast<WholeProblems*>(std::exchange(problems->object, nullptr)); });
}

int hullgap_solve_block(const Matrix* matrix, const Variables* variables, const double* gradient, const StopRule* rule,
                        Index threads, double* dual, RoundReport* report) {
    return guarded([&] { *report = solve_block(*matrix, *variables, gradient, *rule, threads, dual); });
}

int hullgap_pack_active(const Rows* rows, const ActiveSet* active, Index threads) {
    return guarded([&] { pack_active(*rows, *active, threads); });
}

int hullgap_take_up(const HeldVariables* held, const Index* places, Index threads, ActiveSet* active,
                    SummaryCounts* counts) {
    return guarded([&] { *counts = take_up(*held, places, threads, *active); });
}

int hullgap_hand_back(const ActiveSet* active, const Index* places, const double* unit_errors, double term_size,
                      Index threads, const HeldVariables* held) {
    return guarded([&] { hand_back(*active, places, unit_errors, term_size, threads, *held); });
}

int hullgap_find_slack(const HeldVariables* held, const double* highest, const double* lowest, Index threads,
                       double* slack) {
    return guarded([&] { find_slack(*held, highest, lowest, threads, slack); });
}

int hullgap_summarise(const ActiveSet* active, Index threads, SummaryCounts* counts) {
    return guarded([&] { *counts = summarise(*active, threads); });
}

int hullgap_select_violators(const Sides* sides, Block* block) {
    return guarded([&] { select_violators(*sides, *block); });
}

int hullgap_select_neighbours(const Sides* sides, const Rows* rows, const Index* variable_rows, const Seeds* seeds,
                              Index threads, Block* block, Contrast* contrast) {
    return guarded([&] { *contrast = select_neighbours(*sides, *rows, variable_rows, *seeds, threads, *block); });
}

int hullgap_run_round(const Matrix* matrix, const ActiveSet* active, const StopRule* rule, Index block_threads,
                      Index threads, Block* block, SummaryCounts* counts, RoundReport* report) {
    return guarded([&] { *report = run_round(*matrix, *active, *rule, block_threads, threads, *block, *counts); });
}

int hullgap_sum_gap(const Batch* batch, const double* dual, const double* gradient, const double* noise,
                    const double* error, const double* factors, Index threads, double* biases, GapSums* sums) {
    return guarded([&] { sum_gap(*batch, dual, gradient, noise, error, factors, threads, biases, sums); });
}

int hullgap_make_feasible(const Batch* batch, const double* totals, double* dual) {
    return guarded([&] { make_feasible(*batch, totals, dual); });
}

int hullgap_find_medians(const RowData* rows, double* medians) {
    return guarded([&] { find_medians(*rows, medians); });
}

int hullgap_find_signs(const RowData* rows, double unit, Sign* signs, bool* are_indicators) {
    return guarded([&] { *are_indicators = find_signs(*rows, unit, signs); });
}

int hullgap_count_moved_entries(const RowData* given, const double* centre, Index threads, Index* starts) {
    return guarded([&] { count_moved_entries(*given, centre, threads, starts); });
}

int hullgap_prepare_rows(const RowData* given, const double* centre, double scale, Index is_absolute, Index threads,
                         const RowData* prepared, double* lengths) {
    return guarded([&] { prepare_rows(*given, centre, scale, is_absolute, threads, *prepared, lengths); });
}

int hullgap_hash_rows(const RowData* data, const Index* chosen, Index count, Index threads, std::uint64_t* keys) {
    return guarded([&] { hash_rows(*data, chosen, count, threads, keys); });
}

int hullgap_mark_different_rows(const RowData* data, const Index* ordered, Index count, Index threads, bool* is_new) {
    return guarded([&] { mark_different_rows(*data, ordered, count, threads, is_new); });
}

int hullgap_add_outer_products(const RowData* data, const double* weights, double* lower_triangle) {
    return guarded([&] { add_outer_products(*data, weights, lower_triangle); });
}

int hullgap_invert_shifted(const double* values, const double* shifts, double ridge, Index order, Index threads,
                           double* inverse, bool* is_definite) {
    return guarded([&] { *is_definite = invert_shifted(values, shifts, ridge, order, threads, inverse); });
}

int hullgap_eliminate(double* tableau, Index* basis, Index rank, const Index* others, Index count, const double* lower,
                      const double* upper, double* dual) {
    return guarded([&] { eliminate(tableau, basis, rank, others, count, lower, upper, dual); });
}

int hullgap_multiply_rows(const Design* design, const double* weights, Index threads, double* scores) {
    return guarded([&] { multiply_rows(*design, weights, threads, scores); });
}

int hullgap_sum_rows(const Design* design, const double* factors, Index are_squared, Index threads, double* sum) {
    return guarded([&] { sum_rows(*design, factors, are_squared, threads, sum); });
}

int hullgap_add_square(const Design* design, const Index* rows, const double* factors, Index count, Index threads,
                       double* square) {
    return guarded([&] { add_square(*design, rows, factors, count, threads, square); });
}

int hullgap_smooth(const Smoothing* smoothing, double* duals, double* curvature, SmoothingSums* sums) {
    return guarded([&] { *sums = smooth(*smoothing, duals, curvature); });
}

int hullgap_sum_losses(const Smoothing* smoothing, SmoothingSums* sums) {
    return guarded([&] { *sums = sum_losses(*smoothing); });
}

int hullgap_find_clearance(const Smoothing* smoothing, double* clearance) {
    return guarded([&] { find_clearance(*smoothing, clearance); });
}

int hullgap_slope_at(const Smoothing* smoothing, const double* falls, double step, Slope* slope) {
    return guarded([&] { *slope = slope_at(*smoothing, falls, step); });
}

int hullgap_project_on_simplex(double* values, Index count, Index width) {
    return guarded([&] {
        for (Index row = 0; row < count; row++) project_on_simplex(values + row * width, width);
    });
}

int hullgap_descend_by_rows(const Design* design, const ResidualLoss* loss, const double* targets, Index max_visits,
                            Sweeps* sweeps, double* dual, double* weights) {
    return guarded([&] { descend_by_rows(*design, *loss, targets, max_visits, *sweeps, dual, weights); });
}

int hullgap_descend_by_columns(const RowData* columns, const ResidualLoss* loss, Index max_visits, Sweeps* sweeps,
                               double* residuals, double* weights) {
    return guarded([&] { descend_by_columns(*columns, *loss, max_visits, *sweeps, residuals, weights); });
}

int hullgap_descend_jointly(const Design* design, const Index* labels, const double* caps, Index classes,
                            Index max_visits, Sweeps* sweeps, double* duals, double* weights) {
    return guarded([&] { descend_jointly(*design, labels, caps, classes, max_visits, *sweeps, duals, weights); });
}

int hullgap_add_shapley_values(const ProductGames* games, const Quadrature* quadrature, Index threads, double* values) {
    return guarded([&] { add_shapley_values(*games, *quadrature, threads, values); });
}

int hullgap_scan_libsvm(const unsigned char* text, Index length, Index most_index, Index longest_word, Column* columns,
                        double* values, Index* row_ends, Index* line_numbers, Index* label_spans, Index* hard_numbers,
                        ScanResult* result) {
    return guarded([&] {
        *result = scan_libsvm(text, length, most_index, longest_word, columns, values, row_ends, line_numbers,
                              label_spans, hard_numbers);
    });
}

}  // extern "C"
#pragma GCC visibility pop
