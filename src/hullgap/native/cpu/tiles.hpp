// A tile is the kernel values of a panel's members with a few source rows. It stays in the first-level cache from
// the inner products, through the kernel's function, to whatever consumes it.
#pragma once

#include "panels.hpp"

constexpr int TILE_SOURCES = 48;

template <typename Real>
struct Tile {
    alignas(VECTOR_BYTES) Real values[TILE_SOURCES][PANEL_ROWS<Real>];

    // Compute the values of at most TILE_SOURCES sources, for the vectors that hold the panel's members.
    void fill(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count);

    // Write a line of `out` for each source, in whole vectors.
    void copy_lines(int sources, int members, Index stride, Real* out) const {
        for (int j = 0; j < sources; j++) {
            for (int lane = 0; lane < members; lane += LANES<Real>)
                store(out + j * stride + lane, load(values[j] + lane));
        }
    }

    // Write a line of `out` for each member.
    void copy_transposed(int sources, int members, Index stride, Real* out) const {
        for (int member = 0; member < members; member++) {
            for (int j = 0; j < sources; j++) out[member * stride + j] = values[j][member];
        }
    }
};

inline int sources_in_tile(Index first, Index end) { return int(std::min<Index>(TILE_SOURCES, end - first)); }
