"""``n_landmarks="auto"``: the exact fit where that is cheaper, and otherwise as many landmarks as are needed."""

import pickle
import time

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm

import hullgap
from hullgap import LandmarkSVC, LandmarkSVR
from hullgap.training import exact_or_landmarks
from hullgap.training import landmarks as training
from tests.support import blobs, scores_of, wave

KINDS = pytest.mark.parametrize("kind", [LandmarkSVC, LandmarkSVR])


def data_for(kind, count, width=2):
    return blobs(count, width, 1.0) if kind is LandmarkSVC else wave(count, width)


@pytest.fixture
def exact_work(monkeypatch):
    """Sets the forecast of the exact fit."""
    return lambda work: monkeypatch.setattr(exact_or_landmarks, "likely_work", lambda *_: work)


@pytest.mark.parametrize("rows", [np.asarray, sp.csr_array, np.float32])
@pytest.mark.parametrize(("kind", "theirs"), [(LandmarkSVC, svm.SVC), (LandmarkSVR, svm.SVR)])
def test_few_rows_get_the_exact_model_with_a_gap_within_tol(kind, theirs, rows, spy):
    choices, (X, y) = spy(training, "choose_landmarks"), data_for(kind, 300, 8)
    weights, X = np.arange(300) % 3, X.astype(np.float32).astype(float)
    model = kind(C=30, gamma=0.3).fit(rows(X), y, weights)
    assert not choices and model.missed_share_ == 0 and model.duality_gap_.max() <= model.tol
    assert_allclose(scores_of(model, X), scores_of(theirs(C=30, gamma=0.3).fit(X, y, weights), X), atol=0.01)


def test_an_exact_model_of_several_classes_has_a_line_for_each_machine_and_is_stored_whole(tmp_path):
    X, y = blobs(120, 3, 1.5, 4)
    model = LandmarkSVC(gamma=0.3, probability=True, decision_function_shape="ovo").fit(X, y)
    values = hullgap.kernels.Gaussian(0.3)(X, model.support_vectors_)
    assert_allclose(values @ model.dual_coef_.T + model.intercept_, model.decision_function(X), atol=1e-9)
    hullgap.save(model, tmp_path / "model")
    for copy in (hullgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


@KINDS
def test_many_noisy_rows_get_few_landmarks_and_the_exact_models_score(kind):
    X, y = data_for(kind, 60_000)
    model = kind(gamma=0.5).fit(X[5000:], y[5000:])
    exact = (hullgap.SVC if kind is LandmarkSVC else hullgap.SVR)(gamma=0.5).fit(X[5000:15_000], y[5000:15_000])
    assert 0 < model.missed_share_ <= 0.001 and len(model.support_) < 300
    assert model.score(X[:5000], y[:5000]) > exact.score(X[:5000], y[:5000]) - 0.005


def test_many_rows_that_lie_apart_get_the_exact_fit_before_any_landmark_is_chosen(spy):
    choices = spy(training, "choose_landmarks")
    assert LandmarkSVC().fit(*blobs(30_000, 4, 7.0)).missed_share_ == 0 and not choices


@KINDS
def test_a_larger_C_needs_more_landmarks(kind, exact_work):
    exact_work(1e15)
    few, more = (len(kind(C=C, gamma=0.5).fit(*data_for(kind, 600, 3)).support_) for C in (1, 3000))
    assert few < more < 600


def test_no_more_landmarks_are_tried_than_the_exact_fit_would_pay_for(exact_work, results_of):
    choices = results_of(training, "choose_landmarks")
    exact_work(3e8)
    assert LandmarkSVC(gamma=1).fit(*blobs(1000, 10)).missed_share_ == 0
    assert 256 < choices[0].span.rank < 600


@pytest.mark.parametrize(("cost_ratio", "is_exact"), [(7, True), (9, False)])
def test_a_budget_that_is_not_enough_is_taken_only_if_the_exact_fit_costs_far_more(
    cost_ratio, is_exact, monkeypatch, exact_work, recwarn
):
    monkeypatch.setattr(exact_or_landmarks, "BUDGET", 300)
    monkeypatch.setattr(exact_or_landmarks.ExactOffer, "_landmark_work", lambda _, rank: rank)
    exact_work(cost_ratio * 300)
    model = LandmarkSVC(gamma=1).fit(*blobs(1000, 10))
    assert (model.missed_share_ == 0) == is_exact == (len(model.support_) > 300)
    assert any("landmarks miss" in str(each.message) for each in recwarn) != is_exact


@pytest.mark.parametrize(("max_time", "is_exact"), [(100, True), (10, False)])
@pytest.mark.filterwarnings("ignore:The .* landmarks miss")
def test_an_exact_fit_that_max_time_does_not_allow_gives_way_to_landmarks(max_time, is_exact, exact_work, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    monkeypatch.setattr(exact_or_landmarks.ExactOffer, "_landmark_work", lambda _, rank: 1e8 * rank)
    exact_work(2e10)
    model = LandmarkSVC(gamma=1, max_time=max_time, n_threads=1).fit(*blobs(1000, 10))
    assert (model.missed_share_ == 0) == is_exact and (is_exact or len(model.support_) == 50)


@KINDS
def test_rows_too_many_to_copy_are_never_fitted_exactly(kind, monkeypatch):
    X, y = data_for(kind, 300)
    monkeypatch.setattr(exact_or_landmarks, "_MAX_COPIED_BYTES", X.nbytes)
    assert kind().fit(X, y).missed_share_ == 0
    monkeypatch.setattr(exact_or_landmarks, "_MAX_COPIED_BYTES", X.nbytes - 1)
    assert kind().fit(X, y).missed_share_ > 0


def test_the_command_line_takes_auto(cli, iris_csv):
    assert cli("train", iris_csv, "--label", "species", "--landmarks", "auto", "--json").json["missed_share"] == 0
    outcome = cli("train", iris_csv, "--label", "species", "--landmarks", "all")
    assert outcome.status == 2 and "--landmarks" in outcome.err
