// Finding identical float64 rows.
#include <algorithm>
#include <cstring>

#include "loops.hpp"
#include "team.hpp"

namespace {

// Odd constants whose bits look random.
constexpr std::uint64_t FIRST_MIXER = 0x9E3779B97F4A7C15;
constexpr std::uint64_t SECOND_MIXER = 0xD6E8FEB86659FD93;

std::uint64_t fold(std::uint64_t bits) { return bits ^ (bits >> 32); }

// Zero for a zero, so that dense and sparse rows have the same hash.
std::uint64_t hash_entry(Index column, double value) {
    std::uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    const std::uint64_t mixed = fold(fold(fold(bits) * FIRST_MIXER + std::uint64_t(column)) * SECOND_MIXER);
    return bits << 1 ? mixed : 0;
}

Index start_of(const RowData& data, Index row) { return data.starts ? data.starts[row] : row * data.width; }

std::uint64_t hash_row(const RowData& data, Index row) {
    const double* values = static_cast<const double*>(data.values);
    const Index first = start_of(data, row);
    const Index end = start_of(data, row + 1);
    std::uint64_t key = 0;
    if (data.starts) {
        for (Index entry = first; entry < end; entry++) key += hash_entry(data.columns[entry], values[entry]);
    } else {
        for (Index entry = first; entry < end; entry++) key += hash_entry(entry - first, values[entry]);
    }
    return key * FIRST_MIXER;
}

bool are_the_same(const RowData& data, Index row, Index other) {
    const double* values = static_cast<const double*>(data.values);
    const Index first = start_of(data, row);
    const Index end = start_of(data, row + 1);
    const Index other_first = start_of(data, other);
    const Index other_end = start_of(data, other + 1);
    return std::equal(values + first, values + end, values + other_first, values + other_end) &&
           (!data.starts || std::equal(data.columns + first, data.columns + end, data.columns + other_first));
}

}  // namespace

void hash_rows(const RowData& data, const Index* chosen, Index count, Index threads, std::uint64_t* keys) {
    const auto hash_some = [&](Index first, Index end) {
        for (Index place = first; place < end; place++) keys[place] = hash_row(data, chosen[place]);
    };
    run_in_stretches(threads, count, hash_some, ROWS_IN_A_TASK);
}

// Also mark as new each row that has the hash of the one before it, but other values.
void mark_different_rows(const RowData& data, const Index* ordered, Index count, Index threads, bool* is_new) {
    const auto mark_some = [&](Index first, Index end) {
        for (Index place = std::max<Index>(first, 1); place < end; place++) {
            is_new[place] = is_new[place] || !are_the_same(data, ordered[place], ordered[place - 1]);
        }
    };
    run_in_stretches(threads, count, mark_some, ROWS_IN_A_TASK);
}
