"""Scoring a search's candidate on rows that no other candidate or metric has touched."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import process_routing

from hullgap.arrays import Floats
from hullgap.tuning.copies import is_unchanged
from hullgap.tuning.folds import Call

Scores = dict[str, Any] | float | str
"""A score, or one for each metric. The traceback of a failure stands in place of any."""


class Scoring(NamedTuple):
    """A scorer. It, or any step of the estimator that it calls, may write to the rows, so it gets copies."""

    scorer: Any
    metrics: dict[str, Any]  # each one's own scorer, if the user listed several
    raises: bool  # or else a failure is recorded
    is_the_usual: bool = False  # whether it is accuracy for a classifier, and R2 for a regression

    def scores(self, estimator: Any, rows: Call) -> Scores:
        if self.is_the_usual and (by_row := row_scores(estimator, rows)):
            return float(np.average(by_row.scores, weights=by_row.weights))
        return self._attempted(self._of_all_metrics, estimator, rows)

    def deciding(self, estimator: Any, rows: Call, metric: str | None) -> Any:
        """Return the score under one metric, if there are several. The scorer gets these very rows."""
        if metric is None:
            return rows(self.scorer, estimator)
        return rows._replace(keywords=self._keywords_for(metric, rows))(self.metrics[metric], estimator)

    def _of_all_metrics(self, estimator: Any, rows: Call) -> Any:
        """Several metrics share the rows and the predictions, unless that turns out to have changed the rows."""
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


def is_the_usual(scoring: Any, estimator: Any) -> bool:
    """Return whether ``scoring`` is None, or names what that means: accuracy for classes, and otherwise R2."""
    usual = "accuracy" if is_classifier(estimator) else "r2"
    return scoring is None or (isinstance(scoring, str) and scoring == usual)


def row_scores(estimator: Any, rows: Call) -> RowScores | None:
    """Return each row's part in the usual score, or None if that is not defined.

    scikit-learn's own checks of the labels would take longer than the predictions.
    """
    y, given = np.asarray(rows.y), rows.keywords.get("sample_weight")
    weights = np.ones(len(y)) if given is None else np.asarray(given, np.float64)
    if not weights.any():
        return None
    if is_classifier(estimator):
        return RowScores((estimator.predict(rows.X) == y).astype(np.float64), weights)
    targets = y.astype(np.float64)
    variance = np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)
    if not variance > 0:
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
