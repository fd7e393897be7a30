"""The nearest points of two hulls in a norm other than 2: HiGHS for 1 and infinity, Clarabel between.

The solver sees a small problem whose points are means of groups of rows. Its hulls lie inside the
true ones. Groups that straddle the solution's support planes are split until our own bracket closes.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, column_peaks, dense
from hullgap.geometry.norms import Norm
from hullgap.geometry.reduced import level
from hullgap.proofs.brackets import NO_CAP, Bracket, HullPair, linear_lower, linear_upper
from hullgap.solvers.settings import Settings

_MAX_ROUNDS = 200
_THIN = 1e-3  # a gap, relative to the spread of the rows, that solvers' tolerances begin to blur
_DENSE_WIDTH = 600


class Nearest(NamedTuple):
    coefficients: Floats
    w: Floats
    bracket: Bracket


def nearest_in_norm(pair: HullPair, norm: Norm, start: Nearest, tol: float, settings: Settings) -> Nearest:
    """``pair`` is centred, and ``start`` is its Euclidean solution, with a positive distance."""
    best = _better(
        Nearest(start.coefficients, start.w, Bracket(-1.0, math.inf)), pair, norm, start.coefficients, [start.w]
    )
    batch = min(4 * pair.X.shape[1] + 40, 1000)
    groups, w, idle = pair.positive.astype(np.int64), start.w, 0
    is_free = (start.coefficients > 0) & (start.coefficients < pair.caps)
    is_reduced = bool(pair.caps.min() < 1)
    depth = _depths(pair, w, pair)
    groups = _refined(groups, (depth > 0) & is_reduced, np.r_[np.flatnonzero(is_free), _first(np.abs(depth), batch)])
    for _ in range(_MAX_ROUNDS):
        if best.bracket.is_within(tol) or idle > 1 or settings.limit_reached(0):
            break
        inner, shares = _inner_hulls(pair, groups, is_reduced)
        solved = solve_small(inner, norm, best.w, best.bracket.upper, settings)
        if solved is None:
            break
        weights, w, z = solved
        sparse_w = np.where(np.abs(w) * column_peaks(inner.X) > 1e-11 * best.bracket.upper * norm.dual(w), w, 0)
        best = _better(best, pair, norm, shares.T @ weights, [sparse_w, w, norm.dual.aligned(z)])
        depth, is_single = _depths(pair, w, inner), np.bincount(groups)[groups] == 1
        if is_reduced:
            strays = (depth > 0) != (np.bincount(groups, depth * pair.caps) > 0)[groups]
            picked = _first(np.where(is_single, np.inf, np.abs(depth)), batch)
        else:
            strays = (depth > 0) & ~is_single
            picked = _first(np.where(is_single, np.inf, -depth), batch)
        idle = 0 if strays.any() else idle + 1
        groups = _refined(groups, strays & is_reduced, picked)
    return best


def _first(keys: Floats, count: int) -> Ints:
    return np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))


def _depths(pair: HullPair, w: Floats, inner: HullPair) -> Floats:
    """How far each row lies beyond the level of its side of ``inner``."""
    scores = (inner.X @ w) * inner.signs
    first, second = (level(scores[side], inner.caps[side]) for side in inner.sides)
    return np.asarray(np.where(pair.positive, first, second) - (pair.X @ w) * pair.signs)


def _refined(groups: Ints, leaving: Mask, singles: Ints) -> Ints:
    groups = 2 * groups + leaving.astype(np.int64)
    groups[singles] = groups.max() + 1 + np.arange(len(singles))
    return np.asarray(np.cumsum(np.bincount(groups) > 0)[groups] - 1)


def _inner_hulls(pair: HullPair, groups: Ints, is_reduced: bool) -> tuple[HullPair, Matrix]:
    """The groups' means, and each row's share in them. Full hulls need only the single rows."""
    totals = np.bincount(groups, pair.caps)
    shares = sp.csr_array((pair.caps / totals[groups], (groups, np.arange(len(groups)))))
    kept = np.flatnonzero(is_reduced | (np.bincount(groups) == 1))
    shares = shares[kept]
    return HullPair(shares @ pair.X, shares @ pair.signs > 0, np.minimum(totals[kept], NO_CAP)), shares


def _better(best: Nearest, pair: HullPair, norm: Norm, coefficients: Floats, directions: list[Floats]) -> Nearest:
    """The best lower and upper bounds may come from different rounds."""
    upper = linear_upper(pair, coefficients, norm)
    if upper < best.bracket.upper:
        best = Nearest(coefficients, best.w, Bracket(best.bracket.lower, upper))
    for w in directions:
        if w.any() and (lower := linear_lower(pair, w, norm)) > best.bracket.lower * (1 + 1e-11):
            best = Nearest(best.coefficients, w / norm.dual(w), Bracket(lower, best.bracket.upper))
    return best


def solve_small(
    pair: HullPair, norm: Norm, guess: Floats, unit: float, settings: Settings
) -> tuple[Floats, Floats, Floats] | None:
    """Weights, direction and difference, whatever the solver thinks of them. ``unit`` is about the distance."""
    signed = sp.diags_array(pair.signs) @ pair.X
    frame = _frame(pair, guess, unit)
    points, links = sp.csc_array((signed @ frame).T), sp.csc_array(frame.T * unit)
    members = sp.csc_array(1.0 * np.array(pair.sides))
    if not sp.issparse(frame):  # the far-off position of the slab would swamp its width
        points = sp.csc_array(((pair.X - pair.X[(pair.X @ guess * pair.signs).argmin()]) @ frame).T * pair.signs)
    solver = _linear_programme if norm.p in (1, math.inf) else _power_cones
    solved = solver(points, links, members, pair.caps, norm.p, settings.seconds_left())
    if solved is None or not all(np.isfinite(part).all() for part in solved):
        return None
    weights, duals, z = solved
    w = frame @ duals
    return _repaired(pair, signed, weights, z * unit), w * np.sign(w @ z), z * unit


def _frame(pair: HullPair, guess: Floats, unit: float) -> Matrix:
    """New coordinates in which the columns are alike in size and the gap is not thin."""
    peaks = column_peaks(pair.X)
    peaks = np.maximum(peaks, unit)
    normal = guess * peaks
    width = unit * min(np.abs(guess).max(), np.linalg.norm(guess)) / np.linalg.norm(normal)
    if width > _THIN or len(peaks) > _DENSE_WIDTH or sp.issparse(pair.X):
        return sp.diags_array(1 / peaks).tocsr()
    normal /= np.linalg.norm(normal)
    return (np.eye(len(peaks)) + np.outer(normal, normal) * (30 * _THIN / width - 1)) / peaks[:, None]


def _repaired(pair: HullPair, signed: Matrix, weights: Floats, z: Floats) -> Floats:
    """Solvers meet equalities to 1e-9 or so. A least-squares step on the free weights meets them to rounding."""
    weights = np.clip(weights, 0, pair.caps)
    for _ in range(2):
        room = np.minimum(weights, pair.caps - weights)
        anchors = [int(np.where(side, room, -1).argmax()) for side in pair.sides]
        weights[anchors] += [1 - weights[side].sum() for side in pair.sides]
        free = np.setdiff1d(np.flatnonzero(room > 1e-7 * room.max()), anchors)
        if not len(free) or len(free) * signed.shape[1] > 2e6:
            break
        partners = np.where(pair.positive[free], *anchors)
        edges = (dense(signed[free]) - dense(signed[partners])) * room[free, None]
        move = room[free] * np.linalg.lstsq(edges.T, z - signed.T @ weights, rcond=1e-14)[0]
        if (np.abs(move) < 0.5 * room[free]).all():
            weights[free] += move
            np.subtract.at(weights, partners, move)
    return np.clip(weights, 0, pair.caps)


def _linear_programme(
    points: Matrix, links: Matrix, members: Matrix, caps: Floats, p: float, seconds: float
) -> tuple[Floats, Floats, Floats] | None:
    from scipy.optimize import linprog

    width, count = points.shape
    if p == 1:  # the difference is a positive part less a negative part
        extra, cost, limits = sp.hstack([-links, links]), np.ones(2 * width), {}
        bounds = [(0, None)] * (2 * width)
    else:
        extra, cost = sp.hstack([-links, sp.csc_array((width, 1))]), np.r_[np.zeros(width), 1.0]
        eye, ones = sp.eye_array(width), np.ones((2 * width, 1))
        box = sp.hstack([sp.csc_array((2 * width, count)), sp.vstack([eye, -eye]), -ones])
        limits, bounds = {"A_ub": box, "b_ub": np.zeros(2 * width)}, [(None, None)] * (width + 1)  # type: ignore[list-item]
    result = linprog(
        np.r_[np.zeros(count), cost],
        A_eq=sp.block_array([[points, extra], [members, None]]),
        b_eq=np.r_[np.zeros(width), 1.0, 1.0],
        bounds=[(0, cap if cap < 1 else None) for cap in caps] + bounds,
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "time_limit": seconds},
        **limits,
    )
    if result.x is None or result.eqlin.marginals is None:
        return None
    z = result.x[count : count + width] - (result.x[count + width :] if p == 1 else 0)
    return result.x[:count], result.eqlin.marginals[:width], z


def _power_cones(
    points: Matrix, links: Matrix, members: Matrix, caps: Floats, p: float, seconds: float
) -> tuple[Floats, Floats, Floats] | None:
    """``|z_j| <= r_j^(1/p) t^(1 - 1/p)`` with ``t`` the sum of the ``r_j`` bounds the norm by ``t``."""
    import clarabel

    width, count = points.shape
    size, capped = count + 2 * width + 1, np.flatnonzero(caps < 1)
    every = sp.eye_array(size, format="csr")
    triples = np.column_stack([count + width + np.arange(width), np.full(width, size - 1), count + np.arange(width)])
    rows = [
        sp.hstack([points, -links, sp.csc_array((width, width + 1))]),
        sp.hstack([members, sp.csc_array((2, size - count))]),
        sp.csr_array(np.r_[np.zeros(count + width), np.ones(width), -1.0][None]),
        -every[:count],
        every[capped],
        -every[triples.ravel()],
    ]
    right = np.r_[np.zeros(width), 1.0, 1.0, np.zeros(1 + count), caps[capped], np.zeros(3 * width)]
    cones = [clarabel.ZeroConeT(width + 3), clarabel.NonnegativeConeT(count + len(capped))]
    cones += [clarabel.PowerConeT(1 / p)] * width
    options = clarabel.DefaultSettings()
    options.verbose, options.time_limit, options.max_threads = False, seconds, 1
    options.tol_gap_abs = options.tol_gap_rel = options.tol_feas = 1e-11
    cost, matrix = np.r_[np.zeros(size - 1), 1.0], sp.csc_matrix(sp.vstack(rows))
    solution = clarabel.DefaultSolver(sp.csc_matrix((size, size)), cost, matrix, right, cones, options).solve()
    x = np.array(solution.x)
    return x[:count], np.array(solution.z[:width]), x[count : count + width]
