"""The preparation that a proof records, so that `verify` sees the very rows that `check` saw.

The record is not trusted. Its choices, such as the columns, are stated in the result. What follows from those
choices and the file, such as the levels and the scaling, is worked out again and compared.
"""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hullgap.arrays import Matrix, dense, entries
from hullgap.errors import InputError
from hullgap.files.cells import is_missing
from hullgap.files.columns import Choices
from hullgap.files.dataset import Dataset, labelled_rows, without_gaps
from hullgap.files.documents import DamagedProofError
from hullgap.files.index_layout import IndexLayout
from hullgap.files.libsvm import IndexedRows
from hullgap.files.preparation import EDITION, TableLayout, layout_from_json, layout_to_json
from hullgap.files.scaling import Scaling, scaling_from_json, scaling_to_json
from hullgap.files.sparse_rows import SparseLayout, SparseRows
from hullgap.files.table import Dialect, Known, Table
from hullgap.files.tasks import TaskKind
from hullgap.proofs.statement import SCALES as SCALE_WORDS
from hullgap.separability.design import Interactions
from hullgap.text import counted

_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError)  # what a damaged record can raise
_RECORD_KEYS = {"layout", "dialect", "classes", "exact_text", "imputed"}
_OPTIONAL_KEYS = {"scaling", "weights", "interactions"}
_SCALING_AGREEMENT = 1e-12  # means and deviations differ by less between machines


class PreparedRows(NamedTuple):
    """The rows that a proof is checked on, and all that sets them apart from the file, under its own names."""

    data: Dataset
    label: str | None
    columns: list[str]
    scale: str
    notes: list[str]


def preparation_record(
    data: Dataset,
    dialect: Dialect,
    choices: Choices,
    scaling: Scaling | None,
    imputed: bool,
    interactions: Interactions,
) -> dict[str, Any]:
    """Return, as JSON, how the file was read and how these rows were made of it."""
    layout = data.layout.for_a_proof() if isinstance(data.layout, TableLayout) else data.layout
    present = sorted(map(str, set(data.y.tolist())))
    record: dict[str, Any] = {
        "layout": layout_to_json(layout),
        "dialect": asdict(dialect),
        "classes": list(choices.classes) or (present if any(map(is_missing, present)) else []),
        "exact_text": choices.exact_text,
        "imputed": imputed,
    }
    if scaling is not None:
        record["scaling"] = scaling_to_json(scaling)
    if choices.weights is not None:
        record["weights"] = choices.weights
    if interactions:
        record["interactions"] = interactions
    return record


def long_number_notes(source: Table | IndexedRows, X: Matrix) -> list[str]:
    """Return a note if some of the rows' values are not the very numbers that the file has."""
    written = source.long_numbers or []
    is_used = np.isin(np.array(written, np.float64), np.abs(entries(X))) if written else np.zeros(0, bool)
    if not is_used.any():
        return []
    number = written[is_used.argmax()]
    return [f"Some numbers have more digits than a double keeps, so {number[:60]} is taken as {float(number)!r}."]


def recorded_dialect(record: Any) -> Dialect:
    """Return how the record says that the file is to be read."""
    try:
        dialect = Dialect(**record["dialect"])
        is_text = all(isinstance(value, str | None) for value in (dialect.separator, dialect.encoding, dialect.sheet))
        if (
            is_text
            and asdict(dialect) == record["dialect"]
            and isinstance(dialect.header, bool | None)
            and len(dialect.separator or ",") == 1
            and dialect.separator not in ('"', "\n", "\r")
            and dialect.decimal in (None, ".", ",")
        ):
            return dialect
    except _MALFORMED:
        pass
    raise DamagedProofError("its record of how the file was read is damaged")


def recorded_knowledge(record: Any) -> Known:
    """Return what the reader knew of the file when the proof was made."""
    layout = _parts_of(record)[0]
    if not isinstance(layout, TableLayout):
        return Known(is_sparse=isinstance(layout, SparseLayout))
    if layout.edition != EDITION:
        return Known(is_former=True)
    names = (str(layout.label),) if layout.has_header else ()
    return replace(layout.known, names=names, levels=frozenset(), wants_every_row=True)


def rows_without_record(source: Table | IndexedRows, choices: Choices) -> PreparedRows:
    """Return the complete rows that the user's options choose, for a proof that records no preparation."""
    data = labelled_rows(source, choices)
    return _described(source, without_gaps(data), len(data.y), choices)


def recorded_rows(record: Any, source: Table | IndexedRows, task: TaskKind) -> PreparedRows:
    """Return the rows that the record makes of the file. Shares are read as the targets of a regression are."""
    layout, choices, scaling = _parts_of(record)
    data = labelled_rows(source, replace(choices, task=task), layout)
    labelled = len(data.y)
    if not (record["imputed"] or sp.issparse(data.X)):
        data = data.take(~np.isnan(data.X).any(axis=1))
    _require_every_level(data)
    rows = _described(source, data, labelled, choices)
    return rows if scaling is None else _scaled(rows, scaling)


def _parts_of(record: Any) -> tuple[TableLayout | IndexLayout, Choices, Scaling | None]:
    try:
        return _read_record(record)
    except _MALFORMED as error:
        raise DamagedProofError(f"its record of the preparation is damaged ({error!r})") from None


def _read_record(record: Any) -> tuple[TableLayout | IndexLayout, Choices, Scaling | None]:
    """Return the parts of a record. Raises one of `_MALFORMED` unless it is as `preparation_record` writes one."""
    layout = layout_from_json(record["layout"])
    if record.keys() - _OPTIONAL_KEYS != _RECORD_KEYS or layout_to_json(layout) != record["layout"]:
        raise ValueError("unknown or missing keys")
    if isinstance(layout, TableLayout) and layout.label is None:
        raise ValueError("no label")
    classes = record["classes"]
    exact_text = record["exact_text"]
    if not (isinstance(classes, list) and isinstance(exact_text, bool) and isinstance(record["imputed"], bool)):
        raise TypeError("a value of the wrong type")
    if isinstance(layout, TableLayout) and layout.exact_text != exact_text:
        raise ValueError("two ways of matching text")
    if not isinstance(record.get("weights", ""), str):
        raise TypeError("a value of the wrong type")
    choices = Choices(classes=tuple(map(str, classes)), exact_text=exact_text, weights=record.get("weights"))
    return layout, choices, scaling_from_json(record["scaling"], len(layout.features)) if "scaling" in record else None


def _require_every_level(data: Dataset) -> None:
    """Refuse a record that lacks a level, and so would take its rows for those of another such level."""
    first = 0
    for column in getattr(data.layout, "columns", ()):
        end = first + len(column.features)
        if column.levels is not None and (data.X[:, first:end].sum(axis=1) == 0).any():
            raise InputError(f"Column {column.name!r} has a level that the proof does not record.")
        first = end


def _scaled(rows: PreparedRows, scaling: Scaling) -> PreparedRows:
    """Apply the recorded scaling, which must be the one of its kind that these rows have."""
    data = rows.data
    if not (len(data.y) and _agree(scaling, Scaling.fitted(data.X, data.layout.is_numeric, scaling.kind))):
        raise InputError("The scaling or the filled values that it records are not those of these rows.")
    notes = list(rows.notes)
    filled = data.X
    if not sp.issparse(filled) and (gaps := int(np.isnan(filled).any(axis=1).sum())):
        notes.append(f"Missing values in {counted(gaps, 'row')} are filled with the median, or with no level.")
        filled = np.where(np.isnan(filled), scaling.fill, filled)
    X = scaling.apply(filled)
    if scaling.kind != "none":
        notes.append(f"The claims are about the values as {SCALE_WORDS[scaling.kind]}, and then rounded.")
        before = _distinct_rows(filled)
        after = _distinct_rows(X)
        if after < before:
            notes.append(f"That rounds distinct rows together: {before:,} become {after:,}.")
    return rows._replace(data=replace(data, X=X), scale=scaling.kind, notes=notes)


def _agree(recorded: Scaling, fitted: Scaling) -> bool:
    """Return whether two scalings differ by no more than another order of summing would make them."""
    if not np.array_equal(recorded.fill, fitted.fill):
        return False
    room = 0.0 if fitted.kind == "none" else _SCALING_AGREEMENT * fitted.spread
    centre_room = room + np.spacing(np.abs(fitted.centre)) * (fitted.centre != 0)
    is_centred_alike = np.abs(recorded.centre - fitted.centre) <= centre_room
    is_spread_alike = np.abs(recorded.spread - fitted.spread) <= room
    return bool((is_centred_alike & is_spread_alike).all())


def _distinct_rows(X: Matrix) -> int:
    """Return the number of different rows."""
    return len({row.tobytes() for row in dense(X) + 0.0})  # adding zero turns -0.0 into 0.0


def _described(source: Table | IndexedRows, data: Dataset, labelled: int, choices: Choices) -> PreparedRows:
    """Say which of the file's rows and columns are used. ``labelled`` rows belong to the chosen classes."""
    total = len(source.lines)
    used = len(data.y)
    notes = [f"Rows used: {used:,} of the file's {total:,}, which start on line {source.lines[0]}."]
    if choices.classes:
        notes.append(f"Classes chosen: {', '.join(choices.classes)}.")
    if choices.weights is not None:
        notes.append(f"Weights: {choices.weights}. A row of weight 0 is left out.")
    if labelled < total:
        lacking = "no label, no weight" if choices.weights else "no label"
        notes.append(f"Dropped for having {lacking} or another class: {counted(total - labelled, 'row')}.")
    if used < labelled:
        notes.append(f"Dropped as incomplete: {counted(labelled - used, 'row')}.")
    if choices.exact_text:
        notes.append("Text is matched exactly, with its case and spaces.")
    layout = data.layout
    if isinstance(source, SparseRows) and isinstance(layout, SparseLayout):
        columns = [attribute.name for attribute in layout.attributes]
        dropped = sorted(source.places.keys() - {layout.label, *columns})
        notes.append(f"Label: {layout.label or 'none'}. Columns dropped: {', '.join(dropped) or 'none'}.")
        return PreparedRows(data, layout.label, columns, "none", notes)
    if not (isinstance(source, Table) and isinstance(layout, TableLayout)):
        return PreparedRows(data, None, [], "none", notes)

    if layout.na:
        notes.append(f"Taken for missing: {', '.join(layout.na)}.")
    own_name = _names_in_file(layout, source)
    label = None if layout.label is None else own_name[layout.label]
    columns = [own_name[column.name] for column in layout.columns]
    if label in columns:
        raise DamagedProofError(f"it takes the label, {label!r}, for one of the columns")
    taken = {label, *columns}
    dropped = [name for name in source.frame.columns if name not in taken]
    encoded = [own_name[column.name] for column in layout.columns if column.levels is not None]
    notes.append(f"Label: {label or 'none'}. Columns used: {', '.join(columns)}.")
    if dropped:
        notes.append(f"Columns dropped: {', '.join(dropped)}.")
    notes += [f"Read {own_name[column.name]} {column.quantity}." for column in layout.columns if column.quantity]
    if encoded:
        notes.append(f"One-hot encoded: {', '.join(encoded)}.")
    return PreparedRows(data, label, columns, "none", notes + source.notes)


def _names_in_file(layout: TableLayout, source: Table) -> dict[str, str]:
    """Return the file's own name for each recorded one. They differ where columns are matched by position."""
    names = list(source.frame.columns)
    heading = replace(source, frame=pd.DataFrame([names], columns=names))
    return dict(layout.aligned(heading).frame.iloc[0])
