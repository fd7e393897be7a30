"""The label column: which it is, and the classes that it holds."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hullgap.arrays import Array, Mask
from hullgap.errors import InputError
from hullgap.files.cells import FEW_LEVELS, Cells, number_in, spelling
from hullgap.files.levels import MISSING, UNSEEN, Matcher, levels_of
from hullgap.files.names import find_column, listed
from hullgap.files.table import Table

MAX_CLASSES = 1000

_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})", re.ASCII)  # and within int64
_ROWS_LOOKED_AT = 100_000
_MAX_LIKELY_CLASSES = 30
_MAX_SUGGESTED_COLUMNS = 10
_FRACTIONS_LOOKED_AT = 5
_MOSTLY_DISTINCT = 0.6  # classes for each row


def label_column(table: Table, wanted: str | None) -> str:
    """Return the column that is ``wanted``; or the last, in a table whose columns have no names to choose by."""
    if wanted is not None:
        return find_column(table, wanted, "--label")
    if table.has_header and not table.ends_in_label:
        raise InputError(
            f"{table.name} has a header, so name the column to predict with --label. {likely_labels(table)}"
        )
    return str(table.frame.columns[-1])


def likely_labels(table: Table) -> str:
    """Return a sentence that names the columns with few values."""
    counts = {name: column.nunique() for name, column in table.frame.iloc[:_ROWS_LOOKED_AT].items()}
    likely = sorted((name for name in counts if 2 <= counts[name] <= _MAX_LIKELY_CLASSES), key=counts.__getitem__)
    if not likely:
        return "No column has only a few values."
    prefix = "" if table.has_header else "x"  # without which a made-up name is the column's number
    described = [f"{name.removeprefix(prefix)} ({counts[name]} values)" for name in likely]
    return f"Likely columns: {listed(described, _MAX_SUGGESTED_COLUMNS)}."


def read_labels(
    column: Any, decimal: str, exact: bool, kept: Collection[str] | None, notes: list[str]
) -> tuple[Array, Mask]:
    """Return the labels, as whole numbers if all are, and which rows have one. ``kept`` is that of `levels_of`."""
    levels = levels_of(column, decimal, exact, kept=kept)
    if levels.matched:
        notes.append(f"Matched labels: {listed(levels.matched)} (--exact-text).")
    if levels.kept_apart:
        notes.append(f"Kept apart in the label, as codes: {listed(levels.kept_apart)}.")
    if words := [repr(text) for text in levels.missing_words if text[:1].isalpha()]:
        notes.append(
            f"Taken for no label: {listed(words)}. If that is a class, name it in --classes, or --keep the label."
        )
    if all(map(_WHOLE.fullmatch, levels.spellings)):
        labels = np.array([int(key or 0) for key in levels.keys])
    else:
        labels = np.array([levels.spellings.get(key or "", "") for key in levels.keys], object)
    codes = Cells.of(column).codes
    return labels[codes], np.array([key is not None for key in levels.keys])[codes]


def looks_like_measurements(labels: Array) -> bool:
    """Return whether the labels are too many to be meant as classes, or many and fractions."""
    distinct = pd.unique(labels)
    if len(distinct) <= FEW_LEVELS:
        return False
    are_fractions = labels.dtype == object and all(map(_is_fraction, distinct[:_FRACTIONS_LOOKED_AT]))
    return bool(are_fractions or len(distinct) > min(MAX_CLASSES, _MOSTLY_DISTINCT * len(labels)))


def label_keys(labels: Any, classes: Sequence[Any], exact: bool, decimal: str = ".") -> Array:
    """Return the text of the class that each label stands for; its own if it is of none, and None if it is missing."""
    cells, names = Cells.of(pd.Series(labels, dtype=object)), list(map(spelling, classes))
    matcher = Matcher(names, exact)
    places = [matcher.place_of(text, decimal) for text in cells.spellings]
    keys = [
        None if place == MISSING else text if place == UNSEEN else names[place]
        for text, place in zip(cells.spellings, places, strict=True)
    ]
    return np.asarray(np.array(keys, object)[cells.codes])


def _is_fraction(text: str) -> bool:
    return number_in(text.replace(",", "."), ".") is not None and not text.isdigit()
