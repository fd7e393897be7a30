"""Checking whether a file's classes can be separated."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hullgap.arrays import Array
from hullgap.errors import InputError, OptionError
from hullgap.files.cells import Cells, numbers_of
from hullgap.files.columns import ID
from hullgap.files.dataset import Dataset, with_missing_levels
from hullgap.files.designs import design_of
from hullgap.files.gaps import without_words
from hullgap.files.index_layout import IndexLayout
from hullgap.files.labels import label_column
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import find_column
from hullgap.files.scaling import Scaling
from hullgap.files.table import Dialect, Table
from hullgap.files.tasks import TaskKind
from hullgap.kernels import Linear
from hullgap.kernels.naming import kernel_for_rows
from hullgap.proofs.numbers import Numbers
from hullgap.separability.check import Options, report_on
from hullgap.separability.design import Design, Interactions, named_interactions
from hullgap.separability.distance import settings_for
from hullgap.separability.logistic import report_on_logistic
from hullgap.separability.logistic_report import LogisticReport
from hullgap.separability.question import Question
from hullgap.separability.report import Report
from hullgap.separability.responses import Meaning, are_shares
from hullgap.separability.wording import Source
from hullgap.workflows.proof_data import long_number_notes, preparation_record
from hullgap.workflows.rows import Note, RowOptions, choose_rows
from hullgap.workflows.units import in_units

_SCORE_DIGITS = 4
_NO_CODE = re.compile(r"@|\S\s+[^\s\d]")  # an address, or a second word
_DIGIT = re.compile(r"\d")


class CheckedFile(NamedTuple):
    """A report on a file, with what its views need. Its proof records how the rows were prepared."""

    report: Report
    naming: Source
    source: Table | IndexedRows
    data: Dataset
    design: Design  # of the rows that were checked


@dataclass(frozen=True)
class FileQuestion:
    """What the user asks about a file."""

    file: str
    dialect: Dialect
    options: RowOptions
    interactions: Sequence[str] | None
    note: Note
    progress: Callable[[], AbstractContextManager[None]]

    def check(self, kernel_parameters: dict[str, Any], options: Options, limits: dict[str, Any]) -> CheckedFile:
        """Return the verdicts. ``limits`` are ``max_time`` and ``n_threads``.

        A linear verdict is about the values as written, so there the scale only measures distances. Under any other
        kernel it is applied to the rows.
        """
        source = self.options.read(self.file, self.dialect)
        data, scale = choose_rows(source, self.options, self.note)
        is_linear = kernel_parameters["kernel"] in ("linear", Linear())
        if is_linear and scale not in ("standard", "none"):
            raise OptionError(
                "A linear check measures distances with --scale standard or none; no verdict depends on it."
            )
        question, interactions, record = self._prepared(source, data, "none" if is_linear else scale, is_linear)
        question = replace(question, design=question.design.with_interactions(interactions))
        kernel = kernel_for_rows(X=question.design.X, weights=question.weights, **kernel_parameters)
        norm = in_units(options.norm, self.options.units, question.design)
        options = replace(options, norm=norm, kernel=kernel, scale=scale if is_linear else "none")
        with self.progress():
            report = report_on(question, options, settings_for(**limits))
        report.proof["preparation"] = record
        report = replace(report, left_out=data.account.summary)
        return CheckedFile(report, Source(data.lines, scale, data.reading_json()), source, data, question.design)

    def check_logistic(self, limits: dict[str, Any]) -> tuple[LogisticReport, Source]:
        """Return whether the logistic fit is finite, and how the report's rows are named."""
        source = self.options.read(self.file, self.dialect)
        has_shares = self._has_shares(source)
        task = TaskKind.REGRESS if has_shares else TaskKind.CLASSIFY
        data, _ = choose_rows(source, replace(self.options, scale="none", task=task), self.note)
        data = with_missing_levels(data)
        question, interactions, record = self._prepared(source, data, "none", True)
        with self.progress():
            report = report_on_logistic(
                question, interactions, Meaning(has_shares, data.class_order), settings_for(**limits)
            )
        report.proof["preparation"] = record
        return replace(report, left_out=data.account.summary), Source(data.lines, reading=data.reading_json())

    def _has_shares(self, source: Table | IndexedRows) -> bool:
        """Return whether the label holds shares of successes. One that the file or the user calls classes does not."""
        choices = self.options.choices_for(source)
        if choices.classes:
            return False
        if not isinstance(source, Table):
            values, _ = numbers_of(pd.Series(source.labels, dtype=object), ".")
            return are_shares(values, False, "a column of a table, with --weights", "name them in --classes")
        label = label_column(source, choices.label)
        is_categorical = label in [find_column(source, name, "--categorical") for name in choices.categorical]
        cells = without_words(source, choices.na)[0].frame[label]
        if is_categorical or cells.dtype == "category" or label in source.text_columns:
            return False
        values, is_word = numbers_of(cells, source.decimal)
        if is_word.any() and ((values < 0) | (values > 1)).any():  # codes such as 250.1 and V10
            return False
        return are_shares(values, choices.weights is not None, "--weights", "name the label in --categorical")

    def _prepared(
        self, source: Table | IndexedRows, data: Dataset, scale: str, is_linear: bool
    ) -> tuple[Question, Interactions, dict[str, Any]]:
        """Return the question without its interactions, those, and the record of how both were made."""
        X, scaling = data.X, None
        if scale != "none" or (self.options.imputes and not isinstance(data.layout, IndexLayout)):
            scaling = Scaling.fitted(X, data.layout.is_numeric, scale)
            X = scaling.apply(X)
        is_written = is_linear and source.long_numbers is not None
        design = design_of(X, data.layout, Numbers.as_written(X) if is_written else Numbers.BINARY)
        interactions = named_interactions(self.interactions, design, "--interact")
        notes = long_number_notes(source, X) if is_written else []
        label = getattr(data.layout, "label", None) if getattr(source, "has_header", False) else "label"
        choices = self.options.choices_for(source)
        record = preparation_record(data, self.dialect, choices, scaling, self.options.imputes, interactions)
        return (
            Question.of(design, data.y, data.weights, label, notes, data.task == TaskKind.REGRESS),
            interactions,
            record,
        )


def _column_of_codes(source: Table, data: Dataset) -> str | None:
    """Return an id that may be shown: one that the user has not dropped, and that holds no names or addresses."""
    ids = [name for name, reason in data.account.columns.items() if reason == ID]
    for name in sorted(ids, key=lambda name: name != getattr(data.layout, "identifier", None)):
        texts = [text for text in Cells.of(source.frame[name]).spellings if text]
        if not any(map(_NO_CODE.search, texts)) and 2 * sum(bool(_DIGIT.search(text)) for text in texts) > len(texts):
            return name
    return None


def suspect_columns(checked: CheckedFile) -> list[tuple[str, Array]]:
    """Return a table of the suspects of all classes, the likeliest first."""
    report, _, source, data, _ = checked
    if report.suspects is None:
        raise InputError("No suspects were found within the limits of size and time. Raise --max-time.")
    lines = data.lines[report.suspects]
    columns = [("line", lines), ("label", data.y[report.suspects])]
    if isinstance(source, Table) and (identifier := _column_of_codes(source, data)):
        columns.insert(
            1, (identifier, Cells.of(source.frame[identifier]).texts()[np.searchsorted(source.lines, lines)])
        )
    scores = np.round(report.suspect_scores or [], _SCORE_DIGITS)
    return [*columns, ("likelier label", np.array(report.likelier_labels, object)), ("score", scores)]
