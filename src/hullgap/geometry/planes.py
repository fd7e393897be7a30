"""Hyperplanes, and distances to them in any norm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import Floats, as_points, as_vector, dense
from hullgap.errors import InputError, require_number
from hullgap.geometry.norms import Norm, any_norm

_PARALLEL = 1e-14  # between unit normals


@dataclass(frozen=True, init=False, eq=False)
class Hyperplane:
    """The points with ``<normal, x> = offset``.

    Parameters
    ----------
    normal : array
        Any vector at right angles to it, other than zero.
    offset : float
        The inner product of that with each of its points.

    Examples
    --------
    >>> from hullgap.geometry import Hyperplane
    >>> Hyperplane([3, -4], 2).distance([2, -2])
    2.4
    """

    normal: Floats
    offset: float

    def __init__(self, normal: Any, offset: float = 0.0) -> None:
        require_number("offset", offset)
        object.__setattr__(self, "normal", as_vector(normal, "normal"))
        object.__setattr__(self, "offset", float(offset))
        if not self.normal.any():
            raise InputError("The normal of a plane cannot be zero.")

    def signed_distance(self, x: Any, *, norm: Any = 2) -> Any:
        """Return the distance of a point, or of each row; positive on the side that the normal points to (G3.1)."""
        points = as_points(x, "x")
        if points.shape[1] != len(self.normal):
            raise InputError(f"x has {points.shape[1]} coordinates and the plane {len(self.normal)}; they must agree.")
        distances = (points @ self.normal - self.offset) / any_norm(norm).dual(self.normal)
        return float(distances[0]) if np.ndim(x) == 1 else distances

    def distance(self, other: Any, *, norm: Any = 2) -> Any:
        """Return the distance to a point, to each row, or to another plane (G3.2); 0 if the planes are not parallel."""
        if not isinstance(other, Hyperplane):
            return abs(self.signed_distance(other, norm=norm))
        if not self._is_parallel_to(other):
            return 0.0
        length = Norm(2)(other.normal)
        return self.distance(other.normal / length * (other.offset / length), norm=norm)

    def nearest_point(self, x: Any, *, norm: Any = 2) -> Floats:
        """Return a point of the plane nearest to ``x``, or to each row. In l_1 and l_inf others tie (G3.r2)."""
        steps = np.multiply.outer(self.signed_distance(x, norm=norm), any_norm(norm).aligned(self.normal))
        return np.asarray(dense(x) - steps)

    def _is_parallel_to(self, other: "Hyperplane") -> bool:
        mine = self.normal / Norm(2)(self.normal)
        theirs = as_vector(other.normal, "The other plane's normal", len(mine)) / Norm(2)(other.normal)
        return bool(min(np.abs(mine - theirs).max(), np.abs(mine + theirs).max()) <= _PARALLEL)
