"""From Dask collections to *parts*: blocks of checked rows, each with its own labels and weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix, entries, on_host
from hullgap.dask.tasks import CHANGED_ROWS, Tasks, release_arrow_memory, task
from hullgap.errors import DeviceError, InputError

_INPUTS = ("X", "y", "sample_weight")
_LOCAL_CHUNK = 10**6  # rows, of labels or weights that are not a Dask collection
_ENTRY_BYTES = 8


class Part(NamedTuple):
    X: Matrix
    y: Array
    weights: Floats
    positions: Ints  # of its rows in the whole

    def take(self, places: Ints) -> "Part":
        """Return the rows at those places, which ascend."""
        return self if len(places) == len(self.y) else Part._make(field[places] for field in self)


class PartitionedData(NamedTuple):
    """The parts that have rows, as delayed values."""

    parts: list[Any]
    shape: tuple[int, int]
    bytes: float  # of the rows, in memory


class _Size(NamedTuple):
    shape: tuple[int, ...]
    entries: int


_Stretch = tuple[Any, int, int]  # a block, a start and a stop; Dask finds no future inside a named tuple


def table_of(tasks: Tasks, inputs: Sequence[Any], holds_blocks: bool) -> PartitionedData:
    """Return the parts of ``X``, ``y`` and any weights. Blocks that are not held are read anew for each use."""
    blocks, sizes = {}, {}
    for name, values in zip(_INPUTS, inputs, strict=True):
        if values is not None:
            checked = [task(_checked, block, name) for block in _row_blocks(values, name)]
            blocks[name] = tasks.held(checked) if holds_blocks else checked
    listed = iter(tasks.computed([task(_size_of, block) for own in blocks.values() for block in own]))
    for name, own in blocks.items():
        sizes[name] = [next(listed) for _ in own]
    ends = {name: np.cumsum([0] + [size.shape[0] for size in own]).tolist() for name, own in sizes.items()}
    shape = _checked_shape(sizes["X"], {name: own[-1] for name, own in ends.items()})

    def stretches(name: str, first: int, end: int) -> list[_Stretch]:
        """Return the slices of that input's blocks that cover these rows, since its chunks may differ from X's."""
        spans = zip(blocks.get(name, ()), ends.get(name, ()), ends.get(name, ())[1:], strict=False)
        return [
            (block, max(first - low, 0), end - low) for block, low, high in spans if max(low, first) < min(high, end)
        ]

    parts = [
        task(_part, X, stretches("y", first, end), stretches("sample_weight", first, end), first, end)
        for X, first, end in zip(blocks["X"], ends["X"], ends["X"][1:], strict=False)
        if first < end
    ]
    return PartitionedData(parts, shape, _ENTRY_BYTES * sum(size.entries for size in sizes["X"]))


def _row_blocks(collection: Any, name: str) -> list[Any]:
    """Return delayed blocks of whole rows."""
    if hasattr(collection, "npartitions") and not isinstance(collection, da.Array):
        return list(collection.to_delayed())
    if not isinstance(collection, da.Array):
        collection = da.from_array(np.asarray(on_host(collection)), chunks=_LOCAL_CHUNK)
    if collection.ndim not in ((2,) if name == "X" else (1, 2)):
        raise InputError(f"{name} must have one entry for each row, but it has {collection.ndim} dimensions.")
    return list((collection.rechunk({1: -1}) if collection.ndim == 2 else collection).to_delayed().ravel())


def _checked_shape(sizes: Sequence[_Size], counts: dict[str, int]) -> tuple[int, int]:
    """Return the shape of ``X``, from the sizes of its blocks and each input's count of rows."""
    for name, count in counts.items():
        if count != counts["X"]:
            raise InputError(f"X has {counts['X']:,} rows and {name} has {count:,}. Give one for each row.")
    widths = {size.shape[1] for size in sizes if size.shape[0]}
    if len(widths) != 1:
        raise InputError("The blocks of X differ in their number of columns." if widths else "X has no rows.")
    return counts["X"], widths.pop()


def _checked(block: Any, name: str) -> Any:
    block = on_host(block)
    if not block.shape[0]:
        return np.zeros((0, 0))
    if name == "X":
        return as_matrix(check_array(block, accept_sparse="csr", dtype=np.float64, order="C", input_name="X"))
    if name == "y":
        return column_or_1d(np.asarray(block))
    return np.maximum(check_array(column_or_1d(block), ensure_2d=False, dtype=np.float64, input_name=name), 0.0)


def _size_of(block: Any) -> _Size:
    return _Size(block.shape, len(entries(block)))


def _part(X: Matrix, labels: Sequence[_Stretch], weights: Sequence[_Stretch], first: int, end: int) -> Part:
    y, sample_weight = (
        np.concatenate([block[start:stop] for block, start, stop in stretches]) if stretches else np.ones(end - first)
        for stretches in (labels, weights)
    )
    if not X.shape[0] == len(y) == len(sample_weight) == end - first:
        raise DeviceError(CHANGED_ROWS)
    release_arrow_memory()
    return Part(X, y, sample_weight, np.arange(first, end))
