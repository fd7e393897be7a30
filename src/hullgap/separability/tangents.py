"""The common tangent of two hulls that touch (S.ex2)."""

from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats, column_peaks, dense
from hullgap.geometry.norms import Norm
from hullgap.kernels import Linear
from hullgap.proofs.brackets import HullPair
from hullgap.separability.nearest import hull_gap, support_levels
from hullgap.solvers.settings import Settings

_SHIFTS = (1e-2, 1e-4, 1e-6)  # shares of the step between the hulls' means
_TOUCH = 1e-9  # an overlap so small, in a frame where the rows fill the unit cube
_MAX_DENSE_ENTRIES = 10**7  # entries of sparse rows
_TOL = 1e-9


def common_tangent(pair: HullPair, settings: Settings) -> Floats | None:
    """Return the normal of a plane that has hulls which meet on its two sides, and not both within it.

    Such a plane parts the hulls' means. So moving one hull a little along the step between those opens a gap, and
    if the move is short enough, the gap's normal is that of a tangent.
    """
    if not isinstance(pair.X, np.ndarray) and pair.X.shape[0] * pair.X.shape[1] > _MAX_DENSE_ENTRIES:
        return None
    rows = dense(pair.centred()[0].X)
    peaks = column_peaks(rows)
    peaks[peaks == 0] = 1.0
    framed = replace(pair, X=rows / peaks)
    first, second = (np.average(framed.X[side], axis=0, weights=pair.caps[side]) for side in pair.sides)
    for shift in _SHIFTS:
        moved = replace(pair, X=framed.X + np.outer(pair.positive, shift * (first - second)))
        w = hull_gap(moved, Linear(), Norm(2), _TOL, settings).w
        if w is None or settings.limit_reached(0):
            return None
        low, high = support_levels(framed, framed.X @ w)
        if high - low <= _TOUCH and w @ (first - second) > _TOUCH:
            return w / peaks
    return None
