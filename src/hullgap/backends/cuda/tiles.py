"""Rows on the GPU, and the launches of ``tiles.cu``. All of it runs inside `working_on`."""

from typing import Any

import cupy as cp
import numpy as np

from hullgap.arrays import Array, Floats, Ints, dense, slices
from hullgap.backends.cpu.sums import Terms
from hullgap.backends.cuda.runtime import THREADS, DeviceArray, free_bytes, function
from hullgap.backends.rows import Formula, Rows, as_rows_matrix
from hullgap.backends.threads import Team
from hullgap.kernels.recipe import Measure

_FILLED_OUT_WIDTH = 1024  # up to which dense tiles beat merging sparse rows
_BLOCKS = 1024  # enough to fill a large GPU
_LONGEST_LAUNCH = 5e10  # multiplications between two looks at Ctrl-C


class DeviceRows:
    """`Rows` and their `Formula`. Rows of one frame have one layout, so any two can meet in a tile."""

    def __init__(self, formula: Formula, rows: Rows) -> None:
        self.dtype, self.width = rows.values.dtype, rows.width
        is_sparse = len(rows.starts) > 0 and (rows.width > _FILLED_OUT_WIDTH or formula.measure != Measure.DOT)
        self.depth = max(len(rows.values) // len(rows.bias), 1) if is_sparse else rows.width
        values = cp.asarray(rows.values) if is_sparse or not len(rows.starts) else _filled_out(rows)
        columns, starts = (cp.asarray(part if is_sparse else part[:0]) for part in (rows.columns, rows.starts))
        self._arrays = values, columns, starts, cp.asarray(rows.bias), *map(cp.asarray, rows.far[:3])
        self._has_far_rows = len(rows.far.starts) > 0
        parameters = cp.asarray(formula.parameters.astype(self.dtype))
        scales = np.float64(formula.scale), np.float64(rows.far.scale)
        self._formula = np.int32(rows.width), *scales, parameters, np.int32(len(parameters))
        real, each = ("float", 8) if self.dtype == np.float32 else ("double", 4)
        each = each if formula.by_column is None and not is_sparse else 2
        self._tile = 16 * each
        options = {"REAL": real, "EACH": each, "SPARSE": int(is_sparse)}
        options |= {"MEASURE": formula.measure, "PROFILE": formula.profile}
        self._definitions = [f"{name}={value}" for name, value in options.items()]

    def values(self, targets: DeviceArray, sources: DeviceArray) -> DeviceArray:
        """The kernel of each of these targets with each of these sources, as float64."""
        out = cp.empty((len(targets), len(sources)), np.float64)
        self._launch("kernel_values", self._tiles(len(sources)), targets, self, sources, out)
        return out

    def sums(self, targets: DeviceArray, others: "DeviceRows", sources: Ints, lines: Array, team: Team) -> DeviceArray:
        """For each line of coefficients on the ``sources`` of ``others``, each target's sum."""
        chosen, coefficients = cp.asarray(sources), cp.asarray(np.ascontiguousarray(lines, self.dtype))
        at_once = int(max(_LONGEST_LAUNCH / (len(sources) * (self.depth + 12)), self._tile))
        out, launches = cp.empty((len(lines), len(targets)), np.float64), slices(len(targets), at_once)
        for part in launches:
            count = part.stop - part.start
            parts = min(-(-_BLOCKS // self._tiles(count)), self._tiles(len(sources)))
            partial = cp.zeros((parts, len(lines), count), np.float64)
            self._launch(
                "kernel_sums", parts, targets[part], others, chosen, coefficients, np.int32(len(lines)), partial
            )
            out[:, part] = partial.sum(axis=0)
            if len(launches) > 1:
                cp.cuda.get_current_stream().synchronize()
                team.check()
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


def kernel_sums(rows: DeviceRows, targets: Ints, source_rows: DeviceRows, terms: Terms, team: Team) -> Floats:
    """As on the CPU: the sums of ``terms``, one row per target."""
    out = np.zeros((len(targets), int(terms.outputs.max()) + 1))
    for part in slices(len(targets), free_bytes() // (64 * (len(terms.coefficients) + 1))):
        chosen = cp.asarray(targets[part])
        for first, end, outputs in zip(terms.segments[:-1], terms.segments[1:], terms.outputs, strict=True):
            if first < end:
                sums = rows.sums(chosen, source_rows, terms.sources[first:end], terms.coefficients[:, first:end], team)
                out[part, outputs] += sums.get().T
    return out


def _filled_out(rows: Rows) -> DeviceArray:
    matrix = as_rows_matrix(rows)
    values = cp.empty(matrix.shape, rows.values.dtype)
    for part in slices(matrix.shape[0], 2**24 // rows.width):
        values[part] = cp.asarray(dense(matrix[part]))
    return values
