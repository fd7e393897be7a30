"""The interior-point method: a few dozen Newton steps, however badly the problem is conditioned.

Near the end of the path, each step proposes a basic solution. The same assessment that judges
every other method judges these, and the first that passes, or else the best, is the answer.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from hullgap.arrays import EPSILON, Floats, column_peaks, dense, slices, squared_lengths
from hullgap.matrices.base import Expansion, Features, KernelMatrix
from hullgap.matrices.features import score_noise
from hullgap.matrices.typical import typical_size
from hullgap.native.threads import Team
from hullgap.native.variables import Variables
from hullgap.results import Status
from hullgap.solvers.interior.barrier import Path, Start, Waypoint, box_sums, even_start, follow
from hullgap.solvers.interior.basic import polish, purify
from hullgap.solvers.interior.paths import FeaturePath, FeatureShard, GramPath, LevelledSystem, Shards
from hullgap.solvers.meeting import ROUNDING, columns_agree
from hullgap.solvers.optimality import Assessment, PlaneFigures, Snapshot, assess
from hullgap.solvers.problem import Problem
from hullgap.solvers.settings import Progress, Settings
from hullgap.solvers.solution import Solution

_BLURRED = 1e-13  # a relative gap
_BASIC_WORTH = 1e3  # times the gap: a basic solution has fewer support vectors, which is worth some accuracy
_GOOD_ENOUGH = 1e-3  # a gap at which a stalled solve always takes the basic solution
_USEFUL = 1e-2  # and one above which it takes the interior point, which is never worse than no model
_NO_MARGIN = 0.99  # a gap between hulls that shows no margin
_RIDGE = 16 * EPSILON  # of a kernel value
_LONG = 30.0  # times a typical row's length
_PATIENCE = 8  # proposals in a row that are no better than the best

Proposal = tuple[Assessment, Floats, Floats | None]  # with its weights and, in features, its w


def solve_in_features(features: Features, problem: Problem, settings: Settings) -> Solution:
    if features.coordinates.shape[1] > problem.size:
        return _solve_in_span(features, problem, settings)
    lengths = np.sqrt(squared_lengths(features.coordinates))
    return _from_each_start(partial(_follow_features, features, problem), problem, lengths, settings)


def _from_each_start(
    solve: Callable[[Start, float, Settings], Solution], problem: Problem, lengths: Floats, settings: Settings
) -> Solution:
    """Return the best that ``solve`` gives, from an even start or from one that keeps long rows light.

    A lone far row ends with little weight or none, and until then it drowns the others in the linear systems.
    Many far rows balance each other, and would take too many steps to gain the weight for that.
    """
    typical = typical_size(lengths)
    even = _start(problem, typical**2)
    long_count = np.count_nonzero(lengths > _LONG * typical)
    light = even._replace(longest=_LONG * typical)
    starts = [even] if not long_count else [light, even] if long_count == 1 else [even, light]
    best = solve(starts[0], typical**2, settings)
    if best.status != Status.STALLED or len(starts) == 1:
        return best
    second = solve(starts[1], typical**2, settings.after(best.steps))
    steps = best.steps + second.steps
    if second.status in (Status.OPTIMAL, Status.HULLS_MEET) or second.gap < best.gap:
        best = second
    return replace(best, steps=steps, status=second.status)


def _follow_features(
    features: Features, problem: Problem, start: Start, typical: float, settings: Settings
) -> Solution:
    matrix, width = features.coordinates, features.coordinates.shape[1]
    shards, together = local_shards(features, problem.variables, start, settings.team)
    path = FeaturePath(together, problem.size, width, problem.totals)

    def propose(point: Waypoint | None) -> Iterator[Proposal]:
        if point is None:
            weights = problem.feasible(np.concatenate([shard.barrier.weights for shard in shards]))
            w = path.plane[:width] if path.plane[:width].any() else matrix.T @ weights
            yield assess_in_features(features, problem, weights, w, True), weights, w
            return
        basic = np.concatenate([shard.barrier.destination()[0] for shard in shards])
        is_blurred = point.gap < _BLURRED or point.last
        yield from _basic_proposals(
            features, problem, basic, (path.plane + path.aim)[:width], is_blurred, settings.team
        )

    return _best_along(path, propose, problem, settings, typical)


def local_shards(
    features: Features, variables: Variables, start: Start, team: Team
) -> tuple[list[FeatureShard], Shards]:
    parts = slices(len(variables.rows), _shard_rows(features))
    shards = [FeatureShard(features.coordinates[part], variables.take(part), start) for part in parts]

    def each(method: str, *arguments: Any) -> list[Any]:
        results: list[Any] = [None] * len(shards)

        def call(index: int) -> None:
            with np.errstate(all="ignore"):
                results[index] = getattr(shards[index], method)(*arguments)

        team.run(call, range(len(shards)))
        return results

    return shards, Shards(each)


def basic_solution(
    features: Features, problem: Problem, weights: Floats, w: Floats, settings: Settings
) -> Solution | None:
    """From the end of a path that was followed elsewhere; None unless it is optimal."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        for assessment, *proposal in _basic_proposals(features, problem, weights.copy(), w, True, settings.team):
            if assessment.verdict(settings.tol) == Status.OPTIMAL:
                return assessment.solution(proposal[0], 0, Status.OPTIMAL, proposal[1])
    return None


def _basic_proposals(
    features: Features, problem: Problem, basic: Floats, guess: Floats, is_blurred: bool, team: Team
) -> Iterator[tuple[Assessment, Floats, Floats]]:
    matrix = features.coordinates
    free = purify(matrix, problem.variables, basic, team)
    # Beside huge weights, rounding can hide the small ones that w needs. Then the path's own w is better.
    for to_sum in (True, False)[: 1 + is_blurred]:
        weights = basic.copy()
        w = polish(matrix, problem.variables, problem.totals, free, weights, guess, to_sum)
        weights = problem.feasible(weights)
        yield assess_in_features(features, problem, weights, w), weights, w


def assess_in_features(
    features: Features, problem: Problem, weights: Floats, w: Floats, is_last: bool = False
) -> Assessment:
    gradient = problem.variables.linear - features.coordinates @ w
    snapshot = Snapshot(problem.variables, weights, gradient, score_noise(features, w))
    assessment = assess(problem, snapshot, True, PlaneFigures.of(w, features.coordinates.T @ weights), is_last)
    meet = (
        problem.scale_free and assessment.gap[0] > _NO_MARGIN and columns_agree(features.coordinates, weights, ROUNDING)
    )
    return assessment._replace(resolution=np.array([np.inf if meet else -1.0]))


def assess_in_kernel(
    matrix: KernelMatrix, problem: Problem, weights: Floats, team: Team, whole: bool = True, is_last: bool = False
) -> Assessment:
    variables = problem.variables
    gradient = variables.linear - matrix.times(variables.rows, weights, team)
    noise = matrix.noise_of(variables.rows, Expansion(matrix, variables.rows, weights).mass)
    return assess(
        problem, Snapshot(variables, weights, gradient, noise, offset=matrix.model_offset), whole, is_last=is_last
    )


def solve_in_kernel(matrix: KernelMatrix, problem: Problem, settings: Settings, whole: bool = True) -> Solution:
    """Factorise the kernel matrix itself. A problem that is not ``whole`` has no duality gap of its own."""
    lengths = matrix.scales[problem.variables.rows]
    return _from_each_start(partial(_follow_kernel, matrix, problem, whole), problem, lengths, settings)


def _follow_kernel(
    matrix: KernelMatrix, problem: Problem, whole: bool, start: Start, typical: float, settings: Settings
) -> Solution:
    variables = problem.variables
    values = matrix.block(variables.rows, variables.rows, settings.team)
    scales = np.maximum(matrix.scales[variables.rows], matrix.typical_scale or 1.0)
    # Weights that sum to a constant cannot see this shift. It undoes one that makes a matrix indefinite.
    shares = (scales.min() / scales) ** 2  # far rows have little say in the centre
    shares /= shares.sum()
    centring = shares @ values
    linear = variables.linear - (centring - centring @ shares) * problem.totals.sum()
    values -= centring
    values -= (centring - centring @ shares)[:, None]
    values += np.diagonal(values) @ shares
    path = GramPath(values, variables._replace(linear=linear), problem.totals, start, scales)

    def propose(point: Waypoint | None) -> Iterator[Proposal]:
        weights, is_free = (path.barrier.weights, None) if point is None else path.barrier.destination()
        if is_free is not None and is_free.any():
            members = path.members[path.members[:, is_free].any(axis=1)]
            ridge = _RIDGE * scales[is_free] ** 2
            system = LevelledSystem(values[np.ix_(is_free, is_free)], ridge, members[:, is_free])
            totals = problem.totals[path.members[:, is_free].any(axis=1)]
            for _ in range(2):
                weights[is_free] += system.solve((linear - values @ weights)[is_free], totals - members @ weights)[0]
        weights = problem.feasible(weights)
        yield assess_in_kernel(matrix, problem, weights, settings.team, whole, point is None), weights, None

    return _best_along(path, propose, problem, settings, typical)


def _best_along(
    path: Path,
    propose: Callable[[Waypoint | None], Iterator[Proposal]],
    problem: Problem,
    settings: Settings,
    typical: float,
) -> Solution:
    """``propose(None)`` gives the interior point itself, for a path that ends early."""
    best: Proposal | None = None
    status, steps, failures = None, 0, 0
    near = near_gap(settings)
    for steps, point in enumerate(follow(path)):
        if settings.watch:
            settings.watch(Progress(steps, min(point.gap, 1.0)))
        if point.gap < near or point.last or (steps % 3 == 0 and has_vanished(point, problem, typical)):
            failures += point.gap < near
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                for proposal in propose(point):
                    if (verdict := proposal[0].verdict(settings.tol)) in (Status.OPTIMAL, Status.HULLS_MEET):
                        return proposal[0].solution(proposal[1], steps, verdict, proposal[2])
                    if best is None or _flaw(proposal) < _flaw(best):
                        best, failures = proposal, 0
        if (status := settings.limit_reached(steps)) or failures > _PATIENCE:
            break
    with np.errstate(all="ignore"):
        plain = next(propose(None))
    if plain[0].hulls_meet[0]:
        best, status = plain, Status.HULLS_MEET
    elif best is None or not _flaw(best) < min(max(_BASIC_WORTH * _flaw(plain), _GOOD_ENOUGH * (not status)), _USEFUL):
        best = plain
    return best[0].solution(best[1], steps, status or Status.STALLED, best[2])


def _flaw(proposal: Proposal) -> float:
    gap, violation = proposal[0].gap[0], proposal[0].violation[0]
    flaw = float(violation if math.isnan(gap) else gap)
    return flaw if math.isfinite(flaw) and np.isfinite(proposal[1]).all() else math.inf


def near_gap(settings: Settings) -> float:
    """From here on, a path is worth leaving for a basic solution."""
    return min(settings.tol, 1e-3) * 1e-3


def has_vanished(point: Waypoint, problem: Problem, typical: float) -> bool:
    """Whether the distance between two hulls is down to rounding. A path starts from ``w = 0``, which says nothing."""
    rounding = 1e-14 * typical * float(np.abs(problem.totals).sum()) ** 2
    return problem.scale_free and point.steps > 0 and point.objective <= rounding


def path_start(problem: Problem, sums: Floats, typical: float) -> Start:
    unit = float(np.abs(problem.totals).max()) * typical if problem.scale_free else 1.0
    return even_start(sums, problem.totals, unit or 1.0)


def _start(problem: Problem, typical: float) -> Start:
    start = path_start(problem, box_sums(problem.variables, len(problem.totals)), typical)
    return start._replace(unit=float(np.abs(problem.variables.linear).max()) or start.unit)


def _shard_rows(features: Features) -> int:
    """Few enough to stay in cache and to answer Ctrl-C; enough to outweigh the shard's own matrix."""
    count, width = features.coordinates.shape
    if sp.issparse(features.coordinates):
        return max(16_384, int(width * width * count // max(features.coordinates.nnz, 1)))
    return int(np.clip(2**20 // width, max(1024, 2 * width), 16_384))


def _solve_in_span(features: Features, problem: Problem, settings: Settings) -> Solution:
    """With more columns than rows, work in an orthonormal basis of the rows."""
    peaks = column_peaks(features.coordinates)
    columns = np.argsort(-peaks, kind="stable")[: max(np.count_nonzero(peaks), 1)]
    basis, triangle, order = la.qr(dense(features.coordinates[:, columns]).T, mode="economic", pivoting=True)
    matrix = np.ascontiguousarray(triangle.T[np.argsort(order)])
    inner = solve_in_features(Features(matrix, *np.zeros((2, len(triangle)))), problem, settings)
    w = np.zeros(features.coordinates.shape[1])
    w[columns] = basis @ inner.coef
    assessment = assess_in_features(features, problem, inner.dual, w, inner.status != Status.OPTIMAL)
    status = inner.status
    if status == Status.OPTIMAL:
        status = assessment.verdict(settings.tol) or Status.STALLED
    return assessment.solution(inner.dual, inner.steps, status, w)
