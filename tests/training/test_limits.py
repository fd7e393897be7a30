"""A fit keeps to its steps, its time and its memory, hears Ctrl-C, and says why it stopped."""

import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap import SVC, costs
from hullgap.native import sums
from tests.known_fits import LARGE, large_scores
from tests.support import blobs


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_nu_svc_obeys_max_time(monkeypatch):
    """Its first gradient alone would take longer. The clock moves only with the counted work of the kernel values."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(40_000, 50)), random.integers(0, 2, 40_000)
    calls, seconds = sums._calls, [0.0]

    def counted(rows, targets, source_rows, work_per_target, team):
        for part, chosen, threads in calls(rows, targets, source_rows, work_per_target, team):
            seconds[0] += work_per_target * len(chosen) / costs.WORK_PER_SECOND
            yield part, chosen, threads

    monkeypatch.setattr(sums, "_calls", counted)
    monkeypatch.setattr(time, "monotonic", lambda: seconds[0])
    assert hullgap.NuSVC(max_time=0.5, n_threads=1).fit(X, y).fit_status_ == 1
    assert 0 < seconds[0] < 1


def test_max_iter_is_reported():
    X, y = blobs(1500, 5)
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=100, max_iter=1).fit(X, y)
    assert model.fit_status_ == 1


@pytest.mark.slow
def test_ctrl_c_stops_a_long_fit():
    """The signal is sent during the third turn. It must be heard before the next, and no turn may be long."""
    code = """
import os, signal, sys, time, numpy as np, hullgap as svm
from hullgap import costs
from hullgap.solvers.dual.blocks.driver import Decomposition
signal.signal(signal.SIGINT, signal.default_int_handler)
X, y = np.random.RandomState(0).randn(30_000, 10), np.arange(30_000) % 2
turn, works = Decomposition._turn, []
def watched(blocks):
    if len(blocks.dual()) == len(y):
        works.append(blocks.work)
        if len(works) == 3:
            os.kill(0, signal.CTRL_C_EVENT) if os.name == "nt" else os.kill(os.getpid(), signal.SIGINT)
        if len(works) == 4:
            time.sleep(100)  # until the signal has arrived
    return turn(blocks)
Decomposition._turn = watched
try:
    svm.SVC(C=1e3).fit(X, y)
except KeyboardInterrupt:
    assert len(works) in (3, 4) and np.diff(works).max() < costs.WORK_PER_SECOND, works
    raise SystemExit(7)
"""
    # On Windows, Ctrl-C goes to every process of a console, so the child has one to itself.
    flags = subprocess.CREATE_NO_WINDOW if os.name == "nt" else 0
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, creationflags=flags)
    assert child.returncode == 7, child.stderr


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


def test_memory_is_linear_in_the_rows():
    X, y = blobs(20_000, 10, 3.0)
    large_scores()
    tracemalloc.start()
    hullgap.SVC(cache_size=20).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 2**20  # the kernel matrix would take 3,000 MB
