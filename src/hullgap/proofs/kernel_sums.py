"""Kernel sums in plain NumPy, each with a bound on its rounding error (F1).

The bounds take ``exp``, ``sin``, ``cos`` and powers to be good to 2 units in the last place. A small whole
number beside `UNIT` counts the roundings of a formula, with some to spare.
"""

import math

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import (
    Floats,
    Matrix,
    centre_of,
    column_peaks,
    dense,
    slices,
    squared_lengths,
    translated,
)
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.kernels import BSpline, Dirichlet, Exponential, Gaussian, Kernel, Laplacian, Periodic
from hullgap.kernels.dot_product import SeriesKernel
from hullgap.proofs.wide import ignores_empty_columns

UNIT = 2.0**-53  # the relative error of one rounding
TINY = 1e-300  # covers underflow
SAFETY = 1.01  # covers the rounding of a bound itself, and the products of errors

_VALUES_AT_ONCE = 2**18
_TERMS_AT_ONCE = 256

_GOOD_PRODUCTS = 1e-10  # the error up to which distances are taken from inner products
_GOOD_SPARSE_PRODUCTS = 1e-3  # since the other way fills the rows out
_GAMMA_RANGE = 1e250  # beyond which, either way, a distance that overflows or underflows could matter
_FIRST_ORDER = 0.1  # the relative error up to which those of a product's factors simply add


def require_provable(kernel: object) -> Kernel:
    """Return a definite kernel whose rounding can be bounded, and which a proof can name."""
    if not (isinstance(kernel, Kernel) and kernel._is_compiled):
        raise InputError(
            "A proof needs the kernel's formula: the rounding of a function or a table cannot be bounded, and verify "
            "runs no code of yours. Use a built-in kernel; or measure the gap with hullgap.distance. Of the functions "
            "that give proofs, only check takes a DotProduct."
        )
    return require_definite(kernel)


def require_definite(kernel: object) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise InputError("This needs the kernel's formula. Use one of hullgap.kernels, not a function or a table.")
    if not kernel.positive_semidefinite:
        raise InputError(f"{kernel!r} is indefinite: it has no feature space, and so no hulls. Use another kernel.")
    return kernel


def bounded_sums(kernel: Kernel, X: Matrix, Z: Matrix, coefficients: Floats) -> tuple[Floats, Floats]:
    """Return ``K(X, Z) @ coefficients``, and for each entry a bound on its error."""
    sums, errors = np.zeros(X.shape[0]), np.full(X.shape[0], TINY)
    summing = 2 * UNIT * (min(len(coefficients), _TERMS_AT_ONCE) + len(coefficients) / _TERMS_AT_ONCE + 3)
    with np.errstate(all="ignore"):
        for terms in slices(len(coefficients), _TERMS_AT_ONCE):
            sizes = np.abs(coefficients[terms])
            for part in slices(X.shape[0], _VALUES_AT_ONCE // len(sizes)):
                values, error = _values(kernel, X[part], Z[terms])
                sums[part] += values @ coefficients[terms]
                errors[part] += summing * (np.abs(values, out=values) @ sizes)
                errors[part] += error @ sizes if isinstance(error, np.ndarray) else error * sizes.sum()
    return sums, np.where(np.isfinite(sums + errors), SAFETY * errors, np.inf)


def _values(kernel: Kernel, X: Matrix, Z: Matrix) -> tuple[Floats, Floats | float]:
    """Return the kernel's values, and a bound on the error of each or of all."""
    width = X.shape[1]
    if ignores_empty_columns(kernel):
        columns = Columns.in_use(X, Z)
        X = columns.narrowed(X)
        Z = columns.narrowed(Z)
    if (roundings := kernel._roundings(X, Z)) is not None:
        return kernel._values(X, Z), roundings * UNIT
    if isinstance(kernel, SeriesKernel):
        return _series_values(kernel, X, Z)
    if isinstance(kernel, Gaussian):
        return _gaussian_by_products(kernel, X, Z) or _by_differences(kernel.gamma, "sqeuclidean", X, Z, width)
    if isinstance(kernel, Laplacian):
        return _by_differences(kernel.gamma, "cityblock", X, Z, width)
    return _product_values(kernel, X, Z, width)


def _gaussian_by_products(kernel: Gaussian, X: Matrix, Z: Matrix) -> tuple[Floats, float] | None:
    """Return the values by way of ``|x|^2 + |z|^2 - 2 x.z``, or None if too much would cancel in that."""
    centre = centre_of(Z)
    left, right = (translated(rows, centre) for rows in (X, Z))
    own, theirs = map(squared_lengths, (left, right))
    error = 4 * (depth_of(left) + depth_of(right) + 8) * UNIT * kernel.gamma * (own.max() + theirs.max())
    if not error < (_GOOD_SPARSE_PRODUCTS if sp.issparse(X) else _GOOD_PRODUCTS):
        return None
    exponents = kernel.gamma * np.minimum(2 * dense(left @ right.T) - own[:, None] - theirs, 0)
    return np.exp(exponents, out=exponents), float(error + 8 * UNIT)


def _by_differences(gamma: float, metric: str, X: Matrix, Z: Matrix, width: int) -> tuple[Floats, float]:
    from scipy.spatial.distance import cdist

    is_in_range = 1 / _GAMMA_RANGE < gamma < _GAMMA_RANGE or gamma == 0
    error = (width + 8) * UNIT if is_in_range else math.inf
    return np.exp(-gamma * cdist(dense(X), dense(Z), metric)), error


def _product_values(kernel: Kernel, X: Matrix, Z: Matrix, width: int) -> tuple[Floats, float]:
    """Return the values of a kernel that has a factor for each column. ``each`` counts the roundings of one."""
    reach = float((column_peaks(X) + column_peaks(Z)).max())
    if isinstance(kernel, BSpline):
        size = sum(abs(weight) * end**kernel.degree for end, weight in enumerate(kernel._pieces(), start=1))
        each = (4.0 * kernel.degree + 16) * size
    elif isinstance(kernel, Dirichlet):
        each = 2 * kernel.order * (reach + 1) + 16
    else:
        assert isinstance(kernel, Periodic)
        each = 8 * math.pi * (reach / kernel.period + 4) / kernel.length**2 + 16
    relative = 2 * width * each * UNIT
    return kernel._values(X, Z), relative * max(kernel._largest(Z), 1.0) if relative < _FIRST_ORDER else math.inf


def _series_values(kernel: SeriesKernel, X: Matrix, Z: Matrix) -> tuple[Floats, Floats]:
    """No coefficient is negative, so the value at ``|x| |z|`` bounds every term and every slope."""
    products = 2 * (min(depth_of(X), depth_of(Z)) + 8) * UNIT
    reach = np.outer(np.sqrt(squared_lengths(X)), np.sqrt(squared_lengths(Z))) * (1 + (X.shape[1] + 8) * 2 * UNIT)
    if kernel._degree is not None:
        return kernel._values(X, Z), (kernel._degree + 1) * products * kernel._profile(reach) + TINY
    if isinstance(kernel, Exponential):
        exponents = kernel.gamma * reach
        return kernel._values(X, Z), np.exp(exponents) * (np.expm1(products * exponents) + 8 * UNIT) + TINY
    power = getattr(kernel, "p", 1)
    room = np.maximum(1 - reach - products, 0)
    return kernel._values(X, Z), 4 * power * products / room ** (power + 1)


def depth_of(X: Matrix) -> int:
    """Return the most terms that an inner product with one of the rows has."""
    return int(np.diff(X.indptr).max(initial=0)) if sp.issparse(X) else int(X.shape[1])
