"""Far rows, large sizes and damaged files, each with the right behaviour."""

import contextlib
import os
import resource
import subprocess
import sys
import time
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import hullgap
from hullgap import costs
from hullgap.native import sums

LABELS = [0, 0, 1, 1]
APART = np.array([[0.0], [1.0], [8.0], [9.0]])


def command(folder, *words, limit=None, stdout=subprocess.PIPE, **env):
    cap = None if limit is None else lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    return subprocess.run(
        [sys.executable, "-m", "hullgap", *words],
        cwd=folder,
        env=os.environ | env,
        preexec_fn=cap,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize("far", [999_999, 99_999_999])
def test_a_far_row_on_its_own_side_changes_nothing(far):
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 3))
    y = 1 * (X[:, 0] + X[:, 1] + 0.3 * random.normal(size=100) > 0)
    X[0, 0], y[0] = far, 1
    without = hullgap.SVC(kernel="linear").fit(X[1:], y[1:])
    assert without.decision_function(X[:1])[0] > 1  # so it is the optimum with that row too
    model = hullgap.SVC(kernel="linear").fit(X, y)
    assert (model.fit_status_, model.score(X, y)) == (0, without.score(X, y))


@pytest.mark.parametrize(("seed", "rows", "count", "far"), [(5, 2100, 2, 999_999_999), (2, 9000, 4, 2e9)])
def test_the_gap_is_true_with_a_few_far_rows(seed, rows, count, far):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6))
    y = 1 * (X[:, 1] + X[:, 2] + 0.3 * random.normal(size=rows) > 0)
    X[random.choice(rows, count), 0] = far
    model = hullgap.SVC(gamma=0.2).fit(X, y)
    sums = np.exp(-0.2 * cdist(X, model.support_vectors_, "sqeuclidean")) @ model.dual_coef_[0]
    weights, signs = np.zeros(rows), 2.0 * y - 1
    weights[model.support_] = model.dual_coef_[0]
    gradient = signs - sums
    violation = gradient[weights < np.maximum(signs, 0)].max() - gradient[weights > np.minimum(signs, 0)].min()
    assert model.fit_status_ == 0 and violation <= 1.01e-3


def test_predict_needs_little_memory_for_many_classes():
    random = np.random.default_rng(0)
    y = np.repeat(np.arange(100), 3)
    model, queries = hullgap.SVC().fit(random.normal(size=(300, 4)), y), random.normal(size=(8000, 4))
    tracemalloc.start()
    model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    assert peak < 200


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


@pytest.mark.filterwarnings("ignore")
def test_wide_sparse_rows_stay_sparse_under_the_laplacian():
    X = sp.random_array((100, 2**18), density=10 / 2**18, rng=0, format="csr")
    tracemalloc.start()
    hullgap.SVC(kernel=hullgap.kernels.Laplacian(), cache_size=10, max_iter=1).fit(X, np.arange(100) % 2)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    assert peak < 50


def test_a_libsvm_export_predicts_alike_or_says_so(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4))
    y = 1 * (X[:, 0] + 0.3 * random.normal(size=300) > 0)
    X += 1e6
    model = hullgap.SVC(kernel="poly", degree=2).fit(X, y)
    assert model.fit_status_ == 0
    with warnings.catch_warnings(record=True) as said, contextlib.suppress(hullgap.InputError):
        warnings.simplefilter("always")
        hullgap.save(model, tmp_path / "m", format="libsvm")
        assert said or np.mean(hullgap.load(tmp_path / "m").predict(X) == model.predict(X)) > 0.99


def test_certify_accepts_the_training_data():
    X, y, weights = [[0.0], [0.0], [1.0]], [0, 0, 1], [1e-5, 1e5, 1]
    assert hullgap.verify(hullgap.SVC(C=1e4).fit(X, y, weights).certify(X, y, weights), X, y)


@pytest.mark.filterwarnings("ignore")
def test_one_far_cell_does_not_slow_a_gaussian_fit():
    random = np.random.default_rng(5)
    X = random.normal(size=(5000, 10))
    y = 1 * (X[:, 0] + X[:, 1] + 0.1 * random.normal(size=5000) > 0)
    steps = int(hullgap.SVC(gamma=0.1).fit(X, y).n_iter_[0])
    X[0, 0], y[0] = 9999, 1
    assert hullgap.SVC(gamma=0.1, max_iter=20 * steps).fit(X, y).fit_status_ == 0


def test_a_libsvm_model_without_its_degree_is_refused(tmp_path):
    hullgap.save(hullgap.SVC(kernel="poly", degree=2).fit(APART, LABELS), tmp_path / "m", format="libsvm")
    (tmp_path / "m").write_text((tmp_path / "m").read_text().replace("degree 2\n", ""))
    with pytest.raises(hullgap.InputError):
        hullgap.load(tmp_path / "m")


def test_predictions_cut_short_are_an_error(tmp_path):
    hullgap.save(hullgap.SVC().fit(APART, LABELS), tmp_path / "m")
    hullgap.load(tmp_path / "m").predict(sp.csr_array(APART))
    (tmp_path / "q.svm").write_text("0 1:1\n" * 600_000)
    with open(tmp_path / "out", "w") as out:
        result = command(tmp_path, "predict", "m", "q.svm", limit=10**6, stdout=out, PYTHONUNBUFFERED="1")
    assert result.returncode == 2


def python(code):
    """In a process of its own, so that a hang fails."""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=240)


@pytest.mark.parametrize("model", ["SVC(kernel='sigmoid')", "NuSVC(kernel='sigmoid')", "SVC(kernel='poly', coef0=-1)"])
def test_fit_with_an_indefinite_kernel_ends(model):
    python(f"""
import numpy as np, hullgap
X, y = np.random.default_rng(0).normal(size=(2049, 3)), np.arange(2049) % 2
X[:, 0] += 2 * y
hullgap.{model}.fit(X, y)
""")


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
