"""The block solver's back end for one GPU.

Between two refreshes the variables and their gradient live there. A round brings back one small summary, and a shrink
or a restore a few counts.
"""

from typing import Any, cast

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats
from hullgap.matrices.cuda import CudaMatrix
from hullgap.native.cuda.rounds import Choice, DeviceRounds, Extra
from hullgap.native.cuda.runtime import working_on
from hullgap.solvers.dual.blocks.protocol import KktSummary
from hullgap.solvers.dual.blocks.resident import ResidentBackend
from hullgap.solvers.dual.blocks.selection import (
    CONTRAST,
    NEIGHBOUR_SHARE,
    ROUNDS_BETWEEN_SEARCHES,
    block_rule,
    next_depth,
)
from hullgap.solvers.dual.blocks.shard import Shard


class CudaBackend(ResidentBackend):
    """It shrinks on the GPU without telling the shard, whose active variables stay those of the last refresh."""

    _rounds: DeviceRounds
    _device_summary: Any

    def __init__(self, shard: Shard, block_size: int) -> None:
        self._matrix = cast(CudaMatrix, shard.matrix)
        self._rounds_until_search = 0  # for neighbours
        self._depth = 0.0  # how deep among the violators the next block samples; see `next_depth`
        super().__init__(shard, block_size)

    def improve(self, goal: float, max_steps: int) -> KktSummary:
        shard, is_crowded = self._shard, self._device_summary["free"] > self._block_size
        rule = block_rule(goal, max_steps, self._active_count <= self._block_size, is_crowded)
        self._rounds_until_search -= 1
        extra = Extra.SAMPLE if self._depth else Extra.NONE
        if is_crowded and self._matrix.is_local and self._rounds_until_search < 0:
            extra = Extra.NEIGHBOURS
        with working_on(self._matrix.gpu):
            choice = Choice(extra, NEIGHBOUR_SHARE, self._depth, CONTRAST)
            summary = self._device_summary = self._rounds.run(
                self._block_size, choice, rule, self._matrix.least_curvature
            )
        if extra == Extra.NEIGHBOURS and not summary["has_neighbours"]:
            self._rounds_until_search = ROUNDS_BETWEEN_SEARCHES
        self._depth = next_depth(self._depth, summary["changed"] / max(summary["size"], 1))
        self.steps += int(summary["steps"])
        self._sizes += summary["mass_gained"], summary["move_gained"]
        shard.work += summary["steps"] * costs.GPU_STEP_WORK + costs.GPU_ROUND_WORK
        self._note_sum(self._rounds.row_count, int(summary["changed"]), summary["change_mass"])
        return self._summarise()

    def shrink(self) -> KktSummary:
        with working_on(self._matrix.gpu):
            self._rounds.shrink()
            self._device_summary = self._rounds.summarise()
        return self._summarise()

    def restore(self) -> KktSummary:
        with working_on(self._matrix.gpu):
            self._note_sum(*self._rounds.restore(self._shard.team))
            self._device_summary = self._rounds.summarise()
        return self._summarise()

    def refresh(self, clearance: float) -> tuple[KktSummary, bool]:
        if self._rounds.is_shrunk:  # shrunk variables have missed updates, which no error bound covers
            self._shard.error[:] = np.inf
        return super().refresh(clearance)

    @property
    def _active_count(self) -> int:
        return self._rounds.active_count

    def _note_sum(self, rows: int, terms: int, mass: float) -> None:
        """Account for the work and the rounding of a kernel sum that was added to the gradient."""
        shard = self._shard
        shard.work += rows * self._matrix.sum_work(terms, not shard.in_float64)
        if shard.in_float64:
            shard.note_change(mass)
        self._is_checked_in = False

    def _check_out(self) -> None:
        shard, float32 = self._shard, not self._shard.in_float64
        variables = shard.variables.take(shard.active)
        start = shard.dual[shard.active], shard.gradient[shard.active], shard.anchor[shard.active]
        errors = self._matrix.error_factors() if float32 else None
        rows, scales = self._matrix.device_rows(float32), self._matrix.scales[variables.rows]
        with working_on(self._matrix.gpu):
            self._rounds = DeviceRounds(rows, variables, shard.group_count, start, scales, errors)
            self._device_summary = self._rounds.summarise()

    def _extremes(self) -> tuple[Floats, Floats, int]:
        extremes = self._device_summary["extremes"][: 2 * self._shard.group_count]
        return extremes[::2], -extremes[1::2], int(self._device_summary["unsettled"])

    def _hand_back(self) -> None:
        shard = self._shard
        with working_on(self._matrix.gpu):
            shard.dual[shard.active], shard.gradient[shard.active], term_sizes = self._rounds.fetch()
        if not shard.in_float64:
            shard.error[shard.active] += self._matrix.error_bounds(shard.variables.rows[shard.active], term_sizes)
