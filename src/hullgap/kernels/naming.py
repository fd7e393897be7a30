"""Kernels by name: the estimators' names, which are scikit-learn's where it has one, and ours for files."""

from typing import Any

import numpy as np

from hullgap.arrays import Floats, Matrix
from hullgap.errors import InputError, OptionError, require_choice
from hullgap.kernels.base import Kernel
from hullgap.kernels.counts import ChiSquared, Tanimoto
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

_DOT_PRODUCT = (Linear, Polynomial, Geometric, Exponential, Vovk, InfinitePolynomial, Series, Sigmoid)
_OTHERS = (Gaussian, Laplacian, BSpline, Dirichlet, Periodic, Tanimoto, ChiSquared)

KERNELS: dict[str, type[Kernel]] = {kind._name: kind for kind in (*_DOT_PRODUCT, *_OTHERS)}
"""The kernels that a file can name."""

NAMED: dict[str, type[Kernel]] = {kind._short_name: kind for kind in KERNELS.values() if kind._short_name}
"""The kernels that an estimator takes by name."""


def kind_of(kernel: Any) -> type[Kernel]:
    """Return the class of a kernel or of a name. For a function or a table it is `Kernel`, which claims nothing."""
    if isinstance(kernel, Kernel):
        return type(kernel)
    return NAMED.get(kernel, Kernel) if isinstance(kernel, str) else Kernel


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
    options: dict[str, Any] = {"degree": int(degree), "coef0": float(coef0)}
    if "gamma" in kind._options:
        options["gamma"] = _gamma_for_rows(kind, gamma, X, weights)
    return kind(**{name: options[name] for name in kind._options})


def kernel_for_rows(kernel: Any, X: Matrix, weights: Floats | None = None, gamma: Any = "scale", **others: Any) -> Any:
    """Return the kernel that the command line's options stand for. There ``gamma`` also sets a kernel object's."""
    if not (isinstance(kernel, Kernel) and "gamma" in kernel.get_params()):
        return kernel_named(kernel, X, weights, gamma, **others)
    return type(kernel)(**kernel.get_params() | {"gamma": _gamma_for_rows(type(kernel), gamma, X, weights)})


def _gamma_for_rows(kind: type[Kernel], gamma: Any, X: Matrix, weights: Floats | None) -> float:
    """Return the number that ``gamma`` stands for under a kernel of that kind."""
    if gamma == "scale":
        kind._check_cells(X)
        return kind._scaled_gamma(X, np.ones(X.shape[0]) if weights is None else weights)
    return 1 / X.shape[1] if gamma == "auto" else float(gamma)


def kernel_to_json(kernel: Kernel) -> dict[str, Any]:
    if not kernel._is_compiled:
        raise InputError(f"A file holds no code, so not {kernel!r}. Use another of hullgap.kernels, or pickle.")
    return {"name": kernel._name} | {name: np.asarray(value).tolist() for name, value in kernel.get_params().items()}


def kernel_from_json(fields: dict[str, Any]) -> Kernel:
    parameters = dict(fields)
    name = parameters.pop("name")
    if name not in KERNELS:
        raise OptionError(f"There is no kernel {name!r}. Choose from: {', '.join(NAMED | KERNELS)}.")
    try:
        return KERNELS[name](**parameters)
    except OptionError:
        raise
    except TypeError:
        known = ", ".join(KERNELS[name].__dataclass_fields__.keys() - vars(Kernel)["__annotations__"].keys()) or "none"
        raise OptionError(
            f"The parameters of the {name} kernel are: {known}. Got: {', '.join(parameters) or 'none'}."
        ) from None
