// Reading one row of float64 data, dense or sparse.
#pragma once

#include "interface.hpp"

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
