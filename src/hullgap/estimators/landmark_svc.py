"""`LandmarkSVC`: `SVC` on the span of a few rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from hullgap.arrays import Floats, Ints, Matrix, as_matrix
from hullgap.docstrings import documented
from hullgap.estimators import outcomes
from hullgap.estimators.exact_or_landmarks import Choose, ExactOffer, finer, needs_features
from hullgap.estimators.labelled import Classes, Labelled, checked_classes
from hullgap.estimators.landmark import LandmarkMachine, model_on
from hullgap.estimators.nearly_constant import warn_if_nearly_constant
from hullgap.estimators.one_vs_one import OneVsOne
from hullgap.estimators.options import fitting, seed_of
from hullgap.estimators.pairwise import model_of
from hullgap.estimators.posing import Machines, Margin, fit_machines, largest_pair
from hullgap.estimators.rows import checked_rows_and_y
from hullgap.estimators.spaces import Prepared, prepare
from hullgap.estimators.span_posing import PairPosing, SpanRows, solve_each
from hullgap.exports import exported_from
from hullgap.models.landmarks import is_on_landmarks
from hullgap.models.model import Model
from hullgap.models.pairs import pair_count, pairs_of
from hullgap.results import Status
from hullgap.solvers.primal.landmarks.choice import Goal, Landmarks
from hullgap.solvers.primal.linear.schedule import LinearSolution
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
        n_landmarks: int | str = "auto",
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
            classes = checked_classes(y, sample_weight, self.class_weight)
            kernel, merged = self._kernel_and_rows(X, classes.labels, classes.sample_weight, len(classes.names))
            data = Labelled(X, merged, None, classes.names, classes.labels, classes.class_weight)
            goal = self._goal(data.sample_weight.mean())
            choose = partial(self._landmarks_among, kernel, X, merged.rows, data.merged_labels, goal, settings)
            if self._may_be_exact(X):
                self._fit_the_cheaper(data, classes, choose, goal, settings)
            else:
                self._fit_on(choose(self._most_landmarks), data, settings)
            if not self.fit_status_:
                warn_if_nearly_constant(self, X, merged.rows, data.merged_labels)
        return self

    @property
    def dual_coef_(self) -> Matrix:
        """A line of coefficients on the support vectors for each machine."""
        return self._as_attribute(self._fitted_model().dual_coef_by_machine)

    def _fit_the_cheaper(
        self, data: Labelled, classes: Classes, choose: Choose, goal: Goal, settings: Settings
    ) -> None:
        """Fit the exact model, unless the landmarks that ``choose`` gives are forecast to be cheaper."""
        prepared = prepare(self, Labelled.of_classes(as_matrix(data.X), self.kernel, classes), settings)
        problems = largest_pair(prepared.data.merged_labels, self.C * prepared.data.sample_weight)
        landmarks = ExactOffer(prepared.matrix, *problems).landmarks_instead(choose, goal, settings)
        if landmarks is None:
            settings = replace(settings, forewarn=None)  # whose advice is to use landmarks
            machines = self._exact_machines(prepared, self._model_settings(settings))
            if not needs_features(prepared, machines.statuses):
                self._keep_exact(prepared, machines, settings)
                return
        del prepared, problems  # which hold copies of all the rows
        self._fit_on(landmarks or choose(self._most_landmarks), data, settings)

    def _margin(self) -> Margin:
        return Margin(C=float(self.C))

    def _exact_machines(self, prepared: Prepared, settings: Settings) -> Machines:
        data = prepared.data
        solve = partial(fit_machines, prepared.matrix, data.merged_labels, data.sample_weight, self._margin())
        machines = solve(settings)
        if machines.are_optimal and machines.gap.max() > self.tol:
            steps = machines.steps
            machines = solve(finer(settings), machines.dual_coef)
            machines.steps[:] += steps
            for pair in np.flatnonzero(machines.gap <= self.tol):
                machines.statuses[pair] = Status.OPTIMAL
        return machines

    def _keep_exact(self, prepared: Prepared, machines: Machines, settings: Settings) -> None:
        data, space, matrix, _ = prepared
        self._set_fitted(data, model_of(data, space, matrix, machines), machines)
        self.missed_share_ = 0.0
        outcomes.warn_if_unfinished(data, machines, self.tol, softer="lower C")
        if hasattr(self, "predict_proba"):
            from hullgap.estimators.calibration import folds_of

            self._fit_sigmoids(data, self._random(), folds_of(prepared, self._margin(), machines), settings)
        outcomes.print_summary(self, machines.statuses)

    def _fit_on(self, landmarks: Landmarks, data: Labelled, settings: Settings) -> None:
        rows = SpanRows.of(landmarks.span, data.X, data.merged.rows, data.merged_labels, data.sample_weight)
        solutions = solve_each(self._posings(data), landmarks, rows, self._model_settings(settings))
        self._keep(data, landmarks, solutions)
        if hasattr(self, "predict_proba"):
            self._calibrate(data, landmarks, rows, settings)
        self._report(landmarks, solutions, rows.weights.mean())

    def _random(self) -> np.random.RandomState:
        random: np.random.RandomState = check_random_state(seed_of(self.random_state))
        return random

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
        from hullgap.estimators.probability import FoldFit

        against = pairs_of(len(data.classes)).against

        def fit_fold(shares: Floats, settings: Settings) -> FoldFit:
            fold = solve_each(self._posings(data), landmarks, rows._replace(weights=rows.weights * shares), settings)
            planes = np.array([solution.point.weights for solution in fold])

            def scores_of(held: Ints, settings: Settings) -> Floats:
                scores = np.empty((len(held), len(data.classes) - 1))
                for label, own_pairs in enumerate(against):
                    is_own = rows.y[held] == label
                    design = rows.take(held[is_own]).design(landmarks, settings)
                    scores[is_own] = design.times(planes[own_pairs].T)
                return -scores if len(data.classes) == 2 else scores

            return FoldFit(self._machines(data, fold), scores_of)

        self._fit_sigmoids(data, self._random(), fit_fold, settings)

    def _has_its_machines(self, model: Model) -> bool:
        return is_on_landmarks(model, pair_count(len(self.classes_))) or super()._has_its_machines(model)
