"""Reading a file as it was read for a model or a proof whose layout records no edition.

It rewrites cells so that today's rules give the same rows. The readers themselves heed `Known.is_former`.
"""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from hullgap.arrays import Mask
from hullgap.files.cells import Cells, is_missing, key_of, number_key, numbers_of, spelling
from hullgap.files.table import Table
from hullgap.files.totals import SUMS_AND_MEANS

_MISSING_NUMBERS = ("none", "nil")
_PERCENT = re.compile(r" ?%(\)?)$")
_SUMMARY = re.compile(rf"(?:.+ )?(?:{SUMS_AND_MEANS}):?")
_ROUNDING = 5e-3  # by which a shown total may differ from the sum
_MAX_TOTAL_ROWS = 3  # rows at the end


def with_former_numbers(table: Table, names: Collection[str]) -> Table:
    """In those columns of numbers, "none" was missing and 40% was 40. Words for missing cells held in any format."""

    def rewritten(cells: pd.Series) -> pd.Series:
        column = Cells.of(cells)
        texts = ["" if key_of(text) in _MISSING_NUMBERS else _PERCENT.sub(r"\1", text) for text in column.spellings]
        return pd.Series(np.array(texts, object)[column.codes], cells.index)

    columns = {name: table.frame[name] for name in names if name in table.frame}
    changed = {name: rewritten(cells) for name, cells in columns.items() if cells.dtype.kind == "O"}
    return replace(table.with_columns(changed), has_nulls=False, text_columns=frozenset())


def with_former_labels(table: Table, label: str, exact: bool, kept: Collection[str]) -> Table:
    """Labels were one class if they differed only in case or as spellings of a number, and NA was none."""
    column = Cells.of(table.frame[label])
    kept_keys = set(map(key_of, kept))
    usual: dict[str, str] = {}
    texts = [""] * len(column.spellings)
    for code in sorted(range(len(texts)), key=lambda code: (-column.counts[code], column.spellings[code])):
        text = column.spellings[code]
        if not is_missing(text) or key_of(text) in kept_keys:
            texts[code] = usual.setdefault(number_key(text, table.decimal) or (text if exact else key_of(text)), text)
    return table.with_columns({label: pd.Series(np.array(texts, object)[column.codes], table.frame.index)})


def without_former_totals(table: Table) -> Table:
    """A last row was a total if it had such a word, unless that was a level of other rows too."""
    is_summary = np.zeros(len(table.lines), bool)
    for last in range(len(table.lines) - 1, max(len(table.lines) - 1 - _MAX_TOTAL_ROWS, 1), -1):
        cells = table.frame.iloc[last]
        name = next((name for name, cell in cells.items() if _SUMMARY.fullmatch(key_of(spelling(cell)))), None)
        if name is None:
            break
        column = Cells.of(table.frame[name])
        is_named = np.array([bool(_SUMMARY.fullmatch(key_of(text))) for text in column.spellings])[column.codes]
        is_alone = column.counts[column.codes[last]] == 1 and not is_named[: max(last + 1 - _MAX_TOTAL_ROWS, 0)].any()
        if is_alone:
            is_summary[last] = True
        elif _adds_up(table, last, ~is_named):
            is_summary |= is_named
        else:
            break
    if not is_summary.any():
        return table
    lines = table.lines[is_summary].tolist()
    note = f"Skipped as totals of the other rows: line {', '.join(map(str, lines))}."
    return replace(table.take(~is_summary), notes=[*table.notes, note], totals=tuple(lines))


def _adds_up(table: Table, row: int, is_data: Mask) -> bool:
    """Return whether the row's numbers are the sums of the data's, in some column where those are not zero."""
    for _, cells in table.frame.items():
        values = numbers_of(cells, table.decimal)[0]
        if values[row] and np.isclose(np.nansum(values[is_data]), values[row], rtol=_ROUNDING, atol=0):
            return bool(np.count_nonzero(values[is_data]) > 1)
    return False
