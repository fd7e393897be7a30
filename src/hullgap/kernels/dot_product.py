"""Kernels that are functions of the inner product ``t = <x, z>``."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass

import numpy as np

from hullgap.arrays import Floats, Matrix, dense, squared_lengths
from hullgap.errors import InputError, OptionError, require_number
from hullgap.kernels.base import Kernel
from hullgap.kernels.gammas import length_gamma
from hullgap.kernels.monomials import Monomials
from hullgap.kernels.recipe import Measure, Profile, Recipe

MAX_TERMS = 1000  # a polynomial's coefficients leave the range of float64 soon after

LARGEST_EXPONENT = 660


class DotProductKernel(Kernel):
    @abstractmethod
    def _profile(self, t: Floats) -> Floats: ...

    def _values(self, X: Matrix, Z: Matrix) -> Floats:
        return self._profile(dense(X @ Z.T))

    def _diagonal(self, X: Matrix) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._profile(squared_lengths(X))


class SeriesKernel(DotProductKernel):
    """``sum of a_n t^n`` (S1)."""

    @abstractmethod
    def _coefficient(self, n: int) -> float: ...

    @property
    @abstractmethod
    def _degree(self) -> int | None:
        """The highest power, or None if the series is infinite."""

    @property
    def _radius(self) -> float:
        """The size of ``t`` below which the series converges."""
        return math.inf

    def series(self, max_degree: int) -> Floats:
        require_number("max_degree", max_degree, least=0, whole=True)
        return np.array([self._coefficient(n) for n in range(max_degree + 1)], dtype=np.float64)

    @property
    def merges_points(self) -> bool:
        # One odd power of x determines x; even powers alone cannot tell x from -x.
        return self._degree is not None and not self.series(self._degree)[1::2].any()

    @property
    def separates_finite_sets(self) -> bool:
        return self._degree is None


@dataclass
class Linear(SeriesKernel):
    """``t = <x, z>``: the input space itself.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Linear()([0.5, 0], [1, 1]), 4)
    0.5
    """

    _name = _short_name = "linear"

    @property
    def _degree(self) -> int:
        return 1

    def _coefficient(self, n: int) -> float:
        return float(n == 1)

    def _profile(self, t: Floats) -> Floats:
        return t

    def _recipe(self) -> Recipe:
        return Recipe(Measure.DOT)


@dataclass
class Polynomial(SeriesKernel):
    """``(gamma t + coef0)^degree``; homogeneous when ``coef0`` is 0 (S.k.hom, S.k.poly).

    Parameters
    ----------
    degree : int
        The power.
    coef0 : float
        The constant. A negative one makes the kernel indefinite.
    gamma : float
        The factor on ``t = <x, z>``.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Polynomial(2)([0.5, 0], [1, 1]), 4)
    2.25
    """

    degree: int = 3
    _: KW_ONLY
    coef0: float = 1.0
    gamma: float = 1.0
    _name, _short_name, _options = "polynomial", "poly", ("gamma", "degree", "coef0")

    def __post_init__(self) -> None:
        require_number("degree", self.degree, least=0, most=MAX_TERMS, whole=True)
        require_number("coef0", self.coef0)
        require_number("gamma", self.gamma, least=0)

    @property
    def positive_semidefinite(self) -> bool:
        return bool(self.coef0 >= 0 or self.degree == 0)

    @property
    def _degree(self) -> int:
        return int(self.degree)

    def _coefficient(self, n: int) -> float:
        if n > self.degree:
            return 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            powers = np.float64(self.gamma) ** n * np.float64(self.coef0) ** (self.degree - n)
            return float(float(math.comb(self.degree, n)) * powers)

    def _profile(self, t: Floats) -> Floats:
        return (self.gamma * t + self.coef0) ** self.degree

    def _sizes(self, X: Matrix) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return (self.gamma * squared_lengths(X) + abs(self.coef0)) ** self.degree

    def _recipe(self) -> Recipe:
        power = (0.0, 1.0) + (0.0,) * self.degree
        return Recipe(Measure.DOT, Profile.RATIONAL, math.sqrt(self.gamma), self.coef0, power)


class _FiniteSeries(SeriesKernel):
    @property
    @abstractmethod
    def _degree(self) -> int: ...

    def _profile(self, t: Floats) -> Floats:
        return np.asarray(np.polyval(self.series(self._degree)[::-1], t))

    def _recipe(self) -> Recipe:
        return Recipe(Measure.DOT, Profile.RATIONAL, parameters=(0.0, *self.series(self._degree)[::-1]))


@dataclass
class Geometric(_FiniteSeries):
    """The sum of ``t^n`` for n below ``m``, under which any ``m`` distinct points are independent (S.k.geom, S2).

    Parameters
    ----------
    m : int
        The number of terms.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Geometric(3)([0.5, 0], [1, 1]), 4)
    1.75
    """

    m: int = 4
    _name = "geometric"

    def __post_init__(self) -> None:
        require_number("m", self.m, least=1, most=MAX_TERMS, whole=True)

    @property
    def _degree(self) -> int:
        return int(self.m) - 1

    def _coefficient(self, n: int) -> float:
        return float(n < self.m)


@dataclass
class Series(_FiniteSeries):
    """The sum of ``coefficients[n] t^n`` for ``t = <x, z>``, with no negative coefficient (S1).

    Parameters
    ----------
    coefficients : list of numbers
        Of the powers of ``t = <x, z>``, the lowest first.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Series([1, 0, 4])([0.5, 0], [1, 1]), 4)
    2.0
    """

    coefficients: list[float] | tuple[float, ...] | Floats
    _name = "series"

    def __post_init__(self) -> None:
        if np.ndim(self.coefficients) != 1 or not 1 <= len(self.coefficients) <= MAX_TERMS:
            raise OptionError(f"coefficients must be a list of 1 to {MAX_TERMS} numbers, lowest power first.")
        for power, value in enumerate(self.coefficients):
            require_number(f"coefficients[{power}]", value)
            require_no_negative(power, value)

    @property
    def _degree(self) -> int:
        return int(np.flatnonzero(self.coefficients).max(initial=0))

    def _coefficient(self, n: int) -> float:
        return float(self.coefficients[n]) if n < len(self.coefficients) else 0.0


@dataclass
class Exponential(SeriesKernel):
    """``exp(gamma t)``. Every term of its series is positive, and on a sphere it is a Gaussian kernel (S.k.sphere).

    Parameters
    ----------
    gamma : float
        The factor on ``t = <x, z>``.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Exponential(2)([0.5, 0], [1, 1]), 4)
    2.7183
    """

    gamma: float = 1.0
    _name = "exponential"
    _is_product = True

    def __post_init__(self) -> None:
        require_number("gamma", self.gamma, above=0)

    @classmethod
    def _scaled_gamma(cls, X: Matrix, weights: Floats) -> float:
        return length_gamma(X, weights)

    def _column_factors(self, x: Floats, z: Floats) -> Floats:
        return np.asarray(np.exp(self.gamma * x * z))

    @property
    def _degree(self) -> None:
        return None

    def _coefficient(self, n: int) -> float:
        return math.prod((float(self.gamma) / k for k in range(1, n + 1)), start=1.0)

    def _profile(self, t: Floats) -> Floats:
        return np.exp(self.gamma * t)

    def _check_domain(self, X: Matrix) -> None:
        """The compiled exponential does not saturate, so no row may come near its limit."""
        with np.errstate(over="ignore"):
            exponent = self.gamma * squared_lengths(X).max(initial=0.0)
        if exponent > LARGEST_EXPONENT:
            raise InputError(
                f"The values of {self!r} overflow on these rows: gamma times a squared length is {exponent:.3g}, and "
                f"may be {LARGEST_EXPONENT} at most. Scale the columns, or lower gamma."
            )

    def _recipe(self) -> Recipe:
        return Recipe(Measure.DOT, Profile.EXP2, math.sqrt(self.gamma * math.log2(math.e)), parameters=(0.0,))


class _OnUnitBall(SeriesKernel):
    @property
    def domain(self) -> str:
        return "open unit ball"

    @property
    def _radius(self) -> float:
        return 1.0

    @property
    def _degree(self) -> None:
        return None

    def _check_domain(self, X: Matrix) -> None:
        lengths = squared_lengths(X)
        if outside := np.count_nonzero(lengths >= 1):
            longest = math.sqrt(lengths.max())
            raise InputError(
                f"{self!r} is defined only inside the open unit ball, but {outside} of {len(lengths)} rows "
                f"lie outside it; the longest has length {longest:.6g}. Rescale: divide all rows by more than "
                "that, or put hullgap.UnitBallScaler() before the model (--scale ball on the command line)."
            )


@dataclass
class Vovk(_OnUnitBall):
    """``1 / (1 - t)`` for ``t = <x, z>``, on the open unit ball (S.k.vovk).

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Vovk()([0.5, 0], [0.5, 0.5]), 4)
    1.3333
    """

    _name = "vovk"

    def _coefficient(self, n: int) -> float:
        return 1.0

    def _profile(self, t: Floats) -> Floats:
        return 1 / (1 - t)

    def _recipe(self) -> Recipe:
        return Recipe(Measure.DOT, Profile.RATIONAL, parameters=(1.0, 1.0))


@dataclass
class InfinitePolynomial(_OnUnitBall):
    """``(1 - t^p) / (1 - t)^p`` on the open unit ball (S.k.inf).

    This formula is inferred: Chen, He and Wang (2007) print one that equals 1.

    Parameters
    ----------
    p : int
        The exponent; at least 2.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.InfinitePolynomial(2)([0.5, 0], [0.5, 0.5]), 4)
    1.6667
    """

    p: int = 2
    _name = "infinite-polynomial"

    def __post_init__(self) -> None:
        require_number("p", self.p, least=2, most=100, whole=True)

    def _coefficient(self, n: int) -> float:
        return float(math.comb(n + self.p - 1, self.p - 1) - (math.comb(n - 1, self.p - 1) if n else 0))

    def _profile(self, t: Floats) -> Floats:
        return (1 - t**self.p) / (1 - t) ** self.p

    def _recipe(self) -> Recipe:
        return Recipe(Measure.DOT, Profile.RATIONAL, parameters=(self.p - 1.0,) + (1.0,) * self.p)


@dataclass
class Sigmoid(DotProductKernel):
    """``tanh(gamma t + coef0)``. It is indefinite: it has no feature space.

    Parameters
    ----------
    gamma : float
        The factor on ``t = <x, z>``.
    coef0 : float
        The constant.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Sigmoid(2)([0.5, 0], [1, 1]), 4)
    0.7616
    """

    gamma: float = 1.0
    _: KW_ONLY
    coef0: float = 0.0
    _name, _short_name, _options = "sigmoid", "sigmoid", ("gamma", "coef0")

    def __post_init__(self) -> None:
        require_number("gamma", self.gamma, least=0)
        require_number("coef0", self.coef0)

    @property
    def positive_semidefinite(self) -> bool:
        return False

    @property
    def merges_points(self) -> bool:
        return bool(self.gamma == 0)

    @property
    def separates_finite_sets(self) -> bool:
        return False

    def _profile(self, t: Floats) -> Floats:
        return np.tanh(self.gamma * t + self.coef0)

    def _sizes(self, X: Matrix) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            reach = self.gamma * float(squared_lengths(X).max(initial=0)) + abs(self.coef0)
        return np.full(X.shape[0], math.tanh(reach) if math.isfinite(reach) else math.inf)

    def _recipe(self) -> Recipe:
        return Recipe(Measure.DOT, Profile.TANH, math.sqrt(self.gamma), self.coef0)


def require_no_negative(power: int, coefficient: float) -> None:
    if coefficient < 0:
        raise OptionError(
            f"The coefficient of t^{power} is negative ({coefficient:g}). A power series is a kernel in "
            "every dimension only if no coefficient is negative (Schoenberg 1942)."
        )


def finite_map(kernel: Kernel, width: int) -> Monomials | None:
    """Return the monomials whose scaled values are the kernel's features, if there are finitely many."""
    if isinstance(kernel, SeriesKernel) and kernel.positive_semidefinite and kernel._degree is not None:
        return Monomials(width, kernel._degree)
    return None


def finite_features(kernel: Kernel, X: Matrix) -> Matrix:
    """Return the images of the rows, for a kernel that has a `finite_map` (S.map)."""
    monomials = finite_map(kernel, X.shape[1])
    assert monomials is not None and isinstance(kernel, SeriesKernel)
    return monomials.of(X, monomials.scales(kernel.series(monomials.degree)))
