"""Whether weights that seem to give one point of both hulls really do."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import EPSILON, Floats, Matrix
from hullgap.backends.cpu.features import column_sizes, explicit_features, feature_count
from hullgap.backends.cpu.gram import Gram, LinearGram
from hullgap.solvers.problem import Problem

ROUNDING = 8 * EPSILON
"""What is left of a column when the weights are as good as float64 allows."""

_AGREEMENT = 1e-10  # the same, for a solve that can get no further
_MOST_FEATURES = 2 * 10**7  # entries that are worth computing for a look at their columns
_RESOLVED = 1e6  # squared mass, over that of typical rows, beyond which a small squared norm shows nothing


def columns_agree(features: Matrix, weights: Floats, tolerance: float) -> bool:
    """Return whether the weighted sum of the rows vanishes in each column, beside that column's own terms."""
    used = np.flatnonzero(weights)
    rows, weights = features[used], weights[used]
    # A crumb of weight on the only row that has some column would otherwise count against that column.
    least = np.full(rows.shape[1], np.inf)
    if sp.issparse(rows):
        np.minimum.at(least, rows.indices, np.abs(rows.data))
    else:
        least = np.abs(rows).min(axis=0, where=rows != 0, initial=np.inf)
    sizes = column_sizes(rows, weights) + np.abs(weights).sum() * least
    return bool((np.abs(rows.T @ weights) <= tolerance * sizes).all())


def shows_a_shared_point(gram: Gram, problem: Problem, weights: Floats) -> bool:
    """Return whether weights whose squared norm is down to rounding are a witness that the hulls meet.

    A squared norm mixes all columns, so the rounding of a large one can hide a gap in another.
    """
    used = np.flatnonzero(weights)
    rows, weights = problem.variables.rows[used], weights[used]
    width = feature_count(gram)
    if isinstance(gram, LinearGram) or (width is not None and width * len(rows) <= _MOST_FEATURES):
        return columns_agree(explicit_features(gram, rows).matrix, weights, _AGREEMENT)
    sizes = np.abs(weights)
    return bool((sizes @ gram.scales[rows]) ** 2 <= _RESOLVED * (sizes.sum() * gram.typical_scale) ** 2)
