"""A fitted estimator that already knows its machines' scores of the rows that a scorer is about to give it."""

from collections.abc import Callable
from copy import copy
from typing import Any

from hullgap.arrays import Array, Floats
from hullgap.tuning.copies import is_unchanged


class _KnownScores:
    """Takes the place of ``Estimator._from_scores``, through which every prediction goes."""

    def __init__(self, estimator: Any, X: Any, machine_scores: Callable[[], Floats]) -> None:
        self._estimator, self._X, self._machine_scores = estimator, X, machine_scores

    def __call__(self, X: Any, reduction: Callable[[Floats], Array], settling: Any = None) -> Any:
        if is_unchanged(X, self._X):
            return reduction(self._machine_scores().copy())
        return self._estimator._from_scores(X, reduction, settling)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._estimator, "_from_scores")  # for a scorer that pickles its model


def remembering(estimator: Any, X: Any, machine_scores: Callable[[], Floats]) -> Any:
    """Return a copy of the estimator that takes the scores of ``X`` from that function. Other rows it scores itself."""
    stand_in = copy(estimator)
    stand_in._from_scores = _KnownScores(estimator, X, machine_scores)
    return stand_in
