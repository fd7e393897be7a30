"""Every device, and every vector width that this processor runs, is held to each kernel's plain formula."""

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from hullgap import kernels
from hullgap.arrays import as_matrix
from hullgap.matrices.base import Expansion
from hullgap.matrices.devices import matrix_on
from hullgap.matrices.scoring import KernelSums
from hullgap.native.library import usable_instruction_sets
from hullgap.native.rows import MIN_COUNTED_ROWS, WIDEST_WHOLE_ROW
from hullgap.native.threads import Team
from tests.judging import kernel_values
from tests.support import KERNELS, dense, in_ball, in_domain

FORMULAS = {}


@pytest.fixture(params=[*usable_instruction_sets(), pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
        return "cuda"
    request.getfixturevalue("use_instructions")(request.param)
    return "cpu"


def rows_of(layout, count=301):
    random = np.random.default_rng(0)
    width, density = {"narrow": (3, 1), "dense": (19, 1), "sparse": (150, 0.05), "wide": (1500, 0.01)}.get(
        layout, (layout, 1)
    )
    X = in_ball(random.normal(size=(count, width)) * (random.random((count, width)) < density))
    return as_matrix(X if density == 1 else sp.csr_array(X))


def formula(kernel, X, Z=None):
    """On wide rows it takes far longer than the loops do, so every device is held to the one result."""
    key = repr(kernel), joblib.hash((X, Z))
    if key not in FORMULAS:
        FORMULAS[key] = kernel(X, Z)
    return FORMULAS[key]


def balanced(*shape):
    """Frames may drop what weights that sum to zero cannot see."""
    values = np.random.default_rng(1).normal(size=shape)
    return values - values.mean(axis=-1, keepdims=True)


CASES = [(kernel, "dense") for kernel in KERNELS] + [(kernels.Laplacian(), "sparse")]
CASES += [(kernel, layout) for kernel in (KERNELS[1], KERNELS[8]) for layout in ("narrow", "sparse", "wide")]
STRIP_WIDTHS = (WIDEST_WHOLE_ROW, WIDEST_WHOLE_ROW + 1, 3 * WIDEST_WHOLE_ROW + 7)
CASES += [(kernel, width) for kernel in (KERNELS[1], KERNELS[8], KERNELS[10]) for width in STRIP_WIDTHS]
CASES += [(kernel, layout) for kernel in KERNELS[-2:] for layout in ("narrow", "sparse", "wide", STRIP_WIDTHS[-1])]


@pytest.mark.parametrize(("kernel", "layout"), CASES, ids=str)
def test_sums_follow_the_formula(kernel, layout, device):
    X, team = in_domain(kernel, rows_of(layout)), Team(2)
    targets, sources = np.arange(300, 20, -1), np.arange(5, 300, 2)
    matrix, coefficients = matrix_on(device, kernel, X), balanced(len(sources))
    terms, expected = Expansion(matrix, sources, coefficients), kernel(X[targets], X[sources]) @ coefficients
    sums, size = matrix.sums(targets, terms, team), kernel._largest(X)
    assert_allclose(sums - sums.mean(), expected - expected.mean(), rtol=0, atol=1e-12 * size)
    assert_allclose(matrix.block(targets, sources, team) @ coefficients, sums, rtol=0, atol=1e-12 * size)
    if np.isfinite(matrix.float32_noise):
        fast, bounds = matrix.float32_sums(targets, terms, team)
        assert (np.abs(fast - sums) <= bounds).all()
        assert np.abs(fast - sums).max() <= 1e-4 * size


@pytest.mark.parametrize(
    "kernel", [kernels.Gaussian(3.0), kernels.Gaussian(1e-3), kernels.Laplacian(0.7), kernels.ChiSquared(0.7)], ids=str
)
@pytest.mark.parametrize("layout", ["dense", "sparse", pytest.param("wide", marks=pytest.mark.slow)])
@pytest.mark.parametrize("far_count", [5, 100], ids=["few", "many"])
def test_far_rows_have_their_values_with_each_other(kernel, layout, far_count, device):
    X, team = in_domain(kernel, dense(rows_of(layout))), Team(2)
    X[1 : 1 + far_count, 2] = 999_999_999
    X[-1] = 1e12
    given = X if layout == "dense" else as_matrix(sp.csr_array(X))
    matrix, rows, coefficients = matrix_on(device, kernel, given), np.arange(len(X)), balanced(len(X))
    terms, expected = Expansion(matrix, rows, coefficients), formula(kernel, X) @ coefficients
    assert_allclose(matrix.sums(rows, terms, team), expected, rtol=0, atol=1e-12)
    fast, bounds = matrix.float32_sums(rows, terms, team)
    assert (np.abs(fast - expected) <= bounds + 1e-12).all()
    assert np.abs(fast - expected).max() <= 1e-4


@pytest.mark.parametrize("layout", ["dense", "wide"])
def test_prediction_sums_follow_the_formula(layout, device):
    kernel, X = kernels.Gaussian(3.0), rows_of(layout)
    coefficients, lengths = balanced(2, 3, 50).reshape(2, 150), np.array([50, 50, 50])
    outputs, expected = np.array([[0, 1], [0, 2], [1, 2]]), np.zeros((301, 3))
    for (segment, line), output in np.ndenumerate(outputs):
        part = slice(50 * segment, 50 * segment + 50)
        expected[:, output] += formula(kernel, X, X[part]) @ coefficients[line, part]
    assert_allclose(
        KernelSums(kernel, X[:150], coefficients, lengths, outputs)(X, Team(2), device == "cuda"), expected, atol=1e-12
    )


def indicators(count=301, width=1500):
    """The first column is mostly ones, so that centring flips its sign."""
    return 0.5 * (np.random.default_rng(0).random((count, width)) < np.r_[0.9, np.full(width - 1, 0.02)])


def fill_a_row(X, entries):
    X[5, 0], X[5, 1:] = 0.5, 0.5 * (np.arange(X.shape[1] - 1) < entries)


INDICATOR_CHANGES = {
    "none": (lambda X: None, True),
    "a row that fills a byte": (lambda X: fill_a_row(X, 255), True),
    "a row that overflows it": (lambda X: fill_a_row(X, 256), True),
    "another size": (lambda X: X.__setitem__((7, 3), 1.0), False),
    "another sign": (lambda X: X.__setitem__((7, 3), -0.5), False),
}


@pytest.mark.parametrize("change", INDICATOR_CHANGES)
def test_indicators_are_counted(change, device):
    (apply, is_counted), X, kernel, team = INDICATOR_CHANGES[change], indicators(), kernels.Gaussian(0.05), Team(2)
    apply(X)
    matrix, rows, coefficients = matrix_on(device, kernel, X), np.arange(len(X)), balanced(len(X))
    terms, expected = Expansion(matrix, rows, coefficients), kernel_values(kernel, X, X) @ coefficients
    assert bool(matrix.rows().struct_against(matrix.rows()).unit) == is_counted
    assert_allclose(matrix.sums(rows, terms, team), expected, rtol=0, atol=1e-12)
    fast, bounds = matrix.float32_sums(rows, terms, team)
    assert (np.abs(fast - expected) <= bounds).all() and np.abs(fast - expected).max() <= 1e-5


@pytest.mark.parametrize(
    ("count", "factor", "is_counted"),
    [(MIN_COUNTED_ROWS, 1, True), (MIN_COUNTED_ROWS - 1, 1, False), (100, 2, False), (100, -1, False)],
)
def test_new_rows_are_counted_only_if_they_are_the_same_indicators(count, factor, is_counted):
    vectors, kernel = indicators()[:, 1:], kernels.Gaussian(0.05)
    X, coefficients = factor * vectors[:count], balanced(1, len(vectors))
    sums = KernelSums(kernel, vectors, coefficients, np.array([len(vectors)]), np.array([[0]]))
    assert bool(sums.transform.rows(X).struct_against(sums.terms.rows).unit) == is_counted
    assert_allclose(sums(X, Team(2)), kernel(X, vectors) @ coefficients.T, rtol=0, atol=1e-12)


@pytest.mark.parametrize("width", [512, 513, 1024, 1025, 2048, 2049, 4096, 4097])
@pytest.mark.parametrize("density", [0.005, 0.6])
def test_bits_are_counted_exactly_with_a_line_for_every_column_or_only_some(width, density, device):
    """The widest rows that have a line for every column differ with the instruction set and the precision."""
    X, team = as_matrix(sp.csr_array(np.random.default_rng(0).random((70, width)) < density)), Team(2)
    matrix, rows, coefficients = matrix_on(device, kernels.Tanimoto(), X), np.arange(70), balanced(70)
    assert matrix.rows().struct_against(matrix.rows()).unit == 1
    assert_allclose(matrix.block(rows, rows, team), formula(kernels.Tanimoto(), X), rtol=1e-15)
    fast = matrix.float32_sums(rows, Expansion(matrix, rows, coefficients), team)[0]
    assert_allclose(fast, formula(kernels.Tanimoto(), X) @ coefficients, atol=1e-5)
