"""Kernel sums of new rows against fixed ones, on the same fused path as training."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, slices
from hullgap.backends.cpu.sums import Terms, kernel_sums
from hullgap.backends.merging import Merged
from hullgap.backends.rows import Formula, Frame, Rows
from hullgap.backends.threads import Team
from hullgap.caching import cached_property
from hullgap.kernels import Kernel

_ENTRIES_AT_ONCE = 2**21


class KernelSums:
    """``vectors`` come in segments of ``lengths``; line ``r`` of segment ``s`` adds to ``outputs[s, r]``.

    The coefficients of each output must sum to zero.
    """

    def __init__(self, kernel: Kernel, vectors: Matrix, coefficients: Floats, lengths: Ints, outputs: Ints) -> None:
        count = vectors.shape[0]
        merged = Merged.of(vectors, np.repeat(np.arange(len(lengths)), lengths), np.ones(count), len(lengths))
        if len(merged.rows) < count:
            coefficients = merged.gather(np.arange(count), coefficients, count)
            vectors, lengths = vectors[merged.rows], merged.lengths
        self.frame, self.vectors = Frame.around(kernel, vectors), vectors
        segments = np.concatenate([[0], np.cumsum(lengths)])
        self.terms = Terms(np.arange(vectors.shape[0]), np.ascontiguousarray(coefficients), segments, outputs)

    def __call__(self, X: Matrix, team: Team, on_gpu: bool = False) -> Floats:
        formula, sources = self._exact

        def sums_of(targets: Rows) -> Floats:
            return kernel_sums(formula, targets, np.arange(len(targets.bias)), sources, self.terms, team)

        if on_gpu:
            from hullgap.backends.cuda.gram import sums_against

            compute = sums_against(formula, sources, self.terms, team)
        else:
            compute = sums_of
        filled = X.nnz // X.shape[0] if sp.issparse(X) and self.frame.sparse else X.shape[1]
        parts = slices(X.shape[0], max(_ENTRIES_AT_ONCE // max(filled, 1), 64))
        sums = [compute(self.frame.rows(X[part] if len(parts) > 1 else X, False)) for part in parts]
        return sums[0] if len(sums) == 1 else np.concatenate(sums)

    @cached_property
    def _exact(self) -> tuple[Formula, Rows]:
        return self.frame.formula(False), self.frame.rows(self.vectors, False)
