"""Sums that leave out the terms between cells that lie far apart."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from hullgap import SVC, kernels
from hullgap.arrays import as_matrix
from hullgap.matrices import narrow, scoring
from hullgap.matrices.base import Expansion
from hullgap.matrices.formula import FormulaMatrix
from hullgap.native.cells import SpatialCells
from hullgap.native.library import usable_instruction_sets
from hullgap.native.rows import RowData
from hullgap.native.threads import Team
from tests.judging import judged_fit, kernel_values
from tests.support import dense


def islands(count, categories=20, width=3, seed=0):
    """Measurements, and one category in indicator columns that puts rows of different ones far apart."""
    random = np.random.default_rng(seed)
    X = np.hstack(
        [random.normal(size=(count, width)), 12 * np.eye(categories)[random.integers(categories, size=count)]]
    )
    return X, 1 * (np.sin(2 * X[:, 0]) + 0.3 * random.normal(size=count) > 0)


def dirty_cloud(dirt, random):
    X = random.uniform(0, 60, size=(500, 2))
    if dirt == "off the origin":
        X += 1e9
    elif dirt == "huge cells":
        X[:3, 0] = 1e100, 1e100, -1e30
    elif dirt == "copies":
        X = X[random.integers(5, size=500)]
    elif dirt == "every size":
        X = 10 ** random.uniform(-30, 30, X.shape)
    return X


@pytest.mark.parametrize("kernel", [kernels.Gaussian(1.0), kernels.Laplacian(3.0)], ids=str)
@pytest.mark.parametrize("dirt", ["clean", "off the origin", "huge cells", "copies", "every size"])
@pytest.mark.parametrize("seed", range(3))
def test_only_negligible_terms_are_left_out(kernel, dirt, seed, monkeypatch):
    monkeypatch.setattr(narrow, "MAX_KEPT_SHARE", 1.1)
    X = dirty_cloud(dirt, np.random.default_rng(seed))
    matrix = FormulaMatrix(kernel, X)
    cells = SpatialCells(matrix.rows(True).data, 200, Team(2))
    nearness = narrow.nearness_of(matrix.transform, cells, cells, Team(2))
    is_kept = nearness._is_near[np.ix_(cells.of_row, cells.of_row)] > 0
    assert kernel_values(kernel, X, X)[~is_kept].max(initial=0) <= narrow.NEGLIGIBLE
    assert nearness.share == pytest.approx(is_kept.mean())
    assert dirt == "huge cells" or nearness.share < 0.7


@pytest.mark.parametrize("instructions", usable_instruction_sets())
@pytest.mark.parametrize("kernel", [kernels.Gaussian(0.5), kernels.Laplacian(2.5)], ids=str)
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_sums_follow_the_formula(layout, kernel, instructions, use_instructions):
    use_instructions(instructions)
    X = islands(narrow.MIN_ROWS, *((6, 3) if layout == "dense" else (30, 3)))[0]
    matrix = FormulaMatrix(kernel, X if layout == "dense" else as_matrix(sp.csr_array(X)))
    random = np.random.default_rng(1)
    targets, sources = random.permutation(len(X))[:901], random.permutation(len(X))[:333]
    terms = Expansion(matrix, sources, random.normal(size=333))
    expected = kernel_values(kernel, X[targets], X[sources]) @ terms.coefficients
    sums = matrix.sums(targets, terms, Team(2))
    assert matrix.nearness(Team(1)).share < 0.2 and matrix.rows().data.is_sparse == (layout == "sparse")
    assert_allclose(sums, expected, rtol=0, atol=1e-11)
    assert_array_equal(matrix.sums(targets, terms, Team(1)), sums)
    fast, bounds = matrix.float32_sums(targets, terms, Team(2))
    assert (np.abs(fast - expected) <= bounds + matrix.noise_of(targets, terms.mass)).all()


@pytest.mark.parametrize(
    ("count", "width", "gamma", "has_cells"),
    [
        (narrow.MIN_ROWS, 3, 0.5, True),
        (narrow.MIN_ROWS - 1, 3, 0.5, False),
        (narrow.MIN_ROWS, narrow.MAX_COLUMNS - 20, 0.5, True),
        (narrow.MIN_ROWS, narrow.MAX_COLUMNS - 19, 0.5, False),
        (narrow.MIN_ROWS, 3, 0.05, False),
    ],
)
def test_cells_are_for_many_rows_of_few_columns_under_a_narrow_kernel(count, width, gamma, has_cells):
    matrix = FormulaMatrix(kernels.Gaussian(gamma), islands(count, width=width)[0])
    assert bool(matrix.nearness(Team(1))) == has_cells


def test_boxes_that_rule_out_little_are_dropped():
    """In thirty dimensions the values are negligible, and yet all boxes touch."""
    matrix = FormulaMatrix(kernels.Gaussian(1.0), np.random.default_rng(0).normal(size=(narrow.MIN_ROWS, 30)))
    assert narrow.is_narrow(matrix.transform, matrix.rows()) and matrix.nearness(Team(1)) is None


def test_identical_rows_make_one_cell():
    assert SpatialCells(RowData(np.ones((100, 3), np.float32), 3), 10, Team(1)).shares.tolist() == [1.0]


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_a_fit_and_its_predictions(sparse, results_of):
    (X, y), kernel = islands(9000, 30), kernels.Gaussian(0.5)
    y[X[:, 1] > 1] = 2
    y[::3] = np.roll(y[::3], 1)  # so that there are many support vectors
    given, model = sp.csr_array(X) if sparse else X, SVC(kernel=kernel, decision_function_shape="ovo")
    used = results_of(scoring, "nearness_of")
    assert judged_fit(model, kernel, X, y, np.ones(len(X)), given) == "optimal"

    few = [
        model.decision_function(given[part : part + narrow.MIN_BATCH_ROWS - 1])
        for part in (0, narrow.MIN_BATCH_ROWS - 1)
    ]
    assert not used
    many = model.decision_function(given[: narrow.MIN_BATCH_ROWS])
    assert len(used) == 1 and used[0].share < 0.5
    assert_allclose(many, np.vstack(few)[: len(many)], rtol=0, atol=1e-11)
    assert_allclose(model.decision_function(dense(given[:2000]))[: len(many)], many, rtol=0, atol=1e-11)
