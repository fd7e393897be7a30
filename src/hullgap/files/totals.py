"""The rows that a spreadsheet adds below its data. A row is one only if its numbers do summarise the others."""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Mask
from hullgap.errors import InputError
from hullgap.files.cells import Cells, key_of, numbers_of, spelling
from hullgap.files.table import Known, Table
from hullgap.text import some

SUMS_AND_MEANS = (
    "(?:sub)?total(?:e|s|es)?|totaal|sum|summe|somme|suma|gesamt(?:ergebnis|summe)?|average|mean|mittelwert"
)

_OTHER_WORDS = (
    r"avg|moyenne|sd|s\.d\.|std|st(?:d|andard)?\.? ?dev(?:iation)?\.?|sem?|var(?:iance)?|median|min|max|count|n"
)
_SUM_OR_MEAN = re.compile(rf"(?:.+ )?(?:{SUMS_AND_MEANS}):?")
_ANY_SUMMARY = re.compile(rf"{_SUM_OR_MEAN.pattern}|(?:{_OTHER_WORDS}|minimum|maximum|standard error):?")
_STATISTICS: tuple[Callable[[Floats], Any], ...] = (
    *(np.sum, np.mean, np.median, np.min, np.max, len, np.std, np.var),
    *(partial(np.std, ddof=1), partial(np.var, ddof=1), lambda values: values.std() / np.sqrt(len(values) - 1)),
)
_ROUNDING = 5e-3  # by which a shown total may differ from that of the shown cells
_MAX_SUMMARY_ROWS = 10  # of summaries at the end
_LINES_SHOWN = 5
_MIN_SUMMARISED_ROWS = 2


def without_totals(table: Table, known: Known) -> Table:
    """Return the table without its summaries. A row that is only named like one is asked about."""
    names = _summary_cells(table, known)
    if not names:
        return table
    count, first = len(table.lines), len(table.lines) - len(names)
    values = np.column_stack([numbers_of(cells, table.decimal)[0] for _, cells in table.frame.items()])
    for start in range(first, count):
        own = names[start - first :]
        is_summary = _summaries_from(start, own, table, values)
        if is_summary is not None:
            lines = table.lines[is_summary].tolist()
            note = f"Skipped as totals or other summaries of the rows above: line {some(lines, _LINES_SHOWN)}."
            return replace(table.take(~is_summary), notes=[*table.notes, note], totals=tuple(lines))
    name, text = names[-1]
    is_alone = np.count_nonzero(Cells.of(table.frame[name]).texts() == text) == 1
    is_kept = known.wants_every_row or key_of(name) in map(key_of, known.texts)
    if is_alone and _SUM_OR_MEAN.fullmatch(key_of(text)) and not is_kept and np.isfinite(values[-1]).any():
        raise InputError(
            f"{table.name}, line {table.lines[-1]}: the row is named {text!r}, but its numbers are not the sums or "
            f"means of the rows above. If it is a summary, remove it; if it is data, add --keep {name!r}."
        )
    return table


def _summary_cells(table: Table, known: Known) -> list[tuple[str, str]]:
    """Return the column and the text of the cell that names a summary, for each of the last rows that have one."""
    found: list[tuple[str, str]] = []
    for row in range(len(table.lines) - 1, max(len(table.lines) - _MAX_SUMMARY_ROWS, _MIN_SUMMARISED_ROWS) - 1, -1):
        texts = ((name, spelling(cell)) for name, cell in table.frame.iloc[row].items() if isinstance(cell, str))
        named = [each for each in texts if _ANY_SUMMARY.fullmatch(key := key_of(each[1])) and key not in known.levels]
        if not named:
            break
        found.insert(0, named[0])
    return found


def _summaries_from(start: int, names: list[tuple[str, str]], table: Table, values: Floats) -> Mask | None:
    """Return the rows from ``start`` on, and any subtotals, if they summarise all the others."""
    if not any(_SUM_OR_MEAN.fullmatch(key_of(text)) for _, text in names):
        return None
    column = Cells.of(table.frame[names[0][0]])
    is_named = np.array([bool(_SUM_OR_MEAN.fullmatch(key_of(text))) for text in column.spellings])[column.codes]
    is_summary = is_named | (np.arange(len(values)) >= start)
    # A word that other rows have too is a level, unless those are subtotals; and only sums have subtotals.
    statistics = _STATISTICS[:1] if is_named[:start].any() else _STATISTICS
    data = values[~is_summary]
    return is_summary if all(_summarises(row, data, statistics) for row in values[start:]) else None


def _summarises(row: Floats, data: Floats, statistics: tuple[Callable[[Floats], Any], ...]) -> bool:
    """Return whether most of the row's numbers are statistics of their columns."""
    columns = [
        (value, cells[np.isfinite(cells)]) for value, cells in zip(row, data.T, strict=True) if np.isfinite(value)
    ]
    columns = [(value, cells) for value, cells in columns if len(cells) >= _MIN_SUMMARISED_ROWS]
    matches = [[_is_shown_as(statistic(cells), value) for value, cells in columns] for statistic in statistics]
    return bool(2 * np.array(matches).any(axis=0).sum() > len(columns)) if columns else not np.isfinite(row).any()


def _is_shown_as(exact: float, shown: float) -> bool:
    last_digit = 10.0 ** min(int(Decimal(spelling(float(shown))).as_tuple().exponent), 0)
    return bool(abs(exact - shown) <= max(_ROUNDING * abs(exact), last_digit / 2))
