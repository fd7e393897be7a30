"""Where a body meets another set, or all but meets it. No continuous kernel can then part them by much (S8, S.ex2)."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Matrix, dense
from hullgap.columns import Columns
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.results import Verdict
from hullgap.separability.cells import BodyCover, Cover
from hullgap.separability.extents import Closest
from hullgap.separability.nearest import joined
from hullgap.separability.verdict import Finding, decide_on
from hullgap.solvers.geometric.bodies import body_gap
from hullgap.solvers.settings import Settings

_TOL = 1e-6
_ALL_BUT = 1e-7  # of a body's size, a gap that no cover could resolve
_MAX_TRIED_ROWS = 20  # that seem to lie in a body


class Contact(NamedTuple):
    """Each set has a point within ``distance`` of the other's, on either side of ``point``."""

    point: Floats
    distance: float
    is_proved: bool  # that they have a point in common

    def __str__(self) -> str:
        size = float(np.abs(self.point).max())
        place = ", ".join(f"{0 if abs(value) < _TOL * size else value:.6g}" for value in self.point)
        if self.is_proved:
            return f"The sets have a point in common, near ({place}), so no kernel separates them."
        return (
            f"The sets meet, or all but meet, at ({place}): they are at most {self.distance:.2g} apart there. If they "
            "do meet, no continuous kernel separates them (S8); if not, its margin is next to nothing."
        )


def contact_of(first: Cover, second: Cover, nearest: Closest, settings: Settings) -> Contact | None:
    """Return the contact, if one of the sets is a body and their ``nearest`` points show one."""
    if nearest.point is None:
        return None
    if not nearest.bracket.lower and _share_a_point(first, second, settings):
        return Contact(nearest.point, 0.0, True)
    size = min(np.ptp(cover.corners, axis=0).max() for cover in (first, second) if isinstance(cover, BodyCover))
    return Contact(nearest.point, nearest.bracket.upper, False) if nearest.bracket.upper <= _ALL_BUT * size else None


def hulls_meet(first: Matrix, second: Matrix, kernel: Kernel, settings: Settings) -> bool:
    """Return whether that is proved in exact arithmetic."""
    return verdict_on(first, second, kernel, settings) in (Verdict.TOUCHING, Verdict.OVERLAPPING)


def verdict_on(first: Matrix, second: Matrix, kernel: Kernel, settings: Settings) -> Verdict:
    X, positive = joined(first, second)
    finding = Finding(X, positive, np.arange(len(positive)), Columns(X.shape[1]))
    decide_on(finding, kernel, settings)
    return finding.verdict


def _share_a_point(first: Cover, second: Cover, settings: Settings) -> bool:
    """Return whether a body is shown to meet the other set. Then no kernel separates them."""
    if not isinstance(first, BodyCover):
        return isinstance(second, BodyCover) and _share_a_point(second, first, settings)
    if isinstance(second, BodyCover):
        for probe in body_gap(first.body, second.body, Norm(2), _TOL, settings).probes:
            first.add_corner(probe.first)
            second.add_corner(probe.second)
        return hulls_meet(first.corners, second.corners, Linear(), settings)
    inside = (row for row in dense(second.points) if not (settings.limit_reached(0) or first.nearest(row, 0.0, 0.0)[1]))
    return any(hulls_meet(first.corners, row[None], Linear(), settings) for row in islice(inside, _MAX_TRIED_ROWS))
