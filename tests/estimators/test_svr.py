"""`SVR` and `NuSVR`: known optima, and targets of any size."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import hullgap
from tests.known_fits import capped_fit, cloud, fit_and_listen, half_square, ripple, slope
from tests.support import assert_same_scores, dense


def tube_loss(model, X, y, epsilon):
    return np.maximum(0, np.abs(y - model.predict(X)) - epsilon).sum()


def test_svr_linear_with_one_unscaled_column():
    X, y = slope()
    X[:, 1] *= 1e5
    model = capped_fit(hullgap.SVR(kernel="linear"), X, y)
    assert half_square(model) + tube_loss(model, X, y, 0.1) == pytest.approx(17.30133, rel=2e-3)


def test_svr_polynomial_with_coef0_and_large_C():
    X, y = ripple(40)
    model = capped_fit(hullgap.SVR(kernel="poly", degree=7, gamma=1.0, coef0=0.9, C=1000), 2 * X, y)
    assert tube_loss(model, 2 * X, y, 0.1) == pytest.approx(2.657834, rel=1e-2)


def test_hard_tube_refuses_rows_that_it_cannot_hold():
    """No line comes within 0.5 of (0, 0), (1, 1) and (2, 0)."""
    with pytest.raises(ValueError, match=r"(?i)epsilon|tube"):
        capped_fit(hullgap.SVR(kernel="linear", C=np.inf), np.arange(3.0)[:, None], np.array([0.0, 1.0, 0.0]))


WAVE_SVR = [-0.22437, 0.74803, 0.92053, -0.69001, -0.35792]  # of the first five rows, at gamma = 1


@pytest.mark.parametrize("unit", [1e-5, 1.0, 1e13])
def test_svr_ignores_the_units_of_the_target(unit):
    """Scaling y, epsilon and C together scales the optimum."""
    X, y = ripple()
    model = capped_fit(hullgap.SVR(gamma=1.0, C=unit, epsilon=0.1 * unit), X, unit * y)
    assert_same_scores(model.predict(X[:5]) / unit, WAVE_SVR)


def test_policy_targets_inside_the_tube_are_not_silent():
    X, y = ripple()
    assert "epsilon" in fit_and_listen(hullgap.SVR(), X, y / 100)[1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix], ids=["dense", "sparse"])
def test_svr_with_no_support_vectors(container):
    """Any constant from 4.96 to 5.1 is optimal; LIBSVM takes the middle."""
    X = container(cloud(4))
    model = hullgap.SVR(kernel="linear").fit(X, [5.0, 5.0, 5.0, 5.06])
    assert len(model.support_) == 0 and not dense(model.coef_).any()
    assert_same_scores(pickle.loads(pickle.dumps(model)).predict(X), np.full(4, 5.03), atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_nu_svr_on_a_constant_target():
    assert_same_scores(hullgap.NuSVR().fit(cloud(), np.full(60, 7.0)).predict(cloud()), np.full(60, 7.0), atol=1e-6)


@pytest.mark.parametrize("epsilon", [0.0, 0.1, 0.4])
def test_epsilon_sets_the_flattest_line(epsilon):
    model = hullgap.SVR(kernel="linear", C=100, epsilon=epsilon).fit([[0.0], [1.0]], [0.0, 1.0])
    assert_same_scores([model.coef_[0, 0], model.intercept_[0]], [1 - 2 * epsilon, epsilon], atol=2e-3)
