"""Worst-case bounds on the error of float32 kernel sums, so that most rows need no float64 check."""

import math
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.backends.rows import Frame, Rows
from hullgap.kernels.dot_product import finite_map
from hullgap.kernels.recipe import Measure

_UNIT = 2.0**-24
_SUMMING = 60  # roundings: a tile's 48 terms, the coefficient, and the exponential
_LINEAR_RANGE = 0.01  # an exponent's error, below which it passes straight into the value's
_UNDERFLOW = 1e-20


class Rounding(NamedTuple):
    """A term ``c k(x, z)`` is off by at most ``as_target[x] as_source[z] |c|``, times ``k`` if relative."""

    as_target: Floats
    as_source: Floats
    is_relative: bool
    depth: int = 0  # the most products in one inner product
    longest: float = 0.0  # squared length

    @classmethod
    def of(cls, frame: Frame, rows: Rows, diagonal: Floats) -> "Rounding":
        count = len(rows.bias)
        depth = int(np.diff(rows.starts).max()) if len(rows.starts) else rows.width
        if frame.recipe.measure == Measure.SQUARED_DISTANCE:
            # The exponent is off by at most (depth + 5) (|x|^2 + |z|^2) units.
            lengths, typical = -2.0 * rows.bias.astype(np.float64), max(frame.spread, 1e-30)
            factors = _UNIT * (_SUMMING + math.log(2) * (depth + 5) * (lengths + typical))
            if frame.constant:  # every value is then below half the squared distance, in size
                return cls(1.1 * _UNIT * (_SUMMING + depth + 5) * (lengths + typical), 1 + lengths / typical, False)
            return cls(1.1 * factors, 1 + lengths / typical, True, depth, float(lengths.max()))
        if monomials := finite_map(frame.kernel, rows.width):
            # With no negative coefficient, the terms' sizes sum to at most sqrt(k(x, x) k(z, z)).
            lengths = np.sqrt(diagonal)
            return cls(1.1 * _UNIT * (_SUMMING + monomials.degree * (depth + 7)) * lengths, lengths, False)
        return cls(np.full(count, np.inf), np.ones(count), False)

    def bound(self, targets: Ints, sizes: Floats | float, sources: "Rounding") -> Floats:
        """``sizes`` is the sum of the terms' other factors, for all targets or for each."""
        if (self.depth + 5) * _UNIT * (self.longest + sources.longest) > _LINEAR_RANGE:
            return np.full(len(targets), np.inf)
        return np.asarray(self.as_target[targets] * (sizes + _UNDERFLOW) + _UNDERFLOW)
