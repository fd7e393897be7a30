"""`LandmarkSVR`: `SVR` on the span of a few rows."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from hullgap.arrays import Floats, Ints, as_targets, as_weights, on_host
from hullgap.docstrings import documented
from hullgap.errors import require_number
from hullgap.estimators import outcomes
from hullgap.estimators.base import MOST_ITERATIONS, StoredShapes, same_kind
from hullgap.estimators.landmark import LandmarkMachine, model_on
from hullgap.estimators.options import fitting
from hullgap.estimators.pickling import exported_from
from hullgap.estimators.rows import checked_rows_and_y
from hullgap.estimators.span_posing import SpanRows, TubePosing, solve_each
from hullgap.estimators.targets import middle_of, unit_of, warn_if_inside_tube
from hullgap.models.landmarks import is_on_landmarks
from hullgap.models.model import Model
from hullgap.results import Status
from hullgap.solvers.landmarks.choice import Landmarks
from hullgap.solvers.landmarks.schedule import FEW_ROWS
from hullgap.solvers.linear.schedule import LinearSolution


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
        The positions of the landmarks among the training rows.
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
        n_landmarks: int = 1024,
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
            rows = SpanRows.of(kernel, X, merged.rows, targets[merged.rows], merged.weights)
            landmarks = self._landmarks_among(kernel, X, rows.rows, np.zeros(len(rows.y), np.int64), settings)
            posing = self._posing(rows.y)
            solutions = solve_each([posing], landmarks, rows, settings)
            self._keep(X, landmarks, posing, solutions[0])
            warn_if_inside_tube(rows.y, self.epsilon)
            self._report(landmarks, solutions, rows.weights.mean(), posing.unit)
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

    def _keep(self, X: Any, landmarks: Landmarks, posing: TubePosing, solution: LinearSolution) -> None:
        """Keep the model of a fit on ``X``, and warn if it is unfinished."""
        model = model_on(landmarks, [solution], posing.middle)
        self._set_model(X, model, np.array([solution.gap]), np.array([posing.C]))
        self._half_width = posing.epsilon
        self.n_iter_ = min(solution.steps, MOST_ITERATIONS)
        self.fit_status_ = int(solution.status != Status.OPTIMAL)
        if self.fit_status_:
            outcomes.warn_of_ending("The fit", solution.status, solution.gap, self.tol, "lower C")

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
