// Kernel values and their weighted sums, one square tile at a time. No kernel matrix is stored for a sum.
// Compiled with REAL, EACH, SPARSE, FAR_PAIRS, MEASURE and PROFILE defined; see kernels/recipe.py for the last two.

typedef long long Index;

// What the formulas build on.
template <typename Number>
__device__ inline Number larger(Number a, Number b) { return a > b ? a : b; }

__device__ inline REAL exp2_minus(REAL x, REAL constant) {
    const REAL ln2 = 0.6931471805599453;
    x = larger(x, (REAL)-1000);  // NaN, from two infinite lengths, counts as far away
    return constant ? expm1(x * ln2) : exp2(x);
}

#include "../formulas.hpp"

constexpr int SIDE = 16;           // a block is SIDE x SIDE threads
constexpr int TILE = SIDE * EACH;  // and each keeps EACH x EACH values in registers

struct Rows {
    const REAL* values;
    const int* columns;
    const Index* starts;
    const REAL* own_terms;
    const double* far_values;  // the far rows as they were given; see FAR in native/rows.py
    const int* far_columns;
    const Index* far_starts;
    const Index* chosen;
    Index count;

    // Places past the end repeat the last row, so that no thread has to leave a barrier out.
    __device__ Index at(Index place) const { return chosen[place < count ? place : count - 1]; }

    __device__ Entries far_entries(Index row) const {
        const Index first = far_starts[row];
        return {far_values + first, far_columns + first, far_starts[row + 1] - first};
    }
};

struct Formula {
    int width;
    double scale, far_scale;
    const double* parameters;
    int count;
};

#define ROWS(x)                                                                                         \
    const REAL *x##_values, const int *x##_columns, const Index *x##_starts, const REAL *x##_own_terms, \
        const double *x##_far_values, const int *x##_far_columns, const Index *x##_far_starts,          \
        const Index *x##_chosen, Index x##_count
#define PACKED(x)                                                                \
    {x##_values,      x##_columns,    x##_starts, x##_own_terms, x##_far_values, \
     x##_far_columns, x##_far_starts, x##_chosen, x##_count}

__device__ inline REAL profile(REAL m, REAL own_terms, const Formula& f) {
    if (PROFILE == TANIMOTO) return tanimoto_profile<REAL>(m, own_terms);
    if (PROFILE == EXP2) return exponential_profile<REAL>(m, f.parameters);
    if (PROFILE == TANH) return tanh_profile<REAL>(m);
    if (PROFILE == RATIONAL) return rational_profile<REAL>(m, f.parameters, f.count);
    return m;
}

__device__ inline REAL sparse_dot(const Rows& left, Index x, const Rows& right, Index z) {
    Index i = left.starts[x], j = right.starts[z];
    const Index i_end = left.starts[x + 1], j_end = right.starts[z + 1];
    REAL total = 0;
    while (i < i_end && j < j_end) {
        const int mine = left.columns[i], theirs = right.columns[j];
        const REAL a = left.values[i], b = right.values[j];
        if (mine == theirs) total += MEASURE == DOT ? a * b : first_order_overlap<REAL, MEASURE>(a, b);
        i += mine <= theirs;
        j += theirs <= mine;
    }
    return total;
}

__device__ __noinline__ double far_exponent(const Rows& left, Index x, const Rows& right, Index z, double scale) {
    return exponent_from_differences<MEASURE>(left.far_entries(x), right.far_entries(z), scale);
}

// value[a][b] becomes the kernel of target t0 + down + SIDE a and source s0 + across + SIDE b.
__device__ inline void fill_tile(const Rows& targets, Index t0, const Rows& sources, Index s0, const Formula& f,
                                 REAL (&value)[EACH][EACH]) {
    __shared__ REAL mine[SIDE][TILE + 1], theirs[SIDE][TILE + 1];
    const int across = threadIdx.x % SIDE, down = threadIdx.x / SIDE;
#pragma unroll
    for (int a = 0; a < EACH; a++) {
#pragma unroll
        for (int b = 0; b < EACH; b++) {
            const Index x = targets.at(t0 + down + SIDE * a), z = sources.at(s0 + across + SIDE * b);
            value[a][b] =
                MEASURE == DOT || SPARSE ? targets.own_terms[x] + sources.own_terms[z] : (REAL)(MEASURE >= SPLINE);
            if (SPARSE) value[a][b] += sparse_dot(targets, x, sources, z);
        }
    }
    for (int first = 0; !SPARSE && first < f.width; first += SIDE) {
        const int depth = f.width - first < SIDE ? f.width - first : SIDE;
        __syncthreads();
        if (across < depth) {
#pragma unroll
            for (int a = 0; a < EACH; a++) {
                const int place = down + SIDE * a;
                mine[across][place] = targets.values[targets.at(t0 + place) * f.width + first + across];
                theirs[across][place] = sources.values[sources.at(s0 + place) * f.width + first + across];
            }
        }
        __syncthreads();
        for (int column = 0; column < depth; column += 1 + (MEASURE == DIRICHLET)) {
#pragma unroll
            for (int a = 0; a < EACH; a++) {
#pragma unroll
                for (int b = 0; b < EACH; b++) {
                    const int i = down + SIDE * a, j = across + SIDE * b;
                    const REAL x = mine[column][i], z = theirs[column][j];
                    if (MEASURE == DOT) value[a][b] += x * z;
                    if (MEASURE == SQUARED_DISTANCE) value[a][b] += (x - z) * (x - z);
                    if (is_first_order(MEASURE)) value[a][b] += first_order_term<REAL, MEASURE>(x, z);
                    if (MEASURE == SPLINE)
                        value[a][b] *= spline_factor<REAL>((x - z) * (REAL)f.scale, f.parameters, f.count);
                    if (MEASURE == DIRICHLET)
                        value[a][b] *= dirichlet_factor<REAL>(x * z + mine[column + 1][i] * theirs[column + 1][j],
                                                              (int)f.parameters[0]);
                }
            }
        }
    }
    const REAL factor = SPARSE                         ? 1.0
                        : MEASURE == SQUARED_DISTANCE  ? -0.5 * f.scale * f.scale
                        : is_first_order(MEASURE) ? -f.scale
                                                       : 1.0;
#pragma unroll
    for (int a = 0; a < EACH; a++) {
#pragma unroll
        for (int b = 0; b < EACH; b++) {
            const Index x = targets.at(t0 + down + SIDE * a), z = sources.at(s0 + across + SIDE * b);
            const bool is_far = FAR_PAIRS && !(targets.own_terms[x] >= -FAR) && !(sources.own_terms[z] >= -FAR);
            const REAL measure = is_far ? far_exponent(targets, x, sources, z, f.far_scale) : value[a][b] * factor;
            value[a][b] = profile(measure, targets.own_terms[x] + sources.own_terms[z], f);
        }
    }
}

// out[target, source]. The grid is target tiles by source tiles.
extern "C" __global__ void __launch_bounds__(SIDE* SIDE)
    kernel_values(ROWS(t), ROWS(s), int width, double scale, double far_scale, const double* parameters, int count,
                  double* out) {
    const Rows targets = PACKED(t), sources = PACKED(s);
    const Formula f = {width, scale, far_scale, parameters, count};
    const Index t0 = (Index)blockIdx.x * TILE, s0 = (Index)blockIdx.y * TILE;
    REAL value[EACH][EACH];
    fill_tile(targets, t0, sources, s0, f, value);
#pragma unroll
    for (int a = 0; a < EACH; a++) {
#pragma unroll
        for (int b = 0; b < EACH; b++) {
            const Index i = t0 + threadIdx.x / SIDE + SIDE * a, j = s0 + threadIdx.x % SIDE + SIDE * b;
            if (i < t_count && j < s_count) out[i * s_count + j] = value[a][b];
        }
    }
}

// out[part, line, target] is the sum over the first `*used` sources, or all if that is more. The grid is target tiles
// by parts of the sources. Each entry has one writer, so sums repeat exactly; and they are float64 whatever the tile
// is.
extern "C" __global__ void __launch_bounds__(SIDE* SIDE)
    kernel_sums(ROWS(t), ROWS(s), int width, double scale, double far_scale, const double* parameters, int count,
                const REAL* coefficients, int lines, const Index* used, double* out) {
    const Index stride = s_count;
    if (*used < s_count) s_count = *used;
    const Rows targets = PACKED(t), sources = PACKED(s);
    const Formula f = {width, scale, far_scale, parameters, count};
    const int across = threadIdx.x % SIDE, down = threadIdx.x / SIDE;
    const Index t0 = (Index)blockIdx.x * TILE, own = t0 + down + SIDE * across;
    const bool writes = across < EACH && own < t_count;
    for (int line = 0; writes && line < lines; line++) out[((Index)blockIdx.y * lines + line) * t_count + own] = 0;
    for (Index s0 = (Index)blockIdx.y * TILE; s0 < s_count; s0 += (Index)gridDim.y * TILE) {
        REAL value[EACH][EACH];
        fill_tile(targets, t0, sources, s0, f, value);
        for (int line = 0; line < lines; line++) {
            REAL coefficient[EACH], kept = 0;
#pragma unroll
            for (int b = 0; b < EACH; b++) {
                const Index j = s0 + across + SIDE * b;
                coefficient[b] = j < s_count ? coefficients[line * stride + j] : 0;
            }
#pragma unroll
            for (int a = 0; a < EACH; a++) {
                REAL partial = 0;
#pragma unroll
                for (int b = 0; b < EACH; b++) partial += value[a][b] * coefficient[b];
                for (int lane = SIDE / 2; lane; lane /= 2) partial += __shfl_xor_sync(~0u, partial, lane);
                if (across == a) kept = partial;
            }
            if (writes) out[((Index)blockIdx.y * lines + line) * t_count + own] += kept;
        }
    }
}
