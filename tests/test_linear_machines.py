"""`LinearSVC` and `LinearSVR`: every problem by every method, judged by a conic solver."""

import tracemalloc
import warnings
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap import LinearSVC, LinearSVR
from hullgap.solvers.linear import directions, newton, schedule
from hullgap.solvers.linear.problem import LinearProblem
from hullgap.solvers.linear.schedule import FORCED_LINEAR_METHOD, LinearMethod
from tests.judging import DIRT, dirty_rows
from tests.support import blobs, conic_minimum, dense, scores_of, wave

PROBLEMS = {
    "hinge": LinearSVC(loss="hinge"),
    "squared hinge": LinearSVC(),
    "l1, squared hinge": LinearSVC(penalty="l1"),
    "l1, hinge": LinearSVC(penalty="l1", loss="hinge"),
    "crammer-singer": LinearSVC(multi_class="crammer_singer"),
    "tube": LinearSVR(epsilon=0.1),
    "squared tube": LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive"),
}
ENTRANCES = {
    LinearMethod.COORDINATES: "descend_by_coordinates",
    LinearMethod.NEWTON: "factored_direction",
    LinearMethod.NEWTON_CG: "iterated_direction",
}
OFFERED = [(each, name) for each in LinearMethod for name in PROBLEMS]
OFFERED.remove((LinearMethod.COORDINATES, "l1, hinge"))


@contextmanager
def forcing(method):
    token = FORCED_LINEAR_METHOD.set(method)
    try:
        yield
    finally:
        FORCED_LINEAR_METHOD.reset(token)


def rows_for(problem, dirt, count=90, width=4, seed=3, density=1.0):
    random = np.random.default_rng(seed)
    X, y, weights = dirty_rows(dirt, count, width, random, 1.5, 3 if problem == "crammer-singer" else 2, density)
    return X, np.tanh(X[:, 0]) + random.normal(size=count) / 3 if "tube" in problem else y, weights


def pieces_of(model, X, y):
    """Each row's loss is the largest of zero and of its ``limits + normals @ weights``, or the square of that."""
    rows = np.column_stack([dense(X), np.full(len(y), model.intercept_scaling * model.fit_intercept)])
    if isinstance(model, LinearSVR):
        return np.stack([-rows, rows]), np.stack([y, -y]) - model.epsilon
    if model.multi_class == "ovr":
        return -((2 * y - 1)[:, None] * rows)[None], np.ones((1, len(y)))
    own = np.eye(y.max() + 1)[y]
    normals = [((other - own)[:, :, None] * rows[:, None]).reshape(len(y), -1) for other in np.eye(own.shape[1])]
    return np.stack(normals), 1 - own.T


def traits_of(model):
    """Whether the penalty is the 1-norm, and whether the loss is squared."""
    if getattr(model, "multi_class", "ovr") != "ovr":
        return False, False
    return getattr(model, "penalty", "l2") == "l1", model.loss.startswith("squared")


def objective_at(model, weights, X, y, sample_weight):
    (normals, limits), (is_l1, is_squared) = pieces_of(model, X, y), traits_of(model)
    losses = np.maximum((limits + normals @ weights).max(axis=0), 0) ** (1 + is_squared)
    return (np.abs(weights).sum() if is_l1 else weights @ weights / 2) + model.C * sample_weight @ losses


def objective_of(model, *data):
    planes = np.atleast_2d(model.coef_)
    intercepts = np.broadcast_to(model.intercept_, len(planes)) / model.intercept_scaling
    return objective_at(model, np.column_stack([planes, intercepts]).ravel(), *data)


def least_objective(model, X, y, sample_weight):
    """The objective at Clarabel's minimiser. Its variables are the weights, their sizes, and the rows' losses."""
    (normals, limits), (is_l1, is_squared) = pieces_of(model, X, y), traits_of(model)
    size, count, caps = normals.shape[2], len(y), model.C * sample_weight
    blank, unit = np.zeros((count, size)), np.eye(size)
    inequalities = [np.hstack([each, blank, -np.eye(count)]) for each in (*normals, blank)]
    inequalities += [np.hstack([sign * unit, -unit, blank.T]) for sign in (1, -1)]
    square = np.diag(np.r_[np.full(size, 1.0 - is_l1), np.zeros(size), 2 * caps * is_squared])
    cost = np.r_[np.zeros(size), np.full(size, 1.0 * is_l1), caps * (not is_squared)]
    bounds = np.r_[-limits.ravel(), np.zeros(count + 2 * size)]
    best = conic_minimum(square, cost, np.zeros((0, len(cost))), [], np.vstack(inequalities), bounds)
    return objective_at(model, best[:size], X, y, sample_weight)


def judged(model, X, y, weights, least=None):
    """Fit, and hold the model to the gap that it reports. Return whether it reached ``tol``."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model.fit(X, y, weights)
    objective = objective_of(model, X, y, weights)
    least = least_objective(model, X, y, weights) if least is None else least
    (gap,) = model.duality_gap_
    assert objective * (1 - gap) <= least * (1 + 1e-9), (objective, least, gap)
    assert any(each.category is ConvergenceWarning for each in said) == bool(model.fit_status_) == (gap > model.tol)
    return not model.fit_status_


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


def test_the_judge_catches_a_gap_of_zero(monkeypatch):
    monkeypatch.setattr(schedule.Record, "gap", 0.0)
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


@pytest.mark.parametrize(("count", "is_sampled"), [(15_999, False), (16_000, True)])
@pytest.mark.parametrize("problem", ["hinge", "tube", "crammer-singer"])
def test_many_rows_start_from_a_sample_and_end_on_a_few(problem, count, is_sampled, spy):
    X, y, weights = rows_for(problem, "clean", count)
    samples = spy(LinearProblem, "sampled")
    copies = spy(schedule.Design, "on_rows")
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


def test_with_no_time_there_is_still_a_model():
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
