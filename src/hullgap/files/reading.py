"""The one reader behind every command. It goes by a file's content, not by its name."""

import re
from dataclasses import replace

from hullgap.errors import InputError
from hullgap.files.arff import read_arff
from hullgap.files.cells import long_numbers
from hullgap.files.delimited import read_delimited
from hullgap.files.former_reading import without_former_totals
from hullgap.files.libsvm import IndexedRows, looks_like_libsvm, read_libsvm
from hullgap.files.streams import (
    AnyPath,
    damage_reported,
    decoded,
    detected_encoding,
    is_unicode,
    name_of,
    open_archive,
    read_bytes,
)
from hullgap.files.table import Dialect, Known, Table
from hullgap.files.totals import without_totals
from hullgap.files.typed_tables import read_arrays, read_parquet
from hullgap.files.workbook import read_workbook

_ZIP = b"PK\x03\x04"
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
_HEAD = 2**18  # characters by which a text's format is judged


def read_rows(
    path: AnyPath, dialect: Dialect | None = None, usual_decimal: str | None = None, known: Known | None = None
) -> Table | IndexedRows:
    """Return a file's rows. ``usual_decimal`` is the mark to take if a table's numbers can be read with either."""
    known = known or Known()
    rows = _from_bytes(read_bytes(path), name_of(path), dialect or Dialect(), usual_decimal, known)
    if not isinstance(rows, Table) or rows.long_numbers is None:  # only text and sheets have rows of totals
        return rows
    if known.is_former and not known.wants_every_row:
        return without_former_totals(rows)
    return rows if rows.has_nulls else without_totals(rows, known)


def _from_bytes(
    content: bytes, name: str, dialect: Dialect, usual_decimal: str | None, known: Known
) -> Table | IndexedRows:
    if content.startswith(_ZIP):
        return _from_archive(content, name, dialect, usual_decimal, known)
    if content.startswith(b"PAR1") and b"\0" in content:
        _refuse_options(name, dialect)
        return read_parquet(content, name)
    for magic, what in _NOT_TABLES.items():
        if content[: len(magic)].lower() == magic.lower():
            raise InputError(f"{name} is {what}.")
    return _from_text(content, name, dialect, usual_decimal, known)


def _from_text(
    content: bytes, name: str, dialect: Dialect, usual_decimal: str | None, known: Known
) -> Table | IndexedRows:
    # A large LIBSVM file is scanned as the bytes that it is, with no copy of it as text.
    is_plain = content.isascii() and b"\r" not in content and b"\0" not in content and not dialect.encoding
    if is_plain and _is_libsvm(content[:_HEAD].decode(), name, dialect):
        return _from_libsvm(content, name, dialect)

    named = "ascii" if is_plain else dialect.encoding or (detected_encoding(content) if known.is_former else None)
    text, encoding = decoded(content, name, named, known.encoding)
    head = text[:_HEAD]
    if _ARFF.match(head):
        _refuse_options(name, dialect, "encoding")
        rows = replace(read_arff(text, name, known), long_numbers=long_numbers(head, "."))
        return replace(rows, encoding=encoding) if isinstance(rows, Table) else rows
    if _is_libsvm(head, name, dialect):
        return _from_libsvm(text.encode(errors="replace"), name, dialect)
    _refuse_options(name, dialect, "separator", "decimal", "header", "encoding")
    table = read_delimited(text, name, dialect, usual_decimal, known)
    if not (is_unicode(encoding) or dialect.encoding):
        table.notes.insert(0, f"Not UTF-8, so read as {encoding} (--encoding).")
        table = replace(table, is_encoding_guessed=True)
    return replace(table, long_numbers=long_numbers(head, table.decimal), encoding=encoding)


def _is_libsvm(head: str, name: str, dialect: Dialect) -> bool:
    if dialect.separator or _ARFF.match(head):
        return False
    return looks_like_libsvm(head) or name.lower().endswith((".libsvm", ".svmlight"))


def _from_libsvm(content: bytes, name: str, dialect: Dialect) -> IndexedRows:
    _refuse_options(name, dialect, "encoding")
    head = content[:_HEAD].decode(errors="replace")
    return replace(read_libsvm(content, name), long_numbers=long_numbers(head, "."))


def _from_archive(
    content: bytes, name: str, dialect: Dialect, usual_decimal: str | None, known: Known
) -> Table | IndexedRows:
    archive = open_archive(content, name)
    members = [member for member in archive.namelist() if not member.endswith("/") and "__MACOSX" not in member]
    if "xl/workbook.xml" in members:
        _refuse_options(name, dialect, "sheet", "header", "decimal")
        return read_workbook(content, name, dialect, usual_decimal, known)
    if "model.json" in members:
        raise InputError(f"{name} is a model, not data. Check the order of the arguments.")
    if members and all(member.endswith(".npy") for member in members):
        _refuse_options(name, dialect)
        return read_arrays(archive, members, name)
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files. Unpack the table, or save it as CSV or xlsx.")
    with damage_reported(name):
        inner = archive.read(members[0])
    if inner.startswith(_ZIP):
        raise InputError(f"{name} holds another archive. Unpack it first.")
    return _from_bytes(inner, name, dialect, usual_decimal, known)


def _refuse_options(name: str, dialect: Dialect, *usable: str) -> None:
    for option, value in vars(dialect).items():
        if value is not None and option not in usable:
            raise InputError(f"--{option} does not apply to a file of the kind of {name}. Leave it out.")
