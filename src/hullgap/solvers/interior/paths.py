"""The two ways to solve the interior-point method's linear systems: in features, or in kernel values."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from hullgap.arrays import Floats, Matrix, squared_lengths
from hullgap.matrices.features import weighted_square
from hullgap.native.variables import Variables
from hullgap.solvers.interior.barrier import Barrier, Start


class Cholesky:
    """Of a matrix scaled to a unit diagonal, with the least ridge that rounding allows."""

    def __init__(self, matrix: Floats, extra_diagonal: Floats) -> None:
        diagonal = np.diagonal(matrix) + extra_diagonal
        self._scale = 1 / np.sqrt(np.maximum(diagonal, 1e-300))
        for ridge in (1e-15, 1e-13, 1e-11, 1e-8):
            scaled = matrix * self._scale
            scaled *= self._scale[:, None]
            np.fill_diagonal(scaled, 1 + ridge)
            self._factor, failed = dpotrf(scaled.T, overwrite_a=True, clean=False)
            if not failed:
                return
        raise np.linalg.LinAlgError("not positive definite")

    def solve(self, right: Floats) -> Floats:
        """``right`` is a vector, or several as rows."""
        return np.asarray(dpotrs(self._factor, (right * self._scale).T)[0].T * self._scale)


class FeatureShard:
    """Some rows' share of the normal equations. A *plane* is ``w`` followed by the levels."""

    def __init__(self, features: Matrix, variables: Variables, start: Start) -> None:
        self.barrier = Barrier(variables, start, np.sqrt(squared_lengths(features)))
        self._features, self._across = features, features.T
        self._members = 1.0 * (variables.groups == np.arange(len(start.below))[:, None])

    def linearise(self, step: float, plane: Floats) -> tuple[Floats, Floats, Floats]:
        barrier, width = self.barrier, self._features.shape[1]
        if step:
            barrier.advance(step)
        self._give = 1 / barrier.stiffness()
        self.residual = barrier.variables.linear - self._scores(plane)
        sums = self._sums(np.vstack([self._give * self.residual, barrier.weights, self._members * self._give]))
        normal = np.empty((len(plane), len(plane)))
        normal[:width, :width] = weighted_square(self._features, self._give)
        normal[width:], normal[:, width:] = sums[2:], sums[2:].T
        figures = np.array([barrier.complementarity(), barrier.variables.linear @ barrier.weights])
        return normal, sums[:2], figures

    def predict(self, plane_move: Floats) -> tuple[float, float, Floats]:
        reach, square, self._pushes = self.barrier.predict(self._give * (self.residual - self._scores(plane_move)))
        return reach, square, self._sums(self._pushes * self._give)

    def correct(self, plane_move: Floats, target: float, trust: float) -> float:
        push = target * self._pushes[0] + trust * self._pushes[1]
        return self.barrier.correct(self._give * (self.residual + push - self._scores(plane_move)), target, trust)

    def _scores(self, plane: Floats) -> Floats:
        width = self._features.shape[1]
        return np.asarray(self._features @ plane[:width] + plane[width:] @ self._members)

    def _sums(self, vectors: Floats) -> Floats:
        return np.hstack([(self._across @ vectors.T).T, vectors @ self._members.T])


class Shards:
    """Several shards that answer as one. ``each`` calls a method, by name and with arguments, on all of them."""

    def __init__(self, each: Callable[..., list[Any]]) -> None:
        self._each = each

    def linearise(self, step: float, plane: Floats) -> tuple[Floats, Floats, Floats]:
        normals, sums, figures = zip(*self._each("linearise", step, plane), strict=True)
        return reduce(np.add, normals), reduce(np.add, sums), reduce(np.add, figures)

    def predict(self, plane_move: Floats) -> tuple[float, float, Floats]:
        reaches, squares, pushes = zip(*self._each("predict", plane_move), strict=True)
        return float(np.max(reaches)), float(sum(squares)), reduce(np.add, pushes)

    def correct(self, plane_move: Floats, target: float, trust: float) -> float:
        return float(np.max(self._each("correct", plane_move, target, trust)))


class FeaturePath:
    """Keeps ``w`` as an unknown of its own: summed from the weights it would lose its digits."""

    def __init__(self, shards: Shards, size: int, width: int, totals: Floats) -> None:
        self._shards, self.size, self._width, self._totals = shards, size, width, totals
        self.plane = np.zeros(width + len(totals))
        self.aim = self._move = np.zeros_like(self.plane)

    def linearise(self, step: float) -> tuple[float, float]:
        self.plane = self.plane + step * self._move
        normal, sums, figures = self._shards.linearise(step, self.plane)
        w = self.plane[: self._width]
        self._right = sums[0] + (sums[1] - np.r_[w, self._totals])
        self._factor = Cholesky(normal, (np.arange(len(self.plane)) < self._width).astype(np.float64))
        return float(figures[0]), float(w @ w / 2 + abs(figures[1]))

    def predict(self) -> tuple[float, float]:
        self.aim = self._factor.solve(self._right)
        reach, square, self._pushes = self._shards.predict(self.aim)
        return reach, square

    def correct(self, target: float, trust: float) -> float:
        self._move = self._factor.solve(self._right + target * self._pushes[0] + trust * self._pushes[1])
        return self._shards.correct(self._move, target, trust)


class LevelledSystem:
    """Solves ``(K + diag(stiffness)) @ move + level_move = right`` for a move with given group sums."""

    def __init__(self, matrix: Floats, stiffness: Floats, members: Floats) -> None:
        self._members, self._factor = members, Cholesky(matrix, stiffness)
        self._response = self._factor.solve(members)

    def solve(self, right: Floats, missing: Floats) -> tuple[Floats, Floats]:
        move = self._factor.solve(right)
        levels = np.linalg.solve(self._members @ self._response.T, self._members @ move - missing)
        return move - levels @ self._response, np.asarray(levels, np.float64)


class GramPath:
    def __init__(self, matrix: Floats, variables: Variables, totals: Floats, start: Start, lengths: Floats) -> None:
        self.barrier = Barrier(variables, start, lengths)
        self.size, self._matrix, self._totals = len(matrix), matrix, totals
        self.members = 1.0 * (variables.groups == np.arange(len(totals))[:, None])
        self._levels = self._level_move = np.zeros(len(totals))

    def linearise(self, step: float) -> tuple[float, float]:
        barrier = self.barrier
        if step:
            barrier.advance(step)
        self._levels = self._levels + step * self._level_move
        scores, linear = self._matrix @ barrier.weights, barrier.variables.linear
        self._residual = linear - scores - self._levels @ self.members
        self._missing = self._totals - self.members @ barrier.weights
        self.__dict__.pop("_system", None)  # so that two factors never share the memory
        self._system = LevelledSystem(self._matrix, barrier.stiffness(), self.members)
        return barrier.complementarity(), float(abs(scores @ barrier.weights) / 2 + abs(linear @ barrier.weights))

    def predict(self) -> tuple[float, float]:
        reach, square, self._pushes = self.barrier.predict(self._system.solve(self._residual, self._missing)[0])
        return reach, square

    def correct(self, target: float, trust: float) -> float:
        right = self._residual + target * self._pushes[0] + trust * self._pushes[1]
        move, self._level_move = self._system.solve(right, self._missing)
        return self.barrier.correct(move, target, trust)
