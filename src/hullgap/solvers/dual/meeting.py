"""Whether variables that seem to give one point of both hulls really do."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import EPSILON, Floats, Matrix
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.matrices.features import column_sizes
from hullgap.solvers.dual.problem import Problem

ROUNDING = 8 * EPSILON
"""What is left of a column when the variables are as good as float64 allows."""

_AGREEMENT = 1e-10  # the same, for a solve that can get no further
_MAX_FEATURE_ENTRIES = 2 * 10**7  # entries that are worth computing for a look at their columns
_RESOLVED = 1e3  # mass, over that of typical rows, beyond which a small squared norm shows nothing


def columns_agree(coordinates: Matrix, dual: Floats, tolerance: float) -> bool:
    """Return whether the weighted sum of the rows vanishes in each column, beside that column's own terms."""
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
