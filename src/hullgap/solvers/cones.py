"""Is a vector a non-negative sum of rows? Either it is, or a plane shows that it is not (Farkas).

Each row is its monomials and a 1, times its class's sign. Two questions take this form: whether
the hulls share a point, and whether a positive weight on every row can balance the classes.
Floating point guesses which rows are needed, and non-negative least squares (Lawson and Hanson
1974) in rational arithmetic goes on from that guess to the exact answer.
"""

import math
from typing import Any

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from flint import fmpq, fmpz_mat
from scipy.optimize import nnls

from hullgap.arrays import Floats, Ints, Mask, Matrix, dense, slices, squared_lengths
from hullgap.proofs.coordinates import Coordinates, Integers
from hullgap.proofs.witnesses import Balance, ExactPlane, SharedPoint
from hullgap.solvers.settings import Settings

MAX_UNKNOWNS = 320
MAX_BITS = 60_000  # of a solution: the unknowns times the length of an entry

_MAX_COLUMNS = 10_000
_WHITENING_WORK = 3e9


def is_small(count: int, width: int) -> bool:
    return min(count, width + 2) <= MAX_UNKNOWNS and width <= _MAX_COLUMNS


class Guess:
    """The floating-point side, in an orthonormal basis where that is cheap."""

    def __init__(self, features: Matrix, positive: Mask) -> None:
        signs, (count, width) = np.where(positive, 1.0, -1.0), features.shape
        self._basis = None
        if sp.issparse(features) and count * width > 10**6:
            self._rows = sp.csr_array(sp.diags_array(signs) @ sp.hstack([features, np.ones((count, 1))]))
            return
        self._rows = np.column_stack([dense(features), np.ones(count)])
        self._rows *= signs[:, None]
        if count * width * min(count, width) <= _WHITENING_WORK:
            triangles = [
                la.qr(self._rows[part], mode="r")[0][: width + 1] for part in slices(count, max(8192, 4 * width))
            ]
            _, sizes, directions = la.svd(np.vstack(triangles), full_matrices=False, lapack_driver="gesvd")
            kept = sizes > 1e-13 * sizes[0]
            self._basis = directions[kept].T * (math.sqrt(count / kept.sum()) / sizes[kept])
            self._rows = self._rows @ self._basis

    def solve(self, for_point: bool, settings: Settings) -> tuple[Ints, Floats | None]:
        """The rows that seem to be needed; and a plane, if they seem not to be enough."""
        rows, (count, width) = self._rows, self._rows.shape
        total = np.zeros(width) if for_point else -np.asarray(rows.sum(axis=0)).ravel()
        target = np.r_[total / (np.linalg.norm(total) or 1.0), float(for_point)]
        lengths = np.sqrt(squared_lengths(rows) + for_point)
        working = support = np.unique(np.linspace(0, count - 1, 4 * width).astype(np.int64))
        residual = target
        for _ in range(100):
            block = np.vstack([dense(rows[working]).T, np.full(len(working), float(for_point))])
            try:
                weights = nnls(block, target, maxiter=20 * (len(working) + width))[0]
            except RuntimeError:
                support = support[:0]
                break
            support, residual = working[weights > 1e-13 * weights.max()], target - block @ weights
            size = np.linalg.norm(residual)
            if size < 1e-12 * max(1.0, weights.sum()):
                return support, None
            prices = (rows @ residual[:-1] + for_point * residual[-1]) / lengths
            prices[working] = 0.0
            entering = np.flatnonzero(prices > 1e-10 * size)
            if not len(entering) or settings.limit_reached(0):
                break
            working = np.union1d(support, entering[np.argsort(-prices[entering])[: 2 * width + 20]])
        return support, -(residual[:-1] if self._basis is None else self._basis @ residual[:-1])


class ExactCone:
    def __init__(self, coordinates: Coordinates, positive: Mask, for_point: bool) -> None:
        self._coordinates, self._for_point = coordinates, for_point
        self._signs, self._every = np.where(positive, 1, -1), np.arange(len(positive))
        if for_point:
            self._target = np.array([0] * (coordinates.width + 1) + [2], object)
        else:
            self._target = -coordinates.signed_sums(self._every, self._signs.astype(np.float64))
        # Least squares makes better choices when the columns are of one size.
        bits = np.r_[coordinates.bit_lengths(), [1] * (1 + for_point)]
        self._bits, self._metric = int(bits.max()), 1 << (2 * (bits.max() - bits)).astype(object)
        self._known: dict[int, Integers] = {}

    def solve(self, guess: Ints, settings: Settings) -> SharedPoint | Balance | ExactPlane | None:
        """None if the size or the time runs out."""
        active, weights = guess.tolist(), None
        while len(active) <= MAX_UNKNOWNS and len(active) * self._bits <= MAX_BITS and not settings.limit_reached(0):
            try:
                trial = self._least_squares(active)
            except ZeroDivisionError:  # only a guess can hold dependent rows
                active = self._independent(active)
                continue
            if any(weight <= 0 for weight in trial):
                active, weights = _retreat(active, weights, trial)
                continue
            denominator = math.lcm(*(int(weight.q) for weight in trial))
            numerators = np.array([int((weight * denominator).p) for weight in trial] + [0], object)[:-1]
            residual = (denominator * self._target - numerators @ self._matrix(active)) * self._metric
            if not residual.any():
                order = np.argsort(active)
                kind = SharedPoint if self._for_point else Balance
                return kind(np.array(active, np.int64)[order], numerators[order], denominator)
            plane = -residual[: self._coordinates.width + 1]
            plane[:-1] <<= self._coordinates.shifts.astype(object)
            plane //= math.gcd(*plane) or 1
            if (entering := self._worst(plane)) is None:
                return ExactPlane(plane)
            active, weights = [*active, entering], [*trial, fmpq(0)]
        return None

    def _matrix(self, active: list[int]) -> Integers:
        if new := [row for row in active if row not in self._known]:
            whole = self._coordinates.integers(np.array(new), np.arange(self._coordinates.width))
            for row, values in zip(new, whole, strict=True):
                self._known[row] = np.array(
                    [*(np.append(values, 1) * int(self._signs[row])), *[1] * self._for_point], object
                )
        return np.array([self._known[row] for row in active], object).reshape(len(active), len(self._target))

    def _least_squares(self, active: list[int]) -> list[Any]:
        if not active:
            return []
        matrix = self._matrix(active)
        columns, target = fmpz_mat(matrix.T.tolist()), fmpz_mat(self._target[:, None].tolist())
        if len(active) != len(self._target):
            weighted = fmpz_mat((matrix * self._metric).tolist())
            columns, target = weighted * columns, weighted * target
        return list(columns.solve(target).entries())

    def _independent(self, active: list[int]) -> list[int]:
        echelon, _, rank = fmpz_mat(self._matrix(active).T.tolist()).rref()
        return [active[next(j for j, entry in enumerate(line) if entry)] for line in echelon.tolist()[:rank]]

    def _worst(self, plane: Integers) -> int | None:
        """A row on the plane's wrong side; when a point is sought, one on the plane counts too."""
        if not plane.any():
            return 0
        scores, errors = self._coordinates.estimates(self._every, plane)
        margins = scores * self._signs
        if (margins + errors).min() < 0:
            return int((margins + errors).argmin())
        doubtful = np.flatnonzero(~(margins > errors))
        for part in slices(len(doubtful), 4096):
            exact = self._coordinates.exact_scores(doubtful[part], plane) * self._signs[doubtful[part]].astype(object)
            if exact.min() < int(self._for_point):
                return int(doubtful[part][exact.argmin()])
        return None


def _retreat(active: list[int], weights: list[Any] | None, trial: list[Any]) -> tuple[list[int], list[Any] | None]:
    """Go from the last feasible weights towards ``trial`` until one reaches zero, and drop its row."""
    if weights is None:
        return [row for row, weight in zip(active, trial, strict=True) if weight > 0], None
    pairs = list(zip(weights, trial, strict=True))
    step = min(old / (old - new) for old, new in pairs if new <= 0)
    moved = [old + step * (new - old) for old, new in pairs]
    return [row for row, weight in zip(active, moved, strict=True) if weight > 0], [
        weight for weight in moved if weight > 0
    ]
