"""What number a double stands for: its own binary fraction, or the shortest decimal that gives it back.

The second is the number that a text file has, if it is written with up to 15 digits or as Python and R write doubles.
Both readings keep the doubles' order and equalities, and they differ by less than one rounding.
"""

import math
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction

import numpy as np

from hullgap.arrays import Array, Floats, Ints, Matrix, column_peaks, entries
from hullgap.proofs.kernel_sums import TINY, UNIT

Integers = Array
"""Python integers in an object array."""

_WHOLE_LIMIT = 2.0**53  # up to which a whole number is the same in both readings
_SHORT_LIMIT = 1e15  # below which a decimal's digits, as a whole number, are the only ones that give its double
_MAX_SHORT_PLACES = 15
_INT64_LIMIT = 2.0**62
_MANTISSA_BITS = 53


class Numbers(StrEnum):
    BINARY = "binary"
    DECIMAL = "decimal"

    @classmethod
    def as_written(cls, X: Matrix) -> "Numbers":
        """Return the reading of rows that came from text. It is the binary one if the two are the same."""
        return cls.DECIMAL if cls.DECIMAL.blur(entries(X)[:, None]).any() else cls.BINARY

    @property
    def base(self) -> int:
        return 2 if self is Numbers.BINARY else 10

    def blur(self, X: Matrix) -> Floats:
        """Return, for each column, a bound on how far a number lies from its double."""
        if self is Numbers.BINARY or not X.shape[0]:
            return np.zeros(X.shape[1])
        peaks = column_peaks(X)
        fractions = X - (np.rint(X) if isinstance(X, np.ndarray) else X.rint())
        is_whole = (column_peaks(fractions) == 0) & (peaks <= _WHOLE_LIMIT)
        return np.where(is_whole, 0.0, 2 * UNIT * peaks + TINY)

    def exact(self, value: float) -> Fraction:
        return Fraction(value if self is Numbers.BINARY else repr(float(value)))

    def places(self, values: Floats) -> Ints:
        """Return how many digits each value has after the point, in this base."""
        if self is Numbers.DECIMAL:
            return _decimal_digits(values)[1]
        fractions, exponents = np.frexp(values)
        mantissas = np.ldexp(fractions, _MANTISSA_BITS).astype(np.int64)
        lowest_bits = np.frexp((mantissas & -mantissas).astype(np.float64))[1]
        return np.where(values != 0, _MANTISSA_BITS + 1 - exponents - lowest_bits, 0).astype(np.int64)

    def whole(self, values: Floats, places: Ints) -> Integers:
        """Return the values times the base to those powers, which must make them whole."""
        if self is Numbers.DECIMAL:
            digits, own_places = _decimal_digits(values)
            return np.asarray(digits.astype(object) * self.powers(places - own_places))
        with np.errstate(over="ignore"):
            scaled = np.ldexp(values, places.astype(np.int32))
        if (np.abs(scaled) < _INT64_LIMIT).all():
            return np.asarray(scaled.astype(np.int64).astype(object))
        fractions, exponents = np.frexp(values)
        mantissas = np.ldexp(fractions, _MANTISSA_BITS).astype(np.int64).astype(object)
        powers = exponents - _MANTISSA_BITS + places
        return np.asarray((mantissas << np.maximum(powers, 0).astype(object)) >> np.maximum(-powers, 0).astype(object))

    def powers(self, exponents: Ints) -> Integers:
        """Return the base to those powers."""
        return np.asarray(self.base ** exponents.astype(object))

    def bits(self, places: Ints) -> Ints:
        """Return how many binary digits so many digits need."""
        return np.asarray(np.ceil(places * math.log2(self.base)), np.int64)

    def product(self, first: Floats, second: Floats) -> Floats:
        """Return the doubles nearest to the numbers' products."""
        with np.errstate(over="ignore"):
            products = first * second
        if self is Numbers.BINARY or not np.isfinite(products).all():
            return products
        (digits, places), (other_digits, other_places) = _decimal_digits(first), _decimal_digits(second)
        exact = zip(digits.astype(object) * other_digits.astype(object), (places + other_places).tolist(), strict=True)
        return np.array([float(f"{whole}e{-place}") for whole, place in exact])


def _decimal_digits(values: Floats) -> tuple[Ints, Ints]:
    """Return the digits of each shortest decimal as a whole number, and the power of ten that divides it."""
    flat = values.ravel()
    digits, places = np.zeros((2, len(flat)), np.int64)
    left = np.arange(len(flat))
    for count in range(_MAX_SHORT_PLACES + 1):  # most written numbers are found so, without going through text
        with np.errstate(over="ignore"):
            scaled = np.rint(flat[left] * 10.0**count)
        is_found = (np.abs(scaled) < _SHORT_LIMIT) & (scaled / 10.0**count == flat[left])
        digits[left[is_found]], places[left[is_found]] = scaled[is_found], count
        left = left[~is_found]
        if not len(left):
            break
    for place, value in zip(left.tolist(), flat[left].tolist(), strict=True):
        sign, figures, exponent = Decimal(repr(value)).as_tuple()
        digits[place], places[place] = (-1) ** sign * int("".join(map(str, figures))), -int(exponent)
    return digits.reshape(values.shape), places.reshape(values.shape)
