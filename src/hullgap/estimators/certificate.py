"""A proof that a fitted model is nearly optimal for its data."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, as_points, as_weights, dense
from hullgap.errors import InputError
from hullgap.estimators.pairs import pairs_of
from hullgap.estimators.posing import Margin
from hullgap.estimators.scorer import Scorer
from hullgap.geometry.norms import Norm
from hullgap.kernels import Linear
from hullgap.proofs.bounds import DistanceBounds, ObjectiveBounds
from hullgap.proofs.brackets import CLAIM_CAUTION, NO_CAP, Bracket, HullPair
from hullgap.proofs.claims import Claim, MarginClaim, ObjectiveClaim
from hullgap.proofs.kernel_sums import require_definite
from hullgap.proofs.objective import Objective
from hullgap.proofs.proof import Proof, claim_to_json, encoded_labels, fingerprint, new_proof
from hullgap.proofs.subject import Subject
from hullgap.proofs.wide import columns_that_matter

_GAP_MARGIN = 1 + 1e-12  # covers the rounding of a relative gap
_NOT_THE_DATA = "These are not the model's training data ({}). Pass the X, y and sample_weight that it was fitted on."


def certificate(model: Any, X: Any, y: Any, sample_weight: Any) -> Proof:
    scorer: Scorer = model._fitted()
    kernel, X = require_definite(scorer.space), as_points(X, "X")
    classes, codes = encoded_labels(y, X.shape[0])
    names = encoded_labels(model.classes_, len(model.classes_))[0]
    if X.shape != model.shape_fit_ or not set(names) <= set(classes):
        raise InputError(_NOT_THE_DATA.format("their shape or their classes differ"))
    places = np.array([classes.index(name) for name in names])
    if (
        dense(abs(X[scorer.support] - scorer.vectors).sum())
        or (codes[scorer.support] != np.repeat(places, scorer.lengths)).any()
    ):
        raise InputError(_NOT_THE_DATA.format("a support vector differs"))
    factors = np.zeros(len(classes))
    factors[places] = model.class_weight_
    weights = as_weights(sample_weight, len(codes), "sample_weight") * factors[codes]

    claims, margin, norm = [], model._margin(), Norm(getattr(model, "norm", 2))
    columns = columns_that_matter(kernel, X)
    points = columns.narrowed(X)
    for index, (first, second) in enumerate(places[pairs_of(len(names)).sides]):
        rows = np.flatnonzero(((codes == first) | (codes == second)) & (weights > 0))
        multipliers = np.zeros(len(codes))
        multipliers[scorer.support] = np.abs(dense(scorer.pair_weights[[index]])[0])
        w = None
        if isinstance(kernel, Linear) and scorer.weights is not None:
            w = dense(columns.narrowed(sp.csr_array(scorer.weights[[index]])))[0]
        subject = Subject(kernel, points[rows], codes[rows] == first, rows, weights[rows])
        claim: Claim
        if margin.nu is None and math.isfinite(margin.C):
            claim = _objective_claim(subject, multipliers[rows], w, margin.C, float(scorer.intercept[index]))
        else:
            claim = _margin_claim(subject, multipliers[rows], w, _nu_of(margin, index), norm)
        claims.append(claim_to_json((classes[first], classes[second]), claim, rows))
    proof = new_proof(fingerprint(X, classes, codes), kernel, columns, claims)
    return proof if (weights == 1).all() else Proof(proof, weights=weights.tolist())


def _nu_of(margin: Margin, index: int) -> float:
    return 0.0 if margin.nu is None else float(margin.nu if np.ndim(margin.nu) == 0 else np.asarray(margin.nu)[index])


def _within(multipliers: Floats, caps: Floats) -> Floats:
    if (multipliers > caps * (1 + 1e-8)).any():
        raise InputError(_NOT_THE_DATA.format("the weights differ, or the model's parameters were changed"))
    return np.minimum(multipliers, caps)


def _relative_gap(bracket: Bracket) -> float:
    return float((bracket.upper - bracket.lower) / bracket.upper * _GAP_MARGIN)


def _objective_claim(
    subject: Subject, multipliers: Floats, w: Floats | None, C: float, intercept: float
) -> ObjectiveClaim:
    caps = C * subject.weights
    multipliers = _within(multipliers, caps)
    objective = Objective(subject.kernel, subject.X, subject.positive, caps, multipliers, w, intercept)
    scale = objective.best_scale(CLAIM_CAUTION)
    bracket = objective.bracket(scale, CLAIM_CAUTION)
    if not math.isfinite(bracket.upper):
        raise InputError("The objective overflows float64, so it cannot be bounded. Scale the columns, or lower C.")
    return ObjectiveClaim(ObjectiveBounds(bracket, float(C), multipliers, intercept, scale, w), _relative_gap(bracket))


def _margin_claim(subject: Subject, multipliers: Floats, w: Floats | None, nu: float, norm: Norm) -> MarginClaim:
    weights = subject.weights
    positive = subject.positive
    pair = HullPair.full(subject.X, positive)
    mu = None
    if nu:
        lighter_class = min(weights[positive].sum(), weights[~positive].sum())
        mu = float(max(2 / (nu * weights.sum()), 1 / lighter_class))
        pair = HullPair(subject.X, positive, np.minimum(weights * mu, NO_CAP))
    coefficients = multipliers / np.where(positive, multipliers[positive].sum(), multipliers[~positive].sum())
    distance = DistanceBounds.shown_by(pair, subject.kernel, norm, _within(coefficients, pair.caps), w)
    if distance is None:
        raise InputError("The distance overflows float64, so it cannot be bounded. Scale the columns.")
    return MarginClaim(distance, _relative_gap(distance.bracket), mu)
