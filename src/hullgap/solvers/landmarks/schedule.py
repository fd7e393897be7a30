"""Which method a problem on a span gets. With few rows for its landmarks, the dual problem is the smaller one."""

from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.matrices.formula import LinearMatrix
from hullgap.native.threads import OutOfTime
from hullgap.solvers import formulations
from hullgap.solvers.dispatch import solve_problem
from hullgap.solvers.landmarks.descent import descend_on_span, finish_on_span
from hullgap.solvers.landmarks.problem import SpanProblem
from hullgap.solvers.linear.problem import Point, Record
from hullgap.solvers.linear.schedule import LinearSolution
from hullgap.solvers.optimality import GAP_PER_TOL
from hullgap.solvers.problem import Problem
from hullgap.solvers.settings import Settings

# The coordinates of so few rows take no more memory than choosing the landmarks did.
FEW_ROWS = 4096
_FEW_PER_LANDMARK = 4


def solve_on_span(problem: SpanProblem, settings: Settings) -> LinearSolution:
    """Solve to the relative duality gap ``tol``."""
    if problem.design.count > max(FEW_ROWS, _FEW_PER_LANDMARK * problem.design.span.rank):
        return descend_on_span(problem, settings)
    record = Record(problem)
    if record.gap == 0:
        return LinearSolution.of(record, settings)
    try:
        coordinates = problem.design.coordinates()
    except OutOfTime:
        return LinearSolution.of(record, settings)
    return finish_on_span(problem, *_by_the_dual(problem, coordinates, settings), settings)


def _by_the_dual(problem: SpanProblem, coordinates: Floats, settings: Settings) -> tuple[Point, int]:
    """Return what the exact solver finds under the linear kernel on the coordinates, and its steps."""
    matrix, dual_problem = LinearMatrix(coordinates), _dual_of(problem)
    solution = solve_problem(
        matrix, dual_problem, replace(settings, tol=settings.tol / GAP_PER_TOL, watch=None, forewarn=None)
    )
    dual = np.bincount(dual_problem.variables.rows, solution.dual, len(coordinates))
    normal = matrix.centred.T @ dual if solution.coef is None else solution.coef
    intercept = matrix.intercepts(solution.biases, normal[None], np.zeros(1))
    return Point(np.append(normal, intercept), np.clip(dual / problem.caps, -1, 1)), solution.steps


def _dual_of(problem: SpanProblem) -> Problem:
    if not problem.signs.any():
        return formulations.tube(problem.targets, problem.caps, problem.epsilon, problem.unit)
    rows = np.argsort(-problem.signs, kind="stable")
    lengths = np.array([np.count_nonzero(problem.signs > 0), np.count_nonzero(problem.signs < 0)])
    sides = formulations.Sides.of_one(lengths)._replace(rows=rows)
    return formulations.SoftMargin().pose(sides, problem.caps[rows])[0]
