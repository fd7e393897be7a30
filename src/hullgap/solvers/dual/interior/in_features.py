"""The interior-point method on explicit features, with a row of coordinates for each variable.

The problem must be posed for the coordinates as they are. `hullgap.solvers.dual.direct` makes up for their centring.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, column_peaks, dense, slices, squared_lengths
from hullgap.matrices.base import Features
from hullgap.matrices.features import score_noise
from hullgap.native.threads import Team
from hullgap.native.variables import Variables
from hullgap.results import Status
from hullgap.solvers.dual.interior.barrier import PathStart
from hullgap.solvers.dual.interior.basic import polish, purify
from hullgap.solvers.dual.interior.mehrotra import Iterate
from hullgap.solvers.dual.interior.paths import FeaturePath, FeatureShard, Shards
from hullgap.solvers.dual.interior.proposals import Proposal, best_along
from hullgap.solvers.dual.interior.starts import from_each_start
from hullgap.solvers.dual.meeting import ROUNDING, columns_agree
from hullgap.solvers.dual.optimality import Assessment, PlaneFigures, Snapshot, assess
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Settings

_BLURRED = 1e-13  # a relative gap below which rounding matters as much as a Newton step
_NO_MARGIN = 0.99  # a relative gap between hulls that shows no margin

# A shard is small enough to stay in cache and to answer Ctrl-C, and large enough to outweigh its normal equations.
_SHARD_ENTRIES = 2**20
_MIN_SHARD_ROWS = 1024
_MAX_SHARD_ROWS = 16_384


def solve_in_features(features: Features, problem: Problem, settings: Settings) -> Solution:
    """Return the problem's solution, with its ``coef`` in these coordinates."""
    if features.coordinates.shape[1] > problem.size:
        return _solve_in_span(features, problem, settings)

    def solve_from(start: PathStart, typical_value: float, remaining: Settings) -> Solution:
        return best_along(_FeatureProposer(features, problem, start, remaining.team), problem, remaining, typical_value)

    return from_each_start(solve_from, problem, np.sqrt(squared_lengths(features.coordinates)), settings)


def assess_in_features(
    features: Features, problem: Problem, dual: Floats, coef: Floats, is_last: bool = False
) -> Assessment:
    """Judge the model ``coef`` against those variables. Hulls meet only if their points agree in every column."""
    coordinates = features.coordinates
    gradient = problem.variables.linear - coordinates @ coef
    snapshot = Snapshot(problem.variables, dual, gradient, score_noise(features, coef))
    plane = PlaneFigures.of(coef, coordinates.T @ dual)
    assessment = assess(problem, snapshot, definite=True, plane=plane, is_last=is_last)
    has_no_margin = problem.scale_free and assessment.gap[0] > _NO_MARGIN
    return with_meeting(assessment, has_no_margin and columns_agree(coordinates, dual, ROUNDING))


def with_meeting(assessment: Assessment, hulls_meet: bool) -> Assessment:
    """Return the assessment with that answer to whether the hulls meet, whatever its squared norm."""
    return assessment._replace(resolution=np.array([np.inf if hulls_meet else -1.0]))


def basic_solution(
    features: Features, problem: Problem, dual: Floats, coef: Floats, settings: Settings
) -> Solution | None:
    """Return the basic solution at the end of a path that was followed elsewhere, if it is optimal."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        for proposal in _basic_proposals(features, problem, dual.copy(), coef, settings.team, is_blurred=True):
            if proposal.assessment.verdict(settings.tol) == Status.OPTIMAL:
                return proposal.solution(0, Status.OPTIMAL)
    return None


class LocalShards(Shards):
    """The shards of the variables on this machine, which a team's threads work on side by side."""

    def __init__(self, coordinates: Matrix, variables: Variables, start: PathStart, team: Team) -> None:
        parts = slices(len(variables.rows), _shard_rows(coordinates))
        self._shards = shards = [FeatureShard(coordinates[part], variables.take(part), start) for part in parts]

        def call_each(method: str, *arguments: Any) -> list[Any]:
            answers: list[Any] = [None] * len(shards)

            def call(index: int) -> None:
                with np.errstate(all="ignore"):
                    answers[index] = getattr(shards[index], method)(*arguments)

            team.run(call, range(len(shards)))
            return answers

        super().__init__(call_each)

    def dual(self) -> Floats:
        """Return the variables as they stand, inside their box."""
        return np.concatenate([shard.barrier.dual for shard in self._shards])

    def destination(self) -> Floats:
        """Return the variables that the last prediction points to."""
        return np.concatenate([shard.barrier.destination()[0] for shard in self._shards])


class _FeatureProposer:
    """A `Proposer` in features."""

    def __init__(self, features: Features, problem: Problem, start: PathStart, team: Team) -> None:
        self._features, self._problem, self._team = features, problem, team
        self._shards = LocalShards(features.coordinates, problem.variables, start, team)
        self.path = FeaturePath(self._shards, problem.size, features.coordinates.shape[1], problem.totals)

    def basic_proposals(self, iterate: Iterate) -> Iterator[Proposal]:
        is_blurred = iterate.gap < _BLURRED or iterate.is_last
        dual = self._shards.destination()
        return _basic_proposals(self._features, self._problem, dual, self.path.predicted_coef, self._team, is_blurred)

    def interior_proposal(self) -> Proposal:
        dual = self._problem.feasible(self._shards.dual())
        coef = self.path.coef
        if not coef.any():  # no step has been taken
            coef = self._features.coordinates.T @ dual
        return Proposal(assess_in_features(self._features, self._problem, dual, coef, is_last=True), dual, coef)


def _basic_proposals(
    features: Features, problem: Problem, destination: Floats, path_coef: Floats, team: Team, is_blurred: bool
) -> Iterator[Proposal]:
    """Yield the basic solutions near a path's ``destination``, which is overwritten."""
    free = purify(features.coordinates, problem.variables, destination, team)

    def proposal(follows_dual: bool) -> Proposal:
        dual = destination.copy()
        coef = polish(features.coordinates, problem, free, dual, path_coef, follows_dual)
        dual = problem.feasible(dual)
        return Proposal(assess_in_features(features, problem, dual, coef), dual, coef)

    yield proposal(follows_dual=True)
    # Beside huge variables, rounding can hide the small ones that the plane needs. Then the path's own is better.
    if is_blurred:
        yield proposal(follows_dual=False)


def _shard_rows(coordinates: Matrix) -> int:
    """Return how many rows a shard has."""
    count, width = coordinates.shape
    if sp.issparse(coordinates):
        rows_as_large_as_square = width * width * count // max(coordinates.nnz, 1)
        return max(_MAX_SHARD_ROWS, int(rows_as_large_as_square))
    return int(np.clip(_SHARD_ENTRIES // width, max(_MIN_SHARD_ROWS, 2 * width), _MAX_SHARD_ROWS))


def _solve_in_span(features: Features, problem: Problem, settings: Settings) -> Solution:
    """Solve a problem with more columns than rows in an orthonormal basis of the rows."""
    # With the largest columns first, pivoted QR is accurate for each column at its own scale.
    peaks = column_peaks(features.coordinates)
    columns = np.argsort(-peaks, kind="stable")[: max(np.count_nonzero(peaks), 1)]
    basis, triangle, order = la.qr(dense(features.coordinates[:, columns]).T, mode="economic", pivoting=True)
    coordinates = np.ascontiguousarray(triangle.T[np.argsort(order)])
    origin = np.zeros(len(triangle))
    in_span = solve_in_features(Features(coordinates, origin, origin), problem, settings)

    coef = np.zeros(features.coordinates.shape[1])
    coef[columns] = basis @ in_span.coef
    status = in_span.status
    assessment = assess_in_features(features, problem, in_span.dual, coef, is_last=status != Status.OPTIMAL)
    if status == Status.OPTIMAL:
        status = assessment.verdict(settings.tol) or Status.STALLED
    return assessment.solution(in_span.dual, in_span.steps, status, coef)
