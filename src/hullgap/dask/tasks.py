"""Ordinary tasks on the current client. If a worker dies, the scheduler runs its tasks again."""

import asyncio
import math
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, Self

import dask
import distributed

from hullgap.arrays import slices
from hullgap.dask.adaptive import KEY_PREFIX, workers_kept
from hullgap.errors import DeviceError
from hullgap.native.threads import OutOfTime

POLL = 0.25  # seconds between checks on the workers, while an answer is awaited
CHANGED_ROWS = "Some rows came out differently when they were computed again. Seed or store them."

_WAIT_FOR_WORKERS = 60.0
_WAIT_FOR_REQUESTED_WORKERS = 3600.0  # which may stand in a job queue, or boot in a cloud
_FAN_IN = 4  # results that one task combines
_ANY_GRAPH = {"distributed.admin.large-graph-warning-threshold": 2**62}
_NO_WORKER = "The cluster has had no worker for {:.0f} s. Start one: dask worker"
_NONE_ARRIVED = "The cluster has asked for workers, but none has come in {:.0f} s. Look at their logs or their queue."
_PAUSED = (
    "The fit has waited {:.0f} s for a worker that is paused, since its memory is nearly full. Raise the workers' "
    "memory_limit, or cut the rows into smaller partitions."
)
_GONE = (
    "Part of the data was lost with a worker, and cannot be computed again. Build X and y from files or functions, "
    "not with client.scatter; if workers keep dying, give them more memory."
)


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return a delayed call with a key of its own, so that ending it cannot touch the user's data."""
    name = getattr(function, "func", function).__name__.strip("_")
    return dask.delayed(function)(*arguments, dask_key_name=f"{KEY_PREFIX}{name}-{uuid.uuid4().hex}")


def combined(combine: Callable[[list[Any]], Any], values: list[Any]) -> Any:
    """Return the delayed combination of the values, by a tree whose shape depends on their number alone."""
    while len(values) > 1:
        values = [task(combine, values[group]) for group in slices(len(values), _FAN_IN)]
    return values[0]


def release_arrow_memory() -> None:
    """Arrow keeps the memory of the files that it has read. A worker that pauses for that would never give it back."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()


class Tasks:
    """The tasks of one fit. As a context, it leaves nothing behind on the cluster."""

    def __init__(self) -> None:
        self.client: Any = None
        with suppress(ValueError):
            self.client = distributed.get_client()
        if self.client is None or self.client.status != "running":
            raise DeviceError(
                "No Dask client is running. Start one first: from dask.distributed import Client; client = Client()"
            )
        self._futures: list[Any] = []
        self._actors: list[Any] = []
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            # A fit that is itself a task gives up its thread, which the tasks that it waits for may need.
            with suppress(ValueError):
                distributed.get_worker()
                exits.enter_context(distributed.worker_client())
            exits.enter_context(workers_kept(self.client))
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._exits:
            self._release(0, 0)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is held or started within this context goes at its end, and not at that of the fit."""
        future_count, actor_count = len(self._futures), len(self._actors)
        try:
            yield
        finally:
            self._release(future_count, actor_count)

    def _release(self, first_future: int, first_actor: int) -> None:
        if self.client.status == "running":
            self.client.cancel(self._actors[first_actor:])  # whose handles a traceback may still hold
        for future in self._futures[first_future:]:
            future.release()  # cancelling one with unnamed dependents breaks the scheduler's link to the client
        del self._futures[first_future:], self._actors[first_actor:]

    def held(self, values: Sequence[Any]) -> list[Any]:
        """Start computing the delayed values, and return futures that keep them on the workers until the fit ends."""
        self.workers()
        futures = list(self.client.compute(values))
        self._futures += futures
        return futures

    def actor(self, worker: str, kind: type, *arguments: Any) -> Any:
        """Return the future of an actor that lives until the fit ends, on that worker if it is still there."""
        key = f"{KEY_PREFIX}{kind.__name__.lower()}-{uuid.uuid4().hex}"
        place = {"workers": [worker], "allow_other_workers": True}
        self._actors.append(self.client.submit(kind, *arguments, actor=True, key=key, **place))
        return self._actors[-1]

    def shared(self, value: Any) -> Any:
        """Return a future of a large value. Unlike a scattered one, it outlives any worker."""
        with dask.config.set(_ANY_GRAPH):
            return self.held([task(partial(_constant, value))])[0]

    def computed(self, values: Sequence[Any], deadline: float = math.inf) -> list[Any]:
        """Return the delayed values, and keep nothing of them on the workers. Raises `OutOfTime` at the deadline."""
        with dask.config.set(_ANY_GRAPH):
            futures = list(self.client.compute(values))
        try:
            return self.results(futures, deadline)
        finally:
            for future in futures:
                future.release()

    def results(self, futures: list[Any], deadline: float = math.inf) -> list[Any]:
        """Wait for the futures' values, and raise the error of the first task that fails.

        It polls without a timeout exception, so that a task's own ``TimeoutError`` cannot be taken for one. It lasts
        until the values have arrived, since their worker may die after it has computed them.
        """
        gathering = asyncio.run_coroutine_threadsafe(_gathered(self.client, futures), self.client.loop.asyncio_loop)
        last_at_work = time.monotonic()
        while time.monotonic() < deadline:
            if wait([gathering], timeout=POLL).done:
                return _values_of(gathering.result(), futures)
            has_paused = bool(_paused(self._working()))
            if not (has_paused and self.client.run_on_scheduler(_waits_for_the_paused)):
                last_at_work = time.monotonic()
            elif time.monotonic() > last_at_work + _WAIT_FOR_WORKERS:
                raise DeviceError(_PAUSED.format(_WAIT_FOR_WORKERS))
        raise OutOfTime

    def workers(self) -> dict[str, int]:
        """Return each worker's threads, by its address."""
        return {address: worker["nthreads"] for address, worker in self._working().items()}

    def process_ids(self) -> dict[str, str]:
        """Return an id for each worker's process, by its address. A restart may keep the address, but not the id."""
        return dict(self.client.run_on_scheduler(_process_ids))

    def memory(self) -> float:
        """Return the sum of the workers' memory limits, in bytes."""
        return float(sum(worker["memory_limit"] or math.inf for worker in self._working().values()))

    def _working(self) -> dict[str, Any]:
        """Return the scheduler's record of each worker, once any is at work. Dask itself would wait for ever."""
        began = time.monotonic()
        demand = None
        while True:
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            if paused := _paused(workers):
                self.client.run(release_arrow_memory, workers=paused, on_error="ignore")
            if len(paused) < len(workers):
                return dict(workers)
            if not workers and demand is None:  # an adaptive cluster starts a worker only for a task that waits
                demand = self.client.compute(task(_constant, None))
                self._futures.append(demand)
            patience, trouble = self._patience(has_workers=bool(workers))
            if time.monotonic() > began + patience:
                raise DeviceError(trouble.format(patience))
            time.sleep(POLL)

    def _patience(self, has_workers: bool) -> tuple[float, str]:
        """Return how many seconds to wait while no worker is at work, and what to say after that."""
        if has_workers:
            return _WAIT_FOR_WORKERS, _PAUSED
        if getattr(self.client.cluster, "requested", None):  # a client that was given an address has no cluster
            return _WAIT_FOR_REQUESTED_WORKERS, _NONE_ARRIVED
        return _WAIT_FOR_WORKERS, _NO_WORKER


async def _gathered(client: Any, futures: list[Any]) -> list[Any] | BaseException:
    """Return the values or the error. If it were raised, asyncio would take some kinds of error for its own."""
    try:
        return list(await client.gather(futures, asynchronous=True))
    except BaseException as error:
        return error


def _values_of(outcome: list[Any] | BaseException, futures: list[Any]) -> list[Any]:
    """Return what was gathered, or raise its error. A task's own ``CancelledError`` cancels no future."""
    if not isinstance(outcome, BaseException):
        return outcome
    is_cancelled = isinstance(outcome, CancelledError) and any(future.cancelled() for future in futures)
    if is_cancelled or isinstance(outcome, distributed.KilledWorker):
        raise DeviceError(_GONE) from outcome
    raise outcome


def _constant(value: Any) -> Any:
    return value


def _paused(workers: dict[str, Any]) -> list[str]:
    return [address for address, worker in workers.items() if worker["status"] == "paused"]


def _waits_for_the_paused(dask_scheduler: Any) -> bool:
    """Return whether all the waiting tasks are stuck on paused workers. Dask does not move them to the others."""
    busy = [worker for worker in dask_scheduler.workers.values() if worker.processing]
    return bool(busy) and all(worker.status.name == "paused" and not worker.executing for worker in busy)


def _process_ids(dask_scheduler: Any) -> dict[str, str]:
    return {address: worker.server_id for address, worker in dask_scheduler.workers.items()}
