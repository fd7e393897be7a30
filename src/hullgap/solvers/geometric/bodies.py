"""The distance between convex sets known only by their support points (Gilbert 1966; Wolfe 1976).

Points of the difference of the sets are collected. The least point of their hull gives an upper bound
and a direction, and that direction gives a lower bound and the next point.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import EPSILON, Floats
from hullgap.geometry.least_point import least_point
from hullgap.geometry.norms import Norm
from hullgap.geometry.supports import support_of
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.results import Status
from hullgap.solvers.geometric.conic_programmes import solve_programme
from hullgap.solvers.settings import Settings

_PATIENCE = 40  # steps in which the bracket does not narrow, beyond one per dimension
_TOUCH = 1e-7  # relative to the sets' size, an overlap so small that a common support plane is reported
_MAX_RELATIVE_SIZE = 1e3  # times the extent of the sets' difference, so that an offset cannot hide an overlap
_NARROWING = 0.9  # of the bracket, that counts as progress
FINER = 30  # in a norm other than 2, the bracket is narrowed to tol divided by this
_MEETING_NOISES = 100
OTHER_ROUNDINGS = 8  # rounding errors in a difference's norm, besides one for each dimension
_IDLE_PROBES = 4  # for each dimension; beyond this many probes, those with no weight are dropped
_BLENDS = (0.0, 0.5, 0.9)  # weights on the best direction so far; probing near it stabilises the cutting planes


class Probe(NamedTuple):
    w: Floats
    first: Floats  # the first set's lowest point along w
    second: Floats  # and the second's highest

    @classmethod
    def along(cls, w: Floats, first: Any, second: Any) -> "Probe":
        return cls(w, support_of(first, -w), support_of(second, w))


class BodyGap(NamedTuple):
    probes: list[Probe]
    weights: Floats
    w: Floats | None
    bracket: Bracket
    status: Status


class _Search:
    """The probes so far, with the widest ``gap`` along any of them and the ``best`` mixture of their points."""

    def __init__(self, first: Any, second: Any, norm: Norm) -> None:
        self._sets = first, second
        self.norm = norm
        self.probes: list[Probe] = []
        self.gap = -math.inf  # along w
        self.upper = math.inf  # the length of the best mixture
        self.size = 0.0  # of the largest points, which sets the rounding
        self.probe(np.ones(first.dimension))
        self.probe(-np.ones(first.dimension))
        self.offer(np.array([0.5, 0.5]))

    def probe(self, w: Floats) -> None:
        """Ask both sets for their support points along ``w``."""
        w = w / self.norm.dual(w)
        self.probes.append(Probe.along(w, *self._sets))
        points = self.probes[-1][1:]
        self.size = max(self.size, float(self.norm(np.abs(points[0]) + np.abs(points[1]))))
        if (gap := float(w @ (points[0] - points[1]))) > self.gap:
            self.gap, self.w = gap, w

    def offer(self, weights: Floats) -> Floats:
        """Return that mixture of the probes' differences, and keep it if it is the shortest so far."""
        z = weights @ self.differences()
        if self.norm(z) < self.upper:
            self.upper = float(self.norm(z))
            self.best = list(self.probes), weights
        return np.asarray(z)

    def differences(self) -> Floats:
        return np.array([probe.first - probe.second for probe in self.probes])

    @property
    def noise(self) -> float:
        return (len(self.w) + OTHER_ROUNDINGS) * EPSILON * self.size

    @property
    def bracket(self) -> Bracket:
        return Bracket(max(self.gap - self.noise, 0.0), self.upper + self.noise)

    def euclidean_step(self) -> bool:
        """Probe along the least point of the differences' hull. Return whether there was a direction to take."""
        if (least := least_point(self.differences())) is None:
            return False
        weights, _, z = least
        self.offer(weights)
        if len(weights) >= _IDLE_PROBES * len(z):
            self.probes = [probe for probe, weight in zip(self.probes, weights, strict=True) if weight > 0]
        if self.upper <= 2 * self.noise or not z.any():
            return False
        self.probe(z)
        return True

    def conic_step(self, settings: Settings) -> bool:
        """Do the same in the search's own norm."""
        points = self.differences()
        with_origin = np.vstack([points, np.zeros(points.shape[1])])
        pair = HullPair.full(with_origin, np.arange(len(with_origin)) < len(points))
        answer = solve_programme(pair, self.norm, self.w, self.upper, settings)
        if answer is None or not answer.direction.any():
            return False
        weights = answer.coefficients[:-1]
        self.offer(weights / weights.sum())
        direction = answer.direction / self.norm.dual(answer.direction)
        for blend in _BLENDS:
            if (w := (1 - blend) * direction + blend * self.w).any():
                self.probe(w)
        return True

    def narrow(self, step: Callable[[], bool], tol: float, settings: Settings) -> None:
        """Take steps while they help. Go past ``tol``, since the points' error is the square root of the bracket's."""
        best_width = math.inf
        idle_steps = 0
        while self.upper > 2 * self.noise and idle_steps < _PATIENCE + len(self.w):
            if settings.limit_reached(0) or not step():
                return
            width = self.upper - max(self.gap, 0.0)
            idle_steps += 1
            if width < _NARROWING * best_width:
                best_width = width
                idle_steps = 0
            if width <= 2 * self.noise or (self.norm.p != 2 and self.bracket.is_within(tol / FINER)):
                return


def body_gap(first: Any, second: Any, norm: Norm, tol: float, settings: Settings) -> BodyGap:
    """Return the sets' distance in an l_p norm without weights. It has no direction if they overlap."""
    search = _Search(first, second, norm)
    search.narrow(search.euclidean_step, tol, settings)
    if norm.p != 2:
        search.narrow(partial(search.conic_step, settings), tol, settings)
    bracket = search.bracket
    if bracket.is_within(tol):
        status = Status.OPTIMAL
    elif bracket.lower == 0 and bracket.upper <= _MEETING_NOISES * search.noise:
        status = Status.HULLS_MEET
    else:
        status = settings.limit_reached(0) or Status.STALLED
    probes, weights = search.best
    extent = float(norm(np.array([probe.first - probe.second for probe in probes])).max())
    at_most_touch = search.gap >= -_TOUCH * min(search.size, _MAX_RELATIVE_SIZE * extent) - search.noise
    return BodyGap(probes, weights, search.w if at_most_touch else None, bracket, status)
