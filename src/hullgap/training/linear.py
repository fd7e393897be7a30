"""`LinearTrainer`: LIBLINEAR's objectives, on the weights of the columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import Array, dense
from hullgap.caching import cached_property
from hullgap.errors import YES_OR_NO, require_choice, require_number
from hullgap.models.fit import Fit
from hullgap.results import Status
from hullgap.solvers.primal.linear.design import DesignMatrix
from hullgap.solvers.primal.linear.joint_loss import JointProblem
from hullgap.solvers.primal.linear.moved_targets import solve_with_targets_in_reach
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem, PrimalDual
from hullgap.solvers.primal.linear.row_loss import PlaneProblem
from hullgap.solvers.primal.linear.schedule import (
    FORCED_LINEAR_METHOD,
    LinearSolution,
    Preferences,
    passes_together,
    side_by_side,
    solve_linear,
)
from hullgap.solvers.primal.linear.together import Together
from hullgap.solvers.settings import Settings
from hullgap.training.endings import endings_of
from hullgap.training.intercepts import ROUGH_TOL, SolvedPlanes, intercept_advice
from hullgap.training.labels import TooFewClasses
from hullgap.training.linear_rows import LinearRows
from hullgap.training.rows import Inputs, MergedRows, Rows
from hullgap.training.seeds import seed_of
from hullgap.training.solved import Outcomes, Solved, Start
from hullgap.training.tasks.base import LossPosing, Task

StartOf = Callable[[int, LinearProblem], PrimalDual | None]
"""Takes a machine's index and its problem, and returns its start."""

# The defaults of tol and max_iter. With looser ones, the result depends visibly on the start.
_LOOSEST_WARM_TOL = 1e-4
_MIN_WARM_STEPS = 1000


@dataclass(frozen=True)
class PreparedLinear:
    inputs: Inputs
    given: Rows
    lone_class: int | None = None  # if only one class has weight, its index

    @cached_property
    def linear_rows(self) -> LinearRows:
        return LinearRows.of(self.given)

    @cached_property
    def rows(self) -> MergedRows:
        return MergedRows.unmerged(self.given)


@dataclass(frozen=True)
class LinearTrainer:
    """The intercept is the weight of a constant column, and is penalised like any other."""

    is_l1: bool
    is_squared: bool
    is_joint: bool  # Crammer and Singer's one problem for all classes
    fit_intercept: bool
    intercept_scaling: float
    dual: bool | str
    random_state: Any
    keeps_duals: bool  # for a later warm start

    kernel = None
    reads_any_type = False

    def check(self, task: Any) -> None:
        require_number("C", task.C, above=0)
        require_choice("dual", self.dual, ("auto", *YES_OR_NO))
        require_choice("fit_intercept", self.fit_intercept, YES_OR_NO)
        require_number("intercept_scaling", self.intercept_scaling, above=0)

    def prepare(self, task: Task, inputs: Inputs, settings: Settings) -> PreparedLinear:
        try:
            return PreparedLinear(inputs, task.encode(inputs))
        except TooFewClasses as error:
            if not np.count_nonzero(error.present) == 1 < len(error.classes):
                raise
            no_rows = Rows(inputs.X, np.zeros(0), np.zeros(0), error.classes)
            return PreparedLinear(inputs, no_rows, int(error.present.argmax()))

    def solve(self, task: Task, prepared: PreparedLinear, settings: Settings, start: Start | None) -> Solved:
        classes = prepared.given.classes
        if prepared.lone_class is not None:
            assert classes is not None
            return Solved(self._constant_fit(classes, prepared.lone_class, prepared.given.X.shape[1]), Outcomes())
        rows, preferences = prepared.linear_rows, self._preferences()
        start_of = self._starts(start, rows, settings)
        solutions = self._solve_all(task, prepared, preferences, settings, start_of)
        planes, outcomes = self._planes_of(solutions, rows), Outcomes.of(solutions)

        def solve_roughly(sample: LinearRows) -> SolvedPlanes:
            rough = replace(settings, tol=ROUGH_TOL, watch=None)
            return self._planes_of(self.solve_rows(task, sample, preferences, rough, None), sample)

        def name_of(machine: int, _: int) -> str:
            if classes is None or len(solutions) == 1:
                return "The fit"
            return f"The fit of class {classes.tolist()[machine]!r} against the rest"

        advice = partial(intercept_advice, rows, planes, solve_roughly, self.intercept_scaling, self.is_l1)
        return Solved(
            self._fit_of(planes, solutions, outcomes, rows, classes),
            outcomes,
            endings=endings_of(outcomes, name_of, settings.tol, "lower C"),
            advice=(advice,) if self.fit_intercept and outcomes.are_optimal else (),
            depends_on_start=start_of is not None and not outcomes.are_optimal,
        )

    def _solve_all(
        self, task: Task, prepared: Any, preferences: Preferences, settings: Settings, start_of: StartOf | None
    ) -> list[LinearSolution]:
        """Return each machine's solution on all the prepared rows."""
        return self.solve_rows(task, prepared.linear_rows, preferences, settings, start_of)

    def solve_rows(
        self, task: Task, rows: LinearRows, preferences: Preferences, settings: Settings, start_of: StartOf | None
    ) -> list[LinearSolution]:
        """Return each machine's solution. Its dual variables are kept only if a later solve may start from them."""
        posings = task.linear_machines(rows.y, rows.class_weight, self.is_joint)
        solutions: dict[int, LinearSolution] = {}
        descended: dict[int, int] = {}  # the passes of each class that was trained together with the others

        def keep(index: int, solution: LinearSolution, may_go_on: bool) -> None:
            duals = solution.point.duals if may_go_on or self.keeps_duals else np.zeros(0)
            solutions[index] = solution._replace(point=PrimalDual(solution.point.weights, duals))

        def finish_together(index: int, best: BestSoFar) -> None:
            solution = LinearSolution.of(best, settings)
            keep(index, solution, may_go_on=solution.status != Status.OPTIMAL)
            descended[index] = solution.steps

        def solve_one(index: int, design: DesignMatrix, settings: Settings) -> Status:
            earlier = solutions.get(index)
            if earlier and earlier.status == Status.OPTIMAL:
                return earlier.status
            if earlier and (limit := settings.limit_reached(descended.get(index, 0))):
                solutions[index] = earlier._replace(status=limit)
                return limit
            problem = self.problem(posings[index], design, rows)
            start = earlier.point if earlier else start_of(index, problem) if start_of else None
            if rows.has_targets:
                solution = solve_with_targets_in_reach(problem, start, preferences, settings)  # type: ignore[arg-type]
            else:
                solution = solve_linear(problem, start, preferences, settings, descended.get(index, 0))
            solution = solution.or_better(earlier)
            keep(index, solution, may_go_on=solution.status == Status.OUT_OF_TIME)
            return solution.status

        design = DesignMatrix(rows.X, self.constant, settings.team)
        on_one_thread = design.with_team(settings.team.part())

        def pose(index: int) -> Any:
            return self.problem(posings[index], on_one_thread, rows)

        if len(posings) > 1 and (passes := passes_together(pose(0), len(posings), preferences, settings)):
            Together(design, pose, start_of, finish_together, passes, preferences.seed).run(len(posings), settings)
        side_by_side(solve_one, len(posings), design, settings)
        return [solutions[index] for index in sorted(solutions)]

    def problem(self, posing: LossPosing, design: DesignMatrix, rows: LinearRows) -> LinearProblem:
        """Return one machine's problem on those rows, whose matrix is ``design``."""
        caps, targets, signs, epsilon, unit = posing.row_loss(rows.y, rows.sample_weight)
        if self.is_joint:
            return JointProblem(design, caps, is_l1=False, unit=unit, labels=rows.y, class_count=len(rows.class_weight))
        return PlaneProblem(design, caps, self.is_l1, unit, targets, signs, epsilon, self.is_squared)

    @property
    def constant(self) -> float:
        """The last column of the rows, whose weight gives the intercept."""
        return float(self.intercept_scaling) if self.fit_intercept else 0.0

    def _preferences(self) -> Preferences:
        prefers_descent = None if self.dual == "auto" else bool(self.dual)
        return Preferences(prefers_descent, seed_of(self.random_state), FORCED_LINEAR_METHOD.get())

    def _machine_count(self, class_count: int) -> int:
        return 1 if self.is_joint or class_count <= 2 else class_count

    def _starts(self, start: Start | None, rows: LinearRows, settings: Settings) -> StartOf | None:
        """Return the function that starts each machine from the earlier planes, or None if they are of no use."""
        if start is None:
            return None
        may_end_early = settings.tol > _LOOSEST_WARM_TOL or settings.max_steps < _MIN_WARM_STEPS
        if start.is_in_search and (may_end_early or self.is_l1):  # the 1-norm can have many optima
            return None
        coef, count = np.atleast_2d(dense(start.fit.coef)), self._machine_count(len(rows.class_weight))
        if coef.shape[1] != rows.columns.width or len(coef) % count:
            return None
        intercept = np.broadcast_to(start.fit.intercept, len(coef)) * self.fit_intercept / self.intercept_scaling
        planes = np.column_stack([rows.columns.narrowed(coef), intercept]).reshape(count, -1, rows.X.shape[1] + 1)
        duals = start.fit.row_duals or []
        return lambda index, problem: problem.start_from(planes[index], duals[index] if len(duals) == count else None)

    def _planes_of(self, solutions: Sequence[LinearSolution], rows: LinearRows) -> SolvedPlanes:
        planes = np.vstack([solution.point.weights.reshape(rows.X.shape[1] + 1, -1).T for solution in solutions])
        objective = sum(solution.objective for solution in solutions)
        return SolvedPlanes(planes[:, :-1], planes[:, -1] * self.intercept_scaling, objective)

    def _fit_of(
        self,
        planes: SolvedPlanes,
        solutions: Sequence[LinearSolution],
        outcomes: Outcomes,
        rows: LinearRows,
        classes: Array | None,
    ) -> Fit:
        """Return the `Fit`, with the planes in scikit-learn's layout."""
        coef, intercept = np.array([rows.columns.widened_vector(plane) for plane in planes.coef]), planes.intercept
        if len(coef) == 2:  # Crammer and Singer's, of which only the difference counts
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        return Fit(
            coef=coef[0] if classes is None else coef,
            intercept=intercept if self.fit_intercept else 0.0,
            classes=classes,
            duality_gap=outcomes.gaps,
            n_iter=int(outcomes.steps.max()),
            fit_status=int(not outcomes.are_optimal),
            row_duals=[solution.point.duals for solution in solutions],
        )

    def _constant_fit(self, classes: Array, place: int, width: int) -> Fit:
        """Return a fit that always predicts that class. Bagging needs one when its sample has only one class."""
        signs = np.where(np.arange(len(classes)) == place, 1.0, -1.0)
        intercept = signs[1:] if len(classes) == 2 else signs
        return Fit(
            coef=np.zeros((len(intercept), width)),
            intercept=intercept,
            classes=classes,
            duality_gap=np.full(self._machine_count(len(classes)), np.nan),
            n_iter=0,
            fit_status=0,
        )
