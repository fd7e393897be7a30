"""A tube's loss on rows, where some targets may lie very far from the rest, as codes for a missing value do.

Such a target adds a huge constant to the objective, beside which any model would have a small relative gap. But the
dual variable of a target outside the tube is at its cap however far out the target is. So the target can be moved
nearer without changing the optimum, as long as the model does not come near it.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, Mask
from hullgap.results import Status
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings
from hullgap.training.tasks.base import LossSolver, RowLoss

_FIRST_REACH = 16  # times the unit plus epsilon: the distance from the middle to which far targets are moved
_WIDENING = 16  # of the reach, if the model comes near a moved target
_NEAR = 1 / 4  # of the reach
_FINER = 100  # tol is divided by this, since the moved targets still make up much of the objective


class TubeLoss(NamedTuple):
    """Poses a regression on the targets less their ``middle``, with none farther than ``reach`` from it."""

    C: float
    epsilon: float
    middle: float
    unit: float
    reach: float = math.inf

    def rows_of(self, y: Array, weights: Floats) -> None:
        return None

    def row_count(self, class_sizes: Ints) -> int:
        return int(class_sizes.sum())

    def row_loss(self, y: Array, weights: Floats) -> RowLoss:
        targets = np.clip(y - self.middle, -self.reach, self.reach)
        return RowLoss(self.C * weights, targets, np.zeros(len(y)), self.epsilon, self.unit)


def solve_with_far_targets(
    posing: TubeLoss, targets: Floats, solver: LossSolver, settings: Settings, first_reach: float | None = None
) -> LinearSolution:
    """Solve the regression. ``targets`` may be a sample, but must include the least and the greatest."""
    reach, steps = first_reach or _first_reach(posing), 0
    while has_far_targets(posing, targets, reach):
        moved = posing._replace(reach=reach)
        [solution] = solver.solve_each([moved], replace(settings.after(steps), tol=settings.tol / _FINER))
        steps += solution.steps
        is_cut_short = solution.status in (Status.OUT_OF_TIME, Status.OUT_OF_ITERATIONS)
        if is_cut_short:  # nothing shows that the model has stayed clear of the moved targets
            return solution._replace(steps=steps, gap=1.0)
        if not solver.count_rows(moved, solution.point.weights, partial(_is_reached, reach), settings):
            status = Status.OPTIMAL if solution.gap <= settings.tol else Status.STALLED
            return solution._replace(steps=steps, status=status)
        reach *= _WIDENING
    [solution] = solver.solve_each([posing], settings.after(steps))
    return solution._replace(steps=steps + solution.steps)


def has_far_targets(posing: TubeLoss, targets: Floats, reach: float | None = None) -> bool:
    """Return whether clipping the targets to ``reach`` would remove over half of a constant model's loss."""
    sizes = np.abs(targets - posing.middle)
    return bool(sizes.sum() > 2 * np.minimum(sizes, reach or _first_reach(posing)).sum())


def _first_reach(posing: TubeLoss) -> float:
    return _FIRST_REACH * (posing.unit + posing.epsilon)


def _is_reached(reach: float, targets: Floats, residuals: Floats) -> Mask:
    """Return which of the posed targets have been moved, and are no longer far from the model."""
    is_moved = np.abs(targets) >= reach
    return np.asarray(is_moved & (np.sign(targets) * residuals < _NEAR * reach))
