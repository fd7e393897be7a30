"""Weighted sums of kernel values, fused with the tiles so that no kernel matrix is ever stored."""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, slices
from hullgap.backends.compiling import compiled
from hullgap.backends.cpu.lanes import at, lane_count, load, spread, store
from hullgap.backends.cpu.tiles import (
    CHUNK,
    VECTORS,
    Scratch,
    copy_tile,
    fill_tile,
    new_scratch,
    pack,
    panel_width,
    unpack,
)
from hullgap.backends.rows import Formula, Rows
from hullgap.backends.threads import Team, task_work

_NO_OUTPUTS = np.zeros((1, 0), np.int64)


class Terms(NamedTuple):
    """Source ``j`` of segment ``s`` adds ``coefficients[r, j] * k`` to output ``outputs[s, r]``."""

    sources: Ints
    coefficients: Array
    segments: Ints  # where each segment starts, and where the last ends
    outputs: Ints


def one_sum(sources: Ints, coefficients: Array) -> Terms:
    return Terms(sources, coefficients[None], np.array([0, len(sources)]), np.zeros((1, 1), np.int64))


def kernel_sums(
    formula: Formula, target_rows: Rows, targets: Ints, source_rows: Rows, terms: Terms, team: Team
) -> Floats:
    """The sums of ``terms``, one row per target. The result does not depend on the thread count."""
    out = np.empty((len(targets), int(terms.outputs.max()) + 1))
    _share_out(formula, target_rows, targets, source_rows, terms, out, team)
    return out


def kernel_values(
    formula: Formula, target_rows: Rows, targets: Ints, rows: Rows, sources: Ints, out: Floats, team: Team
) -> None:
    """Fill the first columns of ``out`` with the kernel of each target and each source."""
    terms = Terms(sources, np.zeros((0, 0), rows.values.dtype), np.array([0, len(sources)]), _NO_OUTPUTS)
    _share_out(formula, target_rows, targets, rows, terms, out, team)


def _share_out(
    formula: Formula, target_rows: Rows, targets: Ints, source_rows: Rows, terms: Terms, out: Floats, team: Team
) -> None:
    width = panel_width(source_rows)
    per_target = max(len(terms.sources), 1) * (source_rows.value_work + len(terms.coefficients) / 20)
    size = width * int(np.ceil(task_work(per_target * len(targets), team) / per_target / width))
    spare: list[Scratch] = []

    def run(part: slice) -> None:
        try:
            scratch = spare.pop()
        except IndexError:
            scratch = new_scratch(target_rows, formula)
        totals = np.empty((out.shape[1] if len(terms.coefficients) else 0, width))
        _sweep(formula, target_rows, targets[part], source_rows, terms, scratch, totals, out[part].ravel())
        spare.append(scratch)

    team.run(run, slices(len(targets), size))


@compiled
def _sweep(
    formula: Formula,
    target_rows: Rows,
    targets: Ints,
    source_rows: Rows,
    terms: Terms,
    scratch: Scratch,
    totals: Floats,
    out: Floats,
) -> None:
    """With no coefficients, the values themselves are written: one function compiles faster than two."""
    tile, coefficients = scratch.tile, terms.coefficients
    stride = len(out) // len(targets)
    lanes = lane_count(tile)
    width = VECTORS * lanes
    partial = scratch.partial
    for start in range(0, len(targets), width):
        count = width if start + width < len(targets) else len(targets) - start
        for member in range(count):
            scratch.members[member] = targets[start + member]
        pack(target_rows, formula, count, scratch)
        for output in range(len(totals)):
            for member in range(width):
                totals[output, member] = 0.0
        for segment in range(len(terms.outputs)):
            end = terms.segments[segment + 1]
            for first in range(terms.segments[segment], end, CHUNK):
                size = CHUNK if first + CHUNK < end else end - first
                fill_tile(target_rows, source_rows, formula, terms.sources, first, size, count, scratch)
                if len(coefficients) == 0:
                    copy_tile(scratch, count, size, out, start * stride + first, stride)
                for r in range(len(coefficients)):
                    s0 = s1 = s2 = s3 = spread(tile, 0.0)
                    for j in range(size):
                        coefficient = at(coefficients, r * len(terms.sources) + first + j)
                        s0 += load(tile, j * width) * coefficient
                        s1 += load(tile, j * width + lanes) * coefficient
                        s2 += load(tile, j * width + 2 * lanes) * coefficient
                        s3 += load(tile, j * width + 3 * lanes) * coefficient
                    store(partial, 0, s0)
                    store(partial, lanes, s1)
                    store(partial, 2 * lanes, s2)
                    store(partial, 3 * lanes, s3)
                    output = terms.outputs[segment, r]
                    for member in range(count):  # long sums are float64 whatever the tile is
                        totals[output, member] += at(partial, member)
        unpack(target_rows, count, scratch)
        for member in range(count):
            for output in range(len(totals)):
                out[(start + member) * stride + output] = totals[output, member]
