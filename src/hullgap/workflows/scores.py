"""How good predictions are, in figures that a rare class cannot flatter."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.errors import HullgapError, OptionError
from hullgap.estimators.records import class_scores_of
from hullgap.text import some

Figures = dict[str, Any]
"""Results under their JSON keys."""

_OF_ONE_CLASS = {
    "f1": metrics.f1_score,
    "recall": metrics.recall_score,
    "precision": metrics.precision_score,
    "jaccard": metrics.jaccard_score,
}
_RANKINGS = {"auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
_OF_RANKS = {"roc_auc": "auc", "average_precision": "average_precision"}
_LIKELIHOOD_RATIOS = ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")
_USUAL = "accuracy, balanced_accuracy, roc_auc, average_precision, f1, recall, precision; r2, neg_mean_absolute_error"
_NAMED = 10


def class_figures(classes: Sequence[Any], true: Ints, predicted: Ints, weights: Floats | None = None) -> Figures:
    """Return the figures of predictions, which are places among the classes like the true ones."""
    count = len(classes)
    confusion = np.bincount(true * count + predicted, weights, count**2).reshape(count, count)
    totals, claims = confusion.sum(axis=1), confusion.sum(axis=0)
    recall = np.divide(np.diagonal(confusion), totals, out=np.full(count, np.nan), where=totals > 0)
    is_missed = (totals > 0) & (claims == 0)
    return {
        "class_counts": totals,
        "confusion_matrix": confusion,
        "recall": recall,
        "precision": np.divide(np.diagonal(confusion), claims, out=np.full(count, np.nan), where=claims > 0),
        "majority_share": float(totals.max() / totals.sum()),
        "balanced_accuracy": float(np.nanmean(recall)),
        "never_predicted": [name for name, missed in zip(classes, is_missed, strict=True) if missed],
    }


def never_predicted_note(names: Sequence[Any]) -> str:
    return f"warning: the model never predicts {some(names, _NAMED)}, whatever its accuracy. Train with --balanced."


def rarer_class(y: Array, weights: Floats | None, order: Sequence[Any] | None = None) -> Any:
    """Return the class with less weight, if there are two. Of equals it is the later, in ``order`` or as sorted."""
    totals = pd.Series(np.ones(len(y)) if weights is None else weights).groupby(y).sum().to_dict()
    names = [name for name in order or totals if name in totals]
    return min(reversed(names), key=totals.__getitem__) if len(names) == 2 else None


def ranking_figures(
    estimator: Any,
    X: Matrix,
    true: Ints,
    weights: Floats | None,
    positive: Any,
    names: Iterable[str] = tuple(_RANKINGS),
) -> dict[str, float]:
    """Return the AUC and the average precision, from places among the estimator's classes, or -1 for any other.

    They are those of the ``positive`` class against the rest, or without one the means over the classes. They are NaN
    if the rows lack that class, or have no other.
    """
    scores = class_scores_of(estimator, X)
    columns = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    places = [place for place, name in enumerate(estimator.classes_.tolist()) if positive is None or name == positive]
    present = [place for place in places if 0 < np.count_nonzero(true == place) < len(true)]
    figures = {}
    for name in names:
        values = [_RANKINGS[name](true == place, columns[:, place], sample_weight=weights) for place in present]
        figures[name] = float(np.mean(values)) if values else math.nan
    return figures


def places_among(classes: Array, labels: Array) -> Ints:
    """Return each label's place, or -1."""
    places = {name: place for place, name in enumerate(classes.tolist())}
    return np.array([places.get(label, -1) for label in labels.tolist()], np.int64)


def regression_errors(predicted: Floats, targets: Floats, weights: Floats | None = None) -> Figures:
    """Return the share of the variance that is explained, which is NaN if there is none, and the typical error."""
    squared_error = float(np.average((predicted - targets) ** 2, weights=weights))
    variance = float(np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights))
    return {"r2": 1 - squared_error / variance if np.ptp(targets) else np.nan, "rmse": squared_error**0.5}


def quantile_errors(predicted: Floats, targets: Floats, quantile: float, weights: Floats | None) -> Figures:
    """Return the share of the targets that lie below the predictions of that quantile, and their mean pinball loss."""
    loss = float(metrics.mean_pinball_loss(targets, predicted, sample_weight=weights, alpha=quantile))
    share_below = float(np.average(targets < predicted, weights=weights))
    return {"quantile": float(quantile), "share_below": share_below, "pinball_loss": loss}


@dataclass(frozen=True)
class NamedScorer:
    """One of scikit-learn's scorers by name. Those about one class take ``positive``, or else the mean over all."""

    name: str
    positive: Any = None

    def __post_init__(self) -> None:
        if self.name not in metrics.get_scorer_names():
            raise OptionError(f"--scoring must be one of scikit-learn's names, such as: {_USUAL}. Got {self.name!r}.")

    def is_defined_on(self, y: Array, trained_on: Array) -> bool:
        """Return whether rows with these labels have a score, for a model of rows with those."""
        if self.name == "r2":
            return len(y) > 1
        present = set(y.tolist())
        if self.name in _OF_RANKS or self.name in _LIKELIHOOD_RATIOS:
            known = present & set(trained_on.tolist())
            return len(present) > 1 and bool(known) and self.positive in (None, *known)
        return self.name not in _OF_ONE_CLASS or self.positive in (None, *present)

    def __call__(self, estimator: Any, X: Matrix, y: Array, sample_weight: Floats | None = None) -> float:
        if not self.is_defined_on(y, getattr(estimator, "classes_", y)):
            return math.nan
        try:
            return float(self._score(estimator, X, y, sample_weight))
        except HullgapError:
            raise
        except (AttributeError, TypeError, ValueError) as error:
            raise OptionError(
                f"--scoring {self.name} does not suit this model ({error!s:.200}). Try: {_USUAL}."
            ) from None

    def _score(self, estimator: Any, X: Matrix, y: Array, weights: Floats | None) -> Any:
        name, positive = self.name, self.positive
        if name in _OF_RANKS:
            key = _OF_RANKS[name]
            return ranking_figures(estimator, X, places_among(estimator.classes_, y), weights, positive, [key])[key]
        if name in _OF_ONE_CLASS:
            labels = None if positive is None else [positive]
            options = {"labels": labels, "average": "macro", "zero_division": 0, "sample_weight": weights}
            return _OF_ONE_CLASS[name](y, estimator.predict(X), **options)
        if name in _LIKELIHOOD_RATIOS and positive is not None:
            ratios = metrics.class_likelihood_ratios(
                y == positive, estimator.predict(X) == positive, sample_weight=weights
            )
            return ratios[0] if name == "positive_likelihood_ratio" else -ratios[1]
        weighting = {} if weights is None else {"sample_weight": weights}
        if name.endswith("brier_score") and len(estimator.classes_) == 2:  # the same for either class
            return metrics.get_scorer(name)(_numbered(estimator), X, places_among(estimator.classes_, y), **weighting)
        if name == "neg_log_loss":  # whose scorer fails on a fold that lacks a class
            return -metrics.log_loss(y, estimator.predict_proba(X), labels=estimator.classes_, **weighting)
        return metrics.get_scorer(name)(estimator, X, y, **weighting)


def _numbered(classifier: Any) -> Any:
    """Return the classifier with the classes 0 and 1, which is all that some scorers take."""
    classifier = copy(classifier)
    classifier.classes_ = np.arange(2)
    return classifier
