"""`LinearSVC` and `LinearSVR`: known optima, the penalised intercept, and weights."""

import numpy as np
import pytest

import hullgap
from tests.known_fits import fit_and_listen, half_square, hinges, slope
from tests.support import assert_same_scores, blobs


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
