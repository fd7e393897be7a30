"""The block solver's back end for one machine's CPU."""

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.backends.cpu.gram import Gram
from hullgap.backends.cpu.selection import NEIGHBOURLY, RESPITE, carried_over, neighbours, seeds_of, worst
from hullgap.backends.cpu.shard import Shard, drift, unsettled
from hullgap.backends.cpu.smo import Optimiser, block_rule, step_work
from hullgap.backends.protocol import Snapshot, Survey, Variables
from hullgap.backends.threads import Team


class CpuBackend:
    def __init__(
        self, gram: Gram, variables: Variables, groups: int, weights: Floats, exact: bool, block_size: int, team: Team
    ) -> None:
        self._shard = Shard(gram, variables, groups, weights, exact, team)
        self._shard.subtract(self._shard.support())
        self._block_size = min(block_size, len(weights))
        self._optimiser = Optimiser(self._block_size, groups)
        self._carried: Ints = np.zeros(0, np.int64)  # free rows of the last block
        self.steps = self._respite = 0

    @property
    def work(self) -> float:
        return self._shard.work

    @property
    def exact(self) -> bool:
        return self._shard.exact

    def survey(self) -> Survey:
        shard = self._shard
        self._rising, self._falling = shard.sides(shard.active)
        highest = self._rising.max(axis=1, initial=-np.inf)
        lowest = self._falling.min(axis=1, initial=np.inf)
        self._unsettled = unsettled(self._rising, self._falling, highest, lowest)
        error = drift(shard.sizes(), shard.exact, shard.gram.noise, shard.gram.fast_noise)
        self._last = Survey(highest, lowest, len(shard.active), int(np.count_nonzero(self._unsettled)), error)
        return self._last

    def improve(self, goal: float, max_steps: int) -> Survey:
        shard = self._shard
        places = self._next_block()
        block, weights = shard.variables.take(places), shard.weights[places]
        rule, fast = block_rule(goal, max_steps, len(places) == len(shard.active)), not shard.exact
        steps = self._optimiser.solve_block(shard.gram, block, weights, shard.gradient[places], rule, shard.team, fast)
        change = shard.expansion(places, weights - shard.weights[places])
        shard.assign(places, weights)
        shard.subtract(change)
        self.steps += steps
        shard.work += steps * step_work(len(places)) + len(places) ** 2 * shard.gram.value_work(fast)
        shard.work += 3e5 + 20 * len(shard.active)
        self._carried = places[carried_over(block, weights, self._block_size, self.steps)]
        return self.survey()

    def shrink(self) -> Survey:
        self._shard.shrink(self._unsettled)
        return self.survey()

    def restore(self) -> Survey:
        self._shard.restore(self._shard.change_since_shrink())
        return self.survey()

    def refresh(self, clearance: float) -> tuple[Survey, bool]:
        shard = self._shard
        band = self._last.highest + clearance, self._last.lowest - clearance
        recomputed = shard.refresh(shard.support(), shard.squared_move(shard.mass()), *band)
        return self.survey(), recomputed

    def resume(self) -> Survey:
        self._shard.resume()
        return self.survey()

    def refresh_work(self) -> float:
        return self._shard.refresh_work(int(np.count_nonzero(self._shard.weights)))

    def snapshot(self) -> Snapshot:
        return self._shard.snapshot()

    def _next_block(self) -> Ints:
        shard, active, sides = self._shard, self._shard.active, (self._rising, self._falling)
        if len(active) <= self._block_size:
            return active
        chosen = np.searchsorted(active, self._carried)
        self._respite -= 1
        if self._respite < 0 and np.count_nonzero(self._rising == self._falling) > self._block_size:
            seeds = shard.expansion(active[seeds_of(*sides)], np.ones(2))
            near = neighbours(shard, *sides, seeds, int(NEIGHBOURLY * self._block_size))
            chosen, self._respite = (near, 0) if len(near) else (chosen, RESPITE)
        return active[worst(*sides, self._block_size, chosen)]
