"""Which methods a linear problem gets, and for how long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap import costs
from hullgap.arrays import EPSILON, Floats
from hullgap.native.threads import OutOfTime, single_threaded_blas
from hullgap.results import Status
from hullgap.solvers.primal.linear import together
from hullgap.solvers.primal.linear.descent import Effort, can_descend, descend_by_coordinates
from hullgap.solvers.primal.linear.design import DesignMatrix
from hullgap.solvers.primal.linear.directions import factored_direction, iterated_direction
from hullgap.solvers.primal.linear.interior import solve_by_interior_points
from hullgap.solvers.primal.linear.newton import Newton
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem, PrimalDual
from hullgap.solvers.primal.linear.reduction import has_quick_basis, has_row_basis, solve_in_row_basis, solve_on_columns
from hullgap.solvers.primal.linear.row_basis import ExactBasis, QuickBasis
from hullgap.solvers.primal.linear.row_loss import PlaneProblem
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
_LAST_KINKED_DIGITS = 1e-12  # at a kink the gap grows as the rounding of a score, and not as its square
_MIN_SMOOTH_SWEEPS = 100  # in place of the few Newton steps of a smooth problem
_NEARLY_SOLVED = 1e-4  # a gap; and the width, in units, of a smoothing that keeps what such a point has found
_FEW_ROWS_PER_COLUMN = 4  # below which a problem under the 1-norm is nearly a linear programme
_STRETCH = 1e-11  # of a plane's length; it adds at most twice that to the gap
_MUCH_WIDER = 2  # columns for each row, from which a basis saves more than it costs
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
    if count < together.MIN_CLASSES or problem.is_l1 or sp.issparse(problem.stored.X) or has_quick_basis(problem):
        return 0
    passes = _passes_allowed(problem, preferences, settings)
    return passes if passes >= together.MIN_PASSES else 0


def solve_linear(
    problem: LinearProblem, start: PrimalDual | None, preferences: Preferences, settings: Settings, descended: int = 0
) -> LinearSolution:
    """Return the solution. ``descended`` is the passes of a coordinate descent that has already led to the start."""
    best = BestSoFar(problem, descended)
    step_work = _newton_plan(problem, preferences)[1]
    # The weights' error goes as the root of the gap, and Newton's last steps are its cheapest.
    aim = min(settings.tol, max(settings.tol**2 if step_work > _POLISHED_WORK else 0.0, _LAST_DIGITS))
    with np.errstate(all="ignore"), suppress(OutOfTime, np.linalg.LinAlgError):  # `best` ignores a point that overflows
        if start is not None:
            best.offer(start)
        _Schedule(problem, preferences, aim, best, settings).run(start, may_descend=not descended)
        _clear_the_hinge(problem, best, settings.tol)
    return LinearSolution.of(best, settings)


def _clear_the_hinge(problem: LinearProblem, best: BestSoFar, tol: float) -> None:
    """Lengthen the plane a little, if C times the rounding of the scores on its margin would show in the objective."""
    is_hinge = isinstance(problem, PlaneProblem) and problem.has_kinks and problem.signs.all()
    if is_hinge and EPSILON * problem.caps.sum() > _STRETCH * best.objective and tol > 4 * _STRETCH:
        best.take_weights((1 + _STRETCH) * best.point.weights)


@dataclass(frozen=True)
class _Schedule:
    """Improves ``best`` by one method after another, until its gap is at most ``aim``."""

    problem: LinearProblem
    preferences: Preferences
    aim: float
    best: BestSoFar
    settings: Settings

    def run(self, start: PrimalDual | None, may_descend: bool) -> None:
        problem, best, method = self.problem, self.best, self.preferences.method
        if method is None and has_quick_basis(problem):
            if self._goes_on():
                solve_in_row_basis(problem, QuickBasis(problem.stored), self._solve_part, best)
            if best.gap <= max(self.aim, self.settings.tol**2):
                return
            may_descend &= best.gap > self.settings.tol
        if may_descend and self._descends_far_enough(start):
            return
        if method != LinearMethod.COORDINATES and self._goes_on():
            self._by_second_order(start if may_descend else None)

    def _goes_on(self) -> bool:
        return self.best.gap > self.aim and not self.settings.limit_reached(self.best.steps)

    def _descends_far_enough(self, start: PrimalDual | None) -> bool:
        """Give coordinate descent as much work as the other methods would take, if that is enough to be of use."""
        problem, preferences, settings = self.problem, self.preferences, self.settings
        left = settings.after(self.best.steps)
        effort = Effort(settings.tol, _passes_allowed(problem, preferences, left), preferences.seed)
        if cheap_passes := _cheap_passes(problem, preferences, left):
            least_gap = min(settings.tol, _LAST_KINKED_DIGITS) if problem.has_kinks else 0.0
            effort = Effort(max(self.aim, least_gap), cheap_passes, preferences.seed)
        if effort.passes and self.best.gap > self.aim:
            descend_by_coordinates(problem, start or problem.origin(), effort, self.best, settings)
        return bool(effort.passes) and self.best.gap <= effort.aim

    def _by_second_order(self, start: PrimalDual | None) -> None:
        problem, best = self.problem, self.best
        is_factored = _newton_plan(problem, self.preferences)[0]
        if self.preferences.method is None:
            if problem.is_l1 and (not is_factored or _has_few_rows(problem)):
                if self._by_interior_points():
                    return
                if not is_factored:
                    solve_on_columns(problem, self._by_newton_on_part, best, self._goes_on)
                    return
            elif has_row_basis(problem) and (
                not is_factored or _MUCH_WIDER * problem.design.count <= problem.design.width
            ):
                solve_in_row_basis(problem, ExactBasis(problem.stored), self._by_newton_on_part, best)
                return
        _run_newton(problem, self._newton(), start)

    def _newton(self) -> Newton:
        is_factored = _newton_plan(self.problem, self.preferences)[0]
        direction = factored_direction if is_factored else iterated_direction
        return Newton(self.problem, direction, self.aim, self.best, self.settings)

    @contextmanager
    def _on_part(self, part: LinearProblem, start: PrimalDual) -> Iterator["_Schedule"]:
        """Yield the schedule of a smaller problem that stands for this one. Its steps count as ours."""
        own = replace(self, problem=part, best=BestSoFar(part, self.best.steps))
        own.best.offer(start)
        with suppress(OutOfTime, np.linalg.LinAlgError):
            yield own
        self.best.steps = own.best.steps

    def _solve_part(self, part: LinearProblem, start: PrimalDual) -> PrimalDual:
        with self._on_part(part, start) as own:
            own.run(start if start.weights.any() else None, may_descend=True)
        return own.best.point

    def _by_newton_on_part(self, part: LinearProblem, start: PrimalDual) -> PrimalDual:
        with self._on_part(part, start) as own:
            own._newton().descend(*start, part.unit)
        return own.best.point

    def _by_interior_points(self) -> bool:
        """Solve on working sets of the columns, and return whether that ended the fit.

        If a set is too wide, or rounding stops it, its point is dropped. Newton's method does badly from there.
        """
        has_failed = False

        def solve(part: LinearProblem, start: PrimalDual) -> PrimalDual:
            nonlocal has_failed
            assert isinstance(part, PlaneProblem)
            with trial._on_part(part, start) as own:
                if _newton_plan(part, self.preferences)[0]:
                    solve_by_interior_points(part, self.aim, own.best, self.settings)
            has_failed = own.best.gap > self.settings.tol
            return own.best.point

        trial = replace(self, best=copy(self.best))
        try:
            solve_on_columns(self.problem, solve, trial.best, lambda: trial._goes_on() and not has_failed)
        finally:
            self.best.steps = trial.best.steps
            has_ended = trial.best.gap <= self.settings.tol or bool(self.settings.limit_reached(trial.best.steps))
            if has_ended:
                vars(self.best).update(vars(trial.best))
        return has_ended


def _run_newton(problem: LinearProblem, newton: Newton, start: PrimalDual | None) -> None:
    """Run Newton's method from where an earlier method ended; or from the given start; or else from samples."""
    best = newton.best
    if best.steps and best.gap <= _NEARLY_SOLVED:
        newton.descend(*best.point, _NEARLY_SOLVED * problem.unit)
    elif start is not None:
        newton.descend(*start, WARM_WIDTH * problem.unit)
    elif best.steps:
        newton.descend(*best.point, problem.unit)
    else:
        rough = start_from_samples(problem, _SAMPLES, newton.find_direction, newton.settings)
        best.steps = rough.steps
        newton.descend(rough.weights, rough.duals, rough.width)


def _has_few_rows(problem: LinearProblem) -> bool:
    return problem.design.count < _FEW_ROWS_PER_COLUMN * problem.design.width


def _newton_plan(problem: LinearProblem, preferences: Preferences) -> tuple[bool, float]:
    """Return whether Newton's method should factorise the Hessian, and the work of one of its steps."""
    factored_work = problem.stored.square_work + costs.normal_equations_work(problem.size) + 2 * problem.pass_work
    iterated_work = _ITERATED_PASSES * problem.pass_work
    is_factored = problem.size <= _WIDEST_FACTORED and factored_work <= max(iterated_work, _CHEAP_WORK)
    if preferences.method is not None:
        is_factored = preferences.method == LinearMethod.NEWTON
    return is_factored, factored_work if is_factored else iterated_work


def _passes_allowed(problem: LinearProblem, preferences: Preferences, settings: Settings) -> int:
    """Return the passes that coordinate descent may take. It leaves half of the steps to Newton's method."""
    if not can_descend(problem):
        return 0
    if preferences.method is not None:
        return settings.max_steps if preferences.method == LinearMethod.COORDINATES else 0
    if problem.is_l1 and not sp.issparse(problem.stored.X) and _has_few_rows(problem):
        return 0  # a sweep reads every column, and working sets only a few
    step_work = _newton_plan(problem, preferences)[1]
    if has_row_basis(problem):
        order = problem.size // problem.design.width * problem.design.count
        step_work = min(step_work, problem.design.count * problem.size * order / costs.FLOPS)
    newton_work = costs.LINEAR_NEWTON_STEPS * step_work
    passes = newton_work / (costs.SWEEP_PASSES * problem.pass_work)
    fewest = _MIN_SWEEPS * {None: 1, True: 1 / _HINT, False: _HINT}[preferences.prefers_descent]
    if passes < fewest or newton_work < _CHEAP_WORK:
        return 0
    return int(min(passes, _MAX_SWEEPS, settings.max_steps // 2))


def _cheap_passes(problem: LinearProblem, preferences: Preferences, settings: Settings) -> int:
    """Return the passes that cost no more than the Python of Newton's steps would, if they are enough to be of use.

    A descent that ends within them has the last digits too. It never takes steps that Newton's method may need.
    """
    if preferences.method is not None or problem.is_l1:
        return 0
    steps = costs.KINKED_NEWTON_STEPS if problem.has_kinks else costs.SMOOTH_NEWTON_STEPS
    step_work = costs.LINEAR_STEP_BASE_WORK + _newton_plan(problem, preferences)[1]
    if step_work * costs.LINEAR_NEWTON_STEPS > _CHEAP_WORK:
        return 0
    passes = min(steps * step_work / (costs.SWEEP_PASSES * problem.pass_work), settings.max_steps - _MAX_SWEEPS)
    return int(passes) if passes >= (_MIN_SWEEPS if problem.has_kinks else _MIN_SMOOTH_SWEEPS) else 0
