"""The one reader behind every command. It goes by a file's content, not by its name."""

import csv
import io
import re
import warnings
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hullgap.errors import InputError, MissingExtraError
from hullgap.files.cells import key_of, long_numbers, spelling
from hullgap.files.delimited import MAX_COLUMNS, Dialect, Table, column_names, decimal_mark, read_delimited
from hullgap.files.libsvm import IndexedRows, looks_like_libsvm, read_libsvm
from hullgap.files.npy import read_array
from hullgap.files.streams import MAX_BYTES, AnyPath, damage_reported, decoded, name_of, open_archive, read_bytes
from hullgap.files.totals import without_totals

_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as xlsx or CSV",
    b"%PDF": "a PDF document. Save the table as CSV",
    b"\x93NUMPY": "a single NumPy array. Save rows and labels together: np.savez(path, X=X, y=y)",
    b"svm_type ": "a model, not data. Check the order of the arguments",
    b"<!doctype": "a web page. Download the raw file",
    b"<html": "a web page. Download the raw file",
    b'{"': "JSON, not a table. Save the table as CSV, or check the order of the arguments",
    b"[{": "JSON, not a table. Save the table as CSV",
}
_ARFF = re.compile(r"(?:[ \t]*(?:%.*)?\n)*[ \t]*@relation\b", re.IGNORECASE)
_SAMPLED_ROWS = 1000


def read_rows(path: AnyPath, dialect: Dialect | None = None, usual_decimal: str | None = None) -> Table | IndexedRows:
    """``usual_decimal`` is the mark to take if a table's numbers can be read with either."""
    rows = _from_bytes(read_bytes(path), name_of(path), dialect or Dialect(), usual_decimal)
    return without_totals(rows) if isinstance(rows, Table) and rows.long_numbers is not None else rows


def _from_bytes(content: bytes, name: str, dialect: Dialect, usual_decimal: str | None) -> Table | IndexedRows:
    if content.startswith(b"PK\x03\x04"):
        return _from_archive(content, name, dialect, usual_decimal)
    if content.startswith(b"PAR1") and b"\0" in content:
        _refuse_options(name, dialect)
        return _from_parquet(content, name)
    for magic, what in _NOT_TABLES.items():
        if content[:20].lower().startswith(magic.lower()):
            raise InputError(f"{name} is {what}.")
    is_plain = content.isascii() and b"\r" not in content and b"\0" not in content and not dialect.encoding
    text, encoding = (None, "utf-8") if is_plain else decoded(content, name, dialect.encoding)
    head = content[: 2**18].decode() if text is None else text[: 2**18]
    if _ARFF.match(head):
        _refuse_options(name, dialect, "encoding")
        return replace(_from_arff(text or content.decode(), name), long_numbers=long_numbers(head, "."))
    if not dialect.separator and (looks_like_libsvm(head) or name.lower().endswith((".libsvm", ".svmlight"))):
        _refuse_options(name, dialect, "encoding")
        rows = read_libsvm(content if text is None else text.encode(errors="replace"), name)
        return replace(rows, long_numbers=long_numbers(head, "."))
    _refuse_options(name, dialect, "separator", "decimal", "header", "encoding")
    table = read_delimited(content.decode().rstrip("\x1a") if text is None else text, name, dialect, usual_decimal)
    if not (encoding.lower().startswith(("ascii", "utf")) or dialect.encoding):
        table.notes.insert(0, f"Not UTF-8, so read as {encoding} (--encoding).")
    return replace(table, long_numbers=long_numbers(head, table.decimal))


def _refuse_options(name: str, dialect: Dialect, *usable: str) -> None:
    for option, value in vars(dialect).items():
        if value is not None and option not in usable:
            raise InputError(f"--{option} does not apply to a file of the kind of {name}. Leave it out.")


def _from_archive(content: bytes, name: str, dialect: Dialect, usual_decimal: str | None) -> Table | IndexedRows:
    archive = open_archive(content, name)
    members = [member for member in archive.namelist() if not member.endswith("/") and "__MACOSX" not in member]
    if "xl/workbook.xml" in members:
        _refuse_options(name, dialect, "sheet", "header", "decimal")
        return _from_workbook(content, name, dialect, usual_decimal)
    if "model.json" in members:
        raise InputError(f"{name} is a model, not data. Check the order of the arguments.")
    if members and all(member.endswith(".npy") for member in members):
        _refuse_options(name, dialect)
        return _from_arrays(archive, members, name)
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files. Unpack the table, or save it as CSV or xlsx.")
    with damage_reported(name):
        inner = archive.read(members[0])
    if inner.startswith(b"PK\x03\x04"):
        raise InputError(f"{name} holds another archive. Unpack it first.")
    return _from_bytes(inner, name, dialect, usual_decimal)


def _from_workbook(content: bytes, name: str, dialect: Dialect, usual_decimal: str | None) -> Table:
    """A sheet goes through the text reader, so that titles and headers are found in the same way.

    Only its text cells can tell of a decimal mark. Its numbers are then written with that mark.
    """
    try:
        import openpyxl
    except ImportError:
        raise MissingExtraError("Reading xlsx", "excel") from None
    text = io.StringIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and other parts that are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheet = _chosen_sheet(book.worksheets, dialect.sheet, name)
            sheet.reset_dimensions()
            rows = list(map(list, sheet.values))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets whatever its XML parser raises through
        raise InputError(f"{name} is not a whole xlsx file ({error}). Save it again.") from None
    width = max(map(len, rows), default=0)
    if width * len(rows) > MAX_BYTES // 16:
        raise InputError(f"{name} spans {len(rows):,} rows and {width:,} columns. Clear the cells outside the table.")
    rows = [row + [None] * (width - len(row)) for row in rows]
    texts = [[cell for cell in column if isinstance(cell, str)] for column in zip(*rows[:_SAMPLED_ROWS], strict=True)]
    decimal = dialect.decimal or decimal_mark(texts, "\t", name, usual_decimal, [])
    csv.writer(text, lineterminator="\n").writerows([_cell_text(cell, decimal) for cell in row] for row in rows)
    table = read_delimited(text.getvalue(), name, replace(dialect, separator=",", decimal=decimal))
    if len(book.worksheets) > 1 and not dialect.sheet:
        table.notes.insert(0, f"Read the sheet {sheet.title!r}, of {len(book.worksheets)} (--sheet).")
    return replace(table, long_numbers=[])


def _cell_text(cell: Any, decimal: str) -> str:
    text = "" if cell is None else " ".join(spelling(cell).splitlines())
    return text.replace(".", decimal) if isinstance(cell, float) else text


def _chosen_sheet(sheets: list[Any], wanted: str | None, name: str) -> Any:
    """By default the first with two rows of cells."""
    if wanted is None:
        return next((sheet for sheet in sheets if (sheet.max_row or 2) > 1 and (sheet.max_column or 2) > 1), sheets[0])
    for number, sheet in enumerate(sheets, start=1):
        if key_of(wanted) in (key_of(sheet.title), str(number)):
            return sheet
    raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {[sheet.title for sheet in sheets]}.")


def _from_parquet(content: bytes, name: str) -> Table:
    try:
        import pyarrow.parquet
    except ImportError:
        raise MissingExtraError("Reading Parquet", "parquet") from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        shape = file.metadata.num_rows, file.metadata.num_columns
        frame = file.read().to_pandas() if 8 * shape[0] * shape[1] <= MAX_BYTES else None
    except Exception as error:  # Arrow has many kinds, and pandas adds its own for damaged metadata
        raise InputError(f"{name} is not a whole Parquet file ({error}). Get a whole copy of it.") from None
    if frame is None:
        raise InputError(f"{name} unpacks to more than the limit of {MAX_BYTES // 2**30} GiB. Load it in Python.")
    frame = frame.reset_index(drop=frame.index.names == [None], allow_duplicates=True)
    frame = pd.concat([_unnested(cells) for _, cells in frame.items()], axis=1) if frame.shape[1] else frame
    return _from_frame(frame, name, [str(column) for column in frame.columns])


def _unnested(cells: Any) -> Any:
    """Return lists of numbers of one length, such as embeddings, as columns; and any other nested values as text."""
    present = cells.dropna() if cells.dtype == object else cells[:0]
    if not (len(present) and isinstance(present.iloc[0], np.ndarray | list | dict)):
        return cells
    shapes = {value.shape if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else () for value in present}
    if len(shapes) > 1 or not any(shapes.pop()):
        return cells.map(str, na_action="ignore")
    columns = pd.DataFrame(np.stack(present.tolist()), present.index).reindex(cells.index)
    return columns.rename(columns=lambda place: f"{cells.name}[{place}]")


def _from_arff(text: str, name: str) -> Table:
    import arff

    try:
        relation = arff.loads(text)
    except (arff.ArffException, ValueError, LookupError) as error:
        raise InputError(f"{name} cannot be read as ARFF ({error!s:.200}). Mend it, or save it as CSV.") from None
    frame = pd.DataFrame(relation["data"])
    table = _from_frame(frame, name, [attribute for attribute, _ in relation["attributes"]])
    for column, (_, kind) in zip(table.frame.columns, relation["attributes"], strict=True):
        if isinstance(kind, list):
            table.frame[column] = pd.Categorical(table.frame[column], list(dict.fromkeys(kind)))
    filled = [number for number, line in enumerate(text.split("\n"), 1) if line.strip() and line.strip()[0] != "%"]
    return replace(table, lines=np.array(filled[-len(frame) :]), ends_in_label=True)


def _from_arrays(archive: zipfile.ZipFile, members: list[str], name: str) -> Table:
    arrays = {member[:-4].lower(): read_array(archive, member, name) for member in members}
    matrices = [key for key, array in arrays.items() if array.ndim == 2 and array.dtype.kind in "biuf"]
    matrices = [key for key in matrices if key in ("x", "data")] or matrices
    if len(matrices) != 1:
        raise InputError(f"{name} has the arrays {list(arrays)}. It needs one matrix of numbers, X, and labels, y.")
    X = arrays.pop(matrices[0])
    vectors = {
        key: array.ravel() for key, array in arrays.items() if array.size in X.shape and array.dtype.kind in "biufSU"
    }
    labels = [vectors[key] for key in vectors if key in ("y", "target", "label", "labels")] or list(vectors.values())
    if len(labels) > 1 or (arrays and not labels):
        raise InputError(f"{name} has no one array that gives a label for each row. Call the labels y.")
    X = X.T if labels and len(labels[0]) != len(X) else X
    if X.shape[1] > MAX_COLUMNS:
        raise InputError(f"{name} has {X.shape[1]:,} columns, above the limit of {MAX_COLUMNS:,}.")
    frame = pd.DataFrame(X.astype(np.float64))
    return _from_frame(pd.concat([frame, *map(pd.Series, labels)], axis=1), name, None)


def _from_frame(frame: Any, name: str, heading: list[str] | None) -> Table:
    if 0 in frame.shape:
        raise InputError(f"{name} has no rows.")
    frame = frame.set_axis(column_names(heading, frame.shape[1]), axis=1)
    return Table(name, frame, np.arange(1, len(frame) + 1), heading is not None)
