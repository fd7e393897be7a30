"""A symmetric convex body as the unit ball of a norm, known only by its support points (G3, I2)."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.geometry.least_point import least_point
from hullgap.geometry.supports import ClosedForms, RowHull, checked_body, is_body, support_of

_ASYMMETRY = 1e-9  # between the support values on either side, relative to the terms that they are sums of
_FLAT = 1e-12  # a width, relative to the same
_TRIAL_DIRECTIONS = 64
_GAUGE_TOL = 1e-12
_DOUBTFUL = 1e-6  # relative width of a gauge's bracket, that is warned of
_PATIENCE = 40  # steps in which the bracket does not narrow, beyond a few for each dimension
_PATIENCE_PER_DIMENSION = 4
_IDLE_PROBES = 4  # for each dimension, up to which points without weight are kept
_NARROWING = 0.9  # of the bracket, that counts as progress


class Reach(NamedTuple):
    """The least norm in a convex set lies from ``lower``, which ``w`` shows, to ``upper``.

    The latter is that of a mixture, with these ``weights``, of the set's lowest points along the ``directions``.
    """

    lower: float
    upper: float
    w: Floats
    directions: Floats
    weights: Floats


class UnitBall:
    """A body that has been checked to be one. Its symmetry is checked again in every direction that is used."""

    def __init__(self, body: Any) -> None:
        self.body = checked_body(body) if is_body(body) else RowHull(body)
        self.dimension = int(self.body.dimension)
        for w in np.random.default_rng(0).normal(size=(_TRIAL_DIRECTIONS, self.dimension)):
            self.support_point(w)
        frame = self._spanning_points().T
        ellipsoid = body._as_ellipsoid() if isinstance(body, ClosedForms) else None
        self.is_round = ellipsoid is not None  # in its frame, where the norm is then the Euclidean one
        if ellipsoid is not None:
            frame = np.linalg.qr(ellipsoid.T)[1].T
        self.to_frame: Floats = np.asarray(np.linalg.inv(frame), np.float64)

    @property
    def given(self) -> Any:
        """The body, or the rows whose hull it is."""
        return self.body.points if isinstance(self.body, RowHull) else self.body

    @property
    def kind(self) -> str:
        """The name by which a user knows the body's class."""
        return "Hull" if isinstance(self.body, RowHull) else type(self.body).__name__

    def support_point(self, w: Floats) -> Floats:
        point, opposite = (support_of(self.body, side) for side in (w, -w))
        if abs(w @ (point + opposite)) > _ASYMMETRY * np.abs(w) @ (np.abs(point) + np.abs(opposite)):
            unit = w / np.linalg.norm(w)
            raise InputError(
                f"A unit ball must be symmetric about the origin, but along {np.round(unit, 3).tolist()} this one runs "
                f"from {unit @ opposite:.6g} to {unit @ point:.6g}. Centre it, or add the negative of each point."
            )
        return point

    def normal_at(self, x: Floats) -> Floats:
        """Return the ``w`` of dual norm 1 for which ``<w, x>`` is the norm of ``x``."""
        scaled = x / np.abs(x).max()
        w = self.to_frame.T @ (self.to_frame @ scaled)
        if self.is_round:
            return np.asarray(w / (w @ self.support_point(w)))
        reach = self.reach(lambda _: scaled, w, _GAUGE_TOL)
        if reach.upper - reach.lower > _DOUBTFUL * reach.upper:
            doubt = 1 - reach.lower / reach.upper
            warnings.warn(f"The norm of a vector was found only to within {doubt:.1g} of its size.", stacklevel=3)
        return reach.w

    def reach(
        self, lowest: Callable[[Floats], Floats], w: Floats, tol: float, must_stop: Callable[[], Any] = bool
    ) -> Reach:
        """Return how far the ball must grow to reach a convex set, whose ``lowest`` point along any normal is known.

        Each normal shows a size at which the ball has not got there yet. The next is that of the Euclidean gap at
        the greatest such size, which makes this Newton's method (van den Bergen 2004). It works in a frame of
        support points, where the ball is about as wide in each direction, and no norm exceeds the 1-norm.
        """
        best = Reach(0.0, math.inf, w, w[None], np.ones(1))
        directions = points = supports = np.zeros((0, self.dimension))
        best_width, idle_steps = math.inf, 0
        while idle_steps < _PATIENCE + _PATIENCE_PER_DIMENSION * self.dimension:
            point, support = lowest(w), self.support_point(w)
            directions = np.vstack([directions, w])  # as it was asked: another length could break a tie otherwise
            w = w / (w @ support)
            if w @ point > best.lower:
                best = best._replace(lower=float(w @ point), w=w)
            points = np.vstack([points, self.to_frame @ point])
            supports = np.vstack([supports, self.to_frame @ support])

            gap = least_point(points - best.lower * supports)
            if gap is None:
                break
            if (upper := best.lower + float(np.abs(gap.point).sum())) < best.upper:
                best = best._replace(upper=upper, directions=directions, weights=gap.weights)
            width = best.upper - best.lower
            if width <= tol * best.lower or not gap.direction.any() or must_stop():
                break
            idle_steps += 1
            if width < _NARROWING * best_width:
                best_width, idle_steps = width, 0
            if len(points) >= _IDLE_PROBES * self.dimension:
                directions, points, supports = (rows[gap.weights > 0] for rows in (directions, points, supports))
            w = self.to_frame.T @ gap.direction
        return best

    def _spanning_points(self) -> Floats:
        """Return support points, each the furthest from the span of those before it."""
        extents = np.array([self.support_point(axis) @ axis for axis in np.eye(self.dimension)])
        units = np.where(extents > 0, extents, 1.0)
        points = np.zeros((0, self.dimension))
        for count in range(self.dimension):
            w = np.linalg.qr((points / units).T, "complete")[0][:, count] / units
            points = np.vstack([points, self.support_point(w)])
            if not w @ points[-1] > _FLAT:
                raise InputError(
                    f"A unit ball needs an interior, but along {np.round(w / np.linalg.norm(w), 3).tolist()} this one "
                    "has no width, so a step that way would have no finite length. Give it some width."
                )
        return points
