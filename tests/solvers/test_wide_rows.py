"""Problems on wide rows: solved roughly in float32, with shared squares, and finished in float64."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm

from hullgap import SVC, NuSVC, costs, kernels
from hullgap.solvers.dual import float32_solves, whole
from hullgap.solvers.dual.blocks.driver import Decomposition
from tests.judging import dirty_rows, judged_fit
from tests.support import blobs

WIDTH = 110
KERNEL = kernels.Gaussian(0.5 / WIDTH)


def fit(model, X, y, kernel=KERNEL, given=None):
    return judged_fit(model.set_params(kernel=kernel), kernel, X, y, np.ones(len(y)), given)


@pytest.mark.parametrize(
    ("count", "width", "starts_in_float32"),
    [
        (float32_solves.MIN_VARIABLES, WIDTH, True),
        (float32_solves.MIN_VARIABLES - 1, WIDTH, False),
        (float32_solves.MIN_VARIABLES, WIDTH - 3, False),
    ],
)
def test_float32_solves_are_for_many_wide_rows(count, width, starts_in_float32, results_of):
    found = results_of(whole, "float32_solve_for")
    assert fit(SVC(), *blobs(count, width, 3.0)) == "optimal" and any(found) == starts_in_float32


@pytest.mark.parametrize(("classes", "starts_in_float32"), [(7, True), (6, False)])
@pytest.mark.parametrize("C", [1, 1e4])
def test_many_pairs_start_in_float32_on_narrow_rows_too_and_share_nothing(classes, starts_in_float32, C, results_of):
    found, shared = results_of(whole, "float32_solve_for"), results_of(whole, "squares_for")
    assert fit(SVC(C=C), *blobs(140 * classes, 4, 1.5, classes), kernels.Gaussian(0.3)) == "optimal"
    assert any(found) == starts_in_float32 and not shared


@pytest.mark.parametrize(
    ("count", "takes_blocks"), [(whole.SMALL_IF_EXPENSIVE, False), (whole.SMALL_IF_EXPENSIVE + 1, True)]
)
def test_larger_problems_are_solved_whole_if_their_rows_are_wide(count, takes_blocks, spy):
    turns = spy(Decomposition, "_turn")
    assert fit(SVC(), *blobs(count, WIDTH, 5.0)) == "optimal" and bool(turns) == takes_blocks


@pytest.mark.parametrize(
    ("classes", "shift", "cache_size", "is_shared"),
    [(7, 2.0, 200, True), (6, 2.0, 200, False), (7, 60.0, 200, False), (7, 2.0, 0.7, True)],
    ids=["21 pairs", "15 pairs", "few support vectors", "room for some"],
)
def test_pairs_share_the_squares_of_their_classes(classes, shift, cache_size, is_shared, results_of):
    found, (X, y) = results_of(whole, "squares_for"), blobs(140 * classes, WIDTH, shift, classes)
    kernel = kernels.Gaussian(0.5 / (WIDTH + 10 * shift**2))
    model = SVC(C=10, cache_size=cache_size, decision_function_shape="ovo")
    assert fit(model, X, y, kernel) == "optimal" and any(found) == is_shared
    assert all(squares._values.nbytes <= cache_size * 2**19 for squares in found if squares)
    theirs = svm.SVC(C=10, gamma=kernel.gamma, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    assert_allclose(model.decision_function(X), theirs.decision_function(X), atol=5e-3)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("model", [SVC(C=10), NuSVC()], ids=str)
@pytest.mark.parametrize("dirt", ["clean", "far row", "many codes", "heavy tails"])
def test_shared_squares_of_sparse_and_dirty_rows(dirt, model):
    X, y, _ = dirty_rows(dirt, 7 * 140, 500, np.random.default_rng(0), classes=7, density=0.2)
    assert fit(model, X, y, given=sp.csr_array(X)) == "optimal"


def test_no_result_depends_on_the_threads():
    X, y = blobs(7 * 140, WIDTH, 2.0, 7)
    one, two = (SVC(n_threads=threads).fit(X, y) for threads in (1, 2))
    assert_array_equal(one.dual_coef_, two.dual_coef_)


def test_float64_takes_in_the_variables_that_a_poor_float32_solve_left_out(monkeypatch):
    monkeypatch.setattr(float32_solves, "_ROUGH_TOL", 1.5)
    monkeypatch.setattr(float32_solves, "_CLEARANCE", -0.5)
    assert fit(SVC(C=10, tol=1e-8), *blobs(600, WIDTH, 3.0)) == "optimal"


def test_a_float32_solve_that_runs_out_of_work_hands_over(monkeypatch, spy):
    monkeypatch.setattr(costs, "LONGEST_CALL", 1e5)
    turns = spy(Decomposition, "_turn")
    assert fit(SVC(C=10), *blobs(3000, WIDTH, 3.0)) == "optimal" and turns


@pytest.mark.parametrize("steps", [1, 30, 300])
def test_a_cut_float32_solve_has_a_true_gap(steps):
    model = SVC(C=10, max_iter=steps)
    assert fit(model, *blobs(600, WIDTH, 3.0)) == "unfinished" and model.n_iter_[0] <= steps
