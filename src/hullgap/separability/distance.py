"""`distance`: how far apart two convex sets are (G4.1, G4.2)."""

import math
import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Floats, Mask, as_vector
from hullgap.columns import Columns
from hullgap.errors import InputError, require_number
from hullgap.geometry import Hull, Hyperplane, Norm
from hullgap.geometry.reduced import lowest_weights
from hullgap.kernels import Linear
from hullgap.matrices.devices import check_device, require_device
from hullgap.native.threads import Team
from hullgap.proofs.brackets import HullPair
from hullgap.proofs.wide import columns_that_matter
from hullgap.results import Status
from hullgap.separability.deferred import Deferring
from hullgap.separability.nearest import Gap, checked_space, has_few_features, hull_gap, in_features, joined
from hullgap.solvers.bodies import body_gap
from hullgap.solvers.settings import Settings


@dataclass(frozen=True, eq=False)
class Distance(Deferring):
    """The true distance lies from ``lower`` to ``upper``. Pairs of things are in the order A, B.

    ``direction`` points from B to A and has dual norm 1. It and ``planes`` are None where the sets
    overlap; they and ``points`` are None in a kernel's feature space. A solid body has no ``coefficients``.
    """

    value: float
    lower: float
    upper: float
    status: Status
    norm: float
    direction: Floats | None = field(repr=False)
    points: tuple[Floats, Floats] | None = field(repr=False)
    coefficients: tuple[Floats | None, Floats | None] = field(repr=False)
    planes: tuple[Hyperplane, Hyperplane] | None = field(repr=False)

    def __float__(self) -> float:
        return self.value


def settings_for(max_time: float | None = None, n_threads: int | None = None, device: str = "cpu") -> Settings:
    if max_time is not None:
        require_number("max_time", max_time, above=0, infinite=True)
    check_device(device)
    require_device(device)
    return Settings(deadline=time.monotonic() + (max_time or math.inf), device=device, team=Team.of(n_threads))


def distance(
    A: Any,
    B: Any,
    *,
    norm: Any = 2,
    kernel: Any = "linear",
    tol: float = 1e-6,
    max_time: float | None = None,
    device: str = "cpu",
    n_threads: int | None = None,
) -> Distance:
    """The distance between two convex sets, each given as rows of points or as a `ConvexSet`.

    The bracket is at most ``tol`` wide relative to the distance, or there is a warning. Sets that meet,
    as far as float64 can tell, have the value 0; `check` proves such a case.
    """
    require_number("tol", tol, above=0)
    settings = settings_for(max_time, n_threads, device)
    first, second = (body if hasattr(body, "support_point") else Hull(body) for body in (A, B))
    if not all(isinstance(getattr(body, "dimension", None), int | np.integer) for body in (first, second)):
        raise InputError("A convex set needs a whole-number attribute, dimension, beside its support_point method.")
    if first.dimension != second.dimension:
        raise InputError(f"The sets have {first.dimension} and {second.dimension} dimensions; they must agree.")
    if isinstance(first, Hull) and isinstance(second, Hull):
        result = _between_hulls(first, second, norm, kernel, tol, settings)
    elif isinstance(kernel, Linear) or kernel == "linear":
        result = _between_bodies(first, second, Norm(norm), tol, settings)
    else:
        raise InputError("A kernel does not keep a solid body convex. Sample the body and use hullgap.check_covered.")
    if result.status not in (Status.OPTIMAL, Status.HULLS_MEET):
        warnings.warn(
            f"The search ended {result.status}: the distance lies from {result.lower:.6g} to {result.upper:.6g}, "
            f"which is wider than tol={tol:g}. Scale the columns, or allow a larger tol.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return result


def _between_hulls(first: Hull, second: Hull, norm: Any, kernel: Any, tol: float, settings: Settings) -> Distance:
    X, positive = joined(first.points, second.points)
    caps = np.r_[first._caps, second._caps]
    kept = caps > 0
    pair = HullPair(X if kept.all() else X[kept], positive[kept], caps[kept])
    norm, kernel = checked_space(norm, kernel, pair.X, np.r_[first.sample_weight, second.sample_weight][kept])
    columns = columns_that_matter(kernel, pair.X)
    pair = replace(pair, X=columns.narrowed(pair.X))
    is_linear = isinstance(kernel, Linear)
    if not is_linear and has_few_features(kernel, pair.X):
        gap = hull_gap(in_features(pair, kernel), Linear(), norm, tol, settings)
    else:
        gap = hull_gap(pair, kernel, norm, tol, settings)
    return widened_distance(described(pair, gap, norm, is_linear, kept, positive), columns)


def widened_distance(result: Distance, columns: Columns) -> Distance:
    """Return a distance that was found on the columns in use, with its vectors over all the columns."""
    return result._widened(columns, "direction", "points", "planes")


def described(pair: HullPair, gap: Gap, norm: Norm, is_linear: bool, kept: Mask, positive: Mask) -> Distance:
    """``pair`` holds the ``kept`` rows of some larger set, of which ``positive`` marks the first class."""
    coefficients = np.zeros(len(kept))
    coefficients[kept] = gap.coefficients
    points = planes = None
    if is_linear:
        points = pair.X.T @ (gap.coefficients * pair.positive), pair.X.T @ (gap.coefficients * ~pair.positive)
        if gap.w is not None:
            low, high = support_levels(pair, gap.scores)
            planes = Hyperplane(gap.w, low), Hyperplane(gap.w, high)
    value = 0.0 if gap.status == Status.HULLS_MEET else gap.bracket.upper
    both = coefficients[positive], coefficients[~positive]
    return Distance(value, *gap.bracket, gap.status, norm.p, gap.w if is_linear else None, points, both, planes)


def support_levels(pair: HullPair, scores: Floats) -> tuple[float, float]:
    """The lowest score on the first hull and the highest on the second."""
    low, high = (
        float(lowest_weights(sign * scores[side], pair.caps[side]) @ scores[side])
        for side, sign in zip(pair.sides, (1, -1), strict=True)
    )
    return low, high


def _between_bodies(first: Any, second: Any, norm: Norm, tol: float, settings: Settings) -> Distance:
    gap = body_gap(first, second, norm, tol, settings)
    directions, firsts, seconds = (np.array(part) for part in zip(*gap.probes, strict=True))
    on_first, on_second = (
        sum(
            weight * body._support_weights(sign * w)
            for weight, w in zip(gap.weights, directions, strict=True)
            if weight
        )
        if isinstance(body, Hull)
        else None
        for body, sign in ((first, -1), (second, 1))
    )
    planes = None
    if gap.w is not None:
        low, high = (
            as_vector(body.support_point(sign * gap.w), "A support point") @ gap.w
            for body, sign in ((first, -1), (second, 1))
        )
        planes = Hyperplane(gap.w, float(low)), Hyperplane(gap.w, float(high))
    value = 0.0 if gap.status == Status.HULLS_MEET else gap.bracket.upper
    points = gap.weights @ firsts, gap.weights @ seconds
    return Distance(value, *gap.bracket, gap.status, norm.p, gap.w, points, (on_first, on_second), planes)  # type: ignore[arg-type]
