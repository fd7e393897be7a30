"""A table as every reader hands it over, and what may be known of a file before it is read."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hullgap.arrays import Floats, Ints

MAX_COLUMNS = 100_000


@dataclass(frozen=True)
class Dialect:
    """What the user said about a file. None means: work it out."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Known:
    """What a model, a proof or the user's options tell of a file, so that the reader need not guess it."""

    names: tuple[str, ...] = ()  # of columns that it must have, if it has a header
    texts: tuple[str, ...] = ()  # columns whose spellings matter, by name or by number
    levels: frozenset[str] = frozenset()  # the keys of cells that are data, whatever they say
    encoding: str | None = None  # of the training file
    wants_every_row: bool = False  # so that a row which may be a total is kept, and not asked about
    is_former: bool = False  # whether it must be read as for a layout that records no edition
    is_sparse: bool | None = None  # whether named sparse rows stay so; by default, if a table of them would be large


@dataclass(frozen=True)
class Table:
    """The cells of a file, under distinct column names. It has at least one row, and knows the line of each."""

    name: str
    frame: Any  # columns of text, or of their types where the file declares those or they are beyond doubt
    lines: Ints
    has_header: bool
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    long_numbers: list[str] | None = None  # a few with more digits than a double keeps; None unless it was text
    ends_in_label: bool = False  # by the custom of its format
    text_columns: frozenset[str] = frozenset()  # that the file declares to be text, even if they hold numerals
    has_nulls: bool = False  # whether the format marks missing cells itself, so that no word stands for one
    encoding: str | None = None
    is_encoding_guessed: bool = False  # as one of the older ones
    skipped: dict[str, list[int]] = field(default_factory=dict)  # lines that hold something but no row, by the reason
    totals: tuple[int, ...] = ()  # the lines of rows that were taken for summaries of the others
    weights: Floats | None = None  # that the format gives to rows, apart from their cells

    @classmethod
    def of_frame(cls, frame: Any, name: str, heading: list[str] | None, first_line: int = 1) -> "Table":
        """Return the table of a frame, whose types are taken as declared."""
        frame = frame.set_axis(column_names(heading, frame.shape[1]), axis=1)
        is_text = [kind != "category" and not pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
        texts = frozenset(name for name in frame.columns[is_text] if pd.api.types.infer_dtype(frame[name]) == "string")
        lines = np.arange(first_line, first_line + len(frame))
        return cls(name, frame, lines, heading is not None, text_columns=texts, has_nulls=True)

    def take(self, rows: Any) -> "Table":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, frame=self.frame.iloc[rows], lines=self.lines[rows], weights=weights)

    def with_columns(self, columns: dict[str, Any]) -> "Table":
        """Return the table with other cells in those columns."""
        frame = self.frame.copy(deep=False)
        for name, cells in columns.items():
            frame[name] = cells
        return replace(self, frame=frame)


def column_names(heading: list[str] | None, width: int) -> list[str]:
    """Return distinct names: ``x1``, ``x2`` and so on without a heading, and otherwise those that pandas would give."""
    if heading is None:
        return [f"x{position + 1}" for position in range(width)]
    names: dict[str, None] = {}  # as an ordered set
    for position, cell in enumerate(padded(heading, width)):
        name = base = " ".join(cell.split()) or f"Unnamed: {position}"
        copy = 0
        while name in names:
            copy += 1
            name = f"{base}.{copy}"
        names[name] = None
    return list(names)


def padded(cells: list[str], width: int) -> list[str]:
    """Return exactly ``width`` cells, with empty ones for those that are lacking."""
    return cells[:width] + [""] * (width - len(cells))
