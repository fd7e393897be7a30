"""A kernel matrix, and a fitted model's kernel sums, computed on a GPU."""

import threading
from collections.abc import Callable
from typing import cast

import numpy as np

from hullgap import costs
from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.kernels import Kernel
from hullgap.matrices.base import Expansion
from hullgap.matrices.formula import FormulaMatrix
from hullgap.matrices.transform import RowTransform
from hullgap.native.cuda.runtime import current_gpu, working_on
from hullgap.native.cuda.tiles import DeviceRows, kernel_sums
from hullgap.native.rows import Rows
from hullgap.native.sums import Terms
from hullgap.native.threads import Team


class CudaMatrix(FormulaMatrix):
    """Its sums are computed on the GPU that was current when it was made. Blocks for the CPU's methods are not."""

    is_on_gpu = True

    def __init__(
        self, kernel: Kernel, X: Matrix, transform: RowTransform | None = None, offers_features: bool = True
    ) -> None:
        super().__init__(kernel, X, transform, offers_features)
        self.gpu = current_gpu()
        self._lock = threading.Lock()
        self._uploaded: dict[bool, DeviceRows] = {}

    def device_rows(self, float32: bool) -> DeviceRows:
        """Return the rows on the GPU, which are sent on first use."""
        with self._lock:
            if float32 not in self._uploaded:
                with working_on(self.gpu):
                    rows = DeviceRows(self.rows(float32))
                self._uploaded[float32] = rows
        return self._uploaded[float32]

    def sum_work(self, terms: int, float32: bool = False) -> float:
        return super().sum_work(terms, float32) / costs.GPU_CORES

    def _kernel_sums(self, targets: Ints, terms: Expansion, lines: Array, team: Team, float32: bool) -> Floats:
        source_rows = cast(FormulaMatrix, terms.matrix).rows(float32)
        with working_on(self.gpu):
            sources = self.device_rows(float32) if terms.matrix is self else DeviceRows(source_rows)
            return kernel_sums(self.device_rows(float32), targets, sources, Terms(source_rows, terms.rows, lines), team)


def sums_against(terms: Terms, team: Team) -> Callable[[Rows], Floats]:
    """Return a function from new rows to their sums. The terms' rows are sent once."""
    with working_on(gpu := current_gpu()):
        sources = DeviceRows(terms.rows)

    def sums(targets: Rows) -> Floats:
        with working_on(gpu):
            return kernel_sums(DeviceRows(targets), np.arange(targets.count), sources, terms, team)

    return sums
