"""Checking whether a file's classes can be separated."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from hullgap.arrays import Matrix
from hullgap.errors import OptionError
from hullgap.files.dataset import Dataset
from hullgap.files.delimited import Dialect, Table
from hullgap.files.libsvm import IndexedRows
from hullgap.files.preparation import IndexLayout, Scaling
from hullgap.files.reading import read_rows
from hullgap.kernels.naming import kernel_named
from hullgap.separability.check import check
from hullgap.separability.report import Report
from hullgap.views.wording import Source
from hullgap.workflows.proof_data import preparation_record
from hullgap.workflows.rows import Note, RowOptions, choose_rows


class CheckedFile(NamedTuple):
    """A report on a file, with what its views need. Its proof records how the rows were prepared."""

    report: Report
    naming: Source
    source: Table | IndexedRows
    data: Dataset
    X: Matrix  # the rows that were checked


def check_file(
    file: str,
    dialect: Dialect,
    options: RowOptions,
    kernel_parameters: dict[str, Any],
    check_parameters: dict[str, Any],
    *,
    note: Note,
    progress: Callable[[], AbstractContextManager[None]],
) -> CheckedFile:
    """Return the report of `check`, which gets ``check_parameters`` and runs in the context that ``progress`` gives.

    A linear verdict is about the values as given, so there the scale only measures distances. Under any other
    kernel it is applied to the rows.
    """
    source = read_rows(file, dialect)
    data, scale = choose_rows(source, options, note)
    if kernel_parameters["kernel"] == "linear":
        if scale not in ("standard", "none"):
            raise OptionError(
                "A linear check measures distances with --scale standard or none; no verdict depends on it."
            )
        scale_of_rows = "none"
        scale_of_distances = scale
    else:
        scale_of_rows = scale
        scale_of_distances = "none"

    X = data.X
    scaling = None
    has_gaps_to_fill = options.imputes and not isinstance(data.layout, IndexLayout)
    if has_gaps_to_fill or scale_of_rows != "none":
        scaling = Scaling.fitted(X, data.layout.is_numeric, scale_of_rows)
        X = scaling.apply(X)
    kernel = kernel_named(X=X, **kernel_parameters)
    with progress():
        report = check(X, data.y, kernel=kernel, scale=scale_of_distances, **check_parameters)

    choices = options.choices_for(source)
    report.proof["preparation"] = preparation_record(data, dialect, choices, scaling, options.imputes)
    names_columns = any(pair.columns for pair in report.pairs)
    naming = Source(data.lines, data.layout.features if names_columns else None, scale)
    return CheckedFile(report, naming, source, data, X)
