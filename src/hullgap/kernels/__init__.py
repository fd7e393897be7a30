"""Kernels: each one's formula, domain and power series."""

from hullgap.exports import exported_from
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
from hullgap.kernels.given import DotProduct
from hullgap.kernels.stationary import BSpline, Dirichlet, Gaussian, Laplacian, Periodic

__all__ = [
    "BSpline",
    "ChiSquared",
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
    "Tanimoto",
    "Vovk",
]

for _name in __all__:
    exported_from(__name__)(globals()[_name])
