"""Sharing a fit's time and memory among its problems, so that none is starved and together they keep the limits."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from hullgap.results import Status
from hullgap.solvers.settings import Settings

_PROBLEMS_PER_THREAD = 2  # from which it pays to give each thread whole problems
_MIN_PROBLEM_BYTES = 16 * 2**20  # bytes that one problem needs to go at full speed
_ALWAYS_SIDE_BY_SIDE = 4  # problems, however little memory each then has


def problems_at_once(count: int, settings: Settings, least_memory: float = _MIN_PROBLEM_BYTES) -> int:
    """Return how many of so many problems should be solved side by side, if each needs that much memory."""
    if count < _PROBLEMS_PER_THREAD * settings.team.size:
        return 1
    return min(settings.team.size, most_in_memory(settings.memory, least_memory))


def most_in_memory(memory: float, least_memory: float = _MIN_PROBLEM_BYTES) -> int:
    """Return how many problems may share that much memory."""
    return max(int(memory // least_memory), _ALWAYS_SIDE_BY_SIDE)


def side_by_side(settings: Settings, at_once: int) -> Settings:
    """Return the settings of each of so many problems, with its share of the threads and the memory."""
    if at_once == 1:
        return settings
    team = settings.team.part(max(settings.team.size // at_once, 1))
    return replace(settings, team=team, memory=settings.memory / at_once)


def solve_in_turns(
    solve: Callable[[int, Settings], Status | None], costs: Mapping[int, float], settings: Settings, at_once: int = 1
) -> None:
    """Call ``solve`` for each problem in ``costs``, with a share of the time left in proportion to its likely cost.

    Time that one leaves unused goes to the later ones. If some is left at the end, ``solve`` is called again for those
    that ran out of theirs, and should go on from its earlier result. ``settings`` are those of one problem.
    """
    team = settings.team.part(at_once).until(math.inf)
    waiting_cost, lock = math.fsum(costs.values()), threading.Lock()
    late: list[int] = []

    def first_turn(index: int) -> None:
        nonlocal waiting_cost
        with lock:
            share = at_once * costs[index] / max(waiting_cost, costs[index])
            waiting_cost -= costs[index]
        if solve(index, settings.with_share_of_time(share)) == Status.OUT_OF_TIME and share < 1:
            late.append(index)

    def second_turn(index: int) -> None:
        if time.monotonic() < settings.deadline:
            solve(index, settings)

    team.run(first_turn, list(costs))
    team.run(second_turn, late)
