"""Kernels that are not positive definite."""

import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist
from sklearn.base import clone

from hullgap import SVC, NuSVC
from tests.known_fits import STEPS
from tests.support import assert_same_scores, blobs


def dual_objective(model, K):
    a, rows = model.dual_coef_[0], model.support_
    return np.abs(a).sum() - 0.5 * a @ K[np.ix_(rows, rows)] @ a


def test_sigmoid_with_negative_coef0_on_two_rows():
    X, K = np.array([[-1.0], [1.0]]), np.tanh([1 - 0.5, -1 - 0.5])
    model = SVC(kernel="sigmoid", gamma=1.0, coef0=-0.5, C=100).fit(X, [0, 1])
    assert_same_scores(model.dual_coef_[0], np.array([-1, 1]) / (K[0] - K[1]))


@pytest.mark.parametrize("C, least", [(1e3, 17532.85), (1e6, 846089.5)])
def test_precomputed_kernel_with_a_little_noise(C, least):
    """``least`` is the dual objective, on the noisy matrix, of the weights that are optimal without the noise."""
    X, y = blobs(80, shift=2)
    noise = np.random.RandomState(1).randn(80, 80)
    K = np.exp(-0.5 * cdist(X, X, "sqeuclidean")) + 1e-6 * (noise + noise.T)
    assert dual_objective(SVC(kernel="precomputed", C=C, max_iter=5 * STEPS).fit(K, y), K) >= 0.99 * least


@pytest.mark.parametrize(
    "model", [SVC(kernel="sigmoid"), NuSVC(kernel="sigmoid"), SVC(kernel="poly", coef0=-1)], ids=str
)
@pytest.mark.filterwarnings("ignore")
def test_fit_with_an_indefinite_kernel_ends(model):
    """A hang meets pytest's timeout."""
    X, y = np.random.default_rng(0).normal(size=(2049, 3)), np.arange(2049) % 2
    X[:, 0] += 2 * y
    clone(model).fit(X, y)


@pytest.mark.parametrize(("least", "has_gap"), [(0.0, True), (-0.9e-6, True), (-1.1e-6, False), (-0.1, False)])
def test_a_precomputed_kernel_has_a_gap_if_its_least_eigenvalue_is_only_rounding(least, has_gap):
    """The leading direction is no row's and not their mean, so the factorisation alone cannot tell the middle two."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], 64)
    basis = signs[:, None] * hadamard(64) / 8
    K = basis @ np.diag(np.r_[1.0, np.full(62, 0.01), least]) @ basis.T
    assert np.isfinite(SVC(kernel="precomputed").fit(K, np.arange(64) % 2).duality_gap_[0]) == has_gap
