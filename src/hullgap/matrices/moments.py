"""Weighted means and variances of columns, which an offset costs no digits, and which parts of the rows can join."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix


class Moments(NamedTuple):
    """Of each column of some rows."""

    total: float  # of the rows' weights
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, X: Matrix, weights: Floats) -> "Moments":
        """The weights are positive. Sparse rows are in CSR form."""
        total = float(weights.sum())
        shares = weights / total
        if not sp.issparse(X):
            moved = X - X[0]  # so that a constant column has no variance at all
            mean = np.einsum("i,ij->j", shares, moved)
            moved -= mean
            return cls(total, X[0] + mean, np.einsum("i,ij,ij->j", shares, moved, moved))
        width, shares = X.shape[1], np.repeat(shares, np.diff(X.indptr))
        mean = np.asarray(np.bincount(X.indices, shares * X.data, width), np.float64)
        has_zeros = np.bincount(X.indices, minlength=width) < X.shape[0]
        share_of_zeros = np.maximum(1 - np.bincount(X.indices, shares, width), 0) * has_zeros
        squares = np.bincount(X.indices, shares * (X.data - mean[X.indices]) ** 2, width)
        return cls(total, mean, squares + share_of_zeros * mean**2)

    @classmethod
    def joined(cls, parts: Iterable["Moments"]) -> "Moments":
        """Return the moments of the rows of all the parts, of which there is at least one."""
        return reduce(_joined, parts)


def _joined(first: Moments, second: Moments) -> Moments:
    total = first.total + second.total
    first_share, second_share, step = first.total / total, second.total / total, second.mean - first.mean
    variance = first_share * first.variance + second_share * second.variance + first_share * second_share * step**2
    return Moments(total, first.mean + second_share * step, variance)
