"""The three forms of a model's kernel: one of ours, precomputed values, or a user's function."""

from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Ints
from hullgap.kernels import Kernel

PRECOMPUTED = "precomputed"

Space = Kernel | str | Callable[[Any, Any], Any]
"""A kernel in any of the three forms. The only text is `PRECOMPUTED`."""


def is_function(kernel: Any) -> bool:
    """Return whether the kernel is a user's function, whose rows can be anything."""
    return callable(kernel) and not isinstance(kernel, Kernel)


def is_compiled(kernel: Any) -> TypeGuard[Kernel]:
    """Return whether the compiled loops know the kernel's formula."""
    return isinstance(kernel, Kernel) and kernel._is_compiled


def lacks_formula(kernel: Any) -> bool:
    """Return whether an estimator's parameter is a table of values or runs a user's code."""
    return is_precomputed(kernel) or (callable(kernel) and not is_compiled(kernel))


def is_precomputed(kernel: Any) -> bool:
    """Return whether the rows are themselves the kernel's values."""
    return isinstance(kernel, str) and kernel == PRECOMPUTED


def gamma_of(space: Space) -> float:
    """Return the kernel's gamma, or 0 if it has none."""
    return float(getattr(space, "gamma", 0.0))


def take(X: Any, rows: Ints) -> Any:
    """Return some rows of whatever a user's kernel function accepts."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sp.issparse(X):
        return X.tocsr()[rows]
    if type(X) is np.ndarray and X.flags.c_contiguous:  # several times as fast as indexing, on narrow rows
        return X.take(rows, axis=0)
    if hasattr(X, "shape"):
        return X[rows]
    return [X[row] for row in rows]
