"""Probabilities where rows repeat or have weights, and the sigmoids that give them."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import svm
from sklearn.metrics import log_loss

from hullgap import SVC, LandmarkSVC, NuSVC
from hullgap.estimators.repeats import Repeats
from hullgap.estimators.sigmoids import fitted_sigmoids
from tests.random_fits import random_probability_fit
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore:.*`probability` parameter:FutureWarning")


def coin_tosses(count=1000, width=10):
    random = np.random.default_rng(0)
    return random.normal(size=(count, width)), random.integers(2, size=count)


@pytest.mark.parametrize("seed", range(12))
def test_random_repeats_of_coin_tosses_get_chances_near_a_half(seed):
    assert random_probability_fit(seed, large_share=0.1)[1] == "optimal"


def test_whole_number_weights_leave_coin_tosses_as_unsure_as_in_scikit_learn():
    X, y = coin_tosses()
    models = (kind(gamma=0.1, probability=True, random_state=0) for kind in (SVC, svm.SVC))
    fitted = (model.fit(X[:400], y[:400], 1 + 4 * y[:400]) for model in models)
    ours, theirs = (log_loss(y[400:], model.predict_proba(X[400:])) for model in fitted)
    assert ours < theirs + 0.02


@pytest.mark.parametrize("form", ["sparse", "nu", "precomputed", "function", "many rows on landmarks"])
@pytest.mark.filterwarnings("ignore:The .* landmarks miss")
def test_copies_of_a_row_are_held_out_together_whatever_the_kernel(form):
    X, y = coin_tosses(400, 30)
    rows, new, model = X[:100].repeat(5, axis=0), X[100:], SVC(C=10, gamma=0.03)
    if form == "sparse":
        rows, new = sp.csr_array(rows), sp.csr_array(new)
    elif form == "nu":
        model = NuSVC(gamma=0.03)
    elif form == "precomputed":
        rows, new, model = np.einsum("ik,jk", rows, rows), new @ rows.T, SVC(kernel="precomputed")
    elif form == "function":
        model = SVC(kernel=lambda A, B: A @ B.T)
    else:
        rows, model = X[:100].repeat(45, axis=0), LandmarkSVC(gamma=0.03, n_landmarks=100)
    model.set_params(probability=True, random_state=0).fit(rows, y[:100].repeat(rows.shape[0] // 100))
    assert log_loss(y[100:], model.predict_proba(new)) < np.log(2) + 0.08


@pytest.mark.parametrize("is_discrete", [False, True])
def test_a_weight_gives_the_probabilities_of_so_many_copies(is_discrete):
    (X, y), copies = blobs(150, 2, 1.5, 3), 1 + np.arange(150) % 4
    X = X.round().clip(0, 2) if is_discrete else X
    weighted = SVC(probability=True, random_state=0, tol=1e-8).fit(X, y, copies)
    repeated = SVC(probability=True, random_state=0, tol=1e-8).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-5)


def test_a_table_of_counts_gives_its_own_rates():
    X, rates = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.1, 0.9, 0.9, 0.1])
    model = SVC(probability=True, random_state=0)
    model.fit(np.vstack([X, X]), [1] * 4 + [0] * 4, np.round(200 * np.r_[rates, 1 - rates]))
    assert_allclose(model.predict_proba(X)[:, 1], rates, atol=0.03)


def test_categories_that_decide_the_label_are_sure_of_it():
    categories = np.arange(600) % 12
    model = SVC(probability=True, random_state=0).fit(np.eye(12)[categories], categories % 2)
    assert_allclose(model.predict_proba(np.eye(12))[:, 1], np.arange(12) % 2, atol=0.02)


def test_shares_of_trials_at_many_doses_give_their_curve():
    doses = np.linspace(-3, 3, 40)[:, None]
    rates = expit(2 * doses[:, 0])
    model = SVC(kernel="linear", probability=True, random_state=0)
    model.fit(np.vstack([doses, doses]), [1] * 40 + [0] * 40, 50 * np.r_[rates, 1 - rates])
    assert_allclose(model.predict_proba(doses)[:, 1], rates, atol=0.08)


def grid(levels, columns):
    return np.indices([levels] * columns).reshape(columns, -1).T * 1.0


@pytest.mark.parametrize(
    ("X", "copies", "is_mixed", "are_counts"),
    [
        (grid(2, 5), 2, False, True),
        (grid(2, 5), 1, False, False),
        (grid(2, 6), 19, False, False),
        (grid(2, 6), 20, False, True),
        (grid(16, 1), 50, False, True),
        (grid(17, 1), 50, False, False),
        (grid(2, 12)[np.random.default_rng(0).permutation(4096)[:100]], 50, False, False),
        (grid(2, 12)[np.random.default_rng(0).permutation(4096)[:100]], 50, True, True),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_repeats_are_counts_only_where_chance_explains_them(X, copies, is_mixed, are_counts, form):
    rows = np.tile(np.arange(len(X)), 1 + is_mixed)
    repeats = Repeats.of(form(X), rows, np.arange(len(rows)) // len(X), np.full(len(rows), 1.0 * copies))
    assert repeats.are_counts == are_counts and (repeats.points == rows).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_sigmoids_maximise_platts_likelihood_in_every_pair(seed):
    random = np.random.default_rng(seed)
    labels, counts = np.arange(90) % 3, random.uniform(0.2, 3, 90)
    is_first = labels[:, None] <= np.arange(2)
    scores = 10.0**seed * (random.normal(size=(90, 2)) + np.where(is_first, 1, -1))
    found = fitted_sigmoids(labels, scores, counts)
    for pair, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        own = np.r_[scores[labels == first, second - 1], scores[labels == second, first]] / 10.0**seed
        totals = counts[labels == first].sum(), counts[labels == second].sum()
        targets = np.repeat([(totals[0] + 1) / (totals[0] + 2), 1 / (totals[1] + 2)], 30)
        weights = np.r_[counts[labels == first], counts[labels == second]]

        def loss(sigmoid, own=own, targets=targets, weights=weights):
            logits = -(sigmoid[0] * own + sigmoid[1])
            return weights @ (np.logaddexp(0, logits) - targets * logits)

        assert_allclose(found[pair] * [10.0**seed, 1], minimize(loss, [0, 0], tol=1e-10).x, atol=1e-4)


def test_a_pair_that_lacks_a_class_stays_uncalibrated():
    found = fitted_sigmoids(np.array([0, 0, 1, 1]), np.array([[1, 1], [2, 1], [-1, 1], [-2, 1.0]]), np.ones(4))
    assert found[0, 0] < 0 and found[1:].tolist() == [[-1, 0], [-1, 0]]
