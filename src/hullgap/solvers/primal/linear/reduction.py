"""Smaller problems that stand for a wide one, so that Newton's method can factorise its Hessian."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from hullgap.arrays import Floats, as_matrix, dense
from hullgap.solvers.primal.linear.design import DesignMatrix
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem, PrimalDual

_MAX_DENSE_ENTRIES = 2**24
_MIN_COLUMNS = 64  # of a working set

Solve = Callable[[LinearProblem, PrimalDual], PrimalDual]


def has_row_basis(problem: LinearProblem) -> bool:
    """Return whether the optimum lies in the span of the rows, and they are few enough to copy."""
    design = problem.design
    return not problem.is_l1 and design.count < design.width and design.count * design.width <= _MAX_DENSE_ENTRIES


def solve_in_row_basis(problem: LinearProblem, start: PrimalDual, solve: Solve, best: BestSoFar) -> None:
    """Solve in an orthonormal basis of the rows. Sorting and pivoting keep small columns' digits beside large ones."""
    design = problem.stored
    columns = np.vstack([dense(design.X).T, np.full(design.count, design.constant)])
    order = np.argsort(-np.abs(columns).max(axis=1), kind="stable")
    sorted_basis, triangle, pivots = qr(columns[order], mode="economic", pivoting=True, check_finite=False)
    basis = sorted_basis[np.argsort(order)]
    reduced = replace(
        problem, design=DesignMatrix(np.ascontiguousarray(triangle.T[np.argsort(pivots)]), 0.0, design.team)
    )
    coordinates = basis.T @ start.weights.reshape(design.width, -1)
    weights, duals = solve(reduced, PrimalDual(_with_blank_intercept(coordinates), start.duals))
    best.offer(PrimalDual((basis @ weights.reshape(design.count + 1, -1)[:-1]).ravel(), duals))


def _with_blank_intercept(weights: Floats) -> Floats:
    return np.vstack([weights, np.zeros(weights.shape[1])]).ravel()


def solve_on_columns(
    problem: LinearProblem, start: PrimalDual, solve: Solve, best: BestSoFar, goes_on: Callable[[], bool]
) -> None:
    """Under the 1-norm, solve on working sets: the columns in use, and those with the largest gradients."""
    design, (weights, duals) = problem.stored, start
    neg_gradient = problem.neg_gradient(
        duals if duals.any() else problem.duals_for(problem.residuals(weights), problem.unit)
    )
    chosen = None
    while goes_on():
        priorities = np.where(weights != 0, np.inf, np.abs(neg_gradient))[:-1]
        count = max(2 * np.count_nonzero(weights), _MIN_COLUMNS)
        last_chosen, chosen = chosen, np.sort(np.argsort(-priorities, kind="stable")[:count])
        if last_chosen is not None and np.array_equal(chosen, last_chosen):
            return
        places = np.append(chosen, design.width - 1)
        part = replace(problem, design=DesignMatrix(as_matrix(design.X[:, chosen]), design.constant, design.team))
        own_weights, duals = solve(part, PrimalDual(weights[places], duals))
        weights = np.zeros(design.width)
        weights[places] = own_weights
        neg_gradient = problem.neg_gradient(duals)
        best.offer(PrimalDual(weights, duals), neg_gradient=neg_gradient)
