"""`SVC` on rows that nobody has scaled: large columns, offsets, far cells and high caps."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import hullgap
from hullgap import SVC
from tests.known_fits import STEPS, guarded_fit, hinges, objective
from tests.support import assert_same_scores, blobs


def heavy_tails(n, spread, seed):
    """Log-normal columns, like incomes or counts."""
    y = np.arange(n) % 2
    X = np.random.RandomState(seed).randn(n, 2)
    X[:, 0] += y
    return np.exp(spread * X), y


def test_linear_with_a_map_coordinate_column():
    X, y = blobs()
    X[:, 1] = 4e7 + 1e7 * X[:, 1]
    assert objective(SVC(kernel="linear", max_iter=STEPS).fit(X, y), X, y) == pytest.approx(45.67023, rel=2e-3)


def wild_cell():
    X, y = blobs(shift=2)
    X[:, 1] += y
    X[0, 1] = 999_999_999_999
    return X, y


def test_linear_with_one_missing_value_code():
    X, y = wild_cell()
    assert objective(SVC(kernel="linear", max_iter=STEPS).fit(X, y), X, y) == pytest.approx(27.84524, rel=2e-3)


def test_unfinished_fit_is_no_worse_than_the_zero_model():
    """w = 0 and b = 0 cost C for each row."""
    X, y = wild_cell()
    assert objective(SVC(kernel="linear", max_iter=STEPS).fit(X, y), X, y) <= 60 * 1.001


def test_duality_gap_covers_the_distance_to_the_optimum():
    X, y = heavy_tails(200, 4, seed=46)
    model = SVC(kernel="linear", C=1000, max_iter=STEPS).fit(X, y)
    assert model.duality_gap_[0] >= 1 - 144316.9 / objective(model, X, y) - 2e-3


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_constant_features_give_the_larger_class(kernel):
    """The variance of many 0.1s is not quite zero in floating point."""
    X = np.full((7, 3), 0.1)
    assert_same_scores(SVC(kernel=kernel).fit(X, [0, 0, 0, 0, 1, 1, 1]).decision_function(X), np.full(7, -1.0))


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_gamma_scale_ignores_the_units(unit):
    X, y = blobs()
    assert_same_scores(
        SVC().fit(unit * X, y).decision_function(unit * X[:5]), [0.99056, -0.44329, 0.36963, 1.0, 0.15137]
    )


def test_unscaled_column_linear():
    X, y = blobs()
    X[:, 1] *= 1e4
    model = guarded_fit(SVC(kernel="linear"), X, y)
    assert objective(model, X, y) == pytest.approx(45.670230, rel=2e-3)


def test_quartic_kernel_on_one_feature():
    X, y = blobs(40, 1)
    model = guarded_fit(SVC(kernel="poly", degree=4, gamma=1.0, coef0=1.0, C=100), 4 * X, y)
    assert hinges(model, 4 * X, y).sum() == pytest.approx(33.8804, rel=5e-3)


def test_linear_kernel_on_many_rows():
    X, y = blobs(40_000, 10)
    model = guarded_fit(SVC(kernel="linear"), X, y)
    w, b = model.coef_[0], model.intercept_[0]
    value = 0.5 * w @ w + np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)).sum()
    assert value == pytest.approx(27986.920, rel=2e-3)


def test_rbf_ignores_a_timestamp_sized_offset():
    X, y = blobs()
    far = guarded_fit(SVC(gamma=0.5), X + 1.7e9, y)
    near = SVC(gamma=0.5).fit(X, y)
    assert_same_scores(far.decision_function(X + 1.7e9), near.decision_function(X))


def test_large_C_with_small_gamma():
    X, y = blobs()
    model = guarded_fit(SVC(C=1e7, gamma=1e-4), X, y)
    expected = [1.19303, 0.44293, 0.81132, 1.09244, 0.27652]
    assert_same_scores(model.decision_function(X[:5]), expected, atol=0.05)


@pytest.mark.parametrize("far", [999_999, 99_999_999])
def test_a_far_row_on_its_own_side_changes_nothing(far):
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 3))
    y = 1 * (X[:, 0] + X[:, 1] + 0.3 * random.normal(size=100) > 0)
    X[0, 0], y[0] = far, 1
    without = hullgap.SVC(kernel="linear").fit(X[1:], y[1:])
    assert without.decision_function(X[:1])[0] > 1  # so it is the optimum with that row too
    model = hullgap.SVC(kernel="linear").fit(X, y)
    assert (model.fit_status_, model.score(X, y)) == (0, without.score(X, y))


@pytest.mark.parametrize(("seed", "rows", "count", "far"), [(5, 2100, 2, 999_999_999), (2, 9000, 4, 2e9)])
def test_the_gap_is_true_with_a_few_far_rows(seed, rows, count, far):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6))
    y = 1 * (X[:, 1] + X[:, 2] + 0.3 * random.normal(size=rows) > 0)
    X[random.choice(rows, count), 0] = far
    model = hullgap.SVC(gamma=0.2).fit(X, y)
    sums = np.exp(-0.2 * cdist(X, model.support_vectors_, "sqeuclidean")) @ model.dual_coef_[0]
    weights, signs = np.zeros(rows), 2.0 * y - 1
    weights[model.support_] = model.dual_coef_[0]
    gradient = signs - sums
    violation = gradient[weights < np.maximum(signs, 0)].max() - gradient[weights > np.minimum(signs, 0)].min()
    assert model.fit_status_ == 0 and violation <= 1.01e-3


@pytest.mark.filterwarnings("ignore")
def test_one_far_cell_does_not_slow_a_gaussian_fit():
    random = np.random.default_rng(5)
    X = random.normal(size=(5000, 10))
    y = 1 * (X[:, 0] + X[:, 1] + 0.1 * random.normal(size=5000) > 0)
    steps = int(hullgap.SVC(gamma=0.1).fit(X, y).n_iter_[0])
    X[0, 0], y[0] = 9999, 1
    assert hullgap.SVC(gamma=0.1, max_iter=20 * steps).fit(X, y).fit_status_ == 0
