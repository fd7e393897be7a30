"""The one programme, posed as regression and as one class: any totals, any unit, and variables that share a row."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import svm

from hullgap import kernels
from hullgap.kernels.dot_product import finite_features
from hullgap.matrices.formula import cpu_matrix
from hullgap.native.variables import Variables
from hullgap.results import Status
from hullgap.solvers.dual.dispatch import solve
from hullgap.solvers.dual.problem import Form, Problem
from hullgap.solvers.settings import Method, Settings
from tests.judging import ROUNDING, forcing, kernel_values
from tests.support import dense

TOL = 1e-5
NU = 0.37
EPSILON = 0.1  # of the targets' unit
SMALL_BLOCKS = 30_000  # bytes, which make blocks of 64 variables
KINDS = ("svr", "nu-svr", "one-class")
KERNELS = {
    "linear": kernels.Linear(),
    "gaussian": kernels.Gaussian(0.3),
    "flat": kernels.Gaussian(0.005),
    "quadratic": kernels.Polynomial(2, gamma=0.3, coef0=1),
}
COLUMNS = {
    "offset": lambda X: X + np.array([30, -5, 0]),
    "unscaled": lambda X: X * [30, 1, 0.01],
}
INTERIOR = (None, Method.INTERIOR_IN_FEATURES, Method.INTERIOR_IN_KERNEL)


def posed(kind, y, C=1.0, unit=1.0):
    """Return the problem. In regression each row has a variable that can rise from zero and one that can fall."""
    count, form = len(y), Form(unit=unit)
    rows, zeros, caps = np.arange(count), np.zeros(count), np.full(count, C)
    if kind == "one-class":
        return Problem(Variables(rows, zeros, zeros, caps, 0 * rows), np.array([NU * C * count]), form)
    signs, rows = np.repeat([1.0, -1.0], count), np.tile(rows, 2)
    box = np.r_[zeros, -caps], np.r_[caps, zeros]
    if kind == "svr":
        return Problem(Variables(rows, y[rows] - EPSILON * unit * signs, *box, 0 * rows), np.zeros(1), form)
    totals = NU * C * count / 2 * np.array([1.0, -1.0])
    return Problem(Variables(rows, y[rows], *box, (signs < 0).astype(np.int64)), totals, form)


class Fit(NamedTuple):
    """A model under the kernel itself, and what the solver said of it."""

    dual: np.ndarray
    scores: np.ndarray  # of each row, without an intercept
    squared_norm: float
    intercepts: np.ndarray  # one for each group
    gap: float
    status: Status


def fitted(problem, kernel, X, method=None, **options):
    matrix = cpu_matrix(kernel, X)
    if method == Method.BLOCKS:
        options["memory"] = SMALL_BLOCKS
    with forcing(method):
        solutions = solve(matrix, problem.as_batch(), Settings(**{"tol": TOL, **options}))
    dual_coef = np.bincount(problem.variables.rows, solutions.dual)
    total, X = problem.totals.sum(keepdims=True), dense(X)
    planes = matrix.planes(dual_coef[None], X, solutions.coefs, total)
    intercepts = matrix.intercepts(solutions.biases[0], planes, total)
    if planes is None:
        scores = kernel_values(kernel, X, X) @ dual_coef
        squared_norm = dual_coef @ scores
    else:
        coef = dense(planes)[0]
        scores = (X if kernel == kernels.Linear() else finite_features(kernel, X)) @ coef
        squared_norm = coef @ coef
    return Fit(solutions.dual, scores, squared_norm, intercepts, solutions.gap[0], solutions.statuses[0])


def assert_is_as_it_says(fit, problem, kernel, X, tol=TOL):
    """Recompute feasibility, the gap and the KKT violation from the kernel's own values."""
    (rows, linear, lower, upper, groups), dual = problem.variables, fit.dual
    assert (lower <= dual).all() and (dual <= upper).all()
    assert_allclose(np.bincount(groups, dual), problem.totals, atol=1e-12 * np.abs(dual).sum())

    dual_coef, values = np.bincount(rows, dual), kernel_values(kernel, X, X)
    errors = 4 * ROUNDING * (np.abs(values) @ np.abs(dual_coef))[rows]
    residual = linear - fit.scores[rows] - fit.intercepts[groups]
    primal = fit.squared_norm / 2 + fit.intercepts @ problem.totals
    primal += np.maximum(lower * residual, upper * residual).sum()
    dual_value = linear @ dual - dual_coef @ values @ dual_coef / 2
    rounding = (upper - lower) @ errors / abs(primal)
    true_gap = (primal - dual_value) / abs(primal)
    assert true_gap - rounding <= fit.gap * (1 + 1e-9) + 1e-12
    if fit.status == Status.OPTIMAL:
        assert fit.gap <= 10 * tol
        for group in range(len(problem.totals)):
            highest = (residual - errors)[(groups == group) & (dual < upper)].max()
            lowest = (residual + errors)[(groups == group) & (dual > lower)].min()
            assert highest - lowest <= 1.01 * tol * problem.form.unit


def rows_and_targets(count=80, width=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, width))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * random.normal(size=count) + 5
    X[:, 0] += 2  # with the origin amid the rows, a linear one-class objective is zero, and has no relative gap
    return X, y


def reference_scores(kind, kernel, X, y):
    """Return scikit-learn's scores, with the intercept."""
    values, options = kernel_values(kernel, X, X), {"kernel": "precomputed", "tol": 1e-7}
    if kind == "one-class":
        return svm.OneClassSVM(nu=NU, **options).fit(values).decision_function(values)
    model = svm.SVR(epsilon=EPSILON, **options) if kind == "svr" else svm.NuSVR(nu=NU, **options)
    return model.fit(values, y).predict(values)


@cache
def plain_reference(kind, kernel):
    return reference_scores(kind, KERNELS[kernel], *rows_and_targets())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("method", [None, *Method], ids=str)
def test_each_method_agrees_with_scikit_learn(method, kernel, kind):
    X, y = rows_and_targets()
    problem = posed(kind, y)
    fit = fitted(problem, KERNELS[kernel], X, method)
    assert fit.status == Status.OPTIMAL
    assert_is_as_it_says(fit, problem, KERNELS[kernel], X)
    assert_allclose(fit.scores + fit.intercepts.mean(), plain_reference(kind, kernel), atol=2e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("columns", ["offset", "unscaled"])
@pytest.mark.parametrize("method", [None, *Method], ids=str)
def test_offset_and_unscaled_columns(method, columns, kernel, kind):
    """SMO may need more steps than it is given here, and must then say how far it came."""
    X, y = rows_and_targets()
    X, problem = COLUMNS[columns](X), posed(kind, y)
    has_features = kernel in ("linear", "quadratic")
    is_direct = method in INTERIOR and (has_features or method != Method.INTERIOR_IN_FEATURES)
    fit = fitted(problem, KERNELS[kernel], X, method, tol=1e-3, **{} if is_direct else {"max_steps": 20_000})
    assert fit.status == Status.OPTIMAL or (fit.status == Status.OUT_OF_ITERATIONS and not is_direct)
    assert_is_as_it_says(fit, problem, KERNELS[kernel], X, tol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("method", [None, *Method], ids=str)
def test_the_unit_scales_the_answer(method, unit, kernel, kind):
    X, y = rows_and_targets()
    problem = posed(kind, unit * y, C=unit, unit=unit)
    fit = fitted(problem, KERNELS[kernel], X, method)
    assert fit.status == Status.OPTIMAL
    assert_is_as_it_says(fit, problem, KERNELS[kernel], X)
    assert_allclose((fit.scores + fit.intercepts.mean()) / unit, plain_reference(kind, kernel), atol=2e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["linear", "flat", "quadratic"])
@pytest.mark.parametrize("steps", [0, 3])
@pytest.mark.parametrize("method", list(Method)[:4], ids=str)
def test_a_cut_solve_has_a_true_gap(method, steps, kernel, kind):
    X, y = rows_and_targets()
    X, problem = COLUMNS["offset"](X), posed(kind, y)
    assert_is_as_it_says(fitted(problem, KERNELS[kernel], X, method, max_steps=steps), problem, KERNELS[kernel], X)


@pytest.mark.parametrize(
    ("form", "kind"),
    [("wide", "svr"), ("wide", "one-class"), *((form, kind) for form in ("sparse", "far row") for kind in KINDS)],
)
def test_other_rows_in_features(form, kind):
    X, y = rows_and_targets(*{"wide": (20, 60), "sparse": (700, 50), "far row": (80, 3)}[form])
    X = X * (X > 1) if form == "sparse" else X + 2
    if form == "far row":
        X[7, 2] = 9999
    problem, given = posed(kind, y), sp.csr_array(X) if form == "sparse" else X
    fit = fitted(problem, kernels.Linear(), given, Method.INTERIOR_IN_FEATURES)
    assert fit.status == Status.OPTIMAL
    assert_is_as_it_says(fit, problem, kernels.Linear(), X)


def test_a_tube_of_no_width_has_a_true_gap():
    """Wide rows are fitted exactly, so both variables of a row can be free and the solution is not unique."""
    X, y = rows_and_targets(20, 60)
    X, problem = X + 2, posed("nu-svr", y)
    fit = fitted(problem, kernels.Linear(), X, Method.INTERIOR_IN_FEATURES)
    assert fit.gap <= TOL
    assert_is_as_it_says(fit, problem, kernels.Linear(), X)


@pytest.mark.parametrize("kernel", ["flat", "linear"])
@pytest.mark.parametrize("method", [None, *Method], ids=str)
def test_one_class_sees_a_shift_of_the_kernel(method, kernel):
    """The matrix holds a flat Gaussian less 1, and the linear kernel about the rows' centre."""
    X, y = rows_and_targets(201)  # NU times 200 is whole, which would leave the intercept an interval
    X, problem = X + 2, posed("one-class", y)
    assert cpu_matrix(KERNELS[kernel], X).constant_shift
    fit = fitted(problem, KERNELS[kernel], X, method)
    assert fit.status == Status.OPTIMAL
    assert_is_as_it_says(fit, problem, KERNELS[kernel], X)
    assert_allclose(fit.scores + fit.intercepts, reference_scores("one-class", KERNELS[kernel], X, y), atol=2e-3)


@pytest.mark.parametrize("seed", range(40))
def test_targets_are_not_taken_for_classes(seed):
    """Columns of 1e4 make the caps as good as infinite, where a classifier would try its hard margin first."""
    X, y = rows_and_targets(60, 2, seed)
    X, problem = 1e4 * X, posed("svr", np.sign(X[:, 0]) * y)
    fit = fitted(problem, kernels.Linear(), X, tol=1e-3)
    assert fit.status == Status.OPTIMAL
    assert_is_as_it_says(fit, problem, kernels.Linear(), X, tol=1e-3)
