"""Setting aside the empty columns of wide sparse rows, so that work and memory go by the entries alone."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix

_WIDE = 2**14  # columns, above which sparse rows that leave most of them empty are worth narrowing


@dataclass(frozen=True)
class Columns:
    """The columns that are kept of some rows, which are empty in all the others."""

    width: int
    kept: Ints | None = None  # ascending; None if every column is kept

    @classmethod
    def in_use(cls, *matrices: Matrix) -> "Columns":
        """Return the columns that any of the matrices uses, if they are wide, sparse and mostly unused; or all."""
        width = matrices[0].shape[1]
        if width <= _WIDE or not all(map(sp.issparse, matrices)):
            return cls(width)
        kept = np.unique(np.concatenate([X.indices for X in matrices])).astype(np.int64)
        if 2 * len(kept) > width:
            return cls(width)
        if not len(kept):
            return cls(width, np.zeros(1, np.int64))  # a matrix needs one column
        return cls(width, kept)

    @property
    def drops_any(self) -> bool:
        return self.kept is not None

    def narrowed(self, X: Matrix) -> Matrix:
        """Return the kept columns of rows of the full width."""
        if self.kept is None:
            return X
        if not sp.issparse(X):
            return X.take(self.kept, axis=1)
        places, is_kept = self.find(X.indices)
        kept_before = np.concatenate([[0], np.cumsum(is_kept)])
        return _csr(X.data[is_kept], places[is_kept], kept_before[X.indptr], len(self.kept))

    def widened(self, X: Matrix) -> Matrix:
        """Return narrowed rows at the full width. They are sparse if any column was dropped."""
        if self.kept is None:
            return X
        rows = sp.csr_array(X)
        return _csr(rows.data, self.kept[rows.indices], rows.indptr, self.width)

    def widened_vector(self, vector: Floats, blank: float = 0.0) -> Floats:
        """Return a dense vector of the full width, with ``blank`` in the dropped columns."""
        if self.kept is None:
            return vector
        whole = np.full(self.width, blank)
        whole[self.kept] = vector
        return whole

    def find(self, columns: Ints) -> tuple[Ints, Mask]:
        """Return each column's place among the kept ones, and whether it is one of them."""
        assert self.kept is not None
        places = np.searchsorted(self.kept, columns)
        return places, self.kept.take(places, mode="clip") == columns


def _csr(values: Floats, columns: Ints, starts: Ints, width: int) -> Matrix:
    """Return a sparse matrix with the smallest type of index that holds it."""
    index_type = sp.get_index_dtype(maxval=max(width, len(values)))
    return sp.csr_array((values, columns.astype(index_type), starts.astype(index_type)), (len(starts) - 1, width))
