// The sums behind the KKT violation and the duality gap. solvers/dual/optimality.py has the formula.
#include <algorithm>
#include <cmath>
#include <vector>

#include "loops.hpp"
#include "team.hpp"

namespace {

constexpr double STRETCHED_ERROR = 1.01;  // a bound grows with the model that is stretched to clear it

// One problem's variables and gradient, with the model multiplied by a factor.
struct Rescaled {
    const Variables& variables;
    const double* given_dual;
    const double* given_gradient;
    const double* given_error;  // may be null
    double factor;
    Index first;
    Index end;

    double dual(Index k) const { return factor * given_dual[k]; }
    double error(Index k) const { return given_error && factor > 0 ? factor * given_error[k] : 0; }
    double room_up(Index k) const { return variables.upper[k] - dual(k); }
    double room_down(Index k) const { return dual(k) - variables.lower[k]; }

    double gradient(Index k) const {
        if (factor == 1) return given_gradient[k];
        return variables.linear[k] - factor * (variables.linear[k] - given_gradient[k]);
    }
};

// The most that the group's violation can be, given the bounds on its gradients' errors.
double worst_violation(const Rescaled& model, Index group) {
    double highest = -INFINITE;
    double lowest = INFINITE;
    for (Index k = model.first; k < model.end; k++) {
        const bool is_member = model.variables.groups[k] == group;
        const double gradient = model.gradient(k);
        highest = std::max(highest, (is_member & (model.room_up(k) > 0)) ? gradient + model.error(k) : -INFINITE);
        lowest = std::min(lowest, (is_member & (model.room_down(k) > 0)) ? gradient - model.error(k) : INFINITE);
    }
    return highest - lowest;
}

// Return the bias of least excess (R2). Where no row violates, a whole interval has no excess, and its middle is
// taken, as in LIBSVM (R3).
double best_bias(const Rescaled& model, Index group, double& violation) {
    double highest = -INFINITE;
    double lowest = INFINITE;
    for (Index k = model.first; k < model.end; k++) {
        const bool is_member = model.variables.groups[k] == group;
        highest = std::max(highest, (is_member & (model.room_up(k) > 0)) ? model.gradient(k) : -INFINITE);
        lowest = std::min(lowest, (is_member & (model.room_down(k) > 0)) ? model.gradient(k) : INFINITE);
    }
    violation = std::max(violation, highest - lowest);
    if (lowest == INFINITE) return highest == -INFINITE ? 0 : highest;
    if (highest == -INFINITE) return lowest;
    if (highest <= lowest) return (highest + lowest) / 2;

    // The excess falls at the rate of the room above the bias, less the room below it.
    std::vector<std::pair<double, double>> gradients_and_boxes;
    double slope = 0;
    for (Index k = model.first; k < model.end; k++) {
        const double gradient = model.gradient(k);
        if ((model.variables.groups[k] == group) & (lowest <= gradient) & (gradient <= highest)) {
            gradients_and_boxes.emplace_back(gradient, model.room_up(k) + model.room_down(k));
            slope -= model.room_up(k);
        }
    }
    std::sort(gradients_and_boxes.begin(), gradients_and_boxes.end());
    for (const auto& [gradient, box] : gradients_and_boxes) {
        slope += box;
        if (slope >= 0) return gradient;
    }
    return highest;
}

double clearing_factor(const Rescaled& model, const double* biases, const double* noise) {
    const Variables& variables = model.variables;
    double stretch = 0;
    for (Index k = model.first; k < model.end; k++) {
        const double residual = model.gradient(k) - biases[variables.groups[k]];
        const double score = variables.linear[k] - residual;
        const double room = score > 0 ? model.room_up(k) : model.room_down(k);
        const double doubt = model.factor * noise[k] + 2 * EPSILON * std::abs(variables.linear[k]);
        const double shortfall = (score > 0 ? residual : -residual) + 2 * doubt + STRETCHED_ERROR * model.error(k);
        if ((room > 0) & (shortfall > stretch * std::abs(score))) stretch = shortfall / std::abs(score);
    }
    for (Index k = model.first; k < model.end; k++) {
        const double stretched = (1 + stretch) * model.dual(k);
        if (!(variables.lower[k] <= stretched && stretched <= variables.upper[k])) return 1;
    }
    return 1 + stretch;
}

GapSums sums_of(const Rescaled& model, const double* noise, double* biases) {
    const Variables& variables = model.variables;
    GapSums sums = {};
    for (Index group = 0; group < variables.group_count; group++) {
        const double best = best_bias(model, group, sums.violation);
        if (std::isnan(biases[group])) biases[group] = best;
        if (model.given_error) sums.violation = std::max(sums.violation, worst_violation(model, group));
    }

    for (Index k = model.first; k < model.end; k++) {
        const double residual = model.gradient(k) - biases[variables.groups[k]];
        const double own_noise = model.factor * noise[k];
        const double own_error = model.error(k);
        // How far the row may be from resting at its bound, with the likely error taken the wrong way.
        const double above = model.room_up(k) > 0 ? own_noise + residual : -INFINITE;
        const double below = model.room_down(k) > 0 ? own_noise - residual : -INFINITE;
        sums.noise = std::max(sums.noise, std::min(std::max(above, below), own_noise));
        sums.excess += model.room_up(k) * std::max(0.0, above + own_error);
        sums.excess += model.room_down(k) * std::max(0.0, below + own_error);
        sums.gain += model.dual(k) * variables.linear[k];
        sums.noise_mass += std::abs(model.dual(k)) * own_noise;
        if (own_error > 0 && model.dual(k) != 0) sums.error_mass += std::abs(model.dual(k)) * own_error;
        if (std::isnan(residual + own_noise)) sums.excess = sums.violation = INFINITE;
    }
    sums.clearing_factor = clearing_factor(model, biases, noise);
    return sums;
}

}  // namespace

// For each problem, with its model multiplied by its factor: the sums at its biases. A bias that is NaN is first
// replaced by the best one. `error` may be null.
void sum_gap(const Batch& batch, const double* dual, const double* gradient, const double* noise, const double* error,
             const double* factors, Index threads, double* biases, GapSums* sums) {
    run_tasks(threads, batch.count, [&](Index problem, Index) {
        const Rescaled model = {
            batch.variables, dual, gradient, error, factors[problem], batch.starts[problem], batch.starts[problem + 1]};
        sums[problem] = sums_of(model, noise, biases + problem * batch.variables.group_count);
    });
}
