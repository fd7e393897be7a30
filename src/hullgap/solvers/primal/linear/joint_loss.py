"""The loss of Crammer and Singer (2001), which has a plane for each class."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from hullgap.arrays import Floats, Ints, Mask
from hullgap.native.linear import project_on_simplex
from hullgap.solvers.primal.linear.problem import EDGE, LinearProblem, PrimalDual, SmoothedLoss


@dataclass(frozen=True)
class JointProblem(LinearProblem):
    """A row has a residual for each class: how far that score is from lying 1 below its own class's score.

    Its own class's residual is zero, and its loss is the largest. So its duals are not negative, and sum to 1.
    """

    labels: Ints
    class_count: int

    @property
    def size(self) -> int:
        return self.design.width * self.class_count

    @property
    def has_kinks(self) -> bool:
        return True

    @property
    def own(self) -> tuple[Ints, Ints]:
        """The index of each row's own class."""
        return np.arange(len(self.labels)), self.labels

    def on_rows(self, rows: Ints) -> Self:
        return replace(self, design=self.design.on_rows(rows), caps=self.caps[rows], labels=self.labels[rows])

    def leads(self, weights: Floats) -> Floats:
        """Return each score less that of the row's own class."""
        scores = self.design.times(weights.reshape(-1, self.class_count))
        return np.asarray(scores - scores[self.own][:, None])

    def residuals(self, weights: Floats) -> Floats:
        residuals = self.leads(weights) + 1
        residuals[self.own] = 0
        return residuals

    def zero_duals(self) -> Floats:
        duals = np.zeros((len(self.labels), self.class_count))
        duals[self.own] = 1
        return duals

    def neg_gradient(self, duals: Floats) -> Floats:
        dual_coef = -self.caps[:, None] * duals
        dual_coef[self.own] = 0
        dual_coef[self.own] = -dual_coef.sum(axis=1)
        return self.design.summed(dual_coef).ravel()

    def loss_and_excess(self, residuals: Floats, duals: Floats, shrink: float = 1.0) -> tuple[float, float]:
        assert shrink == 1, "only the 1-norm scales the duals down"
        losses = residuals.max(axis=1)
        return float(self.caps @ losses), float(self.caps @ np.einsum("ij,ij->i", duals, losses[:, None] - residuals))

    def clearance(self, residuals: Floats, duals: Floats) -> Floats:
        rivals = np.where(duals == 1, -np.inf, residuals).max(axis=1)
        return np.asarray(np.einsum("ij,ij->i", duals, residuals) - rivals)

    def smoothed(self, residuals: Floats, duals: Floats, width: float) -> SmoothedLoss:
        return _SmoothedJoint(self, residuals, duals, width)

    def start_from(self, planes: Floats, duals: Floats | None) -> PrimalDual | None:
        if len(planes) == 1:  # the difference of two, whose sum is zero at the optimum
            planes = np.vstack([-planes, planes]) / 2
        if len(planes) != self.class_count:
            return None
        weights = planes.T.flatten()
        if duals is None or duals.shape != (len(self.labels), self.class_count):
            return PrimalDual(weights, self.duals_for(self.residuals(weights), EDGE))
        return PrimalDual(weights, duals.copy())


class _SmoothedJoint(SmoothedLoss):
    """A row's curvature acts only on the differences between the scores of the classes whose duals are positive."""

    def __init__(self, problem: JointProblem, residuals: Floats, duals: Floats, width: float) -> None:
        self._problem, self._old_duals, self._width = problem, duals, width
        self._design = problem.design
        self._stiffness = problem.caps / width
        self._respond(residuals)

    def _duals_at(self, residuals: Floats) -> Floats:
        return project_on_simplex(self._old_duals + (residuals - residuals.max(axis=1, keepdims=True)) / self._width)

    def _respond(self, residuals: Floats) -> None:
        self._residuals = residuals
        self.duals = self._duals_at(residuals)
        self.loss, self.excess = self._problem.loss_and_excess(residuals, self.duals)
        self.move = self._width * float(self._problem.caps @ ((self.duals - self._old_duals) ** 2).sum(axis=1))
        self._is_in_support = self.duals > 0
        self._pair_stiffness = self._stiffness / self._is_in_support.sum(axis=1)

    @property
    def neg_gradient(self) -> Floats:
        return self._problem.neg_gradient(self.duals)

    def hessian(self) -> Floats:
        width, classes = self._design.width, self._problem.class_count
        blocks = np.zeros((width, classes, width, classes))
        by_class = np.ascontiguousarray(self._is_in_support.T)
        for first, second in combinations(range(classes), 2):
            is_tied = by_class[first] & by_class[second]
            if is_tied.any():
                square = self._design.weighted_square(self._pair_stiffness * is_tied)
                blocks[:, first, :, second] = blocks[:, second, :, first] = -square
                blocks[:, first, :, first] += square
                blocks[:, second, :, second] += square
        return blocks.reshape(width * classes, -1)

    def hessian_diagonal(self) -> Floats:
        curvature = self._is_in_support.T * (self._stiffness - self._pair_stiffness)
        return np.column_stack([self._design.squares_summed(of_class) for of_class in curvature]).ravel()

    def hessian_times(self, vector: Floats) -> Floats:
        spread = _spread(self._problem.leads(vector), self._is_in_support)
        return self._design.summed(self._stiffness[:, None] * spread).ravel()

    def aim(self, direction: Floats) -> None:
        self._rises = self._problem.leads(direction)

    def slope_at(self, step: float) -> tuple[float, float]:
        duals = self._duals_at(self._residuals + step * self._rises)
        spread = _spread(self._rises, duals > 0)
        descent_rate = -self._problem.caps @ np.einsum("ij,ij->i", duals, self._rises)
        return float(descent_rate), float(self._stiffness @ np.einsum("ij,ij->i", spread, spread))

    def advance(self, step: float) -> None:
        self._respond(self._residuals + step * self._rises)


def _spread(values: Floats, is_in_support: Mask) -> Floats:
    """Return the values less their mean over the classes with positive duals, and zero for the other classes."""
    means = np.einsum("ij,ij->i", values, is_in_support) / is_in_support.sum(axis=1)
    return np.asarray((values - means[:, None]) * is_in_support)
