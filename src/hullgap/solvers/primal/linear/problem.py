"""The problem of a linear machine, and the duality gap by which every method's result is judged.

It minimises ``penalty(weights) + sum(cap * loss(residual))``. The penalty is half the weights' squared length, or else
their 1-norm. A row's *cap* is C times its weight. Each loss is the maximum of ``dual * residual - conjugate(dual)``
over the domain of its convex conjugate, so any feasible dual variables give a lower bound.

``duals`` are always the dual variables divided by their caps. The sum of the rows, times their caps and duals, is the
negative gradient of the loss. Under the squared penalty it equals the weights at the optimum.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hullgap.arrays import EPSILON, Floats, Ints
from hullgap.solvers.primal.linear.design import DesignMatrix, Products
from hullgap.solvers.primal.linear.penalties import Lasso, Penalty, Ridge

EDGE = 1e-3
"""The width, in units, of the smoothing by which duals are guessed from weights alone."""

_ROUNDING = 1e-13  # of an objective


class PrimalDual(NamedTuple):
    """Primal and dual variables."""

    weights: Floats  # flat
    duals: Floats


class Evaluation(NamedTuple):
    """How good a point is."""

    objective: float
    excess: float  # over the lower bound that its duals give


class SmoothedLoss(ABC):
    """The rows' loss with its kinks rounded off, as a function of the weights, at the present weights.

    The duals may move away from the previous ones at a cost of ``width / 2 * change**2``. So minimising over the
    weights is a proximal step on the dual problem, and the steps reach the optimum however wide the smoothing is.
    """

    duals: Floats
    loss: float  # without the smoothing
    excess: float  # the rows' part of the duality gap
    move: float  # twice the proximal cost of the duals' change

    @property
    @abstractmethod
    def neg_gradient(self) -> Floats:
        """The negative gradient of the smoothed loss in the weights."""

    @abstractmethod
    def hessian(self) -> Floats:
        """Return the matrix of second derivatives."""

    @abstractmethod
    def hessian_diagonal(self) -> Floats:
        """Return its diagonal."""

    @abstractmethod
    def hessian_times(self, vector: Floats) -> Floats:
        """Return its product with a vector."""

    @abstractmethod
    def aim(self, direction: Floats) -> None:
        """Choose the line along which the weights will move."""

    @abstractmethod
    def slope_at(self, step: float) -> tuple[float, float]:
        """Return how fast the loss falls at that step along the line, and its curvature."""

    @abstractmethod
    def advance(self, step: float) -> None:
        """Move along the line."""


class PrimalObjective(ABC):
    """What Newton's method and the `BestSoFar` see of a problem. They never look inside its residuals or duals."""

    is_l1: bool
    unit: float  # the size of a typical residual
    has_free_intercept = False

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of weights."""

    @property
    @abstractmethod
    def has_kinks(self) -> bool:
        """Whether the loss needs smoothing."""

    @abstractmethod
    def residuals(self, weights: Floats) -> Floats:
        """Return what each row's loss is a function of."""

    @abstractmethod
    def zero_duals(self) -> Floats:
        """Return the duals whose `neg_gradient` is zero."""

    @abstractmethod
    def neg_gradient(self, duals: Floats) -> Floats:
        """Return the loss's negative gradient as these duals give it: the sum of the rows times caps and duals."""

    @abstractmethod
    def loss_and_excess(self, residuals: Floats, duals: Floats, shrink: float = 1.0) -> tuple[float, float]:
        """Return the rows' part of the objective, and of the duality gap with the duals times ``shrink``."""

    @abstractmethod
    def smoothed(self, residuals: Floats, duals: Floats, width: float) -> SmoothedLoss:
        """Return the loss, rounded off over ``width`` around these duals."""

    @abstractmethod
    def penalty(self, weights: Floats, width: float) -> Penalty:
        """Return the penalty at these weights, with any kinks rounded off over ``width``."""

    def masses(self, duals: Floats) -> Floats:
        """Return the sum of ``cap * |dual|`` over the rows, and the same sum weighted by the rows' lengths.

        Only if the problem ``has_free_intercept``.
        """
        raise NotImplementedError

    def duals_for(self, residuals: Floats, width: float) -> Floats:
        """Return duals that are guessed from the residuals alone, by a smoothing of that width."""
        return self.smoothed(residuals, self.zero_duals(), width).duals

    def origin(self) -> PrimalDual:
        return PrimalDual(np.zeros(self.size), self.zero_duals())

    def evaluate(self, point: PrimalDual, residuals: Floats, neg_gradient: Floats) -> Evaluation:
        """Return the objective and the gap of a point. The gap is a sum of terms that are not negative."""
        if self.has_free_intercept:
            return self._evaluate_with_free_intercept(point, residuals, neg_gradient)
        weights, duals = point
        if self.is_l1:
            shrink = 1 / max(np.abs(neg_gradient).max(), 1.0)  # the dual is feasible only if no entry exceeds 1
            penalty = np.abs(weights).sum()
            mismatch = (np.abs(weights) - shrink * neg_gradient * weights).sum()
        else:
            shrink = 1.0
            penalty = weights @ weights / 2
            mismatch = (weights - neg_gradient) @ (weights - neg_gradient) / 2
        loss, excess = self.loss_and_excess(residuals, duals, shrink)
        return Evaluation(float(penalty + loss), float(mismatch + excess))

    def _evaluate_with_free_intercept(self, point: PrimalDual, residuals: Floats, neg_gradient: Floats) -> Evaluation:
        """With a free intercept, the dual variables must sum to zero.

        They need not yet, so the gap allows for scaling down those of the sign that outweighs the other.
        """
        normal, imbalance = point.weights[:-1], abs(neg_gradient[-1])
        loss, excess = self.loss_and_excess(residuals, point.duals)
        mass, gradient_norm_bound = self.masses(point.duals)
        cut = 2 * imbalance / (mass + imbalance) if imbalance else 0.0
        mismatch = (np.linalg.norm(normal - neg_gradient[:-1]) + cut * gradient_norm_bound) ** 2 / 2
        return Evaluation(float(normal @ normal / 2 + loss), float(mismatch + excess + cut * loss))


@dataclass(frozen=True)
class LinearProblem(PrimalObjective):
    """A problem whose rows are in this process, with a residual and a dual variable for each."""

    design: Products
    caps: Floats  # each above zero
    is_l1: bool
    unit: float

    @abstractmethod
    def on_rows(self, rows: Ints) -> Self:
        """Return the problem of these rows alone."""

    @abstractmethod
    def clearance(self, residuals: Floats, duals: Floats) -> Floats:
        """Return how far each row's residual may move before its dual must change."""

    @abstractmethod
    def start_from(self, planes: Floats, duals: Floats | None) -> PrimalDual | None:
        """Return a point with these planes, which have a row each, and with the duals if they suit this problem."""

    @property
    def stored(self) -> DesignMatrix:
        """The rows themselves, which every method but Newton's needs."""
        assert isinstance(self.design, DesignMatrix)
        return self.design

    @property
    def pass_work(self) -> float:
        """The work of scoring all the stored rows."""
        return self.stored.pass_work * self.size / self.design.width

    def residuals_of_each(self, weights: Floats) -> list[Floats]:
        """Return the residuals under each row of weights."""
        return [self.residuals(row) for row in weights]

    def penalty(self, weights: Floats, width: float) -> Penalty:
        if self.is_l1:
            return Lasso(self.design.squares_summed(self.caps) / self.caps.sum(), weights, width)
        return Ridge(weights)

    def sampled(self, count: int) -> Self:
        """Return the problem of so many rows, one drawn from each stretch of them, with caps that stand for all."""
        stretch = self.design.count // count
        sample = self.on_rows(np.arange(count) * stretch + np.random.default_rng(0).integers(stretch, size=count))
        return replace(sample, caps=sample.caps * (self.caps.sum() / sample.caps.sum()))


class BestSoFar:
    """The best weights and the best lower bound so far, which need not come from one point."""

    def __init__(self, problem: PrimalObjective, steps: int = 0) -> None:
        self._problem = problem
        self.point = problem.origin()
        self.objective = problem.loss_and_excess(problem.residuals(self.point.weights), self.point.duals)[0]
        self._excess = self.objective  # over the lower bound
        self.steps = steps

    @property
    def gap(self) -> float:
        """The relative duality gap. Zero is always a lower bound, so it is at most 1."""
        if self._excess >= self.objective:
            return 1.0 if self.objective > 0 else 0.0
        return max(self._excess, 0.0) / self.objective

    def take_weights(self, weights: Floats) -> None:
        """Keep these weights, even if they are worse."""
        point, problem = self.point._replace(weights=weights), self._problem
        objective, excess = problem.evaluate(point, problem.residuals(weights), problem.neg_gradient(point.duals))
        if math.isfinite(objective):
            self.point, self.objective, self._excess = point, objective, excess

    def offer(self, point: PrimalDual, residuals: Floats | None = None, neg_gradient: Floats | None = None) -> None:
        """Keep the point's weights, its duals or both, whichever are better. Ignore a point that has overflowed."""
        residuals = self._problem.residuals(point.weights) if residuals is None else residuals
        neg_gradient = self._problem.neg_gradient(point.duals) if neg_gradient is None else neg_gradient
        objective, excess = self._problem.evaluate(point, residuals, neg_gradient)
        if not math.isfinite(objective):
            return
        weights, duals = self.point
        # Near the optimum objectives differ by rounding alone, and the gap tells better which point is nearer.
        if excess < self._excess and objective <= self.objective * (1 + _ROUNDING):
            self.objective, self._excess = objective, excess
            weights, duals = point.weights.copy(), point.duals.copy()
        elif objective < self.objective:
            self._excess = max(self._excess - (self.objective - objective), EPSILON * self.objective)
            self.objective = objective
            weights = point.weights.copy()
        elif (rebased := excess - (objective - self.objective)) < self._excess:
            self._excess = max(rebased, EPSILON * objective)
            duals = point.duals.copy()
        self.point = PrimalDual(weights, duals)
