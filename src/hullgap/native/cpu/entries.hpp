// Reading one row of float64 data, dense or sparse.
#pragma once

#include "vectors.hpp"

template <typename Visit>
void for_each_entry(const RowData& data, Index row, Visit visit) {
    const double* values = static_cast<const double*>(data.values);
    if (data.starts) {
        for (Index entry = data.starts[row]; entry < data.starts[row + 1]; entry++)
            visit(data.columns[entry], values[entry]);
    } else {
        for (Index column = 0; column < data.width; column++) visit(column, values[row * data.width + column]);
    }
}

inline Index entry_count(const RowData& data, Index row) {
    return data.starts ? data.starts[row + 1] - data.starts[row] : data.width;
}

// The row's inner product with a vector.
inline double dot(const RowData& data, Index row, const double* vector) {
    const double* values = static_cast<const double*>(data.values);
    if (data.starts) {
        double sums[2] = {};  // two chains of additions overlap
        Index entry = data.starts[row];
        const Index end = data.starts[row + 1];
        for (; entry + 1 < end; entry += 2) {
            sums[0] += values[entry] * vector[data.columns[entry]];
            sums[1] += values[entry + 1] * vector[data.columns[entry + 1]];
        }
        if (entry < end) sums[0] += values[entry] * vector[data.columns[entry]];
        return sums[0] + sums[1];
    }
    values += row * data.width;
    Vector<double> sums = {};
    Index column = 0;
    for (; column + LANES<double> <= data.width; column += LANES<double>) {
        sums += load(values + column) * load(vector + column);
    }
    double rest = 0;
    for (; column < data.width; column++) rest += values[column] * vector[column];
    return sum_of(sums) + rest;
}

// Add a multiple of the row to a vector.
inline void add_row(const RowData& data, Index row, double factor, double* __restrict vector) {
    for_each_entry(data, row, [&](Index column, double x) { vector[column] += factor * x; });
}

// Ask for the start of a row that will be read soon.
inline void prefetch_row(const RowData& data, Index row) {
    constexpr Index VALUES_IN_A_LINE = 8;
    constexpr Index MAX_VALUES = 64;  // beyond these, the processor sees for itself what comes next
    const Index first = data.starts ? data.starts[row] : row * data.width;
    const Index end = first + std::min(entry_count(data, row), MAX_VALUES);
    for (Index entry = first; entry < end; entry += VALUES_IN_A_LINE) {
        __builtin_prefetch(static_cast<const double*>(data.values) + entry);
        if (data.starts) __builtin_prefetch(data.columns + entry);
    }
}
