// The sums behind the KKT violation and the duality gap. solvers/dual/optimality.py has the formula.
#include <algorithm>
#include <cmath>
#include <vector>

#include "loops.hpp"
#include "team.hpp"
#include "vectors.hpp"

namespace {

using Lanes = Vector<double>;

constexpr double STRETCHED_ERROR = 1.01;  // a bound grows with the model that is stretched to clear it
constexpr Index PROBLEMS_IN_A_TASK = 8;

const Lanes ZEROS = {};

// A vector of variables, with their model multiplied by its factor. Lanes past the problem's end cannot move.
struct Rescaled {
    Lanes group, linear, lower, upper, dual, gradient, noise, error;

    Lanes room_up() const { return upper - dual; }
    Lanes room_down() const { return dual - lower; }
};

// One problem, a vector of variables at a time.
class Model {
public:
    Model(const Variables& variables, const double* dual, const double* gradient, const double* noise,
          const double* error, double factor, Index first, Index end)
        : variables(variables),
          dual(dual),
          gradient(gradient),
          noise(noise),
          error(factor > 0 ? error : nullptr),
          factor(factor),
          first(first),
          end(end) {}

    Index group_count() const { return variables.group_count; }
    Index size() const { return end - first; }

    template <typename Visit>
    [[gnu::always_inline]] void for_each(Visit visit) const {
        Index k = first;
        for (; k + LANES<double> <= end; k += LANES<double>) visit(rescaled(k, LANES<double>));
        if (k < end) visit(rescaled(k, int(end - k)));
    }

private:
    template <typename Item>
    [[gnu::always_inline]] static Lanes some_of(const Item* values, int count) {
        Vector<Item> items = {};
        if (count == LANES<double>) items = load(values);
        for (int lane = 0; count < LANES<double> && lane < count; lane++) items[lane] = values[lane];
        return __builtin_convertvector(items, Lanes);
    }

    [[gnu::always_inline]] Rescaled rescaled(Index k, int count) const {
        const Lanes linear = some_of(variables.linear + k, count);
        const Lanes given_gradient = some_of(gradient + k, count);
        return {some_of(variables.groups + k, count),
                linear,
                some_of(variables.lower + k, count),
                some_of(variables.upper + k, count),
                factor * some_of(dual + k, count),
                factor == 1 ? given_gradient : linear - factor * (linear - given_gradient),
                factor * some_of(noise + k, count),
                error ? factor * some_of(error + k, count) : ZEROS};
    }

    const Variables& variables;
    const double *dual, *gradient, *noise, *error;
    const double factor;
    const Index first, end;
};

Lanes residuals_of(const Rescaled& some, const double* biases, Index group_count) {
    Lanes bias = broadcast(biases[0]);
    for (Index group = 1; group < group_count; group++)
        bias = some.group == double(group) ? broadcast(biases[group]) : bias;
    return some.gradient - bias;
}

struct Kink {
    double gradient;
    double box;
};

// The least gradient such that the boxes up to it sum to `wanted`; `otherwise` if all fall short.
double weighted_quantile(Kink* kinks, Index count, double wanted, double otherwise) {
    while (count > 0) {
        const double pivot = kinks[count / 2].gradient;
        double below = 0;
        double equal = 0;
        for (Index k = 0; k < count; k++) {
            below += kinks[k].box * (kinks[k].gradient < pivot);
            equal += kinks[k].box * (kinks[k].gradient == pivot);
        }
        const bool is_enough = below + equal >= wanted;
        if (is_enough) otherwise = pivot;
        if (is_enough && below < wanted) break;
        if (!is_enough) wanted -= below + equal;
        const double way = is_enough ? -1 : 1;
        Index kept = 0;
        for (Index k = 0; k < count; k++) {
            const Kink kink = kinks[kept] = kinks[k];
            kept += way * kink.gradient > way * pivot;
        }
        count = kept;
    }
    return otherwise;
}

// A group's highest gradient among the variables that can rise, and its lowest among those that can fall.
struct Extremes {
    double highest;
    double lowest;
    double worst_violation;  // the most that their difference can be, given the bounds on the errors
};

Extremes extremes_of(const Model& model, Index group) {
    Lanes highest = broadcast(-INFINITE), worst_highest = highest;
    Lanes lowest = broadcast(INFINITE), worst_lowest = lowest;
    model.for_each([&](const Rescaled& some) {
        const auto can_rise = (some.group == double(group)) & (some.room_up() > 0);
        const auto can_fall = (some.group == double(group)) & (some.room_down() > 0);
        highest = can_rise ? larger(some.gradient, highest) : highest;
        lowest = can_fall ? smaller(some.gradient, lowest) : lowest;
        worst_highest = can_rise ? larger(some.gradient + some.error, worst_highest) : worst_highest;
        worst_lowest = can_fall ? smaller(some.gradient - some.error, worst_lowest) : worst_lowest;
    });
    const double worst_violation = largest_of<double>(worst_highest) + largest_of<double>(-worst_lowest);
    return {largest_of<double>(highest), -largest_of<double>(-lowest), worst_violation};
}

// Return the bias of least excess (R2). Where no row violates, a whole interval has no excess, and its middle is
// taken, as in LIBSVM (R3).
double best_bias(const Model& model, Index group, const Extremes& extremes) {
    const double highest = extremes.highest;
    const double lowest = extremes.lowest;
    if (lowest == INFINITE) return highest == -INFINITE ? 0 : highest;
    if (highest == -INFINITE) return lowest;
    if (highest <= lowest) return (highest + lowest) / 2;

    // The excess falls at the rate of the room above the bias, less the room below it.
    const Buffer<Kink> room(model.size());
    Kink* const kinks = room.data();
    Index count = 0;
    double room_above = 0;
    model.for_each([&](const Rescaled& some) {
        const Lanes boxes = some.room_up() + some.room_down();
        const auto is_between = (some.group == double(group)) & (lowest <= some.gradient) & (some.gradient <= highest);
        for_each_lane(lanes_above(is_between ? boxes : ZEROS, 0.0), [&](int lane) {
            kinks[count++] = {some.gradient[lane], boxes[lane]};
            room_above += some.room_up()[lane];
        });
    });
    return weighted_quantile(kinks, count, room_above, highest);
}

double clearing_factor(const Model& model, const double* biases) {
    Lanes stretches = ZEROS;
    model.for_each([&](const Rescaled& some) {
        const Lanes residual = residuals_of(some, biases, model.group_count());
        const Lanes score = some.linear - residual;
        const Lanes room = score > 0 ? some.room_up() : some.room_down();
        const Lanes doubt = some.noise + 2 * EPSILON * absolute(some.linear);
        const Lanes shortfall = (score > 0 ? residual : -residual) + 2 * doubt + STRETCHED_ERROR * some.error;
        stretches = room > 0 ? larger(shortfall / absolute(score), stretches) : stretches;
    });
    const double factor = 1 + largest_of<double>(stretches);
    Lanes misfits = ZEROS;
    model.for_each([&](const Rescaled& some) {
        const Lanes stretched = factor * some.dual;
        const auto fits = (some.lower <= stretched) & (stretched <= some.upper);
        misfits = fits ? misfits : broadcast(1.0);
    });
    return sum_of(misfits) > 0 ? 1 : factor;
}

GapSums sums_of(const Model& model, double* biases) {
    double violation = 0;
    for (Index group = 0; group < model.group_count(); group++) {
        const Extremes extremes = extremes_of(model, group);
        violation = std::max(violation, extremes.worst_violation);
        if (std::isnan(biases[group])) biases[group] = best_bias(model, group, extremes);
    }

    Lanes noise = ZEROS, excess = ZEROS, gain = ZEROS, noise_mass = ZEROS, error_mass = ZEROS, faults = ZEROS;
    model.for_each([&](const Rescaled& some) {
        const Lanes residual = residuals_of(some, biases, model.group_count());
        // How far the row may be from resting at its bound, with the likely error taken the wrong way.
        const Lanes above = some.room_up() > 0 ? some.noise + residual : broadcast(-INFINITE);
        const Lanes below = some.room_down() > 0 ? some.noise - residual : broadcast(-INFINITE);
        noise = larger(smaller(some.noise, larger(below, above)), noise);
        excess += some.room_up() * larger(above + some.error, ZEROS);
        excess += some.room_down() * larger(below + some.error, ZEROS);
        gain += some.dual * some.linear;
        noise_mass += absolute(some.dual) * some.noise;
        const auto has_error = (some.error > 0) & (some.dual != 0);
        error_mass += has_error ? absolute(some.dual) * some.error : ZEROS;
        const Lanes any_number = residual + some.noise + some.error;
        faults = any_number == any_number ? faults : broadcast(1.0);
    });
    const bool has_fault = sum_of(faults) > 0;
    return {has_fault ? INFINITE : violation,
            largest_of<double>(noise),
            has_fault ? INFINITE : sum_of(excess),
            sum_of(gain),
            sum_of(noise_mass),
            sum_of(error_mass),
            clearing_factor(model, biases)};
}

}  // namespace

// For each problem, with its model multiplied by its factor: the sums at its biases. A bias that is NaN is first
// replaced by the best one. `error` may be null.
void sum_gap(const Batch& batch, const double* dual, const double* gradient, const double* noise, const double* error,
             const double* factors, Index threads, double* biases, GapSums* sums) {
    run_tasks(threads, divide_up(batch.count, PROBLEMS_IN_A_TASK), [&](Index task, Index) {
        const Index end = std::min((task + 1) * PROBLEMS_IN_A_TASK, batch.count);
        for (Index problem = task * PROBLEMS_IN_A_TASK; problem < end; problem++) {
            const Model model(batch.variables, dual, gradient, noise, error, factors[problem], batch.starts[problem],
                              batch.starts[problem + 1]);
            sums[problem] = sums_of(model, biases + problem * batch.variables.group_count);
        }
    });
}
