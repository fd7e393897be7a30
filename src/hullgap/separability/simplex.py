"""The plane of least hinge loss by the simplex method, for where the interior path is too wide or stalls.

The linear programme is the dual: maximise the sum of multipliers ``0 <= a <= weight`` under which the two classes
have the same total and the same weighted sum. Its optimum is the least weighted hinge loss of any plane.
"""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Mask, Matrix
from hullgap.results import Status
from hullgap.solvers.settings import Settings

_TOLERANCE = 1e-6  # on the gap and on the imbalance, relative to the optimum
_SOLVER_OPTIONS = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
_STRETCHES = (1 + 1e-11, 1 + 1e-9, 1 + 1e-7)  # factors on a plane that lift its free rows clear of the margin
_MIN_PROGRESS = 2  # the factor by which the upper bound must fall for another solve to be worth while


def least_hinge_by_simplex(
    features: Matrix, positive: Mask, weights: Floats, settings: Settings
) -> tuple[Floats, Floats, Status]:
    """Return the multipliers, the plane with its constant last, and whether the two bounds were shown to agree.

    The solver's tolerances are absolute, and the optimum may be far below the largest weight. So each solve is
    scaled to the best upper bound so far, which no multiplier can reach, and its plane gives the next bound.
    """
    from scipy.optimize import linprog

    count = len(weights)
    signed = sp.hstack([sp.csr_array(features), np.ones((count, 1))]).T @ sp.diags_array(2.0 * positive - 1)
    multipliers = np.zeros(count)
    plane = np.zeros(signed.shape[0])
    upper = 2 * min(weights[positive].sum(), weights[~positive].sum())
    while not settings.limit_reached(0):
        unit = upper / count
        result = linprog(
            -np.ones(count),
            A_eq=signed,
            b_eq=np.zeros(signed.shape[0]),
            bounds=np.column_stack([np.zeros(count), np.minimum(weights, upper) / unit]),
            options=_SOLVER_OPTIONS | {"time_limit": settings.seconds_left()},
        )
        if not result.success:
            break
        multipliers = np.clip(result.x * unit, 0, weights)
        loss, stretch = _least_loss(signed.T @ -result.eqlin.marginals, weights)
        plane = -stretch * result.eqlin.marginals
        if loss == 0:
            return np.zeros(count), plane, Status.OPTIMAL
        if bounds_agree(features, positive, weights, multipliers, plane):
            return multipliers, plane, Status.OPTIMAL
        if loss * _MIN_PROGRESS > upper:
            break
        upper = loss
    return multipliers, plane, settings.limit_reached(0) or Status.STALLED


def bounds_agree(features: Matrix, positive: Mask, weights: Floats, multipliers: Floats, plane: Floats) -> bool:
    """Return whether the multipliers balance the classes, and sum to the hinge loss of the plane."""
    signs = np.where(positive, 1.0, -1.0)
    loss, _ = _least_loss(signs * (features @ plane[:-1] + plane[-1]), weights)
    signed = signs * multipliers
    imbalance = max(np.abs(features.T @ signed).max(), abs(signed.sum()))
    return bool(max(abs(loss - multipliers.sum()), imbalance) <= _TOLERANCE * loss)


def _least_loss(margins: Floats, weights: Floats) -> tuple[float, float]:
    """Return the least hinge loss of a plane with these margins under a slight stretch, and that stretch."""
    return min((float(weights @ np.maximum(1 - stretch * margins, 0)), stretch) for stretch in _STRETCHES)
