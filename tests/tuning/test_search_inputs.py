"""Steps and scorers that write to their input: every candidate of a search sees untouched rows."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, svm
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, MinMaxScaler, Normalizer, StandardScaler

import hullgap
from hullgap import SVC, GridSearchCV
from hullgap.tuning.copies import copied, is_unchanged
from tests.support import blobs

X, Y = blobs(90, 3, 2.0)
X = 5 * X + 20
FINE = {"tol": 1e-7}
CS = [0.1, 1, 10]
FORMS = {
    "dense": np.array,
    "sparse": sp.csr_matrix,
    "frame": lambda rows: pd.DataFrame(rows, columns=list("abc"), copy=True),
    "lists": lambda rows: rows.tolist(),
    "arrays": lambda rows: [row.copy() for row in rows],
    "dicts": lambda rows: [dict(zip("abc", row, strict=True)) for row in rows.tolist()],
    "objects": lambda rows: pd.Series(rows.tolist()).to_numpy(copy=True),
}


def shrunk(rows):
    """Divides by ten in place, in any of the forms, and returns a table."""
    if sp.issparse(rows):
        rows.data /= 10
    elif isinstance(rows, pd.DataFrame):
        for name in rows:
            rows[name] = rows[name] / 10
    elif isinstance(rows, np.ndarray) and rows.ndim == 2:
        rows /= 10
    else:
        for row in rows:
            for key in row if isinstance(row, dict) else range(len(row)):
                row[key] /= 10
    return table_of(rows)


def table_of(rows):
    if sp.issparse(rows) or isinstance(rows, pd.DataFrame):
        return rows
    return DictVectorizer(sparse=False).fit_transform(rows) if isinstance(rows[0], dict) else np.array(list(rows))


def shrunk_copy(rows):
    return shrunk(copy.deepcopy(rows))


def assert_same_scores(ours, theirs, nearness=1e-4):
    names = [name for name in theirs.cv_results_ if name.startswith("split")]
    assert names == [name for name in ours.cv_results_ if name.startswith("split")]
    for name in names:
        assert np.isfinite(theirs.cv_results_[name]).all()
        assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=nearness, err_msg=name)


def mean_margin(model, rows, y):
    return np.mean(model.decision_function(rows) * (2 * np.asarray(y) - 1))


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cv", [3, [(slice(0, 60), slice(60, 90)), (slice(30, 90), slice(0, 30))]], ids=["k", "slices"])
def test_a_step_that_writes_scores_as_one_that_copies(form, cv):
    options = {"cv": cv, "scoring": mean_margin, "return_train_score": True, "refit": False}
    grid, rows = {"svc__C": CS, "svc__gamma": [0.5, 2]}, FORMS[form](X)
    ours = GridSearchCV(make_pipeline(FunctionTransformer(shrunk), SVC(**FINE)), grid, **options).fit(rows, Y)
    assert is_unchanged(table_of(rows), table_of(FORMS[form](X)))

    options["cv"] = cv if cv == 3 else [(np.arange(90)[train], np.arange(90)[test]) for train, test in cv]
    pipeline = make_pipeline(FunctionTransformer(shrunk_copy), svm.SVC(**FINE))
    assert_same_scores(ours, model_selection.GridSearchCV(pipeline, grid, **options).fit(rows, Y))


def test_the_best_c_and_the_callers_rows_are_scikit_learns():
    found = []
    for kind in (GridSearchCV, model_selection.GridSearchCV):
        rows, pipeline = X.copy(), make_pipeline(StandardScaler(copy=False), SVC())
        found.append((kind(pipeline, {"svc__C": [1e-3, 1]}, cv=4).fit(rows, Y), rows))
    (ours, our_rows), (theirs, their_rows) = found
    assert_same_scores(ours, theirs)
    assert ours.best_params_ == theirs.best_params_ == {"svc__C": 1}
    assert_array_equal(our_rows, their_rows)  # the refit has scaled both


class Spoiler(TransformerMixin, BaseEstimator):
    """As a step it changes nothing but the arguments of its fit. As a last step it scores what it was given."""

    def __init__(self, alpha=0):
        self.alpha = alpha

    def fit(self, X, y, sample_weight=None):
        self.total_ = X.sum() + y.sum() + sample_weight.sum()
        for values in (X, y, sample_weight):
            values *= 2
        return self

    def transform(self, X):
        return X

    def score(self, X, y):
        return self.total_


@pytest.mark.parametrize(
    ("last", "keywords"), [(Ridge(copy_X=False), {}), (Spoiler(), {"model__sample_weight": 1.0 + Y})], ids=["X", "all"]
)
def test_a_last_step_that_writes(last, keywords):
    grid = [{"model__C": [100]}, {"model": [last], "model__alpha": [0.01, 0.1, 1]}]
    ours, theirs = (
        kind(Pipeline([("model", hullgap.SVR())]), grid, cv=3, refit=False).fit(X, X @ [1, 2, 3], **keywords)
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert_same_scores(ours, theirs)


def test_an_earlier_step_that_writes_to_the_targets_and_the_weights_of_a_view():
    pipeline, rows, y, weights = make_pipeline(Spoiler(), hullgap.SVR()), X.copy(), X[:, 0].copy(), 1.0 + Y
    search = GridSearchCV(pipeline, {"spoiler__alpha": [0, 1]}, cv=[(slice(60), slice(60, 90))], refit=False)
    first, second = search.fit(rows, y, spoiler__sample_weight=weights).cv_results_["mean_test_score"]
    assert first == second and is_unchanged((rows, y, weights), (X, X[:, 0], 1.0 + Y))


def test_an_inner_search_refits_on_a_copy():
    inner = GridSearchCV(make_pipeline(FunctionTransformer(shrunk), SVC(gamma=1)), {}, cv=2)
    grid = {"estimator__svc__C": [1]}
    once = GridSearchCV(inner, grid, cv=2, scoring=mean_margin, refit=False).fit(X, Y)
    twice = GridSearchCV(inner, {"estimator__svc__C": [0.1, 1, 10]}, cv=2, scoring=mean_margin, refit=False).fit(X, Y)
    assert once.cv_results_["mean_test_score"][0] == twice.cv_results_["mean_test_score"][1]


def spoiling_score(model, rows, y, sample_weight=None):
    score = np.average(model.decision_function(rows) * (2 * y - 1), weights=sample_weight)
    rows += 1
    y[:] = 1 - y
    if sample_weight is not None:
        sample_weight[::2] *= 3
    return score


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_scorer_that_writes(n_jobs):
    def clean_score(model, rows, y, sample_weight=None):
        return spoiling_score(model, rows.copy(), y.copy(), sample_weight.copy())

    options = {"cv": 3, "return_train_score": True, "n_jobs": n_jobs}
    ours, clean = (
        GridSearchCV(SVC(), {"C": CS}, scoring=scoring, **options).fit(X, Y, sample_weight=1.0 + Y)
        for scoring in (spoiling_score, clean_score)
    )
    assert_same_scores(ours, clean, 0)


def without_a(frame):
    frame.pop("a")
    return frame


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("error_score", ["raise", np.nan])
@pytest.mark.parametrize("step", [shrunk, without_a])
def test_each_metric_sees_untouched_rows(step, error_score):
    scoring = {"accuracy": "accuracy", "area": "roc_auc", "margin": mean_margin}
    ours, theirs = (
        kind(
            make_pipeline(FunctionTransformer(function), machine(**FINE)),
            {"svc__C": CS},
            scoring=scoring,
            refit=False,
            error_score=error_score,
        ).fit(FORMS["frame"](X), Y)
        for kind, machine, function in (
            (GridSearchCV, SVC, step),
            (model_selection.GridSearchCV, svm.SVC, lambda frame: step(frame.copy())),
        )
    )
    assert_same_scores(ours, theirs)


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_metrics_that_are_scored_apart_get_their_own_weights(is_routed):
    split, weights = (np.arange(45), np.arange(45, 90)), 1.0 + np.arange(90) % 7
    model = SVC().fit(X[:45], Y[:45], weights[:45])
    with sklearn.config_context(enable_metadata_routing=is_routed):
        weighted, estimator = make_scorer(accuracy_score), SVC()
        if is_routed:
            weighted.set_score_request(sample_weight=True)
            estimator.set_fit_request(sample_weight=True)
        scoring = {"plain": lambda model, rows, y: spoiling_score(model, rows, y), "weighted": weighted}
        search = GridSearchCV(estimator, {}, scoring=scoring, cv=[split], refit=False).fit(X, Y, sample_weight=weights)
    assert search.cv_results_["mean_test_plain"] == pytest.approx(mean_margin(model, X[45:], Y[45:]))
    assert search.cv_results_["mean_test_weighted"] == pytest.approx(model.score(X[45:], Y[45:], weights[45:]))


@pytest.mark.parametrize("form", ["dense", "sparse", "frame", "lists"])
def test_metrics_share_their_predictions_while_nothing_writes(form, spy):
    scorings, pipeline = spy(SVC, "_from_scores"), make_pipeline(MaxAbsScaler(), SVC())
    GridSearchCV(pipeline, {"svc__C": CS}, scoring=["accuracy", "f1"], cv=2, refit=False).fit(FORMS[form](X), Y)
    assert len(scorings) == 3 * 2


def test_our_own_fits_share_the_rows_of_their_fold(spy):
    fits, centred = spy(hullgap.LinearSVC, "_inputs"), X - X.mean(axis=0)
    GridSearchCV(hullgap.LinearSVC(), {"C": CS}, cv=[(slice(60), slice(60, 90))], refit=False).fit(centred, Y)
    assert len(fits) == 1 and np.shares_memory(fits[0][2], centred)


@pytest.mark.parametrize("form", ["dense", "sparse"])
@pytest.mark.parametrize(
    "name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "LandmarkSVC", "LandmarkSVR"]
)
def test_which_they_may_since_none_writes_to_them(name, form):
    arguments = FORMS[form](X - X.mean(axis=0)), Y.astype(float), 1.0 + Y
    given = copied(arguments)
    with warnings.catch_warnings(action="ignore"):
        getattr(hullgap, name)().fit(*given)
    assert is_unchanged(given, arguments)


@pytest.mark.parametrize("form", FORMS)
def test_a_copy_is_apart_and_a_change_to_it_is_seen(form):
    rows = FORMS[form](X)
    twin = copied(rows)
    assert is_unchanged(twin, rows)
    shrunk(twin)
    assert not is_unchanged(twin, rows) and is_unchanged(table_of(rows), table_of(FORMS[form](X)))


def test_other_objects_keep_their_identity():
    graphs = [object(), object()]
    assert copied(graphs) == graphs and copied(np.array(graphs)).tolist() == graphs


def random_search(seed, module, writes):
    """Returns the arguments of a search and of its fit. If ``writes``, some of its parts work in place."""
    random = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    def copies():
        return bool(random.random() < 0.3 or not writes)

    form, is_regression = one_of("dense", "dense", "sparse", "frame", "lists"), random.random() < 0.4
    rows = random.normal(3, 2, (random.integers(45, 75), 3))
    targets = rows[:, 0] - rows[:, 1] + random.normal(size=len(rows))
    y = targets if is_regression else (targets > np.quantile(targets, 0.55)).astype(int)
    makers = [
        lambda: StandardScaler(copy=copies(), with_mean=form != "sparse"),
        lambda: MaxAbsScaler(copy=copies()),
        lambda: Normalizer(copy=copies()),
        lambda: FunctionTransformer(shrunk_copy if copies() else shrunk),
    ]
    if form != "sparse":
        makers += [lambda: MinMaxScaler(copy=copies()), lambda: PCA(2, copy=copies(), svd_solver="full")]
    steps = [(f"step{place}", one_of(*makers)()) for place in range(random.integers(1, 4))]
    last = (module.SVR if is_regression else module.SVC)(tol=1e-8, gamma=1.0)
    grid = [{"model__C": random.permutation([0.73, 3.1, 11.0])[: random.integers(2, 4)].tolist()}]
    grid[0] |= one_of({}, {"model__gamma": [0.5, 2.0]}, {"step0": [steps[0][1], one_of(*makers)()]})
    if random.random() < 0.4:
        other = (Ridge if is_regression else RidgeClassifier)(copy_X=copies())
        grid.append({"model": [other], "model__alpha": [0.1, 1.0]})
    metrics = ["r2", "neg_mean_absolute_error"] if is_regression else ["accuracy", mean_margin]
    options = {
        "scoring": one_of(None, metrics[1], dict(zip("ab", metrics, strict=True))),
        "cv": one_of(2, 3, model_selection.ShuffleSplit(2, test_size=0.3, random_state=seed)),
        "return_train_score": one_of(False, True),
        "refit": False,
        "error_score": "raise",
    }
    keywords = one_of({}, {"model__sample_weight": random.uniform(0.5, 2, len(y))})
    pipeline = Pipeline([*steps, ("model", last)])
    return (pipeline, grid), options, (FORMS[form](rows), one_of(np.array, pd.Series)(y)), keywords


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("seed", range(24))
def test_random_pipelines_score_as_in_scikit_learn(seed):
    arguments, options, data, keywords = random_search(seed, hullgap, writes=True)
    before = copy.deepcopy((data, keywords))
    ours = GridSearchCV(*arguments, n_jobs=1 + seed % 2, **options).fit(*data, **keywords)
    assert is_unchanged(table_of(data[0]), table_of(before[0][0]))
    assert is_unchanged((data[1], keywords), (before[0][1], before[1]))

    arguments, options, data, keywords = random_search(seed, svm, writes=False)
    assert_same_scores(ours, model_selection.GridSearchCV(*arguments, **options).fit(*data, **keywords))
