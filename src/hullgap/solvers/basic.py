"""From an interior point to a basic solution: few free weights, and those exactly on the margin."""

import numpy as np
import scipy.linalg as la

from hullgap.arrays import EPSILON, Floats, Ints, Matrix, dense, slices
from hullgap.backends.compiling import compiled
from hullgap.backends.cpu.features import column_sizes
from hullgap.backends.protocol import Variables
from hullgap.backends.threads import Team

_DEPENDENT = 1e-11  # relative to the largest, a pivot below this is rounding


def purify(features: Matrix, variables: Variables, weights: Floats, team: Team) -> Ints:
    """Move weights onto bounds, keeping their sums of features, until the free rows are independent.

    This is Caratheodory's reduction, a batch of rows at a time. Return the rows left free.
    """
    lower, upper, groups = variables.lower, variables.upper, variables.groups
    free = np.flatnonzero((weights > lower) & (weights < upper))
    free = free[np.argsort(-np.minimum(weights - lower, upper - weights)[free], kind="stable")]
    basis = free[:0]
    for part in slices(len(free), max(256, 2 * features.shape[1])):
        team.check()
        rows = np.concatenate([basis, free[part]])
        block = np.hstack([dense(features[rows]), groups[rows, None] == np.arange(groups[rows].max() + 1)])
        peaks = np.abs(block).max(axis=0)
        triangle, order = la.qr((block[:, peaks > 0] / peaks[peaks > 0]).T, mode="r", pivoting=True)
        pivots = np.abs(np.diagonal(triangle))
        rank, rows = int(np.count_nonzero(pivots > _DEPENDENT * pivots[0])), rows[order].astype(np.int64)
        basis = rows[:rank].copy()
        if rank < len(rows):
            tableau = np.ascontiguousarray(la.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]).T)
            _eliminate(tableau, basis, rows[rank:], weights, lower, upper)
        basis = basis[(weights[basis] > lower[basis]) & (weights[basis] < upper[basis])]
    return basis


@compiled
def _eliminate(tableau: Floats, basis: Ints, others: Ints, weights: Floats, lower: Floats, upper: Floats) -> None:
    """Row ``others[j]`` is the sum of the basis rows times ``tableau[j]``. Make each bound, or basic."""
    for j in range(len(others)):
        row = others[j]
        goal = lower[row] if weights[row] - lower[row] < upper[row] - weights[row] else upper[row]
        move, leaving, reached = goal - weights[row], -1, 0.0
        for k in range(len(basis)):
            if abs(tableau[j, k]) > 1e-9:
                bound = lower[basis[k]] if move * tableau[j, k] > 0 else upper[basis[k]]
                if abs(weights[basis[k]] - bound) < abs(move * tableau[j, k]):
                    move, leaving, reached = (weights[basis[k]] - bound) / tableau[j, k], k, bound
        for k in range(len(basis)):
            moved = weights[basis[k]] - move * tableau[j, k]
            low, high = lower[basis[k]], upper[basis[k]]
            weights[basis[k]] = low if moved < low else high if moved > high else moved
        if leaving < 0:
            weights[row] = goal
            continue
        weights[row] += move
        weights[basis[leaving]], basis[leaving] = reached, row
        for later in range(j + 1, len(others)):
            factor = tableau[later, leaving] / tableau[j, leaving]
            for k in range(len(basis)):
                tableau[later, k] -= factor * tableau[j, k]
            tableau[later, leaving] = factor


def polish(
    features: Matrix,
    variables: Variables,
    totals: Floats,
    free: Ints,
    weights: Floats,
    w: Floats,
    to_sum: bool,
) -> Floats:
    """Solve for the ``free`` weights, in place, and return the ``w`` that puts their rows on the margin.

    With ``to_sum``, ``w`` also becomes the weighted sum of the rows in the directions that those leave open.
    """
    groups, w = variables.groups, w.copy()
    anchors = np.full(len(totals), -1)
    anchors[groups[free[::-1]]] = free[::-1]
    missing = totals - np.bincount(groups, weights, len(totals))
    weights[anchors[anchors >= 0]] += missing[anchors >= 0]
    others = np.setdiff1d(free, anchors)
    partners = anchors[groups[others]]
    edges = dense(features[others]) - dense(features[partners])
    heights = variables.linear[others] - variables.linear[partners]
    noise = 4 * EPSILON * column_sizes(features, weights) if to_sum else np.inf
    if not len(others):
        excess = features.T @ weights - w
        return np.asarray(w + np.where(np.abs(excess) > noise, excess, 0))

    # With the largest columns first, pivoted QR is accurate for each column at its own scale.
    columns = np.argsort(-np.abs(edges).max(axis=0), kind="stable")
    q, r, order = la.qr(edges.T[columns], mode="economic", pivoting=True)
    q, edges, heights = q[np.argsort(columns)], edges[order], heights[order]
    others, partners = others[order], partners[order]
    for sweep in range(3):
        excess = features.T @ weights - w
        if sweep:  # what the free weights cannot absorb belongs to w, unless it is rounding
            unabsorbed = np.where(np.abs(excess) > noise, excess, 0)
            for _ in range(2):
                unabsorbed -= q @ (q.T @ unabsorbed)
            w += unabsorbed
        lift = la.solve_triangular(r, heights - edges @ w, trans="T", check_finite=False)
        w += q @ lift
        move = la.solve_triangular(r, lift - q.T @ excess, check_finite=False)
        weights[others] += move
        np.subtract.at(weights, partners, move)
    return w
