"""Probabilities, warm starts and searches are written once, and so work on a cluster as they do in one process."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone, is_classifier

import hullgap
from hullgap.dask import SVC, SVR, LandmarkSVC, LandmarkSVR, LinearSVC, LinearSVR, NuSVC, inputs
from tests.clusters import chunked, leftovers
from tests.support import blobs, scores_of, wave

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:The .* landmarks miss")


def in_one_process(model):
    return getattr(hullgap, type(model).__name__)(**model.get_params())


def data_for(model, count=600):
    return blobs(count, 3, 1.5, 3) if is_classifier(model) else wave(count, 3)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(inputs, "START_ROWS", 400)


@pytest.mark.parametrize(
    "model", [SVC(tol=1e-5), NuSVC(nu=0.6, tol=1e-5), LandmarkSVC(n_landmarks=20, tol=1e-8)], ids=str
)
def test_if_the_driver_can_hold_the_rows_the_probabilities_are_those_of_one_process(model, client):
    X, y = blobs(240, 3, 1.5, 3)
    weights = 1.0 + np.arange(240) % 3
    model.set_params(probability=True, random_state=0, class_weight={0: 2})
    found = clone(model).fit(chunked(X, 100), y, weights).predict_proba(chunked(X, 100))
    assert_allclose(found.compute(), in_one_process(model).fit(X, y, weights).predict_proba(X), atol=2e-3)
    assert not leftovers(client)


@pytest.mark.parametrize("model", [SVC(kernel="linear"), LandmarkSVC(kernel="linear")], ids=str)
def test_a_rare_class_is_not_made_likelier_by_its_share_of_the_sample(model, client, monkeypatch):
    monkeypatch.setattr(inputs, "START_ROWS", 1000)  # which takes all of the rare class, and a quarter of the other
    random = np.random.default_rng(0)
    y = random.random(4000) < 0.03
    X = random.normal(size=(4000, 1)) + 2.5 * y[:, None]
    truth = expit(2.5 * X[:, 0] - 2.5**2 / 2 + np.log(0.03 / 0.97))
    found = model.set_params(probability=True, random_state=0).fit(chunked(X, 2000), y).predict_proba(X)[:, 1]
    assert np.abs(found - truth).mean() < 0.01 and found.mean() == pytest.approx(y.mean(), abs=0.01)


def test_copies_outside_the_sample_are_held_out_with_their_row(client, small_sample):
    random = np.random.default_rng(0)
    X, y = np.tile(random.normal(size=(300, 8)), (4, 1)), np.tile(random.integers(2, size=300), 4)
    model = SVC(C=100, gamma=1, probability=True, random_state=0).fit(chunked(X, 600), y)
    assert model.score(X, y) == 1 and model.predict_proba(X).max() < 0.8  # the labels are coin tosses


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.6), SVR(), LinearSVC(loss="hinge"), LinearSVR()], ids=str)
def test_a_warm_start_takes_fewer_steps_to_the_same_model(model, client, small_sample):
    X, y = data_for(model, 900)
    cold = clone(model).fit(chunked(X, 450), y)
    warm = clone(model).set_params(warm_start=True).fit(chunked(X[:-9], 450), y[:-9]).fit(chunked(X, 300), y)
    assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_) and not warm.fit_status_
    assert np.median(np.abs(scores_of(warm, X) - scores_of(cold, X))) < 0.01


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.6), LinearSVC()], ids=str)
def test_a_start_from_other_labels_or_classes_does_no_harm(model, client, small_sample):
    X, y = blobs(600, 3, 2.0)
    cold = clone(model).fit(chunked(X, 300), y)
    for earlier in (1 - y, np.arange(600) % 3):
        warm = clone(model).set_params(warm_start=True).fit(chunked(X + earlier[:, None], 300), earlier)
        assert_allclose(warm.fit(chunked(X, 300), y).decision_function(X), cold.decision_function(X), atol=0.02)


@pytest.mark.parametrize("model", [SVC(), SVR(), LinearSVC(), LandmarkSVR(n_landmarks=20)], ids=str)
def test_a_search_computes_the_stats_of_each_fold_once(model, client, spy):
    (X, y), computed = data_for(model, 300), spy(inputs, "compute_stats")
    options = {"param_grid": {"C": [0.1, 1, 3]}, "cv": 2, "error_score": "raise"}
    search = hullgap.GridSearchCV(model, **options).fit(chunked(X, 150), y)
    expected = hullgap.GridSearchCV(in_one_process(model), **options).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=0.01)
    assert len(computed) == 2 + 1 and type(search.best_estimator_) is type(model) and not leftovers(client)


@pytest.mark.parametrize("far", [1e12, -1e15])
def test_far_targets_do_not_hide_the_others_from_a_linear_fit(far, client, small_sample):
    X, y = wave(1200, 3)
    y[::100] = far
    model = LinearSVR(tol=1e-6).fit(chunked(X, 600), y)
    assert_allclose(model.coef_, in_one_process(model).fit(X, y).coef_, atol=5e-3)


@pytest.mark.parametrize(("sample_size", "tolerance"), [(1000, 2e-3), (400, 0.04)], ids=["all distinct rows", "some"])
def test_copying_a_class_does_not_move_the_probabilities_towards_it(sample_size, tolerance, client, monkeypatch):
    monkeypatch.setattr(inputs, "START_ROWS", sample_size)
    X, y = blobs(160 if sample_size == 1000 else 1000, 2, 1.5)
    X, y = np.vstack([X, *[X[y == 1]] * 10]), np.r_[y, np.ones(10 * y.sum(), int)]
    model = SVC(kernel="linear", C=0.1, class_weight="balanced", probability=True, random_state=0, tol=1e-5)
    found = clone(model).fit(chunked(X, len(X) // 2), y).predict_proba(X[:160])
    assert np.abs(found - in_one_process(model).fit(X, y).predict_proba(X[:160])).mean() < tolerance


def test_a_search_of_a_dask_frame_names_the_cure():
    frame = dd.from_pandas(pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20) % 2}), npartitions=2)
    with pytest.raises(hullgap.InputError, match="to_dask_array"):
        hullgap.GridSearchCV(LinearSVC(), {"C": [1, 2]}).fit(frame[["x"]], frame.y)
