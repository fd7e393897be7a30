"""The block solver's back end for one GPU.

The active rows' gradient lives on the GPU, and a round brings back only the block's new weights and
the next violators. For the rare shrinks, restores and refreshes it goes back to the host's `Shard`.
"""

from typing import NamedTuple

import cupy as cp
import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.backends.cpu.gram import Expansion
from hullgap.backends.cpu.selection import carried_over
from hullgap.backends.cpu.shard import Shard, drift
from hullgap.backends.cpu.smo import block_rule, least_curvature
from hullgap.backends.cuda.gram import CudaGram
from hullgap.backends.cuda.runtime import THREADS, DeviceArray, function, working_on
from hullgap.backends.protocol import Snapshot, Survey, Variables
from hullgap.backends.threads import Team

_MOST_BUCKETS = 4096  # so many that few of the worst violators hide behind a worse one
_STEP_WORK, _ROUND_WORK = 2e3, 3e5


class _State(NamedTuple):
    """Of the active rows, in the order that the kernels take them."""

    gradient: DeviceArray
    weights: DeviceArray
    lower: DeviceArray
    upper: DeviceArray
    groups: DeviceArray


class CudaBackend:
    def __init__(
        self, gram: CudaGram, variables: Variables, groups: int, weights: Floats, exact: bool, size: int, team: Team
    ) -> None:
        self._gram, self._shard = gram, Shard(gram, variables, groups, weights, exact, team)
        self._shard.subtract(self._shard.support())
        self._block_size, self.steps = size, 0
        self._carried: Ints = np.zeros(0, np.int64)  # free rows of the last block, as places among the active
        self._band = np.full(2 * groups, np.inf)
        self._upload()

    @property
    def work(self) -> float:
        return self._shard.work

    @property
    def exact(self) -> bool:
        return self._shard.exact

    def survey(self) -> Survey:
        shard, sides = self._shard, len(self._band)
        blocks = min(max(-(-len(shard.active) // THREADS), 1), _MOST_BUCKETS // THREADS)
        most, grid = min(self._block_size, blocks * THREADS), ((blocks, sides), (THREADS,))
        with working_on(self._gram.gpu):
            nominees, out = cp.empty((3, sides, blocks * THREADS), np.float64), cp.empty((sides, most + 2), np.float64)
            count = np.int64(len(shard.active))
            function("rounds.cu", "nominate")(*grid, (count, *self._state, cp.asarray(self._band), nominees))
            function("rounds.cu", "rank_nominees")(*grid, (nominees, np.int32(most), out))
            found = out.get()
        self._ranked, self._band = found[:, :most].astype(np.int64), found[:, most].copy()
        error = drift(self._sizes, shard.exact, self._gram.noise, self._gram.fast_noise)
        return Survey(self._band[::2], -self._band[1::2], len(shard.active), int(found[:, -1].sum()), error)

    def improve(self, goal: float, max_steps: int) -> Survey:
        shard, block = self._shard, self._next_block()
        rule = block_rule(goal, max_steps, len(block) == len(shard.active))
        with working_on(self._gram.gpu):
            chosen, out = cp.asarray(block), cp.empty(len(block) + 1, np.float64)
            rows = self._rows[chosen]
            problem = self._gram.on_gpu(not shard.exact).values(rows, rows), chosen, np.int32(len(block)), *self._state
            limits = np.float64(rule.tolerance), np.float64(rule.fraction), np.int32(rule.max_steps)
            arguments = *problem, np.int32(shard.groups), *limits, np.float64(least_curvature(self._gram)), out
            function("rounds.cu", "optimise")((1,), (THREADS,), arguments)
            found = out.get()
            places, weights, steps = shard.active[block], found[:-1], int(found[-1])
            self._subtract(shard.expansion(places, weights - shard.weights[places]))
        before = shard.sizes(places)
        shard.assign(places, weights)
        self._sizes += shard.sizes(places) - before
        self.steps += steps
        shard.work += steps * _STEP_WORK + _ROUND_WORK
        self._carried = block[carried_over(shard.variables.take(places), weights, self._block_size, self.steps)]
        return self.survey()

    def shrink(self) -> Survey:
        self._download()
        self._shard.shrink(self._shard.unsettled(self._band[::2], -self._band[1::2]))
        self._upload()
        return self.survey()

    def restore(self) -> Survey:
        self._download()
        self._shard.restore(self._shard.change_since_shrink())
        self._upload()
        return self.survey()

    def refresh(self, clearance: float) -> tuple[Survey, bool]:
        self._download()
        shard, band = self._shard, self._band + clearance
        recomputed = shard.refresh(shard.support(), shard.squared_move(shard.mass()), band[::2], -band[1::2])
        self._upload()
        return self.survey(), recomputed

    def resume(self) -> Survey:
        self._download()
        self._shard.resume()
        self._upload()
        return self.survey()

    def refresh_work(self) -> float:
        return self._shard.refresh_work(int(np.count_nonzero(self._shard.weights)))

    def snapshot(self) -> Snapshot:
        self._download()
        return self._shard.snapshot()

    def _next_block(self) -> Ints:
        if len(self._shard.active) <= self._block_size:
            return np.arange(len(self._shard.active))
        share = (self._block_size - len(self._carried)) // len(self._ranked)
        fresh = [side[(side >= 0) & ~np.isin(side, self._carried)][:share] for side in self._ranked]
        return np.unique(np.concatenate([self._carried, *fresh]))

    def _subtract(self, change: Expansion) -> None:
        shard, fast = self._shard, not self._shard.exact
        if not len(change.rows):
            return
        lines, size = self._gram.fast_lines(change) if fast else (change.coefficients[None], 0.0)
        rows = self._gram.on_gpu(fast)
        sums = rows.sums(self._rows, rows, change.rows, lines, shard.team)
        cp.subtract(self._state.gradient, sums[0], out=self._state.gradient)
        if not fast:
            shard.note_change(change)
        else:
            self._term_sizes += sums[1] if len(lines) > 1 else size
            self._has_rounded = True
        shard.work += len(shard.active) * self._gram.sum_work(len(change.rows), fast)

    def _upload(self) -> None:
        shard = self._shard
        active = shard.variables.take(shard.active)
        with working_on(self._gram.gpu):
            arrays = (
                shard.gradient[shard.active],
                shard.weights[shard.active],
                active.lower,
                active.upper,
                active.groups,
            )
            self._state, self._rows = _State(*map(cp.asarray, arrays)), cp.asarray(active.rows)
            self._term_sizes = cp.zeros(len(shard.active), np.float64)  # what bounds the float32 errors
        self._sizes, self._carried, self._has_rounded = shard.sizes(), self._carried[:0], False

    def _download(self) -> None:
        shard = self._shard
        with working_on(self._gram.gpu):
            shard.gradient[shard.active] = self._state.gradient.get()
            if self._has_rounded:
                rows = shard.variables.rows[shard.active]
                shard.error[shard.active] += self._gram.fast_bounds(rows, self._term_sizes.get(), self._gram)
                self._term_sizes, self._has_rounded = cp.zeros(len(rows), np.float64), False
