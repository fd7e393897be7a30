"""Crossover from an interior point to a basic solution: few free variables, and their residuals exactly zero."""

import numpy as np
import scipy.linalg as la

from hullgap.arrays import EPSILON, Floats, Ints, Matrix, dense, slices
from hullgap.matrices.features import column_sizes
from hullgap.native.threads import Team
from hullgap.native.variables import Variables, eliminate
from hullgap.solvers.dual.problem import Problem

_DEPENDENT = 1e-11  # relative to the largest, a pivot below this is rounding
_MIN_BATCH_SIZE = 256  # variables that are reduced at once
_SUM_ERROR = 4 * EPSILON  # of a sum, relative to its terms' sizes
_SWEEPS = 3  # a solve, and iterative refinement
_PROJECTIONS = 2  # the second removes the rounding of the first
_NO_ANCHOR = -1


def purify(coordinates: Matrix, variables: Variables, dual: Floats, team: Team) -> Ints:
    """Move variables onto bounds, in place, until the free ones' rows are independent. Return those left free.

    The weighted sum of the rows and each group's sum stay as they are. This is Caratheodory's reduction, a batch at
    a time, from the variables that lie deepest in their box.
    """
    lower, upper = variables.lower, variables.upper
    free = np.flatnonzero((dual > lower) & (dual < upper))
    depth = np.minimum(dual - lower, upper - dual)[free]
    free = free[np.argsort(-depth, kind="stable")]
    basis = free[:0]
    for batch in slices(len(free), max(_MIN_BATCH_SIZE, 2 * coordinates.shape[1])):
        team.check()
        basis = _reduce(coordinates, variables, dual, np.concatenate([basis, free[batch]]))
        basis = basis[(dual[basis] > lower[basis]) & (dual[basis] < upper[basis])]
    return basis


def _reduce(coordinates: Matrix, variables: Variables, dual: Floats, places: Ints) -> Ints:
    """Return a basis among those variables, and move the others onto bounds."""
    groups = variables.groups[places]
    extended_rows = np.hstack([dense(coordinates[places]), groups[:, None] == np.arange(groups.max() + 1)])
    peaks = np.abs(extended_rows).max(axis=0)
    scaled = extended_rows[:, peaks > 0] / peaks[peaks > 0]
    triangle, order = la.qr(scaled.T, mode="r", pivoting=True)
    pivots = np.abs(np.diagonal(triangle))
    rank = int(np.count_nonzero(pivots > _DEPENDENT * pivots[0]))

    places = places[order].astype(np.int64)
    basis: Ints = places[:rank].copy()
    if rank < len(places):
        tableau = np.ascontiguousarray(la.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]).T)
        eliminate(tableau, basis, places[rank:], variables, dual)
    return basis


def polish(coordinates: Matrix, problem: Problem, free: Ints, dual: Floats, coef: Floats, follows_dual: bool) -> Floats:
    """Solve for the ``free`` variables in place, and return the plane near ``coef`` that zeroes their residuals.

    If it ``follows_dual``, the plane also becomes the weighted sum of the rows in the directions that they leave open.
    One free variable of each group, its *anchor*, keeps the total. The others are measured from it, so that the
    biases drop out.
    """
    groups, linear = problem.variables.groups, problem.variables.linear
    anchors = _anchor_totals(problem, free, dual)
    others = np.setdiff1d(free, anchors)
    partners = anchors[groups[others]]
    noise = _SUM_ERROR * column_sizes(coordinates, dual) if follows_dual else np.inf
    if not len(others):
        return np.asarray(coef + _above(coordinates.T @ dual - coef, noise))

    # With the largest columns first, pivoted QR is accurate for each column at its own scale.
    edges = dense(coordinates[others]) - dense(coordinates[partners])
    columns = np.argsort(-np.abs(edges).max(axis=0), kind="stable")
    basis, triangle, order = la.qr(edges.T[columns], mode="economic", pivoting=True)
    basis = basis[np.argsort(columns)]
    edges, others, partners = edges[order], others[order], partners[order]
    wanted_scores = linear[others] - linear[partners]

    coef = coef.copy()
    for sweep in range(_SWEEPS):
        mismatch = coordinates.T @ dual - coef
        if sweep:  # what the free variables cannot absorb belongs to the plane, unless it is rounding
            unabsorbed = _above(mismatch, noise)
            for _ in range(_PROJECTIONS):
                unabsorbed -= basis @ (basis.T @ unabsorbed)
            coef += unabsorbed
        plane_move = la.solve_triangular(triangle, wanted_scores - edges @ coef, trans="T", check_finite=False)
        coef += basis @ plane_move
        move = la.solve_triangular(triangle, plane_move - basis.T @ mismatch, check_finite=False)
        dual[others] += move
        np.subtract.at(dual, partners, move)
    return coef


def _anchor_totals(problem: Problem, free: Ints, dual: Floats) -> Ints:
    """Return each group's first free variable, and add to it, in place, what the group lacks of its total."""
    groups, group_count = problem.variables.groups, len(problem.totals)
    anchors = np.full(group_count, _NO_ANCHOR)
    anchors[groups[free[::-1]]] = free[::-1]
    shortfall = problem.totals - np.bincount(groups, dual, group_count)
    has_anchor = anchors != _NO_ANCHOR
    dual[anchors[has_anchor]] += shortfall[has_anchor]
    return anchors


def _above(values: Floats, noise: Floats | float) -> Floats:
    """Return the values, with zero for those that are no larger than their noise."""
    return np.where(np.abs(values) > noise, values, 0.0)
