"""Faults that users of SVR, NuSVR, OneClassSVM, LinearSVC and LinearSVR meet, each asserting the right behaviour.

Reference numbers come from an interior-point solver (Clarabel) or from a closed form.
Tests named ``test_policy_*`` assert a design choice, not a mathematical fact or a documented promise.
"""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import hullgap
from tests.judging import ADVICE
from tests.support import blobs, dense, scores_of

STEPS = 10**6  # as max_iter, so that a fit which would never end fails instead


def guarded_fit(model, X, y):
    return model.set_params(max_iter=STEPS).fit(X, y)


def cloud(n=60, d=2):
    return blobs(n, d, shift=0)[0]


def slope(n=60, d=2):
    """The sum of the columns, plus noise."""
    X = cloud(n, d)
    return X, X.sum(axis=1) + 0.5 * np.random.RandomState(1).randn(n)


def wave(n=60):
    X = cloud(n, 1)
    return X, np.sin(2 * X[:, 0]) + 0.2 * np.random.RandomState(1).randn(n)


def tube_loss(model, X, y, epsilon):
    return np.maximum(0, np.abs(y - model.predict(X)) - epsilon).sum()


def hinges(model, X, y):
    return np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))


def half_square(model):
    return 0.5 * (model.coef_**2).sum()


def assert_same_scores(a, b, atol=0.01):
    assert_allclose(a, b, rtol=0, atol=atol, equal_nan=False)


def fit_and_listen(model, *data):
    """The model, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(*data)
    return model, " ".join(str(warning.message) for warning in caught)


# Regression fits that never end


def test_svr_linear_with_one_unscaled_column():
    X, y = slope()
    X[:, 1] *= 1e5
    model = guarded_fit(hullgap.SVR(kernel="linear"), X, y)
    assert half_square(model) + tube_loss(model, X, y, 0.1) == pytest.approx(17.30133, rel=2e-3)


def test_svr_polynomial_with_coef0_and_large_C():
    X, y = wave(40)
    model = guarded_fit(hullgap.SVR(kernel="poly", degree=7, gamma=1.0, coef0=0.9, C=1000), 2 * X, y)
    assert tube_loss(model, 2 * X, y, 0.1) == pytest.approx(2.657834, rel=1e-2)


def test_hard_tube_refuses_rows_that_it_cannot_hold():
    """No line comes within 0.5 of (0, 0), (1, 1) and (2, 0)."""
    with pytest.raises(ValueError, match=r"(?i)epsilon|tube"):
        guarded_fit(hullgap.SVR(kernel="linear", C=np.inf), np.arange(3.0)[:, None], np.array([0.0, 1.0, 0.0]))


# The size of the targets

WAVE_SVR = [-0.22437, 0.74803, 0.92053, -0.69001, -0.35792]  # of the first five rows, at gamma = 1
WAVE_NU_SVR = [-0.2546, 0.77424, 0.94659, -0.6697, -0.38657]


@pytest.mark.parametrize("unit", [1e-5, 1.0, 1e13])
def test_svr_ignores_the_units_of_the_target(unit):
    """Scaling y, epsilon and C together scales the optimum."""
    X, y = wave()
    model = guarded_fit(hullgap.SVR(gamma=1.0, C=unit, epsilon=0.1 * unit), X, unit * y)
    assert_same_scores(model.predict(X[:5]) / unit, WAVE_SVR)


def test_policy_targets_inside_the_tube_are_not_silent():
    X, y = wave()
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


# Sample weights in the kernel machines


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
def test_weights_equal_repetition(name):
    (X, y), counts = wave(), 1 + np.arange(60) % 3
    weighted = getattr(hullgap, name)(gamma=1.0).fit(X, y, sample_weight=counts)
    repeated = getattr(hullgap, name)(gamma=1.0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_scores(scores_of(weighted, X), scores_of(repeated, X))


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
def test_support_indexes_the_original_rows_with_zero_weights(name):
    X, y = wave()
    model = getattr(hullgap, name)(gamma=1.0).fit(X, y, sample_weight=1.0 * (np.arange(60) >= 10))
    assert_allclose(X[model.support_], model.support_vectors_)


# One class


@pytest.mark.parametrize("nu, gamma", [(0.001, 0.5), (0.05, 0.5), (0.1, 20.0)])
@pytest.mark.filterwarnings(f"ignore:{ADVICE}")
def test_nu_bounds_the_share_of_training_outliers(nu, gamma):
    """Only rows at their cap can be outside. Rows on the boundary, which are many, are inside."""
    X = cloud(100)
    assert (hullgap.OneClassSVM(nu=nu, gamma=gamma).fit(X).predict(X) == -1).sum() <= nu * 100


@pytest.mark.parametrize("n", [20, 21])
def test_identical_rows_are_inliers(n):
    X = np.tile([0.3, 1.7], (n, 1))
    assert_array_equal(hullgap.OneClassSVM(gamma=1.0).fit(X).predict([[0.3, 1.7], [5.0, 5.0]]), [1, -1])


def test_one_class_weights_sum_to_nu_times_the_rows():
    model = hullgap.OneClassSVM(nu=0.25, gamma=0.5).fit(cloud())
    assert model.dual_coef_.sum() == pytest.approx(15) and model.dual_coef_.max() <= 1 + 1e-6
    assert_same_scores(model.offset_, [2.855264])


def test_policy_linear_one_class_around_the_origin_is_not_silent():
    """The origin is the mean, so it is in every reduced hull, and the optimum is w = 0."""
    X = cloud() - cloud().mean(axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises((ValueError, Warning), match=r"(?i)origin"):
            hullgap.OneClassSVM(kernel="linear", nu=0.1).fit(X)


# LinearSVC and LinearSVR: reaching the optimum


def test_hinge_loss_reaches_its_optimum():
    X, y = blobs(100, 5)
    model = hullgap.LinearSVC(loss="hinge", C=100, fit_intercept=False, random_state=0).fit(X, y)
    assert half_square(model) + 100 * hinges(model, X, y).sum() == pytest.approx(5531.715, rel=2e-3)


def test_squared_hinge_with_one_unscaled_column():
    X, y = blobs(100, 5)
    X[:, 1] *= 1e6
    model = hullgap.LinearSVC(fit_intercept=False).fit(X, y)
    assert half_square(model) + (hinges(model, X, y) ** 2).sum() == pytest.approx(68.5247, rel=2e-3)


def test_crammer_singer_counts_its_iterations():
    X, y = blobs(30, shift=3, classes=3)
    model = hullgap.LinearSVC(multi_class="crammer_singer", fit_intercept=False, C=0.1, max_iter=10**5, random_state=0)
    scores = model.fit(X, y).decision_function(X)
    losses = (scores + 1 - np.eye(3)[y]).max(axis=1) - scores[np.arange(30), y]
    assert half_square(model) + 0.1 * losses.sum() == pytest.approx(2.6153, rel=2e-3)
    assert 0 < model.n_iter_ < 10**5


def test_policy_hinge_loss_accepts_dual_false():
    """``dual`` picks a method, not a problem."""
    X, y = blobs()
    a, b = (hullgap.LinearSVC(loss="hinge", C=0.1, dual=dual, random_state=0).fit(X, y) for dual in (False, True))
    assert_same_scores(a.decision_function(X), b.decision_function(X))


def test_seeded_linear_fits_repeat_across_threads():
    X, y = blobs(1000, 10)

    def fit(_):
        return hullgap.LinearSVC(loss="hinge", C=10, random_state=0).fit(X, y).coef_

    expected = fit(None)
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(fit, range(6)):
            assert_same_scores(result, expected, atol=1e-6)


# LinearSVC and LinearSVR: the intercept


def test_large_intercept_scaling_frees_the_intercept():
    """The scores are those of the free intercept, which the penalty here changes by under 1e-3."""
    X, y = blobs()
    model = hullgap.LinearSVC(intercept_scaling=1e6).fit(X + 100, y)
    assert_same_scores(model.decision_function(X[:5] + 100), [0.38741, 0.56597, 0.33666, 0.41245, -0.1977])


def test_policy_target_offset_is_followed_or_named():
    """With the intercept penalised, it cannot pass n C = 60, and the predictions miss by 940."""
    X, y = slope()
    model, said = fit_and_listen(hullgap.LinearSVR(random_state=0), X, y + 1000)
    assert model.score(X, y + 1000) > 0.8 or "intercept" in said


def test_policy_column_offset_is_followed_or_named():
    X, y = blobs(shift=6)
    model, said = fit_and_listen(hullgap.LinearSVC(), X[:, :1] + 2000, y)
    assert model.score(X[:, :1] + 2000, y) == 1 or "intercept" in said


# LinearSVC and LinearSVR: weights


@pytest.mark.parametrize(
    "name, params",
    [
        ("LinearSVC", {"loss": "hinge"}),
        ("LinearSVC", {"dual": True}),
        ("LinearSVC", {"penalty": "l1"}),
        ("LinearSVC", {"multi_class": "crammer_singer"}),
        ("LinearSVR", {}),
        ("LinearSVR", {"loss": "squared_epsilon_insensitive", "dual": False}),
    ],
    ids=["hinge", "squared", "l1", "crammer_singer", "tube", "squared_tube"],
)
def test_linear_weights_equal_repetition(name, params):
    X, y = blobs(classes=3)
    counts = np.where(X[:, 1] > 0, 1 + 4 * (y == 0), 1)
    a, b = (getattr(hullgap, name)(C=0.1, max_iter=10**5, random_state=0, **params) for _ in range(2))
    a.fit(X, y, sample_weight=counts), b.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_scores(a.coef_, b.coef_)


def test_linear_weights_can_be_assigned():
    """People fold a scaler into the model this way."""
    X, y = blobs()
    model = hullgap.LinearSVC().fit((X - 3) / 2, y)
    expected = model.decision_function((X - 3) / 2)
    model.coef_, model.intercept_ = model.coef_ / 2, model.intercept_ - 1.5 * model.coef_.sum()
    assert_same_scores(model.decision_function(X), expected, atol=1e-9)
