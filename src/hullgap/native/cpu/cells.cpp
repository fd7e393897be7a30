#include "cells.hpp"

#include <cmath>
#include <numeric>
#include <optional>

#include "team.hpp"
#include "vectors.hpp"

namespace {

constexpr float ENDLESS = std::numeric_limits<float>::infinity();
constexpr Index MAX_VISITS = 64;  // of the average row; a split may take off only a few

// The rows `order[first]` to `order[end - 1]`, and the box around them.
struct Cell {
    Cell(Index first, Index end, Index width) : first(first), end(end), low(width, ENDLESS), high(width, -ENDLESS) {}

    Index size() const { return end - first; }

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

// One thread's room for splitting cells. It reorders only their own stretch of `order`.
class Splitter {
public:
    Splitter(const RowData& rows, Index width, Index* order) : order(order), rows(rows), row(width) {}

    Cell whole() {
        Cell cell(0, rows.count, Index(row.size()));
        for (Index member = 0; member < rows.count; member++) cell.include(filled_out(member));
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
        std::copy(above.begin(), above.end(), order + upper.first);
        return {std::move(lower), std::move(upper)};
    }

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

    Index* order;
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

// The largest cells are split first, as many at a time as are more than half the size of the very largest.
void split_into_cells(const RowData& rows, Index threads, Index* cell_of_row, Boxes& cells) {
    std::vector<Index> order(rows.count);
    std::iota(order.begin(), order.end(), 0);
    std::vector<Cell> open = {Splitter(rows, cells.width, order.data()).whole()};
    std::vector<Cell> closed;
    Index visits = 0;
    while (!open.empty() && Index(open.size() + closed.size()) < cells.count && visits < MAX_VISITS * rows.count) {
        std::stable_sort(open.begin(), open.end(), [](const Cell& a, const Cell& b) { return a.size() > b.size(); });
        const Index most = std::min(Index(open.size()), cells.count - Index(open.size() + closed.size()));
        Index count = 0;
        while (count < most && 2 * open[count].size() > open[0].size()) visits += open[count++].size();

        std::vector<std::optional<std::pair<Cell, Cell>>> halves(count);
        run_tasks(threads, count, [&](Index task, Index) {
            halves[task] = Splitter(rows, cells.width, order.data()).halves(open[task]);
        });
        open.erase(open.begin(), open.begin() + count);
        for (std::optional<std::pair<Cell, Cell>>& both : halves) {
            const bool is_split = both->first.size() > 0 && both->second.size() > 0;
            for (Cell* half : {&both->first, &both->second}) {
                if (half->size() > 0) (is_split ? open : closed).push_back(std::move(*half));
            }
        }
    }

    closed.insert(closed.end(), open.begin(), open.end());
    std::sort(closed.begin(), closed.end(), [](const Cell& a, const Cell& b) { return a.first < b.first; });
    cells.count = Index(closed.size());
    for (Index number = 0; number < cells.count; number++) {
        const Cell& cell = closed[number];
        for (Index place = cell.first; place < cell.end; place++) cell_of_row[order[place]] = number;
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
