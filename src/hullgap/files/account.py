"""The account of a file: which of its rows and columns take part, and why the others do not."""

from dataclasses import dataclass, field, replace
from typing import Any

from hullgap.arrays import Ints
from hullgap.text import counted


@dataclass(frozen=True)
class Account:
    """The label and the weights have a part of their own, and so are neither used nor left out."""

    rows: dict[str, list[int]] = field(default_factory=dict)  # the lines of the rows left out, by the reason
    columns: dict[str, str] = field(default_factory=dict)  # the reason for each column left out
    other_lines: dict[str, list[int]] = field(default_factory=dict)  # that hold no row, such as titles

    def without_rows(self, lines: Ints, reason: str) -> "Account":
        return replace(self, rows=self.rows | {reason: lines.tolist()}) if len(lines) else self

    def without_columns(self, reasons: dict[str, str]) -> "Account":
        return replace(self, columns=self.columns | reasons)

    @property
    def summary(self) -> str:
        """How much is left out, as a few words; none if nothing is."""
        counts = {"row": sum(map(len, self.rows.values())), "column": len(self.columns)}
        return " and ".join(counted(count, noun) for noun, count in counts.items() if count)

    def as_json(self) -> dict[str, Any]:
        return {
            "left_out_rows": [{"reason": reason, "lines": lines} for reason, lines in self.rows.items()],
            "left_out_columns": [{"name": name, "reason": reason} for name, reason in self.columns.items()],
            "other_lines": [{"reason": reason, "lines": lines} for reason, lines in self.other_lines.items()],
        }
