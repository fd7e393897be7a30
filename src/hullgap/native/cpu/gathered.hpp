// A copy of some variables and their state, side by side.
#pragma once

#include <vector>

#include "interface.hpp"

struct Gathered {
    Gathered(const Variables& all, const Index* places, Index count, const double* all_dual, const double* all_gradient)
        : rows(at(places, count, all.rows)),
          groups(at(places, count, all.groups)),
          linear(at(places, count, all.linear)),
          lower(at(places, count, all.lower)),
          upper(at(places, count, all.upper)),
          dual(at(places, count, all_dual)),
          gradient(at(places, count, all_gradient)),
          variables{rows.data(), linear.data(), lower.data(), upper.data(), groups.data(), count, all.group_count} {}

    std::vector<Index> rows, groups;
    std::vector<double> linear, lower, upper, dual, gradient;
    Variables variables;

private:
    template <typename Item>
    static std::vector<Item> at(const Index* places, Index count, const Item* all) {
        std::vector<Item> items(count);
        for (Index k = 0; k < count; k++) items[k] = all[places[k]];
        return items;
    }
};
