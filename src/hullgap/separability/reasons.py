"""Why classes are apart, in the user's own terms: levels, thresholds and the few columns that are enough."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_matrix, column_peaks, dense
from hullgap.proofs.coordinates import Coordinates
from hullgap.separability.decision import finds_plane
from hullgap.separability.design import Design, DesignTerm
from hullgap.solvers.settings import Settings
from hullgap.text import some

_MAX_RULES = 5  # that are put in words
_MAX_CANDIDATE_COLUMNS = 200  # columns whose rules are compared
_MAX_LISTED_NAMES = 8
_WIDEST_SEARCH = 500  # columns
_PAIRED_TERMS = 8  # of the weightiest, of which every two are tried
_PILOT_ROWS = 2000
_DIGITS = 17


@dataclass(frozen=True)
class TwoClasses:
    """The rows of two classes, in the columns of the design that are ``used``."""

    design: Design
    X: Matrix
    used: Ints
    positive: Mask
    weights: Floats
    outcomes: tuple[str, str]  # what is said of the first class and of the second, such as "y=1"

    def term_of(self, place: int) -> DesignTerm:
        return self.design.term_of(int(self.used[place]))

    def name_of(self, place: int) -> str:
        return name_text(self.design.name_of(int(self.used[place])))

    def ranges(self) -> tuple[Floats, Floats]:
        """Return each column's least values in the two classes, and then its greatest."""
        classes = self.X[self.positive], self.X[~self.positive]
        lows, highs = ([dense(getattr(rows, end)(axis=0)).ravel() for rows in classes] for end in ("min", "max"))
        return np.array(lows), np.array(highs)

    def counted(self, rows: Mask) -> str:
        return count_text(self.weights[rows], not (self.weights == 1).all())


def name_text(name: Any) -> str:
    return name if isinstance(name, str) else f"column {name}"


def count_text(weights: Floats, is_weighted: bool) -> str:
    """Return so many rows, or by their weights so many cases."""
    total, noun = float(weights.sum()), "case" if is_weighted else "row"
    return f"{total:,.{0 if total.is_integer() else 2}f} {noun}{'' if total == 1 else 's'}"


def why_touching(sides: TwoClasses, separated: Mask, plane_columns: Ints) -> list[str]:
    """Return the levels and the thresholds beyond which all rows have one class, and what accounts for the rest."""
    rules, left = _rules(sides), separated.copy()
    reasons: list[str] = []
    while rules and len(reasons) < _MAX_RULES:
        rows, condition = max(rules, key=lambda rule: sides.weights[rule[0] & left].sum())
        if not (rows & left).any():
            break
        count, outcome = sides.counted(rows), sides.outcomes[not sides.positive[rows.argmax()]]
        is_one = count.startswith("1 ")
        reasons.append(f"{'the' if is_one else 'all'} {count} with {condition} {'has' if is_one else 'have'} {outcome}")
        left &= ~rows
    if left.any():
        terms = list(dict.fromkeys(name_text(sides.term_of(place).name) for place in plane_columns))
        more = sides.counted(left).replace(" ", " more ") if reasons else sides.counted(left)
        reasons.append(f"a plane in {some(terms, _MAX_LISTED_NAMES)} gets {more} strictly right, and none wrong")
    return reasons


def _rules(sides: TwoClasses) -> list[tuple[Mask, str]]:
    """Return the rows beyond each threshold at which one column's two classes meet, and that condition in words."""
    lows, highs = sides.ranges()
    cuts = highs.min(axis=0)
    meets = (lows.max(axis=0) >= cuts) & (lows.min(axis=0) < highs.max(axis=0))
    rules = []
    for place in np.flatnonzero(meets)[:_MAX_CANDIDATE_COLUMNS].tolist():
        values, name = dense(sides.X[:, [place]])[:, 0], sides.name_of(place)
        if sides.term_of(place).is_factor:  # the other levels have rules of their own
            rules += [(values == 1, name)] if cuts[place] == 0 else []
            continue
        for rows, sign in ((values > cuts[place], ">"), (values < lows[:, place].max(), "<")):
            if rows.any():
                is_one_value, bound = np.ptp(values[rows]) == 0, cuts[place] if sign == ">" else lows[:, place].max()
                condition = f"{name}={_number(values[rows][0])}" if is_one_value else f"{name} {sign} {_number(bound)}"
                rules.append((rows, condition))
    return rules


def why_separable(
    sides: TwoClasses, importance: Floats | None, settings: Settings
) -> tuple[list[Any] | None, list[str]]:
    """Return the names of a few terms that are proved enough to separate, and a sentence on them.

    ``importance`` is each column's part in some separating plane. The set is small, but it may not be the smallest.
    """
    lows, highs = sides.ranges()
    below, above = highs.min(axis=0), lows.max(axis=0)
    if (is_apart := below < above).any():
        with np.errstate(all="ignore"):
            widths = (above / 2 - below / 2) / (highs.max(axis=0) / 2 - lows.min(axis=0) / 2)
        place = int(np.where(is_apart, np.nan_to_num(widths), -1).argmax())
        term, threshold = sides.term_of(place), _roundest_between(below[place], above[place])
        at = "" if term.is_factor else f", at about {_number(threshold)}"
        return [term.name], [f"{name_text(term.name)} alone separates{at}; is it a leak?"]
    if importance is None or len(sides.used) > _WIDEST_SEARCH:
        return None, []
    places: dict[DesignTerm, list[int]] = {}
    for place in np.argsort(-importance, kind="stable").tolist():
        places.setdefault(sides.term_of(place), []).append(place)
    terms = _few_that_separate(list(places), _separation_test(sides, places, settings))
    names = [term.name for term in sorted(terms, key=lambda term: term.columns.start)]
    if len(terms) == 1:
        return names, [f"{name_text(names[0])} alone separates; is it a leak?"]
    listed = some(list(map(name_text, names)), _MAX_LISTED_NAMES)
    if len(terms) == len(places):
        return names, []
    return names, [f"{len(terms)} of the {len(places):,} columns are enough: {listed}"]


def _separation_test(
    sides: TwoClasses, places: dict[DesignTerm, list[int]], settings: Settings
) -> Callable[[Sequence[DesignTerm]], bool]:
    """Return a function that tells whether some terms are proved to separate. Once the time is up, none are."""
    count = len(sides.positive)
    pilot = np.concatenate(
        [np.flatnonzero(side)[:: count // _PILOT_ROWS + 1] for side in (sides.positive, ~sides.positive)]
    )
    stages = [pilot, np.arange(count)] if len(pilot) < count else [pilot]

    def separates(terms: Sequence[DesignTerm]) -> bool:
        X = as_matrix(sides.X[:, [place for term in terms for place in places[term]]])
        return bool(column_peaks(X).any()) and all(
            not settings.limit_reached(0)
            and finds_plane(Coordinates(X[rows], numbers=sides.design.numbers), sides.positive[rows], settings)
            for rows in stages
        )

    return separates


def _few_that_separate(terms: list[DesignTerm], separates: Callable[[Sequence[DesignTerm]], bool]) -> list[DesignTerm]:
    """The terms come with the weightiest first, and all of them together separate."""
    small = [[term] for term in terms if term.is_factor]
    small += [
        [terms[first], terms[second]] for second in range(min(len(terms), _PAIRED_TERMS)) for first in range(second)
    ]
    for chosen in small:
        if separates(chosen):
            return chosen
    too_few, enough = 1, len(terms)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if separates(terms[:middle]) else (middle, enough)
    kept = terms[:enough]
    for term in reversed(terms[: enough - 1]):
        if separates(fewer := [other for other in kept if other != term]):
            kept = fewer
    return kept


def _roundest_between(low: float, high: float) -> float:
    """Return a number strictly between the two with as few digits as can be, if there is one."""
    if low < 0 < high:
        return 0.0
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, _DIGITS + 1))
    return next((value for value in rounded if low < value < high), middle)


def _number(value: float) -> str:
    return f"{value + 0.0:.15g}" if math.isfinite(value) else str(value)
