"""Setting aside the empty columns of wide sparse rows, so that work and memory go by the entries alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, entry_rows
from hullgap.kernels import Kernel
from hullgap.kernels.stationary import StationaryKernel

_AFFORDABLE_WIDTH = 4096  # columns that cost too little to be worth dropping

# Each empty column multiplies a B-spline kernel by at most 2/3, and a Dirichlet kernel by at least 3, unless it
# leaves them as they are. This many take either out of the range of float64, so that more change nothing.
_SATURATING_WIDTH = 2048


@dataclass(frozen=True)
class Columns:
    """The columns that are kept of some rows. The others are empty, and the kernel is the same without them."""

    width: int
    kept: Ints | None = None  # ascending; None if every column is kept

    @classmethod
    def of(cls, X: Matrix, kernel: Any = None) -> "Columns":
        """Return the columns to keep: all, unless the rows are sparse and have more columns than entries."""
        width = X.shape[1]
        if not sp.issparse(X) or width <= max(X.nnz, _AFFORDABLE_WIDTH):
            return cls(width)
        counts_empty_columns = isinstance(kernel, StationaryKernel) and kernel._peak(1) != 1
        always_kept = np.arange(_SATURATING_WIDTH if counts_empty_columns else 1)  # a matrix needs one column
        return cls(width, np.union1d(X.indices, always_kept))

    @property
    def drops_any(self) -> bool:
        return self.kept is not None

    def narrowed(self, X: Matrix) -> Matrix:
        """Return the kept columns of rows of the full width."""
        if self.kept is None:
            return X
        if not sp.issparse(X):
            return X.take(self.kept, axis=1)
        places, is_kept = self._find(X.indices)
        kept_before = np.concatenate([[0], np.cumsum(is_kept)])
        return _csr(X.data[is_kept], places[is_kept], kept_before[X.indptr], len(self.kept))

    def widened(self, X: Matrix) -> Matrix:
        """Return narrowed rows at the full width. They are sparse if any column was dropped."""
        if self.kept is None:
            return X
        rows = sp.csr_array(X)
        return _csr(rows.data, self.kept[rows.indices], rows.indptr, self.width)

    def dropped_factors(self, kernel: Kernel, X: Matrix) -> Floats | None:
        """Return what the dropped columns of each new row multiply its kernel values by; None if by nothing.

        The old rows are zero there. An inner product with them gains nothing, and a stationary kernel gains one
        factor for each entry, whichever old row it is taken with.
        """
        if self.kept is None or not isinstance(kernel, StationaryKernel):
            return None
        rows = sp.csr_array(X)
        is_dropped = ~self._find(rows.indices)[1]
        factors = np.ones(rows.shape[0])
        with np.errstate(over="ignore"):
            entry_factors = kernel._factor(rows.data[is_dropped]) / kernel._peak(1)
        np.multiply.at(factors, entry_rows(rows)[is_dropped], entry_factors)
        return factors

    def _find(self, columns: Ints) -> tuple[Ints, Mask]:
        """Return each column's place among the kept ones, and whether it is one of them."""
        assert self.kept is not None
        places = np.searchsorted(self.kept, columns)
        return places, self.kept.take(places, mode="clip") == columns


def _csr(values: Floats, columns: Ints, starts: Ints, width: int) -> Matrix:
    """Return a sparse matrix with the smallest type of index that holds it."""
    index_type = sp.get_index_dtype(maxval=max(width, len(values)))
    return sp.csr_array((values, columns.astype(index_type), starts.astype(index_type)), (len(starts) - 1, width))
