"""Deciding whether a plane in some monomials separates two classes, with a witness either way."""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_matrix, centre_of, column_peaks, dense, translated
from hullgap.geometry.norms import Norm
from hullgap.kernels import Linear
from hullgap.proofs.brackets import CLAIM_CAUTION, HullPair
from hullgap.proofs.coordinates import Coordinates
from hullgap.proofs.numbers import Integers
from hullgap.proofs.witnesses import Balance, ExactPlane, Plane, RoundedPlane, SharedPoint
from hullgap.results import Status
from hullgap.separability.nearest import Gap, conflict_groups, hull_gap
from hullgap.solvers.geometric.cones import ExactCone, Guess, is_small
from hullgap.solvers.settings import Settings

_SLOW_GUESS = 150  # columns, from which the nearest points find a plane sooner than least squares does
_TALL = 8  # rows for each column, from which that holds
_ROUGH_TOL = 0.3  # on the distance, since any plane that separates will do
_MIN_SPREAD, _MAX_SPREAD = 1e-299, 1e299  # within what a proof may have


class Decision(NamedTuple):
    """At most one of these is given. ``nearly`` is floating-point weights on a point that seems shared."""

    plane: Plane | None = None
    point: SharedPoint | None = None
    nearly: Floats | None = None


class WeakSeparation(NamedTuple):
    """The most that a plane can do for classes whose hulls meet, as far as it was found."""

    plane: ExactPlane | None  # has no row on its wrong side
    separated: Mask  # the rows strictly on its right side
    balance_of_rest: Balance | None  # shows that no plane separates any of the other rows


def shared_row(X: Matrix, positive: Mask) -> SharedPoint | None:
    """Return a row that both classes have, if there is one, as the point that their hulls share."""
    for group in conflict_groups(X, positive.astype(np.int64))[:1]:
        rows = np.sort([group[positive[group]][0], group[~positive[group]][0]])
        return SharedPoint(rows, np.array([1, 1], object), 1)
    return None


def unit_frame(coordinates: Coordinates) -> tuple[Floats, Floats]:
    """Return a centre and spreads that put the rows in the cube from -1 to 1."""
    X = coordinates.X
    if not coordinates.may_centre:
        centre = np.zeros(X.shape[1])
    else:
        centre = centre_of(X) if sp.issparse(X) else X.min(axis=0) / 2 + X.max(axis=0) / 2
    peaks = column_peaks(translated(X, centre))
    return centre, np.where(peaks > 0, peaks.clip(_MIN_SPREAD, _MAX_SPREAD), 1.0)


def _checked(
    coordinates: Coordinates, positive: Mask, features: Matrix, frame: tuple[Floats, Floats], w: Floats | None
) -> RoundedPlane | None:
    """Return the plane with that normal in the frame's features, if it is proved to separate."""
    if w is None:
        return None
    scores = features @ w
    plane = RoundedPlane(np.r_[w, -(scores[positive].min() + scores[~positive].max()) / 2], *frame)
    is_apart = scores[positive].min() > scores[~positive].max()
    return plane if is_apart and plane.margins(coordinates, positive, CLAIM_CAUTION).min() > 0 else None


def finds_plane(coordinates: Coordinates, positive: Mask, settings: Settings) -> bool:
    """Return whether floating point finds a plane that is proved to separate. If not, there may still be one."""
    frame = unit_frame(coordinates)
    features = coordinates.floats(*frame)
    _, guess = Guess(features, positive).solve(True, settings)
    return guess is not None and _checked(coordinates, positive, features, frame, guess[:-1]) is not None


def decide(coordinates: Coordinates, positive: Mask, settings: Settings) -> Decision:
    """Return a plane or a shared point. Floating point proposes either, and exact arithmetic follows if it must."""
    frame = unit_frame(coordinates)
    features = coordinates.floats(*frame)
    checked = partial(_checked, coordinates, positive, features, frame)

    @cache
    def nearest() -> Gap:
        return hull_gap(HullPair.full(features, positive), Linear(), Norm(2), _ROUGH_TOL, settings)

    count, width = features.shape
    is_guess_slow = coordinates.is_linear and width > _SLOW_GUESS and count > _TALL * width
    if is_guess_slow and (plane := checked(nearest().w)):
        return Decision(plane=plane)
    if is_small(count, width):
        support, guess = Guess(features, positive).solve(True, settings)
        if plane := checked(None if guess is None else guess[:-1]):
            return Decision(plane=plane)
        answer = ExactCone(coordinates, positive, True).solve(support, settings)
        if isinstance(answer, SharedPoint):
            return Decision(point=answer)
        if isinstance(answer, ExactPlane):
            return Decision(plane=answer)
        if settings.limit_reached(0):
            return Decision()

    gap = nearest()
    if plane := checked(gap.w):
        return Decision(plane=plane)
    support = np.flatnonzero(gap.coefficients)
    part, _ = _restricted(coordinates, support)
    if is_small(len(support), part.width):
        answer = ExactCone(part, positive[support], True).solve(np.arange(len(support)), settings)
        if isinstance(answer, SharedPoint):
            return Decision(point=SharedPoint(support[answer.rows], answer.numerators, answer.denominator))
    return Decision(nearly=gap.coefficients if gap.status == Status.HULLS_MEET else None)


def _restricted(coordinates: Coordinates, rows: Ints) -> tuple[Coordinates, Ints]:
    """Return the coordinates of some rows in the monomials that they use, and which those are."""
    X = coordinates.X if len(rows) == coordinates.X.shape[0] else coordinates.X[rows]
    if not coordinates.is_linear:
        return Coordinates(X, coordinates.degrees, coordinates.numbers), np.arange(coordinates.width)
    columns = np.flatnonzero(column_peaks(X))
    columns = columns if len(columns) else np.zeros(1, np.int64)
    if X is coordinates.X and len(columns) == X.shape[1]:
        return coordinates, columns
    return Coordinates(as_matrix(X[:, columns]), numbers=coordinates.numbers), columns


def separate_weakly(coordinates: Coordinates, positive: Mask, settings: Settings) -> WeakSeparation:
    """Peel off the rows that some plane gets strictly right, until the rest balance. The hulls must meet."""
    found = None
    separated = np.zeros(len(positive), bool)
    while not settings.limit_reached(0):
        rows = np.flatnonzero(~separated)
        part, columns = _restricted(coordinates, rows)
        weights = _by_single_columns(part, positive[rows])
        if weights is None and is_small(len(rows), part.width):
            support, _ = Guess(part.floats(*unit_frame(part)), positive[rows]).solve(False, settings)
            answer = ExactCone(part, positive[rows], False).solve(support, settings)
            if isinstance(answer, Balance):
                return WeakSeparation(found, separated, Balance(rows[answer.rows], *answer.fraction))
            weights = answer.weights if isinstance(answer, ExactPlane) else None
        if weights is None:
            break
        step = np.zeros(coordinates.width + 1, object)
        step[np.r_[columns, -1]] = weights
        found = ExactPlane(step) if found is None else _outweighed(found, step, coordinates, positive, separated)
        separated = found.margins(coordinates, positive) > 0
    return WeakSeparation(found, separated, None)


def _by_single_columns(coordinates: Coordinates, positive: Mask) -> Integers | None:
    """Return the sum of the planes that a threshold on one column gives. Most real cases are of this kind."""
    if not coordinates.is_linear:
        return None
    sides = coordinates.X[positive], coordinates.X[~positive]
    lows = [dense(side.min(axis=0)).ravel() for side in sides]
    highs = [dense(side.max(axis=0)).ravel() for side in sides]
    varies = np.minimum(*lows) < np.maximum(*highs)
    signs = (varies & (lows[0] >= highs[1])).astype(int) - (varies & (lows[1] >= highs[0]))
    columns = np.flatnonzero(signs)
    if not len(columns):
        return None
    cuts = [coordinates.numbers.exact(cut).as_integer_ratio() for cut in np.minimum(*highs)[columns].tolist()]
    common = math.lcm(*(bottom for _, bottom in cuts))
    weights = np.zeros(coordinates.width + 1, object)
    weights[columns] = signs[columns].astype(object) * common
    weights[-1] = -sum(
        int(sign) * top * (common // bottom) for sign, (top, bottom) in zip(signs[columns], cuts, strict=True)
    )
    return weights


def _outweighed(
    earlier: ExactPlane, step: Integers, coordinates: Coordinates, positive: Mask, separated: Mask
) -> ExactPlane:
    """Return ``step`` plus enough of the earlier plane that its rows stay strictly right."""
    rows = np.flatnonzero(separated)
    signs = np.where(positive[rows], 1, -1)
    earlier_bits, step_bits = (max(map(abs, weights)).bit_length() for weights in (earlier.weights, step))
    lead = 0  # bits by which the earlier plane is made the longer
    while True:
        excess = step_bits - earlier_bits + lead
        weights = (earlier.weights << max(excess, 0)) + (step << max(-excess, 0))
        if (coordinates.sides(rows, weights) * signs).min() > 0:
            return ExactPlane(weights // math.gcd(*weights))
        lead = 2 * lead + 1
