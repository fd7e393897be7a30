"""The inverse of a positive definite matrix. Unlike SciPy's, it lets other threads run, and uses ours."""

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats
from hullgap.native.library import library, pointer
from hullgap.native.threads import Team


def shifted_inverse(values: Floats, shifts: Floats, ridge: float, team: Team) -> Floats | None:
    """Return the inverse of ``values[i, j] - shifts[i] - shifts[j]`` with a ridge, or None if that is not definite."""
    order = len(shifts)
    inverse, is_definite = np.empty((order, order)), np.zeros(1, bool)
    matrix = pointer(values, np.float64, order, order), pointer(shifts, np.float64, order), ridge, order
    out = pointer(inverse, np.float64, order, order), pointer(is_definite, np.bool_, 1)
    library().call("invert_shifted", *matrix, team.threads_for(costs.cholesky_work(order)), *out)
    return inverse if is_definite[0] else None
