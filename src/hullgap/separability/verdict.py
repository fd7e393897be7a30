"""The verdict on one pair of classes, and the claim that backs it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix
from hullgap.columns import Columns
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.brackets import Bracket, HullPair
from hullgap.proofs.coordinates import Coordinates, degrees_of
from hullgap.proofs.proof import distance_claim
from hullgap.proofs.witnesses import ExactPlane, Plane, SharedPoint
from hullgap.results import Status, Strength, Verdict
from hullgap.separability.decision import Decision, decide, separate_weakly, shared_row
from hullgap.separability.nearest import Gap, conflict_groups, has_few_features, hull_gap, in_features
from hullgap.solvers.settings import Settings

_DISTANCE_TOL = 1e-6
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
    verdict: Verdict = Verdict.UNDECIDED
    strength: Strength = Strength.NONE
    decision: Decision = field(default_factory=Decision)
    plane: Plane | None = None
    separated: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    gap: Gap | None = None
    witnesses: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def conclude(self, verdict: Verdict, strength: Strength) -> None:
        self.verdict, self.strength = verdict, strength


def judge(finding: Finding, kernel: Kernel, norm: Norm, spread: Floats | None, settings: Settings) -> None:
    X, positive, degrees = finding.X, finding.positive, degrees_of(kernel)
    coordinates = None
    if degrees and Coordinates(finding.columns.widened(X), degrees).is_affordable:  # a proof counts every column
        coordinates = Coordinates(X, degrees)
    point = shared_row(X, positive)
    if degrees == () and not point:
        point = SharedPoint(np.sort([positive.argmax(), positive.argmin()]), np.array([1, 1], object), 1)
    finding.decision = decide(coordinates, positive, settings) if coordinates and not point else Decision(point=point)
    if finding.decision.point:
        _when_hulls_meet(finding, finding.decision.point, kernel, coordinates, settings)
        return
    if finding.decision.plane:
        finding.plane = finding.decision.plane
        finding.witnesses["plane"] = finding.plane.to_json()
        finding.conclude(
            Verdict.SEPARABLE, Strength.EXACT if isinstance(finding.plane, ExactPlane) else Strength.ROUNDING_BOUNDED
        )
    elif kernel.separates_finite_sets:
        finding.conclude(Verdict.SEPARABLE, Strength.EXACT)
        finding.notes.append(
            "This kernel separates any classes that have no row in common; only the distance tells how well."
        )
        settings = settings.within(_KERNEL_SECONDS)
    _measure(finding, kernel, norm, spread, settings)


def _when_hulls_meet(
    finding: Finding, point: SharedPoint, kernel: Kernel, coordinates: Coordinates | None, settings: Settings
) -> None:
    finding.witnesses["point"] = point.to_json(finding.rows)
    coefficients = np.zeros(len(finding.rows))
    coefficients[point.rows] = [numerator / point.denominator for numerator in point.numerators]
    finding.gap = Gap(coefficients, None, np.zeros(len(coefficients)), Bracket(0.0, 0.0), Status.HULLS_MEET, 0)
    separated, is_complete = np.zeros(len(coefficients), bool), degrees_of(kernel) == ()
    if kernel.separates_finite_sets:
        separated, is_complete = ~separated, True
        separated[np.concatenate(conflict_groups(finding.X, finding.positive.astype(np.int64)))] = False
    elif coordinates:
        finding.plane, separated, balance, is_complete = separate_weakly(coordinates, finding.positive, settings)
        if finding.plane:
            finding.witnesses["plane"] = finding.plane.to_json()
        if balance:
            finding.witnesses["balance"] = balance.to_json(finding.rows)
    finding.separated = np.flatnonzero(separated)
    finding.conclude(Verdict.TOUCHING if separated.any() else Verdict.OVERLAPPING, Strength.EXACT)
    if separated.any():
        finding.witnesses["separated_rows"] = finding.rows[separated].tolist()
    if not is_complete:
        doubt = (
            "Other planes may separate more rows" if separated.any() else "That the classes only touch is not ruled out"
        )
        finding.notes.append(f"{doubt}: that search is past its limit of size or time.")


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
        gap = hull_gap(pair, kernel, norm, 1e-3, settings)
    claim = _claim_of(finding, pair, kernel, norm, spread, gap)
    if claim is None:
        finding.notes.append("The distance overflows float64. Scale the columns.")
        return
    bracket = Bracket(claim["lower"], claim["upper"])
    finding.witnesses["distance"] = claim
    if finding.verdict == Verdict.UNDECIDED and bracket.lower > 0:
        finding.conclude(Verdict.SEPARABLE, Strength.ROUNDING_BOUNDED)
    status = gap.status
    if finding.verdict == Verdict.SEPARABLE and (status == Status.HULLS_MEET or not bracket.is_within(1e-2)):
        status = settings.limit_reached(0) or Status.STALLED
        cause = "the time ran out" if status == Status.OUT_OF_TIME else "the gap is too thin for float64"
        finding.notes.append(f"The distance is only bracketed: {cause}.")
    elif finding.verdict == Verdict.UNDECIDED and status == Status.HULLS_MEET:
        finding.conclude(Verdict.OVERLAPPING, Strength.TOLERANCE)
        finding.witnesses["tolerance"] = bracket.upper
        finding.notes.append(
            f"An exact solve is out of reach, so this shows only that the hulls are within {bracket.upper:.2g}."
        )
    elif finding.verdict == Verdict.UNDECIDED:
        cause = "Raise max_time" if settings.limit_reached(0) else "Rounding hides the answer; scale the columns"
        finding.notes.append(f"Neither a margin nor a shared point was found. {cause}.")
    finding.gap = gap._replace(bracket=bracket, status=status)


def _claim_of(
    finding: Finding, pair: HullPair, kernel: Kernel, norm: Norm, spread: Floats | None, gap: Gap
) -> dict[str, Any] | None:
    """Return the distance claim, with bounds that hold for a checker that counts the unused columns too."""
    columns = finding.columns
    if not isinstance(kernel, Linear):
        pair = replace(pair, X=columns.widened(pair.X))
    claim = distance_claim(finding.rows, pair, kernel, norm, spread, gap.coefficients, gap.w)
    if claim and isinstance(kernel, Linear) and columns.kept is not None:
        claim |= Bracket(claim["lower"], claim["upper"]).for_width(columns.width)._asdict()
    return claim
