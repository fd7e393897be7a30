"""The distance under a kernel's map that is cut short (S9)."""

import itertools
import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Floats, Mask, Matrix, squared_lengths
from hullgap.geometry.norms import Norm
from hullgap.kernels import Linear
from hullgap.kernels.dot_product import MAX_TERMS
from hullgap.kernels.expansion import TruncatedMap, discarded
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.results import Status
from hullgap.separability.cells import BodyCover, Cover, covers_of
from hullgap.separability.cover_gap import CoverGap, cover_gap, reaches_of, refined_gap
from hullgap.separability.distance import settings_for
from hullgap.separability.nearest import checked_space, feature_slack, hull_gap, joined
from hullgap.solvers.settings import Settings

_TOL = 1e-7
_BODY_TOL = 0.05  # relative width of the bracket for bodies


@dataclass(frozen=True, eq=False)
class TruncatedDistances:
    """For each degree, the distance under the map cut there, and an upper bound on that under the whole kernel.

    The true distances lie from ``lower_bounds`` to ``distances``. For bodies the two may be 5% apart.
    """

    degrees: list[int]
    distances: Floats
    limit_bounds: Floats
    lower_bounds: Floats | None = None


def truncated_distances(
    A: Any, B: Any, *, kernel: Any, degrees: Iterable[int] = range(1, 7), max_time: float | None = None
) -> TruncatedDistances:
    """How the distance grows as a Gaussian or series kernel's map takes in more degrees (S9).

    Parameters
    ----------
    A : array or ConvexSet
        The first set: its rows, or a solid body. A `Hull` without ``mu`` stands for its rows.
    B : array or ConvexSet
        The second.
    kernel : str or Kernel
        One of `hullgap.kernels`; or "linear", "poly" or "rbf", with scikit-learn's default parameters.
    degrees : iterable of int
        After which the map is cut, in turn.
    max_time : float or None
        Seconds for all the degrees. A bracket that stays wide warns.

    Returns
    -------
    TruncatedDistances
        For each of the ``degrees``, the distance lies from ``lower_bounds`` to ``distances``, and that under the whole
        kernel is at most ``limit_bounds``.

    Examples
    --------
    >>> import hullgap
    >>> A, B, kernel = [[1, 0], [-1, 0]], [[0, 1], [0, -1]], hullgap.kernels.Gaussian(sigma=1)
    >>> hullgap.truncated_distances(A, B, kernel=kernel, degrees=[1, 2, 4]).distances.round(3).tolist()
    [0.0, 0.607, 0.631]
    """
    settings, covers = settings_for(max_time), covers_of(A, B)
    X, _ = joined(*(cover.corners if isinstance(cover, BodyCover) else cover.points for cover in covers))
    _, space = checked_space(2, kernel, X)
    degrees, lowers, distances, bounds = list(itertools.islice(degrees, MAX_TERMS)), [], [], []
    for degree in degrees:
        bracket, meet = _bracket(covers, TruncatedMap(space, X.shape[1], degree), settings)
        if not (meet or bracket.is_within(_BODY_TOL)):
            warnings.warn(
                f"At degree {degree} the distance may lie anywhere from {bracket.lower:.3g} to {bracket.upper:.3g}: "
                "the search met its limit of size or time.",
                ConvergenceWarning,
                stacklevel=2,
            )
        lowers.append(bracket.lower)
        distances.append(0.0 if meet else bracket.upper)
        bounds.append(limit_bound(covers, space, degree, bracket.upper))
    return TruncatedDistances(degrees, np.array(distances), np.array(bounds), np.array(lowers))


def limit_bound(covers: tuple[Cover, Cover], kernel: Any, degree: int, upper: float) -> float:
    """Return an upper bound on the distance under the whole kernel, from one under its map up to that degree."""
    longest = np.array([(np.sqrt(squared_lengths(cover.points)) + cover.radii).max() for cover in covers])
    tails = np.sqrt(discarded(kernel, degree, longest**2)) if _in_domain(kernel, longest) else np.full(2, np.inf)
    return math.hypot(upper, tails.sum())


def _in_domain(kernel: Any, lengths: Floats) -> bool:
    return bool(lengths.max() ** 2 < getattr(kernel, "_radius", math.inf))


def _bracket(covers: tuple[Cover, Cover], cut: TruncatedMap, settings: Settings) -> tuple[Bracket, bool]:
    """Return the bounds on the distance, and whether the sets meet as far as float64 can tell."""

    def images(X: Matrix, positive: Mask) -> HullPair:
        return HullPair(cut(X), positive, HullPair.full(X, positive).caps, feature_slack(cut.degree))

    if not any(isinstance(cover, BodyCover) for cover in covers):
        gap = hull_gap(images(*joined(covers[0].points, covers[1].points)), Linear(), Norm(2), _TOL, settings)
        return gap.bracket, gap.status == Status.HULLS_MEET
    meet = False

    def gap_of(X: Matrix, positive: Mask, radii: Floats) -> CoverGap:
        nonlocal meet
        # Cutting a map is a projection, so it moves no image further.
        gap = cover_gap(images(X, positive), reaches_of(cut.kernel, X, radii), Linear(), settings)
        meet = not (gap.are_samples_apart or settings.limit_reached(0))
        return gap

    return refined_gap(covers, gap_of, lambda bracket, _: meet or bracket.is_within(_BODY_TOL), settings), meet
