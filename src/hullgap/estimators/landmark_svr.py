"""`LandmarkSVR`: `SVR` on the span of a few rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from hullgap.arrays import Floats, Ints, Matrix, as_targets, as_weights, on_host
from hullgap.docstrings import documented
from hullgap.errors import require_number
from hullgap.estimators import outcomes
from hullgap.estimators.base import MOST_ITERATIONS, StoredShapes, same_kind
from hullgap.estimators.exact_or_landmarks import Choose, ExactOffer, finer, needs_features
from hullgap.estimators.far_targets import has_far_targets, reached, solve_with_far_targets
from hullgap.estimators.landmark import LandmarkMachine, model_on
from hullgap.estimators.nearly_constant import warn_if_nearly_constant
from hullgap.estimators.options import fitting
from hullgap.estimators.rows import checked_rows_and_y
from hullgap.estimators.single import model_of_machine
from hullgap.estimators.span_posing import SpanRows, TubePosing, solve_each
from hullgap.estimators.svr import SVR
from hullgap.estimators.targets import middle_of, unit_of, warn_if_inside_tube
from hullgap.exports import exported_from
from hullgap.models.landmarks import is_on_landmarks
from hullgap.models.model import Model
from hullgap.results import Status
from hullgap.solvers.dual.formulations import tube
from hullgap.solvers.primal.landmarks.choice import Goal, Landmarks
from hullgap.solvers.primal.landmarks.schedule import FEW_ROWS
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings

_SHARED_WITH_SVR = ("C", "epsilon", "kernel", "degree", "gamma", "coef0")


@exported_from("hullgap")
@documented
class LandmarkSVR(RegressorMixin, LandmarkMachine):  # type: ignore[misc]
    """The objective of `SVR`, with ``w`` kept in the span of ``n_landmarks`` rows. Its time is linear in the rows.

    The rows may be sparse, of any numeric type, or memory-mapped.

    Parameters
    ----------
    C, epsilon
    kernel : str or Kernel
        "linear", "poly" or "rbf"; or a definite, built-in one of `hullgap.kernels`.
    degree, gamma, coef0, n_landmarks
    tol : float
        The relative duality gap at which a fit ends.
    cache_size, verbose, max_iter
    random_state : int, RandomState or None
        Seeds the choice of landmarks, and the folds of any probabilities. None always gives the same.
    device, n_threads, max_time

    Attributes
    ----------
    support_ : array
        The positions of the landmarks among the training rows; after an exact fit, those of its support vectors.
    support_vectors_
    dual_coef_ : array
        A line of coefficients on them for each machine.
    duality_gap_ : array
        For each machine, how far its objective can be above the least value *on the landmarks' span*, relative to it.
    missed_share_, intercept_, fit_status_, n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = hullgap.LandmarkSVR(n_landmarks=20).fit(X[:, :3], X[:, 3])
    >>> model.score(X[:, :3], X[:, 3]) > 0.9
    True
    """

    epsilon: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_landmarks: int | str = "auto",
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        random_state: Any = None,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        with fitting(self) as settings:
            X, y = checked_rows_and_y(self, X, y, keeps_type=True)
            targets, sample_weight = as_targets(y), as_weights(sample_weight, len(y), "sample_weight")
            labels = _labels_of(targets)
            kernel, merged = self._kernel_and_rows(X, labels, sample_weight, labels.max() + 1)
            own_targets, mean_weight = targets[merged.rows], merged.weights.mean()
            posing = self._posing(own_targets)
            goal, one_label = self._goal(mean_weight, posing.unit), np.zeros(len(own_targets), np.int64)
            choose = partial(self._landmarks_among, kernel, X, merged.rows, one_label, goal, settings)
            if self._may_be_exact(X):
                landmarks = self._fit_exactly_if_cheaper(X, targets, sample_weight, choose, goal, settings)
            else:
                landmarks = choose(self._most_landmarks)
            if landmarks is not None:
                rows = SpanRows.of(landmarks.span, X, merged.rows, own_targets, merged.weights)
                self._fit_on(landmarks, rows, posing, settings)
            self._keep_background(X, merged)
            warn_if_inside_tube(own_targets, self.epsilon)
            if not self.fit_status_:
                warn_if_nearly_constant(self, X, merged.rows, own_targets, mean_weight)
        return self

    @same_kind
    def predict(self, X: Any) -> Floats:
        """Return the predicted target of each row."""
        return self._from_scores(X, lambda scores: scores[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the targets' variance that the predictions explain."""
        return float(super().score(on_host(X), on_host(y), on_host(sample_weight)))

    def _check_own_parameters(self) -> None:
        require_number("epsilon", self.epsilon, least=0)

    def _posing(self, targets: Floats) -> TubePosing:
        """Return the problem of targets like these, with the least and the greatest among them.

        If a constant has them all in its tube, the solver starts at that one: no gap could be relative to its zero.
        """
        fits_in_tube = np.ptp(targets) <= 2 * self.epsilon
        middle = float(targets.min() + np.ptp(targets) / 2) if fits_in_tube else middle_of(targets)
        return TubePosing(float(self.C), float(self.epsilon), middle, unit_of(targets, math.inf))

    def _fit_exactly_if_cheaper(
        self,
        X: Matrix,
        targets: Floats,
        sample_weight: Floats,
        choose: Choose,
        goal: Goal,
        settings: Settings,
    ) -> Landmarks | None:
        """Fit the exact model; or if the landmarks that ``choose`` gives are forecast to be cheaper, return those."""
        exact = SVR(**{name: getattr(self, name) for name in _SHARED_WITH_SVR})
        prepared = exact._prepared(settings, X, targets, sample_weight)
        posing, weights = self._posing(prepared.targets), prepared.data.merged.weights
        problem = tube(prepared.targets - posing.middle, posing.C * weights, posing.epsilon, posing.unit)
        offer = ExactOffer(prepared.matrix, problem, np.array([len(weights)]))
        if (landmarks := offer.landmarks_instead(choose, goal, settings)) is not None:
            return landmarks

        settings = replace(settings, forewarn=None)
        machine = exact._machine(prepared, settings, None)
        steps, status = machine.solution.steps, machine.solution.status
        if status == Status.OPTIMAL and machine.solution.gap > self.tol:
            machine = exact._machine(prepared, finer(settings), machine.dual_coef)
            steps += machine.solution.steps
            status = Status.OPTIMAL if machine.solution.gap <= self.tol else machine.solution.status
        is_swamped = status == Status.STALLED and has_far_targets(posing, prepared.targets)  # which landmarks move in
        if is_swamped or needs_features(prepared, [status]):
            return choose(self._most_landmarks)
        self.missed_share_ = 0.0
        self._keep_model(X, model_of_machine(prepared, machine), machine.solution.gap, steps, status)
        outcomes.print_summary(self, [status])
        return None

    def _fit_on(self, landmarks: Landmarks, rows: SpanRows, posing: TubePosing, settings: Settings) -> None:
        def solve(posing: TubePosing, settings: Settings) -> LinearSolution:
            return solve_each([posing], landmarks, rows, settings)[0]

        def count_reached(posing: TubePosing, weights: Floats) -> int:
            problem = posing(landmarks, rows, replace(settings, deadline=math.inf))
            return reached(posing, problem.targets, problem.residuals(weights))

        solution = solve_with_far_targets(posing, rows.y, solve, count_reached, settings)
        self._keep(rows.X, landmarks, posing, solution)
        self._report(landmarks, [solution], rows.weights.mean(), posing.unit)

    def _keep(self, X: Any, landmarks: Landmarks, posing: TubePosing, solution: LinearSolution) -> None:
        """Keep the model of a fit on the landmarks' span."""
        model = model_on(landmarks, [solution], posing.middle)
        self._keep_model(X, model, solution.gap, solution.steps, solution.status)

    def _keep_model(self, X: Any, model: Model, gap: float, steps: int, status: Status) -> None:
        """Keep the model of a fit on ``X``, and warn if it is unfinished."""
        self._set_model(X, model, np.array([gap]), np.array([float(self.C)]))
        self._half_width = float(self.epsilon)
        self.n_iter_ = min(steps, MOST_ITERATIONS)
        self.fit_status_ = int(status != Status.OPTIMAL)
        if self.fit_status_:
            outcomes.warn_of_ending("The fit", status, gap, self.tol, "lower C")

    def _stored_shapes(self) -> StoredShapes:
        return super()._stored_shapes() | {"n_iter_": (int, ()), "_half_width": (float, ())}

    def _set_stored(self, model: Model, stored: Callable[[str], Any]) -> None:
        if not is_on_landmarks(model, 1):
            raise ValueError("it has more than one machine")
        super()._set_stored(model, stored)


def _labels_of(targets: Floats) -> Ints:
    """Return labels that tell few targets apart. Many rows keep their order, in which a disk reads them fastest."""
    if len(targets) > FEW_ROWS:
        return np.zeros(len(targets), np.int64)
    return np.unique(targets, return_inverse=True)[1]
