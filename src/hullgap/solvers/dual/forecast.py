"""Foreseeing a large problem's work from two small samples of it, and starting a long solve from landmarks."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.formula import FormulaMatrix
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.primal.landmarks.choice import choose_landmarks, pool_size
from hullgap.solvers.primal.landmarks.descent import descend_on_span
from hullgap.solvers.primal.landmarks.design import SpanDesign
from hullgap.solvers.primal.landmarks.pool import Pool
from hullgap.solvers.primal.landmarks.problem import SpanProblem
from hullgap.solvers.settings import Settings

RoughSolve = Callable[[Problem], Floats]

_SMALL_PILOT, _LARGE_PILOT = 1024, 4096  # variables
_LEAST_GROWTH = 0.3  # power of the rows with which the support grows

_LANDMARKS = 512
_MOST_MISSED = 0.05  # share of the kernel; with more, too many variables start at the wrong bound
_LEAST_SAVING = 3  # times the work of the landmarks, that one pass of the exact solve must cost
_START_GAP = 1e-2
_START_STEPS = 50


def pass_work(matrix: KernelMatrix, problem: Problem, solve: RoughSolve, least: float, settings: Settings) -> float:
    """Return the likely work of summing the support for every row; or zero, if it is clearly below ``least``."""
    rows = 1 + int(np.count_nonzero(np.diff(problem.variables.rows)))  # twins lie side by side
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
    growth = np.clip(math.log(more / few, _LARGE_PILOT / _SMALL_PILOT), _LEAST_GROWTH, 1.0)
    return float(work_per_support * min(more * (problem.size / _LARGE_PILOT) ** growth, rows))


def _support_of_sample(problem: Problem, size: int, solve: RoughSolve) -> int:
    variables = problem.variables
    sample = variables.take(np.sort(np.random.default_rng(0).choice(problem.size, size, replace=False)))
    boxes = [np.bincount(own.groups, own.upper - own.lower, len(problem.totals)) for own in (sample, variables)]
    if not boxes[0].all():  # a group so rare is soon solved
        return 1
    sampled = replace(problem, variables=sample, totals=problem.totals * boxes[0] / boxes[1])
    return max(int(np.count_nonzero(solve(sampled))), 1)


def landmark_start(matrix: KernelMatrix, problem: Problem, solve: RoughSolve, settings: Settings) -> Floats | None:
    """Return feasible variables from the solution on the span of some landmarks, if that pays.

    Most variables of a noisy problem end at a bound, and that solution tells which. Blocks then move each only once.
    """
    if len(problem.totals) > 1 or problem.totals.any() or not matrix.definite or matrix.is_on_gpu:
        return None
    least = _LEAST_SAVING * costs.landmark_work(problem.size, _LANDMARKS, matrix.value_work(float32=True))
    if pass_work(matrix, problem, solve, least, settings) < least:
        return None

    variables, formula = problem.variables, cast(FormulaMatrix, matrix)
    signs, caps = np.sign(variables.lower + variables.upper), variables.upper - variables.lower
    pool = Pool.drawn(formula.X, variables.rows, (signs > 0).astype(np.int64), 0, pool_size(_LANDMARKS))
    landmarks = choose_landmarks(formula.kernel, pool, _LANDMARKS, problem.size, 0, settings)
    if landmarks.missed_share > _MOST_MISSED:
        return None
    design = SpanDesign(
        landmarks.span, formula.X, variables.rows, settings.team, settings.memory, landmarks.suits_float32
    )
    lengths = np.sqrt(matrix.diagonal[variables.rows] + matrix.constant_shift)
    on_span = SpanProblem.of(design, lengths, caps, variables.linear, signs, unit=problem.form.unit)
    solution = descend_on_span(on_span, replace(settings, tol=_START_GAP, max_steps=_START_STEPS, watch=None))
    return problem.feasible(solution.point.shares * caps)
