"""Checking a user's classes and their weights."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from hullgap.arrays import Array, Floats, Ints, Mask, as_weights
from hullgap.caching import cached_property
from hullgap.errors import InputError, OptionError, require_number
from hullgap.estimators.rows import TrainingRows, checked_rows_and_y


class Classes(NamedTuple):
    """The classes that have weight. A row of any other class has none."""

    names: Array
    labels: Ints  # each row's place in the names
    class_weight: Floats
    sample_weight: Floats


@dataclass(frozen=True)
class Labelled(TrainingRows):
    """Training rows with their classes. A class with no weight is absent from ``classes``."""

    classes: Array
    labels: Ints  # each of the user's rows' place in the classes
    class_weight: Floats

    @classmethod
    def of_classes(cls, X: Any, kernel: Any, classes: Classes) -> "Labelled":
        """Return checked rows, with the identical ones of each class merged."""
        rows = TrainingRows.of(X, kernel, classes.labels, classes.sample_weight, len(classes.names))
        return cls(X, rows.merged, rows.columns, classes.names, classes.labels, classes.class_weight)

    @cached_property
    def merged_labels(self) -> Ints:
        """Each merged row's place in the classes. They ascend."""
        return self.merged.labels

    @cached_property
    def sample_weight(self) -> Floats:
        """The weight of each merged row, with that of its class."""
        return self.merged.weights * self.class_weight[self.merged_labels]

    @property
    def class_totals(self) -> Floats:
        """The total weight of each class."""
        return np.asarray(np.bincount(self.merged_labels, self.sample_weight), np.float64)

    def names(self, sides: Ints) -> tuple[Any, ...]:
        """Return the user's labels of a pair's classes, in their order."""
        return tuple(self.classes[np.sort(sides)].tolist())


def checked_data(estimator: Any, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> Labelled:
    """Return the arguments of ``fit`` as training data, and record the columns on the estimator."""
    X, y = checked_rows_and_y(estimator, X, y)
    return Labelled.of_classes(X, estimator.kernel, checked_classes(y, sample_weight, class_weight))


def checked_classes(y: Array, sample_weight: Any, class_weight: Any) -> Classes:
    """Return the classes of a flat ``y``, with the user's weights checked."""
    return weighted_classes(*encoded_classes(y), as_weights(sample_weight, len(y), "sample_weight"), class_weight)


def weighted_classes(names: Array, labels: Ints, sample_weight: Floats, class_weight: Any) -> Classes:
    """Return those of the encoded classes that have weight, which must be two or more."""
    present, factors = present_classes(class_weight, names, np.bincount(labels, sample_weight, len(names)))
    if not present.all():
        sample_weight = sample_weight * present[labels]
        labels = np.maximum(np.cumsum(present) - 1, 0)[labels]
    return Classes(names[present], labels, factors[present], sample_weight)


def encoded_classes(y: Array) -> tuple[Array, Ints]:
    """Return the sorted classes, and each label's place among them."""
    try:
        classes = np.unique(y)
        labels = np.searchsorted(classes, y)  # far quicker than the sort by which `unique` would find them
    except TypeError:
        raise InputError(
            "The labels mix text with numbers or missing values. Drop the unlabelled rows, or use y.astype(str)."
        ) from None
    is_whole = y.dtype.kind == "f" and np.isfinite(classes).all() and (classes == np.round(classes)).all()
    if not (y.dtype.kind in "iubU" or is_whole):
        if y.dtype.kind == "f" and not np.isfinite(classes).all():
            raise InputError("Input y contains NaN or infinity. Drop the rows that have no label.")
        check_classification_targets(y)
    return classes, labels.astype(np.int64, copy=False)


def lone_class(names: Array, labels: Ints, sample_weight: Floats, class_weight: Any) -> int | None:
    """Return the place of the only one of several classes that has weight; or None, if it is not so."""
    totals = np.asarray(np.bincount(labels, sample_weight, len(names)), np.float64)
    present = np.flatnonzero((totals > 0) & (_class_factors(class_weight, names, totals) > 0))
    return int(present[0]) if len(present) == 1 < len(names) else None


def present_classes(class_weight: Any, classes: Array, totals: Array) -> tuple[Mask, Floats]:
    """Return which classes have weight, and the factor on each."""
    factors = _class_factors(class_weight, classes, totals)
    present = (totals > 0) & (factors > 0)
    if np.count_nonzero(present) < 2:
        cause = "" if present.all() else " with a weight above zero"
        raise InputError(
            f"The number of classes has to be greater than one; got {np.count_nonzero(present)} class{cause}. "
            "Training needs rows of at least two classes."
        )
    return present, factors


def _class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    """Return the factor that the ``class_weight`` parameter puts on each class."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        even = totals.sum() / max(np.count_nonzero(totals), 1)
        return np.asarray(np.divide(even, totals, out=np.ones(len(totals)), where=totals > 0))
    if not isinstance(class_weight, dict):
        raise OptionError(f"The 'class_weight' parameter must be a dict, 'balanced' or None. Got {class_weight!r}.")
    names = classes.tolist()
    omitted = [name for name in names if name not in class_weight]
    unknown = class_weight.keys() - set(names)
    if omitted and unknown:
        raise InputError(f"The classes, {omitted}, are not in class_weight, which names {list(unknown)} instead.")
    for name, factor in class_weight.items():
        require_number(f"class_weight[{name!r}]", factor, least=0)
    return np.array([class_weight.get(name, 1.0) for name in names], np.float64)
