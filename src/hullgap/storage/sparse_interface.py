"""The type of the sparse results that a user sees. Inside, all are SciPy's sparse arrays."""

import scipy.sparse as sp
from sklearn import get_config

from hullgap.arrays import Matrix


def for_the_user(matrix: Matrix) -> Matrix:
    """Return a copy in the CSR format, as the array or the matrix that scikit-learn's ``sparse_interface`` names."""
    is_array = get_config().get("sparse_interface") == "sparray"
    return (sp.csr_array if is_array else sp.csr_matrix)(matrix, copy=True)
