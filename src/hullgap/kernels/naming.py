"""Kernels by name, for files and the command line."""

from typing import Any

import numpy as np

from hullgap.errors import OptionError
from hullgap.kernels.base import Kernel
from hullgap.kernels.dot_product import Geometric, InfinitePolynomial, Linear, Polynomial, Series, Sigmoid, Vovk
from hullgap.kernels.stationary import BSpline, Dirichlet, Gaussian, Laplacian, Periodic

_DOT_PRODUCT = (Linear, Polynomial, Geometric, Vovk, InfinitePolynomial, Series, Sigmoid)
KERNELS: dict[str, type[Kernel]] = {
    kind._name: kind for kind in (*_DOT_PRODUCT, Gaussian, Laplacian, BSpline, Dirichlet, Periodic)
}


def kernel_to_json(kernel: Kernel) -> dict[str, Any]:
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
        raise OptionError(f"The parameters of the {name} kernel are: {known}. Got: {', '.join(parameters) or 'none'}.") from None
