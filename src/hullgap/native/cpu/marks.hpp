// Which of a panel's members fill a column, for rows of indicators; and the counts of such marks, a byte to a member.
#pragma once

#include "vectors.hpp"

using Count = unsigned char;
constexpr Index MAX_COUNT = 255;

#ifdef __AVX512BW__

// A bit for each member, which the processor adds as a mask. The marks of thousands of columns then stay in its cache.
template <int MEMBERS>
struct Marks {
    void set(int member) { bits |= std::uint64_t(1) << member; }

    std::uint64_t bits;
};

// Write the count of each member's marks among `marks_at(0)` to `marks_at(count - 1)`.
template <int MEMBERS, typename MarksAt>
[[gnu::always_inline]] inline void count_marks(Index count, MarksAt marks_at, Count* out) {
    const auto add = [&](__m512i& sums, Index k) {
        sums = _mm512_mask_add_epi8(sums, marks_at(k).bits, sums, _mm512_set1_epi8(1));
    };
    constexpr Index MIN_UNROLLED = 24;  // for fewer, a second loop's end is mispredicted for no gain
    __m512i even = {}, odd = {};        // two chains of additions overlap
    Index k = 0;
    for (; count >= MIN_UNROLLED && k + 4 <= count; k += 4) {
        add(even, k);
        add(odd, k + 1);
        add(even, k + 2);
        add(odd, k + 3);
    }
    for (; k < count; k++) add(even, k);
    const __m512i sums = _mm512_add_epi8(even, odd);
    std::memcpy(out, &sums, MEMBERS);
}

#else

template <int MEMBERS>
struct Marks {
    void set(int member) { bytes[member] = 1; }

    Count bytes[MEMBERS];
};

template <int MEMBERS, typename MarksAt>
[[gnu::always_inline]] inline void count_marks(Index count, MarksAt marks_at, Count* out) {
    constexpr int PIECES = MEMBERS / VECTOR_BYTES;
    Vector<Count> sums[PIECES] = {};
    for (Index k = 0; k < count; k++) {
        for (int piece = 0; piece < PIECES; piece++) sums[piece] += load(marks_at(k).bytes + piece * VECTOR_BYTES);
    }
    std::memcpy(out, sums, MEMBERS);
}

#endif
