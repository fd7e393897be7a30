// Sequential minimal optimisation of a problem whose kernel rows fit in memory.
//
// A step moves weight between two variables of a group: the one whose gradient is highest, and the partner that gains
// most by a second-order estimate (Fan, Chen and Lin 2005). Groups take turns. The variables are always float64; the
// kernel rows and the working gradient have the precision of the rows.
#pragma once

#include "kernel_rows.hpp"

// Why a run ended. One that is `DONE` has met its tolerance, or has no steps left.
enum class Ending { DONE, OUT_OF_WORK, OUT_OF_PATIENCE, OUT_OF_ROOM };

template <typename Real>
class Smo {
public:
    // The arguments are those of `KernelRows`.
    Smo(const Matrix& matrix, Index most_variables, Index group_count, Index room_size, Index threads);

    // Take up a problem that may have `most_rows` kernel rows. Its variables `values` are changed in place.
    void reset(const Variables& problem, const Layout<Real>& layout, Index most_rows, double* values);

    // Compute the rows of the variables that are not zero; or all, if the rule says so and there is room.
    Ending compute_first_rows(const StopRule& rule);

    // There must be room for them.
    void compute_all_rows() { kernel_rows.compute_all(); }

    // Start from a known gradient.
    void load_gradient(const double* known);

    // The rule's limits are on all the steps and work since the reset, so a run that lacked work can be continued.
    Ending run(const StopRule& rule);

    // The same with fewer rows and more steps: only variables that have rows move, and others are admitted in turn.
    Ending run_sparingly(const StopRule& rule);

    // What the rule's tolerance is relative to, at the end of the last run.
    double unit(const StopRule& rule) const;

    const KernelRows<Real>& rows() const { return kernel_rows; }
    Index steps() const { return step_count; }

    double value_work(const StopRule& rule) const {
        return double(kernel_rows.computed_count() * kernel_rows.layout().row_count()) * rule.value_work;
    }

    double step_work(const StopRule& rule) const {
        return double(step_count) * (rule.step_base_work + double(variables.count) * rule.step_work);
    }

    double work(const StopRule& rule) const { return step_work(rule) + value_work(rule); }

private:
    struct Extremes {
        Index riser;  // the variable that can rise whose gradient is highest
        double highest;
        double lowest;
    };

    struct Step {
        KernelRow<Real> rising_row;
        KernelRow<Real> falling_row;
        Real size;
    };

    Extremes apply_and_find_extremes(const Step& step, Index group);
    Index best_partner(const Extremes& extremes, Index group) const;
    Step take_step(Index riser, Index faller);
    bool provide_row(Index needed) { return kernel_rows.has(needed) || compute_most_urgent(needed); }
    bool compute_most_urgent(Index needed);
    void mark_bounds(Index variable);
    bool are_too_few_free(const StopRule& rule) const;
    double violation_of_all();
    void centre_on_biases();
    void choose_entrants(Index group, Real way, double extreme, std::vector<Index>& entrants) const;
    void shut_out_those_without_rows();
    void admit(Index variable);

    const Matrix& matrix;
    KernelRows<Real> kernel_rows;
    Buffer<Real> room;

    Variables variables{};
    double* dual = nullptr;
    Index padded_size = 0;
    BitsOf<Real> place_bits = 0;  // the low bits, which can hold any variable's place
    double mass = 0;
    Index step_count = 0;
    Step no_step{};
    Real* gradient = nullptr;  // less its group's origin
    Real* diagonal = nullptr;
    Real* no_rise = nullptr;  // for each group in turn: 0 where a variable of it can rise, and minus infinity elsewhere
    Real* no_fall = nullptr;  // likewise 0 or infinity
    Real* no_rise_if_admitted = nullptr;  // in a sparing run, those two for the variables that have no rows
    Real* no_fall_if_admitted = nullptr;
    std::vector<double> origins;  // a float32 gradient keeps its digits only near zero
    std::vector<double> biases;   // relative to the origins
};
