"""What is typical of some rows, measured so that a few far cells cannot move it."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, dense
from hullgap.native.rows import RowData

_MEDIAN_ROWS = 255  # enough to land amid the rows, which is all that a centre is for


def spread_sample(X: Matrix, most: int) -> Matrix:
    """Return at most that many rows, evenly spaced."""
    if X.shape[0] <= most:
        return X
    return X[:: -(-X.shape[0] // most)]


def median_row(X: Matrix) -> Floats:
    """Return each column's median over a sample of the rows. It is zero in the columns that are mostly zeros."""
    sample = spread_sample(X, _MEDIAN_ROWS)
    if not sp.issparse(sample):
        return RowData.of(sample).medians()
    columns, counts = np.unique(sample.indices, return_counts=True)
    filled = columns[counts >= sample.shape[0] // 2]
    centre = np.zeros(X.shape[1])
    centre[filled] = median_row(dense(sample[:, filled]))
    return centre


def typical_size(sizes: Floats) -> float:
    """Return the median of a sample of the sizes that are above zero, or zero if there is none."""
    sample = spread_sample(sizes[sizes > 0], _MEDIAN_ROWS)
    sample.sort()
    return float(sample[len(sample) // 2]) if len(sample) else 0.0
