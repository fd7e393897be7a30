// Finding the extreme gradients of the active variables, and choosing the worst violators among them.
#include "ranking.hpp"
#include "rounds.hpp"
#include "vectors.hpp"

namespace {

constexpr double SAMPLED_SHARE = 15.0 / 16;  // of a block's room; the rest is for the very worst, which must be there

}  // namespace

SummaryCounts summarise(const ActiveSet& active) {
    const Variables& variables = active.variables;
    const Index count = variables.count;
    SummaryCounts counts = {0, 0};
    for (Index group = 0; group < variables.group_count; group++) {
        double* __restrict rising = active.rising + group * count;
        double* __restrict falling = active.falling + group * count;
        for (Index k = 0; k < count; k++) {
            const bool is_member = variables.groups[k] == group;
            const double gradient = active.gradient[k];
            rising[k] = (is_member & (active.dual[k] < variables.upper[k])) ? gradient : -INFINITE;
            falling[k] = (is_member & (active.dual[k] > variables.lower[k])) ? gradient : INFINITE;
        }

        Vector<double> highests = broadcast(-INFINITE);
        Vector<double> lowests = broadcast(INFINITE);
        const Index in_vectors = count - count % LANES<double>;
        for (Index k = 0; k < in_vectors; k += LANES<double>) {
            highests = larger(load(rising + k), highests);
            lowests = smaller(load(falling + k), lowests);
        }
        double highest = -INFINITE;
        double lowest = INFINITE;
        for (int lane = 0; lane < LANES<double>; lane++) {
            highest = larger(highests[lane], highest);
            lowest = smaller(lowests[lane], lowest);
        }
        for (Index k = in_vectors; k < count; k++) {
            highest = larger(rising[k], highest);
            lowest = smaller(falling[k], lowest);
        }
        active.highest[group] = highest;
        active.lowest[group] = lowest;

        for (Index k = 0; k < count; k++) {
            counts.unsettled += (rising[k] >= lowest) | (falling[k] <= highest);
            counts.free += rising[k] == falling[k];
        }
    }
    return counts;
}

void sample_violators(const ActiveSet& active, Block& block) {
    const Index groups = active.variables.group_count;
    const Index count = active.variables.count;
    const Index share = Index(SAMPLED_SHARE * (block.capacity - block.count)) / (2 * groups);
    std::vector<bool> is_chosen(count);
    for (Index k = 0; k < block.count; k++) is_chosen[block.places[k]] = true;
    std::vector<Index> candidates(count + 1);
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
        for (Index k = 0; k < count; k++) {
            if (ranking.would_take(sign * gradient[k]) && !is_chosen[k]) ranking.take(sign * gradient[k], k);
        }
        for (const Ranking::Candidate& candidate : ranking.best()) {
            is_chosen[candidate.place] = true;
            block.places[block.count++] = candidate.place;
        }
    }
    std::sort(block.places, block.places + block.count);
}
