"""`Background`: what a model keeps of its training rows, so that `explain` can tell how much each term varies.

The support vectors cannot tell. They lie along the boundary, where the columns that decide most vary least.
"""

from collections.abc import Mapping
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix, chunks_of, stacked
from hullgap.kernels.dot_product import SeriesKernel
from hullgap.kernels.expansion import MAX_FEATURES, is_expandable
from hullgap.matrices.merging import Merged
from hullgap.matrices.moments import Moments
from hullgap.models.made_up_rows import made_up_rows
from hullgap.models.model import Model
from hullgap.models.spaces import take
from hullgap.models.validation import checked_array, checked_matrix

_SAMPLE_ROWS = 256
_SAMPLE_ROWS_OF_A_CLASS = 32  # where that comes to more
_POOL_ENTRIES = 2**17  # of the rows that are searched for far ones, so that a fit hardly pays for it
_MIN_ROWS_TO_DISGUISE = 5  # rows of a class; made-up ones would give fewer away, so those are left out
_MIN_POOL_FACTOR = 2  # times the size of the sample


class Background(NamedTuple):
    """Weighted rows that stand for the training rows.

    A linear model's terms need only each column's mean and variance in each class. It keeps two made-up rows for
    each class, which have those. The spread of a product depends on how its columns go together, so any other model
    keeps a sample of real rows. Its support vectors then stand for themselves, and their weights and labels come first.
    The sample is never stored: a file or a pickle gets made-up rows in its place.
    """

    rows: Matrix
    weights: Floats
    labels: Ints  # places among the classes; 0 if there are none
    are_real: bool = False
    row_counts: Ints | None = None  # the different rows of each class, if these are its moments and not yet stored

    @classmethod
    def of(cls, model: Model, X: Any, merged: Merged, has_classes: bool, support: Ints) -> "Background | None":
        """Return None if the model has no explanation. ``support`` says which rows of ``X`` it keeps, if any."""
        if not is_expandable(model.space) or X.shape[1] >= MAX_FEATURES:
            return None
        labels = merged.labels if has_classes else np.zeros(len(merged.rows), np.int64)
        with np.errstate(all="ignore"):
            if _is_linear(model):
                return _with_the_moments_of(X, merged, labels)
            return _sampled(X, merged, labels, support)

    @classmethod
    def from_fields(cls, stored: Mapping[str, Any], model: Model, class_count: int) -> "Background":
        """Return the background of that model, from a file or a pickle. Raises `ValueError` if it does not fit."""
        if not is_expandable(model.space):
            raise ValueError("a background that does not go with its kernel")
        count = stored["rows"].shape[0]
        rows = checked_matrix("background", stored["rows"], count, model.vectors.shape[1])
        weights = checked_array("background_weights", stored["weights"], "f", None)
        labels = checked_array("background_labels", stored["labels"], "i", len(weights))
        if len(weights) - count not in (0, len(model.support)) or not (weights > 0).all():
            raise ValueError("its background does not have a positive weight for each row")
        if not (labels.min(initial=0) >= 0 and labels.max(initial=0) < class_count):
            raise ValueError("its background has labels out of range")
        return cls(rows, weights, labels)

    def as_fields(self) -> dict[str, Any]:
        """Return what is stored, which holds no training row."""
        if not self.are_real:
            return {"rows": self.rows, "weights": self.weights, "labels": self.labels}
        first = len(self.weights) - self.rows.shape[0]
        rows, weights, labels = [self.rows[:0]], [self.weights[:first]], [self.labels[:first]]
        for label in np.unique(self.labels[first:]):
            own = np.flatnonzero(self.labels[first:] == label)
            if len(own) >= _MIN_ROWS_TO_DISGUISE:
                rows.append(made_up_rows(self.rows[own], self.weights[first + own]))
                weights.append(np.full(len(own), self.weights[first + own].mean()))
                labels.append(np.full(len(own), label))
        return {"rows": stacked(rows), "weights": np.concatenate(weights), "labels": np.concatenate(labels)}

    def without_small_classes(self) -> "Background | None":
        """Return the background without the moments of a few rows. Those of one or two are the rows themselves.

        The only pair of two classes needs just the moments of both together, so it keeps those.
        """
        if self.row_counts is None or self.row_counts.min() >= _MIN_ROWS_TO_DISGUISE:
            return self
        if len(self.row_counts) == 2 and self.row_counts.sum() >= _MIN_ROWS_TO_DISGUISE:
            pooled = _around_the_mean(self.rows, np.arange(len(self.labels)), self.weights)
            return Background(stacked([pooled, pooled]), np.ones(len(self.labels)), self.labels)
        kept = np.flatnonzero(self.row_counts[self.labels] >= _MIN_ROWS_TO_DISGUISE)
        return Background(self.rows[kept], self.weights[kept], self.labels[kept]) if len(kept) else None

    def is_estimate(self, model: Model) -> bool:
        """Return whether the spreads of the model's terms may differ from those over all the training rows."""
        if _is_linear(model):
            return False
        return not self.are_real or self.rows.shape[0] >= _sample_size(self.labels)

    def parts(self, model: Model) -> list["Background"]:
        """Return the rows, and the model's support vectors if they count, each with their own weights and labels."""
        first = len(self.weights) - self.rows.shape[0]
        own = Background(self.rows, self.weights[first:], self.labels[first:])
        return [own, Background(model.vectors, self.weights[:first], self.labels[:first])] if first else [own]


def _is_linear(model: Model) -> bool:
    return isinstance(model.space, SeriesKernel) and model.space._degree in (0, 1)


def _with_the_moments_of(X: Matrix, merged: Merged, labels: Ints) -> Background | None:
    """Return, for each class, the rows one deviation below and above its mean. Return None if those overflow."""
    row_counts = np.bincount(labels)
    parts = starmap(slice, pairwise([0, *accumulate(row_counts.tolist())]))
    pairs = [_around_the_mean(X, merged.rows[part], merged.weights[part]) for part in parts]
    rows = stacked(pairs)
    if not np.isfinite(rows.data if sp.issparse(rows) else rows).all():
        return None
    totals: Array = np.bincount(labels, merged.weights)
    return Background(rows, totals.repeat(2), np.arange(len(pairs)).repeat(2), row_counts=row_counts)


def _around_the_mean(X: Matrix, rows: Ints, weights: Floats) -> Matrix:
    if not sp.issparse(X):
        chunks = chunks_of(X, len(rows))
        return _two_rows(Moments.joined(Moments.of(as_matrix(X[rows[chunk]]), weights[chunk]) for chunk in chunks))
    narrow, columns = _without_empty_columns(as_matrix(X[rows]))
    values = _two_rows(Moments.of(narrow, weights)).ravel()
    return as_matrix(sp.csr_array((values, np.tile(columns, 2), len(columns) * np.arange(3)), (2, X.shape[1])))


def _two_rows(moments: Moments) -> Floats:
    deviation = np.sqrt(moments.variance)
    return np.array([moments.mean - deviation, moments.mean + deviation])


def _without_empty_columns(X: Matrix) -> tuple[Matrix, Ints]:
    """Return sparse rows with only the columns that they use, and those columns."""
    columns, places = np.unique(X.indices, return_inverse=True)
    return sp.csr_array((X.data, places, X.indptr), (X.shape[0], len(columns))), columns


def _sample_size(labels: Ints) -> int:
    return max(_SAMPLE_ROWS, _SAMPLE_ROWS_OF_A_CLASS * (int(labels.max()) + 1))


def _sampled(X: Matrix, merged: Merged, labels: Ints, support: Ints) -> Background:
    """Return a sample of the rows that are not support vectors, or all of them if they are few."""
    owners = np.zeros(X.shape[0], np.int64)
    owners[merged.members] = merged.owners
    kept = owners[support]
    copies = np.bincount(kept, minlength=len(labels))  # identical support vectors share one weight
    others = np.flatnonzero(copies == 0)
    weights, size = merged.weights[others], _sample_size(labels)
    if len(others) > size:
        pool_size = max(_MIN_POOL_FACTOR * size, _POOL_ENTRIES * X.shape[0] // max(X.size, 1))
        others, weights = _drawn(others, weights, _shares_by_class(weights, labels[others]), pool_size)
        far_shares = _shares_of_fourth_moments(as_matrix(take(X, merged.rows[others])), weights)
        others, weights = _drawn(others, weights, _shares_by_class(weights, labels[others]) + far_shares, size)
    weights = np.concatenate([merged.weights[kept] / copies[kept], weights])
    return Background(as_matrix(take(X, merged.rows[others])), weights, labels[np.concatenate([kept, others])], True)


def _shares_by_class(weights: Floats, labels: Ints) -> Floats:
    """Return shares that sum to 1, and are equal for all the classes, since each pair is explained by itself."""
    shares = weights / np.bincount(labels, weights)[labels]
    return np.asarray(shares / shares.sum())


def _shares_of_fourth_moments(X: Matrix, weights: Floats) -> Floats:
    """Return each row's mean share of the columns' fourth moments. A few far rows make most of a power's variance."""
    if sp.issparse(X):
        X = X if X.shape[1] <= X.nnz else _without_empty_columns(X)[0]
        owners = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        powers = weights[owners] * np.square(np.square(X.data))
        shares = np.bincount(owners, powers * _inverses(np.bincount(X.indices, powers))[X.indices], X.shape[0])
    else:
        powers = X - X.mean(axis=0)
        powers *= powers
        powers *= powers
        shares = weights * np.einsum("ij,j->i", powers, _inverses(np.einsum("i,ij->j", weights, powers)))
    total = shares.sum()
    return np.asarray(shares / total) if 0 < total < np.inf else np.zeros(len(weights))  # the powers may overflow


def _inverses(totals: Array) -> Floats:
    return np.where(totals > 0, 1 / totals, 0.0)


def _drawn(rows: Ints, weights: Floats, shares: Floats, size: int) -> tuple[Ints, Floats]:
    """Return so many of the rows, each the likelier for its share, with weights under which sums are unbiased.

    This is priority sampling. A row with a large share is sure to be drawn, and keeps its own weight.
    """
    if len(rows) <= size:
        return rows, weights
    priorities = shares / (1 - np.random.default_rng(size).random(len(rows)))
    order = np.argpartition(-priorities, size)
    chosen, threshold = np.sort(order[:size]), priorities[order[size]]
    return rows[chosen], weights[chosen] * np.fmax(1, threshold / shares[chosen])
