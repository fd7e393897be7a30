"""Convex bodies by their support points alone, which is all that a norm needs. The public sets build on this."""

from typing import Any

import numpy as np

from hullgap.arrays import Floats, as_points, as_vector
from hullgap.errors import InputError
from hullgap.geometry.reduced import NO_CAP, lowest_weights


class ClosedForms:
    """What a body may tell of itself, so that its norm need not be found by iteration."""

    def _as_lp_ball(self) -> tuple[float, Floats] | None:
        """Return the ``p`` and the weights of the l_p norm whose unit ball has this shape, if there is one."""
        return None

    def _as_ellipsoid(self) -> Floats | None:
        """Return the matrix that maps the Euclidean unit ball to this shape, if there is one."""
        return None


class RowHull:
    """The convex hull of some rows."""

    def __init__(self, points: Any) -> None:
        self.points = as_points(points, "The set of points")
        self.dimension = self.points.shape[1]

    def support_point(self, w: Any) -> Floats:
        scores = self.points @ as_vector(w, "w", self.dimension)
        return np.asarray(self.points.T @ lowest_weights(-scores, np.full(len(scores), NO_CAP)))


def is_body(given: Any) -> bool:
    """Return whether this is a convex set, and not rows."""
    return hasattr(given, "support_point")


def checked_body(body: Any) -> Any:
    """Return a user's convex set, which must know its dimension."""
    if not isinstance(getattr(body, "dimension", None), int | np.integer):
        raise InputError("A convex set needs a whole-number attribute, dimension, beside its support_point method.")
    return body


def support_of(body: Any, w: Floats) -> Floats:
    """Return the checked support point of any user's convex set."""
    return as_vector(body.support_point(w), "A support point", len(w))
