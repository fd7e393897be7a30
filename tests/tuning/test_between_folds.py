"""What the folds of a search share: tables of wide rows' inner products, and models that a fold need not fit again."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, svm
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, LeaveOneOut, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap import SVC, SVR, GridSearchCV, kernels
from hullgap.matrices.stored import MIN_TERMS, LookedUp, MeasureTable
from hullgap.training.job import Job
from tests.support import blobs, scores_of, wave

WIDE = MIN_TERMS + 8
FOLDS = KFold(4, shuffle=True, random_state=0)


def scores_by_fold(search, estimator, grid, X, y, cv=FOLDS, scoring=None, **keywords):
    """By default a fold's score is an uneven sum of the model's scores, which shows any change in the model."""
    scoring = scoring or (lambda model, rows, *_, sample_weight=None: np.cos(np.ravel(scores_of(model, rows))).mean())
    options = {"scoring": scoring, "cv": cv, "refit": False, "error_score": "raise", "return_train_score": True}
    results = search(estimator, grid, **options).fit(X, y, **keywords).cv_results_
    return np.array([results[key] for key in sorted(results) if key.startswith("split")])


def assert_as_plain_fits(*arguments, atol=1e-5, **keywords):
    ours, plain = (
        scores_by_fold(each, *arguments, **keywords) for each in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert_allclose(ours, plain, atol=atol)


@pytest.fixture
def tables(spy):
    return spy(MeasureTable, "_computed")


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        SVC(gamma=1e-6),
        SVC(kernel="linear", class_weight="balanced"),
        SVC(kernel="poly", coef0=1),
        SVC(kernel="laplacian"),
        SVC(kernel=kernels.Exponential(1e-4)),
        SVR(),
        SVR(kernel="linear"),
        hullgap.NuSVR(kernel="laplacian"),
        hullgap.OneClassSVM(gamma=1e-6),
        hullgap.OneClassSVM(kernel="linear"),
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_wide_rows_are_multiplied_once_and_score_as_plain_fits_do(estimator, layout, tables, spy):
    X, y = blobs(80, WIDE * (5 if layout == "sparse" else 1), 3.0, classes=3)
    X = sp.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.22)) if layout == "sparse" else X + 3
    X, y = X[np.r_[0:80, 0:6]], y[np.r_[0:80, 0:6]] * (1 if is_classifier(estimator) else 0.7)
    grid, matrices = {"C" if "C" in estimator.get_params() else "nu": [0.3, 0.9]}, spy(LookedUp, "matrix")
    estimator.set_params(tol=1e-9)
    assert_as_plain_fits(estimator, grid, X, y, sample_weight=np.arange(86) % 4, atol=1e-4)
    assert len(tables) == 1 and len(matrices) == 4


def test_gammas_and_kernels_of_one_kind_share_a_table(tables):
    X, y = blobs(60, WIDE, 3.0)
    ours, theirs = (
        scores_by_fold(search, kind(tol=1e-8), {"kernel": ["rbf", "linear", "poly"], "gamma": [1e-3, 1e-2]}, X, y)
        for search, kind in ((GridSearchCV, SVC), (model_selection.GridSearchCV, svm.SVC))
    )
    assert_allclose(ours, theirs, atol=1e-5)
    assert len(tables) == 2


@pytest.mark.parametrize(
    ("width", "Cs", "cache_size", "expected"),
    [(MIN_TERMS, 2, 200, 1), (MIN_TERMS - 1, 2, 200, 0), (WIDE, 1, 200, 0), (WIDE, 2, 0.41, 1), (WIDE, 2, 0.40, 0)],
)
def test_a_table_needs_wide_rows_enough_fits_and_room(width, Cs, cache_size, expected, tables):
    assert_as_plain_fits(SVC(cache_size=cache_size, tol=1e-8), {"C": [1, 2][:Cs]}, *blobs(200, width, 3.0))
    assert len(tables) == expected


@pytest.mark.parametrize(("factor", "far_rows"), [(1e120, 0), (1e-120, 0), (1, 2), (1, 30)])
def test_rows_that_a_table_would_round_are_not_looked_up(factor, far_rows, spy):
    (X, y), matrices = blobs(60, WIDE, 3.0), spy(LookedUp, "matrix")
    X[:far_rows, 1] += 1e9
    assert_as_plain_fits(SVC(gamma=1 / WIDE / factor**2, tol=1e-8), {"C": [1, 2]}, factor * X, y)
    assert not matrices


def test_a_scorer_may_change_the_rows_or_pickle_the_model(tables):
    def scorer(model, rows, y):
        before = model.decision_function(rows)
        rows *= 2
        return (
            before - pickle.loads(pickle.dumps(model)).decision_function(rows) + model.decision_function(rows)
        ).sum()

    assert_as_plain_fits(SVC(tol=1e-8), {"C": [1, 2]}, *blobs(60, WIDE, 3.0), scoring=scorer)
    assert tables


@pytest.mark.parametrize(("threads", "cache_size", "expected"), [(1, 0.25, 4), (2, 0.25, 0), (2, 0.5, 4)])
def test_a_pipeline_has_a_table_for_each_fold_if_those_that_run_at_once_have_room(
    threads, cache_size, expected, tables
):
    pipeline = make_pipeline(StandardScaler(), SVC(tol=1e-8, n_threads=threads, cache_size=cache_size))
    assert_as_plain_fits(pipeline, {"svc__C": [1, 2, 3, 4], "svc__gamma": [1e-3, "scale"]}, *blobs(200, WIDE, 3.0))
    assert len(tables) == expected


def test_a_walk_shares_a_table_too(tables):
    X, y = blobs(1100, WIDE, 3.0)
    shared, alone = (hullgap.SVCCV(cv=3, tol=1e-6, cache_size=size, refit=False).fit(X, y) for size in (200, 12))
    assert len(tables) == 1 and shared.best_params_ == alone.best_params_
    assert_allclose(shared.cv_results_["mean_test_score"], alone.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("name", "options", "classes"),
    [
        ("SVC", {}, 2),
        ("SVC", {"class_weight": {0: 2}}, 3),
        ("SVC", {"kernel": "linear"}, 2),
        ("SVR", {"epsilon": 0.3}, 0),
    ],
)
def test_leaving_one_out_fits_only_the_folds_without_a_support_vector(name, options, classes, spy):
    (X, y), weights = blobs(45, 2, 3.5, classes) if classes else wave(45), 1 + np.arange(45) % 2
    ours, theirs = (getattr(module, name)(gamma=0.3, tol=1e-8, **options) for module in (hullgap, svm))
    supports = [len(ours.set_params(C=C).fit(X, y, weights).support_) for C in (1, 10)]
    fits, arguments = spy(Job, "solve"), ({"C": [1, 10]}, X, y, LeaveOneOut())
    found = scores_by_fold(GridSearchCV, ours, *arguments, sample_weight=weights)
    assert len(fits) == 2 + sum(supports) < 60
    assert_allclose(
        found, scores_by_fold(model_selection.GridSearchCV, theirs, *arguments, sample_weight=weights), atol=1e-4
    )


def test_a_fold_without_a_fit_has_its_own_support_and_shape():
    def scorer(model, *_):
        return model.support_.sum() + 1000 * model.shape_fit_[0]

    assert_as_plain_fits(SVC(gamma=0.3, tol=1e-8), {"C": [1]}, *blobs(30, 2, 4.0), LeaveOneOut(), scorer)


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        SVC(gamma=0.3, class_weight="balanced"),
        SVC(gamma=0.3, probability=True),
        SVC(gamma=0.3, max_iter=10**6),
        SVC(gamma=0.05, kernel="sigmoid"),
        hullgap.NuSVC(gamma=0.3, nu=0.2),
    ],
    ids=str,
)
def test_every_fold_is_fitted_where_other_rows_than_the_support_count(estimator, spy):
    (X, y), fits = blobs(24, 2, 6.0), spy(Job, "solve")
    GridSearchCV(estimator, {"tol": [1e-6]}, cv=LeaveOneOut(), refit=False).fit(X, y)
    assert len(estimator.fit(X, y).support_) < 24 <= sum(call[1].rows.shape[0] == 23 for call in fits)


def test_without_a_free_coefficient_other_rows_bound_the_intercept():
    X, y = np.r_[-1, 1, -np.arange(6, 17), np.arange(7, 18)][:, None], np.r_[0, 1, [0] * 11, [1] * 11]
    assert len(SVC(kernel="linear", C=0.1).fit(X, y).support_) == 2
    assert_as_plain_fits(SVC(kernel="linear", tol=1e-8), {"C": [0.1]}, X, y, LeaveOneOut())


@pytest.mark.parametrize(("splits", "left_out", "is_reused"), [(20, 16, True), (19, 16, False), (20, 17, False)])
def test_only_many_small_folds_begin_with_a_fit_of_all_the_rows(splits, left_out, is_reused, spy):
    fits, cv = spy(Job, "solve"), model_selection.ShuffleSplit(splits, test_size=left_out, random_state=0)
    GridSearchCV(SVC(kernel="linear"), {"C": [1]}, cv=cv, refit=False).fit(*blobs(200, 2, 9.0))
    assert (len(fits) < splits) == is_reused


def test_a_fold_that_draws_a_row_twice_is_fitted():
    X, y = blobs(30, 2, 2.0)
    cv = [(np.r_[0:30, row], np.arange(5)) for row in range(20)]
    assert_as_plain_fits(SVC(gamma=0.3, tol=1e-8), {"C": [1]}, X, y, cv)


def test_parameters_that_a_kernel_ignores_cost_no_fit(spy):
    grid = {"kernel": ["linear", "rbf", "poly"], "C": [1, 10], "gamma": [0.1, 1], "degree": [2, 3], "coef0": [0, 1]}
    (X, y), fits = blobs(40, 3, 2.0), spy(Job, "solve")
    ours = scores_by_fold(GridSearchCV, SVC(tol=1e-8), grid, X, y, KFold(2))
    assert len(fits) == 2 * 2 * (1 + 2 + 8)
    assert_allclose(
        ours, scores_by_fold(model_selection.GridSearchCV, svm.SVC(tol=1e-8), grid, X, y, KFold(2)), atol=1e-3
    )
    own_gammas = scores_by_fold(GridSearchCV, SVC(), grid, X, y, KFold(2), lambda model, *_: model.gamma)
    assert_array_equal(own_gammas[0], [point["gamma"] for point in ParameterGrid(grid)])


def test_an_ignored_parameter_is_still_checked():
    with pytest.raises(ValueError, match="'gamma'"):
        GridSearchCV(SVC(kernel="linear"), {"gamma": [1, -1]}, error_score="raise").fit(*blobs())
