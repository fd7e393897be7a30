"""The p-values of a one-class model: a score's rank among those that its training rows get without their own help."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix, chunks_of, squared_lengths
from hullgap.caching import cached_property
from hullgap.matrices.typical import typical_size
from hullgap.models.validation import checked_array

# Rows this near are the same row, but for rounding: a share of the row's length, and of the vectors' spread.
_ROUNDING = 1e-5
_MAX_RELATIVE_DISTANCE = 1e-3

_NU_ROUNDING = 1e-12  # of a p-value, which is a sum of weights


@dataclass(frozen=True, eq=False)
class LeftOutScores:
    """For each training row: its kernel sum under a fit without it, and how many new rows it counts for."""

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

    def __call__(self) -> "LeftOutScores":
        """Stand in for the function that computes the scores, in a `Fit` that already has them."""
        return self

    def of_training_rows(self, rows: Ints | slice = slice(None)) -> Floats:
        """Return the share of the training rows that score as low as each of those, itself among them."""
        scores = self.scores[rows]
        return np.where(self.weights[rows] > 0, self._weight_up_to(scores) / self._total, self.of_new_rows(scores))

    def of_new_rows(self, scores: Floats) -> Floats:
        """Return the same for rows that training did not see, each of which joins the training rows in turn."""
        return np.asarray((1 + self._weight_up_to(scores)) / (1 + self._total))

    def threshold(self, nu: float) -> float:
        """Return the least score at which a new row is no outlier."""
        steps = np.append(-np.inf, self._ranking[0])  # at which its p-value rises
        return float(steps[outlier_marks(self.of_new_rows(steps), nu) > 0].min(initial=np.inf))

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


def outlier_marks(p_values: Floats, nu: float) -> Array:
    """Return -1 for each row whose p-value is at most nu, and 1 for the others."""
    return np.where(p_values <= nu * (1 + _NU_ROUNDING), -1, 1)


def same_rows(X: Matrix, vectors: Matrix) -> tuple[Ints, Ints]:
    """Return the rows of ``X`` that are one of the vectors but for rounding, and the place of that vector."""
    if not vectors.shape[0]:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    keys, own_keys = _keys(X), _keys(vectors)
    order = np.argsort(own_keys)
    places = order[np.searchsorted((own_keys[order][1:] + own_keys[order][:-1]) / 2, keys)]
    reach = reach_of_rounding(vectors)[places]
    form = sp.csr_array if sp.issparse(X) or sp.issparse(vectors) else np.asarray
    is_same = np.empty(len(places), bool)
    for chunk in chunks_of(X, len(places)):
        is_same[chunk] = squared_lengths(form(X[chunk]) - form(vectors[places[chunk]])) <= reach[chunk] ** 2
    return np.flatnonzero(is_same), places[is_same]


def reach_of_rounding(vectors: Matrix) -> Floats:
    """Return the distance from each vector within which a row is the same one."""
    keys = _keys(vectors)
    spread = typical_size(np.abs(keys - np.median(keys)))
    return np.asarray(np.minimum(_ROUNDING * np.sqrt(squared_lengths(vectors)), _MAX_RELATIVE_DISTANCE * spread))


def _keys(X: Matrix) -> Floats:
    """Return the rows' positions along one fixed direction."""
    return np.asarray(X @ np.random.default_rng(0).normal(size=X.shape[1]))
