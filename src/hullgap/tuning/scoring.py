"""Scoring a search's candidate on rows that no other candidate or metric has touched."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import process_routing

from hullgap.tuning.copies import is_unchanged
from hullgap.tuning.folds import Call

Scores = dict[str, Any] | float | str
"""A score, or one for each metric. The traceback of a failure stands in place of any."""


class Scoring(NamedTuple):
    """A scorer. It, or any step of the estimator that it calls, may write to the rows, so it gets copies."""

    scorer: Any
    metrics: dict[str, Any]  # each one's own scorer, if the user listed several
    raises: bool  # or else a failure is recorded

    def scores(self, estimator: Any, rows: Call) -> Scores:
        return self._attempted(self._of_all_metrics, estimator, rows)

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
        scorer = self.metrics[name]
        if get_config()["enable_metadata_routing"]:
            keywords = dict(process_routing(self.scorer, "score", **rows.keywords)[name].score)
        else:
            keywords = rows.keywords if rows.keywords and takes_weights(scorer) else {}
        return rows._replace(keywords=keywords).copy()(scorer, estimator)

    def _attempted(self, function: Callable[..., Scores], *arguments: Any) -> Scores:
        try:
            return function(*arguments)
        except Exception:
            if self.raises:
                raise
            return traceback.format_exc()


def takes_weights(scorer: Any) -> bool:
    """Return whether the scorer takes ``sample_weight``. If this scikit-learn's scorers do not say, assume so."""
    if not hasattr(scorer, "get_metadata_routing"):
        return "sample_weight" in signature(scorer).parameters
    return _lists_weights(scorer) or not _lists_weights(get_scorer("accuracy"))


def _lists_weights(scorer: Any) -> bool:
    """Return whether its metadata requests include ``sample_weight``. A pipeline's has none, and counts as yes."""
    requests = getattr(scorer.get_metadata_routing(), "score", None)
    return requests is None or "sample_weight" in requests.requests
