"""Kernels: each one's formula, domain and power series."""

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
from hullgap.kernels.given import DotProduct
from hullgap.kernels.stationary import BSpline, Dirichlet, Gaussian, Laplacian, Periodic

__all__ = [
    "BSpline",
    "Dirichlet",
    "DotProduct",
    "Exponential",
    "Gaussian",
    "Geometric",
    "InfinitePolynomial",
    "Kernel",
    "Laplacian",
    "Linear",
    "Periodic",
    "Polynomial",
    "Series",
    "Sigmoid",
    "Vovk",
]

# A pickle names a kernel by this package, so that its module is free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
