"""The rows that a spreadsheet adds below its data: totals, subtotals and means."""

import re
from dataclasses import replace

import numpy as np

from hullgap.arrays import Mask
from hullgap.files.cells import Cells, key_of, numbers_of, spelling
from hullgap.files.table import Table

_WORDS = "(?:sub)?total(?:e|s|es)?|totaal|sum|summe|somme|suma|gesamt(?:ergebnis|summe)?|average|mean|mittelwert"
_SUMMARY = re.compile(rf"(?:.+ )?(?:{_WORDS}):?")
_ROUNDING = 5e-3  # by which a shown total may differ from the sum
_MOST_ROWS = 3  # of summaries at the end


def without_totals(table: Table) -> Table:
    """Return the table without them. A word such as "total" that is a level of other rows too stays."""
    is_summary = np.zeros(len(table.lines), bool)
    for last in range(len(table.lines) - 1, max(len(table.lines) - 1 - _MOST_ROWS, 1), -1):
        cells = table.frame.iloc[last]
        name = next((name for name, cell in cells.items() if _SUMMARY.fullmatch(key_of(spelling(cell)))), None)
        if name is None:
            break
        column = Cells.of(table.frame[name])
        is_named = np.array([bool(_SUMMARY.fullmatch(key_of(text))) for text in column.spellings])[column.codes]
        is_alone = column.counts[column.codes[last]] == 1 and not is_named[: max(last + 1 - _MOST_ROWS, 0)].any()
        if is_alone:
            is_summary[last] = True
        elif _adds_up(table, last, ~is_named):
            is_summary |= is_named
        else:
            break
    if not is_summary.any():
        return table
    skipped = table.lines[is_summary]
    lines = ", ".join(map(str, skipped[:_MOST_ROWS])) + ", ..." * (len(skipped) > _MOST_ROWS)
    return replace(table.take(~is_summary), notes=[*table.notes, f"Skipped as totals of the other rows: line {lines}."])


def _adds_up(table: Table, row: int, is_data: Mask) -> bool:
    """Return whether the row's numbers are the sums of the data's, in some column where those are not zero."""
    for _, cells in table.frame.items():
        values = numbers_of(cells, table.decimal)[0]
        if values[row] and np.isclose(np.nansum(values[is_data]), values[row], rtol=_ROUNDING, atol=0):
            return bool(np.count_nonzero(values[is_data]) > 1)
    return False
