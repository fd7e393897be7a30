"""The exact estimators on a cluster."""

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap.dask import SVC, SVR, NuSVC
from hullgap.dask.actor_pool import ActorPool
from hullgap.matrices import devices
from hullgap.solvers.settings import Method
from tests.clusters import chunked, in_use, leftovers, wait_until, worker_processes
from tests.judging import dirty_rows, forcing, judge_machine, judge_pair
from tests.support import blobs, wave

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
X, Y = blobs(6000, 6, 2.5)


@pytest.fixture
def calls(monkeypatch):
    """Lists each round trip, and runs ``calls.before`` ahead of it."""
    ask = ActorPool.ask

    class Calls(list):
        before = staticmethod(lambda: None)

    def recorded(actors, method, *arguments):
        made.append(method)
        made.before()
        return ask(actors, method, *arguments)

    made = Calls()
    monkeypatch.setattr(ActorPool, "ask", recorded)
    return made


def assert_matches_one_machine(model, rows=X, labels=Y, weights=None):
    local = getattr(hullgap, type(model).__name__)(**model.get_params()).fit(rows, labels, weights)
    # Under a polynomial kernel a long row's score moves by dozens of times the violation, so that case is solved finer.
    nearness = max(10 * model.tol, 1e-5)
    assert_allclose(model.decision_function(rows), local.decision_function(rows), nearness, nearness)
    assert model.fit_status_ == 0 and model.duality_gap_.max() <= 10 * model.tol
    assert abs(rows[model.support_] - model.support_vectors_).max() == 0
    assert max(claim["gap"] for claim in model.certify(rows, labels, weights)["claims"]) <= 20 * model.tol


@pytest.mark.parametrize(
    "model",
    [SVC(C=3), NuSVC(nu=0.3), SVC(kernel="poly", tol=1e-8), SVC(kernel="linear"), NuSVC(kernel="linear", nu=0.4)],
    ids=str,
)
def test_the_optimum_is_that_of_one_machine(model, client, calls):
    assert_matches_one_machine(model.fit(chunked(X), chunked(Y)))
    assert ("along_path" if model.kernel == "linear" else "advance") in calls and not leftovers(client)


@pytest.mark.parametrize("kernel", ["poly", "linear"])
def test_a_fit_does_not_depend_on_where_the_blocks_lie(kernel, client):
    models = []
    for homes in (["first", "second"] * 2, ["second", "second", "first", "first"], ["second"] * 4):
        placed = zip(np.split(X[:3000], 4), homes, strict=True)
        futures = [client.scatter(block, workers=[home], hash=False) for block, home in placed]
        rows = da.concatenate([da.from_delayed(future, (750, 6), float) for future in futures])
        models.append(SVC(kernel=kernel).fit(rows, Y[:3000]))
    for model in models[1:]:
        assert_array_equal(model.support_, models[0].support_)
        assert_array_equal(model.dual_coef_, models[0].dual_coef_)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_classes_weights_duplicates_and_awkward_chunks(kernel, client):
    rows, labels = blobs(4000, 3, 3.0, 3)
    order = np.argsort(labels)
    rows, labels, weights = rows[order].round(1) + 1e4, np.array(list("cab"))[labels[order]], np.arange(4000) % 3
    blocks = da.from_array(rows, chunks=((1200, 0, 1300, 1500), (2, 1)))
    model = SVC(kernel=kernel, class_weight="balanced", decision_function_shape="ovo")
    assert_matches_one_machine(model.fit(blocks, chunked(labels, 777), weights), rows, labels, weights)


def test_sparse_blocks(client):
    rows = sp.csr_matrix(sp.hstack([X * (X > 1), sp.random_array((6000, 1500), density=0.002, rng=0)]))
    blocks = da.from_array(rows, chunks=(1000, -1), asarray=False)
    for kernel in ("rbf", "linear"):
        assert_matches_one_machine(SVC(kernel=kernel).fit(blocks, Y), rows)


def test_frames_of_unknown_size_and_lazy_prediction(client, tmp_path):
    table = pd.DataFrame(X, columns=list("abcdef")).assign(label=np.where(Y, "yes", "no"), row=range(len(Y)))
    frame, table = (whole[whole.row > 2000] for whole in (dd.from_pandas(table, npartitions=4), table))
    model = SVC().fit(frame[list("abcdef")], frame.label)
    hullgap.save(model, tmp_path / "model")
    local, rows = hullgap.load(tmp_path / "model"), table[list("abcdef")]
    assert type(local) is hullgap.SVC
    for method in ("predict", "decision_function"):
        lazy = getattr(model, method)(frame[list("abcdef")])
        assert isinstance(lazy, da.Array)
        assert_array_equal(lazy.compute(), getattr(local, method)(rows))
    assert model.score(frame[list("abcdef")], frame.label) == local.score(rows, table.label) > 0.85
    with pytest.raises(ValueError, match="in their order"):
        model.predict(frame[list("bacdef")])


def test_a_linear_fit_by_blocks(client, calls):
    with forcing(Method.BLOCKS):
        model = SVC(kernel="linear").fit(chunked(X), Y)
    assert "advance" in calls and "along_path" not in calls
    assert_matches_one_machine(model)


@pytest.mark.parametrize("dirt", ["code", "huge code", "far row"])
@pytest.mark.parametrize("kernel", [hullgap.kernels.Linear(), hullgap.kernels.Gaussian(0.2)], ids=str)
def test_far_cells_give_the_optimum_and_a_true_gap(kernel, dirt, client):
    rows, labels, weights = dirty_rows(dirt, 3000, 5, np.random.default_rng(3))
    model = SVC(kernel=kernel).fit(chunked(rows), labels)
    found = judge_pair(model, kernel, rows, labels, weights, 0, 0, 1)
    assert found.violation <= 1.01 * model.tol
    assert found.gap - found.gap_rounding - 1e-12 <= model.duality_gap_[0] <= 10 * model.tol


def test_an_indefinite_kernel_ends(client):
    kernel = hullgap.kernels.Sigmoid(0.1, coef0=-0.5)
    model = SVC(kernel=kernel).fit(chunked(X), Y)
    assert judge_pair(model, kernel, X, Y, np.ones(len(Y)), 0, 0, 1).violation <= 1.01 * model.tol


def test_a_fit_that_smo_would_not_end_gets_a_fallback(client):
    rows, labels = blobs(1500)
    assert SVC(C=1e5).fit(chunked(rows, 400), labels).duality_gap_[0] < 1e-2


@pytest.mark.parametrize("kernel", [hullgap.kernels.Gaussian(0.3), hullgap.kernels.Linear()], ids=str)
@pytest.mark.parametrize("max_iter", [-1, 5])
@pytest.mark.filterwarnings("ignore:.*max_iter")
def test_a_regression_has_a_true_gap_and_the_optimum_of_one_machine(kernel, max_iter, client, calls):
    rows, targets = wave(3000, 3)
    rows, targets, weights = rows.round(1), 1e4 + 50 * targets.round(1), np.arange(3000) % 3.0
    model = SVR(kernel=kernel, C=40, epsilon=9, max_iter=max_iter).fit(chunked(rows), chunked(targets, 777), weights)
    gap, rounding = judge_machine(model, kernel, rows, targets, weights)
    assert gap - rounding <= model.duality_gap_[0] * (1 + 1e-9) and model.fit_status_ == (max_iter > 0)
    assert ("along_path" if isinstance(kernel, hullgap.kernels.Linear) else "advance") in calls
    assert_array_equal(model.support_vectors_, rows[model.support_])
    if max_iter < 0:
        local = hullgap.SVR(**model.get_params(deep=False)).fit(rows, targets, weights)
        assert_allclose(model.predict(chunked(rows)).compute(), local.predict(rows), atol=0.3)
        assert model.score(chunked(rows), targets, weights) == pytest.approx(model.score(rows, targets, weights))
        assert hullgap.verify(model.certify(rows, targets, weights), rows, targets)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_regression_of_constant_targets(kernel, client):
    for epsilon in (0, 0.1):
        model = SVR(kernel=kernel, epsilon=epsilon).fit(chunked(X), np.full(6000, 3.0))
        assert_allclose(model.predict(X[:5]), 3)


@pytest.mark.parametrize(("seed", "rare"), [(6, 3), (7, 10), (10, 10), (12, 3), (14, 3)])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("weights", [np.ones(600), 1.0 + np.arange(600) % 3], ids=["plain", "weighted"])
def test_a_fit_whose_optimum_is_no_plane(seed, rare, kernel, weights, client):
    """A rare class inside the other has the optimum w = 0, at the cost 2 C for each rare row. The dual reaches that."""
    rows, labels = np.roll(np.random.default_rng(seed).normal(size=(600, 4)), -rare, 0), np.arange(600) >= 600 - rare
    model = SVC(kernel=kernel, degree=1).fit(chunked(rows, 200), labels, weights)
    assert model.fit_status_ == 0 and model.duality_gap_[0] <= 10 * model.tol
    assert np.abs(model.dual_coef_).sum() == pytest.approx(2 * weights[labels].sum(), rel=0.01)
    assert_allclose(model.decision_function(rows), -1, atol=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_regressions_and_many_classes_whose_optimum_is_no_plane(seed, client):
    random = np.random.default_rng(seed)
    rows, labels = random.normal(size=(600, 3)), np.repeat([0, 1, 2, 3], [570, 10, 10, 10])
    rows[labels > 0] /= 3
    targets = (labels > 0) * random.normal(size=600)
    regression = SVR(kernel="linear", C=10, epsilon=0).fit(chunked(rows, 200), targets)
    assert regression.fit_status_ == 0 and np.abs(regression.predict(rows)).max() < 1e-6
    assert regression.dual_coef_[0] @ targets[regression.support_] == pytest.approx(10 * np.abs(targets).sum())
    assert_matches_one_machine(
        SVC(kernel="linear", tol=1e-6, decision_function_shape="ovo").fit(chunked(rows, 200), labels), rows, labels
    )


def test_hard_margins(client):
    rows = X + np.outer(Y, [9, 0, 0, 0, 0, 0])
    assert_matches_one_machine(SVC(kernel="linear", C=np.inf).fit(chunked(rows), Y), rows)
    with pytest.raises(hullgap.HullsMeetError) as caught:
        SVC(kernel="linear", C=np.inf).fit(chunked(X), Y)
    assert_allclose(np.bincount(Y, caught.value.witness), 1)
    assert np.abs((caught.value.witness * (2 * Y - 1)) @ X).max() < 1e-9


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_limit_warns_with_a_true_gap(kernel, client):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(kernel=kernel, max_iter=4).fit(chunked(X), Y)
    assert model.duality_gap_[0] > 1e-2 and model.n_iter_[0] <= 4


@pytest.mark.parametrize(("kernel", "method"), [("rbf", "advance"), ("linear", "along_path")])
def test_a_worker_killed_in_mid_fit(kernel, method, doomed, calls):
    client, kill = doomed
    calls.before = lambda: calls[-1] == method and calls.count(method) == 4 and kill()
    assert_matches_one_machine(SVC(kernel=kernel, C=3).fit(chunked(X), chunked(Y)))
    assert calls.count("pose") == 2 and not leftovers(client)


def test_a_worker_that_restarts_on_its_port(calls):
    with worker_processes("first", "second") as (client, workers), in_use(client):
        address = workers.addresses()["first"]

        def restart():
            workers.kill("first")
            wait_until(lambda: address not in client.nthreads())
            workers.start("first", port=address.rpartition(":")[2])
            assert address in client.nthreads()

        calls.before = lambda: calls[-1] == "advance" and calls.count("advance") == 4 and restart()
        assert_matches_one_machine(SVC(C=3).fit(chunked(X), chunked(Y)))
    assert calls.count("pose") == 2


@pytest.mark.parametrize("kind", ["SVC", "LinearSVC"])
def test_a_fit_that_is_a_task_on_the_only_thread(kind):
    def fit():
        return getattr(hullgap.dask, kind)().fit(chunked(X[:2000]), Y[:2000])

    with Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
        assert client.submit(fit).result(timeout=120).score(X, Y) > 0.85


def test_data_that_cannot_be_recomputed(calls):
    """The second worker joins only when the first is about to die, so that no row can have been copied to it."""
    with worker_processes("first") as (client, workers), in_use(client):

        def replace_the_worker():
            workers.start("second")
            workers.kill("first")

        blocks = [da.from_delayed(future, (1000, 6), float) for future in client.scatter(np.split(X, 6))]
        calls.before = lambda: calls.count("advance") == 2 and calls[-1] == "advance" and replace_the_worker()
        with pytest.raises(hullgap.HullgapError, match="cannot be computed again"):
            SVC().fit(da.concatenate(blocks), Y)
        assert not leftovers(client)


def test_an_interrupt_leaves_only_the_users_data(client, calls):
    def interrupt():
        if calls.count("advance") == 2:
            raise KeyboardInterrupt

    calls.before, rows = interrupt, client.persist(chunked(X))
    with pytest.raises(KeyboardInterrupt):
        SVC().fit(rows, Y)
    assert not leftovers(client)
    assert_array_equal(rows.compute(), X)


@pytest.mark.parametrize(
    ("model", "rows", "labels", "words"),
    [
        (SVC(), X, Y, "Dask array"),
        (SVC(), chunked(X), Y[1:], "6,000 rows and y has 5,999"),
        (SVC(), chunked(X), 0 * Y, "two classes"),
        (SVC(), chunked(X * np.nan), Y, "NaN"),
        (NuSVC(if_hulls_meet="widen"), chunked(X), Y, "on a sample"),
        (NuSVC(), chunked(X), X[:, 1] > 2, "infeasible"),
        (SVR(C=np.inf), chunked(X), Y, "finite C"),
        (SVR(), chunked(X), np.where(Y, np.nan, 0), "NaN"),
    ],
    ids=range(8),
)
def test_bad_input_is_named(model, rows, labels, words, client):
    with pytest.raises(ValueError, match=words):
        model.fit(rows, labels)
    assert not leftovers(client)


def test_workers_compute_on_their_gpus(gpu, monkeypatch):
    from hullgap.matrices.cuda import CudaMatrix

    sums, counted = CudaMatrix._kernel_sums, []
    monkeypatch.setattr(CudaMatrix, "_kernel_sums", lambda *arguments: counted.append(1) or sums(*arguments))
    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        model = SVC(device="cuda").fit(chunked(X[:1500], 750), Y[:1500])
    assert counted
    assert_matches_one_machine(model.set_params(device="cpu"), X[:1500], Y[:1500])


def test_workers_keep_to_the_device_of_the_whole_job(gpu, monkeypatch):
    """One worker's rows alone would not be worth a GPU. The labels and the blocks to predict lie on one too."""
    from hullgap.matrices.cuda import CudaMatrix, ResidentSums
    from hullgap.solvers.primal.landmarks.cuda import CudaSpanDesign

    used = set()
    for kind, name in ((CudaMatrix, "_kernel_sums"), (ResidentSums, "__call__"), (CudaSpanDesign, "summed")):
        method = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *a, kind=kind, method=method: used.add(kind) or method(*a))
    monkeypatch.setattr(devices, "_WORTH_A_GPU", 600**2 * 38)
    monkeypatch.setattr("hullgap.dask.inputs.START_ROWS", 200)
    rows, labels = chunked(X[:600], 300), gpu.asarray(Y[:600])
    on_gpu = rows.map_blocks(gpu.asarray, meta=np.zeros((0, 0)))
    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        model = SVC(device="auto").fit(on_gpu, labels)
        assert used == {CudaMatrix}
        assert model.set_params(device="cuda").score(on_gpu, labels) > 0.85 and ResidentSums in used
        spanned = hullgap.dask.LandmarkSVC(n_landmarks=20, gamma=0.01, device="auto").fit(rows, labels)
    assert CudaSpanDesign in used and spanned.duality_gap_[0] <= 1e-3


def test_without_a_client_it_says_how_to_start_one():
    with pytest.raises(hullgap.HullgapError, match=r"Client\(\)"):
        SVC().fit(chunked(X), Y)


def test_searches_and_pairs_spread_through_joblib(client):
    rows, labels = blobs(4500, 4, 1.5, 3)
    models = hullgap.SVCCV(Cs=[1, 10], gammas=[0.1, 1], cv=2), hullgap.SVC()

    def pair_scores(model):  # a class's score counts votes, so it jumps where a pair's is near zero
        best = getattr(model, "best_estimator_", model)
        return best.set_params(decision_function_shape="ovo").decision_function(rows)

    for model in models:
        expected = pair_scores(model.fit(rows, labels))
        before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        with joblib.parallel_config(backend="dask", client=client):
            model.fit(rows, labels)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > before
        assert_allclose(pair_scores(model), expected, atol=1e-2)


def test_the_laplacian_scale_is_near_that_of_all_the_rows(client):
    model = SVC(kernel="laplacian").fit(chunked(X), chunked(Y))
    assert model._gamma == pytest.approx(1 / (6 * np.abs(X - X.mean()).mean()), rel=0.02)
    assert model.fit_status_ == 0
