"""What the texts of both kinds of report share: how rows are named, and how many are shown."""

from dataclasses import dataclass
from typing import Any

from hullgap.arrays import Ints
from hullgap.text import some

MEET_AT_EVERY_NU = "The reduced hulls meet at every nu: the smaller class's mean lies amid the larger class."

# How many entries of a list are shown.
FEW_SHOWN = 8  # rows of a proof, suspects and columns
SEPARATED_SHOWN = 13


@dataclass(frozen=True)
class Source:
    """How rows are named: by file line on the command line, by position in Python."""

    lines: Ints | None = None
    scale: str | None = None
    reading: dict[str, Any] | None = None  # the account of a file, as JSON

    @property
    def row_noun(self) -> str:
        return "row" if self.lines is None else "line"

    def rows(self, rows: list[int]) -> list[int]:
        """Return the numbers by which the user knows these rows."""
        return rows if self.lines is None else list(self.lines[rows].tolist())

    def listed(self, rows: list[int], most: int, separator: str = ", ") -> str:
        """Return the first few of these rows as text, such as ``lines 3, 8``."""
        if not rows:
            return "none"
        plural = "s" if len(rows) > 1 else ""
        return f"{self.row_noun}{plural} {some(self.rows(rows), most, separator)}"


POSITIONS = Source()


def reservation(left_out: str) -> str:
    """Return the words that follow a verdict which is not about the whole table."""
    return f", with {left_out} left out" if left_out else ""
