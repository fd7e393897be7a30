"""The largest and the least distances within and between sets: of rows, or covered ones."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from hullgap.arrays import EPSILON, Floats, Mask, Matrix, dense, slices
from hullgap.geometry import Ball, Ellipsoid, Norm
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.brackets import Bracket
from hullgap.separability.cells import BodyCover, Cover
from hullgap.solvers.geometric.bodies import OTHER_ROUNDINGS, body_gap
from hullgap.solvers.settings import Settings

_BLOCK = 512
_TOL = 1e-9


def squared_extremes(first: Matrix, second: Matrix, kernel: Kernel | None = None) -> tuple[float, float]:
    """Return the least and the largest squared distance between a row of each, a block at a time."""
    least, largest = math.inf, 0.0
    for mine in slices(first.shape[0], _BLOCK):
        left = dense(first[mine])
        for theirs in slices(second.shape[0], _BLOCK)[mine.start // _BLOCK if first is second else 0 :]:
            right = dense(second[theirs])
            if kernel is None or isinstance(kernel, Linear):
                squares = cdist(left, right, "sqeuclidean")
            else:
                squares = kernel._diagonal(left)[:, None] + kernel._diagonal(right) - 2 * kernel._values(left, right)
            least, largest = min(least, float(squares.min())), max(largest, float(squares.max()))
    return max(least, 0.0), largest


class Closest(NamedTuple):
    """Bounds on the least distance between a point of each set. Where a body is one, ``point`` lies between them."""

    bracket: Bracket
    point: Floats | None = None


def closest(first: Cover, second: Cover, settings: Settings) -> Closest:
    if isinstance(first, BodyCover) and isinstance(second, BodyCover):
        gap = body_gap(first.body, second.body, Norm(2), _TOL, settings)
        middles = np.array([(probe.first + probe.second) / 2 for probe in gap.probes])
        return Closest(gap.bracket, gap.weights @ middles)
    if isinstance(second, BodyCover):
        first, second = second, first
    if not isinstance(first, BodyCover):
        upper = math.sqrt(squared_extremes(first.points, second.points)[0])
        rounding = (first.points.shape[1] + OTHER_ROUNDINGS) * EPSILON
        return Closest(Bracket(max(upper * (1 - rounding) - first.radii.max() - second.radii.max(), 0.0), upper))
    lower = upper = math.inf
    point = None
    for row, radius in zip(dense(second.points), second.radii, strict=True):
        if settings.limit_reached(0):
            return Closest(Bracket(0.0, upper), point)
        scale = float(np.linalg.norm(row - first.points[0]))
        member, bound = first.nearest(row, _TOL * scale, lower + radius)
        lower = min(lower, bound - radius)
        if (length := float(np.linalg.norm(member - row))) < upper:
            upper, point = length, (member + row) / 2
    return Closest(Bracket(max(float(lower), 0.0), upper), point)


def diameter(cover: Cover) -> tuple[Bracket, Mask]:
    """Return bounds on a set's diameter, and the balls that keep them apart."""
    known = _known_diameter(cover.body) if isinstance(cover, BodyCover) else None
    if known is None and not cover.radii.any():
        known = math.sqrt(squared_extremes(cover.points, cover.points)[1])
    if known is not None:
        return Bracket(known, known), np.zeros(len(cover.radii), bool)
    lower, furthest = 0.0, np.empty(len(cover.radii))
    for part in slices(len(furthest), _BLOCK):
        lengths = cdist(cover.points[part], cover.points)
        lower, furthest[part] = max(lower, lengths.max()), (lengths + cover.radii).max(axis=1) + cover.radii[part]
    upper = float(furthest.max())
    return Bracket(float(lower), upper), furthest >= (lower + upper) / 2


def _known_diameter(body: object) -> float | None:
    if type(body) is Ellipsoid:
        return 2 * float(np.linalg.norm(body.matrix, 2))
    if type(body) is Ball and type(body.norm) is Norm and body.norm.weights is None:
        return float(2 * body.radius * max(1.0, body.dimension ** (1 / 2 - 1 / body.norm.p)))
    return None
