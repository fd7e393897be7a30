"""The support functional of a reduced hull, from the scores of its points (R2)."""

import numpy as np

from hullgap.arrays import Floats, Ints

NO_CAP = 2.0  # no weight exceeds 1, so this cap never binds; and unlike infinity it can be summed

_FULL = 1 - 1e-13  # a total weight of 1, but for rounding


def _cheapest(scores: Floats, caps: Floats) -> tuple[Ints, Floats]:
    """Return the lowest scores in order, enough to hold mass 1 and one more; and their running total of caps."""
    least = caps.min()
    count = int(1 / least) + 3 if least * len(caps) > 2 else len(caps)
    lowest = np.argpartition(scores, count - 1)[:count] if count < len(caps) else np.arange(len(caps))
    order = lowest[np.argsort(scores[lowest], kind="stable")]
    return order, np.cumsum(np.minimum(caps[order], NO_CAP))


def lowest_weights(scores: Floats, caps: Floats) -> Floats:
    """Return the weights within ``caps``, summing to 1, whose weighted score is least."""
    order, filled = _cheapest(scores, caps)
    weights = np.zeros(len(scores))
    room = 1 - np.r_[0.0, filled[:-1]]
    weights[order] = np.where(room > 1 - _FULL, np.minimum(room, caps[order]), 0)
    return weights


def level(scores: Floats, caps: Floats) -> float:
    """Return the score at which the filling stops. If that is an interval, its midpoint, as in LIBSVM (R3)."""
    order, filled = _cheapest(scores, caps)
    last = min(int(np.searchsorted(filled, _FULL)), len(order) - 1)
    is_interval = filled[last] < 2 - _FULL and last + 1 < len(order)
    count = 2 if is_interval else 1
    return float(scores[order[last : last + count]].mean())
