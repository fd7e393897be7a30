"""What a task is to learn of each row from the label's cells, and which rows have that."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hullgap.arrays import Array, Floats, Mask
from hullgap.errors import InputError
from hullgap.files.cells import FEW_LEVELS, numbers_of, spelling
from hullgap.files.columns import Choices
from hullgap.files.gaps import code_note
from hullgap.files.labels import (
    MAX_CLASSES,
    label_column,
    label_keys,
    likely_labels,
    looks_like_measurements,
    read_labels,
)
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import LONG_LIST, find_column, listed, quoted
from hullgap.files.sparse_rows import SparseRows
from hullgap.files.table import Table
from hullgap.files.tasks import TaskKind, are_measurements, target_values

_LABELS_LOOKED_AT = 1000


class RowOutcomes(NamedTuple):
    y: Array
    has_label: Mask
    is_chosen: Mask  # among the classes that the user wants
    class_order: list[Any] | None = None  # if the file declares one


def likely_task(source: Table | IndexedRows, label: str | None, notes: list[str]) -> TaskKind:
    """Return whether the label holds classes or the targets of a regression."""
    if isinstance(source, SparseRows):
        source, label = source.table([source.column(label, "--label")]), None
    if isinstance(source, Table):
        name = label_column(source, label)
        if _declares_classes(source, source.frame[name]):
            return TaskKind.CLASSIFY
        numbers = target_values(source.frame[name], source.decimal)
    else:
        numbers = target_values(pd.Series(source.labels, dtype=object), ".")
    count = len(np.unique(numbers))
    if are_measurements(numbers):
        notes.append(f"The label has {count:,} different numbers, so this is a regression (--task).")
        return TaskKind.REGRESS
    if count > FEW_LEVELS:
        notes.append(
            f"The label's {count:,} whole numbers are taken for classes. For a regression, add --task regress."
        )
    return TaskKind.CLASSIFY


def outcomes_of(
    source: Table | IndexedRows, cells: pd.Series | None, decimal: str, choices: Choices, notes: list[str]
) -> RowOutcomes:
    """Return the classes or the targets in the label's cells."""
    everywhere = np.ones(len(source.lines), bool)
    if choices.task == TaskKind.OUTLIERS and not choices.classes:
        return RowOutcomes(np.zeros(len(everywhere)), everywhere, everywhere)
    if cells is None:
        raise InputError(f"No column of {source.name} is named as its label. Name the column of classes with --label.")
    if choices.task == TaskKind.REGRESS:
        targets = _targets(source, cells, decimal)
        notes += code_note(str(cells.name or "the label"), targets) if isinstance(source, Table) else []
        return RowOutcomes(targets, _labelled(source, ~np.isnan(targets), notes), everywhere)
    keeps_every_word = isinstance(source, Table) and (
        source.has_nulls or cells.name in [find_column(source, name, "--keep") for name in choices.keep]
    )
    y, has_label = read_labels(cells, decimal, choices.exact_text, None if keeps_every_word else choices.classes, notes)
    _labelled(source, has_label, notes)
    if not (_declares_classes(source, cells) and len(pd.unique(y)) <= MAX_CLASSES):
        _require_classes(source, y[has_label], cells.name)
    is_chosen = _in_chosen_classes(y, has_label, source.name, choices)
    order = (
        y[has_label][np.unique(cells.cat.codes[has_label], return_index=True)[1]].tolist()
        if cells.dtype == "category"
        else None
    )
    return RowOutcomes(y, has_label, is_chosen, order)


def _declares_classes(source: Table | IndexedRows, cells: pd.Series) -> bool:
    return isinstance(source, Table) and bool(cells.dtype == "category")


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
            "number. Mend the cell, or name it in --na; or, if the label holds classes, use --task classify."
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
        wanted = label_keys(choices.classes, present, choices.exact_text)
        names = list(map(spelling, present))
        if unknown := [name for name, key in zip(choices.classes, wanted, strict=True) if key not in names]:
            raise InputError(
                f"--classes: there is no class {unknown[0]!r}. The classes are {listed(names, LONG_LIST)}."
            )
        present = [own for own, name in zip(present, names, strict=True) if name in wanted]
        rows = has_label & pd.Series(y).isin(present).to_numpy()
    if len(present) < 2 and choices.task == TaskKind.CLASSIFY:
        found = f"only one class, {present[0]!r}" if present else "no labelled rows"
        raise InputError(f"{file} has {found}. At least two classes are needed; check --label and --classes.")
    return np.asarray(rows)
