"""`LandmarkSVC` and `LandmarkSVR`: each path, judged by a conic solver on features that this file builds."""

import itertools
import time
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import hullgap
from hullgap import LandmarkSVC, LandmarkSVR, kernels
from hullgap.solvers.primal.landmarks import choice, schedule
from hullgap.solvers.primal.landmarks.design import SpanDesign
from hullgap.solvers.primal.landmarks.pool import Pool
from hullgap.solvers.primal.landmarks.span import Span
from hullgap.solvers.primal.linear.newton import Newton
from tests.judging import DIRT, dirty_rows, span_objectives
from tests.support import KERNELS, blobs, dense, in_ball, in_domain, scores_of, wave

pytestmark = pytest.mark.filterwarnings("ignore:The .* landmarks miss")
KINDS = pytest.mark.parametrize("kind", [LandmarkSVC, LandmarkSVR])
DEFINITE = [kernel for kernel in KERNELS if kernel.positive_semidefinite]


@pytest.fixture(params=["dual", "newton", "newton in float32"])
def path(request, monkeypatch, spy):
    """Forces a method, and checks afterwards that it was the one taken."""
    if request.param != "dual":
        monkeypatch.setattr(schedule, "FEW_ROWS", 0)
        monkeypatch.setattr(schedule, "_FEW_PER_LANDMARK", 0)
    if "float32" in request.param:
        monkeypatch.setattr(choice, "_MIN_FLOAT32_ROWS", 0)
    by_dual = spy(schedule, "_by_the_dual")
    yield request.param
    assert bool(by_dual) == (request.param == "dual")


def data_for(kind, count=200, width=3):
    return blobs(count, width, 1.5) if kind is LandmarkSVC else wave(count, width)


def assert_is_optimal(model, X, y, weights=None):
    """The objective is within the reported gap of the least on the model's span."""
    objective, least = span_objectives(model, dense(X), y, np.ones(len(y)) if weights is None else weights)
    assert model.fit_status_ == 0 and model.duality_gap_[0] <= model.tol
    assert least * (1 - 1e-6) <= objective <= least * (1 + 1e-6) / (1 - model.duality_gap_[0])


@KINDS
@pytest.mark.parametrize("dirt", DIRT)
def test_dirty_rows_give_the_optimum_on_the_span(kind, dirt, path):
    random = np.random.default_rng(1)
    X, y, weights = dirty_rows(dirt, 150, 4, random)
    y = y if kind is LandmarkSVC else np.tanh(X[:, 0]) + random.normal(size=150) / 3
    assert_is_optimal(kind(gamma=0.2, C=3, n_landmarks=20).fit(X, y, weights), X, y, weights)


@KINDS
@pytest.mark.parametrize("kernel", DEFINITE, ids=str)
def test_every_definite_kernel(kind, kernel, path):
    X, y = data_for(kind, 120)
    assert_is_optimal(kind(kernel=kernel, n_landmarks=8).fit(X := in_domain(kernel, in_ball(X)), y), X, y)


@KINDS
@pytest.mark.parametrize("C", [1e-4, 1e4])
def test_extreme_costs(kind, C, path):
    X, y = data_for(kind)
    assert_is_optimal(kind(C=C, n_landmarks=15, tol=1e-5).fit(X, y), X, y)


@pytest.mark.filterwarnings("ignore:The model has learned little")
@pytest.mark.parametrize("seed", range(12))
def test_random_problems(seed, path):
    random = np.random.default_rng(seed)
    X, y, weights = dirty_rows(random.choice(["clean", "weighted", "duplicated"]), 100, 3, random, random.uniform(0, 5))
    options = {"C": 10 ** random.uniform(-2, 3), "gamma": 10 ** random.uniform(-1.5, 0.5)}
    kind, y = (LandmarkSVC, y) if seed % 2 else (LandmarkSVR, 10 ** random.uniform(-0.5, 3) * X[:, 0] + 1e3)
    assert_is_optimal(kind(**options, n_landmarks=random.integers(1, 25)).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize(("count", "landmarks", "is_dual"), [(4096, 8, True), (4097, 8, False), (4400, 1100, True)])
def test_the_dual_is_for_few_rows(count, landmarks, is_dual, spy):
    by_dual = spy(schedule, "_by_the_dual")
    assert LandmarkSVC(n_landmarks=landmarks).fit(*blobs(count, 12, 8.0)).fit_status_ == 0
    assert bool(by_dual) == is_dual


@pytest.mark.parametrize(("count", "sizes"), [(15_999, []), (16_000, [2000]), (128_000, [2000, 16_000])])
def test_many_rows_start_from_samples(count, sizes, spy):
    descents, (X, y) = spy(Newton, "descend"), blobs(count, 4, 2.0)
    model = LandmarkSVC(n_landmarks=12).fit(X, y)
    assert [call[0].problem.design.count for call in descents] == [*sizes, count]
    assert model.fit_status_ == 0 and model.score(X, y) > 0.83


@pytest.mark.parametrize(("count", "gamma", "rounds"), [(9999, 0.2, False), (10_000, 0.2, True), (10_000, 1e-4, False)])
def test_float32_is_for_many_rows_whose_coordinates_keep_a_digit(count, gamma, rounds, spy):
    scorings = spy(Span, "scores")
    assert LandmarkSVC(gamma=gamma, n_landmarks=30).fit(*blobs(count, 4)).fit_status_ == 0
    assert any(call[-1] for call in scorings) == rounds


def test_float64_finishes_what_float32_cannot(monkeypatch):
    monkeypatch.setattr(SpanDesign, "roughly_times", lambda self, line: self.times(line) * (-1) ** self.may_round)
    X, y = blobs(10_000, 4)
    model = LandmarkSVC(n_landmarks=30).fit(X, y)
    assert model.fit_status_ == 0 and model.score(X, y) > 0.68


@pytest.mark.parametrize(("kind", "theirs"), [(LandmarkSVC, svm.SVC), (LandmarkSVR, svm.SVR)])
def test_more_landmarks_than_distinct_rows_give_the_exact_model(kind, theirs, path):
    X, y = (np.concatenate([values] * 3) for values in data_for(kind, 40, 6))
    model = kind(n_landmarks=1024, tol=1e-9).fit(X, y)
    assert len(model.support_) == 40 and model.missed_share_ == 0
    assert_allclose(scores_of(model, X + 0.1), scores_of(theirs(tol=1e-9).fit(X, y), X + 0.1), atol=1e-4)


def test_a_finite_feature_space_needs_only_its_dimension():
    X, y = blobs(300, 3)
    model, exact = LandmarkSVC(kernel="linear", n_landmarks=9, tol=1e-9).fit(X, y), svm.SVC(kernel="linear", tol=1e-9)
    exact.fit(X, y)
    assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_, atol=1e-9)
    assert len(model.support_) == 3
    assert_allclose(model.coef_, exact.coef_, atol=1e-4)


def test_several_classes_share_the_landmarks_and_match_scikit_learn(path):
    X, y = blobs(80, 6, 1.5, 4)
    options = {"class_weight": {"b": 3}, "decision_function_shape": "ovo", "tol": 1e-9}
    models = LandmarkSVC(n_landmarks=1024, **options), svm.SVC(**options)
    model, exact = (each.fit(X, np.array(list("dbac"))[y]) for each in models)
    assert model.dual_coef_.shape == (6, 80)
    assert_allclose(model.decision_function(X), exact.decision_function(X), atol=1e-4)
    assert_array_equal(model.predict(X), exact.predict(X))


@KINDS
def test_storage_order_and_threads_change_nothing(kind, path, tmp_path):
    X, y = data_for(kind, 300)
    X = (8 * X).round().clip(0)
    model = kind(n_landmarks=20, tol=1e-9, n_threads=1)
    expected = scores_of(model.fit(X, y), X)
    np.save(tmp_path / "rows.npy", X.astype(np.float32))
    for rows in (sp.csr_array(X), np.asfortranarray(X.astype(np.uint8)), np.load(tmp_path / "rows.npy", "r")):
        assert_allclose(scores_of(clone(model).fit(rows, y), X), expected, atol=1e-3)
    assert_allclose(scores_of(clone(model).fit(X[::-1], y[::-1]), X), expected, atol=1e-3)
    assert_array_equal(scores_of(model.set_params(n_threads=3).fit(X, y), X), expected)
    assert_array_equal(model.support_vectors_, X[model.support_])


@KINDS
def test_a_weight_is_so_many_copies(kind, path):
    (X, y), copies = data_for(kind), np.arange(200) % 3
    weighted = kind(n_landmarks=20, tol=1e-9).fit(X, y, copies)
    repeated = clone(weighted).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_allclose(scores_of(weighted, X), scores_of(repeated, X), atol=1e-3)


@KINDS
def test_wide_sparse_rows(kind, path):
    X, y = data_for(kind)
    X = np.column_stack([X, np.eye(50)[np.arange(200) % 50]])
    wide = sp.csr_array(X)
    wide = sp.csr_array((wide.data, wide.indices * 10**6, wide.indptr), (200, 10**8))
    model = kind(gamma=0.2, n_landmarks=10).fit(wide, y)
    narrow = kind(gamma=0.2, n_landmarks=10, tol=1e-9).fit(X[model.support_], y[model.support_])
    values = kernels.Gaussian(0.2)(X, narrow.support_vectors_[np.argsort(narrow.support_)])
    assert_allclose(scores_of(model, wide), values @ dense(model.dual_coef_)[0] + model.intercept_, atol=1e-9)
    assert model.fit_status_ == 0


def test_the_seed_chooses_the_landmarks():
    X, y = blobs(300)
    chosen = [tuple(LandmarkSVC(n_landmarks=9, random_state=seed).fit(X, y).support_) for seed in (None, None, 1, 1, 2)]
    assert [first == second for first, second in itertools.pairwise(chosen)] == [True, False, True, False]


def test_the_pools_of_parts_join_into_the_pool_of_the_whole():
    X, y = blobs(500, 2, 1.0, 3)
    X, rows = X.round(1), np.arange(500)
    whole = Pool.drawn(X, rows, y, 7, 60)
    joined = Pool.joined([Pool.drawn(X, part, y[part], 7, 60) for part in np.split(rows, [3, 200])], 60)
    assert_array_equal(joined.positions, whole.positions)
    assert np.bincount(whole.labels).tolist() == [20, 20, 20]


@pytest.mark.slow
def test_memory_does_not_go_with_rows_times_landmarks():
    X, y = blobs(240_000, 8, 2.0)
    tracemalloc.start()
    LandmarkSVC(n_landmarks=256, n_threads=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 240_000 * 256 * 4 / 2  # half of that matrix in float32


@pytest.mark.parametrize("count", [500, 20_000])
def test_the_missed_share_is_that_of_the_kernel(count):
    X, y = blobs(count, 6)
    model, kernel = LandmarkSVC(gamma=0.2, n_landmarks=40).fit(X, y), kernels.Gaussian(0.2)
    values = kernel(X, model.support_vectors_)
    kept = np.einsum("ij,ji->i", values, np.linalg.solve(kernel(*[model.support_vectors_] * 2), values.T))
    assert model.missed_share_ == pytest.approx((1 - kept.mean()) / (1 - kernel(X[:1000], X[:1000]).mean()), rel=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"gamma": 0.1}, None),
        ({"gamma": 5}, r"miss 9\d.* a smaller gamma|widen"),
        ({"gamma": 0.1, "C": 1e3}, "lower C"),
    ],
)
def test_it_warns_when_the_landmarks_miss_too_much(options, words):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        LandmarkSVC(n_landmarks=60, **options).fit(*blobs(500, 5))
    assert len(said) == bool(words)
    if words:
        with pytest.raises(UserWarning, match=words):
            raise said[0].message


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_as_good_as_the_exact_ones(classes, path):
    (X, y), test = blobs(600, 3, 2.0, classes), blobs(2000, 3, 2.0, classes, seed=1)
    models = LandmarkSVC(n_landmarks=60, probability=True), hullgap.SVC(probability=True, random_state=0)
    loss, exact_loss = (log_loss(test[1], model.fit(X, y).predict_proba(test[0])) for model in models)
    assert loss < 1.03 * exact_loss


def test_probabilities_with_a_class_of_one_row():
    X, y = blobs(61, 2, 4.0)
    y[0] = 2
    assert_allclose(LandmarkSVC(n_landmarks=20, probability=True).fit(X, y).predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(("model", "classes"), [(LandmarkSVC, 2), (LandmarkSVC, 3), (LandmarkSVR, 2)])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_explain_and_as_function_give_the_scores(model, classes, kernel):
    X, y = blobs(200, 3, 1.0, classes)
    model = model(kernel=kernel, coef0=1, gamma=0.02, n_landmarks=7).fit(X, y)
    scores = scores_of(model.set_params(decision_function_shape="ovo") if is_classifier(model) else model, X)
    assert_allclose(hullgap.explain(model).decision_function(X), scores, atol=1e-5)
    function = model.as_function()
    assert_allclose(function(X) + function.intercept, scores.reshape(200, -1)[:, 0], atol=1e-8)


@pytest.mark.parametrize("count", ["auto", 1024])
def test_constant_targets_and_rows(count):
    X, y = wave(50, 2)
    assert_allclose(LandmarkSVR(n_landmarks=count).fit(X, 0 * y + 7).predict(X), 7)
    with pytest.warns(UserWarning, match="Lower epsilon"):
        assert np.ptp(LandmarkSVR(n_landmarks=count, epsilon=9).fit(X, y).predict(X)) == 0
    for kernel in ("rbf", "linear"):
        assert LandmarkSVC(n_landmarks=count, kernel=kernel).fit(0 * X, np.arange(50) > 9).predict(X[:1] * 0)


@KINDS
def test_a_step_limit_warns_with_a_true_gap(kind, path):
    X, y = data_for(kind)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = kind(n_landmarks=20, C=100, max_iter=2).fit(X, y)
    objective, least = span_objectives(model, X, y, np.ones(200))
    assert model.fit_status_ == 1 and objective * (1 - model.duality_gap_[0]) <= least


@pytest.mark.parametrize("ticks", [3, 30, 150])
def test_whenever_the_time_runs_out_it_says_so_and_has_a_model(ticks, monkeypatch):
    X, y = blobs(20_000, 8, 2.0)
    clock = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: float(next(clock)))
    with pytest.warns() as said:
        model = LandmarkSVC(n_landmarks=200, max_time=ticks, n_threads=1).fit(X, y)
    assert any("max_time" in str(each.message) and each.category is ConvergenceWarning for each in said)
    assert model.fit_status_ == 1 and np.isfinite(model.decision_function(X[:9])).all()
    assert ("time to choose only" in str([each.message for each in said])) == (len(model.support_) < 200)


def test_an_interrupt_leaves_the_earlier_model(monkeypatch):
    X, y = blobs(5000)
    model = LandmarkSVC(n_landmarks=9).fit(X, y)
    before = model.decision_function(X), model.missed_share_
    monkeypatch.setattr(Span, "sums", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        model.fit(2 * X[:, :1], y)
    assert_array_equal(model.decision_function(X), before[0])
    assert model.missed_share_ == before[1]


@KINDS
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernel": "sigmoid"}, "indefinite"),
        ({"kernel": "poly", "coef0": -1}, "coef0=-1 is indefinite"),
        ({"kernel": "precomputed"}, "formula"),
        ({"kernel": lambda A, B: A @ B.T}, "formula"),
        ({"kernel": kernels.Vovk()}, "unit ball"),
        ({"n_landmarks": 0}, "n_landmarks"),
        ({"n_landmarks": "all"}, "n_landmarks"),
        ({"C": np.inf}, "'C'"),
    ],
)
def test_bad_options_are_refused_with_the_reason(kind, options, words):
    with pytest.raises(ValueError, match=words):
        kind(**options).fit(*data_for(kind))


def test_what_needs_the_exact_problem_is_refused(tmp_path):
    X, y = blobs()
    model = LandmarkSVC(n_landmarks=9).fit(X, y)
    with pytest.raises(hullgap.InputError, match="exact optimum"):
        model.certify(X, y)
    with pytest.raises(hullgap.InputError, match="LIBSVM"):
        hullgap.save(model, tmp_path / "model", format="libsvm")


@pytest.mark.parametrize(
    "options", ["--cv --probabilities --balanced", "--tune --folds 2", "--label id --task regress"]
)
def test_the_command_line(options, cli, iris_csv):
    label = [] if "--label" in options else ["--label", "species"]
    figures = cli("train", iris_csv, *label, "--landmarks", 20, *options.split(), "-o", "model", "--json").json
    assert figures["estimator"].startswith("Landmark") and 0 < figures["missed_share"] < 0.3
    assert "20, which miss" in cli("train", iris_csv, "--label", "species", "--landmarks", 20).out
    predicted = cli("predict", "model", iris_csv, "--json").json
    assert predicted.get("accuracy", predicted.get("r2")) > 0.8
    assert cli("explain", "model").status == 0


@pytest.mark.parametrize("options", ["--nu 0.5", "--norm 1", "--task outliers", "--format libsvm"])
def test_flags_that_landmarks_would_ignore_are_refused(options, cli, iris_csv):
    outcome = cli("train", iris_csv, "--label", "species", "--landmarks", 20, *options.split(), "-o", "model")
    assert outcome.status == 2 and "--landmarks" in outcome.err
