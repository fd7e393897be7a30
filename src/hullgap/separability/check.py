"""Can the classes be separated, by how much, and which rows prevent it?"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, centre_of, column_peaks, standard_spread, translated
from hullgap.errors import InputError, OptionError, require_choice, require_number
from hullgap.geometry import Hyperplane, Norm
from hullgap.kernels import Kernel, Linear, Series
from hullgap.kernels.stated import StatedSeries, stated
from hullgap.native.threads import single_threaded_blas
from hullgap.proofs.brackets import HullPair
from hullgap.proofs.coordinates import Coordinates, degrees_of
from hullgap.proofs.kernel_sums import require_provable
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.proof import Proof, claim_to_json
from hullgap.proofs.wide import columns_that_matter
from hullgap.results import Status, Verdict
from hullgap.separability.critical import find_critical_nu
from hullgap.separability.degree import DegreeSearch, LeastDegree, no_degree
from hullgap.separability.distance import Distance, described, widened_distance
from hullgap.separability.nearest import checked_space, conflict_groups
from hullgap.separability.question import Question
from hullgap.separability.reasons import TwoClasses, why_separable, why_touching
from hullgap.separability.removal import removal_by_conflicts, removal_by_planes
from hullgap.separability.report import PairReport, Report
from hullgap.separability.suspects import Removal, Suspects, find_suspects
from hullgap.separability.verdict import Finding, judge, verdict_of_decimals
from hullgap.separability.wording import MEET_AT_EVERY_NU
from hullgap.solvers.settings import Settings

MAX_PAIRS = 5000

_EXTRA_SECONDS = 20.0  # for each of the critical nu, the suspects and a removal
_REASON_SECONDS = 2.0  # that all pairs share, to look for few columns that separate
_AT_LARGEST = 1 - 1e-9  # share of the largest nu


@dataclass(frozen=True)
class Options:
    """Those of `hullgap.check`."""

    norm: Any = 2
    kernel: Any = "linear"
    scale: str = "none"
    against: str = "each"
    removal: bool = False
    degree_time: float = 1.0

    def __post_init__(self) -> None:
        require_choice("scale", self.scale, ("none", "standard"))
        require_choice("against", self.against, ("each", "rest"))
        require_choice("removal", self.removal, (True, False))
        require_number("degree_time", self.degree_time, least=0, infinite=True)


def report_on(question: Question, options: Options, settings: Settings) -> Report:
    """Return the verdict on each pair of classes, with all that comes with it."""
    design, codes, weights = question.design, question.codes, question.weights
    taken = np.flatnonzero(weights)
    norm, given_kernel = checked_space(options.norm, options.kernel, _rows_of(design.X, taken), weights[taken])
    kernel, assumptions = stated(given_kernel)
    if options.scale != "none" and not isinstance(kernel, Linear):
        raise OptionError(
            "scale would change the kernel itself. Standardise X first, for instance with StandardScaler."
        )
    used = columns_that_matter(kernel, design.X)
    X, norm_weights, norm = used.narrowed(design.X), norm.weights, norm._on_columns(used.kept)
    if isinstance(kernel, StatedSeries):
        kernel, X = kernel.on_rows(X)
        if kernel.merges_points:  # the rows have changed, but for their images
            options = replace(options, degree_time=0)
    else:
        require_provable(kernel)
    spread = design.spread(_rows_of(X, taken)) if options.scale == "standard" else None

    sides, findings = _comparisons(np.unique(codes[taken]).tolist(), options.against), []
    with single_threaded_blas():
        for first, second in sides:
            rows = taken[(codes[taken] == first) | (codes[taken] == second) | (second is None)]
            findings.append(Finding(_rows_of(X, rows), codes[rows] == first, rows, used, design.numbers))
            judge(findings[-1], kernel, norm, spread, settings)
        conflicts = [
            [finding.rows[group].tolist() for group in conflict_groups(finding.X, finding.positive.astype(np.int64))]
            for finding in findings
        ]
        degrees = _least_degrees(findings, conflicts, kernel, options.degree_time, settings)
        for_reasons = settings.within(_REASON_SECONDS)
        whys = [_why(question, each, kernel, *side, for_reasons) for each, side in zip(findings, sides, strict=True)]
        suspects = _suspects(_rows_of(X, taken), question, kernel, settings.within(_EXTRA_SECONDS))

        pairs, proof = [], question.proof(kernel, used, [])
        for (first, second), finding, groups, degree, why in zip(
            sides, findings, conflicts, degrees, whys, strict=True
        ):
            labels = question.classes[first], None if second is None else question.classes[second]
            critical = _critical_nu(finding, weights[finding.rows], kernel, settings.within(_EXTRA_SECONDS))
            _note_few_rows(finding, kernel)
            _note_decimals(finding, kernel, settings.within(_EXTRA_SECONDS))
            claim = claim_to_json(labels, finding.claim, finding.rows)
            proof["claims"].append(claim)
            plane, columns = _plane_and_columns(finding, kernel, spread, design.names)
            own_suspects, own_scores = _between(suspects, codes, first, second)
            pair = PairReport(
                classes=labels,
                verdict=finding.verdict,
                strength=finding.strength,
                distance=_distance(finding, kernel, norm, spread),
                critical_nu=critical,
                least_degree=degree,
                conflicts=groups,
                suspects=own_suspects,
                columns=columns,
                plane=plane,
                proof_rows=claim.get("point", {}).get("rows", []).copy(),
                separated_rows=claim.get("separated_rows", []).copy(),
                removal=_removal(finding, kernel, settings) if options.removal else None,
                notes=finding.notes,
                proof=Proof(proof, claims=[claim]),
                suspect_scores=own_scores,
                sufficient_columns=why[0],
                reasons=why[1],
            )
            pairs.append(pair._widened(used, "plane"))
    shape, notes = (len(taken), design.X.shape[1]), [*question.notes, *assumptions]
    report = Report(pairs, proof, shape, norm.p, given_kernel, options.scale, notes, norm_weights=norm_weights)
    if suspects is None:
        return replace(report, notes=[*report.notes, "No suspects are named: that is past the limit of size or time."])
    likelier = [question.classes[code] for code in suspects.likelier]
    return replace(
        report, suspects=suspects.rows.tolist(), suspect_scores=suspects.scores.tolist(), likelier_labels=likelier
    )


def _rows_of(X: Matrix, rows: Ints) -> Matrix:
    return X if len(rows) == X.shape[0] else X[rows]


def _comparisons(codes: list[int], against: str) -> Sequence[tuple[int, int | None]]:
    count = len(codes)
    pairs = count if against == "rest" else count * (count - 1) // 2
    if pairs > MAX_PAIRS:
        raise InputError(
            f"y has {count:,} classes, which makes {pairs:,} comparisons; the limit is {MAX_PAIRS:,}. "
            "Is y a measurement?"
        )
    if against == "rest" and count > 2:
        return [(first, None) for first in codes]
    return list(itertools.combinations(codes, 2))


def _least_degrees(
    findings: list[Finding], conflicts: list[list[list[int]]], kernel: Kernel, seconds: float, settings: Settings
) -> list[LeastDegree | None]:
    """The cheapest open step goes first, so that one hard pair cannot use up the others' time."""
    if not seconds:
        return [None] * len(findings)
    settings = settings.within(seconds)
    searches = {
        index: DegreeSearch(finding.X, finding.positive, finding.columns, finding.numbers)
        for index, finding in enumerate(findings)
        if not conflicts[index]
    }
    for index, search in searches.items():
        if isinstance(kernel, Linear):
            search.record(findings[index].decision, settings)
    while going := [search for search in searches.values() if not search.is_over]:
        min(going, key=lambda search: search.next_count**2 * (search.next_count + len(search.positive))).step(settings)
    for index, search in searches.items():
        if search.above or not isinstance(kernel, Linear):
            findings[index].claim = replace(findings[index].claim, least_degree=search.bounds())
    return [
        searches[index].result()
        if index in searches
        else no_degree(conflicts[index], finding.columns.widened(finding.X))
        for index, finding in enumerate(findings)
    ]


def _critical_nu(finding: Finding, weights: Floats, kernel: Kernel, settings: Settings) -> float | None:
    if finding.verdict == Verdict.SEPARABLE:
        return 0.0
    result = None
    if finding.verdict != Verdict.UNDECIDED:
        result = find_critical_nu(finding.X, finding.positive, weights, kernel, settings, True)
    if result is None or result.status != Status.OPTIMAL:
        finding.notes.append("The critical nu is out of reach here, for size, time or want of explicit features.")
        return None
    if result.value >= result.largest * _AT_LARGEST:
        finding.notes.append(MEET_AT_EVERY_NU)
    return result.value


def _why(
    question: Question, finding: Finding, kernel: Kernel, first: int, second: int | None, settings: Settings
) -> tuple[list[Any] | None, list[str]]:
    """Return any few columns that are enough to separate, and the reasons for a linear verdict."""
    plane = finding.claim.plane
    if not isinstance(kernel, Linear) or finding.verdict not in (Verdict.SEPARABLE, Verdict.TOUCHING):
        return None, []
    X, kept = finding.X, finding.columns.kept
    used = np.arange(X.shape[1]) if kept is None else kept
    weights = question.weights[finding.rows]
    sides = TwoClasses(question.design, X, used, finding.positive, weights, question.outcomes(first, second))
    if finding.verdict == Verdict.TOUCHING:
        assert plane is not None and finding.claim.separated_rows is not None
        separated = np.isin(np.arange(len(weights)), finding.claim.separated_rows)
        return None, why_touching(sides, separated, np.flatnonzero(plane.weights[:-1] != 0))
    normal = None if plane is None else plane.rounded()[:-1]
    with np.errstate(all="ignore"):
        return why_separable(sides, None if normal is None else np.abs(normal) * standard_spread(X), settings)


def _suspects(X: Matrix, question: Question, kernel: Kernel, settings: Settings) -> Suspects | None:
    """``X`` has the rows that take part. The result counts among all the rows and classes."""
    rows = np.flatnonzero(question.weights)
    present, codes = np.unique(question.codes[rows], return_inverse=True)
    if isinstance(kernel, StatedSeries):  # landmarks need compiled values, and the first terms are near enough
        kernel = Series(kernel.coefficients)
    found = find_suspects(X, codes, question.weights[rows], kernel, settings)
    return found and Suspects(rows[found.rows], found.scores, present[found.likelier])


def _between(
    suspects: Suspects | None, codes: Ints, first: int, second: int | None
) -> tuple[list[int], list[float]] | tuple[None, None]:
    """Return the suspects of either class that seem to belong to the other, and their scores."""
    if suspects is None:
        return None, None
    labels = np.array([codes[suspects.rows], suspects.likelier])
    is_own = (labels == first).any(axis=0) & ((labels == second).any(axis=0) | (second is None))
    return suspects.rows[is_own].tolist(), suspects.scores[is_own].tolist()


def _note_decimals(finding: Finding, kernel: Kernel, settings: Settings) -> None:
    if finding.numbers == Numbers.BINARY and isinstance(kernel, Linear):
        verdict = verdict_of_decimals(finding, settings)
        if verdict != finding.verdict:
            finding.notes.append(
                f"This verdict is about the doubles. As their shortest decimals the values are {verdict}; "
                "to have that proved, check them in a text file, or scale them to whole numbers."
            )


def _note_few_rows(finding: Finding, kernel: Kernel) -> None:
    """Up to twice as many rows as dimensions, at least half of all labellings are separable (Cover 1965)."""
    degrees, X = degrees_of(kernel), finding.X
    if degrees and finding.verdict == Verdict.SEPARABLE:
        varying = np.count_nonzero(column_peaks(translated(X, centre_of(X))))
        width = Coordinates(np.zeros((1, varying)), degrees).width
        if len(finding.rows) <= 2 * (width + 1):
            finding.notes.append(
                f"Few rows: with {len(finding.rows):,} rows in {width:,} dimensions, "
                "almost any labelling would be separable."
            )


def _distance(finding: Finding, kernel: Kernel, norm: Norm, spread: Floats | None) -> Distance | None:
    """Its points and planes are in the columns as given; its lengths are in units of ``spread``."""
    if finding.gap is None:
        return None
    gap, is_linear = finding.gap, isinstance(kernel, Linear)
    if is_linear and gap.w is not None:
        w = gap.w if spread is None else gap.w / spread
        gap = gap._replace(w=w, scores=finding.X @ w)
    every = np.ones(len(finding.rows), bool)
    result = described(HullPair.full(finding.X, finding.positive), gap, norm, is_linear, every, finding.positive)
    if finding.verdict == Verdict.UNDECIDED:
        result = replace(result, value=result.upper)
    return widened_distance(result, finding.columns)


def _plane_and_columns(
    finding: Finding, kernel: Kernel, spread: Floats | None, names: Any
) -> tuple[Hyperplane | None, list[Any]]:
    gap, degrees = finding.gap, degrees_of(kernel)
    if (
        finding.verdict == Verdict.SEPARABLE
        and isinstance(kernel, Linear)
        and gap
        and gap.w is not None
        and gap.bracket.lower
    ):
        w = gap.w if spread is None else gap.w / spread
        scores = finding.X @ w
        return Hyperplane(w, (scores[finding.positive].min() + scores[~finding.positive].max()) / 2), []
    if finding.claim.plane is None or not degrees:
        return None, []
    used: Ints = np.flatnonzero(finding.claim.plane.weights[:-1] != 0)
    plane = None
    if isinstance(kernel, Linear):
        weights = finding.claim.plane.rounded()
        plane = Hyperplane(weights[:-1], -weights[-1])
    else:
        coordinates = Coordinates(finding.X, degrees)
        used = np.flatnonzero(coordinates.monomials.exponents()[coordinates.kept[used]].any(axis=0))
    if finding.columns.kept is not None:
        used = finding.columns.kept[used]
    columns = [column if names is None else names[column] for column in used.tolist()]
    return plane, columns if finding.verdict == Verdict.TOUCHING else []


def _removal(finding: Finding, kernel: Kernel, settings: Settings) -> Removal | None:
    degrees, result = degrees_of(kernel), None
    if finding.verdict == Verdict.SEPARABLE:
        return Removal([], 0, [])
    if kernel.separates_finite_sets:
        return removal_by_conflicts(finding.X, finding.positive, finding.rows)
    if degrees and (coordinates := Coordinates(finding.X, degrees, finding.numbers)).is_affordable:
        result = removal_by_planes(coordinates, finding.positive, finding.rows, settings.within(_EXTRA_SECONDS))
    if result is None:
        finding.notes.append("No set of rows to remove was found within the limits of size and time.")
    return result
