"""The linear machines' methods for few rows: bases of wide rows, Newton on the free rows, and interior points."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone

from hullgap import LinearSVC, LinearSVR
from hullgap.solvers.primal.linear import newton, reduction, schedule
from hullgap.solvers.primal.linear.schedule import LinearMethod
from tests.linear_judging import PROBLEMS, forcing, judged, least_objective, objective_of, rows_for

SQUARED_PENALTY = [name for name in PROBLEMS if not name.startswith("l1")]
ABSOLUTE_PENALTY = [name for name in PROBLEMS if name.startswith("l1")]


def judged_within_rounding(model, X, y, weights):
    """On large columns, C times the rounding of the judge's own scores is a visible share of a tiny objective."""
    coef = np.abs(np.atleast_2d(clone(model).fit(X, y, weights).coef_)).sum(axis=0)
    rounding = np.finfo(float).eps * model.C * weights @ (np.abs(X) @ coef)
    return judged(model, X, y, weights, least_objective(model, X, y, weights) + rounding)


@pytest.mark.parametrize("dirt", ["clean", "duplicated", "weighted"])
@pytest.mark.parametrize("problem", SQUARED_PENALTY)
def test_few_wide_rows_are_solved_in_a_quick_basis(problem, dirt, spy):
    quick, exact = spy(schedule, "QuickBasis"), spy(schedule, "ExactBasis")
    model = clone(PROBLEMS[problem])
    assert judged(model, *rows_for(problem, dirt, 16, 50)) and quick and not exact
    assert model.duality_gap_[0] <= model.tol**2


@pytest.mark.parametrize("extra", [0, 1])
def test_policy_a_quick_basis_is_for_few_dense_rows(extra, spy):
    X, y, _ = rows_for("hinge", "clean", reduction.MAX_QUICK_BASIS_ROWS + extra, 900)
    quick = spy(schedule, "QuickBasis")
    of_sparse = LinearSVC().fit(sp.csr_array(X), y)
    assert not quick
    assert_allclose(LinearSVC().fit(X, y).coef_, of_sparse.coef_, atol=1e-3)
    assert bool(quick) != bool(extra)


@pytest.mark.parametrize("problem", ["hinge", "squared hinge", "tube"])
def test_a_column_that_blurs_the_inner_products_leads_to_the_exact_basis(problem, spy):
    X, y, weights = rows_for(problem, "clean", 16, 50)
    X[:, 1] *= 1e8
    exact = spy(schedule, "ExactBasis")
    model = clone(PROBLEMS[problem]).fit(X, y)
    without = clone(model).fit(np.delete(X, 1, axis=1), y)
    assert exact and model.fit_status_ == 0
    assert objective_of(model, X, y, weights) <= objective_of(without, np.delete(X, 1, axis=1), y, weights)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("value", [0.0, 1e-200, 2.0])
def test_wide_rows_that_are_all_the_same_have_a_basis(value, fit_intercept):
    X, y = np.full((6, 30), value), np.array([0, 1, 1, 1, 1, 0])
    assert judged(LinearSVC(fit_intercept=fit_intercept), X, y, np.ones(6))


def test_a_warm_start_carries_into_the_basis():
    X, y, _ = rows_for("hinge", "clean", 40, 300)
    model = LinearSVC(warm_start=True, C=0.01).fit(X, y)
    assert_allclose(model.set_params(C=0.02).fit(X, y).coef_, LinearSVC(C=0.02).fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LinearSVR(), LinearSVR(epsilon=0.2)], ids=str)
def test_sweeps_on_dense_rows_end_on_the_exact_face(model, seed, spy):
    """Sparse rows have the same sweeps without Newton's method on the free rows."""
    data = rows_for("tube" if isinstance(model, LinearSVR) else "hinge", "weighted", 80, 6, seed)
    steps = spy(newton.Newton, "descend")
    model = clone(model)
    assert judged(model, *data) and model.duality_gap_[0] < 1e-12 and not steps
    with forcing(LinearMethod.COORDINATES):
        plain = clone(model).set_params(tol=1e-10, max_iter=10**6).fit(sp.csr_array(data[0]), *data[1:])
    assert model.n_iter_ < plain.n_iter_


@pytest.mark.parametrize(("max_iter", "sweeps"), [(500, False), (1000, True)])
def test_cheap_sweeps_take_no_steps_that_newtons_method_may_need(max_iter, sweeps, spy):
    descents = spy(schedule, "descend_by_coordinates")
    assert judged(LinearSVR(max_iter=max_iter), *rows_for("tube", "clean")) and bool(descents) == sweeps


def test_newtons_method_finishes_what_cheap_sweeps_cannot(spy):
    X, y, weights = rows_for("tube", "clean")
    steps = spy(newton.Newton, "descend")
    assert judged(LinearSVR(), sp.csr_array(X * [1, 100, 1, 1] + 30), y, weights) and steps


@pytest.mark.parametrize("scales", [(0, 0), (-2, 4)], ids=["scaled", "unscaled"])
@pytest.mark.parametrize("C", [0.003, 1, 100])
@pytest.mark.parametrize("problem", ABSOLUTE_PENALTY)
def test_the_1_norm_on_few_rows_goes_by_interior_points_and_has_exact_zeros(problem, C, scales, spy):
    X, y, weights = rows_for(problem, "weighted", 30, 200)
    X = (X + scales[1]) * 10 ** np.random.default_rng(0).uniform(*scales, 200)
    interior, steps = spy(schedule, "solve_by_interior_points"), spy(newton.Newton, "descend")
    model = clone(PROBLEMS[problem]).set_params(C=C)
    assert judged_within_rounding(model, X, y, weights) and interior
    assert not steps or (problem == "l1, hinge" and any(scales))  # Newton's method finishes what rounding stops
    assert np.count_nonzero(model.coef_) <= len(y)


@pytest.mark.parametrize(("count", "is_interior"), [(83, True), (84, False)])
def test_policy_the_1_norm_on_many_rows_goes_by_newtons_method(count, is_interior, spy):
    interior = spy(schedule, "solve_by_interior_points")
    assert judged(LinearSVC(penalty="l1"), *rows_for("hinge", "clean", count, 20)) and bool(interior) == is_interior


@pytest.mark.parametrize("steps", [1, 3, 6])
@pytest.mark.parametrize("problem", ABSOLUTE_PENALTY)
def test_cut_interior_points_have_a_true_gap(problem, steps):
    model = clone(PROBLEMS[problem]).set_params(max_iter=steps, tol=1e-12)
    assert not judged(model, *rows_for(problem, "weighted", 30, 200)) and model.n_iter_ == steps


@pytest.mark.filterwarnings("ignore:The intercept", "ignore:The model has learned little")
@pytest.mark.parametrize("seed", range(35))
def test_random_wide_fits_reach_the_optimum(seed):
    random, problem = np.random.default_rng(seed), list(PROBLEMS)[seed % len(PROBLEMS)]
    dirt = random.choice(["clean", "code", "duplicated", "weighted"])
    X, y, weights = rows_for(problem, dirt, random.choice([6, 25]), random.choice([30, 140]), seed)
    X = (X + random.choice([0, 50])) * 10.0 ** random.integers(-2, 3, X.shape[1])
    options = {"C": 10 ** random.uniform(-2, 2), "fit_intercept": random.random() < 0.8}
    assert judged_within_rounding(clone(PROBLEMS[problem]).set_params(**options), X, y, weights)


@pytest.mark.parametrize(
    ("loss", "C", "scale"), [("hinge", 1e-5, 1), ("squared_hinge", 1e-9, 1), ("squared_hinge", 1, 1e-9)]
)
def test_an_optimum_of_zero_has_no_residue(loss, C, scale):
    X = scale * np.random.default_rng(0).normal(size=(40, 200))
    assert not LinearSVC(penalty="l1", loss=loss, C=C).fit(X, np.arange(40) % 2).coef_.any()


@pytest.mark.parametrize("width", [10, 500])
def test_a_high_cap_leaves_no_row_inside_the_margin_by_rounding(width):
    X, y = 1e4 * np.random.default_rng(0).normal(size=(8, width)), np.arange(8) % 2
    model = LinearSVC(loss="hinge", C=1e5, tol=1e-8).fit(X, y)
    scores = [sum(map(Fraction.__mul__, map(Fraction, row), map(Fraction, model.coef_[0]))) for row in X]
    assert model.fit_status_ == 0
    assert (
        min(
            (score + Fraction(model.intercept_[0])) * (2 * int(label) - 1)
            for score, label in zip(scores, y, strict=True)
        )
        >= 1
    )
