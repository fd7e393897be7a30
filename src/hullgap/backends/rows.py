"""Rows made ready for kernel tiles: centred, scaled, and dense or sparse as their density suggests."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import (
    EPSILON,
    Array,
    Floats,
    Ints,
    Matrix,
    as_matrix,
    centre_of,
    dense,
    entries,
    read_only,
    slices,
    squared_lengths,
    translated,
)
from hullgap.errors import InputError
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.recipe import Measure, Profile, Recipe

FLOAT32_ERROR = 3e-7  # measured error of a float32 kernel sum, per unit length of its coefficients

SAMPLE_ROWS = 2048  # rows from which the centre and the spread are estimated
_FEW_COLUMNS = 4  # differences cost no more than inner products
_WIDE_SPREAD = 1e3  # squared length, in units of the kernel's reach, at which inner products lose too much
_SMALL = 30_000  # entries of a matrix too small to gain from sparsity
_DENSE_LIMIT = 2e7  # entries to which a sparse matrix may be filled out for the sake of accuracy

_NO_COLUMNS, _NO_STARTS = read_only(np.zeros(0, np.uint32)), np.zeros(0, np.int64)


class Rows(NamedTuple):
    """Rows in one precision: dense if ``starts`` is empty, otherwise CSR.

    For a table of kernel values, ``columns`` gives each row's place in it.
    """

    values: Array
    columns: Array
    starts: Ints
    width: int
    bias: Array  # each row's share of the constant that is added to an inner product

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
    spread: float = 0.0  # mean squared length of the centred, scaled rows

    @classmethod
    def around(cls, kernel: Kernel, X: Matrix, count: int | None = None) -> "Frame":
        """``X`` may be a sample of ``count`` rows."""
        recipe = kernel._recipe()
        sample = kernel._embedded(X[:: -(-X.shape[0] // SAMPLE_ROWS)] if X.shape[0] > SAMPLE_ROWS else X)
        size = (count or X.shape[0]) * sample.shape[1]
        has_dots = recipe.measure in (Measure.DOT, Measure.SQUARED_DISTANCE)
        sparse = has_dots and size > _SMALL and _is_mostly_zeros(sample)
        if recipe.measure == Measure.DIRICHLET or (recipe.measure == Measure.DOT and kernel != Linear()):
            return cls(kernel, recipe, recipe.measure, sparse)
        sample = as_matrix(sp.csr_array(sample) if sparse else dense(sample))
        centre = centre_of(sample)
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = squared_lengths(translated(sample, centre) * recipe.scale)
            spread = float(lengths.mean())
        if recipe.measure != Measure.SQUARED_DISTANCE:
            return cls(kernel, recipe, recipe.measure, sparse, centre if centre.any() else None, 0.0, spread)
        too_wide = not lengths.max() < _WIDE_SPREAD and (not sp.issparse(X) or size < _DENSE_LIMIT)
        if too_wide or sample.shape[1] <= _FEW_COLUMNS:
            measure, sparse = Measure.SQUARED_DISTANCE, False
        else:
            measure = Measure.DOT
        return cls(kernel, recipe, measure, sparse, centre if centre.any() else None, float(spread < 0.1), spread)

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
                lengths = squared_lengths(moved)
                moved.data = moved.data.astype(dtype, copy=False)
            else:
                moved, lengths, pieces = np.empty(0 if self.sparse else X.shape, dtype), np.empty(X.shape[0]), []
                for part in slices(X.shape[0], 2**16 // X.shape[1]):
                    block = self._moved(dense(X[part]))
                    lengths[part] = squared_lengths(block)
                    if self.sparse:
                        pieces.append(_non_zeros(block, dtype))
                    else:
                        moved[part] = block
                if self.sparse:
                    values, columns, counts = map(np.concatenate, zip(*pieces, strict=True))
                    moved = sp.csr_array((values, columns, np.r_[0, np.cumsum(counts)]), X.shape)
            if self.recipe.measure == Measure.SQUARED_DISTANCE:
                return plain_rows(moved, -0.5 * lengths)
            return plain_rows(moved, np.full(len(lengths), self.recipe.offset / 2))

    def diagonal(self, X: Matrix, rows: Callable[[], Rows]) -> tuple[Floats, float]:
        """The kernel of each row with itself, and a bound on the size of any value among the rows."""
        if self.kernel == Linear():
            diagonal = squared_lengths(as_rows_matrix(rows()))
            largest = float(diagonal.max(initial=0.0))
        else:
            diagonal, largest = self.kernel._diagonal(X) - self.constant, self.kernel._largest(X)
        if not largest < 1e290:
            raise InputError(
                f"The values of {self.kernel!r} overflow on these rows. Scale the columns, for instance with "
                "StandardScaler, or choose smaller kernel parameters."
            )
        return diagonal, min(1.0, 10 * self.spread) if self.constant else largest

    def errors(self, largest: float) -> tuple[float, float]:
        """Likely errors of a kernel sum: in float64 per unit 1-norm of the weights, in float32 per 2-norm."""
        exact = fast = 1.0
        if self.recipe.measure == Measure.SQUARED_DISTANCE and self.measure == Measure.DOT:
            exact = fast = max(1.0, self.spread / 8)
        elif self.measure != Measure.DOT:
            fast = max(1.0, math.sqrt(self.spread) / 4)
        in_range = 1e-20 < largest < 1e20 and fast < 1e3
        return 2 * EPSILON * largest * exact, FLOAT32_ERROR * largest * fast if in_range else math.inf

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


def _non_zeros(block: Floats, dtype: type) -> tuple[Array, Array, Ints]:
    """Their values and columns, and how many each row has. SciPy's own conversion takes several times as long."""
    places = np.flatnonzero(block != 0).astype(np.int32)
    rows, columns = np.divmod(places, np.int32(block.shape[1]))
    return block.take(places).astype(dtype, copy=False), columns, np.bincount(rows, minlength=len(block))


def _is_mostly_zeros(X: Matrix) -> bool:
    density = np.count_nonzero(entries(X)) / (X.shape[0] * X.shape[1])
    return bool(X.shape[1] > 16 and density < (0.4 if X.shape[1] <= 256 else 0.25))
