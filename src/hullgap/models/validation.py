"""Checks on a model's arrays, which may come from a damaged file or pickle. Each failure is a `ValueError`."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Matrix, as_matrix

MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading a damaged model can raise."""

_DTYPES = {"f": np.float64, "i": np.int64}


def checked_array(name: str, values: Any, kind: str, *shape: int | None, finite: bool = True) -> Array:
    """Return the values as a C-ordered array of float64 (kind ``"f"``) or int64 (``"i"``). None is any size."""
    array = np.asarray(values)
    is_valid = array.dtype.kind == kind and (array.shape == shape or _fits(array.shape, shape))
    if is_valid and finite and kind == "f":
        is_valid = np.count_nonzero(np.isfinite(array)) == array.size
    if not is_valid:
        raise ValueError(f"{name} has the wrong type, shape or values")
    return np.asarray(array, _DTYPES[kind], order="C")


def checked_matrix(name: str, values: Any, rows: int, width: int | None = None) -> Matrix:
    """Return dense or sparse rows of finite numbers as a `Matrix`."""
    if not sp.issparse(values):
        return checked_array(name, values, "f", rows, width)
    if values.format != "csr" or not _fits(values.shape, (rows, width)):
        raise ValueError(f"{name} has the wrong type, shape or values")
    return checked_sparse(name, values.data, values.indices, values.indptr, values.shape)


def checked_sparse(name: str, data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Matrix:
    """Return the `Matrix` with these CSR arrays. SciPy itself follows indices without checking them."""
    rows, width = shape
    data = checked_array(name, data, "f", None)
    are_integers = indices.dtype.kind == indptr.dtype.kind == "i"
    if not (are_integers and indices.shape == data.shape and indptr.shape == (rows + 1,)):
        raise ValueError(f"{name} has indices of the wrong type or shape")
    has_ordered_rows = indptr[0] == 0 and indptr[-1] == len(data) and (indptr[:-1] <= indptr[1:]).all()
    if not (has_ordered_rows and indices.min(initial=0) >= 0 and indices.max(initial=-1) < width):
        raise ValueError(f"{name} has indices out of range")
    matrix = sp.csr_array((data, indices, indptr), shape)
    return matrix if matrix.has_canonical_format and data.all() else as_matrix(matrix)


def _fits(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    if len(shape) != len(wanted):
        return False
    return all(size is None or size == actual for size, actual in zip(wanted, shape, strict=True))
