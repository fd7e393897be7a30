// Shapley values of games that are products over the players. models/shapley.py derives the integral.
#include <vector>

#include "loops.hpp"
#include "team.hpp"
#include "vectors.hpp"

namespace {

using Lanes = Vector<double>;  // a support vector to each lane

constexpr int NODES_AT_ONCE = 4;  // so that their chains of products overlap; as in native/shapley.py
constexpr double LEAST_FACTOR = 1e-300;

// The game of one row against one background row. Only the players whose cells differ can matter.
class Game {
public:
    Game(const ProductGames& games, const Quadrature& quadrature)
        : games(games), quadrature(quadrature), turns(games.player_count), sums(games.player_count) {}

    void add_all(Index row, double* values) {
        for (Lanes& sum : sums) sum = Lanes{};
        for (Index other = 0; other < games.background_count; other++) {
            const bool* differs = games.differs + (row * games.background_count + other) * games.player_count;
            playing.clear();
            idle.clear();
            for (Index player = 0; player < games.player_count; player++)
                (differs[player] ? playing : idle).push_back(player);
            for (Index first = 0; first < games.vector_count; first += LANES<double>) add(row, other, first);
        }
        for (Index player = 0; player < games.player_count; player++) values[player] += sum_of(sums[player]);
    }

private:
    struct Turn {
        Lanes absent, change;
        Lanes before[NODES_AT_ONCE];  // the product of the earlier players' factors, at each node
    };

    void add(Index row, Index other, Index first) {
        const Index stride = games.vector_count;
        const double* present = games.present + row * games.player_count * stride + first;
        const double* absent = games.absent + other * games.player_count * stride + first;
        Lanes constant = load(games.coefficients + first);
        for (const Index player : idle) constant *= load(present + player * stride);

        const Index count = Index(playing.size());
        Lanes relative_change{};
        for (Index k = 0; k < count; k++) {
            const Lanes with = load(present + playing[k] * stride);
            const Lanes without = load(absent + playing[k] * stride);
            turns[k].absent = without;
            turns[k].change = with - without;
            const Lanes size = larger(larger(absolute(with), absolute(without)), broadcast(LEAST_FACTOR));
            relative_change += absolute(with - without) / size;
        }
        const Index rule = rule_for(count, largest_of<double>(relative_change));
        for (Index node = quadrature.starts[rule]; node < quadrature.starts[rule + 1]; node += NODES_AT_ONCE)
            integrate(count, constant, quadrature.nodes + node, quadrature.weights + node);
    }

    // The first rule that is exact for so many players, or that reaches rounding for so much change.
    Index rule_for(Index count, double relative_change) const {
        Index rule = 0;
        for (; rule + 1 < quadrature.count; rule++) {
            const Index nodes = quadrature.starts[rule + 1] - quadrature.starts[rule];
            if (2 * nodes >= count || relative_change <= quadrature.reaches[rule]) break;
        }
        return rule;
    }

    // Each player's integrand is the product of the factors before it and after it. No factor is divided out, since
    // it may have underflowed.
    void integrate(Index count, Lanes constant, const double* nodes, const double* weights) {
        Lanes places[NODES_AT_ONCE], products[NODES_AT_ONCE];
        for (int n = 0; n < NODES_AT_ONCE; n++) {
            places[n] = broadcast(nodes[n]);
            products[n] = constant * weights[n];
        }
        Turn* const all = turns.data();
        for (Index k = 0; k < count; k++) {
            for (int n = 0; n < NODES_AT_ONCE; n++) {
                all[k].before[n] = products[n];
                products[n] *= all[k].absent + places[n] * all[k].change;
            }
        }
        for (Lanes& product : products) product = broadcast(1.0);
        for (Index k = count - 1; k >= 0; k--) {
            Lanes integral{};
            for (int n = 0; n < NODES_AT_ONCE; n++) {
                integral += all[k].before[n] * products[n];
                products[n] *= all[k].absent + places[n] * all[k].change;
            }
            sums[playing[k]] += integral * all[k].change;
        }
    }

    const ProductGames& games;
    const Quadrature& quadrature;
    std::vector<Index> playing, idle;
    std::vector<Turn> turns;
    std::vector<Lanes> sums;
};

}  // namespace

// Add each row's values, summed over the background rows and the vectors, to its line.
void add_shapley_values(const ProductGames& games, const Quadrature& quadrature, Index threads, double* values) {
    std::vector<Game> of_thread(std::min(threads, games.row_count), Game(games, quadrature));
    run_tasks(threads, games.row_count,
              [&](Index row, Index thread) { of_thread[thread].add_all(row, values + row * games.player_count); });
}
