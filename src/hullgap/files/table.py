"""A table as every reader hands it over, and what a user can say about how to read one."""

from dataclasses import dataclass, field, replace
from typing import Any

from hullgap.arrays import Ints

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
class Table:
    """The cells of a file, under distinct column names. It has at least one row, and knows the line of each."""

    name: str
    frame: Any  # columns of text, or of floats where that is beyond doubt
    lines: Ints
    has_header: bool
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    long_numbers: list[str] | None = None  # a few with more digits than a double keeps; None unless it was text
    ends_in_label: bool = False  # by the custom of its format

    def take(self, rows: Any) -> "Table":
        return replace(self, frame=self.frame.iloc[rows], lines=self.lines[rows])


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
