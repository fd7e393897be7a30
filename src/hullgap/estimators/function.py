"""A machine as an element of its kernel's function space (S.rkhs)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Matrix, as_points, dense, slices
from hullgap.errors import InputError
from hullgap.kernels import Kernel, Linear
from hullgap.matrices.scoring import KernelSums
from hullgap.models.bare_planes import is_bare
from hullgap.models.model import Model, Sharing
from hullgap.models.planes import Planes, summed_rows
from hullgap.native.threads import Team
from hullgap.proofs.kernel_sums import require_definite

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class KernelFunction:
    """``f(x) = sum of coefficients[i] * kernel(points[i], x)``. The model's score is ``f(x) + intercept``."""

    kernel: Kernel
    points: Matrix = field(repr=False)
    coefficients: Floats = field(repr=False)
    intercept: float

    @classmethod
    def _of_machine(cls, model: Model, machine: int) -> "KernelFunction":
        """Return one of a model's machines, on the support vectors that it uses."""
        kernel = require_definite(model.space)
        if is_bare(model):
            assert model.coef is not None
            return cls(kernel, model.coef[[machine]], np.ones(1), float(model.intercept[machine]))
        dual_coef = dense(model.dual_coef_by_machine[[machine]])[0]
        used = np.flatnonzero(dual_coef)
        return cls(kernel, model.vectors[used], dual_coef[used], float(model.intercept[machine]))

    def __call__(self, X: Any) -> Floats:
        """Return ``f(x)`` for each row."""
        X = as_points(X, "X")
        if X.shape[1] != self.points.shape[1]:
            raise InputError(f"X has {X.shape[1]} columns, but the function takes {self.points.shape[1]}.")
        self.kernel._check_domain(X)
        if isinstance(self.kernel, Linear) or not len(self.coefficients):
            return Planes(summed_rows(self.coefficients[None], self.points))(X)[:, 0]
        if not self.kernel._is_compiled:
            parts = slices(X.shape[0], _VALUES_AT_ONCE // len(self.coefficients))
            return np.concatenate([self.kernel._values(X[part], self.points) @ self.coefficients for part in parts])
        sharing = Sharing.of_one(len(self.coefficients))
        sums = KernelSums(self.kernel, self.points, self.coefficients[None], *sharing, float(self.coefficients.sum()))
        return sums(X, Team())[:, 0]

    def inner(self, other: "KernelFunction") -> float:
        """Return the inner product with another function of the same kernel."""
        if other.kernel != self.kernel:
            raise InputError(f"Functions of {self.kernel!r} and {other.kernel!r} lie in different spaces.")
        if not len(other.coefficients):
            return 0.0
        return float(other.coefficients @ self(other.points))

    @property
    def norm(self) -> float:
        """The length of ``w`` in the feature space; the margin is its inverse."""
        return math.sqrt(max(self.inner(self), 0.0))
