// Below, u is 2^-24, the largest relative error of one float32 operation. matrices/rounding.py gives each row a target
// factor and a source factor. Their product is at least the relative error of the rows' stored value, plus 13 u.
#include "stored_sums.hpp"

#include <cmath>
#include <numeric>

#include "entries.hpp"

namespace {

constexpr int LINES_AT_ONCE = 8;  // are summed in their own precision: with the coefficient, 9 roundings
constexpr Index COLUMNS_IN_A_TASK = 1024;
constexpr Index SAMPLED_LINES = 32;        // from which a row's typical kernel value is estimated
constexpr double UNDERFLOW_ERROR = 1e-20;  // as in matrices/rounding.py
constexpr double GAP_PER_TOL = 10;         // as in solvers/dual/optimality.py
constexpr double UNIT = 0x1p-24;
constexpr double LN_2 = 0.6931471805599453;

// Of two rows' lengths, summed and squared. Up to here their value is above 2^-78, clear of the exponential's floor.
constexpr double LONGEST_SQUARED_SPAN = 156;

// The variables that are not zero, in whole groups of lines: the last is filled up with terms of zero.
template <typename Real>
struct Support {
    Support(const Expansion<Real>& expansion, const double* source_factors) {
        for (Index k = 0; k < expansion.variables.count; k++) {
            const double coefficient = expansion.dual[k];
            if (coefficient == 0) continue;
            const double factor = source_factors ? source_factors[expansion.variables.rows[k]] : 0;
            lines.push_back(expansion.kernel_rows[k]);
            coefficients.push_back(Real(coefficient));
            sizes.push_back(Real(std::abs(coefficient) * factor));
            total += coefficient;
            total_size += std::abs(coefficient) * factor;
            largest_factor = std::max(largest_factor, factor);
        }
        count = Index(lines.size());
        while (lines.size() % LINES_AT_ONCE != 0) lines.push_back(lines.back());
        coefficients.resize(lines.size());
        sizes.resize(lines.size());
    }

    std::vector<KernelRow<Real>> lines;
    std::vector<Real> coefficients;
    std::vector<Real> sizes;  // of the coefficients, times their source factors
    Index count;
    double total = 0;
    double total_size = 0;
    double largest_factor = 0;
};

// What a vector of kernel values adds to each of the two sums, before the coefficient and the size multiply it.
template <typename Real>
struct Addends {
    Vector<Real> to_sum;
    Vector<Real> to_sizes;
};

// A float64 total for each variable, with room up to the end of a vector.
struct Totals {
    std::vector<double> sums;
    std::vector<double> sizes;
};

// `addends_of` takes a vector of kernel values, and the place of the first of the variables that they belong to.
template <bool HAS_SIZES, typename Real, typename AddendsOf>
Totals sum_lines(const Layout<Real>& layout, const Support<Real>& support, Index threads, AddendsOf addends_of) {
    const Index size = in_whole_vectors<Real>(layout.end());
    Totals totals = {std::vector<double>(size), std::vector<double>(HAS_SIZES ? size : 0)};
    for (int part = 0; part < layout.count; part++) {
        const auto [first_variable, count, shelf] = layout.parts[part];
        const auto sum_columns = [&, first_variable = first_variable, count = count](Index task, Index) {
            const Index end = std::min(count, (task + 1) * COLUMNS_IN_A_TASK);
            for (std::size_t group = 0; group < support.lines.size(); group += LINES_AT_ONCE) {
                const Real* pieces[LINES_AT_ONCE];
                Real coefficients[LINES_AT_ONCE], sizes[LINES_AT_ONCE];
                for (int j = 0; j < LINES_AT_ONCE; j++) {
                    pieces[j] = support.lines[group + j].pieces[part];
                    coefficients[j] = support.coefficients[group + j];
                    sizes[j] = support.sizes[group + j];
                }
                for (Index k = task * COLUMNS_IN_A_TASK; k < end; k += LANES<Real>) {
                    Addends<Real> partial = {};
#pragma GCC unroll 8
                    for (int j = 0; j < LINES_AT_ONCE; j++) {
                        const Addends<Real> addends = addends_of(load(pieces[j] + k), first_variable + k);
                        partial.to_sum += addends.to_sum * coefficients[j];
                        partial.to_sizes += addends.to_sizes * sizes[j];
                    }
                    add_lanes<Real>(partial.to_sum, &totals.sums[first_variable + k]);
                    if (HAS_SIZES) add_lanes<Real>(partial.to_sizes, &totals.sizes[first_variable + k]);
                }
            }
        };
        run_tasks(threads, divide_up(count, COLUMNS_IN_A_TASK), sum_columns);
    }
    return totals;
}

template <bool HAS_SIZES, typename Real>
Totals sum_values(const Layout<Real>& layout, const Support<Real>& support, Index threads) {
    const auto as_they_are = [](Vector<Real> values, Index) { return Addends<Real>{values, values}; };
    return sum_lines<HAS_SIZES>(layout, support, threads, as_they_are);
}

// Each row's inner product with the weighted sum of the rows, in float64.
template <typename Real>
std::vector<double> products_with_sum(const RowData& data, const Variables& variables, const double* dual,
                                      Index threads) {
    std::vector<double> sum(data.width);
    for (Index k = 0; k < variables.count; k++) {
        if (dual[k] != 0) add_row<Real>(data, variables.rows[k], dual[k], sum.data());
    }
    std::vector<double> products(variables.count);
    run_tasks(threads, divide_up(variables.count, COLUMNS_IN_A_TASK), [&](Index task, Index) {
        const Index end = std::min(variables.count, (task + 1) * COLUMNS_IN_A_TASK);
        for (Index k = task * COLUMNS_IN_A_TASK; k < end; k++) {
            products[k] = dot<Real>(data, variables.rows[k], sum.data());
        }
    });
    return products;
}

// For each variable, about the mean of its values with the support. Any other number above zero would be as true.
std::vector<float> typical_values(const Layout<float>& layout, const Support<float>& support) {
    std::vector<float> typical(in_whole_vectors<float>(layout.end()));
    const Index sampled = std::min(support.count, SAMPLED_LINES);
    for (Index j = 0; j < sampled; j++) {
        const Index line = j * support.count / sampled;
        for (int part = 0; part < layout.count; part++) {
            const float* values = support.lines[line].pieces[part];
            float* own = &typical[layout.parts[part].first];
            for (Index k = 0; k < layout.parts[part].count; k += LANES<float>) {
                store(own + k, load(own + k) + load(values + k) * (1.0f / sampled));
            }
        }
    }
    return typical;
}

// Whether the plain bound would be large enough to matter, and the tangent's holds.
bool tangent_pays(const Expansion<float>& expansion, const Rows& rows, const Float32Bounds& bounds,
                  const Support<float>& support, const std::vector<float>& typical, double unit) {
    double longest = 0;
    double longest_source = 0;
    double likely_errors = 0;
    double mass = 0;
    double free_boxes = 0;
    for (Index k = 0; k < expansion.variables.count; k++) {
        const Index row = expansion.variables.rows[k];
        const double squared_length = -2.0 * own_terms_of<float>(rows)[row];
        longest = std::max(longest, squared_length);
        if (expansion.dual[k] != 0) longest_source = std::max(longest_source, squared_length);
        likely_errors += bounds.target_factors[row] * typical[k] * support.total_size;
        const double value = expansion.dual[k];
        const double lower = expansion.variables.lower[k];
        const double upper = expansion.variables.upper[k];
        mass += std::abs(value);
        free_boxes += lower < value && value < upper ? upper - lower : 0;
    }
    // An error adds to the gap in proportion to the free variables' boxes, and the objective is about half the mass.
    const double harmless = bounds.harmless_error * unit * std::min(1.0, GAP_PER_TOL * mass / free_boxes);
    const double span = std::sqrt(longest) + std::sqrt(longest_source);
    const bool matters = likely_errors > harmless * expansion.variables.count;
    return matters && span * span < LONGEST_SQUARED_SPAN;
}

// A Gaussian value is k = exp(m), where m is linear in each of its two rows. For any t > 0,
//
//     k = t (1 + m - log t) + t R(k / t),   where R(r) = r - 1 - log r.
//
// The first term is the tangent of exp at the value t. Its sum over the support needs no kernel value, only the rows'
// weighted sum, so float64 has it at little cost. The remainder R is taken from the stored value, and hardly feels that
// value's error: its derivative by log r is r - 1, where the derivative of k / t is r. On wide rows all of a row's
// values are much alike, so with t a typical one, |r - 1| is far below r.
//
// The errors of one term, in units of t times its coefficient:
//  - The computed r is off by a factor exp(e), where |e| is the stored value's error, plus u for the product with 1 /
//  t.
//    (t is defined as the exact inverse of that float32 number.) By the mean value theorem R is then off by at most
//    |e| (|r - 1| + r (exp|e| - 1)), which is below |e| (1.02 |r - 1| + 1.02 |e|) while |e| < 0.02.
//  - The logarithm is off by 9 u |log r|, and |log r| <= |r - 1| + R. Two subtractions add u |r - 1| and u R. The
//    coefficient and the sum of a group add 9 u R. Together that is 10 u |r - 1| + 19 u R.
// The factors' product f is at least |e| + 12 u and at least 20 u, each with a tenth to spare for the products of
// errors. So all this is below f (|r - 1| + R + f).
//  - The tangent is summed from the float32 rows. Rounding a coordinate costs u, so an inner product is off by
//    2 u |x| |z| <= u (|x|^2 + |z|^2), and the own terms by u (|x|^2 + |z|^2) / 2. Those are in powers of 2. The tenth
//    to spare here covers float64's own rounding, for up to 2^25 columns and terms.
void sum_around_tangent(const Expansion<float>& expansion, const Rows& rows, const Float32Bounds& bounds,
                        const Support<float>& support, std::vector<float> typical, Index threads, double* gradient,
                        double* error) {
    constexpr double OWN_TERM_ERROR = 1.1 * 3 * UNIT * LN_2;  // an own term is -|x|^2 / 2
    constexpr double TANGENT_ROUNDING = 1e-12;                // of float64, on exponents that the span keeps below 78
    constexpr float LEAST_TYPICAL = 0x1p-78f;
    const auto& [kernel_rows, variables, dual] = expansion;
    const float* own_terms = own_terms_of<float>(rows);

    std::vector<float>& inverses = typical;
    for (float& value : inverses) value = 1 / std::max(value, LEAST_TYPICAL);
    const Totals remainders =
        sum_lines<true>(kernel_rows.layout(), support, threads, [&](Vector<float> values, Index k) {
            const Vector<float> ratio = values * load(&inverses[k]);
            const Vector<float> excess = ratio - 1.0f;
            const Vector<float> remainder = excess - logarithm(ratio);
            return Addends<float>{remainder, absolute(excess) + remainder};
        });

    const std::vector<double> products = products_with_sum<float>(rows.data, variables, dual, threads);
    double mass = 0;
    double own_sum = 0;
    double own_sizes = 0;
    for (Index k = 0; k < variables.count; k++) {
        mass += std::abs(dual[k]);
        own_sum += dual[k] * own_terms[variables.rows[k]];
        own_sizes += std::abs(dual[k] * own_terms[variables.rows[k]]);
    }
    for (Index k = 0; k < variables.count; k++) {
        const double own_term = own_terms[variables.rows[k]];
        const double t = 1 / double(inverses[k]);
        const double exponents = LN_2 * (products[k] + own_sum + own_term * support.total);
        gradient[k] = variables.linear[k] - t * (support.total * (1 - std::log(t)) + exponents + remainders.sums[k]);

        const double factor = bounds.target_factors[variables.rows[k]];
        const double second_order = factor * support.largest_factor * support.total_size;
        const double of_tangent = OWN_TERM_ERROR * (own_sizes - own_term * mass) + TANGENT_ROUNDING * mass;
        error[k] = t * (factor * (remainders.sizes[k] + second_order) + of_tangent) + UNDERFLOW_ERROR;
    }
}

}  // namespace

template <typename Real>
void sum_gradient(const Expansion<Real>& expansion, Index threads, double* gradient) {
    const Totals totals = sum_values<false>(expansion.kernel_rows.layout(), Support(expansion, nullptr), threads);
    for (Index k = 0; k < expansion.variables.count; k++) gradient[k] = expansion.variables.linear[k] - totals.sums[k];
}

template void sum_gradient(const Expansion<float>&, Index, double*);
template void sum_gradient(const Expansion<double>&, Index, double*);

void sum_gradient_with_bound(const Expansion<float>& expansion, const Rows& rows, const Float32Bounds& bounds,
                             double unit, Index threads, double* gradient, double* error) {
    const auto& [kernel_rows, variables, dual] = expansion;
    if (bounds.features.values) {
        const std::vector<double> products = products_with_sum<double>(bounds.features, variables, dual, threads);
        for (Index k = 0; k < variables.count; k++) gradient[k] = variables.linear[k] - products[k];
        std::fill_n(error, variables.count, 0.0);
        return;
    }

    const Support<float> support(expansion, bounds.source_factors);
    if (std::isfinite(bounds.harmless_error)) {
        std::vector<float> typical = typical_values(kernel_rows.layout(), support);
        if (tangent_pays(expansion, rows, bounds, support, typical, unit)) {
            return sum_around_tangent(expansion, rows, bounds, support, std::move(typical), threads, gradient, error);
        }
    }

    const auto sum = bounds.is_relative ? sum_values<true, float> : sum_values<false, float>;
    const Totals totals = sum(kernel_rows.layout(), support, threads);
    for (Index k = 0; k < variables.count; k++) {
        const double sizes = bounds.is_relative ? totals.sizes[k] : support.total_size;
        gradient[k] = variables.linear[k] - totals.sums[k];
        error[k] = bounds.target_factors[variables.rows[k]] * (sizes + UNDERFLOW_ERROR) + UNDERFLOW_ERROR;
    }
}
