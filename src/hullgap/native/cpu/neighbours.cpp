// Finding the variables that want to move whose rows are nearest to a few seeds. See solvers/dual/blocks/selection.py.
#include "ranking.hpp"
#include "rounds.hpp"
#include "sums.hpp"

namespace {

constexpr std::size_t MEDIAN_SAMPLE = 255;
constexpr Index BIAS_SAMPLE = 8192;  // variables, among which the free ones tell the bias
constexpr Index VARIABLES_IN_A_TASK = 2048;

// Of an even sample; zero if there are no values.
double median_of(const std::vector<double>& values) {
    if (values.empty()) return 0;
    std::vector<double> sample;
    for (std::size_t k = 0; k < values.size(); k += values.size() / MEDIAN_SAMPLE + 1) sample.push_back(values[k]);
    const auto middle = sample.begin() + sample.size() / 2;
    std::nth_element(sample.begin(), middle, sample.end());
    return *middle;
}

// For each group, about the gradient of its free variables.
std::vector<double> likely_biases(const Sides& sides) {
    std::vector<double> biases;
    for (Index group = 0; group < sides.groups; group++) {
        const double* rising = sides.rising + group * sides.count;
        const double* falling = sides.falling + group * sides.count;
        std::vector<double> free_gradients(sides.count / (sides.count / BIAS_SAMPLE + 1) + 1);
        std::size_t found = 0;
        for (Index k = 0; k < sides.count; k += sides.count / BIAS_SAMPLE + 1) {
            free_gradients[found] = rising[k];
            found += rising[k] == falling[k];
        }
        free_gradients.resize(found);
        biases.push_back(median_of(free_gradients));
    }
    return biases;
}

// Of a stretch of the variables: the places of those whose gradient pushes them away from a bound, or that are free.
std::vector<Index> wanting_to_move(const Sides& sides, const std::vector<double>& biases, Index first, Index end) {
    std::vector<Index> places(end - first + 1);
    Index found = 0;
    for (Index k = first; k < end; k++) {
        bool wants_to_move = false;
        for (Index group = 0; group < sides.groups; group++) {
            const Index place = group * sides.count + k;
            wants_to_move |= sides.rising[place] >= biases[group];
            wants_to_move |= sides.falling[place] <= biases[group];
        }
        places[found] = k;
        found += wants_to_move;
    }
    places.resize(found);
    return places;
}

bool is_near_a_seed(const Seeds& seeds, Index source) {
    const Nearness& nearness = seeds.nearness;
    return !nearness.is_near || std::any_of(seeds.members, seeds.members + SEED_COUNT, [&](Index seed) {
        return nearness
            .is_near[nearness.cell_of_target[seed] * nearness.source_cell_count + nearness.cell_of_source[source]];
    });
}

// Some variables that want to move, and each seed's kernel values with their rows.
struct Candidates {
    std::vector<Index> places;
    std::vector<double> values[SEED_COUNT];
};

template <typename Real>
void compute_values(const Seeds& seeds, const Rows& rows, const Index* variable_rows, Index threads,
                    std::vector<Candidates>& stretches) {
    Packer<Real> packer(seeds.rows);
    const Panel<Real> panel = packer.pack(seeds.members, SEED_COUNT);
    run_tasks(threads, Index(stretches.size()), [&](Index task, Index) {
        Candidates& own = stretches[task];
        const Index count = Index(own.places.size());
        for (std::vector<double>& values : own.values) values.resize(count);
        Tile<Real> tile;
        for (Index next = 0; next < count;) {
            Index indices[TILE_SOURCES], near[TILE_SOURCES];
            int size = 0;
            for (; next < count && size < TILE_SOURCES; next++) {
                indices[size] = next;
                near[size] = variable_rows[own.places[next]];
                size += is_near_a_seed(seeds, near[size]);
            }
            if (size > 0) tile.fill(panel, rows, near, size);
            for (int seed = 0; seed < SEED_COUNT; seed++) {
                for (int j = 0; j < size; j++) own.values[seed][indices[j]] = tile.values[j][seed];
            }
        }
    });
}

// Write the places of the seed's `share` nearest of `count` candidates.
Contrast nearest_to(int seed, const std::vector<Candidates>& stretches, Index count, Index share,
                    std::vector<Index>& nearest) {
    Ranking ranking(share);
    std::vector<double> sample;
    std::size_t next_sampled = 0;
    for (const Candidates& own : stretches) {
        const std::vector<double>& values = own.values[seed];
        for (std::size_t k = 0; k < values.size(); k++) {
            if (ranking.would_take(values[k])) ranking.take(values[k], own.places[k]);
        }
        for (; next_sampled < values.size(); next_sampled += count / MEDIAN_SAMPLE + 1)
            sample.push_back(values[next_sampled]);
        next_sampled -= values.size();
    }
    Contrast contrast = {0, median_of(sample)};
    for (const Ranking::Candidate& candidate : ranking.best()) {
        nearest.push_back(candidate.place);
        contrast.near_value += candidate.score / share;
    }
    return contrast;
}

}  // namespace

Contrast select_neighbours(const Sides& sides, const Rows& rows, const Index* variable_rows, const Seeds& seeds,
                           Index threads, Block& block) {
    block.count = 0;
    const std::vector<double> biases = likely_biases(sides);
    std::vector<Candidates> stretches(divide_up(sides.count, VARIABLES_IN_A_TASK));
    const auto find_candidates = [&](Index first, Index end) {
        stretches[first / VARIABLES_IN_A_TASK].places = wanting_to_move(sides, biases, first, end);
    };
    run_in_stretches(threads, sides.count, find_candidates, VARIABLES_IN_A_TASK);
    Index count = 0;
    for (const Candidates& own : stretches) count += Index(own.places.size());
    const Index share = block.capacity / SEED_COUNT;
    if (count <= block.capacity || share == 0) return {0, 0};

    const auto compute = rows.data.is_float32 ? compute_values<float> : compute_values<double>;
    compute(seeds, rows, variable_rows, threads, stretches);
    std::vector<Index> nearest[SEED_COUNT];
    Contrast contrasts[SEED_COUNT];
    run_tasks(threads, SEED_COUNT, [&](Index seed, Index) {
        contrasts[seed] = nearest_to(int(seed), stretches, count, share, nearest[seed]);
    });

    static_assert(SEED_COUNT == 2);
    const Index* end =
        std::set_union(nearest[0].begin(), nearest[0].end(), nearest[1].begin(), nearest[1].end(), block.places);
    block.count = end - block.places;
    return {contrasts[0].near_value + contrasts[1].near_value, contrasts[0].typical_value + contrasts[1].typical_value};
}
