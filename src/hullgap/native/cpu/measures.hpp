// The measure, such as an inner product or a distance, of a panel's members with a few source rows.
//
// Sources are read where they lie, one number at a time. Each function writes `tile[source, member]`.
#pragma once

#include "panels.hpp"

// Dense loops keep the sums of this many sources in registers, for as many vectors of members as there is room for.
constexpr int SOURCES_AT_ONCE = 6;
constexpr int VECTORS_AT_ONCE = VECTOR_REGISTERS / 8;

// Wider rows than this are summed a strip of columns at a time. That much of a panel stays in the first-level cache for
// all the sources, and a sum's rounding no longer grows with the width. Float32 has narrower strips, which cost a few
// per cent and tighten its bounds by a third. native/rows.py has these too.
constexpr Index WIDEST_WHOLE_ROW = 96;

template <typename Real>
constexpr Index STRIP_COLUMNS = sizeof(Real) < sizeof(double) ? 48 : 96;

// Some columns, and the memory to fetch meanwhile: from `ahead` on, `fetch_step` bytes for each.
struct Strip {
    Index first;
    Index end;
    std::uintptr_t ahead;
    Index fetch_step;
};

// Sums over a strip of columns for six sources and some vectors of members, from `first_vector` on.
// Unless the strip is the whole row, they are added to the tile, and leave out the rows' own terms.
template <typename Real, int VECTORS, Measure MEASURE, bool IS_WHOLE>
[[gnu::always_inline]] inline void dense_sums(const Panel<Real>& panel, int first_vector, const Rows& rows,
                                              const Index* sources, Strip strip, Real* tile) {
    const int first_lane = first_vector * LANES<Real>;
    const Real* z[SOURCES_AT_ONCE];
    Vector<Real> sums[SOURCES_AT_ONCE][VECTORS];
#pragma GCC unroll 6
    for (int j = 0; j < SOURCES_AT_ONCE; j++) {
        z[j] = values_of<Real>(rows) + sources[j] * rows.data.width;
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) {
            const Vector<Real> own_terms = load(panel.own_terms + first_lane + v * LANES<Real>);
            sums[j][v] = MEASURE == DOT && IS_WHOLE ? own_terms + own_terms_of<Real>(rows)[sources[j]] : Vector<Real>{};
        }
    }
    const Real* line = panel.lines + strip.first * PANEL_ROWS<Real> + first_lane;
    for (Index column = strip.first; column < strip.end; column++, line += PANEL_ROWS<Real>) {
        if (!IS_WHOLE) __builtin_prefetch(reinterpret_cast<const void*>(strip.ahead += strip.fetch_step), 0, 2);
#pragma GCC unroll 6
        for (int j = 0; j < SOURCES_AT_ONCE; j++) {
#pragma GCC unroll 4
            for (int v = 0; v < VECTORS; v++) {
                const Vector<Real> x = load(line + v * LANES<Real>);
                const Vector<Real> difference = x - z[j][column];
                if (MEASURE == DOT) sums[j][v] += x * z[j][column];
                if (MEASURE == SQUARED_DISTANCE) sums[j][v] += difference * difference;
                if (is_first_order(MEASURE)) sums[j][v] += first_order_term<Real, MEASURE>(x, z[j][column]);
            }
        }
    }
    const Real factor = Real(MEASURE == SQUARED_DISTANCE ? -rows.scale * rows.scale / 2 : -rows.scale);
#pragma GCC unroll 6
    for (int j = 0; j < SOURCES_AT_ONCE; j++) {
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) {
            Real* place = tile + j * PANEL_ROWS<Real> + first_lane + v * LANES<Real>;
            const Vector<Real> measure = MEASURE == DOT ? sums[j][v] : sums[j][v] * factor;
            store(place, IS_WHOLE ? measure : load(place) + measure);
        }
    }
}

// `dense_sums` for so many vectors, which are at most `MOST`.
template <typename Real, int MOST, Measure MEASURE, bool IS_WHOLE, typename... Arguments>
[[gnu::always_inline]] inline void dense_sums_of(int vectors, const Arguments&... arguments) {
    if constexpr (MOST > 1) {
        if (vectors < MOST) return dense_sums_of<Real, MOST - 1, MEASURE, IS_WHOLE>(vectors, arguments...);
    }
    dense_sums<Real, MOST, MEASURE, IS_WHOLE>(arguments...);
}

// Ask for a strip of some rows. The processor would not foresee so many short pieces.
template <typename Real>
inline void prefetch_strip(const Rows& rows, const Index* sources, int count, Index first) {
    constexpr Index CACHE_LINE_COLUMNS = CACHE_LINE / sizeof(Real);
    const Index end = std::min(first + STRIP_COLUMNS<Real>, rows.data.width);
    for (int j = 0; j < count; j++) {
        const Real* values = values_of<Real>(rows) + sources[j] * rows.data.width;
        for (Index column = first; column < end; column += CACHE_LINE_COLUMNS)
            prefetch<Access::READ, 2>(values + column);
    }
}

// Each group of sources fetches its share of the next strip, which lies right behind this one.
template <typename Real, Measure MEASURE, bool IS_WHOLE>
void strip_measures(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Index first,
                    Real* tile) {
    const Index end = IS_WHOLE ? rows.data.width : std::min(first + STRIP_COLUMNS<Real>, rows.data.width);
    const auto next_strip = reinterpret_cast<std::uintptr_t>(panel.lines + end * PANEL_ROWS<Real>);
    const Index fetch_step = IS_WHOLE ? 0 : PANEL_ROWS<Real> * sizeof(Real) / divide_up(count, SOURCES_AT_ONCE);
    for (int vector = 0; vector < panel.vectors();) {
        const int vectors = std::min(VECTORS_AT_ONCE, panel.vectors() - vector);
        Strip strip = {first, end, next_strip, fetch_step};
        for (int j = 0; j < count; j += SOURCES_AT_ONCE, strip.ahead += (end - first) * fetch_step) {
            if (!IS_WHOLE && vector == 0) prefetch_strip<Real>(rows, sources + j, SOURCES_AT_ONCE, end);
            Real* part = tile + j * PANEL_ROWS<Real>;
            dense_sums_of<Real, VECTORS_AT_ONCE, MEASURE, IS_WHOLE>(vectors, panel, vector, rows, sources + j, strip,
                                                                    part);
        }
        vector += vectors;
    }
}

// `sources` and `tile` must go on to a multiple of six.
template <typename Real, Measure MEASURE>
void dense_measures(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Real* tile) {
    if (rows.data.width <= WIDEST_WHOLE_ROW)
        return strip_measures<Real, MEASURE, true>(panel, rows, sources, count, 0, tile);
    prefetch_strip<Real>(rows, sources, count, 0);
    std::fill_n(tile, divide_up(count, SOURCES_AT_ONCE) * SOURCES_AT_ONCE * PANEL_ROWS<Real>, Real(0));
    for (Index first = 0; first < rows.data.width; first += STRIP_COLUMNS<Real>) {
        strip_measures<Real, MEASURE, false>(panel, rows, sources, count, first, tile);
    }
    // The own terms are larger than the inner product, so they come last and are rounded least.
    for (int j = 0; MEASURE == DOT && j < count; j++) {
        const Real source_term = own_terms_of<Real>(rows)[sources[j]];
        for (int lane = 0; lane < panel.count; lane += LANES<Real>) {
            Real* place = tile + j * PANEL_ROWS<Real> + lane;
            store(place, load(place) + (load(panel.own_terms + lane) + source_term));
        }
    }
}

// Both rows' own terms, plus a term for each column that both fill.
template <typename Real, int VECTORS, Measure MEASURE>
void sparse_sums(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Real* tile) {
    const Real* values = values_of<Real>(rows);
    const Column* columns = rows.data.columns;
    for (int j = 0; j < count; j++) {
        const Index source = sources[j];
        Vector<Real> sums[VECTORS];
        for (int v = 0; v < VECTORS; v++) {
            sums[v] = load(panel.own_terms + v * LANES<Real>) + own_terms_of<Real>(rows)[source];
        }
        const Index end = rows.data.starts[source + 1];
        for (Index entry = rows.data.starts[source]; entry < end; entry++) {
            const Real* line = panel.lines + Index(panel.line_of[columns[entry]]) * PANEL_ROWS<Real>;
            for (int v = 0; v < VECTORS; v++) {
                const Vector<Real> x = load(line + v * LANES<Real>);
                sums[v] += MEASURE == DOT ? x * values[entry] : first_order_overlap<Real, MEASURE>(x, values[entry]);
            }
        }
        for (int v = 0; v < VECTORS; v++) store(tile + j * PANEL_ROWS<Real> + v * LANES<Real>, sums[v]);
    }
}

template <typename Real, Measure MEASURE>
void sparse_measures(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Real* tile) {
    if (panel.vectors() == 1) {
        sparse_sums<Real, 1, MEASURE>(panel, rows, sources, count, tile);
    } else {
        sparse_sums<Real, PANEL_VECTORS, MEASURE>(panel, rows, sources, count, tile);
    }
}

// Write how many of these columns each member fills. They must be few enough for a `Count`.
template <typename Real>
[[gnu::always_inline]] inline void count_columns(const Panel<Real>& panel, const Column* column, const Column* end,
                                                 Count* out) {
    const auto* lines = reinterpret_cast<const Marks<PANEL_ROWS<Real>>*>(panel.lines);
    const Column* line_of = panel.line_of;
    if (has_marks_for_all<Real>(panel.rows)) {
        count_marks<PANEL_ROWS<Real>>(end - column, [=](Index k) -> const auto& { return lines[column[k]]; }, out);
    } else {
        count_marks<PANEL_ROWS<Real>>(
            end - column, [=](Index k) -> const auto& { return lines[line_of[column[k]]]; }, out);
    }
}

// The inner product of two rows of indicators is the unit's square times the columns that both fill.
template <typename Real>
void counted_measures(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count,
                      Real* __restrict tile) {
    const Real square = Real(panel.rows.unit) * Real(panel.rows.unit);
    for (int j = 0; j < count; j++) {
        const Index source = sources[j];
        const Column* column = rows.data.columns + rows.data.starts[source];
        const Column* const end = rows.data.columns + rows.data.starts[source + 1];
        const auto write = [&, own_term = own_terms_of<Real>(rows)[source]](const auto* counts) {
            for (int member = 0; member < PANEL_ROWS<Real>; member++)
                tile[j * PANEL_ROWS<Real> + member] =
                    panel.own_terms[member] + own_term + square * Real(counts[member]);
        };
        Count counts[PANEL_ROWS<Real>];
        if (end - column <= MAX_COUNT) {
            count_columns(panel, column, end, counts);
            write(counts);
            continue;
        }
        int totals[PANEL_ROWS<Real>] = {};
        for (const Column* first = column; first < end; first = column) {
            column += std::min<Index>(end - first, MAX_COUNT);
            count_columns(panel, first, column, counts);
            for (int member = 0; member < PANEL_ROWS<Real>; member++) totals[member] += counts[member];
        }
        write(totals);
    }
}

// The product over the columns of a B-spline's factors, or over (cos, sin) pairs of columns of Dirichlet's.
template <typename Real>
void product_measures(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Real* tile) {
    const Index width = rows.data.width;
    for (int j = 0; j < count; j++) {
        const Real* z = values_of<Real>(rows) + sources[j] * width;
        for (int lane = 0; lane < panel.count; lane += LANES<Real>) {
            const auto x = [&](Index column) { return load(panel.lines + column * PANEL_ROWS<Real> + lane); };
            Vector<Real> product = broadcast(Real(1));
            for (Index column = 0; rows.measure == SPLINE && column < width; column++) {
                const Vector<Real> difference = (x(column) - z[column]) * Real(rows.scale);
                product *= spline_factor<Real>(difference, rows.parameters, int(rows.parameter_count));
            }
            for (Index column = 0; rows.measure == DIRICHLET && column + 1 < width; column += 2) {
                const Vector<Real> cosine = x(column) * z[column] + x(column + 1) * z[column + 1];
                product *= dirichlet_factor<Real>(cosine, int(rows.parameters[0]));
            }
            store(tile + j * PANEL_ROWS<Real> + lane, product);
        }
    }
}

// Both rows' own terms, plus a multiple of their entry in a table.
template <typename Real>
void look_up(const Panel<Real>& panel, const Rows& rows, const Index* sources, int count, Real* __restrict tile) {
    Index places[PANEL_ROWS<Real>];
    for (int member = 0; member < panel.count; member++) places[member] = rows.places[panel.members[member]];
    const Real scale = Real(rows.scale);
    for (int j = 0; j < count; j++) {
        const Real* values = values_of<Real>(rows) + rows.places[sources[j]] * rows.data.width;
        const Real own_term = own_terms_of<Real>(rows)[sources[j]];
        Real* line = tile + j * PANEL_ROWS<Real>;
        for (int member = 0; member < panel.count; member++) {
            line[member] = panel.own_terms[member] + own_term + scale * values[places[member]];
        }
        std::fill(line + panel.count, line + PANEL_ROWS<Real>, Real(0));
    }
}
