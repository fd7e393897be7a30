"""When SMO on whole problems begins in float32, and which kernel values those problems then share."""

import math

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.matrices.base import KernelMatrix
from hullgap.native.smo import StopRule
from hullgap.native.whole import Float32Solve, StoredSquares
from hullgap.solvers.dual.problem import Batch
from hullgap.solvers.settings import Settings

EXPENSIVE_KERNEL_COST = 7.2  # work of a float64 kernel value, above which kernel rows cost far more than SMO's steps
MANY_PROBLEMS = 17  # from this many, float32 pays at any width, and storing shared kernel values may pay too
MIN_VARIABLES = 256  # with fewer, most end near the margin, and float64 would solve for them all again

_ROUGH_TOL = 0.004  # units, at which float64 takes over
_CLEARANCE = 0.01  # units
_LARGEST_ERROR = 1e-3  # of a typical row's sum, for terms whose sizes sum to 1
_SQUARES_MEMORY = 1 / 2  # share of the memory
_BYTES = 4  # of a stored value
_ROWS_PER_SUPPORT = 1.2  # kernel rows that SMO computes for each support vector


def float32_solve_for(matrix: KernelMatrix, batch: Batch, chosen: Ints, rule: StopRule) -> Float32Solve | None:
    """Return the float32 start for the chosen problems, if that pays."""
    largest = int(batch.sizes[chosen].max())
    if rule.max_rows < largest:  # the float32 solve may need every kernel row
        return None
    pays = largest >= MIN_VARIABLES and (len(chosen) >= MANY_PROBLEMS or has_expensive_values(matrix))
    if not (pays and math.isfinite(matrix.float32_noise)):
        return None
    unit_errors = matrix.error_bounds(np.arange(len(matrix.diagonal)), 1.0)
    smo = matrix.smo(float32=True)
    if smo is None or not np.median(unit_errors) < _LARGEST_ERROR * matrix.typical_scale:
        return None
    unit = batch.form.unit
    noise = matrix.float32_noise / math.sqrt(largest)  # so that it stops where rounding hides any progress
    rough = rule._replace(tolerance=max(rule.tolerance, _ROUGH_TOL * unit), noise=noise)
    return Float32Solve(smo, rough, _CLEARANCE * unit, matrix.error_factors(), unit_errors)


def has_expensive_values(matrix: KernelMatrix) -> bool:
    """Return whether the rows are so wide that computing each kernel value only once matters most."""
    return matrix.has_formula and matrix.value_work() >= EXPENSIVE_KERNEL_COST


def squares_for(
    float32_solve: Float32Solve, batch: Batch, solved: Ints, waiting: Ints, dual: Floats, settings: Settings
) -> StoredSquares | None:
    """Return the per-class kernel blocks worth storing for the waiting problems, judging by the solved ones' support.

    Unless a class's block is stored, every pair with that class computes one row of it for each support vector.
    """
    support = batch.for_each_problem(1.0 * (dual != 0))
    share = _ROWS_PER_SUPPORT * support[solved].sum() / batch.sizes[solved].sum()
    stretches, uses = np.unique(batch.stretches(waiting), axis=0, return_counts=True)
    chosen, room = [], _SQUARES_MEMORY * settings.memory
    for place in np.argsort(-uses, kind="stable"):
        stretch = range(*stretches[place])
        size = _BYTES * StoredSquares.entries_of(stretch)
        if uses[place] * share > 1 and 0 < size <= room:
            chosen.append(stretch)
            room -= size
    return StoredSquares(float32_solve.smo.rows, chosen, settings.team) if chosen else None
