"""The bounds on a gradient that is summed from kept float32 values, against the kernel's formula in float64."""

from contextlib import closing

import numpy as np
import pytest
import scipy.sparse as sp

from hullgap import SVC, kernels
from hullgap.arrays import as_matrix
from hullgap.matrices.formula import cpu_matrix
from hullgap.native.library import usable_instruction_sets
from hullgap.native.smo import NO_LIMIT, StopRule
from hullgap.native.variables import Variables
from hullgap.native.whole import Float32Solve, Problems, Stage, State, StorePlan
from hullgap.solvers.dual import whole
from hullgap.solvers.dual.problem import Problem
from tests.judging import judged_fit, kernel_values

COUNT = 150
ALWAYS, NEVER = 0.0, 1e300  # harmless errors, under which the tangent is used or not


def strained(kind, width, random):
    """Rows, and a gamma under which a typical kernel value is about 0.1."""
    X = random.normal(size=(COUNT, width))
    if kind == "offsets":
        X += 10.0 ** random.integers(0, 7, width)
    elif kind == "one far cell":
        X[7, 3] = 9999
    elif kind == "one long row":
        X[7] *= 4
    elif kind == "parallel":  # no product cancels another, and all round alike
        X = np.outer(random.normal(size=COUNT), np.ones(width))
    elif kind == "first columns":  # whose products are rounded most often
        X[:, :2] *= width
    elif kind == "near copies":
        X = X[np.arange(COUNT) % 3] + 1e-3 * X
    elif kind == "sparse":
        X *= random.random(X.shape) < 0.15
    elif kind == "pixels":
        X = np.round(255 * random.random(X.shape) ** 3) / 255
    return X, 1 / np.median(np.square(X - np.median(X, axis=0)).sum(axis=1) + 0.1)


def summed(matrix, dual, harmless_error):
    """The gradient of these variables, and its bound."""
    count = len(dual)
    variables = Variables(np.arange(count), np.zeros(count), -np.abs(dual) - 1, np.abs(dual) + 1, np.zeros(count, int))
    batch, first = Problem(variables, np.array([dual.sum()])).as_batch(), np.zeros(1, np.int64)
    state, plan = State.starting_at(dual.copy(), first.copy()), StorePlan(first, NO_LIMIT, False, None, 1, 1)
    solver = Float32Solve(matrix.smo(float32=True), matrix.float32_bounds, harmless_error)
    with closing(Problems(solver, batch.checked, state, plan)) as problems:
        problems.solve_some(first, StopRule(0.0, max_steps=0))
    assert state.stages[0] == Stage.SOLVED
    return state.gradient, state.error


KINDS = [
    "plain",
    "offsets",
    "one far cell",
    "one long row",
    "parallel",
    "first columns",
    "near copies",
    "sparse",
    "pixels",
]


@pytest.mark.parametrize("instructions", usable_instruction_sets())
@pytest.mark.parametrize("harmless_error", [ALWAYS, NEVER], ids=["tangent", "plain"])
@pytest.mark.parametrize("width", [90, 333])
@pytest.mark.parametrize("kind", KINDS)
def test_no_gradient_is_off_by_more_than_its_bound(kind, width, harmless_error, instructions, use_instructions):
    use_instructions(instructions)
    random = np.random.default_rng(width)
    X, gamma = strained(kind, width, random)
    for kernel in (kernels.Gaussian(gamma * factor) for factor in (1e-3, 0.1, 1, 8)):
        matrix = cpu_matrix(kernel, as_matrix(sp.csr_array(X) if kind == "sparse" else X))
        if matrix.float32_bounds is None:
            continue
        values = kernel_values(kernel, X, X) - matrix.constant_shift
        misses = np.array([-summed(matrix, one, NEVER)[0] for one in np.eye(COUNT)[::5]]) - values[::5]
        against_one_row = np.zeros(COUNT)
        against_one_row[::5] = np.sign(misses[:, 1])  # so that all its errors add up
        signs = random.choice([-1.0, 1.0], COUNT)
        for dual in (signs, 1e6 * signs * random.random(COUNT) ** 8, np.ones(COUNT), np.eye(COUNT)[7], against_one_row):
            gradient, bound = summed(matrix, dual, harmless_error)
            own_rounding = 1e-15 * np.abs(dual).sum()
            assert (np.abs(gradient + values @ dual) <= bound + own_rounding).all()
            assert np.isfinite(bound).sum() >= COUNT - 1


@pytest.mark.parametrize("instructions", usable_instruction_sets())
def test_the_exponential_and_the_logarithm_keep_to_their_share_of_the_bound(instructions, use_instructions):
    """These rows are exact in float32, as are their exponents, which run through every part of the series' range."""
    use_instructions(instructions)
    X = np.ones((2001, 100))
    X[:, 0] = np.arange(-1000, 1001) / 256
    kernel = kernels.Gaussian(np.log(2) / 2)
    matrix, values = cpu_matrix(kernel, X), kernel_values(kernel, X, X[::200])
    assert not (matrix.rows(float32=True).data.values * 256 % 1).any()
    singles = np.eye(len(X))[::200]
    stored = np.array([-summed(matrix, one, NEVER)[0] for one in singles]).T
    assert np.abs(stored / values - 1).max() < 7 * 2.0**-24

    # With two terms, t is their mean. The values' own errors are known, so what is left is that of the remainder.
    gradient = summed(matrix, singles[0] - singles[7], ALWAYS)[0]
    typical = stored[:, [0, 7]].mean(axis=1, keepdims=True)
    ratios = stored[:, [0, 7]] / typical
    sizes = (typical * (np.abs(ratios - 1) + ratios - 1 - np.log(ratios))).sum(axis=1)
    assert (np.abs(gradient + values[:, 0] - values[:, 7]) <= 20 * 2.0**-24 * sizes + 1e-12).all()


@pytest.mark.parametrize(("kind", "gain"), [("plain", 4), ("one far cell", 1)])
def test_the_tangent_tightens_the_bound_unless_a_value_may_underflow(kind, gain):
    random = np.random.default_rng(0)
    X, gamma = strained(kind, 333, random)
    matrix, dual = cpu_matrix(kernels.Gaussian(gamma), X), random.choice([-1.0, 1.0], COUNT)
    tangent, plain = (np.median(summed(matrix, dual, harmless)[1]) for harmless in (ALWAYS, NEVER))
    assert plain > gain * tangent if gain > 1 else plain == tangent


@pytest.mark.parametrize("kernel", [kernels.Linear(), kernels.Polynomial(3, gamma=0.003)], ids=str)
@pytest.mark.parametrize("kind", ["plain", "parallel", "first columns", "sparse"])
def test_other_kernels_have_bounds_too_and_the_linear_one_needs_none(kernel, kind):
    random = np.random.default_rng(0)
    X, gamma = strained(kind, 333, random)
    X *= np.sqrt(333 * gamma)
    matrix, dual = cpu_matrix(kernel, as_matrix(sp.csr_array(X) if kind == "sparse" else X)), random.normal(size=COUNT)
    is_linear = kernel == kernels.Linear()
    values = kernel(X - matrix.centre if is_linear else X)
    gradient, bound = summed(matrix, dual, ALWAYS)
    assert (np.abs(gradient + values @ dual) <= bound + 1e-13 * np.abs(values) @ np.abs(dual)).all()
    assert bound.any() != is_linear


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("C", [0.1, 10, 1e6])
@pytest.mark.parametrize("kind", KINDS)
def test_fits_on_strained_rows_never_understate_their_gap(kind, C):
    random = np.random.default_rng(1)
    X, gamma = strained(kind, 333, random)
    y, kernel = np.arange(COUNT) % 7, kernels.Gaussian(gamma)
    assert judged_fit(SVC(kernel=kernel, C=C), kernel, X, y, np.ones(COUNT)) == "optimal"


def test_the_judge_catches_a_bound_of_zero(monkeypatch):
    X, gamma = strained("plain", 333, np.random.default_rng(1))
    conclude, kernel = whole._conclude, kernels.Gaussian(gamma)

    def trusting(matrix, batch, chosen, state, *rest):
        state.gradient[state.dual != 0] = state.error[:] = 0.0
        return conclude(matrix, batch, chosen, state, *rest)

    monkeypatch.setattr(whole, "_conclude", trusting)
    with pytest.raises(AssertionError):
        judged_fit(SVC(kernel=kernel, C=10), kernel, X, np.arange(COUNT) % 7, np.ones(COUNT))
