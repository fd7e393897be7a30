"""The two ways to solve the Newton system: by normal equations in features, or in the kernel's values.

In features, a *plane* is ``coef`` followed by the biases, and a variable's *extended row* is its coordinates followed
by its membership of each group.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Matrix, squared_lengths
from hullgap.matrices.features import weighted_square
from hullgap.native.variables import Variables
from hullgap.solvers.dual.interior.barrier import Barrier, Centring, PathStart, Prediction
from hullgap.solvers.dual.interior.systems import BorderedSystem, Cholesky, membership


class NormalEquations(NamedTuple):
    """Sums over some variables. Those of several shards add up, field by field."""

    square: Floats  # of the extended rows, each over its curvature
    residual_sum: Floats  # of the extended rows, each times its residual over its curvature
    dual_sum: Floats  # of the extended rows, each times its variable
    complementarity: float
    gain: float  # linear @ dual


class FeatureShard:
    """Some variables with their rows' coordinates. It does their share of each stage of a `FeaturePath`."""

    def __init__(self, coordinates: Matrix, variables: Variables, start: PathStart) -> None:
        self.barrier = Barrier(variables, start, np.sqrt(squared_lengths(coordinates)))
        self._coordinates = coordinates
        self._transposed = coordinates.T
        self._members = membership(variables.groups, len(start.lower_shares))

    def linearise(self, step: float, plane: Floats) -> NormalEquations:
        """Advance by ``step``, and return this shard's part of the normal equations at that plane."""
        barrier, width = self.barrier, self._coordinates.shape[1]
        if step:
            barrier.advance(step)
        self._inverse_curvature = inverse = 1 / barrier.curvature()
        self._residual = barrier.variables.linear - self._scores(plane)
        sums = self._sums(np.vstack([inverse * self._residual, barrier.dual, self._members * inverse]))
        residual_sum, dual_sum, border = sums[0], sums[1], sums[2:]

        square = np.empty((len(plane), len(plane)))
        square[:width, :width] = weighted_square(self._coordinates, inverse)
        square[width:] = border
        square[:, width:] = border.T
        gain = float(barrier.variables.linear @ barrier.dual)
        return NormalEquations(square, residual_sum, dual_sum, barrier.complementarity(), gain)

    def predict(self, plane_move: Floats) -> Prediction:
        """Return the prediction for that move, with its corrections as right-hand sides of the normal equations."""
        prediction = self.barrier.predict(self._inverse_curvature * (self._residual - self._scores(plane_move)))
        self._corrections = prediction.corrections
        return prediction._replace(corrections=self._sums(self._corrections * self._inverse_curvature))

    def correct(self, plane_move: Floats, centring: Centring) -> float:
        """Take in the plane's corrected move, and return the reach of the variables' move that goes with it."""
        correction = centring.target * self._corrections[0] + centring.trust * self._corrections[1]
        move = self._inverse_curvature * (self._residual + correction - self._scores(plane_move))
        return self.barrier.correct(move, centring)

    def _scores(self, plane: Floats) -> Floats:
        """Return each extended row's inner product with the plane."""
        width = self._coordinates.shape[1]
        return np.asarray(self._coordinates @ plane[:width] + plane[width:] @ self._members)

    def _sums(self, coefficients: Floats) -> Floats:
        """Return the weighted sum of the extended rows, for each row of coefficients."""
        return np.hstack([(self._transposed @ coefficients.T).T, coefficients @ self._members.T])


class Shards:
    """Several shards that answer as one `FeatureShard`. ``call_each`` calls a method, by name, on all of them."""

    def __init__(self, call_each: Callable[..., list[Any]]) -> None:
        self._call_each = call_each

    def linearise(self, step: float, plane: Floats) -> NormalEquations:
        fields = zip(*self._call_each("linearise", step, plane), strict=True)
        return NormalEquations(*(reduce(np.add, parts) for parts in fields))

    def predict(self, plane_move: Floats) -> Prediction:
        reaches, square_terms, corrections = zip(*self._call_each("predict", plane_move), strict=True)
        return Prediction(float(np.max(reaches)), float(sum(square_terms)), reduce(np.add, corrections))

    def correct(self, plane_move: Floats, centring: Centring) -> float:
        return float(np.max(self._call_each("correct", plane_move, centring)))


class FeaturePath:
    """A `CentralPath` whose system has the order of the features.

    It keeps ``coef`` as an unknown of its own, which would lose its digits if it were summed from the variables.
    """

    def __init__(self, shards: Shards, size: int, width: int, totals: Floats) -> None:
        self.size = size
        self._shards, self._width, self._totals = shards, width, totals
        self._plane = np.zeros(width + len(totals))
        self._affine_move = np.zeros_like(self._plane)
        self._move = np.zeros_like(self._plane)

    @property
    def coef(self) -> Floats:
        return self._plane[: self._width]

    @property
    def predicted_coef(self) -> Floats:
        """The ``coef`` that the last prediction points to."""
        return self.coef + self._affine_move[: self._width]

    def linearise(self, step: float) -> tuple[float, float]:
        self._plane = self._plane + step * self._move
        equations = self._shards.linearise(step, self._plane)
        infeasibility = equations.dual_sum - np.r_[self.coef, self._totals]
        self._right_side = equations.residual_sum + infeasibility
        is_in_norm = np.arange(len(self._plane)) < self._width  # the biases cost nothing
        self._factor = Cholesky(equations.square, is_in_norm.astype(np.float64))
        return float(equations.complementarity), float(self.coef @ self.coef / 2 + abs(equations.gain))

    def predict(self) -> Prediction:
        self._affine_move = self._factor.solve(self._right_side)
        self._prediction = self._shards.predict(self._affine_move)
        return self._prediction

    def correct(self, centring: Centring) -> float:
        self._move = self._factor.solve(_corrected(self._right_side, self._prediction, centring))
        return self._shards.correct(self._move, centring)


class KernelPath:
    """A `CentralPath` whose system has the order of the variables. ``values`` is their positive semidefinite matrix."""

    def __init__(self, values: Floats, variables: Variables, totals: Floats, start: PathStart, lengths: Floats) -> None:
        self.size = len(values)
        self.barrier = Barrier(variables, start, lengths)
        self._values, self._totals = values, totals
        self._members = membership(variables.groups, len(totals))
        self._biases = np.zeros(len(totals))
        self._bias_move = np.zeros(len(totals))

    def linearise(self, step: float) -> tuple[float, float]:
        barrier, linear = self.barrier, self.barrier.variables.linear
        if step:
            barrier.advance(step)
        self._biases = self._biases + step * self._bias_move
        scores = self._values @ barrier.dual
        self._residual = linear - scores - self._biases @ self._members
        self._shortfall = self._totals - self._members @ barrier.dual
        self.__dict__.pop("_system", None)  # so that two factors never share the memory
        self._system = BorderedSystem(self._values, barrier.curvature(), self._members)
        return barrier.complementarity(), float(abs(scores @ barrier.dual) / 2 + abs(linear @ barrier.dual))

    def predict(self) -> Prediction:
        move, _ = self._system.solve(self._residual, self._shortfall)
        self._prediction = self.barrier.predict(move)
        return self._prediction

    def correct(self, centring: Centring) -> float:
        right_side = _corrected(self._residual, self._prediction, centring)
        move, self._bias_move = self._system.solve(right_side, self._shortfall)
        return self.barrier.correct(move, centring)


def _corrected(right_side: Floats, prediction: Prediction, centring: Centring) -> Floats:
    """Return the right-hand side of the corrected move, from that of the affine-scaling one."""
    to_path, against_square = prediction.corrections
    return np.asarray(right_side + centring.target * to_path + centring.trust * against_square)
