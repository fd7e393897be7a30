"""Kernels by name: scikit-learn's names, and ours for files and the command line."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, dot, entries, entry_rows, slices, squared_lengths
from hullgap.errors import InputError, OptionError, require_choice
from hullgap.kernels.base import Kernel
from hullgap.kernels.dot_product import (
    Exponential,
    Geometric,
    InfinitePolynomial,
    Linear,
    Polynomial,
    Series,
    Sigmoid,
    Vovk,
)
from hullgap.kernels.stationary import BSpline, Dirichlet, Gaussian, Laplacian, Periodic

NAMED: dict[str, type[Kernel]] = {
    "linear": Linear,
    "poly": Polynomial,
    "rbf": Gaussian,
    "laplacian": Laplacian,
    "sigmoid": Sigmoid,
}
"""The kernels that an estimator takes by name."""

_ENTRIES_AT_ONCE = 2**16
_MIN_GAMMA, _MAX_GAMMA = 1e-290, 1e290
_ROUNDED_VARIANCE = 1e-20  # of the squared mean; less may be the rounding of equal entries

_DOT_PRODUCT = (Linear, Polynomial, Geometric, Exponential, Vovk, InfinitePolynomial, Series, Sigmoid)
KERNELS: dict[str, type[Kernel]] = {
    kind._name: kind for kind in (*_DOT_PRODUCT, Gaussian, Laplacian, BSpline, Dirichlet, Periodic)
}


def kernel_named(
    kernel: Any, X: Matrix, weights: Floats | None = None, gamma: Any = "scale", degree: int = 3, coef0: float = 0.0
) -> Any:
    """Return the kernel that scikit-learn's parameters stand for. A function passes through."""
    if isinstance(kernel, Kernel):
        return type(kernel)(**kernel.get_params())  # a copy, which a later set_params cannot reach
    if callable(kernel):
        return kernel
    require_choice("kernel", kernel, tuple(NAMED))
    kind = NAMED[kernel]
    if kind is Linear:
        return Linear()
    value = _gamma_for_rows(kind, gamma, X, weights)
    if kind is Polynomial:
        return Polynomial(int(degree), coef0=float(coef0), gamma=value)
    if kind is Sigmoid:
        return Sigmoid(value, coef0=float(coef0))
    return Laplacian(value) if kind is Laplacian else Gaussian(value)


def kernel_for_rows(kernel: Any, X: Matrix, weights: Floats | None = None, gamma: Any = "scale", **others: Any) -> Any:
    """Return the kernel that the command line's options stand for. There ``gamma`` also sets a kernel object's."""
    if not (isinstance(kernel, Kernel) and "gamma" in kernel.get_params()):
        return kernel_named(kernel, X, weights, gamma, **others)
    return type(kernel)(**kernel.get_params() | {"gamma": _gamma_for_rows(type(kernel), gamma, X, weights)})


def _gamma_for_rows(kind: type[Kernel], gamma: Any, X: Matrix, weights: Floats | None) -> float:
    """Return the number that ``gamma`` stands for under a kernel of that kind."""
    if gamma == "scale":
        rule = _GAMMA_RULES.get(kind, scaled_gamma)
        return rule(X, np.ones(X.shape[0]) if weights is None else weights)
    return 1 / X.shape[1] if gamma == "auto" else float(gamma)


def entry_moments(X: Matrix, weights: Floats) -> tuple[float, float]:
    """Return the mean of all entries, and their variance times the number of columns."""
    shares = weights / weights.sum()
    width = X.shape[1]
    with np.errstate(all="ignore"):
        if sp.issparse(X):
            values = entries(X)
            entry_shares = shares[entry_rows(X)]
            mean = dot(entry_shares, values) / width
            spread = dot(entry_shares, (values - mean) ** 2) + dot(shares, width - np.diff(X.indptr)) * mean**2
        else:
            mean = dot(shares, np.einsum("ij->i", X, dtype=np.float64, casting="same_kind")) / width
            spread = 0.0
            for part in slices(len(X), _ENTRIES_AT_ONCE // width):
                spread += dot(shares[part], squared_lengths(np.subtract(X[part], mean, dtype=np.float64)))
    return float(mean), float(spread)


def scaled_gamma(X: Matrix, weights: Floats) -> float:
    """Return one over the columns times the variance of all entries, a row counting as often as its weight."""
    mean, spread = entry_moments(X, weights)
    with np.errstate(all="ignore"):
        gamma = float(1 / np.float64(spread))
    is_in_range = _MIN_GAMMA < gamma < _MAX_GAMMA
    if is_in_range and spread > _ROUNDED_VARIANCE * mean * mean:
        return gamma
    values = entries(X)
    if not len(values) or (len(values) == X.shape[0] * X.shape[1] and values.min() == values.max()):
        return 1.0
    if is_in_range:
        return gamma
    raise InputError(
        f"gamma='scale' is out of the range of float64 for values of size {np.abs(values).max():.3g}. "
        "Multiply the data by a constant that brings them nearer to 1."
    )


def _laplacian_gamma(X: Matrix, weights: Floats) -> float:
    """Return one over the columns times the mean absolute deviation of all entries."""
    mean, shares = entry_moments(X, weights)[0], weights / weights.sum()
    if sp.issparse(X):
        zeros = dot(shares, X.shape[1] - np.diff(X.indptr))
        deviation = dot(shares[entry_rows(X)], np.abs(entries(X) - mean)) + zeros * abs(mean)
    else:
        parts = slices(len(X), _ENTRIES_AT_ONCE // X.shape[1])
        deviation = sum(dot(shares[part], np.abs(X[part] - np.float64(mean)).sum(axis=1)) for part in parts)
    return 1 / float(deviation) if deviation > _ROUNDED_VARIANCE**0.5 * abs(mean) else 1.0


def _exponential_gamma(X: Matrix, weights: Floats) -> float:
    """Return one over the rows' mean squared length, so that rows far from the origin do not overflow."""
    squared_length = float(np.average(squared_lengths(X), weights=weights))
    return 1 / squared_length if squared_length else 1.0


_GAMMA_RULES = {Laplacian: _laplacian_gamma, Exponential: _exponential_gamma}


def kernel_to_json(kernel: Kernel) -> dict[str, Any]:
    if not kernel._is_compiled:
        raise InputError(f"A file holds no code, so not {kernel!r}. Use another of hullgap.kernels, or pickle.")
    return {"name": kernel._name} | {name: np.asarray(value).tolist() for name, value in kernel.get_params().items()}


def kernel_from_json(fields: dict[str, Any]) -> Kernel:
    parameters = dict(fields)
    name = parameters.pop("name")
    if name not in KERNELS:
        raise OptionError(f"There is no kernel {name!r}. Choose from: rbf, poly, {', '.join(KERNELS)}.")
    try:
        return KERNELS[name](**parameters)
    except OptionError:
        raise
    except TypeError:
        known = ", ".join(KERNELS[name].__dataclass_fields__.keys() - {"_name"}) or "none"
        raise OptionError(
            f"The parameters of the {name} kernel are: {known}. Got: {', '.join(parameters) or 'none'}."
        ) from None
