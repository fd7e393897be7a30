"""Landmarks beside far targets and columns of very different sizes."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap import LandmarkSVC, LandmarkSVR, kernels
from hullgap.solvers.primal.landmarks import choice
from hullgap.training.span_rows import SpanSolver
from tests.random_fits import random_landmark_fit

pytestmark = pytest.mark.filterwarnings("ignore:The .* landmarks miss")
QUADRATIC = kernels.Polynomial(2, gamma=1, coef0=1)


def curve(count):
    random = np.random.default_rng(0)
    X = random.normal(size=(count, 3))
    return X, np.sin(X[:, 0]) + X[:, 1] + 0.1 * random.normal(size=count)


def beside(large, count, width=2):
    """The first small column decides 91% of the labels."""
    random = np.random.default_rng(0)
    first = random.normal(4e4, 1e4, count) if large == "income" else 1.7e9 + random.uniform(0, 3e7, count).round()
    X = np.column_stack([first, random.normal(size=(count, width))])
    return X, X[:, 1] + 0.3 * random.normal(size=count) > 0


@pytest.mark.parametrize("seed", range(30))
def test_random_fits_of_far_targets_offsets_and_whole_weights(seed):
    assert random_landmark_fit(seed, large_share=0.1)[1] == "optimal"


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("count", [1000, 5000])
@pytest.mark.parametrize(("code", "share"), [(9999, 0.01), (999_999_999, 0.01), (-3e38, 0.01), (999_999_999, 0.3)])
def test_a_code_among_the_targets_leaves_the_fit_of_the_others(code, share, count):
    X, y = curve(count)
    coded = int(share * count)
    y[:coded] = np.sign(code) * 100  # as far as any code, for a model that stays within ten of zero
    expected = svm.SVR().fit(X, y).predict(X[:500])
    y[:coded] = code
    model = LandmarkSVR(n_landmarks=150).fit(X, y)
    assert model.fit_status_ == 0 and np.median(np.abs(model.predict(X[:500]) - expected)) < 0.01


@pytest.mark.slow
def test_far_targets_that_the_model_can_reach_are_reached(spy):
    solves, (X, y) = spy(SpanSolver, "solve_each"), curve(400)
    X[:40, 0] += 20
    y[:40] += 1000
    model, exact = LandmarkSVR(n_landmarks=400, C=1e3, gamma=0.3).fit(X, y), svm.SVR(C=1e3, gamma=0.3).fit(X, y)
    assert len(solves) > 1
    assert_allclose(model.predict(X[:40]), exact.predict(X[:40]), atol=1)


def test_ordinary_targets_are_solved_once_where_they_lie(spy):
    solves, (X, y) = spy(SpanSolver, "solve_each"), curve(400)
    LandmarkSVR(n_landmarks=50).fit(X, np.exp(y))
    assert [call[1][0].reach for call in solves] == [np.inf]


def test_a_fit_of_far_targets_that_is_cut_short_claims_no_gap():
    X, y = curve(400)
    y[:4] = 1e9
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert LandmarkSVR(n_landmarks=50, max_iter=2).fit(X, y).duality_gap_[0] == 1


@pytest.mark.parametrize("count", [500, 6000])
@pytest.mark.parametrize("landmarks", ["auto", 30])
@pytest.mark.parametrize(("large", "kernel"), [("income", "linear"), ("time", "linear"), ("income", QUADRATIC)])
def test_small_columns_count_beside_a_large_one_and_the_fit_finishes(large, kernel, landmarks, count):
    X, y = beside(large, count)
    model = LandmarkSVC(kernel=kernel, n_landmarks=landmarks).fit(X, y)
    assert model.score(X, y) > 0.88 and model.fit_status_ == 0 and model.duality_gap_[0] <= 1e-3


@pytest.mark.parametrize("rows", [np.asarray, sp.csr_array])
def test_linear_landmarks_reach_the_objective_of_the_exact_fit(rows):
    X, y = beside("income", 6000)
    models = LandmarkSVC(kernel="linear", n_landmarks=30), hullgap.SVC(kernel="linear")
    ours, exact = (
        np.square(sp.csr_array(model.coef_).data).sum() / 2
        + np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0).sum()
        for model in (each.fit(rows(X), y) for each in models)
    )
    assert exact * (1 - 1e-3) < ours < exact * (1 + 1e-3)


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("kind", [LandmarkSVC, LandmarkSVR])
@pytest.mark.parametrize("landmarks", ["auto", 30])
def test_squared_timestamps_leave_a_good_model_even_if_its_gap_cannot_be_proved(kind, landmarks, recwarn):
    X, y = beside("time", 6000)
    y = y if kind is LandmarkSVC else X[:, 1]
    model = kind(kernel=QUADRATIC, n_landmarks=landmarks).fit(X, y)
    assert model.score(X, y) > 0.88 and model.fit_status_ == any("stalled" in str(each.message) for each in recwarn)
    assert landmarks == "auto" or np.max(model.n_iter_) < 2000


def test_the_dual_takes_over_where_newtons_method_stalls_on_features():
    model, (X, y) = LandmarkSVC(kernel=QUADRATIC, n_landmarks=30), beside("income", 6000, 10)
    assert model.fit(X, y).fit_status_ == 0
    with pytest.warns(ConvergenceWarning, match="stalled"):  # with no room for the coordinates
        model.set_params(cache_size=1).fit(X, y)


def test_fewer_landmarks_than_columns_span_what_they_would_without_the_large_one():
    X, y = beside("time", 500, 40)
    model = LandmarkSVC(kernel="linear", n_landmarks=30).fit(X, y)
    restricted = svm.SVC(kernel="linear")  # on the span, less the one direction that the timestamps take
    span = model.support_vectors_[1:] - np.outer(
        model.support_vectors_[1:, 0], X[model.support_[0]] / X[model.support_[0], 0]
    )
    coordinates = X[:, 1:] @ np.linalg.qr(span[:, 1:].T).Q
    assert len(model.support_) == 30
    assert model.score(X, y) == pytest.approx(restricted.fit(coordinates, y).score(coordinates, y), abs=0.02)


def test_too_many_features_to_make_explicit_get_a_warning(monkeypatch):
    monkeypatch.setattr(choice, "_MAX_FEATURES", 35)
    with pytest.warns(UserWarning) as said:
        LandmarkSVC(kernel="linear", n_landmarks=30).fit(*beside("time", 500, 40))
    assert any("Standardise the columns" in str(each.message) for each in said)


def test_an_exact_fit_that_far_targets_stall_gives_way_to_landmarks():
    assert random_landmark_fit(253)[1] == "optimal"
