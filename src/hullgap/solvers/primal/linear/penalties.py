"""The penalties on the weights, as Newton's method sees them."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from hullgap.arrays import Floats
from hullgap.native.linear import ResidualLoss, Smoothing

_DAMPING = 1e-3  # divided by a weight's size: a curvature added away from the kink, so that a step is finite


class Penalty(ABC):
    """A penalty at the present weights, which it holds. Its Hessian is diagonal."""

    weights: Floats
    neg_gradient: Floats  # the gradient, negated
    curvature: Floats
    move = 0.0  # as in a smoothed loss

    @property
    @abstractmethod
    def value(self) -> float:
        """Its part of the objective."""

    @abstractmethod
    def excess(self, gradient: Floats) -> float:
        """Return its part of the duality gap, if the whole objective's gradient is enough to tell."""

    @abstractmethod
    def slope_at(self, direction: Floats, step: float) -> tuple[float, float]:
        """Return how fast it falls at that step along the direction, and its curvature."""

    @abstractmethod
    def move_to(self, weights: Floats) -> None:
        """Change the weights."""

    def copy(self) -> Self:
        """Return a penalty that can move by itself."""
        return copy.copy(self)

    def recentre(self, width: float) -> None:  # noqa: B027
        """Round off any kinks anew, around their present dual variables."""

    def answer(self) -> Floats:
        """Return the weights to report."""
        return self.weights


class Ridge(Penalty):
    """Half the squared length."""

    def __init__(self, weights: Floats) -> None:
        self.curvature = np.ones(len(weights))
        self.move_to(weights)

    @property
    def value(self) -> float:
        return float(self.weights @ self.weights / 2)

    def excess(self, gradient: Floats) -> float:
        return float(gradient @ gradient / 2)

    def slope_at(self, direction: Floats, step: float) -> tuple[float, float]:
        squared_length = float(direction @ direction)
        return float(self.neg_gradient @ direction) - step * squared_length, squared_length

    def move_to(self, weights: Floats) -> None:
        self.weights, self.neg_gradient = weights, -weights


class RidgeOfNormal(Penalty):
    """Half the squared length of all weights but the last, a free intercept.

    ``unit`` is the size of a residual, and ``least_cap`` the least that one costs for each unit. ``length`` is that of
    a typical row: it estimates how far the gradient moves when the dual variables are made to sum to zero.
    """

    def __init__(self, weights: Floats, unit: float, least_cap: float, length: float) -> None:
        self._unit, self._length = unit, length
        self.curvature = np.append(np.ones(len(weights) - 1), _DAMPING * least_cap / unit)
        self.move_to(weights)

    @property
    def value(self) -> float:
        return float(self.neg_gradient @ self.neg_gradient / 2)

    def excess(self, gradient: Floats) -> float:
        imbalance = abs(float(gradient[-1]))
        return (float(np.linalg.norm(gradient[:-1])) + imbalance * self._length) ** 2 / 2 + imbalance * self._unit

    def slope_at(self, direction: Floats, step: float) -> tuple[float, float]:
        squared_length = float(direction[:-1] @ direction[:-1])
        return float(self.neg_gradient @ direction) - step * squared_length, squared_length

    def move_to(self, weights: Floats) -> None:
        self.weights, self.neg_gradient = weights, np.append(-weights[:-1], 0.0)


class Lasso(Penalty):
    """The 1-norm, smoothed like a loss. Each weight acts as a row, whose residual is minus its part of a score."""

    def __init__(self, mean_squares: Floats, weights: Floats, width: float) -> None:
        self._sizes = np.where(mean_squares > 0, np.sqrt(mean_squares), 1.0)  # of the columns
        self._loss = ResidualLoss(np.zeros(len(weights)), 1 / self._sizes, 0.0, False)
        self.weights, self.neg_gradient = weights, -np.sign(weights)
        self.recentre(width)

    @property
    def value(self) -> float:
        return float(np.abs(self.weights).sum())

    def excess(self, gradient: Floats) -> float:
        return math.inf

    def slope_at(self, direction: Floats, step: float) -> tuple[float, float]:
        return self._smoothing.slope_at(self._sizes * direction, step)

    def move_to(self, weights: Floats) -> None:
        self.weights = weights
        self._smoothing = Smoothing(self._loss, -self._sizes * weights, self._old_duals, self._width)
        self.neg_gradient, curvature, sums = self._smoothing.response()
        self.curvature = curvature * self._sizes**2 + _DAMPING / (np.abs(weights) + self._width / self._sizes)
        self.move = sums.move

    def recentre(self, width: float) -> None:
        self._old_duals, self._width = self.neg_gradient, width
        self.move_to(self.weights)

    def answer(self) -> Floats:
        """Return the weights, with exact zeros for those that the penalty holds at its kink."""
        return np.where(np.abs(self.neg_gradient) < 1, 0.0, self.weights)
