"""`verify`: does each claim of a proof follow from its witnesses and the data?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_points
from hullgap.errors import InputError
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.naming import kernel_from_json
from hullgap.proofs.brackets import NO_CAP, HullPair
from hullgap.proofs.coordinates import Coordinates, degrees_of
from hullgap.proofs.kernel_sums import require_definite
from hullgap.proofs.objective import Objective
from hullgap.proofs.proof import FORMAT, encoded_labels, fingerprint, proved_bracket
from hullgap.proofs.wide import columns_that_matter, narrowed_claim
from hullgap.proofs.witnesses import (
    Balance,
    ExactPlane,
    Refuted,
    SharedPoint,
    numbers,
    places,
    plane_from_json,
    require,
)
from hullgap.results import Strength, Verdict

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True)
class Verification:
    """True if the proof holds; then ``claims`` says what was proved. Otherwise ``reason`` says what failed."""

    holds: bool
    reason: str = ""
    claims: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        return "\n".join(["The proof holds.", *self.claims]) if self.holds else f"The proof fails: {self.reason}."


def verify(proof: Mapping[str, Any], X: Any, y: Any) -> Verification:
    """Recheck a proof from `check` or ``certify`` against the data, with no solver."""
    if not isinstance(proof, Mapping):
        raise InputError(
            f"proof must be a proof, such as report.proof or hullgap.load(path), not {type(proof).__name__}."
        )
    X = as_points(X, "X")
    classes, codes = encoded_labels(y, X.shape[0])
    where = ""
    try:
        version, data = proof["hullgap_proof"], fingerprint(X, classes, codes)
        require(version == FORMAT, f"it has proof format {version!r}, and this hullgap reads {FORMAT}; upgrade hullgap")
        for key, difference in _DIFFERENCES.items():
            require(
                proof["data"][key] == data[key],
                f"it is about other data ({difference.format(proof['data'][key], data[key])})",
            )
        kernel = require_definite(kernel_from_json(proof["kernel"]))
        kernel._check_domain(X)
        weights = numbers(proof["weights"], len(codes)) if "weights" in proof else np.ones(len(codes))
        require(len(proof["claims"]) and weights.min() >= 0, "it has no claim, or a negative weight")
        proved = []
        columns = columns_that_matter(kernel, X)
        for claim in proof["claims"]:
            first, second = claim["classes"]
            where = f"{first} / {'the rest' if second is None else second}: "
            positive = codes == classes.index(first)
            negative = ~positive if second is None else codes == classes.index(second)
            rows = np.flatnonzero((positive | negative) & (weights > 0))
            require(first != second and positive[rows].any() and negative[rows].any(), "a class has no rows")
            claim, points = narrowed_claim(claim, X if len(rows) == len(codes) else X[rows], columns)
            case = _Case(kernel, points, positive[rows], rows, weights[rows])
            with np.errstate(all="ignore"):
                proved.append(where + (case.verdict(claim) if "verdict" in claim else case.near_optimality(claim)))
    except Refuted as refutation:
        return Verification(False, f"{where}{refutation}")
    except _MALFORMED as error:
        return Verification(False, f"{where}it is damaged ({type(error).__name__}: {str(error)[:200]})")
    return Verification(True, claims=proved)


_DIFFERENCES = {
    "rows": "{} rows, not {}",
    "columns": "{} columns, not {}",
    "values_sha256": "a value differs, or the order of the rows",
    "labels_sha256": "a label differs",
}


@dataclass(frozen=True)
class _Case:
    """The rows of one claim's classes."""

    kernel: Kernel
    X: Matrix
    positive: Mask
    rows: Ints
    weights: Floats

    def verdict(self, claim: Any) -> str:
        verdict, strength, degrees = Verdict(claim["verdict"]), Strength(claim["strength"]), degrees_of(self.kernel)
        lower, upper = (
            self.distance(claim["distance"], np.full(len(self.rows), NO_CAP)) if "distance" in claim else (0.0, np.inf)
        )
        if "point" in claim:
            SharedPoint.from_json(claim["point"], self.rows).check(self.X, self.positive, degrees)
        if "balance" in claim:
            Balance.from_json(claim["balance"], self.rows).check(self._coordinates(degrees), self.positive)
        margins, is_exact = None, True
        if "plane" in claim:
            plane = plane_from_json(claim["plane"], self.X.shape[1])
            margins, is_exact = plane.margins(self._coordinates(degrees), self.positive), isinstance(plane, ExactPlane)
            require(margins.min() >= 0, f"row {self.rows[margins.argmin()]} is not on the right side of the plane")
        elif self.kernel.separates_finite_sets:  # distinct points are independent, so only shared ones bind (S5)
            margins = 1 - self._is_shared()

        if verdict == Verdict.SEPARABLE:
            by_plane = margins is not None and margins.min() > 0
            require(by_plane or lower > 0, "no witness shows a margin")
            reached = Strength.EXACT if by_plane and is_exact else Strength.ROUNDING_BOUNDED
        elif verdict == Verdict.TOUCHING:
            require("point" in claim and margins is not None and margins.any(), "it lacks a shared point or a plane")
            assert margins is not None
            require(self.rows[margins > 0].tolist() == claim["separated_rows"], "it lists the wrong separated rows")
            reached = Strength.EXACT
        elif verdict == Verdict.OVERLAPPING:
            require("point" in claim or upper <= claim["tolerance"], "no witness shows the hulls to meet")
            require(margins is None or not margins.any(), "the classes only touch")
            reached = Strength.EXACT if "point" in claim else Strength.TOLERANCE
        else:
            reached = Strength.NONE
        require(strength == reached, f"its witnesses are {reached}, not {strength}")
        words = f"{verdict} ({strength})"
        if verdict == Verdict.OVERLAPPING and "balance" not in claim and margins is None:
            words += ", though touching is not ruled out"
        words += f", distance from {lower:.6g} to {upper:.6g}" if "distance" in claim else ""
        return words + (self._least_degree(claim["least_degree"]) if "least_degree" in claim else "")

    def near_optimality(self, claim: Any) -> str:
        if "distance" in claim:
            caps = (
                np.minimum(self.weights * numbers([claim["mu"]])[0], NO_CAP)
                if "mu" in claim
                else np.full(len(self.rows), NO_CAP)
            )
            require(
                min(caps[self.positive].sum(), caps[~self.positive].sum()) >= 1 - 1e-12 and caps.min() > 0,
                "a reduced hull is empty",
            )
            (lower, upper), what = self.distance(claim["distance"], caps), "the widest gap"
        else:
            (lower, upper), what = self._objective(claim["objective"]), "the least objective"
        require(claim["strength"] == Strength.ROUNDING_BOUNDED, "it misstates its strength")
        require(upper - lower <= claim["gap"] * upper, "its bounds are further apart than its gap says")
        return f"{what} lies from {lower:.9g} to {upper:.9g}, a relative gap of at most {claim['gap']:.3g}"

    def distance(self, fields: Any, caps: Floats) -> tuple[float, float]:
        width, norm = self.X.shape[1], Norm(fields["norm"])
        w, spread = (numbers(fields[name], width) if name in fields else None for name in ("direction", "spread"))
        require(isinstance(self.kernel, Linear) or (norm.p == 2 and spread is None), "a kernel allows only norm 2")
        require(spread is None or 1e-300 < spread.min() <= spread.max() < 1e300, "a spread is out of range")
        pair = HullPair(self.X, self.positive, caps)
        proved = proved_bracket(pair, self.kernel, norm, spread, self._spread_out(fields, "coefficients"), w, 1.0)
        return self._within(fields, proved.lower, proved.upper)

    def _objective(self, fields: Any) -> tuple[float, float]:
        C, intercept, scale = numbers([fields["C"], fields["intercept"], fields["scale"]])
        caps, multipliers = C * self.weights, self._spread_out(fields, "multipliers")
        require(
            scale > 0 and (multipliers >= 0).all() and (multipliers <= caps).all(), "a multiplier is outside its bounds"
        )
        w = numbers(fields["w"], self.X.shape[1]) if "w" in fields else None
        return self._within(
            fields, *Objective(self.kernel, self.X, self.positive, caps, multipliers, w, intercept).bracket(scale)
        )

    def _within(self, fields: Any, proved_lower: float, proved_upper: float) -> tuple[float, float]:
        lower, upper = numbers([fields["lower"], fields["upper"]]).tolist()
        require(lower <= proved_lower, f"its lower bound is {lower:.9g}, but the witness gives only {proved_lower:.9g}")
        require(upper >= proved_upper, f"its upper bound is {upper:.9g}, but the witness gives only {proved_upper:.9g}")
        return lower, upper

    def _spread_out(self, fields: Any, name: str) -> Floats:
        values = np.zeros(len(self.rows))
        values[places(fields["rows"], self.rows)] = numbers(fields[name], len(fields["rows"]))
        return values

    def _least_degree(self, fields: Any) -> str:
        above, words = fields["above"], ""
        require(type(above) is int and 0 <= above <= 1000, "a degree is out of range")
        if above:
            SharedPoint.from_json(fields["point"], self.rows).check(self.X, self.positive, tuple(range(1, above + 1)))
            words = f", no degree up to {above} separates"
        if "plane" in fields:
            require(type(fields["degree"]) is int and above < fields["degree"] <= 1000, "a degree is out of range")
            coordinates = self._coordinates(tuple(range(1, fields["degree"] + 1)))
            margins = plane_from_json(fields["plane"], self.X.shape[1]).margins(coordinates, self.positive)
            require(margins.min() > 0, f"row {self.rows[margins.argmin()]} is not on the right side of the polynomial")
            words += f", degree {fields['degree']} separates"
        return words

    def _coordinates(self, degrees: tuple[int, ...] | None) -> Coordinates:
        require(degrees, "this kernel has no monomials")
        coordinates = Coordinates(self.X, degrees or ())
        require(coordinates.is_affordable, "it has more monomials than the limit")
        return coordinates

    def _is_shared(self) -> Ints:
        """For each row, whether the other class has an identical one."""
        X = sp.csr_array(self.X)
        spans = zip(X.indptr[:-1].tolist(), X.indptr[1:].tolist(), strict=True)
        keys = [X.indices[first:end].tobytes() + X.data[first:end].tobytes() for first, end in spans]
        shared = set.intersection(
            *({keys[row] for row in np.flatnonzero(side)} for side in (self.positive, ~self.positive))
        )
        return np.array([key in shared for key in keys], np.int64)
