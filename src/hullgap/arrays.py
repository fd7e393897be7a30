"""Array types, and the few operations that must treat dense and sparse rows alike."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hullgap.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""Rows of float64: a C-ordered array, or a CSR array with sorted, distinct, non-zero entries."""

EPSILON = float(np.finfo(np.float64).eps)

_LARGEST_TARGET = 1e150
_ENTRIES_AT_ONCE = 2**19
_MOSTLY_OFFSET = 0.9  # of a column's mean square, that its mean accounts for
_MIN_PEAK = 1e-299  # whose reciprocal is safely finite
_MIN_VARIANCE = 1e-14  # relative to the peak's square; less may be rounding alone


def is_on_gpu(values: Any) -> bool:
    return type(values).__module__.startswith("cupy")


def on_host(values: Any) -> Any:
    """Return a CuPy array or sparse matrix as NumPy's or SciPy's, and anything else as it is."""
    return values.get() if is_on_gpu(values) else values


def as_matrix(X: Any) -> Matrix:
    """Return ``X`` as a `Matrix`, leaving the caller's arrays untouched."""
    if not sp.issparse(X):
        return np.ascontiguousarray(X, dtype=np.float64)
    require_sound_indices(X)
    rows = sp.csr_array(X, dtype=np.float64)
    if not (rows.has_canonical_format and rows.data.all()):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows


def sparse_of(X: Array) -> Matrix:
    """Return an array of any type as a sparse `Matrix`. This takes little memory, and a tenth of SciPy's time."""
    values, columns, counts = [], [], [np.zeros(1, np.int64)]
    for part in chunks_of(X, len(X)):
        cells = np.ascontiguousarray(X[part]).ravel()
        places = np.flatnonzero(cells != 0)
        rows = places // X.shape[1]
        values.append(cells[places])
        columns.append((places - rows * X.shape[1]).astype(np.int32))
        counts.append(np.bincount(rows, minlength=part.stop - part.start))
    starts = np.concatenate(counts).cumsum()
    starts = starts.astype(sp.get_index_dtype(maxval=starts[-1]))
    return sp.csr_array((np.concatenate(values, dtype=np.float64), np.concatenate(columns), starts), X.shape)


def require_sound_indices(X: Any) -> None:
    """Refuse a compressed sparse matrix with wild indices. SciPy trusts them, and reads wherever they point."""
    if not sp.issparse(X) or X.format not in ("csr", "csc") or X.ndim != 2:
        return
    starts, indices = X.indptr, X.indices
    lines, limit = X.shape if X.format == "csr" else X.shape[::-1]
    starts_fit = len(starts) == lines + 1 and starts[0] == 0 and starts[-1] <= min(len(indices), len(X.data))
    indices_fit = not len(indices) or (indices.min() >= 0 and indices.max() < limit)
    if not (starts_fit and indices_fit) or (starts[1:] < starts[:-1]).any():
        raise InputError("The sparse matrix has indices that do not fit its shape. Build it again.")


def as_points(X: Any, name: str) -> Matrix:
    """Check a user's rows of points. A flat list is one point."""
    X = on_host(X)
    try:
        if np.iscomplexobj(X):
            raise TypeError("they are complex")
        points = as_matrix(X)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be rows of real numbers, all of one length ({error}).") from None
    if points.ndim == 1:
        points = as_matrix(points.reshape(1, -1))
    if 0 in points.shape:
        raise InputError(f"{name} is empty. Give at least one point, with at least one column.")
    if points.ndim != 2:
        raise InputError(f"{name} must have one point per row, but it has {points.ndim} dimensions.")
    if not np.isfinite(entries(points)).all():
        raise InputError(f"{name} contains NaN or infinity. Drop or impute those values.")
    return points


def as_vector(x: Any, name: str, length: int | None = None) -> Floats:
    """Check one point or direction of a user's, and copy it."""
    points = as_points(x, name)
    if points.shape[0] != 1 or length not in (None, points.shape[1]):
        wanted = "numbers" if length is None else f"{length} numbers"
        raise InputError(f"{name} must be one flat list of {wanted}, but it has the shape {np.shape(x)}.")
    return np.array(dense(points)[0])


def as_weights(weights: Any, count: int, name: str) -> Floats:
    """Check a user's row weights. As in scikit-learn, a negative weight counts as zero."""
    if weights is None:
        return np.ones(count)
    try:
        values = np.asarray(on_host(weights), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, one for each row.") from None
    if values.shape not in ((), (count,)):
        raise InputError(f"{name}.shape == {values.shape}, expected {(count,)}: give one weight for each row.")
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(values.sum()):
            raise InputError(f"{name} contains NaN or infinity, or its sum is not finite. Use 0 to drop a row.")
    if not (values > 0).any():
        raise InputError(f"Every weight in {name} is zero or negative. At least one must be above zero.")
    return np.maximum(np.broadcast_to(values, count), 0.0)


def as_targets(y: Any) -> Floats:
    """Check a user's targets for regression."""
    values = np.asarray(on_host(y))
    try:
        if values.dtype.kind not in "biufOUS":
            raise TypeError(f"they are of the type {values.dtype}")
        values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The targets in y must be numbers ({error!s:.100}). Convert them; to predict classes, use a classifier."
        ) from None
    if not np.isfinite(values).all():
        row = np.isfinite(values).argmin()
        raise InputError(f"Input y contains NaN or infinity, first in row {row}. Drop the rows that have no target.")
    if np.abs(values).max(initial=0.0) > _LARGEST_TARGET:
        raise InputError(f"Some targets in y exceed {_LARGEST_TARGET:g}, so their squares overflow. Scale them.")
    return values


def entries(X: Matrix) -> Floats:
    """Return the stored numbers, as a flat view."""
    return np.asarray(X.data if sp.issparse(X) else X.reshape(-1))


def read_only(array: Array) -> Array:
    """Return a view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def dense(X: Matrix) -> Floats:
    return np.asarray(X.toarray() if sp.issparse(X) else X)


def entry_rows(X: Matrix) -> Ints:
    """Return the row of each stored entry of a sparse matrix."""
    return np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))


def squared_lengths(X: Matrix) -> Floats:
    with np.errstate(over="ignore"):
        if sp.issparse(X):
            return np.bincount(entry_rows(X), X.data**2, X.shape[0]).astype(np.float64)
        return np.asarray(np.einsum("ij,ij->i", X, X))


def column_peaks(X: Matrix) -> Floats:
    """Return the largest absolute value in each column."""
    if not sp.issparse(X):
        return np.asarray(np.maximum(X.max(axis=0), -X.min(axis=0)))
    peaks = np.zeros(X.shape[1])
    np.maximum.at(peaks, X.indices, np.abs(X.data))
    return peaks


def centre_of(X: Matrix) -> Floats:
    """Return a point amid the rows. For sparse rows it is zero wherever moving would only fill a column."""
    if not sp.issparse(X):
        return np.asarray(X.mean(axis=0))
    count, width = X.shape
    mean = np.bincount(X.indices, X.data, width) / count
    with np.errstate(over="ignore"):
        is_offset = mean**2 > _MOSTLY_OFFSET * np.bincount(X.indices, X.data**2, width) / count
    return np.where(is_offset, mean, 0.0)


def standard_spread(X: Matrix) -> Floats:
    """Return each column's standard deviation, or 1 where it is constant."""
    moved = translated(X, centre_of(X))
    peaks = column_peaks(moved)
    peaks[peaks < _MIN_PEAK] = 1.0
    unit = divide_columns(moved, peaks)
    means = np.asarray(unit.mean(axis=0))
    squares = (unit * unit).mean(axis=0) if sp.issparse(X) else np.einsum("ij,ij->j", unit, unit) / len(X)
    variances = squares - means * means
    return np.where(variances > _MIN_VARIANCE, peaks * np.sqrt(np.abs(variances)), 1.0)


def translated(X: Matrix, centre: Floats) -> Matrix:
    """Return a copy of the rows with ``centre`` as their origin."""
    if not sp.issparse(X):
        return X - centre
    if not centre.any():
        return X.copy()
    return as_matrix(X - sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(centre[None]))


def divide_columns(X: Matrix, divisors: Floats) -> Matrix:
    """Return the rows with each column divided by its divisor. Dense rows are overwritten."""
    if sp.issparse(X):
        return as_matrix(X @ sp.diags_array(1 / divisors))
    return np.divide(X, divisors, out=X)


def into_ball(X: Matrix, radius: float) -> Matrix:
    """Shorten, with a warning, the rows that are longer than ``radius``."""
    lengths = np.sqrt(squared_lengths(X))
    if not (outside := np.count_nonzero(lengths > radius)):
        return X
    warnings.warn(
        f"{outside:,} rows lie far outside the training rows, and were pulled into the unit ball.", stacklevel=3
    )
    factors = radius / np.maximum(lengths, radius)
    return as_matrix(sp.diags_array(factors) @ X)


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Return the ranges ``start, ..., start + length - 1``, one after another."""
    ends = np.cumsum(lengths)
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - ends + lengths, lengths))


def slices(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def chunks_of(X: Matrix, count: int, filled_width: int = 0, most: int = _ENTRIES_AT_ONCE) -> list[slice]:
    """Cut ``count`` rows like those of ``X`` into chunks that are small in memory, even if filled out to that width."""
    row_entries = max(X.size / max(X.shape[0], 1), filled_width, 1)
    return slices(count, min(int(_ENTRIES_AT_ONCE / row_entries), most))


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    """Return the rows of all, which are sparse if any are."""
    if any(map(sp.issparse, matrices)):
        return as_matrix(sp.vstack([sp.csr_array(matrix) for matrix in matrices], format="csr"))
    return np.concatenate(matrices)


def dot(first: Array, second: Array) -> float:
    """Return an inner product without BLAS, whose threads would go on spinning on the cores that ours need."""
    return float(np.einsum("i,i", first, second))


def row_keys(X: Matrix) -> list[bytes]:
    """Return for each row a key that only identical rows share."""
    X = sp.csr_array(X)
    spans = zip(X.indptr[:-1].tolist(), X.indptr[1:].tolist(), strict=True)
    return [X.indices[first:end].tobytes() + X.data[first:end].tobytes() for first, end in spans]
