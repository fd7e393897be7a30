"""Rows in the forms that the compiled loops read, checked once when they are made."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap import costs
from hullgap.arrays import Array, Floats, Ints, Mask, Matrix
from hullgap.caching import cached_property
from hullgap.errors import InputError
from hullgap.kernels.recipe import Measure, Profile
from hullgap.native.library import CRowData, CRows, in_one_piece, index_pointer, library, pointer, starts_pointer

FAR = 500.0
"""A row is *far* if its kernel value with the centre is below ``2 ** -FAR``.

A distance that is computed from an inner product is off in proportion to the two rows' lengths. If only one of
them is far, the kernel value is zero either way. So only pairs of far rows need their coordinates' differences.
"""

WIDEST_WHOLE_ROW = 96  # wider dense rows are summed in strips; as in cpu/measures.hpp
FLOAT32_STRIP_COLUMNS = 48
MIN_COUNTED_ROWS = 32  # for fewer, it costs more to recognise indicators than counting saves

_LARGEST_UNIT = 1e15  # whose square fits in float32
_MAX_COLUMNS = 2**31 - 1
_MIN_PARAMETERS = {Profile.EXP2: 1, Profile.RATIONAL: 2}


class RowData:
    """A matrix of rows in float32 or float64: dense if ``starts`` is None, and otherwise CSR."""

    def __init__(self, values: Array, width: int, columns: Array | None = None, starts: Ints | None = None) -> None:
        self.values, self.width, self.columns, self.starts = values, width, columns, starts
        self.count = len(values) if starts is None else len(starts) - 1
        self.is_float32 = values.dtype == np.float32
        self.dtype = np.float32 if self.is_float32 else np.float64
        if starts is None:
            addresses = [pointer(values, self.dtype, self.count, width), None, None]
        else:
            entries = len(values)
            addresses = [pointer(values, self.dtype, entries), pointer(columns, np.int32, entries)]
            addresses.append(starts_pointer(starts, entries))
        self.struct = CRowData(*addresses, self.count, width, self.is_float32)

    @classmethod
    def of(cls, X: Matrix) -> "RowData":
        """Return float64 rows, which share the memory of ``X`` where they can."""
        if not sp.issparse(X):
            return cls(in_one_piece(X, np.float64), X.shape[1])
        width = X.shape[1]
        if width > _MAX_COLUMNS:
            raise InputError(f"X uses {width:,} columns, and the limit is {_MAX_COLUMNS:,}. Hash them into fewer.")
        if len(X.indices) and not 0 <= X.indices.min() <= X.indices.max() < width:
            raise InputError("The sparse matrix has a column index out of range. Build it again.")
        values, columns = in_one_piece(X.data, np.float64), in_one_piece(X.indices, np.int32)
        return cls(values, width, columns, in_one_piece(X.indptr, np.int64))

    @property
    def is_sparse(self) -> bool:
        return self.starts is not None

    @property
    def most_entries(self) -> int:
        """The most that any row stores."""
        return self.width if self.starts is None else int(np.diff(self.starts).max(initial=0))

    @property
    def has_strips(self) -> bool:
        """Whether an inner product is summed in several pieces."""
        return self.starts is None and self.width > WIDEST_WHOLE_ROW

    @property
    def summing_depth(self) -> int:
        """The most roundings that a term of a float32 inner product goes through on the CPU."""
        if not self.has_strips:
            return self.most_entries
        return FLOAT32_STRIP_COLUMNS + self.width // FLOAT32_STRIP_COLUMNS + 1

    def roundings(self, threads: int) -> Floats:
        """Return each row's share of the error of a float32 inner product, as ``cpu/tiles.hpp`` defines it."""
        assert self.is_float32 and self.has_strips
        out = np.empty(self.count)
        library().call("count_roundings", self.struct, threads, pointer(out, np.float64, self.count))
        return out

    def as_matrix(self) -> Matrix:
        """Return the rows as an array or a sparse array that shares their memory."""
        if self.starts is None:
            return self.values
        starts = self.starts.astype(np.int32) if len(self.values) <= _MAX_COLUMNS else self.starts
        return sp.csr_array((self.values, self.columns, starts), shape=(self.count, self.width))

    def prepared(
        self, centre: Floats | None, scale: float, dtype: Any, is_sparse: bool, is_absolute: bool, threads: int = 1
    ) -> tuple["RowData", Floats]:
        """Return ``(rows - centre) * scale``, and each such row's 1-norm or else half its squared length."""
        centre = None if centre is None else in_one_piece(centre, np.float64)
        given, origin = self._float64_struct(), pointer(centre, np.float64, self.width)
        if is_sparse:
            starts = np.empty(self.count + 1, np.int64)
            library().call("count_moved_entries", given, origin, threads, pointer(starts, np.int64, self.count + 1))
            moved = RowData(np.empty(starts[-1], dtype), self.width, np.empty(starts[-1], np.int32), starts)
        else:
            moved = RowData(np.empty((self.count, self.width), dtype), self.width)
        lengths = np.empty(self.count)
        out = moved.struct, pointer(lengths, np.float64, self.count)
        library().call("prepare_rows", given, origin, scale, is_absolute, threads, *out)
        return moved, lengths

    def lengths(self, centre: Floats | None, scale: float, is_absolute: bool) -> Floats:
        """Return only the lengths of `prepared`, for dense rows."""
        assert not self.is_sparse
        lengths, nowhere = np.empty(self.count), CRowData(count=self.count, width=self.width)
        given = self._float64_struct(), pointer(centre, np.float64, self.width), scale, is_absolute
        library().call("prepare_rows", *given, 1, nowhere, pointer(lengths, np.float64, self.count))
        return lengths

    def medians(self) -> Floats:
        """Return each column's upper median, for a few dense rows."""
        assert self.count and not self.is_sparse
        medians = np.empty(self.width)
        library().call("find_medians", self._float64_struct(), pointer(medians, np.float64, self.width))
        return medians

    def hashes(self, chosen: Ints, threads: int = 1) -> Array:
        """Return a 64-bit hash of each chosen row, the same for its dense and its sparse form."""
        keys = np.empty(len(chosen), np.uint64)
        rows = index_pointer(chosen, self.count), len(chosen)
        library().call("hash_rows", self._float64_struct(), *rows, threads, pointer(keys, np.uint64, len(chosen)))
        return keys

    def mark_different(self, ordered: Ints, is_new: Mask, threads: int = 1) -> None:
        """Set ``is_new`` for each of these rows that differs from the one before it."""
        rows = index_pointer(ordered, self.count), len(ordered)
        marks = pointer(is_new, np.bool_, len(ordered), is_written=True)
        library().call("mark_different_rows", self._float64_struct(), *rows, threads, marks)

    def weighted_square(self, weights: Floats) -> Floats:
        """Return ``rows.T @ diag(weights) @ rows``, for sparse rows."""
        assert self.is_sparse
        lower = np.zeros((self.width, self.width))
        out = pointer(lower, np.float64, self.width, self.width)
        library().call("add_outer_products", self._float64_struct(), pointer(weights, np.float64, self.count), out)
        return np.asarray(lower + np.tril(lower, -1).T)

    def _float64_struct(self) -> Any:
        assert not self.is_float32
        return self.struct


class Formula(NamedTuple):
    """How two prepared rows give a kernel value. `hullgap.kernels.recipe` defines the terms."""

    measure: Measure
    profile: Profile
    scale: float  # of coordinate differences
    parameters: Floats


class FarRows(NamedTuple):
    """The far rows as they were given, as sparse float64 rows with the others empty."""

    data: RowData
    scale: float  # of coordinate differences


class _Indicators(NamedTuple):
    """Sparse rows in which each column has only one value, its sign times the unit. Centring flips some signs."""

    unit: float
    signs: Array  # zero for an empty column

    @classmethod
    def of(cls, data: RowData) -> "_Indicators | None":
        values = data.values
        unit = abs(float(values[0])) if len(values) else 0.0
        if not 0 < unit < _LARGEST_UNIT:
            return None
        signs, are_indicators = np.zeros(data.width, np.int8), np.zeros(1, bool)
        out = pointer(signs, np.int8, data.width), pointer(are_indicators, np.bool_, 1)
        library().call("find_signs", data.struct, unit, *out)
        return cls(unit, signs) if are_indicators[0] else None


class TileRows:
    """Rows that are ready for kernel tiles. ``own_terms`` is what each adds to an inner product."""

    def __init__(
        self, data: RowData, own_terms: Array, formula: Formula, far: FarRows | None = None, places: Ints | None = None
    ) -> None:
        self.data, self.own_terms, self.formula, self.far, self._places = data, own_terms, formula, far, places
        self.count = data.count if places is None else len(places)
        parameter_count = len(formula.parameters)
        assert parameter_count >= _MIN_PARAMETERS.get(formula.profile, formula.measure == Measure.DIRICHLET)
        assert (places is not None) == (formula.measure == Measure.LOOKUP)
        assert far is None or (far.data.is_sparse and not far.data.is_float32 and far.data.count == data.count)
        self.struct = CRows(
            data=data.struct,
            own_terms=pointer(own_terms, data.dtype, self.count),
            places=None if places is None else index_pointer(places, min(data.count, data.width)),
            measure=formula.measure,
            profile=formula.profile,
            scale=formula.scale,
            parameters=pointer(formula.parameters, np.float64, parameter_count),
            parameter_count=parameter_count,
        )
        if far is not None:
            self.struct.far = far.data.struct
            self.struct.far_scale = far.scale

    @classmethod
    def looked_up(cls, values: Floats, places: Ints) -> "TileRows":
        """Return the rows and columns ``places`` of a matrix of kernel values."""
        formula = Formula(Measure.LOOKUP, Profile.IDENTITY, 1.0, np.zeros(0))
        return cls(RowData.of(values), np.zeros(len(places)), formula, places=in_one_piece(places, np.int64))

    @cached_property
    def value_work(self) -> float:
        """The work of one kernel value."""
        return self.value_work_in(self.data.is_float32)

    def value_work_in(self, float32: bool) -> float:
        """Return the same for these rows in either precision."""
        data = self.data
        if self.formula.measure == Measure.LOOKUP:
            return costs.LOOKUP_WORK
        terms = costs.SPARSE_TERM_FACTOR * len(data.values) / max(data.count, 1) if data.is_sparse else data.width
        if self.formula.measure == Measure.CHI_SQUARED:
            terms *= costs.DIVISION_TERMS
        return costs.value_work(terms, float32)

    def struct_against(self, sources: "TileRows") -> Any:
        """Return the C form. It has a unit if these rows and the sources are indicators of the same things."""
        theirs = sources._indicators if self.count >= MIN_COUNTED_ROWS else None
        if theirs is None or (mine := self._indicators) is None:
            return self.struct
        if mine.unit != theirs.unit or (mine is not theirs and (mine.signs * theirs.signs < 0).any()):
            return self.struct
        struct = CRows.from_buffer_copy(self.struct)
        struct.unit = mine.unit
        return struct

    @cached_property
    def _indicators(self) -> "_Indicators | None":
        return _Indicators.of(self.data) if self.data.is_sparse and self.formula.measure == Measure.DOT else None

    @property
    def panel_rows(self) -> int:
        """How many of these rows the compiled loops take side by side."""
        return int(library().panel_bytes // self.data.values.itemsize)

    def can_meet(self, other: "TileRows") -> bool:
        """Return whether both have the same layout, as rows of one transform do."""
        mine, theirs = ((each.data.dtype, each.data.width, each.data.is_sparse) for each in (self, other))
        has_lookup = Measure.LOOKUP in (self.formula.measure, other.formula.measure)
        return self is other or (mine == theirs and not has_lookup)
