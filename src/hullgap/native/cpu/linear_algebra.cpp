// The two loops of the interior-point method that no library has.
#include <algorithm>
#include <cmath>

#include "loops.hpp"

namespace {

constexpr double MIN_PIVOT = 1e-9;

}  // namespace

// Add `weights[i] * outer(row i, row i)`, for every sparse float64 row, to the lower triangle of a square matrix.
void add_outer_products(const RowData& data, const double* weights, double* lower_triangle) {
    const double* values = static_cast<const double*>(data.values);
    for (Index row = 0; row < data.count; row++) {
        if (weights[row] == 0) continue;
        const Index first = data.starts[row];
        for (Index entry = first; entry < data.starts[row + 1]; entry++) {
            double* line = lower_triangle + data.columns[entry] * data.width;
            const double factor = weights[row] * values[entry];
            for (Index other = first; other <= entry; other++) line[data.columns[other]] += factor * values[other];
        }
    }
}

// The row of variable `others[j]` is the sum of the basis variables' rows times `tableau[j]`. Move each such variable
// to its nearer bound, with the basis making up for it. If a basis variable reaches a bound first, they trade places.
void eliminate(double* tableau, Index* basis, Index rank, const Index* others, Index count, const double* lower,
               const double* upper, double* dual) {
    for (Index j = 0; j < count; j++) {
        const Index entering = others[j];
        const double* shares = tableau + j * rank;
        const bool is_nearer_lower = dual[entering] - lower[entering] < upper[entering] - dual[entering];
        const double goal = is_nearer_lower ? lower[entering] : upper[entering];

        double move = goal - dual[entering];
        Index leaving = -1;
        double reached = 0;
        for (Index k = 0; k < rank; k++) {
            const double bound = move * shares[k] > 0 ? lower[basis[k]] : upper[basis[k]];
            const double room = dual[basis[k]] - bound;
            if (std::abs(shares[k]) > MIN_PIVOT && std::abs(room) < std::abs(move * shares[k])) {
                move = room / shares[k];
                leaving = k;
                reached = bound;
            }
        }
        for (Index k = 0; k < rank; k++) {
            const Index variable = basis[k];
            dual[variable] = std::min(std::max(dual[variable] - move * shares[k], lower[variable]), upper[variable]);
        }
        if (leaving < 0) {
            dual[entering] = goal;
            continue;
        }

        dual[entering] += move;
        dual[basis[leaving]] = reached;
        basis[leaving] = entering;
        for (Index later = j + 1; later < count; later++) {
            double* later_shares = tableau + later * rank;
            const double factor = later_shares[leaving] / shares[leaving];
            for (Index k = 0; k < rank; k++) later_shares[k] -= factor * shares[k];
            later_shares[leaving] = factor;
        }
    }
}
