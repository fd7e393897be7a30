// Finding the centre of float64 rows; centring and scaling them, into a dense or a sparse matrix of either precision.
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

    bool are_sparse() const { return given.starts; }

    // Visit, by ascending column, every entry that may be other than zero.
    template <typename Visit>
    void for_each_entry(Index row, Visit visit) const {
        const double* values = static_cast<const double*>(given.values);
        if (!given.starts) {
            values += row * given.width;
            const double* origin = centre;  // local copies, which no store can change, let the loop be vectorised
            for (Index column = 0, width = given.width; column < width; column++)
                visit(column, values[column] - (origin ? origin[column] : 0));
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
        if (prepared.starts || moved.are_sparse()) values.assign(count + 1, 0.0);
        values.resize(count + 1);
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
            moved.for_each_entry(row,
                                 [scale, out = values.data()](Index column, double x) { out[column] = x * scale; });
        }
        lengths[row] = length_of(values.data(), count, is_absolute);
        if (prepared.values) std::copy_n(values.begin(), count, static_cast<Real*>(prepared.values) + start);
    }
}

template <typename Real>
bool find_signs_in(const RowData& rows, Real unit, Sign* signs) {
    const Real* values = static_cast<const Real*>(rows.values);
    const Column* columns = rows.columns;
    for (Index entry = 0, end = rows.starts[rows.count]; entry < end; entry++) {
        const Sign sign = (values[entry] == unit) - (values[entry] == -unit);
        if (sign != 0 && signs[columns[entry]] == sign) continue;
        if (sign == 0 || signs[columns[entry]] != 0) return false;
        signs[columns[entry]] = sign;
    }
    return true;
}

// Sort each lane by itself, with Batcher's odd-even merges.
void sort_lanes(double* lines, Index count) {
    for (Index run = 1; run < count; run *= 2) {
        for (Index reach = run; reach >= 1; reach /= 2) {
            for (Index first = reach % run; first + reach < count; first += 2 * reach) {
                for (Index low = first; low < std::min(first + reach, count - reach); low++) {
                    if ((low ^ (low + reach)) >= 2 * run) continue;  // they lie in different merges
                    double* places[] = {lines + low * LANES<double>, lines + (low + reach) * LANES<double>};
                    const Vector<double> a = load(places[0]);
                    const Vector<double> b = load(places[1]);
                    store(places[0], smaller(a, b));
                    store(places[1], larger(a, b));
                }
            }
        }
    }
}

}  // namespace

// Write each column's upper median, for a few dense rows.
void find_medians(const RowData& rows, double* medians) {
    const double* values = static_cast<const double*>(rows.values);
    std::vector<double> lines(rows.count * LANES<double>);
    for (Index first = 0; first < rows.width; first += LANES<double>) {
        const Index lanes = std::min<Index>(LANES<double>, rows.width - first);
        for (Index row = 0; row < rows.count; row++) {
            const double* entries = values + row * rows.width + first;
            if (lanes == LANES<double>) {
                store(&lines[row * LANES<double>], load(entries));
            } else {
                std::copy_n(entries, lanes, &lines[row * LANES<double>]);
            }
        }
        sort_lanes(lines.data(), rows.count);
        std::copy_n(&lines[rows.count / 2 * LANES<double>], lanes, medians + first);
    }
}

// Return whether each column of sparse rows holds only the unit, or only minus it. If so, write which over its zero.
bool find_signs(const RowData& rows, double unit, Sign* signs) {
    return rows.is_float32 ? find_signs_in(rows, float(unit), signs) : find_signs_in(rows, unit, signs);
}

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
// If it has no values, only the lengths are written.
void prepare_rows(const RowData& given, const double* centre, double scale, Index is_absolute, Index threads,
                  const RowData& prepared, double* lengths) {
    const auto prepare = prepared.is_float32 ? prepare_as<float> : prepare_as<double>;
    const MovedRows moved(given, centre);
    const auto prepare_some = [&](Index first, Index end) {
        prepare(moved, scale, is_absolute, prepared, first, end, lengths);
    };
    run_in_stretches(threads, given.count, prepare_some, ROWS_IN_A_TASK);
}
