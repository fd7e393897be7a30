"""Checking that variables which seem to give a common point of two hulls really do."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import EPSILON, Floats, Matrix
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.matrices.features import column_sizes
from hullgap.solvers.dual.problem import Problem

ROUNDING = 8 * EPSILON
"""The relative difference of the two points in a column, when the variables are as accurate as float64 allows."""

_AGREEMENT = 1e-10  # the same, for a solve that can get no further
_MAX_FEATURE_ENTRIES = 2 * 10**7  # up to this many, explicit features are computed to compare their columns
_RESOLVED = 1e3  # if the rows in use are this much larger than typical, a small squared norm proves nothing


def columns_agree(coordinates: Matrix, dual: Floats, tolerance: float) -> bool:
    """Return whether the weighted sum of the rows vanishes in each column, relative to that column's terms."""
    used = np.flatnonzero(dual)
    rows, coefficients = coordinates[used], dual[used]
    # A trace of weight on the only row that has some column would otherwise count against that column.
    if sp.issparse(rows):
        least = np.full(rows.shape[1], np.inf)
        np.minimum.at(least, rows.indices, np.abs(rows.data))
    else:
        least = np.abs(rows).min(axis=0, where=rows != 0, initial=np.inf)
    sizes = column_sizes(rows, coefficients) + np.abs(coefficients).sum() * least
    return bool((np.abs(rows.T @ coefficients) <= tolerance * sizes).all())


def shows_a_shared_point(matrix: KernelMatrix, problem: Problem, dual: Floats) -> bool:
    """Return whether variables whose squared norm is down to rounding are a witness that the hulls meet.

    A squared norm mixes all columns, so the rounding of a large one can hide a gap in another.
    """
    witness, offer = Expansion.of(matrix, problem.variables.rows, dual), matrix.feature_offer
    if offer and (offer.is_stored or offer.width * len(witness.rows) <= _MAX_FEATURE_ENTRIES):
        return columns_agree(matrix.features(witness.rows).coordinates, witness.coefficients, _AGREEMENT)
    return bool(witness.mass <= _RESOLVED * np.abs(dual).sum() * matrix.typical_scale)
