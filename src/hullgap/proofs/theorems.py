"""When a kernel separates rows whatever their places are (S2, S3, S5)."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Mask, Matrix, row_keys
from hullgap.kernels import Kernel
from hullgap.proofs.coordinates import degrees_of


def has_enough_degrees(kernel: Kernel, X: Matrix, positive: Mask) -> bool:
    """Return whether a polynomial kernel's degrees suffice for so few rows, so that only shared ones can join them.

    Some polynomial of degree ``n - 1`` takes any values on ``n`` points (S2). And the product of the squared distances
    from a class's ``m`` points, of degree ``2 m``, vanishes on them alone (S3).
    """
    degrees = degrees_of(kernel) or ()
    unbroken = sum(degree == place for place, degree in enumerate(degrees, start=1))
    if unbroken < 2:
        return False
    # Rows with different first columns differ, which settles most cases without a key for each row.
    first_column = sp.csr_array(X[:, [0]]).toarray()[:, 0]
    if unbroken < _degree_needed(first_column, positive):
        return False
    return unbroken >= _degree_needed(np.array(row_keys(X), object), positive)


def parts_distinct_rows(kernel: Kernel, X: Matrix, positive: Mask) -> bool:
    """Return whether a theorem says that the hulls, full or reduced, can meet only in rows that both classes have."""
    return kernel.separates_finite_sets or has_enough_degrees(kernel, X, positive)


def _degree_needed(keys: np.ndarray, positive: Mask) -> int:
    first, second = set(keys[positive].tolist()), set(keys[~positive].tolist())
    return min(len(first | second) - 1, 2 * len(first), 2 * len(second))
