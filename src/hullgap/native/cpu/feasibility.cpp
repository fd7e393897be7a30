// Moving variables into their box and onto their groups' totals.
#include <algorithm>
#include <cmath>

#include "loops.hpp"

namespace {

// The variables that are moved first, so that as few as possible leave a bound or stop being zero.
enum Preference { FREE, AT_A_CAP, ZERO };

constexpr double ROUNDINGS = 8;  // of a sum of the variables

void make_group_feasible(const Variables& variables, Index first, Index end, Index group, double total, double* dual) {
    double missing = total;
    double mass = std::abs(total);
    for (Index k = first; k < end; k++) {
        if (variables.groups[k] != group) continue;
        dual[k] = std::min(std::max(dual[k], variables.lower[k]), variables.upper[k]);
        missing -= dual[k];
        mass += std::abs(dual[k]);
    }
    for (const Preference allowed : {FREE, AT_A_CAP, ZERO}) {
        const double negligible = allowed == FREE ? 0 : ROUNDINGS * EPSILON * mass;
        for (Index k = first; k < end && std::abs(missing) > negligible; k++) {
            const bool is_free = variables.lower[k] < dual[k] && dual[k] < variables.upper[k];
            const Preference preference = is_free ? FREE : dual[k] != 0 ? AT_A_CAP : ZERO;
            if (variables.groups[k] != group || preference > allowed) continue;
            const double bound = missing > 0 ? variables.upper[k] : variables.lower[k];
            if (std::abs(bound - dual[k]) <= std::abs(missing) + negligible) {
                missing -= bound - dual[k];
                dual[k] = bound;
            } else {
                dual[k] += missing;
                missing = 0;
            }
        }
    }
}

}  // namespace

// `totals` has a row for each problem and a column for each group.
void make_feasible(const Batch& batch, const double* totals, double* dual) {
    const Index groups = batch.variables.group_count;
    for (Index problem = 0; problem < batch.count; problem++) {
        for (Index group = 0; group < groups; group++) {
            const double total = totals[problem * groups + group];
            make_group_feasible(batch.variables, batch.starts[problem], batch.starts[problem + 1], group, total, dual);
        }
    }
}
