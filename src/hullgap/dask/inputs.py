"""A fit's inputs on a cluster, and the folds of its probabilities there.

The folds hold out the rows of a sample, with all their copies, and the driver scores those. Every other row is in every
fold, with its weight multiplied by the share of rows that a fold trains on.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.dask.data_stats import DataStats, compute_stats, joined, sampled, sampling_rates
from hullgap.dask.partitions import Part, PartitionedData
from hullgap.dask.tasks import Tasks, task
from hullgap.kernels import Kernel
from hullgap.matrices.transform import SAMPLE_ROWS
from hullgap.native.rows import RowData
from hullgap.training.probabilities import FOLDS
from hullgap.training.rows import Inputs, MergedRows
from hullgap.training.solved import HeldRows
from hullgap.training.tasks.base import Task
from hullgap.training.tasks.classes import Classes

START_ROWS = 20_000  # of the sample from whose solution a linear or a landmark fit starts
_START_BYTES = 2**26  # of that sample, at most
_HELD_SHARE = 1 / 4  # of the workers' memory; larger rows are read anew in each pass
_LABEL_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no two labels give one row the same key


@dataclass(frozen=True)
class ClusterInputs(Inputs):
    """``table`` has the checked parts of ``X``, ``y`` and the weights."""

    table: PartitionedData
    tasks: Tasks
    threads: int | None  # of each worker
    is_exact: bool  # if so, the workers hold the rows, and the driver needs only a small sample

    def stats_for(self, what: Task) -> DataStats:
        return self._stats(self.table, isinstance(what, Classes), getattr(what, "class_weight", None))

    def held_sample(self, stats: DataStats, kernel: Kernel) -> "HeldSample":
        rates = sampling_rates(stats.classes.counts, self._start_size)
        sample = joined(self.tasks.computed([task(partial(sampled, rates), part) for part in stats.parts]))
        rows = MergedRows.of(stats.rows_of(sample), kernel)
        return HeldSample(HeldRows(rows, rates.max() / rates), _keys(rows.full_rows, rows.labels))

    def fold_stats(self, stats: DataStats, sample: "HeldSample", shares: Floats) -> DataStats:
        """Return the statistics of a fold in which the sample's rows keep those shares of their weights."""
        order = np.argsort(sample.keys)
        reweight = partial(_reweighted, sample.keys[order], shares[order])
        table = self.table._replace(parts=[task(reweight, part) for part in stats.parts])
        return self._stats(table, True, dict(enumerate(stats.classes.factors.tolist())))

    @property
    def _start_size(self) -> int:
        return min(START_ROWS, int(_START_BYTES * self.table.shape[0] / max(self.table.bytes, 1)) + 1)

    def _stats(self, table: PartitionedData, has_classes: bool, class_weight: Any) -> DataStats:
        size = SAMPLE_ROWS if self.is_exact else self._start_size
        stats = compute_stats(self.tasks, table, has_classes, class_weight, size)
        is_held = self.is_exact or table.bytes <= _HELD_SHARE * self.tasks.memory()
        return stats._replace(parts=self.tasks.held(stats.parts)) if is_held else stats


class HeldSample(NamedTuple):
    held: HeldRows
    keys: Array  # of its merged rows


def _keys(X: Matrix, labels: Ints) -> Array:
    """Return a hash of each row's values and label."""
    return np.asarray(RowData.of(X).hashes(np.arange(len(labels))) ^ (labels.astype(np.uint64) * _LABEL_MIXER))


def _reweighted(keys: Array, shares: Floats, part: Part) -> Part:
    """Return the part with a fold's weights. ``keys`` are the sample's sorted hashes, and ``shares`` their factors."""
    own_keys = _keys(part.X, part.y)
    places = np.searchsorted(keys, own_keys).clip(max=len(keys) - 1)
    return part._replace(weights=part.weights * np.where(keys[places] == own_keys, shares[places], 1 - 1 / FOLDS))
