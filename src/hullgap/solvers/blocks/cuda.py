"""The block solver's back end for one GPU.

The active variables' gradient lives on the GPU, and a round brings back only the block's new values and the next
violators.
"""

from typing import NamedTuple, cast

import cupy as cp
import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.matrices.base import Expansion
from hullgap.matrices.cuda import CudaMatrix
from hullgap.native.cuda.runtime import THREADS, DeviceArray, function, working_on
from hullgap.solvers.blocks.protocol import Survey
from hullgap.solvers.blocks.resident import ResidentBackend
from hullgap.solvers.blocks.selection import block_rule
from hullgap.solvers.blocks.shard import Shard

_MOST_BUCKETS = 4096  # so many that few of the worst violators hide behind a worse one


class _State(NamedTuple):
    """Of the active variables, in the order that the kernels take them."""

    gradient: DeviceArray
    dual: DeviceArray
    lower: DeviceArray
    upper: DeviceArray
    groups: DeviceArray


class CudaBackend(ResidentBackend):
    def __init__(self, shard: Shard, block_size: int) -> None:
        self._matrix = cast(CudaMatrix, shard.matrix)
        self._band = np.full(2 * shard.group_count, np.inf)  # each group's highest riser, and minus its lowest faller
        super().__init__(shard, block_size)

    def improve(self, goal: float, max_steps: int) -> Survey:
        shard, block = self._shard, self._next_block()
        rule = block_rule(goal, max_steps, len(block) == len(shard.active))
        with working_on(self._matrix.gpu):
            chosen = cp.asarray(block)
            rows = self._rows[chosen]
            values = self._matrix.device_rows(not shard.in_float64).values(rows, rows)
            problem = values, chosen, np.int32(len(block)), *self._state, np.int32(shard.group_count)
            limits = np.float64(rule.tolerance), np.float64(rule.fraction), np.int32(rule.max_steps)
            out = cp.empty(len(block) + 1, np.float64)
            arguments = *problem, *limits, np.float64(self._matrix.least_curvature), out
            function("rounds.cu", "optimise")((1,), (THREADS,), arguments)
            found = out.get()
            dual, steps = found[:-1], int(found[-1])
            places = shard.active[block]
            self._subtract(shard.expansion(places, dual - shard.dual[places]))
        self._record_block(block, dual, steps)
        shard.work += steps * costs.GPU_STEP_WORK + costs.GPU_ROUND_WORK
        return self._resurvey()

    def _next_block(self) -> Ints:
        if len(self._shard.active) <= self._block_size:
            return np.arange(len(self._shard.active))
        share = (self._block_size - len(self._carried)) // len(self._ranked)
        fresh = [side[(side >= 0) & ~np.isin(side, self._carried)][:share] for side in self._ranked]
        return np.unique(np.concatenate([self._carried, *fresh]))

    def _subtract(self, change: Expansion) -> None:
        if not len(change.rows):
            return
        shard, float32 = self._shard, not self._shard.in_float64
        lines = [change.coefficients]
        if float32:
            factors, is_relative = self._matrix.error_factors()
            sizes = np.abs(change.coefficients) * factors[change.rows]
            lines += [sizes] if is_relative else []
        rows = self._matrix.device_rows(float32)
        sums = rows.sums(self._rows, rows, change.rows, np.array(lines), shard.team)
        cp.subtract(self._state.gradient, sums[0], out=self._state.gradient)
        if float32:
            self._term_sizes += sums[1] if is_relative else float(sizes.sum())
        shard.work += len(shard.active) * self._matrix.sum_work(len(change.rows), float32)

    def _check_out(self) -> None:
        shard = self._shard
        active = shard.variables.take(shard.active)
        arrays = shard.gradient[shard.active], shard.dual[shard.active], active.lower, active.upper, active.groups
        with working_on(self._matrix.gpu):
            self._state = _State(*map(cp.asarray, arrays))
            self._rows = cp.asarray(active.rows)
            self._term_sizes = cp.zeros(len(shard.active), np.float64)

    def _extremes(self) -> tuple[Floats, Floats, int]:
        """Also rank the worst violators of each side, for the next block."""
        count, sides = len(self._shard.active), len(self._band)
        blocks = min(max(-(-count // THREADS), 1), _MOST_BUCKETS // THREADS)
        most = min(self._block_size, blocks * THREADS)
        grid = (blocks, sides), (THREADS,)
        with working_on(self._matrix.gpu):
            nominees = cp.empty((3, sides, blocks * THREADS), np.float64)
            out = cp.empty((sides, most + 2), np.float64)
            function("rounds.cu", "nominate")(*grid, (np.int64(count), *self._state, cp.asarray(self._band), nominees))
            function("rounds.cu", "rank_nominees")(*grid, (nominees, np.int32(most), out))
            found = out.get()
        self._ranked = found[:, :most].astype(np.int64)
        self._band = found[:, most].copy()
        return self._band[::2], -self._band[1::2], int(found[:, -1].sum())

    def _hand_back(self) -> Floats | None:
        shard = self._shard
        with working_on(self._matrix.gpu):
            shard.gradient[shard.active] = self._state.gradient.get()
            if shard.in_float64:
                return None
            term_sizes: Floats = self._term_sizes.get()
            self._term_sizes = cp.zeros(len(shard.active), np.float64)
        return term_sizes
