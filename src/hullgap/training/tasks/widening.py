"""Finding a nu just above the one at which the reduced hulls part."""

import math
from collections.abc import Callable

from hullgap.results import Status
from hullgap.training.machines import Machines

_ABOVE_CRITICAL = 1.02  # at the critical nu itself the margin is zero
_GROWTH = 2.0
_NEAR_ENOUGH = 1.1  # ratio of a nu that parts the hulls to one that does not
_NO_MARGIN = {Status.HULLS_MEET, Status.STALLED}


def widened(fit_at: Callable[[float], Machines], nu: float, critical: float, largest: float) -> tuple[float, Machines]:
    """Return a nu that parts the hulls, and its machines; or else the largest, whose machines show that none does.

    The hulls meet at ``nu``. If that is above the ``critical`` one, it is rounding that closes their gap, and only
    trial can tell where it stops doing so.
    """
    low = max(nu, critical)
    high = min(low * (_ABOVE_CRITICAL if critical >= nu else _GROWTH), largest)
    while _NO_MARGIN.intersection((machines := fit_at(high)).statuses) and high < largest:
        low, high = high, min(_GROWTH * high, largest)
    while machines.are_optimal and high > _NEAR_ENOUGH * low:
        middle = math.sqrt(low * high)
        if (trial := fit_at(middle)).are_optimal:
            high, machines = middle, trial
        else:
            low = middle
    return high, machines
