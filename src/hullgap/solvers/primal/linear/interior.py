"""Mehrotra's interior-point method for a classifier under the 1-norm.

With few rows that problem is nearly a linear programme, whose many corners cost Newton's method hundreds of steps.
This takes about fifteen, at any scale of the columns. It works on the dual::

    maximise    sum(dual) - sum(softness * dual**2) / 2
    subject to  -1 <= signed_rows.T @ dual <= 1,  dual >= 0,  and under the plain hinge  dual <= cap.

The multipliers of a column's two constraints are the positive and the negative part of its weight.
"""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.solvers.dual.interior.systems import Cholesky
from hullgap.solvers.primal.linear.problem import BestSoFar, PrimalDual
from hullgap.solvers.primal.linear.row_loss import PlaneProblem
from hullgap.solvers.settings import Settings

_MAX_STEPS = 60
_TO_THE_BOUNDARY = 0.995
_CENTRING_POWER = 3
_FIRST_SLACK = 0.5  # of the tightest constraint
_SHOWS_THE_ZEROS = 1e-8  # a gap at which the weights that tend to zero stand apart from the others
_BELOW_THE_AIM = 1e-4  # a complementarity this far below the gap aimed at shows that rounding is what remains


class _Move(NamedTuple):
    dual: Floats
    slacks: Floats
    multipliers: Floats


def solve_by_interior_points(problem: PlaneProblem, aim: float, best: BestSoFar, settings: Settings) -> None:
    """Improve ``best`` until its gap is at most ``aim``, a limit is reached, or rounding stops progress."""
    path, aim = _CentralPath(problem), min(aim, _SHOWS_THE_ZEROS)
    for _ in range(_MAX_STEPS):
        if best.gap <= aim or settings.limit_reached(best.steps):
            return
        path.step()
        best.steps += 1
        best.offer(path.point())
        if not path.complementarity > _BELOW_THE_AIM * aim * best.objective:
            return


class _CentralPath:
    """Constraints lie end to end: each column's upper one, each column's lower one, the zeros, and any caps."""

    def __init__(self, problem: PlaneProblem) -> None:
        self._problem, self._design, self._signs = problem, problem.design, problem.signs
        width, caps = problem.size, problem.caps
        self._upper, self._lower, self._rows = slice(width), slice(width, 2 * width), slice(2 * width, None)
        self._softness = 1 / (2 * caps) if problem.is_squared else np.zeros(len(caps))
        self._bound_signs = np.array([[-1.0]] if problem.is_squared else [[-1.0], [1.0]])

        # Classes of equal mass cancel the columns' offsets.
        is_positive = self._signs > 0
        masses = np.where(is_positive, caps[is_positive].sum(), caps[~is_positive].sum())
        dual = caps * (masses.min() / masses)
        self._dual = _FIRST_SLACK * dual / max(np.abs(self._design.summed(self._signs * dual)).max(), 1.0)
        limits = [np.ones(2 * width), np.zeros(len(caps))] + ([] if problem.is_squared else [caps])
        self._slacks = np.concatenate(limits) - self._constraints_at(self._dual)
        self._multipliers = self._dual.mean() / self._slacks

    @property
    def complementarity(self) -> float:
        return float(self._slacks @ self._multipliers)

    def point(self) -> PrimalDual:
        """Return the present point. A weight is zero if its share of the objective is below its constraint's slack."""
        weights = self._multipliers[self._upper] - self._multipliers[self._lower]
        slacks = np.minimum(self._slacks[self._upper], self._slacks[self._lower])
        is_used = np.abs(weights) > slacks * self._dual.sum() / len(slacks)  # the objective is about that sum
        return PrimalDual(np.where(is_used, weights, 0.0), self._signs * self._dual / self._problem.caps)

    def step(self) -> None:
        """Take a predictor and a corrector step, on one factorisation."""
        stiffness = self._multipliers / self._slacks
        row_curvature = self._softness + stiffness[self._rows].reshape(-1, len(self._dual)).sum(axis=0)
        column_curvature = stiffness[self._upper] + stiffness[self._lower]
        factor = Cholesky(self._design.weighted_square(1 / row_curvature), 1 / column_curvature)

        def towards(products: Floats) -> _Move:
            """Return Newton's move to where the slacks times their multipliers are these."""
            pushes = products / self._slacks
            downhill = 1 - self._softness * self._dual - self._rows_of(pushes)
            weights = factor.solve(self._design.summed(self._signs * downhill / row_curvature))
            dual = (downhill - self._signs * self._design.times(weights)) / row_curvature
            # The columns' moves are read from the solution. Summing the rows again would cancel their digits.
            slacks = -self._laid_out(weights / column_curvature, dual)
            return _Move(dual, slacks, pushes - self._multipliers - stiffness * slacks)

        predictor = towards(np.zeros(len(stiffness)))
        reach = min(self._reach(predictor), 1.0)
        predicted = (self._slacks + reach * predictor.slacks) @ (self._multipliers + reach * predictor.multipliers)
        centring = (predicted / self.complementarity) ** _CENTRING_POWER
        move = towards(centring * self.complementarity / len(stiffness) - predictor.slacks * predictor.multipliers)
        length = min(_TO_THE_BOUNDARY * self._reach(move), 1.0)
        self._dual += length * move.dual
        self._slacks += length * move.slacks
        self._multipliers += length * move.multipliers

    def _reach(self, move: _Move) -> float:
        """Return how far the move can go before a slack or a multiplier is zero."""
        fastest = -min((move.slacks / self._slacks).min(), (move.multipliers / self._multipliers).min())
        return float(1 / fastest) if fastest > 0 else np.inf

    def _constraints_at(self, dual: Floats) -> Floats:
        return self._laid_out(self._design.summed(self._signs * dual), dual)

    def _laid_out(self, column_sums: Floats, dual: Floats) -> Floats:
        return np.concatenate([column_sums, -column_sums, (self._bound_signs * dual).ravel()])

    def _rows_of(self, values: Floats) -> Floats:
        """Return the transpose of `_constraints_at`, applied to a value for each constraint."""
        scores = self._design.times(values[self._upper] - values[self._lower])
        of_bounds = (self._bound_signs * values[self._rows].reshape(-1, len(scores))).sum(axis=0)
        return np.asarray(self._signs * scores + of_bounds)
