#include "cells.hpp"

#include <cmath>
#include <numeric>

#include "team.hpp"
#include "vectors.hpp"

namespace {

constexpr float ENDLESS = std::numeric_limits<float>::infinity();
constexpr Index MAX_VISITS = 64;  // of the average row; a split may take off only a few

// The rows `order[first]` to `order[end - 1]`, and the box around them.
struct Cell {
    Cell(Index first, Index end, Index width) : first(first), end(end), low(width, ENDLESS), high(width, -ENDLESS) {}

    void include(const float* row) {
        for (std::size_t column = 0; column < low.size(); column += LANES<float>) {
            store(&low[column], smaller(load(row + column), load(&low[column])));
            store(&high[column], larger(load(row + column), load(&high[column])));
        }
    }

    Index widest_column() const {
        std::size_t widest = 0;
        for (std::size_t column = 1; column < low.size(); column++) {
            if (high[column] - low[column] > high[widest] - low[widest]) widest = column;
        }
        return Index(widest);
    }

    Index first, end;
    std::vector<float> low, high;
};

class Splitter {
public:
    Splitter(const RowData& rows, Index width) : order(rows.count), rows(rows), row(width) {
        std::iota(order.begin(), order.end(), 0);
    }

    Cell whole() {
        Cell cell(0, rows.count, Index(row.size()));
        for (const Index member : order) cell.include(filled_out(member));
        return cell;
    }

    // Cut a cell across the middle of its longest side. The second half is empty if its rows are all the same.
    std::pair<Cell, Cell> halves(const Cell& cell) {
        const Index column = cell.widest_column();
        const double middle = (double(cell.low[column]) + cell.high[column]) / 2;
        Cell lower(cell.first, cell.first, Index(row.size()));
        Cell upper(cell.end, cell.end, Index(row.size()));
        above.clear();
        for (Index place = cell.first; place < cell.end; place++) {
            const float* values = filled_out(order[place]);
            if (values[column] > middle) {
                upper.include(values);
                above.push_back(order[place]);
            } else {
                lower.include(values);
                order[lower.end++] = order[place];
            }
        }
        upper.first = lower.end;
        std::copy(above.begin(), above.end(), order.begin() + upper.first);
        return {std::move(lower), std::move(upper)};
    }

    std::vector<Index> order;

private:
    const float* filled_out(Index member) {
        const float* values = static_cast<const float*>(rows.values);
        if (!rows.starts) {
            std::copy_n(values + member * rows.width, rows.width, row.begin());
            return row.data();
        }
        std::fill(row.begin(), row.end(), 0.0f);
        for (Index entry = rows.starts[member]; entry < rows.starts[member + 1]; entry++) {
            row[rows.columns[entry]] = values[entry];
        }
        return row.data();
    }

    const RowData& rows;
    std::vector<float> row;
    std::vector<Index> above;
};

// Zero stays, since its neighbours are subnormal, and so slow.
float stepped(float value, float towards) { return value == 0 ? 0 : std::nextafter(value, towards); }

// Minus the highest exponent that two rows in these boxes can have.
float least_distance(const float* box, const float* other, Index width, bool is_absolute) {
    Vector<float> sums{};
    for (Index column = 0; column < width; column += LANES<float>) {
        const Vector<float> ahead = load(other + column) - load(box + width + column);
        const Vector<float> behind = load(box + column) - load(other + width + column);
        const Vector<float> gap = larger(larger(ahead, behind), Vector<float>{});
        sums += is_absolute ? gap : gap * gap;
    }
    float total = 0;
    for (int lane = 0; lane < LANES<float>; lane++) total += sums[lane];
    return is_absolute ? total : total / 2;
}

}  // namespace

void split_into_cells(const RowData& rows, Index* cell_of_row, Boxes& cells) {
    Splitter splitter(rows, cells.width);
    const auto is_smaller = [](const Cell& a, const Cell& b) { return a.end - a.first < b.end - b.first; };
    std::vector<Cell> open = {splitter.whole()};  // a heap, with the largest on top
    std::vector<Cell> closed;
    Index visits = 0;
    while (!open.empty() && Index(open.size() + closed.size()) < cells.count && visits < MAX_VISITS * rows.count) {
        std::pop_heap(open.begin(), open.end(), is_smaller);
        auto [lower, upper] = splitter.halves(open.back());
        visits += upper.end - lower.first;
        open.pop_back();
        if (lower.first == lower.end || upper.first == upper.end) {
            closed.push_back(lower.first == lower.end ? upper : lower);
            continue;
        }
        for (Cell* half : {&lower, &upper}) {
            open.push_back(std::move(*half));
            std::push_heap(open.begin(), open.end(), is_smaller);
        }
    }

    closed.insert(closed.end(), open.begin(), open.end());
    std::sort(closed.begin(), closed.end(), [](const Cell& a, const Cell& b) { return a.first < b.first; });
    cells.count = Index(closed.size());
    for (Index number = 0; number < cells.count; number++) {
        const Cell& cell = closed[number];
        for (Index place = cell.first; place < cell.end; place++) cell_of_row[splitter.order[place]] = number;
        // One step outwards takes in the rows as they were before they were rounded.
        float* box = cells.corners + 2 * number * cells.width;
        for (Index column = 0; column < cells.width; column++) {
            box[column] = stepped(cell.low[column], -ENDLESS);
            box[cells.width + column] = stepped(cell.high[column], ENDLESS);
        }
    }
}

void mark_near_cells(const Boxes& targets, const Boxes& sources, Index is_absolute, double reach, Index threads,
                     unsigned char* is_near) {
    const Index width = targets.width;
    run_tasks(threads, targets.count, [&](Index target, Index) {
        const float* box = targets.corners + 2 * target * width;
        for (Index source = 0; source < sources.count; source++) {
            const float distance = least_distance(box, sources.corners + 2 * source * width, width, is_absolute);
            is_near[target * sources.count + source] = !(distance > reach);
        }
    });
}
