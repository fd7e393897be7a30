"""Kernels that are functions of the difference ``x - z``."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, as_matrix, dense
from hullgap.errors import OptionError, require_number
from hullgap.kernels.base import Kernel
from hullgap.kernels.gammas import absolute_gamma
from hullgap.kernels.recipe import Measure, Profile, Recipe

_LOG2_E = 1 / math.log(2)


class StationaryKernel(Kernel):
    """A product over the columns of one factor of their difference."""

    _is_product = _is_local = True

    @abstractmethod
    def _factor(self, difference: Floats) -> Floats: ...

    def _column_factors(self, x: Floats, z: Floats) -> Floats:
        return self._factor(x - z)

    def _values(self, X: Matrix, Z: Matrix) -> Floats:
        width = X.shape[1]
        if sp.issparse(X) and sp.issparse(Z):
            used = np.union1d(X.indices, Z.indices)
            X, Z = X[:, used], Z[:, used]
        values = np.full((X.shape[0], Z.shape[0]), self._peak(width - X.shape[1]))
        with np.errstate(over="ignore"):
            for left, right in zip(dense(X).T, dense(Z).T, strict=True):
                values *= self._factor(left[:, None] - right)
        return values

    def _diagonal(self, X: Matrix) -> Floats:
        return np.full(X.shape[0], self._peak(X.shape[1]))

    def _peak(self, width: int) -> float:
        with np.errstate(over="ignore"):
            return float(self._factor(np.zeros(1))[0] ** width)

    @property
    def separates_finite_sets(self) -> bool:
        return not self.merges_points


@dataclass(init=False)
class Gaussian(StationaryKernel):
    """``exp(-gamma |x - z|^2)``, which scikit-learn calls "rbf" (S.k.gauss).

    Parameters
    ----------
    gamma : float or None
        How fast it falls. By default 1.
    sigma : float or None
        In place of that, its width: ``gamma = 1 / (2 sigma^2)``.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Gaussian(sigma=1)([0], [1]), 4)
    0.6065
    """

    gamma: float
    _name, _short_name, _options = "gaussian", "rbf", ("gamma",)

    def __init__(self, gamma: float | None = None, *, sigma: float | None = None) -> None:
        if sigma is not None:
            if gamma is not None:
                raise OptionError("Give gamma or sigma, not both: gamma is 1 / (2 sigma^2).")
            require_number("sigma", sigma, above=0)
            gamma = 0.5 / sigma / sigma
        self.gamma = 1.0 if gamma is None else gamma
        require_number("gamma", self.gamma, least=0)

    @property
    def sigma(self) -> float:
        return math.sqrt(0.5 / self.gamma) if self.gamma else math.inf

    @property
    def merges_points(self) -> bool:
        return bool(self.gamma == 0)

    def set_params(self, **params: Any) -> Self:
        if "sigma" in params:
            params["gamma"] = Gaussian(params.get("gamma"), sigma=params.pop("sigma")).gamma
        return super().set_params(**params)

    def _factor(self, difference: Floats) -> Floats:
        return np.exp(-self.gamma * difference * difference)

    def _peak(self, width: int) -> float:
        return 1.0

    def _recipe(self) -> Recipe:
        scale = math.sqrt(2 * _LOG2_E) * math.sqrt(self.gamma)
        return Recipe(Measure.SQUARED_DISTANCE, Profile.EXP2, scale, parameters=(0.0,))


@dataclass
class Laplacian(StationaryKernel):
    """``exp(-gamma |x - z|_1)``.

    Parameters
    ----------
    gamma : float
        How fast it falls.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Laplacian(0.5)([0, 0], [1, 1]), 4)
    0.3679
    """

    gamma: float = 1.0
    _name, _short_name, _options = "laplacian", "laplacian", ("gamma",)

    def __post_init__(self) -> None:
        require_number("gamma", self.gamma, above=0)

    @property
    def merges_points(self) -> bool:
        return False

    @classmethod
    def _scaled_gamma(cls, X: Matrix, weights: Floats) -> float:
        return absolute_gamma(X, weights)

    def _factor(self, difference: Floats) -> Floats:
        return np.asarray(np.exp(-self.gamma * np.abs(difference)))

    def _recipe(self) -> Recipe:
        return Recipe(Measure.ABSOLUTE_DISTANCE, Profile.EXP2, self.gamma * _LOG2_E, parameters=(0.0,))


@dataclass
class BSpline(StationaryKernel):
    """The product over columns of the centred B-spline of ``(x - z) / width`` (S.k.bspline).

    Parameters
    ----------
    degree : int
        An odd number; an even one gives no kernel.
    width : float
        Of each piece.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.BSpline(1, width=2)([0], [1]), 4)
    0.5
    """

    degree: int = 3
    _: KW_ONLY
    width: float = 1.0
    _name = "bspline"

    def __post_init__(self) -> None:
        require_number("degree", self.degree, least=0, most=15, whole=True)
        require_number("width", self.width, above=0)
        if self.degree % 2 == 0:
            raise OptionError(
                f"A B-spline of even degree ({self.degree}) is not positive semidefinite. "
                f"Use an odd degree, such as {self.degree + 1}."
            )

    @property
    def merges_points(self) -> bool:
        return False

    def _pieces(self) -> list[float]:
        """Weights of ``max(0, reach - |s|)^degree`` for a reach of 1, 2, ..., ``(degree + 1) / 2``."""
        inwards = range((self.degree + 1) // 2)
        return [(-1) ** i * math.comb(self.degree + 1, i) / math.factorial(self.degree) for i in inwards][::-1]

    def _factor(self, difference: Floats) -> Floats:
        distance = np.abs(difference) / self.width
        pieces = enumerate(self._pieces(), start=1)
        return np.asarray(sum(weight * np.maximum(0, reach - distance) ** self.degree for reach, weight in pieces))

    def _recipe(self) -> Recipe:
        return Recipe(Measure.SPLINE, scale=1 / self.width, parameters=tuple(self._pieces()))


def _on_circles(angles: Floats) -> Floats:
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(angles), -1)


@dataclass
class Dirichlet(StationaryKernel):
    """The product over columns of ``1 + 2 sum of cos(k (x - z))``, for k from 1 to ``order`` (S.k.dirichlet).

    Parameters
    ----------
    order : int
        The highest frequency.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Dirichlet(2)([0], [0]), 4)
    5.0
    """

    order: int = 3
    _name = "dirichlet"

    def __post_init__(self) -> None:
        require_number("order", self.order, least=0, most=1000, whole=True)

    @property
    def merges_points(self) -> bool:
        return True  # those a period apart

    def _factor(self, difference: Floats) -> Floats:
        return sum((2 * np.cos(i * difference) for i in range(1, self.order + 1)), np.ones_like(difference))

    def _embedded(self, X: Matrix) -> Matrix:
        return _on_circles(dense(X))

    def _recipe(self) -> Recipe:
        return Recipe(Measure.DIRICHLET, parameters=(float(self.order),))


@dataclass
class Periodic(StationaryKernel):
    """``exp(-2 sum of sin^2(pi (x - z) / period) / length^2)`` (S.k.periodic).

    Parameters
    ----------
    period : float
        After which it repeats, in each column.
    length : float
        A smaller one makes it fall faster within a period.

    Examples
    --------
    >>> import hullgap
    >>> round(hullgap.kernels.Periodic(12)([1], [13]), 4)
    1.0
    """

    period: float = 1.0
    _: KW_ONLY
    length: float = 1.0
    _name = "periodic"

    def __post_init__(self) -> None:
        require_number("period", self.period, above=0)
        require_number("length", self.length, above=0)

    @property
    def merges_points(self) -> bool:
        return True  # those a period apart

    def _factor(self, difference: Floats) -> Floats:
        return np.exp(-2 * (np.sin(np.pi * np.fmod(difference, self.period) / self.period) / self.length) ** 2)

    def _embedded(self, X: Matrix) -> Matrix:
        if not sp.issparse(X):
            # Circles that are moved to pass through the origin have the same chords, and keep zeros as zeros.
            points = _on_circles(2 * np.pi * (np.mod(X, self.period) / self.period))
            points[:, ::2] -= 1.0
            return points
        points = self._embedded(X.data[:, None])
        columns = 2 * X.indices[:, None].astype(np.int64) + [0, 1]
        shape = X.shape[0], 2 * X.shape[1]
        return as_matrix(sp.csr_array((points.ravel(), columns.ravel(), 2 * X.indptr.astype(np.int64)), shape))

    def _recipe(self) -> Recipe:
        return Gaussian(sigma=self.length)._recipe()  # of the chords between points on the circles
