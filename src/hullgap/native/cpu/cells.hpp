// Cells of rows that lie together, and leaving out the terms between cells that lie far apart. See matrices/narrow.py.
#pragma once

#include <vector>

#include "interface.hpp"

// Split float32 rows into at most `cells.count` cells, and set that to their number. Near cells get near numbers.
void split_into_cells(const RowData& rows, Index threads, Index* cell_of_row, Boxes& cells);

// Set `is_near[target cell, source cell]` to whether two of their rows could have an exponent above `-reach`.
void mark_near_cells(const Boxes& targets, const Boxes& sources, Index is_absolute, double reach, Index threads,
                     unsigned char* is_near);

// One thread's room for the terms that matter to a panel.
template <typename Real>
class NearTerms {
public:
    // Return the terms whose sources are near any of these targets. They are valid until the next call.
    Terms of(const Terms& all, const Nearness& nearness, const Index* targets, int count) {
        mark_sources(nearness, targets, count);
        places.resize(all.count + 1);
        segment_starts.assign(1, 0);
        Index kept = 0;
        for (Index segment = 0; segment < all.segments; segment++) {
            for (Index j = all.segment_starts[segment]; j < all.segment_starts[segment + 1]; j++) {
                places[kept] = j;
                kept += is_wanted[nearness.cell_of_source[all.sources[j]]];
            }
            segment_starts.push_back(kept);
        }

        sources.resize(kept);
        coefficients.resize(all.lines * kept);
        for (Index j = 0; j < kept; j++) sources[j] = all.sources[places[j]];
        for (Index line = 0; line < all.lines; line++) {
            const Real* given = static_cast<const Real*>(all.coefficients) + line * all.count;
            for (Index j = 0; j < kept; j++) coefficients[line * kept + j] = given[places[j]];
        }
        return {sources.data(),        kept,         coefficients.data(), all.lines,
                segment_starts.data(), all.segments, all.outputs,         all.output_count};
    }

private:
    void mark_sources(const Nearness& nearness, const Index* targets, int count) {
        const Index cells = nearness.source_cell_count;
        is_wanted.assign(cells, 0);
        unsigned char* __restrict marks = is_wanted.data();
        for (int member = 0; member < count; member++) {
            const Index cell = nearness.cell_of_target[targets[member]];
            if (member > 0 && cell == nearness.cell_of_target[targets[member - 1]]) continue;
            const unsigned char* is_near = nearness.is_near + cell * cells;
            for (Index other = 0; other < cells; other++) marks[other] |= is_near[other];
        }
    }

    std::vector<unsigned char> is_wanted;
    std::vector<Index> places, sources, segment_starts;
    std::vector<Real> coefficients;
};
