// Coordinate descent for the linear machines: sweeps in a random order, which set settled coordinates aside
// (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).
#include <cmath>
#include <utility>
#include <vector>

#include "entries.hpp"
#include "free_rows.hpp"
#include "linear.hpp"

namespace {

constexpr Index LOOK_AHEAD = 4;  // visits, between asking for a row and reading it

// A row's step goes this far past its optimum, which saves a third of the sweeps. Any factor below 2 still gains.
constexpr double OVER_RELAXATION = 1.5;

// A Newton step on one weight stands if it gains this share of what its slope promises.
constexpr double SUFFICIENT_GAIN = 0.01;

// By Knuth's linear congruential generator, whose high bits are the good ones.
void shuffle(Sweeps& sweeps) {
    for (Index k = sweeps.active - 1; k > 0; k--) {
        sweeps.random = sweeps.random * 6364136223846793005u + 1442695040888963407u;
        const auto other = Index(double(sweeps.random >> 11) * 0x1p-53 * double(k + 1));
        std::swap(sweeps.order[k], sweeps.order[std::min(other, k)]);
    }
}

// `visit` optimises a coordinate, and returns how far it violated before; or, negated, how far it was from that.
template <typename Visit>
void sweep(const RowData& data, Index max_visits, Sweeps& sweeps, Visit visit, FreeRows* free_rows = nullptr) {
    while (!sweeps.is_solved && sweeps.visits < max_visits) {
        shuffle(sweeps);
        const Index visited = sweeps.active;
        Index kept = 0;
        double worst = 0;
        for (Index k = 0; k < visited; k++) {
            if (k + LOOK_AHEAD < visited) prefetch_row(data, sweeps.order[k + LOOK_AHEAD]);
            const double violation = visit(sweeps.order[k]);
            worst = larger(violation, worst);
            if (!(violation < -sweeps.last_violation)) std::swap(sweeps.order[kept++], sweeps.order[k]);
        }
        const bool are_solved = worst <= sweeps.tolerance;
        sweeps.visits += visited;
        sweeps.is_solved = are_solved && visited == sweeps.count;
        sweeps.active = are_solved ? sweeps.count : kept;
        sweeps.last_violation = are_solved ? sweeps.tolerance : worst;
        if (free_rows && !are_solved) free_rows->after_sweep(sweeps);
    }
}

double beyond(double value, double epsilon) { return value - std::clamp(value, -epsilon, epsilon); }

double squared_length(const Design& design, Index row) {
    double sum = design.constant * design.constant;
    for_each_entry(design.rows, row, [&](Index, double x) { sum += x * x; });
    return sum;
}

// Computes each row's squared length when it is first asked for, while the row is being read anyway.
class SquaredLengths {
public:
    explicit SquaredLengths(const Design& design) : design(design), known(design.rows.count) {}

    // An empty row gets the least positive length, so that it goes straight to its bound.
    double operator[](Index row) {
        if (known[row] == 0) known[row] = std::max(squared_length(design, row), MIN_SQUARED_LENGTH);
        return known[row];
    }

private:
    static constexpr double MIN_SQUARED_LENGTH = 1e-100;
    const Design& design;
    std::vector<double> known;
};

}  // namespace

// The squared penalty, by each row's dual variable. The weights must be the rows' sum, times those.
void descend_by_rows(const Design& design, const ResidualLoss& loss, const double* targets, Index max_visits,
                     Sweeps& sweeps, double* dual, double* weights) {
    const RowData& rows = design.rows;
    const double epsilon = loss.epsilon;
    SquaredLengths lengths(design);
    const auto visit = [&](Index row) {
        const double cap = loss.is_squared ? INFINITE : loss.caps[row];
        const double softness = loss.is_squared ? 1 / (2 * loss.caps[row]) : 0;
        const double lower = loss.signs[row] > 0 ? 0 : -cap;
        const double upper = loss.signs[row] < 0 ? 0 : cap;
        const double before = dual[row];
        const double residual = targets[row] - dot(rows, row, weights) - design.constant * weights[rows.width];
        const double gradient = residual - softness * before;
        const double rise = before < upper ? gradient - (before >= 0 ? epsilon : -epsilon) : -INFINITE;
        const double fall = before > lower ? (before > 0 ? epsilon : -epsilon) - gradient : -INFINITE;
        if (rise > 0 || fall > 0) {
            const double length = lengths[row] / OVER_RELAXATION;
            dual[row] = std::clamp(beyond(before * length + residual, epsilon) / (length + softness), lower, upper);
            add_row(rows, row, dual[row] - before, weights);
            weights[rows.width] += (dual[row] - before) * design.constant;
        }
        return std::max(rise, fall);
    };
    FreeRows free_rows(design, loss, targets, dual, weights);
    sweep(rows, max_visits, sweeps, visit, &free_rows);
}

// The absolute penalty and a squared loss, by each weight. `columns` has a row for each weight.
void descend_by_columns(const RowData& columns, const ResidualLoss& loss, Index max_visits, Sweeps& sweeps,
                        double* residuals, double* weights) {
    // What a row adds to the gradient and the curvature is kept, so that reading a column takes no branch.
    struct Response {
        double pull, curvature;
    };
    std::vector<Response> responses(columns.width);
    const auto respond = [&](Index row) {
        const double excess = beyond(residuals[row], loss.epsilon);
        const double misses = double((excess != 0) & (excess * loss.signs[row] >= 0));
        const double curvature = 2 * loss.caps[row] * misses;
        responses[row] = {curvature * excess, curvature};
        return excess * misses;
    };
    std::vector<double> misses(columns.width);
    for (Index row = 0; row < columns.width; row++) misses[row] = respond(row);

    // Returns by how much the objective rises.
    const auto move_to = [&](Index column, double value) {
        const double step = value - weights[column];
        double rise = std::abs(value) - std::abs(weights[column]);
        weights[column] = value;
        for_each_entry(columns, column, [&](Index row, double x) {
            residuals[row] -= step * x;
            const double before = std::exchange(misses[row], respond(row));
            rise += loss.caps[row] * (misses[row] - before) * (misses[row] + before);
        });
        return rise;
    };
    sweep(columns, max_visits, sweeps, [&](Index column) {
        double neg_gradient = 0;
        double curvature = 0;
        double most_curvature = 0;
        for_each_entry(columns, column, [&](Index row, double x) {
            neg_gradient += responses[row].pull * x;
            curvature += responses[row].curvature * (x * x);
            most_curvature += 2 * loss.caps[row] * (x * x);
        });
        const double before = weights[column];
        const double violation =
            before == 0 ? std::abs(neg_gradient) - 1 : std::abs(neg_gradient - std::copysign(1.0, before));
        if (!(violation > 0 && most_curvature > 0)) return violation;

        // Rows that begin to miss add curvature, so a step may overshoot. One for the most curvature cannot.
        for (curvature = std::max(curvature, EPSILON * most_curvature);; curvature *= 4) {
            const double value = beyond(before * curvature + neg_gradient, 1) / curvature;
            const double promise = std::abs(value) - std::abs(before) - neg_gradient * (value - before);
            const double rise = move_to(column, value);
            if (rise <= SUFFICIENT_GAIN * promise || !(curvature < most_curvature)) return violation;
            move_to(column, before);
        }
    });
}

// Crammer and Singer's loss, by each row's dual variables, one per class. Both arrays have the classes side by side.
void descend_jointly(const Design& design, const Index* labels, const double* caps, Index classes, Index max_visits,
                     Sweeps& sweeps, double* duals, double* weights) {
    SquaredLengths lengths(design);
    std::vector<double> costs(classes), change(classes);
    const auto for_each_weight_line = [&](Index row, auto visit) {
        for_each_entry(design.rows, row, [&](Index column, double x) { visit(weights + column * classes, x); });
        visit(weights + design.rows.width * classes, design.constant);
    };
    sweep(design.rows, max_visits, sweeps, [&](Index row) {
        double* own = duals + row * classes;
        for (Index k = 0; k < classes; k++) costs[k] = k != labels[row];
        for_each_weight_line(row, [&](const double* line, double x) {
            for (Index k = 0; k < classes; k++) costs[k] += x * line[k];
        });
        double highest = -INFINITE;
        double lowest = INFINITE;
        for (Index k = 0; k < classes; k++) {
            if (own[k] < 1) highest = std::max(highest, costs[k]);
            if (own[k] > 0) lowest = std::min(lowest, costs[k]);
        }
        if (!(highest > lowest)) return highest - lowest;

        for (Index k = 0; k < classes; k++) {
            change[k] = own[k];
            own[k] += (costs[k] - highest) / (caps[row] * lengths[row]);
        }
        project_on_simplex(own, classes);
        for (Index k = 0; k < classes; k++) change[k] = caps[row] * (change[k] - own[k]);
        for_each_weight_line(row, [&](double* line, double x) {
            for (Index k = 0; k < classes; k++) line[k] += x * change[k];
        });
        return highest - lowest;
    });
}
