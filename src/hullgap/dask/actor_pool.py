"""The pool of Dask actors of an exact fit: one on each worker, and a new one whenever a worker dies."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from hullgap.dask.messages import Facts, Failure, Plan
from hullgap.dask.shard_actor import ShardActor
from hullgap.dask.tasks import CHANGED_ROWS, POLL, Tasks
from hullgap.errors import DeviceError

Result = TypeVar("Result")

_DEATH_NOTICE_SECONDS = 60.0  # that the scheduler may take to learn of a worker's death
_MAX_REPAIRS = 20
_UNREACHABLE = (
    "A worker does not answer, though the scheduler still lists it. Look at its log; if the client cannot reach the "
    "workers, leave out direct_to_workers=True."
)


class _WorkerLost(Exception):
    """An actor is gone with its worker, and the work must begin again."""


class _Placement(NamedTuple):
    future: Any
    actor: Any
    worker: str
    process_id: str | None  # changes if the worker restarts


class ActorPool:
    """A `ShardActor` for each share of the parts, on the unused worker that already has most of that share.

    The shares and their order do not depend on where the parts lie, and so neither does the fit.
    """

    def __init__(self, tasks: Tasks, plan: Plan, parts: list[Any], sizes: Sequence[float]) -> None:
        self._tasks = tasks
        self._client = tasks.client
        self._plan = plan
        self._repairs = 0
        self._placements: dict[int, _Placement] = {}
        self._shares: list[tuple[str, list[Any]]] = []  # the worker, and the parts
        free = sorted(tasks.workers())
        homes = self._client.who_has(parts)
        for share in _even_shares(sizes, len(free)):
            held = [
                sum(sizes[index] for index in share if worker in homes.get(parts[index].key, ())) for worker in free
            ]
            worker = free.pop(held.index(max(held)))
            self._shares.append((worker, [parts[index] for index in share]))
        self.facts: list[Facts] = []
        self.facts = self.retrying(lambda: self.ask("facts"))

    def __len__(self) -> int:
        return len(self._shares)

    def retrying(self, work: Callable[[], Result]) -> Result:
        """Do ``work``, and again whenever a worker dies under it. It must set up the actors' state itself."""
        while True:
            try:
                self._start_missing_actors()
                return work()
            except _WorkerLost:
                self._repairs += 1
                if self._repairs > _MAX_REPAIRS:
                    raise DeviceError(
                        f"Workers died {self._repairs} times in this fit. Give them more memory."
                    ) from None

    def ask(self, method: str, *arguments: Any) -> list[Any]:
        """Make one round trip, and return every actor's answer."""
        try:
            calls = [self._placements[index].actor.do(method, arguments) for index in range(len(self))]
            answers = [self._answer(call) for call in calls]
        except _WorkerLost:
            raise
        except Exception as error:  # of any kind, if a worker died under the call
            for _ in range(int(_DEATH_NOTICE_SECONDS / POLL)):
                self._require_actors()
                time.sleep(POLL)
            raise DeviceError(_UNREACHABLE) from error
        for answer in answers:
            if isinstance(answer, Failure):
                raise answer.error
        return answers

    def _answer(self, call: Any) -> Any:
        """Wait for the answer while watching the workers, since a call to a dead actor never returns."""
        while True:
            try:
                return call.result(timeout=POLL)
            except TimeoutError:
                if call.done():
                    return call.result()
                self._require_actors()

    def _require_actors(self) -> None:
        process_ids = self._tasks.process_ids()
        if lost := [
            index
            for index, placed in self._placements.items()
            if process_ids.get(placed.worker, "") != placed.process_id
        ]:
            self._client.cancel([self._placements.pop(index).future for index in lost])
            raise _WorkerLost

    def _start_missing_actors(self) -> None:
        missing = [index for index in range(len(self)) if index not in self._placements]
        if not missing:
            return
        workers = self._tasks.workers()
        process_ids = self._tasks.process_ids()
        futures = []
        busy = [placed.worker for placed in self._placements.values()]
        for index in missing:
            worker, parts = self._shares[index]
            worker = worker if worker in workers else min(workers, key=busy.count)
            busy.append(worker)
            arguments = self._plan, index, len(self), self._plan.threads or workers[worker]
            futures.append(self._tasks.actor(worker, ShardActor, *arguments, *parts))
        actors = self._tasks.results(futures)
        homes = self._client.who_has(futures)
        for index, future, actor in zip(missing, futures, actors, strict=True):
            home = next(iter(homes.get(future.key, ())), "")
            self._placements[index] = _Placement(future, actor, home, process_ids.get(home))
        if self.facts and self.ask("facts") != self.facts:
            raise DeviceError(f"A worker died. {CHANGED_ROWS}")


def _even_shares(sizes: Sequence[float], count: int) -> list[list[int]]:
    """Deal the parts' indices into at most ``count`` shares: the largest part first, each to the lightest share."""
    shares: list[list[int]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        lightest = loads.index(min(loads))
        shares[lightest].append(index)
        loads[lightest] += sizes[index]
    return [sorted(share) for share in shares if share]
