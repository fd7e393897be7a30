// Centring and scaling float64 rows, into a dense or a sparse matrix of either precision.
#include <cmath>
#include <numeric>
#include <vector>

#include "loops.hpp"
#include "team.hpp"
#include "vectors.hpp"

namespace {

// The given rows, less a centre that may be null.
class MovedRows {
public:
    MovedRows(const RowData& given, const double* centre) : given(given), centre(centre) {
        for (Index column = 0; centre && given.starts && column < given.width; column++) {
            if (centre[column] != 0) moved_columns.push_back(Column(column));
        }
        moved_columns.push_back(std::numeric_limits<Column>::max());
    }

    // Visit, by ascending column, every entry that may be other than zero.
    template <typename Visit>
    void for_each_entry(Index row, Visit visit) const {
        const double* values = static_cast<const double*>(given.values);
        if (!given.starts) {
            values += row * given.width;
            for (Index column = 0; column < given.width; column++)
                visit(column, values[column] - (centre ? centre[column] : 0));
            return;
        }
        const Column* moved = moved_columns.data();
        for (Index entry = given.starts[row]; entry < given.starts[row + 1]; entry++) {
            const Column column = given.columns[entry];
            for (; *moved < column; moved++) visit(*moved, -centre[*moved]);
            visit(column, *moved == column ? values[entry] - centre[*moved++] : values[entry]);
        }
        for (; *moved < given.width; moved++) visit(*moved, -centre[*moved]);
    }

private:
    const RowData& given;
    const double* centre;
    std::vector<Column> moved_columns;  // of sparse rows; the last is past every column
};

// Half the squared length, or the 1-norm.
double length_of(const double* values, Index count, bool is_absolute) {
    Vector<double> sums{};
    Index k = 0;
    for (; k + LANES<double> <= count; k += LANES<double>) {
        const Vector<double> x = load(values + k);
        sums += is_absolute ? larger(x, -x) : x * x;
    }
    double total = 0;
    for (; k < count; k++) total += is_absolute ? std::abs(values[k]) : values[k] * values[k];
    for (int lane = 0; lane < LANES<double>; lane++) total += sums[lane];
    return is_absolute ? total : total / 2;
}

template <typename Real>
void prepare_as(const MovedRows& moved, double scale, bool is_absolute, const RowData& prepared, Index first, Index end,
                double* lengths) {
    std::vector<double> values;
    std::vector<Column> columns;
    for (Index row = first; row < end; row++) {
        const Index start = prepared.starts ? prepared.starts[row] : row * prepared.width;
        const Index count = prepared.starts ? prepared.starts[row + 1] - start : prepared.width;
        values.assign(count + 1, 0.0);
        if (prepared.starts) {
            // Each entry is written, and the next overwrites it if it is zero. A test would be mispredicted.
            columns.resize(count + 1);
            Index filled = 0;
            moved.for_each_entry(row, [&](Index column, double x) {
                values[filled] = x * scale;
                columns[filled] = Column(column);
                filled = std::min(filled + (x != 0), count);
            });
            std::copy_n(columns.begin(), count, prepared.columns + start);
        } else {
            moved.for_each_entry(row, [&](Index column, double x) { values[column] = x * scale; });
        }
        lengths[row] = length_of(values.data(), count, is_absolute);
        std::copy_n(values.begin(), count, static_cast<Real*>(prepared.values) + start);
    }
}

}  // namespace

// Write where each row would start in a sparse matrix of the rows less the centre.
void count_moved_entries(const RowData& given, const double* centre, Index threads, Index* starts) {
    const MovedRows moved(given, centre);
    const auto count_rows = [&](Index first, Index end) {
        for (Index row = first; row < end; row++) {
            Index count = 0;
            moved.for_each_entry(row, [&](Index, double x) { count += x != 0; });
            starts[row + 1] = count;
        }
    };
    run_in_stretches(threads, given.count, count_rows, ROWS_IN_A_TASK);
    starts[0] = 0;
    std::partial_sum(starts, starts + given.count + 1, starts);
}

// Write `(given - centre) * scale`, and each such row's length. If `prepared` is sparse, it comes with its `starts`.
void prepare_rows(const RowData& given, const double* centre, double scale, Index is_absolute, Index threads,
                  const RowData& prepared, double* lengths) {
    const auto prepare = prepared.is_float32 ? prepare_as<float> : prepare_as<double>;
    const MovedRows moved(given, centre);
    const auto prepare_some = [&](Index first, Index end) {
        prepare(moved, scale, is_absolute, prepared, first, end, lengths);
    };
    run_in_stretches(threads, given.count, prepare_some, ROWS_IN_A_TASK);
}
