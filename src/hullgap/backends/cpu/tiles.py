"""Kernel values for one small tile: a panel of target rows against a chunk of source rows.

Targets are packed so that each vector lane holds one of them. Sources are read where they lie,
dense or sparse, one number at a time. A tile stays in the first-level cache from the inner
products through the kernel function to whatever consumes it.
"""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.backends.compiling import helper
from hullgap.backends.cpu.lanes import (
    VECTOR_BYTES,
    at,
    exp2_minus,
    lane_count,
    larger,
    load,
    smaller,
    spread,
    store,
)
from hullgap.backends.rows import FAR, FarRows, Formula, Rows
from hullgap.kernels.recipe import Measure, Profile

VECTORS = 4  # across a panel
CHUNK = 48  # sources in a tile; a multiple of the six that the dense loops take at once

# Numba folds plain integers into the code, and compiles them faster than enumerations.
_DOT, _SQUARED, _TABLE = int(Measure.DOT), int(Measure.SQUARED_DISTANCE), int(Measure.TABLE)
_ABSOLUTE, _SPLINE = int(Measure.ABSOLUTE_DISTANCE), int(Measure.SPLINE)
_EXP2, _RATIONAL, _TANH = int(Profile.EXP2), int(Profile.RATIONAL), int(Profile.TANH)
_TWO_LOG2_E = 2 / np.log(2)
_CANCELLATION = 0.01  # of two lengths: more than an exponent that is computed from them can be off by
_NO_COLUMN = 2**40


class Scratch(NamedTuple):
    """One thread's buffers. Sparse panels hold only the columns in use; ``slots`` says where."""

    panel: Array
    bias: Array
    tile: Array
    partial: Array  # one sum per member
    slots: Array
    members: Ints  # the rows in the panel
    chunk: Ints  # the rows of the tile, with the last repeated up to a multiple of six


def panel_width(rows: Rows) -> int:
    return VECTORS * VECTOR_BYTES // rows.values.itemsize


def new_scratch(targets: Rows, formula: Formula) -> Scratch:
    width = panel_width(targets)
    depth, slots = (0 if formula.measure == _TABLE else targets.width), 0
    if len(targets.starts):
        longest = int(np.diff(targets.starts).max()) if depth > 1024 else depth
        depth, slots = 1 + min(depth, width * longest), depth
    buffer = aligned_zeros((2 + CHUNK + depth) * width, targets.values.dtype)
    bias, partial, tile, panel = (buffer[start * width :] for start in (0, 1, 2, 2 + CHUNK))
    indices = np.zeros(width + CHUNK, np.int64)
    return Scratch(panel, bias, tile, partial, np.zeros(slots, np.uint32), indices[:width], indices[width:])


def aligned_zeros(count: int, dtype: np.dtype[np.floating]) -> Array:
    buffer = np.zeros(count + VECTOR_BYTES, dtype)
    skip = -buffer.__array_interface__["data"][0] % VECTOR_BYTES // dtype.itemsize
    return buffer[skip : skip + count]


@helper
def pack(rows: Rows, formula: Formula, count: int, scratch: Scratch) -> None:
    """Lay the first ``count`` of ``scratch.members`` across the lanes of the panel."""
    if formula.measure == _TABLE:
        return
    values, panel, slots, width = rows.values, scratch.panel, scratch.slots, rows.width
    lanes = lane_count(values)
    used = 0  # slot 0 stays zero, for the columns that no member has
    for member in range(count):
        row = at(scratch.members, member)
        scratch.bias[member] = at(rows.bias, row)
        if len(rows.starts) == 0:
            first = (member // lanes) * width * lanes + member % lanes
            for column in range(width):
                panel[np.uint64(first + column * lanes)] = at(values, row * width + column)
            continue
        for entry in range(at(rows.starts, row), at(rows.starts, row + 1)):
            column = at(rows.columns, entry)
            if slots[column] == 0:
                used += 1
                slots[column] = used
                for vector in range(VECTORS):
                    store(panel, (used * VECTORS + vector) * lanes, spread(panel, 0.0))
            panel[slots[column] * VECTORS * lanes + member] = at(values, entry)


@helper
def unpack(rows: Rows, count: int, scratch: Scratch) -> None:
    """Release the slots that `pack` took."""
    if len(rows.starts):
        for member in range(count):
            row = at(scratch.members, member)
            for entry in range(at(rows.starts, row), at(rows.starts, row + 1)):
                scratch.slots[at(rows.columns, entry)] = 0


@helper
def fill_tile(
    targets: Rows, rows: Rows, formula: Formula, sources: Ints, first: int, size: int, count: int, scratch: Scratch
) -> None:
    """Set ``tile[j, member]`` to the kernel of ``sources[first + j]`` and each of ``count`` members."""
    lanes = lane_count(rows.values)
    vectors = (count + lanes - 1) // lanes
    for j in range(CHUNK):
        scratch.chunk[j] = at(sources, first + (j if j < size else size - 1))
    if formula.measure == _TABLE:
        for member in range(count):
            start = np.int64(at(rows.columns, at(scratch.members, member))) * rows.width
            for j in range(size):
                column = np.int64(at(rows.columns, at(scratch.chunk, j)))
                scratch.tile[j * VECTORS * lanes + member] = at(rows.values, start + column)
    elif len(rows.starts) and formula.measure == _ABSOLUTE:
        _sparse_absolute(rows, formula.by_column, size, scratch)
    elif len(rows.starts):
        _sparse_dots(rows, size, scratch)
    elif formula.measure == _DOT:
        _dense_dots(rows, size, vectors, scratch)
    elif formula.measure == _SQUARED:
        _squared_distances(rows, formula, size, vectors, scratch)
    else:
        _column_by_column(rows, formula, formula.by_column, size, vectors, scratch)
    if len(targets.far.starts) and len(rows.far.starts):
        _mend_far_pairs(targets, rows, formula, size, count, scratch)
    _apply_profile(formula, size, vectors, scratch.tile)


@helper
def _mend_far_pairs(targets: Rows, rows: Rows, formula: Formula, size: int, count: int, scratch: Scratch) -> None:
    """Recompute from differences the exponents of the pairs of far rows that may lie near each other."""
    stride = VECTORS * lane_count(scratch.tile)
    for j in range(size):
        source = scratch.chunk[j]
        if rows.bias[source] >= -FAR:
            continue
        for member in range(count):
            doubt = -_CANCELLATION * (np.float64(rows.bias[source]) + scratch.bias[member])
            if not (scratch.bias[member] >= -FAR or scratch.tile[j * stride + member] + doubt < -FAR):
                exponent = _far_exponent(targets.far, scratch.members[member], rows.far, source, formula.measure)
                scratch.tile[j * stride + member] = exponent


@helper
def _far_exponent(left: FarRows, x: int, right: FarRows, z: int, measure: int) -> float:
    i, j, total = left.starts[x], right.starts[z], 0.0
    while i < left.starts[x + 1] or j < right.starts[z + 1]:
        mine = np.int64(left.columns[i]) if i < left.starts[x + 1] else _NO_COLUMN
        theirs = np.int64(right.columns[j]) if j < right.starts[z + 1] else _NO_COLUMN
        difference = (left.values[i] if mine <= theirs else 0.0) - (right.values[j] if theirs <= mine else 0.0)
        difference *= left.scale
        total += abs(difference) if measure == _ABSOLUTE else difference * difference / 2
        i += mine <= theirs
        j += theirs <= mine
    return -total


@helper
def _sparse_absolute(rows: Rows, wanted: bool | None, size: int, scratch: Scratch) -> None:
    """``-|x - z|_1`` is minus both lengths, plus what the shared columns take off them."""
    if wanted is None:
        return
    panel, lanes = scratch.panel, lane_count(scratch.panel)
    zero = spread(panel, 0.0)
    for j in range(size):
        row = at(scratch.chunk, j)
        for vector in range(VECTORS):
            total = load(scratch.bias, vector * lanes) + at(rows.bias, row)
            for entry in range(at(rows.starts, row), at(rows.starts, row + 1)):
                z = at(rows.values, entry)
                x = load(panel, (at(scratch.slots, at(rows.columns, entry)) * VECTORS + vector) * lanes)
                shared = smaller(larger(x if z > 0 else zero - x, zero), abs(z))
                total += shared + shared
            store(scratch.tile, (j * VECTORS + vector) * lanes, total)


@helper
def _dense_dots(rows: Rows, size: int, vectors: int, scratch: Scratch) -> None:
    values, width, panel, tile, chunk = rows.values, rows.width, scratch.panel, scratch.tile, scratch.chunk
    lanes = lane_count(values)
    stride = VECTORS * lanes
    for vector in range(vectors):
        bias = load(scratch.bias, vector * lanes)
        for j in range(0, size, 6):
            r0, r1, r2 = at(chunk, j), at(chunk, j + 1), at(chunk, j + 2)
            r3, r4, r5 = at(chunk, j + 3), at(chunk, j + 4), at(chunk, j + 5)
            s0, s1, s2 = bias + at(rows.bias, r0), bias + at(rows.bias, r1), bias + at(rows.bias, r2)
            s3, s4, s5 = bias + at(rows.bias, r3), bias + at(rows.bias, r4), bias + at(rows.bias, r5)
            for column in range(width):
                x = load(panel, (vector * width + column) * lanes)
                s0 += x * at(values, r0 * width + column)
                s1 += x * at(values, r1 * width + column)
                s2 += x * at(values, r2 * width + column)
                s3 += x * at(values, r3 * width + column)
                s4 += x * at(values, r4 * width + column)
                s5 += x * at(values, r5 * width + column)
            corner = j * stride + vector * lanes
            store(tile, corner, s0)
            store(tile, corner + stride, s1)
            store(tile, corner + 2 * stride, s2)
            store(tile, corner + 3 * stride, s3)
            store(tile, corner + 4 * stride, s4)
            store(tile, corner + 5 * stride, s5)


@helper
def _sparse_dots(rows: Rows, size: int, scratch: Scratch) -> None:
    panel, tile, bias = scratch.panel, scratch.tile, scratch.bias
    lanes = lane_count(panel)
    for j in range(size):
        row = at(scratch.chunk, j)
        own = at(rows.bias, row)
        s0, s1 = load(bias, 0) + own, load(bias, lanes) + own
        s2, s3 = load(bias, 2 * lanes) + own, load(bias, 3 * lanes) + own
        for entry in range(at(rows.starts, row), at(rows.starts, row + 1)):
            value = at(rows.values, entry)
            start = at(scratch.slots, at(rows.columns, entry)) * VECTORS * lanes
            s0 += load(panel, start) * value
            s1 += load(panel, start + lanes) * value
            s2 += load(panel, start + 2 * lanes) * value
            s3 += load(panel, start + 3 * lanes) * value
        corner = j * VECTORS * lanes
        store(tile, corner, s0)
        store(tile, corner + lanes, s1)
        store(tile, corner + 2 * lanes, s2)
        store(tile, corner + 3 * lanes, s3)


@helper
def _squared_distances(rows: Rows, formula: Formula, size: int, vectors: int, scratch: Scratch) -> None:
    """Distances from coordinate differences, which keep their accuracy far from the origin."""
    values, width, chunk = rows.values, rows.width, scratch.chunk
    lanes = lane_count(values)
    factor = -0.5 * formula.scale * formula.scale
    for vector in range(vectors):
        for j in range(0, size, 3):
            r0, r1, r2 = at(chunk, j) * width, at(chunk, j + 1) * width, at(chunk, j + 2) * width
            s0 = s1 = s2 = spread(values, 0.0)
            for column in range(width):
                x = load(scratch.panel, (vector * width + column) * lanes)
                d0 = x - at(values, r0 + column)
                d1 = x - at(values, r1 + column)
                d2 = x - at(values, r2 + column)
                s0, s1, s2 = s0 + d0 * d0, s1 + d1 * d1, s2 + d2 * d2
            corner = (j * VECTORS + vector) * lanes
            store(scratch.tile, corner, s0 * factor)
            store(scratch.tile, corner + VECTORS * lanes, s1 * factor)
            store(scratch.tile, corner + 2 * VECTORS * lanes, s2 * factor)


@helper
def _column_by_column(
    rows: Rows, formula: Formula, wanted: bool | None, size: int, vectors: int, scratch: Scratch
) -> None:
    if wanted is None:
        return
    values, width, panel, parameters = rows.values, rows.width, scratch.panel, formula.parameters
    lanes = lane_count(values)
    zero, one = spread(values, 0.0), spread(values, 1.0)
    for vector in range(vectors):
        for j in range(size):
            mine, theirs = vector * width * lanes, at(scratch.chunk, j) * width
            if formula.measure == _ABSOLUTE:
                total = zero
                for column in range(width):
                    difference = load(panel, mine + column * lanes) - at(values, theirs + column)
                    total += larger(difference, zero - difference)
                total = total * -formula.scale
            elif formula.measure == _SPLINE:
                total = one
                for column in range(width):
                    difference = load(panel, mine + column * lanes) - at(values, theirs + column)
                    reach, factor = smaller(difference, zero - difference) * formula.scale, zero
                    for piece in range(len(parameters)):
                        reach += one
                        power = base = larger(reach, zero)
                        for _ in range(len(parameters) - 1):
                            power = power * (base * base)
                        factor += power * at(parameters, piece)
                    total = total * factor
            else:
                total = one
                for column in range(0, width, 2):
                    cosine = load(panel, mine + column * lanes) * at(values, theirs + column)
                    cosine += load(panel, mine + (column + 1) * lanes) * at(values, theirs + column + 1)
                    previous, factor = zero - one, one
                    for _ in range(int(at(parameters, 0))):  # Chebyshev's recurrence
                        previous, factor = factor, (cosine + cosine) * factor - previous
                    total = total * factor
            store(scratch.tile, (j * VECTORS + vector) * lanes, total)


@helper
def _apply_profile(formula: Formula, size: int, vectors: int, tile: Array) -> None:
    lanes, parameters = lane_count(tile), formula.parameters
    stride = VECTORS * lanes
    one = spread(tile, 1.0)
    for first in range(0, vectors * lanes, lanes):
        if formula.profile == _EXP2:
            constant = spread(tile, at(parameters, 0))
            for j in range(size):
                store(tile, first + j * stride, exp2_minus(load(tile, first + j * stride), constant))
        elif formula.profile == _RATIONAL:
            pole = int(at(parameters, 0))
            for j in range(size):
                m, value = load(tile, first + j * stride), spread(tile, at(parameters, 1))
                for term in range(2, len(parameters)):
                    value = value * m + at(parameters, term)
                for _ in range(pole):
                    value = value / (one - m)
                store(tile, first + j * stride, value)
        elif formula.profile == _TANH:
            for j in range(size):
                grown = exp2_minus(smaller(load(tile, first + j * stride) * _TWO_LOG2_E, 64.0), one)
                store(tile, first + j * stride, grown / (grown + 2.0))


@helper
def copy_tile(scratch: Scratch, count: int, size: int, out: Floats, corner: int, stride: int) -> None:
    """Write the tile into a flat table that has one row, ``stride`` long, for each member."""
    width = VECTORS * lane_count(scratch.tile)
    for member in range(count):
        for j in range(size):
            out[np.uint64(corner + member * stride + j)] = at(scratch.tile, j * width + member)
