"""Rows as explicit coordinates in a feature space, where a kernel has few enough of them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpstrf

from hullgap.arrays import EPSILON, Array, Floats, Ints, Matrix, dense, slices, translated
from hullgap.backends.compiling import compiled
from hullgap.backends.cpu.gram import Gram, KernelGram, LinearGram
from hullgap.backends.rows import plain_rows
from hullgap.backends.threads import Team
from hullgap.backends.typical import median_row
from hullgap.kernels.dot_product import finite_features, finite_map

_ENTRIES_AT_ONCE = 2**16


class Features(NamedTuple):
    matrix: Matrix
    centre: Floats  # what was taken off each row
    offset: Floats  # for each column, how far the rows lie from the origin of the model that scores them


def column_sizes(matrix: Matrix, weights: Floats) -> Floats:
    """Return the sum of the terms' sizes in ``matrix.T @ weights``, which sets that product's rounding error."""
    used = np.flatnonzero(weights)
    return np.asarray(abs(matrix[used]).T @ np.abs(weights[used]))


def score_noise(features: Features, w: Floats) -> Floats:
    """Return the likely rounding error of each row's score under ``w``."""
    matrix, sizes = features.matrix, np.abs(w)
    parts = [slice(None)] if sp.issparse(matrix) else slices(len(matrix), _ENTRIES_AT_ONCE // matrix.shape[1])
    own = np.concatenate([abs(matrix[part]) @ sizes for part in parts])
    return np.asarray(EPSILON * (own + features.offset @ sizes))


def feature_count(gram: Gram) -> int | None:
    if isinstance(gram, LinearGram):
        return int(gram.X.shape[1])
    if isinstance(gram, KernelGram) and (monomials := finite_map(gram.kernel, gram.X.shape[1])):
        return monomials.count
    return None


def frame_features(gram: Gram, rows: Ints | slice) -> Features:
    """Return rows under the linear kernel, about the centre that all who share the frame have."""
    assert isinstance(gram, LinearGram)
    unmoved = np.zeros(gram.X.shape[1])
    offset = unmoved if gram.frame.centre is None else np.abs(gram.frame.centre)
    return Features(gram.centred if isinstance(rows, slice) else gram.centred[rows], unmoved, offset)


def explicit_features(gram: Gram, rows: Ints) -> Features:
    """Of a kernel that has a `feature_count`."""
    if isinstance(gram, LinearGram):
        if np.array_equal(rows, np.arange(len(gram.diagonal))):
            return frame_features(gram, slice(None))
        origin = 0.0 if gram.frame.centre is None else gram.frame.centre
        centre = median_row(matrix := gram.X[rows])  # two classes of many may lie far from the others
        return Features(translated(matrix, centre), centre - origin, np.abs(centre))
    assert isinstance(gram, KernelGram)
    matrix = finite_features(gram.kernel, dense(gram.X[rows]))
    centre = median_row(matrix)
    matrix -= centre
    return Features(matrix, centre, np.abs(centre))


def low_rank_features(gram: Gram, rows: Ints, residue: float, max_rank: int, team: Team) -> Features | None:
    """Features that give the kernel to within ``residue``, by pivoted Cholesky, if ``max_rank`` suffice."""
    sample = rows[np.unique(np.linspace(0, len(rows) - 1, 2 * max_rank).astype(np.int64))]
    origin = rows[[gram.scales[rows].argmin()]]
    if dpstrf(_relative_block(gram, sample, sample, origin, team), tol=residue)[2] > 0.8 * max_rank:
        return None
    factor = np.empty((max_rank, len(rows)))
    to_origin = gram.block(rows, origin, team)[:, 0]
    left = gram.diagonal[rows] - 2 * to_origin + gram.diagonal[origin]
    for rank in range(max_rank):
        team.check()
        pivot = int(left.argmax())
        if left[pivot] <= residue:
            matrix = np.ascontiguousarray(factor[:rank].T) if rank else np.zeros((len(rows), 1))
            return Features(matrix, *np.zeros((2, matrix.shape[1])))
        column = gram.block(rows, rows[pivot : pivot + 1], team)[:, 0] - to_origin
        column -= to_origin[pivot] - gram.diagonal[origin] + factor[:rank, pivot] @ factor[:rank]
        factor[rank] = column / np.sqrt(left[pivot])
        left -= factor[rank] ** 2
        left[pivot] = 0.0
    return None


def _relative_block(gram: Gram, targets: Ints, sources: Ints, origin: Ints, team: Team) -> Floats:
    """Inner products seen from one row's image: definite even if the frame took a constant off."""
    block = gram.block(np.r_[origin, targets], np.r_[origin, sources], team)
    return np.asarray(block[1:, 1:] - block[:1, 1:] - block[1:, :1] + block[0, 0])


def weighted_square(matrix: Matrix, weights: Floats) -> Floats:
    """``matrix.T @ diag(weights) @ matrix`` for weights that are not negative."""
    if not sp.issparse(matrix):
        scaled = matrix * np.sqrt(weights)[:, None]
        return np.asarray(scaled.T @ scaled)
    rows, lower = plain_rows(matrix), np.zeros((matrix.shape[1],) * 2)
    _add_outer_products(rows.values, rows.columns, rows.starts, weights, lower)
    return np.asarray(lower + np.tril(lower, -1).T)


@compiled
def _add_outer_products(values: Array, columns: Array, starts: Ints, weights: Floats, lower: Floats) -> None:
    for row in range(len(weights)):
        first = np.uint64(starts[row])
        for entry in range(first, np.uint64(starts[row + 1])):
            column, factor = columns[entry], weights[row] * values[entry]
            for other in range(first, entry + np.uint64(1)):
                lower[column, columns[other]] += factor * values[other]
