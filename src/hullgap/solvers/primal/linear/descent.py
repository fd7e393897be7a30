"""Coordinate descent, which suits wide sparse rows: on the dual variables, or under the 1-norm on the weights."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hullgap import costs
from hullgap.native.linear import Sweeps
from hullgap.solvers.primal.linear.joint_loss import JointProblem
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem, PrimalDual
from hullgap.solvers.primal.linear.row_loss import PlaneProblem
from hullgap.solvers.settings import Progress, Settings

_KINKED_VIOLATION, _SMOOTH_VIOLATION = 0.1, 1.0  # the violation to aim at, in units times tol
TIGHTENING = 0.1  # of the violation aimed at, when meeting it has not closed the gap
_MIN_VIOLATION = 1e-14  # in units
_MIN_FIRST_VIOLATION = 1e-11  # which rounding seldom hides


class Effort(NamedTuple):
    """What a descent is to reach, and what it may spend."""

    aim: float  # a relative gap
    passes: int
    seed: int  # of the order of the sweeps


def can_descend(problem: LinearProblem) -> bool:
    """Return whether the method applies. With kinks in both the loss and the penalty, it would stick at a corner."""
    return not (problem.is_l1 and problem.has_kinks)


def first_violation_for(problem: LinearProblem, tol: float) -> float:
    """Return the violation to aim at, in units."""
    # The objective's error goes as the violation at a kink, and as its square elsewhere.
    return tol * (_KINKED_VIOLATION if problem.has_kinks else _SMOOTH_VIOLATION)


def is_last_violation(violation: float) -> bool:
    """Return whether rounding would hide a lower one."""
    return violation < _MIN_VIOLATION


def descend_by_coordinates(
    problem: LinearProblem, start: PrimalDual, effort: Effort, best: BestSoFar, settings: Settings
) -> None:
    """Improve ``best`` until both the violation and the gap are within the aim.

    A step is as many visits as there are coordinates, though settled ones are left out.
    """
    count = problem.size if problem.is_l1 else problem.design.count
    unit = 1.0 if problem.is_l1 else problem.unit
    sweeps = Sweeps(count, effort.seed)
    sweep_until, point = _prepare(problem, start, sweeps)
    violation = first_violation_for(problem, effort.aim)
    if effort.aim < settings.tol:
        violation = max(violation, _MIN_FIRST_VIOLATION)
    sweeps.aim_at(violation * unit)
    visits_in_a_call = math.ceil(count * costs.LONGEST_CALL / (costs.SWEEP_PASSES * problem.pass_work))
    earlier_steps, passes = best.steps, 0
    while passes < effort.passes and not settings.limit_reached(best.steps):
        sweep_until(min(sweeps.visits + visits_in_a_call, (effort.passes - 1) * count + 1))
        passes = min(math.ceil(sweeps.visits / count), effort.passes)
        best.steps = earlier_steps + passes
        if sweeps.is_solved or settings.watch:
            best.offer(point())
        if settings.watch:
            settings.watch(Progress(best.steps, best.gap))
        if sweeps.is_solved:
            if best.gap <= effort.aim or is_last_violation(violation):
                return
            violation *= TIGHTENING
            sweeps.aim_at(violation * unit)
    best.offer(point())


def _prepare(
    problem: LinearProblem, start: PrimalDual, sweeps: Sweeps
) -> tuple[Callable[[int], None], Callable[[], PrimalDual]]:
    """Return a function that sweeps up to a number of visits, and one that gives the point reached."""
    rows = problem.stored.rows
    if isinstance(problem, JointProblem):
        duals, weights = start.duals.copy(), problem.neg_gradient(start.duals)
        by_class = weights.reshape(-1, problem.class_count)
        return (
            lambda visits: sweeps.jointly(rows, problem.labels, problem.caps, visits, duals, by_class),
            lambda: PrimalDual(weights, duals),
        )
    assert isinstance(problem, PlaneProblem)
    if problem.is_l1:
        columns, weights, residuals = problem.stored.columns(), start.weights.copy(), problem.residuals(start.weights)
        return (
            lambda visits: sweeps.by_columns(columns, problem.row_loss, visits, residuals, weights),
            lambda: PrimalDual(weights, problem.smoothed(residuals, start.duals, problem.unit).duals),
        )
    dual_coef, weights = problem.caps * start.duals, problem.neg_gradient(start.duals)
    return (
        lambda visits: sweeps.by_rows(rows, problem.row_loss, problem.targets, visits, dual_coef, weights),
        lambda: PrimalDual(weights, np.asarray(dual_coef / problem.caps)),
    )
