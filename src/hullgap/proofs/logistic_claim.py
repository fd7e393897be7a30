"""The claim on whether a logistic regression has a finite maximum-likelihood fit (Albert and Anderson 1984).

The first class is the reference, and each other has an intercept and a coefficient for each column. A *comparison* sets
a row's own class against one other: it is linear in the coefficients, and is the first's score less the second's. The
fit is finite unless some *direction* makes no comparison negative and one positive. The likelihood rises for ever along
that, and the comparisons that it makes positive are *won*.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np

from hullgap.arrays import Ints, Mask, Matrix, dense
from hullgap.packages import flint
from hullgap.proofs.coordinates import MAX_ENTRIES, Coordinates
from hullgap.proofs.numbers import Integers, Numbers
from hullgap.proofs.reading import require, require_keys
from hullgap.proofs.responses import Responses
from hullgap.proofs.witnesses import Balance, ExactPlane, RationalWeights, plane_from_json
from hullgap.results import Strength
from hullgap.text import counted, some

INTERCEPT = "(intercept)"
MAX_COEFFICIENTS = 2000

_ROWS_PER_COLUMN = 2  # with which a null space is first guessed
_SHOWN = 20  # coefficients


class Separation(StrEnum):
    NONE = "none"
    QUASI_COMPLETE = "quasi-complete"
    COMPLETE = "complete"
    UNDECIDED = "undecided"


def null_space(coordinates: Coordinates, rows: Ints) -> list[Integers]:
    """Return a basis of the weights that give those rows a score of exactly zero.

    Each vector's last entry that is not zero marks a column that depends on those before it.
    """
    width = coordinates.width
    chosen = rows[:: max(len(rows) // (_ROWS_PER_COLUMN * width), 1)]
    while True:
        matrix = flint().fmpz_mat(len(chosen), width, coordinates.integers(chosen, np.arange(width)).ravel().tolist())
        if matrix.rank() == width:
            return []
        vectors, count = matrix.nullspace()
        whole = np.array([list(map(int, vector)) for vector in vectors.transpose().tolist()[:count]], object)
        basis = [vector // math.gcd(*vector) for vector in whole * coordinates.units]
        missed = [rows[coordinates.sides(rows, np.append(vector, 0)) != 0][:1] for vector in basis]
        if not len(missing := np.concatenate(missed)):
            return basis
        chosen = np.union1d(chosen, missing)


class Comparisons:
    """Every comparison of some labelled rows, as a row of ``coordinates``. ``codes`` count from 0 without a gap.

    A column that depends on those before it is *aliased*. It changes no comparison that the others could not, so it is
    left out. Two rows of zeros follow the comparisons, one on each side, so that no plane has a constant.
    """

    def __init__(self, X: Matrix, codes: Ints, numbers: Numbers) -> None:
        design = np.column_stack([np.ones(len(codes)), dense(X)])
        dependencies = null_space(Coordinates(design, numbers=numbers), np.arange(len(codes)))
        self.aliased = sorted(int(np.flatnonzero(vector != 0)[-1]) for vector in dependencies)
        self.columns = np.delete(np.arange(design.shape[1]), self.aliased)  # column 0 is the intercept
        self.class_count = int(codes.max()) + 1
        self.rows, self.rivals = np.nonzero(codes[:, None] != np.arange(self.class_count))
        self.count = len(self.rows)

        signs = np.eye(self.class_count)[codes[self.rows]] - np.eye(self.class_count)[self.rivals]
        matrix = np.zeros((self.count + 2, self.class_count - 1, len(self.columns)))
        matrix[:-2] += signs[:, 1:, None] * design[np.ix_(self.rows, self.columns)][:, None]
        self.coordinates = Coordinates(matrix.reshape(self.count + 2, -1), numbers=numbers)
        self.positive = np.arange(self.count + 2) <= self.count

    @staticmethod
    def are_affordable(shape: tuple[int, int], class_count: int) -> bool:
        coefficients = (shape[1] + 1) * (class_count - 1)
        return coefficients <= MAX_COEFFICIENTS and coefficients * shape[0] * (class_count - 1) <= MAX_ENTRIES

    def name_of(self, coefficient: int, classes: Sequence[Any], names: Sequence[Any] | None) -> Any:
        """Return its column's name; with more than two classes, its class and that."""
        block, place = divmod(coefficient, len(self.columns))
        name = column_name(int(self.columns[place]), names)
        return name if self.class_count == 2 else (classes[block + 1], name)

    def won_by(self, direction: ExactPlane) -> Mask:
        """Return the rows of ``coordinates`` that a direction wins. It must lose none."""
        margins = direction.margins(self.coordinates, self.positive)
        require(margins.min() >= 0, "one of its directions loses a comparison")
        return margins > 0


def column_name(column: int, names: Sequence[Any] | None) -> Any:
    """Return the name of a column of the design, or else its position in ``X``."""
    if column == 0:
        return INTERCEPT
    return column - 1 if names is None else names[column - 1]


@dataclass(frozen=True)
class LogisticClaim:
    """The witnesses. Rows in them are positions among the comparisons.

    ``balance`` shows that no direction wins a comparison that ``direction`` does not (Stiemke 1915). So the directions
    span the null space of those others, and a coefficient is infinite exactly if it is not zero throughout that.
    Its sign is fixed if one of the ``bounds`` writes it, with that sign, as a positive sum of comparisons (Farkas).
    It may have either if it is zero in ``direction``, or has the other sign in one of ``other_directions``.
    """

    direction: ExactPlane | None = None
    balance: Balance | None = None
    other_directions: list[ExactPlane] = field(default_factory=list)
    bounds: list[RationalWeights] = field(default_factory=list)

    def won(self, comparisons: Comparisons) -> Mask:
        if self.direction is None:
            return np.zeros(comparisons.count + 2, bool)
        won = comparisons.won_by(self.direction)
        require(won.any(), "its direction wins no comparison")
        return won

    def separation(self, comparisons: Comparisons) -> Separation:
        """Return what the witnesses show, after checking them."""
        won = self.won(comparisons)
        if self.balance is not None:
            left = np.flatnonzero(~won)
            require(not won[self.balance.rows].any(), "its balance weighs a comparison that is won")
            among_left = Balance(np.searchsorted(left, self.balance.rows), *self.balance.fraction)
            among_left.check(comparisons.coordinates.on_rows(left), comparisons.positive[left])
        if won[: comparisons.count].all():
            return Separation.COMPLETE
        if self.balance is None:
            return Separation.UNDECIDED
        return Separation.QUASI_COMPLETE if won.any() else Separation.NONE

    def limits(self, comparisons: Comparisons) -> dict[int, float | None]:
        """Return each infinite coefficient's limit: an infinity, NaN for either, or None if no witness tells.

        The separation must be decided.
        """
        if self.direction is None:
            return {}
        signs = [(weight > 0) - (weight < 0) for weight in self.direction.weights]
        basis = null_space(comparisons.coordinates, np.flatnonzero(~self.won(comparisons)))
        infinite = sorted({int(place) for vector in basis for place in np.flatnonzero(vector != 0)})
        limits: dict[int, float | None] = {place: None if signs[place] else math.nan for place in infinite}
        for other in self.other_directions:
            comparisons.won_by(other)
            limits |= {place: math.nan for place in infinite if other.weights[place] * signs[place] < 0}
        for bound in self.bounds:
            total = bound.numerators @ comparisons.coordinates.integers(bound.rows, np.arange(len(signs) - 1))
            require(np.count_nonzero(total != 0) == 1, "one of its bounds is not about one coefficient")
            place = int(np.flatnonzero(total != 0)[0])
            require(place in limits, "one of its bounds is about a finite coefficient")
            limits[place] = math.inf if total[place] > 0 else -math.inf
        return limits

    def to_json(self, comparisons: Comparisons, separation: Separation) -> dict[str, Any]:
        every = np.arange(comparisons.count + 2)
        strength = Strength.NONE if separation == Separation.UNDECIDED else Strength.EXACT
        fields: dict[str, Any] = {"separation": str(separation), "strength": str(strength)}
        if self.direction is not None:
            fields["direction"] = self.direction.to_json()
        if self.balance is not None:
            fields["balance"] = self.balance.to_json(every)
        fields["other_directions"] = [other.to_json() for other in self.other_directions]
        return fields | {"bounds": [bound.to_json(every) for bound in self.bounds]}

    @classmethod
    def from_json(cls, fields: Any, comparisons: Comparisons) -> Self:
        needed = "separation strength other_directions bounds"
        require_keys(fields, "a claim about a logistic fit", needed, "direction balance")
        every = np.arange(comparisons.count + 2)

        def exact(plane: Any) -> ExactPlane:
            read = plane_from_json(plane, comparisons.coordinates.width)
            require(isinstance(read, ExactPlane), "a direction is not in whole numbers")
            return ExactPlane(read.weights)

        return cls(
            exact(fields["direction"]) if "direction" in fields else None,
            Balance.from_json(fields["balance"], every) if "balance" in fields else None,
            [exact(other) for other in fields["other_directions"]],
            [RationalWeights.from_json(bound, every) for bound in fields["bounds"]],
        )


def checked_words(
    fields: Any, X: Matrix, responses: Responses, numbers: Numbers, names: Any
) -> tuple[Strength, list[str]]:
    """Check a claim on the rows that have responses, and return its strength and what it shows."""
    rows, codes, _, classes = responses
    require(len(classes) > 1, "it is about fewer than two classes")
    require(
        Comparisons.are_affordable((len(rows), X.shape[1]), len(classes)), "it has more coefficients than the limit"
    )
    comparisons = Comparisons(X[rows], codes, numbers)
    claim = LogisticClaim.from_json(fields, comparisons)
    separation = claim.separation(comparisons)
    shown = claim.to_json(comparisons, separation)
    claimed = fields["separation"], fields["strength"]
    require(
        claimed == (shown["separation"], shown["strength"]), f"its witnesses show {separation}, not {claimed[0]!s:.40}"
    )
    lines = [f"Logistic regression, with {classes[0]} as the reference: {_outcome(separation, claim)}"]
    if separation != Separation.UNDECIDED and (limits := claim.limits(comparisons)):
        named = [limit_text(comparisons.name_of(place, classes, names), limit) for place, limit in limits.items()]
        lines.append(f"{counted(len(named), 'infinite coefficient')}: {some(named, _SHOWN, '; ')}.")
    if comparisons.aliased:
        aliased = [column_name(column, names) for column in comparisons.aliased]
        lines.append(f"Left out, as sums of multiples of earlier columns: {some(aliased, _SHOWN)}.")
    return Strength(shown["strength"]), lines


def coefficient_text(name: Any) -> str:
    if isinstance(name, tuple):
        return f"{coefficient_text(name[1])} for {name[0]}"
    return name if isinstance(name, str) else f"column {name}"


def limit_text(name: Any, limit: float | None) -> str:
    """Return a coefficient with where it goes, such as ``NV, plus infinity``."""
    if limit is None or math.isnan(limit):
        return f"{coefficient_text(name)}, {'sign not proved' if limit is None else 'either sign'}"
    return f"{coefficient_text(name)}, {'plus' if limit > 0 else 'minus'} infinity"


def _outcome(separation: Separation, claim: LogisticClaim) -> str:
    if separation == Separation.NONE:
        return "the maximum-likelihood fit is finite (exact)."
    if separation != Separation.UNDECIDED:
        return f"no finite maximum-likelihood fit, by {separation} separation (exact)."
    return (
        "nothing is proved." if claim.direction is None else "no finite maximum-likelihood fit; its kind is undecided."
    )
