// Finding the variables that want to move whose rows are nearest to a few seeds. See solvers/dual/blocks/selection.py.
#include "ranking.hpp"
#include "rounds.hpp"
#include "sums.hpp"

namespace {

constexpr std::size_t MEDIAN_SAMPLE = 255;
constexpr Index BIAS_SAMPLE = 8192;  // variables, among which the free ones tell the bias
constexpr Index SOURCES_IN_A_TASK = 32 * TILE_SOURCES;

// Of an even sample; zero if there are no values.
double median_of(const std::vector<double>& values) {
    if (values.empty()) return 0;
    std::vector<double> sample;
    for (std::size_t k = 0; k < values.size(); k += values.size() / MEDIAN_SAMPLE + 1) sample.push_back(values[k]);
    const auto middle = sample.begin() + sample.size() / 2;
    std::nth_element(sample.begin(), middle, sample.end());
    return *middle;
}

// The places of those whose gradient pushes them away from a bound, or that are free.
std::vector<Index> wanting_to_move(const Sides& sides) {
    std::vector<Index> places(sides.count + 1);
    Index found = 0;
    for (Index group = 0; group < sides.groups; group++) {
        const double* rising = sides.rising + group * sides.count;
        const double* falling = sides.falling + group * sides.count;
        std::vector<double> free_gradients;
        for (Index k = 0; k < sides.count; k += sides.count / BIAS_SAMPLE + 1) {
            if (rising[k] == falling[k]) free_gradients.push_back(rising[k]);
        }
        const double bias = median_of(free_gradients);
        for (Index k = 0; k < sides.count && found < sides.count; k++) {
            places[found] = k;
            found += (rising[k] >= bias) | (falling[k] <= bias);
        }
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

// For each seed, its kernel values with those rows.
template <typename Real>
std::vector<std::vector<double>> values_with(const Seeds& seeds, const Rows& rows, const std::vector<Index>& sources,
                                             Index threads) {
    const Index count = Index(sources.size());
    std::vector<std::vector<double>> values(SEED_COUNT, std::vector<double>(count));
    Packer<Real> packer(seeds.rows);
    const Panel<Real> panel = packer.pack(seeds.members, SEED_COUNT);
    run_tasks(threads, divide_up(count, SOURCES_IN_A_TASK), [&](Index task, Index) {
        Tile<Real> tile;
        const Index end = std::min(count, (task + 1) * SOURCES_IN_A_TASK);
        for (Index next = task * SOURCES_IN_A_TASK; next < end;) {
            Index places[TILE_SOURCES], near[TILE_SOURCES];
            int size = 0;
            for (; next < end && size < TILE_SOURCES; next++) {
                places[size] = next;
                near[size] = sources[next];
                size += is_near_a_seed(seeds, sources[next]);
            }
            if (size > 0) tile.fill(panel, rows, near, size);
            for (int seed = 0; seed < SEED_COUNT; seed++) {
                for (int j = 0; j < size; j++) values[seed][places[j]] = tile.values[j][seed];
            }
        }
    });
    return values;
}

}  // namespace

Contrast select_neighbours(const Sides& sides, const Rows& rows, const Index* variable_rows, const Seeds& seeds,
                           Index threads, Block& block) {
    block.count = 0;
    const std::vector<Index> candidates = wanting_to_move(sides);
    const Index share = block.capacity / SEED_COUNT;
    if (Index(candidates.size()) <= block.capacity || share == 0) return {0, 0};

    std::vector<Index> sources;
    for (const Index place : candidates) sources.push_back(variable_rows[place]);
    const auto compute = rows.data.is_float32 ? values_with<float> : values_with<double>;
    Contrast contrast = {0, 0};
    for (const std::vector<double>& values : compute(seeds, rows, sources, threads)) {
        Ranking ranking(share);
        for (std::size_t k = 0; k < values.size(); k++) {
            if (ranking.would_take(values[k])) ranking.take(values[k], candidates[k]);
        }
        for (const Ranking::Candidate& nearest : ranking.best()) {
            block.places[block.count++] = nearest.place;
            contrast.near_value += nearest.score / share;
        }
        contrast.typical_value += median_of(values);
    }
    std::sort(block.places, block.places + block.count);
    block.count = std::unique(block.places, block.places + block.count) - block.places;
    return contrast;
}
