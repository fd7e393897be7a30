// Newton's method on the free dual variables of a linear machine.
#pragma once

#include "linear.hpp"

// Sweeps soon tell which variables end at a kink, but crawl on the few others, whose rows are nearly dependent.
class FreeRows {
public:
    FreeRows(const Design& design, const ResidualLoss& loss, const double* targets, double* dual, double* weights)
        : design(design), loss(loss), targets(targets), dual(dual), weights(weights) {}

    // Move the free variables to their joint optimum, once the sweeps since the last time have cost as much.
    void after_sweep(const Sweeps& sweeps);

private:
    const Design& design;
    const ResidualLoss& loss;
    const double* targets;
    double* dual;
    double* weights;
    Index visits_at_last_solve = 0;
};
