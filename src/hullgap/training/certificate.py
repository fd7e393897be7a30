"""A proof that a fitted model is nearly optimal for its data."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, as_points, as_weights, dense
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.geometry.norms import Norm
from hullgap.geometry.reduced import NO_CAP
from hullgap.kernels import Linear
from hullgap.models.bare_planes import require_support
from hullgap.models.fit import Fit
from hullgap.models.model import Model
from hullgap.models.pairs import pairs_of
from hullgap.proofs.bounds import DistanceBounds, ObjectiveBounds
from hullgap.proofs.brackets import CLAIM_CAUTION, Bracket, HullPair
from hullgap.proofs.claims import Claim, MarginClaim, ObjectiveClaim
from hullgap.proofs.kernel_sums import require_provable
from hullgap.proofs.objective import Objective
from hullgap.proofs.proof import Proof, claim_to_json, encoded_labels, fingerprint, new_proof
from hullgap.proofs.subject import Subject
from hullgap.proofs.wide import columns_that_matter

GAP_MARGIN = 1 + 1e-12  # covers the rounding of a relative gap
_CAP_MARGIN = 1 + 1e-8  # covers the rounding of a coefficient that lies at its cap
NOT_THE_DATA = "These are not the model's training data ({}). Pass the X, y and sample_weight that it was fitted on."


def pairs_certificate(fit: Fit, C: float, norm: Norm, X: Any, y: Any, sample_weight: Any) -> Proof:
    """Return a proof with a claim for each pair of a fitted classifier, on the data that it was fitted on.

    ``C`` is used only if the fit has no nu.
    """
    model = fit.kernel_model
    require_support(model, "A certificate")
    kernel = require_provable(model.space)
    X = as_points(X, "X")
    classes, labels = encoded_labels(y, X.shape[0])
    places = _class_places(fit, X, classes, labels)
    class_weight = np.zeros(len(classes))
    class_weight[places] = fit.class_weight
    sample_weight = as_weights(sample_weight, len(labels), "sample_weight") * class_weight[labels]

    nus = np.broadcast_to(0.0 if fit.nu is None else fit.nu, model.machine_count)  # 0 for a hard margin
    columns = columns_that_matter(kernel, X)
    norm = norm._on_columns(columns.kept)
    points = columns.narrowed(X)
    claims = []
    for pair, (first, second) in enumerate(places[pairs_of(len(places)).sides]):
        rows = np.flatnonzero(((labels == first) | (labels == second)) & (sample_weight > 0))
        multipliers = np.zeros(len(labels))
        multipliers[model.support] = np.abs(dense(model.dual_coef_by_machine[[pair]])[0])
        coef = coef_of(model, pair, columns)
        subject = Subject(kernel, points[rows], labels[rows] == first, rows, sample_weight[rows])
        claim: Claim
        if fit.nu is None and math.isfinite(C):
            claim = _objective_claim(subject, multipliers[rows], coef, C, float(model.intercept[pair]))
        else:
            claim = _margin_claim(subject, multipliers[rows], coef, float(nus[pair]), norm)
        claims.append(claim_to_json((classes[first], classes[second]), claim, rows))
    proof = new_proof(fingerprint(X, classes, labels), kernel, columns, claims)
    if (sample_weight == 1).all():
        return proof
    return Proof(proof, weights=sample_weight.tolist())


def _class_places(fit: Fit, X: Matrix, classes: list[Any], labels: Ints) -> Ints:
    """Return the place in ``classes`` of each of the fit's, after checking that it was fitted on these rows."""
    model = fit.kernel_model
    own_classes, _ = encoded_labels(fit.classes, fit.class_count)
    if X.shape != fit.shape_fit or not set(own_classes) <= set(classes):
        raise InputError(NOT_THE_DATA.format("their shape or their classes differ"))
    places = np.array([classes.index(name) for name in own_classes])
    rows_differ = dense(abs(X[model.support] - model.vectors).sum())
    labels_differ = (labels[model.support] != np.repeat(places, model.lengths)).any()
    if rows_differ or labels_differ:
        raise InputError(NOT_THE_DATA.format("a support vector differs"))
    return places


def coef_of(model: Model, pair: int, columns: Columns) -> Floats | None:
    """Return the normal of a linear pair's plane in those columns, or None under another kernel."""
    if not isinstance(model.space, Linear) or model.coef is None:
        return None
    return np.asarray(dense(columns.narrowed(sp.csr_array(model.coef[[pair]])))[0])


def within_caps(multipliers: Floats, caps: Floats) -> Floats:
    """Return the multipliers cut to their caps, which they may pass only by rounding."""
    if (multipliers > caps * _CAP_MARGIN).any():
        raise InputError(NOT_THE_DATA.format("the weights differ, or the model's parameters were changed"))
    return np.minimum(multipliers, caps)


def _relative_gap(bracket: Bracket) -> float:
    """Return the bracket's width relative to its upper end, rounded up."""
    return float((bracket.upper - bracket.lower) / bracket.upper * GAP_MARGIN)


def _objective_claim(
    subject: Subject, multipliers: Floats, coef: Floats | None, C: float, intercept: float
) -> ObjectiveClaim:
    """Return the bounds on the least soft-margin objective that this machine shows."""
    caps = C * subject.weights
    multipliers = within_caps(multipliers, caps)
    objective = Objective(subject.kernel, subject.X, subject.positive, caps, multipliers, coef, intercept)
    scale = objective.best_scale(CLAIM_CAUTION)
    bracket = objective.bracket(scale, CLAIM_CAUTION)
    if not math.isfinite(bracket.upper):
        raise InputError("The objective overflows float64, so it cannot be bounded. Scale the columns, or lower C.")
    return ObjectiveClaim(
        ObjectiveBounds(bracket, float(C), multipliers, intercept, scale, coef), _relative_gap(bracket)
    )


def _margin_claim(subject: Subject, multipliers: Floats, coef: Floats | None, nu: float, norm: Norm) -> MarginClaim:
    """Return the bounds on the distance between the hulls, reduced by ``nu``, that this machine shows."""
    sample_weight = subject.weights
    positive = subject.positive
    pair = HullPair.full(subject.X, positive)
    mu = None
    if nu:
        lighter_class = min(sample_weight[positive].sum(), sample_weight[~positive].sum())
        mu = float(max(2 / (nu * sample_weight.sum()), 1 / lighter_class))
        pair = HullPair(subject.X, positive, np.minimum(sample_weight * mu, NO_CAP))
    coefficients = multipliers / np.where(positive, multipliers[positive].sum(), multipliers[~positive].sum())
    distance = DistanceBounds.shown_by(pair, subject.kernel, norm, within_caps(coefficients, pair.caps), coef)
    if distance is None:
        raise InputError("The distance overflows float64, so it cannot be bounded. Scale the columns.")
    return MarginClaim(distance, _relative_gap(distance.bracket), mu)
