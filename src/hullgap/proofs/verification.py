"""`verify`: tie a proof to its data, check each claim by the theorem of its type, and state what was shown."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, as_points, as_targets
from hullgap.errors import InputError
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.naming import kernel_from_json, kernel_to_json
from hullgap.kernels.stated import StatedSeries
from hullgap.proofs.bounds import DistanceBounds
from hullgap.proofs.brackets import HullPair
from hullgap.proofs.claims import Claim, VerdictClaim, claim_from_json
from hullgap.proofs.kernel_sums import require_definite
from hullgap.proofs.logistic_claim import checked_words
from hullgap.proofs.machine_claim import ONE_CLASS, MachineClaim, WeightedRows, machine_kind
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.proof import (
    DESIGN_FORMAT,
    FIRST_FORMAT,
    MACHINE_FORMAT,
    NEWEST_FORMAT,
    WIDE_FORMAT,
    encoded_labels,
    fingerprint,
    is_logistic,
    machine_fingerprint,
)
from hullgap.proofs.reading import Refuted, numbers, require, require_keys
from hullgap.proofs.responses import Responses
from hullgap.proofs.scope import coverage, shared_metric, weight_notes
from hullgap.proofs.statement import ProvedPair, Verification, pair_name
from hullgap.proofs.subject import Subject
from hullgap.proofs.wide import in_listed_columns
from hullgap.results import Strength
from hullgap.text import some

MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_SHOWN = 20  # weights
_NEAR_OVERFLOW = 1e280  # for a kernel's values
_AS_DECIMALS = "Each value is taken as a decimal: the shortest that gives its double, as a text file has it."
_AS_SHARES = (
    "Each label is taken as a share of successes, which are class 1. The claim holds for any numbers of trials."
)
_ONLY_THE_SERIES = "The proof holds no function, so it does not show that the series is that of your kernel."
_UNKNOWN_MACHINE = "its claim is about no known kind of machine"
_DIFFERENCES = {
    "rows": "{} rows, not {}",
    "columns": "{} columns, not {}",
    "values_sha256": "a value differs, or the order of the rows",
    "labels_sha256": "a label differs",
}


def verify_rows(proof: Mapping[str, Any], X: Any, y: Any, names: Sequence[Any] | None = None) -> Verification:
    """Return whether the proof holds for these very rows, whose columns may have names."""
    if not isinstance(proof, Mapping):
        raise InputError(
            f"proof must be a proof, such as report.proof or hullgap.load(path), not {type(proof).__name__}."
        )
    X = as_points(X, "X")
    kind = machine_kind(proof)
    if y is None and kind != ONE_CLASS:
        raise InputError("Pass y as well: the labels or the targets that the proof is about.")
    if kind is None:
        verified = partial(_verified, proof, X, *encoded_labels(y, X.shape[0]), names)
    else:
        targets = None if kind == ONE_CLASS else as_targets(y).ravel()
        verified = partial(_verified_machine, proof, X, targets, machine_fingerprint(X, targets))
    try:
        with np.errstate(all="ignore"):
            return verified()
    except Refuted as refutation:
        return Verification(False, str(refutation))
    except MALFORMED as error:
        return Verification(False, f"it is damaged ({type(error).__name__}: {error!s:.200})")


def _verified(
    proof: Mapping[str, Any], X: Matrix, classes: list[Any], codes: Ints, columns: Sequence[Any] | None
) -> Verification:
    _check_outline(proof)
    shape = X.shape
    kernel, X, weights = _setting_of(proof, X, fingerprint(X, classes, codes))
    reading = Numbers(proof.get("numbers", Numbers.BINARY))
    require(reading == Numbers.BINARY or isinstance(kernel, Linear), "only a linear claim can be about decimals")
    setting_notes = weight_notes(weights) + ([_AS_DECIMALS] if reading == Numbers.DECIMAL else [])
    if isinstance(kernel, StatedSeries):
        require(proof["hullgap_proof"] >= NEWEST_FORMAT, "its format has no stated series")
        kernel, X = kernel.on_rows(X)
        setting_notes += [kernel.assumption, _ONLY_THE_SERIES]
    if "preparation" in proof:
        setting_notes.append(
            "The claims are about X as given. Only hullgap verify checks how that was made from a file."
        )
    if is_logistic(proof):
        is_plain = isinstance(kernel, Linear) and len(proof["claims"]) == 1 and "columns_in_use" not in proof
        require(is_plain and proof["hullgap_proof"] >= DESIGN_FORMAT, "a claim about a logistic fit stands alone")
        responses = _responses_of(proof, classes, codes, weights)
        strength, words = checked_words(proof["claims"][0], X, responses, reading, columns)
        if "shares" in proof:
            setting_notes.append(_AS_SHARES)
        proved = ProvedPair((), int(np.count_nonzero(weights)), None, strength, None, None, None, None)
        return Verification(True, "", words, [proved], 1, shape, kernel, None, "none", setting_notes)

    claims: list[Claim] = []
    pairs = []
    lines = []
    for fields in proof["claims"]:
        names, subject = _subject_of(fields["classes"], kernel, X, classes, codes, weights)
        try:
            subject = replace(subject, numbers=reading)
            claim = claim_from_json(fields, subject)
            if isinstance(claim, VerdictClaim):
                require("weights" not in proof or proof["hullgap_proof"] >= DESIGN_FORMAT, "a verdict takes no weights")
            else:
                require(reading == Numbers.BINARY, "a certificate is about doubles")
            if isinstance(kernel, StatedSeries):
                _require_only_a_verdict(claim, kernel)
            shown = claim.check(subject)
        except Refuted as refutation:
            raise Refuted(f"{pair_name(names)}: {refutation}") from None
        claims.append(claim)
        figures = shown.verdict, shown.strength, shown.lower, shown.upper, shown.C, shown.mu
        pairs.append(ProvedPair(names, len(subject.rows), *figures))
        lines.append(f"{pair_name(names)}: {shown.words}")

    require(len(set(map(type, claims))) == 1, "its claims are of different types")
    require(len({pair.C for pair in pairs}) == 1, "its claims have different values of C")
    if all(map(_is_blank, claims)):
        require(isinstance(kernel, StatedSeries) or _overflows(kernel, X, codes), "it claims nothing")
    distances = [getattr(claim, "distance", None) for claim in claims]
    norm, scale = shared_metric(
        [distance for distance in distances if distance is not None], X if weights.all() else X[weights > 0]
    )
    has_tolerance = any(pair.strength == Strength.TOLERANCE for pair in pairs)
    require(not has_tolerance or scale != "custom", "its tolerance is in a scale of its own choosing")
    total, notes = coverage(pairs, classes)
    notes += setting_notes
    if norm is not None and norm.weights is not None:
        require(proof["hullgap_proof"] >= DESIGN_FORMAT, "its format has no weighted norms")
        notes.append(f"The norm multiplies the columns by: {some([f'{each:.6g}' for each in norm.weights], _SHOWN)}.")
    return Verification(True, "", lines, pairs, total, shape, kernel, None if norm is None else norm.p, scale, notes)


def _require_only_a_verdict(claim: Claim, kernel: StatedSeries) -> None:
    require(isinstance(claim, VerdictClaim) and claim.distance is None, "a stated series bounds no distance")
    require(not (kernel.merges_points and getattr(claim, "least_degree", None)), "an even series shows no least degree")


def _responses_of(proof: Mapping[str, Any], classes: list[Any], codes: Ints, weights: Floats) -> Responses:
    if "shares" in proof:
        require(proof["shares"] is True and "class_order" not in proof, "its record of the shares is unknown")
        return Responses.of_shares(classes, codes, weights)
    require(isinstance(proof.get("class_order", []), list), "its order is not one of the classes")
    return Responses.of_classes(classes, codes, weights, proof.get("class_order"))


def _verified_machine(
    proof: Mapping[str, Any], X: Matrix, targets: Floats | None, actual: dict[str, Any]
) -> Verification:
    needed = "hullgap_proof data kernel claims"
    require_keys(proof, f"a proof of format {proof['hullgap_proof']}", needed, "weights columns_in_use")
    require(len(proof["claims"]) == 1, "it has several claims about one machine")
    shape = X.shape
    kernel, X, weights = _setting_of(proof, X, actual)
    require(not isinstance(kernel, StatedSeries), "a stated series bounds no objective")
    sample = WeightedRows.of(kernel, X, targets, weights)
    shown = MachineClaim.from_json(proof["claims"][0], sample).check(sample)
    proved = ProvedPair((), len(sample.rows), None, shown.strength, shown.lower, shown.upper, shown.C, None)
    return Verification(True, "", [shown.words], [proved], 1, shape, kernel, None, "none", weight_notes(weights))


def _setting_of(proof: Mapping[str, Any], X: Matrix, actual: dict[str, Any]) -> tuple[Kernel, Matrix, Floats]:
    """Return the kernel, the columns in use and the rows' weights, if the proof has the data's fingerprint."""
    _check_data(proof["data"], actual)
    kernel = _kernel_of(proof["kernel"], X)
    if "columns_in_use" in proof:
        X = in_listed_columns(proof["columns_in_use"], kernel, X)
    weights = numbers(proof["weights"], X.shape[0]) if "weights" in proof else np.ones(X.shape[0])
    require(weights.min() >= 0, "it has a negative weight")
    return kernel, X, weights


def _check_outline(proof: Mapping[str, Any]) -> None:
    version = proof["hullgap_proof"]
    require(version != MACHINE_FORMAT, _UNKNOWN_MACHINE)
    require(
        type(version) is int and version in (FIRST_FORMAT, WIDE_FORMAT, DESIGN_FORMAT, NEWEST_FORMAT),
        f"it has proof format {version!r:.20}, and this hullgap reads up to {NEWEST_FORMAT}; upgrade hullgap",
    )
    needed = "hullgap_proof data kernel claims"
    if version == WIDE_FORMAT:
        needed += " columns_in_use"
    optional = "weights preparation"
    if version >= DESIGN_FORMAT:
        optional += " numbers columns_in_use"
    if version >= NEWEST_FORMAT and is_logistic(proof):
        optional += " shares class_order"
    require_keys(proof, f"a proof of format {version}", needed, optional)
    require(isinstance(proof["claims"], list) and proof["claims"], "it has no claim")
    require(not any(isinstance(claim, Mapping) and "machine" in claim for claim in proof["claims"]), _UNKNOWN_MACHINE)


def _check_data(recorded: Any, actual: dict[str, Any]) -> None:
    require_keys(recorded, "its record of the data", " ".join(_DIFFERENCES))
    for key, difference in _DIFFERENCES.items():
        words = difference.format(recorded[key], actual[key])
        require(recorded[key] == actual[key], f"it is about other data ({words})")


def _kernel_of(fields: Any, X: Matrix) -> Kernel:
    if fields["name"] == StatedSeries._name:
        require_keys(fields, "its kernel", "name coefficients radius")
        return StatedSeries.from_json(fields)
    kernel = require_definite(kernel_from_json(fields))
    require_keys(fields, "its kernel", " ".join(kernel_to_json(kernel)))
    kernel._check_domain(X)
    return kernel


def _subject_of(
    named: Any, kernel: Kernel, X: Matrix, classes: list[Any], codes: Ints, weights: Floats
) -> tuple[tuple[Any, Any], Subject]:
    """Return the two named classes as the data spells them, and their rows."""
    require(isinstance(named, list) and len(named) == 2, "a claim does not name two classes")
    first, second = named
    require(first in classes and second in [*classes, None], "a claim names a class that the data lacks")
    require(first != second, "a claim sets a class against itself")
    first = classes[classes.index(first)]
    positive = codes == classes.index(first)
    negative = ~positive
    if second is not None:
        second = classes[classes.index(second)]
        negative = codes == classes.index(second)
    rows = np.flatnonzero((positive | negative) & (weights > 0))
    require(positive[rows].any() and negative[rows].any(), f"{pair_name((first, second))}: a class has no rows")
    points = X if len(rows) == len(codes) else X[rows]
    return (first, second), Subject(kernel, points, positive[rows], rows, weights[rows])


def _is_blank(claim: Claim) -> bool:
    """Return whether a claim that holds is undecided and has no witness."""
    if not isinstance(claim, VerdictClaim):
        return False
    return claim.strength == Strength.NONE and claim.distance is None and claim.least_degree is None


def _overflows(kernel: Kernel, X: Matrix, codes: Ints) -> bool:
    """Return whether float64 can bound no distance here, which is when `check` has no witness to give."""
    if not kernel._largest(X) < _NEAR_OVERFLOW:
        return True
    pair = HullPair.full(X, codes == 0)
    coefficients = np.zeros(len(codes))
    coefficients[[side.argmax() for side in pair.sides]] = 1.0
    return DistanceBounds.shown_by(pair, kernel, Norm(2), coefficients, None) is None
