"""Kernel values and their weighted sums on the CPU. No result depends on the thread count."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hullgap import costs
from hullgap.arrays import Array, Floats, Ints, slices
from hullgap.errors import InputError
from hullgap.native.cells import Nearness
from hullgap.native.library import CNearness, CTerms, in_one_piece, index_pointer, library, pointer, starts_pointer
from hullgap.native.rows import TileRows
from hullgap.native.threads import Team

_MAX_OUTPUTS = 2**31
_ALL_NEAR = CNearness()


class Terms:
    """Source ``j`` of segment ``s`` adds ``coefficients[line, j] * k`` to the output ``outputs[s, line]``.

    ``segment_starts`` says where each segment starts, and where the last ends. Without it there is one segment, and
    each line has an output of its own.
    """

    def __init__(
        self,
        rows: TileRows,
        sources: Ints,
        coefficients: Array,
        segment_starts: Ints | None = None,
        outputs: Ints | None = None,
    ) -> None:
        lines, count = len(coefficients), len(sources)
        self.rows = rows
        self.sources = in_one_piece(sources, np.int64)
        self.coefficients = in_one_piece(coefficients, rows.data.dtype)
        self.segment_starts = np.array([0, count]) if segment_starts is None else in_one_piece(segment_starts, np.int64)
        self.outputs = np.arange(lines)[None] if outputs is None else in_one_piece(outputs, np.int64)
        self.output_count = int(self.outputs.max()) + 1
        segments = len(self.segment_starts) - 1
        self.struct = CTerms(
            index_pointer(self.sources, rows.count),
            count,
            pointer(self.coefficients, rows.data.dtype, lines, count),
            lines,
            starts_pointer(self.segment_starts, count),
            segments,
            index_pointer(self.outputs, _MAX_OUTPUTS, segments, lines),
            self.output_count,
        )


def kernel_sums(rows: TileRows, targets: Ints, terms: Terms, team: Team, nearness: Nearness | None = None) -> Floats:
    """Return the sums of the terms, with a row for each target and a column for each output."""
    if nearness is None:
        return _sums_in_order(rows, targets, terms, _ALL_NEAR, team)
    order = nearness.order_of(targets)
    out = np.empty((len(targets), terms.output_count))
    out[order] = _sums_in_order(rows, targets[order], terms, nearness.struct_for(rows, terms.rows), team)
    return out


def _sums_in_order(rows: TileRows, targets: Ints, terms: Terms, nearness: Any, team: Team) -> Floats:
    out = np.empty((len(targets), terms.output_count))
    work = len(terms.sources) * (terms.rows.value_work + len(terms.coefficients) * costs.LINE_WORK)
    for part, chosen, threads in _calls(rows, targets, terms.rows, work, team):
        sums = pointer(out[part], np.float64, len(chosen), terms.output_count)
        library().call(
            "kernel_sums",
            rows.struct_against(terms.rows),
            index_pointer(chosen, rows.count),
            len(chosen),
            terms.rows.struct,
            terms.struct,
            nearness,
            threads,
            sums,
        )
    return out


def kernel_values(rows: TileRows, targets: Ints, source_rows: TileRows, sources: Ints, team: Team) -> Floats:
    """Return the kernel's values, with a row for each target and a column for each source."""
    out = np.empty((len(targets), len(sources)))
    sources = in_one_piece(sources, np.int64)
    columns = source_rows.struct, index_pointer(sources, source_rows.count), len(sources)
    for part, chosen, threads in _calls(rows, targets, source_rows, len(sources) * source_rows.value_work, team):
        values = pointer(out[part], np.float64, len(chosen), len(sources))
        own = rows.struct_against(source_rows), index_pointer(chosen, rows.count), len(chosen)
        library().call("kernel_values", *own, *columns, threads, values)
    return out


def _calls(
    rows: TileRows, targets: Ints, source_rows: TileRows, work_per_target: float, team: Team
) -> Iterator[tuple[slice, Ints, int]]:
    """Cut the targets into calls that are short enough for Ctrl-C, and yield each with its thread count."""
    if not rows.can_meet(source_rows):
        raise InputError("These rows do not have the model's columns. If it was stored, it is damaged; train again.")
    targets = in_one_piece(targets, np.int64)
    threads = team.threads_for(work_per_target * len(targets))
    panels = max(costs.LONGEST_CALL // (rows.panel_rows * max(work_per_target, 1.0)), 1)
    for part in slices(len(targets), int(panels * rows.panel_rows * threads)):
        team.check_time()
        yield part, targets[part], threads


def values_computed() -> tuple[int, int]:
    """Return how many float32 and float64 kernel values this thread has computed. Its helpers count their own."""
    counts = np.zeros((2, 1), np.int64)
    for count, in_float32 in zip(counts, (True, False), strict=True):
        library().call("values_computed", in_float32, pointer(count, np.int64, 1))
    return int(counts[0, 0]), int(counts[1, 0])
