// Sequential minimal optimisation of a problem whose kernel rows fit in memory.
//
// A step moves weight between two variables of a group: the one whose gradient is highest, and the partner that gains
// most by a second-order estimate (Fan, Chen and Lin 2005). Groups take turns. The variables are always float64; the
// kernel rows and the working gradient have the precision of the rows.
#pragma once

#include "kernel_rows.hpp"

template <typename Real>
class Smo {
public:
    Smo(const Matrix& matrix, Index most_variables, Index group_count, Index most_rows, Index threads);

    // Take up a problem. Its variables `values` are changed in place.
    void reset(const Variables& problem, double* values);

    // Start from a known gradient.
    void load_gradient(const double* known);

    // Write the gradient, summed afresh from the kernel rows. There must be room for the rows of all that are not zero.
    void sum_gradient(double* out);

    // After `sum_gradient`, write the total size of each gradient's terms. See ErrorFactors in native/smo.py.
    void sum_term_sizes(const double* factors, bool is_relative, double* out);

    // There must be room for them.
    void compute_all_rows() { kernel_rows.compute_all(); }

    // Return the number of steps taken.
    Index run(const StopRule& rule);

    // The same with fewer rows and more steps: only variables that have rows move, and others are admitted in turn.
    // There must be room for all the rows.
    Index run_sparingly(const StopRule& rule);

    // Whether the last run ended for lack of work or rows.
    bool has_run_out() const { return ran_out; }

    // What the rule's tolerance is relative to, at the end of the last run.
    double unit(const StopRule& rule) const;

    Index rows_computed() const { return kernel_rows.computed_count(); }

    // Of that many steps, and the rows computed so far.
    double work(Index steps, const StopRule& rule) const {
        return steps * rule.step_base_work +
               variables.count * (steps * rule.step_work + rows_computed() * rule.value_work);
    }

private:
    struct Extremes {
        Index riser;  // the variable that can rise whose gradient is highest
        double highest;
        double lowest;
    };

    struct Step {
        const Real* rising_row;
        const Real* falling_row;
        Real size;
    };

    Extremes apply_and_find_extremes(const Step& step, Index group);
    Index best_partner(const Extremes& extremes, Index group) const;
    Step take_step(Index riser, Index faller);
    void compute_most_urgent(Index needed);
    void mark_bounds(Index variable);
    double violation_of_all();
    Index admit(Index group, int way, double extreme);

    // Up if `way` is 1, and down if it is -1.
    bool can_move(Index k, Index group, int way) const {
        return variables.groups[k] == group && (way > 0 ? dual[k] < variables.upper[k] : dual[k] > variables.lower[k]);
    }

    const Matrix& matrix;
    KernelRows<Real> kernel_rows;
    Buffer<Real> room;

    Variables variables{};
    double* dual = nullptr;
    Index padded_size = 0;
    double mass = 0;
    bool ran_out = false;
    bool needs_row_to_move = false;
    Real* gradient = nullptr;  // less its group's origin
    Real* diagonal = nullptr;
    Real* no_rise = nullptr;  // for each group in turn: 0 where a variable of it can rise, and minus infinity elsewhere
    Real* no_fall = nullptr;  // likewise 0 or infinity
    std::vector<double> origins;  // a float32 gradient keeps its digits only near zero
    std::vector<double> biases;   // relative to the origins
};
