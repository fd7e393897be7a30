// Each kernel's formula, for the CPU and the GPU alike. kernels/recipe.py defines the measures and the profiles.
//
// `Value` is a vector of numbers on the CPU and one number on the GPU. The file that includes this one first defines
// `larger` and `exp2_minus` for it.
#ifndef HULLGAP_FORMULAS
#define HULLGAP_FORMULAS

#ifdef __CUDACC__
#define FORMULA __device__ inline
#define KEEP_ROLLED _Pragma("unroll 1")  // a tile has 64 copies of the loop, and unrolling all makes compiling slow
#else
#define FORMULA inline
#define KEEP_ROLLED
#endif

enum Measure { DOT, SQUARED_DISTANCE, ABSOLUTE_DISTANCE, SPLINE, DIRICHLET, LOOKUP };
enum Profile { IDENTITY, EXP2, RATIONAL, TANH };

// A row is far if its own term is below minus this. See FAR in native/rows.py.
constexpr double FAR = 500;

template <typename Value>
FORMULA Value absolute(Value x) {
    return larger(x, -x);
}

// 2^m, less a constant of 0 or 1.
template <typename Real, typename Value>
FORMULA Value exponential_profile(Value m, const double* parameters) {
    return exp2_minus(m, Real(parameters[0]));
}

// polynomial(m) / (1 - m)^poles. The parameters are the poles, then the coefficients from the highest power down.
template <typename Real, typename Value>
FORMULA Value rational_profile(Value m, const double* parameters, int count) {
    Value value = Value{} + Real(parameters[1]);
    KEEP_ROLLED
    for (int term = 2; term < count; term++) value = value * m + Real(parameters[term]);
    KEEP_ROLLED
    for (int pole = 0; pole < int(parameters[0]); pole++) value /= Real(1) - m;
    return value;
}

// tanh(m) is g / (g + 2) for g = exp(2 m) - 1.
template <typename Real, typename Value>
FORMULA Value tanh_profile(Value m) {
    const Real two_log2_e = Real(2.8853900817779268);
    const Value saturated = Value{} + Real(64);
    const Value exponent = -larger(-m * two_log2_e, -saturated);
    const Value grown = exp2_minus(exponent, Real(1));
    return grown / (grown + Real(2));
}

// A centred B-spline of odd degree: the sum of pieces[i] * max(0, i + 1 - |difference|)^(2 count - 1).
template <typename Real, typename Value>
FORMULA Value spline_factor(Value difference, const double* pieces, int count) {
    Value reach = -absolute(difference);
    Value factor = Value{};
    for (int piece = 0; piece < count; piece++) {
        reach += Real(1);
        const Value base = larger(reach, Value{});
        Value power = base;
        for (int k = 1; k < count; k++) power *= base * base;
        factor += power * Real(pieces[piece]);
    }
    return factor;
}

// 1 + 2 (cos d + ... + cos(order d)), from cos d by Chebyshev's recurrence.
template <typename Real, typename Value>
FORMULA Value dirichlet_factor(Value cosine, int order) {
    Value previous = Value{} - Real(1);
    Value factor = Value{} + Real(1);
    for (int k = 0; k < order; k++) {
        const Value next = (cosine + cosine) * factor - previous;
        previous = factor;
        factor = next;
    }
    return factor;
}

// |x| + |z| - |x - z|: what a column that both rows fill takes off the sum of their 1-norms.
template <typename Real, typename Value>
FORMULA Value absolute_overlap(Value x, Real z) {
    const Value along = larger(z > 0 ? x : -x, Value{});
    const Value size = Value{} + (z > 0 ? z : -z);
    return Real(-2) * larger(-along, -size);
}

// The entries of a sparse row, by ascending column.
struct Entries {
    const double* values;
    const int* columns;
    long long count;
};

// The exponent of a Gaussian or Laplacian value, from the differences of two rows' coordinates.
FORMULA double exponent_from_differences(Entries x, Entries z, double scale, bool is_absolute) {
    const int past_the_end = 0x7fffffff;
    long long i = 0;
    long long j = 0;
    double total = 0;
    while (i < x.count || j < z.count) {
        const int x_column = i < x.count ? x.columns[i] : past_the_end;
        const int z_column = j < z.count ? z.columns[j] : past_the_end;
        double difference = 0;
        if (x_column <= z_column) difference += x.values[i++];
        if (z_column <= x_column) difference -= z.values[j++];
        difference *= scale;
        const double size = difference < 0 ? -difference : difference;
        total += is_absolute ? size : size * size / 2;
    }
    return -total;
}

#endif
