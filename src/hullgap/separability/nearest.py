"""The nearest points of two finite hulls, in any norm or kernel, with the method chosen to suit."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_matrix, dense
from hullgap.errors import InputError, OptionError
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_features, finite_map
from hullgap.kernels.naming import kernel_named
from hullgap.matrices.base import Expansion
from hullgap.matrices.devices import matrix_on
from hullgap.matrices.duplicates import sort_identical
from hullgap.matrices.merging import Merged
from hullgap.proofs.brackets import NO_CAP, Bracket, HullPair, bracket_from_scores, linear_lower, linear_upper
from hullgap.proofs.kernel_sums import UNIT, require_definite
from hullgap.results import Status
from hullgap.solvers.conic import Nearest, nearest_in_norm
from hullgap.solvers.dispatch import solve
from hullgap.solvers.formulations import Hulls, Sides
from hullgap.solvers.settings import Settings
from hullgap.solvers.solution import Solution

_EXPLICIT_WIDTH, _EXPLICIT_ENTRIES = 600, 10**7


class Gap(NamedTuple):
    """``w`` has dual norm 1, and ``scores`` are the rows' inner products with it."""

    coefficients: Floats
    w: Floats | None  # None in a feature space with no explicit coordinates
    scores: Floats
    bracket: Bracket
    status: Status
    steps: int


def checked_space(norm: Any, kernel: Any, X: Matrix, weights: Floats | None = None) -> tuple[Norm, Kernel]:
    """The names ``"rbf"`` and ``"poly"`` have scikit-learn's default parameters."""
    space = require_definite(kernel_named(kernel, X, weights))
    if Norm(norm).p != 2 and not isinstance(space, Linear):
        raise OptionError(
            f"A kernel's feature space has only the Euclidean norm. Use norm=2 or kernel='linear'; got norm={norm!r}."
        )
    space._check_domain(X)
    return Norm(norm), space


def has_few_features(kernel: Kernel, X: Matrix) -> bool:
    monomials = finite_map(kernel, X.shape[1])
    return (
        monomials is not None
        and monomials.count <= _EXPLICIT_WIDTH
        and monomials.count * X.shape[0] <= _EXPLICIT_ENTRIES
    )


def in_features(pair: HullPair, kernel: Kernel) -> HullPair:
    features = finite_features(kernel, dense(pair.X))
    if not np.isfinite(features).all():
        raise InputError(f"The features of {kernel!r} overflow on these rows. Scale the columns.")
    return replace(pair, X=features, slack=(6 * getattr(kernel, "_degree", 1) + 8) * UNIT)


def conflict_groups(X: Matrix, labels: Ints) -> list[Ints]:
    """The groups of identical rows that have more than one label, in order of their first rows."""
    order, is_new = sort_identical(X, np.arange(X.shape[0]), np.zeros(X.shape[0], np.int64))
    firsts = np.flatnonzero(is_new)
    is_mixed = np.minimum.reduceat(labels[order], firsts) != np.maximum.reduceat(labels[order], firsts)
    ends = np.r_[firsts[1:], len(order)]
    return sorted((order[first:end] for first, end in zip(firsts[is_mixed], ends[is_mixed], strict=True)), key=min)


def hull_gap(pair: HullPair, kernel: Kernel, norm: Norm, tol: float, settings: Settings) -> Gap:
    """The bracket is at most ``tol`` wide, relative to the distance, if the status is optimal."""
    if not isinstance(kernel, Linear):
        return _kernel_gap(pair, kernel, tol, settings)
    moved, centre = pair.centred()
    coefficients, solution, _ = _euclidean(moved, kernel, tol if norm.p == 2 else 1e-2, settings)
    w = solution.coef if solution.coef is not None else moved.X.T @ (coefficients * pair.signs)
    if solution.status == Status.HULLS_MEET or not w.any():
        bracket = Bracket(0.0, linear_upper(moved, coefficients, norm))
        return Gap(coefficients, None, np.zeros(len(coefficients)), bracket, Status.HULLS_MEET, solution.steps)
    best = Nearest(coefficients, w, Bracket(linear_lower(moved, w, norm), linear_upper(moved, coefficients, norm)))
    if norm.p != 2:
        best = nearest_in_norm(moved, norm, best, tol / 30, settings)
    w = best.w / norm.dual(best.w)
    status = _status(best.bracket, tol, settings.limit_reached(0) or solution.status)
    return Gap(best.coefficients, w, moved.X @ w + centre @ w, best.bracket, status, solution.steps)


def _kernel_gap(pair: HullPair, kernel: Kernel, tol: float, settings: Settings) -> Gap:
    if (shared := _on_shared_points(pair)) is not None:
        return Gap(shared, None, np.zeros(len(shared)), Bracket(0.0, 0.0), Status.HULLS_MEET, 0)
    coefficients, solution, scored = _euclidean(pair, kernel, tol, settings)
    assert scored is not None
    scores, errors, reach = scored
    bracket = bracket_from_scores(pair, coefficients, scores, errors, reach)
    if solution.status == Status.HULLS_MEET:
        return Gap(
            coefficients, None, np.zeros(len(scores)), Bracket(0.0, bracket.upper), Status.HULLS_MEET, solution.steps
        )
    return Gap(
        coefficients, None, scores / bracket.upper, bracket, _status(bracket, tol, solution.status), solution.steps
    )


def _status(bracket: Bracket, tol: float, status: Status) -> Status:
    return Status.OPTIMAL if bracket.is_within(tol) else Status.STALLED if status == Status.OPTIMAL else status


def _on_shared_points(pair: HullPair) -> Floats | None:
    """Weights on identical rows of both classes, if those can carry them all (R4)."""
    coefficients, missing = np.zeros(len(pair.caps)), 1.0
    for group in conflict_groups(pair.X, pair.positive.astype(np.int64)):
        sides = group[pair.positive[group]], group[~pair.positive[group]]
        mass = min(missing, *(pair.caps[side].sum() for side in sides))
        for side in sides:
            coefficients[side] = np.diff(np.minimum(np.cumsum(pair.caps[side]), mass), prepend=0)
        if (missing := missing - mass) <= 0:
            return coefficients
    return None


def _euclidean(
    pair: HullPair, kernel: Kernel, tol: float, settings: Settings
) -> tuple[Floats, Solution, tuple[Floats, Floats, float] | None]:
    """Coefficients for the rows as given; and for a kernel, their scores with the error and the images' reach."""
    merged = Merged.of(pair.X, (~pair.positive).astype(np.int64), pair.caps, 2)
    matrix, rows = matrix_on(settings.device, kernel, pair.X[merged.rows]), np.arange(len(merged.rows))
    batch = Hulls(np.ones(1)).pose(Sides.of_one(merged.lengths), merged.weights)
    solution = solve(matrix, batch, replace(settings, tol=tol / 30)).get(0, slice(None))
    used, shared = merged.share_out(np.abs(solution.dual)[None], merged.weights[None])
    coefficients = np.zeros(len(pair.caps))
    coefficients[used] = np.minimum(shared[0], pair.caps[used])
    if isinstance(kernel, Linear):
        return coefficients, solution, None
    scores = np.empty(len(coefficients))
    scores[merged.members] = matrix.times(rows, solution.dual, settings.team)[merged.owners]
    errors = np.empty(len(coefficients))
    errors[merged.members] = 2 * matrix.noise_of(rows, Expansion(matrix, rows, solution.dual).mass)[merged.owners]
    return coefficients, solution, (scores, errors, matrix.reach)


def joined(first: Matrix, second: Matrix) -> tuple[Matrix, Mask]:
    """The rows of two sets in one matrix, and which came from the first."""
    if first.shape[1] != second.shape[1]:
        raise InputError(f"The sets have {first.shape[1]} and {second.shape[1]} dimensions; they must agree.")
    is_sparse = sp.issparse(first) or sp.issparse(second)
    X = as_matrix(sp.vstack([sp.csr_array(first), sp.csr_array(second)])) if is_sparse else np.vstack([first, second])
    return X, np.arange(X.shape[0]) < first.shape[0]


def reduced(X: Matrix, positive: Mask, weights: Floats, nu: float) -> HullPair:
    """The reduced hulls of a nu; the full ones for 0 (R5)."""
    mu = 2 / (nu * weights.sum()) if nu else math.inf
    return HullPair(X, positive, np.minimum(mu * weights, NO_CAP))


def largest_nu(positive: Mask, weights: Floats) -> float:
    return float(2 * min(weights[positive].sum(), weights[~positive].sum()) / weights.sum())
