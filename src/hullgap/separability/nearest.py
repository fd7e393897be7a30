"""The nearest points of two finite hulls, in any norm or kernel, with the method chosen to suit."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix, column_peaks, dense, stacked
from hullgap.errors import InputError, OptionError
from hullgap.geometry.norms import BodyNorm, Norm
from hullgap.geometry.reduced import NO_CAP, lowest_weights
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_features, finite_map
from hullgap.kernels.given import INDEFINITE_FUNCTION, FunctionKernel
from hullgap.kernels.naming import kernel_named
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.matrices.devices import matrix_on
from hullgap.matrices.duplicates import sort_identical
from hullgap.matrices.given import matrix_of_function
from hullgap.matrices.merging import Merged
from hullgap.proofs.brackets import Bracket, HullPair, bracket_from_scores, linear_lower, linear_upper
from hullgap.proofs.kernel_sums import UNIT, require_definite
from hullgap.proofs.theorems import parts_distinct_rows
from hullgap.results import Status
from hullgap.solvers.dual.dispatch import solve
from hullgap.solvers.dual.formulations import Hulls, Sides
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.geometric.body_norms import nearest_by_growing, unit_ball_of
from hullgap.solvers.geometric.conic import Nearest, nearest_in_norm
from hullgap.solvers.settings import Settings

# Up to which a polynomial kernel's features are written out.
_EXPLICIT_WIDTH = 600
_EXPLICIT_ENTRIES = 10**7

# The roundings in one such feature.
_ROUNDINGS_PER_DEGREE = 6
_OTHER_ROUNDINGS = 8

_FINER = 30  # than tol, a solver's tolerance, so that the bracket closes with room for its rounding
_ROUNDINGS = 4
_ROUGH_TOL = 1e-2  # of the Euclidean solution from which another norm starts


class Gap(NamedTuple):
    """``w`` has dual norm 1, and ``scores`` are the rows' inner products with it."""

    coefficients: Floats
    w: Floats | None  # None in a feature space with no explicit coordinates
    scores: Floats
    bracket: Bracket
    status: Status
    steps: int


def checked_space(norm: Any, kernel: Any, X: Matrix, weights: Floats | None = None) -> tuple[Norm, Kernel]:
    """Return the norm and the kernel, if they go together. A kernel's name has scikit-learn's default parameters."""
    space = kernel_named(kernel, X, weights)
    space = require_definite(space if isinstance(space, Kernel) else FunctionKernel(space))
    if not (Norm(norm)._is_euclidean or isinstance(space, Linear)):
        raise OptionError(
            f"A kernel's feature space has only the Euclidean norm. Use norm=2 or kernel='linear'; got norm={norm!r}."
        )
    Norm(norm)._factors(X.shape[1])
    space._check_domain(X)
    return Norm(norm), space


def has_few_features(kernel: Kernel, X: Matrix) -> bool:
    """Return whether the kernel's features of these rows are few enough to write out."""
    monomials = finite_map(kernel, X.shape[1])
    return (
        monomials is not None
        and monomials.count <= _EXPLICIT_WIDTH
        and monomials.count * X.shape[0] <= _EXPLICIT_ENTRIES
    )


def in_features(pair: HullPair, kernel: Kernel) -> HullPair:
    """Return the pair in a polynomial kernel's features, with the rounding of those."""
    features = finite_features(kernel, dense(pair.X))
    if not np.isfinite(features).all():
        raise InputError(f"The features of {kernel!r} overflow on these rows. Scale the columns.")
    return replace(pair, X=features, slack=feature_slack(getattr(kernel, "_degree", 1)))


def feature_slack(degree: int) -> float:
    """Return the relative rounding of a feature of that degree."""
    return (_ROUNDINGS_PER_DEGREE * degree + _OTHER_ROUNDINGS) * UNIT


def conflict_groups(X: Matrix, labels: Ints) -> list[Ints]:
    """Return the groups of identical rows that have more than one label, in order of their first rows."""
    order, is_new = sort_identical(X, np.arange(X.shape[0]), np.zeros(X.shape[0], np.int64))
    firsts = np.flatnonzero(is_new)
    is_mixed = np.minimum.reduceat(labels[order], firsts) != np.maximum.reduceat(labels[order], firsts)
    ends = np.r_[firsts[1:], len(order)]
    return sorted((order[first:end] for first, end in zip(firsts[is_mixed], ends[is_mixed], strict=True)), key=min)


def hull_gap(pair: HullPair, kernel: Kernel, norm: Norm, tol: float, settings: Settings) -> Gap:
    """Return the gap between the hulls. If it is optimal, its bracket is within ``tol`` of the distance."""
    if not isinstance(kernel, Linear):
        return _kernel_gap(pair, kernel, tol, settings)
    if isinstance(norm, BodyNorm):
        return _gap_in_body_norm(pair, norm, tol, settings)
    if norm.weights is not None:
        units = np.reciprocal(norm.weights)
        moved, centre = pair.centred(units)
        gap = hull_gap(replace(moved, slack=moved.slack + UNIT), kernel, Norm(norm.p), tol, settings)
        return gap if gap.w is None else gap._replace(w=gap.w / units, scores=gap.scores + centre @ (gap.w / units))
    moved, centre = pair.centred()
    coefficients, solution, _ = _euclidean(moved, kernel, tol if norm.p == 2 else _ROUGH_TOL, settings)
    w = solution.coef if solution.coef is not None else moved.X.T @ (coefficients * pair.signs)
    if solution.status == Status.HULLS_MEET or not w.any():
        return _no_gap(coefficients, linear_upper(moved, coefficients, norm), solution.steps)
    best = Nearest(coefficients, w, Bracket(linear_lower(moved, w, norm), linear_upper(moved, coefficients, norm)))
    if not best.bracket.lower and _is_rounding(moved, coefficients):
        return _no_gap(coefficients, best.bracket.upper, solution.steps)
    if norm.p != 2:
        best = nearest_in_norm(moved, norm, best, tol / _FINER, settings)
    w = best.w / norm.dual(best.w)
    status = _status(best.bracket, tol, settings.limit_reached(0) or solution.status)
    return Gap(best.coefficients, w, moved.X @ w + centre @ w, best.bracket, status, solution.steps)


def _is_rounding(pair: HullPair, coefficients: Floats) -> bool:
    """Return whether the two points differ in no column by more than the rounding of its cells."""
    return bool((np.abs(pair.X.T @ (coefficients * pair.signs)) <= _ROUNDINGS * UNIT * column_peaks(pair.X)).all())


def _gap_in_body_norm(pair: HullPair, norm: BodyNorm, tol: float, settings: Settings) -> Gap:
    """Start from the Euclidean gap in the frame where the ball is about round. For an ellipsoid that is the answer."""
    ball, (moved, centre) = unit_ball_of(norm), pair.centred()
    framed = HullPair(dense(moved.X) @ ball.to_frame.T, pair.positive, pair.caps, moved.slack + ball.dimension * UNIT)
    gap = hull_gap(framed, Linear(), Norm(2), tol if ball.is_round else _ROUGH_TOL, settings)
    if gap.w is None:
        return gap._replace(bracket=Bracket(0.0, gap.bracket.upper * math.sqrt(ball.dimension)))
    if ball.is_round:
        w = gap.w @ ball.to_frame
    else:
        coefficients, w, bracket = nearest_by_growing(moved, ball, gap.w @ ball.to_frame, tol, settings)
        status = _status(bracket, tol, settings.limit_reached(0) or Status.STALLED)
        gap = gap._replace(coefficients=coefficients, bracket=bracket, status=status)
    return gap._replace(w=w, scores=moved.X @ w + centre @ w)


def _kernel_gap(pair: HullPair, kernel: Kernel, tol: float, settings: Settings) -> Gap:
    if (shared := _on_shared_points(pair)) is not None:
        return _no_gap(shared, 0.0, 0)
    coefficients, solution, scored = _euclidean(pair, kernel, tol, settings)
    assert scored is not None
    scores, errors, reach = scored
    bracket = bracket_from_scores(pair, coefficients, scores, errors, reach)
    if solution.status == Status.HULLS_MEET:
        return _no_gap(coefficients, bracket.upper, solution.steps)
    status = _status(bracket, tol, solution.status)
    return Gap(coefficients, None, scores / bracket.upper, bracket, status, solution.steps)


def _no_gap(coefficients: Floats, upper: float, steps: int) -> Gap:
    return Gap(coefficients, None, np.zeros(len(coefficients)), Bracket(0.0, upper), Status.HULLS_MEET, steps)


def _status(bracket: Bracket, tol: float, status: Status) -> Status:
    """Return the status that the bracket shows, whatever the solver's own was."""
    if bracket.is_within(tol):
        return Status.OPTIMAL
    return Status.STALLED if status == Status.OPTIMAL else status


def support_levels(pair: HullPair, scores: Floats) -> tuple[float, float]:
    """Return the lowest score on the first hull and the highest on the second."""
    low, high = (
        float(lowest_weights(sign * scores[side], pair.caps[side]) @ scores[side])
        for side, sign in zip(pair.sides, (1, -1), strict=True)
    )
    return low, high


def are_apart_by_theorem(pair: HullPair, kernel: Kernel) -> bool:
    """Return whether the hulls are known to be disjoint, however near float64 finds them."""
    return parts_distinct_rows(kernel, pair.X, pair.positive) and _on_shared_points(pair) is None


def too_thin(kernel: Kernel) -> str:
    """Return what to say of such hulls, after "They are"."""
    cure = "A larger gamma widens it" if hasattr(kernel, "gamma") else "A narrow Gaussian kernel gives a wider one"
    return (
        f"separable, since {kernel!r} parts any such rows that are not identical, but the margin is too thin for "
        f"float64. {cure}; so does dropping rows of different classes that nearly coincide."
    )


def _on_shared_points(pair: HullPair) -> Floats | None:
    """Return coefficients on identical rows of both classes, if those can carry them all (R4)."""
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
    """Return the rows' coefficients and the solution; and for a kernel the scores, their errors and the reach."""
    merged = Merged.of(pair.X, (~pair.positive).astype(np.int64), pair.caps, 2)
    matrix, rows = matrix_of(kernel, pair.X[merged.rows], settings), np.arange(len(merged.rows))
    batch = Hulls(np.ones(1)).pose(Sides.of_one(merged.lengths), merged.weights)
    solution = solve(matrix, batch, replace(settings, tol=tol / _FINER)).get(0, slice(None))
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


def matrix_of(kernel: Kernel, X: Matrix, settings: Settings) -> KernelMatrix:
    """Return the kernel's matrix on these rows. A user's function must turn out to be definite there."""
    if kernel._is_compiled:
        return matrix_on(settings.device, kernel, X)
    if settings.device == "cuda":
        raise OptionError("device='cuda' needs the kernel's formula. Use a built-in kernel, or device='cpu'.")
    matrix = matrix_of_function(lambda left, right: kernel._values(X[left], X[right]), X.shape[0], settings.memory)
    if not matrix.definite:
        raise InputError(INDEFINITE_FUNCTION)
    return matrix


def joined(first: Matrix, second: Matrix) -> tuple[Matrix, Mask]:
    """Return the rows of two sets in one matrix, and which came from the first."""
    if first.shape[1] != second.shape[1]:
        raise InputError(f"The sets have {first.shape[1]} and {second.shape[1]} dimensions; they must agree.")
    X = stacked([first, second])
    return X, np.arange(X.shape[0]) < first.shape[0]


def reduced(X: Matrix, positive: Mask, weights: Floats, nu: float) -> HullPair:
    """Return the reduced hulls of a nu; the full ones for 0 (R5)."""
    mu = 2 / (nu * weights.sum()) if nu else math.inf
    return HullPair(X, positive, np.minimum(mu * weights, NO_CAP))


def largest_nu(positive: Mask, weights: Floats) -> float:
    return float(2 * min(weights[positive].sum(), weights[~positive].sum()) / weights.sum())
