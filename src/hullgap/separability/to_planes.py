"""The nearest points of a plane and a convex set, or of two planes (G3.1, G3.2)."""

from typing import Any

import numpy as np

from hullgap.arrays import EPSILON, Floats
from hullgap.geometry import Hyperplane, Norm, Point
from hullgap.geometry.supports import support_of
from hullgap.proofs.brackets import Bracket
from hullgap.results import Status
from hullgap.solvers.geometric.bodies import OTHER_ROUNDINGS, BodyGap, Probe


def plane_gap(first: Any, second: Any, norm: Norm, tol: float) -> BodyGap:
    """Return the gap between two sets, of which at least one is a plane."""
    if not isinstance(second, Hyperplane):
        gap = plane_gap(second, first, norm, tol)
        probes = [Probe(-probe.w, probe.second, probe.first) for probe in gap.probes]
        return gap._replace(probes=probes, w=None if gap.w is None else -gap.w)
    if not isinstance(first, Hyperplane):
        return _from_body(first, second, norm, tol)
    if first._is_parallel_to(second):
        return _from_body(Point(first.nearest_point(np.zeros(len(first.normal)))), second, norm, tol)
    lengths = np.array([Norm(2)(plane.normal) for plane in (first, second)])
    normals = np.array([first.normal, second.normal]) / lengths[:, None]
    shared = np.linalg.lstsq(normals, [first.offset, second.offset] / lengths, rcond=0)[0]
    return BodyGap([Probe(first.normal, shared, shared)], np.ones(1), None, Bracket(0.0, 0.0), Status.HULLS_MEET)


def _from_body(body: Any, plane: Hyperplane, norm: Norm, tol: float) -> BodyGap:
    length = norm.dual(plane.normal)
    normals = np.outer([1, -1], plane.normal) / length
    ends = np.array([support_of(body, -w) for w in normals])  # the body's lowest point, and its highest
    gaps = plane.signed_distance(ends, norm=norm) * [1, -1]
    sizes = (np.abs(ends) @ np.abs(plane.normal) + abs(plane.offset)) / length
    noises = (len(plane.normal) + OTHER_ROUNDINGS) * EPSILON * sizes
    side = int(gaps.argmax())
    gap, noise = float(gaps[side]), float(noises[side])
    if gap < -noise:
        weights: Floats = gaps[::-1] / gaps.sum()
        probes = [Probe(w, end, weights @ ends) for w, end in zip(normals, ends, strict=True)]
        return BodyGap(probes, weights, None, Bracket(0.0, 0.0), Status.HULLS_MEET)
    bracket = Bracket(max(gap - noise, 0.0), gap + noise)
    status = Status.HULLS_MEET if gap <= noise else Status.OPTIMAL if bracket.is_within(tol) else Status.STALLED
    probe = Probe(normals[side], ends[side], plane.nearest_point(ends[side], norm=norm))
    return BodyGap([probe], np.ones(1), probe.w, bracket, status)
