"""Full hulls in explicit features, from a growing subset of the rows: few of them can ever carry weight."""

from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.matrices.base import Features
from hullgap.results import Status
from hullgap.solvers.interior.solving import assess_in_features, solve_in_features
from hullgap.solvers.problem import Problem
from hullgap.solvers.settings import Settings
from hullgap.solvers.solution import Solution

_WORTH_IT = 4  # times the rows of a subset; with fewer, the whole problem costs less than a few subsets


def subset_size(problem: Problem, width: int | None) -> int | None:
    """How many rows to solve for at once, or None if the problem does not suit."""
    variables = problem.variables
    if (
        not problem.scale_free
        or width is None
        or problem.size < _WORTH_IT * (size := max(3 * width + 384, problem.size // 100))
    ):
        return None
    return size if (variables.upper - variables.lower).min() >= np.abs(problem.totals).max() else None


def solve_screened(
    features: Features, problem: Problem, size: int, guess: Floats | None, settings: Settings
) -> Solution:
    """Each subset is the last one's support and the rows lowest under its plane, so the distance only falls."""
    matrix, variables = features.coordinates, problem.variables
    signs, steps, least = np.sign(problem.totals)[variables.groups], 0, np.inf
    weights = signs / np.bincount(variables.groups)[variables.groups] if guess is None else guess
    scattered = np.arange(0, problem.size, 4 * problem.size // size)
    working = np.union1d(scattered, _lowest(signs * (matrix @ (matrix.T @ weights)), variables.groups, size // 3))
    while True:
        part = replace(problem, variables=variables.take(working))
        inner = solve_in_features(features._replace(coordinates=matrix[working]), part, settings.after(steps))
        assert inner.coef is not None
        weights, steps = np.zeros(problem.size), steps + inner.steps
        weights[working] = inner.dual
        if inner.status == Status.HULLS_MEET:
            return replace(inner, dual=weights, steps=steps)
        scores, status = signs * (matrix @ inner.coef), settings.limit_reached(steps)
        if status or _is_enclosed(scores, variables.groups, working, settings.tol):
            assessment = assess_in_features(features, problem, weights, inner.coef)
            status = assessment.verdict(settings.tol) or status or Status.STALLED
            return assessment.solution(weights, steps, status, inner.coef)
        kept = np.flatnonzero(weights) if inner.squared_norm < 0.999 * least else working  # or it might cycle
        least = min(least, inner.squared_norm)
        working = np.union1d(kept, _lowest(scores, variables.groups, size // 2))


def _is_enclosed(scores: Floats, groups: Ints, working: Ints, tol: float) -> bool:
    """Whether no row lies further into the slab than the subset does, by more than a small part of ``tol``."""
    inner, outer = (scores[rows][_lowest(scores[rows], groups[rows], 1)].sum() for rows in (working, slice(None)))
    return bool(inner - outer <= tol / 10 * abs(inner))


def _lowest(scores: Floats, groups: Ints, count: int) -> Ints:
    """That many of each hull."""
    sides = [np.flatnonzero(groups == group) for group in range(2)]
    return np.concatenate([side[np.argpartition(scores[side], min(count, len(side)) - 1)[:count]] for side in sides])
