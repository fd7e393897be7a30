"""The C, nu and mu that give one and the same machine (R5)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import dense
from hullgap.errors import OptionError, require_number
from hullgap.estimators.svc import SVC, NuSVC
from hullgap.separability.critical import weighted_sets
from hullgap.separability.nearest import checked_space


@dataclass(frozen=True)
class Equivalents:
    """``mu`` is the cap of `Hull`, and ``distance`` that between the hulls so reduced."""

    C: float
    nu: float
    mu: float
    distance: float


def equivalent_parameters(
    A: Any, B: Any, *, C: float | None = None, nu: float | None = None, mu: float | None = None, kernel: Any = "linear"
) -> Equivalents:
    """From any one of ``C``, ``nu`` and ``mu``, the other two. The map depends on the data, so this fits a machine.

    Where a whole range gives the same machine, as for the hard margin, one value of it is returned.
    """
    if sum(value is not None for value in (C, nu, mu)) != 1:
        raise OptionError("Give exactly one of C, nu and mu.")
    X, positive, weights = weighted_sets(A, B)
    space, total = checked_space(2, kernel, X, weights)[1], float(weights.sum())
    if mu is not None:
        require_number("mu", mu, least=(1 - 1e-12) / min(weights[positive].sum(), weights[~positive].sum()))
        nu = min(2 / (mu * total), 1.0)
    model = SVC(C=C, kernel=space, tol=1e-7) if C is not None else NuSVC(nu=nu or 0.0, kernel=space, tol=1e-7)
    model.fit(X, positive, sample_weight=weights)
    multipliers = np.abs(dense(model.dual_coef_)[0])
    mass, C = float(multipliers.sum() / 2), float(model._unit_caps[0])
    C = float((multipliers / weights[model.support_]).max()) if math.isinf(C) else C
    return Equivalents(C, 2 * mass / (C * total), C / mass, model.as_function().norm / mass)
