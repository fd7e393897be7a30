"""The block solver's back end for one machine's CPU. A whole round is one compiled call."""

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints, Mask
from hullgap.matrices.base import Expansion
from hullgap.native.rows import Rows
from hullgap.native.smo import NO_LIMIT, ActiveSet, BlockResult, Smo, StopRule, select_violators
from hullgap.solvers.blocks.protocol import Survey
from hullgap.solvers.blocks.resident import ResidentBackend
from hullgap.solvers.blocks.selection import NEIGHBOUR_SHARE, ROUNDS_BETWEEN_SEARCHES, block_rule, neighbours, seeds_of
from hullgap.solvers.blocks.shard import unsettled

_FEWEST_STEPS = 16  # that a round may take, however long its update then is


class CpuBackend(ResidentBackend):
    _rounds_until_search = 0  # for neighbours

    def improve(self, goal: float, max_steps: int) -> Survey:
        shard, active = self._shard, self._active
        count, float32 = len(active.dual), not shard.in_float64
        rule = block_rule(goal, min(max_steps, self._most_steps), count <= self._block_size)
        if self._smo is None:
            block = self._round_in_python(self._required(), rule)
        else:
            block = active.run_round(self._required(), self._block_size, rule)
        self._record_block(block.places, active.dual[block.places], block.steps)

        changed = int(np.count_nonzero(block.changes))
        if float32 and not self._errors_are_relative:
            factors = self._error_factors[active.variables.rows[block.places]]
            self._shared_term_size += float(np.abs(block.changes) @ factors)
        solving = block.steps * costs.STEP_WORK + block.rows_computed * self._value_work
        updating = costs.SURVEY_WORK + shard.matrix.sum_work(changed, float32)
        shard.work += costs.ROUND_WORK + len(block.places) * solving + count * updating
        return self._resurvey()

    def _required(self) -> Ints:
        """Return what the next block must hold: the last one's free variables, or the worst violators' neighbours."""
        active = self._active
        self._rounds_until_search -= 1
        if self._rounds_until_search >= 0 or active.free_count <= self._block_size:
            return self._carried
        seed_rows = active.variables.rows[seeds_of(active.rising, active.falling)]
        seeds = Expansion(self._shard.matrix, seed_rows, np.ones(len(seed_rows)))
        near = neighbours(self._shard, active.rising, active.falling, seeds, int(NEIGHBOUR_SHARE * self._block_size))
        if len(near):
            return near
        self._rounds_until_search = ROUNDS_BETWEEN_SEARCHES
        return self._carried

    def _round_in_python(self, required: Ints, rule: StopRule) -> BlockResult:
        """Run a round on a matrix whose values only Python can compute."""
        matrix, active, team = self._shard.matrix, self._active, self._shard.team
        places = select_violators(active.rising, active.falling, self._block_size, required)
        block, dual = active.variables.take(places), active.dual[places]
        own_rows = np.arange(len(places))
        values = Rows.looked_up(matrix.block(block.rows, block.rows, team), own_rows)
        smo = Smo(values, matrix.diagonal[block.rows], matrix.scales[block.rows], matrix.least_curvature)
        steps, _ = smo.solve_block(
            block._replace(rows=own_rows), self._shard.group_count, dual, active.gradient[places], rule, team
        )
        changes = dual - active.dual[places]
        active.gradient -= matrix.sums(active.variables.rows, Expansion.of(matrix, block.rows, changes), team)
        active.dual[places] = dual
        active.survey()
        return BlockResult(places, changes, steps, len(places))

    def _check_out(self) -> None:
        shard = self._shard
        float32 = not shard.in_float64
        self._smo = shard.matrix.smo(float32)
        self._value_work = shard.matrix.value_work(float32)
        self._error_factors, self._errors_are_relative = (
            shard.matrix.error_factors() if float32 else (np.zeros(0), False)
        )
        self._shared_term_size = 0.0  # of every gradient, where the kernel's value is no factor of the bound
        self.__dict__.pop("_active", None)  # so that two copies of the packed rows never share the memory
        self._active = ActiveSet(
            shard.variables.take(shard.active),
            shard.group_count,
            shard.dual[shard.active],
            shard.gradient[shard.active],
            self._smo,
            self._error_factors if self._errors_are_relative else None,
            shard.team,
        )
        self._most_steps = self._steps_in_one_call()

    def _steps_in_one_call(self) -> int:
        """Return the most steps whose update is short enough for Ctrl-C. Each can change two variables."""
        shard = self._shard
        work = len(shard.active) * shard.matrix.sum_work(self._block_size, not shard.in_float64)
        affordable = 2 * costs.LONGEST_CALL * shard.team.threads_for(work)
        if work <= affordable or shard.matrix.has_cheap_sums:
            return NO_LIMIT
        return max(int(self._block_size * affordable / work / 2), _FEWEST_STEPS)

    def _extremes(self) -> tuple[Floats, Floats, int]:
        return self._active.highest.copy(), self._active.lowest.copy(), self._active.unsettled_count

    def _unsettled(self) -> Mask:
        return unsettled(self._active.rising, self._active.falling, self._active.highest, self._active.lowest)

    def _hand_back(self) -> tuple[Floats, Floats | None]:
        if self._shard.in_float64:
            return self._active.gradient, None
        term_sizes = self._active.term_sizes + self._shared_term_size
        self._active.term_sizes[:] = 0.0
        self._shared_term_size = 0.0
        return self._active.gradient, term_sizes
