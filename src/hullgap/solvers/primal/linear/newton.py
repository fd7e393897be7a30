"""Newton's method on ever sharper smoothings of the objective: the method of multipliers.

Each *stage* minimises one smoothing, and its dual variables are the centre of the next. Rows that are far from a kink
keep their duals through a stage, so the later stages read few rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hullgap.arrays import EPSILON, Floats
from hullgap.native.threads import Team
from hullgap.solvers.primal.linear.directions import line_search
from hullgap.solvers.primal.linear.penalties import Penalty
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem, PrimalDual, PrimalObjective, SmoothedLoss
from hullgap.solvers.settings import NO_STEP_LIMIT, Progress, Settings

FindDirection = Callable[[SmoothedLoss, Floats, Floats, Team], Floats]

_SHARPENING = 4.0  # of the width from stage to stage
_QUICK_STAGE = 2  # steps, after which the width is sharpened twice
_MIN_WIDTH = 1e-12  # in units
_MAX_STAGE_STEPS = 50
_RECENTRING = 0.1  # a stage ends when Newton's decrement is this share of the duals' move
_NEGLIGIBLE = 1e-3  # share of the gap aimed at, after which no step is taken
_SHARP_ENOUGH = 0.4  # share of that gap that the smoothing may cause; a sharper one would only slow the steps
_WHOLE_STEP = 0.9
_IDLE_STAGES = 3  # with no gain and nothing left to sharpen, after which rounding is to blame
_CIRCLING_STAGES = 8  # with no gain and no new least width, since a hard stage widens the smoothing again
_MAX_GAP_RATIO = 0.9  # a stage counts as progress if it multiplies the gap by less than this

_TRIES_ON_SOME_ROWS = 3
_MAX_NEGLECTED_LOSS = 1.0  # loss of the shrunk rows that crossed a kink, relative to the stage's progress
_MAX_ACTIVE_SHARE = 0.3  # of the rows; with more near a kink, copying them out does not pay
_MIN_ROWS_TO_SHRINK = 2000


class _Stage(NamedTuple):
    """Where a stage ended."""

    penalty: Penalty
    duals: Floats
    residuals: Floats
    neg_gradient: Floats
    steps: int
    excess: float  # the rows' part of the duality gap, which the smoothing causes


@dataclass(frozen=True)
class Newton:
    """Improves ``best`` until its gap is at most ``aim``, a limit is reached, or rounding stops progress."""

    problem: PrimalObjective
    find_direction: FindDirection
    aim: float
    best: BestSoFar
    settings: Settings

    def descend(self, weights: Floats, duals: Floats | None, width: float, max_stages: int = NO_STEP_LIMIT) -> None:
        """Run the stages, of which the first has that width. With no duals given, they are guessed."""
        problem, best = self.problem, self.best
        residuals = problem.residuals(weights)
        duals = problem.duals_for(residuals, width) if duals is None else duals
        stage = _Stage(problem.penalty(weights, width), duals, residuals, np.zeros(problem.size), 0, math.inf)
        last_residuals = None
        idle_stages, circling_stages, least_width = 0, 0, width
        for _ in range(max_stages):
            is_stuck = idle_stages == _IDLE_STAGES or circling_stages == _CIRCLING_STAGES
            if best.gap <= self.aim or is_stuck or self.settings.limit_reached(best.steps):
                return
            last_gap, last_objective, before = best.gap, best.objective, stage
            stage = self._on_some_rows(before, last_residuals, width) or self._on_all_rows(before, width)
            last_residuals = before.residuals
            answer = stage.penalty.answer()
            best.offer(PrimalDual(answer, stage.duals), None if problem.is_l1 else stage.residuals, stage.neg_gradient)
            if self.settings.watch:
                self.settings.watch(Progress(best.steps, best.gap))

            is_too_wide = problem.is_l1 or not self._is_sharp_enough(stage.excess, best.objective)
            can_sharpen = is_too_wide and width > _MIN_WIDTH * problem.unit
            has_gained = best.gap < _MAX_GAP_RATIO * last_gap or best.objective < (1 - self.aim) * last_objective
            idle_stages = 0 if can_sharpen or has_gained else idle_stages + 1
            if can_sharpen:
                width /= _sharpening(stage.steps)
            circling_stages = 0 if has_gained or width < least_width else circling_stages + 1
            least_width = min(width, least_width)
            stage.penalty.recentre(width)

    def _on_all_rows(self, before: _Stage, width: float) -> _Stage:
        loss = self.problem.smoothed(before.residuals, before.duals, width)
        steps = self._minimise(loss, before.penalty, np.zeros(self.problem.size), None)
        residuals = self.problem.residuals(before.penalty.weights)
        return _Stage(before.penalty, loss.duals, residuals, loss.neg_gradient, steps, loss.excess)

    def _on_some_rows(self, before: _Stage, last_residuals: Floats | None, width: float) -> _Stage | None:
        """Run a stage on the rows that are near a kink, if they are few. Return None if others proved to matter."""
        problem, count = self.problem, len(before.duals)
        if last_residuals is None or not problem.has_kinks or count < _MIN_ROWS_TO_SHRINK:
            return None
        if problem.is_l1:  # with a fixed linear term for the other rows, the problem might be unbounded
            return None
        if not isinstance(problem, LinearProblem):  # its rows are on a cluster
            return None
        moves = np.abs(before.residuals - last_residuals)
        moves = moves if moves.ndim == 1 else moves.max(axis=1)
        is_active = problem.clearance(before.residuals, before.duals) <= moves + width
        for _ in range(_TRIES_ON_SOME_ROWS):
            rows = np.flatnonzero(is_active)
            if not 0 < len(rows) <= _MAX_ACTIVE_SHARE * count:
                break
            part, duals = problem.on_rows(rows), before.duals.copy()
            fixed_neg_gradient = before.neg_gradient - part.neg_gradient(duals[rows])
            loss, penalty = part.smoothed(before.residuals[rows], duals[rows], width), before.penalty.copy()
            steps = self._minimise(loss, penalty, fixed_neg_gradient, self.best.objective)
            duals[rows] = loss.duals
            residuals = problem.residuals(penalty.weights)
            clearance = problem.clearance(residuals, duals)
            crossed = np.flatnonzero((clearance < 0) & ~is_active)
            neglected = -problem.caps[crossed] @ clearance[crossed]
            if neglected <= max(_MAX_NEGLECTED_LOSS * (loss.move + loss.excess), self.aim * self.best.objective / 2):
                return _Stage(penalty, duals, residuals, fixed_neg_gradient + loss.neg_gradient, steps, loss.excess)
            is_active[crossed] = True
        return None

    def _minimise(
        self, loss: SmoothedLoss, penalty: Penalty, fixed_neg_gradient: Floats, objective: float | None
    ) -> int:
        """Take the Newton steps of one stage, and return how many. A stage on some rows is told the whole objective."""
        for steps in range(_MAX_STAGE_STEPS):
            downhill = loss.neg_gradient + fixed_neg_gradient + penalty.neg_gradient
            wanted = self.aim * (objective or loss.loss + penalty.value)
            if loss.excess + penalty.excess(downhill) <= wanted / 2 or self.settings.limit_reached(self.best.steps):
                return steps
            direction = self.find_direction(loss, penalty.curvature, downhill, self.settings.team)
            decrement = float(downhill @ direction)
            if not decrement > 0:
                return steps
            loss.aim(direction)
            step = line_search(
                partial(_slope_at, loss, penalty, direction, float(fixed_neg_gradient @ direction)), decrement
            )
            loss.advance(step)
            penalty.move_to(penalty.weights + step * direction)
            self.best.steps += 1
            if step == 0 or decrement <= self._least_decrement(loss, penalty, step, wanted):
                return steps + 1
        return _MAX_STAGE_STEPS

    def _least_decrement(self, loss: SmoothedLoss, penalty: Penalty, step: float, wanted: float) -> float:
        """Return the decrement with which a stage ends. ``wanted`` is the absolute gap that is aimed at."""
        if self.problem.is_l1 or not self._is_sharp_enough(loss.excess, wanted / self.aim):
            return max(_RECENTRING * (loss.move + penalty.move), _NEGLIGIBLE * wanted)
        # The rest of the gap is the gradient's, which stays large after a step that a kink has cut short.
        return _NEGLIGIBLE * wanted if step > _WHOLE_STEP else EPSILON * wanted / self.aim

    def _is_sharp_enough(self, excess: float, objective: float) -> bool:
        return excess <= _SHARP_ENOUGH * self.aim * objective


def _sharpening(steps: int) -> float:
    """Return by how much to narrow the smoothing after a stage of so many steps."""
    if steps == _MAX_STAGE_STEPS:
        return 1 / _SHARPENING
    return _SHARPENING**2 if steps <= _QUICK_STAGE else _SHARPENING


def _slope_at(
    loss: SmoothedLoss, penalty: Penalty, direction: Floats, fixed_fall: float, step: float
) -> tuple[float, float]:
    """Return how fast a stage's objective falls at that step, and its curvature."""
    loss_fall, loss_curvature = loss.slope_at(step)
    penalty_fall, penalty_curvature = penalty.slope_at(direction, step)
    return loss_fall + penalty_fall + fixed_fall, loss_curvature + penalty_curvature
