"""Linear and landmark fits on a cluster, whose passes are ordinary tasks."""

import pickle
import time

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap.dask import LandmarkSVC, LandmarkSVR, LinearSVC, LinearSVR, inputs, linear, primal, summed
from hullgap.dask.tasks import Tasks
from hullgap.native.threads import OutOfTime
from hullgap.results import Status
from hullgap.solvers.primal.landmarks import choice
from tests.clusters import chunked, leftovers, wait_until
from tests.judging import span_objectives
from tests.linear_judging import PROBLEMS, least_objective, objective_of, rows_for
from tests.support import blobs, scores_of, wave

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:The .* landmarks miss")
X, Y = blobs(600, 4, 1.5)


@pytest.fixture
def passes(monkeypatch):
    """Makes the sample a small part of the rows, lists each pass over them, and runs ``passes.before`` ahead of it."""
    monkeypatch.setattr(inputs, "START_ROWS", 100)
    summed_over_parts = summed.SummedProblem.summed

    class Passes(list):
        before = staticmethod(lambda: None)

    def recorded(problem, terms_of, *arguments):
        made.append(getattr(terms_of, "func", terms_of).__name__)
        made.before()
        return summed_over_parts(problem, terms_of, *arguments)

    made = Passes()
    monkeypatch.setattr(summed.SummedProblem, "summed", recorded)
    return made


def on_cluster(model):
    return getattr(hullgap.dask, type(model).__name__)(**model.get_params())


def on_one_machine(model):
    return getattr(hullgap, type(model).__name__)(**model.get_params())


def assert_within_its_gap(model, objective, least):
    assert model.fit_status_ == 0 and model.duality_gap_[0] <= model.tol
    assert objective * (1 - model.duality_gap_[0]) <= least * (1 + 1e-7)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_every_linear_problem_reaches_its_optimum(problem, client, passes):
    data = rows, y, weights = rows_for(problem, "weighted", 200)
    model = on_cluster(PROBLEMS[problem]).fit(chunked(rows, 100), y, weights)
    assert_within_its_gap(model, objective_of(model, *data), least_objective(model, *data))
    assert "_response" in passes and "_product" not in passes and not leftovers(client)


def test_a_wide_one_sends_no_hessian(client, passes, monkeypatch):
    monkeypatch.setattr(linear, "MAX_HESSIAN_ORDER", 4)
    data = rows, y, _ = rows_for("squared hinge", "clean", 200, density=0.5)
    model = LinearSVC().fit(da.from_array(sp.csr_matrix(rows), chunks=(100, -1), asarray=False), y)
    assert_within_its_gap(model, objective_of(model, *data), least_objective(model, *data))
    assert "_product" in passes


@pytest.mark.parametrize(("kind", "data", "float32"), [(LandmarkSVC, (X, Y), True), (LandmarkSVR, wave(300, 3), False)])
def test_landmarks_are_those_of_one_machine_and_the_optimum_is_reached(
    kind, data, float32, client, passes, monkeypatch
):
    monkeypatch.setattr(choice, "_MIN_FLOAT32_ROWS", 0 if float32 else 10**6)
    (rows, y), weights = data, np.arange(len(data[1])) % 3.0
    model = kind(n_landmarks=15, C=2).fit(chunked(rows, 200), chunked(y, 77), weights)
    assert_within_its_gap(model, *span_objectives(model, rows, y, weights))
    assert_array_equal(model.support_, on_one_machine(model).fit(rows, y, weights).support_)
    assert model.shape_fit_ == rows.shape and passes and not leftovers(client)


def test_float64_goes_on_where_float32_stalls(client, passes, monkeypatch):
    monkeypatch.setattr(choice, "_MIN_FLOAT32_ROWS", 0)
    descend, roundings = primal.descend, []

    def stalling(tasks, stats, pose, remote_pose, has_hessian, start, *arguments):
        roundings.append(pose(stats.sample, lambda problem: problem.design.may_round))
        if roundings[-1]:
            return start._replace(status=Status.STALLED)
        return descend(tasks, stats, pose, remote_pose, has_hessian, start, *arguments)

    monkeypatch.setattr(primal, "descend", stalling)
    assert LandmarkSVC(n_landmarks=5, tol=0.01).fit(chunked(X), Y).fit_status_ == 0 and roundings == [True, False]


@pytest.mark.parametrize("model", [LandmarkSVC(n_landmarks=8), LinearSVC()], ids=str)
def test_sorted_classes_of_which_one_is_rare_and_one_has_no_weight(model, client, passes):
    rows, labels = blobs(600, 2, 2.0, 4)
    kept = np.flatnonzero((labels != 1) | (np.arange(600) < 12))
    kept = kept[np.argsort(labels[kept], kind="stable")]
    rows, labels = rows[kept], np.array(list("cabd"))[labels[kept]]
    model.set_params(class_weight={"a": 20, "b": 0, "c": 1, "d": 1})
    model.fit(da.from_array(rows, chunks=((150, 0, 160, 143), (1, 1))), labels)
    local = on_one_machine(model).fit(rows, labels)
    assert model.classes_.tolist() == ["a", "c", "d"] and model.fit_status_ == 0
    assert np.mean(model.predict(chunked(rows)).compute() == local.predict(rows)) > 0.99


@pytest.mark.parametrize("model", [LandmarkSVC(n_landmarks=9), LandmarkSVR(n_landmarks=9), LinearSVC(), LinearSVR()])
def test_few_rows_are_solved_on_the_driver_and_the_model_travels(model, client, spy, tmp_path):
    made = spy(summed.SummedProblem, "summed")
    expected = scores_of(on_one_machine(model).fit(X, Y), X)
    assert_allclose(scores_of(model.fit(chunked(X, 200), Y), chunked(X, 250)).compute(), expected, atol=2e-2)
    hullgap.save(model, tmp_path / "model")
    for other in (hullgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(scores_of(other, X), scores_of(model, X))
    assert not made and model.score(chunked(X), Y) == pytest.approx(model.score(X, Y))


@pytest.mark.parametrize("is_held", [True, False])
def test_files_are_read_in_each_pass_unless_they_fit_in_memory(is_held, client, passes, monkeypatch, spy, tmp_path):
    monkeypatch.setattr(Tasks, "memory", lambda _: X.nbytes * 4 - 1 + is_held)
    held, table = spy(Tasks, "held"), pd.DataFrame(X, columns=list("abcd")).assign(label=np.where(Y, "yes", "no"))
    dd.from_pandas(table, npartitions=3).to_parquet(tmp_path / "rows")
    frame = dd.read_parquet(tmp_path / "rows")
    model = LinearSVC(tol=1e-9).fit(frame[list("abcd")], frame.label)
    assert_allclose(model.coef_, hullgap.LinearSVC(tol=1e-9).fit(X, Y).coef_, atol=1e-4)
    assert any(len(values) == 3 for _, values in held) == is_held and list(model.feature_names_in_) == list("abcd")


def test_rows_that_change_between_passes_are_named(client, passes, monkeypatch, tmp_path):
    monkeypatch.setattr(Tasks, "memory", lambda _: 0)
    np.save(path := tmp_path / "rows.npy", X)
    passes.before = lambda: np.save(path, X[1:])
    with pytest.raises(hullgap.HullgapError, match="came out differently"):
        LinearSVC().fit(da.from_delayed(dask.delayed(np.load)(path), X.shape, float), Y)


@pytest.mark.parametrize(
    ("error", "raised"), [(TimeoutError, TimeoutError), (np.linalg.LinAlgError, hullgap.HullgapError)]
)
def test_a_partition_that_fails_in_a_later_pass_ends_the_fit(error, raised, client, passes, monkeypatch, tmp_path):
    def read():
        if (tmp_path / "broken").exists():
            raise error("the partition's own words")
        return X

    def break_for_one_pass():
        (tmp_path / "broken").unlink(missing_ok=True)
        if len(passes) == 3:
            (tmp_path / "broken").touch()

    monkeypatch.setattr(Tasks, "memory", lambda _: 0)
    passes.before = break_for_one_pass
    with pytest.raises(raised, match="own words"):
        LinearSVC().fit(da.from_delayed(dask.delayed(read)(), X.shape, float), Y)
    assert not leftovers(client)


@pytest.mark.parametrize("model", [LandmarkSVC(n_landmarks=15, tol=0.01), LinearSVC()], ids=str)
def test_a_lost_worker_changes_nothing(model, doomed, passes):
    client, kill = doomed
    expected = scores_of(clone(model).fit(chunked(X, 150), Y), X)
    passes.clear()
    passes.before = lambda: len(passes) == 4 and kill()
    assert_array_equal(scores_of(model.fit(chunked(X, 150), Y), X), expected)
    assert len(passes) > 4
    wait_until(lambda: len(client.nthreads()) == 1)


@pytest.mark.parametrize("max_iter", [1, 6])
def test_a_step_limit_warns_with_a_true_gap(max_iter, client, passes):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LandmarkSVC(n_landmarks=15, max_iter=max_iter).fit(chunked(X, 300), Y)
    objective, least = span_objectives(model, X, Y, np.ones(600))
    assert objective * (1 - model.duality_gap_[0]) <= least and model.n_iter_[0] <= max_iter


@pytest.mark.parametrize("count", [1, 2, 9])
def test_when_the_time_is_up_the_best_so_far_stands(count, client, passes, monkeypatch):
    def expire():
        if len(passes) == count:
            monkeypatch.setattr(hullgap.solvers.settings, "time", type("Late", (), {"monotonic": lambda: np.inf}))
            raise OutOfTime

    passes.before = expire
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = LandmarkSVC(n_landmarks=15, max_time=1e3).fit(chunked(X, 300), Y)
    assert model.fit_status_ == 1 and model.score(X, Y) > 0.6 and not leftovers(client)


def test_a_pass_is_left_at_the_deadline(client):
    may_end = distributed.Event()
    with Tasks() as tasks, pytest.raises(OutOfTime):
        tasks.computed([dask.delayed(may_end.wait)()], time.monotonic() + 0.01)
    may_end.set()


def test_workers_that_stay_paused_end_the_fit(doomed, monkeypatch):
    def pause(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-9

    monkeypatch.setattr(hullgap.dask.tasks, "_WAIT_FOR_WORKERS", 0.5)
    doomed[0].run(pause)
    wait_until(lambda: all(worker["status"] == "paused" for worker in doomed[0].scheduler_info()["workers"].values()))
    with pytest.raises(hullgap.HullgapError, match="memory is nearly full"):
        LinearSVC().fit(chunked(X), Y)


def stuck_on_a_paused_worker(client):
    """Returns the future of a task that one worker was given just before it paused. The other worker is idle."""

    def fill_memory(started):
        worker = distributed.get_worker()
        started.set()
        while not worker.state.ready:
            time.sleep(0.05)
        worker.memory_manager.memory_pause_fraction = 1e-9
        while worker.status.name != "paused":
            time.sleep(0.05)

    started = distributed.Event()
    filling = client.submit(fill_memory, started, workers=["first"])
    started.wait()
    stuck = client.submit(abs, -1, workers=["first"])
    filling.result()
    return stuck


def test_a_task_that_stays_on_one_paused_worker_ends_the_wait(doomed, monkeypatch):
    monkeypatch.setattr(hullgap.dask.tasks, "_WAIT_FOR_WORKERS", 0.5)
    stuck = stuck_on_a_paused_worker(doomed[0])
    with Tasks() as tasks, pytest.raises(hullgap.HullgapError, match="memory is nearly full"):
        tasks.results([stuck])


def test_a_paused_worker_is_asked_to_release_arrows_memory(doomed, monkeypatch):
    def release(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e9

    monkeypatch.setattr(hullgap.dask.tasks, "release_arrow_memory", release)
    stuck = stuck_on_a_paused_worker(doomed[0])
    with Tasks() as tasks:
        assert tasks.results([stuck]) == [1]


def test_an_interrupt_leaves_nothing(client, passes):
    def interrupt():
        if len(passes) == 3:
            raise KeyboardInterrupt

    passes.before, model = interrupt, LinearSVC()
    with pytest.raises(KeyboardInterrupt):
        model.fit(chunked(X, 200), Y)
    assert not leftovers(client) and not hasattr(model, "classes_")


@pytest.mark.parametrize(
    ("model", "weights", "words"),
    [
        (LandmarkSVC(kernel="sigmoid"), None, "indefinite"),
        (LinearSVR(), np.zeros(600), "Every weight"),
    ],
)
def test_bad_input_is_named(model, weights, words, client):
    with pytest.raises(ValueError, match=words):
        model.fit(chunked(X), Y, weights)
