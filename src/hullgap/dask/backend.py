"""The block solver's back end for a cluster. The driver optimises each block; the actors keep the gradient."""

import math

import numpy as np

from hullgap import costs
from hullgap.arrays import EPSILON, Floats, Ints
from hullgap.dask.actor_pool import ActorPool
from hullgap.dask.messages import Change, Reply, Request, Tally, VariablesMessage
from hullgap.matrices.formula import cpu_matrix
from hullgap.matrices.transform import RowTransform
from hullgap.native.rounds import select_violators
from hullgap.native.smo import StopRule
from hullgap.solvers.dual.blocks.driver import CLEARANCE, block_size, needs_float64, unit_of
from hullgap.solvers.dual.blocks.protocol import KktSummary
from hullgap.solvers.dual.blocks.selection import (
    NEIGHBOUR_SHARE,
    ROUNDS_BETWEEN_SEARCHES,
    block_rule,
    carried_over,
    seeds_of,
)
from hullgap.solvers.dual.blocks.shard import drift
from hullgap.solvers.dual.optimality import Snapshot
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.settings import Settings

_NO_ROWS = np.zeros(0, np.int64)
_SPARE_VIOLATORS = 16  # that each actor sends beyond twice its share
_REFRESH_SHARE = 1 / 4  # of the work so far: a guess, which serves only to stop before max_time


class ClusterBackend:
    """The state of one SVM problem, which the actors have already set up. ``problem`` has only its totals.

    ``dual`` maps the id of each variable that is not zero to its value. It is kept on the driver, so it survives the
    death of a worker.
    """

    def __init__(self, actors: ActorPool, transform: RowTransform, problem: Problem, settings: Settings) -> None:
        self._actors = actors
        self._transform = transform
        self._problem = problem
        self._settings = settings
        self._block_size = block_size(settings)
        self._groups = len(problem.totals)
        self._noise = max(facts.noise for facts in actors.facts)
        self._float32_noise = max(facts.float32_noise for facts in actors.facts)
        self._typical_scale = max(facts.typical_scale for facts in actors.facts)
        self._rounds_to_search = 0
        self.dual: dict[int, float] = {}
        self.steps = 0
        self.work = 0.0
        self.in_float64 = not math.isfinite(self._float32_noise)

    def listed(self) -> tuple[Ints, Floats]:
        """Return the ids and values of the variables that are not zero."""
        return np.fromiter(self.dual, np.int64), np.fromiter(self.dual.values(), np.float64)

    def adopt(self, ids: Ints, dual: Floats) -> None:
        self.dual = dict(zip(ids[dual != 0].tolist(), dual[dual != 0].tolist(), strict=True))

    def begin(self, w: Floats | None = None) -> None:
        """Send the variables to the actors, which compute the gradient from them, or from an explicit ``w``."""
        ids, dual = self.listed()
        self._summary = KktSummary(np.full(self._groups, np.inf), np.full(self._groups, -np.inf), 0, 0, 0.0)
        if w is not None:
            self._take_in(self._actors.ask("under_plane", ids, dual, w, self._request()))
            return
        error = 0.0 if self.in_float64 else self._float32_noise * self._typical_scale * float(np.linalg.norm(dual))
        self.in_float64 |= needs_float64(error, self._problem, self._settings)
        support = Change.joined(self._actors.ask("load", ids, dual, self.in_float64))
        self._take_in(self._actors.ask("advance", support, _NO_ROWS, np.zeros(0), self._request()))

    def summary(self) -> KktSummary:
        return self._summary

    def improve(self, goal: float, max_steps: int) -> KktSummary:
        places = self._next_block()
        block = self._violators.variables.take(places)
        dual = self._solve_block(places, block_rule(goal, max_steps, len(places) == self._summary.active))

        step = dual - self._violators.dual[places]
        changed = np.flatnonzero(step)
        for row, value in zip(block.rows[changed].tolist(), dual[changed].tolist(), strict=True):
            self.dual[row] = value
            if not value:
                del self.dual[row]
        assert self._violators.X is not None
        change = Change(self._violators.X[places[changed]], step[changed])

        self._rounds_to_search -= 1
        has_rows_left = len(places) < len(self._violators.dual)
        searches = self._rounds_to_search < 0 and self._free > self._block_size and has_rows_left
        if searches:
            request = self._request(seeds=self._seeds(places))
        else:
            carried = carried_over(block.lower, dual, block.upper, self._block_size, self.steps)
            request = self._request(block.rows[carried])
        self._take_in(self._actors.ask("advance", change, block.rows[changed], dual[changed], request))
        if searches:
            self._rounds_to_search = 0 if len(self._chosen) else ROUNDS_BETWEEN_SEARCHES
        return self._summary

    def _solve_block(self, places: Ints, rule: StopRule) -> Floats:
        """Return the new variables of those violators."""
        violators = self._violators
        assert violators.X is not None
        smo = cpu_matrix(self._transform.kernel, violators.X[places], self._transform).smo(not self.in_float64)
        block = violators.variables.take(places)._replace(rows=np.arange(len(places)))
        dual = violators.dual[places]
        steps, _ = smo.solve_block(block, self._groups, dual, violators.gradient[places], rule, self._settings.team)
        self.steps += steps
        self.work += steps * len(places) * costs.STEP_WORK + costs.CLUSTER_ROUND_WORK
        return dual

    def shrink(self) -> KktSummary:
        return self._take_in(self._actors.ask("shrink", self._request()))

    def restore(self) -> KktSummary:
        change = Change.joined(self._actors.ask("change_since_shrink"))
        return self._take_in(self._actors.ask("restore", change, self._request()))

    def refresh(self, clearance: float) -> tuple[KktSummary, bool]:
        supports, moves = zip(*self._actors.ask("support", self._mass), strict=True)
        answers = self._actors.ask("refresh", Change.joined(supports), sum(moves), clearance, self._request())
        self.in_float64 = True
        return self._take_in([reply for reply, _ in answers]), any(recomputed for _, recomputed in answers)

    def resume(self) -> KktSummary:
        self.in_float64 = False
        return self._take_in(self._actors.ask("resume", self._request()))

    def refresh_work(self) -> float:
        return _REFRESH_SHARE * self.work

    def snapshot(self) -> Snapshot:
        """Return the state, with a few stand-ins for the rows that are well clear of the margin."""
        summary = self._summary
        clearance = max(CLEARANCE * unit_of(self._problem, summary), 2 * summary.violation)
        near = self._near(clearance if self.in_float64 else -math.inf, None)
        noise = 2 * EPSILON * self._mass * near.scales
        error = near.error if self.in_float64 else None
        return Snapshot(near.variables, near.dual, near.gradient, noise, error, self._transform.model_offset)

    def plane_snapshot(self, w: Floats) -> Snapshot:
        """Return the state when the gradient is that of an explicit ``w``."""
        snapshot = self.snapshot()
        return snapshot._replace(noise=snapshot.noise * (np.linalg.norm(w) / (self._mass or 1.0)))

    def gathered(self) -> VariablesMessage:
        """Return the support vectors, and about as many of the rows nearest to joining them, with their coordinates."""
        return self._near(math.inf, self._block_size + len(self.dual) // len(self._actors))

    def _near(self, clearance: float, most: int | None) -> VariablesMessage:
        return VariablesMessage.joined(
            self._actors.ask("near", self._summary.highest, self._summary.lowest, clearance, most)
        )

    def _request(self, carried: Ints = _NO_ROWS, seeds: Change | None = None) -> Request:
        """Ask each actor for twice its share of the worst violators, since they are not spread evenly."""
        actor_count = len(self._actors)
        near = int(NEIGHBOUR_SHARE * self._block_size) if seeds else 0
        fresh = self._block_size - len(carried) - near
        size = min(2 * fresh // actor_count + _SPARE_VIOLATORS, fresh)
        return Request(size, carried, seeds, near // actor_count, self._summary.highest, self._summary.lowest)

    def _seeds(self, solved: Ints) -> Change:
        """Return the rows whose neighbours to ask for: the maximal violating pair outside the block just solved."""
        rising, falling = self._sides()
        X = self._violators.X
        assert X is not None
        rising[:, solved] = -np.inf
        falling[:, solved] = np.inf
        seeds = seeds_of(rising, falling)
        return Change(X[seeds], np.ones(len(seeds)))

    def _take_in(self, replies: list[Reply]) -> KktSummary:
        highest, lowest, tallies, violators, chosen = zip(*replies, strict=True)
        total = Tally._make(np.sum(tallies, axis=0).tolist())
        self._free, self._mass = total.free, total.mass
        self.work += total.work
        self._violators = VariablesMessage.joined(violators)
        self._chosen = np.concatenate(chosen)

        error = drift(np.array([total.mass, total.squares]), self.in_float64, self._noise, self._float32_noise)
        extremes = np.max(highest, axis=0), np.min(lowest, axis=0)
        self._summary = KktSummary(*extremes, int(total.active), int(total.unsettled), error)
        return self._summary

    def _next_block(self) -> Ints:
        """Return the places, among the violators that the actors sent, of the next block's variables."""
        ids = self._violators.variables.rows
        if len(ids) <= self._block_size:
            return np.arange(len(ids))
        return select_violators(*self._sides(), self._block_size, np.flatnonzero(np.isin(ids, self._chosen)))

    def _sides(self) -> tuple[Floats, Floats]:
        """Return, for each group, the gradients of the violators that can rise, and of those that can fall."""
        variables, dual, gradient, *_ = self._violators
        member = variables.groups == np.arange(self._groups)[:, None]
        rising = np.where(member & (dual < variables.upper), gradient, -np.inf)
        return rising, np.where(member & (dual > variables.lower), gradient, np.inf)
