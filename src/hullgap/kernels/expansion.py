"""A series or Gaussian kernel's explicit map, cut after some degree (S.map, S.gauss)."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import gammainc

from hullgap.arrays import Floats, Matrix, squared_lengths
from hullgap.caching import cached_property
from hullgap.errors import InputError, require_number
from hullgap.kernels.base import Kernel
from hullgap.kernels.dot_product import MAX_TERMS, Exponential, SeriesKernel
from hullgap.kernels.monomials import Monomials
from hullgap.kernels.stationary import Gaussian

MAX_FEATURES = 5_000_000
MAX_MAP_ENTRIES = 2**30

_CANCELLATION = 1e-15  # of the whole series, when its first terms are taken from it
_TINY = 1e-300  # in place of a coefficient of 0, whose monomials are computed all the same


def is_expandable(kernel: object) -> bool:
    return isinstance(kernel, Gaussian) or (isinstance(kernel, SeriesKernel) and kernel.positive_semidefinite)


def require_expandable(kernel: object) -> None:
    if not is_expandable(kernel):
        raise InputError(
            f"{kernel!r} has no map into monomials. That needs a Gaussian, or a power series with no negative "
            "coefficient. Train with one (--kernel rbf), or use hullgap.MercerMap, which serves any kernel."
        )


def discarded(kernel: Kernel, degree: int, squares: Floats) -> Floats:
    """Return the squared length of the features above ``degree``, for rows of these squared lengths."""
    if isinstance(kernel, Gaussian):
        return np.asarray(gammainc(degree + 1, 2 * kernel.gamma * squares))
    if isinstance(kernel, Exponential):
        return np.asarray(kernel._profile(squares) * gammainc(degree + 1, kernel.gamma * squares))
    assert isinstance(kernel, SeriesKernel)
    if kernel._degree is not None:
        rest = kernel.series(max(kernel._degree, degree)) * (np.arange(max(kernel._degree, degree) + 1) > degree)
        return np.asarray(np.polyval(rest[::-1], squares))
    whole = kernel._profile(squares)
    return np.asarray(np.maximum(whole - np.polyval(kernel.series(degree)[::-1], squares), 0) + _CANCELLATION * whole)


def degree_for(kernel: Kernel, error: float, longest_square: float) -> int:
    """Return the least degree at which the kernel's values are off by at most ``error``."""
    for degree in range(MAX_TERMS):
        if discarded(kernel, degree, np.array([longest_square]))[0] <= error:
            return degree
    raise InputError(
        f"No degree up to {MAX_TERMS} keeps the error within {error:g}. Scale the rows down, or allow more."
    )


@dataclass(frozen=True)
class TruncatedMap:
    """The kernel's features up to ``degree``, for rows of ``width`` columns."""

    kernel: Kernel
    width: int
    degree: int

    def __post_init__(self) -> None:
        require_expandable(self.kernel)
        require_number("max_degree", self.degree, least=0, most=MAX_TERMS, whole=True)
        if self.monomials.count > MAX_FEATURES:
            raise InputError(
                f"{self.width:,} columns up to degree {self.degree} have {self.monomials.count:,} monomials, above the "
                f"limit of {MAX_FEATURES:,}. Lower max_degree, or use fewer columns."
            )

    @cached_property
    def monomials(self) -> Monomials:
        return Monomials(self.width, self.degree)

    @cached_property
    def series(self) -> Floats:
        """For the Gaussian, that of ``exp(2 gamma t)``, the kernel without its envelope."""
        if isinstance(self.kernel, Gaussian):
            with np.errstate(over="ignore"):
                return np.cumprod(np.r_[1.0, 2 * self.kernel.gamma / np.arange(1, self.degree + 1)], dtype=np.float64)
        assert isinstance(self.kernel, SeriesKernel)
        return self.kernel.series(self.degree)

    @cached_property
    def scales(self) -> Floats:
        return self.monomials.scales(self.series)

    def envelope(self, X: Matrix) -> Floats:
        """Return the factor on all the features of a row."""
        if isinstance(self.kernel, Gaussian):
            return np.exp(-self.kernel.gamma * squared_lengths(X))
        return np.ones(X.shape[0])

    def __call__(self, X: Matrix) -> Matrix:
        self.kernel._check_domain(X)
        if (size := self._entries(X)) > MAX_MAP_ENTRIES:
            raise InputError(
                f"The map of these {X.shape[0]:,} rows has {size:,} entries, above the limit of {MAX_MAP_ENTRIES:,}. "
                "Transform fewer rows at a time, or lower max_degree."
            )
        features = self.monomials.of(X, self.scales)
        if isinstance(self.kernel, Gaussian):
            if sp.issparse(features):
                features.data *= np.repeat(self.envelope(X), np.diff(features.indptr))
            else:
                with np.errstate(invalid="ignore"):
                    features *= self.envelope(X)[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.isfinite(np.polyval(self.series[::-1] + _TINY, squared_lengths(X).max())):
                raise InputError("The monomials of these rows overflow. Scale the columns, or lower max_degree.")
        return features

    def tail(self, X: Matrix) -> Floats:
        return discarded(self.kernel, self.degree, squared_lengths(X))

    def _entries(self, X: Matrix) -> int:
        if not sp.issparse(X):
            return int(X.shape[0]) * self.monomials.count
        counts = np.bincount(np.diff(X.indptr)).tolist()
        return sum(rows * math.comb(filled + self.degree, self.degree) for filled, rows in enumerate(counts) if rows)
