// Vectors as wide as the instruction set that this copy of the library is built for.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "interface.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#endif
#ifdef __linux__
#include <sys/mman.h>
#endif

#if defined(__AVX512F__)
constexpr int VECTOR_BYTES = 64;
#elif defined(__AVX2__)
constexpr int VECTOR_BYTES = 32;
#else
constexpr int VECTOR_BYTES = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int VECTOR_REGISTERS = 32;
#else
constexpr int VECTOR_REGISTERS = 16;
#endif

constexpr std::size_t CACHE_LINE = 64;  // bytes

template <typename Real>
struct VectorOf {
    typedef Real Type __attribute__((vector_size(VECTOR_BYTES)));
};

template <typename Real>
using Vector = typename VectorOf<Real>::Type;

template <typename Real>
constexpr int LANES = VECTOR_BYTES / sizeof(Real);

template <typename Real>
inline Vector<Real> load(const Real* from) {
    Vector<Real> vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
}

template <typename Real>
inline void store(Real* to, Vector<Real> vector) {
    std::memcpy(to, &vector, sizeof vector);
}

template <typename Real>
inline Vector<Real> broadcast(Real value) {
    return value - Vector<Real>{};
}

// 0, 1, 2, ...
template <typename Real>
inline Vector<Real> lane_numbers() {
    Vector<Real> numbers{};
    for (int lane = 0; lane < LANES<Real>; lane++) numbers[lane] = Real(lane);
    return numbers;
}

// These take the place of the template in formulas.hpp. Clearing the sign is one instruction, and that is two.
template <typename Real>
inline Vector<Real> without_sign(Vector<Real> x) {
    using Bits = decltype(x < x);
    return Vector<Real>(Bits(x) & ~Bits(broadcast(-Real(0))));
}
inline Vector<float> absolute(Vector<float> x) { return without_sign<float>(x); }
inline Vector<double> absolute(Vector<double> x) { return without_sign<double>(x); }

#ifdef __AVX512F__
// So does this. An estimate and one step of Newton's are as good as a division, but for a rounding or two, and quicker.
inline Vector<float> quotient(Vector<float> x, Vector<float> divisor) {
    const Vector<float> inverse = _mm512_maskz_rcp14_ps(__mmask16(-1), divisor);
    return x * inverse * (2.0f - divisor * inverse);
}
#endif

// Lane by lane. Where either is NaN, these two give `b`.
template <typename Value>
inline Value larger(Value a, Value b) {
    return a > b ? a : b;
}

template <typename Value>
inline Value smaller(Value a, Value b) {
    return a < b ? a : b;
}

// Compilers often miss that x86 has an instruction for each of those, and compare and blend instead.
#ifdef __SSE2__
#if defined(__AVX512F__)
#define X86(operation, a, b) _mm512_maskz_##operation(-1, a, b)  // GCC warns wrongly of the form without a mask
#elif defined(__AVX2__)
#define X86(operation, a, b) _mm256_##operation(a, b)
#else
#define X86(operation, a, b) _mm_##operation(a, b)
#endif
inline Vector<float> larger(Vector<float> a, Vector<float> b) { return X86(max_ps, a, b); }
inline Vector<double> larger(Vector<double> a, Vector<double> b) { return X86(max_pd, a, b); }
inline Vector<float> smaller(Vector<float> a, Vector<float> b) { return X86(min_ps, a, b); }
inline Vector<double> smaller(Vector<double> a, Vector<double> b) { return X86(min_pd, a, b); }
#undef X86
#endif

// A vector of lanes of `a` and `b`, which are numbered one after the other.
template <typename Real, int... LANE>
inline Vector<Real> shuffled(Vector<Real> a, Vector<Real> b) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, LANE...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){LANE...});
#endif
}

// Each lane gets the largest of its group of `2 * HALF` lanes.
template <typename Real, int HALF, int... LANE>
inline Vector<Real> spread_largest(Vector<Real> vector, std::integer_sequence<int, LANE...> lanes) {
    const Vector<Real> paired = larger(vector, shuffled<Real, (LANE ^ HALF)...>(vector, vector));
    if constexpr (HALF > 1) return spread_largest<Real, HALF / 2>(paired, lanes);
    return paired;
}

// No lane may be NaN.
template <typename Real>
inline Real largest_of(Vector<Real> vector) {
    return spread_largest<Real, LANES<Real> / 2>(vector, std::make_integer_sequence<int, LANES<Real>>())[0];
}

// A bit for each lane, which is set where `vector` is above the threshold.
template <typename Real>
inline unsigned lanes_above(Vector<Real> vector, Real threshold) {
    const Vector<Real> limit = broadcast(threshold);
    [[maybe_unused]] constexpr bool IS_FLOAT32 = std::is_same_v<Real, float>;
#if defined(__AVX512F__)
    if constexpr (IS_FLOAT32) return _mm512_cmp_ps_mask(vector, limit, _CMP_GT_OQ);
    if constexpr (!IS_FLOAT32) return _mm512_cmp_pd_mask(vector, limit, _CMP_GT_OQ);
#elif defined(__AVX2__)
    if constexpr (IS_FLOAT32) return _mm256_movemask_ps(Vector<Real>(vector > limit));
    if constexpr (!IS_FLOAT32) return _mm256_movemask_pd(Vector<Real>(vector > limit));
#else
    unsigned bits = 0;
    for (int lane = 0; lane < LANES<Real>; lane++) bits |= unsigned(vector[lane] > limit[lane]) << lane;
    return bits;
#endif
}

// Visit the lanes whose bits are set, in order.
template <typename Visit>
inline void for_each_lane(unsigned bits, Visit visit) {
    for (; bits != 0; bits &= bits - 1) visit(__builtin_ctz(bits));
}

// The whole numbers that are as wide as `Real`.
template <typename Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

// Within an eighth of 1 / x, for x above zero: a number's bits, read as an integer, are nearly its logarithm.
template <typename Real>
inline Vector<Real> rough_reciprocal(Vector<Real> x) {
    using Bits = BitsOf<Real>;
    const auto one = (Vector<Bits>)broadcast(Real(1));
    return (Vector<Real>)(one + one - (Vector<Bits>)x);
}

inline double sum_of(Vector<double> vector) {
    double lanes[LANES<double>];
    store(lanes, vector);
    for (int half = LANES<double> / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
}

// Add each lane to its float64 total.
template <typename Real>
inline void add_lanes(Vector<Real> vector, double* totals) {
    typedef double Widened __attribute__((vector_size(LANES<Real> * sizeof(double))));
    Widened sums;
    std::memcpy(&sums, totals, sizeof sums);
    sums += __builtin_convertvector(vector, Widened);
    std::memcpy(totals, &sums, sizeof sums);
}

enum class Access { READ, WRITE };

// Ask for a cache line that will be needed soon. A `NEARNESS` of 3 is the nearest cache, and 2 the next.
template <Access ACCESS, int NEARNESS>
inline void prefetch(const void* address) {
    __builtin_prefetch(address, ACCESS == Access::WRITE, NEARNESS);
    __asm__ __volatile__("");  // or GCC finds that a function which only prefetches does nothing, and drops its calls
}

inline Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

// An array that starts on a cache line, and is not initialised.
template <typename Item>
class Buffer {
public:
    explicit Buffer(Index count) : memory(new char[count * sizeof(Item) + CACHE_LINE]) {
        ask_for_huge_pages(count * sizeof(Item));
    }

    Item* data() const { return reinterpret_cast<Item*>(next_multiple(CACHE_LINE)); }

private:
    static constexpr std::size_t HUGE_PAGE = std::size_t(1) << 21;

    char* next_multiple(std::size_t size) const {
        return memory.get() + (size - reinterpret_cast<std::uintptr_t>(memory.get()) % size);
    }

    // Faulting in small pages takes longer than computing the kernel values that fill them.
    void ask_for_huge_pages([[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
        if (bytes > 3 * HUGE_PAGE) madvise(next_multiple(HUGE_PAGE), bytes - HUGE_PAGE, MADV_HUGEPAGE);
#endif
    }

    std::unique_ptr<char[]> memory;
};
