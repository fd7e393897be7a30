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

    // The same, but leave the measures in place of the values.
    void measure(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count);

    // Write a line of `out` for each source, in whole vectors.
    void copy_lines(int sources, int members, Index stride, Real* out) const {
        for (int j = 0; j < sources; j++) {
            for (int lane = 0; lane < members; lane += LANES<Real>)
                store(out + j * stride + lane, load(values[j] + lane));
        }
    }

    // Write a line of `out` for each member, filled up with zeros to a whole vector.
    void copy_transposed(int sources, int members, Index stride, Real* out) const {
        for (int member = 0; member < members; member += LANES<Real>) {
            for (int first = 0; first < sources; first += LANES<Real>) {
                Vector<Real> square[LANES<Real>];
                for (int j = 0; j < LANES<Real>; j++) {
                    square[j] = first + j < sources ? load(values[first + j] + member) : Vector<Real>{};
                }
                transpose<Real>(square);
#pragma GCC unroll 16
                for (int k = 0; k < LANES<Real>; k++) {
                    if (member + k < members) store(out + (member + k) * stride + first, square[k]);
                }
            }
        }
    }
};

inline int sources_in_tile(Index first, Index end) { return int(std::min<Index>(TILE_SOURCES, end - first)); }

// How many kernel values this thread has computed in that precision. Tests and benchmarks count them on one thread.
Index values_computed(bool in_float32);

// For dense float32 rows of several strips: an inner product with its own terms is off by at most 2^-24 times the sum
// of its two rows' `roundings`, apart from products of errors.
void count_roundings(const RowData& data, Index threads, double* roundings);
