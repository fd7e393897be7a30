"""From a file to labelled rows, with a note for every decision on the way and an account of all that is left out."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Mask, Matrix
from hullgap.errors import InputError
from hullgap.files.account import Account
from hullgap.files.cells import numbers_of
from hullgap.files.columns import Choices, choose_columns
from hullgap.files.former_reading import with_former_labels
from hullgap.files.gaps import code_note, without_words
from hullgap.files.identifiers import group_doubt, groups_in, likely_groups, times_in
from hullgap.files.index_layout import IndexLayout
from hullgap.files.labels import label_column
from hullgap.files.levels import MISSING_LEVEL
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import find_column, listed, quoted
from hullgap.files.outcomes import RowOutcomes, outcomes_of
from hullgap.files.preparation import EDITION, TableLayout
from hullgap.files.sparse_columns import choose_attributes
from hullgap.files.sparse_rows import SparseLayout, SparseRows
from hullgap.files.table import Table
from hullgap.files.tasks import TaskKind
from hullgap.text import counted

_FOR_TABLES = ("label", "drop", "keep", "categorical", "columns", "weights", "dates", "na", "groups", "time")
_PER_ROW = ("X", "y", "lines", "weights", "groups", "times")
_MOSTLY_EMPTY = 0.5  # share of a column's cells
_MISSING_SPELLING = "(missing)"


@dataclass(frozen=True)
class Dataset:
    """Encoded rows, the lines that they came from, and the ``notes`` that tell the user how."""

    X: Matrix  # unscaled; NaN where a value is missing
    y: Array  # classes, or the targets of a regression; a search for outliers does not read it
    lines: Ints
    layout: TableLayout | IndexLayout
    notes: list[str]
    task: TaskKind = TaskKind.CLASSIFY
    weights: Floats | None = None  # all above zero
    account: Account = field(default_factory=Account)
    group_column: str | None = None  # that the user named, or else an id that repeats
    groups: Ints | None = None
    group_doubt: str | None = None  # what the user must settle before rows are held out
    times: Floats | None = None
    class_order: list[Any] | None = None  # if the file declares one

    def take(self, rows: Mask) -> "Dataset":
        if rows.all():
            return self
        return replace(self, **{name: own[rows] for name in _PER_ROW if (own := getattr(self, name)) is not None})

    def without(self, rows: Mask, reason: str) -> "Dataset":
        """Return the other rows, with those entered in the account."""
        return replace(self.take(~rows), account=self.account.without_rows(self.lines[rows], reason))

    def reading_json(self) -> dict[str, Any]:
        """Return how the file was read: what takes part, what does not and why, and the notes."""
        columns = [column.name for column in self.layout.columns] if isinstance(self.layout, TableLayout) else None
        return {"rows": len(self.lines), "columns": columns} | self.account.as_json() | {"notes": self.notes}


def labelled_rows(
    source: Table | IndexedRows, choices: Choices, layout: TableLayout | IndexLayout | None = None
) -> Dataset:
    """Return the rows that take part. With a ``layout``, repeat earlier decisions instead of making them."""
    kinds = ((IndexLayout, IndexedRows), (SparseLayout, SparseRows))
    if layout is not None and any(isinstance(layout, own) != isinstance(source, rows) for own, rows in kinds):
        raise InputError(
            f"{source.name} is not of the same kind (a table, sparse ARFF or LIBSVM) as the original file."
        )
    if isinstance(source, SparseRows):
        return _from_sparse(source, choices, layout if isinstance(layout, SparseLayout) else None)
    if isinstance(source, IndexedRows):
        return _from_indexed(source, choices, layout if isinstance(layout, IndexLayout) else None)
    return _from_table(source, choices, layout if isinstance(layout, TableLayout) else None)


def account_of(table: Table) -> Account:
    """Return what the reader itself has left out."""
    return Account(other_lines=table.skipped).without_rows(np.array(table.totals), "a total or another summary")


def emptied(table: Table, words: tuple[str, ...], notes: list[str]) -> Table:
    """Return the table without the values that the user has named as missing."""
    table, count = without_words(table, words)
    if words:
        notes.append(f"Took {counted(count, 'cell')} for missing: {listed(list(map(repr, words)))} (--na).")
    return table


def encoded(table: Table, label: str | None, choices: Choices, notes: list[str]) -> Dataset:
    """Decide on the columns of a table, and return its rows, as yet with no outcomes."""
    chosen = choose_columns(table, label, choices, notes)
    layout = TableLayout.of(table, chosen, label, choices)
    X = layout.encode(table, notes)
    for column, first in zip(layout.columns, layout.firsts, strict=True):
        notes += code_note(column.name, X[:, first]) if column.levels is None else []
    named = None if choices.groups is None else find_column(table, choices.groups, "--groups")
    group_column = named or likely_groups(table, chosen.ids)
    return Dataset(
        X,
        np.zeros(len(X)),
        table.lines,
        layout.with_extents(X),
        notes,
        account=Account(columns=chosen.left_out),
        group_column=group_column,
        group_doubt=group_doubt(table, group_column, [] if named else chosen.ids),
        groups=None if group_column is None else groups_in(table, group_column),
        times=None
        if choices.time is None
        else times_in(table, find_column(table, choices.time, "--time"), choices.dates),
    )


def _from_table(source: Table, choices: Choices, layout: TableLayout | None) -> Dataset:
    notes, account = list(source.notes), account_of(source)
    source = emptied(source, choices.na, notes)
    weights = _weights_of(source, choices.weights, notes)
    if weights is not None:
        account = account.without_rows(source.lines[weights == 0], "a weight of 0")
        source, weights = source.take(weights > 0), weights[weights > 0]
    if layout is not None:
        source = _as_recorded(source, layout, choices)
    label = _label_of(source, choices, layout, notes)
    for option in ("weights", "groups", "time") if layout is None else ():
        if (wanted := getattr(choices, option)) is not None and label == find_column(source, wanted, f"--{option}"):
            raise InputError(f"--{option}: {label!r} is the label column. Name the label with --label.")
    outcomes = outcomes_of(source, None if label is None else source.frame[label], source.decimal, choices, notes)
    rows = outcomes.has_label & outcomes.is_chosen
    table = source.take(rows)
    if layout is None:
        data = encoded(table, label, choices, notes)
    else:
        data = Dataset(layout.encode(table, notes), outcomes.y[rows], table.lines, layout, notes)
    return replace(
        data,
        y=outcomes.y[rows],
        task=choices.task,
        weights=None if weights is None else weights[rows],
        account=_without_outcome(account, source.lines, outcomes).without_columns(data.account.columns),
        class_order=outcomes.class_order,
    )


def _without_outcome(account: Account, lines: Ints, outcomes: RowOutcomes) -> Account:
    account = account.without_rows(lines[~outcomes.has_label], "no label")
    return account.without_rows(lines[outcomes.has_label & ~outcomes.is_chosen], "of a class that was not chosen")


def _as_recorded(source: Table, layout: TableLayout, choices: Choices) -> Table:
    source = layout.cleaned(layout.aligned(source), has_target=choices.task == TaskKind.REGRESS)
    if layout.edition != EDITION and choices.task == TaskKind.CLASSIFY and layout.label in source.frame:
        return with_former_labels(source, str(layout.label), choices.exact_text, choices.classes)
    return source


def _label_of(table: Table, choices: Choices, layout: TableLayout | None, notes: list[str]) -> str | None:
    if layout is not None:
        if layout.label is not None and layout.label not in table.frame:
            raise InputError(f"{table.name} lacks the label column, {layout.label!r}.")
        return layout.label
    if choices.task == TaskKind.OUTLIERS and choices.label is None:
        return None
    label = label_column(table, choices.label)
    if choices.label is None:
        notes.append(f"The label is the last column, number {table.frame.shape[1]} (--label).")
    return label


def _weights_of(table: Table, wanted: str | None, notes: list[str]) -> Floats | None:
    """Return the weights in the column that is ``wanted``, or else any that the file itself gives to its rows."""
    if table.weights is None:
        return None if wanted is None else _weights_in(table, wanted, notes)
    if wanted is not None:
        raise InputError(f"--weights: the rows of {table.name} have weights of their own, in braces. Leave it out.")
    if not table.weights.any():
        raise InputError(f"Every row of {table.name} has the weight 0. Remove the weights in braces.")
    notes.append(f"Rows count as often as their weights in braces say, {table.weights.sum():,.10g} in all.")
    return table.weights


def _weights_in(table: Table, wanted: str, notes: list[str]) -> Floats:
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
    return weights


def _from_sparse(source: SparseRows, choices: Choices, layout: SparseLayout | None) -> Dataset:
    layout, parts, left_out = choose_attributes(source, choices, layout)
    table = source.table(list(dict.fromkeys(filter(None, [layout.label, *parts.values()]))))
    notes = ["Read as sparse rows: the first level of an attribute has no column, and only --scale scales them."]
    if choices.label is None and layout.label == source.attributes[-1].name:
        notes.append(f"The label is the last column, {layout.label} (--label).")
    weights = _weights_of(table, parts.get("weights"), notes)
    has_weight = np.ones(len(table.lines), bool) if weights is None else weights > 0
    account = Account(columns=left_out).without_rows(table.lines[~has_weight], "a weight of 0")
    table = table.take(has_weight)
    cells = None if layout.label is None else table.frame[layout.label]
    outcomes = outcomes_of(table, cells, ".", replace(choices, keep=()), notes)
    account = _without_outcome(account, table.lines, outcomes)
    rows = outcomes.has_label & outcomes.is_chosen
    table = table.take(rows)
    is_used = np.isin(source.lines, table.lines)
    return Dataset(
        layout.matrix(source, is_used),
        outcomes.y[rows],
        table.lines,
        layout,
        notes,
        choices.task,
        weights=None if weights is None else weights[is_used],
        account=account,
        group_column=parts.get("groups"),
        groups=groups_in(table, parts["groups"]) if "groups" in parts else None,
        times=times_in(table, parts["time"], None) if "time" in parts else None,
        class_order=outcomes.class_order,
    )


def _from_indexed(source: IndexedRows, choices: Choices, layout: IndexLayout | None) -> Dataset:
    for option in _FOR_TABLES:
        if getattr(choices, option):
            raise InputError(f"--{option} is for tables, and {source.name} is a LIBSVM file. Leave it out.")
    notes = ["Indices count from 0."] if source.least_index == 0 else []
    outcomes = outcomes_of(source, pd.Series(source.labels, dtype=object), ".", choices, notes)
    base = min(source.least_index, 1)
    if layout is None or source.X.shape[1] > layout.width + layout.base:
        layout = IndexLayout(max(source.X.shape[1] - base, 1), base)
    account = _without_outcome(Account(), source.lines, outcomes)
    data = Dataset(layout.encode(source), outcomes.y, source.lines, layout, notes, choices.task, account=account)
    return data.take(outcomes.has_label & outcomes.is_chosen)


def without_gaps(data: Dataset) -> Dataset:
    """Drop the columns that are mostly empty, and then the rows that are incomplete."""
    if sp.issparse(data.X) or not isinstance(data.layout, TableLayout):
        return data
    columns = data.layout.columns
    is_kept = np.isnan(data.X[:, data.layout.firsts]).mean(axis=0) <= _MOSTLY_EMPTY
    if not is_kept.all():
        dropped = [column.name for column, kept in zip(columns, is_kept, strict=True) if not kept]
        if not is_kept.any():
            raise InputError("Every column is mostly empty. Use --missing impute.")
        data.notes.append(f"Dropped as mostly empty: {listed(dropped)} (--missing impute).")
        data = replace(
            data,
            X=data.X[:, np.repeat(is_kept, [len(column.features) for column in columns])],
            layout=replace(data.layout, columns=tuple(column for column in columns if column.name not in dropped)),
            account=data.account.without_columns(dict.fromkeys(dropped, "mostly empty")),
        )
    is_complete = ~np.isnan(data.X).any(axis=1)
    if not is_complete.all():
        data.notes.append(
            f"Dropped {np.count_nonzero(~is_complete):,} of {len(data.y):,} rows as incomplete (--missing impute)."
        )
    if not is_complete.any():
        raise InputError("No row is complete. Use --missing impute, or --drop a column.")
    if data.task == TaskKind.CLASSIFY and len(set(data.y[is_complete].tolist())) < 2:
        raise InputError("The complete rows have fewer than two classes. Use --missing impute, or --drop a column.")
    return data.without(~is_complete, "incomplete")


def with_missing_levels(data: Dataset) -> Dataset:
    """Give the missing cells of each factor a level of their own, so that they are not taken for its reference."""
    if not isinstance(data.layout, TableLayout):
        return data
    blocks, columns = [], []
    for column, block in zip(data.layout.columns, np.split(data.X, data.layout.firsts[1:], axis=1), strict=True):
        if column.levels is not None and (is_missing := np.isnan(block[:, 0])).any():
            column = replace(column, levels=column.levels | {MISSING_LEVEL: _MISSING_SPELLING})
            block = np.column_stack([np.nan_to_num(block), is_missing])
        blocks.append(block)
        columns.append(column)
    return replace(data, X=np.hstack(blocks), layout=replace(data.layout, columns=tuple(columns)))


def note_gaps(data: Dataset) -> None:
    if isinstance(data.layout, TableLayout) and (gaps := data.layout.gaps(data.X)):
        data.notes.append(f"Filled missing values with the median, or with no level: {listed(gaps)} (--missing drop).")
