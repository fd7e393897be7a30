#include "whole.hpp"

#include <atomic>
#include <cmath>
#include <optional>
#include <type_traits>

#include "gathered.hpp"
#include "smo.hpp"

namespace {

constexpr double UNDERFLOW_ERROR = 1e-20;  // as in matrices/rounding.py

// One problem of a batch, and its share of the batch's state.
struct Job {
    Job(const Batch& batch, const BatchState& state, Index problem) : steps(state.steps[problem]) {
        const Variables& all = batch.variables;
        const Index first = batch.starts[problem];
        variables = {all.rows + first,  all.linear + first, all.lower + first,
                     all.upper + first, all.groups + first, batch.starts[problem + 1] - first,
                     all.group_count};
        dual = state.dual + first;
        gradient = state.gradient + first;
        error = state.error + first;
    }

    Variables variables;
    double* dual;
    double* gradient;
    double* error;
    Index& steps;
};

// Improve some variables, and write their gradient. Return the work done. Float32 is for rows that cost much.
template <typename Real>
double run_afresh(Smo<Real>& smo, const Variables& variables, StopRule rule, double* dual, double* gradient,
                  Index& steps) {
    smo.reset(variables, dual);
    smo.sum_gradient(gradient);
    smo.load_gradient(gradient);
    rule.max_steps -= steps;
    const Index taken = std::is_same_v<Real, float> ? smo.run_sparingly(rule) : smo.run(rule);
    steps += taken;
    if (taken > 0) smo.sum_gradient(gradient);  // a weight that a far row once had leaves its rounding in the other
    return smo.work(taken, rule);
}

// Mark the variables that are not zero, or that their errors leave within `clearance` of violating or of the biases.
// Return whether any of them was not marked before.
bool mark_those_in_doubt(const Job& job, double clearance, std::vector<char>& is_marked) {
    const Variables& variables = job.variables;
    std::vector<double> highest(variables.group_count, -INFINITE);
    std::vector<double> lowest(variables.group_count, INFINITE);
    for (Index k = 0; k < variables.count; k++) {
        const Index group = variables.groups[k];
        if (job.dual[k] < variables.upper[k]) highest[group] = std::max(highest[group], job.gradient[k]);
        if (job.dual[k] > variables.lower[k]) lowest[group] = std::min(lowest[group], job.gradient[k]);
    }
    bool is_any_new = false;
    for (Index k = 0; k < variables.count; k++) {
        const auto [least, most] = std::minmax(highest[variables.groups[k]], lowest[variables.groups[k]]);
        const double doubt = job.error[k] + clearance;
        const bool may_rise = variables.upper[k] > 0 && !(least - job.gradient[k] > doubt);
        const bool may_fall = variables.lower[k] < 0 && !(job.gradient[k] - most > doubt);
        const bool is_in_doubt = job.dual[k] != 0 || may_rise || may_fall;
        is_any_new |= is_in_doubt && !is_marked[k];
        is_marked[k] |= is_in_doubt;
    }
    return is_any_new;
}

// One thread's room for solving problems, one at a time. Each `solve` returns the work done.
class Solver {
public:
    Solver(const Matrix& matrix, const Float32Solve* float32_solve, Index largest, Index groups, Index most_rows,
           Index threads)
        : float32_solve(float32_solve), exact(matrix, largest, groups, float32_solve ? largest : most_rows, threads) {
        if (float32_solve) rough.emplace(float32_solve->matrix, largest, groups, largest, threads);
    }

    double solve(const Job& job, const StopRule& rule) {
        if (float32_solve) return solve_in_two_precisions(job, rule);
        std::fill_n(job.error, job.variables.count, 0.0);
        return run_afresh(exact, job.variables, rule, job.dual, job.gradient, job.steps);
    }

private:
    // Variables that stay at zero add nothing to any gradient, so the others form a problem of their own.
    double solve_in_two_precisions(const Job& job, StopRule rule) {
        double work = run_afresh(*rough, job.variables, float32_solve->rule, job.dual, job.gradient, job.steps);
        if (rough->has_run_out()) {
            std::fill_n(job.error, job.variables.count, INFINITE);
            return work;
        }
        bound_errors(job);
        rule.value_work = 0;  // the work done in float32 is not thrown away for the cost of checking it
        const double clearance = float32_solve->clearance * rough->unit(rule);
        std::vector<char> is_kept(job.variables.count);
        do {
            mark_those_in_doubt(job, clearance, is_kept);
            const double own_work = solve_part(job, is_kept, rule);
            rule.max_work -= own_work;
            work += own_work;
        } while (mark_those_in_doubt(job, 0, is_kept));
        return work;
    }

    // Solve for the kept variables in float64. The others get a float32 gradient, with a bound on its error.
    double solve_part(const Job& job, const std::vector<char>& is_kept, const StopRule& rule) {
        std::vector<Index> places;
        for (Index k = 0; k < job.variables.count; k++) {
            if (is_kept[k]) places.push_back(k);
        }
        const Index count = Index(places.size());
        const Index steps_before = job.steps;
        Gathered part(job.variables, places.data(), count, job.dual, job.gradient);
        const double work = run_afresh(exact, part.variables, rule, part.dual.data(), part.gradient.data(), job.steps);
        for (Index k = 0; k < count; k++) job.dual[places[k]] = part.dual[k];
        if (job.steps > steps_before && count < job.variables.count) {
            rough->sum_gradient(job.gradient);
            bound_errors(job);
        }
        for (Index k = 0; k < count; k++) {
            job.gradient[places[k]] = part.gradient[k];
            job.error[places[k]] = 0;
        }
        return work;
    }

    void bound_errors(const Job& job) {
        rough->sum_term_sizes(float32_solve->source_factors, float32_solve->is_relative, job.error);
        for (Index k = 0; k < job.variables.count; k++) {
            const double factor = float32_solve->target_factors[job.variables.rows[k]];
            job.error[k] = factor * (job.error[k] + UNDERFLOW_ERROR) + UNDERFLOW_ERROR;
        }
    }

    const Float32Solve* float32_solve;
    Smo<double> exact;
    std::optional<Smo<float>> rough;
};

}  // namespace

void solve_each(const Matrix& matrix, const Float32Solve* float32_solve, const Batch& batch, const Index* chosen,
                Index count, const StopRule& rule, Index threads, double call_work, const BatchState& state,
                bool* was_solved) {
    Index largest = 0;
    for (Index k = 0; k < count; k++)
        largest = std::max(largest, batch.starts[chosen[k] + 1] - batch.starts[chosen[k]]);
    const Index most_rows = std::min(rule.max_rows, largest);
    const Index threads_within = count == 1 ? threads : 1;
    std::vector<std::optional<Solver>> solvers(threads);
    std::atomic<Index> work_done{0};

    run_tasks(threads, count, [&](Index task, Index thread) {
        was_solved[task] = double(work_done) <= call_work;
        if (!was_solved[task]) return;
        std::optional<Solver>& solver = solvers[thread];
        if (!solver)
            solver.emplace(matrix, float32_solve, largest, batch.variables.group_count, most_rows, threads_within);
        work_done += Index(solver->solve(Job(batch, state, chosen[task]), rule));
    });
}

void store_square(const Rows& rows, const Index* members, Index count, Index stride, Index threads, float* out) {
    Workbenches<float> benches(rows, 0, threads);
    fill_square(rows, members, count, true, benches, threads, stride, out);
}
