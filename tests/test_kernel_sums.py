"""Every device, and every vector width that this processor runs, is held to each kernel's plain formula."""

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
from hullgap.native.threads import Team
from tests.support import KERNELS, dense, in_ball


@pytest.fixture(params=[*usable_instruction_sets(), "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
        return "cuda"
    request.getfixturevalue("use_instructions")(request.param)
    return "cpu"


def rows_of(layout, count=301):
    random = np.random.default_rng(0)
    width, density = {"narrow": (3, 1), "dense": (19, 1), "sparse": (150, 0.05), "wide": (1500, 0.01)}[layout]
    X = in_ball(random.normal(size=(count, width)) * (random.random((count, width)) < density))
    return as_matrix(X if density == 1 else sp.csr_array(X))


def balanced(*shape):
    """Frames may drop what weights that sum to zero cannot see."""
    values = np.random.default_rng(1).normal(size=shape)
    return values - values.mean(axis=-1, keepdims=True)


CASES = [(kernel, "dense") for kernel in KERNELS] + [(kernels.Laplacian(), "sparse")]
CASES += [(kernel, layout) for kernel in (KERNELS[1], KERNELS[8]) for layout in ("narrow", "sparse", "wide")]


@pytest.mark.parametrize(("kernel", "layout"), CASES, ids=str)
def test_sums_follow_the_formula(kernel, layout, device):
    X, team = rows_of(layout), Team(2)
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


@pytest.mark.parametrize("kernel", [kernels.Gaussian(3.0), kernels.Gaussian(1e-3), kernels.Laplacian(0.7)], ids=str)
@pytest.mark.parametrize("layout", ["dense", "sparse", "wide"])
@pytest.mark.parametrize("far_count", [5, 100], ids=["few", "many"])
def test_far_rows_have_their_values_with_each_other(kernel, layout, far_count, device):
    X, team = dense(rows_of(layout)), Team(2)
    X[1 : 1 + far_count, 2] = 999_999_999
    X[-1] = 1e12
    given = X if layout == "dense" else as_matrix(sp.csr_array(X))
    matrix, rows, coefficients = matrix_on(device, kernel, given), np.arange(len(X)), balanced(len(X))
    terms, expected = Expansion(matrix, rows, coefficients), kernel(X) @ coefficients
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
        expected[:, output] += kernel(X, X[part]) @ coefficients[line, part]
    assert_allclose(
        KernelSums(kernel, X[:150], coefficients, lengths, outputs)(X, Team(2), device == "cuda"), expected, atol=1e-12
    )
