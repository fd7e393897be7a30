// The inverse of a positive definite matrix, by sweeping a block of pivots at a time. With the pivots' square P = L L^T
// and their lines R, a sweep subtracts W^T W for W = inverse(L) R. Setting the pivots' own lines to zero first, and
// their square in R to minus the identity, makes that one update of the whole lower triangle. Minus the inverse is
// left.
#include <cmath>

#include "loops.hpp"
#include "team.hpp"
#include "vectors.hpp"

namespace {

using Lanes = Vector<double>;

constexpr int STEP = LANES<double>;
constexpr int PIVOTS = 24;  // in a sweep

// A tile of the matrix stays in registers while it is updated.
constexpr int TILE_LINES = VECTOR_REGISTERS / 4;
constexpr int TILE_VECTORS = 3;
constexpr int TILE_COLUMNS = TILE_VECTORS * STEP;
static_assert(PIVOTS % TILE_LINES == 0 && PIVOTS % TILE_COLUMNS == 0);

// The order is filled up to whole blocks of pivots, with the identity.
class Sweeper {
public:
    Sweeper(Index order, Index threads)
        : size(divide_up(order, PIVOTS) * PIVOTS),
          stride(size + STEP),
          threads(threads),
          matrix(size * stride),
          lines(size * PIVOTS) {}

    double* line(Index index) const { return matrix.data() + index * stride; }
    double& entry(Index i, Index j) const { return i > j ? line(i)[j] : line(j)[i]; }

    // Return whether the pivots were definite.
    bool sweep(Index first) {
        if (!factorise(first)) return false;
        const Index blocks = size / PIVOTS;
        run_tasks(threads, blocks, [&](Index block, Index) { solve_for_block(first, block * PIVOTS); });
        run_tasks(threads, blocks, [&](Index task, Index) {
            const Index first_line = (blocks - 1 - task) * PIVOTS;  // the longest tasks go first
            for (Index column = 0; column < first_line + PIVOTS; column += TILE_COLUMNS) {
                for (Index index = first_line; index < first_line + PIVOTS; index += TILE_LINES) update(index, column);
            }
        });
        return true;
    }

    const Index size;

private:
    // The columns of W lie in blocks, each with its lines one after another.
    double* column_of_lines(Index column) const {
        return lines.data() + column / PIVOTS * PIVOTS * PIVOTS + column % PIVOTS;
    }

    // The diagonal of `factor` is kept inverted.
    bool factorise(Index first) {
        for (int i = 0; i < PIVOTS; i++) {
            for (int j = 0; j <= i; j++) {
                double rest = line(first + i)[first + j];
                for (int k = 0; k < j; k++) rest -= factor[i][k] * factor[j][k];
                if (i == j && !(rest > 0)) return false;
                factor[i][j] = i == j ? 1 / std::sqrt(rest) : rest * factor[j][j];
            }
        }
        return true;
    }

    // Move the pivots' lines, in one block of columns, out of the matrix and into W.
    void solve_for_block(Index first_pivot, Index first_column) {
        double* const block = column_of_lines(first_column);
        for (int i = 0; i < PIVOTS; i++) {
            for (int j = 0; j < PIVOTS; j++) {
                double& value = entry(first_pivot + i, first_column + j);
                block[i * PIVOTS + j] = first_pivot == first_column ? -double(i == j) : value;
                value = 0;
            }
        }
        for (int i = 0; i < PIVOTS; i++) {
            Lanes rest[PIVOTS / STEP];
            for (int v = 0; v < PIVOTS / STEP; v++) rest[v] = load(block + i * PIVOTS + v * STEP);
            for (int k = 0; k < i; k++) {
                for (int v = 0; v < PIVOTS / STEP; v++) rest[v] -= factor[i][k] * load(block + k * PIVOTS + v * STEP);
            }
            for (int v = 0; v < PIVOTS / STEP; v++) store(block + i * PIVOTS + v * STEP, rest[v] * factor[i][i]);
        }
    }

    void update(Index first_line, Index first_column) {
        Lanes tile[TILE_LINES][TILE_VECTORS] = {};
        const double* left = column_of_lines(first_line);
        const double* right = column_of_lines(first_column);
        for (int pivot = 0; pivot < PIVOTS; pivot++, left += PIVOTS, right += PIVOTS) {
#pragma GCC unroll 8
            for (int i = 0; i < TILE_LINES; i++) {
                for (int v = 0; v < TILE_VECTORS; v++) tile[i][v] += left[i] * load(right + v * STEP);
            }
        }
        double* values = line(first_line) + first_column;
#pragma GCC unroll 8
        for (int i = 0; i < TILE_LINES; i++, values += stride) {
            for (int v = 0; v < TILE_VECTORS; v++) store(values + v * STEP, load(values + v * STEP) - tile[i][v]);
        }
    }

    const Index stride;
    const Index threads;
    Buffer<double> matrix;
    Buffer<double> lines;
    double factor[PIVOTS][PIVOTS];
};

}  // namespace

// Invert the symmetric matrix `values[i, j] - shifts[i] - shifts[j]`, with `ridge` added to its diagonal. Return
// whether it is definite.
bool invert_shifted(const double* values, const double* shifts, double ridge, Index order, Index threads,
                    double* inverse) {
    Sweeper sweeper(order, threads);
    run_tasks(threads, sweeper.size / PIVOTS, [&](Index block, Index) {
        for (Index i = block * PIVOTS; i < (block + 1) * PIVOTS; i++) {
            double* const line = sweeper.line(i);
            std::fill_n(line, (block + 1) * PIVOTS, 0.0);
            for (Index j = 0; i < order && j <= i; j++) line[j] = values[i * order + j] - shifts[i] - shifts[j];
            line[i] += i < order ? ridge : 1;
        }
    });
    for (Index first = 0; first < sweeper.size; first += PIVOTS) {
        if (!sweeper.sweep(first)) return false;
    }
    run_tasks(threads, sweeper.size / PIVOTS, [&](Index block, Index) {
        const Index end = std::min((block + 1) * PIVOTS, order);
        for (Index first = 0; first < order; first += PIVOTS) {
            for (Index i = block * PIVOTS; i < end; i++) {
                for (Index j = first; j < std::min(first + PIVOTS, order); j++)
                    inverse[i * order + j] = -sweeper.entry(i, j);
            }
        }
    });
    return true;
}
