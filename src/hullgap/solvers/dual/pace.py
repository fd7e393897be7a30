"""SMO on many small problems under a time limit: each gets the steps that the clock allows, so that none is starved."""

import math
import time

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.native.smo import StopRule
from hullgap.native.whole import Problems, Stage
from hullgap.solvers.dual.problem import Batch
from hullgap.solvers.settings import Settings

_SLICES = 24  # in which the problems are solved; the pace is corrected after each
_SOLVING_SHARE = 0.9  # of the time left; the rest is for judging the results
_MIN_MEASURED_SHARE = 0.05  # of the time allowed, before the speed is trusted; the first calls are mostly overhead
_CENTROID_ROWS = 24  # of each side; together they fill one tile


def run_paced(problems: Problems, batch: Batch, chosen: Ints, rule: StopRule, settings: Settings) -> Ints:
    """Run SMO on the chosen problems. Return those that have no gradient yet, since the time ran out.

    Nothing is limited as long as the clock shows that all can be finished in time.
    """
    state, threads = problems.state, problems.plan.lanes
    pace = _Pace(batch.sizes, len(chosen), threads, settings)
    waiting, cut = chosen, chosen[:0]
    while len(waiting) and not pace.is_over():
        settings.team.check_time()
        some = pace.next_slice(waiting)
        if pace.step_limit < rule.max_steps:
            start_from_centroids(batch, some, state.dual)
            left = problems.solve_some(some, rule._replace(max_steps=int(pace.step_limit), needs_most_rows=False))
        else:
            left = problems.solve_some(some, rule)
        solved = np.setdiff1d(some, left, assume_unique=True)
        cut = np.append(cut, solved[state.steps[solved] >= pace.step_limit])
        waiting = np.append(left, waiting[len(some) :])
        pace.record(solved, state.steps[solved], waiting)
    while len(cut) and not settings.limit_reached(0):
        cut = np.append(problems.solve_some(cut[:threads], rule), cut[threads:])
    return np.append(cut[state.stages[cut] != Stage.SOLVED], waiting)


def start_from_centroids(batch: Batch, chosen: Ints, dual: Floats) -> None:
    """Start each chosen pair that is still all zeros at the nearest-centroid plane of a few of its rows.

    The first steps of SMO take the least typical rows, so they give a far worse model for the same work.
    """
    if batch.parts is None:
        return
    chosen = chosen[[not dual[batch.span(index)].any() for index in chosen.tolist()]]
    firsts, (positives, negatives) = batch.starts[chosen, None], batch.parts[chosen].T[:, :, None]
    counts, places = np.minimum(_CENTROID_ROWS, np.minimum(positives, negatives)), np.arange(_CENTROID_ROWS)
    rising = (firsts + places * positives // counts)[places < counts]
    falling = (firsts + positives + places * negatives // counts)[places < counts]
    sizes = np.minimum(batch.variables.upper[rising], -batch.variables.lower[falling])
    dual[rising], dual[falling] = sizes, -sizes


class _Pace:
    """Measures the speed, and sets the step limit with which the remaining problems will just finish in time."""

    def __init__(self, sizes: Ints, count: int, threads: int, settings: Settings) -> None:
        self._sizes, self._deadline = sizes, settings.deadline
        self._last_moment = settings.deadline + settings.grace() / 2
        self._slice, self._largest_slice = threads, max(count // _SLICES, threads)
        self._seconds = self._variables = self._steps = self._problems = 0.0  # under the present limit
        self._began = time.monotonic()
        self._least_measured = _MIN_MEASURED_SHARE * (self._deadline - self._began)
        self.step_limit = math.inf if self._began < self._deadline else 0

    def is_over(self) -> bool:
        return time.monotonic() > self._last_moment

    def next_slice(self, waiting: Ints) -> Ints:
        """Return the problems to solve next. The first slices are short, since nothing is known of the pace yet."""
        chosen = waiting[: self._slice]
        self._slice = min(2 * self._slice, self._largest_slice)
        return chosen

    def record(self, solved: Ints, steps: Ints, waiting: Ints) -> None:
        """Take note of the problems just solved, with their steps, and set the limit for those that wait."""
        now = time.monotonic()
        self._seconds += now - self._began
        self._variables += float(self._sizes[solved].sum())
        self._steps += float(steps.sum())
        self._problems += len(solved)
        self._began = now
        if not self._problems:  # the first are paused
            return
        needed = self._seconds * self._sizes[waiting].sum() / self._variables
        allowed = _SOLVING_SHARE * max(self._deadline - now, 0.0)
        can_finish = math.isinf(self.step_limit) and now + needed <= self._last_moment
        if can_finish or not needed or self._seconds < self._least_measured:
            return
        self.step_limit = math.floor(max(self._steps / self._problems, 1.0) * allowed / needed)
        self._seconds = self._variables = self._steps = self._problems = 0.0
