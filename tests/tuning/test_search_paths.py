"""What a search's fits share or put off never changes a score: each is that of a plain fit."""

import copy
import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.metrics import make_scorer
from sklearn.metrics.pairwise import sigmoid_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap import SVC, SVCCV, SVR, GridSearchCV, LandmarkSVC, NuSVC, NuSVR
from hullgap.results import Status
from hullgap.training import exact, job
from hullgap.training.exact import ExactTrainer
from hullgap.tuning import fitter
from hullgap.tuning.deferred_sigmoids import DeferredSigmoids
from tests.support import blobs, wave

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = blobs(120, 4, 1.5)
CS = {"C": [0.1, 1, 10, 100]}


def mean_output(model, rows, y):
    return np.mean(getattr(model, "decision_function", model.predict)(rows))


def searched_and_plain(estimator, rows, y, grid=CS, **options):
    options = {"cv": 2, "scoring": mean_output, "refit": False, "error_score": "raise"} | options
    return [
        kind(estimator, grid, **options).fit(rows, y).cv_results_["mean_test_score"]
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    ]


def bent(left, right):
    return sigmoid_kernel(left, right, gamma=1)


@pytest.mark.parametrize("kind", [SVC, SVR, NuSVR])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "sigmoid", "gamma": 1},
        {"kernel": "poly", "degree": 2, "coef0": -1},
        {"kernel": "precomputed"},
        {"kernel": bent},
        {"max_iter": 60},
        {"max_time": 1000},
        {"tol": 0.1},
    ],
    ids=["sigmoid", "poly", "matrix", "function", "max_iter", "max_time", "tol"],
)
def test_where_a_start_could_matter_every_fit_is_a_plain_one(kind, options):
    rows = bent(X, X) if options.get("kernel") == "precomputed" else X
    assert_array_equal(*searched_and_plain(kind(**options, n_threads=1), rows, Y))


def test_a_users_matrix_is_never_taken_to_be_definite(spy):
    rows, y = blobs(400, 4, 1.5)
    values, starts = rows @ rows.T, spy(exact, "_carried_over")
    GridSearchCV(SVC(kernel="precomputed"), {"C": [0.1, 1]}, cv=2, refit=False).fit(values, y)
    assert not starts


@pytest.mark.slow
def test_the_intercept_of_a_tube_with_loose_edges_is_that_of_a_plain_fit():
    for seed in range(60):
        random = np.random.default_rng(seed)
        rows, y, everything = random.normal(size=(4, 1)), random.normal(size=4), [(np.arange(4), np.arange(4))]
        found = searched_and_plain(NuSVR(kernel="linear"), rows, y, {"C": [0.3, 0.7, 3, 10]}, cv=everything)
        assert_allclose(*found, atol=5e-3, err_msg=str(seed))


def test_a_tube_with_fixed_edges_keeps_its_warm_fit(spy):
    fits = spy(ExactTrainer, "solve")
    assert GridSearchCV(NuSVR(), {"C": [1, 10]}, cv=2, n_jobs=1, refit=False).fit(*wave(120, 2)).best_score_ > 0
    assert [start is not None for *_, start in fits] == [False, True] * 2


def test_a_warm_fit_that_does_not_finish_is_made_again(monkeypatch):
    solve, starts = exact.solve_pairs, []

    def stalling_if_warm(*arguments):
        machines, is_warm = solve(*arguments), arguments[-1] is not None
        starts.append(is_warm)
        machines.statuses[0] = Status.STALLED if is_warm else machines.statuses[0]
        return machines

    monkeypatch.setattr(exact, "solve_pairs", stalling_if_warm)
    GridSearchCV(SVC(), {"C": [1, 2]}, cv=[(np.arange(60), np.arange(60, 120))], refit=False).fit(X, Y)
    assert starts == [False, True, False]


@pytest.fixture
def calibrations(spy):
    """Returns a function that counts the fits of probabilities so far."""
    calls = spy(job, "with_probabilities")
    return lambda: len(calls)


@pytest.mark.parametrize("scoring", [None, "roc_auc", mean_output, ["accuracy", "f1"]])
@pytest.mark.parametrize("kind", [SVC, NuSVC, LandmarkSVC])
def test_only_the_best_model_gets_probabilities_that_no_score_reads(kind, scoring, calibrations):
    pipeline = make_pipeline(StandardScaler(), kind(probability=True))
    grid, refit = {f"{kind.__name__.lower()}__gamma": [0.1, 0.2]}, "f1" if isinstance(scoring, list) else True
    search = GridSearchCV(pipeline, grid, scoring=scoring, refit=refit, cv=2, return_train_score=True).fit(X, Y)
    assert calibrations() == 1 and search.predict_proba(X).shape == (120, 2)


def test_and_so_in_the_short_form(calibrations):
    assert SVCCV(probability=True, cv=2).fit(X, Y).predict_proba(X).shape == (120, 2) and calibrations() == 1


def through_a_file(model, rows, y):
    from hullgap.files.model_archive import write_archive

    write_archive(model, file := io.BytesIO())
    return hullgap.load(file).predict_proba(rows)[0, 0]


READERS = {
    "named": "neg_log_loss",
    "preferred": make_scorer(lambda y, found: found[0], response_method=("predict_proba", "decision_function")),
    "function": lambda model, rows, y: model.predict_log_proba(rows)[0, 0],
    "if offered": lambda model, rows, y: model.predict_proba(rows)[0, 0] if hasattr(model, "predict_proba") else -1,
    "sometimes": lambda model, rows, y: model.predict_proba(rows)[0, 0] if model.C == 1 else 0,
    "slope": lambda model, rows, y: model.probA_[0],
    "pickle": lambda model, rows, y: pickle.loads(pickle.dumps(model)).predict_proba(rows)[0, 0],
    "copy": lambda model, rows, y: copy.deepcopy(model).predict_proba(rows)[0, 0],
    "file": through_a_file,
}


@pytest.mark.parametrize("reader", READERS)
def test_a_scorer_that_reads_probabilities_gets_those_of_a_plain_fit(reader):
    estimator = SVC(probability=True, random_state=np.random.RandomState(0), tol=1e-7)
    assert_allclose(*searched_and_plain(estimator, X, Y, {"C": [0.3, 1]}, scoring=READERS[reader]), atol=1e-4)


@pytest.mark.parametrize("estimator", [SVC(), LandmarkSVC(n_landmarks=40, gamma=0.02)], ids=["exact", "landmarks"])
@pytest.mark.filterwarnings("ignore:The .* landmarks miss")
def test_putting_them_off_changes_no_digit(estimator, monkeypatch):
    def at_once(*arguments):
        np.asarray(sigmoids := DeferredSigmoids(*arguments))
        return sigmoids

    search = GridSearchCV(estimator, {"C": [0.3, 1], "probability": [True], "random_state": [0]}, cv=2, n_jobs=1)
    rows, y = blobs(120, 4, 1.5, 3)
    put_off = search.set_params(scoring="neg_log_loss").fit(rows, y).cv_results_["split0_test_score"]
    monkeypatch.setattr(fitter, "DeferredSigmoids", at_once)
    assert_array_equal(put_off, search.fit(rows, y).cv_results_["split0_test_score"])


def test_no_fit_is_made_twice_for_a_scorer_that_reads_them(spy, calibrations):
    fits = spy(ExactTrainer, "solve")
    GridSearchCV(SVC(probability=True), CS, scoring="neg_log_loss", cv=2, n_jobs=1, refit=False).fit(X, Y)
    assert (len(fits), calibrations()) == (4 * 2, 4 * 2)


def test_a_bad_value_of_probability_is_still_refused():
    with pytest.raises(ValueError, match="'probability' parameter"):
        GridSearchCV(SVC(probability="yes"), CS, refit=False, error_score="raise").fit(X, Y)
