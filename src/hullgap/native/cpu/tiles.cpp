#include "tiles.hpp"

#include "measures.hpp"

namespace {

static_assert(TILE_SOURCES % SOURCES_AT_ONCE == 0);

// Of the two rows' own terms: more than an exponent that is computed from them can be off by.
constexpr double CANCELLATION = 0.01;

Entries entries_of(const RowData& data, Index row) {
    const Index first = data.starts[row];
    return {static_cast<const double*>(data.values) + first, data.columns + first, data.starts[row + 1] - first};
}

template <typename Real>
void fill_measures(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Real* tile) {
    if (panel.rows.unit > 0) {
        counted_measures(panel, rows, sources, count, tile);
    } else if (is_sparse(rows) && rows.measure == DOT) {
        sparse_measures<Real, DOT>(panel, rows, sources, count, tile);
    } else if (is_sparse(rows)) {
        sparse_measures<Real, ABSOLUTE_DISTANCE>(panel, rows, sources, count, tile);
    } else if (rows.measure == DOT) {
        dense_measures<Real, DOT>(panel, rows, sources, count, tile);
    } else if (rows.measure == SQUARED_DISTANCE) {
        dense_measures<Real, SQUARED_DISTANCE>(panel, rows, sources, count, tile);
    } else if (rows.measure == ABSOLUTE_DISTANCE) {
        dense_measures<Real, ABSOLUTE_DISTANCE>(panel, rows, sources, count, tile);
    } else if (rows.measure == LOOKUP) {
        look_up(panel, rows, sources, count, tile);
    } else {
        product_measures(panel, rows, sources, count, tile);
    }
}

// Recompute, from differences, the exponents of the pairs of far rows that may lie near each other.
template <typename Real>
void mend_far_pairs(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Tile<Real>& tile) {
    for (int j = 0; j < count; j++) {
        const double source_term = own_terms_of<Real>(rows)[sources[j]];
        if (source_term >= -FAR) continue;
        for (int member = 0; member < panel.count; member++) {
            const double member_term = panel.own_terms[member];
            const double doubt = -CANCELLATION * (source_term + member_term);
            if (member_term >= -FAR || tile.values[j][member] + doubt < -FAR) continue;
            const Entries x = entries_of(panel.rows.far, panel.members[member]);
            const Entries z = entries_of(rows.far, sources[j]);
            const double exponent = exponent_from_differences(x, z, rows.far_scale, rows.measure == ABSOLUTE_DISTANCE);
            tile.values[j][member] = Real(std::max(exponent, -FAR));
        }
    }
}

template <typename Real, typename Function>
void apply(Tile<Real>& tile, int count, int vectors, Function function) {
    for (int vector = 0; vector < vectors; vector++) {
#pragma GCC unroll 2
        for (int j = 0; j < count; j++) {
            Real* place = tile.values[j] + vector * LANES<Real>;
            store(place, function(load(place)));
        }
    }
}

// `exponential_profile`, on a full panel.
template <typename Real>
void exponentiate(Tile<Real>& tile, int count, Real constant) {
    constexpr int AT_ONCE = 4;
    for (int j = 0; j < count; j++) {
        for (Real* place = tile.values[j]; place < tile.values[j] + PANEL_ROWS<Real>; place += AT_ONCE * LANES<Real>) {
            Vector<Real> x[AT_ONCE];
            for (int k = 0; k < AT_ONCE; k++) x[k] = load(place + k * LANES<Real>);
            exp2_in_place(x, constant);
            for (int k = 0; k < AT_ONCE; k++) store(place + k * LANES<Real>, x[k]);
        }
    }
}

}  // namespace

template <typename Real>
void Tile<Real>::fill(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count) {
    Index padded[TILE_SOURCES];
    if (count % SOURCES_AT_ONCE != 0) {
        for (int j = 0; j < TILE_SOURCES; j++) padded[j] = sources[std::min(j, count - 1)];
        sources = padded;
    }
    fill_measures(panel, rows, sources, count, reinterpret_cast<Real*>(values));
    if (rows.far.starts && panel.rows.far.starts) mend_far_pairs(panel, rows, sources, count, *this);

    if (rows.profile == EXP2 && panel.vectors() == PANEL_VECTORS) {
        exponentiate(*this, count, Real(rows.parameters[0]));
    } else if (rows.profile == EXP2) {
        const double constant = rows.parameters[0];
        apply(*this, count, panel.vectors(), [=](Vector<Real> m) { return exponential_profile<Real>(m, &constant); });
    } else if (rows.profile == RATIONAL) {
        const double* parameters = rows.parameters;
        const int terms = int(rows.parameter_count);
        apply(*this, count, panel.vectors(),
              [=](Vector<Real> m) { return rational_profile<Real>(m, parameters, terms); });
    } else if (rows.profile == TANH) {
        apply(*this, count, panel.vectors(), [](Vector<Real> m) { return tanh_profile<Real>(m); });
    }
}

template struct Tile<float>;
template struct Tile<double>;
