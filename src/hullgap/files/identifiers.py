"""The columns that name rows or their subjects, and the groups and the order in which rows are held out."""

import re

import numpy as np
import pandas as pd

from hullgap.arrays import Floats, Ints
from hullgap.errors import InputError
from hullgap.files.cells import FEW_LEVELS, Cells, is_missing, key_of, numbers_of
from hullgap.files.names import quoted
from hullgap.files.quantities import quantity_of
from hullgap.files.table import Table

_SUBJECTS = (
    r"(?:patient|subject|subj|participant|respondent|customer|user)(?:[ _.]?(?:id|no\.?|nr|nbr|num|number|code|key|#))?"
    r"|pat[ _.]?(?:id|no)|usubjid|mrn"
)
_ID_NAME = re.compile(
    rf"(?i:(?:.*[ _.-])?(?:id|uuid|guid)|id[ _.-].*|index|row(?:[ _.]?(?:names?|number))?|#|{_SUBJECTS})"
    r"|.*[a-z](?:Id|ID)"
)
_NO_NAME = re.compile(r"Unnamed: \d+")
_MIN_SERIAL_ROWS = 30  # rows, below which measurements too may happen to look like serial numbers
_NEARLY_ALL = 0.9
_LONG_SERIAL = 1e5
_MAX_BLANK_SHARE = 0.3  # share of the cells of an id that never repeats; with more, they may repeat the cell above
_MIN_GROUPS = 5  # that an id needs to be taken for the groups unasked


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or name == "Unnamed: 0")


def is_named_as_id(table: Table, name: str, values: Floats | None) -> bool:
    """Return whether the column's name says that it is an id. ``values`` are its numbers, which must be whole."""
    is_whole = values is None or bool((values == np.round(values))[np.isfinite(values)].all())
    return table.has_header and is_whole and is_id_name(name)


def is_identifier(table: Table, name: str, values: Floats | None) -> bool:
    """Return whether a column is named as an id and has many values; or has no name, and serial numbers.

    Text has no ``values``.
    """
    if is_named_as_id(table, name, values):
        return bool(table.frame[name].nunique() > min(FEW_LEVELS, len(table.frame) / 2))
    has_no_name = bool(_NO_NAME.fullmatch(name)) if table.has_header else name == table.frame.columns[0]
    if values is None or not has_no_name or len(values) < _MIN_SERIAL_ROWS or (values != np.round(values)).any():
        return False
    distinct = len(np.unique(values))
    if distinct == len(values) and values.min() in (0, 1) and np.median(np.diff(np.sort(values))) == 1:
        return True
    are_long = values.min() > 0 and np.median(values) >= _LONG_SERIAL
    return bool(are_long and not table.has_header and distinct >= _NEARLY_ALL * len(values))


def likely_groups(table: Table, ids: list[str]) -> str | None:
    """Return the id that repeats, if any. Of several with many values, the coarsest holds the others together."""
    counts = {name: int(groups_in(table, name).max()) + 1 for name in ids}
    repeating = {name: count for name, count in counts.items() if _MIN_GROUPS <= count < len(table.lines)}
    many = [name for name, count in repeating.items() if count > FEW_LEVELS]
    if many:
        return min(many, key=repeating.__getitem__)
    return max(repeating, key=repeating.__getitem__, default=None)


def group_doubt(table: Table, chosen: str | None, ids: list[str]) -> str | None:
    """Return why folds cannot go by the ``chosen`` column, if one of the other ``ids`` or its own cells forbid it."""
    for name in [*filter(None, [chosen]), *ids]:
        cells = Cells.of(table.frame[name])
        is_blank = np.array([not text for text in cells.spellings])
        is_once_for_each = (cells.counts[~is_blank] <= 1).all() and not is_blank[cells.codes[0]]
        if is_once_for_each and is_blank[cells.codes].mean() > _MAX_BLANK_SHARE:
            return (
                f"Column {name!r} is empty in many rows, which may belong to the id above them. Fill it in, so that "
                "they are held out together; or add --groups none."
            )
    for name in ids if chosen is not None else ():
        pairs = pd.DataFrame({"own": groups_in(table, name), "chosen": groups_in(table, str(chosen))}).drop_duplicates()
        if FEW_LEVELS < pairs.own.nunique() < len(pairs):
            return (
                f"Both {chosen!r} and {name!r} repeat, and holding out the groups of one splits those of the other. "
                "Name the one whose new values are to be predicted in --groups."
            )
    return None


def groups_in(table: Table, name: str) -> Ints:
    """Return each row's group, counted from 0. A row whose cell is missing is a group of its own."""
    cells = table.frame[name]
    if not pd.api.types.is_numeric_dtype(cells):
        column = Cells.of(cells)
        cells = np.array([None if is_missing(text) else key_of(text) for text in column.spellings], object)[
            column.codes
        ]
    groups = pd.factorize(cells)[0].astype(np.int64)
    is_alone = groups < 0
    groups[is_alone] = groups.max() + 1 + np.arange(np.count_nonzero(is_alone))
    return np.asarray(groups)


def times_in(table: Table, name: str, date_order: str | None) -> Floats:
    """Return each row's time: a number, a date in days, or the place of an ordered category."""
    cells = table.frame[name]
    if cells.dtype == "category" and cells.cat.ordered:
        times = np.where(cells.isna(), np.nan, cells.cat.codes)
    else:
        quantity = quantity_of(cells, table.decimal, date_order)
        times = (numbers_of if quantity is None else quantity.values)(cells, table.decimal)[0]
    if not np.isfinite(times).all():
        row = int(np.isfinite(times).argmin())
        raise InputError(
            f"--time: {table.name}, line {table.lines[row]}: {quoted(cells.iloc[row])} in column {name!r} is neither a "
            "date nor a number. Mend the cell, or remove the row."
        )
    return np.asarray(times, np.float64)
