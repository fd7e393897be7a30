"""Identical rows: which they are, and whether they are copies of one observation or separate observations.

A row must be held out together with its copies, or a model that has learned it by heart would look sure of it. But
some rows are identical by nature, as where columns have few values or are mostly zero, and new rows will repeat them
too. Such rows are *counts*, and are held out one observation at a time.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_matrix, chunks_of, dense, slices
from hullgap.native.rows import RowData

_MAX_CELLS_PER_POINT = 4  # rows are crowded if the columns allow at most this many combinations for each
FEW_POINTS = 16  # with this few, the numbers of repeats may have a common factor by chance
_MIN_COMMON_REPEATS = 8  # repeats of a row that is common by nature
_TIMES_USUAL = 4  # and how many times the median of its class that is
_MAX_EXACT_COUNT = 2**52  # total weight, up to which float64 counts copies exactly
_COLUMNS_AT_ONCE = 64


class Repeats(NamedTuple):
    """What is known of each of some rows. Identical rows share a *point*, whatever their labels."""

    points: Ints  # numbered in the order of their first rows
    observations: Floats  # that the row stands for; 1 unless it is a count
    is_count: Mask  # the same for all the rows of a point

    @classmethod
    def none(cls, count: int) -> "Repeats":
        return cls(np.arange(count), np.ones(count), np.zeros(count, bool))

    @classmethod
    def of(cls, X: Any, rows: Ints, labels: Ints, weights: Floats, multiples: Ints) -> "Repeats":
        """Find the repeats among those rows of ``X``, no two of which are the same in both values and label.

        Each was given ``multiples`` times, with that total weight. Weights count observations only in a table of
        counts, which lists a row once for each of its labels.
        """
        if not _is_numeric(X):  # what a kernel function takes may be anything
            return cls.none(len(rows))
        X = sp.csr_array(X) if sp.issparse(X) else np.asarray(X)
        firsts, points = points_of(X, rows)
        is_mixed = np.bincount(points)[points] > 1
        is_table = (multiples == 1).all() and are_whole(weights) and weights[is_mixed].sum() > weights.sum() / 2
        observations = weights.astype(np.int64) if is_table else multiples
        if len(firsts) > FEW_POINTS:
            observations = without_common_factors(observations, labels)
        is_natural = is_mixed | _are_common(observations, labels)  # mere copies would not differ in their labels
        if observations.max() > 1 and (
            observations[is_mixed].sum() > observations.sum() / 2 or is_crowded(X[rows[firsts]])
        ):
            is_natural[:] = True
        is_count = (np.bincount(points, is_natural & (observations > 1)) > 0)[points]
        return cls(points, np.where(is_count, observations, 1.0), is_count)

    def evidence(self, weights: Floats) -> Floats:
        """Return each row's effective number of observations. Copies add none; a point's labels split it by weight."""
        of_point = np.where(self.is_count, np.bincount(self.points, self.observations)[self.points], 1.0)
        return np.asarray(of_point * weights / np.bincount(self.points, weights)[self.points])


def are_whole(weights: Floats) -> bool:
    return bool((weights == np.round(weights)).all() and weights.sum() < _MAX_EXACT_COUNT)


def _is_numeric(X: Any) -> bool:
    is_table = sp.issparse(X) or (hasattr(X, "shape") and len(X.shape) == 2 and np.asarray(X).dtype.kind in "biuf")
    return bool(is_table)


def points_of(X: Matrix, rows: Ints) -> tuple[Ints, Ints]:
    """Return the place of each point's first row, and each row's point."""
    chunks = (as_matrix(X[rows[chunk]]) for chunk in chunks_of(X, len(rows)))
    keys = np.concatenate([RowData.of(chunk).hashes(np.arange(chunk.shape[0])) for chunk in chunks])
    _, firsts, by_key = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[by_key]


def without_common_factors(repeats: Ints, labels: Ints) -> Ints:
    """Return the numbers of repeats as they were before any whole class was copied."""
    factors = np.zeros(labels.max() + 1, np.int64)
    np.gcd.at(factors, labels, repeats)
    return np.asarray(repeats // factors[labels])


def _are_common(repeats: Ints, labels: Ints) -> Mask:
    """Return which rows repeat far more often than is usual in their class, as oversampling would not make them."""
    is_common = repeats >= _MIN_COMMON_REPEATS
    for label in np.unique(labels[is_common]):
        is_own = labels == label
        is_common[is_own] &= repeats[is_own] >= _TIMES_USUAL * np.median(repeats[is_own])
    return is_common


def is_crowded(X: Matrix) -> bool:
    """Return whether these distinct rows cover a large part of all the combinations of their columns' values."""
    return has_few_combinations(X, _MAX_CELLS_PER_POINT * X.shape[0])


def can_repeat_by_chance(distinct: Matrix, row_count: int) -> bool:
    """Return whether two of so many rows may well be identical, as two of a few people may share a birthday."""
    return has_few_combinations(distinct, float(row_count) ** 2)


def has_few_combinations(X: Matrix, most: float) -> bool:
    """Return whether the columns' values combine to at most so many rows.

    Independent columns usually give as many combinations as the exponential of their summed entropies.
    """
    if sp.issparse(X):
        used, columns = np.unique(X.indices, return_inverse=True)
        X = sp.csr_array((X.data, columns, X.indptr), (X.shape[0], max(len(used), 1))).tocsc()
    room = np.log(most)
    for part in slices(X.shape[1], _COLUMNS_AT_ONCE):
        for column in dense(X[:, part]).T:
            shares = np.unique(column, return_counts=True)[1] / len(column)
            room += shares @ np.log(shares)
            if room < 0:
                return False
    return True
