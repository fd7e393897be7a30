// Where kernel values are kept: on a class's shelf if several problems need them, and otherwise in a problem's room.
#pragma once

#include <mutex>
#include <vector>

#include "vectors.hpp"

template <typename Real>
Index in_whole_vectors(Index count) {
    return divide_up(count, LANES<Real>) * LANES<Real>;
}

// An odd number of vectors, so that lines do not compete for the cache's sets.
template <typename Real>
Index line_stride(Index count) {
    return (divide_up(count, LANES<Real>) | 1) * LANES<Real>;
}

// Memory that is handed out from its start. What has not been handed out is never touched, and so costs nothing.
template <typename Real>
class Room {
public:
    explicit Room(Index size) : values(size), size(size) {}

    Real* take(Index count) {
        if (count > size - used) throw std::bad_alloc();
        used += count;
        return values.data() + used - count;
    }

    void clear() { used = 0; }

private:
    Buffer<Real> values;
    Index size;
    Index used = 0;
};

// The values of one class's rows with each other, which all its pairs share. A line never changes once it is written.
template <typename Real>
struct Shelf {
    std::mutex mutex;                // is held while lines are looked up or written
    Real* values = nullptr;          // with room for a line for each row
    std::vector<const Real*> lines;  // of each row; null until some pair needs it
    Index filled = 0;
};

constexpr int MAX_PARTS = 2;

// Some of a problem's variables. They start on a whole vector, so a few that are held at zero may lie before them.
template <typename Real>
struct Part {
    Index first;
    Index count;
    Shelf<Real>* shelf;  // may be null
};

// A problem is one part, or two: the classes of a pair, or the twins of a regression, which have the same rows.
template <typename Real>
struct Layout {
    Part<Real> parts[MAX_PARTS];
    int count;
    bool are_twins;

    static Layout in_one_part(Index size) { return {{{0, size, nullptr}}, 1, false}; }

    // The parts that have kernel values of their own.
    int distinct_count() const { return are_twins ? 1 : count; }

    Index row_count() const { return parts[0].count + (distinct_count() > 1 ? parts[1].count : 0); }
    Index end() const { return parts[count - 1].first + parts[count - 1].count; }
    int part_of(Index variable) const { return count > 1 && variable >= parts[1].first; }

    // The variable that has the same row; itself if there is none.
    Index twin_of(Index variable) const {
        if (!are_twins) return variable;
        return part_of(variable) ? variable - parts[1].first : variable + parts[1].first;
    }

    // The most numbers that a problem's room needs for that many kernel rows.
    Index room_for(Index most_rows) const {
        Index total = 0;
        Index longest = 0;
        for (int side = 0; side < distinct_count(); side++) {
            Index length = 0;
            for (int part = 0; part < distinct_count(); part++) {
                if (part != side || !parts[part].shelf) length += line_stride<Real>(parts[part].count);
            }
            total += parts[side].count * length;
            longest = std::max(longest, length);
        }
        return std::min(total, std::min(most_rows, row_count()) * longest);
    }
};

// One variable's kernel values, in a piece for each part. A piece goes on, with finite numbers, to a whole vector.
template <typename Real>
struct KernelRow {
    const Real* pieces[MAX_PARTS];
};
