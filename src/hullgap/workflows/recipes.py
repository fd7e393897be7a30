"""For each task: how scaled rows are fitted, and how predictions are judged."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from hullgap.arrays import Array, Floats, Ints, Matrix, as_targets, as_weights
from hullgap.estimators.records import fit_of
from hullgap.kernels import Kernel
from hullgap.kernels.naming import kernel_for_rows
from hullgap.models.p_values import outlier_marks
from hullgap.training.own_help import P_VALUES_DECIDE
from hullgap.training.targets import deviation_of
from hullgap.tuning.lattice import DEFAULT_EPSILON, Axis, C_axis, Lattice, epsilon_axis, gamma_axis
from hullgap.workflows.scores import (
    Figures,
    NamedScorer,
    class_figures,
    places_among,
    ranking_figures,
    regression_errors,
)


class Search(NamedTuple):
    """What ``--tune`` chooses. A value that the user gave stays as it is."""

    folds: int
    kernels: Sequence[str]  # to choose among, in place of the estimator's
    is_C_fixed: bool
    is_gamma_fixed: bool
    walks: bool = False  # or else it tries the whole grid. The whole file settles that, for the search in a fold too.


class HeldOut(NamedTuple):
    """The held-out rows of all folds. A row of counts may be listed once for each fold."""

    predicted: Array
    y: Array
    weights: Floats | None
    observations: Ints  # that are independent of each other, in the row
    units: Ints  # the same for rows that are not


@dataclass(frozen=True)
class TaskRecipe(ABC):
    """A way to fit rows that have been scaled."""

    estimator: Any
    search: Search | None = None
    scoring: NamedScorer | None = None
    positive: Any = None  # the class that figures about one class are about
    gamma: float | str = "scale"  # of a kernel object that has one

    def estimator_for(self, X: Matrix, y: Array, weights: Floats | None) -> Any:
        """Return a new estimator, with the parameters that depend on the rows."""
        estimator = clone(self.estimator)
        if isinstance(estimator.kernel, Kernel):
            estimator.set_params(kernel=kernel_for_rows(estimator.kernel, X, weights, self.gamma))
        return estimator

    def unit_of_C(self, y: Array, weights: Floats | None) -> float:
        """Return the estimator's C for a C of 1 on the command line."""
        return 1.0

    def lattices(self, estimator: Any, X: Matrix, y: Array, weights: Floats | None) -> list[Lattice]:
        """Return the candidates for an `estimator_for` these rows. A site means the same for the rows of any fold."""
        search, lattices = self.search, []
        assert search is not None
        C = Axis() if search.is_C_fixed else C_axis(self.unit_of_C(y, weights))
        for fixed in [{"kernel": kernel} for kernel in search.kernels] or [{}]:
            kernel = fixed.get("kernel", estimator.kernel)
            gamma = Axis() if search.is_gamma_fixed else gamma_axis(kernel, X, as_weights(weights, len(y), "weights"))
            lattices.append(Lattice(fixed, C, gamma, self._epsilon_axis(y, weights)))
        return lattices

    def _epsilon_axis(self, y: Array, weights: Floats | None) -> Axis:
        return Axis()

    def fitted(self, X: Matrix, y: Array, weights: Floats | None, **parameters: Any) -> Any:
        """Return a new estimator with these further parameters, fitted on these rows."""
        return self.estimator_for(X, y, weights).set_params(**parameters).fit(X, y, sample_weight=weights)

    @abstractmethod
    def validation(self, held: HeldOut, y: Array) -> Figures:
        """Return how good the predictions for held-out rows are. ``y`` are the labels of the whole file."""

    def fold_scores(self, fitted: Any, X: Matrix, y: Array, weights: Floats | None) -> dict[str, float]:
        """Return the figures of one fold's held-out rows that are averaged over the folds, or NaN."""
        return {} if self.scoring is None else {"score": self.scoring(fitted, X, y, weights)}

    def predictions(self, fitted: Any, X: Matrix) -> Array:
        """Return what the command line predicts for those rows."""
        return np.asarray(fitted.predict(X))

    def figures(self, fitted: Any, y: Array, weights: Floats | None) -> Figures:
        """Return what only this task has to say of a fit."""
        return {}


@dataclass(frozen=True)
class ClassificationRecipe(TaskRecipe):
    def validation(self, held: HeldOut, y: Array) -> Figures:
        classes = np.unique(y)
        true, predicted = places_among(classes, held.y), places_among(classes, held.predicted)
        is_right = true == predicted
        accuracy = float(np.average(is_right, weights=held.weights))
        figures = {"accuracy": accuracy, "standard_error": _standard_error(is_right - accuracy, held)}
        return figures | class_figures(classes.tolist(), true, predicted, held.weights)

    def fold_scores(self, fitted: Any, X: Matrix, y: Array, weights: Floats | None) -> dict[str, float]:
        ranking = ranking_figures(fitted, X, places_among(fitted.classes_, y), weights, self.positive)
        return ranking | super().fold_scores(fitted, X, y, weights)

    def figures(self, fitted: Any, y: Array, weights: Floats | None) -> Figures:
        return {"classes": fitted.classes_.tolist(), "positive": self.positive}


@dataclass(frozen=True)
class RegressionRecipe(TaskRecipe):
    """A fit on standardised targets, which predicts in their own units.

    Dividing the targets by their deviation poses the same problem as multiplying C and epsilon by it, and the
    intercept takes up their mean. So the targets stay as they are, and the model needs no record of them.
    """

    epsilon: float | None = None  # in the targets' own units

    def estimator_for(self, X: Matrix, y: Array, weights: Floats | None) -> Any:
        deviation = self.unit_of_C(y, weights)
        estimator = super().estimator_for(X, y, weights).set_params(C=self.estimator.C * deviation)
        if "epsilon" in estimator.get_params():
            estimator.epsilon = DEFAULT_EPSILON * deviation if self.epsilon is None else self.epsilon
        return estimator

    def unit_of_C(self, y: Array, weights: Floats | None) -> float:
        return deviation_of(as_targets(y), as_weights(weights, len(y), "weights"))

    def _epsilon_axis(self, y: Array, weights: Floats | None) -> Axis:
        is_free = self.epsilon is None and "epsilon" in self.estimator.get_params()
        return epsilon_axis(self.unit_of_C(y, weights)) if is_free else Axis()

    def validation(self, held: HeldOut, y: Array) -> Figures:
        return regression_errors(held.predicted, held.y, held.weights)

    def figures(self, fitted: Any, y: Array, weights: Floats | None) -> Figures:
        return {
            "C": self.estimator.C,
            "epsilon": fit_of(fitted).half_width,
            "target_deviation": self.unit_of_C(y, weights),
        }


@dataclass(frozen=True)
class OutlierRecipe(TaskRecipe):
    def fitted(self, X: Matrix, y: Array, weights: Floats | None, **parameters: Any) -> Any:
        context = copy_context()
        context.run(P_VALUES_DECIDE.set, True)
        return context.run(super().fitted, X, y, weights, **parameters)

    def predictions(self, fitted: Any, X: Matrix) -> Array:
        return outlier_marks(fitted.p_values(X), fitted.nu)

    def validation(self, held: HeldOut, y: Array) -> Figures:
        return {"outlier_share": float(np.average(held.predicted < 0, weights=held.weights))}


def _standard_error(deviations: Floats, held: HeldOut) -> float:
    """Return that of a weighted mean, from the rows' deviations from it. A unit's rows count as one observation."""
    weights = np.ones(len(deviations)) if held.weights is None else held.weights
    shares = weights / weights.sum() * deviations / np.sqrt(held.observations)
    return float(np.linalg.norm(np.bincount(pd.factorize(held.units)[0], shares)))
