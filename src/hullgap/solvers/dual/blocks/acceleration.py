"""Moves of all the free variables at once, between the rounds of a solve that crawls.

Under a high cap the optimum lies far along directions of almost no curvature, which steps between two variables
follow in a fine zigzag. Momentum carries on where the rounds have been heading. Newton's method goes straight there,
once it is known which variables are free.
"""

import math
from typing import NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints, Mask
from hullgap.matrices.base import KernelMatrix
from hullgap.native.rounds import ActiveSet
from hullgap.native.smo import NO_LIMIT
from hullgap.native.threads import Team
from hullgap.native.variables import Variables
from hullgap.solvers.dual.blocks.face import walk_on_face

WARM_UP_EPOCHS = 12  # in which most solves end
MIN_LINE_SEARCH_STEP = 1.0  # times a lap's move: how far ahead its line must be lowest, for momentum to begin

_FIRST_MOMENTUM, _MAX_MOMENTUM = 0.6, 0.9
_MOMENTUM_GROWTH = 0.2  # the share of the way to the most that each leap adds
_ABSORBERS = 64  # variables that make up a group's total after a leap

_MAX_LEAVING_SHARE = 0.15  # share of the free variables that may reach a bound between two looks
_MAX_FREE_VARIABLES = 2048  # one inversion cannot be interrupted
_BYTES_PER_ENTRY = 26  # of the free variables' matrix: itself, its factor, its inverse and a quarter more
_RIDGE = 0.3  # of the goal, over the widest box: a curvature too slight to matter


class AccelerationStep(NamedTuple):
    """New active variables. What a part of the move does to the gradient may be known without any kernel value."""

    dual: Floats
    known_move: Floats | None = None
    known_change: Floats | None = None  # of the gradient


class Momentum:
    """After each *lap*, in which every free variable has had its turn, go on by most of that lap's move.

    This is Nesterov's acceleration, restarted when a lap ends uphill (O'Donoghue and Candes 2015).
    """

    def __init__(self) -> None:
        self._epochs = 0.0
        self._momentum = 0.0
        self.forget()

    @property
    def is_moving(self) -> bool:
        return self._momentum > 0

    def forget(self) -> None:
        """Begin a new lap, as is needed when the active variables are others or something else has moved them."""
        self._last: tuple[Floats, Floats] | None = None  # the variables and their gradient at the last lap's end
        self._epoch_ends = self._epochs

    def propose(self, active: ActiveSet, changed: int) -> AccelerationStep | None:
        """Count a round that changed so many variables, and return a leap if one is due."""
        self._epochs += changed / active.counts.free
        if self._epochs < max(self._epoch_ends, WARM_UP_EPOCHS):
            return None
        last, self._last = self._last, (active.dual.copy(), active.gradient.copy())
        self._epoch_ends = self._epochs + 1
        if last is None:
            return None

        move, change = active.dual - last[0], active.gradient - last[1]
        slope, curvature = float(move @ active.gradient), -float(move @ change)
        if self.is_moving and slope > 0:
            self._momentum += _MOMENTUM_GROWTH * (_MAX_MOMENTUM - self._momentum)
        elif self.is_moving or not (curvature > 0 and slope > MIN_LINE_SEARCH_STEP * curvature):
            self._momentum = 0.0
            return None
        else:
            self._momentum = _FIRST_MOMENTUM
        dual = _moved_within_bounds(active.variables, active.dual, self._momentum * move)
        return None if dual is None else AccelerationStep(dual, self._momentum * move, self._momentum * change)


class FaceNewton:
    """Solve for the free variables exactly, whenever SMO has cost as much and has left them nearly the same ones."""

    def __init__(self, matrix: KernelMatrix, block_size: int, memory: float, team: Team) -> None:
        self._matrix, self._team = matrix, team
        self._max_free = min(math.sqrt(memory / _BYTES_PER_ENTRY), _MAX_FREE_VARIABLES) if matrix.definite else 0
        self._step_work = costs.block_work(block_size, 1, 0, 0.0)
        self._last_free: Ints = np.zeros(0, np.int64)
        self._steps_at_check = 0

    def steps_between_checks(self, active: ActiveSet) -> int:
        """Return the steps of SMO that cost as much as a leap, or no limit if the free variables are too many."""
        free = active.counts.free
        if free > self._max_free:
            return NO_LIMIT
        sums = len(active.dual) * self._matrix.sum_work(free) / costs.FLOAT64_FACTOR
        return int((costs.face_work(free, self._matrix.value_work()) + sums) / self._step_work)

    def propose(self, active: ActiveSet, places: Ints, steps: int, goal: float) -> AccelerationStep | None:
        """Return a leap if one is due after that many steps. ``places`` are the active variables' among all."""
        if steps - self._steps_at_check < self.steps_between_checks(active):
            return None
        self._steps_at_check = steps
        free = np.flatnonzero(_are_free(active.variables, active.dual))
        last_free, self._last_free = self._last_free, places[free]
        stayed = np.count_nonzero(np.isin(last_free, self._last_free))
        if stayed <= max((1 - _MAX_LEAVING_SHARE) * len(last_free), len(active.highest)):
            return None

        own = active.variables.take(free)
        ridge = _RIDGE * goal / float((own.upper - own.lower).max())
        values = self._matrix.block(own.rows, own.rows, self._team)
        dual = active.dual.copy()
        dual[free] = walk_on_face(values, own, active.dual[free], active.gradient[free], ridge)
        self._last_free = places[_are_free(active.variables, dual)]
        return AccelerationStep(dual)


def _are_free(variables: Variables, dual: Floats) -> Mask:
    return (variables.lower < dual) & (dual < variables.upper)


def _moved_within_bounds(variables: Variables, dual: Floats, move: Floats) -> Floats | None:
    """Return the variables after that move of the free ones, cut off at their bounds; None if a total breaks."""
    is_free = _are_free(variables, dual)
    moved = np.where(is_free, np.clip(dual + move, variables.lower, variables.upper), dual)
    for group, excess in enumerate(np.bincount(variables.groups, moved - dual)):
        room = moved - variables.lower if excess > 0 else variables.upper - moved
        room[~is_free | (variables.groups != group)] = 0.0
        absorbers = np.argpartition(-room, min(_ABSORBERS, len(room) - 1))[:_ABSORBERS]
        total_room = room[absorbers].sum()
        if total_room < abs(excess):
            return None
        if excess:
            moved[absorbers] -= excess / total_room * room[absorbers]
    return np.asarray(np.clip(moved, variables.lower, variables.upper))
