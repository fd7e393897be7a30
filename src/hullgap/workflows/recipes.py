"""For each task: how rows are fitted, how they are split into folds, and how predictions are judged."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold

from hullgap.arrays import Array, Floats, Matrix, as_targets
from hullgap.errors import InputError
from hullgap.estimators.grid_search import GridSearchCV
from hullgap.estimators.own_help import P_VALUES_DECIDE
from hullgap.estimators.search import default_gammas, gamma_parameter
from hullgap.models.p_values import outlier_marks
from hullgap.workflows.scores import Figures, Scoring, auc, class_figures, places_among, regression_errors

DEFAULT_EPSILON = 0.1  # in standard deviations of the targets


# Files often come sorted by class or by time, so folds are shuffled, always in the same way.
_SHUFFLED = {"shuffle": True, "random_state": 0}


@dataclass(frozen=True)
class Grid:
    """What a search tries. With no ``gammas``, they lie around the one that suits the rows."""

    Cs: Sequence[float]
    gammas: Sequence[Any] | None
    folds: int
    scoring: Scoring | None

    def search(self, estimator: Any, X: Matrix, splitter: Any, unit: float = 1.0) -> Any:
        """Return the search, for rows like these. Each C is multiplied by ``unit``."""
        values: dict[str, Sequence[Any]] = {"C": [C * unit for C in self.Cs]}
        if gammas := self.gammas or default_gammas(estimator.kernel, X, np.ones(X.shape[0])):
            values[gamma_parameter(estimator.kernel)] = gammas
        return GridSearchCV(estimator, values, scoring=self.scoring, cv=splitter(self.folds), error_score="raise")


class Recipe(ABC):
    """A way to fit rows that have been scaled."""

    scoring: Scoring | None = None

    @abstractmethod
    def fitted(self, X: Matrix, y: Array, weights: Floats | None) -> Any:
        """Return a new estimator or search, fitted on these rows."""

    @abstractmethod
    def validation(self, predicted: Array, y: Array, weights: Floats | None) -> Figures:
        """Return how good the predictions for held-out rows are."""

    def fold_scores(self, fitted: Any, X: Matrix, y: Array, weights: Floats | None) -> dict[str, float]:
        """Return the figures of one fold's held-out rows that are averaged over the folds."""
        return {} if self.scoring is None else {"cv_score": self.scoring(fitted, X, y, weights)}

    def predictions(self, fitted: Any, X: Matrix) -> Array:
        """Return what the command line predicts for those rows."""
        return np.asarray(fitted.predict(X))

    def figures(self, fitted: Any, y: Array) -> Figures:
        """Return what only this task has to say of a fit."""
        return {}

    @staticmethod
    def splitter(folds: int) -> Any:
        return KFold(folds, **_SHUFFLED)

    def require_enough_rows(self, y: Array, folds: int) -> None:
        """Refuse rows that are too few for so many folds."""
        if len(y) < 2 * folds:
            raise InputError(f"There are too few rows for {folds} folds: {len(y)}. Lower --folds.")


@dataclass(frozen=True)
class Classification(Recipe):
    estimator: Any
    grid: Grid | None = None
    scoring: Scoring | None = None

    def fitted(self, X: Matrix, y: Array, weights: Floats | None) -> Any:
        estimator = clone(self.estimator)
        return (estimator if self.grid is None else self.grid.search(estimator, X, self.splitter)).fit(
            X, y, sample_weight=weights
        )

    def validation(self, predicted: Array, y: Array, weights: Floats | None) -> Figures:
        classes, true = np.unique(y, return_inverse=True)
        figures = class_figures(classes.tolist(), true, places_among(classes, predicted), weights)
        accuracy, counts = float(np.average(predicted == y, weights=weights)), figures["class_counts"]
        return {
            "cv_accuracy": accuracy,
            "cv_standard_error": float(np.sqrt(accuracy * (1 - accuracy) / len(y))),
            "majority_share": float(counts.max() / counts.sum()),
        } | {f"cv_{name}": value for name, value in figures.items()}

    def fold_scores(self, fitted: Any, X: Matrix, y: Array, weights: Floats | None) -> dict[str, float]:
        area = auc(fitted, X, places_among(fitted.classes_, y), weights)
        return {"cv_auc": area} | super().fold_scores(fitted, X, y, weights)

    def figures(self, fitted: Any, y: Array) -> Figures:
        return {"classes": fitted.classes_.tolist()}

    @staticmethod
    def splitter(folds: int) -> Any:
        warnings.filterwarnings("ignore", "The least populated class")  # such a class is simply absent from some folds
        return StratifiedKFold(folds, **_SHUFFLED)

    def require_enough_rows(self, y: Array, folds: int) -> None:
        """Refuse rows that would leave a fold empty, or a fit with one class."""
        largest, second_largest = pd.Series(y).value_counts().to_numpy()[:2]
        if largest < folds or second_largest < 2:
            raise InputError(
                f"There are too few rows for {folds} folds: the two largest classes have {largest} and "
                f"{second_largest}. Lower --folds."
            )


@dataclass(frozen=True)
class Regression(Recipe):
    """A fit on standardised targets, which predicts in their own units.

    Dividing the targets by their deviation poses the same problem as multiplying C and epsilon by it, and the
    intercept takes up their mean. So the targets stay as they are, and the model needs no record of them.
    """

    estimator: Any  # with the C for standardised targets
    epsilon: float | None = None  # in the targets' own units
    grid: Grid | None = None
    scoring: Scoring | None = None

    def fitted(self, X: Matrix, y: Array, weights: Floats | None) -> Any:
        deviation = _deviation(y)
        estimator = clone(self.estimator).set_params(C=self.estimator.C * deviation)
        if "epsilon" in estimator.get_params():
            estimator.epsilon = DEFAULT_EPSILON * deviation if self.epsilon is None else self.epsilon
        if self.grid is None:
            return estimator.fit(X, y, sample_weight=weights)
        self.require_enough_rows(y, self.grid.folds)
        return self.grid.search(estimator, X, self.splitter, deviation).fit(X, y, sample_weight=weights)

    def validation(self, predicted: Array, y: Array, weights: Floats | None) -> Figures:
        return {f"cv_{name}": value for name, value in regression_errors(predicted, y, weights).items()}

    def figures(self, fitted: Any, y: Array) -> Figures:
        best = getattr(fitted, "best_estimator_", fitted)
        figures: Figures = {"C": self.estimator.C, "epsilon": best._half_width, "target_deviation": _deviation(y)}
        if self.grid is not None:
            chosen = {name.removeprefix("kernel__"): value for name, value in fitted.best_params_.items()}
            figures["C"] = self.grid.Cs[fitted.param_grid["C"].index(chosen["C"])]
            figures["best_params"] = chosen | {"C": figures["C"]}
        return figures


@dataclass(frozen=True)
class OutlierSearch(Recipe):
    estimator: Any

    def fitted(self, X: Matrix, y: Array, weights: Floats | None) -> Any:
        context = copy_context()
        context.run(P_VALUES_DECIDE.set, True)
        return context.run(clone(self.estimator).fit, X, sample_weight=weights)

    def predictions(self, fitted: Any, X: Matrix) -> Array:
        return outlier_marks(fitted.p_values(X), fitted.nu)

    def validation(self, predicted: Array, y: Array, weights: Floats | None) -> Figures:
        return {"cv_outlier_share": float(np.average(predicted < 0, weights=weights))}


def _deviation(targets: Floats) -> float:
    return float(as_targets(targets).std()) if np.ptp(targets) else 1.0
