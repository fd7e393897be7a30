"""Newton's direction, by a factorisation or by conjugate gradients, and the step to take along it."""

import math
from collections.abc import Callable

import numpy as np

from hullgap.arrays import Floats
from hullgap.native.threads import Team
from hullgap.solvers.dual.interior.systems import Cholesky
from hullgap.solvers.primal.linear.problem import SmoothedLoss

_MIN_TRUSTED_PIVOT = 1e-11  # beside a unit diagonal
_MAX_REFINEMENTS = 20
_MAX_HESSIAN_PRODUCTS = 500
_FORCING = 0.01  # conjugate gradients end when their last step's gain, times their count, is this share of all

_MAX_LINE_SEARCH_TRIALS = 60
# A line search ends when the slope, divided by the first slope, is between these. The lower allows for rounding.
_MAX_SLOPE_RATIO, _MIN_SLOPE_RATIO = 0.1, -1e-6
_TARGET_SLOPE_RATIO = 1e-3
_STEP_FACTOR = 8.0  # by which a step grows or shrinks when nothing better is known


def factored_direction(loss: SmoothedLoss, diagonal: Floats, downhill: Floats, team: Team) -> Floats:
    """Return the solution of ``(hessian + diag(diagonal)) @ direction = downhill``."""
    factor = Cholesky(loss.hessian(), diagonal)
    if factor.least_pivot > _MIN_TRUSTED_PIVOT:
        return factor.solve(downhill)
    # Squaring nearly parallel columns has lost their differences. Products with the rows themselves still see them.
    return _conjugate_gradients(loss, diagonal, downhill, factor.solve, _MAX_REFINEMENTS, team)


def iterated_direction(loss: SmoothedLoss, diagonal: Floats, downhill: Floats, team: Team) -> Floats:
    """Return a rough solution of the same, without forming the Hessian."""
    scale = loss.hessian_diagonal() + diagonal
    return _conjugate_gradients(
        loss, diagonal, downhill, lambda residual: residual / scale, _MAX_HESSIAN_PRODUCTS, team
    )


def _conjugate_gradients(
    loss: SmoothedLoss,
    diagonal: Floats,
    downhill: Floats,
    precondition: Callable[[Floats], Floats],
    max_products: int,
    team: Team,
) -> Floats:
    """Return the solution, when the quadratic model has nearly ceased to fall (Nash and Sofer 1990)."""
    direction = np.zeros(len(downhill))
    residual = downhill
    search = precondition(residual)
    size = float(residual @ search)
    gained = 0.0
    for products in range(1, max_products + 1):
        team.check_time()
        image = loss.hessian_times(search) + diagonal * search
        curvature = float(search @ image)
        if not curvature > 0:
            break
        step = size / curvature
        direction += step * search
        gained += step * size
        if products * step * size <= _FORCING * gained:
            break
        residual = residual - step * image
        scaled = precondition(residual)
        last_size, size = size, float(residual @ scaled)
        search = scaled + size / last_size * search
    return direction


def line_search(slope_at: Callable[[float], tuple[float, float]], first_fall: float) -> float:
    """Return a step near the minimum of a convex function and not beyond it, or zero if rounding hides that.

    ``slope_at`` gives how fast the function falls and its curvature. Values would lose too many digits to be of use.
    """
    short, long = 0.0, math.inf
    step = 1.0
    for _ in range(_MAX_LINE_SEARCH_TRIALS):
        fall, curvature = slope_at(step)
        if _MIN_SLOPE_RATIO <= fall / first_fall <= _MAX_SLOPE_RATIO:
            return step
        short, long = (step, long) if fall > 0 else (short, step)
        step += (fall - _TARGET_SLOPE_RATIO * first_fall) / curvature if curvature > 0 else math.inf
        if math.isinf(long):
            step = min(step, _STEP_FACTOR**2 * short)
        elif not short < step < long:
            step = math.sqrt(short * long) if short else long / _STEP_FACTOR
    return short
