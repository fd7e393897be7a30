"""Whole problems on wide rows: which values they keep, when they pause, and what float64 still has to do."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hullgap import SVC, SVR, GridSearchCV, NuSVC, costs, kernels
from hullgap.matrices.transform import RowTransform
from hullgap.native.library import usable_instruction_sets
from hullgap.native.sums import values_computed
from hullgap.native.whole import Problems, Stage
from hullgap.solvers.dual import dispatch, float32_solves, store, whole
from hullgap.solvers.dual.blocks.driver import Decomposition
from tests.judging import dirty_rows, judged_fit, judged_machine
from tests.support import blobs

WIDTH = 110
KERNEL = kernels.Gaussian(0.5 / WIDTH)
MEGABYTE = 2**20


def fit(model, X, y, kernel=KERNEL, given=None):
    return judged_fit(model.set_params(kernel=kernel), kernel, X, y, np.ones(len(y)), given)


def counted(model, X, y):
    """The float32 and the float64 values of a fit on one thread, as shares of the whole matrix."""
    before = values_computed()
    model.set_params(n_threads=1).fit(X, y)
    return np.subtract(values_computed(), before) / len(y) ** 2


@pytest.mark.parametrize(
    ("count", "width", "classes", "starts_in_float32"),
    [
        (float32_solves.MIN_VARIABLES, WIDTH, 2, True),
        (float32_solves.MIN_VARIABLES - 1, WIDTH, 2, False),
        (float32_solves.MIN_VARIABLES, WIDTH - 3, 2, False),
        (70, WIDTH, 7, True),
        (60, WIDTH, 6, False),
    ],
)
@pytest.mark.parametrize("kernel", [KERNEL, kernels.Linear()], ids=str)
def test_float32_solves_are_for_many_wide_rows(count, width, classes, starts_in_float32, kernel, results_of):
    found = results_of(whole, "float32_solve_for")
    assert fit(SVC(), *blobs(count, width, 3.0, classes), kernel) == "optimal" and any(found) == starts_in_float32


@pytest.mark.parametrize(("classes", "starts_in_float32"), [(7, True), (6, False)])
@pytest.mark.parametrize("C", [1, 1e4])
def test_many_pairs_start_in_float32_on_narrow_rows_too_and_share_nothing(classes, starts_in_float32, C, results_of):
    found, plans = results_of(whole, "float32_solve_for"), results_of(whole, "plan_store")
    assert fit(SVC(C=C), *blobs(140 * classes, 4, 1.5, classes), kernels.Gaussian(0.3)) == "optimal"
    assert any(found) == starts_in_float32 and not any(plan.shelves for plan in plans)


@pytest.mark.parametrize(("width", "has_shelves"), [(14, True), (12, False)])
def test_only_values_that_cost_more_than_reading_them_are_shelved(width, has_shelves, results_of):
    plans, (X, y) = results_of(whole, "plan_store"), blobs(300, width, 1.0, 3)
    assert fit(SVC(), X, y) == "optimal" and bool(plans[0].shelves) == has_shelves
    assert (costs.value_work(width, is_float32=False) >= store.MIN_SHELVED_WORK) == has_shelves


@pytest.mark.parametrize("instructions", usable_instruction_sets())
@pytest.mark.parametrize("kernel", [KERNEL, kernels.Linear(), kernels.Laplacian(1 / WIDTH)], ids=str)
def test_many_classes_compute_each_value_about_once(kernel, instructions, use_instructions):
    """Half the matrix is its distinct values. The pilots compute theirs from both sides."""
    use_instructions(instructions)
    X, y = blobs(1500, WIDTH, 0.1, 15)
    model = SVC(kernel=kernel, C=0.01 if kernel == kernels.Linear() else 1, decision_function_shape="ovo")
    in_float32, in_float64 = counted(model, X, y)
    assert 0.5 <= in_float32 + in_float64 < 0.58
    assert (in_float32 if isinstance(kernel, kernels.Laplacian) else in_float64) == 0
    theirs = svm.SVC(kernel="precomputed", C=model.C, tol=1e-6, decision_function_shape="ovo").fit(kernel(X), y)
    assert_allclose(model.decision_function(X[:50]), theirs.decision_function(kernel(X[:50], X)), atol=5e-3)


@pytest.mark.parametrize(("shift", "needs_most_rows"), [(1.0, True), (60.0, False)])
def test_pilots_tell_whether_pairs_compute_all_their_values(shift, needs_most_rows, spy):
    calls, (X, y) = spy(Problems, "solve_some"), blobs(1500, WIDTH, shift, 5)
    kernel = kernels.Gaussian(0.5 / (WIDTH + 10 * shift**2))
    assert fit(SVC(C=10), X, y, kernel) == "optimal"
    assert [rule.needs_most_rows for *_, rule in calls[:2]] == [False, needs_most_rows]
    assert (counted(SVC(C=10, kernel=kernel), X, y).sum() < 0.3) != needs_most_rows


def test_the_twins_of_a_regression_share_their_values():
    X, y = blobs(700, WIDTH)[0], np.random.default_rng(0).normal(size=700)
    model = SVR(kernel=KERNEL, epsilon=0.01)
    assert counted(model, X, y)[0] <= 1
    assert judged_machine(model, KERNEL, X, y, np.ones(700)) == "optimal" and len(model.support_) > 650


@pytest.mark.parametrize(("cache_size", "shelves"), [(200, 7), (0.9, 7), (0.75, 4), (0.3, 0)])
def test_shelves_and_rooms_keep_to_cache_size(cache_size, shelves, results_of):
    plans, (X, y) = results_of(whole, "plan_store"), blobs(140 * 7, WIDTH, 2.0, 7)
    kernel = kernels.Gaussian(0.5 / (WIDTH + 40))
    model = SVC(C=10, cache_size=cache_size, decision_function_shape="ovo", n_threads=8)
    assert fit(model, X, y, kernel) == "optimal"
    plan = plans[0]
    line = 140 if shelves == 7 else 280
    assert len(plan.shelves.sizes) == shelves
    assert 4 * (shelves * 140**2 + plan.lanes * min(plan.most_rows, 280) * line) <= cache_size * MEGABYTE
    theirs = svm.SVC(C=10, gamma=kernel.gamma, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    assert_allclose(model.decision_function(X), theirs.decision_function(X), atol=5e-3)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("model", [SVC(C=10), NuSVC()], ids=str)
@pytest.mark.parametrize("dirt", ["clean", "far row", "many codes", "heavy tails"])
def test_shelves_of_sparse_and_dirty_rows(dirt, model):
    X, y, _ = dirty_rows(dirt, 7 * 140, 500, np.random.default_rng(0), classes=7, density=0.2)
    assert fit(model, X, y, given=sp.csr_array(X)) == "optimal"


def test_classes_of_unlike_sizes_with_probabilities():
    """The folds leave rows out, so their shelves hold other rows than the model's."""
    X, _ = blobs(900, WIDTH)
    y = np.searchsorted([3, 20, 37, 101, 330], np.arange(900), "right")
    X[np.arange(900), y] += 4
    ours = SVC(probability=True, random_state=0, class_weight="balanced", decision_function_shape="ovo").fit(X, y)
    theirs = svm.SVC(class_weight="balanced", tol=1e-6, decision_function_shape="ovo").fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)
    assert np.mean(ours.predict_proba(X).argmax(axis=1) == y) > 0.9


@pytest.mark.parametrize("longest_call", [costs.LONGEST_CALL, 1e5], ids=["in one call", "paused"])
@pytest.mark.parametrize("cache_size", [200, 0.9])
@pytest.mark.parametrize("density", [1.0, 0.2])
def test_no_result_depends_on_the_threads(longest_call, cache_size, density, monkeypatch):
    monkeypatch.setattr(costs, "LONGEST_CALL", longest_call)
    X, y, _ = dirty_rows("clean", 7 * 140, 500, np.random.default_rng(0), 6.0, 7, density)
    one, *others = (SVC(n_threads=threads, cache_size=cache_size).fit(X, y) for threads in (1, 2, 5))
    for other in others:
        assert_array_equal(one.dual_coef_, other.dual_coef_)
        assert_array_equal(one.duality_gap_, other.duality_gap_)


@pytest.fixture
def pauses(monkeypatch):
    """Makes calls short, and counts the problems that are paused at the end of each."""
    solve_some, counts = Problems.solve_some, []

    def counting(problems, *arguments):
        left = solve_some(problems, *arguments)
        counts.append(np.count_nonzero(problems.state.stages == Stage.PAUSED))
        return left

    monkeypatch.setattr(costs, "LONGEST_CALL", 1e6)
    monkeypatch.setattr(Problems, "solve_some", counting)
    return counts


@pytest.mark.parametrize("model", [SVC(C=10), NuSVC(nu=0.3)], ids=str)
def test_a_paused_problem_keeps_its_values(model, pauses, spy):
    turns, (X, y) = spy(Decomposition, "_turn"), blobs(1200, 400, 3.0)
    kernel = kernels.Gaussian(1 / 400)
    assert counted(model.set_params(kernel=kernel), X, y)[0] <= 1 and sum(pauses) > 5
    assert fit(model, X, y, kernel) == "optimal" and not turns


def test_a_paused_problem_hears_max_time(pauses, ticking_clock):
    ticking_clock(1.0)
    model, (X, y) = SVC(C=10, max_time=12), blobs(1200, 400, 3.0)
    assert fit(model, X, y, kernels.Gaussian(1 / 400)) == "unfinished" and 0 < sum(pauses) < 10
    assert model.duality_gap_[0] < 1 and model.n_iter_[0] > 0


def test_a_paused_problem_hears_ctrl_c_and_frees_its_values(pauses, monkeypatch, spy):
    closed, solve_some = spy(Problems, "close"), Problems.solve_some

    def interrupted(*arguments):
        if sum(pauses) == 2:
            raise KeyboardInterrupt
        return solve_some(*arguments)

    monkeypatch.setattr(Problems, "solve_some", interrupted)
    with pytest.raises(KeyboardInterrupt):
        SVC(C=10).fit(*blobs(1200, 400, 3.0))
    assert len(closed) == 1


def test_a_problem_whose_steps_cost_far_more_than_its_values_is_given_up(pauses, spy):
    others, (X, y) = spy(dispatch, "solve_one"), blobs(600, 3)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(600, WIDTH)) / 30])
    assert fit(SVC(C=1000), X, y, kernels.Gaussian(0.03)) == "optimal" and others and pauses


@pytest.mark.parametrize(
    ("room", "shift", "expected"),
    [(0.6, 8.0, "whole"), (0.6, 1.0, "whole, then blocks"), (0.99 * whole.LEAST_KEPT_SHARE, 8.0, "blocks")],
)
def test_wide_rows_go_to_blocks_only_for_lack_of_room(room, shift, expected, spy):
    runs, turns = spy(whole, "_run"), spy(Decomposition, "_turn")
    assert fit(SVC(cache_size=room * 4 * 1000**2 / MEGABYTE), *blobs(1000, WIDTH, shift)) == "optimal"
    assert ", then ".join(["whole"] * bool(runs) + ["blocks"] * bool(turns)) == expected


@pytest.mark.parametrize("share", [1.01, 0.99])
def test_a_kernel_with_no_float32_form_needs_more_room(share, monkeypatch, results_of):
    monkeypatch.setattr(whole, "SMALL", 500)
    monkeypatch.setattr(whole, "SMALL_IF_EXPENSIVE", 500)
    answers = results_of(whole, "_has_room")
    X, y = blobs(1000, WIDTH, 8.0)
    model = SVC(cache_size=share * whole.LEAST_FLOAT64_SHARE * 8 * 1000**2 / MEGABYTE)
    assert fit(model, np.abs(X), y, kernels.ChiSquared(0.01)) == "optimal"
    assert answers[0].tolist() == [share > 1]


@pytest.mark.parametrize(("C", "is_kept"), [(100, True), (0.01, False)])
def test_a_large_problem_whose_variables_go_to_their_caps_is_soon_left_to_blocks(C, is_kept, monkeypatch, spy):
    monkeypatch.setattr(whole, "SMALL_IF_EXPENSIVE", 1000)
    calls, turns = spy(Problems, "solve_some"), spy(Decomposition, "_turn")
    assert fit(SVC(C=C), *blobs(1200, 400, 1.0), kernels.Gaussian(1 / 400)) == "optimal"
    assert bool(turns) != is_kept and (calls[0][0].state.stages[0] == Stage.GIVEN_UP) != is_kept


@pytest.mark.parametrize(
    "model", [SVC(C=0.001, tol=1e-9), SVC(C=0.01, tol=1e-7, kernel="linear"), SVC(C=np.inf), NuSVC(nu=0.02)], ids=str
)
def test_float32_takes_few_steps_where_a_bias_is_far_from_the_first_gradient(model, monkeypatch):
    X, y = blobs(700, WIDTH, 3.0, 7)
    X, y = X[y <= np.arange(700) % 11] / 10, y[y <= np.arange(700) % 11]  # classes of unlike sizes
    steps = model.fit(X, y).n_iter_.sum()
    monkeypatch.setattr(whole, "float32_solve_for", lambda *_: None)
    assert model.fit_status_ == 0 and steps < 3 * model.fit(X, y).n_iter_.sum()


@pytest.mark.parametrize(("offset", "starts_in_float32"), [(1, True), (1000, False)])
def test_float32_is_not_for_images_that_it_cannot_tell_apart(offset, starts_in_float32, results_of):
    found, (X, y) = results_of(whole, "float32_solve_for"), blobs(400, WIDTH, 3.0)
    SVC(kernel="poly", degree=2, gamma=1 / WIDTH, C=0.1).fit(X + offset, y)
    assert any(found) == starts_in_float32


@pytest.mark.parametrize(("limit", "takes_blocks"), [(200, False), (199, True)])
def test_a_search_keeps_the_values_that_it_looks_up_for_larger_problems(limit, takes_blocks, monkeypatch, spy):
    monkeypatch.setattr(whole, "SMALL", 100)
    monkeypatch.setattr(whole, "SMALL_IF_EXPENSIVE", limit)
    monkeypatch.setattr(whole, "TRIAL_SIZE", 0)
    others, (X, y) = spy(dispatch, "solve_one"), blobs(250, 200, 3.0)
    grid = {"C": [1, 10]}
    ours = GridSearchCV(SVC(), grid, refit=False).fit(X, y)
    assert bool(others) == takes_blocks and all(matrix.is_looked_up for matrix, *_ in others)
    theirs = model_selection.GridSearchCV(svm.SVC(), grid, refit=False).fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=0.005)


def test_a_weighted_search_of_a_pipeline_on_wide_dirty_rows_scores_as_scikit_learns():
    X, y, weights = dirty_rows("duplicated", 420, WIDTH, np.random.default_rng(0), 3.0, 7)
    weights, grid = weights + np.arange(420) % 3, {"svc__C": [0.1, 10]}
    ours, theirs = (
        search(make_pipeline(StandardScaler(), model), grid, cv=3).fit(X, y, svc__sample_weight=weights)
        for search, model in ((GridSearchCV, SVC()), (model_selection.GridSearchCV, svm.SVC(tol=1e-6)))
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=0.005)
    for each in (ours, theirs):
        each.best_estimator_.set_params(svc__decision_function_shape="ovo")
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)


def test_large_pairs_are_solved_whole_and_apart_from_small_ones(spy):
    X, _ = blobs(whole.SMALL_IF_EXPENSIVE + 200, WIDTH)
    y = np.searchsorted([100, 200], np.arange(len(X)), "right")
    X[np.arange(len(X)), y] += 7
    solves, turns = spy(whole, "_solve"), spy(Decomposition, "_turn")
    assert fit(SVC(), X, y) == "optimal" and not turns
    assert [len(chosen) for _, _, chosen, *_ in solves] == [1, 2]


@pytest.mark.parametrize(("count", "is_float64_made"), [(1200, False), (1100, True)])
def test_many_wide_rows_that_float32_proves_are_never_prepared_in_float64(count, is_float64_made, results_of):
    made = results_of(RowTransform, "rows")
    SVC(kernel=KERNEL).fit(*blobs(count, WIDTH, 6.0))
    assert any(not rows.data.is_float32 for rows in made) == is_float64_made


@pytest.mark.parametrize(("shift", "takes_all"), [(6.0, False), (0.5, True)])
def test_float64_takes_up_only_the_variables_in_doubt_unless_those_are_most(shift, takes_all, spy):
    runs = spy(whole, "_run")
    assert fit(SVC(C=10, tol=1e-8), *blobs(600, WIDTH, shift)) == "optimal"
    first, second = (batch.sizes[0] for _, batch, *_ in runs[:2])
    assert first == 600 and (second == 600) == takes_all


def test_float64_takes_in_the_variables_that_a_poor_float32_solve_left_out(monkeypatch, spy):
    monkeypatch.setattr(whole, "_FLOAT32_TOL", 1.5e8)
    monkeypatch.setattr(float32_solves, "_CLEARANCE", -0.5)
    runs, turns = spy(whole, "_run"), spy(Decomposition, "_turn")
    assert fit(SVC(C=10, tol=1e-8), *blobs(600, WIDTH, 3.0)) == "optimal" and len(runs) > 2 and not turns


@pytest.mark.parametrize("steps", [1, 30, 300])
@pytest.mark.parametrize("dirt", ["clean", "far row"])
def test_a_cut_float32_solve_has_a_true_gap(steps, dirt):
    model, (X, y, _) = SVC(C=10, max_iter=steps), dirty_rows(dirt, 600, WIDTH, np.random.default_rng(0), 3.0)
    assert fit(model, X, y) == "unfinished" and model.n_iter_[0] <= steps and model.duality_gap_[0] <= 1


@pytest.mark.parametrize("width", [200, 20_000])
def test_a_regression_that_is_far_from_its_caps_is_finished_by_a_tighter_run(width, spy):
    """Its gap is C times its violation over a tiny objective."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(20, width)), random.normal(size=20)
    others = spy(dispatch, "solve_one")
    model = SVR(kernel="linear").fit(X, y)
    assert not others and model.fit_status_ == 0 and np.abs(model.predict(X) - y).max() <= model.epsilon + 1e-3
