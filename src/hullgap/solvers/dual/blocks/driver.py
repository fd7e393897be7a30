"""The one driver loop of block decomposition, for every back end.

Each round optimises a block of the worst violators and updates the gradient from the variables that changed. Those that
are settled at a bound are set aside, in nested shrinks, and are brought back as each inner problem is solved. Rounds
use float32 kernel values for as long as that is accurate enough, and no success is declared before a *refresh*, which
recomputes in float64 every gradient that could be a violator's.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats
from hullgap.matrices.base import KernelMatrix
from hullgap.results import Status
from hullgap.solvers.dual.blocks.cpu import CpuBackend
from hullgap.solvers.dual.blocks.protocol import Backend, KktSummary
from hullgap.solvers.dual.blocks.shard import Shard
from hullgap.solvers.dual.optimality import Snapshot, assess
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Progress, Settings

BLOCK_SIZE = 1024
CLEARANCE = 0.02  # times `unit_of`: variables nearer than this to violating stay active after a refresh

_SMALLEST_BLOCK = 64
_BYTES = 8  # of a kernel value
_INNER_GOAL = 0.8  # of the goal, for a block
_TIGHTER = 1 / 4  # factor on the tolerance, when the violation is small enough and the duality gap is not

_SHRINK_AFTER = 2  # rounds
_SHRINK_TO = 0.8  # shrink when no more than this share of the active variables would stay
_FIRST_RESTORE = 0.02  # the first shrink, the likeliest to be wrong, is undone at this share of its violation

_HARMLESS_DRIFT = 30  # times tol: the float32 error that is accepted in the gradient of a warm start
_FAR_FROM_GOAL = 4  # times tol: above this violation, float32 may resume after a refresh
_REFRESHES_SAVED = 4  # and only if the work so far is more than this many refreshes
_MAX_PARTIAL_REFRESHES = 3  # at the end of a solve, before one that recomputes every gradient

_MIN_STALL_WORK = 3e9  # work without progress that is always allowed
_PATIENCE_PER_VALUE = 100.0
_PATIENCE_PASSES = 3  # in float64, however dear the values; under 4, since a cluster prices one at 1/4 of its work
_PATIENCE_SHARE = 3  # work without progress is also allowed up to this multiple of the work before it
_RESERVE_GROWTH = 1.1  # of the work, after which the time for a last refresh is estimated anew
_REPORT_SECONDS = 0.25


def block_size(settings: Settings) -> int:
    """Return the size of the largest block whose kernel matrix fits in memory."""
    return int(min(max(math.sqrt(settings.memory / _BYTES), _SMALLEST_BLOCK), BLOCK_SIZE))


def needs_float64(drift: float, problem: Problem, settings: Settings) -> bool:
    """Return whether a start needs float64. Rounding that is harmless far from the optimum would undo a warm start."""
    return not problem.scale_free and drift > _HARMLESS_DRIFT * settings.tol * problem.form.unit


def unit_of(problem: Problem, summary: KktSummary) -> float:
    """Return the size of the gradient to which the tolerance is relative."""
    if not problem.scale_free:
        return problem.form.unit
    first, second = map(_middle, summary.highest.tolist(), summary.lowest.tolist())
    return abs(second - first) / 2


def _middle(*ends: float) -> float:
    finite = [end for end in ends if math.isfinite(end)]
    return sum(finite) / max(len(finite), 1)


def start_blocks(
    matrix: KernelMatrix, problem: Problem, settings: Settings, dual: Floats, in_float64: bool = False
) -> "Decomposition":
    """Return a block solve on this machine, from feasible variables."""
    length = float(np.linalg.norm(dual * matrix.scales[problem.variables.rows]))
    in_float64 = in_float64 or needs_float64(matrix.float32_noise * length, problem, settings)
    nearness = matrix.nearness(settings.team)
    order = None if nearness is None else nearness.order_of(problem.variables.rows)
    shard = Shard(matrix, problem.variables, len(problem.totals), dual, in_float64, settings.team, order)
    shard.subtract(shard.support())
    backend: Backend
    if matrix.is_on_gpu:
        from hullgap.solvers.dual.blocks.cuda import CudaBackend

        backend = CudaBackend(shard, block_size(settings))
    else:
        backend = CpuBackend(shard, block_size(settings), settings.memory)
    return Decomposition(backend, problem, settings, matrix.definite)


class Decomposition:
    """A block solve that can be paused when it has used a given amount of work, and resumed."""

    def __init__(self, backend: Backend, problem: Problem, settings: Settings, definite: bool) -> None:
        self._backend, self._problem, self._settings, self._definite = backend, problem, settings, definite
        self._began = self._reported = time.monotonic()
        self._summary = backend.summary()
        self._progress = _StallDetector(self._summary.active)
        self._tol = settings.tol  # tightened if the gap needs it
        self._resumed_at = math.inf  # the violation at the last return to float32
        self._restore_at: list[float] = []  # the violation at which each shrink is undone
        self._rounds = 0  # since the last shrink
        self._turns = 0
        self._reserve = 0.0  # seconds that a last refresh would take
        self._work_at_reserve = 0.0

    @property
    def steps(self) -> int:
        return self._backend.steps

    @property
    def work(self) -> float:
        return self._backend.work

    def dual(self) -> Floats:
        return self._backend.snapshot().dual

    def gap(self) -> float:
        """Return an estimate of the gap, from the gradient as it stands."""
        return float(assess(self._problem, self._backend.snapshot(), self._definite).gap[0])

    def run(self, max_work: float = math.inf) -> Solution | None:
        """Go on to the end, or return None once the work so far exceeds ``max_work``.

        Every turn starts with the limits, so that nothing which a turn does can go on for ever.
        """
        while True:
            if status := self._reason_to_stop():
                return self.stop(status)
            if self._backend.work > max_work:
                return None
            if solution := self._turn():
                return solution

    def state(self) -> Solution:
        """Return the variables as they stand, with their biases in float64, for another method to go on from."""
        snapshot = self._float64_snapshot()
        return assess(self._problem, snapshot, definite=False).solution(snapshot.dual, self.steps, Status.STALLED)

    def stop(self, status: Status = Status.STALLED) -> Solution:
        """Return the best model that the variables give as they stand, assessed in float64."""
        snapshot = self._float64_snapshot()
        assessment = assess(self._problem, snapshot, self._definite)
        if (verdict := assessment.verdict(self._settings.tol)) in (Status.OPTIMAL, Status.HULLS_MEET):
            return assessment.solution(snapshot.dual, self.steps, verdict)
        return assess(self._problem, snapshot, self._definite, is_last=True).solution(snapshot.dual, self.steps, status)

    def _turn(self) -> Solution | None:
        """Take the next action that the KKT summary calls for: restore, conclude, shrink, or run a round."""
        backend, violation = self._backend, self._summary.violation
        goal = max(self._tol * self._unit(), self._summary.drift)
        if self._restore_at and violation <= max(goal, self._restore_at[-1]):
            self._summary = backend.restore()
            self._restore_at.pop()
            self._rounds = _SHRINK_AFTER - 1
        elif not violation > goal:
            self._rounds = _SHRINK_AFTER
            return self._conclude()
        elif self._rounds >= _SHRINK_AFTER and self._shrinking_pays():
            self._restore_at.append(0.0 if self._restore_at else _FIRST_RESTORE * violation)
            self._summary = backend.shrink()
            self._rounds = 0
        else:
            self._summary = backend.improve(_INNER_GOAL * goal, self._settings.max_steps - backend.steps)
            self._rounds += 1
            self._report()
        return None

    def _conclude(self) -> Solution | None:
        """Check the other variables and the duality gap, now that the active ones are optimal. None means to go on."""
        was_in_float64, work = self._backend.in_float64, self._backend.work
        if self._refresh(CLEARANCE):
            if not was_in_float64 and self._resuming_pays(work):
                self._resumed_at = self._summary.violation
                self._summary = self._backend.resume()
            return None

        snapshot = self._backend.snapshot()
        assessment = assess(self._problem, snapshot, self._definite)
        status = assessment.verdict(self._settings.tol)
        if status in (Status.OPTIMAL, Status.HULLS_MEET):
            return assessment.solution(snapshot.dual, self.steps, status)
        has_bounded_support = snapshot.error is not None and np.any((snapshot.dual != 0) & (snapshot.error > 0))
        if status is None and has_bounded_support:  # those bounds may be what widens the gap
            self._refresh(math.inf)
        elif status is None and self._summary.violation > self._summary.drift:
            self._tol = _TIGHTER * min(self._tol, self._summary.violation / (self._unit() or math.inf))
        else:
            return self.stop()
        return None

    def _reason_to_stop(self) -> Status | None:
        backend = self._backend
        self._turns += 1
        work = backend.work + self._turns * costs.ROUND_WORK  # so that even turns that do nothing end in a stall
        if self._progress.has_stalled(self._summary.violation, work, backend.refresh_work):
            if backend.in_float64:
                return Status.STALLED
            self._refresh(CLEARANCE)
            self._progress.restart(work)
        if math.isfinite(self._settings.deadline) and backend.work > _RESERVE_GROWTH * self._work_at_reserve:
            self._reserve = backend.refresh_work() / backend.work * (time.monotonic() - self._began)
            self._work_at_reserve = backend.work
        return self._settings.limit_reached(backend.steps, self._reserve)

    def _unit(self) -> float:
        return unit_of(self._problem, self._summary)

    def _shrinking_pays(self) -> bool:
        summary = self._summary
        is_large = summary.active > block_size(self._settings)
        return self._settings.shrinking and is_large and summary.unsettled < _SHRINK_TO * summary.active

    def _resuming_pays(self, work_before: float) -> bool:
        """Return whether so much work remains that going back to float32 will save more than another refresh costs."""
        is_far = self._summary.violation > _FAR_FROM_GOAL * self._tol * self._unit()
        last_time_helped = self._summary.violation < self._resumed_at / 2
        return is_far and last_time_helped and work_before > _REFRESHES_SAVED * (self._backend.work - work_before)

    def _refresh(self, clearance: float) -> bool:
        """Refresh every variable within ``clearance`` units of violating, and return whether any gradient changed."""
        distance = clearance * self._unit() if math.isfinite(clearance) else clearance
        self._summary, recomputed = self._backend.refresh(distance)
        self._restore_at.clear()
        return recomputed

    def _float64_snapshot(self) -> Snapshot:
        # Each refresh moves the extremes, and with them the band in which variables are in doubt.
        if all(self._refresh(CLEARANCE) for _ in range(_MAX_PARTIAL_REFRESHES)):
            self._refresh(math.inf)
        return self._backend.snapshot()

    def _report(self) -> None:
        if self._settings.watch and time.monotonic() > self._reported + _REPORT_SECONDS:
            self._settings.watch(Progress(self.steps, self.gap() if self._definite else self._summary.violation))
            self._reported = time.monotonic()


class _StallDetector:
    """Declares a stall if the violation has not halved during a minimum of work that is also most of the total."""

    def __init__(self, size: int) -> None:
        self._patience = _MIN_STALL_WORK + _PATIENCE_PER_VALUE * size**2
        self.restart(0.0)

    def restart(self, work: float) -> None:
        self._best_violation = math.inf
        self._work_at_best = work

    def has_stalled(self, violation: float, work: float, pass_work: Callable[[], float]) -> bool:
        if violation < self._best_violation / 2:
            self._best_violation = violation
            self._work_at_best = work
        idle_work = work - self._work_at_best
        is_long = idle_work > max(self._patience, _PATIENCE_SHARE * self._work_at_best)
        return is_long and idle_work > _PATIENCE_PASSES * pass_work()
