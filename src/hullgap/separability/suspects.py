"""The rows most likely to be mislabelled, and a small set of rows whose removal separates the classes."""

import math
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Ints, Mask, Matrix, as_matrix, standard_spread
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.coordinates import Coordinates
from hullgap.results import Status
from hullgap.separability.critical import least_hinge
from hullgap.separability.decision import decide, shared_row, unit_frame
from hullgap.separability.distance import support_levels
from hullgap.separability.nearest import conflict_groups, hull_gap, largest_nu, reduced
from hullgap.solvers.settings import Settings

_EXTRA_NU = 0.1


def find_suspects(X: Matrix, positive: Mask, kernel: Kernel, critical: float, settings: Settings) -> Ints | None:
    """The rows on the wrong side of the bisector between reduced hulls, deepest first.

    The hulls are reduced a little more than it takes to part them, so that no few rows can bend the plane.
    """
    if isinstance(kernel, Linear) and not sp.issparse(X):
        X = as_matrix(X / standard_spread(X))
    weights = np.ones(len(positive))
    largest = largest_nu(positive, weights)
    nu = critical + min(_EXTRA_NU, (largest - critical) / 2)
    if critical > 0.95 * largest:  # the smaller class is swamped, so give the classes equal weight
        weights, nu = 1 / np.where(positive, positive.sum(), (~positive).sum()), 0.95
    pair = reduced(X, positive, weights, nu)
    gap = hull_gap(pair, kernel, Norm(2), 3e-2, settings)
    if gap.status == Status.HULLS_MEET or not gap.bracket.lower:
        return None
    middle = sum(support_levels(pair, gap.scores)) / 2
    depths = (middle - gap.scores) * pair.signs
    wrong = np.flatnonzero(depths > 0)
    return wrong[np.argsort(-depths[wrong], kind="stable")]


@dataclass(frozen=True, eq=False)
class Removal:
    """Without ``rows`` the classes are proved separable. No set smaller than ``lower_bound`` can do that.

    The bound counts ``witnesses``: sets of rows, no two with a row in common, on each of which the hulls meet.
    """

    rows: list[int]
    lower_bound: int
    witnesses: list[list[int]] = field(repr=False)


def removal_by_conflicts(X: Matrix, positive: Mask, places: Ints) -> Removal:
    """For a kernel that separates all distinct points: the minority label of each group of identical rows."""
    rows, witnesses = [], []
    for group in conflict_groups(X, positive.astype(np.int64)):
        fewer, more = sorted(
            (places[group[positive[group]]].tolist(), places[group[~positive[group]]].tolist()), key=len
        )
        rows += fewer
        witnesses += [sorted(both) for both in zip(fewer, more, strict=False)]
    return Removal(sorted(rows), len(witnesses), witnesses)


def removal_by_planes(
    X: Matrix, positive: Mask, degrees: tuple[int, ...], places: Ints, settings: Settings
) -> Removal | None:
    """Drop the rows of greatest hinge loss a few at a time (Chinneck 2001), then put back those that fit."""

    def separates(kept: Mask) -> bool:
        if positive[kept].all() or not positive[kept].any():
            return True
        return decide(Coordinates(X[kept], degrees), positive[kept], settings).plane is not None

    coordinates = Coordinates(X, degrees)
    features, signs = coordinates.floats(*unit_frame(coordinates)), np.where(positive, 1.0, -1.0)
    kept, margins = np.ones(len(positive), bool), np.ones(len(positive))
    while not separates(kept):
        if settings.limit_reached(0):
            return None
        multipliers, plane, _ = least_hinge(features[kept], positive[kept], np.ones(kept.sum()), settings)
        margins = signs * (features @ plane[:-1] + plane[-1])
        wrong = np.count_nonzero(margins[kept] <= 0)
        kept[np.flatnonzero(kept)[np.lexsort((-multipliers, margins[kept]))[: math.ceil(wrong / 4) or 1]]] = False
    dropped = np.flatnonzero(~kept)
    for row in dropped[np.argsort(-margins[dropped])][:200]:
        kept[row] = True
        kept[row] = not settings.limit_reached(0) and separates(kept)
    witnesses = _disjoint_witnesses(X, positive, degrees, ~kept, settings)
    return Removal(places[~kept].tolist(), len(witnesses), [places[rows].tolist() for rows in witnesses])


def _disjoint_witnesses(
    X: Matrix, positive: Mask, degrees: tuple[int, ...], dropped: Mask, settings: Settings
) -> list[Ints]:
    """Each is sought with one dropped row at a time, so that it uses up no more of them than it must."""
    available, witnesses = ~dropped, []
    for row in np.flatnonzero(dropped):
        available[row] = True
        rows = np.flatnonzero(available)
        if settings.limit_reached(0):
            break
        if positive[rows].any() and not positive[rows].all():
            point = (
                shared_row(X[rows], positive[rows])
                or decide(Coordinates(X[rows], degrees), positive[rows], settings).point
            )
            if point:
                witnesses.append(rows[point.rows])
                available[witnesses[-1]] = False
    return witnesses
