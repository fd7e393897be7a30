"""Kernels: each one's formula, domain and power series."""

from hullgap.kernels.base import Kernel
from hullgap.kernels.dot_product import (
    Geometric,
    InfinitePolynomial,
    Linear,
    Polynomial,
    Series,
    Sigmoid,
    Vovk,
)
from hullgap.kernels.stationary import BSpline, Dirichlet, Gaussian, Laplacian, Periodic

__all__ = [
    "BSpline",
    "Dirichlet",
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
