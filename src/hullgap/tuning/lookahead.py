"""Keeping every core busy while a walk asks for one fit at a time, by starting those that it will probably ask for."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future
from contextvars import copy_context
from typing import Generic, NamedTuple, Self, TypeVar

import joblib

from hullgap.native.threads import Team, in_background, on_cluster, wait_for

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


class _Started(NamedTuple, Generic[Result]):
    future: Future[Result]
    team: Team


class Lookahead(Generic[Key, Result]):
    """Runs ``work`` on so many lanes, which share the team. A result or an error is seen only if it is asked for.

    With ``keeps_results``, which suits small ones, a result that is no longer likely to be asked for is kept.
    """

    def __init__(self, work: Callable[[Key, Team], Result], team: Team, lanes: int, keeps_results: bool) -> None:
        self._work, self._team, self._lanes, self._keeps_results = work, team, lanes, keeps_results
        self._threads = team.size // lanes
        self._started: dict[Key, _Started[Result]] = {}
        self._abandoned: list[Future[Result]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for key in list(self._started):
            self._abandon(key)
        wait_for(self._abandoned)

    def result(self, key: Key, likely: Sequence[Key]) -> Result:
        """Return the work's result. ``likely`` are the keys that may be asked for next, the likeliest first."""
        if self._lanes == 1:
            return copy_context().run(self._work, key, self._team.child(self._threads))
        wanted = list(dict.fromkeys([key, *likely]))
        for stale in self._started.keys() - wanted:
            if not (self._keeps_results and self._started[stale].future.done()):
                self._abandon(stale)
        while True:
            running = self._fill_lanes(wanted)
            if self._started[key].future.done():
                return self._started.pop(key).future.result()
            wait_for(running, FIRST_COMPLETED)

    def _fill_lanes(self, wanted: list[Key]) -> list[Future[Result]]:
        """Start the likeliest work for which there is room, and return all that is running."""
        running = [key for key in wanted if key in self._started and not self._started[key].future.done()]
        if wanted[0] not in self._started and len(running) == self._lanes:
            self._abandon(running.pop())
        waiting = [key for key in wanted if key not in self._started]
        for key in waiting[: self._lanes - len(running)]:
            team = self._team.child(self._threads)
            self._started[key] = _Started(in_background(copy_context().run, self._work, key, team), team)
            running.append(key)
        return [self._started[key].future for key in running]

    def _abandon(self, key: Key) -> None:
        future, team = self._started.pop(key)
        team.stop()
        self._abandoned = [each for each in (*self._abandoned, future) if not each.done()]


class ClusterBatches(Generic[Key, Result]):
    """The same on joblib's cluster: the likeliest work goes along with each batch, to the workers that are left."""

    def __init__(self, work: Callable[[Key, Team], Result]) -> None:
        self._work = work
        self._done: dict[Key, Result | Exception] = {}

    def result(self, key: Key, likely: Sequence[Key]) -> Result:
        if key not in self._done:
            waiting = [each for each in dict.fromkeys([key, *likely]) if each not in self._done]
            batch = waiting[: joblib.effective_n_jobs(-1)]
            outcomes = on_cluster(_outcome, [(self._work, each) for each in batch])
            self._done.update(zip(batch, outcomes, strict=True))
        outcome = self._done.pop(key)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _outcome(work: Callable[[Key, Team], Result], key: Key) -> Result | Exception:
    try:
        return copy_context().run(work, key, Team(1))
    except Exception as error:
        return error
