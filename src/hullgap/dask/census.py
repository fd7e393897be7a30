"""What the driver learns of rows that it never holds: their classes, their spread, and a sample of them."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, as_targets, entries, stacked
from hullgap.dask.partitions import Part, Table
from hullgap.dask.tasks import Tasks, task
from hullgap.errors import InputError
from hullgap.estimators.labelled import Labelled, encoded_classes, present_classes
from hullgap.kernels import Kernel
from hullgap.kernels.naming import entry_moments, kernel_named, scaled_gamma
from hullgap.matrices.devices import LARGE, is_worth_a_gpu
from hullgap.matrices.merging import Merged

_EVENLY_SHARED = 1 / 4  # of a sample's size, that even the rarest classes may fill between them


class _Summary(NamedTuple):
    """Of one part."""

    row_count: int
    weight: float
    entries: Floats  # two numbers with the weighted mean and variance of all its entries
    extremes: Array  # of y
    sample: Part


class Census(NamedTuple):
    """The parts have only the rows with weight. Their ``y`` holds targets, or places among the classes."""

    parts: list[Any]
    shape: tuple[int, int]  # of the user's rows
    classes: Labelled  # a row for each class, with its total weight; a regression has one class
    summaries: list[_Summary]  # of the parts
    sample: Part  # so weighted that each class stands for all its rows

    @property
    def row_count(self) -> int:
        return sum(summary.row_count for summary in self.summaries)

    @property
    def is_whole(self) -> bool:
        """Whether the sample is all the rows."""
        return len(self.sample.y) == self.row_count

    @property
    def sample_by_class(self) -> Merged:
        """The sample's rows, class by class."""
        return Merged.of(None, class_places(self.sample.y), self.sample.weights, len(self.classes.classes))

    @property
    def mean_weight(self) -> float:
        """That of a row, with that of its class."""
        return float(self.classes.class_totals.sum() / self.row_count)

    @property
    def typical_targets(self) -> Floats:
        """The sample's targets, with the least and the greatest of all."""
        if self.is_whole:
            return self.sample.y
        extremes = np.concatenate([summary.extremes for summary in self.summaries])
        return np.append(self.sample.y, [extremes.min(), extremes.max()])

    def device_for(self, device: str, values: float) -> str:
        """Return the workers' device for a fit of so many kernel values in all."""
        if device != "auto":
            return device
        return LARGE if is_worth_a_gpu(self.sample.X, values) else "cpu"

    def kernel_of(self, estimator: Any) -> Kernel:
        """Return the kernel that the estimator's parameters name, with the gamma of all the rows."""
        gamma = estimator.gamma
        if gamma == "scale" and isinstance(estimator.kernel, str) and estimator.kernel != "linear":
            values = np.concatenate([summary.entries for summary in self.summaries])
            weights = np.repeat([summary.weight for summary in self.summaries], 2)
            gamma = scaled_gamma(values[:, None], weights) / self.shape[1] if np.ptp(values) else 1.0
        kernel: Kernel = kernel_named(estimator.kernel, self.sample.X, None, gamma, estimator.degree, estimator.coef0)
        return kernel


def take_census(tasks: Tasks, table: Table, has_classes: bool, class_weight: Any, sample_size: int) -> Census:
    """Return the census, with a sample of about that size, or all the rows if they are no more."""
    counted = tasks.computed([task(_counted, part, has_classes) for part in table.parts])
    classes, counts = _classes(counted, has_classes, class_weight)
    coding = partial(_coded, classes.classes if has_classes else None)
    parts = [task(coding, part) for part in table.parts]
    rates = np.maximum(sample_size / counts.sum(), _EVENLY_SHARED * sample_size / len(counts) / counts)
    summaries = tasks.computed([task(partial(_summary, rates), part) for part in parts])
    parts = [part for part, summary in zip(parts, summaries, strict=True) if summary]
    summaries = list(filter(None, summaries))

    rows, *columns = zip(*(summary.sample for summary in summaries), strict=True)
    y, weights, positions = map(np.concatenate, columns)
    labels = class_places(y)
    weights *= (classes.merged.weights / np.bincount(labels, weights))[labels]
    return Census(parts, table.shape, classes, summaries, Part(stacked(rows), y, weights, positions))


def class_places(y: Array) -> Ints:
    """Return each row's place among the classes, from the ``y`` of a census. Targets are all of one class."""
    return y if y.dtype.kind == "i" else np.zeros(len(y), np.int64)


def _counted(part: Part, has_classes: bool) -> tuple[Array, Array, Array]:
    """Return the part's classes, each one's weight, and how many of its rows have any."""
    names, labels = encoded_classes(part.y if has_classes else np.zeros(len(part.y), np.int64))
    return names, np.bincount(labels, part.weights), np.bincount(labels, part.weights > 0)


def _classes(counted: list[Any], has_classes: bool, class_weight: Any) -> tuple[Labelled, Floats]:
    """Return the classes of all the parts, and each one's count of rows."""
    listed, *figures = map(np.concatenate, zip(*counted, strict=True))
    names, labels = encoded_classes(listed)
    totals, counts = (np.bincount(labels, figure).astype(np.float64) for figure in figures)
    if not totals.any():
        raise InputError("Every weight in sample_weight is zero or negative. At least one must be above zero.")
    present, factors = present_classes(class_weight, names, totals) if has_classes else (totals > 0, np.ones(1))
    labels = np.arange(np.count_nonzero(present))
    merged = Merged.of(None, labels, totals[present], len(labels))
    return Labelled(None, merged, None, names[present], labels, factors[present]), counts[present]


def _coded(names: Array | None, part: Part) -> Part:
    if names is None:
        return part._replace(y=as_targets(part.y)).take(np.flatnonzero(part.weights))
    own_names, labels = encoded_classes(part.y)
    places = np.searchsorted(names, own_names).astype(np.int64)
    is_kept = np.isin(own_names, names)[labels] & (part.weights > 0)
    return part._replace(y=places[labels]).take(np.flatnonzero(is_kept))


def _summary(rates: Floats, part: Part) -> _Summary | None:
    """Return None if the part has no rows. ``rates`` has the share of each class that is sampled."""
    X, y, weights, positions = part
    if not len(y):
        return None
    (mean, spread), values = entry_moments(X, weights), entries(X)
    if len(values) == math.prod(X.shape) and values.min() == values.max():
        mean, spread = values[0], 0.0
    deviation = math.sqrt(spread / X.shape[1])

    labels = class_places(y)
    is_sampled = np.random.default_rng(positions[0]).random(len(y)) < rates[labels]
    is_sampled[np.unique(labels, return_index=True)[1]] = True  # so that no class can be missed
    sample = part.take(np.flatnonzero(is_sampled))
    moments = np.array([mean - deviation, mean + deviation])
    return _Summary(len(y), float(weights.sum()), moments, np.array([y.min(), y.max()]), sample)
