"""Labelled, weighted rows in the form that solvers want: sorted by class, with identical rows merged."""

from dataclasses import dataclass

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix
from hullgap.caching import cached_property
from hullgap.matrices.duplicates import sort_identical

_LARGEST_CAP = 1e300  # stands in for infinity, which a share of zero would turn into NaN
_ROUNDING = 1e-13  # a remainder below this fraction of a merged row's value is rounding error


@dataclass(frozen=True)
class Merged:
    """Rows with weight, each class's together. Their order depends on their values, not on their places."""

    members: Ints  # the original rows, with those that merge side by side
    owners: Ints  # for each member, its merged row
    rows: Ints  # for each merged row, its first member
    weights: Floats  # and its members' total
    lengths: Ints  # merged rows in each class
    member_weights: Floats

    @classmethod
    def of(cls, X: Matrix | None, labels: Ints, weights: Floats, classes: int, threads: int = 1) -> "Merged":
        """Merge the rows of each label, which count from 0. Without ``X`` they cannot be compared, and none merge."""
        chosen = (weights > 0).nonzero()[0]
        if X is None:
            members = chosen[np.argsort(labels[chosen], kind="stable")]
            is_new = np.ones(len(chosen), bool)
        else:
            members, is_new = sort_identical(X, chosen, labels, threads)
        owners = is_new.cumsum() - 1
        rows = members[is_new]
        member_weights = weights[members]
        totals = np.asarray(np.bincount(owners, member_weights), np.float64)
        return cls(members, owners, rows, totals, np.bincount(labels[rows], minlength=classes), member_weights)

    @property
    def labels(self) -> Ints:
        return np.arange(len(self.lengths)).repeat(self.lengths)

    @cached_property
    def several(self) -> Mask:
        """Which merged rows have more than one member."""
        return np.bincount(self.owners) > 1

    def share_out(self, values: Floats, caps: Floats) -> tuple[Ints, Floats]:
        """Hand each column of ``values`` back to its members, filling their shares of its cap in turn.

        ``caps`` has the shape of ``values``, and is read only at `several`. Return the original rows that got any, and
        their columns.
        """
        used = np.asarray(values.any(axis=0))
        places = used[self.owners].nonzero()[0]
        parts = values.take(self.owners[places], axis=1)
        shared = self.several[self.owners[places]].nonzero()[0]
        if not len(shared):
            return self.members[places], parts
        parts[:, shared] = self._parts(places[shared], values, caps)
        kept = parts.any(axis=0)
        return self.members[places[kept]], parts.compress(kept, axis=1)

    def _parts(self, places: Ints, values: Floats, caps: Floats) -> Floats:
        """Return the columns of these members, which are all that their merged rows have."""
        owners = self.owners[places]
        is_first = np.concatenate([[True], owners[1:] != owners[:-1]])
        shares = self.member_weights[places] / self.weights[owners]
        room = np.minimum(caps[:, owners], _LARGEST_CAP)
        sizes = np.abs(values[:, owners])
        limits = shares * room
        left = sizes - _sums_before(shares, owners) * room
        parts = np.clip(left, 0, limits)
        parts[left < _ROUNDING * sizes] = 0.0
        parts = np.where(sizes >= room * (1 - _ROUNDING), limits, parts)  # a full row fills its lightest member too
        taken = np.add.reduceat(parts, np.flatnonzero(is_first), axis=1)[:, np.cumsum(is_first) - 1]
        return np.asarray(parts * np.divide(values[:, owners], taken, out=np.zeros_like(taken), where=taken > 0))

    def gather(self, rows: Ints, values: Floats, count: int) -> Floats:
        """Undo `share_out`, for some of ``count`` original rows."""
        owner = np.full(count, -1)
        owner[self.members] = self.owners
        known = owner[rows] >= 0
        return np.array([np.bincount(owner[rows[known]], line[known], len(self.rows)) for line in values], np.float64)


def _sums_before(values: Floats, groups: Ints) -> Floats:
    """Return, for each value, the sum of the earlier values of its group. A group's values lie side by side.

    Each pass doubles the span that is summed. Nothing is subtracted, so a small value is not lost beside a large one.
    """
    sums = np.zeros(len(values))
    sums[1:] = np.where(groups[1:] == groups[:-1], values[:-1], 0.0)
    span = 1
    while (is_same_group := groups[span:] == groups[:-span]).any():
        sums[span:] += np.where(is_same_group, sums[:-span], 0.0)
        span *= 2
    return sums
