"""From a file to labelled rows, with a note for every decision on the way."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Mask, Matrix
from hullgap.errors import InputError
from hullgap.files.cells import FEW_LEVELS, Cells, numbers_of
from hullgap.files.columns import Choices, choose_columns
from hullgap.files.labels import label_column, label_keys, likely_labels, looks_like_measurements, read_labels
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import LONG_LIST, find_column, listed, quoted
from hullgap.files.preparation import IndexLayout, TableLayout
from hullgap.files.table import Table
from hullgap.files.tasks import Task, are_measurements, target_values
from hullgap.text import counted

_LABELS_LOOKED_AT = 1000


@dataclass(frozen=True)
class Dataset:
    """Encoded rows, the lines that they came from, and the ``notes`` that tell the user how."""

    X: Matrix  # unscaled; NaN where a value is missing
    y: Array  # classes, or the targets of a regression; a search for outliers does not read it
    lines: Ints
    layout: TableLayout | IndexLayout
    notes: list[str]
    task: Task = Task.CLASSIFY
    weights: Floats | None = None  # all above zero

    def take(self, rows: Mask) -> "Dataset":
        if rows.all():
            return self
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], lines=self.lines[rows], weights=weights)


def likely_task(source: Table | IndexedRows, label: str | None, notes: list[str]) -> Task:
    """Return whether the label holds classes or the targets of a regression."""
    if isinstance(source, Table):
        numbers = target_values(source.frame[label_column(source, label)], source.decimal)
    else:
        numbers = target_values(pd.Series(source.labels, dtype=object), ".")
    count = len(np.unique(numbers))
    if are_measurements(numbers):
        notes.append(f"The label has {count:,} different numbers, so this is a regression (--task).")
        return Task.REGRESS
    if count > FEW_LEVELS:
        notes.append(
            f"The label's {count:,} whole numbers are taken for classes. For a regression, add --task regress."
        )
    return Task.CLASSIFY


def labelled_rows(
    source: Table | IndexedRows, choices: Choices, layout: TableLayout | IndexLayout | None = None
) -> Dataset:
    """Return the rows that take part. With a ``layout``, repeat earlier decisions instead of making them."""
    if layout is not None and isinstance(layout, IndexLayout) != isinstance(source, IndexedRows):
        raise InputError(f"{source.name} is not of the same kind (a table, or LIBSVM) as the original file.")
    if isinstance(source, IndexedRows):
        return _from_indexed(source, choices, layout if isinstance(layout, IndexLayout) else None)
    notes = list(source.notes)
    weights = None
    if choices.weights is not None:
        source, weights = _weighted(source, choices.weights, notes)
    if isinstance(layout, TableLayout):
        source = layout.aligned(source)
    label = _label_of(source, choices, layout, notes)
    if weights is not None and label == find_column(source, choices.weights or "", "--weights"):
        raise InputError(f"--weights: {label!r} is the label column. Name the label with --label.")
    cells = None if label is None else source.frame[label]
    y, rows = _outcomes(source, cells, source.decimal, choices, notes)
    table = source.take(rows)
    if not isinstance(layout, TableLayout):
        columns, identifier = choose_columns(table, label, choices, notes)
        names = tuple(table.frame.columns)
        layout = TableLayout(
            tuple(columns), names, label, identifier, table.has_header, choices.exact_text, table.decimal
        )
    weights = None if weights is None else weights[rows]
    return Dataset(layout.encode(table, notes), y[rows], table.lines, layout, notes, choices.task, weights)


def _label_of(table: Table, choices: Choices, layout: TableLayout | IndexLayout | None, notes: list[str]) -> str | None:
    if isinstance(layout, TableLayout):
        if layout.label is not None and layout.label not in table.frame:
            raise InputError(f"{table.name} lacks the label column, {layout.label!r}.")
        return layout.label
    if choices.task == Task.OUTLIERS and choices.label is None:
        return None
    label = label_column(table, choices.label)
    if choices.label is None:
        notes.append(f"The label is the last column, number {table.frame.shape[1]} (--label).")
    return label


def _weighted(table: Table, wanted: str, notes: list[str]) -> tuple[Table, Floats]:
    """Return the rows whose weight is above zero, and their weights."""
    name = find_column(table, wanted, "--weights")
    weights, _ = numbers_of(table.frame[name], table.decimal)
    if (is_bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(is_bad.argmax())
        raise InputError(
            f"{table.name}, line {table.lines[row]}: the weight {quoted(table.frame[name].iloc[row])} in column "
            f"{name!r} is not a number from 0 up. Mend the cell; 0 leaves the row out."
        )
    if not weights.any():
        raise InputError(f"--weights: every weight in column {name!r} is zero. Choose another column.")
    zeros = np.count_nonzero(weights == 0)
    left_out = f", and {counted(int(zeros), 'row')} of weight 0 not at all" if zeros else ""
    notes.append(f"Rows count as often as {name} says, {weights.sum():,.10g} in all{left_out}.")
    return table.take(weights > 0), weights[weights > 0]


def _from_indexed(source: IndexedRows, choices: Choices, layout: IndexLayout | None) -> Dataset:
    for option in ("label", "drop", "keep", "categorical", "columns", "weights", "dates"):
        if getattr(choices, option):
            raise InputError(f"--{option} is for tables, and {source.name} is a LIBSVM file. Leave it out.")
    notes = ["Indices count from 0."] if source.least_index == 0 else []
    y, rows = _outcomes(source, pd.Series(source.labels, dtype=object), ".", choices, notes)
    base = min(source.least_index, 1)
    if layout is None or source.X.shape[1] > layout.width + layout.base:
        layout = IndexLayout(max(source.X.shape[1] - base, 1), base)
    return Dataset(layout.encode(source), y, source.lines, layout, notes, choices.task).take(rows)


def _outcomes(
    source: Table | IndexedRows, cells: pd.Series | None, decimal: str, choices: Choices, notes: list[str]
) -> tuple[Array, Mask]:
    """Return what the task is to learn of each row from the label's cells, and which rows take part."""
    count = len(source.lines)
    if choices.task == Task.OUTLIERS and not choices.classes:
        return np.zeros(count), np.ones(count, bool)
    if cells is None:
        raise InputError(f"No column of {source.name} is named as its label. Name the column of classes with --label.")
    if choices.task == Task.REGRESS:
        targets = _targets(source, cells, decimal)
        return targets, _labelled(source, ~np.isnan(targets), notes)
    is_kept = isinstance(source, Table) and cells.name in [find_column(source, name, "--keep") for name in choices.keep]
    kept = Cells.of(cells).spellings if is_kept else choices.classes
    y, has_label = read_labels(cells, decimal, choices.exact_text, kept, notes)
    rows = _labelled(source, has_label, notes)
    _require_classes(source, y[rows], cells.name)
    return y, _in_chosen_classes(y, rows, source.name, choices)


def _labelled(source: Table | IndexedRows, has_label: Mask, notes: list[str]) -> Mask:
    """Return the rows that have a label, after saying so if some have none. In a LIBSVM file all must."""
    if not has_label.all():
        line = source.lines[has_label.argmin()]
        if isinstance(source, IndexedRows):
            raise InputError(f"{source.name}, line {line}: the label is missing. Put it first.")
        notes.append(f"Dropped {np.count_nonzero(~has_label):,} rows with no label, from line {line}.")
    return has_label


def _targets(source: Table | IndexedRows, cells: pd.Series, decimal: str) -> Floats:
    """Return the targets of a regression, with NaN where there is none."""
    targets, is_text = numbers_of(cells, decimal)
    if (is_bad := is_text | np.isinf(targets)).any():
        row = int(is_bad.argmax())
        raise InputError(
            f"{source.name}, line {source.lines[row]}: the target {quoted(cells.iloc[row])} is not a finite "
            "number. Mend the cell; or, if the label holds classes, use --task classify."
        )
    if np.isnan(targets).all():
        raise InputError(f"{source.name} has no row with a target. Check --label.")
    return targets


def _require_classes(source: Table | IndexedRows, y: Array, label: Any) -> None:
    """Refuse labels that cannot be meant as classes."""
    if isinstance(source, Table):
        if looks_like_measurements(y):
            raise InputError(
                f"The label column {label!r} has {len(set(y)):,} different values, which look like "
                f"measurements or ids, not classes. Choose another with --label. {likely_labels(source)}"
            )
    elif y.dtype == object and any(several := ["," in text for text in y[:_LABELS_LOOKED_AT]]):
        raise InputError(f"{source.name}, line {source.lines[several.index(True)]}: several labels. Give each row one.")
    elif looks_like_measurements(y):
        raise InputError(
            f"{source.name} has {len(set(y)):,} different labels, which look like measurements, not classes."
        )


def _in_chosen_classes(y: Array, has_label: Mask, file: str, choices: Choices) -> Mask:
    """Return which rows have a label that the user has not left out."""
    rows = has_label
    present = sorted(set(y[has_label].tolist()))
    if choices.classes:
        keys = label_keys(np.array(present, object), choices.exact_text, kept=choices.classes)
        wanted = label_keys(np.array(choices.classes, object), choices.exact_text, kept=choices.classes)
        if unknown := [name for name, key in zip(choices.classes, wanted, strict=True) if key not in keys]:
            known = listed(list(map(str, present)), LONG_LIST)
            raise InputError(f"--classes: there is no class {unknown[0]!r}. The classes are {known}.")
        present = [name for name, key in zip(present, keys, strict=True) if key in wanted]
        rows = has_label & pd.Series(y).isin(present).to_numpy()
    if len(present) < 2 and choices.task == Task.CLASSIFY:
        found = f"only one class, {present[0]!r}" if present else "no labelled rows"
        raise InputError(f"{file} has {found}. At least two classes are needed; check --label and --classes.")
    return np.asarray(rows)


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
    if not is_complete.any():
        raise InputError("No row is complete. Use --missing impute, or --drop a column.")
    if data.task == Task.CLASSIFY and len(set(data.y[is_complete].tolist())) < 2:
        raise InputError("The complete rows have fewer than two classes. Use --missing impute, or --drop a column.")
    return data.take(is_complete)


def note_gaps(data: Dataset) -> None:
    if isinstance(data.layout, TableLayout) and (gaps := data.layout.gaps(data.X)):
        data.notes.append(f"Filled missing values with the median, or with no level: {listed(gaps)} (--missing drop).")
