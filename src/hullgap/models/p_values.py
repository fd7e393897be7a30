"""The p-values of a one-class model: a score's rank among those that its training rows get without their own help."""

from dataclasses import dataclass

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix
from hullgap.caching import cached_property
from hullgap.models.validation import checked_array
from hullgap.native.rows import RowData


@dataclass(frozen=True, eq=False)
class LeftOutScores:
    """For each training row: its decision function under a fit without it, and how many new rows it counts for."""

    scores: Floats
    weights: Floats

    @classmethod
    def checked(cls, scores: object, weights: object, support: Ints) -> "LeftOutScores":
        """Return the record that a file or a pickle holds. Raises `ValueError` if it does not fit the model."""
        own_scores = checked_array("left_out_scores", scores, "f", None)
        own_weights = checked_array("left_out_weights", weights, "f", len(own_scores))
        if support.max(initial=0) >= len(own_scores) or own_weights.min() < 0 or not own_weights.any():
            raise ValueError("the scores of its training rows do not fit it")
        return cls(own_scores, own_weights)

    def of_training_rows(self, rows: Ints | slice = slice(None)) -> Floats:
        """Return the share of the training rows that score as low as each of those, itself among them."""
        scores = self.scores[rows]
        return np.where(self.weights[rows] > 0, self._weight_up_to(scores) / self._total, self.of_new_rows(scores))

    def of_new_rows(self, scores: Floats) -> Floats:
        """Return the same for rows that training did not see, each of which joins the training rows in turn."""
        return np.asarray((1 + self._weight_up_to(scores)) / (1 + self._total))

    def _weight_up_to(self, scores: Floats) -> Floats:
        ordered, sums = self._ranking
        return np.asarray(sums[np.searchsorted(ordered, scores, side="right")])

    @property
    def _total(self) -> float:
        return float(self._ranking[1][-1])

    @cached_property
    def _ranking(self) -> tuple[Floats, Floats]:
        order = np.argsort(self.scores)
        return self.scores[order], np.append(0.0, np.cumsum(self.weights[order]))


def equal_rows(X: Matrix, vectors: Matrix) -> tuple[Ints, Ints]:
    """Return the rows of ``X`` that equal one of the vectors, and the place of that vector."""
    keys, own_keys = (RowData.of(rows).hashes(np.arange(rows.shape[0])) for rows in (X, vectors))
    order = np.argsort(own_keys)
    places = order[np.minimum(np.searchsorted(own_keys, keys, sorter=order), len(order) - 1)]
    rows = np.flatnonzero(own_keys[places] == keys)
    return rows, places[rows]
