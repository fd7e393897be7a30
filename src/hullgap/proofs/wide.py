"""Claims about wide sparse rows, which are found and checked on the columns in use alone.

A proof lists its vectors over all the columns, so a claim is widened to be written, and narrowed to be checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hullgap.arrays import Matrix
from hullgap.columns import Columns
from hullgap.kernels import Kernel
from hullgap.kernels.dot_product import DotProductKernel

# Each kind of vector: its entry for an unused column, and how many constants follow the columns.
_VECTORS: dict[str, tuple[Any, int]] = {
    "weights": (0.0, 1),
    "integers": ("0", 1),
    "direction": (0.0, 0),
    "w": (0.0, 0),
    "centre": (0.0, 0),
    "spread": (1.0, 0),
}
_HOLDERS = ("plane", "distance", "objective", "least_degree")  # the witnesses that can hold vectors


def ignores_empty_columns(kernel: Kernel) -> bool:
    """Return whether a column of zeros leaves the kernel's values as they are."""
    return isinstance(kernel, DotProductKernel) or kernel._largest(np.zeros((1, 1))) == 1


def columns_that_matter(kernel: Kernel, X: Matrix) -> Columns:
    """Return the columns that the kernel's values on these rows depend on."""
    return Columns.in_use(X) if ignores_empty_columns(kernel) else Columns(X.shape[1])


def widened_claim(claim: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """Return the claim with its vectors over all the columns."""
    if columns.kept is None:
        return claim
    indices = columns.kept.tolist()

    def widened(name: str, values: list[Any]) -> list[Any]:
        blank, constants = _VECTORS[name]
        whole = [blank] * (columns.width + constants)
        for index, value in zip(indices + [-1] * constants, values, strict=True):
            whole[index] = value
        return whole

    return _with_vectors(claim, widened)


def narrowed_claim(claim: dict[str, Any], X: Matrix, columns: Columns) -> tuple[dict[str, Any], Matrix]:
    """Return the claim and the rows without the columns in which the rows and all of its vectors are blank."""
    if columns.kept is None:
        return claim, X
    kept = set(columns.kept.tolist())

    def noted(name: str, values: list[Any]) -> list[Any]:
        blank, constants = _VECTORS[name]
        if len(values) != columns.width + constants:
            raise ValueError("a list of numbers has the wrong length")
        kept.update(index for index, value in enumerate(values) if value != blank)
        return values

    _with_vectors(claim, noted)
    indices = sorted(kept - {columns.width})

    def narrowed(name: str, values: list[Any]) -> list[Any]:
        return [values[index] for index in indices] + values[columns.width :]

    return _with_vectors(claim, narrowed), Columns(columns.width, np.array(indices)).narrowed(X)


def _with_vectors(fields: dict[str, Any], change: Callable[[str, list[Any]], list[Any]]) -> dict[str, Any]:
    """Return a copy of a claim or a witness with ``change`` applied to each vector in it."""
    vectors = {name: change(name, fields[name]) for name in _VECTORS if name in fields}
    witnesses = {name: _with_vectors(fields[name], change) for name in _HOLDERS if name in fields}
    return {**fields, **vectors, **witnesses}
