"""Acceleration steps, which move all the free variables at once between the rounds of a slowly converging solve.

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
from hullgap.native.active import ActiveSet
from hullgap.native.smo import NO_LIMIT
from hullgap.native.threads import Team
from hullgap.native.variables import Variables
from hullgap.solvers.dual.blocks.face import walk_on_face

WARM_UP_EPOCHS = 12  # without momentum, since most solves end within this many
MIN_LINE_SEARCH_STEP = 1.0  # momentum starts once an exact line search would repeat an epoch's move this many times

_FIRST_MOMENTUM, _MAX_MOMENTUM = 0.6, 0.9
_MOMENTUM_GROWTH = 0.2  # the share of the way to the maximum that each accelerated epoch adds
_ABSORBERS = 64  # variables that are adjusted to restore a group's total after a step

_MAX_LEAVING_SHARE = 0.15  # share of the free variables that may reach a bound between two checks
_MAX_FREE_VARIABLES = 2048  # one inversion cannot be interrupted
_BYTES_PER_ENTRY = 26  # of the free variables' matrix: itself, its factor, its inverse and a quarter more
_RIDGE = 0.3  # times the goal and divided by the widest box, this is a negligible curvature


class AccelerationStep(NamedTuple):
    """New values of the active variables. For a part of the move, the gradient's change may be known already."""

    dual: Floats
    known_move: Floats | None = None
    known_change: Floats | None = None  # of the gradient


class Momentum:
    """After each *epoch*, in which every free variable has been updated once on average, repeat most of its move.

    This is Nesterov's acceleration, restarted when an epoch ends uphill (O'Donoghue and Candes 2015).
    """

    def __init__(self) -> None:
        self._epochs = 0.0
        self._momentum = 0.0
        self.forget()

    @property
    def is_moving(self) -> bool:
        return self._momentum > 0

    def forget(self) -> None:
        """Begin a new epoch. That is needed when the active set changes, or something else has moved the variables."""
        self._last: tuple[Floats, Floats] | None = None  # the variables and gradient after the last epoch
        self._epoch_ends = self._epochs

    def propose(self, active: ActiveSet, changed: int) -> AccelerationStep | None:
        """Count a round that changed so many variables, and return an acceleration step if one is due."""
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
    """Newton's method on the free variables. It runs once SMO has cost as much, if the free set has barely changed."""

    def __init__(self, matrix: KernelMatrix, block_size: int, memory: float, team: Team) -> None:
        self._matrix, self._team = matrix, team
        self._max_free = min(math.sqrt(memory / _BYTES_PER_ENTRY), _MAX_FREE_VARIABLES) if matrix.definite else 0
        self._step_work = costs.block_work(block_size, 1, 0, 0.0)
        self._last_free: Ints = np.zeros(0, np.int64)
        self._steps_at_check = 0

    def steps_between_checks(self, active: ActiveSet) -> int:
        """Return how many SMO steps cost as much as one Newton solve, or no limit if too many variables are free."""
        free = active.counts.free
        if free > self._max_free:
            return NO_LIMIT
        sums = len(active.dual) * self._matrix.sum_work(free) / costs.FLOAT64_FACTOR
        return int((costs.face_work(free, self._matrix.value_work()) + sums) / self._step_work)

    def propose(self, active: ActiveSet, places: Ints, steps: int, goal: float) -> AccelerationStep | None:
        """Return a step if one is due after ``steps`` of SMO. ``places`` are the active variables' indices."""
        if steps - self._steps_at_check < self.steps_between_checks(active):
            return None
        self._steps_at_check = steps
        free = np.flatnonzero(_are_free(active.variables, active.dual))
        last_free, self._last_free = self._last_free, places[free]
        stayed = np.count_nonzero(np.isin(last_free, self._last_free, assume_unique=True, kind="sort"))
        if stayed <= max((1 - _MAX_LEAVING_SHARE) * len(last_free), len(active.highest)):
            return None

        own = active.variables.take(free)
        ridge = _RIDGE * goal / float((own.upper - own.lower).max())
        values = self._matrix.block(own.rows, own.rows, self._team)
        dual = active.dual.copy()
        dual[free] = walk_on_face(values, own, active.dual[free], active.gradient[free], ridge, self._team)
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
