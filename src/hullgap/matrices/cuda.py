"""A kernel matrix, and a fitted model's kernel sums, computed on a GPU."""

import threading
from typing import cast

import numpy as np

from hullgap import costs
from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.errors import GpuFull, warn_of_falling_back
from hullgap.kernels import Kernel
from hullgap.matrices.base import Expansion
from hullgap.matrices.formula import FormulaMatrix
from hullgap.matrices.transform import RowTransform
from hullgap.native.cuda.runtime import current_gpu, working_on
from hullgap.native.cuda.tiles import DeviceRows, DeviceTerms
from hullgap.native.rows import TileRows
from hullgap.native.sums import Terms
from hullgap.native.threads import Team


class CudaMatrix(FormulaMatrix):
    """Its sums are computed on the GPU that was current when it was made. Blocks for the CPU's methods are not."""

    is_on_gpu = True

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        transform: RowTransform | None = None,
        offers_features: bool = True,
        device: str = "cuda",
    ) -> None:
        super().__init__(kernel, X, transform, offers_features)
        self._may_leave = device != "cuda"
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

    def leave_gpu(self, error: GpuFull) -> None:
        if not self._may_leave:
            raise error
        if self.is_on_gpu:
            warn_of_falling_back(error)
        self.is_on_gpu, self._uploaded = False, {}

    def sum_work(self, terms: int, float32: bool = False) -> float:
        return super().sum_work(terms, float32) / (costs.GPU_CORES if self.is_on_gpu else 1)

    def _kernel_sums(self, targets: Ints, terms: Expansion, lines: Array, team: Team, float32: bool) -> Floats:
        if self.is_on_gpu:
            source_rows = cast(FormulaMatrix, terms.matrix).rows(float32)
            try:
                with working_on(self.gpu):
                    sources = self.device_rows(float32) if terms.matrix is self else DeviceRows(source_rows)
                    sent = DeviceTerms(sources, Terms(source_rows, terms.rows, lines))
                    return sent.sums(self.device_rows(float32), targets, team)
            except GpuFull as error:
                self.leave_gpu(error)
        return super()._kernel_sums(targets, terms, lines, team, float32)


class ResidentSums:
    """Terms that stay on each GPU that has used them, so that a prediction sends only its own rows."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._sent: dict[int, DeviceTerms] = {}

    def __call__(self, targets: TileRows, team: Team) -> Floats:
        if (gpu := current_gpu()) not in self._sent:
            with working_on(gpu):
                sent = DeviceTerms(DeviceRows(self._terms.rows), self._terms)
            self._sent[gpu] = sent
        with working_on(gpu):
            return self._sent[gpu].sums(DeviceRows(targets), np.arange(targets.count), team)
