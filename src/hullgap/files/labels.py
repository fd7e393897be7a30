"""The label column: which it is, and the classes that it holds."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from hullgap.arrays import Array, Mask
from hullgap.errors import InputError
from hullgap.files.cells import FEW_LEVELS, Cells, number_in
from hullgap.files.names import find_column, listed
from hullgap.files.table import Table

MAX_CLASSES = 1000

_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})", re.ASCII)  # and within int64
_ROWS_LOOKED_AT = 100_000
_MOST_LIKELY_CLASSES = 30
_MOST_SUGGESTED = 10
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
    likely = sorted((name for name in counts if 2 <= counts[name] <= _MOST_LIKELY_CLASSES), key=counts.__getitem__)
    if not likely:
        return "No column has only a few values."
    prefix = "" if table.has_header else "x"  # without which a made-up name is the column's number
    described = [f"{name.removeprefix(prefix)} ({counts[name]} values)" for name in likely]
    return f"Likely columns: {listed(described, _MOST_SUGGESTED)}."


def read_labels(column: Any, decimal: str, exact: bool, kept: Collection[str], notes: list[str]) -> tuple[Array, Mask]:
    """Return the labels, as whole numbers if all are, and which rows have one. ``kept`` words are never missing."""
    cells = Cells.of(column)
    levels, matched = cells.levels(decimal, exact, kept)
    if matched:
        notes.append(f"Matched labels: {listed(matched)} (--exact-text).")
    keys = cells.keys(decimal, exact, kept)
    missing = [text for text, key in zip(cells.spellings, keys, strict=True) if key is None]
    if words := [repr(text) for text in missing if text[:1].isalpha()]:
        notes.append(
            f"Taken for no label: {listed(words)}. If that is a class, name it in --classes, or --keep the label."
        )
    has_label = np.array([key is not None for key in keys])
    if all(map(_WHOLE.fullmatch, levels)):
        labels = np.array([int(key) if key in levels else 0 for key in keys])
    else:
        labels = np.array([levels.get(key or "", "") for key in keys], object)
    return labels[cells.codes], has_label[cells.codes]


def looks_like_measurements(labels: Array) -> bool:
    """Return whether the labels are too many to be meant as classes, or many and fractions."""
    distinct = pd.unique(labels)
    if len(distinct) <= FEW_LEVELS:
        return False
    are_fractions = labels.dtype == object and all(map(_is_fraction, distinct[:_FRACTIONS_LOOKED_AT]))
    return bool(are_fractions or len(distinct) > min(MAX_CLASSES, _MOSTLY_DISTINCT * len(labels)))


def label_keys(labels: Any, exact: bool, decimal: str = ".", kept: Collection[str] = ()) -> Array:
    """Return what labels from different files are compared by, with None where there is no label."""
    cells = Cells.of(pd.Series(labels, dtype=object))
    return np.asarray(np.array(cells.keys(decimal, exact, kept), object)[cells.codes])


def _is_fraction(text: str) -> bool:
    return number_in(text.replace(",", "."), ".") is not None and not text.isdigit()
