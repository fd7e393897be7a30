"""Does a logistic regression have a finite maximum-likelihood fit, and if not, which coefficients run away?"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hullgap.arrays import Mask, dense
from hullgap.errors import InputError
from hullgap.kernels import Linear
from hullgap.native.threads import single_threaded_blas
from hullgap.proofs.logistic_claim import MAX_COEFFICIENTS, Comparisons, LogisticClaim, Separation, column_name
from hullgap.proofs.responses import Responses
from hullgap.proofs.witnesses import Balance, ExactPlane, RationalWeights
from hullgap.separability.decision import decide, separate_weakly
from hullgap.separability.design import Design, Interactions
from hullgap.separability.logistic_report import LogisticReport
from hullgap.separability.question import Question
from hullgap.separability.reasons import TwoClasses, count_text, why_separable, why_touching
from hullgap.separability.responses import Meaning, posed_labels
from hullgap.solvers.geometric.cones import ExactCone, Guess, is_small
from hullgap.solvers.settings import Settings
from hullgap.text import some

_REASON_SECONDS = 2.0
_MAX_REASONS = 8


def report_on_logistic(
    question: Question, interactions: Interactions, meaning: Meaning, settings: Settings
) -> LogisticReport:
    """Return the report on the question's design, with those interactions and a reference for each factor."""
    responses, record, label_notes = posed_labels(question, meaning)
    rows, codes, _, classes = responses
    levels, design = (question.design.completed(interactions, reference_rows) for reference_rows in (None, rows))
    question = replace(question, design=design)
    shape = int(np.count_nonzero(question.weights)), design.X.shape[1]
    if not Comparisons.are_affordable((len(rows), shape[1]), len(classes)):
        raise InputError(
            f"{shape[0]:,} rows of {shape[1]:,} columns in {len(classes):,} classes are past the limit for a logistic "
            f"check, which has up to {MAX_COEFFICIENTS:,} coefficients. Choose fewer columns, or use check."
        )
    with single_threaded_blas():
        comparisons = Comparisons(design.X[rows], codes, design.numbers)
        claim = _claim_of_separation(comparisons, settings)
        separation = claim.separation(comparisons)
        limits: dict[int, float | None] = {}
        if separation != Separation.UNDECIDED:
            claim, limits = _with_signs(claim, comparisons, settings)
        won = claim.won(comparisons)[: comparisons.count]
        reasons = _reasons(question.label, levels, responses, comparisons, won, settings.within(_REASON_SECONDS))

    infinite = {comparisons.name_of(place, classes, design.names): limit for place, limit in limits.items()}
    notes = [*question.notes, *label_notes]
    if separation == Separation.UNDECIDED:
        cure = "Raise max_time" if settings.limit_reached(0) else "There are too many coefficients for exact arithmetic"
        notes.append(f"{'Which coefficients are infinite' if won.any() else 'The question'} is undecided. {cure}.")
    if unsigned := [name for name, limit in infinite.items() if limit is None]:
        notes.append(
            f"The signs of {some(unsigned, _MAX_REASONS)} are past the limit of size or time, and given as NaN."
        )
    proof = question.proof(Linear(), None, [claim.to_json(comparisons, separation)])
    proof.update(record)
    return LogisticReport(
        finite=False if won.any() else True if separation == Separation.NONE else None,
        separation=str(separation),
        infinite={name: math.nan if limit is None else limit for name, limit in infinite.items()},
        classes=classes,
        separated_rows=np.unique(rows[comparisons.rows[won]]).tolist(),
        aliased=[column_name(column, design.names) for column in comparisons.aliased],
        reasons=reasons,
        notes=notes,
        proof=proof,
        shape=shape,
    )


def _claim_of_separation(comparisons: Comparisons, settings: Settings) -> LogisticClaim:
    """Return a direction that wins as many comparisons as any, and the balance of the others."""
    coordinates, count = comparisons.coordinates, comparisons.count
    rows = np.r_[:count, count + 1]  # the comparisons against the origin
    if plane := decide(coordinates.on_rows(rows), comparisons.positive[rows], settings).plane:
        weights = plane.weights[:-1] if isinstance(plane, ExactPlane) else _whole(plane.weights[:-1] / plane.spread)
        direction = ExactPlane(np.append(weights, 0))
        if direction.margins(coordinates, comparisons.positive)[:count].min() > 0:
            return LogisticClaim(direction)
    found = separate_weakly(coordinates, comparisons.positive, settings)
    return LogisticClaim(found.plane, found.balance_of_rest)


def _whole(weights: Any) -> Any:
    """Return whole numbers in the ratios of these doubles."""
    ratios = [weight.as_integer_ratio() for weight in np.nan_to_num(weights).tolist()]
    common = max(bottom for _, bottom in ratios)
    return np.array([top * (common // bottom) for top, bottom in ratios], object)


def _with_signs(
    claim: LogisticClaim, comparisons: Comparisons, settings: Settings
) -> tuple[LogisticClaim, dict[int, float | None]]:
    """Return the claim with a witness for each infinite coefficient's sign, while there is time; and their limits."""
    limits, coordinates = claim.limits(comparisons), comparisons.coordinates
    if claim.direction is None or not is_small(comparisons.count, coordinates.width):
        return claim, limits
    peaks = np.abs(coordinates.X).max(axis=0)
    guess = Guess(coordinates.X / np.where(peaks > 0, peaks, 1.0), comparisons.positive)
    others: list[ExactPlane] = []
    bounds: list[RationalWeights] = []
    for place in [place for place, limit in limits.items() if limit is None]:
        sign = 1 if claim.direction.weights[place] > 0 else -1
        if any(other.weights[place] * sign < 0 for other in others):
            continue
        target = sign * (np.arange(coordinates.width + 1) == place)
        support, _ = guess.solve(False, settings, target.astype(np.float64))
        answer = ExactCone(coordinates, comparisons.positive, False, target.astype(object)).solve(support, settings)
        if isinstance(answer, Balance):
            bounds.append(answer)
        elif isinstance(answer, ExactPlane):
            others.append(answer)
    claim = replace(claim, other_directions=others, bounds=bounds)
    return claim, claim.limits(comparisons)


def _reasons(
    label: str, levels: Design, responses: Responses, comparisons: Comparisons, won: Mask, settings: Settings
) -> list[str]:
    """Return the levels and thresholds that cause the separation."""
    if not won.any():
        return []
    rows, codes, weights, names = responses
    X, every = dense(levels.X[rows]), np.arange(levels.X.shape[1])
    if len(names) == 2:
        sides = TwoClasses(levels, X, every, codes == 0, weights, (f"{label}={names[0]}", f"{label}={names[1]}"))
        return why_separable(sides, np.ones(len(every)), settings)[1] if won.all() else why_touching(sides, won, every)

    reasons = []
    is_tied = np.zeros((len(names), len(names)), bool)
    is_tied[codes[comparisons.rows[~won]], comparisons.rivals[~won]] = True
    is_apart = ~(is_tied | is_tied.T | np.eye(len(names), dtype=bool))
    for own in np.argsort(-is_apart.sum(axis=1), kind="stable"):
        if others := [names[other] for other in np.flatnonzero(is_apart[own])]:
            reasons.append(f"{label}={names[own]} stands apart from {some(others, _MAX_REASONS)}")
            is_apart[:, own] = False
    for column in [column for term in levels.terms or () if term.is_factor for column in term.columns]:
        has_level = X[:, column] == 1
        lacking = np.setdiff1d(np.arange(len(names)), codes[has_level])
        if has_level.any() and len(lacking):
            count = count_text(weights[has_level], not (weights == 1).all())
            lacked = some([names[place] for place in lacking], _MAX_REASONS, " or ")
            reasons.append(f"{levels.name_of(column)} has {count}, and none with {label}={lacked}")
    return reasons[:_MAX_REASONS]
