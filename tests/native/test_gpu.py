"""The CUDA back end: on a GPU if there is one, and otherwise on the stand-in."""

import pickle
import shutil
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import hullgap
from hullgap import SVC, SVR, LandmarkSVC, LandmarkSVR, NuSVC, NuSVR, OneClassSVM, kernels
from hullgap.matrices import devices
from hullgap.solvers.dual.blocks import driver
from hullgap.solvers.dual.blocks.cpu import CpuBackend
from hullgap.solvers.primal.landmarks import choice, schedule
from hullgap.solvers.settings import Method, Settings
from tests.judging import forcing, judged_machine
from tests.support import ROOT, blobs, wave

needs_no_gpu = pytest.mark.skipif(devices.has_gpu(), reason="there is a GPU")


@pytest.fixture
def rounds(gpu, monkeypatch):
    """Sends even small problems through the GPU's rounds, in small blocks. Counts the calls of each kind."""
    from hullgap.solvers.dual.blocks.cuda import CudaBackend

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
    widest = hullgap.HullClassifier().fit(gpu.asarray(X), y)
    assert_allclose(widest.boundary_distance(gpu.asarray(X)).get(), widest.boundary_distance(X))


def test_a_model_from_a_gpu_predicts_without_one(gpu, monkeypatch, tmp_path):
    X, y = blobs()
    model = SVC(device="cuda").fit(X, y)
    expected, pickled = model.decision_function(X), pickle.dumps(model)
    hullgap.save(model, tmp_path / "model")
    monkeypatch.setattr(devices, "_obstacle", lambda: "")
    for loaded in (hullgap.load(tmp_path / "model"), pickle.loads(pickled)):
        assert_allclose(loaded.decision_function(X), expected, atol=1e-12)


def test_auto_takes_a_gpu_only_for_large_work(gpu):
    for shape, is_large in (((50_000, 2), False), ((100_000, 2), True), ((15_000, 784), False), ((20_000, 784), True)):
        assert devices.uses_gpu("auto", np.broadcast_to(0.0, shape), shape[0] ** 2) == is_large


@needs_no_gpu
def test_a_round_is_one_small_transfer_and_a_few_launches(gpu, rounds, monkeypatch):
    from hullgap.solvers.dual.blocks.cuda import CudaBackend

    seen = {"improve": [], "shrink": [], "restore": []}

    def counted(name, method):
        def call(*arguments):
            gpu.traffic.clear()
            summary = method(*arguments)
            seen[name].append(list(gpu.traffic))
            return summary

        return call

    for name in seen:
        monkeypatch.setattr(CudaBackend, name, counted(name, getattr(CudaBackend, name)))
    SVC(C=3, gamma=3, device="cuda").fit(*blobs(600, 3, 2.5))
    assert all(seen.values())
    for traffic in seen["improve"]:
        assert [entry for entry in traffic if entry[0] != "launch"] == [("down", 128)] and len(traffic) <= 11
    for traffic in seen["shrink"] + seen["restore"]:
        assert sum(size for kind, size in traffic if kind != "launch") <= 200


@pytest.mark.parametrize(
    ("model", "columns", "extra"), [(SVC(C=3, gamma=20), 2, "NEIGHBOURS"), (SVC(gamma=0.02), 3, "SAMPLE")]
)
def test_blocks_are_chosen_as_on_the_cpu(model, columns, extra, rounds, monkeypatch):
    """Neighbours under a narrow kernel, and a sample under a wide one, take about as few rounds as they do there."""
    from hullgap.native.cuda.rounds import DeviceRounds

    X, y = blobs(600, columns, 1.5)
    run, improve, extras, on_cpu = DeviceRounds.run, CpuBackend.improve, [], []
    monkeypatch.setattr(DeviceRounds, "run", lambda *a: extras.append(a[2].extra.name) or run(*a))
    monkeypatch.setattr(CpuBackend, "improve", lambda *a: on_cpu.append(1) or improve(*a))
    scores = [model.set_params(device=device).fit(X, y).decision_function(X) for device in ("cpu", "cuda")]
    assert extra in extras and len(extras) <= 1.5 * len(on_cpu)
    assert_allclose(*scores, atol=2e-2)


def test_a_fit_that_stops_while_shrunk_tells_its_true_gap(rounds, monkeypatch):
    def limit_reached(*_):
        return hullgap.Status.OUT_OF_TIME if "shrink" in rounds[:-2] else None

    X, y = blobs(900, 3, 2.5)
    monkeypatch.setattr(Settings, "limit_reached", limit_reached)
    with pytest.warns(UserWarning, match="out of time"):
        model = SVC(C=30, device="cuda").fit(X, y)
    assert rounds.count("shrink") > rounds.count("restore")
    half_square, signs = model.as_function().norm ** 2 / 2, 2 * y - 1
    primal = half_square + 30 * np.maximum(1 - signs * model.decision_function(X), 0).sum()
    assert 1 - (np.abs(model.dual_coef_).sum() - half_square) / primal == pytest.approx(model.duality_gap_[0])


@needs_no_gpu
def test_support_vectors_stay_on_the_gpu(gpu):
    X, y = blobs(900, 20, 1.0, 3)
    model = SVC().fit(X, y).set_params(device="cuda")
    first = model.decision_function(X[:1])
    gpu.traffic.clear()
    assert_allclose(model.decision_function(X[:1]), first)
    assert 0 < sum(size for kind, size in gpu.traffic if kind == "up") < 300
    assert_allclose(pickle.loads(pickle.dumps(model)).set_params(device="cpu").decision_function(X[:1]), first)


@pytest.mark.parametrize(("kind", "is_wide"), [(LandmarkSVC, False), (LandmarkSVR, False), (LandmarkSVC, True)])
def test_landmark_fits_match_the_cpu(kind, is_wide, gpu, monkeypatch):
    from hullgap.solvers.primal.landmarks.cuda import CudaSpanDesign

    monkeypatch.setattr(schedule, "FEW_ROWS", 0)
    monkeypatch.setattr(choice, "_MIN_FLOAT32_ROWS", 0)
    square, squares = CudaSpanDesign.weighted_square, []
    monkeypatch.setattr(CudaSpanDesign, "weighted_square", lambda *a: squares.append(1) or square(*a))
    X, y = wave(400, 2) if kind is LandmarkSVR else blobs(400, 2, 2.0, 3)
    if is_wide:
        X = sp.hstack([X, 0.1 * sp.eye_array(400, 10**6)], format="csr")
    cpu, cuda = (kind(n_landmarks=30, gamma=0.2, tol=1e-6, device=name).fit(X, y) for name in ("cpu", "cuda"))
    assert squares and cuda.duality_gap_.max() <= 1e-6
    assert_allclose(*(getattr(model, "decision_function", model.predict)(X) for model in (cpu, cuda)), atol=1e-2)


@needs_no_gpu
def test_a_search_stays_on_the_gpu_that_was_chosen(gpu, rounds):
    gpu.gpus_in_use.clear()
    with gpu.cuda.Device(1):
        hullgap.GridSearchCV(SVC(device="cuda"), {"gamma": [0.1, 1]}, cv=2, n_jobs=2).fit(*blobs(150, classes=3))
    assert rounds and gpu.gpus_in_use == {1}


@needs_no_gpu
@pytest.mark.parametrize("free_memory", [100, 30_000])
@pytest.mark.parametrize("model", [SVC(), LandmarkSVC(n_landmarks=40, gamma=0.1)], ids=str)
def test_auto_leaves_a_full_gpu(model, free_memory, gpu, rounds, monkeypatch):
    X, y = blobs(600)
    monkeypatch.setattr(schedule, "FEW_ROWS", 0)
    expected = model.set_params(device="cpu").fit(X, y).decision_function(X)
    monkeypatch.setattr(devices, "_WORTH_A_GPU", 0)
    monkeypatch.setattr(gpu, "free_memory", free_memory)
    with pytest.warns(UserWarning, match="goes on with the CPU. The GPU is out of memory"):
        model.set_params(device="auto").fit(X, y)
    monkeypatch.setattr(gpu, "free_memory", 100)
    with pytest.warns(UserWarning, match="goes on with the CPU"):
        assert_allclose(model.decision_function(X), expected, atol=1e-2)


@needs_no_gpu
@pytest.mark.parametrize(
    ("card", "error", "words"),
    [
        ("90", RuntimeError("CuPy failed to load libnvrtc.so.13"), "libnvrtc.*matches the driver"),
        ("70", Exception("nvrtc: error: invalid value for --gpu-architecture"), r"this old.*hullgap\[cuda12\]"),
    ],
)
def test_a_gpu_that_cannot_be_compiled_for(card, error, words, gpu, monkeypatch):
    from hullgap.native.cuda import runtime

    monkeypatch.setattr(runtime, "compiler_fault", runtime.compiler_fault.__wrapped__)
    monkeypatch.setattr(gpu, "compute_capability", card)
    monkeypatch.setattr(gpu, "compiler_error", error)
    monkeypatch.setattr(devices, "_WORTH_A_GPU", 0)
    with pytest.raises(hullgap.HullgapError, match=words):
        SVC(device="cuda").fit(*blobs())
    with pytest.warns(UserWarning, match=f"goes on with the CPU.*{words}"):
        assert SVC(device="auto").fit(*blobs()).fit_status_ == 0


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


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    "build",
    [
        "rounds.cu REAL=float",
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
