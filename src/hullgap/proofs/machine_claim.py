"""The claim that a regression or a one-class model is nearly optimal. It is about all the rows, and no classes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.bounds import bracket_to_json, require_within, rows_to_json, vectors_to_json
from hullgap.proofs.brackets import Bracket
from hullgap.proofs.claims import gap_from_json
from hullgap.proofs.objective import BoundedMachine, one_class_bracket, tube_bracket
from hullgap.proofs.proof import MACHINE_FORMAT, NEWEST_FORMAT
from hullgap.proofs.reading import number, optional_vector, require, require_keys, row_values
from hullgap.proofs.statement import Conclusion
from hullgap.results import Strength

SVR, NU_SVR, ONE_CLASS = "svr", "nu-svr", "one-class"

_NUMBERS = {SVR: ("C", "epsilon"), NU_SVR: ("C", "nu", "epsilon"), ONE_CLASS: ("nu",)}
_WORDS = {
    SVR: "regression with C = {C:.9g} and epsilon = {epsilon:.9g}",
    NU_SVR: "regression with C = {C:.9g} and nu = {nu:.9g}",
    ONE_CLASS: "one class with nu = {nu:.9g}",
}


def machine_kind(proof: Mapping[str, Any]) -> str | None:
    """Return the kind of machine that the proof is about; None if it is about classes, or is damaged."""
    match proof:
        case {"hullgap_proof": int(version), "claims": [{"machine": {"kind": str(kind)}}, *_]}:
            return kind if version in (MACHINE_FORMAT, NEWEST_FORMAT) and kind in _NUMBERS else None
    return None


class WeightedRows(NamedTuple):
    """Every row whose weight is positive. ``rows`` are their positions in the data."""

    kernel: Kernel
    X: Matrix
    targets: Floats | None
    rows: Ints
    weights: Floats

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, targets: Floats | None, weights: Floats) -> "WeightedRows":
        rows = np.flatnonzero(weights > 0)
        require(len(rows), "no row has any weight")
        return cls(kernel, X[rows], None if targets is None else targets[rows], rows, weights[rows])


@dataclass(frozen=True)
class MachineWitness:
    """A model, and coefficients of at most ``C`` times their rows' weights. `hullgap.proofs.objective` uses both.

    The model is the ``intercept`` with ``w``, or with the coefficients' own sum. In nu-SVR, ``epsilon`` is part of it.
    """

    kind: str
    numbers: dict[str, float]  # C, epsilon and nu, as far as the kind has them
    coefficients: Floats
    intercept: float
    w: Floats | None = None

    def bracket(self, sample: WeightedRows, caution: float) -> Bracket:
        """Return the bounds on the least objective that this witness shows."""
        C, epsilon, nu = self.numbers.get("C", 1.0), self.numbers.get("epsilon", 0.0), self.numbers.get("nu")
        require(C > 0 and epsilon >= 0 and (nu is None or 0 < nu <= 1), "its C, epsilon or nu is out of range")
        caps = C * sample.weights
        is_tube = self.kind != ONE_CLASS
        is_in_box = (self.coefficients <= caps) & (self.coefficients >= (-caps if is_tube else 0))
        require(is_in_box.all(), "a coefficient is outside its bounds")
        machine = BoundedMachine(sample.kernel, sample.X, self.coefficients, self.w, self.intercept, is_tube)
        if sample.targets is None:
            return one_class_bracket(machine, caps, self.numbers["nu"], caution)
        return tube_bracket(machine, sample.targets, caps, epsilon, nu, caution)


@dataclass(frozen=True)
class MachineClaim:
    """The least objective lies within the bracket, whose width is at most ``gap`` times its larger end's size."""

    witness: MachineWitness
    bracket: Bracket
    gap: float

    def check(self, sample: WeightedRows) -> Conclusion:
        require_within(self.bracket, self.witness.bracket(sample, 1.0))
        lower, upper = self.bracket
        size = max(abs(lower), abs(upper))
        is_within_gap = self.gap >= 0 and math.isfinite(upper - lower) and upper - lower <= self.gap * size
        require(is_within_gap, "its bounds are further apart than its gap says")
        words = (
            f"For {_WORDS[self.witness.kind].format(**self.witness.numbers)}, the least objective lies from "
            f"{lower:.9g} to {upper:.9g}, a relative gap of at most {self.gap:.3g}."
        )
        return Conclusion(Strength.ROUNDING_BOUNDED, None, lower, upper, self.witness.numbers.get("C"), None, words)

    def to_json(self, rows: Ints) -> dict[str, Any]:
        witness = self.witness
        fields = {"kind": witness.kind, **witness.numbers, "intercept": witness.intercept}
        fields |= bracket_to_json(self.bracket) | rows_to_json(rows, "coefficients", witness.coefficients)
        fields |= vectors_to_json(w=witness.w)
        return {"strength": str(Strength.ROUNDING_BOUNDED), "gap": self.gap, "machine": fields}

    @classmethod
    def from_json(cls, claim: Any, sample: WeightedRows) -> Self:
        require_keys(claim, "a certificate of a machine", "strength gap machine")
        fields = claim["machine"]
        names = _NUMBERS[fields["kind"]]
        needed = " ".join([*names, "kind lower upper intercept rows coefficients"])
        require_keys(fields, "this kind of machine", needed, "w" if isinstance(sample.kernel, Linear) else "")
        witness = MachineWitness(
            kind=fields["kind"],
            numbers={name: number(fields[name]) for name in names},
            coefficients=row_values(fields, "coefficients", sample.rows),
            intercept=number(fields["intercept"]),
            w=optional_vector(fields, "w", sample.X.shape[1]),
        )
        return cls(witness, Bracket(number(fields["lower"]), number(fields["upper"])), gap_from_json(claim))
