"""A proof that a regression or a one-class model is nearly optimal for its data."""

import math
from typing import Any

import numpy as np

from hullgap.arrays import Floats, as_points, as_targets, as_weights, dense
from hullgap.errors import InputError
from hullgap.models.bare_planes import require_support
from hullgap.models.fit import Fit
from hullgap.proofs.brackets import CLAIM_CAUTION
from hullgap.proofs.kernel_sums import require_provable
from hullgap.proofs.machine_claim import NU_SVR, ONE_CLASS, SVR, MachineClaim, MachineWitness, WeightedRows
from hullgap.proofs.proof import Proof, machine_fingerprint, new_proof
from hullgap.proofs.wide import columns_that_matter
from hullgap.training.certificate import GAP_MARGIN, NOT_THE_DATA, coef_of, within_caps


def tube_certificate(fit: Fit, nu: float, X: Any, y: Any, sample_weight: Any) -> Proof:
    """Return the proof for a regressor, whose ``nu`` is 0 if it has none. A hard tube's is for the C that found it."""
    numbers = {"C": float(fit.unit_caps[0]), "epsilon": float(fit.half_width)}
    if nu:
        numbers["nu"] = float(nu)
    return _certificate(fit, NU_SVR if nu else SVR, numbers, X, as_targets(y).ravel(), sample_weight)


def one_class_certificate(fit: Fit, nu: float, X: Any, sample_weight: Any) -> Proof:
    """Return the proof for a one-class model."""
    return _certificate(fit, ONE_CLASS, {"nu": float(nu)}, X, None, sample_weight)


def _certificate(
    fit: Fit, kind: str, numbers: dict[str, float], X: Any, targets: Floats | None, sample_weight: Any
) -> Proof:
    model = fit.kernel_model
    require_support(model, "A certificate")
    kernel = require_provable(model.space)
    X = as_points(X, "X")
    if fit.is_imported:
        raise InputError("A LIBSVM file records neither C nor the training rows' order. Fit the model again.")
    if X.shape != fit.shape_fit or dense(abs(X[model.support] - model.vectors).sum()):
        raise InputError(NOT_THE_DATA.format("their shape or a support vector differs"))
    data = machine_fingerprint(X, targets)
    sample_weight = as_weights(sample_weight, X.shape[0], "sample_weight")
    coefficients = np.zeros(X.shape[0])
    coefficients[model.support] = model.dual_coef[0]
    coefficients = np.copysign(within_caps(np.abs(coefficients), numbers.get("C", 1.0) * sample_weight), coefficients)

    columns = columns_that_matter(kernel, X)
    sample = WeightedRows.of(kernel, columns.narrowed(X), targets, sample_weight)
    intercept = float(model.intercept[0])
    witness = MachineWitness(kind, numbers, coefficients[sample.rows], intercept, coef_of(model, 0, columns))
    with np.errstate(all="ignore"):
        lower, upper = bracket = witness.bracket(sample, CLAIM_CAUTION)
    if not math.isfinite(upper - lower):
        raise InputError("The objective overflows float64, so it cannot be bounded. Scale the columns, or lower C.")
    gap = (upper - lower) / (max(abs(lower), abs(upper)) or 1.0) * GAP_MARGIN
    proof = new_proof(data, kernel, columns, [MachineClaim(witness, bracket, gap).to_json(sample.rows)])
    if (sample_weight != 1).any():
        proof["weights"] = sample_weight.tolist()
    return proof
