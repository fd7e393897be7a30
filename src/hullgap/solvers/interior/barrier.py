"""The interior-point method's view of each weight, and Mehrotra's predictor-corrector loop.

A weight keeps its distances to both bounds, and a multiplier for each. Every Newton step solves::

    (K + diag(stiffness)) @ move + level_move = gradient - level + push

A `Path` owns that linear system; it may hold its rows in several barriers, on several machines.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np

from hullgap.arrays import Floats, Mask
from hullgap.native.variables import Variables

_MAX_STEPS = 200
_PATIENCE = 15
_TO_BOUNDARY = 0.995


class Start(NamedTuple):
    """For each group, the shares of a weight's box that lie below and above it; and a typical gradient."""

    below: Floats
    above: Floats
    unit: float
    longest: float = np.inf  # of the images that get their full share


def box_sums(variables: Variables, groups: int) -> Floats:
    """For each group: its size, and the sums of its lower and its upper bounds."""
    sides = None, variables.lower, variables.upper
    return np.array([np.bincount(variables.groups, side, groups) for side in sides], np.float64)


def even_start(sums: Floats, totals: Floats, unit: float) -> Start:
    """Every weight of a group equally far along its box, and off the bounds even if that is infeasible."""
    count, lower, upper = sums
    shares = np.maximum(np.array([totals - lower, upper - totals]) / (upper - lower), 0.1 / count)
    below, above = shares / shares.sum(axis=0)
    return Start(below, above, unit)


class Barrier:
    def __init__(self, variables: Variables, start: Start, lengths: Floats) -> None:
        self.variables = variables
        width = variables.upper - variables.lower
        self._below, self._above = width * start.below[variables.groups], width * start.above[variables.groups]
        product = start.unit * np.minimum(self._below, self._above)
        # A longer row starts with so little weight that it cannot drown the others in the linear systems.
        stretch = np.maximum(lengths / start.longest, 1.0)
        from_lower, from_upper = (stretch > 1) & (variables.lower == 0), (stretch > 1) & (variables.upper == 0)
        near = np.where(from_lower, self._below, self._above) / stretch
        self._below = np.select([from_lower, from_upper], [near, width - near], self._below)
        self._above = np.select([from_lower, from_upper], [width - near, near], self._above)
        self.weights = np.where(self._below < self._above, variables.lower + self._below, variables.upper - self._above)
        self._lift, self._press = product / self._below, product / self._above

    def complementarity(self) -> float:
        return float(self._below @ self._lift + self._above @ self._press)

    def stiffness(self) -> Floats:
        return self._lift / self._below + self._press / self._above

    def predict(self, move: Floats) -> tuple[float, float, Floats]:
        """Take in the step that aims at the optimum itself.

        Return its reach (the inverse of the longest feasible step), the square term of the
        complementarity along it, and two pushes: towards the centre, and against that square term.
        """
        self._aim = move
        self._fall, self._rise = -move / self._below, move / self._above
        self._lift_term = move * self._lift * (self._fall - 1)
        self._press_term = move * self._press * (1 - self._rise)
        reach = max(self._fall.max(), self._rise.max(), 1 - self._fall.min(), 1 - self._rise.min())
        pushes = np.empty((2, len(move)))
        pushes[0] = 1 / self._below - 1 / self._above
        pushes[1] = self._press_term / self._above - self._lift_term / self._below
        return float(reach), float(self._lift_term.sum() + self._press_term.sum()), pushes

    def correct(self, move: Floats, target: float, trust: float) -> float:
        """Take in the step to be made, and return its reach."""
        self._move = move
        self._lift_move = (target - trust * self._lift_term - self._lift * move) / self._below - self._lift
        self._press_move = (target - trust * self._press_term + self._press * move) / self._above - self._press
        falls = move / self._below, self._lift_move / self._lift, self._press_move / self._press
        return float(max((move / self._above).max(), *(-fall.min() for fall in falls)))

    def advance(self, step: float) -> None:
        move = step * self._move
        self.weights += move
        self._below += move
        self._above -= move
        self._lift += step * self._lift_move
        self._press += step * self._press_move

    def destination(self) -> tuple[Floats, Mask]:
        """The weights that the last prediction points to, and which of them are free.

        A weight is bound if its distance to the bound is shrinking faster than its multiplier.
        """
        lower, upper = self.variables.lower, self.variables.upper
        weights = np.clip(self.weights + self._aim, lower, upper)
        weights = np.where(self._fall > 0.5, lower, np.where(self._rise > 0.5, upper, weights))
        return weights, (weights > lower) & (weights < upper)


class Path(Protocol):
    size: int

    def linearise(self, step: float) -> tuple[float, float]:
        """Advance by ``step``, factorise, and return the complementarity and the size of the objective."""

    def predict(self) -> tuple[float, float]:
        """The reach and the square term of `Barrier.predict`."""

    def correct(self, target: float, trust: float) -> float: ...


class Waypoint(NamedTuple):
    steps: int
    gap: float  # complementarity over the objective
    objective: float
    last: bool


def follow(path: Path) -> Iterator[Waypoint]:
    """Take Newton steps, pausing after each prediction, until they no longer help."""
    step, least, idle = 0.0, np.inf, 0
    with suppress(np.linalg.LinAlgError):  # rounding has ended the path
        for taken in range(_MAX_STEPS):
            with np.errstate(all="ignore"):
                complementarity, objective = path.linearise(step)
                reach, square = path.predict()
            if not (np.isfinite(complementarity + reach + square) and complementarity > 0):
                return
            least, idle = (complementarity, 0) if complementarity < 0.9 * least else (least, idle + 1)
            gap = complementarity / objective if objective > 0 else np.inf
            last = idle > _PATIENCE or gap < 1e-20 or taken == _MAX_STEPS - 1
            yield Waypoint(taken, gap, objective, last)
            if last:
                return
            step = 1 / max(reach, 1.0)
            left = min(max(1 - step + step * step * square / complementarity, 0.0), 1.0)
            trust = min(1.0, 4 * step)  # a short prediction says little about curvature
            with np.errstate(all="ignore"):
                reach = path.correct(left**3 * complementarity / (2 * path.size), trust)
            step = _TO_BOUNDARY / max(reach, _TO_BOUNDARY)
