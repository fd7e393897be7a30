"""The nearest points of two hulls in a norm other than 2.

A conic solver sees a small problem whose points are means of groups of rows. Its hulls lie inside the true ones. Groups
that straddle the solution's support planes are split until our own bracket closes.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, column_peaks
from hullgap.geometry.norms import Norm
from hullgap.geometry.reduced import NO_CAP, level
from hullgap.proofs.brackets import Bracket, HullPair, linear_lower, linear_upper
from hullgap.solvers.geometric.conic_programmes import solve_programme
from hullgap.solvers.settings import Settings

_MAX_ROUNDS = 200
_IDLE_ROUNDS = 2  # in which no group straddles a plane, after which the solver's own accuracy is the limit
_ROUNDING = 1e-11  # relative to the distance

# How many rows get a group of their own in each round.
_SINGLES_PER_COLUMN = 4
_MIN_SINGLE_ROWS = 40
_MAX_SINGLE_ROWS = 1000


class Nearest(NamedTuple):
    coefficients: Floats
    w: Floats
    bracket: Bracket


def nearest_in_norm(pair: HullPair, norm: Norm, start: Nearest, tol: float, settings: Settings) -> Nearest:
    """Return the best that is found. ``pair`` is centred, and ``start`` is its Euclidean solution, with a gap."""
    unbounded = start._replace(bracket=Bracket(-1.0, math.inf))
    best = _better(unbounded, pair, norm, start.coefficients, [start.w])
    single_count = min(_SINGLES_PER_COLUMN * pair.X.shape[1] + _MIN_SINGLE_ROWS, _MAX_SINGLE_ROWS)
    is_reduced = bool(pair.caps.min() < 1)
    free = np.flatnonzero((start.coefficients > 0) & (start.coefficients < pair.caps))
    depths = _depths(pair, start.w, pair)
    singles = np.r_[free, _least(np.abs(depths), single_count)]
    groups = _split(pair.positive.astype(np.int64), (depths > 0) & is_reduced, singles)

    idle_rounds = 0
    for _ in range(_MAX_ROUNDS):
        if best.bracket.is_within(tol) or idle_rounds == _IDLE_ROUNDS or settings.limit_reached(0):
            break
        inner, shares = _inner_hulls(pair, groups, is_reduced)
        answer = solve_programme(inner, norm, best.w, best.bracket.upper, settings)
        if answer is None:
            break
        w = answer.direction
        matters = np.abs(w) * column_peaks(inner.X) > _ROUNDING * best.bracket.upper * norm.dual(w)
        directions = [np.where(matters, w, 0), w, norm.dual.aligned(answer.difference)]
        best = _better(best, pair, norm, shares.T @ answer.coefficients, directions)

        depths = _depths(pair, w, inner)
        is_single = np.bincount(groups)[groups] == 1
        if is_reduced:
            strays = (depths > 0) != (np.bincount(groups, depths * pair.caps) > 0)[groups]
            ranks = np.abs(depths)
        else:
            strays = (depths > 0) & ~is_single
            ranks = -depths
        idle_rounds = 0 if strays.any() else idle_rounds + 1
        groups = _split(groups, strays & is_reduced, _least(np.where(is_single, np.inf, ranks), single_count))
    return best


def _least(keys: Floats, count: int) -> Ints:
    """Return the places of the ``count`` least keys, in no order."""
    return np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))


def _depths(pair: HullPair, w: Floats, inner: HullPair) -> Floats:
    """Return how far each row lies beyond the support plane of its side of ``inner``."""
    scores = (inner.X @ w) * inner.signs
    first, second = (level(scores[side], inner.caps[side]) for side in inner.sides)
    return np.asarray(np.where(pair.positive, first, second) - (pair.X @ w) * pair.signs)


def _split(groups: Ints, leaving: Mask, singles: Ints) -> Ints:
    """Return new groups: each old one loses its ``leaving`` rows together, and the ``singles`` one by one."""
    groups = 2 * groups + leaving.astype(np.int64)
    groups[singles] = groups.max() + 1 + np.arange(len(singles))
    return np.asarray(np.cumsum(np.bincount(groups) > 0)[groups] - 1)


def _inner_hulls(pair: HullPair, groups: Ints, is_reduced: bool) -> tuple[HullPair, Matrix]:
    """Return the groups' means, and each row's share in them. Full hulls need only the single rows."""
    totals = np.bincount(groups, pair.caps)
    shares = sp.csr_array((pair.caps / totals[groups], (groups, np.arange(len(groups)))))
    kept = np.flatnonzero(is_reduced | (np.bincount(groups) == 1))
    shares = shares[kept]
    return HullPair(shares @ pair.X, shares @ pair.signs > 0, np.minimum(totals[kept], NO_CAP)), shares


def _better(best: Nearest, pair: HullPair, norm: Norm, coefficients: Floats, directions: list[Floats]) -> Nearest:
    """Return the best lower and upper bound so far. The two may come from different rounds."""
    upper = linear_upper(pair, coefficients, norm)
    if upper < best.bracket.upper:
        best = Nearest(coefficients, best.w, Bracket(best.bracket.lower, upper))
    for w in directions:
        if w.any() and (lower := linear_lower(pair, w, norm)) > best.bracket.lower * (1 + _ROUNDING):
            best = Nearest(best.coefficients, w / norm.dual(w), Bracket(lower, best.bracket.upper))
    return best
