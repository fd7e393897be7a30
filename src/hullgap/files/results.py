"""Writing a table of results, in the format that the file's name asks for."""

import csv
import hashlib
import io
import os
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

import pandas as pd

from hullgap.arrays import Array
from hullgap.errors import InputError, MissingExtraError, OptionError
from hullgap.files.cells import spelling
from hullgap.files.writing import is_stream, replacing
from hullgap.text import cell, plain

NamedColumns = Sequence[tuple[str, Array]]

_LIBRARIES = {".xlsx": ("openpyxl", "excel"), ".parquet": ("pyarrow", "parquet")}
_NOT_WRITTEN = (".xls", ".xlsm", ".ods", ".npz", ".npy", ".arff", ".json", ".gz", ".bz2", ".xz", ".zip")
_MAX_SHEET_ROWS = 2**20 - 1
_MARK = "user.hullgap.sha256"  # an extended attribute


def check_format(path: str) -> None:
    """Refuse, before any work, a name that promises a format which would not be written."""
    ending = _ending(path)
    if ending in _NOT_WRITTEN:
        raise OptionError(f"Cannot write a {ending} file. End the name in .csv, .tsv, .xlsx or .parquet.")
    if ending in _LIBRARIES:
        library, extra = _LIBRARIES[ending]
        try:
            import_module(library)
        except ImportError:
            raise MissingExtraError(f"Writing {ending[1:]}", extra) from None


def write_table(path: str, columns: NamedColumns, with_header: bool) -> None:
    ending = _ending(path)
    if ending == ".xlsx":
        content = _workbook(columns)
    elif ending == ".parquet":
        content = pd.DataFrame(dict(columns)).to_parquet(index=False)
    else:
        content = delimited(columns, with_header, "\t" if ending == ".tsv" else ",")
    with replacing(path) as stream:
        stream.write(content)
    if not is_stream(path):
        _mark(path, content)


def _mark(path: str, content: bytes) -> None:
    """Record that this content is ours. Without a header, nothing in it tells predictions from a user's labels."""
    with suppress(AttributeError, OSError):  # where files have no such attributes, only a header can tell
        os.setxattr(path, _MARK, hashlib.sha256(content).digest())


def is_marked(path: str) -> bool:
    """Return whether the file is a table that `write_table` wrote, and has not changed since."""
    try:
        digest = os.getxattr(path, _MARK)
    except (AttributeError, OSError):
        return False
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest() == digest


def delimited(columns: NamedColumns, with_header: bool, separator: str = ",") -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    if with_header:
        writer.writerow([cell(name) for name, _ in columns])
    writer.writerows(zip(*(_cells(values) for _, values in columns), strict=True))
    return text.getvalue().encode(errors="replace")


def _ending(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _cells(values: Array) -> list[str]:
    codes, distinct = pd.factorize(values)
    texts = [cell(spelling(value)) for value in distinct]
    return [texts[code] for code in codes.tolist()]


def _workbook(columns: NamedColumns) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(columns[0][1]) > _MAX_SHEET_ROWS:
        raise InputError(f"A sheet holds at most {_MAX_SHEET_ROWS:,} rows. Write a .csv or a .parquet file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def typed(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, plain(value))
        text.data_type = "s"  # or a leading = would make a formula
        return text

    for row in [[name for name, _ in columns], *zip(*(values.tolist() for _, values in columns), strict=True)]:
        sheet.append(list(map(typed, row)))
    book.save(content := io.BytesIO())
    return content.getvalue()
