"""The loss of one plane: the hinge or the tube, plain or squared."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.native.linear import ResidualLoss, Smoothing
from hullgap.solvers.primal.linear.problem import EDGE, LinearProblem, PrimalDual, SmoothedLoss

_SQUARING_WIDTH = 0.5  # a smoothing of this width around zero, with unbounded duals, is the squared loss
_MAX_CANCELLATION = 1e3  # by which updates may shrink a diagonal entry of the Hessian


@dataclass(frozen=True)
class PlaneProblem(LinearProblem):
    """A residual is a target less a score. In classification the target is the row's sign, and so is ``signs``."""

    targets: Floats
    signs: Floats  # of the residuals that cost; 0 where both do
    epsilon: float
    is_squared: bool

    @property
    def size(self) -> int:
        return self.design.width

    @property
    def has_kinks(self) -> bool:
        return not self.is_squared

    @property
    def row_loss(self) -> ResidualLoss:
        return ResidualLoss(self.signs, self.caps, self.epsilon, self.is_squared)

    def on_rows(self, rows: Ints) -> Self:
        design = self.design.on_rows(rows)
        return replace(self, design=design, caps=self.caps[rows], targets=self.targets[rows], signs=self.signs[rows])

    def residuals(self, weights: Floats) -> Floats:
        return self.targets - self.design.times(weights) if weights.any() else self.targets.copy()

    def residuals_of_each(self, weights: Floats) -> list[Floats]:
        return [self.targets - scores for scores in self.design.times(weights.T).T]

    def zero_duals(self) -> Floats:
        return np.zeros(self.design.count)

    def neg_gradient(self, duals: Floats) -> Floats:
        return self.design.summed(self.caps * duals)

    def loss_and_excess(self, residuals: Floats, duals: Floats, shrink: float = 1.0) -> tuple[float, float]:
        return self.row_loss.with_excess(residuals, duals if shrink == 1 else shrink * duals)

    def clearance(self, residuals: Floats, duals: Floats) -> Floats:
        return self.row_loss.clearance(residuals, duals)

    def smoothed(self, residuals: Floats, duals: Floats, width: float) -> SmoothedLoss:
        if self.is_squared:
            return _SmoothedPlane(self, residuals.copy(), self.zero_duals(), _SQUARING_WIDTH)
        return _SmoothedPlane(self, residuals.copy(), duals, width)

    def start_from(self, planes: Floats, duals: Floats | None) -> PrimalDual | None:
        if len(planes) != 1:
            return None
        weights = planes[0].copy()
        if self.is_squared or duals is None or duals.shape != self.signs.shape:
            return PrimalDual(weights, self.duals_for(self.residuals(weights), EDGE * self.unit))
        return PrimalDual(weights, duals.clip(-1, 1) * (duals * self.signs >= 0))


class _SmoothedPlane(SmoothedLoss):
    """The residuals are updated and not recomputed. So a small one keeps its digits, which its dual needs."""

    def __init__(self, problem: PlaneProblem, residuals: Floats, duals: Floats, width: float) -> None:
        self._problem, self._design, self._residuals = problem, problem.design, residuals
        self._smoothing = Smoothing(problem.row_loss, residuals, duals, width)
        self._known: tuple[Floats, Floats, Floats] | None = None  # a curvature, its Hessian, and the peak diagonal
        self._respond()

    def _respond(self) -> None:
        self.duals, self._curvature, sums = self._smoothing.response()
        self.loss, self.excess, self.move = sums.loss, sums.excess, sums.move
        self._neg_gradient: Floats | None = None

    @property
    def neg_gradient(self) -> Floats:
        if self._neg_gradient is None:
            self._neg_gradient = self._problem.neg_gradient(self.duals)
        return self._neg_gradient

    def hessian(self) -> Floats:
        if self._known is not None:
            curvature, hessian, peaks = self._known
            change = self._curvature - curvature
            if np.count_nonzero(change != 0) < np.count_nonzero(self._curvature > 0):
                hessian = hessian + self._design.weighted_square(change)
                diagonal = np.diagonal(hessian)
                if (peaks <= _MAX_CANCELLATION * (diagonal + 1)).all():
                    self._known = self._curvature, hessian, np.maximum(peaks, diagonal)
                    return hessian
        hessian = self._design.weighted_square(self._curvature)
        self._known = self._curvature, hessian, np.diagonal(hessian)
        return hessian

    def hessian_diagonal(self) -> Floats:
        return self._design.squares_summed(self._curvature)

    def hessian_times(self, vector: Floats) -> Floats:
        return self._design.summed(self._curvature * self._design.times(vector))

    def aim(self, direction: Floats) -> None:
        self._falls = self._design.roughly_times(direction)

    def slope_at(self, step: float) -> tuple[float, float]:
        return self._smoothing.slope_at(self._falls, step)

    def advance(self, step: float) -> None:
        self._falls *= step
        self._residuals -= self._falls
        self._respond()
