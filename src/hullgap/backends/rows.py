"""Rows made ready for kernel tiles: centred, scaled, and dense or sparse as their density suggests."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import (
    Array,
    Floats,
    Ints,
    Mask,
    Matrix,
    as_matrix,
    dense,
    entries,
    entry_rows,
    read_only,
    slices,
    squared_lengths,
    translated,
)
from hullgap.backends.typical import median_row, spread_sample, typical_size
from hullgap.errors import InputError
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.recipe import Measure, Profile, Recipe

SAMPLE_ROWS = 2048  # rows from which the centre and the spread are estimated

FAR = 500.0
"""A row is *far* if its kernel value with the centre is below ``2 ** -FAR``.

A distance that is computed from an inner product is off in proportion to the two rows' lengths. If only one of
them is far, the kernel value is zero either way. So only pairs of far rows need their coordinates' differences.
"""

_FEW_COLUMNS = 4  # differences cost no more than inner products
_MANY_FAR = 1 / 16  # share of far rows at which differences for all pairs are cheaper than mending theirs
_FLAT = 0.1  # typical squared length below which a Gaussian kernel is nearly constant
_HARMLESS_BIAS = 4.0  # up to which inner products lose no more than the exponential does
_LARGEST_VALUE = 1e290  # of a kernel, so that sums of its values stay finite
_SMALL = 30_000  # entries of a matrix too small to gain from sparsity
_DENSE_LIMIT = 2e7  # entries to which a sparse matrix may be filled out for the sake of accuracy

_NO_COLUMNS, _NO_STARTS = read_only(np.zeros(0, np.uint32)), np.zeros(0, np.int64)


class FarRows(NamedTuple):
    """The far rows as they were given, in CSR form with the other rows empty. With no far row, ``starts`` is empty."""

    values: Floats
    columns: Array
    starts: Ints
    scale: float  # of coordinate differences


_NO_FAR_ROWS = FarRows(np.zeros(0), np.zeros(0, np.uint32), _NO_STARTS, 1.0)


class Rows(NamedTuple):
    """Rows in one precision: dense if ``starts`` is empty, otherwise CSR.

    For a table of kernel values, ``columns`` gives each row's place in it.
    """

    values: Array
    columns: Array
    starts: Ints
    width: int
    bias: Array  # each row's share of the constant that is added to an inner product
    far: FarRows = _NO_FAR_ROWS

    @property
    def value_work(self) -> float:
        """The work of one kernel value, in the unit of `protocol`."""
        terms = 1.5 * len(self.values) / max(len(self.bias), 1) if len(self.starts) else self.width
        return (12 + terms) / 40 * (2.4 if self.values.itemsize == 8 else 1.0) if len(self.bias) else 3.0


class Formula(NamedTuple):
    measure: int
    profile: int
    scale: float  # of coordinate differences
    parameters: Floats
    by_column: bool | None = None  # None changes the type, which keeps the rarer measures from being compiled


TABLE_FORMULA = Formula(int(Measure.TABLE), int(Profile.IDENTITY), 1.0, np.zeros(0))


def plain_rows(X: Matrix, bias: Array | None = None) -> Rows:
    values = read_only(np.ascontiguousarray(entries(X)))
    bias = np.zeros(X.shape[0], values.dtype) if bias is None else bias.astype(values.dtype, copy=False)
    if not sp.issparse(X):
        return Rows(values, _NO_COLUMNS, _NO_STARTS, X.shape[1], bias)
    columns = np.ascontiguousarray(X.indices, dtype=np.int32).view(np.uint32)
    return Rows(values, read_only(columns), X.indptr.astype(np.int64), X.shape[1], bias)


def table_rows(table: Floats, places: Ints) -> Rows:
    columns = read_only(places.astype(np.uint32))
    return Rows(read_only(table.reshape(-1)), columns, _NO_STARTS, table.shape[1], np.zeros(0))


@dataclass(frozen=True)
class Frame:
    """How rows are prepared. Rows prepared in one frame can meet in a tile.

    A frame may change the kernel in ways that weights summing to zero cannot see: it centres the
    linear kernel, and takes ``constant`` off a Gaussian that is nearly flat.
    """

    kernel: Kernel
    recipe: Recipe
    measure: Measure
    sparse: bool
    centre: Floats | None = None
    constant: float = 0.0
    spread: float = 0.0  # typical squared length of the centred, scaled rows

    @classmethod
    def around(cls, kernel: Kernel, X: Matrix, count: int | None = None) -> "Frame":
        """``X`` may be a sample of ``count`` rows."""
        recipe = kernel._recipe()
        sample = kernel._embedded(spread_sample(X, SAMPLE_ROWS))
        size = (count or X.shape[0]) * sample.shape[1]
        has_dots = recipe.measure in (Measure.DOT, Measure.SQUARED_DISTANCE)
        may_be_sparse = has_dots or (recipe.measure == Measure.ABSOLUTE_DISTANCE and sp.issparse(X))
        sparse = may_be_sparse and size > _SMALL and _is_mostly_zeros(sample)
        if recipe.measure == Measure.DIRICHLET or (recipe.measure == Measure.DOT and kernel != Linear()):
            return cls(kernel, recipe, recipe.measure, sparse)
        sample = as_matrix(sp.csr_array(sample) if sparse else dense(sample))
        centre = median_row(sample)
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = squared_lengths(translated(sample, centre) * recipe.scale)
            spread = typical_size(lengths)
        if recipe.measure != Measure.SQUARED_DISTANCE:
            return cls(kernel, recipe, recipe.measure, sparse, centre if centre.any() else None, 0.0, spread)
        many_are_far = np.mean(~(lengths <= 2 * FAR)) > _MANY_FAR
        may_be_dense = not sp.issparse(X) or size < _DENSE_LIMIT
        if (many_are_far and may_be_dense) or sample.shape[1] <= _FEW_COLUMNS:
            measure, sparse = Measure.SQUARED_DISTANCE, False
        else:
            measure = Measure.DOT
        return cls(kernel, recipe, measure, sparse, centre if centre.any() else None, float(spread < _FLAT), spread)

    def formula(self, fast: bool) -> Formula:
        parameters = (self.constant,) if self.recipe.profile == Profile.EXP2 else self.recipe.parameters
        scale = 1.0 if fast else self.recipe.scale
        by_column = self.measure not in (Measure.DOT, Measure.SQUARED_DISTANCE) or None
        return Formula(int(self.measure), int(self.recipe.profile), scale, np.array(parameters, np.float64), by_column)

    def rows(self, X: Matrix, fast: bool) -> Rows:
        """In float32 if ``fast``. Differences in float64 use the rows as they are, and so lose nothing."""
        X = self.kernel._embedded(X)
        if not (self.sparse or fast or self.measure == Measure.DOT):
            return plain_rows(dense(X))
        dtype = np.float32 if fast else np.float64
        with np.errstate(over="ignore", invalid="ignore"):
            if self.sparse and sp.issparse(X):
                moved = self._moved(X)
                lengths = self._lengths(moved)
                moved.data = moved.data.astype(dtype, copy=False)
            else:
                moved, lengths, pieces = np.empty(0 if self.sparse else X.shape, dtype), np.empty(X.shape[0]), []
                for part in slices(X.shape[0], 2**16 // X.shape[1]):
                    block = self._moved(dense(X[part]))
                    lengths[part] = self._lengths(block)
                    if self.sparse:
                        pieces.append(_non_zeros(block, dtype))
                    else:
                        moved[part] = block
                if self.sparse:
                    values, columns, counts = map(np.concatenate, zip(*pieces, strict=True))
                    moved = sp.csr_array((values, columns, np.r_[0, np.cumsum(counts)]), X.shape)
            if self.recipe.profile != Profile.EXP2:
                return plain_rows(moved, np.full(len(lengths), self.recipe.offset / 2))
            rows = plain_rows(moved, -lengths)
        is_far = ~(rows.bias >= -FAR)
        if self.uses_lengths and is_far.any():
            return rows._replace(far=_far_rows(X, is_far, self.recipe.scale))
        return rows

    @property
    def offset(self) -> float:
        """How far the origin of a linear model lies from the centre. Other models score rows in the frame."""
        if self.centre is None or self.kernel != Linear():
            return 0.0
        return math.hypot(*self.centre[self.centre != 0])

    @property
    def uses_lengths(self) -> bool:
        """Whether a distance is computed from the two rows' lengths and the entries that they share."""
        return self.recipe.profile == Profile.EXP2 and (self.sparse or self.measure == Measure.DOT)

    def _lengths(self, moved: Matrix) -> Floats:
        """Return each row's distance from the centre, as the exponent of its kernel value measures it."""
        if self.recipe.measure != Measure.ABSOLUTE_DISTANCE:
            return squared_lengths(moved) / 2
        if sp.issparse(moved):
            return np.asarray(np.bincount(entry_rows(moved), np.abs(moved.data), moved.shape[0]), np.float64)
        return np.asarray(np.abs(moved).sum(axis=1))

    def diagonal(self, X: Matrix, rows: Callable[[], Rows]) -> tuple[Floats, Floats]:
        """Return each row's kernel value with itself, and its *scale*.

        A kernel value is computed to within about one rounding of the product of its two rows' scales.
        """
        if self.kernel == Linear():
            diagonal = sizes = squared_lengths(as_rows_matrix(rows()))
        else:
            diagonal, sizes = self.kernel._diagonal(X) - self.constant, self.kernel._sizes(X)
        if not sizes.max(initial=0.0) < _LARGEST_VALUE:
            raise InputError(
                f"The values of {self.kernel!r} overflow on these rows. Scale the columns, for instance with "
                "StandardScaler, or choose smaller kernel parameters."
            )
        if self.uses_lengths:
            lengths = np.fmin(-rows().bias, FAR)
        elif self.constant:
            with np.errstate(over="ignore", invalid="ignore"):
                lengths = np.fmin(self._lengths(self._moved(dense(self.kernel._embedded(X)))), FAR)
        else:
            return diagonal, np.sqrt(sizes)
        if self.constant:  # 1 - k is at most the squared distance, which is at most twice that from the centre
            sizes = sizes * min(1.0, 4 * lengths.max(initial=0.0))
        if self.uses_lengths:
            sizes = sizes * np.maximum(1.0, lengths / _HARMLESS_BIAS)
        return diagonal, np.sqrt(sizes)

    @property
    def float32_loss(self) -> float:
        """How many roundings a typical row's kernel values lose when its coordinates are rounded."""
        return 1.0 if self.measure == Measure.DOT else max(1.0, math.sqrt(self.spread) / 4)

    def centred(self, X: Matrix) -> Matrix:
        return X if self.centre is None else translated(X, self.centre)

    def _moved(self, X: Matrix) -> Matrix:
        if self.centre is None:
            return X * self.recipe.scale
        moved = translated(X, self.centre)
        moved *= self.recipe.scale
        return moved


def as_rows_matrix(rows: Rows) -> Matrix:
    """The prepared rows as a matrix that shares their memory."""
    shape = (len(rows.bias), rows.width)
    if len(rows.starts):
        starts = rows.starts.astype(np.int32) if len(rows.values) < 2**31 else rows.starts
        return sp.csr_array((rows.values, rows.columns.view(np.int32), starts), shape=shape)
    return rows.values.reshape(shape)


def _far_rows(X: Matrix, is_far: Mask, scale: float) -> FarRows:
    chosen = sp.csr_array(X[is_far])
    counts = np.zeros(len(is_far) + 1, np.int64)
    counts[1:][is_far] = np.diff(chosen.indptr)
    return FarRows(chosen.data, chosen.indices.astype(np.uint32), np.cumsum(counts), scale)


def _non_zeros(block: Floats, dtype: type) -> tuple[Array, Array, Ints]:
    """Their values and columns, and how many each row has. SciPy's own conversion takes several times as long."""
    places = np.flatnonzero(block != 0).astype(np.int32)
    rows, columns = np.divmod(places, np.int32(block.shape[1]))
    return block.take(places).astype(dtype, copy=False), columns, np.bincount(rows, minlength=len(block))


def _is_mostly_zeros(X: Matrix) -> bool:
    density = np.count_nonzero(entries(X)) / (X.shape[0] * X.shape[1])
    return bool(X.shape[1] > 16 and density < (0.4 if X.shape[1] <= 256 else 0.25))
