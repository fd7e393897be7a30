"""scikit-learn's checks on the rows that an estimator is given."""

import copy
import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from hullgap.arrays import Array, as_matrix, entries, on_host, require_sound_indices, sparse_of
from hullgap.errors import InputError, OptionError
from hullgap.kernels.naming import kind_of
from hullgap.models.spaces import is_function, is_precomputed
from hullgap.training.rows import Inputs

_PLAIN_TYPES = (np.ndarray, sp.csr_array, sp.csr_matrix)
_MAX_SPARSE_DENSITY = 2 / 3  # at which sparse rows take as much memory as dense ones


def checked_rows(estimator: Any, X: Any) -> Any:
    """Return rows to predict as a `Matrix`, if they have the columns of the fit. A kernel function gets them as is."""
    if is_function(getattr(estimator, "kernel", None)):
        return X
    if (rows := _as_sparse(estimator, X, reset=False)) is not None:
        return rows
    has_width = _is_plain(X) and X.shape[1] == getattr(estimator, "n_features_in_", None)
    if not has_width or hasattr(estimator, "feature_names_in_"):
        X = _validated(estimator, X, reset=False)
    return as_matrix(X)


def checked_inputs(estimator: Any, X: Any, y: Any, sample_weight: Any, keeps_type: bool) -> Inputs:
    """Return the arguments of ``fit``. With ``keeps_type``, an array is not copied, whatever its type and order."""
    needs_y = not isinstance(estimator, OutlierMixin)
    if needs_y:
        require_y(estimator, y)
    X, width, names = _training_rows(estimator, on_host(X), keeps_type)
    return Inputs(X, _flat(X, on_host(y)) if needs_y else None, sample_weight, width, names)


def require_y(estimator: Any, y: Any) -> None:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")


def _training_rows(estimator: Any, X: Any, keeps_type: bool) -> tuple[Any, int | None, Array | None]:
    """Return the rows, the number of their columns, and the names of those."""
    kernel = getattr(estimator, "kernel", None)
    if is_function(kernel):
        return X, None, None
    if is_precomputed(kernel) and sp.issparse(X):
        raise OptionError("Sparse precomputed kernels are not supported. Pass X.toarray().")
    kind = kind_of(kernel)
    is_ready = _is_plain(X) and not kind._prefers_sparse_rows
    X, names = (as_matrix(X), None) if is_ready else _converted(estimator, X, keeps_type)
    kind._check_cells(X, lambda row, column: f"X, row {row}, column {column if names is None else names[column]!r}")
    if is_precomputed(kernel) and X.shape[0] != X.shape[1]:
        raise InputError(f"A precomputed kernel must be a square matrix, but this is {X.shape[0]}x{X.shape[1]}.")
    return X, X.shape[1], names


def _converted(estimator: Any, X: Any, keeps_type: bool) -> tuple[Any, Array | None]:
    """Return the rows after scikit-learn's checks, and the names of their columns."""
    recorder = copy.copy(estimator)  # `validate_data` sets attributes, and the fit may yet fail
    vars(recorder).pop("feature_names_in_", None)
    if (rows := _as_sparse(recorder, X, reset=True)) is not None:
        X = rows
    elif keeps_type and isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        X = validate_data(recorder, X, dtype=None)
    else:
        X = as_matrix(_validated(recorder, X, reset=True))
    return X, getattr(recorder, "feature_names_in_", None)


def _as_sparse(estimator: Any, X: Any, reset: bool) -> Any:
    """Return checked dense rows in sparse form, with no dense copy, if the kernel prefers that; and otherwise None."""
    if sp.issparse(X) or not kind_of(getattr(estimator, "kernel", None))._prefers_sparse_rows:
        return None
    rows = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype="numeric")  # a frame may be sparse
    is_thin = not sp.issparse(rows) and np.count_nonzero(rows) <= _MAX_SPARSE_DENSITY * rows.size
    return sparse_of(rows) if is_thin else as_matrix(rows)


def _validated(estimator: Any, X: Any, reset: bool) -> Any:
    require_sound_indices(X)
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C")


def _is_plain(X: Any) -> bool:
    """Return whether these rows are finite and need no conversion. Validating them would take much of a small fit."""
    return bool(
        type(X) in _PLAIN_TYPES
        and X.dtype == np.float64
        and X.ndim == 2
        and min(X.shape) > 0
        and (sp.issparse(X) or X.flags.c_contiguous)
        and math.isfinite(np.einsum("i->", entries(X)))  # a sum that only overflows is left to the full check
    )


def _flat(X: Any, y: Any) -> Any:
    """Return ``y`` as an array with an entry for each row."""
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if not (hasattr(X, "shape") and X.shape[0] == len(y)):
        check_consistent_length(X, y)
    return y
