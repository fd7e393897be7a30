// 2^x - constant on vectors, for x below 100, and the logarithm. With a constant of 1 the first stays accurate near 0.
#pragma once

#include "vectors.hpp"

// Polynomials close to (2^r - 1) / r for |r| <= 1/2, highest power first: the Taylor series, economised by
// Chebyshev's method.
constexpr float FLOAT32_SERIES[] = {0.000154614475f, 0.00133908674f, 0.00961805667f,
                                    0.055503571f,    0.240226509f,   0.693147188f};
constexpr double FLOAT64_SERIES[] = {2.573356880434123e-11,  4.455818030909558e-10,  7.0548943859998924e-09,
                                     1.0178057086967859e-07, 1.3215486816000854e-06, 1.5252733841558449e-05,
                                     0.00015403530393362744, 0.0013333558146406464,  0.009618129107628484,
                                     0.055504108664821625,   0.2402265069591007,     0.6931471805599453};

// x is split into a whole number and a rest. Below `floor` it counts as `floor`, as does NaN: that keeps every later
// product clear of the subnormal numbers, which are slow.
// Several vectors go through each step together, since one alone would wait for every result.
template <typename Real, typename Bits, int COUNT, std::size_t TERMS>
inline void exp2_by_series(Vector<Real> (&x)[COUNT], Real constant, Real floor, const Real (&series)[TERMS]) {
    constexpr int MANTISSA_BITS = std::numeric_limits<Real>::digits - 1;
    constexpr int EXPONENT_BIAS = std::numeric_limits<Real>::max_exponent - 1;
    // Adding this leaves the nearest whole number, plus the bias, in the lowest bits.
    constexpr Real ROUNDER = Real(1.5) * Real(Bits(1) << MANTISSA_BITS) + EXPONENT_BIAS;

    Vector<Real> rest[COUNT], whole_power[COUNT], sum[COUNT];
    for (int k = 0; k < COUNT; k++) {
        const Vector<Real> floored = larger(x[k], broadcast(floor));
        const Vector<Real> rounded = floored + ROUNDER;
        rest[k] = floored - (rounded - ROUNDER);
        whole_power[k] = (Vector<Real>)((Vector<Bits>)rounded << MANTISSA_BITS);
        sum[k] = broadcast(series[0]);
    }
#pragma GCC unroll 16
    for (std::size_t term = 1; term < TERMS; term++) {
        for (int k = 0; k < COUNT; k++) sum[k] = sum[k] * rest[k] + series[term];
    }
    for (int k = 0; k < COUNT; k++) x[k] = (whole_power[k] * rest[k]) * sum[k] + (whole_power[k] - constant);
}

template <int COUNT>
inline void exp2_in_place(Vector<float> (&x)[COUNT], float constant) {
    exp2_by_series<float, std::uint32_t>(x, constant, -80.0f, FLOAT32_SERIES);
}

template <int COUNT>
inline void exp2_in_place(Vector<double> (&x)[COUNT], double constant) {
    exp2_by_series<double, std::uint64_t>(x, constant, -500.0, FLOAT64_SERIES);
}

template <typename Real>
inline Vector<Real> exp2_minus(Vector<Real> x, Real constant) {
    Vector<Real> one[] = {x};
    exp2_in_place(one, constant);
    return one[0];
}

// The natural logarithm of normal numbers above zero, within 9 roundings. With x = 2^n f and f between the roots of 1/2
// and 2, log f = 2 (z + z^3 / 3 + ...) for z = (f - 1) / (f + 1), which is below 0.172 in size.
inline Vector<float> logarithm(Vector<float> x) {
    constexpr int MANTISSA_BITS = std::numeric_limits<float>::digits - 1;
    using Whole = Vector<std::int32_t>;
    const Whole n = ((Whole)x - (Whole)broadcast(0.70710678f)) >> MANTISSA_BITS;
    const Vector<float> f = (Vector<float>)((Vector<std::uint32_t>)x - ((Vector<std::uint32_t>)n << MANTISSA_BITS));
    const Vector<float> z = (f - 1.0f) / (f + 1.0f);
    const Vector<float> square = z * z;
    const Vector<float> series = (((2.0f / 9 * square + 2.0f / 7) * square + 2.0f / 5) * square + 2.0f / 3) * square;
    return __builtin_convertvector(n, Vector<float>) * 0.69314718f + z * (series + 2.0f);
}
