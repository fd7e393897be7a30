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

// Those from ABSOLUTE_DISTANCE up to SPLINE are of the first order: each is a line of `first_order_term`.
enum Measure { DOT, SQUARED_DISTANCE, ABSOLUTE_DISTANCE, CHI_SQUARED, SPLINE, DIRICHLET, LOOKUP };
enum Profile { IDENTITY, EXP2, RATIONAL, TANH, TANIMOTO };

// A row is far if its own term is below minus this. See FAR in native/rows.py.
constexpr double FAR = 500;

template <typename Value>
FORMULA Value absolute(Value x) {
    return larger(x, -x);
}

FORMULA constexpr bool is_first_order(int measure) { return ABSOLUTE_DISTANCE <= measure && measure < SPLINE; }

template <typename Value>
FORMULA Value quotient(Value x, Value divisor) {
    return x / divisor;
}

// The least positive number that has all its digits.
template <typename Real>
FORMULA Real least_normal() {
    return Real(sizeof(Real) < sizeof(double) ? 0x1p-126 : 0x1p-1022);
}

// What one column adds to a distance of the first order.
template <typename Real, int KIND, typename Value>
FORMULA Value first_order_term(Value x, Real z) {
    const Value difference = x - z;
    if (KIND == CHI_SQUARED) return difference * quotient(difference, larger(x + z, Value{} + least_normal<Real>()));
    return absolute(difference);
}

// From m = -|x - z|^2 / 2 and the rows' own terms. Two empty rows leave only the tiny numbers, and so get 1.
template <typename Real, typename Value>
FORMULA Value tanimoto_profile(Value m, Value own_terms) {
    const Value half_squares = least_normal<Real>() - own_terms;
    return (half_squares + m) / (half_squares - m);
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

// What a column that both rows fill takes off the sum of their 1-norms, in a distance of the first order.
template <typename Real, int KIND, typename Value>
FORMULA Value first_order_overlap(Value x, Real z) {
    if (KIND != ABSOLUTE_DISTANCE) return absolute(x) + (z > 0 ? z : -z) - first_order_term<Real, KIND>(x, z);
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

// The exponent of a value, from the two rows' cells. Under DOT it is a Gaussian's.
template <int KIND>
FORMULA double exponent_from_differences(Entries x, Entries z, double scale) {
    const int past_the_end = 0x7fffffff;
    long long i = 0;
    long long j = 0;
    double total = 0;
    while (i < x.count || j < z.count) {
        const int x_column = i < x.count ? x.columns[i] : past_the_end;
        const int z_column = j < z.count ? z.columns[j] : past_the_end;
        const double mine = x_column <= z_column ? x.values[i++] : 0;
        const double theirs = z_column <= x_column ? z.values[j++] : 0;
        const double difference = (mine - theirs) * scale;
        total += KIND == DOT ? difference * difference / 2 : scale * first_order_term<double, KIND>(mine, theirs);
    }
    return -total;
}

#endif
