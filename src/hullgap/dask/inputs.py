"""A fit's inputs on a cluster, and the statistics of all their rows or of a fold."""

from dataclasses import dataclass
from typing import Any

from hullgap.arrays import Floats
from hullgap.dask.data_stats import DataStats, compute_stats
from hullgap.dask.held_sample import HeldSample
from hullgap.dask.partitions import PartitionedData
from hullgap.dask.tasks import Tasks, task
from hullgap.kernels import Kernel
from hullgap.matrices.transform import SAMPLE_ROWS
from hullgap.training.rows import Inputs
from hullgap.training.tasks.base import Task
from hullgap.training.tasks.classes import Classes

START_ROWS = 20_000  # of the sample from whose solution a linear or a landmark fit starts
_START_BYTES = 2**26  # of that sample, at most
_HELD_SHARE = 1 / 4  # of the workers' memory; larger rows are read anew in each pass


@dataclass(frozen=True)
class ClusterInputs(Inputs):
    """``table`` has the checked parts of ``X``, ``y`` and the weights."""

    table: PartitionedData
    tasks: Tasks
    threads: int | None  # of each worker
    is_exact: bool  # if so, the workers hold the rows, and the driver needs only a small sample

    def stats_for(self, what: Task) -> DataStats:
        return self._stats(self.table, isinstance(what, Classes), getattr(what, "class_weight", None))

    def held_sample(self, stats: DataStats, kernel: Kernel) -> HeldSample:
        return HeldSample.drawn(self.tasks, stats, kernel, self._start_size)

    def fold_stats(self, stats: DataStats, sample: HeldSample, shares: Floats) -> DataStats:
        """Return the statistics of a fold in which the sample's rows keep those shares of their weights."""
        reweight = sample.reweighting(shares)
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
