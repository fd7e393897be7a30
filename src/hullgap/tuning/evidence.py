"""What some folds say of a candidate, and how sure it is that one candidate leads another.

A fold's score is the weighted mean of those of its *pieces*: rows, groups of rows, or the parts of a jackknife. Two
candidates are scored on the same pieces, so the spread of their differences gives a standard error.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints, dot

MIN_PIECES = 8  # from which their spread is believed
_NOISY = 0.05  # of a score; so large a standard error comes with a rare class, or a weak regression


class Evidence(NamedTuple):
    scores: Floats  # of each fold; -inf for one that is not a number
    pieces: Floats  # the score of each, fold after fold; once there are enough, later folds may add none
    shares: Floats  # of each piece in its fold's score
    row_count: int
    support_share: float = 0.0  # of the first fold's training rows, that are support vectors

    @classmethod
    def of_fold(cls, score: float, pieces: Floats, shares: Floats, row_count: int) -> "Evidence":
        return cls(np.array([-math.inf if math.isnan(score) else score]), pieces, shares, row_count)

    @classmethod
    def of_rows(cls, row_scores: Floats, weights: Floats, groups: Ints | None) -> "Evidence":
        """Return that of a fold whose score is the weighted mean of its rows'. A group is one piece."""
        score, pieces = float(np.average(row_scores, weights=weights)), row_scores
        if groups is not None:
            owners = np.unique(groups, return_inverse=True)[1]
            totals, weights = np.bincount(owners, weights * row_scores), np.bincount(owners, weights).astype(np.float64)
            pieces = np.divide(totals, weights, out=np.zeros(len(totals)), where=weights > 0)
        return cls.of_fold(score, pieces, weights / weights.sum(), len(row_scores))

    @classmethod
    def joined(cls, several: Sequence["Evidence"]) -> "Evidence":
        *arrays, row_counts, support_shares = zip(*several, strict=True)
        scores, pieces, shares = map(np.concatenate, arrays)
        return cls(scores, pieces, shares, sum(row_counts), support_shares[0])

    @property
    def score(self) -> float:
        """The mean over the folds."""
        return float(self.scores.mean())

    @property
    def row_deviation(self) -> float:
        """The standard deviation of one row's score, or what stands for that; infinite if it is not known."""
        return self._standard_error(self.pieces) * math.sqrt(self.row_count)

    def is_noisy(self, share_seen: float = 1.0) -> bool:
        """Return whether the score is known to be little above its error on all folds, of which these are a share."""
        error = self._standard_error(self.pieces)
        return math.isfinite(error) and error * math.sqrt(share_seen) >= _NOISY * abs(self.score)

    def lead_over(self, other: "Evidence", share_left: float) -> "Lead":
        """Return how much better this candidate is than another on the same folds, with that share of all to come."""
        with np.errstate(invalid="ignore"):
            gain = np.where(self.scores == other.scores, 0.0, self.scores - other.scores).mean()  # two failures tie
            error = self._standard_error(self.pieces - other.pieces)
        return Lead(float(gain), error, error * math.sqrt(share_left) if share_left else 0.0)

    def _standard_error(self, pieces: Floats) -> float:
        """Return that of the mean over the folds, if their pieces have these scores."""
        count, folds_with_pieces = len(pieces), float(self.shares.sum())
        if count < MIN_PIECES:
            return math.inf
        with np.errstate(all="ignore"):
            deviations = self.shares * (pieces - dot(self.shares, pieces) / folds_with_pieces)
            variance_of_a_fold = dot(deviations, deviations) * count / (count - 1) / folds_with_pieces
        error = math.sqrt(variance_of_a_fold / len(self.scores))
        return math.inf if math.isnan(error) else error


class Lead(NamedTuple):
    gain: float
    standard_error: float
    doubt: float  # the likely difference between this gain and that on all the folds
