"""Medians of rows and sizes."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from hullgap.matrices.typical import median_row, typical_size


@pytest.mark.parametrize("width", [1, 7, 8, 19])
def test_the_median_row_is_numpys_for_every_count(width):
    for count in range(1, 256):
        X = np.random.default_rng(count).integers(-9, 40, (count, width)).astype(float)
        assert_array_equal(median_row(X), np.sort(X, axis=0)[count // 2])


def test_sparse_rows_have_the_same_median():
    X = np.random.default_rng(0).integers(0, 2, (21, 40)) * 3.0
    assert_array_equal(median_row(sp.csr_array(X)), np.median(X, axis=0))
    assert not median_row(sp.csr_array((5, 3))).any()


def test_a_typical_size_leaves_out_zeros_and_does_not_reorder_its_argument():
    sizes = np.array([5.0, 0.0, 0.0, 1.0, 0.0, 3.0])
    assert typical_size(sizes) == 3 and sizes[0] == 5 and typical_size(np.zeros(3)) == 0
