"""Many classes together, each against the rest: one matrix product scores all the rows for all the classes.

Few rows lie inside the margin of one class among many. So each class runs coordinate descent on a *working set* of
rows, which stays in the processor's cache, and the product shows which other rows must join it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints, slices
from hullgap.matrices.typical import spread_sample
from hullgap.native.linear import Sweeps
from hullgap.native.threads import single_threaded_blas
from hullgap.solvers.primal.linear.descent import TIGHTENING, first_violation_for, is_last_violation
from hullgap.solvers.primal.linear.design import DesignMatrix
from hullgap.solvers.primal.linear.problem import BestSoFar, PrimalDual
from hullgap.solvers.primal.linear.row_loss import PlaneProblem
from hullgap.solvers.settings import Progress, Settings

MIN_CLASSES = 8  # with fewer, a working set is too large a share of the rows
MIN_PASSES = 16  # with fewer, the working sets would still be growing at the end
MIN_ENTRANTS = 256  # rows that may join a working set in a round; more if it has more already

_NEAR_MARGIN = 0.1  # rows this near to violating join too, since a sweep sets them aside for less than a round costs
_ROUGH_VIOLATION = 0.3  # of the worst outside a working set, to which the set is solved while it is still growing
_FEW_VIOLATORS = 0.1  # of a working set's size; with no more outside it, it is solved to the end
_NEARLY_ALL = 0.97  # a working set that keeps so many of its rows is far too small, as under a small C
_QUICK_GROWTH = 16
_SCORED_ROWS = 512  # in one task
_BYTES_PER_SCORE = 8


class _Class:
    """How one class stands between rounds."""

    rows: Ints  # whose dual variables are not zero
    dual_coef: Floats  # those variables, times their caps
    weights: Floats
    goal: float  # the violation at which it may end

    def __init__(self, index: int) -> None:
        self.index = index
        self.reached = math.inf  # the violation to which its last working set was solved
        self.kept_share = 0.0  # of that set's rows, whose variables were then not zero
        self.rounds = self.visits = 0
        self.has_ended = False


@dataclass(frozen=True)
class Together:
    """Runs the rounds. Each class ends with a call of ``finish``, whether or not it has reached the tolerance."""

    design: DesignMatrix
    pose: Callable[[int], PlaneProblem]  # a problem takes memory for each row, so none is kept
    start_of: Callable[[int, PlaneProblem], PrimalDual | None] | None
    finish: Callable[[int, BestSoFar], None]
    max_passes: int  # over all the rows, for each class
    seed: int

    def run(self, count: int, settings: Settings) -> None:
        """Train so many classes, in groups whose scores fit in the memory."""
        groups = slices(count, max(int(settings.memory / (_BYTES_PER_SCORE * self.design.count)), MIN_CLASSES))
        with single_threaded_blas():
            for group in groups:
                own = settings.with_share_of_time((group.stop - group.start) / (count - group.start))
                self._run_group([_Class(index) for index in range(group.start, group.stop)], own)

    def _run_group(self, classes: list[_Class], settings: Settings) -> None:
        settings.team.run(lambda each: self._begin(each, settings), classes)
        while classes:
            turns = list(zip(classes, self._scores(classes, settings), strict=True))
            settings.team.run(lambda turn: self._take_turn(*turn, settings), turns)
            classes = [each for each in classes if not each.has_ended]

    def _scores(self, classes: Sequence[_Class], settings: Settings) -> Floats:
        """Return a line of scores for each class."""
        X, weights = self.design.X, np.array([each.weights for each in classes])
        planes, intercepts = np.ascontiguousarray(weights[:, :-1]), self.design.constant * weights[:, -1:]
        scores = np.empty((len(classes), self.design.count))

        def score(rows: slice) -> None:
            with np.errstate(all="ignore"):
                np.add(planes @ X[rows].T, intercepts, out=scores[:, rows])

        settings.team.run(score, slices(self.design.count, _SCORED_ROWS))
        return scores

    def _begin(self, each: _Class, settings: Settings) -> None:
        problem = self.pose(each.index)
        start = (self.start_of(each.index, problem) if self.start_of else None) or problem.origin()
        each.rows = np.flatnonzero(start.duals)
        each.dual_coef = (problem.caps * start.duals)[each.rows]
        each.weights = problem.neg_gradient(start.duals) if len(each.rows) else np.zeros(problem.size)
        each.goal = first_violation_for(problem, settings.tol)
        if not len(each.rows):
            sides = [spread_sample(np.flatnonzero(problem.signs == sign), MIN_ENTRANTS) for sign in (1, -1)]
            self._sweep(each, problem, np.concatenate(sides), _ROUGH_VIOLATION, settings)

    def _take_turn(self, each: _Class, scores: Floats, settings: Settings) -> None:
        """End the class, or let the worst rows join its working set and sweep that."""
        problem = self.pose(each.index)
        residuals = problem.targets - scores
        shortfalls = residuals * problem.signs
        shortfalls[each.rows] = -np.inf
        near = np.flatnonzero(shortfalls > -_NEAR_MARGIN)
        worst = float(shortfalls[near].max(initial=0.0))
        each.rounds += 1

        must_end = self._passes(each) >= self.max_passes or settings.limit_reached(0)
        if must_end or max(worst, each.reached) <= each.goal:
            best = self._judged(each, problem, residuals)
            each.has_ended = bool(must_end or best.gap <= settings.tol or is_last_violation(each.goal))
            if each.has_ended:
                if settings.watch:
                    settings.watch(Progress(best.steps, best.gap))
                self.finish(each.index, best)
                return
            each.goal *= TIGHTENING

        is_growing = bool(np.count_nonzero(shortfalls[near] > 0) > _FEW_VIOLATORS * len(each.rows))
        most = max(len(each.rows), MIN_ENTRANTS) * (_QUICK_GROWTH if each.kept_share > _NEARLY_ALL else 1)
        if len(near) > most:
            near = near[np.argpartition(-shortfalls[near], most)[:most]]
        elif each.kept_share > _NEARLY_ALL:  # these will stay too, and none is left to join
            is_growing = False
        self._sweep(each, problem, near, max(_ROUGH_VIOLATION * worst * is_growing, each.goal), settings)

    def _sweep(self, each: _Class, problem: PlaneProblem, entrants: Ints, violation: float, settings: Settings) -> None:
        """Sweep the working set down to that violation, for one call at most. Then drop its rows that are zero."""
        if settings.limit_reached(0):
            return
        count = self.design.count
        rows, dual_coef = np.union1d(each.rows, entrants), np.zeros(count)
        dual_coef[each.rows] = each.dual_coef
        sweeps = Sweeps(count, self.seed + each.rounds, among=rows)
        sweeps.aim_at(violation)
        visits_in_a_call = math.ceil(count * costs.LONGEST_CALL / (costs.SWEEP_PASSES * problem.pass_work))
        visits = min(visits_in_a_call, (self.max_passes - self._passes(each)) * count)
        sweeps.by_rows(self.design.rows, problem.row_loss, problem.targets, visits, dual_coef, each.weights)
        each.rows = rows[dual_coef[rows] != 0]
        each.dual_coef = dual_coef[each.rows]
        each.kept_share = len(each.rows) / max(len(rows), 1)
        each.visits += sweeps.visits
        each.reached = violation if sweeps.is_solved else math.inf

    def _judged(self, each: _Class, problem: PlaneProblem, residuals: Floats) -> BestSoFar:
        duals = np.zeros(self.design.count)
        duals[each.rows] = each.dual_coef / problem.caps[each.rows]
        best = BestSoFar(problem, min(self._passes(each), self.max_passes))
        with np.errstate(all="ignore"):
            best.offer(PrimalDual(each.weights, duals), residuals)
        return best

    def _passes(self, each: _Class) -> int:
        return each.rounds + each.visits // self.design.count
