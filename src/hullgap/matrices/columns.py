"""Which columns of wide sparse rows a kernel is computed on, and what the others do to its values."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, entry_rows, squared_lengths
from hullgap.columns import Columns
from hullgap.kernels import Kernel
from hullgap.kernels.recipe import Profile
from hullgap.kernels.stationary import StationaryKernel
from hullgap.matrices.transform import RowTransform
from hullgap.native.rows import TileRows

_AFFORDABLE_WIDTH = 4096  # columns that cost too little to be worth dropping

# Each empty column multiplies a B-spline kernel by at most 2/3, and a Dirichlet kernel by at least 3, unless it
# leaves them as they are. This many take either out of the range of float64, so that more change nothing.
_SATURATING_WIDTH = 2048


def columns_to_keep(X: Matrix, kernel: Any = None) -> Columns:
    """Return the columns to keep: all, unless the rows are sparse and have more columns than entries."""
    width = X.shape[1]
    if not sp.issparse(X) or width <= max(X.nnz, _AFFORDABLE_WIDTH):
        return Columns(width)
    counts_empty_columns = isinstance(kernel, StationaryKernel) and kernel._peak(1) != 1
    always_kept = np.arange(_SATURATING_WIDTH if counts_empty_columns else 1)  # a matrix needs one column
    return Columns(width, np.union1d(X.indices, always_kept))


def new_rows(columns: Columns, transform: RowTransform, X: Matrix, float32: bool = False) -> TileRows:
    """Return rows of the full width, prepared on the kept columns. Where lengths count, the dropped cells' do too."""
    rows = transform.rows(columns.narrowed(X), float32)
    if columns.drops_any and transform.recipe.profile == Profile.TANIMOTO:
        rows.own_terms[:] = -squared_lengths(X) / 2
    return rows


def dropped_factors(columns: Columns, kernel: Kernel, X: Matrix) -> Floats | None:
    """Return what the dropped columns of each new row multiply its kernel values by; None if by nothing.

    The old rows are zero there. An inner product with them gains nothing, and a product kernel gains one
    factor for each entry, whichever old row it is taken with.
    """
    if not columns.drops_any or not (kernel._is_product and kernel._is_local):
        return None
    rows = sp.csr_array(X)
    is_dropped = ~columns.find(rows.indices)[1]
    factors, zero = np.ones(rows.shape[0]), np.zeros(1)
    with np.errstate(over="ignore"):
        entry_factors = kernel._column_factors(rows.data[is_dropped], zero) / kernel._column_factors(zero, zero)
    np.multiply.at(factors, entry_rows(rows)[is_dropped], entry_factors)
    return factors
