// The whole kernel matrix of some rows. A line goes on, with finite numbers, to the end of its last vector.
#pragma once

#include "sums.hpp"

// Some rows, and the lines that their values go into.
template <typename Real>
struct Lines {
    const Index* rows;
    Index count;
    Real* values;
    Index stride;

    Real* at(Index line, Index column) const { return values + line * stride + column; }

    // The pieces that a tile will fill are too short and too far apart for the processor to foresee.
    void prefetch_for_writing(Index first_line, int line_count, Index column) const {
        for (Index line = first_line; line < first_line + line_count; line++) {
            for (int k = 0; k < PANEL_ROWS<Real>; k += CACHE_LINE / sizeof(Real))
                prefetch<Access::WRITE, 2>(at(line, column + k));
        }
    }
};

// Write the values of some rows with each other. If `is_mirrored`, half are computed, and the others copied from them.
template <typename Real>
void fill_square(const Rows& rows, const Lines<Real>& lines, bool is_mirrored, Workbenches<Real>& benches,
                 Index threads) {
    const Index panels = divide_up(lines.count, PANEL_ROWS<Real>);
    run_tasks(threads, panels, [&](Index task, Index thread) {
        Workbench<Real>& bench = benches.of(thread);
        const Index place = panels - 1 - task;  // the longest tasks go first
        const Index first_member = place * PANEL_ROWS<Real>;
        const int members = members_in_panel<Real>(place, lines.count);
        const Panel<Real> panel = bench.packer.pack(lines.rows + first_member, members);
        const Index end = is_mirrored ? first_member + members : lines.count;
        for (Index first = 0; first < end; first += TILE_SOURCES) {
            const int sources = sources_in_tile(first, end);
            lines.prefetch_for_writing(first, sources, first_member);
            bench.tile.fill(panel, rows, lines.rows + first, sources);
            bench.tile.copy_lines(sources, members, lines.stride, lines.at(first, first_member));
            if (is_mirrored && first < first_member) {
                const int before_panel = sources_in_tile(first, first_member);
                bench.tile.copy_transposed(before_panel, members, lines.stride, lines.at(first_member, first));
            }
        }
    });
}
