"""From a file to labelled rows, with a note for every decision on the way."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hullgap.arrays import Array, Ints, Mask, Matrix
from hullgap.errors import InputError
from hullgap.files.cells import Cells
from hullgap.files.columns import (
    Choices,
    choose_columns,
    label_column,
    likely_labels,
    listed,
    looks_like_measurements,
    read_labels,
)
from hullgap.files.delimited import Table
from hullgap.files.libsvm import IndexedRows
from hullgap.files.preparation import IndexLayout, TableLayout


@dataclass(frozen=True)
class Dataset:
    X: Matrix  # unscaled; NaN where a value is missing
    y: Array
    lines: Ints
    layout: TableLayout | IndexLayout
    notes: list[str]

    def take(self, rows: Mask) -> "Dataset":
        return self if rows.all() else replace(self, X=self.X[rows], y=self.y[rows], lines=self.lines[rows])


def labelled_rows(
    source: Table | IndexedRows, choices: Choices, layout: TableLayout | IndexLayout | None = None
) -> Dataset:
    """With a ``layout``, repeat earlier decisions instead of making them."""
    if layout is not None and isinstance(layout, IndexLayout) != isinstance(source, IndexedRows):
        raise InputError(f"{source.name} is not of the same kind (a table, or LIBSVM) as the original file.")
    if isinstance(source, IndexedRows):
        return _from_indexed(source, choices, layout if isinstance(layout, IndexLayout) else None)
    notes = list(source.notes)
    if isinstance(layout, TableLayout):
        source, label = layout.aligned(source), layout.label
        if label not in source.frame:
            raise InputError(f"{source.name} lacks the label column, {label!r}.")
    else:
        label = label_column(source, choices.label)
        if choices.label is None:
            notes.append(f"The label is the last column, number {source.frame.shape[1]} (--label).")
    y, has_label = read_labels(source.frame[label], source.decimal, choices.exact_text, notes)
    if looks_like_measurements(y[has_label]):
        raise InputError(
            f"The label column {label!r} has {len(set(y[has_label])):,} different values, which look like "
            f"measurements or ids, not classes. Choose another with --label. {likely_labels(source)}"
        )
    rows = _chosen_rows(y, has_label, source, choices, notes)
    table = source.take(rows)
    if not isinstance(layout, TableLayout):
        columns, identifier = choose_columns(table, label, choices, notes)
        names = tuple(table.frame.columns)
        layout = TableLayout(tuple(columns), names, label, identifier, table.has_header, choices.exact_text)
    return Dataset(layout.encode(table, notes), y[rows], table.lines, layout, notes)


def _from_indexed(source: IndexedRows, choices: Choices, layout: IndexLayout | None) -> Dataset:
    for option in ("label", "drop", "keep", "categorical"):
        if getattr(choices, option):
            raise InputError(f"--{option} is for tables, and {source.name} is a LIBSVM file. Leave it out.")
    notes = ["Indices count from 0."] if source.least_index == 0 else []
    y, has_label = read_labels(pd.Series(source.labels, dtype=object), ".", choices.exact_text, notes)
    if not has_label.all():
        raise InputError(f"{source.name}, line {source.lines[has_label.argmin()]}: the label is missing. Put it first.")
    if y.dtype == object and (several := ["," in label for label in y[:1000]]) and any(several):
        raise InputError(f"{source.name}, line {source.lines[several.index(True)]}: several labels. Give each row one.")
    if looks_like_measurements(y):
        raise InputError(
            f"{source.name} has {len(set(y)):,} different labels, which look like measurements, not classes."
        )
    base = min(source.least_index, 1)
    if layout is None or source.X.shape[1] > layout.width + layout.base:
        layout = IndexLayout(max(source.X.shape[1] - base, 1), base)
    return Dataset(layout.encode(source), y, source.lines, layout, notes).take(
        _chosen_rows(y, has_label, source, choices, notes)
    )


def _chosen_rows(y: Array, has_label: Mask, source: Any, choices: Choices, notes: list[str]) -> Mask:
    if not has_label.all():
        notes.append(
            f"Dropped {np.count_nonzero(~has_label):,} rows with no label, "
            f"from line {source.lines[has_label.argmin()]}."
        )
    rows, present = has_label, sorted(set(y[has_label].tolist()))
    if choices.classes:
        keys = label_keys(np.array(present, object), choices.exact_text)
        wanted = label_keys(np.array(choices.classes, object), choices.exact_text)
        if unknown := [name for name, key in zip(choices.classes, wanted, strict=True) if key not in keys]:
            raise InputError(
                f"--classes: there is no class {unknown[0]!r}. The classes are {listed(list(map(str, present)), 20)}."
            )
        present = [name for name, key in zip(present, keys, strict=True) if key in wanted]
        rows = has_label & pd.Series(y).isin(present).to_numpy()
    if len(present) < 2:
        found = f"only one class, {present[0]!r}" if present else "no labelled rows"
        raise InputError(f"{source.name} has {found}. At least two classes are needed; check --label and --classes.")
    return np.asarray(rows)


def label_keys(labels: Any, exact: bool, decimal: str = ".") -> Array:
    """What labels from different files are compared by; None where there is no label."""
    cells = Cells.of(pd.Series(labels, dtype=object))
    return np.asarray(np.array(cells.keys(decimal, exact), object)[cells.codes])


def without_gaps(data: Dataset) -> Dataset:
    """Drop the columns that are mostly empty, and then the rows that are incomplete."""
    if sp.issparse(data.X) or not isinstance(data.layout, TableLayout):
        return data
    columns = data.layout.columns
    firsts = np.cumsum([0] + [len(column.features) for column in columns])
    is_kept = np.isnan(data.X[:, firsts[:-1]]).mean(axis=0) <= 0.5
    if not is_kept.all():
        dropped = [column.name for column, kept in zip(columns, is_kept, strict=True) if not kept]
        if not is_kept.any():
            raise InputError("Every column is mostly empty. Use --missing impute.")
        data.notes.append(f"Dropped as mostly empty: {listed(dropped)} (--missing impute).")
        layout = replace(data.layout, columns=tuple(column for column in columns if column.name not in dropped))
        data = replace(data, X=data.X[:, np.repeat(is_kept, np.diff(firsts))], layout=layout)
    is_complete = ~np.isnan(data.X).any(axis=1)
    if not is_complete.all():
        data.notes.append(
            f"Dropped {np.count_nonzero(~is_complete):,} of {len(data.y):,} rows as incomplete (--missing impute)."
        )
    if len(set(data.y[is_complete].tolist())) < 2:
        raise InputError("The complete rows have fewer than two classes. Use --missing impute, or --drop a column.")
    return data.take(is_complete)


def note_gaps(data: Dataset) -> None:
    if isinstance(data.layout, TableLayout) and np.isnan(data.X).any():
        firsts = np.cumsum([0] + [len(column.features) for column in data.layout.columns[:-1]])
        counts = np.isnan(data.X[:, firsts]).sum(axis=0)
        gaps = [f"{column.name} ({count})" for column, count in zip(data.layout.columns, counts, strict=True) if count]
        data.notes.append(f"Filled missing values with the median, or with no level: {listed(gaps)} (--missing drop).")
