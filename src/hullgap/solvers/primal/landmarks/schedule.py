"""Which method a problem on a span gets. With few rows for its landmarks, the dual problem is the smaller one."""

import math
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.matrices.formula import LinearMatrix
from hullgap.matrices.typical import spread_sample
from hullgap.native.threads import OutOfTime
from hullgap.results import Status
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.dispatch import solve_problem
from hullgap.solvers.dual.optimality import GAP_PER_TOL
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.primal.landmarks.descent import descend_on_span, finish_on_span
from hullgap.solvers.primal.landmarks.feature_span import FeatureSpan
from hullgap.solvers.primal.landmarks.problem import SpanProblem
from hullgap.solvers.primal.linear.problem import BestSoFar, PrimalDual
from hullgap.solvers.primal.linear.schedule import WARM_WIDTH, LinearSolution
from hullgap.solvers.settings import Settings

# The coordinates of so few rows take no more memory than choosing the landmarks did.
FEW_ROWS = 4096
_FEW_PER_LANDMARK = 4
_BYTES = 8
_CENTROID_ROWS = 24  # of each class
_ROUGH_GAP = 0.1  # from which an unfinished plane may be worse than the nearest-centroid one


def solve_on_span(problem: SpanProblem, settings: Settings, earlier: LinearSolution | None = None) -> LinearSolution:
    """Solve to the relative duality gap ``tol``, going on from any ``earlier`` solution whose time ran out."""
    solution = _solved(problem, settings, earlier)
    if solution.status != Status.OUT_OF_TIME or not problem.signs.any() or solution.gap < _ROUGH_GAP:
        return solution
    return _or_centroid_plane(problem, solution)


def _or_centroid_plane(problem: SpanProblem, solution: LinearSolution) -> LinearSolution:
    """Return the nearest-centroid plane of a few rows, if it classifies a few others better than the solution does.

    Newton's first steps may give every row the same vote.
    """
    design = replace(problem.design, team=problem.design.team.until(math.inf))
    sides = (spread_sample(np.flatnonzero(problem.signs == sign), 2 * _CENTROID_ROWS) for sign in (1, -1))
    positives, negatives = (design.on_rows(rows).coordinates() for rows in sides)
    positive, negative = positives[::2].mean(axis=0), negatives[::2].mean(axis=0)
    normal = 2 * (positive - negative) / (np.square(positive - negative).sum() or 1.0)
    centroid_plane = np.append(normal, -normal @ (positive + negative) / 2)

    def count_right(weights: Floats) -> int:
        above, below = (rows[1::2] @ weights[:-1] + weights[-1] for rows in (positives, negatives))
        return int(np.count_nonzero(above > 0) + np.count_nonzero(below < 0))

    if solution.point.weights.any() and count_right(solution.point.weights) >= count_right(centroid_plane):
        return solution
    return solution._replace(point=solution.point._replace(weights=centroid_plane), gap=1.0)


def _solved(problem: SpanProblem, settings: Settings, earlier: LinearSolution | None) -> LinearSolution:
    if earlier is not None and earlier.steps:
        weights = earlier.point.weights
        try:
            duals = problem.duals_for(problem.residuals(weights), WARM_WIDTH * problem.unit)
        except OutOfTime:
            return earlier
        return finish_on_span(problem, PrimalDual(weights, duals), earlier.steps, settings)
    if problem.design.count > max(FEW_ROWS, _FEW_PER_LANDMARK * problem.design.span.rank):
        solution = descend_on_span(problem, settings)
        if solution.status != Status.STALLED or not _has_room_for_features(problem, settings):
            return solution
        # Features of very different sizes defeat Newton's method sooner than they do the interior-point method.
        other = _solve_by_the_dual(problem, settings.after(solution.steps))
        is_better = other.status == Status.OPTIMAL or other.objective < solution.objective
        return (other if is_better else solution)._replace(steps=solution.steps + other.steps)
    return _solve_by_the_dual(problem, settings)


def _has_room_for_features(problem: SpanProblem, settings: Settings) -> bool:
    design = problem.design
    return isinstance(design.span, FeatureSpan) and _BYTES * design.count * design.width <= settings.memory


def _solve_by_the_dual(problem: SpanProblem, settings: Settings) -> LinearSolution:
    best = BestSoFar(problem)
    if best.gap == 0:
        return LinearSolution.of(best, settings)
    try:
        coordinates = problem.design.coordinates()
    except OutOfTime:
        return LinearSolution.of(best, settings)
    return finish_on_span(problem, *_by_the_dual(problem, coordinates, settings), settings)


def _by_the_dual(problem: SpanProblem, coordinates: Floats, settings: Settings) -> tuple[PrimalDual, int]:
    """Return what the exact solver finds under the linear kernel on the coordinates, and its steps."""
    matrix, dual_problem = LinearMatrix(coordinates), _dual_of(problem)
    solution = solve_problem(
        matrix, dual_problem, replace(settings, tol=settings.tol / GAP_PER_TOL, watch=None, forewarn=None)
    )
    dual = np.bincount(dual_problem.variables.rows, solution.dual, len(coordinates))
    normal = matrix.centred.T @ dual if solution.coef is None else solution.coef
    intercept = matrix.intercepts(solution.biases, normal[None], np.zeros(1))
    return PrimalDual(np.append(normal, intercept), np.clip(dual / problem.caps, -1, 1)), solution.steps


def _dual_of(problem: SpanProblem) -> Problem:
    if not problem.signs.any():
        return formulations.tube(problem.targets, problem.caps, problem.epsilon, problem.unit)
    rows = np.argsort(-problem.signs, kind="stable")
    lengths = np.array([np.count_nonzero(problem.signs > 0), np.count_nonzero(problem.signs < 0)])
    sides = formulations.Sides.of_one(lengths)._replace(rows=rows)
    return formulations.SoftMargin().pose(sides, problem.caps[rows])[0]
