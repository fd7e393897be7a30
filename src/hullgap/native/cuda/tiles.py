"""Rows on the GPU, and the launches of ``tiles.cu``. All of it runs inside `working_on`."""

from typing import Any

import cupy as cp
import numpy as np

from hullgap.arrays import Floats, Ints, dense, slices
from hullgap.kernels.recipe import Measure
from hullgap.native.cuda.runtime import THREADS, DeviceArray, free_bytes, function
from hullgap.native.rows import RowData, TileRows
from hullgap.native.sums import Terms
from hullgap.native.threads import Team

_FILLED_OUT_WIDTH = 1024  # up to which dense tiles beat merging sparse rows
_ENTRIES_AT_ONCE = 2**24
_THREADS_PER_SIDE = 16  # of a tile
_VALUES_PER_SIDE = {True: 8, False: 4}  # that each thread keeps in registers, in float32 and in float64
_MIN_VALUES_PER_SIDE = 2  # for the measures that need more registers
_BLOCKS = 1024  # enough to fill a large GPU
_PROFILE_WORK = 12  # multiplications
_BYTES_PER_SUM = 64  # with its parts, and room to spare
_LONGEST_LAUNCH = 5e10  # multiplications between two looks at Ctrl-C


class DeviceRows:
    """`TileRows` on the GPU. Rows of one transform have one layout, so any two can meet in a tile."""

    def __init__(self, rows: TileRows) -> None:
        data, formula = rows.data, rows.formula
        self.dtype = data.dtype
        is_sparse = data.is_sparse and (data.width > _FILLED_OUT_WIDTH or formula.measure != Measure.DOT)
        self.depth = max(len(data.values) // data.count, 1) if is_sparse else data.width
        stored = _sparse_arrays(data) if is_sparse else (_filled_out(data), *_sparse_arrays(None)[1:])
        far = _sparse_arrays(None if rows.far is None else rows.far.data)
        self._arrays = *stored, cp.asarray(rows.own_terms), *far
        self._has_far_rows = rows.far is not None
        scales = np.float64(formula.scale), np.float64(1.0 if rows.far is None else rows.far.scale)
        self._formula = np.int32(data.width), *scales, cp.asarray(formula.parameters), np.int32(len(formula.parameters))

        is_light = formula.measure in (Measure.DOT, Measure.SQUARED_DISTANCE) and not is_sparse
        each = _VALUES_PER_SIDE[data.is_float32] if is_light else _MIN_VALUES_PER_SIDE
        self._tile = _THREADS_PER_SIDE * each
        self._every_source = cp.asarray(np.array([np.iinfo(np.int64).max]))
        self.type_name = "float" if data.is_float32 else "double"
        options = {"REAL": self.type_name, "EACH": each, "SPARSE": int(is_sparse)}
        options |= {"MEASURE": int(formula.measure), "PROFILE": int(formula.profile)}
        self._definitions = [f"{name}={value}" for name, value in options.items()]

    def values(self, targets: DeviceArray, others: "DeviceRows", sources: DeviceArray) -> DeviceArray:
        """Return the kernel of each of these targets with each of the ``sources`` of ``others``, as float64."""
        out = cp.empty((len(targets), len(sources)), np.float64)
        self._launch("kernel_values", self._tiles(len(sources)), targets, others, sources, out)
        return out

    def sums(
        self, targets: DeviceArray, others: "DeviceRows", sources: DeviceArray, lines: DeviceArray, team: Team
    ) -> DeviceArray:
        """Return each target's sum, for each line of coefficients on the ``sources`` of ``others``."""
        at_once = int(max(_LONGEST_LAUNCH / (len(sources) * (self.depth + _PROFILE_WORK)), self._tile))
        out, launches = cp.empty((len(lines), len(targets)), np.float64), slices(len(targets), at_once)
        for part in launches:
            out[:, part] = self.partial_sums(targets[part], others, sources, lines, self._every_source).sum(axis=0)
            if len(launches) > 1:
                cp.cuda.get_current_stream().synchronize()
                team.check()
        return out

    def partial_sums(
        self, targets: DeviceArray, others: "DeviceRows", sources: DeviceArray, lines: DeviceArray, used: DeviceArray
    ) -> DeviceArray:
        """Return such sums in several parts, by one launch. Only the first ``used[0]`` sources count."""
        parts = min(-(-_BLOCKS // self._tiles(len(targets))), self._tiles(len(sources)))
        out = cp.empty((parts, len(lines), len(targets)), np.float64)
        self._launch("kernel_sums", parts, targets, others, sources, lines, np.int32(len(lines)), used, out)
        return out

    def _tiles(self, count: int) -> int:
        return -(-count // self._tile)

    def _launch(
        self, name: str, parts: int, targets: DeviceArray, others: "DeviceRows", sources: DeviceArray, *rest: Any
    ) -> None:
        mine, theirs = (*self._arrays, targets, np.int64(len(targets))), (*others._arrays, sources)
        arguments = *mine, *theirs, np.int64(len(sources)), *self._formula, *rest
        far_pairs = f"FAR_PAIRS={int(self._has_far_rows and others._has_far_rows)}"
        launch = function("tiles.cu", name, *self._definitions, far_pairs)
        launch((self._tiles(len(targets)), parts), (THREADS,), arguments)


class DeviceTerms:
    """`Terms` on the GPU, whose rows are there already."""

    def __init__(self, rows: DeviceRows, terms: Terms) -> None:
        self._rows, self._output_count, self._line_count = rows, terms.output_count, len(terms.coefficients)
        spans = map(slice, terms.segment_starts[:-1], terms.segment_starts[1:])
        self._segments = [
            (cp.asarray(terms.sources[span]), cp.asarray(np.ascontiguousarray(terms.coefficients[:, span])), outputs)
            for span, outputs in zip(spans, terms.outputs, strict=True)
            if span.start < span.stop
        ]

    def sums(self, rows: DeviceRows, targets: Ints, team: Team) -> Floats:
        """Return a row of sums for each target, as on the CPU."""
        out = np.zeros((len(targets), self._output_count))
        for part in slices(len(targets), free_bytes() // (_BYTES_PER_SUM * (self._line_count + 1))):
            chosen = cp.asarray(targets[part])
            for sources, lines, outputs in self._segments:
                out[part, outputs] += rows.sums(chosen, self._rows, sources, lines, team).get().T
        return out


def _sparse_arrays(data: RowData | None) -> tuple[DeviceArray, ...]:
    """Return the values, columns and starts of sparse rows; empty ones for None."""
    if data is None:
        return tuple(cp.zeros(0, dtype) for dtype in (np.float64, np.int32, np.int64))
    return tuple(cp.asarray(array) for array in (data.values, data.columns, data.starts))


def _filled_out(data: RowData) -> DeviceArray:
    if not data.is_sparse:
        return cp.asarray(data.values)
    matrix = data.as_matrix()
    values = cp.empty(matrix.shape, data.dtype)
    for part in slices(data.count, _ENTRIES_AT_ONCE // data.width):
        values[part] = cp.asarray(dense(matrix[part]))
    return values
