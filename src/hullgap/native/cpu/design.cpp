// Products of a design with a vector, from either side.
#include <vector>

#include "entries.hpp"
#include "linear.hpp"
#include "team.hpp"

namespace {

constexpr Index SCORED_ROWS = 2048;  // in a task

// A sum is cut into parts by its size alone, so that it does not depend on the thread count.
constexpr Index MAX_PARTS = 32;
constexpr Index MIN_PART_ENTRIES = 1 << 15;
constexpr Index PART_ENTRIES_PER_COLUMN = 16;  // since each part has a whole vector to clear and to add

}  // namespace

void multiply_rows(const Design& design, const double* weights, Index threads, double* scores) {
    const RowData& rows = design.rows;
    const double intercept = design.constant * weights[rows.width];
    run_tasks(threads, divide_up(rows.count, SCORED_ROWS), [&](Index task, Index) {
        const Index end = std::min(rows.count, (task + 1) * SCORED_ROWS);
        for (Index row = task * SCORED_ROWS; row < end; row++) scores[row] = dot(rows, row, weights) + intercept;
    });
}

// The sum of the rows, or of their squared entries, times the factors. A row whose factor is zero is not read.
void sum_rows(const Design& design, const double* factors, Index are_squared, Index threads, double* sum) {
    const RowData& rows = design.rows;
    const Index width = rows.width + 1;
    const Index entries = rows.starts ? rows.starts[rows.count] : rows.count * rows.width;
    const Index parts = std::clamp(entries / (MIN_PART_ENTRIES + PART_ENTRIES_PER_COLUMN * width), Index(1), MAX_PARTS);
    std::vector<std::vector<double>> sums(parts);
    run_tasks(threads, parts, [&](Index part, Index) {
        std::vector<double> own(width);
        double total = 0;
        for (Index row = rows.count * part / parts; row < rows.count * (part + 1) / parts; row++) {
            const double factor = factors[row];
            if (factor == 0) continue;
            total += factor;
            if (are_squared) {
                for_each_entry(rows, row, [&](Index column, double x) { own[column] += factor * x * x; });
            } else {
                add_row(rows, row, factor, own.data());
            }
        }
        own.back() = total * design.constant * (are_squared ? design.constant : 1);
        sums[part] = std::move(own);
    });
    std::fill(sum, sum + width, 0.0);
    for (const std::vector<double>& own : sums) {
        for (Index column = 0; column < width; column++) sum[column] += own[column];
    }
}
