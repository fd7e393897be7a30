"""Scale-free problems whose caps cannot bind, solved in features on a changing working set.

Those are the nearest points of two full hulls, so few variables can ever leave zero. A variable's *height* is its
row's score, signed by its group's total: the optimum uses only the lowest of each group.
"""

import math
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.matrices.base import Features
from hullgap.results import Status
from hullgap.solvers.dual.interior.in_features import assess_in_features, solve_in_features
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Settings

_ROWS_PER_COLUMN = 3  # of a working set
_SPARE_ROWS = 384
_MAX_SUBSETS = 100  # a working set holds at least one variable in this many
_MIN_SUBSETS = 4  # with fewer, the whole problem costs less than a few working sets

# The parts of a working set, as divisors of its size.
_SCATTERED_PART = 4  # of the first: rows from all over
_FIRST_LOWEST_PART = 3  # of the first: the lowest of each group
_LOWEST_PART = 2  # the same of each later one

_PROGRESS = 0.999  # of the least squared norm so far; above it no row is dropped, or the sets might cycle
_TOL_DIVISOR = 10


def subset_size(problem: Problem, width: int) -> int | None:
    """Return how many variables to solve for at once, or None if the problem does not suit."""
    size = max(_ROWS_PER_COLUMN * width + _SPARE_ROWS, problem.size // _MAX_SUBSETS)
    if not problem.scale_free or problem.size < _MIN_SUBSETS * size:
        return None
    narrowest_box = (problem.variables.upper - problem.variables.lower).min()
    if narrowest_box < np.abs(problem.totals).max():
        return None
    return size


def solve_screened(
    features: Features, problem: Problem, size: int, guess: Floats | None, settings: Settings
) -> Solution:
    """Return the problem's solution. ``guess`` is rough variables, whose plane picks the first working set.

    Each later one is the last one's support and the lowest rows under its plane, so the distance only falls.
    """
    coordinates, groups = features.coordinates, problem.variables.groups
    signs = np.sign(problem.totals)[groups]
    if guess is None:
        guess = signs / np.bincount(groups)[groups]
    heights = signs * (coordinates @ (coordinates.T @ guess))
    scattered = np.arange(0, problem.size, _SCATTERED_PART * problem.size // size)
    working_set = np.union1d(scattered, _lowest(heights, groups, size // _FIRST_LOWEST_PART))

    steps = 0
    least_squared_norm = math.inf
    while True:
        part = replace(problem, variables=problem.variables.take(working_set))
        part_features = features._replace(coordinates=coordinates[working_set])
        solved = solve_in_features(part_features, part, settings.after(steps))
        assert solved.coef is not None
        steps += solved.steps
        dual = np.zeros(problem.size)
        dual[working_set] = solved.dual
        if solved.status == Status.HULLS_MEET:
            return replace(solved, dual=dual, steps=steps)

        heights = signs * (coordinates @ solved.coef)
        limit = settings.limit_reached(steps)
        if limit or _holds_the_lowest(working_set, heights, groups, settings.tol):
            assessment = assess_in_features(features, problem, dual, solved.coef)
            status = assessment.verdict(settings.tol) or limit or Status.STALLED
            return assessment.solution(dual, steps, status, solved.coef)

        if solved.squared_norm < _PROGRESS * least_squared_norm:
            working_set = np.flatnonzero(dual)
        least_squared_norm = min(least_squared_norm, solved.squared_norm)
        working_set = np.union1d(working_set, _lowest(heights, groups, size // _LOWEST_PART))


def _holds_the_lowest(working_set: Ints, heights: Floats, groups: Ints, tol: float) -> bool:
    """Return whether the other rows narrow the working set's slab by no more than a small part of ``tol``."""
    own_width = _slab_width(heights[working_set], groups[working_set])
    return own_width - _slab_width(heights, groups) <= tol / _TOL_DIVISOR * abs(own_width)


def _slab_width(heights: Floats, groups: Ints) -> float:
    return float(heights[_lowest(heights, groups, 1)].sum())


def _lowest(heights: Floats, groups: Ints, count: int) -> Ints:
    """Return the places of that many of the lowest of each of the two groups."""
    lowest = []
    for group in (0, 1):
        members = np.flatnonzero(groups == group)
        order = np.argpartition(heights[members], min(count, len(members)) - 1)
        lowest.append(members[order[:count]])
    return np.concatenate(lowest)
