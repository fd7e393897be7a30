// Vectors as wide as the instruction set that this copy of the library is built for.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>

#include "interface.hpp"

#ifdef __SSE2__
#include <immintrin.h>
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

// Lane by lane. Where either is NaN, these two give `b`.
template <typename Value>
inline Value larger(Value a, Value b) {
    return a > b ? a : b;
}

template <typename Value>
inline Value smaller(Value a, Value b) {
    return a < b ? a : b;
}

// Compilers often miss that x86 has an instruction for each of those, and blend instead, which is slow
// without AVX-512's masks.
#if defined(__SSE2__) && !defined(__AVX512F__)
#ifdef __AVX2__
#define X86(operation) _mm256_##operation
#else
#define X86(operation) _mm_##operation
#endif
inline Vector<float> larger(Vector<float> a, Vector<float> b) { return X86(max_ps)(a, b); }
inline Vector<double> larger(Vector<double> a, Vector<double> b) { return X86(max_pd)(a, b); }
inline Vector<float> smaller(Vector<float> a, Vector<float> b) { return X86(min_ps)(a, b); }
inline Vector<double> smaller(Vector<double> a, Vector<double> b) { return X86(min_pd)(a, b); }
#undef X86
#endif

template <typename Real>
inline bool any_above(Vector<Real> vector, Real threshold) {
    const auto is_above = vector > threshold;
    std::uint64_t words[VECTOR_BYTES / sizeof(std::uint64_t)];
    std::memcpy(words, &is_above, sizeof words);
    std::uint64_t any = 0;
    for (const std::uint64_t word : words) any |= word;
    return any != 0;
}

template <typename Real>
inline Real largest_of(Vector<Real> vector) {
    Real lanes[LANES<Real>];
    store(lanes, vector);
    for (int half = LANES<Real> / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++) lanes[lane] = larger(lanes[lane], lanes[lane + half]);
    }
    return lanes[0];
}

// Within an eighth of 1 / x, for x above zero: a number's bits, read as an integer, are nearly its logarithm.
template <typename Real>
inline Vector<Real> rough_reciprocal(Vector<Real> x) {
    using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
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

inline Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

// An array that starts on a cache line, and is not initialised.
template <typename Item>
class Buffer {
public:
    explicit Buffer(Index count) : memory(new char[count * sizeof(Item) + CACHE_LINE]) {}

    Item* data() const {
        const auto address = reinterpret_cast<std::uintptr_t>(memory.get());
        return reinterpret_cast<Item*>(memory.get() + (CACHE_LINE - address % CACHE_LINE));
    }

private:
    static constexpr std::size_t CACHE_LINE = 64;
    std::unique_ptr<char[]> memory;
};
