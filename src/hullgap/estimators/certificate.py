"""A proof that a fitted model is nearly optimal for its data."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_points, as_weights, dense
from hullgap.errors import InputError
from hullgap.estimators.pairs import pairs_of
from hullgap.estimators.posing import Margin
from hullgap.estimators.scorer import Scorer
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.brackets import CLAIM_CAUTION, NO_CAP, HullPair
from hullgap.proofs.kernel_sums import require_definite
from hullgap.proofs.objective import Objective
from hullgap.proofs.proof import Proof, distance_claim, encoded_labels, fingerprint, new_proof
from hullgap.proofs.wide import columns_that_matter, widened_claim
from hullgap.results import Strength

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
        problem = kernel, points[rows], codes[rows] == first, rows, weights[rows], multipliers[rows], w
        if margin.nu is None and math.isfinite(margin.C):
            claim = _objective_claim(*problem, margin.C, float(scorer.intercept[index]))
        else:
            claim = _distance_claim(*problem, _nu_of(margin, index), norm)
        bounds = claim.get("objective") or claim["distance"]
        gap = (bounds["upper"] - bounds["lower"]) / bounds["upper"] * (1 + 1e-12)
        claims.append(
            {"classes": [classes[first], classes[second]], "strength": str(Strength.ROUNDING_BOUNDED), "gap": gap}
            | widened_claim(claim, columns)
        )
    proof = new_proof(fingerprint(X, classes, codes), kernel, claims)
    return proof if (weights == 1).all() else Proof(proof, weights=weights.tolist())


def _nu_of(margin: Margin, index: int) -> float:
    return 0.0 if margin.nu is None else float(margin.nu if np.ndim(margin.nu) == 0 else np.asarray(margin.nu)[index])


def _within(multipliers: Floats, caps: Floats) -> Floats:
    if (multipliers > caps * (1 + 1e-8)).any():
        raise InputError(_NOT_THE_DATA.format("the weights differ, or the model's parameters were changed"))
    return np.minimum(multipliers, caps)


def _objective_claim(
    kernel: Kernel,
    X: Matrix,
    positive: Mask,
    rows: Ints,
    weights: Floats,
    multipliers: Floats,
    w: Floats | None,
    C: float,
    intercept: float,
) -> dict[str, Any]:
    multipliers = _within(multipliers, C * weights)
    objective = Objective(kernel, X, positive, C * weights, multipliers, w, intercept)
    scale = objective.best_scale(CLAIM_CAUTION)
    lower, upper = objective.bracket(scale, CLAIM_CAUTION)
    if not math.isfinite(upper):
        raise InputError("The objective overflows float64, so it cannot be bounded. Scale the columns, or lower C.")
    used = np.flatnonzero(multipliers)
    fields = {"lower": lower, "upper": upper, "C": C, "intercept": intercept, "scale": scale}
    witness = {"rows": rows[used].tolist(), "multipliers": multipliers[used].tolist()}
    return {"objective": fields | witness | ({} if w is None else {"w": w.tolist()})}


def _distance_claim(
    kernel: Kernel,
    X: Matrix,
    positive: Mask,
    rows: Ints,
    weights: Floats,
    multipliers: Floats,
    w: Floats | None,
    nu: float,
    norm: Norm,
) -> dict[str, Any]:
    mu = max(2 / (nu * weights.sum()), 1 / min(weights[positive].sum(), weights[~positive].sum())) if nu else math.inf
    pair = HullPair(X, positive, np.minimum(weights * mu, NO_CAP))
    coefficients = multipliers / np.where(positive, multipliers[positive].sum(), multipliers[~positive].sum())
    claim = distance_claim(rows, pair, kernel, norm, None, _within(coefficients, pair.caps), w)
    if claim is None:
        raise InputError("The distance overflows float64, so it cannot be bounded. Scale the columns.")
    return {"distance": claim} | ({"mu": mu} if nu else {})
