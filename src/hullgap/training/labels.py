"""Checking a user's classes and their weights."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from hullgap.arrays import Array, Floats, Ints, Mask, as_weights
from hullgap.errors import InputError, OptionError, require_number
from hullgap.training.rows import Inputs, Rows


class TooFewClasses(InputError):
    """Fewer than two classes have weight. ``present`` says which of the ``classes`` do."""

    classes: Array
    present: Mask


def labelled_rows(inputs: Inputs, class_weight: Any) -> Rows:
    """Return the rows with the classes that have weight, which must be two or more. Other rows get no weight."""
    names, labels = encoded_classes(inputs.y)
    sample_weight = as_weights(inputs.sample_weight, len(labels), "sample_weight")
    present, factors = present_classes(class_weight, names, np.bincount(labels, sample_weight, len(names)))
    if not present.all():
        sample_weight = sample_weight * present[labels]
        labels = np.maximum(np.cumsum(present) - 1, 0)[labels]
    return Rows(inputs.X, labels, sample_weight, names[present], factors[present])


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


def present_classes(class_weight: Any, classes: Array, totals: Array) -> tuple[Mask, Floats]:
    """Return which classes have weight, and the factor on each."""
    factors = _class_factors(class_weight, classes, totals)
    present = (totals > 0) & (factors > 0)
    if np.count_nonzero(present) < 2:
        cause = "" if present.all() else " with a weight above zero"
        error = TooFewClasses(
            f"The number of classes has to be greater than one; got {np.count_nonzero(present)} class{cause}. "
            "Training needs rows of at least two classes."
        )
        error.classes, error.present = classes, present
        raise error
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
