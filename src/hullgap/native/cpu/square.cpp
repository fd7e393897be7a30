// The weighted sum of dense rows' outer products: the Hessian of a linear machine.
#include <vector>

#include "entries.hpp"
#include "linear.hpp"
#include "team.hpp"

namespace {

using Lanes = Vector<double>;

constexpr int STEP = LANES<double>;
constexpr Index BLOCK_ROWS = 64;  // that are gathered, and then read many times

// A tile of the sum stays in registers while a block's rows are added to it.
constexpr int TILE_LINES = VECTOR_REGISTERS / 4;
constexpr int TILE_VECTORS = 3;

// A sum is cut into parts by its size alone, so that it does not depend on the thread count.
constexpr Index MAX_PARTS = 16;
constexpr Index MIN_PART_TERMS = 1 << 21;
constexpr Index MIN_PART_ROWS = 4 * BLOCK_ROWS;  // since each part has a whole square to clear and to add
constexpr Index MAX_HELD_ENTRIES = 1 << 24;

// The lower triangle of one part's sum. Every row is padded with zeros to whole tiles' lines and whole vectors.
class Square {
public:
    explicit Square(const Design& design)
        : design(design),
          stride(divide_up(design.rows.width + 1, std::max(TILE_LINES, STEP)) * std::max(TILE_LINES, STEP)),
          plain(BLOCK_ROWS * stride),
          scaled(BLOCK_ROWS * stride),
          sums(stride * stride) {
        std::fill_n(plain.data(), BLOCK_ROWS * stride, 0.0);
        std::fill_n(sums.data(), stride * stride, 0.0);
    }

    void add(Index row, double factor) {
        const Index width = design.rows.width;
        double* copy = plain.data() + held * stride;
        std::copy_n(static_cast<const double*>(design.rows.values) + row * width, width, copy);
        copy[width] = design.constant;
        factors[held++] = factor;
        if (held == BLOCK_ROWS) flush();
    }

    void flush() {
        for (Index row = 0; row < held; row++) {
            for (Index entry = row * stride; entry < (row + 1) * stride; entry += STEP) {
                store(scaled.data() + entry, factors[row] * load(plain.data() + entry));
            }
        }
        for (Index column = 0; column < stride; column += TILE_VECTORS * STEP) {
            for (Index line = column / TILE_LINES * TILE_LINES; line < stride; line += TILE_LINES) {
                const Index vectors = divide_up(line + TILE_LINES - column, STEP);
                if (vectors == 1) add_tile<1>(line, column);
                if (vectors == 2) add_tile<2>(line, column);
                if (vectors >= TILE_VECTORS) add_tile<TILE_VECTORS>(line, column);
            }
        }
        held = 0;
    }

    const double* line(Index index) const { return sums.data() + index * stride; }

private:
    template <int VECTORS>
    void add_tile(Index first_line, Index first_column) {
        Lanes tile[TILE_LINES][VECTORS] = {};
        const double* left = scaled.data() + first_line;
        const double* right = plain.data() + first_column;
        for (Index row = 0; row < held; row++, left += stride, right += stride) {
            for (int line = 0; line < TILE_LINES; line++) {
                for (int k = 0; k < VECTORS; k++) tile[line][k] += left[line] * load(right + k * STEP);
            }
        }
        for (int line = 0; line < TILE_LINES; line++) {
            double* sum = sums.data() + (first_line + line) * stride + first_column;
            for (int k = 0; k < VECTORS; k++) store(sum + k * STEP, load(sum + k * STEP) + tile[line][k]);
        }
    }

    const Design& design;
    const Index stride;
    Buffer<double> plain, scaled, sums;
    double factors[BLOCK_ROWS];
    Index held = 0;
};

}  // namespace

void add_square(const Design& design, const Index* rows, const double* factors, Index count, Index threads,
                double* square) {
    constexpr Index LOOK_AHEAD = 8;
    const Index width = design.rows.width + 1;
    const Index entries = width * width;
    const Index most = std::min({count * entries / MIN_PART_TERMS, count / MIN_PART_ROWS, MAX_HELD_ENTRIES / entries});
    const Index parts = std::clamp(most, Index(1), MAX_PARTS);
    std::vector<std::unique_ptr<Square>> sums(parts);
    run_tasks(threads, parts, [&](Index part, Index) {
        sums[part] = std::make_unique<Square>(design);
        const Index end = count * (part + 1) / parts;
        for (Index k = count * part / parts; k < end; k++) {
            if (k + LOOK_AHEAD < end) prefetch_row(design.rows, rows[k + LOOK_AHEAD]);
            sums[part]->add(rows[k], factors[rows[k]]);
        }
        sums[part]->flush();
    });
    for (Index line = 0; line < width; line++) {
        for (const auto& sum : sums) {
            for (Index column = 0; column <= line; column++) square[line * width + column] += sum->line(line)[column];
        }
        for (Index column = 0; column < line; column++) square[column * width + line] = square[line * width + column];
    }
}
