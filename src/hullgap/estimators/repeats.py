"""Identical rows: which they are, and whether they are copies of one observation or separate observations.

A row must be held out together with its copies, or a model that has learned it by heart would look sure of it. But
where columns have few values, rows are identical by chance, and new rows will repeat them too. Such rows are
*counts*, and are held out one observation at a time.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, chunks_of, dense, slices
from hullgap.native.rows import RowData

_MOST_LEVELS = 16  # of a column of counts; one with more values holds measurements
_MOST_CELLS_PER_POINT = 4  # combinations that the columns allow, for each that occurs
_FEW_POINTS = 32  # of which none could be held out whole without hiding much of the table
_LEAST_COPIES = 20  # of the mean point, if there are more points than that
_MOST_COUNTED = 2**52  # total weight, up to which float64 counts copies exactly
_COLUMNS_AT_ONCE = 64


class Repeats(NamedTuple):
    """For each of some rows: its *point*, which identical rows share whatever their labels, and its copies."""

    points: Ints  # numbered in the order of their first rows
    copies: Floats
    are_counts: bool

    @classmethod
    def of(cls, X: Any, rows: Ints, labels: Ints, weights: Floats, multiples: Ints | None = None) -> "Repeats":
        """Find the repeats among those rows of ``X``, each of which has a label and a weight above zero.

        Whole-number weights are numbers of copies. Otherwise ``multiples`` are, and by default each row is one.
        """
        is_whole = (weights == np.round(weights)).all() and weights.sum() < _MOST_COUNTED
        copies = weights if is_whole else np.ones(len(rows)) if multiples is None else multiples.astype(np.float64)
        if not _is_numeric(X):  # what a kernel function takes may be anything
            return cls(np.arange(len(rows)), copies, False)
        X = X if sp.issparse(X) else np.asarray(X)
        firsts, points = _points_of(sp.csr_array(X) if sp.issparse(X) else X, rows)
        return cls(points, copies, _are_counts(X, rows[firsts], points, labels, copies))


def _is_numeric(X: Any) -> bool:
    is_table = sp.issparse(X) or (hasattr(X, "shape") and len(X.shape) == 2 and np.asarray(X).dtype.kind in "biuf")
    return bool(is_table)


def _points_of(X: Matrix, rows: Ints) -> tuple[Ints, Ints]:
    """Return the place of each point's first row, and each row's point."""
    chunks = (as_matrix(X[rows[chunk]]) for chunk in chunks_of(X, len(rows)))
    keys = np.concatenate([RowData.of(chunk).hashes(np.arange(chunk.shape[0])) for chunk in chunks])
    _, firsts, by_key = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[by_key]


def _are_counts(X: Matrix, first_rows: Ints, points: Ints, labels: Ints, copies: Floats) -> bool:
    """Return whether chance explains the repeats.

    It does if every column has few values, and either most of their combinations occur or identical rows differ in
    their labels, which mere copies would not.
    """
    point_count, total = len(first_rows), copies.sum()
    if total == point_count or (point_count > _FEW_POINTS and total < _LEAST_COPIES * point_count):
        return False
    entropy = _entropy_of_columns(sp.csr_array(X)[first_rows] if sp.issparse(X) else X[first_rows])
    if entropy is None:
        return False
    some_label = np.empty(point_count, labels.dtype)
    some_label[points] = labels
    is_mixed = np.bincount(points, labels != some_label[points]) > 0
    return bool(entropy <= np.log(_MOST_CELLS_PER_POINT * point_count) or copies[is_mixed[points]].sum() > total / 2)


def _entropy_of_columns(X: Matrix) -> float | None:
    """Return the sum of the columns' entropies, or None if a column has many values.

    Its exponential is the number of combinations that independent columns would usually give.
    """
    if sp.issparse(X):
        used, columns = np.unique(X.indices, return_inverse=True)
        X = sp.csr_array((X.data, columns, X.indptr), (X.shape[0], max(len(used), 1))).tocsc()
    entropy = 0.0
    for part in slices(X.shape[1], _COLUMNS_AT_ONCE):
        for column in dense(X[:, part]).T:
            shares = np.unique(column, return_counts=True)[1] / len(column)
            if len(shares) > _MOST_LEVELS:
                return None
            entropy -= float(shares @ np.log(shares))
    return entropy
