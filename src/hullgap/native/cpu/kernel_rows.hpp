// The rows of one problem's kernel matrix. Each is computed when it is first needed, and then kept.
#pragma once

#include "squares.hpp"
#include "store.hpp"

template <typename Real>
class KernelRows {
public:
    // For problems of up to `most_variables`, whose layouts need at most `room_size` numbers.
    KernelRows(const Matrix& matrix, Index most_variables, Index room_size, Index threads);

    // Take up a problem whose variables have these rows of the whole matrix. It may have `most_rows` kernel rows.
    void reset(const Index* problem_rows, const Layout<Real>& problem_layout, Index most_rows);

    const Layout<Real>& layout() const { return own_layout; }
    bool has(Index variable) const { return kept[variable].pieces[0] != nullptr; }
    const KernelRow<Real>& operator[](Index variable) const { return kept[variable]; }

    Real value(Index variable, Index other) const {
        const int part = own_layout.part_of(other);
        return kept[variable].pieces[part][other - own_layout.parts[part].first];
    }

    // Twins count once. A row counts whether or not a shelf had its piece, so no count depends on another problem.
    Index computed_count() const { return computed; }
    Index missing_count() const { return own_layout.row_count() - computed; }
    Index room_left() const { return row_limit - computed; }

    // The most rows that are computed in one pass over the others.
    Index most_at_once() const { return is_sparse(rows) ? PANEL_ROWS<Real> : TILE_SOURCES; }

    bool has_room_for_all() const { return row_limit == own_layout.row_count(); }

    // Whether `compute_all` has room, and costs less than that many rows.
    bool is_cheaper_whole(Index count) const {
        return is_mirrored && has_room_for_all() && 2 * count > own_layout.row_count();
    }

    // There must be room.
    void compute_all();

    // Those that have rows are passed over. There must be room for the others.
    void compute(const std::vector<Index>& variables);

private:
    Lines<Real> lines_for_all(int side, int part);
    void hand_out(const Lines<Real>& lines, int side, int part);
    void take_from_shelf(int side, const std::vector<Index>& variables);
    void compute_in_room(int part, const std::vector<Index>& variables);
    void compute_lines(int part, const std::vector<Index>& variables, Real* values);
    void compute_cross(const Lines<Real>& first_side, const Lines<Real>& second_side);
    KeptPanels<Real> panels_of(int part) const;
    void compute_dense(int part, const Lines<Real>& wanted);
    void compute_sparse(int part, const Lines<Real>& wanted);
    void share_with_twin(Index variable);

    const Rows& rows;
    const bool is_mirrored;
    const Index threads;
    Room<Real> room;
    Buffer<Real> packed;
    Workbenches<Real> benches;
    Packer<Real> packer;

    const Index* members = nullptr;
    Layout<Real> own_layout{};
    Index row_limit = 0;
    Index computed = 0;
    bool is_packed[MAX_PARTS] = {};
    std::vector<Index> first_members;  // the rows of the first part
    std::vector<KernelRow<Real>> kept;
};
