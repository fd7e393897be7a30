"""What the driver learns of rows that it never holds: their classes, their spread, and a sample of them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, as_targets, entries, stacked
from hullgap.dask.partitions import Part, PartitionedData
from hullgap.dask.tasks import Tasks, task
from hullgap.errors import InputError
from hullgap.kernels import Kernel
from hullgap.kernels.gammas import entry_moments, scaled_gamma
from hullgap.matrices.devices import LARGE, is_worth_a_gpu
from hullgap.training.labels import encoded_classes, present_classes
from hullgap.training.rows import MergedRows, Rows
from hullgap.training.spaces import KernelOptions

_EVENLY_SHARED = 1 / 4  # of a sample, which is split evenly among the classes so that rare ones are in it


class _PartSummary(NamedTuple):
    """The statistics of one part."""

    row_count: int
    weight: float
    entries: Floats  # two numbers with the weighted mean and variance of all its entries
    extremes: Array  # of y
    sample: Part


class _Classes(NamedTuple):
    """The classes that have weight. A regression has one, with no name."""

    names: Array | None
    factors: Floats  # from class_weight
    totals: Floats  # of the sample weights
    counts: Floats  # of rows


class DataStats(NamedTuple):
    """The parts, with statistics and a sample of all their rows.

    The parts have only the rows with weight. Their ``y`` holds targets, or class indices.
    """

    parts: list[Any]
    shape: tuple[int, int]  # of the user's rows
    classes: _Classes
    summaries: list[_PartSummary]  # of the parts
    sample: Part  # so weighted that each class stands for all its rows

    @property
    def row_count(self) -> int:
        return sum(summary.row_count for summary in self.summaries)

    @property
    def is_whole(self) -> bool:
        """Whether the sample is all the rows."""
        return len(self.sample.y) == self.row_count

    def as_rows(self) -> "SampledRows":
        given = self.rows_of(self.sample)
        return SampledRows(given, MergedRows.unmerged(given).merged, None, self)

    def rows_of(self, part: Part) -> Rows:
        return Rows(part.X, part.y, part.weights, self.classes.names, self.classes.factors)

    def device_for(self, device: str, values: float) -> str:
        """Return the workers' device for a fit of so many kernel values in all."""
        if device != "auto":
            return device
        return LARGE if is_worth_a_gpu(self.sample.X, values) else "cpu"

    def kernel_of(self, options: KernelOptions) -> Kernel:
        """Return the kernel that the parameters name, with the gamma of all the rows.

        The Laplacian and chi-squared kernels' come from the sample, since no summary of the parts gives them.
        """
        gamma = options.gamma
        if gamma == "scale" and options.kernel in ("poly", "rbf", "sigmoid"):
            values = np.concatenate([summary.entries for summary in self.summaries])
            weights = np.repeat([summary.weight for summary in self.summaries], 2)
            gamma = scaled_gamma(values[:, None], weights) / self.shape[1] if np.ptp(values) else 1.0
        kernel: Kernel = options._replace(gamma=gamma).space_for(self.sample.X, self.sample.weights)
        return kernel


@dataclass(frozen=True)
class SampledRows(MergedRows):
    """The sample as `MergedRows`. Its counts, totals and extremes are those of all the rows."""

    stats: DataStats

    is_sample = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stats.shape

    @property
    def count(self) -> int:
        return self.stats.row_count

    @property
    def class_totals(self) -> Floats:
        return self.stats.classes.totals * self.stats.classes.factors

    @property
    def mean_weight(self) -> float:
        return float(self.class_totals.sum() / self.count)

    @property
    def typical_weight(self) -> float:
        return self.mean_weight

    @property
    def typical_targets(self) -> Floats:
        if self.stats.is_whole:
            return self.given.y
        extremes = np.concatenate([summary.extremes for summary in self.stats.summaries])
        return np.append(self.given.y, [extremes.min(), extremes.max()])


def compute_stats(
    tasks: Tasks, table: PartitionedData, has_classes: bool, class_weight: Any, sample_size: int
) -> DataStats:
    """Return the statistics, with a sample of about ``sample_size`` rows; all the rows if there are no more."""
    counted = tasks.computed([task(_counted, part, has_classes) for part in table.parts])
    classes = _classes(counted, has_classes, class_weight)
    parts = [task(partial(_coded, classes.names), part) for part in table.parts]
    rates = sampling_rates(classes.counts, sample_size)
    summaries = tasks.computed([task(partial(_summary, rates), part) for part in parts])
    parts = [part for part, summary in zip(parts, summaries, strict=True) if summary]
    summaries = list(filter(None, summaries))
    sample = joined(summary.sample for summary in summaries)
    labels = class_places(sample.y)
    weights = sample.weights * (classes.totals / np.bincount(labels, sample.weights))[labels]
    return DataStats(parts, table.shape, classes, summaries, sample._replace(weights=weights))


def sampling_rates(counts: Floats, size: int) -> Floats:
    """Return the share of each class's rows that a sample of about that size takes."""
    return np.asarray(np.maximum(size / counts.sum(), _EVENLY_SHARED * size / len(counts) / counts).clip(max=1.0))


def _sampled(rates: Floats, part: Part) -> Part:
    """Return those shares of the part's classes, and at least one row of each."""
    labels = class_places(part.y)
    is_sampled = np.random.default_rng(part.positions[0]).random(len(labels)) < rates[labels]
    is_sampled[np.unique(labels, return_index=True)[1]] = True
    return part.take(np.flatnonzero(is_sampled))


def joined(parts: Iterable[Part]) -> Part:
    rows, *columns = zip(*parts, strict=True)
    y, weights, positions = map(np.concatenate, columns)
    return Part(stacked(rows), y, weights, positions)


def class_places(y: Array) -> Ints:
    """Return each row's class index, from the ``y`` of a part of `DataStats`. Targets are all of one class."""
    return y if y.dtype.kind == "i" else np.zeros(len(y), np.int64)


def _counted(part: Part, has_classes: bool) -> tuple[Array, Array, Array]:
    """Return the part's classes, each one's weight, and how many of its rows have any."""
    names, labels = encoded_classes(part.y if has_classes else np.zeros(len(part.y), np.int64))
    return names, np.bincount(labels, part.weights), np.bincount(labels, part.weights > 0)


def _classes(counted: list[Any], has_classes: bool, class_weight: Any) -> _Classes:
    """Return the classes of all the parts."""
    listed, *figures = map(np.concatenate, zip(*counted, strict=True))
    names, labels = encoded_classes(listed)
    totals, counts = (np.bincount(labels, figure).astype(np.float64) for figure in figures)
    if not totals.any():
        raise InputError("Every weight in sample_weight is zero or negative. At least one must be above zero.")
    present, factors = present_classes(class_weight, names, totals) if has_classes else (totals > 0, np.ones(1))
    return _Classes(names[present] if has_classes else None, factors[present], totals[present], counts[present])


def _coded(names: Array | None, part: Part) -> Part:
    if names is None:
        return part._replace(y=as_targets(part.y)).take(np.flatnonzero(part.weights))
    own_names, labels = encoded_classes(part.y)
    places = np.searchsorted(names, own_names).astype(np.int64)
    is_kept = np.isin(own_names, names)[labels] & (part.weights > 0)
    return part._replace(y=places[labels]).take(np.flatnonzero(is_kept))


def _summary(rates: Floats, part: Part) -> _PartSummary | None:
    """Return the part's statistics, or None if it is empty. ``rates`` has the sampled share of each class."""
    X, y, weights, _ = part
    if not len(y):
        return None
    (mean, spread), values = entry_moments(X, weights), entries(X)
    if len(values) == math.prod(X.shape) and values.min() == values.max():
        mean, spread = values[0], 0.0
    deviation = math.sqrt(spread / X.shape[1])

    moments = np.array([mean - deviation, mean + deviation])
    return _PartSummary(len(y), float(weights.sum()), moments, np.array([y.min(), y.max()]), _sampled(rates, part))
