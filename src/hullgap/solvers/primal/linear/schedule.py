"""Which methods a linear problem gets, and for how long."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap import costs
from hullgap.arrays import Floats
from hullgap.native.threads import OutOfTime, single_threaded_blas
from hullgap.results import Status
from hullgap.solvers.primal.linear import together
from hullgap.solvers.primal.linear.descent import can_descend, descend_by_coordinates
from hullgap.solvers.primal.linear.design import DesignMatrix
from hullgap.solvers.primal.linear.directions import factored_direction, iterated_direction
from hullgap.solvers.primal.linear.newton import Newton
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem, PrimalDual
from hullgap.solvers.primal.linear.reduction import has_row_basis, solve_in_row_basis, solve_on_columns
from hullgap.solvers.primal.linear.samples import SamplePlan, start_from_samples
from hullgap.solvers.settings import Settings
from hullgap.solvers.sharing import solve_in_turns

_WIDEST_FACTORED = 4096  # weights
_ITERATED_PASSES = 1000  # over the rows, that conjugate gradients may need in place of one factorisation
_MIN_SWEEPS = 30  # with which coordinate descent is worth a try
_HINT = 4.0  # the factor by which the `dual` parameter raises or lowers that
_MAX_SWEEPS = 500
_CHEAP_WORK = 1e7  # within which Newton's method is always chosen
_POLISHED_WORK = 1e5  # of one step, within which it goes on to the last digits
_LAST_DIGITS = 1e-14
WARM_WIDTH = 1 / 64  # of the first smoothing, in units, if the start is near the optimum
_SAMPLES = SamplePlan(rows_per_weight=30, stages=2, step_growth=2, widths=(1.0, 1 / 8), guesses_first_duals=False)


class LinearMethod(Enum):
    COORDINATES = auto()
    NEWTON = auto()
    NEWTON_CG = auto()


FORCED_LINEAR_METHOD: ContextVar[LinearMethod | None] = ContextVar("forced_linear_method", default=None)
"""Set by tests: the method for every linear fit that starts in this context, whatever it costs."""


class Preferences(NamedTuple):
    """Hints on which method to use. None of them changes the problem."""

    prefers_descent: bool | None
    seed: int  # of the order of the sweeps
    method: LinearMethod | None


class LinearSolution(NamedTuple):
    point: PrimalDual
    objective: float
    gap: float
    steps: int
    status: Status

    @classmethod
    def of(cls, best: BestSoFar, settings: Settings) -> "LinearSolution":
        """Return the best point found, now that the methods have ended."""
        status = Status.OPTIMAL if best.gap <= settings.tol else settings.limit_reached(best.steps)
        return cls(best.point, best.objective, best.gap, best.steps, status or Status.STALLED)

    def or_else(self, rough_weights: Floats) -> "LinearSolution":
        """Return this solution; or ``rough_weights`` with a gap of 1, if time ran out before any point was judged."""
        if self.status != Status.OUT_OF_TIME or self.point.weights.any():
            return self
        return self._replace(point=self.point._replace(weights=rough_weights), gap=1.0)

    def or_better(self, earlier: "LinearSolution | None") -> "LinearSolution":
        """Return this, unless it went on from an earlier solution and the time ran out before it was as good."""
        if earlier is None or self.status != Status.OUT_OF_TIME or self.objective < earlier.objective:
            return self
        return earlier


def side_by_side(
    work: Callable[[int, DesignMatrix, Settings], Status], count: int, design: DesignMatrix, settings: Settings
) -> None:
    """Call ``work`` for each of ``count`` machines, with a design and settings that hold its threads and its time.

    It is called again for a machine that ran out of its time, if the others have left some.
    """
    team = settings.team
    least_work = costs.SWEEP_PASSES * _MIN_SWEEPS * design.pass_work
    is_shared = count > 1 and least_work > _CHEAP_WORK  # smaller fits are mostly Python, which holds the GIL
    each = replace(settings, team=team.part(max(team.size // count, 1))) if is_shared else settings

    def work_on(index: int, own: Settings) -> Status:
        own = replace(own, team=own.team.until(own.deadline))
        return work(index, design.with_team(own.team), own)

    with single_threaded_blas():
        solve_in_turns(work_on, dict.fromkeys(range(count), 1.0), each, min(team.size, count) if is_shared else 1)


def passes_together(problem: LinearProblem, count: int, preferences: Preferences, settings: Settings) -> int:
    """Return the passes that each of ``count`` classes like this one may take together, or 0 if they should not."""
    if count < together.MIN_CLASSES or problem.is_l1 or sp.issparse(problem.stored.X):
        return 0
    passes = _passes_allowed(problem, _newton_plan(problem, preferences)[1], preferences, settings)
    return passes if passes >= together.MIN_PASSES else 0


def solve_linear(
    problem: LinearProblem, start: PrimalDual | None, preferences: Preferences, settings: Settings, descended: int = 0
) -> LinearSolution:
    """Give coordinate descent as much work as Newton's method would take, if that is enough to be of use.

    ``descended`` is its passes, if it has had its turn already and ended at the start.
    """
    best = BestSoFar(problem, descended)
    is_factored, step_work = _newton_plan(problem, preferences)
    passes = 0 if descended else _passes_allowed(problem, step_work, preferences, settings)
    # The weights' error goes as the root of the gap, and Newton's last steps are its cheapest.
    aim = min(settings.tol, max(settings.tol**2 if step_work > _POLISHED_WORK else 0.0, _LAST_DIGITS))
    with np.errstate(all="ignore"), suppress(OutOfTime, np.linalg.LinAlgError):  # `best` ignores a point that overflows
        if start is not None:
            best.offer(start)
        if passes and best.gap > aim:
            descend_by_coordinates(problem, start or problem.origin(), passes, preferences.seed, best, settings)
        if not (passes and best.gap <= settings.tol) and preferences.method != LinearMethod.COORDINATES:
            newton = Newton(problem, factored_direction if is_factored else iterated_direction, aim, best, settings)
            if preferences.method is None and not is_factored and (problem.is_l1 or has_row_basis(problem)):
                _run_reduced(problem, newton, preferences)
            else:
                _run_newton(problem, newton, None if descended else start)
    return LinearSolution.of(best, settings)


def _run_newton(problem: LinearProblem, newton: Newton, start: PrimalDual | None) -> None:
    """Run Newton's method from the given start; or from where coordinate descent ended; or else from samples."""
    best = newton.best
    if start is not None:
        newton.descend(*start, WARM_WIDTH * problem.unit)
    elif best.steps:
        newton.descend(*best.point, problem.unit)
    else:
        rough = start_from_samples(problem, _SAMPLES, newton.find_direction, newton.settings)
        best.steps = rough.steps
        newton.descend(rough.weights, rough.duals, rough.width)


def _run_reduced(problem: LinearProblem, newton: Newton, preferences: Preferences) -> None:
    """Run Newton's method on smaller problems that stand for a wide one."""
    best, settings = newton.best, newton.settings

    def solve(part: LinearProblem, start: PrimalDual) -> PrimalDual:
        own = BestSoFar(part, best.steps)
        own.offer(start)
        direction = factored_direction if _newton_plan(part, preferences)[0] else iterated_direction
        with suppress(OutOfTime):
            Newton(part, direction, newton.aim, own, settings).descend(*start, part.unit)
        best.steps = own.steps
        return own.point

    def goes_on() -> bool:
        return best.gap > newton.aim and not settings.limit_reached(best.steps)

    if problem.is_l1:
        solve_on_columns(problem, best.point, solve, best, goes_on)
    else:
        solve_in_row_basis(problem, best.point, solve, best)


def _newton_plan(problem: LinearProblem, preferences: Preferences) -> tuple[bool, float]:
    """Return whether Newton's method should factorise the Hessian, and the work of one of its steps."""
    factored_work = problem.stored.square_work + costs.normal_equations_work(problem.size) + 2 * problem.pass_work
    iterated_work = _ITERATED_PASSES * problem.pass_work
    is_factored = problem.size <= _WIDEST_FACTORED and factored_work <= max(iterated_work, _CHEAP_WORK)
    if preferences.method is not None:
        is_factored = preferences.method == LinearMethod.NEWTON
    return is_factored, factored_work if is_factored else iterated_work


def _passes_allowed(problem: LinearProblem, step_work: float, preferences: Preferences, settings: Settings) -> int:
    """Return the passes that coordinate descent may take. It leaves half of the steps to Newton's method."""
    if not can_descend(problem):
        return 0
    if preferences.method is not None:
        return settings.max_steps if preferences.method == LinearMethod.COORDINATES else 0
    if has_row_basis(problem):
        order = problem.size // problem.design.width * problem.design.count
        step_work = min(step_work, problem.design.count * problem.size * order / costs.FLOPS)
    newton_work = costs.LINEAR_NEWTON_STEPS * step_work
    passes = newton_work / (costs.SWEEP_PASSES * problem.pass_work)
    fewest = _MIN_SWEEPS * {None: 1, True: 1 / _HINT, False: _HINT}[preferences.prefers_descent]
    if passes < fewest or newton_work < _CHEAP_WORK:
        return 0
    return int(min(passes, _MAX_SWEEPS, settings.max_steps // 2))
