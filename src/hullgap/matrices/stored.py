"""Kernel matrices that look up the dear part of each value: the inner product or the distance of two wide rows.

That part depends on no gamma, and one table of it serves any subset of the rows. So all the fits of a search share it.
"""

import math
import threading
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints, Matrix, slices
from hullgap.kernels import ChiSquared, Gaussian, Kernel, Laplacian, Linear
from hullgap.kernels.dot_product import DotProductKernel
from hullgap.kernels.recipe import Measure, Profile
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.formula import FormulaMatrix, LinearMatrix
from hullgap.matrices.transform import RowTransform
from hullgap.native.rows import FAR, Formula, RowData, TileRows
from hullgap.native.smo import Smo
from hullgap.native.sums import kernel_values
from hullgap.native.threads import Team

BYTES_PER_VALUE = 8
MIN_TERMS = 192  # of an inner product, from which looking it up is much quicker

_STRIP_ROWS = 256  # of the table, that are computed and mirrored at a time
_SAFE_LENGTHS = 1e-100, 1e100  # of the longest row; the table is not scaled by gamma, and must not leave float64


class TableKind(Enum):
    """Kernels of one kind can share a table."""

    CENTRED_PRODUCTS = (Linear, Gaussian)
    PRODUCTS = (DotProductKernel,)
    ABSOLUTE_DISTANCES = (Laplacian,)
    CHI_SQUARED_DISTANCES = (ChiSquared,)

    @classmethod
    def of(cls, kernel: Any) -> "TableKind | None":
        is_compiled = isinstance(kernel, Kernel) and kernel._is_compiled
        return next((kind for kind in cls if isinstance(kernel, kind.value)), None) if is_compiled else None


class MeasureTable:
    """The measures of all pairs of rows of ``X``, for one kind of kernel. Threads may share it.

    They are computed when first needed, and lie in the given ``order``. Fits read them fastest if that is their own.
    """

    def __init__(self, X: Matrix, kernel: Kernel, order: Ints) -> None:
        self._X, self._order, self._places = columns_to_keep(X, kernel).narrowed(X), order, np.argsort(order)
        self._lock = threading.Lock()
        self._transforms: dict[Any, RowTransform] = {}
        self._stored: tuple[RowData, Floats] | None = None  # the table, and each row's length as `RowData` gives it

    def looked_up(self, kernel: Kernel, rows: Ints, team: Team) -> "LookedUp | None":
        """Return those rows of ``X``, or None if the table would lose digits under that kernel."""
        with self._lock:
            recipe = kernel._recipe()
            transform = self._transforms.get(recipe) or RowTransform.around(kernel, self._X)
            self._transforms[recipe] = transform
            if transform.measure == Measure.SQUARED_DISTANCE:  # it needs the rows' differences
                return None
            table, lengths = self._stored = self._stored or self._computed(transform, team)
        factor = recipe.scale**2 if transform.measure == Measure.DOT else recipe.scale
        longest = float(lengths.max())
        if not _SAFE_LENGTHS[0] < longest < _SAFE_LENGTHS[1] or (transform.uses_lengths and factor * longest > FAR):
            return None
        places = self._places[rows]
        own_terms = -factor * lengths[places] if transform.uses_lengths else np.full(len(rows), recipe.offset / 2)
        formula = transform.formula(factor)._replace(measure=Measure.LOOKUP)
        return LookedUp(transform, TileRows(table, own_terms, formula, places=places))

    def _computed(self, transform: RowTransform, team: Team) -> tuple[RowData, Floats]:
        is_absolute, count = transform.measure.is_first_order, len(self._order)
        centre = transform.centre if transform.sparse or not is_absolute else None  # differences need none
        data, lengths = RowData.of(self._X).prepared(centre, 1.0, np.float64, transform.sparse, is_absolute)
        rows = TileRows(data, np.zeros(count), Formula(transform.measure, Profile.IDENTITY, 1.0, np.zeros(0)))
        table = np.empty((count, count))
        for strip in slices(count, _STRIP_ROWS):
            values = kernel_values(rows, self._order[: strip.stop], rows, self._order[strip], team)
            table[: strip.stop, strip] = values
            table[strip, : strip.stop] = values.T
        return RowData.of(table), lengths[self._order]


class LookedUp(NamedTuple):
    """Rows whose kernel values come from a table, and the transform to which those belong."""

    transform: RowTransform
    rows: TileRows

    def matrix(self, X: Matrix, offers_features: bool) -> FormulaMatrix:
        """Return their kernel matrix. ``X`` has the same rows' coordinates."""
        if isinstance(self.transform.kernel, Linear):
            return StoredLinearMatrix(X, self)
        return StoredMatrix(X, self, offers_features)


class StoredMatrix(FormulaMatrix):
    """It has no float32 values, which would be no quicker."""

    float32_value_noise = math.inf
    is_looked_up = True
    _may_be_narrow = False

    def __init__(self, X: Matrix, stored: LookedUp, offers_features: bool) -> None:
        self._looked_up = stored.rows
        super().__init__(stored.transform.kernel, X, stored.transform, offers_features)
        self.is_local = False  # on wide rows, no row has near neighbours

    def rows(self, float32: bool = False) -> TileRows:
        return self._looked_up


class StoredLinearMatrix(LinearMatrix):
    """Its sums still go through the explicit vector."""

    float32_value_noise = math.inf

    def __init__(self, X: Matrix, stored: LookedUp) -> None:
        self._looked_up = stored.rows
        super().__init__(X, stored.transform)

    def smo(self, float32: bool = False) -> Smo:
        return Smo(self._looked_up, self.diagonal, self.scales, self.least_curvature)

    def block(self, targets: Ints, sources: Ints, team: Team) -> Floats:
        return kernel_values(self._looked_up, targets, self._looked_up, sources, team)

    def value_work(self, float32: bool = False) -> float:
        return self._looked_up.value_work

    def sum_work(self, terms: int, float32: bool = False) -> float:
        return costs.LINEAR_SUM_VALUES * self.rows().value_work


class StoredRows(NamedTuple):
    """Says that a fit's rows are these ``positions`` among the rows of some tables, which so many threads may fill."""

    tables: dict[TableKind, MeasureTable]
    positions: Ints
    threads: int

    def looked_up(self, kernel: Any, rows: Ints, team: Team) -> LookedUp | None:
        """Return those of the fit's rows, or None if no table serves that kernel."""
        kind = TableKind.of(kernel)
        if kind not in self.tables:
            return None
        return self.tables[kind].looked_up(kernel, self.positions[rows], team.part(self.threads).until(math.inf))
