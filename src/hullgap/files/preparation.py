"""How a file's rows become a matrix: decided on the training file, stored, and repeated on later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Mask, Matrix, as_matrix, dense, into_ball, squared_lengths
from hullgap.errors import InputError
from hullgap.files.cells import Cells, numbers_of
from hullgap.files.columns import Column, not_a_number
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import listed, named_like
from hullgap.files.quantities import Quantity
from hullgap.files.table import Table

SCALES = ("standard", "range", "ball", "none")

_BALL_RADIUS = 0.9
_DENSE_LIMIT = 2**27  # entries to which sparse rows may be filled out
_UNSEEN_SHOWN = 5
_UNSEEN = -1  # in place of a level's position
_MISSING = -2


@dataclass(frozen=True)
class TableLayout:
    """Which columns of a table are used, and how. Each gives one feature, or one for each of its levels."""

    columns: tuple[Column, ...]
    source: tuple[str, ...]  # every column of the training file
    label: str | None  # None if the model needs none
    identifier: str | None
    has_header: bool
    exact_text: bool = False
    decimal: str | None = None  # the training file's mark, if it is recorded

    @property
    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]

    @property
    def is_numeric(self) -> Mask:
        return np.array([column.levels is None for column in self.columns for _ in column.features])

    def aligned(self, table: Table) -> Table:
        """Return the table under the training file's names. Unless both have a header, positions may match them."""
        names = list(table.frame.columns)
        needed = [column.name for column in self.columns]
        found = {name: named_like(name, names) for name in self.source} if table.has_header else {}
        missing = [name for name in needed if not found.get(name)]
        if not missing:
            present = {name: theirs for name, theirs in found.items() if theirs}
            return replace(table, frame=table.frame[list(present.values())].set_axis(list(present), axis=1))
        if table.has_header and self.has_header:
            raise InputError(
                f"{table.name} lacks columns that the model needs: {listed(missing)}. It has {listed(names)}."
            )
        for order in (self.source, [name for name in self.source if name != self.label], needed):
            if len(order) == len(names):
                return replace(table, frame=table.frame.set_axis(list(order), axis=1))
        raise InputError(
            f"{table.name} has {len(names)} columns. The training file had {len(self.source)} with its label, and "
            "without names on both sides they are matched by position."
        )

    def encode(self, table: Table, notes: list[str]) -> Floats:
        """Return an aligned table as numbers. A missing number, or all the columns of a missing level, are NaN."""
        X = np.zeros((len(table.frame), len(self.features)))
        position = 0
        for column in self.columns:
            if column.levels is None:
                read = numbers_of if column.quantity is None else column.quantity.values
                X[:, position], is_text = read(table.frame[column.name], table.decimal)
                if (bad := is_text | np.isinf(X[:, position])).any():
                    how = f"The column is read {column.quantity}. " if column.quantity else ""
                    raise not_a_number(table, column.name, int(bad.argmax()), f"{how}Mend the cell, or leave it empty.")
            else:
                X[:, position : position + len(column.levels)] = self._one_hot(table, column, notes)
            position += len(column.features)
        return X

    def gaps(self, X: Matrix) -> list[str]:
        """Name each column that has missing values in these encoded rows, with their count."""
        firsts = np.cumsum([0] + [len(column.features) for column in self.columns[:-1]])
        counts = np.isnan(X[:, firsts]).sum(axis=0)
        return [f"{column.name} ({count})" for column, count in zip(self.columns, counts, strict=True) if count]

    def _one_hot(self, table: Table, column: Column, notes: list[str]) -> Floats:
        cells = Cells.of(table.frame[column.name])
        keys = cells.keys(table.decimal, self.exact_text)
        places = {key: place for place, key in enumerate(column.levels or ())}
        unseen = [
            (text, count)
            for text, key, count in zip(cells.spellings, keys, cells.counts, strict=True)
            if count and key is not None and key not in places
        ]
        if unseen:
            rows = sum(count for _, count in unseen)
            shown = listed([f"{text!r} ({count})" for text, count in unseen], _UNSEEN_SHOWN)
            notes.append(
                f"{rows:,} rows have a level of {column.name} that training never saw: {shown}. It counts as no level."
            )
        codes = np.array([_MISSING if key is None else places.get(key, _UNSEEN) for key in keys])[cells.codes, None]
        return np.where(codes == _MISSING, np.nan, codes == np.arange(len(places)))


@dataclass(frozen=True)
class _IndexNames(Sequence[str]):
    """The names of numbered columns, each made when it is asked for, since there can be many millions."""

    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [f"x{index}" for index in self.indices[place]]
        return f"x{self.indices[place]}"


@dataclass(frozen=True)
class IndexLayout:
    """The columns of a LIBSVM file: ``width`` of them, of which the first has the index ``base``."""

    width: int
    base: int

    @property
    def features(self) -> Sequence[str]:
        return _IndexNames(range(self.base, self.base + self.width))

    @property
    def is_numeric(self) -> Mask:
        return np.broadcast_to(np.True_, self.width)

    def encode(self, rows: IndexedRows, width: int | None = None) -> Matrix:
        """Return the rows as a matrix, without any columns past ``width``."""
        if rows.least_index < self.base:
            raise InputError(
                f"{rows.name} has an index 0, but the training file counted from 1. Use one base for both."
            )
        width = width or self.width
        X = rows.X
        if X.shape[1] > width + self.base:
            X = as_matrix(X[:, : width + self.base])
        return sp.csr_array((X.data, X.indices - self.base, X.indptr), shape=(X.shape[0], width))


@dataclass(frozen=True)
class Scaling:
    """``(x - centre) / spread``, after missing values are filled in."""

    kind: str
    fill: Floats
    centre: Floats
    spread: Floats

    @classmethod
    def fitted(cls, X: Matrix, is_numeric: Mask, kind: str) -> "Scaling":
        """Return the scaling of these rows. Missing numbers get the median, and one-hot columns stay 0 or 1."""
        if kind != "none":
            X = _filled_out(X)
        fill, centre = np.zeros((2, X.shape[1]))
        spread = np.ones(X.shape[1])
        if sp.issparse(X):
            return cls(kind, fill, centre, spread)
        for column in np.flatnonzero(is_numeric):
            values = X[:, column]
            is_missing = np.isnan(values)
            if not is_missing.all():
                fill[column] = np.median(values[~is_missing])
            if kind != "none":
                centre[column], spread[column] = _centre_and_spread(np.where(is_missing, fill[column], values), kind)
        if kind == "ball":
            longest = np.sqrt(squared_lengths(cls("standard", fill, centre, spread).apply(X)).max())
            spread *= (longest or 1.0) / _BALL_RADIUS
        return cls(kind, fill, centre, spread)

    def apply(self, X: Matrix) -> Matrix:
        if sp.issparse(X) and self.kind == "none":
            return X
        X = _filled_out(X)
        with np.errstate(over="ignore"):
            scaled = (np.where(np.isnan(X), self.fill, X) - self.centre) / self.spread
        return into_ball(scaled, (1 + _BALL_RADIUS) / 2) if self.kind == "ball" else scaled


def _centre_and_spread(values: Floats, kind: str) -> tuple[float, float]:
    """Return the middle of a column's range and half its length, or else its mean and standard deviation."""
    middle = values.min() / 2 + values.max() / 2
    reach = values.max() / 2 - values.min() / 2
    if kind == "range" or not reach:
        return middle, reach or 1.0
    unit = (values - middle) / reach  # so that no square overflows
    return middle + reach * unit.mean(), reach * unit.std()


def _filled_out(X: Matrix) -> Floats:
    if sp.issparse(X) and X.shape[0] * X.shape[1] > _DENSE_LIMIT:
        raise InputError(
            f"Scaling would make these {X.shape[0]:,} x {X.shape[1]:,} sparse rows dense. Use --scale none."
        )
    return dense(X)


def layout_to_json(layout: TableLayout | IndexLayout) -> dict[str, Any]:
    if isinstance(layout, IndexLayout):
        return {"kind": "indexed", "width": layout.width, "base": layout.base}
    columns = [
        {"name": column.name, "levels": column.levels}
        | ({"quantity": vars(column.quantity)} if column.quantity else {})
        for column in layout.columns
    ]
    fields = {"kind": "table", **vars(layout), "columns": columns, "source": list(layout.source)}
    return {key: value for key, value in fields.items() if key != "decimal" or value is not None}


def layout_from_json(fields: Any) -> TableLayout | IndexLayout:
    """Return the layout. Fields that are not those of one raise the errors of indexing and conversion."""
    if fields["kind"] == "indexed":
        width = fields["width"]
        if not (fields["base"] in (0, 1) and isinstance(width, int) and 0 < width <= np.iinfo(np.int32).max):
            raise ValueError("a bad width or index base")
        return IndexLayout(width, int(fields["base"]))
    if fields.get("decimal", ".") not in (".", ","):
        raise ValueError("an unknown way to read its numbers")
    columns = tuple(map(_column_from_json, fields["columns"]))
    source = tuple(fields["source"])
    names = [column.name for column in columns]
    are_distinct = len(set(source)) == len(source) and len(set(names)) == len(names)
    are_known = set(names) <= set(source) and fields["label"] in (None, *source)
    if not (names and _are_texts(source) and are_distinct and are_known):
        raise ValueError("columns that the table did not have")
    if fields["identifier"] not in (None, *source):
        raise ValueError("a bad id column")
    flags = bool(fields["has_header"]), bool(fields["exact_text"])
    return TableLayout(columns, source, fields["label"], fields["identifier"], *flags, fields.get("decimal"))


def _column_from_json(fields: Any) -> Column:
    levels = fields["levels"]
    if levels is None:
        return Column(fields["name"], quantity=Quantity(**fields["quantity"]) if "quantity" in fields else None)
    if "quantity" in fields:
        raise ValueError("an unknown way to read its numbers")
    if not (levels and _are_texts([*levels.keys(), *levels.values()])):
        raise ValueError("a column without levels, or with levels that are not text")
    return Column(fields["name"], levels)


def _are_texts(values: Sequence[Any]) -> bool:
    return all(isinstance(value, str) for value in values)
