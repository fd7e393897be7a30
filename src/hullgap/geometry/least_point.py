"""The point of a few rows' hull that is nearest to the origin."""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats

_NNLS_STEPS = 30  # for each row


class LeastPoint(NamedTuple):
    weights: Floats
    point: Floats
    direction: Floats  # the point again, without what rounding left of it along its face


def least_point(rows: Floats) -> LeastPoint | None:
    """Return it, or None if rounding makes the search go round in circles."""
    from scipy.optimize import nnls

    equations = np.vstack([rows.T / (np.abs(rows).max() or 1.0), np.ones(len(rows))])
    try:
        weights = nnls(equations, np.r_[np.zeros(rows.shape[1]), 1.0], maxiter=_NNLS_STEPS * len(rows))[0]
    except RuntimeError:
        return None
    weights /= weights.sum()
    point = direction = weights @ rows
    face = rows[weights > 0]
    if len(face) > 1:  # the point is the small remainder of large terms
        basis = np.linalg.qr((face[1:] - face[0]).T)[0]
        direction = point - basis @ (basis.T @ point)
    return LeastPoint(weights, point, direction)
