"""Fallbacks for a slow or stalled block solve. Each costs less than a direct method on the whole problem."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.features import low_rank_features
from hullgap.solvers.dual.blocks.driver import Decomposition
from hullgap.solvers.dual.direct import IN_FEATURES, IN_KERNEL, largest_factor
from hullgap.solvers.dual.interior.in_features import solve_in_features
from hullgap.solvers.dual.interior.in_kernel import solve_in_kernel
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Method, Settings

_LOW_RANK_WORTH = 4  # it may cost this multiple of the work so far, since it usually ends the solve
_MIN_RANK = 8
_LARGEST_RANK_SHARE = 1 / 3  # of the variables
_BYTES_PER_FEATURE = 16  # the factor and its transpose
_RESIDUE_NOISES = 32  # below so many roundings, a residue cannot be measured
_RESIDUE_TOL = 0.01  # of the tolerance: what the residue may add to a gradient

_NEARLY_SOLVED = 1e-2  # a relative gap
_USUAL_TURNS = 2  # solves that are usually needed, since the first moves other variables off their bounds
_EXTRA_SHARE = 0.5  # of the free variables: those nearest to joining them, which are solved for too
_EXTRA_COUNT = 512
_MIN_EXTRA_SHARE = 0.1
_LARGEST_SHARE = 2 / 3  # of all the variables
_INNER_TOL = 1 / 4


class Fallback(Protocol):
    """One such method, applied to one problem. It remembers what it has tried."""

    name: Method

    def improve(self, blocks: Decomposition, spent: float, settings: Settings) -> Solution | None:
        """Return better variables, if this is likely to work and costs little more than has been ``spent``."""


class LowRank:
    """Solve on a low-rank factor that approximates the kernel matrix to within the tolerance."""

    name = Method.LOW_RANK

    def __init__(self, matrix: KernelMatrix, problem: Problem) -> None:
        self._matrix, self._problem = matrix, problem
        self._rank_tried = 0.0

    def improve(self, blocks: Decomposition, spent: float, settings: Settings) -> Solution | None:
        matrix, problem, size = self._matrix, self._problem, self._problem.size
        has_own_features = settings.method is None and math.isfinite(IN_FEATURES.cost(matrix, size, settings))
        most = int(
            min(settings.memory / (_BYTES_PER_FEATURE * size), largest_factor(settings) / 2, _LARGEST_RANK_SHARE * size)
        )
        rank = int(min(costs.affordable_rank(size, _LOW_RANK_WORTH * spent), most))
        is_new = rank > max(self._rank_tried, _MIN_RANK) and rank >= min(2 * self._rank_tried, most)
        if has_own_features or not is_new:
            return None

        residue = _RESIDUE_NOISES * matrix.noise * matrix.typical_scale
        if not problem.scale_free:
            box_length = float(np.linalg.norm(problem.variables.upper - problem.variables.lower))
            residue = max(residue, _RESIDUE_TOL * settings.tol * problem.form.unit / box_length)
        found = low_rank_features(matrix, problem.variables.rows, residue, rank, settings.team)
        self._rank_tried = rank if found is None else math.inf
        if found is None:
            return None
        features, shifts = found
        return solve_in_features(features, problem.shifted(shifts, 0.0), settings)


class FreeRows:
    """Solve exactly for the free variables and those nearest to joining them, with the rest held still."""

    name = Method.FREE_ROWS

    def __init__(self, matrix: KernelMatrix, problem: Problem) -> None:
        self._matrix, self._problem = matrix, problem
        self._gap_wanted = _NEARLY_SOLVED

    def improve(self, blocks: Decomposition, spent: float, settings: Settings) -> Solution | None:
        variables, dual = self._problem.variables, blocks.dual()
        free = np.count_nonzero((dual > variables.lower) & (dual < variables.upper))
        size = int(min((1 + _EXTRA_SHARE) * free + _EXTRA_COUNT, largest_factor(settings)))
        suits = (1 + _MIN_EXTRA_SHARE) * free <= size < _LARGEST_SHARE * len(dual)
        is_affordable = _USUAL_TURNS * IN_KERNEL.cost(self._matrix, size, settings) <= spent
        # Far from the optimum the free variables are the wrong ones, and solving for them gains nothing.
        if settings.method != self.name and not (suits and is_affordable and blocks.gap() < self._gap_wanted):
            return None
        self._gap_wanted = blocks.gap() / 2
        return self._solve_part(blocks.state(), size, settings)

    def _solve_part(self, state: Solution, size: int, settings: Settings) -> Solution:
        matrix, problem, team = self._matrix, self._problem, settings.team
        variables, dual = problem.variables, state.dual.copy()
        gradient = variables.linear - matrix.times(variables.rows, dual, team)
        residual = gradient - state.biases[variables.groups]
        urgency = np.select([dual == variables.lower, dual == variables.upper], [residual, -residual], np.inf)
        places = _most_urgent(urgency, variables.groups, size)

        part = variables.take(places)
        part = part._replace(linear=gradient[places] + matrix.times(part.rows, dual[places], team))
        totals = np.bincount(part.groups, dual[places], len(problem.totals)).astype(np.float64)
        unit = abs(state.biases[1] - state.biases[0]) / 2 if problem.scale_free else problem.form.unit
        own_settings = replace(settings, tol=_INNER_TOL * settings.tol * unit, watch=None, forewarn=None)
        solution = solve_in_kernel(matrix, Problem(part, totals), own_settings, whole=False)

        change = solution.dual - dual[places]
        gain = change @ (gradient[places] - matrix.times(part.rows, change, team) / 2)
        if gain > 0:
            dual[places] = solution.dual
        return replace(state, dual=problem.feasible(dual), steps=solution.steps)


FALLBACKS = LowRank, FreeRows
"""In the order in which they are tried."""


def _most_urgent(urgency: Floats, groups: Ints, count: int) -> Ints:
    """Return the places of the ``count`` highest, and at least one of each group."""
    leaders = [np.where(groups == group, urgency, -np.inf).argmax() for group in range(groups.max() + 1)]
    return np.union1d(np.argsort(-urgency, kind="stable")[: count - len(leaders)], leaders)
