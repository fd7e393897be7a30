"""What the size of a regression's targets means for its fit."""

import numpy as np

from hullgap.arrays import Floats
from hullgap.matrices.typical import typical_size

_MIN_UNIT = 1e-6  # of the targets' spread, below which their own rounding would show
_WIDE_TUBE = 1.5  # epsilon over the targets' deviation; such a tube holds 87% of normal targets
_CLEARLY_WIDER = 2.5  # epsilons between the quartiles, from which that deviation is surely above the limit
_FAR = 16  # typical distances from the median, beyond which a target may be a code for a missing one
_FAR_SHARE = 0.02  # of the targets at each end, which do not count in that deviation


def middle_of(targets: Floats) -> float:
    """Return the upper median, which is always one of the targets."""
    return float(np.sort(targets)[len(targets) // 2])  # NumPy partitions slowly if many values are equal


def unit_of(targets: Floats, reach: float) -> float:
    """Return the size of a residual to which ``tol`` is relative. A few far targets cannot move it.

    That is the targets' typical distance from their median; or, if it is less, the ``reach`` by which one row can move
    its own prediction. So scaling the targets, epsilon and C together scales the unit.
    """
    spread = typical_size(np.abs(targets - middle_of(targets))) or abs(targets[0]) or 1.0
    return float(min(max(reach, _MIN_UNIT * spread), spread))


def deviation_of(targets: Floats, weights: Floats) -> float:
    """Return the targets' standard deviation, with any far ones moved nearer; or 1 if they are all the same."""
    residuals = targets - middle_of(targets)
    if not residuals.any():
        return 1.0
    typical = float(np.median(np.abs(residuals[residuals != 0])))
    near = np.clip(residuals / typical, -_FAR, _FAR)
    return typical * float(np.sqrt(np.average((near - np.average(near, weights=weights)) ** 2, weights=weights)))


def wide_tube_advice(targets: Floats, epsilon: float) -> str | None:
    """Return a warning if the tube is about as wide as the targets, so that the best model is nearly a constant."""
    if not epsilon:
        return None
    ordered, cut = np.sort(targets), int(_FAR_SHARE * len(targets))
    extent = ordered[-1] - ordered[0]
    quarter = len(targets) // 4
    if ordered[-1 - quarter] - ordered[quarter] > _CLEARLY_WIDER * epsilon:
        return None
    deviation = ordered[cut : len(ordered) - cut].std()
    if 0 < extent <= 2 * epsilon:
        cause = f"The targets span only {extent:.3g}, so all of them"
    elif 0 < _WIDE_TUBE * deviation <= epsilon:
        cause = f"The targets have a standard deviation of only {deviation:.3g}, so most of them"
    else:
        return None
    return (
        f"{cause} lie within epsilon={epsilon:g} of one value, and the model predicts a constant or nearly so. "
        "Lower epsilon, or standardise the targets."
    )
