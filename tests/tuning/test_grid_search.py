"""`hullgap.GridSearchCV` beside scikit-learn's, on scikit-learn's estimators."""

import itertools
import pickle
import threading
import time
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose
from sklearn import model_selection, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import hullgap
from hullgap import SVC, GridSearchCV
from hullgap.native.threads import Team
from hullgap.training import exact
from hullgap.tuning import evaluation
from tests.support import blobs, wave

X, Y = blobs(180, 4, 1.5)
FINE = {"tol": 1e-7}
CS = [10, 0.1, 1]


def scaled(last):
    return Pipeline([("scale", StandardScaler()), ("model", last)])


def assert_same_search(build, data=(X, Y), keywords=None, nearness=1e-9, **options):
    """``build`` gives the estimator and the grid, from a module of estimators."""
    options = {"cv": 3} | options
    ours = GridSearchCV(*build(hullgap.svm), **options).fit(*data, **keywords or {})
    options["n_jobs"] = None  # scikit-learn's would start processes, for the same scores
    theirs = model_selection.GridSearchCV(*build(svm), **options).fit(*data, **keywords or {})
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if "_test_" in key or "_train_" in key:
            assert_allclose(ours.cv_results_[key], expected, atol=nearness, err_msg=key)
        elif key.startswith("param_"):
            found = ours.cv_results_[key]
            assert found.dtype == expected.dtype and found.mask.tolist() == expected.mask.tolist()
    public = [{name for name in vars(each) if not name.startswith("_")} for each in (ours, theirs)]
    assert public[0] == public[1]
    if hasattr(theirs, "best_estimator_"):
        assert ours.best_index_ == theirs.best_index_
    return ours, theirs


@pytest.mark.parametrize("n_jobs", [None, 1, 3, -1])
def test_a_pipeline(n_jobs):
    grid = {"model__C": CS, "model__gamma": np.array([0.05, 0.5]), "scale__with_std": [True, False]}
    ours, theirs = assert_same_search(lambda m: (scaled(m.SVC(**FINE)), grid), n_jobs=n_jobs, return_train_score=True)
    assert ours.best_params_ == theirs.best_params_ and ours.score(X, Y) == theirs.score(X, Y)
    assert_allclose(pickle.loads(pickle.dumps(ours)).decision_function(X), theirs.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("SVR", {"C": CS, "epsilon": [0.05, 0.3]}),
        ("NuSVR", {"C": CS, "nu": [0.31, 0.61]}),  # that leave a row free, without which the intercept is not unique
        ("LinearSVR", {"C": [10, 1], "loss": ["squared_epsilon_insensitive"]}),
    ],
)
def test_regressions(name, grid):
    assert_same_search(lambda m: (getattr(m, name)(**FINE), grid), wave(120, 2), nearness=1e-4)


def test_lists_of_grids_nested_pipelines_and_swapped_steps():
    def build(module):
        estimator = make_pipeline(MinMaxScaler(), scaled(module.SVC(**FINE)))
        return estimator, [
            {"pipeline__model__kernel": ["linear", "poly"], "pipeline__model__C": CS},
            {"pipeline__model": [module.NuSVC(**FINE)], "pipeline__model__nu": [0.7, 0.6]},
            {"pipeline__model": [module.LinearSVC(**FINE), GaussianNB()], "minmaxscaler": ["passthrough"]},
        ]

    assert_same_search(build)


def test_outliers_need_no_labels():
    def spread(model, rows):
        return model.decision_function(rows).std()

    assert_same_search(lambda m: (m.OneClassSVM(**FINE), {"nu": [0.2, 0.5]}), (X,), nearness=1e-4, scoring=spread)


def test_a_precomputed_kernel_sparse_rows_and_texts():
    assert_same_search(lambda m: (m.SVC(kernel="precomputed", **FINE), {"C": CS}), (X @ X.T, Y))
    assert_same_search(lambda m: (m.SVC(**FINE), {"C": CS}), (sp.coo_array(X), list(Y)))
    texts = [" ".join(f"w{column}v{int(value + 9)}" for column, value in enumerate(row)) for row in X]
    assert_same_search(lambda m: (make_pipeline(TfidfVectorizer(), m.SVC(**FINE)), {"svc__C": CS}), (texts, Y))


@pytest.mark.parametrize("model", [hullgap.LandmarkSVC(), hullgap.HullClassifier(kernel="rbf", nu=0.5)], ids=str)
def test_the_estimators_that_only_we_have(model):
    ours, theirs = (kind(model, {"gamma": [0.1, 1]}).fit(X, Y) for kind in (GridSearchCV, model_selection.GridSearchCV))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": ["accuracy", "f1"], "refit": "f1", "return_train_score": True},
        {"scoring": {"a": "recall", "b": make_scorer(accuracy_score)}, "refit": False},
        {"scoring": lambda model, rows, y: {"a": model.score(rows, y), "b": 1}, "refit": "a"},
        {"scoring": ["accuracy", "f1"], "refit": lambda results: 1},
        {"refit": False},
    ],
    ids=range(5),
)
def test_several_metrics_and_ways_to_refit(options):
    ours, theirs = assert_same_search(lambda m: (m.SVC(**FINE), {"C": CS}), **options)
    assert type(ours.scorer_) is type(theirs.scorer_)
    if isinstance(options["refit"], str):
        assert ours.score(X, Y) == theirs.score(X, Y)


def test_a_scorer_reads_the_frame_and_the_fitted_pipeline():
    def profit(pipeline, frame, y):
        assert pipeline["scale"].n_samples_seen_ == 120 and frame.index.equals(y.index)
        return frame["d"].abs() @ (pipeline.predict(frame) == y)

    data = pd.DataFrame(X, columns=list("abcd")), pd.Series(Y)
    ours, _ = assert_same_search(lambda m: (scaled(m.SVC(**FINE)), {"model__C": CS}), data, scoring=profit)
    assert list(ours.feature_names_in_) == list("abcd")


def test_groups_and_a_steps_weights():
    keywords = {"groups": np.arange(180) // 20, "model__sample_weight": 1.0 + 3 * Y}
    grid = {"model__C": CS, "model__gamma": [0.2]}
    assert_same_search(lambda m: (scaled(m.SVC(**FINE)), grid), keywords=keywords, cv=GroupKFold(3))


def test_routed_groups_and_weights():
    def build(module):
        last = module.SVC(gamma=0.2, **FINE).set_fit_request(sample_weight="fit_weight")
        return make_pipeline(StandardScaler().set_fit_request(sample_weight=False), last), {"svc__C": CS}

    keywords = {"groups": np.arange(180) // 20, "fit_weight": 1.0 + 3 * Y, "sample_weight": 1.0 + np.arange(180) % 5}
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        assert_same_search(build, keywords=keywords, cv=GroupKFold(3), scoring=scoring)


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_plain_weights_reach_the_fit_and_the_scorer(scoring):
    weights, split = 1.0 + 3 * Y, (np.arange(100), np.arange(100, 180))
    search = GridSearchCV(SVC(), {"C": [1]}, cv=[split], scoring=scoring).fit(X, Y, sample_weight=weights)
    expected = SVC().fit(X[:100], Y[:100], weights[:100]).score(X[100:], Y[100:], weights[100:])
    assert search.best_score_ == pytest.approx(expected)


@pytest.mark.parametrize("scoring", [lambda model, rows, y: 1.0, make_scorer(lambda y, predicted: 1.0)])
def test_a_scorer_that_takes_no_weights_is_named(scoring):
    if hasattr(scoring, "set_score_request") and sklearn.__version__.startswith("1.6."):
        pytest.skip("its scorers do not tell")
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        assert GridSearchCV(SVC(), {"C": [1]}, scoring=scoring).fit(X, Y, sample_weight=1.0 + Y).best_score_ == 1


def test_the_earlier_steps_see_only_their_fold_and_are_fitted_once(spy):
    fits, matrices = spy(SelectKBest, "fit"), spy(exact, "kernel_matrix")
    noise = np.random.default_rng(0).normal(size=(100, 3000))
    grid = {"svc__C": CS, "svc__gamma": [0.01, 0.1], "selectkbest__k": [20, 40]}
    search = GridSearchCV(make_pipeline(SelectKBest(), SVC()), grid).fit(noise, Y[:100])
    assert search.best_score_ < 0.7
    assert (len(fits), len(matrices)) == (5 * 2 + 1, 5 * 2 * 2 + 1)


@pytest.mark.parametrize(("options", "warm"), [({}, 2), ({"max_iter": 2}, 0)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_starts_from_the_finished_one_at_the_c_before(options, warm, spy):
    starts = spy(exact, "_carried_over")
    GridSearchCV(SVC(**options), {"C": CS}, cv=2, n_jobs=1).fit(X, Y)
    assert [(old.min(), new.min()) for _, old, new, _ in starts] == [(0.1, 1), (1, 10)][:warm] * 2


def test_a_subclass_or_another_estimator_is_searched_by_scikit_learn(spy):
    class Own(SVC):
        pass

    our_runs = spy(evaluation, "run_paths")
    for estimator in (Own(), svm.SVC(), SVC()):
        assert GridSearchCV(estimator, {"C": CS}).fit(X, Y).best_score_ > 0.7
        assert len(our_runs) == (type(estimator) is SVC)


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 1), (1, 4), (2, 2)])
def test_the_fits_share_the_threads(n_jobs, threads):
    seen = []

    def note(*_):
        seen.append((threading.current_thread(), Team.of(None).size))
        return 0.0

    GridSearchCV(SVC(n_threads=4), {"C": CS}, scoring=note, n_jobs=n_jobs, refit=False).fit(X, Y)
    callers, sizes = map(set, zip(*seen, strict=True))
    assert sizes == {threads} and (n_jobs != 1 or callers == {threading.current_thread()})


@pytest.mark.parametrize("error_score", [np.nan, -1])
@pytest.mark.filterwarnings("ignore:One or more of the")
def test_failed_fits_get_the_error_score(error_score):
    grid = {"model__C": [1, -1, 10], "scale__with_mean": [True, "no"]}
    with pytest.warns(FitFailedWarning, match="12 fits failed out of a total of 18"):
        assert_same_search(lambda m: (scaled(m.SVC(**FINE)), grid), error_score=error_score, return_train_score=True)


def test_failed_scores_get_it_too():
    def broken(*_):
        raise KeyError("no such column")

    for scoring, name in ((broken, "score"), ({"good": "accuracy", "bad": broken}, "bad")):
        search = GridSearchCV(SVC(), {"C": [1]}, scoring=scoring, refit=False, error_score=-7)
        with pytest.warns(UserWarning, match="(?s)Scoring failed 5 times.*no such column"):
            assert search.fit(X, Y).cv_results_[f"mean_test_{name}"] == -7
        with pytest.raises(KeyError):
            search.set_params(error_score="raise").fit(X, Y)


def test_unfinished_fits_give_one_warning():
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        GridSearchCV(SVC(max_iter=2), {"C": CS}, refit=False).fit(X, Y)
    assert [(each.category, str(each.message)[:8]) for each in said] == [(ConvergenceWarning, "15 of 15")]


@pytest.mark.parametrize(
    ("grid", "options", "words"),
    [
        ({"C": [-1]}, {}, "All the 5 fits failed"),
        ({"C": [1, -1]}, {"error_score": "raise"}, "'C' parameter"),
        ({"c": [1]}, {}, "Invalid parameter 'c'"),
        ({"C": [1]}, {"scoring": ["f1", "recall"]}, "refit must be one of"),
        ({"C": [1]}, {"scoring": lambda *_: [1, 2]}, "must return a number"),
        ({"C": [1]}, {"cv": []}, "no splits"),
        ({"C": [1]}, {"return_train_score": "yes"}, "'return_train_score' parameter"),
        ({"kernel": ["precomputed"]}, {}, "square"),
    ],
)
def test_mistakes_are_named_and_leave_the_search_as_it_was(grid, options, words):
    search = GridSearchCV(SVC(), {"C": [3]}).fit(X, Y)
    with pytest.raises(ValueError, match=words):
        search.set_params(param_grid=grid, **options).fit(X, Y)
    assert search.best_params_ == {"C": 3} and not hasattr(clone(search), "best_params_")


def test_an_interrupt_ends_every_thread():
    counter, scored = itertools.count(1), []

    def interrupt(*_):
        scored.append(number := next(counter))
        if number == 3:
            raise KeyboardInterrupt
        while number > 3:  # until the team has heard, however late the other thread gets to tell it
            Team.of(None).check()
            time.sleep(0.01)
        return 0.0

    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(SVC(), {"C": np.arange(1, 200)}, scoring=interrupt, n_jobs=2).fit(X, Y)
    assert len(scored) <= 4
