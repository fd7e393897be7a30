"""Regression on landmarks where some targets lie very far from the rest, as codes for a missing value do.

Such a target adds a huge constant to the objective, beside which any model would have a small relative gap. But a
target outside the tube pulls with its whole cap however far out it is. So it can be moved nearer without changing the
optimum, as long as the model does not come near it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.estimators.span_posing import TubePosing
from hullgap.results import Status
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings

_FIRST_REACH = 16  # units beyond the tube, to which far targets are moved
_WIDENING = 16  # of the reach, if the model comes near a moved target
_NEAR = 1 / 4  # of the reach
_FINER = 100  # than tol, since the moved targets still make up much of the objective


def solve_with_far_targets(
    posing: TubePosing,
    targets: Floats,
    solve: Callable[[TubePosing, Settings], LinearSolution],
    count_reached: Callable[[TubePosing, Floats], int],
    settings: Settings,
) -> LinearSolution:
    """Return the solution for targets like these, with the least and the greatest among them.

    ``count_reached`` gives the sum of `reached` over all the rows, under some weights.
    """
    reach, steps = _FIRST_REACH * (posing.unit + posing.epsilon), 0
    while has_far_targets(posing, targets, reach):
        moved = posing._replace(reach=reach)
        solution = solve(moved, replace(settings.after(steps), tol=settings.tol / _FINER))
        steps += solution.steps
        is_cut_short = solution.status in (Status.OUT_OF_TIME, Status.OUT_OF_ITERATIONS)
        if is_cut_short:  # nothing shows that the model has stayed clear of the moved targets
            return solution._replace(steps=steps, gap=1.0)
        if not count_reached(moved, solution.point.weights):
            status = Status.OPTIMAL if solution.gap <= settings.tol else Status.STALLED
            return solution._replace(steps=steps, status=status)
        reach *= _WIDENING
    solution = solve(posing, settings.after(steps))
    return solution._replace(steps=steps + solution.steps)


def has_far_targets(posing: TubePosing, targets: Floats, reach: float | None = None) -> bool:
    """Return whether most of a constant's loss lies beyond the reach; by default, the first that is tried."""
    sizes = np.abs(targets - posing.middle)
    reach = reach or _FIRST_REACH * (posing.unit + posing.epsilon)
    return bool(sizes.sum() > 2 * np.minimum(sizes, reach).sum())


def reached(posing: TubePosing, targets: Floats, residuals: Floats) -> int:
    """Return how many of the posed targets have been moved and are no longer far from the model."""
    is_moved = np.abs(targets) >= posing.reach
    return int(np.count_nonzero(is_moved & (np.sign(targets) * residuals < _NEAR * posing.reach)))
