#include "free_rows.hpp"

#include <cmath>
#include <vector>

#include "entries.hpp"

namespace {

constexpr Index MAX_FREE = 96;
constexpr double VISIT_WORK = 80;  // in multiplications of a factorisation, apart from the row's length
constexpr double RIDGE = 1e-13;    // of a row's squared length

// A free variable, and the stretch in which its objective is one quadratic.
struct Free {
    Index row;
    Index place;  // in the matrix of inner products
    double value, lower, upper, gradient;
};

// Solve for the variables' moves by Cholesky's method. Return false if rounding has made the matrix indefinite.
bool find_moves(const std::vector<Free>& free, const std::vector<double>& products, Index order,
                std::vector<double>& factor, std::vector<double>& moves) {
    const Index count = Index(free.size());
    for (Index i = 0; i < count; i++) {
        double* line = &factor[i * order];
        double move = free[i].gradient;
        for (Index j = 0; j <= i; j++) {
            const double* other = &factor[j * order];
            double entry = products[free[i].place * order + free[j].place] * (j == i ? 1 + RIDGE : 1);
            for (Index k = 0; k < j; k++) entry -= line[k] * other[k];
            if (j == i && !(entry > 0)) return false;
            line[j] = j == i ? 1 / std::sqrt(entry) : entry * other[j];  // the diagonal is kept inverted
            if (j < i) move -= line[j] * moves[j];
        }
        moves[i] = move * line[i];
    }
    for (Index i = count - 1; i >= 0; i--) {
        moves[i] *= factor[i * order + i];
        for (Index j = 0; j < i; j++) moves[j] -= factor[i * order + j] * moves[i];
    }
    return true;
}

// Walk towards the optimum, holding each variable that meets an end of its stretch. Write all their values.
void walk(std::vector<Free> free, const std::vector<double>& products, std::vector<double>& values) {
    const Index order = Index(free.size());
    std::vector<double> factor(order * order), moves(order);
    while (!free.empty() && find_moves(free, products, order, factor, moves)) {
        const Index count = Index(free.size());
        const auto end_of = [&](Index i) { return moves[i] > 0 ? free[i].upper : free[i].lower; };
        double length = 1;
        Index held = -1;
        for (Index i = 0; i < count; i++) {
            if (!std::isfinite(moves[i])) return;
            const double room = (end_of(i) - free[i].value) / moves[i];
            if (moves[i] != 0 && room < length) {
                length = room;
                held = i;
            }
        }
        for (Index i = 0; i < count; i++) {
            Free& each = free[i];
            each.value = i == held ? end_of(i) : std::clamp(each.value + length * moves[i], each.lower, each.upper);
            values[each.place] = each.value;
            for (Index j = 0; j < count; j++)
                each.gradient -= length * products[each.place * order + free[j].place] * moves[j];
        }
        if (held < 0) return;
        free.erase(free.begin() + held);
    }
}

}  // namespace

void FreeRows::after_sweep(const Sweeps& sweeps) {
    const RowData& rows = design.rows;
    if (loss.is_squared || rows.starts) return;
    std::vector<Free> free;
    for (Index k = 0; k < sweeps.active; k++) {
        const Index row = sweeps.order[k];
        const bool is_zero_a_kink = loss.epsilon > 0 || loss.signs[row] != 0;
        const double lower = is_zero_a_kink && dual[row] >= 0 ? 0 : -loss.caps[row];
        const double upper = is_zero_a_kink && dual[row] <= 0 ? 0 : loss.caps[row];
        if (lower < dual[row] && dual[row] < upper)
            free.push_back({row, Index(free.size()), dual[row], lower, upper, 0});
        if (Index(free.size()) > MAX_FREE) return;
    }

    // Variables beyond the rows' rank are held one by one, each after a factorisation.
    const Index order = Index(free.size());
    const double factorisations = double(2 + std::max<Index>(order - rows.width, 0));
    const double work = double(order * order) * (factorisations * double(order) / 6 + double(rows.width) / 2);
    if (double(sweeps.visits - visits_at_last_solve) * (VISIT_WORK + double(rows.width)) < work) return;
    visits_at_last_solve = sweeps.visits;

    std::vector<double> products(order * order), values(order);
    for (Free& each : free) {
        const double* entries = static_cast<const double*>(rows.values) + each.row * rows.width;
        const double score = dot(rows, each.row, weights) + design.constant * weights[rows.width];
        each.gradient = targets[each.row] - score - std::copysign(loss.epsilon, each.value);
        values[each.place] = each.value;
        for (Index j = 0; j <= each.place; j++) {
            const double product = dot(rows, free[j].row, entries) + design.constant * design.constant;
            products[each.place * order + j] = products[j * order + each.place] = product;
        }
    }
    walk(free, products, values);
    for (const Free& each : free) {
        const double change = values[each.place] - each.value;
        dual[each.row] = values[each.place];
        add_row(rows, each.row, change, weights);
        weights[rows.width] += change * design.constant;
    }
}
