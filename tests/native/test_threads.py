"""Limits, warm starts, invariances, and fits from threads, forks and read-only memory."""

import multiprocessing
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap import SVC, HullsMeetError, NuSVC
from hullgap.native.threads import usable_threads
from tests.support import blobs

LARGE = blobs(4000, 5)


def scores(*_):
    return SVC(n_threads=2).fit(*LARGE).decision_function(LARGE[0][:50])


def python(code, **environment):
    run = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("limit", "cure"), [({"max_iter": 3}, "max_iter"), ({"max_time": 1e-6}, "max_time")])
def test_a_limit_gives_a_model_a_gap_and_a_cure(kernel, limit, cure, ticking_clock):
    ticking_clock(2e-6)
    with pytest.warns(ConvergenceWarning, match=f"duality gap is .*Raise {cure}"):
        model = SVC(kernel=kernel, C=100, **limit).fit(*LARGE)
    assert model.fit_status_ == 1 and model.duality_gap_[0] > 1e-2
    assert model.n_iter_[0] <= limit.get("max_iter", np.inf) and np.isfinite(model.decision_function(LARGE[0])).all()


def test_an_unreachable_tolerance_is_a_stall():
    with pytest.warns(ConvergenceWarning, match="stalled"):
        assert SVC(tol=1e-18).fit(*blobs(200)).duality_gap_[0] < 1e-9


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_a_warm_start_saves_steps(kind):
    model = kind(warm_start=True, gamma=1.0).fit(*blobs(3000, 5, 2.0))
    steps, before = model.n_iter_[0], model.decision_function(LARGE[0])
    assert model.fit(*blobs(3000, 5, 2.0)).n_iter_[0] < steps / 10
    assert_allclose(model.decision_function(LARGE[0]), before, atol=5e-3)
    other = blobs(500, 5, 3.0, seed=1)
    assert_allclose(*(each.fit(*other).decision_function(LARGE[0]) for each in (model, kind(gamma=1.0))), atol=1e-2)


def test_a_large_C_on_noise_gets_a_fallback():
    model = SVC(C=1e6).fit(*blobs(1000))
    assert model.duality_gap_[0] < 1e-2 and model.n_iter_[0] < 2e6


def test_shrinking_and_a_small_cache_change_nothing():
    for options in ({"shrinking": False}, {"cache_size": 0.5}, {"n_threads": 1}):
        assert_allclose(SVC(**options).fit(*LARGE).decision_function(LARGE[0][:50]), scores(), atol=5e-3)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_nu_ignores_units_and_offsets(kernel, unit):
    X, y = blobs(200, 3, 2.0)
    moved = (X + 1e4) * unit
    assert_allclose(*(NuSVC(kernel=kernel).fit(Z, y).decision_function(Z) for Z in (X, moved)), atol=5e-3)


def test_a_refused_hard_margin_carries_its_witness():
    X, y = blobs()
    with pytest.raises(HullsMeetError) as caught:
        SVC(kernel="linear", C=np.inf).fit(X, y)
    witness = caught.value.witness
    assert_allclose(np.bincount(y, witness), 1)
    assert witness.min() >= 0 and np.abs((witness * (2 * y - 1)) @ X).max() < 1e-9


def test_too_small_a_nu_names_the_usable_range():
    with pytest.raises(HullsMeetError, match=r"above 0\.755\d* and at most 1"):
        NuSVC(nu=0.3, kernel="linear").fit(*blobs())


@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8])
def test_thin_gaps_have_their_hard_margin(gap):
    X, y = blobs(100, 3, 0.0)
    X[:, 0] = (np.abs(X[:, 0]) * (np.arange(100) >= 20) + gap / 2) * (2 * y - 1)
    assert 2 / np.linalg.norm(SVC(kernel="linear", C=np.inf).fit(X, y).coef_) == pytest.approx(gap, rel=2e-3)


def test_threads_repeat_exactly_and_leave_blas_as_it_was():
    expected, before = scores(), threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(scores, range(6))), [expected] * 6)
    assert threadpoolctl.threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_go_on_after_a_fork():
    expected = scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply(scores), expected)


def test_joblib_workers_fit_read_only_rows_within_their_limit():
    def work(X, y):
        return X.flags.writeable, usable_threads(), SVC(n_threads=2).fit(X, y).decision_function(X[:50])

    with joblib.parallel_config("loky", inner_max_num_threads=1):
        results = joblib.Parallel(2, max_nbytes=0)(joblib.delayed(work)(*LARGE) for _ in range(2))
    assert [result[:2] for result in results] == [(False, 1)] * 2
    assert_array_equal(results[0][2], scores())


def test_threads_obey_the_environment_and_the_affinity():
    code = "from hullgap.native.threads import usable_threads; print(usable_threads())"
    assert python(code, OMP_NUM_THREADS="1") == "1"
    if hasattr(os, "sched_setaffinity"):
        assert python(f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {code}") == "1"


def test_a_fit_loads_no_heavy_library():
    code = "import sys, hullgap; hullgap.SVC().fit([[0], [1]], [0, 1]); print(*sys.modules)"
    assert not {"clarabel", "flint", "matplotlib", "cupy", "dask"} & set(python(code).split())


def test_memory_is_linear_in_the_rows():
    X, y = blobs(20_000, 10, 3.0)
    scores()
    tracemalloc.start()
    hullgap.SVC(cache_size=20).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 2**20  # the kernel matrix would take 3,000 MB
