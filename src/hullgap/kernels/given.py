"""Kernels that are a user's own functions. They run as Python, and no file can hold them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import EPSILON, Floats, Matrix, dense, slices, squared_lengths
from hullgap.errors import InputError, OptionError, require_number
from hullgap.kernels.base import Kernel
from hullgap.kernels.dot_product import SeriesKernel, require_no_negative
from hullgap.kernels.recipe import Recipe

INDEFINITE_FUNCTION = (
    "The kernel function is indefinite on these rows: it has no feature space, and so no hulls. "
    "Use another kernel; SVC can train with this one."
)

CHECKED_TERMS = 128  # n! is still a double
_TRIALS = 2.0 ** np.arange(-40, 40)  # sizes of t at which a series is compared with its function
_CONVERGED = 1e-12  # share of the sum that the second half of those terms may have
_AGREEMENT = 1e-9
_NEAR_UNDERFLOW = 1e-280  # the coefficients after one so small may read as 0
_DIAGONAL_ROWS = 128  # in one call


def function_values(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Floats:
    """Return the checked values of a user's kernel function between two sets of rows."""
    values = np.ascontiguousarray(dense(function(left, right)), np.float64)
    shape = row_count(left), row_count(right)
    if values.shape != shape:
        raise InputError(f"The kernel function must return a value for each pair of rows, {shape}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError("The kernel function returned NaN or infinity. Check the rows that it was given.")
    return values


def row_count(X: Any) -> int:
    """Return the number of rows of a matrix, or of items in a list."""
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


@dataclass
class FunctionKernel(Kernel):
    """A function of two matrices of rows, where a `Kernel` is needed. Whoever uses it checks that it is definite."""

    function: Callable[[Any, Any], Any]
    _is_compiled = False

    def __repr__(self) -> str:
        return "a kernel function"

    @property
    def merges_points(self) -> bool:
        return True

    @property
    def separates_finite_sets(self) -> bool:
        return False

    def _values(self, X: Matrix, Z: Matrix) -> Floats:
        return function_values(self.function, X, Z)

    def _diagonal(self, X: Matrix) -> Floats:
        return np.concatenate(
            [self._values(X[part], X[part]).diagonal() for part in slices(X.shape[0], _DIAGONAL_ROWS)]
        )

    def _recipe(self) -> Recipe:
        raise NotImplementedError


@dataclass
class DotProduct(SeriesKernel):
    """Any function of the inner product, with its power series.

    The first 128 coefficients are checked, and their sum is compared with the function wherever it has converged.
    `check` assumes that the series goes on as those suggest, and says how.

    Parameters
    ----------
    function : callable
        From an array of inner products ``t = <x, z>`` to the kernel's values.
    coefficient : callable
        From ``n`` to the factor on ``t^n`` in its series. None may be negative (S1).
    radius : float
        The series converges for ``|t|`` below this, so a row's squared length must be less.

    Examples
    --------
    >>> import numpy as np
    >>> import hullgap
    >>> import math
    >>> cosh = hullgap.kernels.DotProduct(np.cosh, lambda n: (n % 2 == 0) / math.factorial(n))
    >>> round(cosh([1], [1]), 4)
    1.5431
    """

    function: Callable[[Floats], Any]
    coefficient: Callable[[int], float]
    radius: float = math.inf
    _name = "dot-product"
    _is_compiled = False

    def __post_init__(self) -> None:
        if not (callable(self.function) and callable(self.coefficient)):
            raise OptionError("DotProduct takes two functions: of t, and of n. For a list of coefficients, use Series.")
        require_number("radius", self.radius, above=0, infinite=True)
        series = self.series(CHECKED_TERMS - 1)
        underflows = np.flatnonzero((series > 0) & (series < _NEAR_UNDERFLOW))
        known_terms = underflows[0] if len(underflows) else CHECKED_TERMS
        with np.errstate(all="ignore"):
            sizes = np.r_[0.0, _TRIALS[self.radius > _TRIALS]]
            totals = np.polyval(series[::-1], sizes)
            late_terms = totals - np.polyval(series[: known_terms // 2][::-1], sizes)
            converged = np.isfinite(totals) & (late_terms <= _CONVERGED * totals)
        t = np.r_[sizes[converged], -sizes[converged]]
        sums, values = np.polyval(series[::-1], t), self._profile(t)
        # A formula such as exp(t) - 1 has an error near 0 that is large beside its value.
        allowed = _AGREEMENT * np.tile(totals[converged], 2) + CHECKED_TERMS * EPSILON * min(totals[converged].max(), 1)
        wrong = np.flatnonzero(~(np.abs(values - sums) <= allowed))
        if len(wrong):
            place = wrong[np.abs(np.log2(np.abs(t[wrong]) + _TRIALS[0])).argmin()]
            raise OptionError(
                f"The series does not match the function: at t = {t[place]:g} it sums to {sums[place]:.10g}, and the "
                f"function gives {values[place]:.10g}. Check coefficient(n), which counts from n = 0, and the radius."
            )

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "...")
        return f"DotProduct({name}, ..., radius={self.radius:g})"

    @property
    def domain(self) -> str:
        if math.isinf(self.radius):
            return "all points"
        return "open unit ball" if self.radius == 1 else f"open ball of radius {math.sqrt(self.radius):g}"

    @property
    def merges_points(self) -> bool:
        return not self.series(CHECKED_TERMS - 1)[1::2].any()

    @property
    def separates_finite_sets(self) -> bool:
        return False  # it depends on infinitely many coefficients (S4)

    @property
    def _degree(self) -> None:
        return None

    @property
    def _radius(self) -> float:
        return self.radius

    def _coefficient(self, n: int) -> float:
        try:
            value = self.coefficient(n)
        except ArithmeticError as error:
            raise OptionError(f"coefficient({n}) failed ({error}). Give it a value for every n from 0.") from None
        require_number(f"coefficient({n})", value)
        require_no_negative(n, value)
        return float(value)

    def _profile(self, t: Floats) -> Floats:
        try:
            with np.errstate(all="ignore"):
                return np.array(np.broadcast_to(self.function(t), t.shape), np.float64)
        except (TypeError, ValueError) as error:
            raise OptionError(f"function must take an array, as np.exp does, and give one back ({error}).") from None

    def _check_domain(self, X: Matrix) -> None:
        longest = squared_lengths(X).max(initial=0.0, keepdims=True)
        if longest[0] >= self.radius:
            raise InputError(
                f"{self!r} needs rows shorter than {math.sqrt(self.radius):g}, the root of its radius, but the longest "
                f"has length {math.sqrt(longest[0]):.6g}. Scale the rows down, as with hullgap.UnitBallScaler()."
            )
        with np.errstate(over="ignore"):
            first_terms = np.polyval(self.series(CHECKED_TERMS - 1)[::-1], longest[0])
        value = self._profile(longest)[0]
        if not first_terms * (1 - _AGREEMENT) - CHECKED_TERMS * EPSILON <= value < math.inf:
            raise InputError(
                f"At t = {longest[0]:.6g}, the squared length of the longest row, {self!r} gives {value:.6g}, which "
                "cannot be the sum of its series. Give its true radius, and scale the rows down."
            )

    def _recipe(self) -> Recipe:
        raise NotImplementedError
