"""Kernels for rows in which zero means "none": fingerprints and histograms. Such rows must not be centred."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, as_matrix, chunks_of, dense, dot, entries, entry_rows, squared_lengths
from hullgap.errors import InputError, require_number
from hullgap.kernels.base import Kernel
from hullgap.kernels.recipe import Measure, Profile, Recipe

_LARGEST_SQUARE = 1e290  # of a row's length, and one over the least
_LARGEST_CELL = 1e290


@dataclass
class Tanimoto(Kernel):
    """``<x, z> / (<x, x> + <z, z> - <x, z>)``, and 1 for two empty rows.

    On bits it is the number that both rows set, over the number that either does.

    Examples
    --------
    >>> import hullgap
    >>> hullgap.kernels.Tanimoto()([1, 1, 0, 1], [1, 0, 1, 1])
    0.5
    """

    _name = _short_name = "tanimoto"
    _may_be_standardised = False
    _is_local = _prefers_sparse_rows = True

    @property
    def merges_points(self) -> bool:
        return False

    @property
    def separates_finite_sets(self) -> bool:
        # It is the integral over s > 0 of t exp(s t), for t = <x, z>, times a positive factor for each row. That
        # series has every power but the constant, so S4 holds for rows that are not empty. The empty one stands apart.
        return True

    def _values(self, X: Matrix, Z: Matrix) -> Floats:
        shared = dense(X @ Z.T)
        either = squared_lengths(X)[:, None] + squared_lengths(Z) - shared
        return np.asarray(np.divide(shared, either, out=np.ones_like(shared), where=either > 0))

    def _diagonal(self, X: Matrix) -> Floats:
        return np.ones(X.shape[0])

    def _roundings(self, X: Matrix, Z: Matrix) -> float:
        """The denominator is at least half the sum of the squared lengths, beside which each sum's error is small."""
        return float(8 * (X.shape[1] + 4))

    def _check_domain(self, X: Matrix) -> None:
        lengths = squared_lengths(X)
        doubtful = np.flatnonzero(~((lengths > 1 / _LARGEST_SQUARE) & (lengths < _LARGEST_SQUARE)))
        if len(doubtful) and entries(X[doubtful]).any():
            raise InputError(
                "Under the Tanimoto kernel, some rows' squared lengths are out of the range of float64. Multiply all "
                "the rows by one constant, which changes no kernel value."
            )

    def _recipe(self) -> Recipe:
        return Recipe(Measure.DOT, Profile.TANIMOTO)


@dataclass
class ChiSquared(Kernel):
    """``exp(-gamma sum of (x - z)^2 / (x + z))``, for rows with no negative cell. It is scikit-learn's ``chi2_kernel``.

    Parameters
    ----------
    gamma : float
        How fast it falls.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.ChiSquared(0.5)([1, 0], [0, 1]), 4)
    0.3679
    """

    gamma: float = 1.0
    _name, _short_name, _options = "chi-squared", "chi2", ("gamma",)
    _may_be_standardised = _takes_negative_cells = False
    _is_local = _is_product = True

    def __post_init__(self) -> None:
        require_number("gamma", self.gamma, above=0)

    @property
    def domain(self) -> str:
        return "points with no negative cell"

    @property
    def merges_points(self) -> bool:
        return False

    @property
    def separates_finite_sets(self) -> bool:
        # A column's factor is exp(4 gamma x z / (x + z)), times one for each cell. Cauchy's matrix 1 / (x + z) of
        # distinct positive cells is not singular, so neither is the factor's matrix, nor that of the product.
        return True

    @classmethod
    def _scaled_gamma(cls, X: Matrix, weights: Floats) -> float:
        """Return one over the rows' mean distance from their mean."""
        shares = weights / weights.sum()
        mean: Floats
        if sp.issparse(X):
            entry_shares, columns = shares[entry_rows(X)], np.unique(X.indices, return_inverse=True)[1]
            mean = np.asarray(np.bincount(columns, entry_shares * X.data), np.float64)
            share_of_zeros = (1 - np.bincount(columns, entry_shares)) * (np.bincount(columns) < X.shape[0])
            distance = dot(entry_shares, _terms(X.data, mean[columns])) + dot(np.maximum(share_of_zeros, 0), mean)
        else:
            parts = chunks_of(X, len(X))
            mean = np.sum([np.einsum("i,ij->j", shares[part], as_matrix(X[part])) for part in parts], axis=0)
            distance = sum(dot(shares[part], _terms(as_matrix(X[part]), mean).sum(axis=1)) for part in parts)
        is_rounding = distance <= np.finfo(float).eps ** 1.5 * np.sum(mean) or distance < 1 / _LARGEST_CELL
        return 1.0 if is_rounding else 1 / distance

    def _column_factors(self, x: Floats, z: Floats) -> Floats:
        return np.asarray(np.exp(-self.gamma * _terms(x, z)))

    def _values(self, X: Matrix, Z: Matrix) -> Floats:
        if sp.issparse(X) and sp.issparse(Z):
            used = np.union1d(X.indices, Z.indices)
            X, Z = X[:, used], Z[:, used]
        distances = np.zeros((X.shape[0], Z.shape[0]))
        with np.errstate(over="ignore"):
            for left, right in zip(dense(X).T, dense(Z).T, strict=True):
                distances += _terms(left[:, None], right)
            return np.asarray(np.exp(-self.gamma * distances))

    def _diagonal(self, X: Matrix) -> Floats:
        return np.ones(X.shape[0])

    def _roundings(self, X: Matrix, Z: Matrix) -> float:
        """No term is negative, so the exponent's error is relative; and ``d exp(-d)`` is below 1."""
        return X.shape[1] + 12.0 if 1 / _LARGEST_CELL < self.gamma < _LARGEST_CELL else math.inf

    def _check_domain(self, X: Matrix) -> None:
        self._check_cells(X)
        if entries(X).max(initial=0.0) > _LARGEST_CELL:
            raise InputError(f"Under {self!r}, cells above {_LARGEST_CELL:g} overflow. Scale the rows down.")

    def _recipe(self) -> Recipe:
        return Recipe(Measure.CHI_SQUARED, Profile.EXP2, self.gamma / math.log(2), parameters=(0.0,))


def _terms(x: Floats, z: Floats) -> Floats:
    """Return ``(x - z)^2 / (x + z)``, which is zero where both are."""
    difference = x - z
    return np.asarray(difference * (difference / np.maximum(x + z, np.finfo(float).tiny)))
