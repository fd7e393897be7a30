"""Every estimator is a task and a trainer, so a search of any of them prepares each fold once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection
from sklearn.base import is_classifier
from threadpoolctl import threadpool_info, threadpool_limits

import hullgap
from hullgap.estimators.base import Estimator
from hullgap.training import landmarks
from hullgap.training.job import Job
from tests.support import blobs, scores_of, wave

pytestmark = pytest.mark.filterwarnings("ignore:The .* landmarks miss")

KINDS = [kind for kind in (getattr(hullgap, name) for name in hullgap.__all__) if isinstance(kind, type)]
ESTIMATORS = [kind for kind in KINDS if issubclass(kind, Estimator)]
GRIDS = {"C": [0.3, 1, 3], "nu": [0.6, 0.7, 0.8]}


def mean_size(model, X, y=None):
    return np.abs(scores_of(model, X)).mean()


def both_searches(estimator, grid, X, y, scoring):
    options = {"cv": model_selection.KFold(2), "scoring": scoring, "refit": False, "error_score": "raise"}
    for search in (hullgap.GridSearchCV, model_selection.GridSearchCV):
        yield search(estimator, grid, **options).fit(X, y).cv_results_["mean_test_score"]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_search_prepares_each_fold_once_and_scores_as_plain_fits_do(kind, spy):
    estimator, preparations = kind(), spy(Job, "prepare")
    name = next(name for name in GRIDS if name in estimator.get_params())
    X, y = blobs(160, 3, 2.0) if is_classifier(estimator) else wave(160, 3)
    searches = both_searches(estimator, {name: GRIDS[name]}, X - X.mean(axis=0), y, mean_size)
    ours = next(searches)
    assert len(preparations) == 2
    assert_allclose(ours, next(searches), rtol=5e-3)


@pytest.mark.parametrize("kind", [hullgap.LandmarkSVC, hullgap.LandmarkSVR])
def test_a_search_chooses_each_folds_landmarks_once(kind, spy):
    choices, (X, y) = spy(landmarks, "choose_landmarks"), blobs(160, 3, 2.0)
    searches = both_searches(kind(n_landmarks=20), {"C": GRIDS["C"]}, X, y, mean_size)
    ours = next(searches)
    assert len(choices) == 2
    assert_allclose(ours, next(searches), rtol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "is_warm"),
    [
        (hullgap.LinearSVC(loss="hinge"), True),
        (hullgap.LinearSVC(multi_class="crammer_singer"), True),
        (hullgap.LinearSVR(max_iter=5000), True),
        (hullgap.LandmarkSVC(), True),
        (hullgap.LinearSVC(penalty="l1"), False),
        (hullgap.LinearSVC(tol=1e-3), False),
        (hullgap.LinearSVC(max_iter=999), False),
        (hullgap.LinearSVC(max_time=1000), False),
        (hullgap.LandmarkSVC(n_landmarks=20), False),
    ],
    ids=str,
)
def test_a_fit_starts_from_the_C_before_where_that_is_safe(estimator, is_warm):
    X, y = blobs(1200, 8, 1.0)
    ours, plain = both_searches(estimator, {"C": [1, 1.001, 1.002]}, X, y, lambda model, *_: np.sum(model.n_iter_))
    assert ours[0] == plain[0]
    assert ours[1:].sum() < plain[1:].sum() if is_warm else (ours == plain).all()


def ancestors_of_ours(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("hullgap")]


def test_a_combination_is_a_value_and_not_another_class():
    """The counts include the class itself."""
    assert max(len(ancestors_of_ours(kind)) for kind in KINDS if hasattr(kind, "fit")) == 3
    assert max(len(ancestors_of_ours(getattr(hullgap.dask, name))) for name in hullgap.dask.__all__) == 4


def test_fits_that_run_side_by_side_all_see_one_blas_thread():
    def blas_threads(*_):
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2):
        search = hullgap.GridSearchCV(hullgap.SVC(), {"gamma": [1, 2]}, scoring=blas_threads, n_jobs=2, refit=False)
        assert (search.fit(*blobs()).cv_results_["mean_test_score"] == 1).all()
        assert search.set_params(n_jobs=1).fit(*blobs()).best_score_ == blas_threads()
