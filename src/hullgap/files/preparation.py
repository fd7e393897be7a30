"""How a file's rows become a matrix: decided on the training file, stored, and repeated on later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix
from hullgap.errors import InputError
from hullgap.files.cells import Cells, key_of, numbers_of
from hullgap.files.columns import Choices, ChosenColumns, Column, not_a_number, require_same_unit
from hullgap.files.former_reading import with_former_numbers
from hullgap.files.gaps import without_words
from hullgap.files.index_layout import IndexLayout, index_layout_from_json, index_layout_to_json
from hullgap.files.levels import MISSING, UNSEEN, Matcher
from hullgap.files.names import listed, named_like
from hullgap.files.quantities import Quantity
from hullgap.files.scaling import Scaling as Scaling  # a pickle of format 0 looks for it here
from hullgap.files.sparse_rows import SparseLayout, sparse_layout_from_json, sparse_layout_to_json
from hullgap.files.table import Known, Table

EDITION = 2
"""Of the rules by which cells are read. A layout that records none follows `hullgap.files.former_reading`."""

_UNSEEN_SHOWN = 5
_FAR = 1.0  # beyond the training values, over their range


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
    encoding: str | None = None  # the training file's, if it was text
    na: tuple[str, ...] = ()  # what the user named as missing
    edition: int = 1

    @classmethod
    def of(cls, table: Table, chosen: ChosenColumns, label: str | None, choices: Choices) -> "TableLayout":
        """Return the layout of a training table."""
        names, reading = tuple(table.frame.columns), (table.decimal, table.encoding, choices.na, EDITION)
        return cls(tuple(chosen.used), names, label, chosen.identifier, table.has_header, choices.exact_text, *reading)

    @property
    def known(self) -> Known:
        """What the reader of a later file need not guess."""
        factors = [column for column in self.columns if column.levels is not None]
        levels = frozenset(key_of(level) for column in factors for level in (column.levels or {}).values())
        if not self.has_header:
            texts = tuple(str(self.source.index(column.name) + 1) for column in factors)
            return Known((), texts, levels, self.encoding, is_sparse=False)
        texts = (*(column.name for column in factors), *filter(None, [self.identifier]))
        return Known(tuple(column.name for column in self.columns), texts, levels, self.encoding, is_sparse=False)

    @property
    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]

    @property
    def firsts(self) -> list[int]:
        """The position of each column's first feature."""
        return list(accumulate((len(column.features) for column in self.columns[:-1]), initial=0))

    @property
    def is_numeric(self) -> Mask:
        return np.array([column.levels is None for column in self.columns for _ in column.features])

    def aligned(self, table: Table) -> Table:
        """Return the table under the training file's names. Unless both have a header, positions may match them."""
        names = list(table.frame.columns)
        needed = [column.name for column in self.columns]
        sought = self.source if table.has_header else ()
        found = {name: name if name in table.frame else named_like(name, names) for name in sought}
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

    def cleaned(self, table: Table, has_target: bool = False) -> Table:
        """Return an aligned table whose cells mean what they did in training. A target is a label of numbers."""
        if self.edition == EDITION:
            return without_words(table, self.na)[0]
        texts = {column.name for column in self.columns if column.levels is not None} | {self.identifier}
        return with_former_numbers(table, set(self.source) - texts - (set() if has_target else {self.label}))

    def read(self, table: Table, notes: list[str], has_target: bool = False) -> tuple[Table, Floats]:
        """Return a later table under the training file's names, and its encoded rows."""
        table = self.cleaned(self.aligned(table), has_target)
        for column in self.columns:
            if column.extent is not None:
                require_same_unit(table, column)
        return table, self.encode(table, notes)

    def for_a_proof(self) -> "TableLayout":
        """Return the layout without what only later files need."""
        return replace(
            self, columns=tuple(replace(column, extent=None, sign=None) for column in self.columns), decimal=None
        )

    def with_extents(self, X: Floats) -> "TableLayout":
        """Return the layout with the range that each column of numbers has in these encoded rows."""
        columns = [
            replace(column, extent=(float(np.nanmin(values)), float(np.nanmax(values))))
            if column.levels is None and not np.isnan(values := X[:, first]).all()
            else column
            for column, first in zip(self.columns, self.firsts, strict=True)
        ]
        return replace(self, columns=tuple(columns))

    def far_values(self, X: Floats) -> dict[str, Ints]:
        """Return, by column, the encoded rows whose value is further from the training values than those spread."""
        found = {}
        for column, first in zip(self.columns, self.firsts, strict=True):
            if column.extent is not None:
                low, high = column.extent
                reach = _FAR * (1.0 if low == high == 0 else high - low)  # a bit may be set that training never saw
                found[column.name] = np.flatnonzero((X[:, first] < low - reach) | (X[:, first] > high + reach))
        return {name: rows for name, rows in found.items() if len(rows)}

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
                    raise not_a_number(
                        table, column.name, int(bad.argmax()), f"{how}Mend the cell, or name it in --na."
                    )
            else:
                X[:, position : position + len(column.levels)] = self._one_hot(table, column, notes)
            position += len(column.features)
        return X

    def gaps(self, X: Matrix) -> list[str]:
        """Name each column that has missing values in these encoded rows, with their count."""
        counts = np.isnan(X[:, self.firsts]).sum(axis=0)
        return [f"{column.name} ({count})" for column, count in zip(self.columns, counts, strict=True) if count]

    def _one_hot(self, table: Table, column: Column, notes: list[str]) -> Floats:
        cells = Cells.of(table.frame[column.name])
        matcher = Matcher(column.levels or (), self.exact_text)
        places = [matcher.place_of(text, table.decimal, table.has_nulls) for text in cells.spellings]
        listing = zip(cells.spellings, places, cells.counts, strict=True)
        if unseen := {text: count for text, place, count in listing if count and place == UNSEEN}:
            self._require_same_encoding(table, column, list(unseen))
            shown = listed([f"{text!r} ({count})" for text, count in unseen.items()], _UNSEEN_SHOWN)
            notes.append(
                f"{sum(unseen.values()):,} rows have a level of {column.name} that training never saw: {shown}. "
                "It counts as no level."
            )
        codes = np.array(places)[cells.codes, None]
        return np.where(codes == MISSING, np.nan, codes == np.arange(len(column.features)))

    def _require_same_encoding(self, table: Table, column: Column, unseen: list[str]) -> None:
        """Refuse unknown levels that may only be known ones in a wrongly guessed encoding."""
        is_guessed = table.is_encoding_guessed and table.encoding != self.encoding
        has_accents = not all(map(str.isascii, column.levels or ()))
        if is_guessed and has_accents and (odd := [text for text in unseen if not text.isascii()]):
            raise InputError(
                f"{table.name} is not in the training file's encoding. Read as {table.encoding}, column "
                f"{column.name!r} has {odd[0]!r}, which training never saw. Name the encoding with --encoding."
            )


def layout_to_json(layout: TableLayout | IndexLayout) -> dict[str, Any]:
    """Return the layout's fields, without those that a later edition added and that have no value."""
    if isinstance(layout, SparseLayout):
        return sparse_layout_to_json(layout)
    if isinstance(layout, IndexLayout):
        return index_layout_to_json(layout)
    fields = {
        "kind": "table",
        "columns": list(map(_column_to_json, layout.columns)),
        "source": list(layout.source),
        **{name: getattr(layout, name) for name in ("label", "identifier", "has_header", "exact_text")},
    }
    edition = layout.edition if layout.edition == EDITION else None
    optional = {"decimal": layout.decimal, "encoding": layout.encoding, "na": list(layout.na), "edition": edition}
    return fields | {name: value for name, value in optional.items() if value}


def _column_to_json(column: Column) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": column.name, "levels": column.levels}
    if quantity := column.quantity:
        century = {} if quantity.first_year is None else {"first_year": quantity.first_year}
        fields["quantity"] = {"dates": quantity.dates, "unit": quantity.unit} | century
    if column.sign:
        fields["sign"] = column.sign
    return fields if column.extent is None else fields | {"extent": list(column.extent)}


def layout_from_json(fields: Any) -> TableLayout | IndexLayout:
    """Return the layout. Fields that are not those of one raise the errors of indexing and conversion."""
    if fields["kind"] == "sparse":
        return sparse_layout_from_json(fields)
    if fields["kind"] == "indexed":
        return index_layout_from_json(fields)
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
    has_header, exact_text = bool(fields["has_header"]), bool(fields["exact_text"])
    encoding, na, edition = fields.get("encoding"), tuple(fields.get("na", ())), fields.get("edition", 1)
    if not (_are_texts([encoding or "", *na]) and edition in (1, EDITION)):
        raise ValueError("an unknown way to read its cells")
    reading = fields.get("decimal"), encoding, na, edition
    return TableLayout(columns, source, fields["label"], fields["identifier"], has_header, exact_text, *reading)


def _column_from_json(fields: Any) -> Column:
    levels = fields["levels"]
    if levels is None:
        quantity = Quantity(**fields["quantity"]) if "quantity" in fields else None
        low, high = map(float, fields.get("extent", (0, 0)))
        sign = str(fields["sign"]) if "sign" in fields else None
        return Column(fields["name"], None, quantity, (low, high) if "extent" in fields else None, sign)
    if "quantity" in fields:
        raise ValueError("an unknown way to read its numbers")
    if not (levels and _are_texts([*levels.keys(), *levels.values()])):
        raise ValueError("a column without levels, or with levels that are not text")
    return Column(fields["name"], levels)


def _are_texts(values: Sequence[Any]) -> bool:
    return all(isinstance(value, str) for value in values)
