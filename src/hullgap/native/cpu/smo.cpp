#include "smo.hpp"

#include <cmath>
#include <numeric>

#include "ranking.hpp"

namespace {

// A variable that comes this near its bound, relative to the step, goes onto it.
constexpr double SNAP = 1e-13;

// A working gradient cannot show a violation much below this many roundings of the first one.
constexpr double MIN_ROUNDINGS = 64;

// A sparing run solves for the variables that have rows to this share of the whole violation, then admits more.
constexpr double SPARING_FRACTION = 0.3;

// It admits a share of as many as it has, within limits: few at a time waste few rows, but each row then costs more.
constexpr double ADMITTED_SHARE = 0.1;
constexpr Index MIN_ADMITTED = 24;

// The middle of an interval, or its one finite end.
double middle(double highest, double lowest) {
    if (lowest == INFINITE) return highest == -INFINITE ? 0 : highest;
    return highest == -INFINITE ? lowest : (highest + lowest) / 2;
}

// The last of the `places` whose lane holds that value. No branch is taken on the lanes, since none could be foreseen.
template <typename Real>
Index place_of(Real value, Vector<Real> values, Vector<Real> places) {
    return Index(largest_of<Real>(values == value ? places : Vector<Real>{}));
}

}  // namespace

template <typename Real>
Smo<Real>::Smo(const Matrix& matrix, Index most_variables, Index group_count, Index most_rows, Index threads)
    : matrix(matrix),
      kernel_rows(matrix, most_variables, most_rows, threads),
      room((2 + 2 * group_count) * (most_variables + LANES<Real>)) {}

template <typename Real>
void Smo<Real>::reset(const Variables& problem, double* values) {
    variables = problem;
    dual = values;
    kernel_rows.reset(variables.rows, variables.count);
    origins.assign(variables.group_count, 0.0);
    biases.assign(variables.group_count, 0.0);

    padded_size = divide_up(variables.count, LANES<Real>) * LANES<Real>;
    const Index masks_size = variables.group_count * padded_size;
    gradient = room.data();
    diagonal = gradient + padded_size;
    no_rise = diagonal + padded_size;
    no_fall = no_rise + masks_size;
    std::fill(gradient, no_rise, Real(0));
    std::fill(no_rise, no_fall, Real(-INFINITE));
    std::fill(no_fall, no_fall + masks_size, Real(INFINITE));
    mass = 0;
    needs_row_to_move = false;
    for (Index k = 0; k < variables.count; k++) {
        diagonal[k] = Real(matrix.diagonal[variables.rows[k]]);
        mass += std::abs(dual[k]) * matrix.scales[variables.rows[k]];
        mark_bounds(k);
    }
}

template <typename Real>
void Smo<Real>::mark_bounds(Index variable) {
    const Index place = variables.groups[variable] * padded_size + variable;
    const bool may_move = !needs_row_to_move || kernel_rows[variable];
    no_rise[place] = Real(may_move && dual[variable] < variables.upper[variable] ? 0 : -INFINITE);
    no_fall[place] = Real(may_move && dual[variable] > variables.lower[variable] ? 0 : INFINITE);
}

template <typename Real>
void Smo<Real>::load_gradient(const double* known) {
    for (Index group = 0; sizeof(Real) < sizeof(double) && group < variables.group_count; group++) {
        double highest = -INFINITE;
        double lowest = INFINITE;
        for (Index k = 0; k < variables.count; k++) {
            highest = std::max(highest, known[k] + no_rise[group * padded_size + k]);
            lowest = std::min(lowest, known[k] + no_fall[group * padded_size + k]);
        }
        origins[group] = middle(highest, lowest);
    }
    for (Index k = 0; k < variables.count; k++) gradient[k] = Real(known[k] - origins[variables.groups[k]]);
}

template <typename Real>
void Smo<Real>::sum_gradient(double* out) {
    std::vector<Index> missing;
    for (Index k = 0; k < variables.count; k++) {
        if (dual[k] != 0 && !kernel_rows[k]) missing.push_back(k);
    }
    if (kernel_rows.is_cheaper_whole(Index(missing.size()))) {
        kernel_rows.compute_all();
    } else {
        kernel_rows.compute(missing);
    }
    std::vector<Index> support;
    std::vector<Real> coefficients;
    for (Index k = 0; k < variables.count; k++) {
        if (dual[k] == 0) continue;
        support.push_back(k);
        coefficients.push_back(Real(-dual[k]));
    }
    std::copy(variables.linear, variables.linear + variables.count, out);
    kernel_rows.add_multiples(support, coefficients, out);
}

template <typename Real>
void Smo<Real>::sum_term_sizes(const double* factors, bool is_relative, double* out) {
    std::vector<Index> support;
    std::vector<Real> sizes;
    for (Index k = 0; k < variables.count; k++) {
        if (dual[k] == 0) continue;
        support.push_back(k);
        sizes.push_back(Real(std::abs(dual[k]) * factors[variables.rows[k]]));
    }
    std::fill_n(out, variables.count, is_relative ? 0.0 : std::accumulate(sizes.begin(), sizes.end(), 0.0));
    if (is_relative) kernel_rows.add_multiples(support, sizes, out);
}

template <typename Real>
double Smo<Real>::unit(const StopRule& rule) const {
    return rule.scale_free ? std::abs(origins.back() + biases.back() - origins.front() - biases.front()) / 2 : 1;
}

template <typename Real>
Index Smo<Real>::run(const StopRule& rule) {
    const Index groups = variables.group_count;
    const double fraction = std::max(
        rule.fraction, sizeof(Real) < sizeof(double) ? MIN_ROUNDINGS * std::numeric_limits<Real>::epsilon() : 0.0);
    const Step no_step = {diagonal, diagonal, 0};
    Step pending = no_step;
    Index steps = 0;
    Index settled_turns = 0;
    double first_violation = 0;
    ran_out = false;

    // A group is looked at a second time before the end, when every group's bias is known.
    for (Index group = 0; settled_turns < 2 * groups - 1; group = (group + 1) % groups) {
        const Extremes extremes = apply_and_find_extremes(pending, group);
        pending = no_step;
        const double violation = extremes.highest - extremes.lowest;
        biases[group] = middle(extremes.highest, extremes.lowest);
        if (steps < groups) first_violation = std::max(first_violation, violation);

        const double tolerance = rule.tolerance * unit(rule);
        if (!(violation > tolerance && violation > rule.noise * mass + fraction * first_violation)) {
            settled_turns++;
            continue;
        }
        const bool may_lack_rows =
            kernel_rows.room_left() < 2 && kernel_rows.room_left() < variables.count - rows_computed();
        ran_out = work(steps, rule) > rule.max_work || rows_computed() > rule.max_rows || may_lack_rows;
        if (ran_out || steps >= rule.max_steps) break;

        if (!kernel_rows[extremes.riser]) compute_most_urgent(extremes.riser);
        const Index partner = best_partner(extremes, group);
        if (!kernel_rows[partner] && kernel_rows.room_left() == 0) break;
        if (!kernel_rows[partner]) compute_most_urgent(partner);
        pending = take_step(extremes.riser, partner);
        settled_turns = 0;
        steps++;
    }
    return steps;
}

template <typename Real>
Index Smo<Real>::run_sparingly(const StopRule& rule) {
    needs_row_to_move = true;
    ran_out = false;
    for (Index k = 0; k < variables.count; k++) mark_bounds(k);
    Index steps = 0;
    while (!ran_out) {
        const double violation = violation_of_all();
        const double goal = std::max(rule.tolerance * unit(rule), rule.noise * mass);
        if (!(violation > goal) || steps >= rule.max_steps) break;

        Index admitted = 0;
        for (Index group = 0; group < variables.group_count; group++) {
            const Extremes movable = apply_and_find_extremes({diagonal, diagonal, 0}, group);
            admitted += admit(group, 1, movable.highest) + admit(group, -1, -movable.lowest);
        }
        StopRule inner = rule;
        inner.tolerance = std::max(goal, SPARING_FRACTION * violation);
        inner.scale_free = false;
        inner.max_steps -= steps;
        inner.max_work -= steps * (rule.step_base_work + variables.count * rule.step_work);
        const Index taken = run(inner);
        steps += taken;
        if (taken + admitted == 0) break;
    }
    return steps;
}

// Also set the biases.
template <typename Real>
double Smo<Real>::violation_of_all() {
    double violation = 0;
    for (Index group = 0; group < variables.group_count; group++) {
        Real highest = Real(-INFINITE);
        Real lowest = Real(INFINITE);
        for (Index k = 0; k < variables.count; k++) {
            if (can_move(k, group, 1)) highest = std::max(highest, gradient[k]);
            if (can_move(k, group, -1)) lowest = std::min(lowest, gradient[k]);
        }
        biases[group] = middle(highest, lowest);
        violation = std::max(violation, double(highest) - lowest);
    }
    return violation;
}

// If some variables without rows are pushed that way harder than `extreme`, compute the rows of those pushed hardest.
// Return their number.
template <typename Real>
Index Smo<Real>::admit(Index group, int way, double extreme) {
    const Index share = Index(ADMITTED_SHARE * rows_computed()) / MIN_ADMITTED * MIN_ADMITTED;
    Ranking ranking(std::clamp<Index>(share, MIN_ADMITTED, TILE_SOURCES));
    bool is_needed = false;
    for (Index k = 0; k < variables.count; k++) {
        const double push = way * gradient[k];
        if (!ranking.would_take(push) || kernel_rows[k] || !can_move(k, group, way)) continue;
        ranking.take(push, k);
        is_needed |= push > extreme;
    }
    if (!is_needed) return 0;
    std::vector<Index> admitted;
    for (const Ranking::Candidate& candidate : ranking.best()) admitted.push_back(candidate.place);
    kernel_rows.compute(admitted);
    for (const Index variable : admitted) mark_bounds(variable);
    return Index(admitted.size());
}

// One pass brings the gradient up to date with the last step, and finds the group's extremes.
template <typename Real>
typename Smo<Real>::Extremes Smo<Real>::apply_and_find_extremes(const Step& step, Index group) {
    Real* const values = gradient;
    const Real* const rise_mask = no_rise + group * padded_size;
    const Real* const fall_mask = no_fall + group * padded_size;
    const auto [rising_row, falling_row, size] = step;
    const Index end = padded_size;
    Vector<Real> highest = broadcast(Real(-INFINITE));
    Vector<Real> lowest = broadcast(Real(INFINITE));
    Vector<Real> places = lane_numbers<Real>();
    Vector<Real> risers = Vector<Real>{};
    for (Index k = 0; k < end; k += LANES<Real>) {
        const Vector<Real> updated = load(values + k) - (load(rising_row + k) - load(falling_row + k)) * size;
        store(values + k, updated);
        const Vector<Real> rising = updated + load(rise_mask + k);
        risers = rising > highest ? places : risers;
        highest = larger(rising, highest);
        lowest = smaller(updated + load(fall_mask + k), lowest);
        places += Real(LANES<Real>);
    }
    const Real top = largest_of<Real>(highest);
    return {place_of<Real>(top, highest, risers), top, -largest_of<Real>(-lowest)};
}

// The gain is slope^2 / curvature. Division is slow, and a partner that is nearly the best does as well.
template <typename Real>
Index Smo<Real>::best_partner(const Extremes& extremes, Index group) const {
    const Real* const row = kernel_rows[extremes.riser];
    const Real* const fall_mask = no_fall + group * padded_size;
    const Real top = Real(extremes.highest);
    const Real own_value = diagonal[extremes.riser];
    const Real unit = Real(1 / (extremes.highest - extremes.lowest));  // which keeps the squares in range
    const Vector<Real> least_curvature = broadcast(Real(matrix.least_curvature));
    Vector<Real> best_gains = Vector<Real>{};
    Vector<Real> places = lane_numbers<Real>();
    Vector<Real> partners = Vector<Real>{};
    for (Index k = 0; k < padded_size; k += LANES<Real>) {
        const Vector<Real> slope = larger((top - load(gradient + k) - load(fall_mask + k)) * unit, Vector<Real>{});
        const Vector<Real> curvature =
            larger(load(diagonal + k) + own_value - Real(2) * load(row + k), least_curvature);
        const Vector<Real> gain = slope * slope * rough_reciprocal<Real>(curvature);
        partners = gain > best_gains ? places : partners;
        best_gains = larger(gain, best_gains);
        places += Real(LANES<Real>);
    }
    const Real best = largest_of<Real>(best_gains);
    return best > 0 ? place_of<Real>(best, best_gains, partners) : extremes.riser;
}

template <typename Real>
typename Smo<Real>::Step Smo<Real>::take_step(Index riser, Index faller) {
    if (riser == faller) return {diagonal, diagonal, 0};  // rounding has hidden every gain
    const double both_values = double(diagonal[riser]) + diagonal[faller];
    const double rounding = std::numeric_limits<Real>::epsilon() * std::abs(both_values);
    const double curvature =
        std::max({both_values - 2.0 * kernel_rows[riser][faller], matrix.least_curvature, rounding});
    const double room_up = variables.upper[riser] - dual[riser];
    const double room_down = dual[faller] - variables.lower[faller];
    const double size = std::min({room_up, room_down, (double(gradient[riser]) - gradient[faller]) / curvature});

    const auto move_to = [&](Index variable, double value) {
        mass += (std::abs(value) - std::abs(dual[variable])) * matrix.scales[variables.rows[variable]];
        dual[variable] = value;
        mark_bounds(variable);
    };
    move_to(riser, room_up - size <= SNAP * size ? variables.upper[riser] : dual[riser] + size);
    move_to(faller, room_down - size <= SNAP * size ? variables.lower[faller] : dual[faller] - size);
    return {kernel_rows[riser], kernel_rows[faller], Real(size)};
}

// Rows cost less several at a time, so the needed one comes with those of the worst violators that have none yet.
template <typename Real>
void Smo<Real>::compute_most_urgent(Index needed) {
    Ranking ranking(std::min({matrix.rows_at_once, kernel_rows.most_at_once(), kernel_rows.room_left()}) - 1);
    for (Index first = 0; first < padded_size; first += LANES<Real>) {
        Vector<Real> urgency = broadcast(Real(-INFINITE));
        for (Index group = 0; group < variables.group_count; group++) {
            const Vector<Real> residual = load(gradient + first) - Real(biases[group]);
            const Vector<Real> rising = residual + load(no_rise + group * padded_size + first);
            const Vector<Real> falling = residual + load(no_fall + group * padded_size + first);
            urgency = larger(larger(rising, -falling), urgency);
        }
        if (!any_above(urgency, Real(ranking.least_wanted()))) continue;
        for (int lane = 0; lane < LANES<Real>; lane++) {
            const Index k = first + lane;
            if (ranking.would_take(urgency[lane]) && !kernel_rows[k] && k != needed) ranking.take(urgency[lane], k);
        }
    }
    std::vector<Index> wanted = {needed};
    for (const Ranking::Candidate& candidate : ranking.best()) wanted.push_back(candidate.place);
    kernel_rows.compute(wanted);
}

template class Smo<float>;
template class Smo<double>;
