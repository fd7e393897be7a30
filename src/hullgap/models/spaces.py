"""The three forms of a model's kernel: one of ours, precomputed values, or a user's function."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, dense
from hullgap.errors import InputError
from hullgap.kernels import Kernel

PRECOMPUTED = "precomputed"

Space = Kernel | str | Callable[[Any, Any], Any]
"""A kernel in any of the three forms. The only text is `PRECOMPUTED`."""


def is_function(kernel: Any) -> bool:
    """Return whether the kernel is a user's function, whose rows can be anything."""
    return callable(kernel) and not isinstance(kernel, Kernel)


def is_precomputed(kernel: Any) -> bool:
    """Return whether the rows are themselves the kernel's values."""
    return isinstance(kernel, str) and kernel == PRECOMPUTED


def take(X: Any, rows: Ints) -> Any:
    """Return some rows of whatever a user's kernel function accepts."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sp.issparse(X):
        return X.tocsr()[rows]
    if hasattr(X, "shape"):
        return X[rows]
    return [X[row] for row in rows]


def row_count(X: Any) -> int:
    """Return the number of rows of a matrix, or of items in a list."""
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def function_values(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Floats:
    """Return the checked values of a user's kernel function between two sets of rows."""
    values = np.ascontiguousarray(dense(function(left, right)), np.float64)
    shape = row_count(left), row_count(right)
    if values.shape != shape:
        raise InputError(f"The kernel function must return a value for each pair of rows, {shape}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError("The kernel function returned NaN or infinity. Check the rows that it was given.")
    return values
