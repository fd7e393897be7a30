"""How a fit waits on a cluster: for tasks and actors that fail, and for workers that an adaptive cluster controls."""

import asyncio
import concurrent.futures

import dask
import dask.array as da
import pytest
from distributed import Client, LocalCluster, Worker
from distributed.deploy import Adaptive
from sklearn.base import clone

import hullgap
from hullgap.dask import SVC, SVR, LandmarkSVC, LandmarkSVR, LinearSVC, LinearSVR, NuSVC, actor_pool, inputs, tasks
from hullgap.dask.shard_actor import ShardActor
from hullgap.dask.summed import SummedProblem
from tests.clusters import chunked, in_use, leftovers, wait_until, worker_processes, worker_threads
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:The .* landmarks miss")
X, Y = blobs(600, 4, 3.0)
ONE_OF_EACH_KIND = [SVC(), LinearSVC(), LandmarkSVC(n_landmarks=15, tol=0.01)]


def fitted(model):
    return clone(model).fit(chunked(X, 100), Y)


@pytest.fixture
def before_each_round(monkeypatch):
    """Sets a function to run ahead of each round trip of an exact fit, and of each pass of any other."""
    monkeypatch.setattr(inputs, "START_ROWS", 100)

    def set_hook(hook):
        for owner, name in ((actor_pool.ActorPool, "ask"), (SummedProblem, "summed")):
            method = getattr(owner, name)
            monkeypatch.setattr(owner, name, lambda *arguments, method=method: (hook(), method(*arguments))[1])

    return set_hook


def adapt_once(client, maximum=2):
    """Has Dask's own policy resize the cluster now, in place of its timer, and returns the count of workers."""
    policy = Adaptive(client.cluster, interval=0, minimum=0, maximum=maximum, wait_count=1)
    client.cluster.sync(policy.adapt)
    return len(client.cluster.plan)


@pytest.mark.parametrize("error", [TimeoutError, concurrent.futures.CancelledError, asyncio.CancelledError, OSError])
@pytest.mark.parametrize("model", ONE_OF_EACH_KIND, ids=str)
def test_a_partitions_error_ends_the_fit_as_it_is(model, error):
    def read():
        raise error("the file server did not answer")

    with worker_threads(1) as client:
        with pytest.raises(error, match="the file server"):
            clone(model).fit(da.from_delayed(dask.delayed(read)(), X.shape, float), Y)
        assert not leftovers(client)


@pytest.mark.parametrize("error", [TimeoutError, OSError, MemoryError])
def test_so_does_an_actors_error(error, monkeypatch):
    def fail(*_):
        raise error("the actor's own words")

    monkeypatch.setattr(ShardActor, "advance", fail)
    with worker_threads(2) as client:
        with pytest.raises(error, match="own words"):
            fitted(SVC())
        assert not leftovers(client)


def test_an_actor_that_cannot_be_reached_is_named(monkeypatch):
    async def refuse(worker, **_):
        return {"status": "error", "exception": OSError("no route")}

    monkeypatch.setattr(Worker, "actor_execute", refuse)
    monkeypatch.setattr(actor_pool, "_DEATH_NOTICE_SECONDS", 0.25)
    with worker_threads(1) as client:
        with pytest.raises(hullgap.HullgapError, match="does not answer"):
            fitted(SVC())
        assert not leftovers(client)


def test_a_value_that_is_lost_with_the_last_worker_ends_the_wait(monkeypatch):
    """The worker dies after it has computed the value, and before that is fetched."""
    with worker_processes("first") as (client, workers), in_use(client), tasks.Tasks() as fit:
        gather = client.gather
        futures = fit.held([tasks.task(abs, -1)])
        wait_until(futures[0].done)
        monkeypatch.setattr(client, "gather", lambda *a, **k: workers.kill() or gather(*a, **k))
        monkeypatch.setattr(tasks, "_WAIT_FOR_WORKERS", 0.0)
        with pytest.raises(hullgap.HullgapError, match="no worker"):
            fit.results(futures)


@pytest.mark.parametrize(
    "model", [*ONE_OF_EACH_KIND, NuSVC(), SVR(), LinearSVR(), LandmarkSVR(n_landmarks=40)], ids=str
)
def test_an_adaptive_cluster_starts_from_no_worker_and_returns_to_none(model):
    with worker_threads(0) as client:
        client.cluster.adapt(minimum=0, maximum=2, interval="50ms")
        assert fitted(model).fit_status_ == 0 and not leftovers(client)
        wait_until(lambda: not client.nthreads())


@pytest.mark.parametrize("model", ONE_OF_EACH_KIND, ids=str)
def test_an_adaptive_cluster_keeps_the_workers_of_a_fit(model, before_each_round):
    with worker_threads(2) as client:
        counts = []
        before_each_round(lambda: counts.append(adapt_once(client)))
        assert fitted(model).fit_status_ == 0 and set(counts) == {2}
        assert not leftovers(client) and adapt_once(client) == 0


def test_it_may_close_a_worker_that_the_fit_does_not_use(before_each_round):
    with worker_threads(1) as client:
        own = set(client.nthreads())

        def add_a_worker_and_adapt():
            client.cluster.scale(2)
            client.wait_for_workers(2)
            assert adapt_once(client) == 1 and set(client.nthreads()) == own

        rounds = []
        before_each_round(lambda: rounds.append(1) or len(rounds) != 3 or add_a_worker_and_adapt())
        assert fitted(SVC()).fit_status_ == 0 and len(rounds) > 3


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("model", ONE_OF_EACH_KIND, ids=str)
def test_a_fit_that_is_cut_short_lets_its_workers_go(model, error, before_each_round):
    def fail():
        raise error

    before_each_round(fail)
    with worker_threads(2) as client:
        with pytest.raises(error):
            fitted(model)
        assert not leftovers(client) and adapt_once(client) == 0


def test_so_does_one_whose_client_goes_away():
    with worker_threads(1) as client:
        with Client(client.scheduler.address) as driver, tasks.Tasks() as fit:
            assert fit.client is driver and fit.computed([tasks.task(abs, -1)]) == [1]
            assert adapt_once(client) == 1
            driver.close()
        assert not leftovers(client) and adapt_once(client) == 0


@pytest.mark.parametrize("model", ONE_OF_EACH_KIND, ids=str)
def test_a_cluster_that_never_gets_a_worker_ends_the_fit(model, monkeypatch):
    monkeypatch.setattr(tasks, "_WAIT_FOR_WORKERS", 0.0)
    with worker_threads(0) as client:
        with pytest.raises(hullgap.HullgapError, match=r"no worker for 0 s\. Start one"):
            fitted(model)
        assert not leftovers(client)


def test_workers_that_the_cluster_has_asked_for_get_longer(monkeypatch):
    """As with a job queue, the cluster has asked for a worker, which comes only after the usual wait is over."""
    monkeypatch.setattr(tasks, "_WAIT_FOR_WORKERS", -1.0)
    with worker_threads(0) as client:
        looks = []

        def requested(cluster):
            looks.append(1)
            if len(looks) == 3:
                cluster.scale(1)
            return {"a job"}

        monkeypatch.setattr(LocalCluster, "requested", property(requested))
        with monkeypatch.context() as impatient:
            impatient.setattr(tasks, "_WAIT_FOR_REQUESTED_WORKERS", -1.0)
            with pytest.raises(hullgap.HullgapError, match="asked for workers, but none has come"):
                fitted(SVC())
        assert fitted(SVC()).fit_status_ == 0 and not leftovers(client)
