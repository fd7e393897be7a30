"""The sample of distinct rows from which landmarks are chosen.

Rows are drawn by a seeded hash of their values. So the sample does not depend on their order, their repeats, their
storage or their division into parts, and that of several parts is the sample of the parts' samples.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Ints, Matrix, as_matrix, chunks_of, stacked
from hullgap.native.rows import RowData

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it merges no two keys


class Pool(NamedTuple):
    """Distinct rows, in the order drawn. Classes take turns, since each has as much weight among support vectors."""

    X: Matrix
    positions: Ints  # among the training rows
    labels: Ints
    keys: Array

    @classmethod
    def drawn(cls, X: Matrix, rows: Ints, labels: Ints, seed: int, size: int) -> "Pool":
        """Return up to ``size`` of those rows of ``X``, which may be of any type. ``labels`` go with ``rows``."""
        keys = np.concatenate([random_keys(as_matrix(X[rows[chunk]]), seed) for chunk in chunks_of(X, len(rows))])
        chosen = _first_drawn(keys, labels, size)
        return cls(as_matrix(X[rows[chosen]]), rows[chosen], labels[chosen], keys[chosen])

    @classmethod
    def joined(cls, pools: Sequence["Pool"], size: int) -> "Pool":
        """Return what would have been drawn from all these pools' rows."""
        rows, *columns = zip(*pools, strict=True)
        positions, labels, keys = map(np.concatenate, columns)
        chosen = _first_drawn(keys, labels, size)
        return cls(stacked(rows)[chosen], positions[chosen], labels[chosen], keys[chosen])


def random_keys(X: Matrix, seed: int) -> Array:
    """Return a seeded hash of each row's values, which is uniform over the 64-bit numbers."""
    keys = RowData.of(X).hashes(np.arange(X.shape[0])) ^ np.uint64(seed)
    keys *= _MIXER
    keys ^= keys >> np.uint64(32)
    return np.asarray(keys * _MIXER)


def _first_drawn(keys: Array, labels: Ints, size: int) -> Ints:
    """Return the places of each class's lowest key, then those of the second lowest, and so on."""
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    firsts = [places[_lowest_distinct(keys[places], size)] for places in by_class]
    places, turns = np.concatenate(firsts), np.concatenate([np.arange(len(own)) for own in firsts])
    return places[np.lexsort((keys[places], turns))[:size]]


def _lowest_distinct(keys: Array, count: int) -> Ints:
    """Return the first place of each of the lowest keys, in their order."""
    if not len(keys):
        return np.zeros(0, np.int64)
    ordered = np.sort(keys)
    highest = ordered[np.r_[True, ordered[1:] != ordered[:-1]]][:count][-1]
    low = np.flatnonzero(keys <= highest)
    return low[np.unique(keys[low], return_index=True)[1]]
