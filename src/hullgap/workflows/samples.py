"""Which of a file's rows are separate observations, and which must be held out together."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from hullgap.arrays import Floats, Ints, Mask, Matrix
from hullgap.files.columns import DROPPED
from hullgap.files.dataset import Dataset
from hullgap.files.libsvm import IndexedRows
from hullgap.files.table import Table
from hullgap.files.tasks import TaskKind
from hullgap.training.repeats import (
    FEW_POINTS,
    are_whole,
    can_repeat_by_chance,
    is_crowded,
    points_of,
    without_common_factors,
)

_MAX_OBSERVATIONS = 1e6  # that are dealt out one by one; beyond it, several count as one
_MIN_MEASURED_ROWS = 50  # distinct rows, from which a column that tells nearly all apart is finely measured
_NEARLY_ALL = 0.9


class Repetition(Enum):
    """How the identical rows of a table came about."""

    NONE = "none"
    COPIES = "copies"  # of one observation
    NATURAL = "natural"  # separate observations, of columns with few values
    COUNTS = "counts"  # the table lists a row once for each label, and its weight is how often it was observed


@dataclass(frozen=True)
class Sample:
    """Rows, and what their folds must respect."""

    data: Dataset
    repetition: Repetition
    observations: Ints  # that each row stands for; 1 except in a table of counts
    copies: Ints  # the same for the copies of one observation
    units: Ints  # the same for rows that are held out together

    @classmethod
    def of(cls, data: Dataset, folds: int, dropped: Ints | None = None) -> "Sample":
        """Judge the whole file once, so that every fold, and every fold of a fold, is treated alike.

        ``dropped`` tells rows apart by the columns that the user left out, without which counts are hard to know.
        """
        repetition, copies = _repetition_and_copies(data, dropped)
        observations = np.ones(len(copies), np.int64)
        if repetition == Repetition.COUNTS:
            assert data.weights is not None
            observations = np.ceil(data.weights * min(1.0, _MAX_OBSERVATIONS / data.weights.sum())).astype(np.int64)
        units = copies if data.groups is None else _joined(data.groups, copies, folds)
        return cls(data, repetition, observations, copies, units)

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.units)) if self.data.weights is None else self.data.weights

    @property
    def deals_observations(self) -> bool:
        """Whether a row's observations may go to different folds."""
        return self.repetition == Repetition.COUNTS and self.data.groups is None and self.data.times is None

    @property
    def unit_count(self) -> int:
        """How many parts can be held out separately."""
        return int(self.observations.sum()) if self.deals_observations else len(np.unique(self.units))

    def part(self, observations: Ints) -> "Sample":
        """Return the sample that has so many of each row's observations."""
        rows = observations > 0
        data = self.data.take(rows)
        if data.weights is not None:
            data = replace(data, weights=data.weights / self.observations[rows] * observations[rows])
        return Sample(data, self.repetition, observations[rows], self.copies[rows], self.units[rows])


class _Listing(NamedTuple):
    """Each row's point, which identical rows share; and its entry, which they share if they have the same label."""

    points: Ints
    entries: Ints
    labels: Ints
    distinct: Matrix  # a row for each point

    @property
    def is_mixed(self) -> Mask:
        """Which rows have a point that also occurs with another label."""
        points_of_entries = self.points[np.unique(self.entries, return_index=True)[1]]
        return np.asarray(np.bincount(points_of_entries)[self.points] > 1)


def dropped_cells(source: Table | IndexedRows, data: Dataset) -> Ints | None:
    """Return a number for each weighted row's combination of the dropped columns, other than ids."""
    if data.weights is None or not isinstance(source, Table):
        return None
    names = [name for name, reason in data.account.columns.items() if reason == DROPPED]
    frame = source.take(np.isin(source.lines, data.lines)).frame
    factors = [name for name in names if 2 * frame[name].nunique() <= len(frame)]
    return frame.groupby(factors, dropna=False, observed=True).ngroup().to_numpy() if factors else None


def _repetition_and_copies(data: Dataset, dropped: Ints | None) -> tuple[Repetition, Ints]:
    count = len(data.y)
    rows = np.arange(count)
    X = data.X if sp.issparse(data.X) else np.nan_to_num(data.X, nan=np.finfo(data.X.dtype).max)
    firsts, points = points_of(X, rows)
    if len(firsts) == count:
        return Repetition.NONE, rows
    labels = pd.factorize(data.y)[0]
    listing = _Listing(points, _paired(points, labels), labels, X[firsts])
    if dropped is not None:
        cells = _paired(points, dropped)
        if _is_table_of_counts(listing._replace(points=cells, entries=_paired(cells, labels)), data):
            return Repetition.COUNTS, rows
    if _is_table_of_counts(listing, data):
        return Repetition.COUNTS, rows
    if not _repeats_by_nature(listing):
        return Repetition.COPIES, points
    return Repetition.NATURAL, _bundles(listing, has_groups=data.groups is not None)


def _is_table_of_counts(listing: _Listing, data: Dataset) -> bool:
    """Return whether the weights count observations: whether the table lists its rows for each label in turn.

    Of ordinary rows that are identical, some would share their label too.
    """
    count, is_mixed = len(data.y), listing.is_mixed
    if data.weights is None or not are_whole(data.weights) or data.weights.max() == 1:
        return False
    if data.task == TaskKind.REGRESS and listing.labels.max() + 1 > count / 2:  # such targets were each measured once
        return False
    multiples = pd.Series(np.bincount(listing.entries)[listing.entries])
    if multiples.max() > 1:  # as when two such tables are appended, which lists every label equally often
        is_even = multiples.groupby(listing.points).transform("nunique").to_numpy() == 1
        return bool((is_mixed & is_even).mean() >= _NEARLY_ALL)
    return bool(is_mixed.mean() > 1 / 2 or (len(np.unique(listing.points[is_mixed])) > 1 and _is_coarse(listing)))


def _repeats_by_nature(listing: _Listing) -> bool:
    if not can_repeat_by_chance(listing.distinct, len(listing.points)):
        return False
    is_repeated = np.bincount(listing.points)[listing.points] > 1
    return bool(listing.is_mixed[is_repeated].mean() > 1 / 2 or _is_coarse(listing))  # copies would share their label


def _is_coarse(listing: _Listing) -> bool:
    """Return whether the rows fill much of a grid. One finely measured column fills its own, but makes no grid."""
    X, count = listing.distinct, listing.distinct.shape[0]
    if not is_crowded(X):
        return False
    if count < _MIN_MEASURED_ROWS:
        return True
    columns = pd.Series(X.data).groupby(X.indices) if sp.issparse(X) else pd.DataFrame(X)
    return bool(columns.nunique().max() < _NEARLY_ALL * count)


def _bundles(listing: _Listing, has_groups: bool) -> Ints:
    """Return each row's observation. Where every row of a label occurs a multiple of k times, it was copied k times."""
    entries, count = listing.entries, len(listing.entries)
    if listing.distinct.shape[0] <= FEW_POINTS:
        return np.arange(count)
    multiples = np.bincount(entries)
    originals = without_common_factors(multiples, listing.labels[np.unique(entries, return_index=True)[1]])
    sizes = multiples // originals
    if has_groups:  # which rows are copies of which is unknown, and a wrong guess would join unrelated groups
        sizes[originals > 1] = 1
    ranks = pd.Series(entries).groupby(entries).cumcount().to_numpy()
    return _paired(entries, ranks // sizes[entries])


def _paired(first: Ints, second: Ints) -> Ints:
    """Return a number for each row, the same for rows that agree in both."""
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])


def _joined(groups: Ints, copies: Ints, folds: int) -> Ints:
    """Return the groups, with those that share a copy joined, unless that would chain them into more than a fold."""
    first_copy = groups.max() + 1
    size = first_copy + copies.max() + 1
    links = sp.coo_array((np.ones(len(groups)), (groups, first_copy + copies)), (size, size))
    joined = connected_components(links, directed=False)[1][groups].astype(np.int64)
    most = max(len(groups) / folds, np.bincount(groups).max())
    return np.asarray(joined if np.bincount(joined).max() <= most else groups)
