#include "tiles.hpp"

#include "entries.hpp"
#include "measures.hpp"
#include "team.hpp"

namespace {

static_assert(TILE_SOURCES % SOURCES_AT_ONCE == 0 && TILE_SOURCES % LANES<float> == 0);

template <typename Real>
thread_local Index value_count = 0;

// Of the two rows' own terms: more than an exponent that is computed from them can be off by.
constexpr double CANCELLATION = 0.01;

Entries entries_of(const RowData& data, Index row) {
    const Index first = data.starts[row];
    return {static_cast<const double*>(data.values) + first, data.columns + first, data.starts[row + 1] - first};
}

// Call `work` with a measure of the first order as a constant.
template <int MEASURE = ABSOLUTE_DISTANCE, typename Work>
auto with_first_order(Index measure, Work work) {
    if constexpr (is_first_order(MEASURE + 1)) {
        if (measure != MEASURE) return with_first_order<MEASURE + 1>(measure, work);
    }
    return work(std::integral_constant<Measure, Measure(MEASURE)>());
}

template <typename Real>
void fill_measures(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Real* tile) {
    if (panel.rows.unit > 0) {
        counted_measures(panel, rows, sources, count, tile);
    } else if (is_sparse(rows) && rows.measure == DOT) {
        sparse_measures<Real, DOT>(panel, rows, sources, count, tile);
    } else if (is_sparse(rows)) {
        with_first_order(rows.measure,
                         [&](auto measure) { sparse_measures<Real, measure>(panel, rows, sources, count, tile); });
    } else if (rows.measure == DOT) {
        dense_measures<Real, DOT>(panel, rows, sources, count, tile);
    } else if (rows.measure == SQUARED_DISTANCE) {
        dense_measures<Real, SQUARED_DISTANCE>(panel, rows, sources, count, tile);
    } else if (is_first_order(int(rows.measure))) {
        with_first_order(rows.measure,
                         [&](auto measure) { dense_measures<Real, measure>(panel, rows, sources, count, tile); });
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
            const auto exponent_under = [&](auto measure) {
                return exponent_from_differences<measure>(x, z, rows.far_scale);
            };
            const double exponent = rows.measure == DOT ? exponent_from_differences<DOT>(x, z, rows.far_scale)
                                                        : with_first_order(rows.measure, exponent_under);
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
void Tile<Real>::measure(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count) {
    value_count<Real> += count * panel.count;
    Index padded[TILE_SOURCES];
    if (count % SOURCES_AT_ONCE != 0) {
        for (int j = 0; j < TILE_SOURCES; j++) padded[j] = sources[std::min(j, count - 1)];
        sources = padded;
    }
    fill_measures(panel, rows, sources, count, reinterpret_cast<Real*>(values));
    if (rows.far.starts && panel.rows.far.starts) mend_far_pairs(panel, rows, sources, count, *this);
}

template <typename Real>
void Tile<Real>::fill(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count) {
    measure(panel, rows, sources, count);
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
    } else if (rows.profile == TANIMOTO) {
        for (int j = 0; j < count; j++) {
            const Real source_term = own_terms_of<Real>(rows)[sources[j]];
            for (int lane = 0; lane < panel.count; lane += LANES<Real>) {
                Real* place = values[j] + lane;
                store(place, tanimoto_profile<Real>(load(place), load(panel.own_terms + lane) + source_term));
            }
        }
    }
}

template struct Tile<float>;
template struct Tile<double>;

Index values_computed(bool in_float32) { return in_float32 ? value_count<float> : value_count<double>; }

// `dense_measures` rounds a product once for each later column of its strip and its own, once for each later strip and
// its own, and once with the own terms. Its two coordinates were rounded too, and so is the product itself unless it is
// fused. Its size is at most (x^2 + z^2) / 2, so each row answers for half of that count times its own square. An own
// term is half the row's squared length, and is rounded three times: alone, with the other, and with the products.
void count_roundings(const RowData& data, Index threads, double* roundings) {
    constexpr int OTHER_ROUNDINGS = 4 + 3;
    const Index strips = divide_up(data.width, STRIP_COLUMNS<float>);
    std::vector<double> counts(data.width);
    for (Index column = 0; column < data.width; column++) {
        const Index strip = column / STRIP_COLUMNS<float>;
        const Index strip_end = std::min((strip + 1) * STRIP_COLUMNS<float>, data.width);
        counts[column] = double(strip_end - column + strips - strip + OTHER_ROUNDINGS) / 2;
    }
    run_tasks(threads, divide_up(data.count, ROWS_IN_A_TASK), [&](Index task, Index) {
        for (Index row = task * ROWS_IN_A_TASK; row < std::min((task + 1) * ROWS_IN_A_TASK, data.count); row++) {
            const float* values = static_cast<const float*>(data.values) + row * data.width;
            Vector<double> sums = {};
            Index column = 0;
            for (; column + LANES<double> <= data.width; column += LANES<double>) {
                const Vector<double> x = load_as_float64(values + column);
                sums += x * x * load(&counts[column]);
            }
            roundings[row] = sum_of(sums);
            for (; column < data.width; column++) roundings[row] += counts[column] * values[column] * values[column];
        }
    });
}
