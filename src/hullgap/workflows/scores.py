"""How good predictions are, in figures that a rare class cannot flatter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.errors import HullgapError, OptionError
from hullgap.text import some

Figures = dict[str, Any]
"""Results under their JSON keys."""

_OF_ONE_CLASS = {"f1": metrics.f1_score, "recall": metrics.recall_score, "precision": metrics.precision_score}
_USUAL = "accuracy, balanced_accuracy, roc_auc, f1, recall, precision; r2, neg_mean_absolute_error"
_NAMED = 10


def class_figures(classes: Sequence[Any], true: Ints, predicted: Ints, weights: Floats | None = None) -> Figures:
    """Return the figures of predictions, which are places among the classes like the true ones."""
    count = len(classes)
    confusion = np.bincount(true * count + predicted, weights, count**2).reshape(count, count)
    totals = confusion.sum(axis=1)
    recall = np.divide(np.diagonal(confusion), totals, out=np.full(count, np.nan), where=totals > 0)
    is_missed = (totals > 0) & (confusion.sum(axis=0) == 0)
    return {
        "class_counts": totals,
        "confusion_matrix": confusion,
        "recall": recall,
        "balanced_accuracy": float(np.nanmean(recall)),
        "never_predicted": [name for name, missed in zip(classes, is_missed, strict=True) if missed],
    }


def never_predicted_note(names: Sequence[Any]) -> str:
    return f"warning: the model never predicts {some(names, _NAMED)}, whatever its accuracy. Train with --balanced."


def auc(estimator: Any, X: Matrix, true: Ints, weights: Floats | None = None) -> float:
    """Return the area under the ROC curve, from places among the estimator's classes, or -1 for any other.

    With more than two classes it is the mean of each against the rest. It is NaN if the rows have only one.
    """
    best = getattr(estimator, "best_estimator_", estimator)
    scores = best._from_scores(X, best._class_scores) if hasattr(best, "_class_scores") else best.decision_function(X)
    columns = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    present = [place for place in np.unique(true) if place >= 0 and (true != place).any()]
    areas = [metrics.roc_auc_score(true == place, columns[:, place], sample_weight=weights) for place in present]
    return float(np.mean(areas)) if areas else math.nan


def places_among(classes: Array, labels: Array) -> Ints:
    """Return each label's place, or -1."""
    places = {name: place for place, name in enumerate(classes.tolist())}
    return np.array([places.get(label, -1) for label in labels.tolist()], np.int64)


def regression_errors(predicted: Floats, targets: Floats, weights: Floats | None = None) -> Figures:
    """Return the share of the variance that is explained, which is NaN if there is none, and the typical error."""
    squared_error = float(np.average((predicted - targets) ** 2, weights=weights))
    variance = float(np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights))
    return {"r2": 1 - squared_error / variance if np.ptp(targets) else np.nan, "rmse": squared_error**0.5}


@dataclass(frozen=True)
class Scoring:
    """One of scikit-learn's scorers by name. Those about one class take the rarer of two, or the mean of more."""

    name: str

    def __post_init__(self) -> None:
        if self.name not in metrics.get_scorer_names():
            raise OptionError(f"--scoring must be one of scikit-learn's names, such as: {_USUAL}. Got {self.name!r}.")

    def __call__(self, estimator: Any, X: Matrix, y: Array, sample_weight: Floats | None = None) -> float:
        weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
        try:
            if self.name == "roc_auc":
                return auc(estimator, X, places_among(estimator.classes_, y), sample_weight)
            if self.name not in _OF_ONE_CLASS:
                return float(metrics.get_scorer(self.name)(estimator, X, y, **weighting))
            totals = pd.Series(np.ones(len(y)) if sample_weight is None else sample_weight).groupby(y).sum()
            labels = [totals[::-1].idxmin()] if len(estimator.classes_) == 2 else None
            options = {"labels": labels, "average": "macro", "zero_division": 0, **weighting}
            return float(_OF_ONE_CLASS[self.name](y, estimator.predict(X), **options))
        except HullgapError:
            raise
        except (AttributeError, TypeError, ValueError) as error:
            raise OptionError(
                f"--scoring {self.name} does not suit this model ({error!s:.200}). Try: {_USUAL}."
            ) from None
