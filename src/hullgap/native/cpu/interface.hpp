// What Python and the library hand each other. native/library.py mirrors these structures, field for field.
//
// The library trusts every pointer and index: the Python wrapper has checked them. It keeps no array between calls,
// except behind a `Handle`.
#pragma once

#include <cstdint>
#include <limits>

using Index = std::int64_t;
using Column = std::int32_t;
using Sign = std::int8_t;

constexpr double INFINITE = std::numeric_limits<double>::infinity();
constexpr double EPSILON = std::numeric_limits<double>::epsilon();

// A matrix of rows: dense and C-ordered if `starts` is null, and otherwise CSR with ascending columns.
struct RowData {
    void* values;
    Column* columns;
    Index* starts;
    Index count;
    Index width;
    Index is_float32;
};

// Rows that are ready for kernel tiles, with the formula that turns two of them into a value.
struct Rows {
    RowData data;
    const void* own_terms;  // what each row adds to an inner product, in the type of the values
    const Index* places;    // for a matrix that is looked up: each row's place in it
    RowData far;            // the far rows as they were given, with the others empty; `starts` is null if none is far
    double far_scale;
    Index measure;
    Index profile;
    double scale;  // of coordinate differences
    const double* parameters;
    Index parameter_count;
    // Above 0 for indicators: any two values in a column, here or in the rows they meet, multiply to unit^2.
    double unit;
};

// Source j of segment s adds `coefficients[line, j] * k` to the output `outputs[s, line]`.
struct Terms {
    const Index* sources;
    Index count;
    const void* coefficients;  // in the type of the rows
    Index lines;
    const Index* segment_starts;
    Index segments;
    const Index* outputs;
    Index output_count;
};

// For each cell of rows, its lowest value in each column and then its highest. The width is in whole vectors.
struct Boxes {
    float* corners;
    Index count;
    Index width;
};

// Which terms of a sum matter: those with `is_near[target's cell, source's cell]`. If that is null, all do.
struct Nearness {
    const unsigned char* is_near;
    const Index* cell_of_target;  // for each row
    const Index* cell_of_source;
    Index source_cell_count;
};

// The dual variables of one or more problems. solvers/dual/problem.py states the problem.
struct Variables {
    const Index* rows;
    const double* linear;
    const double* lower;
    const double* upper;
    const Index* groups;
    Index count;
    Index group_count;
};

// Problems that lie end to end.
struct Batch {
    Variables variables;
    const Index* starts;
    Index count;
};

// How a problem of a batch stands. One that is given up lacked work or room, and has no gradient.
enum Stage { WAITING, PAUSED, SOLVED, GIVEN_UP };

// The variables of a batch and each problem's steps, which go in and out; and what comes out for a solved problem.
struct BatchState {
    double* dual;
    double* gradient;
    double* error;          // a bound for each gradient that is float32
    double* squared_moves;  // how far each problem's weighted sum of images has moved, squared
    Index* steps;
    Index* stages;
};

// Which kernel values some problems of a batch keep, and how they share the threads.
struct StorePlan {
    const Index* problems;
    Index problem_count;
    Index most_rows;           // of the kernel matrix, for each problem
    Index has_twins;           // each variable at an even place has the row of the next one
    const Index* first_sizes;  // of each problem's first class; null if the problems share no classes
    const Index* shelf_of;     // each problem's two classes; `shelf_count` for a class that has no shelf
    const Index* shelf_sizes;  // in rows
    Index shelf_count;
    Index lanes;  // problems that are solved side by side
    Index threads_in_a_lane;
};

// Something that the library has made, and keeps until it is closed.
struct Handle {
    void* object;
};

// A kernel matrix as SMO sees it.
struct Matrix {
    Rows rows;
    const double* diagonal;
    const double* scales;  // a value's rounding error grows with the product of its two rows' scales
    double least_curvature;
    Index rows_at_once;  // that are computed when one is needed
    Index is_mirrored;   // a value costs less to copy from across the diagonal than to compute
};

// SMO stops at a violation of `tolerance`, `fraction` of its first one, or the rounding noise; or at a limit.
struct StopRule {
    double tolerance;
    double fraction;
    double noise;      // per unit of the variables' mass
    Index scale_free;  // the tolerance is relative to half the distance between two groups' biases
    Index max_steps;
    double max_work;
    double free_step_work;  // the steps may cost this, and `patience` times the work of the kernel values more
    double patience;
    double least_free_share;  // of the first support vectors, below which the problem is left to another method
    Index needs_most_rows;    // so they are all computed at once
    Index is_sparing;         // of kernel rows, at the price of more steps
    double step_base_work;
    double step_work;  // per variable
    double value_work;
};

// How a gradient from float32 kernel values is bounded. See stored_sums.cpp.
struct Float32Bounds {
    const double* target_factors;
    const double* source_factors;
    Index is_relative;
    double harmless_error;  // in units; a larger one is worth the Gaussian's tangent. Infinite for other kernels.
    RowData features;       // the float64 rows of a linear kernel, whose gradient needs no bound; otherwise null
};

// Variables' rows, with each once for all the neighbours that share it: those from `starts[row]` to the next start.
struct DistinctRows {
    const Index* rows;
    const Index* starts;  // null if no two neighbours share a row
    Index count;
};

// All of a shard's variables, and their state.
struct HeldVariables {
    Variables variables;
    double* dual;
    double* gradient;
    double* error;
    const double* anchor;
};

// The variables that the block solver is working on, and their state.
struct ActiveSet {
    Variables variables;
    DistinctRows distinct;
    Nearness nearness;
    double* dual;
    double* gradient;
    double* rising;        // for each group: the gradient where a variable can rise, and minus infinity elsewhere
    double* falling;       // the same where it can fall, and infinity elsewhere
    double* highest;       // each group's highest `rising`
    double* lowest;        // and its lowest `falling`
    void* panels;          // the distinct rows, packed; null if they are sparse and wide
    const double* anchor;  // the variables from which float32 rounds began
    const double* error_factors;  // for each row of the matrix; null in float64
    double* term_sizes;           // what bounds each gradient's float32 error; null if that is the same for all
};

struct SummaryCounts {
    Index unsettled;
    Index free;
};

// Some active variables, by their places. On entry, those that a block must hold.
struct Block {
    Index* places;
    Index count;
    Index capacity;
    double depth;  // the share of the violation, from either extreme, within which violators are sampled; 0 for none
    Index turn;    // which sample that is
};

// The `rising` and `falling` of `count` variables, as in `ActiveSet`.
struct Sides {
    const double* rising;
    const double* falling;
    Index groups;
    Index count;
};

// The two rows whose neighbours are wanted.
constexpr int SEED_COUNT = 2;
struct Seeds {
    Rows rows;
    const Index* members;
    Nearness nearness;  // of the seeds to the candidates
};

// Each summed over the seeds: the mean kernel value of its neighbours, and the median of all the candidates.
struct Contrast {
    double near_value;
    double typical_value;
};

// What solving a block took, and what it changed.
struct RoundReport {
    Index size;
    Index steps;
    Index rows_computed;
    Index changed;
    double change_mass;  // the changes' sizes times their rows' scales
    double term_size;    // and times their rows' error factors
    double mass_gained;  // by the variables themselves
    double move_gained;  // by their squared, scaled distance from the anchor
};

// The sums of solvers/dual/optimality.py for one problem.
struct GapSums {
    double violation;
    double noise;  // the most that rounding could add to a violation
    double excess;
    double gain;             // the linear term times the variables
    double noise_mass;       // the variables' sizes times their gradients' likely errors
    double error_mass;       // and times the bounds on their float32 errors
    double clearing_factor;  // the least multiple that leaves no row inside the margin; 1 if the box forbids it
};

// Where reading LIBSVM text ended.
struct ScanResult {
    Index rows;
    Index hard_numbers;
    Index fault;
    Index fault_place;
};

// Each row plays a game against each background row, for each support vector. A game's worth is the vector's
// coefficient times a factor for each player: its present one if it is known, and otherwise its absent one.
struct ProductGames {
    const double* present;       // by row, player and vector
    const double* absent;        // by background row, player and vector
    const double* coefficients;  // by vector
    const bool* differs;         // by row, background row and player; where it is false, both factors are the same
    Index row_count;
    Index background_count;
    Index player_count;
    Index vector_count;
};

// Rules of integration, end to end. Each reaches rounding for games whose factors' relative changes sum to its reach.
struct Quadrature {
    const double* nodes;
    const double* weights;
    const double* reaches;
    const Index* starts;
    Index count;
};
