"""Momentum and Newton's method between rounds, and how a block's kernel rows are computed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hullgap import SVC, kernels
from hullgap.matrices.formula import FormulaMatrix
from hullgap.native.rounds import Rounds
from hullgap.native.threads import Team
from hullgap.native.variables import Variables
from hullgap.solvers.dual.blocks import acceleration
from hullgap.solvers.dual.blocks.driver import _StallDetector
from hullgap.solvers.dual.blocks.face import walk_on_face
from hullgap.solvers.settings import Method
from tests.judging import forcing, judged_fit
from tests.support import blobs, conic_minimum


def fit_by_blocks(kernel, X, y, **options):
    model = SVC(kernel=kernel, **options)
    with forcing(Method.BLOCKS):
        assert judged_fit(model, kernel, X, y, np.ones(len(y))) == "optimal"
    return model.n_iter_[0]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "cache_size"), [(acceleration.FaceNewton, 200), (acceleration.Momentum, 0.12)])
def test_acceleration_saves_steps_under_a_high_cap_and_keeps_out_of_an_easy_fit(
    kind, cache_size, results_of, monkeypatch
):
    kernel, rows, found = kernels.Gaussian(0.1), blobs(2000, 6), results_of(kind, "propose")
    fit_by_blocks(kernel, *rows, C=1, cache_size=cache_size)
    assert not any(found)
    steps = fit_by_blocks(kernel, *rows, C=3000, cache_size=cache_size)
    assert any(found)
    monkeypatch.setattr(kind, "propose", lambda *_: None)
    assert steps < 0.7 * fit_by_blocks(kernel, *rows, C=3000, cache_size=cache_size)


def test_newtons_matrix_stays_within_the_memory(spy):
    walks = spy(acceleration, "walk_on_face")
    fit_by_blocks(kernels.Gaussian(0.1), *blobs(2000, 6), C=3000, cache_size=0.5)
    assert not any(3 * values.nbytes > 2**19 for values, *_ in walks)


def face(seed, cap):
    random, count = np.random.default_rng(seed), 40
    values = kernels.Gaussian(0.5)(random.normal(size=(count, 4)))
    groups = np.arange(count) % (1 + seed % 2)
    variables = Variables(
        np.arange(count), random.normal(size=count), np.full(count, -cap), np.full(count, cap), groups
    )
    dual = random.uniform(-0.5, 0.5, count)
    return (
        values,
        variables,
        dual,
        walk_on_face(values, variables, dual, variables.linear - values @ dual, 0.0, Team(2)),
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_walk_that_meets_no_bound_ends_at_the_optimum(seed):
    values, variables, dual, moved = face(seed, 1e4)
    members = 1.0 * (variables.groups == np.unique(variables.groups)[:, None])
    box = np.vstack([np.eye(40), -np.eye(40)]), np.full(80, 1e4)
    assert_allclose(moved, conic_minimum(values, -variables.linear, members, members @ dual, *box), atol=1e-4)


@pytest.mark.parametrize("cap", [0.6, 5.0])
@pytest.mark.parametrize("seed", range(6))
def test_a_walk_that_meets_bounds_keeps_them_and_goes_down(seed, cap):
    values, variables, dual, moved = face(seed, cap)
    before, after = (each @ (values @ each / 2 - variables.linear) for each in (dual, moved))
    assert after < before and np.abs(moved).max() == cap
    assert_allclose(np.bincount(variables.groups, moved - dual), 0, atol=1e-13)


@pytest.mark.parametrize("width", [5, 120], ids=["computed", "mirrored"])
def test_only_a_block_after_a_busy_one_gets_all_its_rows_at_once(width, results_of):
    kernel, (X, y), reports = kernels.Gaussian(0.1 / width), blobs(3000, width, 20.0), results_of(Rounds, "run")
    assert FormulaMatrix(kernel, X).smo(True).struct.is_mirrored == (width == 120)
    fit_by_blocks(kernel, X, y)
    assert reports[0].rows_computed == reports[0].size
    assert any(0 < report.rows_computed < report.size / 2 for report in reports)


def test_a_stall_is_found_though_a_pass_is_priced_by_the_work_so_far():
    share = pytest.importorskip("hullgap.dask.backend")._REFRESH_SHARE
    detector = _StallDetector(1000)
    assert not detector.has_stalled(1.0, 1e9, lambda: share * 1e9)
    assert detector.has_stalled(1.0, 1e10, lambda: share * 1e10)


@pytest.mark.parametrize(("pass_work", "has_stalled"), [(1e8, True), (1e10, False)])
def test_a_few_passes_over_dear_values_are_no_stall(pass_work, has_stalled):
    detector = _StallDetector(1000)
    assert not detector.has_stalled(1.0, 0.0, lambda: pass_work)
    assert detector.has_stalled(0.9, 1e10, lambda: pass_work) == has_stalled
