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
from scipy.optimize import nnls

from hullgap.arrays import Floats, Ints, Mask, Matrix, dense, slices, squared_lengths
from hullgap.packages import flint
from hullgap.proofs.coordinates import Coordinates
from hullgap.proofs.numbers import Integers
from hullgap.proofs.witnesses import Balance, ExactPlane, SharedPoint
from hullgap.solvers.settings import Settings

MAX_UNKNOWNS = 320
MAX_BITS = 60_000  # of a solution: the unknowns times the length of an entry

_MAX_COLUMNS = 10_000
_WHITENING_WORK = 3e9
_MAX_DENSE_ENTRIES = 10**6  # entries of sparse rows
_ROWS_AT_ONCE = 8192  # in a factorisation
_EXACT_ROWS_AT_ONCE = 4096

_MAX_ROUNDS = 100
_ROWS_PER_COLUMN = 4  # in the first working set, and at least in a part that is factorised
_MORE_ENTERING = 20  # rows in a round, besides two for each column
_NNLS_STEPS = 20  # for each row and column

# Relative sizes below which the guess takes a number for zero.
_NEGLIGIBLE = 1e-13  # a singular value, or a weight
_SOLVED = 1e-12  # a residual
_MIN_PRICE = 1e-10


def is_small(count: int, width: int) -> bool:
    """Return whether exact arithmetic can afford the question about so many rows and columns."""
    return min(count, width + 2) <= MAX_UNKNOWNS and width <= _MAX_COLUMNS


class Guess:
    """The floating-point stage, which guesses the rows. It works in an orthonormal basis where that is cheap."""

    def __init__(self, features: Matrix, positive: Mask) -> None:
        signs = np.where(positive, 1.0, -1.0)
        count, width = features.shape
        self._basis = None
        if sp.issparse(features) and count * width > _MAX_DENSE_ENTRIES:
            self._rows = sp.csr_array(sp.diags_array(signs) @ sp.hstack([features, np.ones((count, 1))]))
            return
        self._rows = np.column_stack([dense(features), np.ones(count)])
        self._rows *= signs[:, None]
        if count * width * min(count, width) <= _WHITENING_WORK:
            parts = slices(count, max(_ROWS_AT_ONCE, _ROWS_PER_COLUMN * width))
            triangles = [la.qr(self._rows[part], mode="r")[0][: width + 1] for part in parts]
            _, sizes, directions = la.svd(np.vstack(triangles), full_matrices=False, lapack_driver="gesvd")
            kept = sizes > _NEGLIGIBLE * sizes[0]
            self._basis = directions[kept].T * (math.sqrt(count / kept.sum()) / sizes[kept])
            self._rows = self._rows @ self._basis

    def solve(self, for_point: bool, settings: Settings, wanted: Floats | None = None) -> tuple[Ints, Floats | None]:
        """Return the rows that seem to be needed; and a plane, if they seem not to be enough.

        Least squares runs on a working set, and each round adds the rows that would lower its residual most. ``wanted``
        is the vector that is asked about, if it is not the one that balances the classes.
        """
        rows = self._rows
        count, width = rows.shape
        total = np.zeros(width) if for_point else -np.asarray(rows.sum(axis=0)).ravel()
        if wanted is not None:
            total = wanted if self._basis is None else wanted @ self._basis
        target = np.r_[total / (np.linalg.norm(total) or 1.0), float(for_point)]
        lengths = np.sqrt(squared_lengths(rows) + for_point)
        working = support = np.unique(np.linspace(0, count - 1, _ROWS_PER_COLUMN * width).astype(np.int64))
        residual = target
        for _ in range(_MAX_ROUNDS):
            block = np.vstack([dense(rows[working]).T, np.full(len(working), float(for_point))])
            try:
                weights = nnls(block, target, maxiter=_NNLS_STEPS * (len(working) + width))[0]
            except RuntimeError:
                support = support[:0]
                break
            support = working[weights > _NEGLIGIBLE * weights.max()]
            residual = target - block @ weights
            size = np.linalg.norm(residual)
            if size < _SOLVED * max(1.0, weights.sum()):
                return support, None
            prices = (rows @ residual[:-1] + for_point * residual[-1]) / lengths
            prices[working] = 0.0
            entering = np.flatnonzero(prices > _MIN_PRICE * size)
            if not len(entering) or settings.limit_reached(0):
                break
            working = np.union1d(support, entering[np.argsort(-prices[entering])[: 2 * width + _MORE_ENTERING]])
        return support, -(residual[:-1] if self._basis is None else self._basis @ residual[:-1])


class ExactCone:
    """The exact stage, in rational arithmetic.

    When a point is sought, each row has one more 1, so that the weights sum to 2.
    """

    def __init__(
        self, coordinates: Coordinates, positive: Mask, for_point: bool, wanted: Integers | None = None
    ) -> None:
        self._coordinates = coordinates
        self._for_point = for_point
        self._signs = np.where(positive, 1, -1)
        self._every = np.arange(len(positive))
        if wanted is not None:
            self._target = wanted
        elif for_point:
            self._target = np.array([0] * (coordinates.width + 1) + [2], object)
        else:
            self._target = -coordinates.signed_sums(self._every, self._signs.astype(np.float64))
        # Least squares makes better choices when the columns are of one size.
        bits = np.r_[coordinates.bit_lengths(), [1, 1] if for_point else [1]]
        self._bits = int(bits.max())
        self._metric = 1 << (2 * (bits.max() - bits)).astype(object)
        self._known: dict[int, Integers] = {}

    def solve(self, guess: Ints, settings: Settings) -> SharedPoint | Balance | ExactPlane | None:
        """Return the weights, or a plane that shows there are none; or None if the size or the time runs out."""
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
            plane[:-1] *= self._coordinates.units
            plane //= math.gcd(*plane) or 1
            if (entering := self._worst(plane)) is None:
                return ExactPlane(plane)
            active, weights = [*active, entering], [*trial, flint().fmpq(0)]
        return None

    def _matrix(self, active: list[int]) -> Integers:
        """Return those rows as whole numbers."""
        if new := [row for row in active if row not in self._known]:
            whole = self._coordinates.integers(np.array(new), np.arange(self._coordinates.width))
            for row, values in zip(new, whole, strict=True):
                signed = np.append(values, 1) * int(self._signs[row])
                self._known[row] = np.array([*signed, 1] if self._for_point else [*signed], object)
        return np.array([self._known[row] for row in active], object).reshape(len(active), len(self._target))

    def _least_squares(self, active: list[int]) -> list[Any]:
        """Return the weights of those rows that come nearest to the target."""
        if not active:
            return []
        matrix = self._matrix(active)
        columns, target = flint().fmpz_mat(matrix.T.tolist()), flint().fmpz_mat(self._target[:, None].tolist())
        if len(active) != len(self._target):
            weighted = flint().fmpz_mat((matrix * self._metric).tolist())
            columns, target = weighted * columns, weighted * target
        return list(columns.solve(target).entries())

    def _independent(self, active: list[int]) -> list[int]:
        """Return as many of those rows as are linearly independent."""
        echelon, _, rank = flint().fmpz_mat(self._matrix(active).T.tolist()).rref()
        return [active[next(j for j, entry in enumerate(line) if entry)] for line in echelon.tolist()[:rank]]

    def _worst(self, plane: Integers) -> int | None:
        """Return a row on the plane's wrong side; when a point is sought, one on the plane counts too."""
        if not plane.any():
            return 0
        scores, errors = self._coordinates.estimates(self._every, plane)
        margins = scores * self._signs
        if (margins + errors).min() < 0:
            return int((margins + errors).argmin())
        doubtful = np.flatnonzero(~(margins > errors))
        for part in slices(len(doubtful), _EXACT_ROWS_AT_ONCE):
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
    staying = [row for row, weight in zip(active, moved, strict=True) if weight > 0]
    return staying, [weight for weight in moved if weight > 0]
