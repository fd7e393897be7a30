"""The barrier that keeps each dual variable inside its box.

A variable has a *slack* to either bound, and a *multiplier* for that bound. Their product is its *complementarity*.
It is the same for all variables on the central path, and zero at the optimum. With the multipliers eliminated, every
Newton step solves::

    (K + diag(curvature)) @ move + bias_move = gradient - bias + corrections

The *reach* of a move is the inverse of the longest step along it that keeps slacks and multipliers positive.
"""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Mask
from hullgap.native.variables import Variables

_BOUND_SHARE = 0.5  # of its slack, which a prediction takes from a variable that will end at that bound


class PathStart(NamedTuple):
    """Where a path begins. It is the same for every shard of the variables."""

    lower_shares: Floats  # for each group, the share of a variable's box that lies below it
    upper_shares: Floats
    unit: float  # the size of a typical gradient
    longest: float = np.inf  # the length of an image beyond which its variable starts nearer to zero


class Prediction(NamedTuple):
    """What the affine-scaling move, which aims at the optimum itself, would do."""

    reach: float
    square_term: float  # the coefficient of the step's square, in the complementarity along the move
    corrections: Floats  # two right-hand sides: towards the central path, and against the square term


class Centring(NamedTuple):
    """How much of each of a prediction's corrections a step takes."""

    target: float  # the complementarity that is wanted of each bound
    trust: float  # the share of the square term that is made up for


class Barrier:
    """Some variables, strictly inside their box, with positive multipliers. They need not meet their totals.

    The slacks are kept beside ``dual``, since a difference would lose a small one. A step is `predict`, `correct`
    and `advance`, in that order.
    """

    def __init__(self, variables: Variables, start: PathStart, lengths: Floats) -> None:
        self.variables = variables
        box = variables.upper - variables.lower
        lower_slack = box * start.lower_shares[variables.groups]
        upper_slack = box * start.upper_shares[variables.groups]
        complementarity = start.unit * np.minimum(lower_slack, upper_slack)

        # A long row's variable starts so near to zero that it cannot dominate the linear systems.
        overlength = np.maximum(lengths / start.longest, 1.0)
        nears_lower = (overlength > 1) & (variables.lower == 0)
        nears_upper = (overlength > 1) & (variables.upper == 0)
        near = np.where(nears_lower, lower_slack, upper_slack) / overlength
        self._lower_slack = np.select([nears_lower, nears_upper], [near, box - near], lower_slack)
        self._upper_slack = np.select([nears_lower, nears_upper], [box - near, near], upper_slack)

        is_low = self._lower_slack < self._upper_slack
        self.dual = np.where(is_low, variables.lower + self._lower_slack, variables.upper - self._upper_slack)
        self._lower_multiplier = complementarity / self._lower_slack
        self._upper_multiplier = complementarity / self._upper_slack

    def complementarity(self) -> float:
        """Return the sum of slack times multiplier over all bounds. At a feasible point it is the duality gap."""
        return float(self._lower_slack @ self._lower_multiplier + self._upper_slack @ self._upper_multiplier)

    def curvature(self) -> Floats:
        """Return what the barrier adds to the diagonal of the Newton system."""
        return np.asarray(self._lower_multiplier / self._lower_slack + self._upper_multiplier / self._upper_slack)

    def predict(self, move: Floats) -> Prediction:
        """Take in the affine-scaling move, and return what it would do."""
        self._affine_move = move
        # The move uses up this share of each slack, and one minus this share of its multiplier.
        self._lower_used = -move / self._lower_slack
        self._upper_used = move / self._upper_slack
        self._lower_square = move * self._lower_multiplier * (self._lower_used - 1)
        self._upper_square = move * self._upper_multiplier * (1 - self._upper_used)
        reach = max(
            self._lower_used.max(), self._upper_used.max(), 1 - self._lower_used.min(), 1 - self._upper_used.min()
        )
        corrections = np.empty((2, len(move)))
        corrections[0] = 1 / self._lower_slack - 1 / self._upper_slack
        corrections[1] = self._upper_square / self._upper_slack - self._lower_square / self._lower_slack
        return Prediction(float(reach), float(self._lower_square.sum() + self._upper_square.sum()), corrections)

    def correct(self, move: Floats, centring: Centring) -> float:
        """Take in the move that is to be made, and return its reach."""
        target, trust = centring
        self._move = move
        lower_product = target - trust * self._lower_square - self._lower_multiplier * move
        upper_product = target - trust * self._upper_square + self._upper_multiplier * move
        self._lower_multiplier_move = lower_product / self._lower_slack - self._lower_multiplier
        self._upper_multiplier_move = upper_product / self._upper_slack - self._upper_multiplier
        return float(
            max(
                (move / self._upper_slack).max(),
                -(move / self._lower_slack).min(),
                -(self._lower_multiplier_move / self._lower_multiplier).min(),
                -(self._upper_multiplier_move / self._upper_multiplier).min(),
            )
        )

    def advance(self, step: float) -> None:
        """Go that share of the way along the corrected move."""
        move = step * self._move
        self.dual += move
        self._lower_slack += move
        self._upper_slack -= move
        self._lower_multiplier += step * self._lower_multiplier_move
        self._upper_multiplier += step * self._upper_multiplier_move

    def destination(self) -> tuple[Floats, Mask]:
        """Return the variables that the last prediction points to, and which of them are free.

        A variable goes onto a bound if its slack is shrinking faster than its multiplier.
        """
        lower, upper = self.variables.lower, self.variables.upper
        dual = np.clip(self.dual + self._affine_move, lower, upper)
        dual = np.where(self._upper_used > _BOUND_SHARE, upper, dual)
        dual = np.where(self._lower_used > _BOUND_SHARE, lower, dual)
        return dual, (dual > lower) & (dual < upper)
