"""The interior-point method: a few dozen Newton steps, however badly the problem is conditioned.

Near the end of the path, each step proposes a basic solution. The same assessment that judges
every other method judges these, and the first that passes, or else the best, is the answer.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from hullgap.arrays import EPSILON, Floats, column_peaks, dense, slices, squared_lengths
from hullgap.backends.cpu.features import Features
from hullgap.backends.cpu.gram import Gram
from hullgap.backends.protocol import Snapshot, Variables
from hullgap.backends.threads import Team
from hullgap.results import Status
from hullgap.solvers.barrier import Path, Start, Waypoint, box_sums, even_start, follow
from hullgap.solvers.basic import polish, purify
from hullgap.solvers.optimality import Assessment, assess
from hullgap.solvers.paths import FeaturePath, FeatureShard, GramPath, LevelledSystem, Shards
from hullgap.solvers.problem import Problem, Progress, Settings, Solution

_NO_ERRORS = np.zeros(0)
_BLURRED = 1e-13  # a relative gap
_PATIENCE = 8  # proposals in a row that are no better than the best

Proposal = tuple[Assessment, Floats, Floats | None]  # with its weights and, in features, its w


def solve_in_features(features: Features, problem: Problem, settings: Settings) -> Solution:
    if features.matrix.shape[1] > problem.size:
        return _solve_in_span(features, problem, settings)
    matrix = features.matrix
    width, largest = matrix.shape[1], float(squared_lengths(matrix).max())
    shards, together = local_shards(features, problem.variables, _start(problem, largest), settings.team)
    path = FeaturePath(together, problem.size, width, problem.totals)

    def propose(point: Waypoint | None) -> Iterator[Proposal]:
        if point is None:
            weights = problem.feasible(np.concatenate([shard.barrier.weights for shard in shards]))
            w = path.plane[:width] if path.plane[:width].any() else matrix.T @ weights
            yield assess_in_features(features, problem, weights, w), weights, w
            return
        basic = np.concatenate([shard.barrier.destination()[0] for shard in shards])
        is_blurred = point.gap < _BLURRED or point.last
        yield from _basic_proposals(
            features, problem, basic, (path.plane + path.aim)[:width], is_blurred, settings.team
        )

    solution = _best_along(path, propose, problem, settings, largest)
    assert solution.primal is not None
    return replace(solution, levels=solution.levels - solution.primal @ features.centre)


def local_shards(
    features: Features, variables: Variables, start: Start, team: Team
) -> tuple[list[FeatureShard], Shards]:
    parts = slices(len(variables.rows), _shard_rows(features))
    shards = [FeatureShard(features.matrix[part], variables.take(part), start) for part in parts]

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
    matrix, peaks, _ = features
    free = purify(matrix, problem.variables, basic, team)
    # Beside huge weights, rounding can hide the small ones that w needs. Then the path's own w is better.
    for to_sum in (True, False)[: 1 + is_blurred]:
        weights = basic.copy()
        w = polish(matrix, peaks, problem.variables, problem.totals, free, weights, guess, to_sum)
        weights = problem.feasible(weights)
        yield assess_in_features(features, problem, weights, w), weights, w


def plane_noise(peaks: Floats, w: Floats) -> float:
    return float(EPSILON * peaks @ np.abs(w))


def primal_figures(w: Floats, summed: Floats) -> Floats:
    """What `assess` must know of a ``w`` that is not quite the weighted sum of the rows."""
    apart = w - summed
    return np.array([w @ w, w @ apart, apart @ apart, summed @ summed])


def assess_in_features(features: Features, problem: Problem, weights: Floats, w: Floats) -> Assessment:
    summed, gradient = features.matrix.T @ weights, problem.variables.linear - features.matrix @ w
    snapshot = Snapshot(problem.variables, weights, gradient, _NO_ERRORS, plane_noise(features.peaks, w))
    assessment = assess(problem, snapshot, True, primal_figures(w, summed))
    meet = problem.scale_free and (np.abs(summed) <= 8 * EPSILON * features.peaks * np.abs(weights).sum()).all()
    return assessment._replace(resolution=np.array([np.inf if meet else -1.0]))


def solve_in_kernel(gram: Gram, problem: Problem, settings: Settings, whole: bool = True) -> Solution:
    """Factorise the kernel matrix itself. A problem that is not ``whole`` has no duality gap of its own."""
    variables = problem.variables
    matrix = gram.block(variables.rows, variables.rows, settings.team)
    # Weights that sum to a constant cannot see this shift. It undoes one that makes a matrix indefinite.
    centring = matrix.mean(axis=0)
    linear = variables.linear - (centring - centring.mean()) * problem.totals.sum()
    matrix -= centring
    matrix -= (centring - centring.mean())[:, None]
    matrix += np.diagonal(matrix).mean()
    path = GramPath(matrix, variables._replace(linear=linear), problem.totals, _start(problem, gram.largest))

    def propose(point: Waypoint | None) -> Iterator[Proposal]:
        weights, is_free = (path.barrier.weights, None) if point is None else path.barrier.destination()
        if is_free is not None and is_free.any():
            members = path.members[path.members[:, is_free].any(axis=1)]
            ridge = np.full(np.count_nonzero(is_free), 8 * gram.noise)
            system = LevelledSystem(matrix[np.ix_(is_free, is_free)], ridge, members[:, is_free])
            totals = problem.totals[path.members[:, is_free].any(axis=1)]
            for _ in range(2):
                weights[is_free] += system.solve((linear - matrix @ weights)[is_free], totals - members @ weights)[0]
        weights = problem.feasible(weights)
        gradient = variables.linear - gram.times(variables.rows, weights, settings.team)
        snapshot = Snapshot(variables, weights, gradient, _NO_ERRORS, gram.noise * float(np.abs(weights).sum()))
        yield assess(problem, snapshot, whole), weights, None

    return _best_along(path, propose, problem, settings, gram.largest)


def _best_along(
    path: Path,
    propose: Callable[[Waypoint | None], Iterator[Proposal]],
    problem: Problem,
    settings: Settings,
    largest: float,
) -> Solution:
    """``propose(None)`` gives the interior point itself, for a path that ends early."""
    best: Proposal | None = None
    status, steps, failures = None, 0, 0
    near = near_gap(settings)
    for steps, point in enumerate(follow(path)):
        if settings.watch:
            settings.watch(Progress(steps, min(point.gap, 1.0)))
        if point.gap < near or point.last or (steps % 3 == 0 and has_vanished(point, problem, largest)):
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
    elif best is None or not _flaw(best) < max(1e3 * _flaw(plain), 1e-2 if status is None else 0):
        best = plain  # a basic solution has fewer support vectors, which is worth some accuracy
    return best[0].solution(best[1], steps, status or Status.STALLED, best[2])


def _flaw(proposal: Proposal) -> float:
    gap, violation = proposal[0].gap[0], proposal[0].violation[0]
    flaw = float(violation if math.isnan(gap) else gap)
    return flaw if math.isfinite(flaw) and np.isfinite(proposal[1]).all() else math.inf


def near_gap(settings: Settings) -> float:
    """From here on, a path is worth leaving for a basic solution."""
    return min(settings.tol, 1e-3) * 1e-3


def has_vanished(point: Waypoint, problem: Problem, largest: float) -> bool:
    """Whether the distance between two hulls is down to rounding. A path starts from ``w = 0``, which says nothing."""
    rounding = 1e-14 * largest * float(np.abs(problem.totals).sum()) ** 2
    return problem.scale_free and point.steps > 0 and point.objective <= rounding


def path_start(problem: Problem, sums: Floats, largest: float) -> Start:
    unit = float(np.abs(problem.totals).max()) * largest if problem.scale_free else 1.0
    return even_start(sums, problem.totals, unit or 1.0)


def _start(problem: Problem, largest: float) -> Start:
    start = path_start(problem, box_sums(problem.variables, len(problem.totals)), largest)
    return start._replace(unit=float(np.abs(problem.variables.linear).max()) or start.unit)


def _shard_rows(features: Features) -> int:
    """Few enough to stay in cache and to answer Ctrl-C; enough to outweigh the shard's own matrix."""
    count, width = features.matrix.shape
    if sp.issparse(features.matrix):
        return max(16_384, int(width * width * count // max(features.matrix.nnz, 1)))
    return int(np.clip(2**20 // width, max(1024, 2 * width), 16_384))


def _solve_in_span(features: Features, problem: Problem, settings: Settings) -> Solution:
    """With more columns than rows, work in an orthonormal basis of the rows."""
    columns = np.argsort(-features.peaks, kind="stable")[: max(np.count_nonzero(features.peaks), 1)]
    basis, triangle, order = la.qr(dense(features.matrix[:, columns]).T, mode="economic", pivoting=True)
    matrix = np.ascontiguousarray(triangle.T[np.argsort(order)])
    inner = solve_in_features(Features(matrix, column_peaks(matrix), np.zeros(len(triangle))), problem, settings)
    w = np.zeros(features.matrix.shape[1])
    w[columns] = basis @ inner.primal
    assessment = assess_in_features(features, problem, inner.weights, w)
    status = inner.status
    if status == Status.OPTIMAL:
        status = assessment.verdict(settings.tol) or Status.STALLED
    solution = assessment.solution(inner.weights, inner.steps, status, w)
    return replace(solution, levels=solution.levels - w @ features.centre)
