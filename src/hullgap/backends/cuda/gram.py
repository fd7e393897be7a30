"""A kernel matrix, and a fitted model's kernel sums, computed on a GPU."""

import threading
from collections.abc import Callable

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix
from hullgap.backends.cpu.gram import KernelGram, TiledGram
from hullgap.backends.cpu.sums import Terms
from hullgap.backends.cuda.runtime import current_gpu, working_on
from hullgap.backends.cuda.tiles import DeviceRows, kernel_sums
from hullgap.backends.rows import Formula, Frame, Rows
from hullgap.backends.threads import Team
from hullgap.kernels import Kernel

_CORES = 64  # that a GPU is taken to be worth, when methods are compared


class CudaGram(KernelGram):
    """Sums are computed on the GPU that was current when it was made. Blocks for the CPU's methods are not."""

    is_on_gpu = True

    def __init__(self, kernel: Kernel, X: Matrix, frame: Frame | None = None) -> None:
        super().__init__(kernel, X, frame)
        self.gpu, self._lock = current_gpu(), threading.Lock()
        self._uploaded: dict[bool, DeviceRows] = {}

    def on_gpu(self, fast: bool) -> DeviceRows:
        with self._lock:
            if fast not in self._uploaded:
                with working_on(self.gpu):
                    rows = DeviceRows(*self.tiles(fast))
                self._uploaded[fast] = rows
        return self._uploaded[fast]

    def sum_work(self, terms: int, fast: bool = False) -> float:
        return super().sum_work(terms, fast) / _CORES

    def _kernel_sums(self, targets: Ints, sources: TiledGram, terms: Terms, team: Team, fast: bool) -> Floats:
        with working_on(self.gpu):
            theirs = self.on_gpu(fast) if sources is self else DeviceRows(*sources.tiles(fast))
            return kernel_sums(self.on_gpu(fast), targets, theirs, terms, team)


def sums_against(formula: Formula, sources: Rows, terms: Terms, team: Team) -> Callable[..., Floats]:
    """A function from new rows to their sums. The sources are sent once."""
    with working_on(gpu := current_gpu()):
        theirs = DeviceRows(formula, sources)

    def sums(targets: Rows) -> Floats:
        with working_on(gpu):
            return kernel_sums(DeviceRows(formula, targets), np.arange(len(targets.bias)), theirs, terms, team)

    return sums
