"""The direct methods. Each solves a problem afresh by the interior-point method, at a cost that is known beforehand."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats
from hullgap.matrices.base import KernelMatrix
from hullgap.results import Status
from hullgap.solvers.dual.interior import screening
from hullgap.solvers.dual.interior.in_features import assess_in_features, solve_in_features
from hullgap.solvers.dual.interior.in_kernel import assess_in_kernel, solve_in_kernel
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Method, Settings

_SMALLEST_FACTOR = 256  # that is allowed whatever the memory
_LARGEST_FACTOR = 4096  # one Cholesky factorisation cannot be interrupted
_FREE_FEATURE_BYTES = 2**24  # that are allowed whatever the memory
_BYTES = 8  # of a number
_AS_GOOD_AS_UNCAPPED = 1e8  # a cap times a typical kernel value, above which the hard margin is tried first


def largest_factor(settings: Settings) -> int:
    """Return the order of the largest matrix that fits in memory beside its factor."""
    return int(min(max(math.sqrt(settings.memory / (2 * _BYTES)), _SMALLEST_FACTOR), _LARGEST_FACTOR))


class DirectMethod(ABC):
    name: Method

    @abstractmethod
    def cost(self, matrix: KernelMatrix, size: int, settings: Settings) -> float:
        """Return the work for a problem of that size; infinity if the matrix or the memory does not allow it."""

    def cost_of(self, matrix: KernelMatrix, problem: Problem, settings: Settings) -> float:
        """Return the work for this particular problem, which screening may lower."""
        return self.cost(matrix, problem.size, settings)

    def run(self, matrix: KernelMatrix, problem: Problem, settings: Settings, guess: Floats | None = None) -> Solution:
        """Solve the problem. ``guess`` is rough variables, which tell what rows to look at first.

        Very high caps make the central path long and its end inaccurate, so the problem without them is tried first.
        """
        widest_box = (problem.variables.upper - problem.variables.lower).max()
        if problem.form.without_caps is None or widest_box * matrix.typical_scale**2 <= _AS_GOOD_AS_UNCAPPED:
            return self._solve(matrix, problem, settings, guess)
        uncapped = self._solve(matrix, problem.form.without_caps(problem), settings, guess)
        if uncapped.status == Status.OPTIMAL and (solution := _within_caps(uncapped, matrix, problem, settings)):
            return solution
        solution = self._solve(matrix, problem, settings.after(uncapped.steps), guess)
        return replace(solution, steps=uncapped.steps + solution.steps)

    @abstractmethod
    def _solve(self, matrix: KernelMatrix, problem: Problem, settings: Settings, guess: Floats | None) -> Solution: ...


class InteriorInFeatures(DirectMethod):
    """Its linear systems have the order of the features."""

    name = Method.INTERIOR_IN_FEATURES

    def cost(self, matrix: KernelMatrix, size: int, settings: Settings) -> float:
        offer = matrix.feature_offer
        if offer is None or min(offer.width, size) > largest_factor(settings):
            return math.inf
        is_used_as_stored = offer.is_stored and offer.width <= size
        if is_used_as_stored and offer.entries_per_row is not None:
            return costs.interior_work_in_sparse_features(size, offer.width, offer.entries_per_row)
        if is_used_as_stored or _BYTES * size * offer.width <= max(settings.memory / 2, _FREE_FEATURE_BYTES):
            return costs.interior_work_in_features(size, offer.width)
        return math.inf

    def cost_of(self, matrix: KernelMatrix, problem: Problem, settings: Settings) -> float:
        offer = matrix.feature_offer
        subset = screening.subset_size(problem, offer.width) if offer else None
        return self.cost(matrix, problem.size, settings) * (subset or problem.size) / problem.size

    def _solve(self, matrix: KernelMatrix, problem: Problem, settings: Settings, guess: Floats | None) -> Solution:
        features, total = matrix.features(problem.variables.rows), float(problem.totals.sum())
        if total:
            problem = problem.shifted(features.coordinates @ features.centre, float(features.centre @ features.centre))
        if subset := screening.subset_size(problem, features.coordinates.shape[1]):
            solution = screening.solve_screened(features, problem, subset, guess, settings)
        else:
            solution = solve_in_features(features, problem, settings)
        assert solution.coef is not None
        coef = solution.coef + total * features.centre
        return replace(solution, coef=coef, biases=solution.biases - coef @ features.centre)


class InteriorInKernel(DirectMethod):
    """Its linear systems have the order of the variables."""

    name = Method.INTERIOR_IN_KERNEL

    def cost(self, matrix: KernelMatrix, size: int, settings: Settings) -> float:
        if size > largest_factor(settings) or not matrix.definite:
            return math.inf
        return costs.interior_work_in_kernel(size)

    def _solve(self, matrix: KernelMatrix, problem: Problem, settings: Settings, guess: Floats | None) -> Solution:
        return solve_in_kernel(matrix, problem, settings)


IN_FEATURES, IN_KERNEL = DIRECT_METHODS = InteriorInFeatures(), InteriorInKernel()
"""In order of preference: a kernel matrix squares the errors of the features."""


def direct_method(matrix: KernelMatrix, size: int, settings: Settings) -> DirectMethod | None:
    """Return the first direct method that is available for a problem of that size."""
    for method in DIRECT_METHODS:
        if settings.allows(method.name) and math.isfinite(method.cost(matrix, size, settings)):
            return method
    return None


def least_direct_work(matrix: KernelMatrix, size: int, settings: Settings) -> float:
    """Return what that method would cost, or infinity if there is none."""
    method = direct_method(matrix, size, settings)
    return method.cost(matrix, size, settings) if method else math.inf


def _within_caps(uncapped: Solution, matrix: KernelMatrix, problem: Problem, settings: Settings) -> Solution | None:
    """Return the solution without caps, rescaled, if it fits the box and is then optimal (R5)."""
    factor = 2 / (uncapped.biases[1] - uncapped.biases[0])
    dual = factor * uncapped.dual
    if not (factor > 0 and (problem.variables.lower <= dual).all() and (dual <= problem.variables.upper).all()):
        return None
    if uncapped.coef is None:
        assessment = assess_in_kernel(matrix, problem, dual, settings.team)
        solution = assessment.solution(dual, uncapped.steps, Status.OPTIMAL)
    else:
        features = matrix.features(problem.variables.rows)
        assessment = assess_in_features(features, problem, dual, factor * uncapped.coef)
        solution = assessment.solution(dual, uncapped.steps, Status.OPTIMAL, factor * uncapped.coef)
        solution = replace(solution, biases=solution.biases - np.dot(solution.coef, features.centre))  # type: ignore[arg-type]
    return solution if assessment.verdict(settings.tol) == Status.OPTIMAL else None
