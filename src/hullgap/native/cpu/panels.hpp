// A panel is a few vectors' worth of rows, laid out so that each lane holds one of them.
#pragma once

#include <vector>

#include "exponential.hpp"
#include "marks.hpp"
#include "transposing.hpp"
// The formulas build on the exponential.
#include "../formulas.hpp"

constexpr int PANEL_VECTORS = VECTOR_BYTES == 64 ? 4 : 8;

template <typename Real>
constexpr int PANEL_ROWS = PANEL_VECTORS * LANES<Real>;

// A line holds one column of all the members. A sparse panel has lines only for the columns that its members fill.
// For rows of indicators, a line holds only the `Marks` of the members that fill the column.
template <typename Real>
struct Panel {
    const Rows& rows;
    const Index* members;
    int count;
    const Real* own_terms;
    const Real* lines;
    const Column* line_of;  // for sparse rows: each column's line, or 0, which is a line of zeros

    int vectors() const { return int(divide_up(count, LANES<Real>)); }
};

inline bool is_sparse(const Rows& rows) { return rows.data.starts != nullptr; }

template <typename Real>
const Real* values_of(const Rows& rows) {
    return static_cast<const Real*>(rows.data.values);
}

template <typename Real>
const Real* own_terms_of(const Rows& rows) {
    return static_cast<const Real*>(rows.own_terms);
}

// The number of members in that panel of a list of rows.
template <typename Real>
int members_in_panel(Index panel, Index count) {
    return int(std::min<Index>(PANEL_ROWS<Real>, count - panel * PANEL_ROWS<Real>));
}

// The numbers in a packed panel of dense rows: the own terms, then a line for each column.
template <typename Real>
Index dense_panel_size(const Rows& rows) {
    const Index lines = rows.measure == LOOKUP ? 0 : rows.data.width;
    return (1 + lines) * PANEL_ROWS<Real>;
}

template <typename Real>
Panel<Real> dense_panel(const Rows& rows, const Index* members, int count, const Real* packed) {
    return {rows, members, count, packed, packed + PANEL_ROWS<Real>, nullptr};
}

// The last vector is filled up with copies of the last member.
template <typename Real>
void pack_dense(const Rows& rows, const Index* members, int count, Real* packed) {
    const Index width = rows.measure == LOOKUP ? 0 : rows.data.width;
    const Index filled = divide_up(count, LANES<Real>) * LANES<Real>;
    for (int first = 0; first < filled; first += LANES<Real>) {
        // One vector's members at a time, so that each piece of a line is written whole.
        const Real* values[LANES<Real>];
        for (int lane = 0; lane < LANES<Real>; lane++) {
            const Index row = members[std::min(first + lane, count - 1)];
            values[lane] = values_of<Real>(rows) + row * width;
            packed[first + lane] = own_terms_of<Real>(rows)[row];
        }
        Real* piece = packed + PANEL_ROWS<Real> + first;
        Index column = 0;
        for (; column + LANES<Real> <= width; column += LANES<Real>) {
            Vector<Real> square[LANES<Real>];
            for (int lane = 0; lane < LANES<Real>; lane++) square[lane] = load(values[lane] + column);
            transpose<Real>(square);
            for (int k = 0; k < LANES<Real>; k++, piece += PANEL_ROWS<Real>) store(piece, square[k]);
        }
        for (; column < width; column++, piece += PANEL_ROWS<Real>) {
            for (int lane = 0; lane < LANES<Real>; lane++) piece[lane] = values[lane][column];
        }
    }
}

template <typename Real>
Panel<Real> sparse_panel(const Rows& rows, const Index* members, int count, const Real* packed, const Column* line_of) {
    return {rows, members, count, packed, packed + PANEL_ROWS<Real>, line_of};
}

// Whether a panel of indicators has a line for every column, at that column's own place. That saves looking lines up.
template <typename Real>
bool has_marks_for_all(const Rows& rows) {
    constexpr Index MAX_BYTES = 32 * 1024;  // which stay in the first-level cache
    return rows.unit > 0 && rows.data.width * Index(sizeof(Marks<PANEL_ROWS<Real>>)) <= MAX_BYTES;
}

template <typename Real>
void pack_marks_for_all(const Rows& rows, const Index* members, int count, Real* packed) {
    auto* const lines = reinterpret_cast<Marks<PANEL_ROWS<Real>>*>(packed + PANEL_ROWS<Real>);
    std::fill_n(packed, PANEL_ROWS<Real>, Real(0));
    std::memset(lines, 0, rows.data.width * sizeof *lines);
    for (int member = 0; member < count; member++) {
        const Index row = members[member];
        packed[member] = own_terms_of<Real>(rows)[row];
        const Column* end = rows.data.columns + rows.data.starts[row + 1];
        for (const Column* column = rows.data.columns + rows.data.starts[row]; column < end; column++)
            lines[*column].set(member);
    }
}

// One column of all the members.
template <typename Real>
struct Line {
    Real values[PANEL_ROWS<Real>];
};

// `Item` is a `Line` or `Marks`, and `enter(item, member, entry)` puts a stored entry into it. Whether a column is new
// to the panel cannot be foreseen, so nothing here branches on it.
template <typename Real, typename Item, typename Enter>
void pack_sparse_as(const Rows& rows, const Index* members, int count, Real* packed, Column* line_of,
                    std::vector<Column>& filled_columns, Enter enter) {
    const Index* starts = rows.data.starts;
    const Column* columns = rows.data.columns;
    Index entries = 0;
    for (int member = 0; member < count; member++) entries += starts[members[member] + 1] - starts[members[member]];
    filled_columns.resize(std::min(entries, rows.data.width) + 1);
    Column* const filled = filled_columns.data();
    Column line_count = 0;
    for (int member = 0; member < count; member++) {
        for (Index entry = starts[members[member]], end = starts[members[member] + 1]; entry < end; entry++) {
            const Column column = columns[entry];
            const Column is_new = line_of[column] == 0;
            filled[line_count] = column;
            line_count += is_new;
            line_of[column] |= -is_new & line_count;
        }
    }
    filled_columns.resize(line_count);

    Item* const lines = reinterpret_cast<Item*>(packed + PANEL_ROWS<Real>);
    std::fill_n(packed, PANEL_ROWS<Real>, Real(0));
    std::memset(lines, 0, (line_count + 1) * sizeof(Item));
    for (int member = 0; member < count; member++) {
        packed[member] = own_terms_of<Real>(rows)[members[member]];
        for (Index entry = starts[members[member]], end = starts[members[member] + 1]; entry < end; entry++)
            enter(lines[line_of[columns[entry]]], member, entry);
    }
}

// `line_of` must come as zeros. The columns that get a line are put in `filled_columns`.
template <typename Real>
void pack_sparse(const Rows& rows, const Index* members, int count, Real* packed, Column* line_of,
                 std::vector<Column>& filled_columns) {
    const Real* values = values_of<Real>(rows);
    const auto mark = [](auto& marks, int member, Index) { marks.set(member); };
    const auto copy = [values](Line<Real>& line, int member, Index entry) { line.values[member] = values[entry]; };
    if (has_marks_for_all<Real>(rows)) {
        pack_marks_for_all(rows, members, count, packed);
    } else if (rows.unit > 0) {
        pack_sparse_as<Real, Marks<PANEL_ROWS<Real>>>(rows, members, count, packed, line_of, filled_columns, mark);
    } else {
        pack_sparse_as<Real, Line<Real>>(rows, members, count, packed, line_of, filled_columns, copy);
    }
}

// The panels of a list of rows, packed once and kept. A sparse one begins with its `line_of`.
template <typename Real>
class KeptPanels {
public:
    KeptPanels(const Rows& rows, const Index* members, Index count, void* room)
        : rows(rows), members(members), count(count), room(static_cast<Real*>(room)) {}

    void pack(Index panel) const {
        const Index* own = members + panel * PANEL_ROWS<Real>;
        if (!is_sparse(rows)) return pack_dense(rows, own, members_in_panel<Real>(panel, count), start(panel));
        std::vector<Column> filled_columns;
        std::fill_n(line_of(panel), rows.data.width, 0);
        pack_sparse(rows, own, members_in_panel<Real>(panel, count), start(panel) + index_size(), line_of(panel),
                    filled_columns);
    }

    Panel<Real> operator[](Index panel) const {
        const Index* own = members + panel * PANEL_ROWS<Real>;
        const int size = members_in_panel<Real>(panel, count);
        if (!is_sparse(rows)) return dense_panel(rows, own, size, start(panel));
        return sparse_panel(rows, own, size, start(panel) + index_size(), line_of(panel));
    }

private:
    // In numbers, which fill whole lines.
    Index index_size() const {
        return divide_up(rows.data.width * sizeof(Column), PANEL_ROWS<Real> * sizeof(Real)) * PANEL_ROWS<Real>;
    }

    Index panel_size() const {
        return dense_panel_size<Real>(rows) + (is_sparse(rows) ? index_size() + PANEL_ROWS<Real> : 0);
    }

    Real* start(Index panel) const { return room + panel * panel_size(); }
    Column* line_of(Index panel) const { return reinterpret_cast<Column*>(start(panel)); }

    const Rows& rows;
    const Index* members;
    Index count;
    Real* room;
};

// One thread's room for packing panels, one at a time.
template <typename Real>
class Packer {
public:
    explicit Packer(const Rows& rows) : rows(rows) {}

    // The panel is valid until the next call.
    Panel<Real> pack(const Index* members, int count) {
        if (!is_sparse(rows)) {
            reserve(dense_panel_size<Real>(rows));
            pack_dense(rows, members, count, room.data());
            return dense_panel(rows, members, count, room.data());
        }
        const Index* starts = rows.data.starts;
        Index entries = 0;
        for (int member = 0; member < count; member++) entries += starts[members[member] + 1] - starts[members[member]];
        const Index lines = has_marks_for_all<Real>(rows) ? rows.data.width : std::min(entries, rows.data.width);
        reserve((2 + lines) * PANEL_ROWS<Real>);
        line_of.resize(rows.data.width);
        for (const Column column : filled_columns) line_of[column] = 0;
        pack_sparse(rows, members, count, room.data(), line_of.data(), filled_columns);
        return sparse_panel(rows, members, count, room.data(), line_of.data());
    }

private:
    void reserve(Index size) {
        if (size <= capacity) return;
        room = Buffer<Real>(size);
        capacity = size;
    }

    const Rows& rows;
    Buffer<Real> room{0};
    Index capacity = 0;
    std::vector<Column> line_of;
    std::vector<Column> filled_columns;
};
