"""What ``gamma="scale"`` comes to, from the spread of the entries."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, dot, entries, entry_rows, slices, squared_lengths
from hullgap.errors import InputError

_ENTRIES_AT_ONCE = 2**16
_MIN_GAMMA, _MAX_GAMMA = 1e-290, 1e290
_ROUNDED_VARIANCE = 1e-20  # of the squared mean; less may be the rounding of equal entries


def entry_moments(X: Matrix, weights: Floats) -> tuple[float, float]:
    """Return the mean of all entries, and their variance times the number of columns."""
    shares = weights / weights.sum()
    width = X.shape[1]
    with np.errstate(all="ignore"):
        if sp.issparse(X):
            values = entries(X)
            entry_shares = shares[entry_rows(X)]
            mean = dot(entry_shares, values) / width
            spread = dot(entry_shares, (values - mean) ** 2) + dot(shares, width - np.diff(X.indptr)) * mean**2
        else:
            mean = dot(shares, np.einsum("ij->i", X, dtype=np.float64, casting="same_kind")) / width
            spread = 0.0
            for part in slices(len(X), _ENTRIES_AT_ONCE // width):
                spread += dot(shares[part], squared_lengths(np.subtract(X[part], mean, dtype=np.float64)))
    return float(mean), float(spread)


def scaled_gamma(X: Matrix, weights: Floats) -> float:
    """Return one over the columns times the variance of all entries, a row counting as often as its weight."""
    mean, spread = entry_moments(X, weights)
    with np.errstate(all="ignore"):
        gamma = float(1 / np.float64(spread))
    is_in_range = _MIN_GAMMA < gamma < _MAX_GAMMA
    if is_in_range and spread > _ROUNDED_VARIANCE * mean * mean:
        return gamma
    values = entries(X)
    if not len(values) or (len(values) == X.shape[0] * X.shape[1] and values.min() == values.max()):
        return 1.0
    if is_in_range:
        return gamma
    raise InputError(
        f"gamma='scale' is out of the range of float64 for values of size {np.abs(values).max():.3g}. "
        "Multiply the data by a constant that brings them nearer to 1."
    )


def absolute_gamma(X: Matrix, weights: Floats) -> float:
    """Return one over the columns times the mean absolute deviation of all entries."""
    mean, shares = entry_moments(X, weights)[0], weights / weights.sum()
    if sp.issparse(X):
        zeros = dot(shares, X.shape[1] - np.diff(X.indptr))
        deviation = dot(shares[entry_rows(X)], np.abs(entries(X) - mean)) + zeros * abs(mean)
    else:
        parts = slices(len(X), _ENTRIES_AT_ONCE // X.shape[1])
        deviation = sum(dot(shares[part], np.abs(X[part] - np.float64(mean)).sum(axis=1)) for part in parts)
    return 1 / float(deviation) if deviation > _ROUNDED_VARIANCE**0.5 * abs(mean) else 1.0


def length_gamma(X: Matrix, weights: Floats) -> float:
    """Return one over the rows' mean squared length, so that rows far from the origin do not overflow."""
    squared_length = float(np.average(squared_lengths(X), weights=weights))
    return 1 / squared_length if squared_length else 1.0
