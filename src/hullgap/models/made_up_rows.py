"""Made-up rows that vary as some real ones do, so that a stored model can describe its data without holding it."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, as_matrix, dense

_MIN_SINGULAR_VALUE = 1e-12  # of the largest; a direction below it is rounding


def made_up_rows(X: Matrix, weights: Floats) -> Matrix:
    """Return as many equally weighted rows, with these columns' quantiles and about their correlations.

    Nothing else of the real rows enters, so which cells went together cannot be read back (Iman and Conover 1982).
    """
    if not sp.issparse(X):
        return _reordered(X, weights / weights.sum())
    used = np.union1d(X.indices, [0])
    rows = sp.csr_array(_reordered(dense(X[:, used]), weights / weights.sum()))
    return as_matrix(sp.csr_array((rows.data, used[rows.indices], rows.indptr), X.shape))


def _reordered(X: Floats, shares: Floats) -> Floats:
    count = len(X)
    order = np.argsort(X, axis=0)
    levels = (np.arange(count) + 0.5) / count
    places = np.column_stack([np.searchsorted(np.cumsum(shares[column]), levels) for column in order.T])
    quantiles = np.take_along_axis(X, np.take_along_axis(order, np.minimum(places, count - 1), axis=0), axis=0)

    deviations = X - shares @ X
    peaks = np.abs(deviations).max(axis=0)
    deviations *= np.sqrt(shares)[:, None] / np.where(peaks > 0, peaks, 1.0)
    sizes, directions = np.linalg.svd(deviations, full_matrices=False)[1:]
    is_kept = sizes > _MIN_SINGULAR_VALUE * sizes[0]
    noise = np.linalg.qr(np.random.default_rng(0).normal(size=(count, np.count_nonzero(is_kept)))).Q
    correlated = (noise * sizes[is_kept]) @ directions[is_kept]
    return np.take_along_axis(quantiles, correlated.argsort(axis=0).argsort(axis=0), axis=0)
