"""The witnesses that bound a number from both sides: a distance, an objective, or a least degree."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hullgap.arrays import Floats, Ints, column_peaks
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.brackets import CLAIM_CAUTION, Bracket, HullPair, kernel_bracket, linear_lower, linear_upper
from hullgap.proofs.kernel_sums import TINY
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.objective import Objective
from hullgap.proofs.reading import number, optional_vector, require, require_keys, row_values
from hullgap.proofs.subject import Subject
from hullgap.proofs.witnesses import Plane, SharedPoint, plane_from_json, require_spread

MAX_DEGREE = 1000
NEGLIGIBLE = 1e-4  # of the rows' extent; a solver sees only the square of a distance, summed over many rows


@dataclass(frozen=True)
class DistanceBounds:
    """Bounds on the distance between two hulls, in ``norm``, with each column divided by its ``spread``.

    The ``coefficients`` name a point of each hull, and the hulls are no further apart than those. They are no
    nearer than their shadows on ``direction``; under a kernel that is the line through the two points (R7).
    """

    bracket: Bracket
    norm: Norm
    coefficients: Floats
    direction: Floats | None = None
    spread: Floats | None = None
    numbers: Numbers = Numbers.BINARY

    @classmethod
    def shown_by(
        cls,
        pair: HullPair,
        kernel: Kernel,
        norm: Norm,
        coefficients: Floats,
        direction: Floats | None,
        spread: Floats | None = None,
        numbers: Numbers = Numbers.BINARY,
    ) -> Self | None:
        """Return the bounds that any machine will grant this witness; None if overflow leaves none."""
        if not isinstance(kernel, Linear):
            direction = None
        witness = cls(Bracket(0.0, math.inf), norm, coefficients, direction, spread, numbers)
        bracket = witness._bracket(pair, kernel, CLAIM_CAUTION)
        return replace(witness, bracket=bracket) if math.isfinite(bracket.upper) else None

    def check(self, pair: HullPair, kernel: Kernel) -> None:
        require_within(self.bracket, self._bracket(pair, kernel, 1.0))

    def is_negligible(self, tolerance: float, pair: HullPair, kernel: Kernel) -> bool:
        """Return whether ``tolerance`` is tiny beside the rows' extent, or is mostly the bound on rounding."""
        if self.norm.weights is not None:  # or a light weight could hide the column that separates
            plain = replace(self, norm=Norm(self.norm.p))
            if not plain.is_negligible(plain._bracket(pair, kernel, 1.0).upper, pair, kernel):
                return False
        if isinstance(kernel, Linear):
            extent = self.norm(column_peaks(pair.centred(self.spread)[0].X))
        else:
            extent = math.sqrt(kernel._largest(pair.X))
        if tolerance <= NEGLIGIBLE * extent:
            return True
        as_computed = self._bracket(pair, kernel, 0.0).upper
        with_rounding = self._bracket(pair, kernel, CLAIM_CAUTION).upper
        return 2 * as_computed <= with_rounding and tolerance <= 2 * with_rounding < math.inf

    def _bracket(self, pair: HullPair, kernel: Kernel, caution: float) -> Bracket:
        if not isinstance(kernel, Linear):
            return kernel_bracket(pair, kernel, self.coefficients, caution)
        moved, _ = pair.centred(self.spread)
        lower = 0.0 if self.direction is None else linear_lower(moved, self.direction, self.norm, caution)
        upper = linear_upper(moved, self.coefficients, self.norm, caution)
        if self.spread is not None and self.spread.max() > 1:
            upper += TINY  # the division may have underflowed
        if self.norm.weights is not None:
            upper += TINY * max(1.0, *self.norm.weights)  # and so may the weighting
        if (blur := self.numbers.blur(pair.X)).any():  # by which each hull may lie elsewhere than that of the doubles
            moved_by = 2 * caution * float(self.norm(blur if self.spread is None else blur / self.spread))
            lower, upper = max(lower - moved_by, 0.0), upper + moved_by
        return Bracket(lower, upper)

    def to_json(self, rows: Ints) -> dict[str, Any]:
        fields = bracket_to_json(self.bracket)
        fields["norm"] = "inf" if math.isinf(self.norm.p) else self.norm.p
        weights = None if self.norm.weights is None else np.array(self.norm.weights)
        fields |= rows_to_json(rows, "coefficients", self.coefficients)
        return fields | vectors_to_json(direction=self.direction, spread=self.spread, norm_weights=weights)

    @classmethod
    def from_json(cls, fields: Any, subject: Subject) -> Self:
        vectors = "direction spread norm_weights" if subject.is_linear else ""
        require_keys(fields, "a distance under this kernel", "lower upper norm rows coefficients", vectors)
        p = math.inf if fields["norm"] == "inf" else number(fields["norm"])
        norm = Norm(p, optional_vector(fields, "norm_weights", subject.width))
        require(subject.is_linear or norm.p == 2, "a kernel allows only norm 2")
        spread = optional_vector(fields, "spread", subject.width)
        if spread is not None:
            require_spread(spread)
        coefficients = row_values(fields, "coefficients", subject.rows)
        direction = optional_vector(fields, "direction", subject.width)
        return cls(_bracket_from_json(fields), norm, coefficients, direction, spread, subject.numbers)


@dataclass(frozen=True)
class ObjectiveBounds:
    """Bounds on the least value of ``|W|^2 / 2 + C * sum of weight * hinge loss``.

    ``multipliers`` from 0 to ``C * weight`` give a dual value, which lies below it. Any model gives a value above
    it; here that is ``scale`` times the ``intercept`` and ``w``, or the multipliers' own ``W`` (R5).
    """

    bracket: Bracket
    C: float
    multipliers: Floats
    intercept: float
    scale: float
    w: Floats | None = None

    def check(self, subject: Subject) -> None:
        require(self.C > 0 and self.scale > 0, "its C or its scale is not positive")
        caps = self.C * subject.weights
        require(((self.multipliers >= 0) & (self.multipliers <= caps)).all(), "a multiplier is outside its bounds")
        objective = Objective(
            subject.kernel, subject.X, subject.positive, caps, self.multipliers, self.w, self.intercept
        )
        require_within(self.bracket, objective.bracket(self.scale))

    def to_json(self, rows: Ints) -> dict[str, Any]:
        fields = bracket_to_json(self.bracket) | {"C": self.C, "intercept": self.intercept, "scale": self.scale}
        return fields | rows_to_json(rows, "multipliers", self.multipliers) | vectors_to_json(w=self.w)

    @classmethod
    def from_json(cls, fields: Any, subject: Subject) -> Self:
        vectors = "w" if subject.is_linear else ""
        require_keys(
            fields, "an objective under this kernel", "lower upper C intercept scale rows multipliers", vectors
        )
        return cls(
            _bracket_from_json(fields),
            C=number(fields["C"]),
            multipliers=row_values(fields, "multipliers", subject.rows),
            intercept=number(fields["intercept"]),
            scale=number(fields["scale"]),
            w=optional_vector(fields, "w", subject.width),
        )


@dataclass(frozen=True)
class DegreeBounds:
    """Bounds on the least degree of a polynomial in the columns that separates the classes, whatever the kernel.

    A ``point`` of both hulls, in the monomials up to degree ``above``, rules out those degrees. A ``plane`` in the
    monomials up to ``degree``, with every row strictly on its own side, is a polynomial that separates (S3).
    """

    above: int = 0
    point: SharedPoint | None = None
    degree: int | None = None
    plane: Plane | None = None

    def check(self, subject: Subject) -> list[str]:
        """Return what is shown, in words."""
        words = []
        if self.point is not None:
            self.point.check(subject.X, subject.positive, _degrees_up_to(self.above), subject.numbers)
            words.append(f"no degree up to {self.above} separates")
        if self.plane is not None and self.degree is not None:
            margins = self.plane.margins(subject.coordinates(_degrees_up_to(self.degree)), subject.positive)
            worst = subject.rows[margins.argmin()]
            require(margins.min() > 0, f"row {worst} is not on the right side of the polynomial")
            words.append(f"degree {self.degree} separates")
        return words

    def to_json(self, rows: Ints) -> dict[str, Any]:
        fields: dict[str, Any] = {"above": self.above}
        if self.point is not None:
            fields["point"] = self.point.to_json(rows)
        if self.plane is not None:
            fields |= {"degree": self.degree, "plane": self.plane.to_json()}
        return fields

    @classmethod
    def from_json(cls, fields: Any, subject: Subject) -> Self:
        require_keys(fields, "a least degree", "above", "point degree plane")
        above = fields["above"]
        require(type(above) is int and 0 <= above <= MAX_DEGREE, "a degree is out of range")
        require(("point" in fields) == (above > 0), "a degree is ruled out by a point, and only by that")
        require(("plane" in fields) == ("degree" in fields), "a degree separates by a plane, and only by that")
        point = SharedPoint.from_json(fields["point"], subject.rows) if above else None
        if "plane" not in fields:
            return cls(above, point)
        degree = fields["degree"]
        require(type(degree) is int and above < degree <= MAX_DEGREE, "a degree is out of range")
        return cls(above, point, degree, plane_from_json(fields["plane"], subject.width))


def _degrees_up_to(degree: int) -> tuple[int, ...]:
    return tuple(range(1, degree + 1))


def require_within(claimed: Bracket, proved: Bracket) -> None:
    require(
        claimed.lower <= proved.lower,
        f"its lower bound is {claimed.lower:.9g}, but the witness gives only {proved.lower:.9g}",
    )
    require(
        claimed.upper >= proved.upper,
        f"its upper bound is {claimed.upper:.9g}, but the witness gives only {proved.upper:.9g}",
    )


def bracket_to_json(bracket: Bracket) -> dict[str, Any]:
    return {"lower": float(bracket.lower), "upper": float(bracket.upper)}


def _bracket_from_json(fields: Any) -> Bracket:
    bracket = Bracket(number(fields["lower"]), number(fields["upper"]))
    require(0 <= bracket.lower <= bracket.upper, "its lower bound is negative, or above its upper bound")
    return bracket


def rows_to_json(rows: Ints, key: str, values: Floats) -> dict[str, Any]:
    used = np.flatnonzero(values)
    return {"rows": rows[used].tolist(), key: values[used].tolist()}


def vectors_to_json(**vectors: Floats | None) -> dict[str, Any]:
    return {key: vector.tolist() for key, vector in vectors.items() if vector is not None}
