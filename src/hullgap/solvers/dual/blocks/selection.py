"""What a block must hold, besides the worst violators, and how far it is solved.

``rising`` and ``falling`` are as `Shard.sides` gives them, and ``rows`` are those of the same variables.
"""

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.matrices.base import Expansion
from hullgap.native.smo import StopRule
from hullgap.solvers.dual.blocks.shard import Shard

NEIGHBOUR_SHARE = 15 / 16  # of a block; the rest are the worst violators, wherever they lie
ROUNDS_BETWEEN_SEARCHES = 16  # for neighbours, after a search that found none

CONTRAST = 2.5  # times a typical kernel value, to count as near; in many dimensions all rows are about as far apart
_BLOCK_FRACTION = 0.2  # of its first violation, at which a block's turn ends
_CROWDED_FRACTION = 0.08  # the same if the free variables outnumber a block, so that its next turn is far off
_MAX_BLOCK_STEPS = 200_000  # between two checks for Ctrl-C
_IDLE_BLOCK, _BUSY_BLOCK = 0.3, 0.5  # shares of a block that changed
_DEPTH_STEP, _DEEPEST = 0.1, 0.5  # shares of the violation


def block_rule(goal: float, max_steps: int, is_whole: bool, is_crowded: bool = False) -> StopRule:
    """Return when to stop solving a block. One that is only part of the problem is not worth solving to the end."""
    fraction = _CROWDED_FRACTION if is_crowded else _BLOCK_FRACTION
    return StopRule(goal, 0.0 if is_whole else fraction, max_steps=min(max_steps, _MAX_BLOCK_STEPS))


def next_depth(depth: float, changed_share: float) -> float:
    """Return how deep among the violators to sample the next block, if that share of the last one changed.

    Under a wide kernel the very worst violators are near copies of one row, and a few steps fix them all. A sample of
    the violators is spread over the whole space, so most of its variables make lasting progress.
    """
    if changed_share < _IDLE_BLOCK:
        return min(depth + _DEPTH_STEP, _DEEPEST)
    if changed_share > _BUSY_BLOCK:
        return max(depth - _DEPTH_STEP, 0.0)
    return depth


def carried_over(lower: Floats, dual: Floats, upper: Floats, block_size: int, turn: int) -> Ints:
    """Return the indices of a solved block's free variables, which stay in the next. If too many, they take turns.

    The compiled rounds do the same for themselves.
    """
    free = ((dual > lower) & (dual < upper)).nonzero()[0]
    most = block_size // 2
    return free if len(free) <= most else np.roll(free, turn)[:most]


def seeds_of(rising: Floats, falling: Floats) -> Ints:
    """Return the indices of the maximal violating pair, in the group whose violation is largest."""
    group = int((rising.max(axis=1) - falling.min(axis=1)).argmax())
    return np.array([rising[group].argmax(), falling[group].argmin()])


def neighbours(shard: Shard, rows: Ints, rising: Floats, falling: Floats, seeds: Expansion, count: int) -> Ints:
    """Return the places of about ``count`` active variables that want to move, the nearest to either seed.

    When the free variables do not fit in a block, scattered ones barely interact, and each has to be moved again
    whenever a neighbour has moved. Neighbours that are solved together settle at once. If nothing is near, there
    are none.
    """
    if not shard.matrix.is_local:
        return np.zeros(0, np.int64)
    found = shard.matrix.neighbours((rising, falling), rows, seeds, count, shard.team, not shard.in_float64)
    has_contrast = found.near_value > CONTRAST * found.typical_value >= 0
    return found.places if has_contrast else found.places[:0]
