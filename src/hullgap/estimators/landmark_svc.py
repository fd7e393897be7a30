"""`LandmarkSVC`: `SVC` on the span of a few rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from hullgap.arrays import Floats, Ints
from hullgap.docstrings import documented
from hullgap.estimators import outcomes
from hullgap.estimators.labelled import Labelled, checked_classes
from hullgap.estimators.landmark import LandmarkMachine, model_on
from hullgap.estimators.one_vs_one import OneVsOne
from hullgap.estimators.options import fitting, seed_of
from hullgap.estimators.pickling import exported_from
from hullgap.estimators.posing import Machines
from hullgap.estimators.rows import checked_rows_and_y
from hullgap.estimators.span_posing import PairPosing, SpanRows, solve_each
from hullgap.models.landmarks import is_on_landmarks
from hullgap.models.model import Model
from hullgap.models.pairs import pair_count, pairs_of
from hullgap.solvers.landmarks.choice import Landmarks
from hullgap.solvers.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings


@exported_from("hullgap")
@documented
class LandmarkSVC(LandmarkMachine, OneVsOne):
    """The objective of `SVC`, with ``w`` kept in the span of ``n_landmarks`` rows. Its time is linear in the rows.

    The rows may be sparse, of any numeric type, or memory-mapped.

    Parameters
    ----------
    C
    kernel : str or Kernel
        "linear", "poly" or "rbf"; or a definite, built-in one of `hullgap.kernels`.
    degree, gamma, coef0, n_landmarks, probability
    tol : float
        The relative duality gap at which a fit ends.
    cache_size, class_weight, verbose, max_iter, decision_function_shape, break_ties
    random_state : int, RandomState or None
        Seeds the choice of landmarks, and the folds of any probabilities. None always gives the same.
    device, n_threads, max_time

    Attributes
    ----------
    classes_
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
    >>> model = hullgap.LandmarkSVC(n_landmarks=20).fit(X, y)
    >>> len(model.support_), model.missed_share_ < 0.01
    (20, True)
    """

    class_weight: Any

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_landmarks: int = 1024,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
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
            names, labels, class_weight, sample_weight = checked_classes(y, sample_weight, self.class_weight)
            kernel, merged = self._kernel_and_rows(X, labels, sample_weight, len(names))
            data = Labelled(X, merged, None, names, labels, class_weight)
            rows = SpanRows.of(kernel, X, data.merged.rows, data.merged_labels, data.sample_weight)
            landmarks = self._landmarks_among(kernel, X, rows.rows, rows.y, settings)
            solutions = solve_each(self._posings(data), landmarks, rows, settings)
            self._keep(data, landmarks, solutions)
            if hasattr(self, "predict_proba"):
                self._calibrate(data, landmarks, rows, settings)
            self._report(landmarks, solutions, rows.weights.mean())
        return self

    def _check_own_parameters(self) -> None:
        self._check_decision_options()

    def _posings(self, data: Labelled) -> list[PairPosing]:
        return [PairPosing(float(self.C), *sides) for sides in pairs_of(len(data.classes)).sides.tolist()]

    def _keep(self, data: Labelled, landmarks: Landmarks, solutions: Sequence[LinearSolution]) -> None:
        """Keep the model of the pairs' solutions, and warn if any is unfinished."""
        machines = self._machines(data, solutions)
        self._set_fitted(data, model_on(landmarks, solutions), machines)
        outcomes.warn_if_unfinished(data, machines, self.tol, softer="lower C")

    def _machines(self, data: Labelled, solutions: Sequence[LinearSolution]) -> Machines:
        """Return the record of how each pair ended."""
        machines = Machines.empty(len(data.classes), 0)
        machines.unit_caps[:] = self.C
        machines.gap[:] = [solution.gap for solution in solutions]
        machines.steps[:] = [solution.steps for solution in solutions]
        machines.statuses[:] = [solution.status for solution in solutions]
        return machines

    def _calibrate(self, data: Labelled, landmarks: Landmarks, rows: SpanRows, settings: Settings) -> None:
        """Fit the sigmoids of `predict_proba`. The folds keep the landmarks, whose own labels play no part in them."""
        from hullgap.estimators.probability import cross_validated_sigmoids

        against = pairs_of(len(data.classes)).against

        def held_out_scores(shares: Floats, held: Ints) -> Floats:
            fold = solve_each(self._posings(data), landmarks, rows._replace(weights=rows.weights * shares), settings)
            if not self.fit_status_:
                machines = self._machines(data, fold)
                self.fit_status_ = int(
                    outcomes.warn_if_unfinished(data, machines, self.tol, "A probability fold", "lower C")
                )
            planes = np.array([solution.point.weights for solution in fold])
            scores = np.empty((len(held), len(data.classes) - 1))
            for label, own_pairs in enumerate(against):
                is_own = rows.y[held] == label
                design = rows.take(held[is_own]).design(landmarks, Settings(team=settings.team))
                scores[is_own] = design.times(planes[own_pairs].T)
            return -scores if len(data.classes) == 2 else scores

        random = check_random_state(seed_of(self.random_state))
        self._sigmoids = cross_validated_sigmoids(data.merged, random, held_out_scores)

    def _has_its_machines(self, model: Model) -> bool:
        return is_on_landmarks(model, pair_count(len(self.classes_)))
