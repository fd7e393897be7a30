// Weighted sums of kernel values, fused with the tiles so that no kernel matrix is ever stored.
#pragma once

#include "cells.hpp"
#include "team.hpp"
#include "tiles.hpp"

// Add a tile's values, times one coefficient for each source, to a total for each member. A tile is summed in its own
// precision, and the totals in float64.
template <typename Real, int VECTORS>
void add_tile(const Tile<Real>& tile, const Real* coefficients, int count, double* totals) {
    Vector<Real> sums[VECTORS] = {};
    for (int j = 0; j < count; j++) {
        for (int v = 0; v < VECTORS; v++) sums[v] += load(tile.values[j] + v * LANES<Real>) * coefficients[j];
    }
    for (int v = 0; v < VECTORS; v++) add_lanes<Real>(sums[v], totals + v * LANES<Real>);
}

// The same for a full tile that holds exponents, and for one or two lines of coefficients. No value is stored.
template <typename Real, int LINES>
void add_exponentials(const Tile<Real>& tile, Real constant, const Real* const* coefficients, int count,
                      double* const* totals) {
    constexpr int AT_ONCE = VECTOR_REGISTERS / 8;
    for (int first = 0; first < PANEL_ROWS<Real>; first += AT_ONCE * LANES<Real>) {
        Vector<Real> sums[LINES][AT_ONCE] = {};
        for (int j = 0; j < count; j++) {
            Vector<Real> values[AT_ONCE];
            for (int v = 0; v < AT_ONCE; v++) values[v] = load(tile.values[j] + first + v * LANES<Real>);
            exp2_in_place(values, constant);
            for (int line = 0; line < LINES; line++) {
                for (int v = 0; v < AT_ONCE; v++) sums[line][v] += values[v] * coefficients[line][j];
            }
        }
        for (int line = 0; line < LINES; line++) {
            for (int v = 0; v < AT_ONCE; v++) add_lanes<Real>(sums[line][v], totals[line] + first + v * LANES<Real>);
        }
    }
}

// Set `totals[output, member]` to the sums of the terms. It has PANEL_ROWS columns.
template <typename Real>
void sum_for_panel(const Panel<Real>& panel, const Rows& rows, const Terms& terms, Tile<Real>& tile, double* totals) {
    std::fill(totals, totals + terms.output_count * PANEL_ROWS<Real>, 0.0);
    const bool is_fused =
        rows.profile == EXP2 && panel.vectors() == PANEL_VECTORS && 0 < terms.lines && terms.lines <= 2;
    for (Index segment = 0; segment < terms.segments; segment++) {
        const Index end = terms.segment_starts[segment + 1];
        for (Index first = terms.segment_starts[segment]; first < end; first += TILE_SOURCES) {
            const int count = sources_in_tile(first, end);
            const auto coefficients_of = [&](Index line) {
                return static_cast<const Real*>(terms.coefficients) + line * terms.count + first;
            };
            const auto output_of = [&](Index line) {
                return totals + terms.outputs[segment * terms.lines + line] * PANEL_ROWS<Real>;
            };
            if (is_fused) {
                const Real* const coefficients[] = {coefficients_of(0), coefficients_of(terms.lines - 1)};
                double* const outputs[] = {output_of(0), output_of(terms.lines - 1)};
                const auto add = terms.lines == 1 ? add_exponentials<Real, 1> : add_exponentials<Real, 2>;
                tile.measure(panel, rows, terms.sources + first, count);
                add(tile, Real(rows.parameters[0]), coefficients, count, outputs);
                continue;
            }
            tile.fill(panel, rows, terms.sources + first, count);
            const auto add = panel.vectors() == 1 ? add_tile<Real, 1> : add_tile<Real, PANEL_VECTORS>;
            for (Index line = 0; line < terms.lines; line++) add(tile, coefficients_of(line), count, output_of(line));
        }
    }
}

// What one thread needs to work through panels of the target rows.
template <typename Real>
struct Workbench {
    Workbench(const Rows& targets, Index outputs) : packer(targets), totals(outputs * PANEL_ROWS<Real>) {}

    // Return the terms that matter to these targets.
    Terms terms_for(const Terms& all, const Nearness& nearness, const Index* targets, int count) {
        return nearness.is_near ? near_terms.of(all, nearness, targets, count) : all;
    }

    NearTerms<Real> near_terms;
    Tile<Real> tile{};  // vectors that a short panel leaves out are summed too, so they must hold numbers
    Packer<Real> packer;
    Buffer<double> totals;
};

// A workbench for each thread, made when that thread first asks for it.
template <typename Real>
class Workbenches {
public:
    Workbenches(const Rows& targets, Index outputs, Index threads)
        : targets(targets), outputs(outputs), made(threads) {}

    Workbench<Real>& of(Index thread) {
        if (!made[thread]) made[thread] = std::make_unique<Workbench<Real>>(targets, outputs);
        return *made[thread];
    }

private:
    const Rows& targets;
    Index outputs;
    std::vector<std::unique_ptr<Workbench<Real>>> made;
};

// Set `out[target, output]` to the sums of the terms. The result does not depend on the thread count.
template <typename Real>
void kernel_sums(const Rows& target_rows, const Index* targets, Index count, const Rows& source_rows,
                 const Terms& terms, const Nearness& nearness, Index threads, double* out) {
    Workbenches<Real> benches(target_rows, terms.output_count, threads);
    run_tasks(threads, divide_up(count, PANEL_ROWS<Real>), [&](Index task, Index thread) {
        Workbench<Real>& bench = benches.of(thread);
        const Index first = task * PANEL_ROWS<Real>;
        const Panel<Real> panel = bench.packer.pack(targets + first, members_in_panel<Real>(task, count));
        const double* totals = bench.totals.data();
        const Terms own_terms = bench.terms_for(terms, nearness, panel.members, panel.count);
        sum_for_panel(panel, source_rows, own_terms, bench.tile, bench.totals.data());
        for (int member = 0; member < panel.count; member++) {
            double* sums = out + (first + member) * terms.output_count;
            for (Index output = 0; output < terms.output_count; output++) {
                sums[output] = totals[output * PANEL_ROWS<Real> + member];
            }
        }
    });
}

// Set `out[target, source]` to the kernel's values.
template <typename Real>
void kernel_values(const Rows& target_rows, const Index* targets, Index count, const Rows& source_rows,
                   const Index* sources, Index source_count, Index threads, double* out) {
    Workbenches<Real> benches(target_rows, 0, threads);
    run_tasks(threads, divide_up(count, PANEL_ROWS<Real>), [&](Index task, Index thread) {
        Workbench<Real>& bench = benches.of(thread);
        const Index first_target = task * PANEL_ROWS<Real>;
        const Panel<Real> panel = bench.packer.pack(targets + first_target, members_in_panel<Real>(task, count));
        for (Index first = 0; first < source_count; first += TILE_SOURCES) {
            const int size = sources_in_tile(first, source_count);
            bench.tile.fill(panel, source_rows, sources + first, size);
            for (int member = 0; member < panel.count; member++) {
                double* values = out + (first_target + member) * source_count + first;
                for (int j = 0; j < size; j++) values[j] = bench.tile.values[j][member];
            }
        }
    });
}
