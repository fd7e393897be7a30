"""`distance`: how far apart two convex sets are (G4.1, G4.2)."""

import math
import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import EPSILON, Floats, Mask, column_peaks
from hullgap.columns import Columns
from hullgap.docstrings import documented
from hullgap.errors import InputError, require_number
from hullgap.geometry import Hull, Hyperplane, Norm
from hullgap.geometry.norms import BodyNorm, any_norm
from hullgap.geometry.sets import convex_set
from hullgap.geometry.supports import support_of
from hullgap.kernels import Linear
from hullgap.kernels.naming import kind_of
from hullgap.matrices.devices import check_device, require_device
from hullgap.native.threads import Team
from hullgap.proofs.brackets import HullPair
from hullgap.proofs.wide import columns_that_matter
from hullgap.results import Status
from hullgap.separability.deferred import Deferring
from hullgap.separability.nearest import (
    Gap,
    are_apart_by_theorem,
    checked_space,
    has_few_features,
    hull_gap,
    in_features,
    joined,
    support_levels,
    too_thin,
)
from hullgap.separability.tangents import common_tangent
from hullgap.separability.to_planes import plane_gap
from hullgap.solvers.geometric.body_norms import gap_in_norm
from hullgap.solvers.settings import Settings

_MEETING = 100 * EPSILON  # of the rows' extent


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


@documented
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
    """The distance between two convex sets, as a bracket (G4.1, G4.2).

    The bracket is as narrow as was asked, or there is a warning. Sets that meet, as far as float64 can tell, have the
    value 0; `check` proves such a case.

    Parameters
    ----------
    A : array, ConvexSet or Hyperplane
        The first set. Rows stand for their convex hull.
    B : array, ConvexSet or Hyperplane
        The second.
    norm
    kernel : str, Kernel or callable
        One of `hullgap.kernels`; "linear", "poly" or "rbf", with scikit-learn's default parameters; or a definite
        function of two matrices of rows.
    tol : float
        The relative width that the bracket may have.
    max_time, device, n_threads

    Returns
    -------
    Distance
        The ``value`` lies from ``lower`` to ``upper``, and ``status`` says how the search ended. It has the two nearest
        ``points``, their ``coefficients`` on the rows, the ``direction`` from B to A, and the two ``planes`` that bound
        the slab.

    Examples
    --------
    >>> import hullgap
    >>> gap = hullgap.distance([[3, 1], [4, 3]], [[0, 0], [1, 2], [1, -1]])
    >>> round(gap.value, 6), gap.lower <= 2 <= gap.upper
    (2.0, True)
    """
    require_number("tol", tol, above=0)
    settings, norm = settings_for(max_time, n_threads, device), any_norm(norm)
    first, second = (given if isinstance(given, Hyperplane) else convex_set(given) for given in (A, B))
    widths = [len(given.normal) if isinstance(given, Hyperplane) else given.dimension for given in (first, second)]
    if widths[0] != widths[1]:
        raise InputError(f"The sets have {widths[0]} and {widths[1]} dimensions; they must agree.")
    norm._factors(widths[0])
    is_linear = isinstance(kernel, Linear) or kernel == "linear"
    if isinstance(first, Hull) and isinstance(second, Hull) and not (is_linear and isinstance(norm, BodyNorm)):
        result, doubt = _between_hulls(first, second, norm, kernel, tol, settings)
    elif is_linear:
        result, doubt = _between_bodies(first, second, norm, tol, settings), ""
    else:
        raise InputError(
            "A kernel does not keep a solid body or a plane convex. For bodies, use hullgap.check_covered."
        )
    if result.status not in (Status.OPTIMAL, Status.HULLS_MEET):
        doubt = doubt or (
            f"The search ended {result.status}: the distance lies from {result.lower:.6g} to {result.upper:.6g}, "
            f"which is wider than tol={tol:g}. Scale the columns, or allow a larger tol."
        )
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    return result


def _between_hulls(
    first: Hull, second: Hull, norm: Any, kernel: Any, tol: float, settings: Settings
) -> tuple[Distance, str]:
    """Return the distance, and words for it if only a theorem shows that there is one."""
    for name, hull in (("The first set", first), ("The second set", second)):
        kind_of(kernel)._check_cells(hull.points, f"{name}, row {{}}, column {{}}".format)
    X, positive = joined(first.points, second.points)
    caps = np.r_[first._caps, second._caps]
    kept = caps > 0
    pair = HullPair(X if kept.all() else X[kept], positive[kept], caps[kept])
    norm, kernel = checked_space(norm, kernel, pair.X, np.r_[first.sample_weight, second.sample_weight][kept])
    columns = columns_that_matter(kernel, pair.X)
    pair, norm = replace(pair, X=columns.narrowed(pair.X)), norm._on_columns(columns.kept)
    is_linear = isinstance(kernel, Linear)
    if not is_linear and has_few_features(kernel, pair.X):
        gap = hull_gap(in_features(pair, kernel), Linear(), norm, tol, settings)
    else:
        gap = hull_gap(pair, kernel, norm, tol, settings)
    doubt = ""
    if is_linear and gap.status == Status.STALLED and not gap.bracket.lower:
        extent = norm(column_peaks(pair.centred()[0].X))
        if gap.bracket.upper <= _MEETING * extent:
            gap = gap._replace(w=None, status=Status.HULLS_MEET)
    if gap.status == Status.HULLS_MEET and is_linear and (w := common_tangent(pair, settings)) is not None:
        w = w / norm.dual(w)
        gap = gap._replace(w=w, scores=pair.X @ w)
    elif gap.bracket.lower == 0 and gap.status != Status.OUT_OF_TIME and are_apart_by_theorem(pair, kernel):
        gap = gap._replace(status=Status.STALLED)
        doubt = f"The sets are {too_thin(kernel)} Their distance is at most {gap.bracket.upper:.2g}."
    return widened_distance(described(pair, gap, norm, is_linear, kept, positive), columns), doubt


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


def _between_bodies(first: Any, second: Any, norm: Norm, tol: float, settings: Settings) -> Distance:
    if isinstance(first, Hyperplane) or isinstance(second, Hyperplane):
        gap = plane_gap(first, second, norm, tol)
    else:
        gap = gap_in_norm(first, second, norm, tol, settings)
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
            (points[0] if isinstance(body, Hyperplane) else support_of(body, sign * gap.w)) @ gap.w
            for body, points, sign in ((first, firsts, -1), (second, seconds, 1))
        )
        planes = Hyperplane(gap.w, float(low)), Hyperplane(gap.w, float(high))
    value = 0.0 if gap.status == Status.HULLS_MEET else gap.bracket.upper
    points = gap.weights @ firsts, gap.weights @ seconds
    return Distance(value, *gap.bracket, gap.status, norm.p, gap.w, points, (on_first, on_second), planes)  # type: ignore[arg-type]
