"""The C, nu and mu that give one and the same machine (R5)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import dense
from hullgap.docstrings import documented
from hullgap.errors import OptionError, require_number
from hullgap.estimators.records import fit_of
from hullgap.estimators.svc import SVC, NuSVC
from hullgap.separability.critical import weighted_sets
from hullgap.separability.nearest import checked_space

_TOL = 1e-7  # of the fit
_MU_ROUNDING = 1e-12  # relative amount by which a mu may lie below the least feasible one


@dataclass(frozen=True)
class Equivalents:
    """One machine's parameters. ``mu`` is the cap of `Hull`, and ``distance`` that between the hulls so reduced."""

    C: float
    nu: float
    mu: float
    distance: float


@documented
def equivalent_parameters(
    A: Any, B: Any, *, C: float | None = None, nu: float | None = None, mu: float | None = None, kernel: Any = "linear"
) -> Equivalents:
    """Return ``C``, ``nu`` and ``mu`` from any one of them. The map depends on the data, so this fits a machine.

    Where a whole range gives the same machine, as for the hard margin, one value of it is returned.

    Parameters
    ----------
    A, B
    C : float or None
        As in `SVC`.
    nu : float or None
        As in `NuSVC`.
    mu : float or None
        The most weight that a row may have in a point of its reduced hull.
    kernel : str or Kernel
        One of `hullgap.kernels`; or "linear", "poly" or "rbf", with scikit-learn's default parameters.

    Returns
    -------
    Equivalents
        ``C``, ``nu`` and ``mu``, and the ``distance`` between the hulls that they reduce.

    Examples
    --------
    >>> import hullgap
    >>> same = hullgap.equivalent_parameters([[1], [5], [6]], [[0], [-1], [-2]], mu=0.75)
    >>> round(same.nu, 3), round(same.C, 3)
    (0.444, 0.111)
    """
    if sum(value is not None for value in (C, nu, mu)) != 1:
        raise OptionError("Give exactly one of C, nu and mu.")
    X, positive, sample_weight = weighted_sets(A, B)
    _, space = checked_space(2, kernel, X, sample_weight)
    total_weight = float(sample_weight.sum())
    if mu is not None:
        lighter_class = min(sample_weight[positive].sum(), sample_weight[~positive].sum())
        require_number("mu", mu, least=(1 - _MU_ROUNDING) / lighter_class)
        nu = min(2 / (mu * total_weight), 1.0)
    estimator = NuSVC(nu=nu or 0.0) if C is None else SVC(C=C)
    estimator.set_params(kernel=space, tol=_TOL).fit(X, positive, sample_weight=sample_weight)
    multipliers = np.abs(dense(estimator.dual_coef_)[0])
    mass = float(multipliers.sum() / 2)
    C = float(fit_of(estimator).unit_caps[0])
    if math.isinf(C):  # the least C at which no cap binds
        C = float((multipliers / sample_weight[estimator.support_]).max())
    return Equivalents(C, 2 * mass / (C * total_weight), C / mass, estimator.as_function().norm / mass)
