"""The three ways a user can name a feature space: a kernel of ours, a table of values, or a function."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, dense
from hullgap.errors import InputError, OptionError, require_choice, require_number
from hullgap.kernels import Kernel
from hullgap.kernels.naming import NAMES, kernel_named
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.devices import matrix_on
from hullgap.matrices.given import FunctionMatrix, PrecomputedMatrix

PRECOMPUTED = "precomputed"

Space = Kernel | str | Callable[[Any, Any], Any]


def is_function(kernel: Any) -> bool:
    return callable(kernel) and not isinstance(kernel, Kernel)


def is_table(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == PRECOMPUTED


def check_kernel_options(kernel: Any, gamma: Any, degree: Any, coef0: Any) -> None:
    if isinstance(kernel, type):
        raise OptionError(f"The 'kernel' parameter is a class. Pass an instance: {kernel.__name__}().")
    if not callable(kernel):
        require_choice("kernel", kernel, (*NAMES, PRECOMPUTED))
    if isinstance(gamma, str):
        require_choice("gamma", gamma, ("scale", "auto"))
    else:
        require_number("gamma", gamma, least=0)
    require_number("degree", degree, least=0, whole=True)
    require_number("coef0", coef0)
    if isinstance(kernel, Kernel) and (gamma, degree, coef0) != ("scale", 3, 0):
        raise OptionError(
            f"gamma, degree and coef0 belong to the named kernels and would not reach {kernel!r}. "
            "Set the kernel's own parameters; a grid search calls them kernel__gamma and so on."
        )


def resolve(kernel: Any, gamma: Any, degree: int, coef0: float, X: Any, weights: Floats) -> Space:
    """Turn scikit-learn's parameters into a kernel. ``X`` and ``weights`` serve ``gamma="scale"``."""
    space: Space = kernel if is_table(kernel) else kernel_named(kernel, X, weights, gamma, degree, coef0)
    return space


def take(X: Any, rows: Ints) -> Any:
    """Some rows of whatever a user's kernel function accepts."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sp.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def row_count(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def call(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Floats:
    values, shape = np.ascontiguousarray(dense(function(left, right)), np.float64), (row_count(left), row_count(right))
    if values.shape != shape:
        raise InputError(f"The kernel function must return a value for each pair of rows, {shape}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError("The kernel function returned NaN or infinity. Check the rows that it was given.")
    return values


def matrix_for(space: Space, X: Any, rows: Ints, memory: float, device: str, offers_features: bool) -> KernelMatrix:
    """``X`` holds the merged rows for a kernel of ours, and otherwise what the user gave."""
    if isinstance(space, Kernel):
        return matrix_on(device, space, X, offers_features=offers_features)
    if device == "cuda":
        raise OptionError("device='cuda' needs the kernel's formula. Use one of hullgap.kernels, or device='cpu'.")
    if isinstance(space, str):
        return PrecomputedMatrix(_symmetric(X), rows)
    if 8 * len(rows) ** 2 <= memory:
        chosen = take(X, rows)
        return PrecomputedMatrix(_symmetric(call(space, chosen, chosen)), np.arange(len(rows)))
    return FunctionMatrix(lambda left, right: call(space, take(X, rows[left]), take(X, rows[right])), len(rows))


def _symmetric(table: Floats) -> Floats:
    sample = slice(None, None, len(table) // 64 + 1)
    if np.abs(table[sample] - table[:, sample].T).max() <= 1e-6 * np.abs(table[sample]).max():
        return table
    warnings.warn("The kernel matrix is not symmetric, so training uses (K + K.T) / 2.", stacklevel=2)
    return np.asarray((table + table.T) / 2)
