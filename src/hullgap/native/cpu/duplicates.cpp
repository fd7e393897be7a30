// Finding identical float64 rows.
#include <algorithm>
#include <cstring>

#include "loops.hpp"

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

}  // namespace

void hash_rows(const RowData& data, const Index* chosen, Index count, std::uint64_t* keys) {
    const double* values = static_cast<const double*>(data.values);
    for (Index place = 0; place < count; place++) {
        const Index first = start_of(data, chosen[place]);
        const Index end = start_of(data, chosen[place] + 1);
        std::uint64_t key = 0;
        if (data.starts) {
            for (Index entry = first; entry < end; entry++) key += hash_entry(data.columns[entry], values[entry]);
        } else {
            for (Index entry = first; entry < end; entry++) key += hash_entry(entry - first, values[entry]);
        }
        keys[place] = key * FIRST_MIXER;
    }
}

// Also mark as new each row that has the hash of the one before it, but other values.
void mark_different_rows(const RowData& data, const Index* ordered, Index count, bool* is_new) {
    const double* values = static_cast<const double*>(data.values);
    for (Index place = 1; place < count; place++) {
        if (is_new[place]) continue;
        const Index first = start_of(data, ordered[place]);
        const Index end = start_of(data, ordered[place] + 1);
        const Index other_first = start_of(data, ordered[place - 1]);
        const Index other_end = start_of(data, ordered[place - 1] + 1);
        const bool same_values = std::equal(values + first, values + end, values + other_first, values + other_end);
        const Column* columns = data.columns;
        is_new[place] =
            !same_values || (data.starts && !std::equal(columns + first, columns + end, columns + other_first));
    }
}
