"""`NuSVC`: the range of nu that can be used, and what its fit does not depend on."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hullgap import HullsMeetError, NuSVC
from tests.support import assert_same_scores, blobs


def unit(v):
    return np.ravel(v) / np.linalg.norm(v)


def test_policy_infeasible_nu_names_the_limit():
    X, y = blobs(50)[0], np.repeat([0, 1], [44, 6])
    with pytest.raises(ValueError, match=r"(?s)(?=.*infeasible).*0\.24"):  # 2 * 6 / 50
        NuSVC(nu=0.5).fit(X, y)


def test_policy_infeasible_nu_is_found_before_any_kernel_call():
    def kernel(A, B):
        pytest.fail("the kernel was evaluated")

    with pytest.raises(ValueError, match="infeasible"):
        NuSVC(nu=0.5, kernel=kernel).fit(blobs(50)[0], np.repeat([0, 1], [44, 6]))


def test_largest_feasible_nu_joins_the_class_means():
    X, y = blobs()
    model = NuSVC(nu=1.0, kernel="linear").fit(X, y)
    assert np.isfinite(model.intercept_).all()
    assert_same_scores(unit(model.coef_), unit(X[y == 1].mean(0) - X[y == 0].mean(0)))


def test_too_small_nu_is_not_silent():
    """Below nu = 0.7555 these reduced hulls intersect, so the optimum is w = 0."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises((ValueError, Warning), match=r"(?i)\bnu\b"):
            NuSVC(nu=0.3, kernel="linear").fit(*blobs())


def test_nu_ignores_the_row_order():
    """The reduced hulls are 0.00116 apart: close, but the optimal w is unique and not zero."""
    X, y = blobs(200, shift=0.5)
    order = np.random.RandomState(1).permutation(200)
    a, b = (NuSVC(nu=0.3, gamma=2.0).fit(X[i], y[i]).predict(X) for i in (slice(None), order))
    assert np.mean(a != b) <= 0.02


def test_policy_nu_class_weight_acts_or_warns():
    X, y = blobs(shift=2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        weighted = NuSVC(class_weight={0: 1, 1: 2}).fit(X, y).decision_function(X)
    change = np.abs(weighted - NuSVC().fit(X, y).decision_function(X)).max()
    assert change > 0.05 or any("class_weight" in str(w.message) for w in caught)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_nu_ignores_units_and_offsets(kernel, unit):
    X, y = blobs(200, 3, 2.0)
    moved = (X + 1e4) * unit
    assert_allclose(*(NuSVC(kernel=kernel).fit(Z, y).decision_function(Z) for Z in (X, moved)), atol=5e-3)


def test_too_small_a_nu_names_the_usable_range():
    with pytest.raises(HullsMeetError, match=r"above 0\.755\d* and at most 1"):
        NuSVC(nu=0.3, kernel="linear").fit(*blobs())
