"""Planes and exact weights as witnesses, each with its JSON form and the check that it must pass.

Rows are positions among the rows of one pair of classes. In JSON they are positions in the data.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix, dense
from hullgap.packages import flint
from hullgap.proofs.brackets import bounded_scores
from hullgap.proofs.coordinates import Coordinates
from hullgap.proofs.kernel_sums import TINY, UNIT
from hullgap.proofs.numbers import Integers, Numbers
from hullgap.proofs.reading import numbers, places, require, require_keys

MAX_DIGITS = 100_000
MAX_EXACT_ROWS = 2000


def require_spread(spread: Floats) -> None:
    """Require divisors for the columns that are positive and far from the ends of float64."""
    require(((spread > TINY) & (spread < 1 / TINY)).all(), "a spread is out of range")


def _written(integers: Iterable[int]) -> list[str]:
    fmpz = flint().fmpz  # Python's own conversion refuses long numbers
    return [str(fmpz(integer)) for integer in integers]


def _read(texts: Any) -> Integers:
    fmpz = flint().fmpz
    is_whole = all(len(text) <= MAX_DIGITS and re.fullmatch(r"-?\d+", text, re.ASCII) for text in texts)
    require(isinstance(texts, list) and is_whole, f"a weight is not a whole number of at most {MAX_DIGITS:,} digits")
    return np.array([int(fmpz(text)) for text in texts] + [0], object)[:-1]


@dataclass(frozen=True)
class RationalWeights:
    """Positive weights on a few rows: ``numerators / denominator``."""

    rows: Ints
    numerators: Integers
    denominator: int

    def to_json(self, rows: Ints) -> dict[str, Any]:
        *numerators, denominator = _written([*self.numerators, self.denominator])
        return {"rows": rows[self.rows].tolist(), "numerators": numerators, "denominator": denominator}

    @classmethod
    def from_json(cls, fields: Any, rows: Ints) -> Self:
        require_keys(fields, "a list of exact weights", "rows numerators denominator")
        require(len(fields["rows"]) == len(fields["numerators"]) <= MAX_EXACT_ROWS, "its rows and weights do not match")
        numerators = _read(fields["numerators"])
        (denominator,) = _read([fields["denominator"]])
        require((numerators > 0).all() and denominator > 0, "a weight is not positive")
        return cls(places(fields["rows"], rows), numerators, denominator)

    @property
    def fraction(self) -> tuple[Integers, int]:
        return self.numerators, self.denominator

    def _signed(self, positive: Mask) -> Integers:
        return np.asarray(np.where(positive[self.rows], self.numerators, -self.numerators))


class SharedPoint(RationalWeights):
    """Each class's weights sum to 1 and give the same point, which therefore lies in both hulls (F2)."""

    def check(self, X: Matrix, positive: Mask, degrees: tuple[int, ...] | None, reading: Numbers) -> None:
        """Check the point in the monomials of those ``degrees``. With none, the rows themselves must be identical."""
        mine = positive[self.rows]
        totals = sum(self.numerators[mine]), sum(self.numerators[~mine])
        require(totals == (self.denominator, self.denominator), "the weights of a class do not sum to 1")
        chosen = X[self.rows]
        if degrees == () or not dense(abs(chosen - chosen[[0] * len(mine)]).sum()):
            return
        require(degrees is not None, "the rows are not identical")
        coordinates = Coordinates(chosen, degrees or (), reading)
        every = np.arange(len(mine))
        require(coordinates.is_affordable, "it has more monomials than the limit")
        residual = self._signed(positive) @ coordinates.integers(every, coordinates.used_columns(every))
        require(not residual.any(), "the two weighted means are not the same point")


class Balance(RationalWeights):
    """Weights that, added to a 1 on every row, balance the classes exactly.

    A plane with no row on its wrong side then has none strictly on its right side (Stiemke 1915).
    """

    def check(self, coordinates: Coordinates, positive: Mask) -> None:
        total = self.denominator * coordinates.signed_sums(np.arange(len(positive)), np.where(positive, 1.0, -1.0))
        if len(self.rows):
            total[:-1] += self._signed(positive) @ coordinates.integers(self.rows, np.arange(coordinates.width))
            total[-1] += self._signed(positive).sum()
        require(not total.any(), "the weights do not balance the classes")


@dataclass(frozen=True)
class ExactPlane:
    """Whole-number weights for the monomials of the rows as they are, and then a constant."""

    weights: Integers

    def margins(self, coordinates: Coordinates, positive: Mask) -> Ints:
        """Return, for each row, 1 on its right side, 0 on the plane and -1 on its wrong side."""
        require(len(self.weights) == coordinates.width + 1, "the plane has the wrong number of weights")
        return np.asarray(coordinates.sides(np.arange(len(positive)), self.weights) * np.where(positive, 1, -1))

    def to_json(self) -> dict[str, Any]:
        return {"integers": _written(self.weights)}

    def rounded(self) -> Floats:
        largest = max(map(abs, self.weights[:-1]))
        return np.array([weight / largest for weight in self.weights])


@dataclass(frozen=True)
class RoundedPlane:
    """Weights for the monomials of ``(x - centre) / spread``, and then a constant."""

    weights: Floats
    centre: Floats
    spread: Floats

    def margins(self, coordinates: Coordinates, positive: Mask, caution: float = 1.0) -> Ints:
        """Return, for each row, 1 if it is on its right side beyond all rounding, and otherwise -1 (F1)."""
        require(len(self.weights) == coordinates.width + 1, "the plane has the wrong number of weights")
        require(coordinates.may_centre or not self.centre.any(), "this kernel does not allow a centre")
        require_spread(self.spread)
        matrix = coordinates.floats(self.centre, self.spread)
        is_bounded = coordinates.is_linear or np.abs(matrix).max() <= 2  # or an underflow could grow again
        scores, errors = bounded_scores(matrix, self.weights[:-1], coordinates.slack)
        with np.errstate(invalid="ignore"):
            errors = errors + 2 * UNIT * (np.abs(scores) + abs(self.weights[-1]))
            errors += coordinates.blur(self.spread, self.weights[:-1])
            is_right = np.where(positive, 1, -1) * (scores + self.weights[-1]) > caution * errors
        return np.where(is_right & is_bounded, 1, -1)

    def to_json(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    def rounded(self) -> Floats:
        """Return a linear plane's weights for the rows as they are."""
        normal = self.weights[:-1] / self.spread
        return np.asarray(np.r_[normal, self.weights[-1] - math.fsum(normal * self.centre)])


Plane = ExactPlane | RoundedPlane


def plane_from_json(fields: Any, width: int) -> Plane:
    if "integers" in fields:
        require_keys(fields, "an exact plane", "integers")
        return ExactPlane(_read(fields["integers"]))
    require_keys(fields, "a plane", "weights centre spread")
    return RoundedPlane(numbers(fields["weights"]), numbers(fields["centre"], width), numbers(fields["spread"], width))
