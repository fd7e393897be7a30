"""Smaller problems that stand for a wide one, so that its Hessian can be factorised and its sweeps are short."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, as_matrix
from hullgap.solvers.primal.linear.design import DesignMatrix
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem, PrimalDual
from hullgap.solvers.primal.linear.row_basis import RowBasis

MAX_QUICK_BASIS_ROWS = 512  # whose inner products cost about ten sweeps
_MAX_DENSE_ENTRIES = 2**24
_MIN_COLUMNS = 128  # of a working set; a step on fewer is mostly Python
_COLUMNS_PER_USED = 2

Solve = Callable[[LinearProblem, PrimalDual], PrimalDual]


def has_row_basis(problem: LinearProblem) -> bool:
    """Return whether the optimum lies in the span of the rows, and they are few enough to copy."""
    return _is_wide(problem) and problem.design.count * problem.design.width <= _MAX_DENSE_ENTRIES


def has_quick_basis(problem: LinearProblem) -> bool:
    """Return whether the optimum lies in the span of the rows, and their inner products cost little."""
    return _is_wide(problem) and problem.design.count <= MAX_QUICK_BASIS_ROWS and not sp.issparse(problem.stored.X)


def _is_wide(problem: LinearProblem) -> bool:
    """The constant column does not count, so that a problem in a basis has no further one."""
    return not problem.is_l1 and problem.design.count < problem.design.width - 1


def solve_in_row_basis(problem: LinearProblem, basis: RowBasis, solve: Solve, best: BestSoFar) -> None:
    """Go on from the best point, in an orthonormal basis of the rows."""
    design, start = problem.stored, best.point
    reduced = replace(problem, design=DesignMatrix(basis.rows, 0.0, design.team))
    coordinates = basis.coordinates_of(start.weights.reshape(design.width, -1))
    weights, duals = solve(reduced, PrimalDual(_with_blank_intercept(coordinates), start.duals))
    best.offer(PrimalDual(basis.weights_at(weights.reshape(len(coordinates) + 1, -1)[:-1]).ravel(), duals))


def _with_blank_intercept(weights: Floats) -> Floats:
    return np.vstack([weights, np.zeros(weights.shape[1])]).ravel()


def solve_on_columns(problem: LinearProblem, solve: Solve, best: BestSoFar, goes_on: Callable[[], bool]) -> None:
    """Under the 1-norm, solve on working sets: the columns in use, and those with the largest gradients."""
    design, (weights, duals) = problem.stored, best.point
    neg_gradient = problem.neg_gradient(
        duals if duals.any() else problem.duals_for(problem.residuals(weights), problem.unit)
    )
    chosen = None
    while goes_on():
        priorities = np.where(weights != 0, np.inf, np.abs(neg_gradient))[:-1]
        count = max(_COLUMNS_PER_USED * np.count_nonzero(weights), _MIN_COLUMNS)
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
