"""Coordinate descent, which suits wide sparse rows: on the rows' shares, or under the 1-norm on the weights."""

import math
from collections.abc import Callable

import numpy as np

from hullgap import costs
from hullgap.native.linear import Sweeps
from hullgap.solvers.primal.linear.joint_loss import JointProblem
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem, PrimalDual
from hullgap.solvers.primal.linear.row_loss import PlaneProblem
from hullgap.solvers.settings import Progress, Settings

_KINKED_VIOLATION, _SMOOTH_VIOLATION = 0.1, 1.0  # in units, over tol
_TIGHTENING = 0.1  # of the violation aimed at, when meeting it has not closed the gap
_MIN_VIOLATION = 1e-14  # in units


def can_descend(problem: LinearProblem) -> bool:
    """Return whether the method applies. With kinks in both the loss and the penalty, it would stick at a corner."""
    return not (problem.is_l1 and problem.has_kinks)


def descend_by_coordinates(
    problem: LinearProblem, start: PrimalDual, most_passes: int, seed: int, record: BestSoFar, settings: Settings
) -> PrimalDual:
    """Improve the record until both the violation and the gap are within ``tol``. Return the last point.

    A step is as many visits as there are coordinates, though settled ones are left out.
    """
    count = problem.size if problem.is_l1 else problem.design.count
    unit = 1.0 if problem.is_l1 else problem.unit
    sweeps = Sweeps(count, seed)
    sweep_until, point = _prepare(problem, start, sweeps)
    # The objective's error goes as the violation at a kink, and as its square elsewhere.
    violation = settings.tol * (_KINKED_VIOLATION if problem.has_kinks else _SMOOTH_VIOLATION)
    sweeps.aim_at(violation * unit)
    visits_in_a_call = math.ceil(count * costs.LONGEST_CALL / (costs.SWEEP_PASSES * problem.pass_work))
    while record.steps < most_passes and not settings.limit_reached(record.steps):
        sweep_until(min(sweeps.visits + visits_in_a_call, (most_passes - 1) * count + 1))
        record.steps = min(math.ceil(sweeps.visits / count), most_passes)
        if sweeps.is_solved or settings.watch:
            record.offer(point())
        if settings.watch:
            settings.watch(Progress(record.steps, record.gap))
        if sweeps.is_solved:
            if record.gap <= settings.tol or violation < _MIN_VIOLATION:
                return point()
            violation *= _TIGHTENING
            sweeps.aim_at(violation * unit)
    record.offer(point())
    return point()


def _prepare(
    problem: LinearProblem, start: PrimalDual, sweeps: Sweeps
) -> tuple[Callable[[int], None], Callable[[], PrimalDual]]:
    """Return a function that sweeps up to a number of visits, and one that gives the point reached."""
    rows = problem.stored.rows
    if isinstance(problem, JointProblem):
        shares, weights = start.shares.copy(), problem.pull(start.shares)
        by_class = weights.reshape(-1, problem.class_count)
        return (
            lambda visits: sweeps.jointly(rows, problem.labels, problem.caps, visits, shares, by_class),
            lambda: PrimalDual(weights, shares),
        )
    assert isinstance(problem, PlaneProblem)
    if problem.is_l1:
        columns, weights, residuals = problem.stored.columns(), start.weights.copy(), problem.residuals(start.weights)
        return (
            lambda visits: sweeps.by_columns(columns, problem.row_loss, visits, residuals, weights),
            lambda: PrimalDual(weights, problem.smoothed(residuals, start.shares, problem.unit).shares),
        )
    dual, weights = problem.caps * start.shares, problem.pull(start.shares)
    return (
        lambda visits: sweeps.by_rows(rows, problem.row_loss, problem.targets, visits, dual, weights),
        lambda: PrimalDual(weights, np.asarray(dual / problem.caps)),
    )
