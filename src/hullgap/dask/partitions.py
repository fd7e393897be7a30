"""From Dask collections to checked parts on the workers, and the few sums that describe them."""

import math
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from hullgap.arrays import Array, Floats, Matrix, as_matrix, entries, on_host
from hullgap.errors import InputError
from hullgap.estimators.labelled import encoded_classes
from hullgap.kernels.naming import entry_moments


class Part(NamedTuple):
    X: Matrix
    y: Array
    weights: Floats
    first: int  # the position of its first row in the whole


class Description(NamedTuple):
    """``entries`` are two numbers with the weighted mean and variance of all the part's entries."""

    sample: Matrix
    entries: Floats
    weight: float


def row_blocks(collection: Any, name: str) -> list[Any]:
    """Delayed blocks of whole rows."""
    if hasattr(collection, "npartitions") and not isinstance(collection, da.Array):
        return list(collection.to_delayed())
    array = collection if isinstance(collection, da.Array) else da.from_array(np.asarray(collection), chunks=10**6)
    if not 1 + (name == "X") <= array.ndim <= 2:
        raise InputError(f"{name} must have one entry for each row, but it has {array.ndim} dimensions.")
    return list((array.rechunk({1: -1}) if array.ndim == 2 else array).to_delayed().ravel())


def checked_parts(run: Callable[[list[Any]], list[Any]], results: Callable[..., Any], *inputs: Any) -> Any:
    """Futures of the parts that have rows, and the shape of the whole. ``inputs`` are X, y and the weights.

    ``run`` turns delayed values into futures, and ``results`` waits for those.
    """
    blocks, shapes = {}, {}
    for name, values in zip(("X", "y", "sample_weight"), inputs, strict=True):
        if values is not None:
            blocks[name] = run([task(_checked, block, name) for block in row_blocks(values, name)])
    for name, futures in blocks.items():
        shapes[name] = results(run([task(_shape, future) for future in futures]))
    ends = {name: np.cumsum([0] + [shape[0] for shape in listed]) for name, listed in shapes.items()}
    for name, own in ends.items():
        if own[-1] != ends["X"][-1]:
            raise InputError(f"X has {ends['X'][-1]:,} rows and {name} has {own[-1]:,}. Give one for each row.")
    if len(widths := {shape[1] for shape in shapes["X"] if shape[0]}) != 1:
        raise InputError("The blocks of X differ in their number of columns." if widths else "X has no rows.")

    def pieces(name: str, first: int, end: int) -> list[Any]:
        """Wherever its blocks are cut, the stretches of them that go with these rows."""
        spans = zip(blocks.get(name, ()), ends.get(name, ()), ends.get(name, ())[1:], strict=False)
        return [
            (block, int(max(first - low, 0)), int(end - low))
            for block, low, high in spans
            if max(low, first) < min(high, end)
        ]

    spans = zip(blocks["X"], ends["X"][:-1].tolist(), ends["X"][1:].tolist(), strict=True)
    parts = [
        task(_part, X, pieces("y", first, end), pieces("sample_weight", first, end), first)
        for X, first, end in spans
        if first < end
    ]
    return run(parts), (int(ends["X"][-1]), widths.pop())


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """With a key of its own, so that cancelling it cannot touch the user's data."""
    return dask.delayed(function)(
        *arguments, dask_key_name=f"hullgap-{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    )


def even_shares(sizes: Sequence[float], count: int) -> list[list[int]]:
    """Deal the parts' indices into at most ``count`` shares: the largest part first, each to the lightest share."""
    shares: list[list[int]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        lightest = loads.index(min(loads))
        shares[lightest].append(index)
        loads[lightest] += sizes[index]
    return [sorted(share) for share in shares if share]


def class_totals(part: Part) -> tuple[Array, Floats]:
    classes, labels = encoded_classes(part.y)
    return classes, np.asarray(np.bincount(labels, part.weights), np.float64)


def described(part: Part, classes: Array, step: int) -> Description | None:
    """Of the rows that have weight and are of these classes; None if there are none."""
    kept = np.flatnonzero((part.weights > 0) & np.isin(part.y, classes))
    if not len(kept):
        return None
    X = part.X if len(kept) == len(part.y) else part.X[kept]
    (mean, spread), values = entry_moments(X, part.weights[kept]), entries(X)
    if len(values) == math.prod(X.shape) and values.min() == values.max():
        mean, spread = values[0], 0.0
    deviation = math.sqrt(spread / X.shape[1])
    return Description(X[::step], np.array([mean - deviation, mean + deviation]), float(part.weights[kept].sum()))


def _checked(block: Any, name: str) -> Any:
    block = on_host(block)
    if not block.shape[0]:
        return np.zeros((0, 0))
    if name == "X":
        return as_matrix(check_array(block, accept_sparse="csr", dtype=np.float64, order="C", input_name="X"))
    if name == "y":
        return column_or_1d(np.asarray(block))
    return np.maximum(check_array(column_or_1d(block), ensure_2d=False, dtype=np.float64, input_name=name), 0.0)


def _shape(block: Any) -> list[int]:
    return list(block.shape)


def _part(X: Matrix, labels: Sequence[Any], weights: Sequence[Any], first: int) -> Part:
    y, sample_weight = (
        np.concatenate([block[start:stop] for block, start, stop in pieces]) if pieces else np.ones(X.shape[0])
        for pieces in (labels, weights)
    )
    return Part(X, y, sample_weight, first)
