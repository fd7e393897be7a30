"""Checking a user's rows and targets, and merging the rows for training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix, entries, on_host, require_sound_indices
from hullgap.caching import cached_property
from hullgap.columns import Columns
from hullgap.errors import InputError, OptionError
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.merging import Merged
from hullgap.models.spaces import is_function, is_precomputed

_PLAIN_TYPES = (np.ndarray, sp.csr_array, sp.csr_matrix)
_FEW_ENTRIES = 2**16  # below which rows to predict may skip scikit-learn's validation
_WIDEST_COMPARED = 2**32  # compiled code holds a column's number in 32 bits


@dataclass(frozen=True)
class TrainingRows:
    """A user's rows, and which of them training sees. A row with no weight is absent from ``merged``."""

    X: Any  # all the user's rows
    merged: Merged  # weighted by the sample weights alone
    columns: Columns | None  # those of X that training sees; None unless it holds coordinates

    @classmethod
    def of(cls, X: Any, kernel: Any, labels: Ints, sample_weight: Floats, label_count: int) -> "TrainingRows":
        """Return checked rows, with the identical ones of each label merged."""
        columns = None if is_function(kernel) or is_precomputed(kernel) else columns_to_keep(X, kernel)
        return cls(X, Merged.of(_comparable(X, columns), labels, sample_weight, label_count), columns)

    @cached_property
    def sample_weight(self) -> Floats:
        """The weight of each merged row."""
        return self.merged.weights

    @property
    def is_narrowed(self) -> bool:
        """Whether training sets some empty columns aside."""
        return self.columns is not None and self.columns.drops_any

    @cached_property
    def full_rows(self) -> Matrix:
        """The merged rows with all their columns, on whose number ``gamma="scale"`` and ``"auto"`` depend."""
        return self.X if self.columns is None else self.X[self.merged.rows]

    @cached_property
    def rows(self) -> Matrix:
        """The merged rows as the solvers see them: if they are wide and sparse, without their empty columns."""
        return self.full_rows if self.columns is None else self.columns.narrowed(self.full_rows)


def _comparable(X: Any, columns: Columns | None) -> Matrix | None:
    """Return the rows that merging compares: where possible the full ones, which sort as their dense form would."""
    if columns is None:
        return None
    return X if columns.width <= _WIDEST_COMPARED else columns.narrowed(X)


def checked_rows(estimator: Any, X: Any, fitting: bool = False, keeps_type: bool = False) -> Any:
    """Return the rows as a `Matrix`, after scikit-learn's checks. A kernel function gets them as they are.

    With ``keeps_type``, an array of numbers is not copied, whatever its type and its order.
    """
    kernel = getattr(estimator, "kernel", None)
    if is_function(kernel):
        return X
    if fitting and is_precomputed(kernel) and sp.issparse(X):
        raise OptionError("Sparse precomputed kernels are not supported. Pass X.toarray().")
    if keeps_type and isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return validate_data(estimator, X, reset=fitting, dtype=None)
    if not _is_ready(estimator, X, fitting):
        require_sound_indices(X)
        X = validate_data(estimator, X, reset=fitting, accept_sparse="csr", dtype=np.float64, order="C")
    elif fitting:
        estimator.n_features_in_ = X.shape[1]
    X = as_matrix(X)
    if fitting and is_precomputed(kernel) and X.shape[0] != X.shape[1]:
        raise InputError(f"A precomputed kernel must be a square matrix, but this is {X.shape[0]}x{X.shape[1]}.")
    return X


def _is_ready(estimator: Any, X: Any, fitting: bool) -> bool:
    """Return whether these are a few plain rows. scikit-learn's validation would take much of their time."""
    return bool(
        type(X) in _PLAIN_TYPES
        and X.dtype == np.float64
        and X.ndim == 2
        and min(X.shape) > 0
        and (fitting or X.shape[1] == getattr(estimator, "n_features_in_", None))
        and X.size < _FEW_ENTRIES
        and not hasattr(estimator, "feature_names_in_")
        and np.isfinite(entries(X)).all()
    )


def checked_rows_and_y(estimator: Any, X: Any, y: Any, keeps_type: bool = False) -> tuple[Any, Array]:
    """Return the rows to fit, and a flat ``y`` with an entry for each. Record the columns on the estimator."""
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    X = checked_rows(estimator, on_host(X), fitting=True, keeps_type=keeps_type)
    y = on_host(y)
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if not (hasattr(X, "shape") and X.shape[0] == len(y)):
        check_consistent_length(X, y)
    return X, y
