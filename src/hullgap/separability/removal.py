"""A small set of rows whose removal separates the classes."""

import math

import numpy as np

from hullgap.arrays import Ints, Mask, Matrix
from hullgap.proofs.coordinates import Coordinates
from hullgap.separability.critical import least_hinge
from hullgap.separability.decision import decide, shared_row, unit_frame
from hullgap.separability.nearest import conflict_groups
from hullgap.separability.suspects import Removal
from hullgap.solvers.settings import Settings

_DROPPED_AT_ONCE = 1 / 4  # of the rows on the wrong side
_MAX_ROWS_PUT_BACK = 200  # rows, each of which takes a decision


def removal_by_conflicts(X: Matrix, positive: Mask, places: Ints) -> Removal:
    """Return the minority in each group of identical rows, for a kernel that separates all distinct points."""
    rows, witnesses = [], []
    for group in conflict_groups(X, positive.astype(np.int64)):
        sides = [places[group[positive[group] == side]].tolist() for side in (True, False)]
        fewer, more = sorted(sides, key=len)
        rows += fewer
        witnesses += [sorted(both) for both in zip(fewer, more, strict=False)]
    return Removal(sorted(rows), len(witnesses), witnesses)


def removal_by_planes(coordinates: Coordinates, positive: Mask, places: Ints, settings: Settings) -> Removal | None:
    """Drop the rows of greatest hinge loss a few at a time (Chinneck 2001), then put back those that fit."""

    def separates(kept: Mask) -> bool:
        if positive[kept].all() or not positive[kept].any():
            return True
        return decide(coordinates.on_rows(kept), positive[kept], settings).plane is not None

    features = coordinates.floats(*unit_frame(coordinates))
    signs = np.where(positive, 1.0, -1.0)
    kept = np.ones(len(positive), bool)
    margins = np.ones(len(positive))
    while not separates(kept):
        if settings.limit_reached(0):
            return None
        multipliers, plane, _ = least_hinge(features[kept], positive[kept], np.ones(kept.sum()), settings)
        margins = signs * (features @ plane[:-1] + plane[-1])
        wrong = np.count_nonzero(margins[kept] <= 0)
        worst_first = np.flatnonzero(kept)[np.lexsort((-multipliers, margins[kept]))]
        kept[worst_first[: math.ceil(_DROPPED_AT_ONCE * wrong) or 1]] = False
    dropped = np.flatnonzero(~kept)
    for row in dropped[np.argsort(-margins[dropped])][:_MAX_ROWS_PUT_BACK]:
        kept[row] = True
        kept[row] = not settings.limit_reached(0) and separates(kept)
    witnesses = _disjoint_witnesses(coordinates, positive, ~kept, settings)
    return Removal(places[~kept].tolist(), len(witnesses), [places[rows].tolist() for rows in witnesses])


def _disjoint_witnesses(coordinates: Coordinates, positive: Mask, dropped: Mask, settings: Settings) -> list[Ints]:
    """Return sets of rows whose hulls meet. The dropped rows come in one by one, so that no set uses up many."""
    available = ~dropped
    witnesses = []
    for row in np.flatnonzero(dropped):
        available[row] = True
        rows = np.flatnonzero(available)
        if settings.limit_reached(0):
            break
        if positive[rows].any() and not positive[rows].all():
            point = (
                shared_row(coordinates.X[rows], positive[rows])
                or decide(coordinates.on_rows(rows), positive[rows], settings).point
            )
            if point:
                witnesses.append(rows[point.rows])
                available[witnesses[-1]] = False
    return witnesses
