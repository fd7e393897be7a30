// The rows of one problem's kernel matrix. Each is computed when it is first needed, and then kept.
#pragma once

#include "squares.hpp"

template <typename Real>
class KernelRows {
public:
    // There is room for `most_rows` rows of a problem of `most_variables`. Untouched room costs no memory.
    KernelRows(const Matrix& matrix, Index most_variables, Index most_rows, Index threads)
        : rows(matrix.rows),
          squares(matrix.squares),
          is_mirrored(matrix.is_mirrored),
          threads(threads),
          values(most_rows * row_stride(most_variables)),
          packed(is_sparse(rows) ? 0 : divide_up(most_variables, PANEL_ROWS<Real>) * dense_panel_size<Real>(rows)),
          benches(rows, 0, threads),
          packer(rows),
          most_rows(most_rows) {}

    // Take up a problem whose variables have these rows of the whole matrix.
    void reset(const Index* problem_rows, Index count) {
        members = problem_rows;
        size = count;
        stride = row_stride(count);
        computed = 0;
        kept.assign(count, nullptr);
        is_packed = false;
    }

    // Null if the row has not been computed. A row goes on, with finite numbers, to the end of its last vector.
    const Real* operator[](Index variable) const { return kept[variable]; }

    Index computed_count() const { return computed; }
    Index room_left() const { return most_rows - computed; }

    // The most rows that are computed in one pass over the others.
    Index most_at_once() const { return is_sparse(rows) ? PANEL_ROWS<Real> : TILE_SOURCES; }

    // Whether `compute_all` has room, and costs less than that many rows.
    bool is_cheaper_whole(Index count) const { return is_mirrored && size <= most_rows && 2 * count > size; }

    void compute_all() {
        if (size > most_rows) throw std::bad_alloc();
        fill_square(rows, members, size, is_mirrored, benches, threads, stride, values.data());
        for (Index variable = 0; variable < size; variable++) kept[variable] = values.data() + variable * stride;
        computed = size;
    }

    void compute(const std::vector<Index>& variables) {
        const Index count = Index(variables.size());
        for (Index first = 0; first < count; first += most_at_once()) {
            compute_some(&variables[first], int(std::min(most_at_once(), count - first)));
        }
    }

    // Add multiples of some computed rows to `out`. As in a tile, a few are summed in their own precision.
    void add_multiples(const std::vector<Index>& variables, const std::vector<Real>& multiples, double* out) const {
        constexpr int AT_ONCE = 8;
        const Index count = Index(variables.size());
        const Index end = size;
        for (Index first = 0; first < count; first += AT_ONCE) {
            const Real* some[AT_ONCE];
            Real factors[AT_ONCE];
            for (int j = 0; j < AT_ONCE; j++) {
                some[j] = kept[variables[std::min(first + j, count - 1)]];
                factors[j] = first + j < count ? multiples[first + j] : 0;
            }
            add_lines<AT_ONCE>(some, factors, end, out);
        }
    }

private:
    template <int COUNT>
    static void add_lines(const Real* const* lines, const Real* factors, Index length, double* __restrict out) {
        for (Index k = 0; k < length; k++) {
            Real sum = 0;
            for (int j = 0; j < COUNT; j++) sum += factors[j] * lines[j][k];
            out[k] += sum;
        }
    }

    // Whole vectors, and an odd number of them, so that rows do not compete for the cache's sets.
    static Index row_stride(Index count) { return (divide_up(count, LANES<Real>) | 1) * LANES<Real>; }

    Real* packed_panel(Index panel) const { return packed.data() + panel * dense_panel_size<Real>(rows); }

    void compute_some(const Index* variables, int count) {
        if (count > room_left()) throw std::bad_alloc();
        Real* first_row = values.data() + computed * stride;
        Index wanted[std::max(TILE_SOURCES, PANEL_ROWS<Real>)];
        for (int j = 0; j < count; j++) {
            wanted[j] = members[variables[j]];
            kept[variables[j]] = first_row + j * stride;
            std::fill(first_row + j * stride + size, first_row + (j + 1) * stride, Real(0));
        }
        computed += count;
        if (is_sparse(rows)) {
            compute_sparse(wanted, count, first_row);
        } else {
            compute_dense(wanted, count, first_row);
        }
    }

    // Whether these rows of the whole matrix all lie in that square.
    bool lie_in(Index square, const Index* some, int count) const {
        return square != NO_SQUARE &&
               std::all_of(some, some + count, [&](Index row) { return squares.of_row[row] == square; });
    }

    // Copy the wanted rows' values with the members from `first` on, if a stored square has them all.
    bool copy_stored(const Index* wanted, int count, Index first, int member_count, Real* first_row) const {
        const Index square = squares.of_row ? squares.of_row[wanted[0]] : NO_SQUARE;
        if (!lie_in(square, wanted, count) || !lie_in(square, members + first, member_count)) return false;
        for (int j = 0; j < count; j++) {
            const Index offset = squares.offsets[wanted[j]];
            Real* piece = first_row + j * stride + first;
            for (int member = 0; member < member_count; member++)
                piece[member] = squares.values[offset + members[first + member]];
        }
        return true;
    }

    // The problem's rows are the panels, so a tile's lines are pieces of the wanted rows.
    void compute_dense(const Index* wanted, int count, Real* first_row) {
        run_tasks(threads, divide_up(size, PANEL_ROWS<Real>), [&](Index task, Index thread) {
            const Index first = task * PANEL_ROWS<Real>;
            const int panel_count = members_in_panel<Real>(task, size);
            if (!is_packed) pack_dense(rows, members + first, panel_count, packed_panel(task));
            if (copy_stored(wanted, count, first, panel_count, first_row)) return;
            Tile<Real>& tile = benches.of(thread).tile;
            tile.fill(dense_panel(rows, members + first, panel_count, packed_panel(task)), rows, wanted, count);
            tile.copy_lines(count, panel_count, stride, first_row + first);
        });
        is_packed = true;
    }

    // Sparse panels are too large to keep, so the wanted rows are the panel and each tile is transposed.
    void compute_sparse(const Index* wanted, int count, Real* first_row) {
        const Panel<Real> panel = packer.pack(wanted, count);
        run_tasks(threads, divide_up(size, TILE_SOURCES), [&](Index task, Index thread) {
            const Index first = task * TILE_SOURCES;
            const int sources = sources_in_tile(first, size);
            if (copy_stored(wanted, count, first, sources, first_row)) return;
            Tile<Real>& tile = benches.of(thread).tile;
            tile.fill(panel, rows, members + first, sources);
            tile.copy_transposed(sources, count, stride, first_row + first);
        });
    }

    const Rows& rows;
    const StoredSquares& squares;
    const bool is_mirrored;
    const Index threads;
    Buffer<Real> values;
    Buffer<Real> packed;
    Workbenches<Real> benches;
    Packer<Real> packer;
    const Index most_rows;

    const Index* members = nullptr;
    Index size = 0;
    Index stride = 0;
    Index computed = 0;
    bool is_packed = false;
    std::vector<const Real*> kept;
};
