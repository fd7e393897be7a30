"""The rounding bounds of a weighted difference, against rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

from hullgap.proofs.brackets import HullPair, difference
from hullgap.proofs.kernel_sums import UNIT
from tests.support import ROOT


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("size", [1e-290, 1.0, 1e300])
def test_a_long_sum_that_cancels_is_within_a_bound_of_one_rounding(size, layout):
    count = 4096
    positive = np.arange(count) < count // 2
    X = (np.random.default_rng(0).random((count, 3)) * [1, 1e-3, 1e-9] + 0.7) * size
    coefficients = np.full(count, 2 / count)
    z, errors = difference(HullPair.full(layout(X), positive), coefficients)
    for column, found, error in zip(X.T, z, errors, strict=True):
        exact = (sum(map(Fraction, column[positive])) - sum(map(Fraction, column[~positive]))) * Fraction(2, count)
        assert abs(Fraction(found) - exact) <= error <= 1.02 * UNIT * (coefficients @ column)


def test_no_source_uses_long_double():
    """It is float64 on Windows and Apple silicon."""
    assert [path.name for path in (ROOT / "src").rglob("*.py") if "longdouble" in path.read_text()] == []
