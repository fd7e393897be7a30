"""Questions that the largest and least distances between rows answer: S10, S.prop1 and R6."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from hullgap.arrays import EPSILON
from hullgap.docstrings import documented
from hullgap.errors import HullsMeetError, InputError, require_number
from hullgap.results import Verdict
from hullgap.separability.cells import BodyCover, Cover, covers_of
from hullgap.separability.cover_gap import MAX_CELLS
from hullgap.separability.critical import weighted_sets
from hullgap.separability.distance import distance, settings_for
from hullgap.separability.extents import closest, diameter, squared_extremes
from hullgap.separability.nearest import checked_space

_GOOD_ENOUGH = 1e-3  # relative width of the bracket on a diameter
_SPARE_CELLS = 2000  # up to which covers are refined when the verdict is known already
_PAST_ROOT = 1 + 1e-9  # so that rounding cannot leave the root outside its bracket
_ROOT_TOLERANCES: dict[str, Any] = {"xtol": 1e-300, "rtol": 1e-14}
_SOLVER_SLACK = 1e-3  # relative, by which a solved coefficient may fall short of the true one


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


def diameter_test(A: Any, B: Any, *, gamma: float | None = None, max_time: float | None = 60.0) -> DiameterTest:
    """A quick sufficient test of separability under the Gaussian kernel (S10).

    The verdict is ``separable`` or ``undecided``: a bound that is not positive proves nothing.

    Parameters
    ----------
    A : array or ConvexSet
        The first set: its rows, or a solid body. A `Hull` without ``mu`` stands for its rows.
    B : array or ConvexSet
        The second.
    gamma : float or None
        Of the kernel. By default the one that makes the bound greatest.
    max_time : float or None
        Seconds for which the bounds on a body's diameter may be narrowed.

    Returns
    -------
    DiameterTest
        The ``verdict``, and a ``lower`` bound on the distance at ``gamma``. They come from the sets' ``diameters`` and
        their ``gap``, by way of ``delta`` and ``delta_finite``. It also has ``best_gamma``, ``best_delta`` and
        ``needs_no_kernel``.

    Examples
    --------
    >>> import hullgap
    >>> print(hullgap.diameter_test([[0], [1]], [[5], [6]]).verdict)
    separable
    """
    if gamma is not None:
        require_number("gamma", gamma, above=0)
    settings = settings_for(max_time)
    covers = covers_of(A, B)
    gap = closest(*covers, settings).bracket
    least_gap = gap.lower if any(isinstance(cover, BodyCover) for cover in covers) else gap.upper
    while True:
        (first, first_matter), (second, second_matter) = map(diameter, covers)
        test = _test(covers, first.upper, second.upper, least_gap, gamma)
        hopeful = _test(covers, first.lower, second.lower, least_gap, gamma)
        cells = sum(len(cover.radii) for cover in covers if isinstance(cover, BodyCover))
        is_sharp = cells > _SPARE_CELLS or (first.is_within(_GOOD_ENOUGH) and second.is_within(_GOOD_ENOUGH))
        if (is_sharp and test.verdict == hopeful.verdict) or cells > MAX_CELLS or settings.limit_reached(0):
            return test
        if not any([covers[0].refine(first_matter), covers[1].refine(second_matter)]):
            return test


def _test(covers: tuple[Cover, Cover], first: float, second: float, gap: float, gamma: float | None) -> DiameterTest:
    """Return the test for those two diameters and that gap. Their squares are ``a``, ``b`` and ``c``."""
    a, b, c = first * first, second * second, gap * gap
    if not math.isfinite(a + b + c):
        raise InputError("The squared distances between these rows overflow. Scale the columns.")
    counts = [math.inf if isinstance(cover, BodyCover) else len(cover.radii) for cover in covers]

    def decay(rate: float, square: float) -> float:
        return math.exp(-rate * square) if square else 1.0

    def bound(rate: float) -> float:
        return decay(rate, a) + decay(rate, b) - 2 * decay(rate, c)

    best = _best_gamma(a, b, c)
    rate = gamma or best or 0.0
    finite = bound(rate) + (1 - decay(rate, a)) / counts[0] + (1 - decay(rate, b)) / counts[1]
    proved = finite - 8 * (covers[0].points.shape[1] + 12) * EPSILON
    return DiameterTest(
        verdict=Verdict.SEPARABLE if proved > 0 else Verdict.UNDECIDED,
        lower=math.sqrt(max(proved, 0.0)),
        gamma=gamma or best,
        delta=bound(rate),
        delta_finite=finite,
        best_gamma=best,
        best_delta=None if best is None else bound(best),
        diameters=(first, second),
        gap=gap,
        needs_no_kernel=max(a, b) < c,
    )


def _best_gamma(a: float, b: float, c: float) -> float | None:
    """Return the gamma at which ``exp(-gamma a) + exp(-gamma b) - 2 exp(-gamma c)`` is greatest, if it is above 0."""
    small, large = sorted((a, b))
    if small >= c:
        return None
    if small == 0:
        return math.log(2 * c / large) / (c - large) if 0 < large < c else math.inf
    small, large = small / c, large / c

    def slope(rate: float) -> float:  # convex; its greatest root is the maximum
        return small * math.exp(rate * (1 - small)) + large * math.exp(rate * (1 - large)) - 2

    dip = math.log(large * (large - 1) / (small * (1 - small))) / (large - small) if large > 1 else 0.0
    left = max(dip, 0.0)
    right = _PAST_ROOT * math.log(2 / small) / (1 - small)
    if not slope(left) < 0 < slope(right):
        return right / c
    return float(brentq(slope, left, right, **_ROOT_TOLERANCES)) / c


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


@documented
def leave_one_out_bound(A: Any, B: Any, *, kernel: Any = "linear") -> LeaveOneOutBound:
    """A bound on the hard-margin machine's leave-one-out errors, from one fit (R6). Rows count through A, then B.

    Parameters
    ----------
    A, B
    kernel : str, Kernel or callable
        One of `hullgap.kernels`; "linear", "poly" or "rbf", with scikit-learn's default parameters; or a definite
        function of two matrices of rows.

    Returns
    -------
    LeaveOneOutBound
        At most ``value`` rows are misclassified, and only the ``candidates`` can be. ``geometric`` is the looser bound
        from the ``diameter`` and the ``distance``.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> hullgap.leave_one_out_bound(X[y == 0], X[y == 1]).value <= 3
    True
    """
    X, positive, weights = weighted_sets(A, B)
    if min(positive.sum(), (~positive).sum()) < 2 or (weights != 1).any():
        raise InputError("The leave-one-out bound needs at least two rows in each set, and no weights.")
    _, space = checked_space(2, kernel, X)
    gap = distance(X[positive], X[~positive], kernel=space)
    if not gap.lower:
        raise HullsMeetError(
            "The hulls touch or overlap, or their gap is too thin for float64, and the leave-one-out bound is for "
            "separable sets with a margin. Try another kernel."
        )
    square = squared_extremes(X, X, space)[1]
    coefficients = np.concatenate([side for side in gap.coefficients if side is not None])
    candidates = np.flatnonzero(coefficients >= (1 - _SOLVER_SLACK) * gap.lower**2 / (2 * square))
    return LeaveOneOutBound(
        len(candidates), candidates.tolist(), 4 * square / gap.lower**2, math.sqrt(square), gap.value
    )
