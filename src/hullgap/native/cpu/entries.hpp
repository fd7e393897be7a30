// Reading one row of data, dense or sparse, as float64. `Real` is the type in which it is stored.
#pragma once

#include "vectors.hpp"

template <typename Real = double, typename Visit>
void for_each_entry(const RowData& data, Index row, Visit visit) {
    const Real* values = static_cast<const Real*>(data.values);
    if (data.starts) {
        for (Index entry = data.starts[row]; entry < data.starts[row + 1]; entry++)
            visit(data.columns[entry], values[entry]);
    } else {
        values += row * data.width;
        for (Index column = 0, width = data.width; column < width; column++) visit(column, values[column]);
    }
}

template <typename Real>
inline Vector<double> load_as_float64(const Real* from) {
    typedef Real Stored __attribute__((vector_size(LANES<double> * sizeof(Real))));
    Stored stored;
    std::memcpy(&stored, from, sizeof stored);
    return __builtin_convertvector(stored, Vector<double>);
}

inline Index entry_count(const RowData& data, Index row) {
    return data.starts ? data.starts[row + 1] - data.starts[row] : data.width;
}

// The row's inner product with a vector.
template <typename Real = double>
double dot(const RowData& data, Index row, const double* vector) {
    const Real* values = static_cast<const Real*>(data.values);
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
    constexpr int CHAINS = 4;
    Vector<double> chains[CHAINS] = {};
    Index column = 0;
    for (; column + CHAINS * LANES<double> <= data.width; column += CHAINS * LANES<double>) {
        for (int k = 0; k < CHAINS; k++) {
            chains[k] +=
                load_as_float64(values + column + k * LANES<double>) * load(vector + column + k * LANES<double>);
        }
    }
    Vector<double> sums = (chains[0] + chains[1]) + (chains[2] + chains[3]);
    for (; column + LANES<double> <= data.width; column += LANES<double>) {
        sums += load_as_float64(values + column) * load(vector + column);
    }
    double rest = 0;
    for (; column < data.width; column++) rest += values[column] * vector[column];
    return sum_of(sums) + rest;
}

// Add a multiple of the row to a vector.
template <typename Real = double>
void add_row(const RowData& data, Index row, double factor, double* __restrict vector) {
    for_each_entry<Real>(data, row, [&](Index column, double x) { vector[column] += factor * x; });
}

// Ask for the start of a row that will be read soon.
inline void prefetch_row(const RowData& data, Index row) {
    constexpr Index VALUES_IN_A_LINE = 8;
    constexpr Index MAX_VALUES = 64;  // beyond these, the processor sees for itself what comes next
    const Index first = data.starts ? data.starts[row] : row * data.width;
    const Index end = first + std::min(entry_count(data, row), MAX_VALUES);
    for (Index entry = first; entry < end; entry += VALUES_IN_A_LINE) {
        prefetch<Access::READ, 3>(static_cast<const double*>(data.values) + entry);
        if (data.starts) prefetch<Access::READ, 3>(data.columns + entry);
    }
}
