"""Worst-case bounds on the error of float32 kernel sums, so that most rows need no float64 check."""

import math
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.kernels.dot_product import Exponential, finite_map
from hullgap.kernels.recipe import Measure
from hullgap.matrices.transform import RowTransform
from hullgap.matrices.typical import typical_size
from hullgap.native.rows import FAR, TileRows

_UNIT = 2.0**-24
_SUMMING = 60  # roundings: a tile's 48 terms, the coefficient, and the exponential
_KEPT_SUMMING = 20  # the same for kept values: 7 for the exponential, and the 13 that cpu/stored_sums.cpp asks for
_SAFETY = 1.1  # for the products of errors, which a count of roundings leaves out
_EXPONENT_ROUNDINGS = 5  # besides those of the inner product
_POWER_ROUNDINGS = 7  # the same for each degree of a polynomial
_MIN_SPREAD = 1e-30
_LINEAR_RANGE = 0.01  # an exponent's error, below which it passes straight into the value's
_UNDERFLOW = 1e-20
_REACH = 160.0  # squared distance at which a float32 value underflows
_OUT_OF_REACH = 8 * FAR  # squared length beyond which a source has the value zero for every target that is not far


class Rounding(NamedTuple):
    """A term ``c k(x, z)`` is off by at most ``as_target[x] as_source[z] |c|``, times ``k`` if relative."""

    as_target: Floats
    as_source: Floats
    is_relative: bool
    depth: int = 0  # the most roundings that a term of an inner product goes through
    longest_target: float = 0.0  # squared length, of the rows that are not far
    longest_source: float = 0.0  # and of all

    @classmethod
    def of_kept_values(cls, transform: RowTransform, rows: TileRows, diagonal: Floats, threads: int) -> "Rounding":
        """Return the rounding of values that SMO has kept on the CPU. They are summed fewer at a time than a tile's."""
        data = rows.data
        rounding = cls.of(transform, rows, diagonal, data.summing_depth, _KEPT_SUMMING)
        if not (rounding.is_relative and transform.uses_lengths and data.has_strips):
            return rounding
        # Most products are rounded far less often than the deepest, so each row's own count takes its place.
        shares = _KEPT_SUMMING / 2 + math.log(2) * data.roundings(threads)
        typical = typical_size(shares)
        with np.errstate(invalid="ignore"):
            as_target = np.where(np.isinf(rounding.as_target), np.inf, _SAFETY * _UNIT * (shares + typical))
            as_source = np.fmax(np.fmin(shares, data.summing_depth * _OUT_OF_REACH) / typical, 1.0)
        return rounding._replace(as_target=as_target, as_source=as_source)

    @classmethod
    def of(
        cls, transform: RowTransform, rows: TileRows, diagonal: Floats, depth: int, summing: int = _SUMMING
    ) -> "Rounding":
        count = rows.count
        if transform.recipe.measure == Measure.SQUARED_DISTANCE:
            return cls._of_gaussian(transform, rows, depth, summing)
        if monomials := finite_map(transform.kernel, rows.data.width):
            # With no negative coefficient, the terms' sizes sum to at most sqrt(k(x, x) k(z, z)).
            lengths = np.sqrt(diagonal)
            return cls(
                _SAFETY * _UNIT * (summing + monomials.degree * (depth + _POWER_ROUNDINGS)) * lengths, lengths, False
            )
        if isinstance(transform.kernel, Exponential):
            # The exponent is off by at most so many units of gamma |x| |z|. The value is at most the lengths' product.
            lengths, exponents = np.sqrt(diagonal), np.sqrt(np.maximum(np.log(diagonal), 1.0))
            factor = _SAFETY * _UNIT * (summing + depth + _EXPONENT_ROUNDINGS)
            if factor * exponents.max() ** 2 < _LINEAR_RANGE:
                return cls(factor * lengths * exponents, lengths * exponents, False)
        return cls(np.full(count, np.inf), np.ones(count), False)

    @classmethod
    def _of_gaussian(cls, transform: RowTransform, rows: TileRows, depth: int, summing: int) -> "Rounding":
        """The exponent is off by at most ``(depth + 5) (|x|^2 + |z|^2)`` units. A far target gets no bound.

        That sum is made a product by ``a + b <= (a + t) max(1, b / t)``, which is tight for a typical length ``t``.
        """
        lengths = -2.0 * rows.own_terms.astype(np.float64)
        is_far = ~(lengths <= 2 * FAR)
        lengths = np.fmin(lengths, _OUT_OF_REACH)
        typical = max(transform.spread, _MIN_SPREAD)
        as_source = np.maximum(lengths / typical, 1.0)
        if transform.constant:  # every value is then below half the squared distance, in size
            as_target = _SAFETY * _UNIT * (summing + depth + _EXPONENT_ROUNDINGS) * (lengths + typical)
            return cls(np.where(is_far, np.inf, as_target), as_source, False)
        as_target = _SAFETY * _UNIT * (summing + math.log(2) * (depth + _EXPONENT_ROUNDINGS) * (lengths + typical))
        longest = float(lengths[~is_far].max(initial=0)), float(lengths.max(initial=0))
        return cls(np.where(is_far, np.inf, as_target), as_source, True, depth, *longest)

    def bound(self, targets: Ints, sizes: Floats | float, sources: "Rounding") -> Floats:
        """Return each target's bound. ``sizes`` is the sum of the terms' other factors, for all targets or for each."""
        longest_in_reach = 2 * (self.longest_target + _REACH)  # of the sources whose value does not underflow
        longest_pair = self.longest_target + min(longest_in_reach, sources.longest_source)
        if (max(self.depth, sources.depth) + _EXPONENT_ROUNDINGS) * _UNIT * longest_pair > _LINEAR_RANGE:
            return np.full(targets.shape, np.inf)
        return np.asarray(self.as_target[targets] * (sizes + _UNDERFLOW) + _UNDERFLOW)
