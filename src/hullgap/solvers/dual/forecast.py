"""Estimating a large problem's work from the solutions of two small samples of it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.matrices.base import KernelMatrix
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.settings import Settings

RoughSolve = Callable[[Problem], Floats]

_SMALL_PILOT, _LARGE_PILOT = 1024, 4096  # variables
_MIN_GROWTH_EXPONENT = 0.3  # the number of support vectors grows as at least this power of the rows


def pass_work(matrix: KernelMatrix, problem: Problem, solve: RoughSolve, least: float, settings: Settings) -> float:
    """Return the likely work of one kernel sum over the support vectors for every row; 0 if clearly below ``least``."""
    rows = 1 + int(np.count_nonzero(np.diff(problem.variables.rows)))  # variables on the same row are adjacent
    if not matrix.has_formula or matrix.has_cheap_sums or rows <= _LARGE_PILOT:
        return 0.0
    if rows * matrix.sum_work(rows, float32=True) < least:
        return 0.0
    matrix.nearness(settings.team)  # so that a sum's work allows for the terms that are left out
    work_per_support = rows * matrix.sum_work(1, float32=True)
    few = _support_of_sample(problem, _SMALL_PILOT, solve)
    if work_per_support * few * problem.size / _SMALL_PILOT < least:
        return 0.0
    more = _support_of_sample(problem, _LARGE_PILOT, solve)
    growth = np.clip(math.log(more / few, _LARGE_PILOT / _SMALL_PILOT), _MIN_GROWTH_EXPONENT, 1.0)
    return float(work_per_support * min(more * (problem.size / _LARGE_PILOT) ** growth, rows))


def _support_of_sample(problem: Problem, size: int, solve: RoughSolve) -> int:
    variables = problem.variables
    sample = variables.take(np.sort(np.random.default_rng(0).choice(problem.size, size, replace=False)))
    boxes = [np.bincount(own.groups, own.upper - own.lower, len(problem.totals)) for own in (sample, variables)]
    if not boxes[0].all():  # a group so rare is soon solved
        return 1
    sampled = replace(problem, variables=sample, totals=problem.totals * boxes[0] / boxes[1])
    return max(int(np.count_nonzero(solve(sampled))), 1)
