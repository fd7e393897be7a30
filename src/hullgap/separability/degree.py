"""The search for the least degree of a polynomial that separates two finite sets (S3), and its result."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_points
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.proofs.bounds import DegreeBounds
from hullgap.proofs.coordinates import Coordinates
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.proof import Proof
from hullgap.proofs.witnesses import ExactPlane, Plane, SharedPoint
from hullgap.results import Strength
from hullgap.separability.decision import Decision, decide
from hullgap.separability.deferred import Deferring
from hullgap.separability.truncation import TruncatedDistances
from hullgap.solvers.settings import Settings

MAX_SEARCH_MONOMIALS = 3000
MAX_SEARCH_ENTRIES = 3 * 10**7


@dataclass(frozen=True, eq=False)
class SeparatingPolynomial(Deferring):
    """``constant + sum of coefficients * product of ((x - center) / scale) ** exponents``; positive on A."""

    _coordinates: Coordinates = field(repr=False)
    coefficients: Floats
    constant: float
    center: Floats
    scale: Floats

    @property
    def exponents(self) -> Ints:
        return self._coordinates.monomials.exponents()[1:]

    def __call__(self, X: Any) -> Floats:
        rows = Coordinates(as_points(X, "X"), self._coordinates.degrees)
        if rows.X.shape[1] != len(self.center):
            raise InputError(f"X has {rows.X.shape[1]} columns, but the polynomial has {len(self.center)} variables.")
        return np.asarray(rows.floats(self.center, self.scale) @ self.coefficients + self.constant)

    @classmethod
    def _of(cls, plane: Plane, X: Matrix, degree: int, columns: Columns) -> "SeparatingPolynomial":
        coordinates = Coordinates(columns.widened(X[:1]), tuple(range(1, degree + 1)))
        width = X.shape[1]
        if isinstance(plane, ExactPlane):
            weights, centre, spread = plane.rounded(), np.zeros(width), np.ones(width)
        else:
            weights, centre, spread = plane.weights, plane.centre, plane.spread
        polynomial = cls(coordinates, weights[:-1], float(weights[-1]), centre, spread)
        if columns.kept is None:
            return polynomial
        # Rows that are wide enough to be narrowed have too many monomials for any degree but 1.
        polynomial = polynomial._widened(columns, "coefficients", "center")
        return polynomial._deferring(scale=partial(columns.widened_vector, spread, 1.0))


@dataclass(frozen=True, eq=False)
class LeastDegree:
    """``value`` is None if the sets share a point, or if the search ended first; ``reason`` then says which.

    No degree up to ``above`` separates. That is proved exactly, unless ``strength`` is ``tolerance``.
    ``at_most`` is a degree that does. ``monomials`` counts those of degree ``value``, or else of ``above + 1``, with
    the constant. For bodies, ``rows`` counts the points of their covers.
    """

    value: int | None
    above: int
    monomials: int
    rows: int
    strength: Strength
    reason: str = ""
    shared_points: list[list[int]] = field(default_factory=list, repr=False)
    polynomial: SeparatingPolynomial | None = field(default=None, repr=False)
    proof: Proof | None = field(default=None, repr=False)
    at_most: int | None = None
    distances: TruncatedDistances | None = field(default=None, repr=False)
    _is_ruled_out: bool = field(default=False, repr=False)  # whether the sets meet, so that no degree can do

    def __str__(self) -> str:
        if self._is_ruled_out:
            return f"none: {self.reason}"
        if self.value is None:
            return f"above {self.above} ({self.reason})"
        doubt = ", one less failing only within rounding" if self.strength == Strength.TOLERANCE else ""
        return f"{self.value} ({self.monomials:,} monomials, {self.rows:,} rows{doubt})"


@dataclass
class DegreeSearch:
    """Climbs one degree at a time, so that several searches can share a time budget.

    ``X`` has only the ``columns`` in use. The monomials are counted over all of them, as a result reports them.
    """

    X: Matrix
    positive: Mask
    columns: Columns
    numbers: Numbers = Numbers.BINARY
    above: int = 0
    proved_above: int = 0
    point: SharedPoint | None = None
    plane: Plane | None = None
    reason: str = ""

    @property
    def is_over(self) -> bool:
        return self.plane is not None or bool(self.reason)

    @property
    def next_count(self) -> int:
        return math.comb(self.columns.width + self.above + 1, self.above + 1)

    def step(self, settings: Settings) -> None:
        degree, count = self.above + 1, self.next_count
        if degree > 1 and (count > MAX_SEARCH_MONOMIALS or count * len(self.positive) > MAX_SEARCH_ENTRIES):
            self.reason = f"degree {degree} has {count:,} monomials on {len(self.positive):,} rows, past the size limit"
        elif settings.limit_reached(0):
            self.reason = f"out of time at degree {degree}"
        else:
            coordinates = Coordinates(self.X, tuple(range(1, degree + 1)), self.numbers)
            self.record(decide(coordinates, self.positive, settings), settings)

    def record(self, decision: Decision, settings: Settings) -> None:
        self.plane = decision.plane
        if decision.point or decision.nearly is not None:
            self.above += 1
            if decision.point:
                self.point, self.proved_above = decision.point, self.above
        elif not decision.plane:
            self.reason = f"{'out of time' if settings.limit_reached(0) else 'undecided'} at degree {self.above + 1}"

    def bounds(self) -> DegreeBounds:
        """Return what has been proved so far, with its witnesses."""
        degree = None if self.plane is None else self.above + 1
        return DegreeBounds(self.proved_above, self.point, degree, self.plane)

    def result(self, proof: Proof | None = None) -> LeastDegree:
        strength = Strength.EXACT if self.proved_above == self.above else Strength.TOLERANCE
        if self.plane is None:
            return LeastDegree(
                None, self.above, self.next_count, len(self.positive), strength, self.reason, proof=proof
            )
        if strength == Strength.EXACT and not isinstance(self.plane, ExactPlane):
            strength = Strength.ROUNDING_BOUNDED
        polynomial = SeparatingPolynomial._of(self.plane, self.X, self.above + 1, self.columns)
        value, rows = self.above + 1, len(self.positive)
        return LeastDegree(value, self.above, self.next_count, rows, strength, "", [], polynomial, proof, at_most=value)


def no_degree(groups: list[list[int]], X: Matrix) -> LeastDegree:
    reason = "the classes share a point"
    return LeastDegree(None, 0, X.shape[1] + 1, X.shape[0], Strength.EXACT, reason, groups, _is_ruled_out=True)
