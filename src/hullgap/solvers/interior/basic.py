"""From an interior point to a basic solution: few free weights, and those exactly on the margin."""

import numpy as np
import scipy.linalg as la

from hullgap.arrays import EPSILON, Floats, Ints, Matrix, dense, slices
from hullgap.matrices.features import column_sizes
from hullgap.native.threads import Team
from hullgap.native.variables import Variables, eliminate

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
            eliminate(tableau, basis, rows[rank:], variables, weights)
        basis = basis[(weights[basis] > lower[basis]) & (weights[basis] < upper[basis])]
    return basis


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
