"""The distance between convex sets in any norm: as an l_p distance in other coordinates, or by growing its ball."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import EPSILON, Floats, column_peaks
from hullgap.geometry.norms import BodyNorm, Norm
from hullgap.geometry.reduced import lowest_weights
from hullgap.geometry.sets import Ball
from hullgap.geometry.supports import support_of
from hullgap.geometry.unit_balls import Reach, UnitBall
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.results import Status
from hullgap.solvers.geometric.bodies import FINER, OTHER_ROUNDINGS, BodyGap, Probe, body_gap
from hullgap.solvers.geometric.conic import Nearest
from hullgap.solvers.settings import Settings


def gap_in_norm(first: Any, second: Any, norm: Norm, tol: float, settings: Settings) -> BodyGap:
    """Return the sets' distance. It has no direction if they overlap."""
    if norm.weights is not None:
        return _after_map(first, second, np.diag(norm.weights), Norm(norm.p), tol, settings)
    if not isinstance(norm, BodyNorm):
        return body_gap(first, second, norm, tol, settings)
    ball = unit_ball_of(norm)
    if ball.is_round:
        return _after_map(first, second, ball.to_frame, Norm(2), tol, settings)
    return _by_growing(first, second, ball, tol, settings)


def unit_ball_of(norm: BodyNorm) -> UnitBall:
    return UnitBall(Ball(np.zeros(norm._ball.dimension), 1, norm=norm)) if norm._is_dual else norm._ball


def nearest_by_growing(pair: HullPair, ball: UnitBall, w: Floats, tol: float, settings: Settings) -> Nearest:
    """Return the nearest points of two hulls, full or reduced, that the normal ``w`` shows to be apart."""

    def lowest_coefficients(w: Floats) -> Floats:
        scores, coefficients = (pair.X @ w) * pair.signs, np.empty(len(pair.caps))
        for side in pair.sides:
            coefficients[side] = lowest_weights(scores[side], pair.caps[side])
        return coefficients

    def lowest(w: Floats) -> Floats:
        return np.asarray(pair.X.T @ (lowest_coefficients(w) * pair.signs))

    reach = ball.reach(lowest, w, tol / FINER, partial(settings.limit_reached, 0))
    coefficients = np.zeros(len(pair.caps))
    for weight, direction in zip(reach.weights, reach.directions, strict=True):
        if weight:
            coefficients += weight * lowest_coefficients(direction)
    return Nearest(coefficients, reach.w, _widened(reach, ball, 2 * column_peaks(pair.X)))


def _widened(reach: Reach, ball: UnitBall, sizes: Floats) -> Bracket:
    """Return the bounds, with room for the rounding of points whose coordinates have those sizes."""
    noise = (ball.dimension + OTHER_ROUNDINGS) * EPSILON * float((np.abs(ball.to_frame) @ sizes).sum())
    return Bracket(max(reach.lower - noise, 0.0), reach.upper + noise)


@dataclass(frozen=True)
class _Image:
    """A convex set under a linear map."""

    body: Any
    matrix: Floats

    @property
    def dimension(self) -> int:
        return len(self.matrix)

    def support_point(self, w: Floats) -> Floats:
        return self.matrix @ support_of(self.body, w @ self.matrix)


def _after_map(first: Any, second: Any, matrix: Floats, norm: Norm, tol: float, settings: Settings) -> BodyGap:
    gap = body_gap(_Image(first, matrix), _Image(second, matrix), norm, tol, settings)
    probes = [Probe.along(probe.w @ matrix, first, second) for probe in gap.probes]
    return gap._replace(probes=probes, w=None if gap.w is None else gap.w @ matrix)


def _by_growing(first: Any, second: Any, ball: UnitBall, tol: float, settings: Settings) -> BodyGap:
    """Return the distance as the size at which the ball reaches the sets' difference."""
    start = _after_map(first, second, ball.to_frame, Norm(2), tol, settings)
    if start.w is None or not start.bracket.lower:
        w = None if start.w is None else start.w / (start.w @ ball.support_point(start.w))
        return start._replace(w=w, bracket=Bracket(0.0, start.bracket.upper * first.dimension**0.5))

    def lowest(w: Floats) -> Floats:
        probe = Probe.along(w, first, second)
        return probe.first - probe.second

    reach = ball.reach(lowest, start.w, tol / FINER, partial(settings.limit_reached, 0))
    probes = [Probe.along(w, first, second) for w in reach.directions]
    sizes = np.max([np.abs(probe.first) + np.abs(probe.second) for probe in probes], axis=0)
    bracket = _widened(reach, ball, sizes)
    status = Status.OPTIMAL if bracket.is_within(tol) else settings.limit_reached(0) or Status.STALLED
    return BodyGap(probes, reach.weights, reach.w, bracket, status)
