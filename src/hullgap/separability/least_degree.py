"""`least_degree`: of a polynomial between two finite sets (S3), or of a cut map between bodies (S9)."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hullgap.arrays import dense
from hullgap.columns import Columns
from hullgap.docstrings import documented
from hullgap.errors import require_number
from hullgap.geometry import Hull
from hullgap.geometry.supports import is_body
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.expansion import require_expandable
from hullgap.proofs.claims import VerdictClaim
from hullgap.proofs.coordinates import Coordinates
from hullgap.proofs.proof import claim_to_json, fingerprint, new_proof
from hullgap.results import Strength
from hullgap.separability.cells import Cover, cover_of, require_one_space
from hullgap.separability.contacts import contact_of
from hullgap.separability.critical import weighted_sets
from hullgap.separability.cut_maps import (
    DegreeOutcome,
    Frame,
    JointCover,
    is_solid,
    outcomes_of_polynomials,
    outcomes_under,
)
from hullgap.separability.decision import shared_row
from hullgap.separability.degree import DegreeSearch, LeastDegree, SeparatingPolynomial, no_degree
from hullgap.separability.distance import settings_for
from hullgap.separability.extents import closest
from hullgap.separability.nearest import checked_space, conflict_groups, joined
from hullgap.separability.truncation import TruncatedDistances, limit_bound
from hullgap.solvers.settings import Settings

MAX_COVERED_MONOMIALS = 500


@documented
def least_degree(
    A: Any, B: Any, *, kernel: Any = None, max_degree: int | None = None, max_time: float | None = 60.0
) -> LeastDegree:
    """The least degree of a polynomial that is positive on A and negative on B.

    Rows are counted through A and then B. The proof is about those rows, labelled 1 for A and 0 for B. There is no
    proof for bodies, or under a ``kernel``.

    Parameters
    ----------
    A : array, ConvexSet or list of ConvexSet
        The first set: its rows, a solid body, or the union of several. A `Hull` without ``mu`` stands for its rows.
    B : array, ConvexSet or list of ConvexSet
        The second.
    kernel : str, Kernel or None
        A Gaussian or series kernel. With one, the result is the first degree at which its map, cut there, separates
        the sets (S9). Off a sphere, the Gaussian's may differ from that of a polynomial, and may be 0.
    max_degree : int or None
        The highest to try.
    max_time : float or None
        Seconds after which the search ends, with what it has ruled out.

    Returns
    -------
    LeastDegree
        The ``value``, with its ``polynomial``; or None, with a ``reason`` and any ``shared_points``. No degree up to
        ``above`` separates, and ``at_most`` does. It also has a ``proof``, its ``strength``, and the counts of
        ``monomials`` and ``rows``. Under a kernel, ``distances`` has the bounds of `truncated_distances` for each
        degree that was tried, and there is no polynomial.

    Examples
    --------
    >>> import hullgap
    >>> from hullgap.geometry import Ball
    >>> hullgap.least_degree([[0, 0], [1, 1]], [[0, 1], [1, 0]]).value
    2
    >>> hullgap.least_degree(Ball([0, 0], 1), [Ball([-3, 0], 1), Ball([3, 0], 1)]).value
    2
    """
    if max_degree is not None:
        require_number("max_degree", max_degree, least=1, whole=True)
    settings = settings_for(max_time)
    if kernel is None and _is_finite(A) and _is_finite(B):
        return _between_rows(A, B, max_degree, settings)
    sets = _union_of(A, "A"), _union_of(B, "B")
    require_one_space(*sets)
    return _between_covers(sets, kernel, max_degree, settings)


def _is_list_of_bodies(given: Any) -> bool:
    return isinstance(given, list | tuple) and any(map(is_body, given))


def _is_finite(given: Any) -> bool:
    return (isinstance(given, Hull) and given.mu is None) or not (is_body(given) or _is_list_of_bodies(given))


def _union_of(given: Any, name: str) -> JointCover:
    parts = [cover_of(part, name) for part in (given if _is_list_of_bodies(given) else [given])]
    require_one_space(*parts)
    return JointCover([part if is_solid(part) else Cover(dense(part.points), part.radii) for part in parts])


def _between_rows(A: Any, B: Any, max_degree: int | None, settings: Settings) -> LeastDegree:
    X, positive, weights = weighted_sets(A, B)
    X, positive = X[weights > 0], positive[weights > 0]
    if groups := conflict_groups(X, positive.astype(np.int64)):
        return no_degree([group.tolist() for group in groups], X)
    columns = Columns.in_use(X)
    search = DegreeSearch(columns.narrowed(X), positive, columns)
    while not search.is_over:
        search.step(settings)
        if search.above == max_degree and not search.is_over:
            search.reason = "max_degree reached"
    claim = claim_to_json((1, 0), VerdictClaim(least_degree=search.bounds()), np.arange(len(positive)))
    data = fingerprint(X, [0, 1], positive.astype(np.int64))
    return search.result(new_proof(data, Linear(), columns, [claim]))


def _between_covers(
    sets: tuple[JointCover, JointCover], kernel: Any, max_degree: int | None, settings: Settings
) -> LeastDegree:
    members = joined(sets[0].points, sets[1].points)[0]
    space = None if kernel is None else checked_space(2, kernel, members)[1]
    if space is not None:
        require_expandable(space)
    if refusal := _at_contact(sets, settings):
        return refusal
    frame = Frame.around(sets)
    outcomes = (
        outcomes_of_polynomials(frame, sets, settings) if space is None else outcomes_under(space, sets, settings)
    )
    tried, reason = _climbed(outcomes, sets[0].dimension, max_degree or getattr(space, "_degree", None), settings)
    result = _summed_up(tried, reason, sets)
    if space is not None:
        return replace(result, distances=_distances(tried, sets, space))
    return replace(result, polynomial=_polynomial(tried, frame))


def _at_contact(sets: tuple[JointCover, JointCover], settings: Settings) -> LeastDegree | None:
    """Return that no degree separates, if two of the sets' parts meet or all but meet."""
    width, rows = sets[0].dimension, sum(len(each.radii) for each in sets)
    for first, second in itertools.product(sets[0].parts, sets[1].parts):
        if not (is_solid(first) or is_solid(second)):
            if shared_row(*joined(first.points, second.points)):
                return LeastDegree(
                    None, 0, width + 1, rows, Strength.EXACT, "the sets share a point", _is_ruled_out=True
                )
        elif contact := contact_of(first, second, closest(first, second, settings), settings):
            strength = Strength.EXACT if contact.is_proved else Strength.TOLERANCE
            return LeastDegree(None, 0, width + 1, rows, strength, str(contact), _is_ruled_out=True)
    return None


def _climbed(
    outcomes: Iterator[tuple[int, DegreeOutcome]], width: int, highest: int | None, settings: Settings
) -> tuple[dict[int, DegreeOutcome], str]:
    """Return the outcomes up to the first degree that separates; or else with the reason to end before that."""
    tried = {}
    while True:
        degree, tried_now = next(outcomes)
        tried[degree] = tried_now
        if tried_now.separates:
            return tried, ""
        if settings.limit_reached(0):
            return tried, f"out of time at degree {degree}"
        if highest is not None and degree >= highest:
            return tried, "the highest degree is reached"
        if (count := math.comb(width + degree + 1, width)) > MAX_COVERED_MONOMIALS:
            return tried, f"degree {degree + 1} has {count:,} monomials, past the size limit"


def _summed_up(tried: dict[int, DegreeOutcome], reason: str, sets: tuple[JointCover, JointCover]) -> LeastDegree:
    """A degree that fails rules out the lower ones too (S7)."""
    above = max((degree for degree, outcome in tried.items() if outcome.fails), default=min(tried) - 1)
    at_most = None if reason else max(tried)
    strength = (above in tried and tried[above].fails) or Strength.EXACT
    if at_most is not None and strength == Strength.EXACT:
        strength = Strength.ROUNDING_BOUNDED
    if at_most is not None and at_most > above + 1:
        reason = f"degree {at_most} separates; at {above + 1} no gap can be shown, though there may be one"
    monomials, rows = math.comb(sets[0].dimension + above + 1, above + 1), sum(len(each.radii) for each in sets)
    return LeastDegree(None if reason else at_most, above, monomials, rows, strength, reason, at_most=at_most)


def _distances(
    tried: dict[int, DegreeOutcome], sets: tuple[JointCover, JointCover], kernel: Kernel
) -> TruncatedDistances:
    uppers = [0.0 if outcome.fails else outcome.bracket.upper for outcome in tried.values()]
    limits = [limit_bound(sets, kernel, degree, outcome.bracket.upper) for degree, outcome in tried.items()]
    lowers = [outcome.bracket.lower for outcome in tried.values()]
    return TruncatedDistances(list(tried), np.array(uppers), np.array(limits), np.array(lowers))


def _polynomial(tried: dict[int, DegreeOutcome], frame: Frame) -> SeparatingPolynomial | None:
    degree, width = max(tried), len(frame.centre)
    if (weights := tried[degree].weights) is None:
        return None
    coordinates = Coordinates(np.zeros((1, width)), tuple(range(1, degree + 1)))
    return SeparatingPolynomial(coordinates, weights[1:], float(weights[0]), frame.centre, np.full(width, frame.scale))
