"""Convex sets, each known by its furthest point in any direction (I2)."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from hullgap.arrays import Floats, as_points, as_vector, as_weights, dense
from hullgap.docstrings import documented
from hullgap.errors import InputError, require_number
from hullgap.geometry.norms import Norm, any_norm
from hullgap.geometry.planes import Hyperplane
from hullgap.geometry.reduced import NO_CAP, lowest_weights
from hullgap.geometry.supports import ClosedForms, checked_body, is_body

_MIN_TOTAL_CAP = 1 - 1e-12  # so that mu = 1 / n passes, however it was rounded


class ConvexSet(ClosedForms, ABC):
    """A closed, bounded convex set. Any object with ``dimension`` and ``support_point`` serves as one.

    Attributes
    ----------
    dimension : int
        Of the space in which it lies.

    Examples
    --------
    >>> import numpy as np
    >>> import hullgap
    >>> from hullgap.geometry import ConvexSet
    >>> class Square(ConvexSet):
    ...     dimension = 2
    ...
    ...     def support_point(self, w):
    ...         return np.sign(w)
    >>> round(hullgap.distance(Square(), [[4, 5]]).value, 6)
    5.0
    """

    dimension: int

    @abstractmethod
    def support_point(self, w: Any) -> Floats:
        """A point of the set at which ``<w, x>`` is greatest."""

    def upper(self, w: Any) -> float:
        """Return the greatest ``<w, x>`` on the set."""
        return float(self.support_point(w) @ self._direction(w))

    def lower(self, w: Any) -> float:
        """Return the least ``<w, x>`` on the set."""
        return -self.upper(-self._direction(w))

    def support_plane(self, w: Any) -> Hyperplane:
        """Return the plane with normal ``w`` that touches the set and has none of it above."""
        return Hyperplane(w, self.upper(w))

    def _direction(self, w: Any) -> Floats:
        return as_vector(w, "w", self.dimension)


@documented
class Hull(ConvexSet):
    """The convex hull of some rows: all their weighted means. With ``mu`` it is reduced.

    Parameters
    ----------
    points : array or sparse matrix
        The rows.
    mu : float or None
        The most that a row of weight 1 may carry. A smaller one shrinks the hull towards the rows' mean.
    sample_weight

    Examples
    --------
    >>> from hullgap.geometry import Hull
    >>> rows = [[0], [2], [10]]
    >>> Hull(rows).upper([1]), Hull(rows, mu=0.5).upper([1])
    (10.0, 6.0)
    """

    def __init__(self, points: Any, *, mu: float | None = None, sample_weight: Any = None) -> None:
        self.points = as_points(points, "The set of points")
        self.sample_weight = as_weights(sample_weight, self.points.shape[0], "sample_weight")
        self.dimension, self.mu = self.points.shape[1], mu
        if mu is not None:
            require_number("mu", mu, infinite=True)
            if mu * self.sample_weight.sum() < _MIN_TOTAL_CAP:
                raise InputError(
                    f"mu={mu:g} leaves the reduced hull empty. The least feasible cap is "
                    f"{1 / self.sample_weight.sum():.6g}, one over the total weight."
                )

    def support_point(self, w: Any) -> Floats:
        return np.asarray(self.points.T @ self._support_weights(self._direction(w)))

    @property
    def _caps(self) -> Floats:
        return np.minimum(np.where(self.sample_weight > 0, self.mu or math.inf, 0) * self.sample_weight, NO_CAP)

    def _support_weights(self, w: Floats) -> Floats:
        return lowest_weights(-(self.points @ w), self._caps)


class Point(Hull):
    """A set of one point.

    Parameters
    ----------
    coordinates : array
        Where it lies.

    Examples
    --------
    >>> import hullgap
    >>> from hullgap.geometry import Point
    >>> round(hullgap.distance(Point([0, 0]), Point([3, 4])).value, 6)
    5.0
    """

    def __init__(self, coordinates: Any) -> None:
        super().__init__(as_vector(coordinates, "coordinates"))


class Ball(ConvexSet):
    """The points within ``radius`` of ``center``, in any norm.

    Parameters
    ----------
    center : array
        Its middle.
    radius : float
        At least 0.
    norm : float or Norm
        What the radius is measured in.

    Examples
    --------
    >>> from hullgap.geometry import Ball
    >>> Ball([0, 0], 2, norm=1).support_point([1, 3]).tolist()
    [0.0, 2.0]
    """

    def __init__(self, center: Any, radius: float, *, norm: Any = 2) -> None:
        require_number("radius", radius, least=0)
        self.center, self.radius, self.norm = as_vector(center, "center"), float(radius), any_norm(norm)
        self.dimension = len(self.center)
        self.norm._factors(self.dimension)

    def support_point(self, w: Any) -> Floats:
        return self.center + self.radius * self.norm.aligned(self._direction(w))

    def _as_lp_ball(self) -> tuple[float, Floats] | None:
        if type(self) is not Ball or type(self.norm) is not Norm:  # a subclass may have any shape
            return None
        return self.norm.p, np.full(self.dimension, self.norm.weights or 1) / self.radius


class Ellipsoid(ConvexSet):
    """The solid ``{center + matrix @ s : |s| <= 1}``.

    Parameters
    ----------
    center : array
        Its middle.
    matrix : array
        With a row for each coordinate; or flat, with the semi-axes.

    Examples
    --------
    >>> from hullgap.geometry import Ellipsoid
    >>> Ellipsoid([1, 0], [3, 2]).upper([1, 0])
    4.0
    """

    def __init__(self, center: Any, matrix: Any) -> None:
        self.center, self.matrix = as_vector(center, "center"), dense(as_points(matrix, "matrix")).copy()
        self.matrix = np.diag(self.matrix[0]) if np.ndim(matrix) == 1 else self.matrix
        self.dimension = len(self.center)
        if len(self.matrix) != self.dimension:
            raise InputError(f"matrix has {len(self.matrix)} rows, but center has {self.dimension} coordinates.")

    def support_point(self, w: Any) -> Floats:
        return self.center + self.matrix @ Norm(2).aligned(self._direction(w) @ self.matrix)

    def _as_ellipsoid(self) -> Floats | None:
        return self.matrix if type(self) is Ellipsoid else None  # a subclass may have any shape


def convex_set(given: Any) -> Any:
    """Return a user's convex set, or the hull of a user's rows."""
    return checked_body(given) if is_body(given) else Hull(given)
