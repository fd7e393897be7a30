"""Deciding what each column of a table is for.

What the file declares is so. Any other column is used if it can be, and stops the job if it could be read in several
ways. Only a column that names its rows is left out, and then it is listed.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import compress, permutations
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Mask
from hullgap.errors import InputError
from hullgap.files.cells import FEW_LEVELS, Cells, is_missing, is_zero_padded, key_of, numbers_of, sign_of, unit_key
from hullgap.files.identifiers import is_identifier, is_named_as_id
from hullgap.files.levels import Levels, levels_of
from hullgap.files.names import find_column, listed, quoted
from hullgap.files.quantities import Quantity, are_unread_numbers, mixed_signs, quantity_of, why_not_numbers
from hullgap.files.table import Table
from hullgap.files.tasks import TaskKind

MAX_LEVELS = 1000

DROPPED, ID, FREE_TEXT, EMPTY = "dropped by the user", "an id", "most cells differ", "empty"

_MOSTLY_DISTINCT = 0.6  # levels for each filled cell, beyond which the cells name their rows
_FEW_PER_ROW = 0.7  # up to which a few levels are levels even so
_FEW_CODES = 10  # numbers, which may be levels like the words among them
_FEW_WORDS = 5  # different ones among many numbers, which then stand for values
_NUMBERS_PER_SLIP = 9
_LARGEST_FRACTION = 10  # that a sheet's column of percentages is likely to hold
_SHOWN = 3  # matches, or notes

_REMARKS = {
    ID: "Dropped as ids: {} (--keep).",
    FREE_TEXT: "Dropped as free text, in which most cells differ: {} (--categorical).",
    EMPTY: "Dropped as empty: {}.",
    "brackets": "Read numbers in brackets as negative: {}.",
    "percent": "Read percentages as fractions, so that 40% is 0.4: {}.",
    "numerals": "Read as numbers, though they are stored as text: {} (--categorical).",
    "levels": "One-hot encoded: {} (--drop).",
}


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    label: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    exact_text: bool = False
    task: TaskKind = TaskKind.CLASSIFY
    columns: tuple[str, ...] = ()  # the only ones to use, if any are named
    weights: str | None = None
    dates: str | None = None  # their order, if they do not show it
    na: tuple[str, ...] = ()  # further words and numbers that stand for a missing value
    groups: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Column:
    """A column in use, and how its cells become numbers."""

    name: str
    levels: dict[str, str] | None = None  # for text: each level's key and spelling
    quantity: Quantity | None = None  # for dates, and amounts with a unit
    extent: tuple[float, float] | None = None  # for any but text: the least and the greatest value in training
    sign: str | None = None  # of per cent or of a currency, that its cells had in training; "days" for durations

    @property
    def features(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels.values()]


class ChosenColumns(NamedTuple):
    used: list[Column]
    left_out: dict[str, str]  # the reason for each
    identifier: str | None  # the column by which predictions are known
    ids: list[str]  # all that look like ids, used or not


def choose_columns(table: Table, label: str | None, choices: Choices, notes: list[str]) -> ChosenColumns:
    """Return the columns to use, and the reasons for leaving out the others."""
    chooser = _Chooser(table, label, choices, notes)
    columns = [column for column in map(chooser.column, chooser.candidates) if column]

    notes += [f"Read {column.name} {column.quantity} (--drop)." for column in columns if column.quantity]
    has_such_dates = any(column.quantity and column.quantity.dates == choices.dates for column in columns)
    if choices.dates and not has_such_dates and choices.time is None:
        raise InputError(f"--dates: {table.name} has no column of dates that could be {choices.dates}. Leave it out.")
    notes += [remark.format(listed(names)) for kind, remark in _REMARKS.items() if (names := chooser.remarks[kind])]
    if not columns:
        raise InputError(f"{table.name} has no usable column besides the label. {' '.join(notes[-_SHOWN:])}".strip())

    naming = [name for name in chooser.ids if name in chooser.left_out]
    identifier = next((name for name in naming if table.frame[name].is_unique), next(iter(naming), None))
    return ChosenColumns(columns, chooser.left_out, identifier, chooser.ids)


class _Chooser:
    """Judges one column at a time, and collects what is to be said of them all."""

    def __init__(self, table: Table, label: str | None, choices: Choices, notes: list[str]) -> None:
        self._table, self._choices, self._notes = table, choices, notes
        self._drop, self._keep, self._categorical, only = (
            {find_column(table, name, f"--{option}") for name in getattr(choices, option)}
            for option in ("drop", "keep", "categorical", "columns")
        )
        if label in self._drop:
            raise InputError(f"--drop: {label!r} is the label column. Drop another, or choose another label.")
        weights = None if choices.weights is None else find_column(table, choices.weights, "--weights")
        if clash := only & {weights, *self._drop}:
            raise InputError(f"--columns: {min(clash)!r} is the weights or a dropped column. Leave it out.")
        self._wanted = self._keep | only | self._categorical
        self.left_out: dict[str, str] = {}
        if (
            choices.groups is not None
            and (groups := find_column(table, choices.groups, "--groups")) not in self._wanted
        ):
            self.left_out[groups] = "the groups"
        others = [name for name in table.frame.columns if name not in (label, weights, *self.left_out)]
        self.candidates = [name for name in others if name in only or not only]
        self.left_out |= {name: "not among the chosen columns" for name in others if only and name not in only}
        self.ids: list[str] = []
        self.remarks: dict[str, list[str]] = defaultdict(list)

    def column(self, name: str) -> Column | None:
        """Return how to read the column, or None if it is not to be used."""
        table, cells = self._table, self._table.frame[name]
        values, is_word = numbers_of(cells, table.decimal)
        is_declared_factor = cells.dtype == "category"
        is_wanted = name in self._wanted or (len(self.candidates) == 1 and not is_word.any())
        is_id = not (is_wanted or is_declared_factor) and is_identifier(table, name, None if is_word.any() else values)
        if is_id or is_named_as_id(table, name, values):
            self.ids.append(name)
        if name in self._drop or is_id:
            return self._leave_out(name, DROPPED if name in self._drop else ID)
        if is_declared_factor or name in self._categorical:
            return self._of_levels(name, self._levels(name))
        if not is_word.any():
            return self._of_numerals(name, values)
        if quantity := quantity_of(cells, table.decimal, self._choices.dates, allows_bare=name in self._keep):
            return Column(name, quantity=quantity)

        _refuse_unread_numbers(table, name, values, is_word)
        if is_wanted or not _names_its_rows(cells):
            return self._of_levels(name, self._levels(name))
        if are_unread_numbers(Cells.of(cells).texts()[is_word].tolist()):
            raise not_a_number(table, name, int(is_word.argmax()), "Convert the column, or use --drop.")
        return self._leave_out(name, FREE_TEXT)

    def _leave_out(self, name: str, reason: str) -> Column | None:
        self.left_out[name] = reason
        self.remarks[reason].append(name)
        return None

    def _levels(self, name: str) -> Levels:
        table = self._table
        kept = None if table.has_nulls or name in self._keep else ()
        is_text = name in table.text_columns
        return levels_of(table.frame[name], table.decimal, self._choices.exact_text, is_text=is_text, kept=kept)

    def _of_numerals(self, name: str, values: Floats) -> Column | None:
        """Return a column whose every cell is a number or missing. Text, and leading zeros, make codes of them."""
        table, cells = self._table, self._table.frame[name]
        if np.isnan(values).all() and not (table.has_nulls and cells.notna().any() and name in table.text_columns):
            return self._leave_out(name, EMPTY)
        if cells.dtype.kind != "O":
            return Column(name, sign="days" if cells.dtype.kind == "m" else None)
        texts = [text for text in Cells.of(cells).spellings if text]
        is_text = name in table.text_columns and not any(map(sign_of, texts))
        is_padded = any(map(is_zero_padded, texts))
        if (is_text or is_padded) and name not in self._keep:
            if not _names_its_rows(cells):
                return self._of_levels(name, self._levels(name))
            if is_padded or not np.nan_to_num(values % 1).any():  # whole numerals that all differ may be ids
                raise InputError(
                    f"{table.name}: column {name!r} holds numerals {'as text' if is_text else 'with leading zeros'}, "
                    "which may be numbers or codes. Say which with --keep or --categorical, or use --drop."
                )
            self.remarks["numerals"].append(name)
        if name not in self._keep and (pair := _one_fraction_twice(Cells.of(cells), table.decimal)):
            raise InputError(
                f"{table.name}: column {name!r} has both {pair[0]} and {pair[1]}, which may be one number or two "
                "codes. Say which with --keep or --categorical."
            )
        if flaw := mixed_signs(texts, table.decimal):
            raise _unreadable(table, name, *flaw)
        self.remarks["brackets"] += [name] if any("(" in text for text in texts) else []
        self.remarks["percent"] += [name] if any("%" in text for text in texts) else []
        return Column(name, sign=next(filter(None, map(sign_of, texts)), None))

    def _of_levels(self, name: str, levels: Levels) -> Column | None:
        if not levels.spellings:
            return self._leave_out(name, EMPTY)
        if len(levels.spellings) > MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {len(levels.spellings):,} levels, above the limit of {MAX_LEVELS:,}. Merge its "
                "rare levels, or use --drop."
            )
        if levels.matched:
            self._notes.append(f"Matched levels of {name}: {listed(levels.matched, _SHOWN)} (--exact-text).")
        if levels.kept_apart:
            self._notes.append(f"Kept apart in {name}, as codes: {listed(levels.kept_apart, _SHOWN)}.")
        if levels.missing_words:
            self._notes.append(
                f"Taken for missing in {name}: {listed(list(map(repr, levels.missing_words)))} (--keep)."
            )
        self.remarks["levels"].append(f"{name} ({len(levels.spellings)})")
        return Column(name, levels.spellings)


def _one_fraction_twice(cells: Cells, decimal: str) -> tuple[str, str] | None:
    """Return two spellings such as 250.1 and 250.10, if both recur among a few values."""
    if len(cells.spellings) > FEW_LEVELS:
        return None
    recurring = [text for text, count in zip(cells.spellings, cells.counts, strict=True) if count > 1]
    for short, long in permutations(recurring, 2):
        if long.rstrip("0") == short and short.partition(decimal)[2].isdecimal():
            return short, long
    return None


def _names_its_rows(cells: object) -> bool:
    """Return whether so few cells repeat that a level could say nothing of another row."""
    column = Cells.of(cells)
    filled = {text: count for text, count in zip(column.spellings, column.counts, strict=True) if not is_missing(text)}
    most = max(_MOSTLY_DISTINCT * sum(filled.values()), min(FEW_LEVELS, _FEW_PER_ROW * len(column.codes)), 2)
    return len(set(map(key_of, filled))) > most


def _refuse_unread_numbers(table: Table, name: str, values: Floats, is_word: Mask) -> None:
    """Refuse measurements among which stand bounds, several units, slips or words for values."""
    cells = table.frame[name]
    if cells.nunique() > FEW_LEVELS and (flaw := why_not_numbers(cells, table.decimal)):
        raise _unreadable(table, name, *flaw)
    numbers, words = values[~np.isnan(values)], set(Cells.of(cells).texts()[is_word])
    are_slips = is_word.sum() <= max(len(numbers) / _NUMBERS_PER_SLIP, 1)
    are_many = len(np.unique(numbers)) > _FEW_CODES
    if (are_many and (are_slips or len(words) <= _FEW_WORDS)) or (are_slips and (numbers % 1 != 0).any()):
        cure = "Mend it; name it in --na if it means a missing value; or use --categorical or --drop."
        raise not_a_number(table, name, int(is_word.argmax()), cure)


def _unreadable(table: Table, name: str, cell: str, reason: str) -> InputError:
    line = table.lines[(Cells.of(table.frame[name]).texts() == cell).argmax()]
    return InputError(
        f"{table.name}, line {line}: {quoted(cell)} in column {name!r} {reason}; or use --categorical or --drop."
    )


def require_same_unit(table: Table, column: Column) -> None:
    """Refuse a later file's cell whose sign or unit is not that of training, though it would be read as a number."""
    if table.frame[column.name].dtype.kind != "O":
        return
    unit = column.quantity and column.quantity.unit
    cells = Cells.of(table.frame[column.name])
    for text in compress(cells.spellings, cells.counts):
        sign, suffix = sign_of(text), text[-len(unit or "") :]
        is_other_unit = unit and key_of(suffix) == key_of(unit) and unit_key(suffix) != unit_key(unit)
        is_other_sign = sign and column.sign not in (None, sign)
        # Training saw no fractions, so its numbers may have been percentages without their sign.
        is_other_scale = sign == "%" and column.sign is None and max(column.extent or [0]) > _LARGEST_FRACTION
        if is_other_unit or is_other_sign or is_other_scale:
            raise InputError(
                f"{table.name}, line {table.lines[(cells.texts() == text).argmax()]}: {quoted(text)} in column "
                f"{column.name!r} is not in the unit of training, {unit or column.sign or 'plain numbers'}. Convert it."
            )


def not_a_number(table: Table, name: str, row: int, cure: str) -> InputError:
    cell = quoted(table.frame[name].iloc[row])
    return InputError(
        f"{table.name}, line {table.lines[row]}: {cell} in column {name!r} is not a finite number. {cure}"
    )
