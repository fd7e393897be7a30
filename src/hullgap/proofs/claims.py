"""The types of claim. Each states its theorem, writes and reads its JSON, and checks itself against its rows.

`check` and ``certify`` write these types, and `verify` reads them. A new type joins `Claim` and `CLAIM_TYPES`.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hullgap.arrays import Ints, Mask
from hullgap.geometry.reduced import NO_CAP
from hullgap.proofs.bounds import DegreeBounds, DistanceBounds, ObjectiveBounds
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.proofs.coordinates import degrees_of
from hullgap.proofs.reading import Refuted, number, places, require, require_keys
from hullgap.proofs.statement import Conclusion
from hullgap.proofs.subject import Subject
from hullgap.proofs.theorems import has_enough_degrees
from hullgap.proofs.witnesses import Balance, ExactPlane, Plane, SharedPoint, plane_from_json
from hullgap.results import Strength, Verdict

_FULL_MASS = 1 - 1e-12  # caps that sum to 1, but for rounding


@dataclass(frozen=True)
class VerdictClaim:
    """Whether a plane in the kernel's feature space separates two classes, whatever their rows' weights.

    The first line of this table whose witnesses are present gives the verdict and its strength:

    ===========  ================  ==========================================================================
    touching     exact             a shared point, and a plane with no row wrong and some strictly right (F2)
    overlapping  exact             a shared point (F2); touching is ruled out only by a `Balance`, or by S5
    separable    exact             a whole-number plane with every row strictly right
    separable    rounding-bounded  such a plane in floating point, or a positive lower bound on distance (F1)
    overlapping  tolerance         an upper bound on the distance that is within a negligible tolerance (F2)
    undecided    none              anything else
    ===========  ================  ==========================================================================

    A kernel that separates finite sets needs no plane. Distinct points have independent images, so some plane
    passes through the rows that both classes have, and gets every other row strictly right (S5). Nor does a
    polynomial kernel need one to be separable, if its degrees suffice for the number of rows (S2, S3).
    """

    verdict: Verdict = Verdict.UNDECIDED
    strength: Strength = Strength.NONE
    plane: Plane | None = None
    point: SharedPoint | None = None
    balance: Balance | None = None
    separated_rows: Ints | None = None
    distance: DistanceBounds | None = None
    tolerance: float | None = None
    least_degree: DegreeBounds | None = None

    @property
    def rests_on_a_theorem(self) -> bool:
        """Whether it says that the classes are exactly separable, and has no plane to show for it."""
        return self.plane is None and (self.verdict, self.strength) == (Verdict.SEPARABLE, Strength.EXACT)

    def check(self, subject: Subject) -> Conclusion:
        """Derive the verdict from the witnesses, and only then compare it with the one claimed."""
        separated = self._separated(subject)
        if self.point is not None:
            verdict, strength, remarks = self._when_hulls_meet(subject, self.point, separated)
        else:
            verdict, strength, remarks = self._without_shared_point(subject, separated)
        require(
            (self.verdict, self.strength) == (verdict, strength),
            f"its witnesses show {verdict} ({strength}), not {self.verdict} ({self.strength})",
        )
        require(self.separated_rows is None or verdict == Verdict.TOUCHING, "only touching classes list rows")
        require(self.tolerance is None or strength == Strength.TOLERANCE, "its verdict needs no tolerance")

        conclusion = Conclusion(strength, verdict)
        if self.distance is not None:
            lower, upper = self.distance.bracket
            conclusion = replace(conclusion, lower=lower, upper=upper)
            remarks.append(f"distance from {lower:.6g} to {upper:.6g}")
        if self.least_degree is not None:
            remarks += self.least_degree.check(subject)
        if verdict == Verdict.UNDECIDED and not remarks:
            remarks.append("so nothing is proved")
        return replace(conclusion, words=", ".join([f"{verdict} ({strength})", *remarks]))

    def _separated(self, subject: Subject) -> Mask | None:
        """Return the rows strictly right of a plane that has none wrong; None if no such plane is known."""
        if self.plane is None:
            is_by_theorem = subject.kernel.separates_finite_sets or (
                self.rests_on_a_theorem and has_enough_degrees(subject.kernel, subject.X, subject.positive)
            )
            return ~subject.is_shared() if is_by_theorem else None
        margins = self.plane.margins(subject.coordinates(degrees_of(subject.kernel)), subject.positive)
        require(margins.min() >= 0, f"row {subject.rows[margins.argmin()]} is not on the right side of the plane")
        require(margins.any(), "every row lies on its plane, which shows nothing")
        return margins > 0

    def _when_hulls_meet(
        self, subject: Subject, point: SharedPoint, separated: Mask | None
    ) -> tuple[Verdict, Strength, list[str]]:
        require(self.distance is None, "hulls with a shared point have no distance to bound")
        degrees = degrees_of(subject.kernel)
        point.check(subject.X, subject.positive, degrees, subject.numbers)
        if self.balance is not None:
            self.balance.check(subject.coordinates(degrees), subject.positive)
        if separated is not None and separated.any():
            is_listed = self.separated_rows is not None and np.array_equal(self.separated_rows, separated.nonzero()[0])
            require(is_listed, "the classes only touch, and it does not list the rows that are separated")
            return Verdict.TOUCHING, Strength.EXACT, []
        is_every_row_shared = subject.kernel.separates_finite_sets
        is_kernel_constant = degrees == ()
        if self.balance is not None or is_every_row_shared or is_kernel_constant:
            return Verdict.OVERLAPPING, Strength.EXACT, []
        return Verdict.OVERLAPPING, Strength.EXACT, ["though touching is not ruled out"]

    def _without_shared_point(self, subject: Subject, separated: Mask | None) -> tuple[Verdict, Strength, list[str]]:
        require(self.balance is None, "it has a balance, but no shared point")
        require(separated is None or separated.all(), "some rows lie on the plane, but it has no shared point")
        pair = HullPair.full(subject.X, subject.positive)
        if self.distance is not None:
            self.distance.check(pair, subject.kernel)
        if separated is not None and (self.plane is None or isinstance(self.plane, ExactPlane)):
            return Verdict.SEPARABLE, Strength.EXACT, []
        if separated is not None or (self.distance is not None and self.distance.bracket.lower > 0):
            return Verdict.SEPARABLE, Strength.ROUNDING_BOUNDED, []
        if self.distance is None or self.tolerance is None:
            return Verdict.UNDECIDED, Strength.NONE, []
        require(self.distance.bracket.upper <= self.tolerance, "the hulls are not shown to be within its tolerance")
        is_negligible = self.distance.is_negligible(self.tolerance, pair, subject.kernel)
        require(is_negligible, f"a tolerance of {self.tolerance:.3g} is not small for these rows")
        doubt = f"which shows only that the hulls are within {self.tolerance:.3g}"
        return Verdict.OVERLAPPING, Strength.TOLERANCE, [doubt, "though touching is not ruled out, nor a thinner gap"]

    def to_json(self, rows: Ints) -> dict[str, Any]:
        fields: dict[str, Any] = {"verdict": str(self.verdict), "strength": str(self.strength)}
        if self.plane is not None:
            fields["plane"] = self.plane.to_json()
        for key in ("point", "balance", "distance", "least_degree"):
            if (witness := getattr(self, key)) is not None:
                fields[key] = witness.to_json(rows)
        if self.separated_rows is not None:
            fields["separated_rows"] = rows[self.separated_rows].tolist()
        if self.tolerance is not None:
            fields["tolerance"] = self.tolerance
        return fields

    @classmethod
    def from_json(cls, fields: Any, subject: Subject) -> Self:
        readers: dict[str, Any] = {
            "plane": lambda value: plane_from_json(value, subject.width),
            "point": lambda value: SharedPoint.from_json(value, subject.rows),
            "balance": lambda value: Balance.from_json(value, subject.rows),
            "separated_rows": lambda value: places(value, subject.rows),
            "distance": lambda value: DistanceBounds.from_json(value, subject),
            "tolerance": number,
            "least_degree": lambda value: DegreeBounds.from_json(value, subject),
        }
        require_keys(fields, "a verdict", "classes verdict strength", " ".join(readers))
        witnesses = {key: read(fields[key]) for key, read in readers.items() if key in fields}
        return cls(Verdict(fields["verdict"]), Strength(fields["strength"]), **witnesses)


@dataclass(frozen=True)
class ObjectiveClaim:
    """The least C-SVC objective on the weighted rows lies within `ObjectiveBounds` whose relative gap is ``gap``."""

    objective: ObjectiveBounds
    gap: float

    def check(self, subject: Subject) -> Conclusion:
        self.objective.check(subject)
        C = self.objective.C
        return replace(_near_optimal(f"with C = {C:.9g}, the least objective", self.objective.bracket, self.gap), C=C)

    def to_json(self, rows: Ints) -> dict[str, Any]:
        return {"strength": str(Strength.ROUNDING_BOUNDED), "gap": self.gap, "objective": self.objective.to_json(rows)}

    @classmethod
    def from_json(cls, fields: Any, subject: Subject) -> Self:
        require_keys(fields, "a certificate with C", "classes strength gap objective")
        return cls(ObjectiveBounds.from_json(fields["objective"], subject), gap_from_json(fields))


@dataclass(frozen=True)
class MarginClaim:
    """The distance between the hulls lies within `DistanceBounds` whose relative gap is ``gap``.

    With ``mu`` the hulls are reduced: no row's coefficient exceeds ``mu`` times its weight (R1).
    """

    distance: DistanceBounds
    gap: float
    mu: float | None = None

    def check(self, subject: Subject) -> Conclusion:
        pair = HullPair.full(subject.X, subject.positive)
        hulls = "between the full hulls"
        if self.mu is not None:
            pair = replace(pair, caps=np.minimum(subject.weights * self.mu, NO_CAP))
            hulls = f"between hulls reduced by mu = {self.mu:.9g}"
        least_mass = min(pair.caps[side].sum() for side in pair.sides)
        require(least_mass >= _FULL_MASS and pair.caps.min() > 0, "a reduced hull is empty")
        self.distance.check(pair, subject.kernel)
        return replace(_near_optimal(f"{hulls}, the widest gap", self.distance.bracket, self.gap), mu=self.mu)

    def to_json(self, rows: Ints) -> dict[str, Any]:
        fields = {"strength": str(Strength.ROUNDING_BOUNDED), "gap": self.gap, "distance": self.distance.to_json(rows)}
        return fields if self.mu is None else fields | {"mu": self.mu}

    @classmethod
    def from_json(cls, fields: Any, subject: Subject) -> Self:
        require_keys(fields, "a certificate of a margin", "classes strength gap distance", "mu")
        distance = DistanceBounds.from_json(fields["distance"], subject)
        require(distance.spread is None, "'spread' does not belong in a certificate")
        mu = number(fields["mu"]) if "mu" in fields else None
        return cls(distance, gap_from_json(fields), mu)


def gap_from_json(fields: Any) -> float:
    """Return the gap that a certificate claims."""
    require(fields["strength"] == Strength.ROUNDING_BOUNDED, "it misstates its strength")
    return number(fields["gap"])


def _near_optimal(what: str, bracket: Bracket, gap: float) -> Conclusion:
    lower, upper = bracket
    require(upper > 0 and upper - lower <= gap * upper, "its bounds are further apart than its gap says")
    words = f"{what} lies from {lower:.9g} to {upper:.9g}, a relative gap of at most {gap:.3g}"
    return Conclusion(Strength.ROUNDING_BOUNDED, lower=lower, upper=upper, words=words)


Claim = VerdictClaim | ObjectiveClaim | MarginClaim

# A claim is of the first type whose key it has.
CLAIM_TYPES: dict[str, type[Claim]] = {"verdict": VerdictClaim, "objective": ObjectiveClaim, "distance": MarginClaim}


def claim_from_json(fields: Any, subject: Subject) -> Claim:
    """Return the claim of whichever type the fields are."""
    for key, kind in CLAIM_TYPES.items():
        if key in fields:
            return kind.from_json(fields, subject)
    raise Refuted("a claim is of no known type")
