// Finding the extreme gradients of the active variables, and choosing the worst violators among them.
#include <atomic>

#include "ranking.hpp"
#include "rounds.hpp"
#include "team.hpp"
#include "vectors.hpp"

namespace {

constexpr double SAMPLED_SHARE = 15.0 / 16;  // of a block's room; the rest is for the very worst, which must be there

// Fill a stretch of one group's `rising` and `falling`, and return their extremes.
std::pair<double, double> summarise_stretch(const ActiveSet& active, Index group, Index first, Index end) {
    const Variables& variables = active.variables;
    double* __restrict rising = active.rising + group * variables.count;
    double* __restrict falling = active.falling + group * variables.count;
    for (Index k = first; k < end; k++) {
        const bool is_member = variables.groups[k] == group;
        const double gradient = active.gradient[k];
        rising[k] = (is_member & (active.dual[k] < variables.upper[k])) ? gradient : -INFINITE;
        falling[k] = (is_member & (active.dual[k] > variables.lower[k])) ? gradient : INFINITE;
    }

    Vector<double> highests = broadcast(-INFINITE);
    Vector<double> lowests = broadcast(INFINITE);
    Index k = first;
    for (; k + LANES<double> <= end; k += LANES<double>) {
        highests = larger(load(rising + k), highests);
        lowests = smaller(load(falling + k), lowests);
    }
    double highest = largest_of<double>(highests);
    double lowest = -largest_of<double>(-lowests);
    for (; k < end; k++) {
        highest = larger(rising[k], highest);
        lowest = smaller(falling[k], lowest);
    }
    return {highest, lowest};
}

// Visit, in order, the places whose value times `sign` is above `threshold()`, which may rise meanwhile.
template <typename Threshold, typename Visit>
void for_each_above(const double* values, Index count, double sign, Threshold threshold, Visit visit) {
    Index first = 0;
    for (; first + LANES<double> <= count; first += LANES<double>) {
        for_each_lane(lanes_above(sign * load(values + first), threshold()), [&](int lane) { visit(first + lane); });
    }
    for (; first < count; first++) {
        if (sign * values[first] > threshold()) visit(first);
    }
}

}  // namespace

SummaryCounts summarise(const ActiveSet& active, Index threads) {
    const Index count = active.variables.count;
    std::vector<std::pair<double, double>> extremes(divide_up(count, STRETCH_LENGTH));
    std::atomic<Index> unsettled{0};
    std::atomic<Index> free{0};
    for (Index group = 0; group < active.variables.group_count; group++) {
        run_in_stretches(threads, count, [&](Index first, Index end) {
            extremes[first / STRETCH_LENGTH] = summarise_stretch(active, group, first, end);
        });
        double highest = -INFINITE;
        double lowest = INFINITE;
        for (const auto& [own_highest, own_lowest] : extremes) {
            highest = larger(own_highest, highest);
            lowest = smaller(own_lowest, lowest);
        }
        active.highest[group] = highest;
        active.lowest[group] = lowest;

        const double* rising = active.rising + group * count;
        const double* falling = active.falling + group * count;
        run_in_stretches(threads, count, [=, &unsettled, &free](Index first, Index end) {
            SummaryCounts own = {0, 0};
            for (Index k = first; k < end; k++) {
                own.unsettled += (rising[k] >= lowest) | (falling[k] <= highest);
                own.free += rising[k] == falling[k];
            }
            unsettled += own.unsettled;
            free += own.free;
        });
    }
    return {unsettled, free};
}

void sample_violators(const ActiveSet& active, Block& block) {
    const Index groups = active.variables.group_count;
    const Index count = active.variables.count;
    const Index share = Index(SAMPLED_SHARE * (block.capacity - block.count)) / (2 * groups);
    std::vector<bool> is_chosen(count);
    for (Index k = 0; k < block.count; k++) is_chosen[block.places[k]] = true;
    const Buffer<Index> room(count + 1);
    Index* const candidates = room.data();
    for (Index side = 0; side < 2 * groups && share > 0; side++) {
        const Index group = side % groups;
        const bool is_rising = side < groups;
        const double* gradient = (is_rising ? active.rising : active.falling) + group * count;
        const double sign = is_rising ? 1 : -1;
        const double extreme = is_rising ? active.highest[group] : -active.lowest[group];
        const double threshold = extreme - block.depth * (active.highest[group] - active.lowest[group]);
        Index found = 0;
        for (Index k = 0; k < count; k++) {
            candidates[found] = k;
            found += sign * gradient[k] > threshold;
        }
        for (Index taken = 0; found > share && taken < share; taken++) {
            const Index place = candidates[(taken * found / share + block.turn) % found];
            if (!is_chosen[place]) block.places[block.count++] = place;
            is_chosen[place] = true;
        }
    }
}

void select_violators(const Sides& sides, Block& block) {
    const auto [rising, falling, groups, count] = sides;
    if (count <= block.capacity) {
        for (Index k = 0; k < count; k++) block.places[k] = k;
        block.count = count;
        return;
    }
    std::vector<bool> is_chosen(count);
    for (Index k = 0; k < block.count; k++) is_chosen[block.places[k]] = true;
    const Index share = (block.capacity - block.count) / (2 * groups);
    for (Index side = 0; side < 2 * groups; side++) {
        const bool is_rising = side < groups;
        const double* gradient = (is_rising ? rising : falling) + side % groups * count;
        const double sign = is_rising ? 1 : -1;
        Ranking ranking(share);
        const auto least_wanted = [&] { return ranking.least_wanted(); };
        for_each_above(gradient, count, sign, least_wanted, [&](Index k) {
            if (ranking.would_take(sign * gradient[k]) && !is_chosen[k]) ranking.take(sign * gradient[k], k);
        });
        for (const Ranking::Candidate& candidate : ranking.best()) {
            is_chosen[candidate.place] = true;
            block.places[block.count++] = candidate.place;
        }
    }
    std::sort(block.places, block.places + block.count);
}
