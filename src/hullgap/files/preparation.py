"""How a file's rows become a matrix: decided on the training file, stored, and repeated on later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Mask, Matrix, as_matrix, dense, into_ball, squared_lengths
from hullgap.errors import InputError
from hullgap.files.cells import Cells, key_of, numbers_of
from hullgap.files.columns import Column, listed, named_like, not_a_number
from hullgap.files.delimited import Table
from hullgap.files.libsvm import IndexedRows
from hullgap.files.quantities import Quantity

SCALES = ("standard", "range", "ball", "none")

_BALL_RADIUS = 0.9
_DENSE_LIMIT = 2**27  # entries to which sparse rows may be filled out


@dataclass(frozen=True)
class TableLayout:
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

    @property
    def is_plain(self) -> bool:
        """Whether a release that knows of no quantity and no recorded mark would read files alike."""
        return self.decimal != "," and not any(column.quantity for column in self.columns)

    def aligned(self, table: Table) -> Table:
        """With the training file's names: matched by name if both have a header, otherwise by position."""
        names, needed = list(table.frame.columns), [column.name for column in self.columns]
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
        """An aligned table as numbers. A missing number, or all the columns of a missing level, are NaN."""
        X, position = np.zeros((len(table.frame), len(self.features))), 0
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
        cells, levels = Cells.of(table.frame[column.name]), list(column.levels or ())
        keys = cells.keys(table.decimal, self.exact_text)
        places = {key: place for place, key in enumerate(levels)}
        unseen = [
            (text, count)
            for text, key, count in zip(cells.spellings, keys, cells.counts, strict=True)
            if count and key is not None and key not in places
        ]
        if unseen:
            rows, shown = (
                sum(count for _, count in unseen),
                listed([f"{text!r} ({count})" for text, count in unseen], 5),
            )
            notes.append(
                f"{rows:,} rows have a level of {column.name} that training never saw: {shown}. It counts as no level."
            )
        codes = np.array([-2 if key is None else places.get(key, -1) for key in keys])[cells.codes, None]
        return np.where(codes == -2, np.nan, codes == np.arange(len(levels)))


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
    width: int
    base: int

    @property
    def features(self) -> Sequence[str]:
        return _IndexNames(range(self.base, self.base + self.width))

    @property
    def is_numeric(self) -> Mask:
        return np.broadcast_to(np.True_, self.width)

    def encode(self, rows: IndexedRows, width: int | None = None) -> Matrix:
        """Columns past ``width`` are cut off."""
        if rows.least_index < self.base:
            raise InputError(
                f"{rows.name} has an index 0, but the training file counted from 1. Use one base for both."
            )
        X, width = rows.X, width or self.width
        X = as_matrix(X[:, : width + self.base]) if X.shape[1] > width + self.base else X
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
        """Missing numbers get the median. One-hot columns stay 0 or 1."""
        if kind != "none":
            X = _filled_out(X)
        width = X.shape[1]
        fill, centre, spread = np.zeros(width), np.zeros(width), np.ones(width)
        if sp.issparse(X):
            return cls(kind, fill, centre, spread)
        for column in np.flatnonzero(is_numeric):
            values, is_missing = X[:, column], np.isnan(X[:, column])
            fill[column] = 0.0 if is_missing.all() else np.median(values[~is_missing])
            values = np.where(is_missing, fill[column], values)
            low, high = values.min(), values.max()
            if kind != "none":
                centre[column], reach = low / 2 + high / 2, high / 2 - low / 2
                spread[column] = reach or 1.0
                if kind != "range" and reach:
                    unit = (values - centre[column]) / reach  # so that no square overflows
                    centre[column], spread[column] = centre[column] + reach * unit.mean(), reach * unit.std()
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
    """Raises the errors of indexing and conversion if the fields are not those of a layout."""
    if fields["kind"] == "indexed":
        if not (fields["base"] in (0, 1) and isinstance(fields["width"], int) and 0 < fields["width"] < 2**31):
            raise ValueError("a bad width or index base")
        return IndexLayout(fields["width"], int(fields["base"]))
    columns = tuple(
        Column(column["name"], column["levels"], Quantity(**column["quantity"]) if "quantity" in column else None)
        for column in fields["columns"]
    )
    if fields.get("decimal", ".") not in (".", ",") or any(column.levels and column.quantity for column in columns):
        raise ValueError("an unknown way to read its numbers")
    source = tuple(fields["source"])
    for text in (*source, *(text for column in columns for pair in (column.levels or {}).items() for text in pair)):
        key_of(text)
    names = [column.name for column in columns]
    if (
        not names
        or len(set(source)) < len(source)
        or not set(names) <= set(source)
        or fields["label"] not in (None, *source)
        or len(set(names)) < len(names)
    ):
        raise ValueError("columns that the table did not have")
    if fields["identifier"] not in (None, *source) or not all(
        column.levels is None or len(column.levels.keys()) for column in columns
    ):
        raise ValueError("a bad id column, or a column without levels")
    flags = bool(fields["has_header"]), bool(fields["exact_text"])
    return TableLayout(columns, source, fields["label"], fields["identifier"], *flags, fields.get("decimal"))
