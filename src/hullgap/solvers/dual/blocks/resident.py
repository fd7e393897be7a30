"""What the CPU and GPU back ends share. Each keeps a working copy of the active variables, on which rounds run.

For the rare refreshes, that copy goes back to the `Shard`, and a new one is made.
"""

from abc import ABC, abstractmethod

import numpy as np

from hullgap.arrays import Floats
from hullgap.solvers.dual.blocks.protocol import KktSummary
from hullgap.solvers.dual.blocks.shard import Shard, drift
from hullgap.solvers.dual.optimality import Snapshot


class ResidentBackend(ABC):
    """A `Backend` for one machine. The shard is up to date only after `_check_in`."""

    def __init__(self, shard: Shard, block_size: int) -> None:
        self._shard = shard
        self._block_size = min(block_size, len(shard.dual))
        self.steps = 0
        self._sizes = shard.sizes()
        self._take_up()

    @property
    def work(self) -> float:
        return self._shard.work

    @property
    def in_float64(self) -> bool:
        return self._shard.in_float64

    def summary(self) -> KktSummary:
        return self._summary

    @abstractmethod
    def improve(self, goal: float, max_steps: int) -> KktSummary: ...

    @abstractmethod
    def shrink(self) -> KktSummary: ...

    @abstractmethod
    def restore(self) -> KktSummary: ...

    def refresh(self, clearance: float) -> tuple[KktSummary, bool]:
        self._check_in()
        shard = self._shard
        with np.errstate(invalid="ignore"):  # a side with no variable, and no limit to the clearance
            band = self._summary.highest + clearance, self._summary.lowest - clearance
        recomputed = shard.refresh(shard.support(), shard.squared_move(shard.mass()), *band)
        return self._take_up(), recomputed

    def resume(self) -> KktSummary:
        self._check_in()
        self._shard.resume()
        self._sizes = self._shard.sizes()
        return self._take_up()

    def refresh_work(self) -> float:
        self._check_in()
        return len(self._shard.dual) * self._shard.matrix.sum_work(int(np.count_nonzero(self._shard.dual)))

    def snapshot(self) -> Snapshot:
        self._check_in()
        return self._shard.snapshot()

    @abstractmethod
    def _check_out(self) -> None:
        """Make the working copy of the shard's active variables."""

    @abstractmethod
    def _extremes(self) -> tuple[Floats, Floats, int]:
        """Return the ``highest``, ``lowest`` and ``unsettled`` of a `KktSummary`, from the working copy."""

    @abstractmethod
    def _hand_back(self) -> None:
        """Copy the variables and gradient to the shard, and add the new float32 terms to its error bounds."""

    @property
    def _active_count(self) -> int:
        return len(self._shard.active)

    def _take_up(self) -> KktSummary:
        self._check_out()
        self._is_checked_in = True
        return self._summarise()

    def _check_in(self) -> None:
        if not self._is_checked_in:
            self._hand_back()
        self._is_checked_in = True

    def _summarise(self) -> KktSummary:
        shard = self._shard
        highest, lowest, unsettled_count = self._extremes()
        error = drift(self._sizes, shard.in_float64, shard.matrix.noise, shard.matrix.float32_noise)
        self._summary: KktSummary = KktSummary(highest, lowest, self._active_count, unsettled_count, error)
        return self._summary
