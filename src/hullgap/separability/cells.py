"""Covers of sets by balls (I1): a user's own samples, or ones that are made for a body and refined on request."""

from typing import Any

import numpy as np

from hullgap.arrays import EPSILON, Floats, Mask, Matrix, as_points
from hullgap.errors import InputError
from hullgap.geometry import Hull
from hullgap.geometry.least_point import least_point
from hullgap.geometry.sets import convex_set
from hullgap.geometry.supports import is_body, support_of

_INWARD = 1e-12  # share of the way to the middle, so that rounding leaves a point in the body
_CLOSE = 0.1  # of a cell's radius, within which its member is as near to its centre as can be
_MAX_PROBES = 100  # for one point
_ROUNDINGS = 16


class Cover:
    """Every point of a set lies within its radius of one of the ``points``, which all belong to the set."""

    def __init__(self, points: Matrix, radii: Floats) -> None:
        self.points, self.radii = points, radii

    def refine(self, chosen: Mask) -> bool:
        """Replace the chosen balls by smaller ones, and return whether any could be."""
        return False


class BodyCover(Cover):
    """Halves the body's bounding box again and again. Each cell that may meet the body has a member near its centre.

    ``corners`` are the support points that were found on the way. Their hull lies in the body.
    """

    def __init__(self, body: Any) -> None:
        self.body = body
        axes = np.eye(body.dimension)
        self._found = np.array([support_of(body, w) for w in np.vstack([axes, -axes])])
        self._middle = self._found.mean(axis=0)
        low, high = self._found.min(axis=0), self._found.max(axis=0)
        self._noise = _ROUNDINGS * EPSILON * float(np.linalg.norm(np.abs(self._found).max(axis=0)))
        self._centres = self._halves = self.points = np.zeros((0, body.dimension))
        self.radii = np.zeros(0)
        self._add(np.array([low / 2 + high / 2]), np.array([high / 2 - low / 2]))

    @property
    def corners(self) -> Floats:
        has_exact_corners = isinstance(self.body, Hull) and self.body.mu is None
        return self._found if has_exact_corners else self._inward(self._found)

    def add_corner(self, corner: Floats) -> None:
        self._found = np.vstack([self._found, corner])

    def refine(self, chosen: Mask) -> bool:
        chosen = chosen & (self._halves.max(axis=1) > self._noise)
        centres, halves = self._centres[chosen], self._halves[chosen]
        steps = halves * (np.arange(halves.shape[1]) == halves.argmax(axis=1)[:, None]) / 2
        kept = (part[~chosen] for part in (self._centres, self._halves, self.points, self.radii))
        self._centres, self._halves, self.points, self.radii = kept
        self._add(np.vstack([centres - steps, centres + steps]), np.vstack([halves - steps] * 2))
        return bool(chosen.any())

    def nearest(self, point: Floats, precision: float, far: float = np.inf) -> tuple[Floats, float]:
        """Return a member within ``precision`` of being the nearest to a point, and a bound below their distance.

        The search ends early once that bound is above ``far``.
        """
        member, lower = self._middle, 0.0
        for _ in range(_MAX_PROBES):
            if (least := least_point(self._found - point)) is None:
                break
            member, length = least.weights @ self._found, float(np.linalg.norm(least.direction))
            if length <= precision + self._noise:
                break
            w = least.direction / length
            corner = support_of(self.body, -w)
            lower = max(lower, float(w @ (corner - point)) - self._noise)
            if lower > far or length - lower <= precision + 2 * self._noise:
                break
            self.add_corner(corner)
        return self._inward(member), lower

    def _add(self, centres: Floats, halves: Floats) -> None:
        """Take in those of some cells that may meet the body."""
        reaches = np.linalg.norm(halves, axis=1) + self._noise
        found = [self.nearest(centre, _CLOSE * reach, reach) for centre, reach in zip(centres, reaches, strict=True)]
        members = np.array([member for member, _ in found]).reshape(centres.shape)
        meets = np.array([lower for _, lower in found]) <= reaches
        radii = np.linalg.norm(np.abs(members - centres) + halves, axis=1) + self._noise
        self._centres, self._halves = (
            np.vstack([self._centres, centres[meets]]),
            np.vstack([self._halves, halves[meets]]),
        )
        self.points, self.radii = np.vstack([self.points, members[meets]]), np.r_[self.radii, radii[meets]]

    def _inward(self, points: Floats) -> Floats:
        return np.asarray(points + _INWARD * (self._middle - points))


def cover_of(given: Any, name: str) -> Cover:
    """Return the cover of a set that is finite, or a solid body. A full `Hull` stands for its rows."""
    if isinstance(given, Hull) and given.mu is None:
        points = given.points[given.sample_weight > 0]
    elif is_body(given):
        return BodyCover(convex_set(given))
    else:
        points = as_points(given, name)
    return Cover(points, np.zeros(points.shape[0]))


def covers_of(A: Any, B: Any) -> tuple[Cover, Cover]:
    covers = cover_of(A, "A"), cover_of(B, "B")
    require_one_space(*covers)
    return covers


def require_one_space(first: Cover, *others: Cover) -> None:
    for other in others:
        if first.points.shape[1] != other.points.shape[1]:
            raise InputError(
                f"The sets have {first.points.shape[1]} and {other.points.shape[1]} dimensions; they must agree."
            )
