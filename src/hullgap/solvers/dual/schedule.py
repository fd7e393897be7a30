"""The order in which methods try one problem. Each gets as much work as the next would cost, so little is wasted.

Blocks go first, unless a direct method costs less than they would at their best. If they go badly a fallback is tried,
and when they have used half of what the direct method costs, that takes over.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.matrices.typical import spread_sample
from hullgap.native.threads import OutOfTime, single_threaded_blas
from hullgap.results import Status
from hullgap.solvers.dual.blocks.driver import Decomposition, start_blocks
from hullgap.solvers.dual.direct import DirectMethod, direct_method
from hullgap.solvers.dual.fallbacks import FALLBACKS, Fallback
from hullgap.solvers.dual.forecast import pass_work
from hullgap.solvers.dual.meeting import shows_a_shared_point
from hullgap.solvers.dual.optimality import Snapshot, assess
from hullgap.solvers.dual.problem import Batch, Problem
from hullgap.solvers.dual.sampling import sampled_start
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Settings

FIRST_CHECK_WORK = 1e8  # after which the progress of a block solve is first checked
CHECK_GROWTH = 1.5  # of the work, from one check to the next
SLOW_STEPS_PER_VARIABLE = 10  # beyond this, a block solve is going badly
FINAL_STATUSES = (Status.OPTIMAL, Status.OUT_OF_ITERATIONS, Status.OUT_OF_TIME)
"""The endings of a block solve that no other method can improve on."""

_BIAS_ROWS = 64  # of each group, from which the biases are estimated when there is no time for more

_SAMPLE_TOL = 0.05
_FEW_SECONDS = 30.0
_SLOW_REMAINDER = 4  # times the work so far, that a solve which is going badly is taken to have left


def solve_one(
    matrix: KernelMatrix, problem: Problem, settings: Settings, start: Floats, spent: float = 0.0, is_cold: bool = False
) -> Solution:
    """Solve from the feasible ``start``, on which the work ``spent`` has already been done.

    If ``is_cold``, the start is arbitrary, and a better one may be computed.
    """
    matrix = matrix.for_one_problem(problem.variables.rows, settings.memory)
    strict = replace(settings, team=settings.team.until(settings.deadline + settings.grace()))
    schedule = _Schedule(matrix, problem, strict, start, spent)
    try:
        solution = schedule.run(is_cold)
    except OutOfTime:
        return _unassessed(matrix, problem, settings, schedule.latest_dual(), schedule.steps)
    if solution.status == Status.HULLS_MEET and not shows_a_shared_point(matrix, problem, solution.dual):
        return replace(solution, status=Status.STALLED)
    return solution


def likely_seconds(matrix: KernelMatrix, batch: Batch, settings: Settings) -> float:
    """Return about how long the batch will take; zero if that is only seconds."""
    seconds_per_work = _seconds(1.0, matrix, settings)
    largest = batch[int(batch.sizes.argmax())]
    return seconds_per_work * likely_work(matrix, largest, batch.sizes, _FEW_SECONDS / seconds_per_work, settings)


def likely_work(matrix: KernelMatrix, largest: Problem, sizes: Ints, least: float, settings: Settings) -> float:
    """Return the likely work of problems of those sizes, judging by the largest; zero if it is far below ``least``."""
    passes = costs.TYPICAL_PASSES * float(np.square(sizes / sizes.max()).sum())
    with single_threaded_blas():
        return passes * pass_work(matrix, largest, partial(_solve_sample, matrix, settings), least / passes, settings)


def _seconds(work: float, matrix: KernelMatrix, settings: Settings) -> float:
    return work / costs.WORK_PER_SECOND / (costs.GPU_CORES if matrix.is_on_gpu else settings.team.size)


class _Schedule:
    """Runs the methods on one problem. It always holds feasible variables, in case the time runs out."""

    def __init__(self, matrix: KernelMatrix, problem: Problem, settings: Settings, start: Floats, spent: float) -> None:
        self._matrix, self._problem, self._settings = matrix, problem, settings
        self._start = start
        self._blocks: Decomposition | None = None
        self._earlier_steps = 0  # before the present blocks
        self._earlier_work = spent

    @property
    def steps(self) -> int:
        return self._earlier_steps + (self._blocks.steps if self._blocks else 0)

    @property
    def _work(self) -> float:
        return self._earlier_work + (self._blocks.work if self._blocks else 0.0)

    def latest_dual(self) -> Floats:
        return self._blocks.dual() if self._blocks else self._start

    def run(self, is_cold: bool) -> Solution:
        matrix, problem, settings = self._matrix, self._problem, self._settings
        direct = direct_method(matrix, problem.size, settings)
        direct_work = direct.cost_of(matrix, problem, settings) if direct else math.inf
        least_block_work = max(self._work, costs.MIN_BLOCK_WORK * problem.size)
        if direct and (direct_work <= least_block_work or settings.method == direct.name):
            return self._by_direct_method(direct)

        if is_cold and problem.scale_free:
            solve_sample = partial(_solve_sample, matrix, settings)
            self._start = sampled_start(matrix, problem, self._start, solve_sample, settings.team)
        solution = self._by_blocks(direct_work / 2)
        if direct and (solution is None or solution.status not in FINAL_STATUSES):
            return self._by_direct_method(direct)
        assert solution is not None
        return solution

    def _by_blocks(self, max_work: float) -> Solution | None:
        """Run blocks, with fallbacks, to their end; or return None once the work has passed ``max_work``."""
        settings = self._settings
        fallbacks: list[Fallback] = [
            kind(self._matrix, self._problem) for kind in FALLBACKS if settings.allows(kind.name)
        ]
        blocks = self._restart_blocks(self._start)
        if not self._matrix.definite:
            fallbacks = []
        elif settings.method is not None and fallbacks:  # a test forces this fallback, whatever it costs
            blocks = self._after_fallback(fallbacks, math.inf) or blocks
            fallbacks = []

        next_check = FIRST_CHECK_WORK
        while True:
            ended = blocks.run(min(next_check, max_work - self._earlier_work))
            if ended and (ended.status in FINAL_STATUSES or math.isfinite(max_work)):
                return replace(ended, steps=self.steps)
            if self._work >= max_work:
                return None
            next_check = CHECK_GROWTH * blocks.work
            if settings.forewarn and self.steps > SLOW_STEPS_PER_VARIABLE * self._problem.size:
                settings.forewarn(_seconds(_SLOW_REMAINDER * self._work, self._matrix, settings))
            is_stalled = ended is not None and ended.status == Status.STALLED
            is_slow = ended is None and self.steps > SLOW_STEPS_PER_VARIABLE * self._problem.size
            if (is_stalled or is_slow) and (
                restarted := self._after_fallback(fallbacks, math.inf if is_stalled else self._work)
            ):
                blocks, next_check = restarted, FIRST_CHECK_WORK
            elif ended:
                return replace(ended, steps=self.steps)

    def _after_fallback(self, fallbacks: list[Fallback], spent: float) -> Decomposition | None:
        """Return a new block solve from the result of the first fallback that applies, if any does."""
        assert self._blocks is not None
        for fallback in fallbacks:
            if better := fallback.improve(self._blocks, spent, self._settings.after(self.steps)):
                self._earlier_steps += better.steps
                return self._restart_blocks(better.dual, in_float64=True)
        return None

    def _by_direct_method(self, direct: DirectMethod) -> Solution:
        """Run a direct method. It starts from scratch, so if it does not finish, return the better of it and blocks."""
        guess = self._blocks.dual() if self._blocks else None
        solution = direct.run(self._matrix, self._problem, self._settings.after(self.steps), guess)
        self._earlier_steps += solution.steps
        if solution.status in (Status.OPTIMAL, Status.HULLS_MEET):
            return replace(solution, steps=self.steps)

        # A user's matrix can be indefinite by a little noise, which stops a factorisation but not SMO.
        if solution.status == Status.STALLED and not self._matrix.has_formula:
            other = self._restart_blocks(self.latest_dual()).run()
            assert other is not None
            status = other.status
        else:
            other = (self._blocks or self._restart_blocks(self._start)).stop()
            status = solution.status
        is_witness = other.status == Status.HULLS_MEET and shows_a_shared_point(self._matrix, self._problem, other.dual)
        if other.status == Status.OPTIMAL or is_witness:
            return replace(other, steps=self.steps)
        if status == Status.HULLS_MEET:
            status = Status.STALLED
        return replace(other if other.gap < solution.gap else solution, steps=self.steps, status=status)

    def _restart_blocks(self, dual: Floats, in_float64: bool = False) -> Decomposition:
        self._earlier_steps, self._earlier_work = self.steps, self._work
        self._start, self._blocks = dual, None
        self._blocks = start_blocks(self._matrix, self._problem, self._settings.after(self.steps), dual, in_float64)
        return self._blocks


def _solve_sample(matrix: KernelMatrix, settings: Settings, sample: Problem) -> Floats:
    """Return rough variables for a sample of a problem. Its steps do not count."""
    max_steps = min(settings.max_steps, SLOW_STEPS_PER_VARIABLE * sample.size)
    rough = replace(settings, tol=_SAMPLE_TOL, method=None, watch=None, forewarn=None, max_steps=max_steps)
    return _Schedule(matrix, sample, rough, sample.feasible(), 0.0).run(is_cold=True).dual


def _unassessed(matrix: KernelMatrix, problem: Problem, settings: Settings, dual: Floats, steps: int) -> Solution:
    """Return a solution that there is no time to assess. Its biases come from a few rows, and its gap is infinite."""
    variables = problem.variables
    groups = [np.flatnonzero(variables.groups == group) for group in range(len(problem.totals))]
    places = np.concatenate([spread_sample(group, _BIAS_ROWS) for group in groups])
    sample = variables.take(places)
    gradient = sample.linear - matrix.sums(sample.rows, Expansion.of(matrix, variables.rows, dual), settings.team)
    estimate = assess(problem, Snapshot(sample, dual[places], gradient, np.zeros(len(places))), definite=False)
    squared_norm = float(estimate.squared_norm[0]) * problem.size / len(places)
    gap = math.inf if matrix.definite else math.nan
    return Solution(dual.copy(), estimate.biases[0], squared_norm, gap, steps, Status.OUT_OF_TIME)
