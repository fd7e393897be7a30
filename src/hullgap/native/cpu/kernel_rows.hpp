// The rows of one problem's kernel matrix. Each is computed when it is first needed, and then kept.
#pragma once

#include "sums.hpp"

template <typename Real>
class KernelRows {
public:
    // There is room for `most_rows` rows of a problem of `most_variables`. Untouched room costs no memory.
    KernelRows(const Rows& rows, Index most_variables, Index most_rows, Index threads)
        : rows(rows),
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
        if (is_sparse(rows)) return;
        run_tasks(threads, divide_up(size, PANEL_ROWS<Real>), [&](Index panel, Index) {
            const Index* first = members + panel * PANEL_ROWS<Real>;
            pack_dense(rows, first, members_in_panel<Real>(panel, size), packed_panel(panel));
        });
    }

    // Null if the row has not been computed. A row goes on, with finite numbers, to the end of its last vector.
    const Real* operator[](Index variable) const { return kept[variable]; }

    Index computed_count() const { return computed; }
    Index room_left() const { return most_rows - computed; }

    // The most rows that one call of `compute` takes.
    Index most_at_once() const { return is_sparse(rows) ? PANEL_ROWS<Real> : TILE_SOURCES; }

    void compute(const Index* variables, int count) {
        if (count > room_left()) throw std::bad_alloc();
        Real* first_row = values.data() + computed * stride;
        Index wanted[std::max(TILE_SOURCES, PANEL_ROWS<Real>)];
        for (int j = 0; j < count; j++) {
            wanted[j] = members[variables[j]];
            kept[variables[j]] = first_row + j * stride;
        }
        computed += count;
        if (is_sparse(rows)) {
            compute_sparse(wanted, count, first_row);
        } else {
            compute_dense(wanted, count, first_row);
        }
    }

private:
    // Whole vectors, and an odd number of them, so that rows do not compete for the cache's sets.
    static Index row_stride(Index count) { return (divide_up(count, LANES<Real>) | 1) * LANES<Real>; }

    Real* packed_panel(Index panel) const { return packed.data() + panel * dense_panel_size<Real>(rows); }

    // The problem's rows are the panels, so a tile's lines are pieces of the wanted rows.
    void compute_dense(const Index* wanted, int count, Real* first_row) {
        run_tasks(threads, divide_up(size, PANEL_ROWS<Real>), [&](Index task, Index thread) {
            Tile<Real>& tile = benches.of(thread).tile;
            const Index first = task * PANEL_ROWS<Real>;
            const int panel_count = members_in_panel<Real>(task, size);
            const Panel<Real> panel = dense_panel(rows, members + first, panel_count, packed_panel(task));
            tile.fill(panel, rows, wanted, count);
            for (int j = 0; j < count; j++) {
                for (int lane = 0; lane < panel_count; lane += LANES<Real>) {
                    store(first_row + j * stride + first + lane, load(tile.values[j] + lane));
                }
            }
        });
    }

    // Sparse panels are too large to keep, so the wanted rows are the panel and each tile is transposed.
    void compute_sparse(const Index* wanted, int count, Real* first_row) {
        const Panel<Real> panel = packer.pack(wanted, count);
        for (int member = 0; member < count; member++) {
            std::fill(first_row + member * stride + size, first_row + (member + 1) * stride, Real(0));
        }
        run_tasks(threads, divide_up(size, TILE_SOURCES), [&](Index task, Index thread) {
            Tile<Real>& tile = benches.of(thread).tile;
            const Index first = task * TILE_SOURCES;
            const int sources = sources_in_tile(first, size);
            tile.fill(panel, rows, members + first, sources);
            for (int member = 0; member < count; member++) {
                Real* piece = first_row + member * stride + first;
                for (int j = 0; j < sources; j++) piece[j] = tile.values[j][member];
            }
        });
    }

    const Rows& rows;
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
    std::vector<const Real*> kept;
};
