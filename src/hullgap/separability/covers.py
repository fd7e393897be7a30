"""Infinite sets: bodies, or any set that is known through samples which cover it (S8, I1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Mask, Matrix, as_points
from hullgap.errors import InputError, OptionError
from hullgap.geometry import Hull
from hullgap.geometry.norms import Norm
from hullgap.geometry.sets import convex_set
from hullgap.geometry.supports import is_body
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.proofs.kernel_sums import require_provable
from hullgap.separability.cells import BodyCover, Cover
from hullgap.separability.contacts import Contact, contact_of, hulls_meet
from hullgap.separability.cover_gap import CoverGap, cover_gap, reaches_of, refined_gap
from hullgap.separability.distance import settings_for
from hullgap.separability.extents import closest
from hullgap.separability.nearest import checked_space, has_few_features, in_features, joined
from hullgap.solvers.geometric.bodies import body_gap
from hullgap.solvers.settings import Settings

_TOL = 1e-6
_GOOD_ENOUGH = 0.25  # relative width of the bracket
_SPARE_CELLS = 2000  # up to which covers are refined when the verdict is known already


@dataclass(frozen=True)
class CoverReport:
    """``separable`` is True, False, or None for undecided. The sets' distance lies from ``lower`` to ``upper``.

    ``point`` is where a body meets the other set, or all but meets it.
    """

    separable: bool | None
    lower: float
    upper: float
    reason: str
    point: tuple[float, ...] | None = None

    @property
    def verdict(self) -> str:
        if self.separable is None:
            return "undecided" if self.point is None else "touching"
        return "separable" if self.separable else "not separable"


def check_covered(
    A: Any,
    B: Any,
    *,
    radius_a: Any = None,
    radius_b: Any = None,
    kernel: Any = "linear",
    max_time: float | None = 120.0,
) -> CoverReport:
    """Decide whether two sets, finite or not, are separable (S8, I1).

    Parameters
    ----------
    A : array or ConvexSet
        Rows that sample the first set, or the set itself as a solid body.
    B : array or ConvexSet
        The same for the second.
    radius_a : float, array or None
        Every point of the first set lies within this of a row: one number, or one for each row. It has to be known,
        since no sample can supply it. A body takes none.
    radius_b : float, array or None
        The same for the second.
    kernel : str or Kernel
        One of `hullgap.kernels`; or "linear", "poly" or "rbf", with scikit-learn's default parameters.
    max_time : float or None
        Seconds for which a body's cover may be refined.

    Returns
    -------
    CoverReport
        ``separable`` is True, False, or None for undecided; ``verdict`` and ``reason`` say so in words. The sets'
        distance lies from ``lower`` to ``upper``. Where a body meets the other set, ``point`` is the place. If it does
        so only as far as float64 can tell, ``separable`` is None and the verdict is "touching".

    Examples
    --------
    >>> import hullgap
    >>> from hullgap.geometry import Ball
    >>> hullgap.check_covered(Ball([0, 0], 1), [[2, 0], [2, 1]], radius_b=0.5).verdict
    'separable'
    """
    settings = settings_for(max_time)
    covers = _cover_of(A, radius_a, "A", "radius_a"), _cover_of(B, radius_b, "B", "radius_b")
    members, _ = joined(*map(_members, covers))
    space = require_provable(checked_space(2, kernel, members)[1])
    for cover in covers:
        if np.isinf(reaches_of(space, cover.points, cover.radii)).any() and not isinstance(cover, BodyCover):
            raise InputError(
                f"The covers reach outside the {space.domain}, or so far that {space!r} overflows. Scale the rows down."
            )

    nearest = closest(*covers, settings)
    is_known = nearest.bracket.lower > 0 and _parts_disjoint_sets(space, covers)
    if not is_known and (contact := contact_of(*covers, nearest, settings)):
        return _at_contact(contact, space)
    if isinstance(space, Linear) and (report := _between_convex_sets(*covers, settings)):
        return report
    return _by_covers(covers, space, is_known, settings)


def _parts_disjoint_sets(kernel: Kernel, covers: tuple[Cover, Cover]) -> bool:
    """A universal kernel does (S8). So does any series with a linear term, if both sets are convex (G4.2, S7)."""
    series, are_convex = kernel.series(1), all(isinstance(cover, BodyCover) for cover in covers)
    return kernel.separates_finite_sets or (are_convex and series is not None and series[1] > 0)


def _at_contact(contact: Contact, kernel: Kernel) -> CoverReport:
    upper = 2 * float(reaches_of(kernel, contact.point[None], np.array([contact.distance / 2]))[0])
    return CoverReport(False if contact.is_proved else None, 0.0, upper, str(contact), tuple(contact.point.tolist()))


def _cover_of(given: Any, radius: Any, name: str, radius_name: str) -> Cover:
    if isinstance(given, list | tuple) and any(map(is_body, given)):
        raise InputError(
            f"{name} is a list of bodies. Check one body at a time, or ask least_degree about their union."
        )
    if not is_body(given):
        points = as_points(given, name)
        return Cover(points, _radii(radius, points, radius_name))
    if radius is not None:
        raise OptionError(f"{name} is a body, which gets a cover of its own. Leave {radius_name} out.")
    return BodyCover(convex_set(given))


def _members(cover: Cover) -> Matrix:
    return np.vstack([cover.corners, cover.points]) if isinstance(cover, BodyCover) else cover.points


def _between_convex_sets(first: Cover, second: Cover, settings: Settings) -> CoverReport | None:
    """Return the linear verdict, if support points can give it with no cover."""
    covers = first, second
    if not any(isinstance(cover, BodyCover) for cover in covers) or any(
        type(cover) is Cover and cover.radii.any() for cover in covers
    ):
        return None
    bodies = [cover.body if isinstance(cover, BodyCover) else Hull(cover.points) for cover in covers]
    gap = body_gap(bodies[0], bodies[1], Norm(2), _TOL, settings)
    if gap.bracket.lower:
        return CoverReport(True, *gap.bracket, "A plane has the two convex sets on its two sides.")
    for probe in gap.probes:
        for cover, corner in zip(covers, probe[1:], strict=True):
            if isinstance(cover, BodyCover):
                cover.add_corner(corner)
    if hulls_meet(_members(first), _members(second), Linear(), settings):
        return CoverReport(False, 0.0, 0.0, "The hulls of the sets meet.")
    cause = "The time ran out" if settings.limit_reached(0) else "The sets touch, as far as float64 can tell"
    return CoverReport(None, *gap.bracket, f"{cause}; no cover could show a contact.")


def _by_covers(covers: tuple[Cover, Cover], kernel: Kernel, is_known: bool, settings: Settings) -> CoverReport:
    """``is_known`` says that a theorem has shown the sets to be separable, so that only their margin is open."""
    samples_meet = False

    def gap_of(X: Matrix, positive: Mask, radii: Floats) -> CoverGap:
        nonlocal samples_meet
        kernel._check_domain(X)
        pair, reaches = HullPair.full(X, positive), reaches_of(kernel, X, radii)
        if isinstance(kernel, Linear) or not has_few_features(kernel, X):
            gap = cover_gap(pair, reaches, kernel, settings)
        else:
            gap = cover_gap(in_features(pair, kernel), reaches, Linear(), settings)
        if not (gap.are_samples_apart or is_known):
            samples_meet = hulls_meet(X[positive], X[~positive], kernel, settings)
        return gap

    def is_enough(bracket: Bracket, cells: int) -> bool:
        is_decided = is_known or bracket.lower > 0
        return samples_meet or bracket.is_within(_GOOD_ENOUGH) or (is_decided and cells > _SPARE_CELLS)

    bracket = refined_gap(covers, gap_of, is_enough, settings)
    if samples_meet:
        return CoverReport(False, 0.0, 0.0, "The hulls of the samples already meet.")
    if bracket.lower > 0:
        return CoverReport(True, *bracket, "The samples' margin is wider than the covers can move it.")
    if is_known:
        why = "the kernel is universal" if kernel.separates_finite_sets else "convex, and the kernel has a linear term"
        return CoverReport(True, *bracket, f"The closures are disjoint and {why}; no margin is proved.")
    if settings.limit_reached(0):
        return CoverReport(None, *bracket, "The time ran out before the covers were fine enough. Raise max_time.")
    if any(type(cover) is Cover and cover.radii.any() for cover in covers):
        return CoverReport(None, *bracket, "The covers are too coarse for the samples' gap. Sample more finely.")
    return CoverReport(None, *bracket, "The finest covers within the limit of size show no gap; the sets may touch.")


def _radii(radius: Any, points: Matrix, name: str) -> Floats:
    if radius is None:
        raise OptionError(f"Give {name}: how far a point of the set can lie from these rows. For a finite set it is 0.")
    try:
        radii = np.broadcast_to(np.asarray(radius, np.float64), points.shape[0])
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, or one for each of the {points.shape[0]} rows.") from None
    if not (np.isfinite(radii).all() and (radii >= 0).all()):
        raise InputError(f"{name} must be finite and at least 0.")
    return radii
