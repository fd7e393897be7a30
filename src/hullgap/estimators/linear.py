"""What `LinearSVC` and `LinearSVR` share: their options, their fit, and planes that a user may assign."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from hullgap.arrays import Floats, Ints, Matrix, dense
from hullgap.columns import Columns
from hullgap.errors import require_choice, require_number
from hullgap.estimators import outcomes
from hullgap.estimators.assigned_planes import plane_scores, require_sound_planes
from hullgap.estimators.intercepts import warn_if_intercept_spoils
from hullgap.estimators.options import YES_OR_NO, check_random_state_option, seed_of, solver_settings
from hullgap.estimators.pickling import Estimator
from hullgap.estimators.rows import checked_rows
from hullgap.estimators.sparse_interface import for_the_user
from hullgap.matrices.columns import columns_to_keep
from hullgap.results import Status
from hullgap.solvers.primal.linear.design import Design
from hullgap.solvers.primal.linear.problem import LinearProblem, Point
from hullgap.solvers.primal.linear.schedule import (
    FORCED_LINEAR_METHOD,
    LinearSolution,
    Preferences,
    side_by_side,
    solve_linear,
)
from hullgap.solvers.settings import Settings


class LinearRows(NamedTuple):
    """The training rows that have weight, without their empty columns if they are wide and sparse."""

    X: Matrix
    y: Any  # targets, or places among the classes
    sample_weight: Floats
    columns: Columns

    @classmethod
    def of(cls, X: Matrix, y: Any, sample_weight: Floats) -> "LinearRows":
        if not sample_weight.all():
            kept = np.flatnonzero(sample_weight)
            X, y, sample_weight = X[kept], y[kept], sample_weight[kept]
        columns = columns_to_keep(X)
        return cls(columns.narrowed(X), y, sample_weight, columns)

    def sample(self, rows: Ints) -> "LinearRows":
        """Return these rows, so weighted that they stand for all."""
        weights = self.sample_weight[rows]
        return LinearRows(self.X[rows], self.y[rows], weights * self.sample_weight.sum() / weights.sum(), self.columns)


class LinearMachine(Estimator):
    """An estimator whose scores are ``X @ coef_.T + intercept_``, whatever has been assigned to those."""

    C: float
    tol: float
    dual: bool | str
    fit_intercept: bool
    intercept_scaling: float
    random_state: Any
    verbose: bool | int
    warm_start: bool
    coef_: Any
    intercept_: Any

    def densify(self) -> Self:
        """Make ``coef_`` an array."""
        self._require_fitted()
        self.coef_ = dense(self.coef_)
        return self

    def sparsify(self) -> Self:
        """Make ``coef_`` a sparse matrix, which saves memory if most of it is zero."""
        self._require_fitted()
        self.coef_ = for_the_user(self.coef_)
        return self

    def to_sklearn(self) -> Any:
        """Return scikit-learn's fitted estimator with the same scores, or refuse with the reason that it has none."""
        from hullgap.estimators.conversion import to_sklearn

        return to_sklearn(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_own_parameters(self) -> None:
        """Refuse invalid values of the parameters that choose the loss and the penalty."""
        raise NotImplementedError

    def _problem_count(self) -> int:
        """Return how many problems a fit solves, each apart from the others."""
        return 1

    def _problem(self, index: int, design: Design, rows: LinearRows) -> LinearProblem:
        """Return one of those."""
        raise NotImplementedError

    def _solved(
        self, problem: LinearProblem, start: Point | None, preferences: Preferences, settings: Settings
    ) -> LinearSolution:
        """Return the solution of one."""
        return solve_linear(problem, start, preferences, settings)

    def _set_planes(self, coef: Floats, intercept: Floats) -> None:
        """Keep the planes of all the problems, given with a row for each."""
        raise NotImplementedError

    def _quality(self, scores: Floats, rows: LinearRows) -> float:
        """Return what ``score`` would, for these scores of the training rows."""
        raise NotImplementedError

    def _middle_and_unit(self, rows: LinearRows) -> tuple[float, float]:
        """Return the value about which the scores should lie, and their size."""
        return 0, 1.0

    def _name_of(self, index: int) -> str:
        """Return what a warning calls that problem."""
        return "The fit"

    def _settings(self) -> Settings:
        """Return the solver's settings, after checking every parameter. The clock of ``max_time`` starts here."""
        self._check_own_parameters()
        require_number("C", self.C, above=0)
        require_choice("dual", self.dual, ("auto", *YES_OR_NO))
        require_choice("fit_intercept", self.fit_intercept, YES_OR_NO)
        require_number("intercept_scaling", self.intercept_scaling, above=0)
        check_random_state_option(self.random_state)
        return solver_settings(self)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def _scores(self, X: Any) -> Floats:
        """Return each row's scores, with a column for each plane."""
        self._require_fitted()
        return np.asarray(plane_scores(checked_rows(self, X), self.coef_) + self.intercept_)

    def _fit(self, rows: LinearRows, settings: Settings) -> None:
        preferences = self._preferences()
        self._keep(rows, self._solve(rows, preferences, settings, self._warm_starts(rows)), preferences, settings)

    def _preferences(self) -> Preferences:
        seed = seed_of(self.random_state)
        return Preferences(None if self.dual == "auto" else bool(self.dual), seed, FORCED_LINEAR_METHOD.get())

    @property
    def _constant(self) -> float:
        """The last column of the rows, whose weight gives the intercept."""
        return float(self.intercept_scaling) if self.fit_intercept else 0.0

    def _keep(
        self, rows: LinearRows, solutions: list[LinearSolution], preferences: Preferences, settings: Settings
    ) -> None:
        """Keep the solutions' planes, and say what went wrong. The rows may be a sample that stands for all."""
        coef, intercept = self._planes_of(solutions, rows)
        self._set_planes(np.array([rows.columns.widened_vector(plane) for plane in coef]), intercept)
        self.n_iter_ = max(solution.steps for solution in solutions)
        self.duality_gap_ = np.array([solution.gap for solution in solutions])
        self.fit_status_ = int(any(solution.status != Status.OPTIMAL for solution in solutions))
        self._last_shares = [solution.point.shares for solution in solutions]
        if self.fit_status_:
            worst = int(self.duality_gap_.argmax())
            status, gap = solutions[worst].status, solutions[worst].gap
            outcomes.warn_of_ending(self._name_of(worst), status, gap, self.tol, "lower C")
        elif self.fit_intercept:
            warn_if_intercept_spoils(self, rows, solutions, preferences, settings)
        outcomes.print_summary(self, [solution.status for solution in solutions])

    def _solve(
        self,
        rows: LinearRows,
        preferences: Preferences,
        settings: Settings,
        start_of: Callable[[int, LinearProblem], Point | None] = lambda *_: None,
    ) -> list[LinearSolution]:
        """Return each problem's solution. Its shares, one for each row, are kept only if it may go on."""
        solutions: dict[int, LinearSolution] = {}

        def solve_one(index: int, design: Design, settings: Settings) -> Status:
            problem, earlier = self._problem(index, design, rows), solutions.get(index)
            start = start_of(index, problem) if earlier is None else earlier.point
            solution = self._solved(problem, start, preferences, settings).or_better(earlier)
            may_go_on = self.warm_start or solution.status == Status.OUT_OF_TIME
            shares = solution.point.shares if may_go_on else np.zeros(0)
            solutions[index] = solution._replace(point=Point(solution.point.weights, shares))
            return solution.status

        side_by_side(solve_one, self._problem_count(), Design(rows.X, self._constant, settings.team), settings)
        return [solutions[index] for index in sorted(solutions)]

    def _planes_of(self, solutions: list[LinearSolution], rows: LinearRows) -> tuple[Floats, Floats]:
        """Return the planes' normals on the kept columns, and their intercepts."""
        planes = np.vstack([solution.point.weights.reshape(rows.X.shape[1] + 1, -1).T for solution in solutions])
        return planes[:, :-1], planes[:, -1] * self.intercept_scaling

    def _warm_starts(self, rows: LinearRows) -> Callable[[int, LinearProblem], Point | None]:
        """Return a function that gives a problem its start from the present planes, if that is wanted and they fit."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return lambda *_: None
        coef = np.atleast_2d(dense(self.coef_))
        intercept = np.broadcast_to(self.intercept_, len(coef)) * self.fit_intercept / self.intercept_scaling
        count = self._problem_count()
        if coef.shape[1] != rows.columns.width or len(coef) % count:
            return lambda *_: None
        planes = np.column_stack([rows.columns.narrowed(coef), intercept]).reshape(count, -1, rows.X.shape[1] + 1)
        last_shares = getattr(self, "_last_shares", [])

        def start_of(index: int, problem: LinearProblem) -> Point | None:
            return problem.start_from(planes[index], last_shares[index] if len(last_shares) == count else None)

        return start_of

    def _store(self, state: dict[str, Any]) -> None:
        state.pop("_last_shares", None)

    def _restore(self, version: int) -> None:
        require_sound_planes(self.__dict__, isinstance(self, ClassifierMixin))
