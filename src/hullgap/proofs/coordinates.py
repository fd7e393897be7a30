"""Rows, or their monomials, in exact arithmetic (F2). Every double is the rational that `Numbers` reads it as."""

import math

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    column_peaks,
    dense,
    divide_columns,
    entries,
    slices,
    translated,
)
from hullgap.caching import cached_property
from hullgap.kernels import Kernel
from hullgap.kernels.dot_product import finite_map
from hullgap.kernels.monomials import Monomials
from hullgap.proofs.brackets import bounded_scores
from hullgap.proofs.kernel_sums import UNIT
from hullgap.proofs.numbers import Integers, Numbers

MAX_MONOMIALS = 20_000
MAX_ENTRIES = 10**8  # rows times monomials

_FLOATS_AT_ONCE = 2**18
_INTEGERS_AT_ONCE = 2**16
_MIN_FAITHFUL_WEIGHT = 1e-280  # of the largest; a smaller one may lose digits to underflow
_MIN_EXPONENT = -900  # binary, of a monomial that is safe from underflow


def degrees_of(kernel: Kernel) -> tuple[int, ...] | None:
    """Return the degrees, above 0, of a polynomial kernel's features. Their scales change no verdict."""
    if (monomials := finite_map(kernel, 1)) is None:
        return None
    series = kernel.series(monomials.degree)
    assert series is not None
    if (offset := getattr(kernel, "coef0", None)) is not None:  # its coefficients can underflow
        lowest = 1 if offset else max(monomials.degree, 1)
        return tuple(range(lowest, monomials.degree + 1)) if getattr(kernel, "gamma", 0) else ()
    return tuple(int(degree) for degree in np.flatnonzero(series) if degree)


class Coordinates:
    """The monomials of the given ``degrees``. A plane is a weight for each of them, and then a constant."""

    def __init__(self, X: Matrix, degrees: tuple[int, ...] = (1,), numbers: Numbers = Numbers.BINARY) -> None:
        self.numbers = numbers
        self.X = X
        self.degrees = degrees
        self.is_linear = degrees == (1,)
        self.monomials = Monomials(X.shape[1], max(degrees))
        self.width = sum(math.comb(X.shape[1] + degree - 1, degree) for degree in degrees)
        self.slack = (4 * max(degrees) + 1) * UNIT  # of `floats`

    def on_rows(self, rows: Ints | Mask) -> "Coordinates":
        return Coordinates(self.X[rows], self.degrees, self.numbers)

    @property
    def is_affordable(self) -> bool:
        count = self.monomials.count
        return self.is_linear or (count <= MAX_MONOMIALS and count * self.X.shape[0] <= MAX_ENTRIES)

    @property
    def may_centre(self) -> bool:
        """Moving the origin mixes each degree with all those below it."""
        return len(self.degrees) == max(self.degrees)

    @cached_property
    def kept(self) -> Ints:
        """Which of all the monomials these are."""
        return np.concatenate([np.arange(*self.monomials.starts[degree : degree + 2]) for degree in self.degrees])

    def floats(self, centre: Floats, spread: Floats) -> Matrix:
        """Return the monomials of ``(x - centre) / spread``."""
        with np.errstate(all="ignore"):
            X = divide_columns(translated(self.X, centre), spread)
            return X if self.is_linear else self._monomials_of(X)

    def blur(self, spread: Floats, weights: Floats) -> float:
        """Return a bound on what a score in `floats` misses of the numbers' own, if no monomial there exceeds 2."""
        shifts = self.numbers.blur(self.X) / spread
        if self.is_linear:
            return float(2 * shifts @ np.abs(weights))
        degree, shift = max(self.degrees), float(shifts.max())
        return 2 * float(np.abs(weights).sum()) * degree * shift * (2 + shift) ** degree if shift < 1 else math.inf

    def _monomials_of(self, X: Matrix) -> Floats:
        return np.ascontiguousarray(self.monomials.of(dense(X), np.ones(self.monomials.count))[:, self.kept])

    @cached_property
    def shifts(self) -> Ints:
        """For each monomial, a power of the base that makes it whole in every row."""
        if self.is_linear:
            return self._column_shifts
        return np.asarray(self.monomials.exponents()[self.kept] @ self._column_shifts)

    @cached_property
    def units(self) -> Integers:
        """The base to those powers."""
        return self.numbers.powers(self.shifts)

    @cached_property
    def _column_shifts(self) -> Ints:
        shifts = np.zeros(self.X.shape[1], np.int64)
        if sp.issparse(self.X):
            np.maximum.at(shifts, self.X.indices, self.numbers.places(self.X.data))
            return shifts
        for part in slices(len(self.X), _FLOATS_AT_ONCE // len(shifts)):
            shifts = np.maximum(shifts, self.numbers.places(self.X[part]).max(axis=0))
        return shifts

    def bit_lengths(self) -> Ints:
        """Return about how long each monomial's `integers` can be."""
        whole_bits = np.frexp(column_peaks(self.X))[1]
        bits = np.maximum(whole_bits + self.numbers.bits(self._column_shifts), 1).astype(np.int64)
        return bits if self.is_linear else np.asarray(self.monomials.exponents()[self.kept] @ bits)

    def integers(self, rows: Ints, columns: Ints) -> Integers:
        """Return those monomials of those rows, each times its unit."""
        if self.is_linear:
            return self.numbers.whole(dense(self.X[rows][:, columns]), self.shifts[columns])
        whole = self.numbers.whole(dense(self.X[rows]), self._column_shifts)
        return np.asarray(self.monomials.down_columns(whole)[self.kept[columns]].T)

    def used_columns(self, rows: Ints) -> Ints:
        if not self.is_linear:
            return np.arange(self.width)
        chosen = self.X[rows]
        return np.asarray(np.unique(chosen.indices) if sp.issparse(chosen) else np.flatnonzero(chosen.any(axis=0)))

    def signed_sums(self, rows: Ints, signs: Floats) -> Integers:
        """Return the sum over ``rows`` of each sign times its `integers`, and then of the signs."""
        totals = np.zeros(self.width + 1, object)
        totals[-1] = int(signs.sum())
        if not self.is_linear or (self.numbers == Numbers.DECIMAL and not sp.issparse(self.X)):
            for part in slices(len(rows), _INTEGERS_AT_ONCE // self.monomials.count):
                totals[:-1] += signs[part].astype(int).astype(object) @ self.integers(rows[part], np.arange(self.width))
            return totals
        if self.numbers == Numbers.DECIMAL:
            chosen = self.X[rows].tocoo()
            np.add.at(totals, chosen.col, self.numbers.whole(chosen.data * signs[chosen.row], self.shifts[chosen.col]))
            return totals
        columns = sp.csc_array(self.X[rows]) if sp.issparse(self.X) else None
        for column in range(self.width):
            if columns is None:
                terms = (self.X[rows, column] * signs).tolist()
            else:
                span = slice(*columns.indptr[column : column + 2])
                terms = (columns.data[span] * signs[columns.indices[span]]).tolist()
            while rounded := math.fsum(terms):  # each pass takes off the leading digits of what is left
                top, bottom = rounded.as_integer_ratio()
                totals[column] += (top << int(self.shifts[column])) // bottom
                terms.append(-rounded)
        return totals

    def estimates(self, rows: Ints, plane: Integers) -> tuple[Floats, Floats]:
        """Return the scores under a whole-number plane, up to a common factor, and bounds on their errors."""
        scale = 1 << max(abs(weight).bit_length() for weight in plane)
        rounded = np.array([weight / scale for weight in plane])
        matrix = self._plain if len(rows) == self.X.shape[0] else self._plain[rows]
        slack = self.slack * (1 if self.numbers == Numbers.BINARY else 2)  # each decimal is a rounding from its double
        scores, errors = bounded_scores(matrix, rounded[:-1], slack)
        with np.errstate(invalid="ignore"):
            errors = errors + 4 * UNIT * (np.abs(scores) + abs(rounded[-1]))
            scores = scores + rounded[-1]
        is_faithful = self._is_in_range and (np.abs(rounded[plane != 0]) > _MIN_FAITHFUL_WEIGHT).all()
        return np.nan_to_num(scores), np.where(is_faithful & np.isfinite(scores), errors, np.inf)

    def exact_scores(self, rows: Ints, plane: Integers) -> Integers:
        """Return the scores, times a common power of the base."""
        columns = np.flatnonzero(plane[:-1] != 0)
        most = int(self.shifts[columns].max(initial=0))
        weights = plane[columns] * self.numbers.powers(most - self.shifts[columns])
        scores = np.full(len(rows), plane[-1] * self.numbers.base**most, object)
        if self.is_linear and sp.issparse(self.X):
            chosen = self.X[rows][:, columns].tocoo()
            whole = self.numbers.whole(chosen.data, self.shifts[columns][chosen.col])
            np.add.at(scores, chosen.row, whole * weights[chosen.col])
        elif len(columns):
            for part in slices(len(rows), _INTEGERS_AT_ONCE // len(columns)):
                scores[part] += self.integers(rows[part], columns) @ weights
        return scores

    def sides(self, rows: Ints, plane: Integers) -> Ints:
        """Return the exact sign of each row's score. ``rows`` ascend."""
        scores, errors = self.estimates(rows, plane)
        sides = np.sign(scores).astype(np.int64)
        doubtful = np.flatnonzero(~(np.abs(scores) > errors))
        exact = self.exact_scores(rows[doubtful], plane)
        sides[doubtful] = (exact > 0).astype(np.int64) - (exact < 0)
        return sides

    @cached_property
    def _plain(self) -> Matrix:
        with np.errstate(all="ignore"):
            return self.X if self.is_linear else self._monomials_of(self.X)

    @cached_property
    def _is_in_range(self) -> bool:
        """Whether no product of coordinates can underflow on its way to a monomial."""
        if self.is_linear:
            return True
        sizes = np.abs(entries(self.X))
        return bool(math.log2(sizes[sizes > 0].min(initial=1.0)) * max(self.degrees) > _MIN_EXPONENT)
