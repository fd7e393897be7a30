"""The CUDA back end: on a GPU if there is one, and otherwise on the stand-in."""

import pickle
import shutil
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import hullgap
from hullgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM, kernels
from hullgap.matrices import devices
from hullgap.solvers.blocks import driver
from hullgap.solvers.settings import Method
from tests.judging import forcing, judged_machine
from tests.support import ROOT, blobs, wave

needs_no_gpu = pytest.mark.skipif(devices.has_gpu(), reason="there is a GPU")


@pytest.fixture
def rounds(gpu, monkeypatch):
    """Sends even small problems through the GPU's rounds, in small blocks. Counts the calls of each kind."""
    from hullgap.solvers.blocks.cuda import CudaBackend

    monkeypatch.setattr(driver, "BLOCK_SIZE", 96)
    calls = []
    for name in ("improve", "shrink", "restore", "refresh"):
        method = getattr(CudaBackend, name)
        monkeypatch.setattr(CudaBackend, name, lambda *a, name=name, method=method: calls.append(name) or method(*a))
    with forcing(Method.BLOCKS):
        yield calls


@pytest.mark.parametrize("kind", [SVR, NuSVR, OneClassSVM])
def test_tubes_and_one_class_go_through_the_rounds(kind, rounds):
    kernel = kernels.Gaussian(0.3)
    assert judged_machine(kind(kernel=kernel, device="cuda"), kernel, *wave(300, 3), np.ones(300)) == "optimal"
    assert "improve" in rounds


@pytest.mark.parametrize(
    ("model", "classes", "sparse"),
    [
        (SVC(C=3), 2, False),
        (SVC(class_weight="balanced"), 3, False),
        (SVC(kernel="poly", coef0=1), 2, False),
        (SVC(tol=1e-7), 2, True),
        (NuSVC(nu=0.4), 2, False),
        (SVC(kernel=kernels.Laplacian(), C=np.inf), 2, False),
    ],
    ids=str,
)
def test_fits_match_the_cpu(model, classes, sparse, rounds):
    X, y = blobs(600, 6, 2.5, classes)
    X = sp.hstack([sp.csr_array(X), sp.random_array((600, 1200), density=0.001, rng=0)]).tocsr() if sparse else X
    weights, model.decision_function_shape = 1 + np.arange(600) % 3, "ovo"
    expected = model.set_params(device="cpu").fit(X, y, weights).decision_function(X)
    assert not rounds
    model.set_params(device="cuda").fit(X, y, weights)
    assert {"improve", "refresh"} <= set(rounds) and (np.isinf(model.C) or {"shrink", "restore"} <= set(rounds))
    assert_allclose(model.decision_function(X), expected, atol=10 * model.tol)
    assert model.duality_gap_.max() <= 10 * model.tol
    assert max(claim["gap"] for claim in model.certify(X, y, weights)["claims"]) <= 20 * model.tol


def test_full_blocks_match_the_cpu(gpu):
    X, y = blobs(3000, 5, 2.0)
    assert_allclose(*(SVC(device=device).fit(X, y).decision_function(X) for device in ("cuda", "cpu")), atol=1e-2)


def test_search_and_distance_match_the_cpu(rounds):
    X, y = blobs(200, 3, 2.0)
    scores = [
        hullgap.SVCCV(Cs=[1, 4], gammas=[0.3], cv=2, device=name).fit(X, y).best_score_ for name in ("cpu", "cuda")
    ]
    assert rounds and scores[0] == scores[1]
    rounds.clear()
    cpu, cuda = (
        hullgap.distance(X[y == 0], X[y == 1], kernel=kernels.Gaussian(5), device=name) for name in ("cpu", "cuda")
    )
    assert rounds and cuda.value == pytest.approx(cpu.value, rel=2e-6)


def test_cupy_arrays_in_give_cupy_arrays_out(gpu):
    X, y = blobs(shift=5)
    model = SVC(device="cuda", probability=True).fit(gpu.asarray(X), gpu.asarray(y), gpu.asarray(np.ones(60)))
    for method in (model.predict, model.decision_function, model.predict_proba):
        assert isinstance(method(gpu.asarray(X)), gpu.ndarray) and isinstance(method(X), np.ndarray)
        assert_allclose(method(gpu.asarray(X)).get(), method(X))
    assert model.score(gpu.asarray(X), gpu.asarray(y)) > 0.95


def test_a_model_from_a_gpu_predicts_without_one(gpu, monkeypatch, tmp_path):
    X, y = blobs()
    model = SVC(device="cuda").fit(X, y)
    expected, pickled = model.decision_function(X), pickle.dumps(model)
    hullgap.save(model, tmp_path / "model")
    monkeypatch.setattr(devices, "_obstacle", lambda: "")
    for loaded in (hullgap.load(tmp_path / "model"), pickle.loads(pickled)):
        assert_allclose(loaded.decision_function(X), expected, atol=1e-12)


def test_auto_takes_a_gpu_only_for_large_work(gpu):
    assert not devices.matrix_on("auto", kernels.Gaussian(), np.zeros((500, 2))).is_on_gpu
    assert devices.matrix_on("auto", kernels.Gaussian(), np.zeros((50_000, 2))).is_on_gpu


@needs_no_gpu
def test_running_out_of_memory_is_a_clear_error(gpu, rounds, monkeypatch):
    monkeypatch.setattr(gpu, "free_memory", 1000)
    with pytest.raises(hullgap.HullgapError, match=r"out of memory.*device='cpu'"):
        SVC(device="cuda").fit(*blobs(600))


def test_a_kernel_without_a_formula_is_refused(gpu):
    with pytest.raises(ValueError, match="formula"):
        SVC(kernel=lambda A, B: A @ B.T, device="cuda").fit(*blobs())


@needs_no_gpu
def test_without_a_gpu_the_install_line_is_given(cli, iris_csv):
    with pytest.raises(hullgap.HullgapError, match=r"hullgap\[cuda12\].*hullgap\[cuda13\]"):
        SVC(device="cuda").fit(*blobs())
    outcome = cli("train", iris_csv, "--label", "species", "--device", "cuda")
    assert outcome.status == 2 and "hullgap[cuda13]" in outcome.err
    assert SVC(device="auto").fit(*blobs(12_000, shift=9)).fit_status_ == 0


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    "build",
    [
        "rounds.cu",
        "tiles.cu REAL=float EACH=8 SPARSE=0 FAR_PAIRS=1 MEASURE=0 PROFILE=1",
        "tiles.cu REAL=double EACH=4 SPARSE=0 FAR_PAIRS=0 MEASURE=1 PROFILE=1",
        "tiles.cu REAL=double EACH=2 SPARSE=1 FAR_PAIRS=0 MEASURE=0 PROFILE=2",
        "tiles.cu REAL=float EACH=2 SPARSE=0 FAR_PAIRS=0 MEASURE=4 PROFILE=0",
    ],
)
def test_the_source_compiles_for_a_gpu(build, tmp_path, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # nvcc crashes if it inherits a sanitizer's runtime
    name, *definitions = build.split()
    command = ["nvcc", "--cubin", "-arch=sm_80", "--std=c++17", *(f"-D{definition}" for definition in definitions)]
    subprocess.run([*command, ROOT / "src/hullgap/native/cuda" / name, "-o", tmp_path / "out"], check=True)
    assert (tmp_path / "out").stat().st_size
