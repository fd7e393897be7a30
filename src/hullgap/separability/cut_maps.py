"""The first degree at which a kernel's map, cut there, separates two sets that may be solid bodies (S9).

A degree fails if some members of the sets are already inseparable. It succeeds if the members' margin is wider than
the covers around them can move it. The covers are refined until one or the other is seen.
"""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeGuard

import numpy as np

from hullgap.arrays import EPSILON, Floats, Mask, Matrix, dense, squared_lengths, stacked
from hullgap.geometry import Norm
from hullgap.geometry.supports import support_of
from hullgap.kernels import Gaussian, Geometric, Kernel, Linear, Series
from hullgap.kernels.expansion import TruncatedMap
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.results import Status, Strength, Verdict
from hullgap.separability.cells import BodyCover, Cover
from hullgap.separability.contacts import hulls_meet, verdict_on
from hullgap.separability.cover_gap import CoverGap, cover_gap, reaches_of, refined_gap
from hullgap.separability.nearest import feature_slack, hull_gap
from hullgap.solvers.geometric.bodies import body_gap
from hullgap.solvers.settings import Settings

_TOL = 1e-6
_GOOD_ENOUGH = 0.05  # relative width of a bracket that is reported
_SPARE_CELLS = 1000  # up to which covers are refined for that, once the degree is known to separate
_CLEAR_GAP = 1e-12  # between features of size 1, which their own rounding cannot have made
_MOVE_ROUNDINGS = 4  # in a coordinate that is centred and scaled


class DegreeOutcome(NamedTuple):
    """What one degree shows. If it neither ``fails`` nor ``separates``, it is undecided."""

    bracket: Bracket
    fails: Strength | None = None
    weights: Floats | None = None  # of a separating polynomial in the frame, the constant first
    is_thin: bool = False  # whether it is known to separate, with no margin that float64 can show

    @property
    def separates(self) -> bool:
        return self.is_thin or self.bracket.lower > 0


class JointCover(Cover):
    """The cover of a set that is made of several."""

    def __init__(self, parts: Sequence[Cover]) -> None:
        self.parts, self.dimension = parts, parts[0].points.shape[1]
        self._gather()

    def refine(self, chosen: Mask) -> bool:
        shares = np.split(chosen, np.cumsum([len(part.radii) for part in self.parts])[:-1])
        are_refined = [part.refine(share) for part, share in zip(self.parts, shares, strict=True)]
        self._gather()
        return any(are_refined)

    def support_point(self, w: Floats) -> Floats:
        """That of the set's hull."""
        candidates = np.vstack([support_of(part.body, w) if is_solid(part) else part.points for part in self.parts])
        return np.asarray(candidates[(candidates @ w).argmax()])

    def _gather(self) -> None:
        self.points = stacked([part.points for part in self.parts])
        self.radii = np.concatenate([part.radii for part in self.parts])


@dataclass(frozen=True)
class Frame:
    """Polynomials are sought in ``(x - centre) / scale``."""

    centre: Floats
    scale: float

    @classmethod
    def around(cls, sets: Sequence[JointCover]) -> "Frame":
        """Return the frame that puts the sets in the cube from -1 to 1."""
        axes = np.eye(sets[0].dimension)
        corners = np.array([each.support_point(w) for each in sets for w in (*axes, *-axes)])
        return cls((corners.min(axis=0) + corners.max(axis=0)) / 2, float(np.ptp(corners, axis=0).max()) / 2)


def is_solid(cover: Cover) -> TypeGuard[BodyCover]:
    return isinstance(cover, BodyCover)


def outcomes_under(
    kernel: Kernel, sets: tuple[JointCover, JointCover], settings: Settings
) -> Iterator[tuple[int, DegreeOutcome]]:
    """Yield each degree of the kernel's own map, with its outcome. Only the Gaussian's degree 0 can separate."""
    for degree in itertools.count(0 if isinstance(kernel, Gaussian) else 1):
        cut = TruncatedMap(kernel, sets[0].dimension, degree)
        outcome = _by_covers(sets, cut, None, _with_half_the_time(settings))
        if degree and not (outcome.fails or outcome.separates) and cut.series.all():
            # The map's planes include the zeros of every polynomial of this degree, which a frame makes easier to see.
            outcome = outcome._replace(is_thin=_of_polynomials(degree, Frame.around(sets), sets, settings).separates)
        yield degree, outcome


def outcomes_of_polynomials(
    frame: Frame, sets: tuple[JointCover, JointCover], settings: Settings
) -> Iterator[tuple[int, DegreeOutcome]]:
    for degree in itertools.count(1):
        yield degree, _of_polynomials(degree, frame, sets, settings)


def _of_polynomials(
    degree: int, frame: Frame, sets: tuple[JointCover, JointCover], settings: Settings
) -> DegreeOutcome:
    if degree == 1:
        return _by_support_points(sets, frame, settings)
    cut = TruncatedMap(Geometric(degree + 1), sets[0].dimension, degree)
    return _by_covers(sets, cut, frame, _with_half_the_time(settings))


def _with_half_the_time(settings: Settings) -> Settings:
    """A degree at which the sets' hulls just touch is never decided, and must leave time for the next."""
    return settings.within((settings.deadline - time.monotonic()) / 2)


def _by_support_points(sets: tuple[JointCover, JointCover], frame: Frame, settings: Settings) -> DegreeOutcome:
    """A plane separates two sets exactly if it separates their hulls, which need no cover."""
    gap = body_gap(*sets, Norm(2), _TOL, settings)
    if gap.bracket.lower:
        assert gap.w is not None
        middle = (sets[0].support_point(-gap.w) + sets[1].support_point(gap.w)) / 2
        return DegreeOutcome(gap.bracket, weights=np.r_[gap.w @ (frame.centre - middle), gap.w * frame.scale])
    if gap.status == Status.OUT_OF_TIME:
        return DegreeOutcome(gap.bracket)
    members = [
        _members_along([sign * probe.w for probe in gap.probes], each) for each, sign in zip(sets, (-1, 1), strict=True)
    ]
    return DegreeOutcome(
        gap.bracket, Strength.EXACT if hulls_meet(members[0], members[1], Linear(), settings) else Strength.TOLERANCE
    )


def _members_along(directions: list[Floats], union: JointCover) -> Matrix:
    """Return points that surely belong to the set, among them its furthest in those directions."""
    for part in filter(is_solid, union.parts):
        for w in directions:
            part.add_corner(support_of(part.body, w))
    return stacked([part.corners if is_solid(part) else part.points for part in union.parts])


def _by_covers(
    sets: tuple[JointCover, JointCover], cut: TruncatedMap, frame: Frame | None, settings: Settings
) -> DegreeOutcome:
    # Cutting a map is a projection, so it moves no image further than the whole map does.
    kernel = cut.kernel if isinstance(cut.kernel, Gaussian) else Series(cut.series)
    fails, weights, are_apart, is_too_thin = None, None, False, False

    def gap_of(members: Matrix, positive: Mask, radii: Floats) -> CoverGap:
        nonlocal fails, weights, are_apart, is_too_thin
        X = members
        if frame is not None:
            X = (members - frame.centre) / frame.scale
            radii = radii / frame.scale + _MOVE_ROUNDINGS * EPSILON * np.linalg.norm(X, axis=1)
        images, reaches = cut(X), reaches_of(kernel, X, radii)
        pair = HullPair(images, positive, HullPair.full(X, positive).caps, feature_slack(cut.degree))
        gap = cover_gap(pair, reaches, Linear(), settings)
        if gap.bracket.lower and gap.normal is not None:
            weights = _polynomial_between(pair, reaches, gap.normal, cut) if frame else None
        elif not (gap.are_samples_apart or settings.limit_reached(0)):
            fails, are_apart = _closer_look(members, positive, cut, settings)
            is_too_thin = fails is None
        return gap

    def is_enough(bracket: Bracket, cells: int) -> bool:
        is_reported = frame is None
        is_narrow = bracket.is_within(_GOOD_ENOUGH) or cells > _SPARE_CELLS or not is_reported
        return fails is not None or (is_too_thin and cells > _SPARE_CELLS) or (bracket.lower > 0 and is_narrow)

    bracket = refined_gap(sets, gap_of, is_enough, settings)
    return DegreeOutcome(bracket, fails, weights, are_apart and not any(each.radii.any() for each in sets))


def _closer_look(
    members: Matrix, positive: Mask, cut: TruncatedMap, settings: Settings
) -> tuple[Strength | None, bool]:
    """Return how surely the members' images meet, if they do, and whether they are apart, where float64 sees no gap."""
    if not isinstance(cut.kernel, Gaussian):
        verdict = verdict_on(members[positive], members[~positive], Series(cut.series), settings)
        if verdict == Verdict.SEPARABLE:
            return None, True
        return Strength.TOLERANCE if verdict == Verdict.UNDECIDED else Strength.EXACT, False

    # Far from the origin the images underflow. Over their common factor they are monomials, which may as well be
    # centred ones, and the plane's constant becomes one more feature. At degree 0 only that feature's order matters.
    rows = dense(members)
    exponents = cut.kernel.gamma * squared_lengths(rows)
    features = (exponents / (exponents.max() or 1.0))[:, None]
    if cut.degree:
        framed = (rows - rows.mean(axis=0)) / np.ptp(rows, axis=0).max()
        monomials = TruncatedMap(Geometric(cut.degree + 1), rows.shape[1], cut.degree)(framed)
        features = np.column_stack([np.exp(exponents - exponents.max()), monomials])
    if hull_gap(HullPair.full(features, positive), Linear(), Norm(2), _TOL, settings).bracket.lower > _CLEAR_GAP:
        return None, True
    least = features[:, 0].min() if cut.degree else 1.0
    meet = least > _CLEAR_GAP or (least > 0 and hulls_meet(features[positive], features[~positive], Linear(), settings))
    return Strength.TOLERANCE if meet else None, False


def _polynomial_between(pair: HullPair, reaches: Floats, normal: Floats, cut: TruncatedMap) -> Floats:
    """Return the monomials' weights for the plane that lies halfway between the balls around the images."""
    heights = dense(pair.X @ normal) * pair.signs - np.linalg.norm(normal) * reaches
    first, second = (heights[side].min() for side in pair.sides)
    weights = normal * cut.scales
    weights[0] -= (first - second) / 2
    return np.asarray(weights)
