"""`LinearSVR`, the drop-in for scikit-learn's."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from hullgap.arrays import Floats, as_targets, as_weights, on_host
from hullgap.docstrings import documented
from hullgap.errors import require_choice, require_number
from hullgap.estimators.base import same_kind
from hullgap.estimators.linear import LinearMachine, LinearRows
from hullgap.estimators.nearly_constant import warn_if_nearly_constant
from hullgap.estimators.options import fitting
from hullgap.estimators.rows import checked_rows_and_y
from hullgap.estimators.targets import middle_of, unit_of, warn_if_inside_tube
from hullgap.exports import exported_from
from hullgap.solvers.primal.linear.design import Design
from hullgap.solvers.primal.linear.moved_targets import solve_with_targets_in_reach
from hullgap.solvers.primal.linear.problem import LinearProblem, Point
from hullgap.solvers.primal.linear.row_loss import PlaneProblem
from hullgap.solvers.primal.linear.schedule import LinearSolution, Preferences
from hullgap.solvers.settings import Settings

_LOSSES = ("epsilon_insensitive", "squared_epsilon_insensitive")


@exported_from("hullgap")
@documented
class LinearSVR(RegressorMixin, LinearMachine):  # type: ignore[misc]
    """Linear regression with LIBLINEAR's objective, in which the intercept is penalised like any weight.

    A drop-in for ``sklearn.svm.LinearSVR``.

    Parameters
    ----------
    epsilon
    tol : float
        The relative duality gap at which a fit ends.
    C
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive"
        Whether an error beyond the tube costs its size, or the square of that.
    fit_intercept, intercept_scaling, dual, verbose
    random_state : int, RandomState or None
        Seeds the order of coordinate descent. None always gives the same.
    max_iter : int
        The most Newton steps and passes over the rows, for each plane.
    n_threads, max_time, warm_start

    Attributes
    ----------
    coef_, intercept_, duality_gap_, fit_status_, n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> model = hullgap.LinearSVR(C=100).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[10]]).round().tolist()
    [21.0]
    """

    epsilon: float
    loss: str

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        with fitting(self) as settings:
            X, y = checked_rows_and_y(self, X, y)
            sample_weight = as_weights(sample_weight, len(y), "sample_weight")
            rows = LinearRows.of(X, as_targets(y), sample_weight)
            self._fit(rows, settings)
            warn_if_inside_tube(rows.y, self.epsilon)
            if not self.fit_status_:
                kept = np.flatnonzero(sample_weight)
                warn_if_nearly_constant(self, X, kept, rows.y, rows.sample_weight.mean())
        return self

    @same_kind
    def predict(self, X: Any) -> Floats:
        """Return the predicted target of each row."""
        return self._scores(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the targets' variance that the predictions explain."""
        return float(super().score(on_host(X), on_host(y), on_host(sample_weight)))

    def _check_own_parameters(self) -> None:
        require_number("epsilon", self.epsilon, least=0)
        require_choice("loss", self.loss, _LOSSES)

    def _problem(self, index: int, design: Design, rows: LinearRows) -> LinearProblem:
        return PlaneProblem(
            design,
            self.C * rows.sample_weight,
            is_l1=False,
            unit=unit_of(rows.y, math.inf),
            targets=rows.y,
            signs=np.zeros(design.count),
            epsilon=float(self.epsilon),
            is_squared=self.loss == "squared_epsilon_insensitive",
        )

    def _solved(
        self, problem: LinearProblem, start: Point | None, preferences: Preferences, settings: Settings
    ) -> LinearSolution:
        assert isinstance(problem, PlaneProblem)
        return solve_with_targets_in_reach(problem, start, preferences, settings)

    def _set_planes(self, coef: Floats, intercept: Floats) -> None:
        self.coef_ = coef[0]
        self.intercept_ = intercept if self.fit_intercept else 0.0

    def _middle_and_unit(self, rows: LinearRows) -> tuple[float, float]:
        return middle_of(rows.y), unit_of(rows.y, math.inf)

    def _quality(self, scores: Floats, rows: LinearRows) -> float:
        weights = rows.sample_weight
        variance = np.average((rows.y - np.average(rows.y, weights=weights)) ** 2, weights=weights)
        return float(1 - np.average((rows.y - scores[:, 0]) ** 2, weights=weights) / variance) if variance else 0.0
