"""Kernel sums of new rows against fixed ones, on the same fused path as training."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, slices
from hullgap.caching import cached_property
from hullgap.kernels import Kernel
from hullgap.matrices.columns import columns_to_keep, dropped_factors, new_rows
from hullgap.matrices.merging import Merged
from hullgap.matrices.narrow import MIN_BATCH_ROWS, cells_of, is_narrow, nearness_of
from hullgap.matrices.rough_scoring import RoughSums, rough_sums_pay
from hullgap.matrices.transform import RowTransform
from hullgap.native.cells import Nearness, SpatialCells
from hullgap.native.rows import TileRows
from hullgap.native.sums import Terms, kernel_sums, kernel_values
from hullgap.native.threads import Team

_ENTRIES_AT_ONCE = 2**21
_MIN_ROWS_AT_ONCE = 64
_MIN_MERGED_VECTORS = 256  # with fewer, looking for identical ones takes longer than most predictions

# The fused path keeps a panel of totals for every output, even for one row. Beyond this many outputs they leave the
# cache, and it is faster to store the kernel values and multiply them by a sparse matrix.
MAX_FUSED_OUTPUTS = 2**11

# A batch of rows against long segments does enough work on each total to pay for more of them.
_MAX_BATCH_OUTPUTS = 2**14
_MIN_BATCH_ROWS = 16
_MIN_MEAN_SEGMENT_LENGTH = 16


class KernelSums:
    """``vectors`` come in segments of ``lengths``; line ``r`` of segment ``s`` adds to ``outputs[s, r]``.

    ``totals`` is what the coefficients of each output sum to.
    """

    def __init__(
        self,
        kernel: Kernel,
        vectors: Matrix,
        coefficients: Floats,
        lengths: Ints,
        outputs: Ints,
        totals: Floats | float = 0.0,
        may_shift: bool = True,
    ) -> None:
        self.columns = columns_to_keep(vectors, kernel)
        vectors = self.columns.narrowed(vectors)
        if (count := vectors.shape[0]) >= _MIN_MERGED_VECTORS:
            merged = Merged.of(vectors, np.arange(len(lengths)).repeat(lengths), np.ones(count), len(lengths))
            if len(merged.rows) < count:
                coefficients = merged.gather(np.arange(count), coefficients, count)
                vectors, lengths = vectors[merged.rows], merged.lengths
        self._vectors = vectors
        self.transform = RowTransform.around(kernel, vectors)
        if not may_shift:
            self.transform = replace(self.transform, constant=0.0)
        self._shift = self.transform.constant * totals
        segments = np.array([0, *accumulate(lengths.tolist())])
        self.terms = Terms(self.transform.rows(vectors), np.arange(vectors.shape[0]), coefficients, segments, outputs)

    def __call__(self, X: Matrix, team: Team, on_gpu: bool = False) -> Floats:
        """Return a row of sums for each row of ``X``."""
        factors = dropped_factors(self.columns, self.transform.kernel, X)
        compute = self._summing(team, on_gpu)
        pieces = [compute(piece) for piece in self._pieces(X)]
        sums = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        sums += self._shift
        if factors is not None:
            sums *= factors[:, None]
        return sums

    def has_rough(self, rows: int) -> bool:
        """Return whether `rough` can be had for that many rows, and pays."""
        is_plain = not self.columns.drops_any and 2 * self.terms.output_count <= MAX_FUSED_OUTPUTS
        return is_plain and rough_sums_pay(self.transform, self.terms, rows)

    def rough(self, X: Matrix, team: Team) -> tuple[Floats, Floats]:
        """Return the sums in float32, and a bound on the error of each."""
        float32_pieces = (self.transform.rows(piece, float32=True) for piece in self._pieces(X))
        results = [self._rough_sums(rows, team, self._nearness(rows, team)) for rows in float32_pieces]
        sums, bounds = map(np.concatenate, zip(*results, strict=True))
        return sums, bounds

    def _pieces(self, X: Matrix) -> Iterator[Matrix]:
        filled = X.nnz // X.shape[0] if sp.issparse(X) and self.transform.sparse else self._vectors.shape[1]
        parts = slices(X.shape[0], max(_ENTRIES_AT_ONCE // max(filled, 1), _MIN_ROWS_AT_ONCE))
        return (X[part] if len(parts) > 1 else X for part in parts)

    def _rows_of(self, X: Matrix, float32: bool = False) -> TileRows:
        return new_rows(self.columns, self.transform, X, float32)

    def _summing(self, team: Team, on_gpu: bool) -> Callable[[Matrix], Floats]:
        """Return the function from rows to their sums."""
        if on_gpu:
            return lambda X: self._on_gpu(self._rows_of(X), team)
        return lambda X: self._sums_on_cpu(X, team)

    def _sums_on_cpu(self, X: Matrix, team: Team) -> Floats:
        rows, targets = self._rows_of(X), np.arange(X.shape[0])
        if self._is_fused(len(targets)):
            nearness = self._nearness(self._rows_of(X, float32=True), team) if self._has_cells(rows) else None
            return kernel_sums(rows, targets, self.terms, team, nearness)
        values = kernel_values(rows, targets, self.terms.rows, self.terms.sources, team)
        return np.asarray((self._by_output @ values.T).T)

    def _has_cells(self, batch: TileRows) -> bool:
        return batch.count >= MIN_BATCH_ROWS and self._cells is not None

    def _nearness(self, float32_rows: TileRows, team: Team) -> Nearness | None:
        cells = self._cells if self._has_cells(float32_rows) else None
        return None if cells is None else nearness_of(self.transform, cells_of(float32_rows, team), cells, team)

    @cached_property
    def _on_gpu(self) -> Callable[[TileRows, Team], Floats]:
        from hullgap.matrices.cuda import ResidentSums

        return ResidentSums(self.terms)

    @cached_property
    def _rough_sums(self) -> RoughSums:
        return RoughSums(self.transform, self._vectors, self.terms)

    @cached_property
    def _cells(self) -> SpatialCells | None:
        if not is_narrow(self.transform, self.terms.rows):
            return None
        return cells_of(self.transform.rows(self._vectors, float32=True), Team(1))

    def _is_fused(self, rows: int) -> bool:
        """Return whether the fused path is the faster one for that many rows."""
        if self.terms.output_count <= MAX_FUSED_OUTPUTS:
            return True
        has_long_segments = len(self.terms.sources) >= _MIN_MEAN_SEGMENT_LENGTH * len(self.terms.outputs)
        return has_long_segments and rows >= _MIN_BATCH_ROWS and self.terms.output_count <= _MAX_BATCH_OUTPUTS

    @cached_property
    def _by_output(self) -> Matrix:
        return by_output(self.terms.coefficients, np.diff(self.terms.segment_starts), self.terms.outputs)


def values_against(kernel: Kernel, X: Matrix, row: Matrix, team: Team) -> Floats:
    """Return the kernel's value for each row of ``X`` with the only one of ``row``."""
    vectors, one = as_matrix(row), np.ones((1, 1))
    if not kernel._is_local:
        return kernel._values(X, vectors)[:, 0]
    # The row is its own centre, so nothing shows how far the others are. A constant would round the far ones away.
    sums = KernelSums(kernel, vectors, one, np.ones(1, np.int64), np.zeros((1, 1), np.int64), may_shift=False)
    return sums(as_matrix(X), team)[:, 0]


def by_output(coefficients: Floats, lengths: Ints, outputs: Ints) -> Matrix:
    """Return the coefficients of `KernelSums` as a sparse matrix, with a row for each output."""
    index_type = sp.get_index_dtype(maxval=max(coefficients.size, outputs.size))
    is_used = coefficients.T != 0
    rows = np.repeat(outputs.astype(index_type), lengths, axis=0)[is_used]
    starts = np.concatenate([[0], np.cumsum(is_used.sum(axis=1))]).astype(index_type)
    shape = int(outputs.max()) + 1, coefficients.shape[1]
    return sp.csc_array((coefficients.T[is_used], rows, starts), shape).tocsr()
