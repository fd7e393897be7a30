"""The block solver's back end for one machine's CPU. A whole round is one compiled call."""

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints, Mask
from hullgap.matrices.base import Expansion
from hullgap.native.active import ActiveSet
from hullgap.native.rounds import Rounds, select_violators
from hullgap.native.rows import TileRows
from hullgap.native.smo import NO_LIMIT, Smo, StopRule
from hullgap.solvers.dual.blocks.acceleration import AccelerationStep, FaceNewton, Momentum
from hullgap.solvers.dual.blocks.protocol import KktSummary
from hullgap.solvers.dual.blocks.resident import ResidentBackend
from hullgap.solvers.dual.blocks.selection import (
    NEIGHBOUR_SHARE,
    ROUNDS_BETWEEN_SEARCHES,
    block_rule,
    carried_over,
    neighbours,
    next_depth,
    seeds_of,
)
from hullgap.solvers.dual.blocks.shard import Shard, unsettled

_MIN_ROUND_STEPS = 16  # steps that a round is always allowed, however long its gradient update then takes
_BUSY_ENOUGH = 0.2  # share of a block that changed, from which the next gets all its kernel rows at once
_NEAR_GOAL = 1.5  # times the goal; below this violation the rounds will soon end without acceleration


class CpuBackend(ResidentBackend):
    _active: ActiveSet
    _rounds: Rounds | None  # None until a round needs the rows packed
    _max_round_steps: int
    _carried: Ints  # the last block's free variables, as places among the active

    def __init__(self, shard: Shard, block_size: int, memory: float) -> None:
        self._momentum = Momentum()
        self._newton = FaceNewton(shard.matrix, min(block_size, len(shard.dual)), memory, shard.team)
        self._rounds_until_search = 0  # for neighbours
        self._changed_share = 1.0  # of the last block
        self._depth = 0.0  # how deep among the violators the next block samples; see `next_depth`
        super().__init__(shard, block_size)

    def improve(self, goal: float, max_steps: int) -> KktSummary:
        shard, count = self._shard, len(self._active.dual)
        max_steps = min(max_steps, self._max_round_steps, self._newton.steps_between_checks(self._active))
        rule = block_rule(goal, max_steps, count <= self._block_size, self._active.counts.free > self._block_size)
        if self._rounds is None and (smo := shard.matrix.smo(not shard.in_float64)):
            errors = None if shard.in_float64 else shard.matrix.error_factors()
            nearness = shard.matrix.nearness(shard.team)
            self._rounds = Rounds(self._active, smo, self._block_size, errors, nearness, shard.team)
        if self._rounds is None:
            self._run_round_in_python(rule)
        else:
            changed = self._run_round(self._rounds, rule)
            if step := self._acceleration_after_round(changed, goal):
                self._take(step)
        shard.work += costs.ROUND_WORK + count * costs.SUMMARY_WORK
        return self._summarise()

    def shrink(self) -> KktSummary:
        self._check_in()
        self._shard.shrink(self._unsettled())
        return self._take_up()

    def restore(self) -> KktSummary:
        self._check_in()
        self._shard.restore(self._shard.change_since_shrink())
        return self._take_up()

    def _run_round(self, rounds: Rounds, rule: StopRule) -> int:
        """Run a compiled round, and return how many variables it changed."""
        shard, float32 = self._shard, not self._shard.in_float64
        near = self._neighbours()
        rule = rule._replace(needs_most_rows=self._changed_share > _BUSY_ENOUGH)
        report = rounds.run(rule, near, self._depth if near is None else 0.0)
        self._changed_share = report.changed / report.size
        self._depth = next_depth(self._depth, self._changed_share)
        self.steps += report.steps
        self._sizes += report.mass_gained, report.move_gained
        self._term_size += report.term_size
        self._is_checked_in = False
        if not float32:
            shard.note_change(report.change_mass)
        shard.work += costs.block_work(
            report.size, report.steps, report.rows_computed, shard.matrix.value_work(float32)
        )
        shard.work += rounds.row_count * shard.matrix.sum_work(report.changed, float32)
        return int(report.changed)

    def _acceleration_after_round(self, changed: int, goal: float) -> AccelerationStep | None:
        shard, active = self._shard, self._active
        if not shard.matrix.definite or (active.highest - active.lowest).max() <= _NEAR_GOAL * goal:
            return None
        if step := self._newton.propose(active, shard.active, self.steps, goal):
            shard.work += costs.face_work(active.counts.free, shard.matrix.value_work())
            self._momentum.forget()
            return step
        return self._momentum.propose(active, changed) if active.counts.free > self._block_size else None

    def _take(self, step: AccelerationStep) -> None:
        self._check_in()
        shard, active = self._shard, self._active
        unknown_move = step.dual - active.dual
        if step.known_move is not None and step.known_change is not None:
            unknown_move -= step.known_move
            shard.extrapolate(step.known_change)
        shard.dual[shard.active] = step.dual
        shard.subtract(shard.expansion(shard.active, unknown_move))
        active.dual[:], active.gradient[:] = step.dual, shard.gradient[shard.active]
        active.summarise()
        self._sizes = shard.sizes()

    def _run_round_in_python(self, rule: StopRule) -> None:
        """Run a round on a matrix whose values only Python can compute."""
        shard, matrix, active = self._shard, self._shard.matrix, self._active
        places = select_violators(active.rising, active.falling, self._block_size, self._carried)
        block, dual, own_rows = active.variables.take(places), active.dual[places], np.arange(len(places))
        values = TileRows.looked_up(matrix.block(block.rows, block.rows, shard.team), own_rows)
        smo = Smo(values, matrix.diagonal[block.rows], matrix.scales[block.rows], matrix.least_curvature)
        own_block = block._replace(rows=own_rows)
        steps, _ = smo.solve_block(own_block, shard.group_count, dual, active.gradient[places], rule, shard.team)

        change = Expansion.of(matrix, block.rows, dual - active.dual[places])
        active.gradient -= matrix.sums(active.variables.rows, change, shard.team)
        active.dual[places] = dual
        active.summarise()
        self._record_block(places, dual, steps)
        shard.work += costs.block_work(len(places), steps, len(places), matrix.value_work())
        shard.work += len(active.dual) * matrix.sum_work(len(change.rows))

    def _record_block(self, block: Ints, dual: Floats, steps: int) -> None:
        """Store the new values of a solved block. ``block`` has indices into the active variables."""
        shard = self._shard
        places = shard.active[block]
        if shard.in_float64:
            shard.note_change(shard.expansion(places, dual - shard.dual[places]).mass)
        self._sizes -= shard.sizes(places)
        shard.dual[places] = dual
        self._sizes += shard.sizes(places)
        self.steps += steps
        lower, upper = shard.variables.lower[places], shard.variables.upper[places]
        self._carried = block[carried_over(lower, dual, upper, self._block_size, self.steps)]
        self._is_checked_in = False

    def _neighbours(self) -> Ints | None:
        """Return the worst violators' neighbours, if the free variables do not fit in a block and there are any."""
        active = self._active
        self._rounds_until_search -= 1
        if self._rounds_until_search >= 0 or active.counts.free <= self._block_size:
            return None
        seed_rows = active.variables.rows[seeds_of(active.rising, active.falling)]
        seeds = Expansion(self._shard.matrix, seed_rows, np.ones(len(seed_rows)))
        count = int(NEIGHBOUR_SHARE * self._block_size)
        near = neighbours(self._shard, active.variables.rows, active.rising, active.falling, seeds, count)
        if len(near):
            return near
        self._rounds_until_search = ROUNDS_BETWEEN_SEARCHES
        return None

    def _check_out(self) -> None:
        shard = self._shard
        self._rounds = None
        self._carried = np.zeros(0, np.int64)
        self._momentum.forget()
        self._term_size = 0.0  # for the float32 error bound, when that is the same for every gradient
        self._active = ActiveSet(shard.held, shard.active, shard.team)
        self._max_round_steps = self._steps_in_one_call()

    def _steps_in_one_call(self) -> int:
        """Return a step limit that keeps the gradient update short enough for Ctrl-C. A step changes two variables."""
        shard = self._shard
        work = len(shard.active) * shard.matrix.sum_work(self._block_size, not shard.in_float64)
        affordable = 2 * costs.LONGEST_CALL * shard.team.threads_for(work)
        if work <= affordable or shard.matrix.has_cheap_sums:
            return NO_LIMIT
        return max(int(self._block_size * affordable / work / 2), _MIN_ROUND_STEPS)

    def _extremes(self) -> tuple[Floats, Floats, int]:
        return self._active.highest.copy(), self._active.lowest.copy(), self._active.counts.unsettled

    def _unsettled(self) -> Mask:
        return unsettled(self._active.rising, self._active.falling, self._active.highest, self._active.lowest)

    def _hand_back(self) -> None:
        shard = self._shard
        self._active.hand_back(None if shard.in_float64 else shard.matrix.unit_errors, self._term_size)
        self._term_size = 0.0
