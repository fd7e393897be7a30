"""The rows that the folds of the probabilities hold out on a cluster: a sample of each class's distinct rows.

A class's sample is the rows with the lowest hashes. So it does not depend on how the rows are cut into parts, and a
row that has many copies is no likelier to be in it than one that has none.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.dask.data_stats import DataStats, joined, sampling_rates
from hullgap.dask.partitions import Part
from hullgap.dask.tasks import Tasks, combined, task
from hullgap.kernels import Kernel
from hullgap.solvers.primal.landmarks.pool import random_keys
from hullgap.training.probabilities import FOLDS
from hullgap.training.rows import MergedRows
from hullgap.training.solved import HeldRows

_KEY_RANGE = 2.0**64
_LABEL_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no two labels give one row the same key


class HeldSample(NamedTuple):
    held: HeldRows
    keys: Array  # of its merged rows

    @classmethod
    def drawn(cls, tasks: Tasks, stats: DataStats, kernel: Kernel, size: int) -> "HeldSample":
        """Return a sample of about that size, in which a rare class has more than its share."""
        counts = stats.classes.counts
        quotas = np.ceil(counts * sampling_rates(counts, size)).astype(np.int64)
        of_parts = [task(partial(_lowest_of_part, quotas), part) for part in stats.parts]
        sample, keys, multiples = tasks.computed([combined(partial(_lowest_of_all, quotas), of_parts)])[0]

        highest_keys = np.zeros(len(counts))
        np.maximum.at(highest_keys, sample.y, keys.astype(np.float64))
        rates = np.where(np.bincount(sample.y, multiples) == counts, 1.0, highest_keys / _KEY_RANGE)
        rows = MergedRows.of(stats.rows_of(sample), kernel)
        order = rows.merged.rows
        return cls(HeldRows(rows, multiples[order], rates.max() / rates), keys[order])

    def reweighting(self, shares: Floats) -> "partial[Part]":
        """Return the function that gives a part the weights of a fold, in which the sample's rows keep those shares."""
        order = np.argsort(self.keys)
        return partial(_reweighted, self.keys[order], shares[order])


class _Distinct(NamedTuple):
    """Rows of which no two have the same values and label. Each has the total weight of its copies."""

    part: Part
    keys: Array
    multiples: Ints  # how many copies


def _keys(X: Matrix, labels: Ints) -> Array:
    """Return a uniform hash of each row's values and label."""
    return np.asarray(random_keys(X, 0) ^ (labels.astype(np.uint64) * _LABEL_MIXER))


def _lowest_of_part(quotas: Ints, part: Part) -> _Distinct:
    return _lowest(quotas, part, _keys(part.X, part.y), np.ones(len(part.y), np.int64))


def _lowest_of_all(quotas: Ints, samples: Sequence[_Distinct]) -> _Distinct:
    parts, keys, multiples = zip(*samples, strict=True)
    return _lowest(quotas, joined(parts), np.concatenate(keys), np.concatenate(multiples))


def _lowest(quotas: Ints, part: Part, keys: Array, multiples: Ints) -> _Distinct:
    """Merge the copies, and keep each class's quota of the rows with the lowest keys."""
    distinct_keys, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
    labels = part.y[firsts]
    kept = np.concatenate([np.flatnonzero(labels == label)[:quota] for label, quota in enumerate(quotas.tolist())])
    places = firsts[kept]
    sample = Part(part.X[places], labels[kept], np.bincount(owners, part.weights)[kept], part.positions[places])
    return _Distinct(sample, distinct_keys[kept], np.bincount(owners, multiples)[kept].astype(np.int64))


def _reweighted(keys: Array, shares: Floats, part: Part) -> Part:
    """A row outside the sample is in every fold, with the share of its weight that a fold has on average."""
    own_keys = _keys(part.X, part.y)
    places = np.searchsorted(keys, own_keys).clip(max=len(keys) - 1)
    return part._replace(weights=part.weights * np.where(keys[places] == own_keys, shares[places], 1 - 1 / FOLDS))
