"""How rows are made ready for kernel tiles: centred, scaled, and dense or sparse as their density suggests."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg import norm

from hullgap.arrays import Array, Floats, Mask, Matrix, dense, entries, squared_lengths, translated
from hullgap.errors import InputError
from hullgap.kernels import Exponential, Kernel, Linear
from hullgap.kernels.recipe import Measure, Profile, Recipe
from hullgap.matrices.typical import median_row, spread_sample, typical_size
from hullgap.native.rows import FAR, FarRows, Formula, RowData, TileRows

SAMPLE_ROWS = 2048  # from which a transform is chosen; the choice decides speed, and never accuracy

_SAMPLE_ENTRIES = 2**17  # of dense rows, so wide ones have a smaller sample
_MIN_SAMPLE_ROWS = 255
_FEW_COLUMNS = 4  # up to which differences cost no more than inner products
_MANY_FAR = 1 / 16  # share of far rows at which differences for all pairs are cheaper than mending theirs
_FLAT = 0.1  # typical squared length below which a Gaussian kernel is nearly constant
_HARMLESS_LENGTH = 4.0  # up to which inner products lose no more than the exponential does
_LARGEST_VALUE = 1e290  # of a kernel, so that sums of its values stay finite
_MAX_DENSE_ENTRIES = 2e7  # entries to which a sparse matrix may be filled out

# Sparse tiles pay for matrices of more than these entries and columns, below a density that falls with the width.
_SMALL_ENTRIES = 30_000
_NARROW = 16
_WIDE = 256
_SPARSE_DENSITY = 0.4
_WIDE_SPARSE_DENSITY = 0.25


@dataclass(frozen=True)
class RowTransform:
    """Rows that one transform has prepared can meet in a tile.

    It may shift the kernel: it centres the linear one, and takes ``constant`` off a Gaussian that is nearly flat.
    """

    kernel: Kernel
    recipe: Recipe
    measure: Measure  # the recipe's, or inner products in place of squared distances
    sparse: bool
    centre: Floats | None = None
    constant: float = 0.0
    spread: float = 0.0  # typical squared length of the centred, scaled rows

    @classmethod
    def around(cls, kernel: Kernel, X: Matrix, count: int | None = None) -> "RowTransform":
        """Return the transform that suits these rows, which may be a sample of ``count``."""
        recipe = kernel._recipe()
        sample_rows = SAMPLE_ROWS if sp.issparse(X) else max(_SAMPLE_ENTRIES // max(X.shape[1], 1), _MIN_SAMPLE_ROWS)
        sample = kernel._embedded(spread_sample(X, min(sample_rows, SAMPLE_ROWS)))
        size = (count or X.shape[0]) * sample.shape[1]
        is_absolute = recipe.measure.is_first_order
        has_sparse_tiles = is_absolute or recipe.measure in (Measure.DOT, Measure.SQUARED_DISTANCE)
        sparse = has_sparse_tiles and size > _SMALL_ENTRIES and _is_mostly_zeros(sample)
        sparse |= kernel._prefers_sparse_rows and size > _SMALL_ENTRIES and _are_bits(sample)  # which are counted
        may_centre = recipe.measure.ignores_origin or kernel == Linear()
        if not (may_centre or is_absolute):
            return cls(kernel, recipe, recipe.measure, sparse)

        median = median_row(sample) if may_centre else np.zeros(0)
        centre = median if np.count_nonzero(median) else None
        if recipe.measure == Measure.DOT:
            return cls(kernel, recipe, recipe.measure, sparse, centre)

        lengths = 2 * _lengths(sample, centre, recipe.scale, sparse, is_absolute=not may_centre)
        spread = typical_size(lengths)
        if is_absolute and sparse and not sp.issparse(X):  # sparse tiles would have to mend the pairs of far rows
            sparse = not _has_many(~(_lengths(sample, centre, recipe.scale, sparse, is_absolute=True) <= FAR))
        if recipe.measure != Measure.SQUARED_DISTANCE:
            return cls(kernel, recipe, recipe.measure, sparse, centre, 0.0, spread)

        constant = float(spread < _FLAT)
        many_are_far = _has_many(~(lengths <= 2 * FAR))
        may_be_dense = not sp.issparse(X) or size < _MAX_DENSE_ENTRIES
        if (many_are_far and may_be_dense) or sample.shape[1] <= _FEW_COLUMNS:
            return cls(kernel, recipe, Measure.SQUARED_DISTANCE, False, centre, constant, spread)
        return cls(kernel, recipe, Measure.DOT, sparse, centre, constant, spread)

    @property
    def uses_lengths(self) -> bool:
        """Whether a distance is computed from the two rows' lengths and the entries that they share."""
        return self._decays and (self.sparse or self.measure == Measure.DOT)

    @property
    def has_float32_bounds(self) -> bool:
        """Whether float32 alone often proves a fit."""
        return self.recipe.measure == Measure.SQUARED_DISTANCE

    @property
    def _decays(self) -> bool:
        """Whether the kernel is the exponential of a distance."""
        return self.recipe.profile == Profile.EXP2 and self.recipe.measure != Measure.DOT

    @property
    def model_offset(self) -> float:
        """How far the origin of a linear model lies from the centre. Other models score transformed rows."""
        if self.centre is None or self.kernel != Linear():
            return 0.0
        return float(norm(self.centre, check_finite=False))  # BLAS's, which does not overflow

    @property
    def float32_loss(self) -> float:
        """How many roundings a typical row's kernel values lose when its coordinates are rounded."""
        return 1.0 if self.measure == Measure.DOT else max(1.0, math.sqrt(self.spread) / _HARMLESS_LENGTH)

    def rows(self, X: Matrix, float32: bool = False, threads: int = 1) -> TileRows:
        """Return the prepared rows. Differences in float64 use the rows as they are, and so lose nothing."""
        X = self.kernel._embedded(X)
        if not (self.sparse or float32 or self.measure == Measure.DOT):
            return TileRows(RowData.of(dense(X)), np.zeros(X.shape[0]), self.formula(self.recipe.scale))
        data, lengths = self._moved(X, np.float32 if float32 else np.float64, threads)
        if not (self._decays or self.recipe.profile == Profile.TANIMOTO):
            return TileRows(data, np.full(data.count, self.recipe.offset / 2, data.dtype), self.formula(1.0))
        own_terms: Array = -lengths
        if float32:
            with np.errstate(over="ignore"):
                own_terms = own_terms.astype(np.float32)
        has_far_rows = self.uses_lengths and np.count_nonzero(own_terms >= -FAR) < data.count
        far = _far_rows(X, ~(own_terms >= -FAR), self.recipe.scale) if has_far_rows else None
        return TileRows(data, own_terms, self.formula(1.0), far)

    def diagonal_and_scales(self, X: Matrix, rows: Callable[[], TileRows]) -> tuple[Floats, Floats]:
        """Return each row's kernel value with itself, and its scale. ``rows`` gives the prepared rows of ``X``."""
        if self.kernel == Linear():
            diagonal = sizes = squared_lengths(rows().data.as_matrix())
        else:
            diagonal = self.kernel._diagonal(X) - self.constant
            sizes = self.kernel._sizes(X)
        require_no_overflow(self.kernel, sizes)
        if isinstance(self.kernel, Exponential):  # the rounding of an exponent is relative to its size
            sizes = sizes * np.maximum(1.0, np.log(sizes))
        elif self.uses_lengths:
            lengths = np.fmin(-rows().own_terms, FAR, dtype=np.float64)
            sizes = sizes * np.maximum(1.0, lengths / _HARMLESS_LENGTH)
        elif self.constant:
            lengths = self._moved(self.kernel._embedded(X), np.float32)[1]
        if self.constant:  # 1 - k is at most the squared distance, which is at most twice that from the centre
            sizes = sizes * min(1.0, 4 * lengths.max(initial=0.0))
        return diagonal, np.sqrt(sizes)

    def centred(self, X: Matrix) -> Matrix:
        return X if self.centre is None else translated(X, self.centre)

    def _moved(self, X: Matrix, dtype: type, threads: int = 1) -> tuple[RowData, Floats]:
        """Return the centred, scaled rows, and minus the exponent of each one's kernel value with the centre."""
        is_absolute = self.recipe.measure.is_first_order
        return RowData.of(X).prepared(self.centre, self.recipe.scale, dtype, self.sparse, is_absolute, threads)

    def formula(self, scale: float) -> Formula:
        parameters = (self.constant,) if self._decays else self.recipe.parameters
        return Formula(self.measure, self.recipe.profile, scale, np.array(parameters, np.float64))


def require_no_overflow(kernel: Kernel, sizes: Floats) -> None:
    """Refuse rows whose kernel values may have these sizes."""
    if not sizes.max(initial=0.0) < _LARGEST_VALUE:
        raise InputError(
            f"The values of {kernel!r} overflow on these rows. Scale the columns, for instance with "
            "StandardScaler, or choose smaller kernel parameters."
        )


def _lengths(X: Matrix, centre: Floats | None, scale: float, is_sparse: bool, is_absolute: bool) -> Floats:
    """Return each centred, scaled row's 1-norm, or else half its squared length."""
    if is_sparse or sp.issparse(X):
        return RowData.of(X).prepared(centre, scale, np.float32, is_sparse, is_absolute)[1]
    return RowData.of(X).lengths(centre, scale, is_absolute)


def _far_rows(X: Matrix, is_far: Mask, scale: float) -> FarRows:
    rows = sp.csr_array(X[is_far])
    chosen = RowData.of(rows)
    counts = np.zeros(len(is_far) + 1, np.int64)
    counts[1:][is_far] = np.diff(rows.indptr)
    return FarRows(RowData(chosen.values, chosen.width, chosen.columns, np.cumsum(counts)), scale)


def _has_many(is_far: Mask) -> bool:
    return bool(np.count_nonzero(is_far) > _MANY_FAR * len(is_far))


def _are_bits(X: Matrix) -> bool:
    values = entries(X)
    return bool(((values == 0) | (values == 1)).all())


def _is_mostly_zeros(X: Matrix) -> bool:
    count, width = X.shape
    if width <= _NARROW:
        return False
    density = np.count_nonzero(entries(X) != 0) / (count * width)
    return bool(density < (_SPARSE_DENSITY if width <= _WIDE else _WIDE_SPARSE_DENSITY))
