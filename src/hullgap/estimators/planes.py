"""The weight vectors of a linear model, one for each pair: summing them up, and scoring rows with them."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, as_matrix, centre_of, column_peaks, dense, entry_rows, slices
from hullgap.caching import cached_property
from hullgap.geometry.norms import Norm
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.formula import DENSE_PLANES

_ENTRIES_AT_ONCE = 2**16

_MANY_WEIGHTS = 2**16  # below this, one product with the weights is as fast as anything
_SPARSE_COST = 2  # of an entry of a sparse product, in entries of a dense one
_PROBES = 4
_AGREEMENT = 1e-12  # between two ways to a score, relative to the margin or to the score


def summed_rows(coefficients: Matrix, rows: Matrix) -> Matrix:
    """Return ``coefficients @ rows``, as a sparse matrix if the rows are wide."""
    columns = columns_to_keep(rows)
    sums = coefficients @ columns.narrowed(rows)
    return columns.widened(as_matrix(sums))


def row_norms(weights: Matrix, norm: Norm) -> Floats:
    """Return the norm of each row, without filling out sparse ones."""
    if sp.issparse(weights):
        places_in_row = np.arange(weights.nnz) - weights.indptr[entry_rows(weights)]
        shape = weights.shape[0], places_in_row.max(initial=0) + 1
        weights = sp.csr_array((weights.data, places_in_row, weights.indptr), shape)
    parts = slices(weights.shape[0], _ENTRIES_AT_ONCE // weights.shape[1])
    return np.concatenate([norm(dense(weights[part])) for part in parts])


class Planes:
    """Scores rows under ``weights``. A sparse row costs only the weights of the columns that it fills."""

    def __init__(self, weights: Matrix) -> None:
        self._columns = columns_to_keep(weights)
        self._weights = self._columns.narrowed(weights)

    def __call__(self, X: Matrix) -> Floats:
        """Return ``X @ weights.T``."""
        X = self._columns.narrowed(X)
        if not sp.issparse(X):
            return np.asarray((self._weights @ X.T).T)
        by_column = self._by_column
        if sp.issparse(by_column) and X.indices.dtype != by_column.indices.dtype:
            # SciPy would otherwise copy the weights' indices to the wider type, at every call.
            index_type = sp.get_index_dtype((by_column.indices,), maxval=X.nnz)
            X = sp.csr_array((X.data, X.indices.astype(index_type), X.indptr.astype(index_type)), X.shape)
        return dense(X @ by_column)

    @cached_property
    def _by_column(self) -> Matrix:
        """The weights with a row for each column, in the layout that SciPy multiplies by without a copy."""
        pairs, width = self._weights.shape
        if sp.issparse(self._weights) and pairs * width > DENSE_PLANES:
            return self._weights.T.tocsr()
        return np.ascontiguousarray(dense(self._weights.T))


class FactoredPlanes:
    """Scores rows through the support vectors, which with many classes are far fewer than the weight vectors.

    A pair's own weights can be more accurate than the sum of its support vectors, and in a norm other than 2 they
    are not that sum at all. A few random rows show which pairs differ, and those keep their weights.
    """

    def __init__(self, weights: Floats, pair_weights: Matrix, vectors: Floats) -> None:
        self._pair_weights = pair_weights
        self._vectors = vectors - centre_of(vectors)  # each pair's coefficients sum to zero
        probes = np.random.default_rng(0).normal(size=(_PROBES, vectors.shape[1])) * column_peaks(vectors)
        with np.errstate(over="ignore", invalid="ignore"):
            agrees = np.isclose(self._sums(probes), weights @ probes.T, rtol=_AGREEMENT, atol=_AGREEMENT)
        self._exceptions = np.flatnonzero(~agrees.all(axis=1))
        self._own_weights = weights[self._exceptions]

    def __call__(self, X: Matrix) -> Floats:
        """Return ``X @ weights.T``."""
        sums = self._sums(X)
        sums[self._exceptions] = self._own_weights @ X.T
        return sums.T

    @property
    def exception_count(self) -> int:
        return len(self._exceptions)

    def _sums(self, X: Matrix) -> Floats:
        return np.asarray(self._pair_weights @ (self._vectors @ X.T))


def cheapest_planes(weights: Matrix, pair_weights: Matrix, vectors: Matrix) -> Planes | FactoredPlanes:
    """Return the form of the planes that reads the fewest numbers to score one row."""
    if sp.issparse(vectors) or not sp.issparse(pair_weights) or weights.size < _MANY_WEIGHTS or not len(vectors):
        return Planes(weights)
    factored_cost = vectors.size + _SPARSE_COST * pair_weights.nnz
    if factored_cost < weights.size:
        factored = FactoredPlanes(weights, pair_weights, vectors)
        if factored_cost + factored.exception_count * weights.shape[1] < weights.size:
            return factored
    return Planes(weights)
