"""`check`: can the classes be separated, by how much, and which rows prevent it?"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, as_points, centre_of, column_peaks, standard_spread, translated
from hullgap.errors import InputError, OptionError, require_choice, require_number
from hullgap.geometry import Hyperplane, Norm
from hullgap.kernels import Kernel, Linear
from hullgap.native.threads import single_threaded_blas
from hullgap.proofs.brackets import HullPair
from hullgap.proofs.coordinates import Coordinates, degrees_of
from hullgap.proofs.proof import Proof, claim_to_json, encoded_labels, fingerprint, new_proof
from hullgap.proofs.wide import columns_that_matter
from hullgap.results import Status, Verdict
from hullgap.separability.critical import find_critical_nu
from hullgap.separability.degree import DegreeSearch, LeastDegree, no_degree
from hullgap.separability.distance import Distance, described, settings_for, widened_distance
from hullgap.separability.nearest import checked_space, conflict_groups
from hullgap.separability.report import PairReport, Report
from hullgap.separability.suspects import Removal, find_suspects, removal_by_conflicts, removal_by_planes
from hullgap.separability.verdict import Finding, judge
from hullgap.solvers.settings import Settings

MAX_PAIRS = 5000

_EXTRA_SECONDS = 20.0  # for each of the critical nu and the suspects
_SCALES = ("none", "standard")


def check(
    X: Any,
    y: Any,
    *,
    norm: Any = 2,
    kernel: Any = "linear",
    scale: str = "none",
    against: str = "each",
    removal: bool = False,
    degree_time: float = 1.0,
    max_time: float | None = 120.0,
    n_threads: int | None = None,
) -> Report:
    """Decide for each pair of classes whether they can be separated, with a proof either way.

    Parameters
    ----------
    scale : "none" or "standard"
        Measure linear distances in each column's standard deviations. No verdict depends on it.
    against : "each" or "rest"
        Compare each class with each other one, or with all the others together.
    removal : bool
        Also look for a small set of rows whose removal separates the classes.
    degree_time : float
        Seconds, shared by all pairs, to look for the least separating degree. 0 skips that.
    max_time : float or None
        Seconds after which whatever is still open is reported as undecided or missing.
    """
    require_choice("scale", scale, _SCALES)
    require_choice("against", against, ("each", "rest"))
    require_choice("removal", removal, (True, False))
    require_number("degree_time", degree_time, least=0, infinite=True)
    settings, names = settings_for(max_time, n_threads), getattr(X, "columns", None)
    X = as_points(X, "X")
    classes, codes = encoded_labels(y, X.shape[0])
    norm, kernel = checked_space(norm, kernel, X)
    if scale != "none" and not isinstance(kernel, Linear):
        raise OptionError(
            "scale would change the kernel itself. Standardise X first, for instance with StandardScaler."
        )
    shape = X.shape
    data = fingerprint(X, classes, codes)
    used = columns_that_matter(kernel, X)
    X = used.narrowed(X)
    spread = standard_spread(X) if scale == "standard" else None

    sides, findings = _comparisons(len(classes), against), []
    with single_threaded_blas():
        for first, second in sides:
            rows = np.flatnonzero((codes == first) | (codes == second) | (second is None))
            findings.append(Finding(X if len(rows) == len(codes) else X[rows], codes[rows] == first, rows, used))
            judge(findings[-1], kernel, norm, spread, settings)
        conflicts = [
            [finding.rows[group].tolist() for group in conflict_groups(finding.X, finding.positive.astype(np.int64))]
            for finding in findings
        ]
        degrees = _least_degrees(findings, conflicts, kernel, degree_time, settings)

        pairs = []
        proof = new_proof(data, kernel, used, [])
        for (first, second), finding, groups, degree in zip(sides, findings, conflicts, degrees, strict=True):
            labels = classes[first], None if second is None else classes[second]
            critical, suspects = _critical_and_suspects(finding, kernel, settings)
            _note_few_rows(finding, kernel)
            claim = claim_to_json(labels, finding.claim, finding.rows)
            proof["claims"].append(claim)
            plane, columns = _plane_and_columns(finding, kernel, spread, names)
            pair = PairReport(
                classes=labels,
                verdict=finding.verdict,
                strength=finding.strength,
                distance=_distance(finding, kernel, norm, spread),
                critical_nu=critical,
                least_degree=degree,
                conflicts=groups,
                suspects=suspects,
                columns=columns,
                plane=plane,
                proof_rows=claim.get("point", {}).get("rows", []).copy(),
                separated_rows=claim.get("separated_rows", []).copy(),
                removal=_removal(finding, kernel, settings) if removal else None,
                notes=finding.notes,
                proof=Proof(proof, claims=[claim]),
            )
            pairs.append(pair._widened(used, "plane"))
    return Report(pairs, proof, shape, norm.p, kernel, scale)


def _comparisons(count: int, against: str) -> Sequence[tuple[int, int | None]]:
    if count < 2:
        raise InputError("y has only one class. At least two are needed for there to be anything to separate.")
    pairs = count if against == "rest" else count * (count - 1) // 2
    if pairs > MAX_PAIRS:
        raise InputError(
            f"y has {count:,} classes, which makes {pairs:,} comparisons; the limit is {MAX_PAIRS:,}. "
            "Is y a measurement?"
        )
    if against == "rest" and count > 2:
        return [(first, None) for first in range(count)]
    return list(itertools.combinations(range(count), 2))


def _least_degrees(
    findings: list[Finding], conflicts: list[list[list[int]]], kernel: Kernel, seconds: float, settings: Settings
) -> list[LeastDegree | None]:
    """The cheapest open step goes first, so that one hard pair cannot use up the others' time."""
    if not seconds:
        return [None] * len(findings)
    settings = settings.within(seconds)
    searches = {
        index: DegreeSearch(finding.X, finding.positive, finding.columns)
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


def _critical_and_suspects(
    finding: Finding, kernel: Kernel, settings: Settings
) -> tuple[float | None, list[int] | None]:
    critical = 0.0 if finding.verdict == Verdict.SEPARABLE else None
    if finding.verdict in (Verdict.TOUCHING, Verdict.OVERLAPPING):
        weights = np.ones(len(finding.rows))
        result = find_critical_nu(finding.X, finding.positive, weights, kernel, settings.within(_EXTRA_SECONDS), True)
        critical = result.value if result and result.status == Status.OPTIMAL else None
        if result and critical is not None and critical >= result.largest * (1 - 1e-9):
            finding.notes.append(
                "The reduced hulls meet at every nu: the smaller class's mean lies amid the larger class."
            )
    if critical is None:
        finding.notes.append("The critical nu is out of reach here, for size, time or want of explicit features.")
    suspects = find_suspects(finding.X, finding.positive, kernel, critical or 0.0, settings.within(_EXTRA_SECONDS))
    if suspects is None:
        finding.notes.append("No suspects are named: no plane between reduced hulls was found.")
    return critical, None if suspects is None else finding.rows[suspects].tolist()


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
    if degrees and Coordinates(finding.X, degrees).is_affordable:
        result = removal_by_planes(finding.X, finding.positive, degrees, finding.rows, settings.within(_EXTRA_SECONDS))
    if result is None:
        finding.notes.append("No set of rows to remove was found within the limits of size and time.")
    return result
