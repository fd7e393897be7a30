"""When SMO on whole problems begins in float32, and which variables float64 takes up if that proves too little."""

import numpy as np

from hullgap.arrays import Floats, Ints, Mask
from hullgap.matrices.base import KernelMatrix
from hullgap.native.whole import Float32Solve, State
from hullgap.solvers.dual.problem import Batch

EXPENSIVE_KERNEL_COST = 7.2  # work of a float64 kernel value, above which kernel rows cost far more than SMO's steps
MANY_PROBLEMS = 17  # from this many, float32 pays at any width
MIN_VARIABLES = 256  # with fewer, float32 saves less than its preparation costs, unless the problems are many and wide

_HARMLESS_ERROR = 0.25  # of the tolerance
_CLEARANCE = 0.02  # units; float64 takes up the variables that are nearer than this to violating


def float32_solve_for(matrix: KernelMatrix, batch: Batch, chosen: Ints, tol: float) -> Float32Solve | None:
    """Return the float32 solve of the chosen problems, if that pays."""
    are_large = batch.sizes[chosen].max() >= MIN_VARIABLES
    are_many = len(chosen) >= MANY_PROBLEMS
    if has_expensive_values(matrix):
        pays = are_large or are_many
    else:
        pays = are_large and are_many and not matrix.has_cheap_sums
    if not pays or (bounds := matrix.float32_bounds) is None or (smo := matrix.smo(float32=True)) is None:
        return None
    return Float32Solve(smo, bounds, _HARMLESS_ERROR * tol * batch.form.unit)


def has_expensive_values(matrix: KernelMatrix) -> bool:
    """Return whether the rows are so wide that computing each kernel value only once matters most."""
    return matrix.has_formula and matrix.value_work() >= EXPENSIVE_KERNEL_COST


def in_doubt(batch: Batch, state: State, biases: Floats) -> Mask:
    """Return which variables are not zero, or might be near to violating. ``biases`` has a row for each problem."""
    variables = batch.variables
    units = np.abs(biases[:, 1] - biases[:, 0]) / 2 if batch.form.scale_free else np.full(len(batch), batch.form.unit)
    problems = np.arange(len(batch)).repeat(batch.sizes)
    with np.errstate(invalid="ignore"):  # whatever is not a number is in doubt
        residuals = state.gradient - biases[problems, variables.groups]
        doubts = state.error + _CLEARANCE * units[problems]
        may_rise = (variables.upper > 0) & ~(residuals < -doubts)
        may_fall = (variables.lower < 0) & ~(residuals > doubts)
    return np.asarray((state.dual != 0) | may_rise | may_fall)
