#include "rounds.hpp"

#include <cmath>

#include "entries.hpp"
#include "gathered.hpp"
#include "smo.hpp"

namespace {

constexpr Index MIN_SHARED_SUMMARY = 2 * STRETCH_LENGTH;  // variables

// The rows whose variables changed, and by how much.
struct Change {
    std::vector<Index> rows;
    std::vector<double> sizes;
};

template <typename Real>
KeptPanels<Real> panels_of(const Rows& rows, const ActiveSet& active) {
    return {rows, active.distinct.rows, active.distinct.count, active.panels};
}

// Add a multiple of a panel's totals, one for each distinct row from `first` on, to the values of their variables.
void add_to_variables(const DistinctRows& distinct, Index first, int size, double factor, const double* totals,
                      double* values) {
    for (int member = 0; !distinct.starts && member < size; member++) values[first + member] += factor * totals[member];
    for (int member = 0; distinct.starts && member < size; member++) {
        for (Index k = distinct.starts[first + member]; k < distinct.starts[first + member + 1]; k++) {
            values[k] += factor * totals[member];
        }
    }
}

template <typename Real>
void pack_all(const Rows& rows, const ActiveSet& active, Index threads) {
    const KeptPanels<Real> panels = panels_of<Real>(rows, active);
    run_tasks(threads, divide_up(active.distinct.count, PANEL_ROWS<Real>),
              [&](Index panel, Index) { panels.pack(panel); });
}

// Subtract the change's kernel sums from the gradient. A second line of coefficients sums the terms' sizes.
template <typename Real>
void update_gradient(const Rows& rows, const ActiveSet& active, const Change& change, Index threads) {
    const Index count = Index(change.rows.size());
    std::vector<Real> coefficients(change.sizes.begin(), change.sizes.end());
    for (Index j = 0; active.term_sizes && j < count; j++) {
        coefficients.push_back(Real(std::abs(change.sizes[j]) * active.error_factors[change.rows[j]]));
    }
    const Index lines = active.term_sizes ? 2 : 1;
    const Index segment_starts[] = {0, count};
    const Index outputs[] = {0, 1};
    const Terms terms = {change.rows.data(), count, coefficients.data(), lines, segment_starts, 1, outputs, lines};

    Workbenches<Real> benches(rows, lines, threads);
    run_tasks(threads, divide_up(active.distinct.count, PANEL_ROWS<Real>), [&](Index task, Index thread) {
        Workbench<Real>& bench = benches.of(thread);
        const Index first = task * PANEL_ROWS<Real>;
        const Index* members = active.distinct.rows + first;
        const int size = members_in_panel<Real>(task, active.distinct.count);
        const Terms own_terms = bench.terms_for(terms, active.nearness, members, size);
        if (own_terms.count == 0) return;
        const Panel<Real> panel =
            active.panels ? panels_of<Real>(rows, active)[task] : bench.packer.pack(members, size);
        double* totals = bench.totals.data();
        sum_for_panel(panel, rows, own_terms, bench.tile, totals);
        add_to_variables(active.distinct, first, size, -1, totals, active.gradient);
        if (active.term_sizes)
            add_to_variables(active.distinct, first, size, 1, totals + PANEL_ROWS<Real>, active.term_sizes);
    });
}

// Under the linear kernel the change is one vector, so the update costs one kernel row.
void update_linear_gradient(const Rows& rows, const ActiveSet& active, const Change& change, Index threads) {
    std::vector<double> direction(rows.data.width);
    for (std::size_t j = 0; j < change.rows.size(); j++)
        add_row(rows.data, change.rows[j], change.sizes[j], direction.data());
    run_tasks(threads, divide_up(active.distinct.count, PANEL_ROWS<double>), [&](Index task, Index) {
        const Index first = task * PANEL_ROWS<double>;
        const int size = members_in_panel<double>(task, active.distinct.count);
        double totals[PANEL_ROWS<double>] = {};
        for (int member = 0; is_sparse(rows) && member < size; member++) {
            totals[member] = dot(rows.data, active.distinct.rows[first + member], direction.data());
        }
        for (Index column = 0; !is_sparse(rows) && column < rows.data.width; column++) {
            const double* line = panels_of<double>(rows, active)[task].lines + column * PANEL_ROWS<double>;
            for (int member = 0; member < size; member++) totals[member] += direction[column] * line[member];
        }
        add_to_variables(active.distinct, first, size, -1, totals, active.gradient);
    });
}

template <typename Real>
RoundReport solve_block_in(const Matrix& matrix, const Variables& variables, const double* gradient,
                           const StopRule& rule, Index threads, double* dual) {
    const auto layout = Layout<Real>::in_one_part(variables.count);
    Smo<Real> smo(matrix, variables.count, variables.group_count, layout.room_for(variables.count), threads);
    smo.reset(variables, layout, variables.count, dual);
    if (rule.needs_most_rows) smo.compute_all_rows();
    smo.load_gradient(gradient);
    smo.run(rule);
    RoundReport report = {};
    report.size = variables.count;
    report.steps = smo.steps();
    report.rows_computed = smo.rows().computed_count();
    return report;
}

// Enter a solved block's variables among the active ones, and their changes in the report.
Change enter_block(const Matrix& matrix, const ActiveSet& active, const Block& block, const Gathered& solved,
                   RoundReport& report) {
    Change change;
    for (Index k = 0; k < block.count; k++) {
        const Index place = block.places[k];
        const double before = active.dual[place];
        const double after = solved.dual[k];
        if (after == before) continue;
        active.dual[place] = after;
        change.rows.push_back(solved.rows[k]);
        change.sizes.push_back(after - before);

        const double scale = matrix.scales[solved.rows[k]];
        const double old_move = scale * (before - active.anchor[place]);
        const double new_move = scale * (after - active.anchor[place]);
        report.changed++;
        report.change_mass += scale * std::abs(after - before);
        report.mass_gained += scale * (std::abs(after) - std::abs(before));
        report.move_gained += new_move * new_move - old_move * old_move;
        if (active.error_factors) report.term_size += active.error_factors[solved.rows[k]] * std::abs(after - before);
    }
    return change;
}

// A block's free variables stay for the next. If they would fill more than half of it, they take turns.
void keep_free_variables(const Gathered& solved, Index turn, Block& block) {
    Index free = 0;
    for (Index k = 0; k < block.count; k++) {
        if (solved.lower[k] < solved.dual[k] && solved.dual[k] < solved.upper[k])
            block.places[free++] = block.places[k];
    }
    block.count = std::min(free, block.capacity / 2);
    if (free > block.count) std::rotate(block.places, block.places + turn % free, block.places + free);
}

}  // namespace

void pack_active(const Rows& rows, const ActiveSet& active, Index threads) {
    if (!active.panels) return;
    if (rows.data.is_float32) {
        pack_all<float>(rows, active, threads);
    } else {
        pack_all<double>(rows, active, threads);
    }
}

RoundReport solve_block(const Matrix& matrix, const Variables& variables, const double* gradient, const StopRule& rule,
                        Index threads, double* dual) {
    const auto solve = matrix.rows.data.is_float32 ? solve_block_in<float> : solve_block_in<double>;
    return solve(matrix, variables, gradient, rule, threads, dual);
}

RoundReport run_round(const Matrix& matrix, const ActiveSet& active, const StopRule& rule, Index block_threads,
                      Index threads, Block& block, SummaryCounts& counts) {
    if (block.depth > 0) sample_violators(active, block);
    select_violators({active.rising, active.falling, active.variables.group_count, active.variables.count}, block);
    Gathered own(active.variables, block.places, block.count, active.dual, active.gradient);
    RoundReport report = solve_block(matrix, own.variables, own.gradient.data(), rule, block_threads, own.dual.data());
    const Change change = enter_block(matrix, active, block, own, report);
    keep_free_variables(own, report.steps, block);

    const Rows& rows = matrix.rows;
    if (rows.data.is_float32) {
        update_gradient<float>(rows, active, change, threads);
    } else if (rows.measure == DOT && rows.profile == IDENTITY) {
        update_linear_gradient(rows, active, change, threads);
    } else {
        update_gradient<double>(rows, active, change, threads);
    }
    counts = summarise(active, active.variables.count > MIN_SHARED_SUMMARY ? threads : 1);
    return report;
}
