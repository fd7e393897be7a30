// The smoothed losses on which the linear machines take Newton steps. See solvers/primal/linear/row_loss.py.
#include "linear.hpp"
#include "vectors.hpp"

namespace {

using Lanes = Vector<double>;

// A vector's worth of rows. Lanes past the last row have no cap, and so add nothing.
class SomeRows {
public:
    SomeRows(const Smoothing& smoothing, Index first)
        : first(first),
          count(std::min(Index(LANES<double>), smoothing.loss.count - first)),
          signs(read(smoothing.loss.signs)),
          caps(read(smoothing.loss.caps)),
          residuals(read(smoothing.residuals)),
          old_duals(read(smoothing.duals)) {}

    Lanes read(const double* values) const {
        if (count == LANES<double>) return load(values + first);
        Lanes some = {};
        for (int lane = 0; lane < count; lane++) some[lane] = values[first + lane];
        return some;
    }

    void write(double* values, Lanes some) const {
        if (count == LANES<double>) return store(values + first, some);
        for (int lane = 0; lane < count; lane++) values[first + lane] = some[lane];
    }

    // The part of each value that lies beyond epsilon, on a side that costs.
    Lanes beyond(Lanes values, double epsilon) const {
        const Lanes outside = values - smaller(larger(values, broadcast(-epsilon)), broadcast(epsilon));
        return outside * signs < 0 ? Lanes{} : outside;
    }

    const Index first, count;
    const Lanes signs, caps, residuals, old_duals;
};

inline Lanes size_of(Lanes values) { return larger(values, -values); }

struct Response {
    Lanes duals;
    Lanes curvature;
};

inline Response response_to(const Smoothing& smoothing, const SomeRows& rows, Lanes residuals) {
    const double stiffness = 1 / smoothing.width;
    const Lanes most = broadcast(smoothing.loss.is_squared ? INFINITE : 1.0);
    const Lanes wanted = rows.beyond(residuals + smoothing.width * rows.old_duals, smoothing.loss.epsilon) * stiffness;
    const Lanes sizes = size_of(wanted);
    const auto is_curved = (sizes > 0) & (sizes < most);
    return {smaller(larger(wanted, -most), most), is_curved ? rows.caps * stiffness : Lanes{}};
}

struct LaneSums {
    Lanes loss = {}, excess = {};

    void add(const ResidualLoss& kind, const SomeRows& rows, Lanes duals) {
        const Lanes miss = size_of(rows.beyond(rows.residuals, kind.epsilon));
        const Lanes losses = kind.is_squared ? miss * miss : miss;
        const Lanes prices = kind.epsilon * size_of(duals) + (kind.is_squared ? duals * duals / 4 : Lanes{});
        loss += rows.caps * losses;
        excess += rows.caps * (losses + prices - duals * rows.residuals);
    }
};

}  // namespace

// Write each row's dual (its smoothed loss's slope in its residual, divided by its cap) and its curvature.
SmoothingSums smooth(const Smoothing& given, double* new_duals, double* curvature) {
    const Smoothing smoothing = given;  // which no write can then reach
    LaneSums sums;
    Lanes move = {};
    for (Index first = 0; first < smoothing.loss.count; first += LANES<double>) {
        const SomeRows rows(smoothing, first);
        const auto [duals, curvatures] = response_to(smoothing, rows, rows.residuals);
        rows.write(new_duals, duals);
        rows.write(curvature, curvatures);
        sums.add(smoothing.loss, rows, duals);
        move += rows.caps * (duals - rows.old_duals) * (duals - rows.old_duals);
    }
    if (smoothing.loss.is_squared) return {sum_of(sums.loss), 0, 0};  // the smoothing is the loss itself
    return {sum_of(sums.loss), sum_of(sums.excess), sum_of(move) * smoothing.width};
}

// The sums for the duals as they are.
SmoothingSums sum_losses(const Smoothing& smoothing) {
    LaneSums sums;
    for (Index first = 0; first < smoothing.loss.count; first += LANES<double>) {
        const SomeRows rows(smoothing, first);
        sums.add(smoothing.loss, rows, rows.old_duals);
    }
    return {sum_of(sums.loss), sum_of(sums.excess), 0};
}

void find_clearance(const Smoothing& given, double* clearance) {
    const Smoothing smoothing = given;
    const double epsilon = smoothing.loss.epsilon;
    for (Index first = 0; first < smoothing.loss.count; first += LANES<double>) {
        const SomeRows rows(smoothing, first);
        const Lanes at_zero = epsilon - (rows.signs == 0 ? size_of(rows.residuals) : rows.signs * rows.residuals);
        const Lanes at_cap = rows.old_duals * rows.residuals - epsilon;
        rows.write(clearance, rows.old_duals == 0 ? at_zero : size_of(rows.old_duals) == 1 ? at_cap : Lanes{});
    }
}

// The slope when each residual has fallen by `step` times its entry of `falls`.
Slope slope_at(const Smoothing& smoothing, const double* falls, double step) {
    Lanes descent_rate = {}, curvature = {};
    for (Index first = 0; first < smoothing.loss.count; first += LANES<double>) {
        const SomeRows rows(smoothing, first);
        const Lanes fall = rows.read(falls);
        const Response response = response_to(smoothing, rows, rows.residuals - step * fall);
        descent_rate += rows.caps * response.duals * fall;
        curvature += response.curvature * fall * fall;
    }
    return {sum_of(descent_rate), sum_of(curvature)};
}

// Move to the nearest values that are not negative and sum to 1: all fall by a level, which rises until it settles.
void project_on_simplex(double* values, Index count) {
    const double highest = *std::max_element(values, values + count);
    for (Index k = 0; k < count; k++) values[k] -= highest;
    double level = -1;
    for (Index turn = 0; turn < count; turn++) {
        double sum = 0;
        Index above = 0;
        for (Index k = 0; k < count; k++) {
            sum += values[k] > level ? values[k] : 0;
            above += values[k] > level;
        }
        const double next = (sum - 1) / double(above);
        if (!(next > level)) break;
        level = next;
    }
    for (Index k = 0; k < count; k++) values[k] = larger(values[k] - level, 0.0);
}
