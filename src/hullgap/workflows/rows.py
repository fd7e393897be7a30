"""The first step of most jobs: from a file and the user's options to labelled rows."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hullgap.arrays import Ints, Matrix
from hullgap.files.columns import Choices
from hullgap.files.dataset import Dataset, labelled_rows, note_gaps, without_gaps
from hullgap.files.gaps import without_words
from hullgap.files.libsvm import IndexedRows
from hullgap.files.outcomes import likely_task
from hullgap.files.reading import read_rows
from hullgap.files.table import Dialect, Known, Table
from hullgap.files.tasks import TaskKind
from hullgap.kernels.naming import kind_of
from hullgap.workflows.counts import check_counts

Note = Callable[..., None]
"""Takes lines that tell the user of a decision, as soon as it is made."""


@dataclass(frozen=True)
class RowOptions:
    """What the user said about a file's rows and columns. Each entry of a list may hold several names."""

    label: str | None = None
    drop: Sequence[str] | None = None
    keep: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    classes: Sequence[str] | None = None
    exact_text: bool = False
    imputes: bool = False  # whether rows with missing values are kept
    scale: str | None = None  # by default, what suits the kind of file
    task: TaskKind | None = TaskKind.CLASSIFY  # None for whatever the label suggests
    columns: Sequence[str] | None = None
    weights: str | None = None
    dates: str | None = None
    units: Sequence[str] | None = None
    na: Sequence[str] | None = None
    groups: str | None = None
    time: str | None = None
    has_groups: bool = True  # False if not even an id that repeats is to be taken for them
    kernel: Any = None  # whose domain the cells must be in

    def read(self, file: str, dialect: Dialect) -> Table | IndexedRows:
        """Return a file's rows, read with what these options tell of them."""
        names = () if self.label is None or self.label.strip().isdecimal() else (self.label,)
        entries = [*(self.keep or ()), *(self.categorical or ()), *filter(None, [self.groups])]
        return read_rows(file, dialect, known=Known(names, (*entries, *names_in(entries))))

    def choices_for(self, source: Table | IndexedRows) -> Choices:
        """Return the options on columns, with their lists split into names."""
        return Choices(
            label=self.label,
            drop=names_in(self.drop, source),
            keep=names_in(self.keep, source),
            categorical=names_in(self.categorical, source),
            classes=names_in(self.classes, source),
            exact_text=self.exact_text,
            task=self.task or TaskKind.CLASSIFY,
            columns=names_in(self.columns, source),
            weights=self.weights,
            dates=self.dates,
            na=names_in(self.na),
            groups=self.groups,
            time=self.time,
        )


class ChosenRows(NamedTuple):
    """A file's labelled rows, and how they are to be scaled."""

    data: Dataset
    scale: str


def choose_rows(source: Table | IndexedRows, options: RowOptions, note: Note) -> ChosenRows:
    """Return the rows that the options choose, and tell of every decision that was made for the user."""
    if options.task is None:
        reasons: list[str] = []
        plain = without_words(source, names_in(options.na))[0] if isinstance(source, Table) else source
        options = replace(options, task=likely_task(plain, options.label, reasons))
        note(*reasons)
    data = labelled_rows(source, options.choices_for(source))
    if not options.has_groups:
        data = replace(data, group_column=None, groups=None, group_doubt=None)
    if not kind_of(options.kernel)._may_be_standardised:
        check_counts(data, source.name, kind_of(options.kernel))
    if not options.imputes:
        data = without_gaps(data)
    note_gaps(data)
    check_cells(options.kernel, data.X, source.name, data.lines, data.layout.features)
    scale = options.scale
    if scale is None and isinstance(source, Table):
        scale = "standard"
        data.notes.append("Standardised the numeric columns (--scale).")
    note(*data.notes)
    return ChosenRows(data, scale or "none")


def check_cells(kernel: Any, X: Matrix, name: str, lines: Ints, features: Sequence[str]) -> None:
    """Refuse a file's cell that the kernel does not take."""
    kind_of(kernel)._check_cells(X, lambda row, column: f"{name}, line {lines[row]}, column {features[column]!r}")


def names_in(entries: Sequence[str] | None, source: Table | IndexedRows | None = None) -> tuple[str, ...]:
    """Return the names, which commas separate unless the whole entry is a column's name or the comma is in quotes."""
    columns = list(getattr(source, "frame", ()))
    names = []
    for entry in entries or ():
        if entry in columns:
            names.append(entry)
        else:
            names += next(csv.reader([" ".join(entry.splitlines())]), [])
    return tuple(name.strip() for name in names if name.strip())
