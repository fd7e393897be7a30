"""The distance between convex sets known only by their support points (Gilbert 1966; Wolfe 1976).

Points of the difference of the sets are collected. The least point of their hull gives an upper bound
and a direction, and that direction gives a lower bound and the next point.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from hullgap.arrays import EPSILON, Floats, as_vector
from hullgap.geometry.norms import Norm
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.results import Status
from hullgap.solvers.conic import solve_small
from hullgap.solvers.settings import Settings

_PATIENCE = 40  # steps in which the bracket does not narrow, beyond one per dimension
_TOUCH = 1e-7  # relative to the sets' size, an overlap so small that a common support plane is reported


class Probe(NamedTuple):
    w: Floats
    first: Floats  # the first set's lowest point along w
    second: Floats  # and the second's highest


class BodyGap(NamedTuple):
    probes: list[Probe]
    weights: Floats
    w: Floats | None
    bracket: Bracket
    status: Status


class _Search:
    def __init__(self, first: Any, second: Any, norm: Norm) -> None:
        self._sets, self.norm = (first, second), norm
        self.probes: list[Probe] = []
        self.gap, self.upper, self.size = -math.inf, math.inf, 0.0
        self.probe(np.ones(first.dimension))
        self.probe(-np.ones(first.dimension))
        self.offer(np.array([0.5, 0.5]))

    def probe(self, w: Floats) -> None:
        w = w / self.norm.dual(w)
        points = [
            as_vector(body.support_point(sign * w), "A support point", len(w))
            for body, sign in zip(self._sets, (-1, 1), strict=True)
        ]
        self.probes.append(Probe(w, *points))
        self.size = max(self.size, float(self.norm(np.abs(points[0]) + np.abs(points[1]))))
        if (gap := float(w @ (points[0] - points[1]))) > self.gap:
            self.gap, self.w = gap, w

    def offer(self, weights: Floats) -> Floats:
        z = weights @ self.differences()
        if self.norm(z) < self.upper:
            self.upper, self.best = float(self.norm(z)), (list(self.probes), weights)
        return np.asarray(z)

    def differences(self) -> Floats:
        return np.array([probe.first - probe.second for probe in self.probes])

    @property
    def noise(self) -> float:
        return (len(self.w) + 8) * EPSILON * self.size

    @property
    def bracket(self) -> Bracket:
        return Bracket(max(self.gap - self.noise, 0.0), self.upper + self.noise)

    def euclidean_step(self) -> bool:
        """Return whether the sets are still apart in the Euclidean sense that this step can improve."""
        points = self.differences()
        scale = np.abs(points).max() or 1.0
        try:
            weights = nnls(
                np.vstack([points.T / scale, np.ones(len(points))]),
                np.r_[np.zeros(points.shape[1]), 1.0],
                maxiter=30 * len(points),
            )[0]
        except RuntimeError:
            return False
        z = self.offer(weights / weights.sum())
        face = points[weights > 0]
        if len(face) > 1:  # z is the small remainder of large terms; its direction is better had from the face
            basis = np.linalg.qr((face[1:] - face[0]).T)[0]
            z = z - basis @ (basis.T @ z)
        self.probes = [
            probe for probe, weight in zip(self.probes, weights, strict=True) if weight > 0 or len(weights) < 4 * len(z)
        ]
        if self.upper <= 2 * self.noise or not z.any():
            return False
        self.probe(z)
        return True

    def conic_step(self, settings: Settings) -> bool:
        points = self.differences()
        pair = HullPair.full(np.vstack([points, np.zeros(points.shape[1])]), np.arange(len(points) + 1) < len(points))
        solved = solve_small(pair, self.norm, self.w, self.upper, settings)
        if solved is None or not solved[1].any():
            return False
        self.offer(solved[0][:-1] / solved[0][:-1].sum())
        direction = solved[1] / self.norm.dual(solved[1])
        for blend in (0.0, 0.5, 0.9):  # probes near the best direction damp the swings of cutting planes
            if (w := (1 - blend) * direction + blend * self.w).any():
                self.probe(w)
        return True


def body_gap(first: Any, second: Any, norm: Norm, tol: float, settings: Settings) -> BodyGap:
    search = _Search(first, second, norm)
    # The points settle only as the square root of the bracket, so it is closed as far as it will go.
    for is_euclidean in (True, False)[: 1 + (norm.p != 2)]:
        width, idle = math.inf, 0
        while search.upper > 2 * search.noise and idle < _PATIENCE + first.dimension and not settings.limit_reached(0):
            if not (search.euclidean_step() if is_euclidean else search.conic_step(settings)):
                break
            now = search.upper - max(search.gap, 0.0)
            width, idle = (now, 0) if now < 0.9 * width else (width, idle + 1)
            if now <= 2 * search.noise or (norm.p != 2 and search.bracket.is_within(tol / 30)):
                break
    bracket = search.bracket
    if bracket.is_within(tol):
        status = Status.OPTIMAL
    elif bracket.lower == 0 and bracket.upper <= 100 * search.noise:
        status = Status.HULLS_MEET
    else:
        status = settings.limit_reached(0) or Status.STALLED
    extent = float(norm(np.array([probe.first - probe.second for probe in search.best[0]])).max())
    w = search.w if search.gap >= -_TOUCH * min(search.size, 1e3 * extent) - search.noise else None
    return BodyGap(*search.best, w, bracket, status)
