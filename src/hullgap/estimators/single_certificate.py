"""A proof that a regression or a one-class model is nearly optimal for its data."""

import math
from typing import Any

import numpy as np

from hullgap.arrays import Floats, as_points, as_targets, as_weights, dense
from hullgap.errors import InputError
from hullgap.estimators.certificate import GAP_MARGIN, NOT_THE_DATA, coef_of, within_caps
from hullgap.models.bare_planes import require_support
from hullgap.models.model import Model
from hullgap.proofs.brackets import CLAIM_CAUTION
from hullgap.proofs.kernel_sums import require_provable
from hullgap.proofs.machine_claim import NU_SVR, ONE_CLASS, SVR, MachineClaim, MachineWitness, Sample
from hullgap.proofs.proof import MACHINE_FORMAT, Proof, machine_fingerprint, new_proof
from hullgap.proofs.wide import columns_that_matter


def tube_certificate(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Proof:
    """Return the proof for a regressor. That of a hard tube is for the finite C at which it was found."""
    estimator._fitted_model()
    numbers = {"C": float(estimator._unit_caps[0]), "epsilon": float(estimator._half_width)}
    if estimator.nu:
        numbers["nu"] = float(estimator.nu)
    return _certificate(estimator, NU_SVR if estimator.nu else SVR, numbers, X, as_targets(y).ravel(), sample_weight)


def one_class_certificate(estimator: Any, X: Any, sample_weight: Any) -> Proof:
    """Return the proof for a one-class model."""
    return _certificate(estimator, ONE_CLASS, {"nu": float(estimator.nu)}, X, None, sample_weight)


def _certificate(
    estimator: Any, kind: str, numbers: dict[str, float], X: Any, targets: Floats | None, sample_weight: Any
) -> Proof:
    model: Model = estimator._fitted_model()
    require_support(model, "A certificate")
    kernel = require_provable(model.space)
    X = as_points(X, "X")
    if np.isnan(estimator._unit_caps).any():
        raise InputError("A LIBSVM file records neither C nor the training rows' order. Fit the model again.")
    if X.shape != estimator.shape_fit_ or dense(abs(X[model.support] - model.vectors).sum()):
        raise InputError(NOT_THE_DATA.format("their shape or a support vector differs"))
    data = machine_fingerprint(X, targets)
    sample_weight = as_weights(sample_weight, X.shape[0], "sample_weight")
    coefficients = np.zeros(X.shape[0])
    coefficients[model.support] = model.dual_coef[0]
    coefficients = np.copysign(within_caps(np.abs(coefficients), numbers.get("C", 1.0) * sample_weight), coefficients)

    columns = columns_that_matter(kernel, X)
    sample = Sample.of(kernel, columns.narrowed(X), targets, sample_weight)
    intercept = float(model.intercept[0])
    witness = MachineWitness(kind, numbers, coefficients[sample.rows], intercept, coef_of(model, 0, columns))
    with np.errstate(all="ignore"):
        lower, upper = bracket = witness.bracket(sample, CLAIM_CAUTION)
    if not math.isfinite(upper - lower):
        raise InputError("The objective overflows float64, so it cannot be bounded. Scale the columns, or lower C.")
    gap = (upper - lower) / (max(abs(lower), abs(upper)) or 1.0) * GAP_MARGIN
    proof = new_proof(data, kernel, columns, [MachineClaim(witness, bracket, gap).to_json(sample.rows)])
    proof["hullgap_proof"] = MACHINE_FORMAT
    if (sample_weight != 1).any():
        proof["weights"] = sample_weight.tolist()
    return proof
