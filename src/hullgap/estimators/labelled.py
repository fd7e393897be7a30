"""Checking a user's rows, labels and weights, and merging them for training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from hullgap.arrays import (
    Array,
    Floats,
    Ints,
    Mask,
    Matrix,
    as_matrix,
    as_weights,
    entries,
    on_host,
    require_sound_indices,
)
from hullgap.caching import cached_property
from hullgap.columns import Columns
from hullgap.errors import InputError, OptionError, require_number
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.merging import Merged
from hullgap.models.spaces import is_function, is_precomputed

_PLAIN_TYPES = (np.ndarray, sp.csr_array, sp.csr_matrix)
_FEW_ENTRIES = 2**16  # below which rows to predict may skip scikit-learn's validation
_WIDEST_COMPARED = 2**32  # compiled code holds a column's number in 32 bits


@dataclass(frozen=True)
class Labelled:
    """Training data. A class with no weight is absent from ``classes``, and a row with none from ``merged``."""

    X: Any  # all the user's rows
    classes: Array
    labels: Ints  # each of those rows' place in the classes
    class_weight: Floats
    merged: Merged  # weighted by the sample weights alone
    is_matrix: bool  # whether X holds coordinates
    columns: Columns | None = None  # those of X that training sees, if it holds coordinates

    @property
    def is_narrowed(self) -> bool:
        """Whether training sets some empty columns aside."""
        return self.columns is not None and self.columns.drops_any

    @cached_property
    def full_rows(self) -> Matrix:
        """The merged rows with all their columns, on whose number ``gamma="scale"`` and ``"auto"`` depend."""
        return self.X[self.merged.rows] if self.is_matrix else self.X

    @cached_property
    def rows(self) -> Matrix:
        """The merged rows as the solvers see them: if they are wide and sparse, without their empty columns."""
        return self.full_rows if self.columns is None else self.columns.narrowed(self.full_rows)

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


def checked_rows(estimator: Any, X: Any, fitting: bool = False) -> Any:
    """Return the rows as a `Matrix`, after scikit-learn's checks. A kernel function gets them as they are."""
    if is_function(estimator.kernel):
        return X
    if fitting and is_precomputed(estimator.kernel) and sp.issparse(X):
        raise OptionError("Sparse precomputed kernels are not supported. Pass X.toarray().")
    if not _is_ready(estimator, X, fitting):
        require_sound_indices(X)
        X = validate_data(estimator, X, reset=fitting, accept_sparse="csr", dtype=np.float64, order="C")
    elif fitting:
        estimator.n_features_in_ = X.shape[1]
    X = as_matrix(X)
    if fitting and is_precomputed(estimator.kernel) and X.shape[0] != X.shape[1]:
        raise InputError(f"A precomputed kernel must be a square matrix, but this is {X.shape[0]}x{X.shape[1]}.")
    return X


def _is_ready(estimator: Any, X: Any, fitting: bool) -> bool:
    """Return whether these are a few plain rows. scikit-learn's validation would take much of their time."""
    return bool(
        type(X) in _PLAIN_TYPES
        and X.dtype == np.float64
        and X.ndim == 2
        and min(X.shape) > 0
        and (fitting or X.shape[1] == estimator.n_features_in_)
        and X.size < _FEW_ENTRIES
        and not hasattr(estimator, "feature_names_in_")
        and np.isfinite(entries(X)).all()
    )


def checked_data(estimator: Any, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> Labelled:
    """Return the arguments of ``fit`` as training data, and record the columns on the estimator."""
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    X = checked_rows(estimator, on_host(X), fitting=True)
    y = on_host(y)
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if not (hasattr(X, "shape") and X.shape[0] == len(y)):
        check_consistent_length(X, y)
    classes, labels = encoded_classes(y)
    sample_weight = as_weights(sample_weight, len(y), "sample_weight")
    present, factors = present_classes(class_weight, classes, np.bincount(labels, sample_weight, len(classes)))
    if not present.all():
        sample_weight = sample_weight * present[labels]
        labels = np.maximum(np.cumsum(present) - 1, 0)[labels]
    is_matrix = not (is_function(estimator.kernel) or is_precomputed(estimator.kernel))
    columns = columns_to_keep(X, estimator.kernel) if is_matrix else None
    merged = Merged.of(_comparable(X, columns), labels, sample_weight, int(np.count_nonzero(present)))
    return Labelled(X, classes[present], labels, factors[present], merged, is_matrix, columns)


def _comparable(X: Any, columns: Columns | None) -> Matrix | None:
    """Return the rows that merging compares: where possible the full ones, which sort as their dense form would."""
    if columns is None:
        return None
    return X if columns.width <= _WIDEST_COMPARED else columns.narrowed(X)


def encoded_classes(y: Array) -> tuple[Array, Ints]:
    """Return the sorted classes, and each label's place among them."""
    try:
        classes, labels = np.unique(y, return_inverse=True)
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
