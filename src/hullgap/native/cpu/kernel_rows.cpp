#include "kernel_rows.hpp"

#include <numeric>

template <typename Real>
KernelRows<Real>::KernelRows(const Matrix& matrix, Index most_variables, Index room_size, Index threads)
    : rows(matrix.rows),
      is_mirrored(matrix.is_mirrored),
      threads(threads),
      room(room_size),
      packed(is_sparse(rows) ? 0 : (most_variables / PANEL_ROWS<Real> + MAX_PARTS) * dense_panel_size<Real>(rows)),
      benches(rows, 0, threads),
      packer(rows) {}

template <typename Real>
void KernelRows<Real>::reset(const Index* problem_rows, const Layout<Real>& problem_layout, Index most_rows) {
    members = problem_rows;
    own_layout = problem_layout;
    row_limit = std::min(most_rows, own_layout.row_count());
    computed = 0;
    room.clear();
    kept.assign(own_layout.end(), {});

    // One class is often the first of many pairs in a row.
    const Index* const first_end = members + own_layout.parts[0].count;
    is_packed[0] = is_packed[0] && std::equal(members, first_end, first_members.begin(), first_members.end());
    is_packed[1] = false;
    first_members.assign(members, first_end);
}

template <typename Real>
void KernelRows<Real>::compute_all() {
    room.clear();
    for (int side = 0; side < own_layout.distinct_count(); side++) {
        const Part<Real>& part = own_layout.parts[side];
        if (part.shelf) {
            std::vector<Index> variables(part.count);
            std::iota(variables.begin(), variables.end(), part.first);
            take_from_shelf(side, variables);
        } else {
            const Lines<Real> own = lines_for_all(side, side);
            fill_square(rows, own, is_mirrored, benches, threads);
            hand_out(own, side, side);
        }
    }
    if (own_layout.distinct_count() > 1) {
        const Lines<Real> left = lines_for_all(0, 1);
        const Lines<Real> right = lines_for_all(1, 0);
        compute_cross(left, right);
        hand_out(left, 0, 1);
        hand_out(right, 1, 0);
    }
    for (Index k = 0; own_layout.are_twins && k < own_layout.parts[0].count; k++) share_with_twin(k);
    computed = own_layout.row_count();
}

template <typename Real>
void KernelRows<Real>::compute(const std::vector<Index>& variables) {
    std::vector<Index> wanted[MAX_PARTS];
    for (const Index variable : variables) {
        const Index first_twin = std::min(variable, own_layout.twin_of(variable));
        if (!has(first_twin)) wanted[own_layout.part_of(first_twin)].push_back(first_twin);
    }
    if (own_layout.are_twins) {
        std::sort(wanted[0].begin(), wanted[0].end());
        wanted[0].erase(std::unique(wanted[0].begin(), wanted[0].end()), wanted[0].end());
    }
    for (int part = 0; part < own_layout.distinct_count(); part++) {
        std::vector<Index> in_room = wanted[1 - part];
        if (own_layout.parts[part].shelf) {
            take_from_shelf(part, wanted[part]);
        } else {
            in_room.insert(in_room.end(), wanted[part].begin(), wanted[part].end());
        }
        compute_in_room(part, in_room);
        computed += Index(wanted[part].size());
    }
    for (std::size_t j = 0; own_layout.are_twins && j < wanted[0].size(); j++) share_with_twin(wanted[0][j]);
}

// Room for the values of all of one side's rows with a part.
template <typename Real>
Lines<Real> KernelRows<Real>::lines_for_all(int side, int part) {
    const Part<Real>& own = own_layout.parts[side];
    const Index stride = line_stride<Real>(own_layout.parts[part].count);
    return {members + own.first, own.count, room.take(own.count * stride), stride};
}

template <typename Real>
void KernelRows<Real>::hand_out(const Lines<Real>& lines, int side, int part) {
    KernelRow<Real>* own = &kept[own_layout.parts[side].first];
    for (Index k = 0; k < lines.count; k++) own[k].pieces[part] = lines.values + k * lines.stride;
}

// A value is the same to the last bit from either of its rows, so it does not matter which pair computes a line.
template <typename Real>
void KernelRows<Real>::take_from_shelf(int side, const std::vector<Index>& variables) {
    if (variables.empty()) return;
    const Part<Real>& part = own_layout.parts[side];
    Shelf<Real>& shelf = *part.shelf;
    const Index stride = line_stride<Real>(part.count);
    const std::lock_guard<std::mutex> lock(shelf.mutex);

    std::vector<Index> missing;
    for (const Index variable : variables) {
        if (!shelf.lines[variable - part.first]) missing.push_back(variable);
    }
    Real* const values = shelf.values + shelf.filled * stride;
    if (Index(missing.size()) == part.count) {
        std::sort(missing.begin(), missing.end());
        fill_square<Real>(rows, {members + part.first, part.count, values, stride}, is_mirrored, benches, threads);
    } else {
        compute_lines(side, missing, values);
    }
    for (const Index variable : missing) shelf.lines[variable - part.first] = shelf.values + shelf.filled++ * stride;
    for (const Index variable : variables) kept[variable].pieces[side] = shelf.lines[variable - part.first];
}

template <typename Real>
void KernelRows<Real>::compute_in_room(int part, const std::vector<Index>& variables) {
    const Index stride = line_stride<Real>(own_layout.parts[part].count);
    Real* const values = room.take(Index(variables.size()) * stride);
    compute_lines(part, variables, values);
    for (std::size_t j = 0; j < variables.size(); j++) kept[variables[j]].pieces[part] = values + j * stride;
}

// Write a line for each variable: its values with the part.
template <typename Real>
void KernelRows<Real>::compute_lines(int part, const std::vector<Index>& variables, Real* values) {
    if (variables.empty()) return;
    std::vector<Index> wanted;
    wanted.reserve(variables.size());
    for (const Index variable : variables) wanted.push_back(members[variable]);
    const Index stride = line_stride<Real>(own_layout.parts[part].count);
    const Lines<Real> lines = {wanted.data(), Index(wanted.size()), values, stride};
    if (is_sparse(rows)) {
        compute_sparse(part, lines);
    } else {
        compute_dense(part, lines);
    }
}

// Write each side's values with the other. Each is computed once, for both.
template <typename Real>
void KernelRows<Real>::compute_cross(const Lines<Real>& first_side, const Lines<Real>& second_side) {
    const KeptPanels<Real> panels = panels_of(0);
    run_tasks(threads, divide_up(first_side.count, PANEL_ROWS<Real>), [&](Index task, Index thread) {
        Workbench<Real>& bench = benches.of(thread);
        const Index first_member = task * PANEL_ROWS<Real>;
        const int size = members_in_panel<Real>(task, first_side.count);
        if (!is_sparse(rows) && !is_packed[0]) panels.pack(task);
        const Panel<Real> panel = is_sparse(rows) ? bench.packer.pack(members + first_member, size) : panels[task];
        for (Index first = 0; first < second_side.count; first += TILE_SOURCES) {
            const int sources = sources_in_tile(first, second_side.count);
            bench.tile.fill(panel, rows, second_side.rows + first, sources);
            bench.tile.copy_lines(sources, size, second_side.stride, second_side.at(first, first_member));
            bench.tile.copy_transposed(sources, size, first_side.stride, first_side.at(first_member, first));
        }
    });
    is_packed[0] = true;
}

// Only dense rows have them.
template <typename Real>
KeptPanels<Real> KernelRows<Real>::panels_of(int part) const {
    const Part<Real>& own = own_layout.parts[part];
    const Index panels_before = part ? divide_up(own_layout.parts[0].count, PANEL_ROWS<Real>) : 0;
    return {rows, members + own.first, own.count, packed.data() + panels_before * dense_panel_size<Real>(rows)};
}

// The part's rows are the panels, so a tile's lines are pieces of the wanted ones.
template <typename Real>
void KernelRows<Real>::compute_dense(int part, const Lines<Real>& wanted) {
    const Part<Real>& own = own_layout.parts[part];
    const KeptPanels<Real> panels = panels_of(part);
    run_tasks(threads, divide_up(own.count, PANEL_ROWS<Real>), [&](Index task, Index thread) {
        if (!is_packed[part]) panels.pack(task);
        const Panel<Real> panel = panels[task];
        Tile<Real>& tile = benches.of(thread).tile;
        for (Index first = 0; first < wanted.count; first += TILE_SOURCES) {
            const int sources = sources_in_tile(first, wanted.count);
            wanted.prefetch_for_writing(first, sources, task * PANEL_ROWS<Real>);
            tile.fill(panel, rows, wanted.rows + first, sources);
            tile.copy_lines(sources, panel.count, wanted.stride, wanted.at(first, task * PANEL_ROWS<Real>));
        }
    });
    is_packed[part] = true;
}

// Sparse panels are too large to keep, so the wanted rows are the panel and each tile is transposed.
template <typename Real>
void KernelRows<Real>::compute_sparse(int part, const Lines<Real>& wanted) {
    const Part<Real>& own = own_layout.parts[part];
    for (Index place = 0; place * PANEL_ROWS<Real> < wanted.count; place++) {
        const Index first_wanted = place * PANEL_ROWS<Real>;
        const Panel<Real> panel = packer.pack(wanted.rows + first_wanted, members_in_panel<Real>(place, wanted.count));
        run_tasks(threads, divide_up(own.count, TILE_SOURCES), [&](Index task, Index thread) {
            const Index first = task * TILE_SOURCES;
            const int sources = sources_in_tile(first, own.count);
            Tile<Real>& tile = benches.of(thread).tile;
            tile.fill(panel, rows, members + own.first + first, sources);
            tile.copy_transposed(sources, panel.count, wanted.stride, wanted.at(first_wanted, first));
        });
    }
}

template <typename Real>
void KernelRows<Real>::share_with_twin(Index variable) {
    kept[variable].pieces[1] = kept[variable].pieces[0];
    kept[own_layout.twin_of(variable)] = kept[variable];
}

template class KernelRows<float>;
template class KernelRows<double>;
