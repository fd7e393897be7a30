"""The block solver's back end for a cluster. The driver optimises each block; the holders keep the gradient."""

import math

import numpy as np

from hullgap import costs
from hullgap.arrays import EPSILON, Floats, Ints
from hullgap.dask.crew import Crew
from hullgap.dask.messages import Change, Parcel, Reply, Request
from hullgap.matrices.formula import cpu_matrix
from hullgap.matrices.transform import RowTransform
from hullgap.native.rounds import select_violators
from hullgap.solvers.blocks.driver import CLEARANCE, block_size, needs_float64, unit_of
from hullgap.solvers.blocks.protocol import Survey
from hullgap.solvers.blocks.selection import (
    NEIGHBOUR_SHARE,
    ROUNDS_BETWEEN_SEARCHES,
    block_rule,
    carried_over,
    seeds_of,
)
from hullgap.solvers.blocks.shard import drift
from hullgap.solvers.optimality import Snapshot
from hullgap.solvers.problem import Problem
from hullgap.solvers.settings import Settings

_NO_ROWS = np.zeros(0, np.int64)


class ClusterBackend:
    """For one pair of classes, already posed on the holders. ``problem`` has only its totals.

    ``weights`` maps the id of each support vector to its weight. It outlives the holders.
    """

    def __init__(self, crew: Crew, transform: RowTransform, problem: Problem, settings: Settings) -> None:
        self._crew, self._transform, self._problem, self._settings = crew, transform, problem, settings
        self._block_size, self._groups = block_size(settings), len(problem.totals)
        self._noise = max(facts.noise for facts in crew.facts)
        self._fast_noise = max(facts.fast_noise for facts in crew.facts)
        self._typical_scale = max(facts.typical_scale for facts in crew.facts)
        self._respite = 0
        self.weights: dict[int, float] = {}
        self.steps, self.work, self.in_float64 = 0, 0.0, not math.isfinite(self._fast_noise)

    def listed(self) -> tuple[Ints, Floats]:
        return np.fromiter(self.weights, np.int64), np.fromiter(self.weights.values(), np.float64)

    def adopt(self, ids: Ints, weights: Floats) -> None:
        self.weights = dict(zip(ids[weights != 0].tolist(), weights[weights != 0].tolist(), strict=True))

    def begin(self, w: Floats | None = None) -> None:
        """Give the holders the weights, and the gradient of those or of an explicit ``w``."""
        ids, weights = self.listed()
        self._survey = Survey(np.full(self._groups, np.inf), np.full(self._groups, -np.inf), 0, 0, 0.0)
        if w is not None:
            self._take_in(self._crew.ask("under_plane", ids, weights, w, self._request()))
            return
        error = 0.0 if self.in_float64 else self._fast_noise * self._typical_scale * float(np.linalg.norm(weights))
        self.in_float64 |= needs_float64(error, self._problem, self._settings)
        support = Change.joined(self._crew.ask("load", ids, weights, self.in_float64))
        self._take_in(self._crew.ask("advance", support, None, self._request()))

    def survey(self) -> Survey:
        return self._survey

    def improve(self, goal: float, max_steps: int) -> Survey:
        violators, places = self._violators, self._next_block()
        assert violators.X is not None
        block, X, before = violators.variables.take(places), violators.X[places], violators.weights[places]
        matrix, weights = cpu_matrix(self._transform.kernel, X, self._transform), before.copy()
        rule, fast = block_rule(goal, max_steps, len(places) == self._survey.active), not self.in_float64
        local = block._replace(rows=np.arange(len(places)))
        steps, _ = matrix.smo(fast).solve_block(
            local, self._groups, weights, violators.gradient[places], rule, self._settings.team
        )
        self.steps, self.work = (
            self.steps + steps,
            self.work + steps * len(places) * costs.STEP_WORK + costs.CLUSTER_ROUND_WORK,
        )

        changed = np.flatnonzero(weights != before)
        for row, weight in zip(block.rows[changed].tolist(), weights[changed].tolist(), strict=True):
            self.weights[row] = weight
            if not weight:
                del self.weights[row]
        change = Change(block.rows[changed], X[changed], (weights - before)[changed])
        self._respite -= 1
        if self._respite < 0 and self._free > self._block_size and len(places) < len(violators.weights):
            self._take_in(self._crew.ask("advance", change, weights[changed], self._request(seeds=self._seeds(places))))
            self._respite = 0 if len(self._chosen) else ROUNDS_BETWEEN_SEARCHES
            return self._survey
        request = self._request(
            block.rows[carried_over(block.lower, weights, block.upper, self._block_size, self.steps)]
        )
        return self._take_in(self._crew.ask("advance", change, weights[changed], request))

    def shrink(self) -> Survey:
        return self._take_in(self._crew.ask("shrink", self._request()))

    def restore(self) -> Survey:
        change = Change.joined(self._crew.ask("change_since_shrink"))
        return self._take_in(self._crew.ask("restore", change, self._request()))

    def refresh(self, clearance: float) -> tuple[Survey, bool]:
        supports, moves = zip(*self._crew.ask("support", self._mass), strict=True)
        answers = self._crew.ask("refresh", Change.joined(supports), sum(moves), clearance, self._request())
        self.in_float64 = True
        return self._take_in([reply for reply, _ in answers]), any(recomputed for _, recomputed in answers)

    def resume(self) -> Survey:
        self.in_float64 = False
        return self._take_in(self._crew.ask("resume", self._request()))

    def refresh_work(self) -> float:
        return self.work / 4  # a guess, which serves only to stop before max_time

    def snapshot(self) -> Snapshot:
        """Rows with no weight that are well clear of the margin come as a few stand-ins."""
        survey = self._survey
        clearance = max(CLEARANCE * unit_of(self._problem, survey), 2 * survey.violation)
        near = self._near(clearance if self.in_float64 else -math.inf, None)
        noise = 2 * EPSILON * self._mass * near.scales
        error = near.error if self.in_float64 else None
        return Snapshot(near.variables, near.weights, near.gradient, noise, error, self._transform.model_offset)

    def plane_snapshot(self, w: Floats) -> Snapshot:
        """The same, when the gradient is that of an explicit ``w``."""
        snapshot = self.snapshot()
        return snapshot._replace(noise=snapshot.noise * (np.linalg.norm(w) / (self._mass or 1.0)))

    def gathered(self) -> Parcel:
        """The support vectors, and about as many of the rows nearest to joining them, with their coordinates."""
        return self._near(math.inf, self._block_size + len(self.weights) // len(self._crew))

    def _near(self, clearance: float, most: int | None) -> Parcel:
        return Parcel.joined(self._crew.ask("near", self._survey.highest, self._survey.lowest, clearance, most))

    def _request(self, carried: Ints = _NO_ROWS, seeds: Change | None = None) -> Request:
        """Of the worst violators it asks twice a fair share, since they are not spread evenly."""
        near, holders = int(NEIGHBOUR_SHARE * self._block_size) if seeds else 0, len(self._crew)
        fresh = self._block_size - len(carried) - near
        size = min(2 * fresh // holders + 16, fresh)
        return Request(size, carried, seeds, near // holders, self._survey.highest, self._survey.lowest)

    def _seeds(self, solved: Ints) -> Change:
        """The worst violators that are known before this round's answer: those that its block left out."""
        (rising, falling), X = self._sides(), self._violators.X
        assert X is not None
        rising[:, solved], falling[:, solved] = -np.inf, np.inf
        seeds = seeds_of(rising, falling)
        return Change(self._violators.variables.rows[seeds], X[seeds], np.ones(len(seeds)))

    def _take_in(self, replies: list[Reply]) -> Survey:
        highest, lowest, totals, violators, chosen = zip(*replies, strict=True)
        active, unsettled, self._free, self._mass, squares, work = np.sum(totals, axis=0).tolist()
        error = drift(np.array([self._mass, squares]), self.in_float64, self._noise, self._fast_noise)
        self._survey = Survey(np.max(highest, axis=0), np.min(lowest, axis=0), int(active), int(unsettled), error)
        self._violators, self._chosen, self.work = Parcel.joined(violators), np.concatenate(chosen), self.work + work
        return self._survey

    def _next_block(self) -> Ints:
        ids = self._violators.variables.rows
        if len(ids) <= self._block_size:
            return np.arange(len(ids))
        return select_violators(*self._sides(), self._block_size, np.flatnonzero(np.isin(ids, self._chosen)))

    def _sides(self) -> tuple[Floats, Floats]:
        variables, weights, gradient, *_ = self._violators
        member = variables.groups == np.arange(self._groups)[:, None]
        rising = np.where(member & (weights < variables.upper), gradient, -np.inf)
        return rising, np.where(member & (weights > variables.lower), gradient, np.inf)
