"""A machine as an element of its kernel's function space (S.rkhs)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Matrix, as_points
from hullgap.errors import InputError
from hullgap.estimators.planes import Planes, summed_rows
from hullgap.kernels import Kernel, Linear
from hullgap.matrices.scoring import KernelSums
from hullgap.native.threads import Team


@dataclass(frozen=True, eq=False)
class KernelFunction:
    """``f(x) = sum of coefficients[i] * kernel(points[i], x)``. The model's score is ``f(x) + intercept``."""

    kernel: Kernel
    points: Matrix = field(repr=False)
    coefficients: Floats = field(repr=False)
    intercept: float

    def __call__(self, X: Any) -> Floats:
        X = as_points(X, "X")
        if X.shape[1] != self.points.shape[1]:
            raise InputError(f"X has {X.shape[1]} columns, but the function takes {self.points.shape[1]}.")
        self.kernel._check_domain(X)
        if isinstance(self.kernel, Linear) or not len(self.coefficients):
            return Planes(summed_rows(self.coefficients[None], self.points))(X)[:, 0]
        sums = KernelSums(
            self.kernel,
            self.points,
            self.coefficients[None],
            np.array([len(self.coefficients)]),
            np.zeros((1, 1), np.int64),
        )
        return sums(X, Team())[:, 0]

    def inner(self, other: "KernelFunction") -> float:
        """The inner product with another function of the same kernel."""
        if other.kernel != self.kernel:
            raise InputError(f"Functions of {self.kernel!r} and {other.kernel!r} lie in different spaces.")
        return float(other.coefficients @ self(other.points)) if len(other.coefficients) else 0.0

    @property
    def norm(self) -> float:
        """The length of the weight vector in the feature space; the margin is its inverse."""
        return math.sqrt(max(self.inner(self), 0.0))
