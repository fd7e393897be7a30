// Transposing a square of numbers in registers.
#pragma once

#include "vectors.hpp"

// The lanes of one half of `a`, alternating with those of the same half of `b`.
template <typename Real, int HALF, int... LANE>
inline Vector<Real> interleaved(Vector<Real> a, Vector<Real> b, std::integer_sequence<int, LANE...>) {
    constexpr int FIRST = HALF * LANES<Real> / 2;
    return shuffled<Real, (FIRST + LANE / 2 + LANE % 2 * LANES<Real>)...>(a, b);
}

// Each round moves one bit of a number's row into its lane.
template <typename Real>
[[gnu::always_inline]] inline void transpose(Vector<Real> (&square)[LANES<Real>]) {
    constexpr int SIZE = LANES<Real>;
    constexpr auto lanes = std::make_integer_sequence<int, SIZE>();
#pragma GCC unroll 4
    for (int round = 1; round < SIZE; round *= 2) {
        Vector<Real> next[SIZE];
#pragma GCC unroll 8
        for (int k = 0; k < SIZE / 2; k++) {
            next[2 * k] = interleaved<Real, 0>(square[k], square[k + SIZE / 2], lanes);
            next[2 * k + 1] = interleaved<Real, 1>(square[k], square[k + SIZE / 2], lanes);
        }
#pragma GCC unroll 16
        for (int k = 0; k < SIZE; k++) square[k] = next[k];
    }
}
