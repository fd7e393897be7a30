"""Block decomposition: the one driver loop, for every back end.

Each round optimises a block of the worst violators and updates the gradient from the rows that
changed. Rows settled at a bound are set aside, level upon level, and brought back as each level is
solved. Rounds use float32 kernel values for as long as that is accurate enough, and no success is
declared before a float64 refresh.
"""

import math
import time

import numpy as np

from hullgap.arrays import Floats
from hullgap.backends.protocol import Backend, Snapshot, Survey
from hullgap.results import Status
from hullgap.solvers.optimality import assess
from hullgap.solvers.problem import Problem, Progress, Settings, Solution

BLOCK_SIZE = 1024

_SHRINK_TO = 0.8  # shrink when no more than this share of the active rows would stay
_INNER_GOAL = 0.8  # of the goal, for a block
_TURN_WORK = 1e5  # counted towards a stall even if a turn does nothing
_MOST_REFRESHES = 3
_SHRINK_AFTER = 2  # rounds
_FIRST_RESTORE = 0.02  # of the violation at the first shrink, which is the likeliest to be wrong
CLEARANCE = 0.02  # of the margin: rows nearer than this to violating stay active after a refresh


def block_size(settings: Settings) -> int:
    return int(np.clip(math.sqrt(settings.memory / 8), 64, BLOCK_SIZE))


def needs_float64(drift: float, scale_free: bool, settings: Settings) -> bool:
    """From the start. Rounding that is harmless far from the optimum would undo good weights."""
    return not scale_free and drift > 30 * settings.tol


class Decomposition:
    """A solve that can be paused when it has used a share of work, and taken up again."""

    def __init__(self, backend: Backend, problem: Problem, settings: Settings, definite: bool) -> None:
        self._backend, self._problem, self._settings, self._definite = backend, problem, settings, definite
        self._began = self._reported = time.monotonic()
        self._survey = backend.survey()
        self._patience = Patience(self._survey.active)
        self._tol = settings.tol  # tightened if the gap needs it
        self._resumed_at = math.inf  # the violation at the last return to float32
        self._restore_at: list[float] = []  # the violation at which each shrink is undone
        self._rounds = 0  # since the last shrink
        self._turns = 0

    @property
    def steps(self) -> int:
        return self._backend.steps

    @property
    def work(self) -> float:
        return self._backend.work

    def weights(self) -> Floats:
        return self._backend.snapshot().weights

    def gap(self) -> float:
        """An estimate, from the gradient as it stands."""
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

    def _turn(self) -> Solution | None:
        """Do the one thing that the last survey calls for."""
        backend, survey = self._backend, self._survey
        goal = max(self._tol * self._unit(), survey.drift)
        if self._restore_at and survey.violation <= max(goal, self._restore_at[-1]):
            self._survey, self._rounds = backend.restore(), _SHRINK_AFTER - 1
            self._restore_at.pop()
        elif not survey.violation > goal:
            self._rounds = _SHRINK_AFTER
            return self._conclude()
        elif self._rounds >= _SHRINK_AFTER and self._shrinking_pays():
            self._restore_at.append(0.0 if self._restore_at else _FIRST_RESTORE * survey.violation)
            self._survey, self._rounds = backend.shrink(), 0
        else:
            self._survey = backend.improve(_INNER_GOAL * goal, self._settings.max_steps - backend.steps)
            self._rounds += 1
            self._report()
        return None

    def _unit(self) -> float:
        return margin_unit(self._survey, self._problem.scale_free)

    def _shrinking_pays(self) -> bool:
        survey = self._survey
        is_large = survey.active > block_size(self._settings)
        return self._settings.shrinking and is_large and survey.unsettled < _SHRINK_TO * survey.active

    def _resuming_pays(self, work_before: float) -> bool:
        """Whether the rest is so long that float32 will save more than one more refresh costs."""
        is_far = 4 * self._tol * self._unit() < self._survey.violation < self._resumed_at / 2
        return is_far and work_before > 4 * (self._backend.work - work_before)

    def _refresh(self) -> bool:
        self._survey, recomputed = self._backend.refresh(CLEARANCE * self._unit())
        self._restore_at.clear()
        return recomputed

    def _conclude(self) -> Solution | None:
        """The active rows are solved. Look at the rest, and at the gap."""
        was_exact, work = self._backend.exact, self._backend.work
        if self._refresh():
            if not was_exact and self._resuming_pays(work):
                self._survey, self._resumed_at = self._backend.resume(), self._survey.violation
            return None
        snapshot = self._backend.snapshot()
        assessment = assess(self._problem, snapshot, self._definite)
        status = assessment.verdict(self._settings.tol)
        if status is None and np.any(
            (snapshot.weights != 0) & (snapshot.error > 0)
        ):  # those bounds may be what widens the gap
            self._survey, _ = self._backend.refresh(math.inf)
            return None
        if status is None and self._survey.violation > self._survey.drift:
            self._tol = min(self._tol, self._survey.violation / (self._unit() or math.inf)) / 4
            return None
        if status not in (Status.OPTIMAL, Status.HULLS_MEET):
            return self.stop()
        return assessment.solution(snapshot.weights, self._backend.steps, status)

    def _reason_to_stop(self) -> Status | None:
        backend = self._backend
        self._turns += 1
        work = backend.work + self._turns * _TURN_WORK
        if self._patience.is_spent(self._survey.violation, work):
            if backend.exact:
                return Status.STALLED
            self._refresh()
            self._patience.renew(work)
        reserve = 0.0
        if backend.work and math.isfinite(self._settings.deadline):
            reserve = backend.refresh_work() / backend.work * (time.monotonic() - self._began)
        return self._settings.limit_reached(backend.steps, reserve)

    def state(self) -> Solution:
        """Return the weights as they stand, with their levels in float64, for another method to go on from."""
        snapshot = self._exact_snapshot()
        return assess(self._problem, snapshot, False).solution(snapshot.weights, self.steps, Status.STALLED)

    def _exact_snapshot(self) -> Snapshot:
        for _ in range(_MOST_REFRESHES):  # each moves the band that decides which rows are in doubt
            if not self._refresh():
                break
        else:
            self._survey, _ = self._backend.refresh(math.inf)
        return self._backend.snapshot()

    def stop(self, status: Status = Status.STALLED) -> Solution:
        """Return the best model that the weights give as they stand, assessed in float64."""
        snapshot = self._exact_snapshot()
        assessment = assess(self._problem, snapshot, self._definite)
        if (verdict := assessment.verdict(self._settings.tol)) in (Status.OPTIMAL, Status.HULLS_MEET):
            return assessment.solution(snapshot.weights, self._backend.steps, verdict)
        assessment = assess(self._problem, snapshot, self._definite, is_last=True)
        return assessment.solution(snapshot.weights, self._backend.steps, status)

    def _report(self) -> None:
        if self._settings.watch and time.monotonic() > self._reported + 0.25:
            self._settings.watch(Progress(self.steps, self.gap() if self._definite else self._survey.violation))
            self._reported = time.monotonic()


class Patience:
    """Declares a stall when the violation has not halved for much work, and most of all the work."""

    def __init__(self, size: int) -> None:
        self._allowance = 3e9 + 100.0 * size**2
        self.renew(0.0)

    def renew(self, work: float) -> None:
        self._best, self._since = math.inf, work

    def is_spent(self, violation: float, work: float) -> bool:
        if violation < self._best / 2:
            self._best, self._since = violation, work
        return work - self._since > max(self._allowance, 3 * self._since)


def margin_unit(survey: Survey, scale_free: bool) -> float:
    """For two hulls, half the distance between their levels."""
    if not scale_free:
        return 1.0
    ends = zip(survey.highest.tolist(), survey.lowest.tolist(), strict=True)
    finite = [[end for end in pair if math.isfinite(end)] for pair in ends]
    first, second = (sum(pair) / max(len(pair), 1) for pair in finite)
    return abs(second - first) / 2
