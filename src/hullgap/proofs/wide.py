"""Proofs about wide sparse rows, which list the columns in use and are about those alone."""

from typing import Any

import numpy as np

from hullgap.arrays import Matrix, entries
from hullgap.columns import Columns
from hullgap.kernels import Kernel
from hullgap.kernels.dot_product import DotProductKernel
from hullgap.proofs.reading import positions, require


def ignores_empty_columns(kernel: Kernel) -> bool:
    """Return whether a column of zeros leaves the kernel's values as they are."""
    return isinstance(kernel, DotProductKernel) or (kernel._is_compiled and kernel._largest(np.zeros((1, 1))) == 1)


def columns_that_matter(kernel: Kernel, X: Matrix) -> Columns:
    """Return the columns that the kernel's values on these rows depend on."""
    return Columns.in_use(X) if ignores_empty_columns(kernel) else Columns(X.shape[1])


def in_listed_columns(listed: Any, kernel: Kernel, X: Matrix) -> Matrix:
    """Return the listed columns of the rows. What holds of those holds of the rows, for the others must be empty."""
    kept = positions(listed)
    width = X.shape[1]
    is_in_order = len(kept) and (np.diff(kept) > 0).all() and kept[0] >= 0 and kept[-1] < width
    require(is_in_order, "its columns in use are out of order or out of range")
    require(ignores_empty_columns(kernel), "under this kernel no column may be left out")
    narrowed = Columns(width, kept).narrowed(X)
    require(np.count_nonzero(entries(narrowed)) == np.count_nonzero(entries(X)), "it leaves out a column in use")
    return narrowed
