"""Choosing the rows of the next block. ``rising`` and ``falling`` are as `Shard.sides` gives them."""

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.backends.cpu.gram import Expansion, TiledGram
from hullgap.backends.cpu.shard import Shard
from hullgap.backends.cpu.sums import kernel_values
from hullgap.backends.protocol import Variables
from hullgap.kernels.stationary import StationaryKernel

NEIGHBOURLY = 15 / 16  # of a block; the rest are the worst violators, wherever they lie
RESPITE = 16  # rounds without a search for neighbours, after one that found none
_CONTRAST = 2.5  # of neighbours' kernel values to typical ones; in many dimensions all rows are about as far apart


def carried_over(block: Variables, weights: Floats, block_size: int, turn: int) -> Ints:
    """The positions of a solved block's free rows, which stay for the next. If there are many, they take turns."""
    free = np.flatnonzero((weights > block.lower) & (weights < block.upper))
    return np.roll(free, turn)[: block_size // 2]


def worst(rising: Floats, falling: Floats, count: int, chosen: Ints) -> Ints:
    """Up to ``count`` positions: those ``chosen``, and equal shares of each group's top risers and fallers."""
    picked = np.zeros(rising.shape[1], bool)
    picked[chosen] = True
    share = max((count - len(chosen)) // (2 * len(rising)), 1)
    for values in (*-rising, *falling):
        values[chosen] = np.inf
        # A sample's quantile leaves few enough to partition, even when most values are equal.
        sample = np.sort(values[:: len(values) // 2048 + 1])
        edge = sample[min(2 * share * len(sample) // len(values) + 8, len(sample) - 1)]
        first = np.flatnonzero(values < edge)
        if len(first) > share:
            first = first[np.argpartition(values[first], share)[:share]]
        elif edge < np.inf:
            picked[np.flatnonzero(values == edge)[: share - len(first)]] = True
        picked[first] = True
    return np.flatnonzero(picked)


def seeds_of(rising: Floats, falling: Floats) -> Ints:
    """The positions of the worst riser and the worst faller, in the group where they are furthest apart."""
    group = int((rising.max(axis=1) - falling.min(axis=1)).argmax())
    return np.array([rising[group].argmax(), falling[group].argmin()])


def neighbours(shard: Shard, rising: Floats, falling: Floats, seeds: Expansion, count: int) -> Ints:
    """About ``count`` positions of rows that want to move, the nearest to each seed; none if nothing is near.

    When the free rows do not fit in a block, scattered ones barely interact, and each has to be moved
    again whenever a neighbour has moved. Neighbours that are solved together settle at once.
    """
    gram, wanted = shard.gram, np.zeros(rising.shape[1], bool)
    for up, down in zip(rising, falling, strict=True):
        free = up[up == down]
        level = np.median(free[:: len(free) // 512 + 1]) if len(free) else 0.0
        wanted |= (up >= level) | (down <= level)
    candidates, each = np.flatnonzero(wanted), count // len(seeds.rows)
    if len(candidates) <= count or not isinstance(gram.kernel, StationaryKernel):
        return candidates[:0]
    assert isinstance(gram, TiledGram) and isinstance(seeds.gram, TiledGram)
    rows, values = shard.variables.rows[shard.active[candidates]], np.empty((len(seeds.rows), len(candidates)))
    fast = not shard.exact
    kernel_values(*seeds.gram.tiles(fast), seeds.rows, gram.tiles(fast)[1], rows, values, shard.team)
    nearest = np.argpartition(-values, each, axis=1)[:, :each]
    typical = np.median(values[:, :: len(candidates) // 512 + 1], axis=1).sum()
    is_local = np.take_along_axis(values, nearest, 1).mean(axis=1).sum() > _CONTRAST * typical >= 0
    return candidates[np.unique(nearest) if is_local else slice(0)]
