"""A linear machine's ``coef_`` and ``intercept_``, which a user may have assigned in any type and layout."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Matrix, dense, require_sound_indices
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.models.fit import Fit
from hullgap.models.validation import checked_array

_REAL_KINDS = "biuf"


def plane_scores(rows: Matrix, coef: Any) -> Floats:
    """Return ``rows @ coef.T``. A few sparse rows read only the weights of the columns that they fill."""
    planes = _as_planes(coef)
    width = rows.shape[1]
    if planes.shape[1] != width:
        raise InputError(f"X has {width} columns, but coef_ has {planes.shape[1]}.")
    if sp.issparse(rows) and rows.nnz < width and not _is_read_in_place(planes):
        used = np.union1d(rows.indices, [0])  # a matrix needs one column
        rows, planes = Columns(width, used).narrowed(rows), planes[:, used]
    return dense(rows @ planes.T)


def winning_places(scores: Floats) -> Array:
    """Return each row's place among the classes, from a column of scores for each plane."""
    return np.asarray(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1), np.intp)


def _as_planes(coef: Any) -> Any:
    """Return the weights with a row for each plane: the same memory, if they are an array or in the CSR format."""
    if not sp.issparse(coef):
        return np.atleast_2d(coef)
    return (coef if coef.ndim == 2 else coef.reshape(1, -1)).tocsr()


def _is_read_in_place(planes: Any) -> bool:
    """Return whether SciPy multiplies sparse rows by these planes without copying them first."""
    return not sp.issparse(planes) and planes.dtype == np.float64 and planes.flags.f_contiguous


def require_sound_planes(fit: Fit, is_classifier: bool) -> None:
    """Raise `ValueError` if the fields of a linear machine do not fit one another.

    A machine that was put together by assignment may lack any of them. One that was fitted must have its planes.
    """
    needed = ["coef", "intercept", "classes"] if is_classifier else ["coef", "intercept"]
    missing = [name for name in needed if getattr(fit, name) is None]
    if missing and fit.fit_status is not None:
        raise ValueError(f"it has no {missing[0]}_")
    if fit.coef is None:
        return
    count, width = _checked_shape(fit.coef)
    name_count = width if fit.feature_names_in is None else len(fit.feature_names_in)
    if fit.n_features_in not in (None, width) or name_count != width:
        raise ValueError("coef_ does not have a weight for each column")
    if fit.intercept is not None:
        _require_intercepts(np.asarray(fit.intercept), count)
    if fit.classes is not None:
        _require_classes(np.asarray(fit.classes), count)
    if not is_classifier and count != 1:
        raise ValueError("coef_ has more than one plane")
    if fit.duality_gap is not None:
        checked_array("duality_gap_", fit.duality_gap, "f", None, finite=False)


def _checked_shape(coef: Any) -> tuple[int, int]:
    """Return the numbers of planes and of columns, if the weights are finite."""
    require_sound_indices(coef)
    planes = _as_planes(coef)
    weights = planes.data if sp.issparse(planes) else planes
    if planes.ndim != 2 or 0 in planes.shape or weights.dtype.kind not in _REAL_KINDS or not np.isfinite(weights).all():
        raise ValueError("coef_ has the wrong type, shape or values")
    return planes.shape[0], planes.shape[1]


def _require_intercepts(intercept: Array, plane_count: int) -> None:
    """One number may serve all the planes. Of several, one may be minus infinity, which rules its class out."""
    if intercept.dtype.kind not in _REAL_KINDS or intercept.shape not in ((), (plane_count,)):
        raise ValueError("intercept_ has the wrong type or shape")
    if not np.isfinite(intercept.max()):
        raise ValueError("intercept_ is not finite")


def _require_classes(classes: Array, plane_count: int) -> None:
    """Each class has a plane, but two may share one."""
    class_count = max(plane_count, 2)
    if classes.shape != (class_count,) or len(set(classes.tolist())) != class_count:
        raise ValueError("coef_ does not have a plane for each class")
