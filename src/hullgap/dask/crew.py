"""The driver's hold on a cluster: tasks, one actor for each worker, and their repair."""

import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, Self, TypeVar

import distributed

from hullgap.dask.holder import Holder
from hullgap.dask.messages import Facts, Plan
from hullgap.dask.partitions import even_shares
from hullgap.errors import DeviceError, HullgapError

Result = TypeVar("Result")

_POLL = 0.25  # seconds between looks at the workers, while an answer is awaited
_NOTICE = 3.0  # seconds that the scheduler may take to learn of a death
_WAIT_FOR_WORKERS = 60.0
_MOST_REPAIRS = 20
_GONE = (
    "Part of the data was lost with a worker, and cannot be computed again. Build X and y from files or functions, "
    "not with client.scatter; if workers keep dying, give them more memory."
)


class _WorkerLost(Exception):
    pass


class Crew:
    """The holders of one fit. As a context, it leaves nothing behind on the cluster."""

    def __init__(self, threads: int | None) -> None:
        self._client: Any = None
        with suppress(ValueError):
            self._client = distributed.get_client()
        if self._client is None or self._client.status != "running":
            raise DeviceError(
                "No Dask client is running. Start one first: from dask.distributed import Client; client = Client()"
            )
        self._threads = threads
        self._repairs = 0
        self._futures: list[Any] = []
        self._holders: dict[int, tuple[Any, Any, str]] = {}  # the future, the actor and its worker
        self.facts: list[Facts] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._holders.clear()
        if self._client.status == "running":
            self._client.cancel(self._futures)

    def __len__(self) -> int:
        return len(self._shares)

    def run(self, tasks: list[Any]) -> list[Any]:
        self._workers()
        futures = list(self._client.compute(tasks))
        self._futures += futures
        return futures

    def results(self, futures: list[Any]) -> list[Any]:
        while True:
            try:
                distributed.wait(futures, timeout=4 * _POLL)
                return list(self._client.gather(futures))
            except TimeoutError:
                self._workers()
            except (CancelledError, distributed.KilledWorker) as error:
                raise DeviceError(_GONE) from error

    def start_holders(self, plan: Plan, parts: list[Any], sizes: Sequence[float]) -> None:
        """Start a holder for each share of the parts, on the free worker that already has most of that share.

        The shares and their order do not depend on where the parts lie, and so neither does the fit.
        """
        free = sorted(self._workers())
        homes = self._client.who_has(parts)
        self._plan = plan
        self._shares: list[tuple[str, list[Any]]] = []
        for share in even_shares(sizes, len(free)):
            held = [
                sum(sizes[index] for index in share if worker in homes.get(parts[index].key, ())) for worker in free
            ]
            worker = free.pop(held.index(max(held)))
            self._shares.append((worker, [parts[index] for index in share]))
        self.facts = self.retrying(lambda: self.ask("facts"))

    def retrying(self, work: Callable[[], Result]) -> Result:
        """Do ``work``, and again whenever a worker dies under it. It must set the holders up itself."""
        while True:
            try:
                self._start_missing_holders()
                return work()
            except _WorkerLost:
                self._repairs += 1
                if self._repairs > _MOST_REPAIRS:
                    raise DeviceError(
                        f"Workers died {self._repairs} times in this fit. Give them more memory."
                    ) from None

    def ask(self, method: str, *arguments: Any) -> list[Any]:
        """Make one round trip, and return every holder's answer."""
        try:
            calls = [self._holders[index][1].do(method, arguments) for index in range(len(self))]
            return [self._answer(call) for call in calls]
        except (HullgapError, _WorkerLost):
            raise
        except Exception:
            for _ in range(int(_NOTICE / _POLL)):
                self._require_holders()
                time.sleep(_POLL)
            raise

    def _answer(self, call: Any) -> Any:
        """Wait for the answer while watching the workers, since a call to a dead actor never returns."""
        while True:
            try:
                return call.result(timeout=_POLL)
            except TimeoutError:
                if call.done():
                    return call.result()
                self._require_holders()

    def _require_holders(self) -> None:
        alive = self._client.nthreads()
        if lost := [index for index, (*_, worker) in self._holders.items() if worker not in alive]:
            self._client.cancel([self._holders.pop(index)[0] for index in lost])
            raise _WorkerLost

    def _start_missing_holders(self) -> None:
        missing = [index for index in range(len(self)) if index not in self._holders]
        if not missing:
            return
        workers, futures = self._workers(), []
        busy = [worker for *_, worker in self._holders.values()]
        for index in missing:
            worker, parts = self._shares[index]
            worker = worker if worker in workers else min(workers, key=busy.count)
            busy.append(worker)
            arguments = self._plan, index, len(self), self._threads or workers[worker]
            place = {"key": f"hullgap-holder-{uuid.uuid4().hex}", "workers": [worker], "allow_other_workers": True}
            futures.append(self._client.submit(Holder, *arguments, *parts, actor=True, **place))
        self._futures += futures
        actors, homes = self.results(futures), self._client.who_has(futures)
        for index, future, actor in zip(missing, futures, actors, strict=True):
            self._holders[index] = future, actor, next(iter(homes.get(future.key, ())), "")
        if self.facts and self.ask("facts") != self.facts:
            raise DeviceError(
                "A worker died, and its rows came out differently when computed again. Seed or store them."
            )

    def _workers(self) -> dict[str, int]:
        """Return each worker's threads, by its address."""
        deadline = time.monotonic() + _WAIT_FOR_WORKERS
        while not (workers := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise DeviceError(
                    f"The cluster has had no worker for {_WAIT_FOR_WORKERS:.0f} s. Start one: dask worker"
                )
            time.sleep(_POLL)
        return dict(workers)
