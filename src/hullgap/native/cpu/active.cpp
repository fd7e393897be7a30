// Moving variables between a shard and its active set, and judging those that are left aside.
#include <algorithm>
#include <cmath>

#include "rounds.hpp"
#include "team.hpp"

namespace {

constexpr double UNDERFLOW_ERROR = 1e-20;  // as in matrices/rounding.py

template <typename Item>
void gather(const Item* all, const Index* places, Index first, Index end, const Item* out) {
    Item* const own = const_cast<Item*>(out);  // an active set only reads them, once they are here
    for (Index k = first; k < end; k++) own[k] = all[places[k]];
}

void find_distinct_rows(const Variables& variables, DistinctRows& distinct) {
    Index* const rows = const_cast<Index*>(distinct.rows);
    Index* const starts = const_cast<Index*>(distinct.starts);
    Index count = 0;
    for (Index k = 0; k < variables.count; k++) {
        rows[count] = variables.rows[k];
        starts[count] = k;
        count += k == 0 || variables.rows[k] != variables.rows[k - 1];
    }
    starts[count] = variables.count;
    distinct.count = count;
}

}  // namespace

SummaryCounts take_up(const HeldVariables& held, const Index* places, Index threads, ActiveSet& active) {
    const Variables& own = active.variables;
    run_in_stretches(threads, own.count, [&](Index first, Index end) {
        gather(held.variables.rows, places, first, end, own.rows);
        gather(held.variables.linear, places, first, end, own.linear);
        gather(held.variables.lower, places, first, end, own.lower);
        gather(held.variables.upper, places, first, end, own.upper);
        gather(held.variables.groups, places, first, end, own.groups);
        gather(held.dual, places, first, end, active.dual);
        gather(held.gradient, places, first, end, active.gradient);
        gather(held.anchor, places, first, end, active.anchor);
    });
    if (active.distinct.starts) {
        find_distinct_rows(own, active.distinct);
    } else {
        active.distinct = {own.rows, nullptr, own.count};
    }
    return summarise(active, threads);
}

void hand_back(const ActiveSet& active, const Index* places, const double* unit_errors, double term_size, Index threads,
               const HeldVariables& held) {
    run_in_stretches(threads, active.variables.count, [&](Index first, Index end) {
        for (Index k = first; k < end; k++) {
            held.dual[places[k]] = active.dual[k];
            held.gradient[places[k]] = active.gradient[k];
        }
        for (Index k = first; unit_errors && k < end; k++) {
            const double size = active.term_sizes ? active.term_sizes[k] : term_size;
            held.error[places[k]] += unit_errors[active.variables.rows[k]] * (size + UNDERFLOW_ERROR) + UNDERFLOW_ERROR;
        }
        if (active.term_sizes) std::fill(active.term_sizes + first, active.term_sizes + end, 0.0);
    });
}

void find_slack(const HeldVariables& held, const double* highest, const double* lowest, Index threads, double* slack) {
    const Variables& variables = held.variables;
    run_in_stretches(threads, variables.count, [&](Index first, Index end) {
        std::fill(slack + first, slack + end, INFINITE);
        for (Index group = 0; group < variables.group_count; group++) {
            const double top = highest[group];
            const double bottom = lowest[group];
            for (Index k = first; k < end; k++) {
                const bool is_member = variables.groups[k] == group;
                const double gradient = held.gradient[k];
                const double up = (is_member & (held.dual[k] < variables.upper[k])) ? bottom - gradient : INFINITE;
                const double down = (is_member & (held.dual[k] > variables.lower[k])) ? gradient - top : INFINITE;
                slack[k] = std::isnan(gradient) ? -INFINITE : std::min(slack[k], std::min(up, down));
            }
        }
    });
}
