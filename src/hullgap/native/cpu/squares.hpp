// The whole kernel matrix of some rows.
#pragma once

#include "sums.hpp"

// Set `out[i * stride + j]` to the value of members i and j. A line goes on, with finite numbers, to the end of its
// last vector. If `is_mirrored`, only half the values are computed, and the others are copied from them.
template <typename Real>
void fill_square(const Rows& rows, const Index* members, Index count, bool is_mirrored, Workbenches<Real>& benches,
                 Index threads, Index stride, Real* out) {
    run_tasks(threads, divide_up(count, PANEL_ROWS<Real>), [&](Index task, Index thread) {
        Workbench<Real>& bench = benches.of(thread);
        const Index first_member = task * PANEL_ROWS<Real>;
        const Panel<Real> panel = bench.packer.pack(members + first_member, members_in_panel<Real>(task, count));
        const Index end = is_mirrored ? first_member + panel.count : count;
        for (Index first = 0; first < end; first += TILE_SOURCES) {
            const int sources = sources_in_tile(first, end);
            bench.tile.fill(panel, rows, members + first, sources);
            bench.tile.copy_lines(sources, panel.count, stride, out + first * stride + first_member);
            if (is_mirrored && first < first_member) {
                const int before_panel = sources_in_tile(first, first_member);
                bench.tile.copy_transposed(before_panel, panel.count, stride, out + first_member * stride + first);
            }
        }
    });
}
