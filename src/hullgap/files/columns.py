"""Deciding what each column of a table is for."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Mask
from hullgap.errors import InputError
from hullgap.files.cells import FEW_LEVELS, Cells, number_in, numbers_of
from hullgap.files.names import find_column, listed, quoted
from hullgap.files.quantities import Quantity, quantity_of, why_not_numbers
from hullgap.files.table import Table
from hullgap.files.tasks import Task

MAX_LEVELS = 1000

_ID_NAME = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|uuid|guid)|id[ _.-].*|index|row(?:[ _.]?(?:names?|number))?|unnamed: 0|#)|.*[a-z](?:Id|ID)"
)
_FEWEST_SERIALS = 30  # rows, below which measurements too may happen to look like serial numbers
_NEARLY_ALL = 0.9
_LONG_SERIAL = 1e5

_LEVELS_PER_ROW = 0.7  # up to which a few levels are not free text
_MOST_COMMON_LEVELS = 100
_ROWS_PER_COMMON_LEVEL = 20

_NUMBERS_PER_SLIP = 9
_FEW_CODES = 10  # whole numbers, which may be levels like the words among them
_MATCHES_SHOWN = 3
_NOTES_SHOWN = 3


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    label: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    exact_text: bool = False
    task: Task = Task.CLASSIFY
    columns: tuple[str, ...] = ()  # the only ones to use, if any are named
    weights: str | None = None
    dates: str | None = None  # their order, if they do not show it


@dataclass(frozen=True)
class Column:
    """A column in use, and how its cells become numbers."""

    name: str
    levels: dict[str, str] | None = None  # for text: each level's key and spelling
    quantity: Quantity | None = None  # for dates, and amounts with a unit

    @property
    def features(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels.values()]


class _Remark(Enum):
    """What is said of some columns, in this order."""

    ID = "Dropped as ids: {} (--keep)."
    FREE_TEXT = "Dropped as free text: {} (--categorical)."
    EMPTY = "Dropped as empty: {}."
    BRACKETED = "Read numbers in brackets as negative: {}."
    ENCODED = "One-hot encoded: {} (--drop)."


def choose_columns(
    table: Table, label: str | None, choices: Choices, notes: list[str]
) -> tuple[list[Column], str | None]:
    """Return the columns to use, and the one that identifies a row."""
    chooser = _Chooser(table, label, choices, notes)
    columns = [column for column in map(chooser.column, chooser.candidates) if column]

    notes += [f"Read {column.name} {column.quantity} (--drop)." for column in columns if column.quantity]
    if choices.dates and not any(column.quantity and column.quantity.dates == choices.dates for column in columns):
        raise InputError(f"--dates: {table.name} has no column of dates that could be {choices.dates}. Leave it out.")
    notes += [remark.value.format(listed(names)) for remark in _Remark if (names := chooser.remarks[remark])]
    if not columns:
        reasons = " ".join(notes[-_NOTES_SHOWN:])
        raise InputError(f"{table.name} has no usable column besides the label. {reasons}".strip())

    distinct_texts = [name for name in chooser.remarks[_Remark.FREE_TEXT] if table.frame[name].is_unique]
    return columns, next(iter(chooser.ids + distinct_texts), None)


class _Chooser:
    """Judges one column at a time, and collects what is to be said of them all."""

    def __init__(self, table: Table, label: str | None, choices: Choices, notes: list[str]) -> None:
        self._table = table
        self._choices = choices
        self._notes = notes
        self._drop, keep, self._categorical, only = (
            {find_column(table, name, f"--{option}") for name in getattr(choices, option)}
            for option in ("drop", "keep", "categorical", "columns")
        )
        if label in self._drop:
            raise InputError(f"--drop: {label!r} is the label column. Drop another, or choose another label.")
        weights = None if choices.weights is None else find_column(table, choices.weights, "--weights")
        if clash := only & {weights, *self._drop}:
            raise InputError(f"--columns: {min(clash)!r} is the weights or a dropped column. Leave it out.")
        self._wanted = keep | only | self._categorical
        others = [name for name in table.frame.columns if name not in (label, weights)]
        self.candidates = [name for name in others if name in only or not only]
        self.ids: list[str] = []  # even those that the user dropped
        self.remarks: dict[_Remark, list[str]] = defaultdict(list)

    def column(self, name: str) -> Column | None:
        """Return how to read the column, or None if it is not to be used."""
        table = self._table
        cells = table.frame[name]
        values, is_text = numbers_of(cells, table.decimal)
        is_factor = name in self._categorical or cells.dtype == "category"
        is_numeric = not (is_text.any() or is_factor)
        is_wanted = name in self._wanted or (is_numeric and len(self.candidates) == 1)

        is_id = not is_wanted and _is_identifier(table, name, values if is_numeric else None)
        if is_id:
            self.ids.append(name)
        if name in self._drop:
            return None
        if is_id:
            self.remarks[_Remark.ID].append(name)
            return None
        if is_numeric:
            return self._of_numbers(name, values)
        if not is_factor and (quantity := quantity_of(cells, table.decimal, self._choices.dates)):
            return Column(name, quantity=quantity)

        levels, matched = Cells.of(cells).levels(table.decimal, self._choices.exact_text)
        are_levels = is_wanted or _are_few(len(levels), len(values))
        if not is_factor:
            _refuse_unread_numbers(table, name, values, is_text, are_levels and len(levels) <= FEW_LEVELS)
        if are_levels and levels:
            return self._of_levels(name, levels, matched)
        self.remarks[_Remark.FREE_TEXT if levels else _Remark.EMPTY].append(name)
        return None

    def _of_numbers(self, name: str, values: Floats) -> Column | None:
        if np.isnan(values).all():
            self.remarks[_Remark.EMPTY].append(name)
            return None
        if "(" in str(self._table.frame[name].iloc[np.nanargmin(values)]):
            self.remarks[_Remark.BRACKETED].append(name)
        return Column(name)

    def _of_levels(self, name: str, levels: dict[str, str], matched: list[str]) -> Column:
        if len(levels) > MAX_LEVELS:
            raise InputError(f"Column {name!r} has {len(levels):,} levels, above the limit of {MAX_LEVELS:,}.")
        if matched:
            self._notes.append(f"Matched levels of {name}: {listed(matched, _MATCHES_SHOWN)} (--exact-text).")
        self.remarks[_Remark.ENCODED].append(f"{name} ({len(levels)})")
        table = self._table
        return Column(name, _in_order(levels, table.frame[name], table.decimal, self._choices.exact_text))


def _in_order(levels: dict[str, str], cells: Any, decimal: str, exact: bool) -> dict[str, str]:
    """Return the levels in the order of a column's categories; or else numbers by their values, and then text."""
    if cells.dtype == "category":
        categories = Cells.of(cells.cat.categories)
        return {key: levels[key] for key in categories.keys(decimal, exact) if key in levels}

    def rank(key: str) -> tuple[float, str]:
        number = number_in(key, ".")
        return math.inf if number is None or math.isnan(number) else number, key

    return {key: levels[key] for key in sorted(levels, key=rank)}


def _are_few(levels: int, rows: int) -> bool:
    """Return whether so many different texts are levels. More of them must each be more common."""
    few = min(FEW_LEVELS, _LEVELS_PER_ROW * rows)
    common = min(_MOST_COMMON_LEVELS, rows / _ROWS_PER_COMMON_LEVEL)
    return levels <= max(2, few, common)


def _is_identifier(table: Table, name: str, values: Floats | None) -> bool:
    """Return whether a column is named like an id, or is the first and has serial numbers. Text has no ``values``."""
    if values is not None and not (values == np.round(values))[~np.isnan(values)].all():
        return False
    if table.has_header and _ID_NAME.fullmatch(name):
        return bool(table.frame[name].nunique() > min(FEW_LEVELS, len(table.frame) / 2))
    if values is None or name != table.frame.columns[0] or len(values) < _FEWEST_SERIALS:
        return False
    distinct = len(np.unique(values))
    if distinct == len(values) and values.min() in (0, 1) and np.median(np.diff(np.sort(values))) == 1:
        return True
    are_long = values.min() > 0 and np.median(values) >= _LONG_SERIAL
    return bool(are_long and not table.has_header and distinct >= _NEARLY_ALL * len(values))


def _refuse_unread_numbers(table: Table, name: str, values: Floats, is_text: Mask, has_few_levels: bool) -> None:
    """Refuse measurements with bounds or several units. So too a few words among many numbers, which are slips."""
    if not has_few_levels and (flaw := why_not_numbers(table.frame[name], table.decimal)):
        cell, reason = flaw
        line = table.lines[(Cells.of(table.frame[name]).texts() == cell).argmax()]
        raise InputError(
            f"{table.name}, line {line}: {quoted(cell)} in column {name!r} {reason}; or use --categorical or --drop."
        )
    numbers = values[~np.isnan(values)]
    has_few_words = is_text.sum() <= max(len(numbers) / _NUMBERS_PER_SLIP, 1)
    if has_few_words and (len(np.unique(numbers)) > _FEW_CODES or (numbers % 1 != 0).any()):
        raise not_a_number(table, name, int(is_text.argmax()), "Mend it, or use --categorical or --drop.")


def not_a_number(table: Table, name: str, row: int, cure: str) -> InputError:
    cell = quoted(table.frame[name].iloc[row])
    return InputError(
        f"{table.name}, line {table.lines[row]}: {cell} in column {name!r} is not a finite number. {cure}"
    )
