// A problem's gradient, summed afresh from its kept kernel rows; in float32, with a proved bound on its error.
#pragma once

#include "kernel_rows.hpp"

// A problem's variables, with rows for all that are not zero.
template <typename Real>
struct Expansion {
    const KernelRows<Real>& kernel_rows;
    const Variables& variables;
    const double* dual;
};

template <typename Real>
void sum_gradient(const Expansion<Real>& expansion, Index threads, double* gradient);

// `unit` is what the plan's `harmless_error` is relative to.
void sum_gradient_with_bound(const Expansion<float>& expansion, const Rows& rows, const Float32Bounds& bounds,
                             double unit, Index threads, double* gradient, double* error);
