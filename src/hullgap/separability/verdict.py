"""The verdict on one pair of classes, and the claim that backs it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix
from hullgap.columns import Columns
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.stated import StatedSeries
from hullgap.proofs.bounds import DistanceBounds
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.proofs.claims import VerdictClaim
from hullgap.proofs.coordinates import Coordinates, degrees_of
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.theorems import parts_distinct_rows
from hullgap.proofs.witnesses import ExactPlane, RoundedPlane, SharedPoint
from hullgap.results import Status, Strength, Verdict
from hullgap.separability.decision import Decision, decide, separate_weakly, shared_row
from hullgap.separability.nearest import Gap, conflict_groups, has_few_features, hull_gap, in_features
from hullgap.solvers.settings import Settings

_DISTANCE_TOL = 1e-6
_KERNEL_DISTANCE_TOL = 1e-3
_WIDE_BRACKET = 1e-2  # relative, from which a note says so
_MAX_REREAD_ENTRIES = 200_000  # entries
_KERNEL_SECONDS = 10.0  # for a margin, when a theorem has already given the verdict


@dataclass
class Finding:
    """``rows`` are the pair's places in the data; every other index counts within the pair.

    ``X`` has only the ``columns`` in use, and so have the planes and the witnesses.
    """

    X: Matrix
    positive: Mask
    rows: Ints
    columns: Columns
    numbers: Numbers = Numbers.BINARY
    claim: VerdictClaim = field(default_factory=VerdictClaim)
    decision: Decision = field(default_factory=Decision)
    gap: Gap | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return self.claim.verdict

    @property
    def strength(self) -> Strength:
        return self.claim.strength

    def conclude(self, verdict: Verdict, strength: Strength) -> None:
        self.claim = replace(self.claim, verdict=verdict, strength=strength)


def judge(finding: Finding, kernel: Kernel, norm: Norm, spread: Floats | None, settings: Settings) -> None:
    """Give the finding its verdict, and the distance unless the hulls meet."""
    decide_on(finding, kernel, settings)
    if finding.decision.point is not None:
        return
    if isinstance(kernel, StatedSeries):
        _measure_without_proof(finding, kernel, norm, settings.within(_KERNEL_SECONDS))
    else:
        is_by_theorem = finding.verdict == Verdict.SEPARABLE and finding.decision.plane is None
        _measure(finding, kernel, norm, spread, settings.within(_KERNEL_SECONDS) if is_by_theorem else settings)


def verdict_of_decimals(finding: Finding, settings: Settings) -> Verdict:
    """Return the linear verdict on the shortest decimals of a judged finding's doubles, if it is cheap to know."""
    X, plane = finding.X, finding.claim.plane
    if X.size > _MAX_REREAD_ENTRIES or Numbers.as_written(X) == Numbers.BINARY:
        return finding.verdict
    if (
        isinstance(plane, RoundedPlane)
        and plane.margins(Coordinates(X, numbers=Numbers.DECIMAL), finding.positive).min() > 0
    ):
        return finding.verdict
    other = Finding(X, finding.positive, finding.rows, finding.columns, Numbers.DECIMAL)
    decide_on(other, Linear(), settings)
    return finding.verdict if other.notes or Verdict.UNDECIDED in (other.verdict, finding.verdict) else other.verdict


def decide_on(finding: Finding, kernel: Kernel, settings: Settings) -> None:
    """Give the finding the verdict that a plane, a shared point or a theorem shows, if any."""
    X, positive = finding.X, finding.positive
    degrees = degrees_of(kernel)
    coordinates = None
    if degrees and Coordinates(X, degrees).is_affordable:
        coordinates = Coordinates(X, degrees, finding.numbers)
    point = shared_row(X, positive)
    if degrees == () and not point:
        point = SharedPoint(np.sort([positive.argmax(), positive.argmin()]), np.array([1, 1], object), 1)
    is_by_theorem = not point and parts_distinct_rows(kernel, X, positive)
    finding.decision = Decision(point=point)
    if coordinates and not (point or is_by_theorem):
        finding.decision = decide(coordinates, positive, settings)
    if finding.decision.point:
        _when_hulls_meet(finding, finding.decision.point, kernel, coordinates, settings)
    elif finding.decision.plane:
        plane = finding.decision.plane
        strength = Strength.EXACT if isinstance(plane, ExactPlane) else Strength.ROUNDING_BOUNDED
        finding.claim = VerdictClaim(Verdict.SEPARABLE, strength, plane=plane)
    elif is_by_theorem:
        finding.conclude(Verdict.SEPARABLE, Strength.EXACT)
        classes = "any classes" if kernel.separates_finite_sets else "any classes of so few rows"
        finding.notes.append(
            f"This kernel separates {classes} that have no row in common; only the distance tells how well."
        )


def _when_hulls_meet(
    finding: Finding, point: SharedPoint, kernel: Kernel, coordinates: Coordinates | None, settings: Settings
) -> None:
    finding.claim = VerdictClaim(Verdict.OVERLAPPING, Strength.EXACT, point=point)
    coefficients = np.zeros(len(finding.rows))
    coefficients[point.rows] = [numerator / point.denominator for numerator in point.numerators]
    finding.gap = Gap(coefficients, None, np.zeros(len(coefficients)), Bracket(0.0, 0.0), Status.HULLS_MEET, 0)
    separated = np.full(len(coefficients), kernel.separates_finite_sets)
    is_complete = kernel.separates_finite_sets or degrees_of(kernel) == ()
    if kernel.separates_finite_sets:
        separated[np.concatenate(conflict_groups(finding.X, finding.positive.astype(np.int64)))] = False
    elif coordinates:
        plane, separated, balance = separate_weakly(coordinates, finding.positive, settings)
        is_complete = balance is not None
        finding.claim = replace(finding.claim, plane=plane, balance=None if plane else balance)
    if separated.any():
        finding.claim = replace(finding.claim, verdict=Verdict.TOUCHING, separated_rows=np.flatnonzero(separated))
    if not is_complete:
        doubt = (
            "Other planes may separate more rows" if separated.any() else "That the classes only touch is not ruled out"
        )
        finding.notes.append(f"{doubt}: that search is past its limit of size or time.")


def _measure_without_proof(finding: Finding, kernel: StatedSeries, norm: Norm, settings: Settings) -> None:
    """Find the distance by the user's function, whose rounding has no known bound."""
    gap = hull_gap(HullPair.full(finding.X, finding.positive), kernel, norm, _KERNEL_DISTANCE_TOL, settings)
    if finding.verdict == Verdict.UNDECIDED:
        finding.notes.append(
            "Some rows are each other's negatives, and the series goes on in terms of one parity only, so S5 does not "
            "apply. For a verdict under its first terms, pass them to hullgap.kernels.Series."
        )
    elif gap.status == Status.HULLS_MEET:
        gap = gap._replace(status=Status.STALLED)
    finding.notes.append("The distance comes from your function, and is no part of the proof.")
    finding.gap = gap


def _measure(finding: Finding, kernel: Kernel, norm: Norm, spread: Floats | None, settings: Settings) -> None:
    """Bracket the distance. Where no exact method applied, the bracket gives the verdict."""
    pair = HullPair.full(finding.X, finding.positive)
    if finding.decision.nearly is not None:
        gap = Gap(
            finding.decision.nearly, None, np.zeros(len(finding.rows)), Bracket(0.0, math.inf), Status.HULLS_MEET, 0
        )
    elif isinstance(kernel, Linear):
        gap = hull_gap(pair if spread is None else pair.centred(spread)[0], kernel, norm, _DISTANCE_TOL, settings)
    elif has_few_features(kernel, pair.X):
        gap = hull_gap(in_features(pair, kernel), Linear(), norm, _DISTANCE_TOL, settings)._replace(w=None)
    else:
        gap = hull_gap(pair, kernel, norm, _KERNEL_DISTANCE_TOL, settings)
    distance = DistanceBounds.shown_by(pair, kernel, norm, gap.coefficients, gap.w, spread, finding.numbers)
    if distance is None:
        finding.notes.append("The distance overflows float64. Scale the columns.")
        return
    bracket = distance.bracket
    finding.claim = replace(finding.claim, distance=distance)
    if finding.verdict == Verdict.UNDECIDED and bracket.lower > 0:
        finding.conclude(Verdict.SEPARABLE, Strength.ROUNDING_BOUNDED)
    status = gap.status
    seems_to_meet = finding.verdict == Verdict.UNDECIDED and status == Status.HULLS_MEET
    if finding.verdict == Verdict.SEPARABLE and (status == Status.HULLS_MEET or not bracket.is_within(_WIDE_BRACKET)):
        status = settings.limit_reached(0) or Status.STALLED
        cause = "the time ran out" if status == Status.OUT_OF_TIME else "the gap is too thin for float64"
        finding.notes.append(f"The distance is only bracketed: {cause}.")
    elif seems_to_meet and distance.is_negligible(bracket.upper, pair, kernel):
        finding.conclude(Verdict.OVERLAPPING, Strength.TOLERANCE)
        finding.claim = replace(finding.claim, tolerance=float(bracket.upper))
        finding.notes.append(
            f"An exact solve is out of reach, so this shows only that the hulls are within {bracket.upper:.2g}."
        )
    elif finding.verdict == Verdict.UNDECIDED:
        cause = "Raise max_time" if settings.limit_reached(0) else "Rounding hides the answer; scale the columns"
        finding.notes.append(f"Neither a margin nor a shared point was found. {cause}.")
    finding.gap = gap._replace(bracket=bracket, status=status)
