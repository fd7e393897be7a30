"""`LinearSVC` and `LinearSVR`: every problem by every method, judged by a conic solver."""

import pickle
import tracemalloc
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap import LinearSVC, LinearSVR
from hullgap.solvers.primal.linear import directions, newton, schedule
from hullgap.solvers.primal.linear.problem import LinearProblem
from hullgap.solvers.primal.linear.schedule import LinearMethod
from tests.judging import DIRT
from tests.linear_judging import PROBLEMS, forcing, judged, least_objective, objective_of, rows_for
from tests.random_linear_fits import random_linear_fit
from tests.support import blobs, scores_of, wave

ENTRANCES = {
    LinearMethod.COORDINATES: "descend_by_coordinates",
    LinearMethod.NEWTON: "factored_direction",
    LinearMethod.NEWTON_CG: "iterated_direction",
}
OFFERED = [(each, name) for each in LinearMethod for name in PROBLEMS]
OFFERED.remove((LinearMethod.COORDINATES, "l1, hinge"))


@cache
def solved_case(problem, dirt):
    data = rows_for(problem, dirt)
    return *data, least_objective(PROBLEMS[problem], *data)


@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("dirt", ["clean", "code", "duplicated", "weighted"])
@pytest.mark.parametrize(("method", "problem"), OFFERED, ids=str)
def test_each_method_says_what_it_reached(method, problem, dirt, sparse, spy):
    X, *rest = solved_case(problem, dirt)
    calls = spy(schedule, ENTRANCES[method])
    with forcing(method):
        is_done = judged(clone(PROBLEMS[problem]).set_params(max_iter=10**5), sp.csr_array(X) if sparse else X, *rest)
    assert calls and (is_done or (method == LinearMethod.COORDINATES and dirt == "code"))


@pytest.mark.parametrize("steps", [0, 1, 2])
@pytest.mark.parametrize(("method", "problem"), OFFERED, ids=str)
def test_a_cut_fit_has_a_true_gap(method, problem, steps):
    model = clone(PROBLEMS[problem]).set_params(max_iter=steps, tol=1e-12)
    with forcing(method):
        assert not judged(model, *solved_case(problem, "weighted")) and model.n_iter_ <= steps


@pytest.mark.parametrize("seed", range(70))
def test_random_fits_reach_the_optimum(seed):
    random, problem = np.random.default_rng(seed), list(PROBLEMS)[seed % len(PROBLEMS)]
    dirt = random.choice([each for each in DIRT if each not in ("huge code", "far row", "many codes")])
    X, y, weights = rows_for(problem, dirt, random.choice([8, 40, 150]), random.choice([1, 5, 30]), seed)
    X = X * 10.0 ** random.integers(-2, 4, X.shape[1])
    options = {"C": 10 ** random.uniform(-2, 2), "fit_intercept": random.random() < 0.8}
    assert judged(
        clone(PROBLEMS[problem]).set_params(intercept_scaling=random.choice([1, 30]), **options), X, y, weights
    )


@pytest.mark.parametrize("seed", range(28))
def test_random_fits_of_far_targets_offsets_and_whole_weights_say_what_they_reached(seed):
    description, ending = random_linear_fit(seed, large_share=0)
    assert ending == "optimal" or "max_iter=2" in description or "LinearMethod" in description


def test_the_random_fits_catch_weights_that_are_not_copies(monkeypatch):
    fit = LinearSVC.fit
    monkeypatch.setattr(
        LinearSVC, "fit", lambda self, X, y, weights: fit(self, X, y, None if weights is None else weights**2)
    )
    with pytest.raises(AssertionError):
        for seed in range(28):
            random_linear_fit(seed, large_share=0)


def test_the_judge_catches_a_gap_of_zero(monkeypatch):
    monkeypatch.setattr(schedule.BestSoFar, "gap", 0.0)
    with pytest.raises(AssertionError):
        judged(LinearSVC(), *solved_case("squared hinge", "clean"))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "hinge"},
        {"penalty": "l1", "C": 0.05},
        {"multi_class": "crammer_singer"},
        {"fit_intercept": False},
        {"intercept_scaling": 5, "class_weight": {"d": 3.0}},
        {"class_weight": "balanced", "multi_class": "crammer_singer"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Liblinear failed")  # to reach so fine a tol, in some versions
def test_the_classifier_has_scikit_learns_numbers(options, classes):
    X, y = blobs(151, 4, 1.5, classes)
    X, y = X - X.mean(axis=0), np.array(list("dcba"))[y]
    theirs = svm.LinearSVC(tol=1e-9, max_iter=10**6, random_state=0, **options).fit(X, y)
    ours = LinearSVC(**options).fit(X, y)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3, strict=True)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=3e-3, strict=True)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert LinearSVC().get_params().items() >= svm.LinearSVC().get_params().items()


@pytest.mark.parametrize(
    "options", [{}, {"epsilon": 0.3, "fit_intercept": False}, {"loss": PROBLEMS["squared tube"].loss}]
)
def test_the_regressor_has_scikit_learns_numbers(options):
    X, y = wave(151, 4)
    theirs = svm.LinearSVR(tol=1e-10, max_iter=10**7, random_state=0, **options).fit(X, y)
    ours = LinearSVR(**options).fit(X, y)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3, strict=True)
    assert LinearSVR().get_params().items() >= svm.LinearSVR().get_params().items()


def text(count, words, classes=2):
    """Rows of a few words each, of length 1, whose classes follow a plane."""
    random = np.random.default_rng(0)
    columns = (words * random.random((count, 20)) ** 2).astype(np.int32).ravel()
    X = sp.csr_array((np.full(len(columns), 20**-0.5), columns, np.arange(count + 1) * 20), (count, words))
    return X, (X @ random.normal(size=(words, classes))).argmax(axis=1)


@pytest.mark.parametrize("problem", ["hinge", "squared hinge", "l1, squared hinge", "crammer-singer"])
def test_wide_text_goes_by_coordinates_with_no_dense_copy(problem, spy):
    X, y = text(3000, 50_000, 3)
    descents, steps = spy(schedule, "descend_by_coordinates"), spy(newton.Newton, "descend")
    tracemalloc.start()
    model = clone(PROBLEMS[problem]).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert descents and not steps and peak < 30e6 and model.duality_gap_.max() <= model.tol


@pytest.mark.parametrize("problem", ["hinge", "crammer-singer", "l1, squared hinge"])
def test_the_thread_count_changes_nothing(problem):
    for X, y in (text(3000, 5000, 3), blobs(40_000, 8, 1.0, 3)):
        one, two = (clone(PROBLEMS[problem]).set_params(n_threads=count).fit(X, y) for count in (1, 2))
        assert_array_equal(one.coef_, two.coef_)


def test_samples_grow_and_leave_half_of_the_steps_to_all_the_rows(spy):
    descents = spy(newton.Newton, "descend")
    LinearSVC(loss="hinge", max_iter=100).fit(*blobs(128_000, 4))
    limits = [(call[0].problem.design.count, call[0].settings.max_steps) for call in descents]
    assert limits == [(2000, 25), (16_000, 50), (128_000, 100)]


def test_a_sample_that_cannot_be_factorised_does_not_end_the_fit(monkeypatch):
    def direction(loss, *arguments):
        if len(loss.duals) == 2000:
            raise np.linalg.LinAlgError
        return directions.factored_direction(loss, *arguments)

    monkeypatch.setattr(schedule, "factored_direction", direction)
    assert LinearSVC().fit(*blobs(16_000, 4)).fit_status_ == 0


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(("count", "is_sampled"), [(15_999, False), (16_000, True)])
@pytest.mark.parametrize("problem", ["hinge", "tube", "crammer-singer"])
def test_many_rows_start_from_a_sample_and_end_on_a_few(problem, count, is_sampled, spy):
    X, y, weights = rows_for(problem, "clean", count)
    samples = spy(LinearProblem, "sampled")
    copies = spy(schedule.DesignMatrix, "on_rows")
    model = clone(PROBLEMS[problem]).fit(X, y)
    assert bool(samples) == is_sampled and len(copies) > len(samples)
    with forcing(LinearMethod.COORDINATES):
        other = clone(model).set_params(max_iter=10**6).fit(X, y)
    assert objective_of(model, X, y, weights) <= objective_of(other, X, y, weights) * (1 + 1e-7)


@pytest.mark.parametrize(("problem", "reduction"), [("hinge", "solve_in_row_basis"), ("l1, hinge", "solve_on_columns")])
def test_few_wide_unscaled_rows_are_solved_as_a_smaller_problem(problem, reduction, spy):
    X, y, weights = rows_for(problem, "clean", 20, 4200)
    X[:, 1:40] = 0 if problem == "l1, hinge" else 1e3 + X[:, 1:40]
    X[:, 40:] = 0.01 * X[:, 40:]
    calls = spy(schedule, reduction)
    model = clone(PROBLEMS[problem]).fit(X, y)
    assert calls and model.duality_gap_[0] <= model.tol
    assert objective_of(model, X, y, weights) <= least_objective(model, X[:, :60], y, weights) * (1 + model.tol)


def test_nearly_parallel_columns_are_refined(spy):
    X, y, weights = rows_for("squared hinge", "clean")
    calls = spy(directions, "_conjugate_gradients")
    assert judged(LinearSVC(), X, y, weights) and not calls
    assert judged(LinearSVC(), np.column_stack([X, 1e6 * X[:, 1] + X[:, 0], 1e6 * X[:, 1]]), y, weights) and calls


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_warm_start_is_quicker_and_no_other(problem):
    X, y, _ = rows_for(problem, "clean", 300)
    model = clone(PROBLEMS[problem]).set_params(warm_start=True)
    first_steps, expected = model.fit(X, y).n_iter_, scores_of(model, X)
    assert model.fit(X, y).n_iter_ < first_steps
    assert_allclose(scores_of(model.fit(X[:30, :2], y[:30]).fit(X[:99], y[:99]).fit(X, y), X), expected, atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("code", [9999, -1e9, 1e15, 9.97e36])
def test_how_far_a_few_targets_lie_changes_nothing(code, container):
    X, y = wave(3000, 20)
    is_coded = np.arange(3000) % 100 == 0
    near, far = (LinearSVR().fit(container(X), np.where(is_coded, each, y)) for each in (30 * np.sign(code), code))
    assert near.score(X[~is_coded], y[~is_coded]) > 0.2 and far.duality_gap_[0] <= far.tol
    assert_allclose(far.predict(X), near.predict(X), atol=0.02)


def test_a_far_target_that_the_model_can_reach_is_met():
    X = np.r_[np.random.default_rng(0).normal(size=(50, 1)), [[1e7]]]
    assert_allclose(LinearSVR().fit(X, 2 * X[:, 0]).coef_, 2, rtol=1e-4)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
def test_far_targets_do_not_hide_a_cut_fit(limit, ticking_clock):
    ticking_clock(1e-6)
    X, y = wave(300, 5)
    y[0] = 1e20
    assert not judged(LinearSVR(**limit), X, y, np.ones(300), least=1e20)


def test_with_no_time_there_is_still_a_model(ticking_clock):
    ticking_clock(1e-6)
    with pytest.warns(ConvergenceWarning, match="class 0 against the rest.*Raise max_time"):
        model = LinearSVC(max_time=1e-9).fit(*blobs(300, 3, 2.0, 3))
    assert not model.coef_.any() and (model.duality_gap_ == 1).all()


def test_a_spoiling_intercept_is_named_and_its_cures_work():
    X, y = blobs(200, 1, 6.0)
    with pytest.warns(UserWarning, match="Centre the columns, or raise intercept_scaling"):
        assert LinearSVC().fit(X + 2000, y).score(X + 2000, y) < 0.9
    assert (
        LinearSVC(intercept_scaling=1e4).fit(X + 2000, y).score(X + 2000, y) == LinearSVC().fit(X, y).score(X, y) == 1
    )


def peak_bytes(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def saved_and_loaded(model, path, format="hullgap"):
    hullgap.save(model, path, format=format)
    return hullgap.load(path)


def with_coef(model, change):
    model.coef_ = change(model.coef_)
    return model


WAYS_TO_A_MODEL = {
    "fitted": lambda X, y, path: LinearSVC().fit(X, y),
    "loaded": lambda X, y, path: saved_and_loaded(LinearSVC().fit(X, y), path),
    "unpickled": lambda X, y, path: pickle.loads(pickle.dumps(LinearSVC().fit(X, y))),
    "converted": lambda X, y, path: hullgap.from_sklearn(svm.LinearSVC().fit(X, y)),
    "float32": lambda X, y, path: with_coef(LinearSVC().fit(X, y), np.float32),
    "sparsified": lambda X, y, path: with_coef(LinearSVC().fit(X, y), lambda coef: coef + 1).sparsify(),
    "regression": lambda X, y, path: LinearSVR().fit(X, y - 10),
    "regression in float32": lambda X, y, path: with_coef(LinearSVR().fit(X, y - 10), np.float32),
    "kernel": lambda X, y, path: hullgap.SVC(kernel="linear").fit(X, y),
    "kernel, loaded": lambda X, y, path: saved_and_loaded(hullgap.SVC(kernel="linear").fit(X, y), path),
    "LIBSVM's, narrower": lambda X, y, path: saved_and_loaded(
        hullgap.SVC(kernel="linear").fit(X[:, :-9], y), path, "libsvm"
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_A_MODEL)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_sparse_row_does_not_copy_the_weights(way, tmp_path):
    X, y = text(600, 50_000, 20)
    X = sp.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)  # for scikit-learn
    X.sum_duplicates()
    model, row = WAYS_TO_A_MODEL[way](X, y, tmp_path / "model"), X[:1]
    weights = model.coef_.data if sp.issparse(model.coef_) else model.coef_
    assert peak_bytes(lambda: model.predict(row)) < weights.nbytes / 10
    for rows in (row, 0 * row):
        assert_allclose(scores_of(model, rows), scores_of(model, rows.toarray()), atol=1e-12)


def test_weights_that_are_changed_in_place_count_at_once():
    X, y = text(50, 500, 3)
    model = LinearSVC(fit_intercept=False).fit(X, y)
    before = model.decision_function(X[:1])
    model.coef_ *= 2
    for count in (1, 50):  # with fewer entries than columns, and with more
        assert_allclose(model.decision_function(X[:count])[:1], 2 * before)


@pytest.mark.parametrize("options", [{}, {"multi_class": "crammer_singer"}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize(("classes", "kept"), [(2, 0), (2, 1), (3, 1)])
def test_the_only_class_with_weight_is_always_predicted(classes, kept, options, tmp_path):
    X, y = blobs(30, 2, 3.0, classes)
    by_class = LinearSVC(class_weight={label: 1 * (label == kept) for label in range(classes)}, **options)
    for model in (LinearSVC(**options).fit(X, y, 1 * (y == kept)), by_class.fit(X, y)):
        assert np.isnan(model.duality_gap_).all() and len(model.classes_) == classes
        for each in (
            saved_and_loaded(model, tmp_path / "model"),
            pickle.loads(pickle.dumps(model)),
            model.to_sklearn(),
        ):
            assert (each.predict(np.vstack([100 * X, -100 * X])) == kept).all()
    with pytest.raises(hullgap.InputError, match="greater than one"):
        LinearSVC().fit(X, 0 * y)


@pytest.mark.parametrize("ensemble", [BaggingClassifier, AdaBoostClassifier])
@pytest.mark.parametrize(("classes", "rare"), [(2, 0), (2, 1), (3, 0)])
@pytest.mark.filterwarnings("ignore:The intercept")
def test_ensembles_take_a_rare_class(ensemble, classes, rare):
    y = np.r_[np.resize(np.delete(np.arange(classes), rare), 60), rare, rare]
    X = np.random.default_rng(0).normal(size=(62, classes)) + 6 * np.eye(classes)[y]
    model = ensemble(LinearSVC(), n_estimators=15, random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), y)
    if ensemble is BaggingClassifier:
        assert any(rare not in y[drawn] for drawn in model.estimators_samples_)
    if classes == 2:
        assert_array_equal(model.decision_function(X) > 0, y)


def test_sparse_weights_predict_the_same():
    X, y = blobs(90, 30, 2.0, 3)
    model = LinearSVC(penalty="l1", C=0.1).fit(X, y)
    expected = model.decision_function(X)
    assert model.sparsify().coef_.nnz < 45
    assert_allclose(model.decision_function(sp.csr_array(X)), expected, atol=1e-12)
    assert_array_equal(model.densify().decision_function(X), expected)


@pytest.mark.parametrize(
    "options", [{"C": np.inf}, {"loss": "log"}, {"dual": "no"}, {"intercept_scaling": 0}, {"tol": 0}], ids=str
)
@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
def test_bad_parameters_are_named(name, options):
    with pytest.raises(ValueError, match=f"'{next(iter(options))}'"):
        getattr(hullgap, name)(**options).fit(*blobs())
