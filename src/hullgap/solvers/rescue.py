"""When, and in what form, to hand a problem to the interior-point method."""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints
from hullgap.backends.cpu.features import Features, explicit_features, feature_count, low_rank_features
from hullgap.backends.cpu.gram import Gram, LinearGram
from hullgap.backends.protocol import Variables
from hullgap.results import Status
from hullgap.solvers import screening
from hullgap.solvers.blocks import Decomposition
from hullgap.solvers.interior import assess_in_features, assess_in_kernel, solve_in_features, solve_in_kernel, uncentred
from hullgap.solvers.problem import Method, Problem, Settings, Solution

_STEPS = 25  # of a typical interior-point solve
_FLOPS = 35  # of dense linear algebra, per unit of work
_LARGEST_FACTOR = 4096  # one Cholesky factorisation cannot be interrupted
_NEARLY_SOLVED = 1e-2  # a relative gap
_AS_GOOD_AS_HARD = 1e8  # C times a typical kernel value


def largest_factor(settings: Settings) -> int:
    """The order of the largest matrix that fits in memory beside its factor."""
    return int(np.clip(math.sqrt(settings.memory / 16), 256, _LARGEST_FACTOR))


def kernel_work(size: int, settings: Settings) -> float:
    """What factorising the kernel matrix would cost in all."""
    if size > largest_factor(settings) or settings.method == Method.BLOCKS:
        return math.inf
    return _STEPS * (2e5 + 6 * size**2 + size**3 / 3 / _FLOPS)


def feature_work(gram: Gram, size: int, settings: Settings) -> float:
    """What solving in explicit features would cost in all."""
    width = feature_count(gram)
    if width is None or min(width, size) > largest_factor(settings):
        return math.inf
    if settings.method not in (None, Method.INTERIOR_IN_FEATURES):
        return math.inf
    is_stored = isinstance(gram, LinearGram) and width <= size
    if not is_stored and 8 * size * width > max(settings.memory / 2, 2**24):
        return math.inf
    if is_stored and isinstance(gram, LinearGram) and sp.issparse(gram.centred):
        filled = float(gram.centred.nnz / gram.centred.shape[0])
        return _STEPS * (3e5 + size * (80 + 8 * filled + filled**2 / 2) + width**3 / 3 / _FLOPS + 10 * width**2)
    return _dense_work(size, min(width, size)) + (size**2 * width if width > size else 0)


def _dense_work(size: int, width: int) -> float:
    return _STEPS * (3e5 + size * (80 + 4 * width + width**2 / _FLOPS) + width**3 / 3 / _FLOPS)


def interior_work(gram: Gram, size: int, settings: Settings) -> float:
    """The cost of `solve_whole`, or infinity if it is not on offer."""
    if not gram.definite:
        return math.inf
    work = feature_work(gram, size, settings)
    return work if math.isfinite(work) else kernel_work(size, settings)


def whole_work(gram: Gram, problem: Problem, settings: Settings) -> float:
    """The same, knowing whether most rows can be screened out."""
    work, subset = interior_work(gram, problem.size, settings), screening.subset_size(problem, feature_count(gram))
    is_screened = subset and math.isfinite(feature_work(gram, problem.size, settings))
    return work * (subset or 0) / problem.size if is_screened else work


def solve_whole(gram: Gram, problem: Problem, settings: Settings, guess: Floats | None = None) -> Solution:
    """Solve from scratch; in features where there are any, since a kernel matrix squares their errors.

    ``guess`` is rough weights, which tell what rows to look at first.
    """
    in_features = math.isfinite(feature_work(gram, problem.size, settings))
    features = explicit_features(gram, problem.variables.rows) if in_features else None

    def solve(problem: Problem, settings: Settings) -> Solution:
        if features is None:
            return solve_in_kernel(gram, problem, settings)
        if size := screening.subset_size(problem, features.matrix.shape[1]):
            return screening.solve_screened(features, problem, size, guess, settings)
        return solve_in_features(features, problem, settings)

    steps, variables = 0, problem.variables
    if not problem.scale_free and (variables.upper - variables.lower).max() * gram.typical_scale**2 > _AS_GOOD_AS_HARD:
        hulls = solve(_full_hulls(variables), settings)
        steps = hulls.steps
        if hulls.status == Status.OPTIMAL and (hard := _as_soft_margin(hulls, gram, features, problem, settings)):
            return hard
    solution = solve(problem, settings.after(steps))
    return replace(solution, steps=steps + solution.steps)


def _full_hulls(variables: Variables) -> Problem:
    signs = variables.linear
    box = np.minimum(2 * signs, 0), np.maximum(2 * signs, 0)
    hulls = Variables(variables.rows, np.zeros(len(signs)), *box, (signs < 0).astype(np.int64))
    return Problem(hulls, np.array([1.0, -1.0]), scale_free=True)


def _as_soft_margin(
    hulls: Solution, gram: Gram, features: Features | None, problem: Problem, settings: Settings
) -> Solution | None:
    """The hard margin as a solution of the C problem (R5), unless some weight would pass its cap."""
    scale = 2 / (hulls.levels[1] - hulls.levels[0])
    weights, variables = scale * hulls.weights, problem.variables
    if not (scale > 0 and (weights >= variables.lower).all() and (weights <= variables.upper).all()):
        return None
    if features is None or hulls.primal is None:
        w, assessment = None, assess_in_kernel(gram, problem, weights, settings.team)
    else:
        assessment = assess_in_features(features, problem, weights, w := scale * hulls.primal)
    if assessment.verdict(settings.tol) != Status.OPTIMAL:
        return None
    solution = assessment.solution(weights, hulls.steps, Status.OPTIMAL, w)
    return solution if features is None else uncentred(solution, features)


class Helpers:
    """What can still be done for a block solve that is going badly, short of factorising the whole problem."""

    def __init__(self, gram: Gram, problem: Problem) -> None:
        self._gram, self._problem = gram, problem
        self._rank_tried, self._gap_at_last_block = 0.0, 2 * _NEARLY_SOLVED
        self._was_called = False

    def improve(self, blocks: Decomposition, spent: float, settings: Settings) -> Solution | None:
        """Better weights, if some help is likely to work and costs little more than has been ``spent``."""
        is_forced = settings.method == Method.FREE_ROWS and not self._was_called
        self._was_called = True
        if not is_forced and (solution := self._low_rank(settings, 4 * spent)):
            return solution
        variables, weights = self._problem.variables, blocks.weights()
        free = np.count_nonzero((weights > variables.lower) & (weights < variables.upper))
        size = int(min(1.5 * free + 512, largest_factor(settings)))
        # Far from the optimum the free rows are the wrong ones, and solving for them gains nothing.
        if not is_forced and (
            not 1.1 * free <= size < len(weights) / 1.5
            or kernel_work(size, settings) > spent
            or not blocks.gap() < self._gap_at_last_block / 2
        ):
            return None
        self._gap_at_last_block = blocks.gap()
        return _solve_block(self._gram, self._problem, blocks.state(), size, settings)

    def _low_rank(self, settings: Settings, work: float) -> Solution | None:
        gram, problem, size = self._gram, self._problem, self._problem.size
        most = int(min(settings.memory / (16 * size), largest_factor(settings) / 2, size / 3))
        if math.isfinite(feature_work(gram, size, settings)):  # the explicit features will serve as well, for nothing
            return None
        rank = int(min(math.sqrt(work * _FLOPS / (_STEPS * size)), most))
        if rank <= max(self._rank_tried, 8) or rank < min(2 * self._rank_tried, most):
            return None
        caps = float(np.linalg.norm(problem.variables.upper - problem.variables.lower))
        residue = max(32 * gram.noise * gram.typical_scale, 0.0 if problem.scale_free else settings.tol / 100 / caps)
        features = low_rank_features(gram, problem.variables.rows, residue, rank, settings.team)
        self._rank_tried = rank if features is None else math.inf
        return None if features is None else solve_in_features(features, problem, settings)


def _solve_block(gram: Gram, problem: Problem, state: Solution, size: int, settings: Settings) -> Solution:
    """Solve exactly for the free rows and those nearest to joining them, with the rest held still."""
    variables, weights = problem.variables, state.weights.copy()
    gradient = variables.linear - gram.times(variables.rows, weights, settings.team)
    residual = gradient - state.levels[variables.groups]
    urge = np.where(weights == variables.lower, residual, np.where(weights == variables.upper, -residual, np.inf))
    places = _most_urgent(urge, variables.groups, size)
    block = variables.take(places)
    block = block._replace(linear=gradient[places] + gram.times(block.rows, weights[places], settings.team))
    unit = abs(state.levels[-1] - state.levels[0]) / 2 if problem.scale_free else 1.0
    part = Problem(block, np.bincount(block.groups, weights[places], len(problem.totals)).astype(np.float64))
    solution = solve_in_kernel(gram, part, replace(settings, tol=settings.tol * unit / 4, watch=None), whole=False)
    change = solution.weights - weights[places]
    if change @ (gradient[places] - gram.times(block.rows, change, settings.team) / 2) > 0:
        weights[places] = solution.weights
    return replace(state, weights=problem.feasible(weights), steps=solution.steps)


def _most_urgent(urge: Floats, groups: Ints, count: int) -> Ints:
    """The ``count`` highest, and at least one of each group."""
    leaders = [np.where(groups == group, urge, -np.inf).argmax() for group in range(groups.max() + 1)]
    return np.union1d(np.argsort(-urge, kind="stable")[: count - len(leaders)], leaders)
