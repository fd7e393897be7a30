"""The planes of a linear model, ``coef`` with a row for each machine: summing them up, and scoring rows with them."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, as_matrix, centre_of, column_peaks, dense, entry_rows, slices
from hullgap.caching import cached_property
from hullgap.geometry.norms import Norm
from hullgap.kernels import Linear
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.formula import DENSE_PLANES

_ENTRIES_AT_ONCE = 2**16

_MANY_ENTRIES = 2**16  # below this, one product with ``coef`` is as fast as anything
_SPARSE_COST = 2  # of an entry of a sparse product, in entries of a dense one
_PROBES = 4
_AGREEMENT = 1e-12  # between two ways to a score, relative to the margin or to the score


def summed_rows(dual_coef: Matrix, rows: Matrix) -> Matrix:
    """Return ``dual_coef @ rows``, as a sparse matrix if the rows are wide."""
    columns = columns_to_keep(rows)
    sums = dual_coef @ columns.narrowed(rows)
    return columns.widened(as_matrix(sums))


def row_norms(coef: Matrix, norm: Norm) -> Floats:
    """Return the norm of each row, without filling out sparse ones."""
    if norm.weights is not None:
        coef, norm = coef @ sp.diags_array(np.array(norm.weights)), Norm(norm.p)
    if sp.issparse(coef) and type(norm) is Norm:  # to which the places of the entries do not matter
        coef = as_matrix(coef)
        places_in_row = np.arange(coef.nnz) - coef.indptr[entry_rows(coef)]
        shape = coef.shape[0], places_in_row.max(initial=0) + 1
        coef = sp.csr_array((coef.data, places_in_row, coef.indptr), shape)
    parts = slices(coef.shape[0], _ENTRIES_AT_ONCE // coef.shape[1])
    return np.concatenate([norm(dense(coef[part])) for part in parts])


class Planes:
    """Scores rows under ``coef``. A sparse row costs only the entries of the columns that it fills."""

    def __init__(self, coef: Matrix) -> None:
        self._columns = columns_to_keep(coef)
        self._coef = self._columns.narrowed(coef)

    def __call__(self, X: Matrix) -> Floats:
        """Return ``X @ coef.T``."""
        X = self._columns.narrowed(X)
        if not sp.issparse(X):
            return np.asarray((self._coef @ X.T).T)
        by_column = self._by_column
        if sp.issparse(by_column) and X.indices.dtype != by_column.indices.dtype:
            # SciPy would otherwise copy the planes' indices to the wider type, at every call.
            index_type = sp.get_index_dtype((by_column.indices,), maxval=X.nnz)
            X = sp.csr_array((X.data, X.indices.astype(index_type), X.indptr.astype(index_type)), X.shape)
        return dense(X @ by_column)

    @cached_property
    def _by_column(self) -> Matrix:
        """The planes with a row for each column, in the layout that SciPy multiplies by without a copy."""
        machine_count, width = self._coef.shape
        if sp.issparse(self._coef) and machine_count * width > DENSE_PLANES:
            return self._coef.T.tocsr()
        return np.ascontiguousarray(dense(self._coef.T))


class FactoredPlanes:
    """Scores rows through the support vectors, which with many classes are far fewer than the planes.

    A machine's own plane can be more accurate than the sum of its centred support vectors. In a norm other than 2, or
    if its coefficients do not sum to zero, it is not that sum at all. A few random rows show which machines differ,
    and those keep their planes.
    """

    def __init__(self, coef: Floats, dual_coef: Matrix, vectors: Floats) -> None:
        self._dual_coef = dual_coef
        self._vectors = vectors - centre_of(vectors)
        probes = np.random.default_rng(0).normal(size=(_PROBES, vectors.shape[1])) * column_peaks(vectors)
        with np.errstate(over="ignore", invalid="ignore"):
            agrees = np.isclose(self._sums(probes), coef @ probes.T, rtol=_AGREEMENT, atol=_AGREEMENT)
        self._exceptions = np.flatnonzero(~agrees.all(axis=1))
        self._own_coef = coef[self._exceptions]

    def __call__(self, X: Matrix) -> Floats:
        """Return ``X @ coef.T``."""
        sums = self._sums(X)
        sums[self._exceptions] = self._own_coef @ X.T
        return sums.T

    @property
    def exception_count(self) -> int:
        return len(self._exceptions)

    def _sums(self, X: Matrix) -> Floats:
        return np.asarray(self._dual_coef @ (self._vectors @ X.T))


def cheapest_planes(coef: Matrix, dual_coef: Matrix, vectors: Matrix) -> Planes | FactoredPlanes:
    """Return the form of the planes that reads the fewest numbers to score one row."""
    if sp.issparse(vectors) or not sp.issparse(dual_coef) or coef.size < _MANY_ENTRIES or not len(vectors):
        return Planes(coef)
    factored_cost = vectors.size + _SPARSE_COST * dual_coef.nnz
    if factored_cost < coef.size:
        factored = FactoredPlanes(coef, dual_coef, vectors)
        if factored_cost + factored.exception_count * coef.shape[1] < coef.size:
            return factored
    return Planes(coef)


def linear_planes(space: object, by_machine: Matrix, vectors: Matrix) -> Matrix | None:
    """Return each machine's normal, from its coefficients on the vectors, if the kernel is linear."""
    return summed_rows(by_machine, vectors) if isinstance(space, Linear) else None
