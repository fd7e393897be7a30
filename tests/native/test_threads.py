"""Fits from threads, forks and read-only memory, and the number of threads that they take."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal

import hullgap
from hullgap import SVC
from hullgap.native.threads import usable_threads
from tests.known_fits import LARGE, large_scores
from tests.support import assert_same_scores, blobs, python


def test_threads_repeat_exactly_and_leave_blas_as_it_was():
    expected, before = large_scores(), threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(large_scores, range(6))), [expected] * 6)
    assert threadpoolctl.threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_go_on_after_a_fork():
    expected = large_scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply(large_scores), expected)


@pytest.mark.slow
def test_joblib_workers_fit_read_only_rows_within_their_limit():
    def work(X, y):
        return X.flags.writeable, usable_threads(), SVC(n_threads=2).fit(X, y).decision_function(X[:50])

    with joblib.parallel_config("loky", inner_max_num_threads=1):
        results = joblib.Parallel(2, max_nbytes=0)(joblib.delayed(work)(*LARGE) for _ in range(2))
    assert [result[:2] for result in results] == [(False, 1)] * 2
    assert_array_equal(results[0][2], large_scores())


def test_threads_obey_the_environment_and_the_affinity():
    code = "from hullgap.native.threads import usable_threads; print(usable_threads())"
    assert python(code, OMP_NUM_THREADS="1") == "1"
    if hasattr(os, "sched_setaffinity"):
        assert python(f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {code}") == "1"


def test_seeded_linear_fits_repeat_across_threads():
    X, y = blobs(1000, 10)

    def fit(_):
        return hullgap.LinearSVC(loss="hinge", C=10, random_state=0).fit(X, y).coef_

    expected = fit(None)
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(fit, range(6)):
            assert_same_scores(result, expected, atol=1e-6)


def test_seeded_probabilities_repeat_across_threads():
    X, y = blobs(500)

    def fit(_):
        return SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)

    expected = fit(None)
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(fit, range(6)):
            assert_same_scores(result, expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="forks")
def test_fit_in_a_forked_child_after_a_threaded_fit():
    code = """
import os, signal, numpy as np, hullgap as svm
X, y = np.random.RandomState(0).randn(3000, 10), np.arange(3000) % 2
svm.SVC().fit(X, y).predict(X)
if not (child := os.fork()):
    signal.alarm(200)
    svm.SVC().fit(X, y).predict(X)
    os._exit(0)
raise SystemExit(os.waitpid(child, 0)[1] != 0)
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "2"}, timeout=280, check=True)


@pytest.mark.slow
def test_fit_and_predict_in_a_thread_that_outlives_the_script():
    python("""
import os, threading, numpy as np, hullgap
X = np.random.default_rng(0).normal(size=(3000, 8))
model = hullgap.SVC(n_threads=2).fit(X, X[:, 0] * X[:, 1] > 0)
def serve():
    threading.main_thread().join()
    model.predict(np.tile(X, (5, 1)))
threading.excepthook = lambda _: os._exit(1)
threading.Thread(target=serve).start()
""")


@pytest.mark.slow
def test_ctrl_c_is_heard_while_waiting_for_a_helper():
    """The signal arrives on another thread, as it always does on Windows, and so does not end the wait by itself."""
    code = """
    import signal, threading, time
    from hullgap.native.threads import Team
    signal.signal(signal.SIGINT, signal.default_int_handler)
    team, both_began, heard = Team(2), threading.Barrier(2), threading.Event()

    def work(_):
        both_began.wait()
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.5)
            signal.raise_signal(signal.SIGINT)
            print("heard" if heard.wait(60) else "not heard")

    try:
        team.run(work, [0, 1])
    except KeyboardInterrupt:
        heard.set()
    """
    assert python(code) == "heard"
