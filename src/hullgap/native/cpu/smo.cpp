#include "smo.hpp"

#include <cmath>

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

// The share of free variables is judged once it tells something, and until giving up would waste many rows.
constexpr Index MIN_JUDGED_SUPPORT = 192;
constexpr Index MAX_JUDGED_ROWS = 768;

// All the rows at once cost half as much, so that is worth running over a call's work by this factor.
constexpr double WHOLE_WORK_ALLOWED = 3;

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
Smo<Real>::Smo(const Matrix& matrix, Index most_variables, Index group_count, Index room_size, Index threads)
    : matrix(matrix),
      kernel_rows(matrix, most_variables, room_size, threads),
      room((2 + 4 * group_count) * (most_variables + LANES<Real>)) {}

template <typename Real>
void Smo<Real>::reset(const Variables& problem, const Layout<Real>& layout, Index most_rows, double* values) {
    variables = problem;
    dual = values;
    kernel_rows.reset(variables.rows, layout, most_rows);
    origins.assign(variables.group_count, 0.0);
    biases.assign(variables.group_count, 0.0);

    padded_size = in_whole_vectors<Real>(variables.count);
    for (place_bits = 1; Index(place_bits) < padded_size - 1;) place_bits = 2 * place_bits + 1;
    const Index masks_size = variables.group_count * padded_size;
    gradient = room.data();
    diagonal = gradient + padded_size;
    no_rise = diagonal + padded_size;
    no_fall = no_rise + masks_size;
    no_rise_if_admitted = no_fall + masks_size;
    no_fall_if_admitted = no_rise_if_admitted + masks_size;
    std::fill(gradient, no_rise, Real(0));
    std::fill(no_rise, no_fall, Real(-INFINITE));
    std::fill(no_fall, no_fall + masks_size, Real(INFINITE));
    no_step = {{diagonal, diagonal}, {diagonal, diagonal}, 0};
    step_count = 0;
    mass = 0;
    for (Index k = 0; k < variables.count; k++) {
        diagonal[k] = Real(matrix.diagonal[variables.rows[k]]);
        mass += std::abs(dual[k]) * matrix.scales[variables.rows[k]];
        mark_bounds(k);
    }
}

template <typename Real>
void Smo<Real>::mark_bounds(Index variable) {
    const Index place = variables.groups[variable] * padded_size + variable;
    no_rise[place] = Real(dual[variable] < variables.upper[variable] ? 0 : -INFINITE);
    no_fall[place] = Real(dual[variable] > variables.lower[variable] ? 0 : INFINITE);
}

// Hold the variables that have no rows where they are.
template <typename Real>
void Smo<Real>::shut_out_those_without_rows() {
    const Index masks_size = variables.group_count * padded_size;
    std::fill_n(no_rise_if_admitted, masks_size, Real(-INFINITE));
    std::fill_n(no_fall_if_admitted, masks_size, Real(INFINITE));
    for (Index k = 0; k < variables.count; k++) {
        if (kernel_rows.has(k)) continue;
        const Index place = variables.groups[k] * padded_size + k;
        mark_bounds(k);
        std::swap(no_rise[place], no_rise_if_admitted[place]);
        std::swap(no_fall[place], no_fall_if_admitted[place]);
    }
}

template <typename Real>
void Smo<Real>::admit(Index variable) {
    const Index place = variables.groups[variable] * padded_size + variable;
    no_rise_if_admitted[place] = Real(-INFINITE);
    no_fall_if_admitted[place] = Real(INFINITE);
    mark_bounds(variable);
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
Ending Smo<Real>::compute_first_rows(const StopRule& rule) {
    if (are_too_few_free(rule)) return Ending::OUT_OF_PATIENCE;
    std::vector<Index> missing;
    for (Index k = 0; k < variables.count; k++) {
        if (dual[k] != 0 && !kernel_rows.has(k)) missing.push_back(k);
    }
    const Index count = Index(missing.size());
    const double row_work = double(kernel_rows.layout().row_count()) * rule.value_work;
    const double whole_work = double(kernel_rows.layout().row_count()) * row_work / 2;
    const bool wants_all = rule.needs_most_rows ? kernel_rows.has_room_for_all() : kernel_rows.is_cheaper_whole(count);
    if (wants_all && kernel_rows.computed_count() == 0 && whole_work <= WHOLE_WORK_ALLOWED * rule.max_work) {
        kernel_rows.compute_all();
        return Ending::DONE;
    }
    if (count > kernel_rows.room_left() && !kernel_rows.has_room_for_all()) return Ending::OUT_OF_ROOM;
    const double affordable = std::max((rule.max_work - work(rule)) / row_work, double(TILE_SOURCES));
    if (double(count) > affordable) missing.resize(std::size_t(affordable));
    kernel_rows.compute(missing);
    return double(count) > affordable ? Ending::OUT_OF_WORK : Ending::DONE;
}

template <typename Real>
double Smo<Real>::unit(const StopRule& rule) const {
    return rule.scale_free ? std::abs(origins.back() + biases.back() - origins.front() - biases.front()) / 2 : 1;
}

template <typename Real>
Ending Smo<Real>::run(const StopRule& rule) {
    const Index groups = variables.group_count;
    const double fraction = std::max(
        rule.fraction, sizeof(Real) < sizeof(double) ? MIN_ROUNDINGS * std::numeric_limits<Real>::epsilon() : 0.0);
    const Index steps_before = step_count;
    Step pending = no_step;
    Index settled_turns = 0;
    double first_violation = 0;

    // A group is looked at a second time before the end, when every group's bias is known.
    for (Index group = 0; settled_turns < 2 * groups - 1; group = (group + 1) % groups) {
        const Extremes extremes = apply_and_find_extremes(pending, group);
        pending = no_step;
        const double violation = extremes.highest - extremes.lowest;
        biases[group] = middle(extremes.highest, extremes.lowest);
        if (step_count - steps_before < groups) first_violation = std::max(first_violation, violation);

        const double tolerance = rule.tolerance * unit(rule);
        if (!(violation > tolerance && violation > rule.noise * mass + fraction * first_violation)) {
            settled_turns++;
            continue;
        }
        if (step_count >= rule.max_steps) break;
        if (step_work(rule) > rule.free_step_work + rule.patience * value_work(rule)) return Ending::OUT_OF_PATIENCE;
        if (step_count > steps_before && work(rule) > rule.max_work) return Ending::OUT_OF_WORK;

        if (!provide_row(extremes.riser)) return Ending::OUT_OF_ROOM;
        const Index partner = best_partner(extremes, group);
        if (!provide_row(partner)) return Ending::OUT_OF_ROOM;
        pending = take_step(extremes.riser, partner);
        settled_turns = 0;
        step_count++;
    }
    return Ending::DONE;
}

template <typename Real>
Ending Smo<Real>::run_sparingly(const StopRule& rule) {
    shut_out_those_without_rows();
    while (true) {
        const double violation = violation_of_all();
        centre_on_biases();
        const double goal = std::max(rule.tolerance * unit(rule), rule.noise * mass);
        if (!(violation > goal) || step_count >= rule.max_steps) return Ending::DONE;
        if (are_too_few_free(rule)) return Ending::OUT_OF_PATIENCE;

        std::vector<Index> entrants;
        for (Index group = 0; kernel_rows.missing_count() > 0 && group < variables.group_count; group++) {
            const Extremes movable = apply_and_find_extremes(no_step, group);
            choose_entrants(group, 1, movable.highest, entrants);
            choose_entrants(group, -1, -movable.lowest, entrants);
        }
        if (Index(entrants.size()) > kernel_rows.room_left() && !kernel_rows.has_room_for_all())
            return Ending::OUT_OF_ROOM;
        kernel_rows.compute(entrants);
        for (const Index variable : entrants) {
            admit(variable);
            admit(kernel_rows.layout().twin_of(variable));
        }

        StopRule inner = rule;
        inner.tolerance = kernel_rows.missing_count() > 0 ? std::max(goal, SPARING_FRACTION * violation) : goal;
        inner.scale_free = false;
        const Index steps_before = step_count;
        if (const Ending ending = run(inner); ending != Ending::DONE) return ending;
        if (step_count == steps_before && entrants.empty()) return Ending::DONE;
    }
}

// A variable that goes to its cap and stays there uses its row once, so keeping rows gains nothing if most do.
template <typename Real>
bool Smo<Real>::are_too_few_free(const StopRule& rule) const {
    if (rule.least_free_share == 0 || kernel_rows.computed_count() > MAX_JUDGED_ROWS) return false;
    Index support = 0;
    Index free = 0;
    for (Index k = 0; k < variables.count; k++) {
        support += dual[k] != 0;
        free += (variables.lower[k] < dual[k]) & (dual[k] < variables.upper[k]);
    }
    return support >= MIN_JUDGED_SUPPORT && double(free) < rule.least_free_share * double(support);
}

// Also set the biases.
template <typename Real>
double Smo<Real>::violation_of_all() {
    double violation = 0;
    for (Index group = 0; group < variables.group_count; group++) {
        const Index masks = group * padded_size;
        Vector<Real> highests = broadcast(Real(-INFINITE));
        Vector<Real> lowests = broadcast(Real(INFINITE));
        for (Index k = 0; k < padded_size; k += LANES<Real>) {
            const Vector<Real> rise_mask = larger(load(no_rise + masks + k), load(no_rise_if_admitted + masks + k));
            const Vector<Real> fall_mask = smaller(load(no_fall + masks + k), load(no_fall_if_admitted + masks + k));
            highests = larger(load(gradient + k) + rise_mask, highests);
            lowests = smaller(load(gradient + k) + fall_mask, lowests);
        }
        const double highest = largest_of<Real>(highests);
        const double lowest = -largest_of<Real>(-lowests);
        biases[group] = middle(highest, lowest);
        violation = std::max(violation, highest - lowest);
    }
    return violation;
}

// Otherwise, at a bias far from its origin, a float32 gradient would round away every small step.
template <typename Real>
void Smo<Real>::centre_on_biases() {
    if (sizeof(Real) == sizeof(double)) return;
    for (Index group = 0; group < variables.group_count; group++) {
        const Real shift = Real(biases[group]);
        for (Index k = 0; k < variables.count; k++) gradient[k] -= variables.groups[k] == group ? shift : 0;
        origins[group] += shift;
        biases[group] -= shift;
    }
}

// If some variables without rows are pushed that way harder than `extreme`, add those that are pushed hardest.
// The way is up if `way` is 1, and down if it is -1.
template <typename Real>
void Smo<Real>::choose_entrants(Index group, Real way, double extreme, std::vector<Index>& entrants) const {
    const Real* const mask = (way > 0 ? no_rise_if_admitted : no_fall_if_admitted) + group * padded_size;
    const auto pushes_from = [&](Index k) { return (load(gradient + k) + load(mask + k)) * way; };
    Vector<Real> hardest = broadcast(Real(-INFINITE));
    for (Index k = 0; k < padded_size; k += LANES<Real>) hardest = larger(pushes_from(k), hardest);
    if (!(largest_of<Real>(hardest) > extreme)) return;

    const Index share = Index(ADMITTED_SHARE * kernel_rows.computed_count()) / MIN_ADMITTED * MIN_ADMITTED;
    Ranking ranking(std::clamp<Index>(share, MIN_ADMITTED, TILE_SOURCES));
    for (Index k = 0; k < padded_size; k += LANES<Real>) {
        const Vector<Real> pushes = pushes_from(k);
        for_each_lane(lanes_above(pushes, Real(ranking.least_wanted())), [&](int lane) {
            if (ranking.would_take(pushes[lane])) ranking.take(pushes[lane], k + lane);
        });
    }
    for (const Ranking::Candidate& candidate : ranking.best()) entrants.push_back(candidate.place);
}

// One pass brings the gradient up to date with the last step, and finds the group's extremes.
template <typename Real>
typename Smo<Real>::Extremes Smo<Real>::apply_and_find_extremes(const Step& step, Index group) {
    const Layout<Real>& layout = kernel_rows.layout();
    const Real size = step.size;
    Vector<Real> highest = broadcast(Real(-INFINITE));
    Vector<Real> lowest = broadcast(Real(INFINITE));
    Vector<Real> places = lane_numbers<Real>();
    Vector<Real> risers = Vector<Real>{};
    for (int part = 0; part < layout.count; part++) {
        const Index first = layout.parts[part].first;
        const Index count = layout.parts[part].count;
        Real* const values = gradient + first;
        const Real* const rise_mask = no_rise + group * padded_size + first;
        const Real* const fall_mask = no_fall + group * padded_size + first;
        const Real* const rising_row = step.rising_row.pieces[part];
        const Real* const falling_row = step.falling_row.pieces[part];
        for (Index k = 0; k < count; k += LANES<Real>) {
            const Vector<Real> updated = load(values + k) - (load(rising_row + k) - load(falling_row + k)) * size;
            store(values + k, updated);
            const Vector<Real> rising = updated + load(rise_mask + k);
            risers = rising > highest ? places : risers;
            highest = larger(rising, highest);
            lowest = smaller(updated + load(fall_mask + k), lowest);
            places += Real(LANES<Real>);
        }
    }
    const Real top = largest_of<Real>(highest);
    return {place_of<Real>(top, highest, risers), top, -largest_of<Real>(-lowest)};
}

// The gain is slope^2 / curvature. Division is slow, and a partner that is nearly the best does as well. So each gain
// also gives up its last digits to its variable's place, and the largest tells both.
template <typename Real>
Index Smo<Real>::best_partner(const Extremes& extremes, Index group) const {
    using Bits = Vector<BitsOf<Real>>;
    const Layout<Real>& layout = kernel_rows.layout();
    const Real top = Real(extremes.highest);
    const Real own_value = diagonal[extremes.riser];
    const Real unit = Real(1 / (extremes.highest - extremes.lowest));  // which keeps the squares in range
    const Vector<Real> least_curvature = broadcast(Real(matrix.least_curvature));
    Vector<Real> best_gains = Vector<Real>{};
    Bits places = __builtin_convertvector(lane_numbers<Real>(), Bits);
    for (int part = 0; part < layout.count; part++) {
        const Index first = layout.parts[part].first;
        const Index count = layout.parts[part].count;
        const Real* const values = gradient + first;
        const Real* const own_values = diagonal + first;
        const Real* const fall_mask = no_fall + group * padded_size + first;
        const Real* const row = kernel_rows[extremes.riser].pieces[part];
        for (Index k = 0; k < count; k += LANES<Real>) {
            const Vector<Real> slope = larger((top - load(values + k) - load(fall_mask + k)) * unit, Vector<Real>{});
            const Vector<Real> curvature =
                larger(load(own_values + k) + own_value - Real(2) * load(row + k), least_curvature);
            const Vector<Real> gain = slope * slope * rough_reciprocal<Real>(curvature);
            best_gains = larger(Vector<Real>((Bits(gain) & ~place_bits) | places), best_gains);
            places += LANES<Real>;
        }
    }
    const BitsOf<Real> best = Bits(broadcast(largest_of<Real>(best_gains)))[0];
    return best > place_bits ? Index(best & place_bits) : extremes.riser;
}

template <typename Real>
typename Smo<Real>::Step Smo<Real>::take_step(Index riser, Index faller) {
    if (riser == faller) return no_step;  // rounding has hidden every gain
    const double both_values = double(diagonal[riser]) + diagonal[faller];
    const double rounding = std::numeric_limits<Real>::epsilon() * std::abs(both_values);
    const double curvature =
        std::max({both_values - 2.0 * kernel_rows.value(riser, faller), matrix.least_curvature, rounding});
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

// Return whether there was room. Rows cost less several at a time, so the needed one comes with those of the worst
// violators that have none yet.
template <typename Real>
bool Smo<Real>::compute_most_urgent(Index needed) {
    if (kernel_rows.room_left() == 0) return false;
    Ranking ranking(std::min({matrix.rows_at_once, kernel_rows.most_at_once(), kernel_rows.room_left()}) - 1);
    for (Index first = 0; first < padded_size; first += LANES<Real>) {
        Vector<Real> urgency = broadcast(Real(-INFINITE));
        for (Index group = 0; group < variables.group_count; group++) {
            const Vector<Real> residual = load(gradient + first) - Real(biases[group]);
            const Vector<Real> rising = residual + load(no_rise + group * padded_size + first);
            const Vector<Real> falling = residual + load(no_fall + group * padded_size + first);
            urgency = larger(larger(rising, -falling), urgency);
        }
        for_each_lane(lanes_above(urgency, Real(ranking.least_wanted())), [&](int lane) {
            const Index k = first + lane;
            if (ranking.would_take(urgency[lane]) && !kernel_rows.has(k) && k != needed) ranking.take(urgency[lane], k);
        });
    }
    std::vector<Index> wanted = {needed};
    for (const Ranking::Candidate& candidate : ranking.best()) wanted.push_back(candidate.place);
    kernel_rows.compute(wanted);
    return true;
}

template class Smo<float>;
template class Smo<double>;
