"""Working with explicit features, and finding a few that stand in for a kernel of low rank."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpstrf

from hullgap.arrays import EPSILON, Floats, Ints, Matrix, slices
from hullgap.matrices.base import Features, KernelMatrix
from hullgap.native.rows import RowData
from hullgap.native.threads import Team

_ENTRIES_AT_ONCE = 2**16
_SAMPLE_RANK = 0.8  # of the rank allowed: a sample of twice as many rows must need no more than this


def column_sizes(coordinates: Matrix, dual: Floats) -> Floats:
    """Return the sum of the terms' sizes in ``coordinates.T @ dual``, which sets that product's rounding error."""
    used = np.flatnonzero(dual)
    return np.asarray(abs(coordinates[used]).T @ np.abs(dual[used]))


def score_noise(features: Features, coef: Floats) -> Floats:
    """Return the likely rounding error of each row's score under the plane ``coef``."""
    coordinates, sizes = features.coordinates, np.abs(coef)
    if sp.issparse(coordinates):
        own = abs(coordinates) @ sizes
    else:
        parts = slices(len(coordinates), _ENTRIES_AT_ONCE // coordinates.shape[1])
        own = np.concatenate([np.abs(coordinates[part]) @ sizes for part in parts])
    return np.asarray(EPSILON * (own + features.offset @ sizes))


def weighted_square(coordinates: Matrix, weights: Floats) -> Floats:
    """Return ``coordinates.T @ diag(weights) @ coordinates``, for weights that are not negative."""
    if sp.issparse(coordinates):
        return RowData.of(coordinates).weighted_square(weights)
    scaled = coordinates * np.sqrt(weights)[:, None]
    return np.asarray(scaled.T @ scaled)


def low_rank_features(
    matrix: KernelMatrix, rows: Ints, residue: float, max_rank: int, team: Team
) -> tuple[Features, Floats] | None:
    """Return features that give the kernel to within ``residue``, by pivoted Cholesky, if ``max_rank`` suffice.

    They are seen from one row's image, so that the matrix is definite even if it is shifted. Each row's value with
    that row comes along, as the shift of the features' own matrix.
    """
    origin = rows[[matrix.scales[rows].argmin()]]
    sample = rows[np.unique(np.linspace(0, len(rows) - 1, 2 * max_rank).astype(np.int64))]
    block = matrix.block(np.r_[origin, sample], np.r_[origin, sample], team)
    seen_from_origin = block[1:, 1:] - block[:1, 1:] - block[1:, :1] + block[0, 0]
    if dpstrf(seen_from_origin, tol=residue)[2] > _SAMPLE_RANK * max_rank:
        return None

    factor = np.zeros((max_rank, len(rows)))
    to_origin = matrix.block(rows, origin, team)[:, 0]
    missing = matrix.diagonal[rows] - 2 * to_origin + matrix.diagonal[origin]
    for rank in range(max_rank):
        pivot = int(missing.argmax())
        if missing[pivot] <= residue:
            coordinates = np.ascontiguousarray(factor[: max(rank, 1)].T)
            return Features(coordinates, *np.zeros((2, coordinates.shape[1]))), to_origin
        column = matrix.block(rows, rows[pivot : pivot + 1], team)[:, 0]
        column -= to_origin + to_origin[pivot] - matrix.diagonal[origin]
        column -= factor[:rank, pivot] @ factor[:rank]
        factor[rank] = column / np.sqrt(missing[pivot])
        missing -= factor[rank] ** 2
        missing[pivot] = 0.0
    return None
