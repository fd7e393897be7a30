"""Deciding what each column of a table is for."""

import difflib
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import Array, Floats, Mask
from hullgap.errors import InputError
from hullgap.files.cells import Cells, key_of, number_in, numbers_of
from hullgap.files.delimited import Table
from hullgap.files.quantities import Quantity, quantity_of, why_not_numbers
from hullgap.files.tasks import Task

MAX_CLASSES = 1000
MAX_LEVELS = 1000

_ID_NAME = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|uuid|guid)|id[ _.-].*|index|row(?:[ _.]?(?:names?|number))?|unnamed: 0|#)|.*[a-z](?:Id|ID)"
)
_FEW_LEVELS = 20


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
    name: str
    levels: dict[str, str] | None = None  # for text: each level's key and spelling
    quantity: Quantity | None = None  # for dates, and amounts with a unit

    @property
    def features(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels.values()]


def listed(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name if len(name) <= 40 else name[:37] + "..." for name in names[:most]) + more


def _as_words(name: str) -> str:
    return key_of(name.replace("_", " "))


def named_like(wanted: str, names: list[str]) -> str | None:
    if wanted in names:
        return wanted
    for loosened in (key_of, _as_words):
        if alike := [name for name in names if loosened(name) == loosened(wanted)]:
            return alike[0] if len(alike) == 1 else None
    return None


def find_column(table: Table, wanted: str, option: str) -> str:
    """By name in any letter case, or by number from 1."""
    names = list(table.frame.columns)
    if name := named_like(wanted, names):
        return name
    if re.fullmatch(r"\d{1,9}", wanted.strip(), re.ASCII) and 1 <= int(wanted) <= len(names):
        return str(names[int(wanted) - 1])
    close = difflib.get_close_matches(wanted, names, 1)
    hint = (
        f"Did you mean {close[0]!r}?"
        if close
        else f"Give a number from 1 to {len(names)}, or one of: {listed(names, 20)}."
    )
    raise InputError(f"{option}: {table.name} has no column {wanted!r}. {hint}")


def label_column(table: Table, wanted: str | None) -> str:
    if wanted is not None:
        return find_column(table, wanted, "--label")
    if table.has_header and not table.ends_in_label:
        raise InputError(
            f"{table.name} has a header, so name the column to predict with --label. {likely_labels(table)}"
        )
    return str(table.frame.columns[-1])


def likely_labels(table: Table) -> str:
    counts = {name: column.nunique() for name, column in table.frame.iloc[:100_000].items()}
    likely = sorted((name for name in counts if 2 <= counts[name] <= 30), key=counts.__getitem__)
    shown = [name if table.has_header else name.removeprefix("x") for name in likely]
    described = [f"{name} ({counts[column]} values)" for name, column in zip(shown, likely, strict=True)]
    return f"Likely columns: {listed(described, 10)}." if likely else "No column has only a few values."


def read_labels(
    column: object, decimal: str, exact: bool, kept: Collection[str], notes: list[str]
) -> tuple[Array, Mask]:
    """Whole numbers if they all are, otherwise text; and which rows have one. ``kept`` words are never missing."""
    cells = Cells.of(column)
    levels, matched = cells.levels(decimal, exact, kept)
    if matched:
        notes.append(f"Matched labels: {listed([f'{odd!r} as {usual!r}' for odd, usual in matched])} (--exact-text).")
    keys = cells.keys(decimal, exact, kept)
    if words := [
        repr(text) for text, key in zip(cells.spellings, keys, strict=True) if key is None and text[:1].isalpha()
    ]:
        notes.append(
            f"Taken for no label: {listed(words)}. If that is a class, name it in --classes, or --keep the label."
        )
    has_label = np.array([key is not None for key in keys])[cells.codes]
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,17})", key, re.ASCII) for key in levels):
        return np.array([int(key) if key in levels else 0 for key in keys])[cells.codes], has_label
    return np.array([levels.get(key or "", "") for key in keys], object)[cells.codes], has_label


def looks_like_measurements(labels: Array) -> bool:
    distinct = np.unique(labels) if labels.dtype != object else list(dict.fromkeys(labels))
    if len(distinct) <= _FEW_LEVELS:
        return False
    is_fraction = labels.dtype == object and all(
        number_in(text.replace(",", "."), ".") is not None and not text.isdigit() for text in distinct[:5]
    )
    return bool(is_fraction or len(distinct) > min(MAX_CLASSES, 0.6 * len(labels)))


def choose_columns(
    table: Table, label: str | None, choices: Choices, notes: list[str]
) -> tuple[list[Column], str | None]:
    """The columns to use, and the one that identifies a row."""
    drop, keep, categorical, only = (
        {find_column(table, name, f"--{option}") for name in getattr(choices, option)}
        for option in ("drop", "keep", "categorical", "columns")
    )
    if label in drop:
        raise InputError(f"--drop: {label!r} is the label column. Drop another, or choose another label.")
    weights = None if choices.weights is None else find_column(table, choices.weights, "--weights")
    if clash := only & {weights, *drop}:
        raise InputError(f"--columns: {min(clash)!r} is the weights or a dropped column. Leave it out.")
    keep |= only
    others = [name for name in table.frame.columns if name not in (label, weights) and name in (only or [name])]
    columns: list[Column] = []
    ids, empty, bracketed = [], [], []
    texts: list[str] = []
    for name in others:
        cells = table.frame[name]
        values, is_text = numbers_of(cells, table.decimal)
        is_factor = name in categorical or cells.dtype == "category"
        is_numeric = not (is_text.any() or is_factor)
        is_wanted = name in keep | categorical or (len(others) == 1 and is_numeric)
        if not is_wanted and _is_identifier(table, name, values if is_numeric else None):
            ids.append(name)
        elif name in drop:
            continue
        elif is_numeric and np.isnan(values).all():
            empty.append(name)
        elif is_numeric:
            columns.append(Column(name))
            if "(" in str(cells.iloc[np.nanargmin(values)]):
                bracketed.append(name)
        elif not is_factor and (quantity := quantity_of(cells, table.decimal, choices.dates)):
            columns.append(Column(name, quantity=quantity))
        else:
            levels, matched = Cells.of(cells).levels(table.decimal, choices.exact_text)
            are_levels = is_wanted or _are_few(len(levels), len(values))
            if not is_factor:
                _refuse_unread_numbers(table, name, values, is_text, are_levels and len(levels) <= _FEW_LEVELS)
            if is_wanted and len(levels) > MAX_LEVELS:
                raise InputError(f"Column {name!r} has {len(levels):,} levels, above the limit of {MAX_LEVELS:,}.")
            if not (are_levels and levels):
                (texts if levels else empty).append(name)
                continue
            columns.append(Column(name, _in_order(levels, cells, table.decimal, choices.exact_text)))
            if matched:
                pairs = listed([f"{odd!r} as {usual!r}" for odd, usual in matched], 3)
                notes.append(f"Matched levels of {name}: {pairs} (--exact-text).")
    notes += [f"Read {column.name} {column.quantity} (--drop)." for column in columns if column.quantity]
    if choices.dates and not any(column.quantity and column.quantity.dates == choices.dates for column in columns):
        raise InputError(f"--dates: {table.name} has no column of dates that could be {choices.dates}. Leave it out.")
    encoded = [f"{column.name} ({len(column.levels)})" for column in columns if column.levels is not None]
    for names, sentence in (
        ([name for name in ids if name not in drop], "Dropped as ids: {} (--keep)."),
        (texts, "Dropped as free text: {} (--categorical)."),
        (empty, "Dropped as empty: {}."),
        (bracketed, "Read numbers in brackets as negative: {}."),
        (encoded, "One-hot encoded: {} (--drop)."),
    ):
        notes.extend([sentence.format(listed(names))] if names else [])
    if not columns:
        raise InputError(f"{table.name} has no usable column besides the label. {' '.join(notes[-3:])}".strip())
    return columns, next(iter(ids + [name for name in texts if table.frame[name].is_unique]), None)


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
    return levels <= 2 or levels <= min(_FEW_LEVELS, 0.7 * rows) or levels <= min(100, rows / 20)


def _is_identifier(table: Table, name: str, values: Floats | None) -> bool:
    if values is not None and not (values == np.round(values))[~np.isnan(values)].all():
        return False
    if table.has_header and _ID_NAME.fullmatch(name):
        return bool(table.frame[name].nunique() > min(_FEW_LEVELS, len(table.frame) / 2))
    if (
        values is None
        or name != table.frame.columns[0]
        or len(values) < 30
        or len(np.unique(values)) < 0.9 * len(values)
    ):
        return False
    counts_up = (
        np.median(np.abs(np.diff(np.sort(values)))) == 1
        and values.min() in (0, 1)
        and len(np.unique(values)) == len(values)
    )
    return bool(counts_up or (not table.has_header and values.min() > 0 and np.median(values) >= 1e5))


def _refuse_unread_numbers(table: Table, name: str, values: Floats, is_text: Mask, has_few_levels: bool) -> None:
    """Refuse measurements with bounds or several units. So too a few words among many numbers, which are slips."""
    if not has_few_levels and (flaw := why_not_numbers(table.frame[name], table.decimal)):
        line = table.lines[(Cells.of(table.frame[name]).texts() == flaw[0]).argmax()]
        raise InputError(
            f"{table.name}, line {line}: {flaw[0][:40]!r} in column {name!r} {flaw[1]}; or use --categorical or --drop."
        )
    numbers = values[~np.isnan(values)]
    if is_text.sum() <= max(len(numbers) / 9, 1) and (len(np.unique(numbers)) > 10 or (numbers % 1 != 0).any()):
        raise not_a_number(table, name, int(is_text.argmax()), "Mend it, or use --categorical or --drop.")


def not_a_number(table: Table, name: str, row: int, cure: str) -> InputError:
    cell = str(table.frame[name].iloc[row])[:40]
    return InputError(
        f"{table.name}, line {table.lines[row]}: {cell!r} in column {name!r} is not a finite number. {cure}"
    )
