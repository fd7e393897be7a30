"""Two-sided bounds on the distance between two hulls that hold in spite of rounding (R7, F1).

``caution`` multiplies every error. A claim made with caution 4 passes with caution 1 on any
machine, in whatever order that machine sums.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import (
    Floats,
    Ints,
    Mask,
    Matrix,
    centre_of,
    column_peaks,
    divide_columns,
    entry_rows,
    slices,
    translated,
)
from hullgap.geometry.norms import Norm
from hullgap.geometry.reduced import NO_CAP, level
from hullgap.kernels import Kernel
from hullgap.proofs.kernel_sums import SAFETY, TINY, UNIT, bounded_sums, depth_of

CLAIM_CAUTION = 4.0

_GRID_OFFSET = 4.0  # adding it rounds a term of size at most 1 to a multiple of 4 * UNIT
_ENTRIES_AT_ONCE = 2**16
_ENTRIES_SCORED_AT_ONCE = 2**18
_MAX_IMBALANCE = 1e-6


@dataclass(frozen=True)
class HullPair:
    """The rows of two hulls. Each entry of ``X`` may be off by ``slack`` times its size."""

    X: Matrix
    positive: Mask
    caps: Floats  # positive, and at most NO_CAP
    slack: float = 0.0

    @classmethod
    def full(cls, X: Matrix, positive: Mask) -> "HullPair":
        return cls(X, positive, np.full(len(positive), NO_CAP))

    @property
    def signs(self) -> Floats:
        return np.where(self.positive, 1.0, -1.0)

    @property
    def sides(self) -> tuple[Mask, Mask]:
        return self.positive, ~self.positive

    def centred(self, spread: Floats | None = None) -> tuple["HullPair", Floats]:
        """Return the pair moved to the origin, with each column divided by its ``spread``; and the centre."""
        centre = centre_of(self.X) if not self.slack else np.zeros(self.X.shape[1])
        X = translated(self.X, centre)
        if spread is not None:
            X = divide_columns(X, spread)
        return HullPair(X, self.positive, self.caps, self.slack + 3 * UNIT), centre


class Bracket(NamedTuple):
    """Two numbers between which a true value lies."""

    lower: float
    upper: float

    def is_within(self, tol: float) -> bool:
        return self.upper - self.lower <= tol * self.lower


def bounded_scores(X: Matrix, w: Floats, slack: float) -> tuple[Floats, Floats]:
    """Return ``X @ w``, and a bound on each score's error if the entries may be off by ``slack`` of their size."""
    depth = min(depth_of(X), int(np.count_nonzero(w)))
    with np.errstate(all="ignore"):
        parts = [slice(None)] if sp.issparse(X) else slices(len(X), _ENTRIES_SCORED_AT_ONCE // max(X.shape[1], 1))
        sizes = np.concatenate([abs(X[part]) @ np.abs(w) for part in parts])
        errors = SAFETY * ((depth + 2) * UNIT + slack) * sizes + TINY * (1 + np.abs(w).sum())
        return X @ w, np.where(np.isfinite(errors), errors, np.inf)


def least_gap(pair: HullPair, scores: Floats, errors: Floats, caution: float) -> float:
    """Return a lower bound on the lowest score of the first hull less the highest of the second (R2)."""
    if not np.isfinite(scores + errors).all():
        return -math.inf
    total = 0.0
    for side, sign in zip(pair.sides, (1, -1), strict=True):
        worst = sign * scores[side] - caution * (errors[side] + 2 * UNIT * np.abs(scores[side]))
        caps = pair.caps[side]
        cut = level(worst, caps)  # any cut gives a true bound, and this one the best
        shortfall = math.fsum((caps * (cut - worst))[worst < cut])
        total += cut - shortfall - 8 * caution * UNIT * (abs(cut) + shortfall)
    return total


def imbalance(pair: HullPair, coefficients: Floats) -> float:
    """Return how much weight must move to make each side sum to 1 within its caps; infinite if much."""
    used = np.flatnonzero(coefficients)
    weights = coefficients[used]
    positive = pair.positive[used]
    excess = np.maximum(weights - pair.caps[used], 0).sum()
    missing = sum(abs(math.fsum([*weights[side], -1.0])) for side in (positive, ~positive))
    is_usable = (weights >= 0).all() and excess + missing < _MAX_IMBALANCE
    return float(2 * excess + missing) if is_usable else math.inf


def difference(pair: HullPair, coefficients: Floats) -> tuple[Floats, Floats]:
    """Return the first weighted mean less the second, and for each column a bound on its error.

    The bound leaves out the last rounding of each column, which the error allowed in a norm covers.
    """
    used = np.flatnonzero(coefficients)
    with np.errstate(all="ignore"):
        z, sizes = _accurate_sum(pair.X, used, (coefficients * pair.signs)[used])
        rounding = UNIT + 2 * _GRID_OFFSET * (len(used) * UNIT) ** 2 + pair.slack
        errors = SAFETY * (rounding * sizes + imbalance(pair, coefficients) * column_peaks(pair.X))
    return z, np.nan_to_num(errors, nan=np.inf, posinf=np.inf)


def _accurate_sum(X: Matrix, rows: Ints, factors: Floats) -> tuple[Floats, Floats]:
    """Return ``factors @ X[rows]``, almost as if only the products were rounded; and the sums of their sizes.

    Each column is scaled by a power of two, so that its sizes sum to between 1/2 and 1. Each product is then
    split into a coarse part, on a grid where sums are exact, and a remainder of at most ``_GRID_OFFSET * UNIT``.
    """
    width = X.shape[1]
    parts = [slice(None)] if sp.issparse(X) else slices(len(rows), _ENTRIES_AT_ONCE // width)
    sizes = np.zeros(width)
    for part in parts:
        sizes += abs(X[rows[part]]).T @ np.abs(factors[part])
    exponents = np.frexp(sizes)[1]
    coarse_sum = np.zeros(width)
    fine_sum = np.zeros(width)
    for part in parts:
        block = X[rows[part]]
        if sp.issparse(block):
            terms = np.ldexp(block.data, -exponents[block.indices]) * factors[part][entry_rows(block)]
        else:
            terms = np.ldexp(block, -exponents) * factors[part, None]
        coarse = (terms + _GRID_OFFSET) - _GRID_OFFSET
        coarse_sum += _column_sums(block, coarse)
        fine_sum += _column_sums(block, terms - coarse)
    return np.ldexp(coarse_sum + fine_sum, exponents), sizes


def _column_sums(block: Matrix, terms: Floats) -> Floats:
    """Return the sum in each column of ``terms``, which has one number for each stored entry of ``block``."""
    if sp.issparse(block):
        return np.asarray(np.bincount(block.indices, terms, block.shape[1]), np.float64)
    return np.asarray(terms.sum(axis=0))


def linear_lower(pair: HullPair, w: Floats, norm: Norm, caution: float = 1.0) -> float:
    gap = least_gap(pair, *bounded_scores(pair.X, w, pair.slack), caution)
    return float(gap / (norm.dual(w) + TINY) * (1 - _norm_error(len(w), caution))) if gap > 0 else 0.0


def linear_upper(pair: HullPair, coefficients: Floats, norm: Norm, caution: float = 1.0) -> float:
    z, errors = difference(pair, coefficients)
    if not np.isfinite(z + errors).all():
        return math.inf
    return float(norm(np.abs(z) + caution * errors) * (1 + _norm_error(len(z), caution)))


def _norm_error(width: int, caution: float) -> float:
    """Return a bound on the relative error of a norm. It also covers the rounding of the dual exponent."""
    return caution * (width + 64) * 2 * UNIT


def length_bound(signed: Floats, scores: Floats, errors: Floats, caution: float) -> float:
    """Return an upper bound on the length of a weighted sum of images, from its inner products with them."""
    if not np.isfinite(scores + errors).all():
        return math.inf
    square = math.fsum(signed * scores) + SAFETY * caution * np.abs(signed) @ (errors + 4 * UNIT * np.abs(scores))
    return math.sqrt(max(float(square), 0.0)) * (1 + 4 * caution * UNIT)


def bracket_from_scores(
    pair: HullPair, coefficients: Floats, scores: Floats, errors: Floats, reach: float, caution: float = 1.0
) -> Bracket:
    """Return the bracket from the images' scores against their weighted sum. ``reach`` bounds their lengths."""
    length = length_bound(coefficients * pair.signs, scores, errors, caution)
    gap = least_gap(pair, scores, errors, caution)
    lower = gap / length * (1 - 4 * caution * UNIT) if gap > 0 and length > 0 else 0.0
    return Bracket(lower, length + SAFETY * caution * imbalance(pair, coefficients) * max(reach, TINY))


def kernel_bracket(pair: HullPair, kernel: Kernel, coefficients: Floats, caution: float = 1.0) -> Bracket:
    used = np.flatnonzero(coefficients)
    scores, errors = bounded_sums(kernel, pair.X, pair.X[used], (coefficients * pair.signs)[used])
    return bracket_from_scores(pair, coefficients, scores, errors, math.sqrt(kernel._largest(pair.X)), caution)
