"""Questions that the largest and least distances between rows answer: S10, S.prop1 and R6."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

from hullgap.arrays import EPSILON, Matrix, dense, slices
from hullgap.errors import HullsMeetError, InputError, require_number
from hullgap.kernels import Kernel, Linear
from hullgap.results import Status, Verdict
from hullgap.separability.critical import weighted_sets
from hullgap.separability.distance import distance
from hullgap.separability.nearest import checked_space

_BLOCK = 512


def squared_extremes(first: Matrix, second: Matrix, kernel: Kernel | None = None) -> tuple[float, float]:
    """The least and the largest squared distance between a row of each, a block at a time."""
    least, largest = math.inf, 0.0
    for mine in slices(first.shape[0], _BLOCK):
        left = dense(first[mine])
        for theirs in slices(second.shape[0], _BLOCK)[mine.start // _BLOCK if first is second else 0 :]:
            right = dense(second[theirs])
            if kernel is None or isinstance(kernel, Linear):
                squares = cdist(left, right, "sqeuclidean")
            else:
                squares = kernel._diagonal(left)[:, None] + kernel._diagonal(right) - 2 * kernel._values(left, right)
            least, largest = min(least, float(squares.min())), max(largest, float(squares.max()))
    return max(least, 0.0), largest


@dataclass(frozen=True)
class DiameterTest:
    """``delta`` and the sharper ``delta_finite`` bound the squared Gaussian distance from below, at ``gamma``.

    ``best_gamma`` maximises ``delta``, and nothing else; it is None if no gamma makes that positive, and
    infinite if ``delta`` only grows. ``needs_no_kernel`` means that both diameters are below the ``gap``.
    """

    verdict: Verdict
    lower: float
    gamma: float | None
    delta: float
    delta_finite: float
    best_gamma: float | None
    best_delta: float | None
    diameters: tuple[float, float]
    gap: float
    needs_no_kernel: bool


def diameter_test(A: Any, B: Any, *, gamma: float | None = None) -> DiameterTest:
    """A quick sufficient test of separability under the Gaussian kernel, by default at its best gamma.

    The verdict is ``separable`` or ``undecided``: a bound that is not positive proves nothing.
    """
    if gamma is not None:
        require_number("gamma", gamma, above=0)
    X, positive, weights = weighted_sets(A, B)
    first, second = X[positive & (weights > 0)], X[~positive & (weights > 0)]
    a, b, c = squared_extremes(first, first)[1], squared_extremes(second, second)[1], squared_extremes(first, second)[0]
    if not math.isfinite(a + b + c):
        raise InputError("The squared distances between these rows overflow. Scale the columns.")

    def decay(rate: float, square: float) -> float:
        return math.exp(-rate * square) if square else 1.0

    def bound(rate: float) -> float:
        return decay(rate, a) + decay(rate, b) - 2 * decay(rate, c)

    best = _best_gamma(a, b, c)
    rate = gamma or best or 0.0
    finite = bound(rate) + (1 - decay(rate, a)) / first.shape[0] + (1 - decay(rate, b)) / second.shape[0]
    proved = finite - 8 * (X.shape[1] + 8) * EPSILON
    return DiameterTest(
        verdict=Verdict.SEPARABLE if proved > 0 else Verdict.UNDECIDED,
        lower=math.sqrt(max(proved, 0.0)),
        gamma=gamma or best,
        delta=bound(rate),
        delta_finite=finite,
        best_gamma=best,
        best_delta=None if best is None else bound(best),
        diameters=(math.sqrt(a), math.sqrt(b)),
        gap=math.sqrt(c),
        needs_no_kernel=max(a, b) < c,
    )


def _best_gamma(a: float, b: float, c: float) -> float | None:
    small, large = sorted((a, b))
    if small >= c:
        return None
    if small == 0:
        return math.log(2 * c / large) / (c - large) if 0 < large < c else math.inf
    small, large = small / c, large / c

    def slope(rate: float) -> float:  # convex; its greatest root is the maximum
        return small * math.exp(rate * (1 - small)) + large * math.exp(rate * (1 - large)) - 2

    dip = math.log(large * (large - 1) / (small * (1 - small))) / (large - small) if large > 1 else 0.0
    left, right = max(dip, 0.0), (1 + 1e-9) * math.log(2 / small) / (1 - small)
    return float(brentq(slope, left, right, xtol=1e-300, rtol=1e-14) if slope(left) < 0 < slope(right) else right) / c


@dataclass(frozen=True)
class LeaveOneOutBound:
    """At most ``value`` rows are misclassified when each is left out in turn; ``candidates`` are those that can be.

    ``geometric`` is the looser bound ``4 diameter^2 / distance^2``.
    """

    value: int
    candidates: list[int]
    geometric: float
    diameter: float
    distance: float


def leave_one_out_bound(A: Any, B: Any, *, kernel: Any = "linear") -> LeaveOneOutBound:
    """A bound on the hard-margin machine's leave-one-out errors, from one fit (R6). Rows count through A, then B."""
    X, positive, weights = weighted_sets(A, B)
    if min(positive.sum(), (~positive).sum()) < 2 or (weights != 1).any():
        raise InputError("The leave-one-out bound needs at least two rows in each set, and no weights.")
    _, space = checked_space(2, kernel, X)
    gap = distance(X[positive], X[~positive], kernel=space)
    if gap.status == Status.HULLS_MEET or not gap.lower:
        raise HullsMeetError(
            "The hulls touch or overlap, and the leave-one-out bound is for separable sets. Try another kernel."
        )
    square = squared_extremes(X, X, space)[1]
    coefficients = np.concatenate([side for side in gap.coefficients if side is not None])
    candidates = np.flatnonzero(coefficients >= (1 - 1e-3) * gap.lower**2 / (2 * square))
    return LeaveOneOutBound(
        len(candidates), candidates.tolist(), 4 * square / gap.lower**2, math.sqrt(square), gap.value
    )
