// The loops of the linear machines. solvers/primal/linear/problem.py states their problems.
#pragma once

#include "interface.hpp"

// Float64 rows with one more column, which is constant. So a plane has `rows.width + 1` weights.
struct Design {
    RowData rows;
    double constant;
};

// Each row costs its cap times the part of its residual beyond `epsilon`, or times that part's square.
struct ResidualLoss {
    const double* signs;  // of the residuals that cost; 0 where both do
    const double* caps;
    double epsilon;
    Index is_squared;
    Index count;
};

// The loss with its kinks rounded off over `width`, by a proximal term around `duals`. Each of those is a row's dual
// variable divided by its cap.
struct Smoothing {
    ResidualLoss loss;
    const double* residuals;
    const double* duals;
    double width;
};

struct SmoothingSums {
    double loss;    // without the smoothing
    double excess;  // the rows' part of the duality gap
    double move;    // the squared change of the duals, times the caps and the width
};

// Along a line: how fast the smoothed loss falls, and its second derivative.
struct Slope {
    double descent_rate;
    double curvature;
};

// Coordinate descent, between two calls.
struct Sweeps {
    Index* order;  // of all the coordinates; the first `active` are visited
    Index count;
    Index active;
    Index visits;
    std::uint64_t random;
    double last_violation;  // the worst of the last sweep
    double tolerance;
    Index is_solved;
};

// design.cpp
void multiply_rows(const Design& design, const double* weights, Index threads, double* scores);
void sum_rows(const Design& design, const double* factors, Index are_squared, Index threads, double* sum);

// square.cpp. The design must be dense. `factors` has an entry for each of its rows, of which these are read.
void add_square(const Design& design, const Index* rows, const double* factors, Index count, Index threads,
                double* square);

// smoothing.cpp
SmoothingSums smooth(const Smoothing& smoothing, double* duals, double* curvature);
SmoothingSums sum_losses(const Smoothing& smoothing);
void find_clearance(const Smoothing& smoothing, double* clearance);
Slope slope_at(const Smoothing& smoothing, const double* falls, double step);
void project_on_simplex(double* values, Index count);

// descent.cpp. Each sweeps until it is solved, or until `sweeps.visits` has reached `max_visits`.
void descend_by_rows(const Design& design, const ResidualLoss& loss, const double* targets, Index max_visits,
                     Sweeps& sweeps, double* dual, double* weights);
void descend_by_columns(const RowData& columns, const ResidualLoss& loss, Index max_visits, Sweeps& sweeps,
                        double* residuals, double* weights);
void descend_jointly(const Design& design, const Index* labels, const double* caps, Index classes, Index max_visits,
                     Sweeps& sweeps, double* duals, double* weights);
