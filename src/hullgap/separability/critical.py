"""The critical nu, at and below which the reduced hulls meet (R4)."""

import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_points, as_weights
from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.geometry import Hull, Hyperplane
from hullgap.kernels import Kernel
from hullgap.matrices.formula import LinearMatrix
from hullgap.matrices.merging import Merged
from hullgap.native.threads import single_threaded_blas
from hullgap.proofs.coordinates import Coordinates, degrees_of
from hullgap.proofs.theorems import parts_distinct_rows
from hullgap.proofs.wide import columns_that_matter
from hullgap.results import Status
from hullgap.separability.decision import decide, unit_frame
from hullgap.separability.deferred import Deferring
from hullgap.separability.distance import settings_for
from hullgap.separability.nearest import checked_space, conflict_groups, joined, largest_nu
from hullgap.separability.simplex import bounds_agree, least_hinge_by_simplex
from hullgap.solvers.dual.direct import IN_FEATURES
from hullgap.solvers.dual.formulations import Sides, SoftMargin
from hullgap.solvers.dual.interior.in_features import solve_in_features
from hullgap.solvers.settings import Settings

_AS_GOOD_AS_INFINITE = (1e10, 1e14, 1e18)  # values of C at which the norm's share of the objective is looked at
_NEGLIGIBLE_NORM = 1e-10  # that share
_TOL = 1e-8
_MAX_GAP = 10 * _TOL
_TRUSTED_SPREAD = 1e6  # of the weights; past it the interior path can lose the light rows, so its answer is checked


@dataclass(frozen=True, eq=False)
class CriticalNu(Deferring):
    """A nu gives a margin exactly when ``value < nu <= largest``; ``mu`` is the cap that goes with ``value``.

    The witnesses: ``coefficients`` on A and on B, within that cap, that give one point to within rounding;
    and, for the linear kernel, a ``plane`` whose mean hinge loss is ``value``. Separable sets have the
    value 0, no coefficients, and a separating plane.
    """

    value: float
    largest: float
    mu: float
    status: Status
    coefficients: tuple[Floats, Floats] | None = field(repr=False)
    plane: Hyperplane | None = field(repr=False)

    def __float__(self) -> float:
        return self.value


def weighted_sets(A: Any, B: Any) -> tuple[Matrix, Mask, Floats]:
    """Return the rows of two sets of points, each an array or a full `Hull`; which are A's; and their weights."""
    parts = []
    for name, points in (("A", A), ("B", B)):
        if isinstance(points, Hull) and points.mu is None:
            parts.append((points.points, points.sample_weight))
        elif hasattr(points, "support_point"):
            raise InputError(f"{name} must be rows of points, or a Hull without mu.")
        else:
            rows = as_points(points, name)
            parts.append((rows, as_weights(None, rows.shape[0], name)))
    return *joined(parts[0][0], parts[1][0]), np.r_[parts[0][1], parts[1][1]]


@documented
def critical_nu(A: Any, B: Any, *, kernel: Any = "linear", max_time: float | None = None) -> CriticalNu:
    """The nu at and below which the reduced hulls of two sets meet. It depends on no norm and no units.

    For weights, pass ``Hull(A, sample_weight=w)``. A search that stalls or runs out of time warns.

    Parameters
    ----------
    A, B
    kernel : str or Kernel
        One of `hullgap.kernels`; or "linear", "poly" or "rbf", with scikit-learn's default parameters.
    max_time

    Returns
    -------
    CriticalNu
        A nu gives a margin exactly if it is above ``value`` and at most ``largest``. ``mu`` is the cap that goes with
        the value, ``coefficients`` and ``plane`` are its witnesses, and ``status`` says how the search ended.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> round(hullgap.critical_nu(X[y == 1], X[y == 2]).value, 3)
    0.056
    """
    X, positive, weights = weighted_sets(A, B)
    kept = weights > 0
    _, space = checked_space(2, kernel, X[kept], weights[kept])
    columns = columns_that_matter(space, X)
    result = find_critical_nu(columns.narrowed(X)[kept], positive[kept], weights[kept], space, settings_for(max_time))
    if result is None:
        raise InputError(f"The critical nu under {space!r} is out of reach: it has no, or too many, explicit features.")
    if result.status != Status.OPTIMAL:
        warnings.warn(
            f"The search for the critical nu ended {result.status}, so {result.value:.6g} is only an estimate. "
            "Allow more time, or bring the weights closer together.",
            ConvergenceWarning,
            stacklevel=2,
        )
    if result.coefficients is not None:
        coefficients = np.zeros(len(kept))
        coefficients[kept] = np.concatenate(result.coefficients)
        result = replace(result, coefficients=(coefficients[positive], coefficients[~positive]))
    return result._widened(columns, "plane")


def find_critical_nu(
    X: Matrix, positive: Mask, weights: Floats, kernel: Kernel, settings: Settings, known_to_meet: bool = False
) -> CriticalNu | None:
    """Return the critical nu of rows that all have weight, or None if the kernel's features are out of reach."""
    degrees = degrees_of(kernel)
    plane = None
    status = Status.OPTIMAL
    if degrees == () or parts_distinct_rows(kernel, X, positive):
        groups = [np.arange(len(weights))] if degrees == () else conflict_groups(X, positive.astype(np.int64))
        multipliers = _balanced_within(groups, positive, weights)
    elif degrees is None or not (coordinates := Coordinates(X, degrees)).is_affordable:
        return None
    elif not known_to_meet and (separator := decide(coordinates, positive, settings).plane):
        multipliers = np.zeros(len(weights))
        plane = separator.rounded() if coordinates.is_linear else None
    else:
        centre, spread = unit_frame(coordinates)
        multipliers, plane, status = least_hinge(coordinates.floats(centre, spread), positive, weights, settings)
        plane = np.r_[plane[:-1] / spread, plane[-1] - plane[:-1] / spread @ centre] if coordinates.is_linear else None
    mass, largest = multipliers.sum() / 2, largest_nu(positive, weights)
    both = (multipliers[positive] / mass, multipliers[~positive] / mass) if mass else None
    boundary = Hyperplane(plane[:-1], -plane[-1]) if plane is not None and plane[:-1].any() else None
    value = min(float(2 * mass / weights.sum()), largest)
    return CriticalNu(value, largest, float(1 / mass) if mass else math.inf, status, both, boundary)


def _balanced_within(groups: list[Ints], positive: Mask, weights: Floats) -> Floats:
    """Return the largest multipliers that give both classes the same mass in each group of rows with one image."""
    multipliers = np.zeros(len(weights))
    for group in groups:
        sides = group[positive[group]], group[~positive[group]]
        mass = min(weights[side].sum() for side in sides)
        for side in sides:
            multipliers[side] = weights[side] / weights[side].sum() * mass
    return multipliers


def least_hinge(features: Matrix, positive: Mask, weights: Floats, settings: Settings) -> tuple[Floats, Floats, Status]:
    """Return the multipliers and the plane of least hinge loss: a linear programme, which C-SVC solves at a large C."""
    merged = Merged.of(features, (~positive).astype(np.int64), weights, 2)
    matrix, rows = LinearMatrix(features[merged.rows]), np.arange(len(merged.rows))
    if math.isinf(IN_FEATURES.cost(matrix, len(rows), settings)):
        return least_hinge_by_simplex(features, positive, weights, settings)
    explicit, unit = matrix.features(rows), merged.weights.mean()
    for C in _AS_GOOD_AS_INFINITE:
        caps = C / unit * merged.weights
        problem = SoftMargin().pose(Sides.of_one(merged.lengths), caps)[0]
        with single_threaded_blas():
            solution = solve_in_features(explicit, problem, replace(settings, tol=_TOL))
        assert solution.coef is not None
        is_linear = solution.coef @ solution.coef <= _NEGLIGIBLE_NORM * np.abs(solution.dual).sum()
        if is_linear or settings.limit_reached(0):
            break
    multipliers = np.zeros(len(weights))
    used, shared = merged.share_out(np.abs(solution.dual)[None] * (unit / C), merged.weights[None])
    multipliers[used] = shared[0]
    assert solution.coef is not None
    offset = solution.biases[0] - solution.coef @ matrix.centre
    status = Status.OPTIMAL if is_linear and solution.gap < _MAX_GAP else settings.limit_reached(0) or Status.STALLED
    plane = np.r_[solution.coef, offset]
    is_spread = weights.max() / _TRUSTED_SPREAD > weights.min()
    if is_spread and not bounds_agree(features, positive, weights, multipliers, plane):
        other_multipliers, other_plane, status = least_hinge_by_simplex(features, positive, weights, settings)
        if status == Status.OPTIMAL:
            return other_multipliers, other_plane, status
    return multipliers, plane, status
