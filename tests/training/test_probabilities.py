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
from hullgap.training.repeats import Repeats
from hullgap.training.sigmoids import fitted_sigmoids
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
    if is_discrete:  # a table of counts
        X, y, copies = np.tile(grid(3, 3), (2, 1)), np.arange(54) // 27, 1 + np.arange(54) ** 2 % 7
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


SPARSE_GRID = grid(2, 12)[np.random.default_rng(0).permutation(4096)[:100]]


def uneven(count):
    return 2 + np.arange(count) % 3


@pytest.mark.parametrize(
    ("X", "multiples", "counts"),
    [
        (grid(2, 4), np.full(16, 2), 16),
        (grid(17, 1), np.full(17, 2), 0),
        (grid(17, 1), uneven(17), 17),
        (grid(2, 6)[np.random.default_rng(0).permutation(64)[:20]], uneven(20), 20),
        (SPARSE_GRID, uneven(100), 0),
        (SPARSE_GRID, np.r_[8, np.ones(99, int)], 1),
        (SPARSE_GRID, np.r_[7, np.ones(99, int)], 0),
        (SPARSE_GRID, np.r_[12, uneven(99)], 1),
        (SPARSE_GRID, np.r_[11, uneven(99)], 0),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_repeats_are_counts_only_where_chance_explains_them(X, multiples, counts, form):
    rows = np.arange(len(X))
    repeats = Repeats.of(form(X), rows, 0 * rows, 1.0 * multiples, multiples)
    assert repeats.is_count.sum() == counts and (repeats.points == rows).all()


@pytest.mark.parametrize(("mixed", "scale", "is_table"), [(40, 1, True), (30, 1, False), (40, 0.3, False)])
def test_weights_are_counts_only_in_a_table_of_counts(mixed, scale, is_table):
    rows = np.r_[np.arange(100), np.arange(mixed)]
    weights = scale * uneven(len(rows))
    repeats = Repeats.of(SPARSE_GRID, rows, np.arange(len(rows)) // 100, 1.0 * weights, np.ones(len(rows), int))
    assert_allclose(repeats.observations, weights if is_table else 1)


@pytest.mark.parametrize("seed", range(3))
def test_coin_tosses_on_coarse_rows_that_repeat_get_chances_near_a_half(seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(5, size=(3000, 3)), random.integers(2, size=3000)
    model = SVC(C=10, gamma=2, probability=True, random_state=0).fit(X[:1000], y[:1000])
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < np.log(2) + 0.015


def test_rows_of_zeros_count_as_often_as_they_occur():
    random = np.random.default_rng(0)
    X = random.exponential(size=(3000, 3)) * (random.random((3000, 1)) < 0.2)
    y = random.random(3000) < np.where(X[:, 0] == 0, 0.05, 0.6)
    models = (kind(probability=True, random_state=0).fit(X[:1500], y[:1500]) for kind in (SVC, svm.SVC))
    ours, theirs = (log_loss(y[1500:], model.predict_proba(X[1500:])) for model in models)
    assert ours < theirs + 0.01


@pytest.mark.parametrize("weights", [np.full(40, 25), np.random.default_rng(1).integers(20, 60, 40)])
def test_weights_on_a_few_coarse_rows_make_no_coin_toss_sure(weights):
    random = np.random.default_rng(0)
    X, y = random.integers(1, 6, (40, 3)), random.integers(2, size=40)
    assert SVC(C=10, gamma=1, probability=True, random_state=0).fit(X, y, weights).predict_proba(X).max() < 0.9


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
