"""Which of the user's columns each column after a pipeline's steps comes from.

The steps may be anything, so they are tried. A *hybrid* has some columns of a row and the others of a second. If the
steps keep columns apart, each of a hybrid's outputs is that of one of the two. With a hybrid for each bit of a column's
number, the outputs spell out their origins. Random hybrids then test that reading.
"""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import EPSILON, Floats, Ints, Mask, Matrix, as_matrix, dense, slices
from hullgap.models.spaces import take

_TESTED_ROWS = 64  # spread over all, besides those that move an output furthest
_RANDOM_HYBRIDS = 4
_ENTRIES_AT_ONCE = 2**20
_AGREEMENT = 1e-7  # of the two rows' difference
_ROUNDINGS = 8


def origins_of(transform: Callable[[Any], Matrix], rows: Any, outputs: Matrix) -> Ints | None:
    """Return the column of ``rows`` that each of their ``outputs`` comes from; or None if some come from several.

    An output that is the same in all the rows contributes nothing, and is given to the first column.
    """
    count, width = rows.shape
    bits = (width - 1).bit_length()
    spelling = [(np.arange(width) >> bit & 1).astype(bool) for bit in range(bits)]
    random = list(np.random.default_rng(0).random((_RANDOM_HYBRIDS, width)) < 1 / 2)
    masks = np.array([*spelling, *random])
    moves_most = _moving_most(outputs)
    tested = np.union1d(moves_most, np.linspace(0, count - 1, _TESTED_ROWS).astype(np.int64))
    first = dense(outputs[:1])
    origins = np.zeros(outputs.shape[1], np.int64)

    def outputs_of_hybrids(places: Ints) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # the rows themselves have already given any warning
            return dense(transform(_hybrids(rows, places, masks))).reshape(len(masks), len(places), -1)

    row_entries = len(masks) * max(width, outputs.shape[1])
    parts = [tested[part] for part in slices(len(tested), _ENTRIES_AT_ONCE // row_entries)]
    for places in parts:
        columns = np.flatnonzero(np.isin(moves_most, places))
        lines = np.searchsorted(places, moves_most[columns])
        found, own = outputs_of_hybrids(places)[:bits, lines, columns], dense(outputs[places])[lines, columns]
        is_own = np.abs(found - own) < np.abs(found - first[0, columns])
        origins[columns] = (1 << np.arange(bits)) @ is_own
    if origins.max(initial=0) >= width:
        return None
    for places in parts:
        own = dense(outputs[places])
        expected = np.where(masks[:, None, origins], own, first)
        allowed = _AGREEMENT * np.abs(own - first) + _ROUNDINGS * EPSILON * np.abs(expected)
        if not (np.abs(outputs_of_hybrids(places) - expected) <= allowed).all():
            return None
    return origins


def joined(first: Any, second: Any) -> Any:
    """Return the rows of both, which are frames with the same columns, arrays, or sparse matrices."""
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([first, second], ignore_index=True)
    if is_polars(first):
        return import_module("polars").concat([first, second], how="vertical_relaxed")
    if sp.issparse(first) or sp.issparse(second):
        return sp.vstack([sp.csr_array(first), sp.csr_array(second)], format="csr")
    return np.concatenate([first, second])


def is_polars(X: Any) -> bool:
    return type(X).__module__.startswith("polars.")


def _moving_most(outputs: Matrix) -> Ints:
    """Return, for each output, a row in which it is furthest from its value in the first."""
    if sp.issparse(outputs):
        moves = abs(outputs - outputs[np.zeros(outputs.shape[0], np.int64)])
        return np.asarray(sp.csc_array(moves).argmax(axis=0), np.int64).ravel()
    is_highest = outputs.max(axis=0) - outputs[0] >= outputs[0] - outputs.min(axis=0)
    return np.array([line.argmax() if up else line.argmin() for line, up in zip(outputs.T, is_highest, strict=True)])


def _hybrids(rows: Any, places: Ints, masks: Mask) -> Any:
    """Return, for each mask, the rows at these places with the first row's cells outside the mask."""
    if sp.issparse(rows):
        own, first = as_matrix(rows[places]), as_matrix(rows[np.zeros_like(places)])
        return as_matrix(sp.vstack([own.multiply(mask) + first.multiply(~mask) for mask in masks]))
    sources = (masks[:, None] * places[:, None]).reshape(-1, rows.shape[1])
    if is_polars(rows):
        return type(rows)([column.gather(own) for column, own in zip(rows.iter_columns(), sources.T, strict=True)])
    if not hasattr(rows, "iloc"):
        return np.take_along_axis(rows, sources, axis=0)
    import pandas as pd

    columns = [take(rows.iloc[:, place], own).reset_index(drop=True) for place, own in enumerate(sources.T)]
    return pd.concat(columns, axis=1).set_axis(rows.columns, axis=1)
