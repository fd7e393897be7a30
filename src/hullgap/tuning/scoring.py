"""Scoring a search's candidate on rows that no other candidate or metric has touched."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import process_routing

from hullgap.arrays import Floats
from hullgap.tuning.copies import is_unchanged
from hullgap.tuning.fitter import is_trainable
from hullgap.tuning.folds import Call

Scores = dict[str, Any] | float | str
"""A score, or one for each metric. The traceback of a failure stands in place of any."""


class Scoring(NamedTuple):
    """A scorer. It, or any step of the estimator that it calls, may write to the rows, so it gets copies."""

    scorer: Any
    metrics: dict[str, Any]  # each one's own scorer, if the user listed several
    raises: bool  # or else a failure is recorded
    asked: Any  # the search's ``scoring``

    def scores(self, estimator: Any, rows: Call) -> Scores:
        return self._attempted(self._of_all_metrics, estimator, rows)

    @property
    def only_predicts(self) -> bool:
        """Whether it is made of scikit-learn's own scorers, which read nothing of a model but its predictions."""
        asked = self.asked.values() if isinstance(self.asked, dict) else self.asked
        listed = asked if isinstance(self.asked, dict | list | tuple | set) else [asked]
        return all(each is None or isinstance(each, str) for each in listed)

    def is_by_row(self, estimator: Any) -> bool:
        """Return whether this is the accuracy of one of our classifiers, or the R2 of one of our regressions."""
        if not (is_trainable(estimator) and estimator._place.is_local and isinstance(self.asked, str | None)):
            return False
        if isinstance(estimator, ClassifierMixin):
            return self.asked in (None, "accuracy")
        has_other_score = self.asked is None and hasattr(estimator, "quantile")
        return isinstance(estimator, RegressorMixin) and self.asked in (None, "r2") and not has_other_score

    def deciding(self, estimator: Any, rows: Call, metric: str | None) -> Any:
        """Return the score under one metric, if there are several. The scorer gets these very rows."""
        if metric is None:
            return rows(self.scorer, estimator)
        return rows._replace(keywords=self._keywords_for(metric, rows))(self.metrics[metric], estimator)

    def _of_all_metrics(self, estimator: Any, rows: Call) -> Any:
        """Several metrics share the rows and the predictions, unless that turns out to have changed the rows."""
        if self.is_by_row(estimator) and (by_row := row_scores(estimator, rows)):
            return float(np.average(by_row.scores, weights=by_row.weights))
        shared = rows.copy()
        if len(self.metrics) < 2:
            return shared(self.scorer, estimator)
        with suppress(Exception):  # a fault that is not due to the sharing comes again below
            scores = shared(self.scorer, estimator)
            if is_unchanged(shared, rows):
                return scores
        return {name: self._attempted(self._of_one_metric, name, estimator, rows) for name in self.metrics}

    def _of_one_metric(self, name: str, estimator: Any, rows: Call) -> Any:
        return self.deciding(estimator, rows.copy(), name)

    def _keywords_for(self, name: str, rows: Call) -> dict[str, Any]:
        if get_config()["enable_metadata_routing"]:
            return dict(process_routing(self.scorer, "score", **rows.keywords)[name].score)
        return rows.keywords if rows.keywords and takes_weights(self.metrics[name]) else {}

    def _attempted(self, function: Callable[..., Scores], *arguments: Any) -> Scores:
        try:
            return function(*arguments)
        except Exception:
            if self.raises:
                raise
            return traceback.format_exc()


class RowScores(NamedTuple):
    """Scores whose weighted mean is that of all the rows."""

    scores: Floats
    weights: Floats


def row_scores(estimator: Any, rows: Call) -> RowScores | None:
    """Return each row's part in the accuracy or the R2; or None for anything unusual, which is left to scikit-learn.

    Its checks of the labels take longer than our predictions.
    """
    y, given = np.asarray(rows.y), rows.keywords.get("sample_weight")
    weights = np.ones(y.shape) if given is None else np.asarray(given)
    is_plain = y.ndim == 1 and weights.shape == y.shape and weights.dtype.kind in "biuf"
    if not (is_plain and rows.keywords.keys() <= {"sample_weight"} and 0 < weights.sum() < np.inf):
        return None
    weights = weights.astype(np.float64)
    if isinstance(estimator, ClassifierMixin):
        if y.dtype.kind != estimator.classes_.dtype.kind or not np.isin(y, estimator.classes_).all():
            return None
        return RowScores((estimator.predict(rows.X) == y).astype(np.float64), weights)
    if y.dtype.kind not in "iuf":
        return None
    targets = y.astype(np.float64)
    with np.errstate(all="ignore"):
        variance = np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)
    if not (0 < variance < np.inf and np.ptp(targets)):
        return None
    return RowScores(1 - (estimator.predict(rows.X) - targets) ** 2 / variance, weights)


def takes_weights(scorer: Any) -> bool:
    """Return whether the scorer takes ``sample_weight``. If this scikit-learn's scorers do not say, assume so."""
    if not hasattr(scorer, "get_metadata_routing"):
        return "sample_weight" in signature(scorer).parameters
    return _lists_weights(scorer) or not _lists_weights(get_scorer("accuracy"))


def _lists_weights(scorer: Any) -> bool:
    """Return whether its metadata requests include ``sample_weight``. A pipeline's has none, and counts as yes."""
    requests = getattr(scorer.get_metadata_routing(), "score", None)
    return requests is None or "sample_weight" in requests.requests
