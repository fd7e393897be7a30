"""Reading a sheet of an xlsx file. It goes through the text reader, so that titles and headers are found alike."""

import csv
import io
import re
import warnings
import zipfile
from dataclasses import replace
from typing import Any

from hullgap.errors import InputError, MissingExtraError
from hullgap.files.cells import key_of, spelling
from hullgap.files.decimals import decimal_mark
from hullgap.files.delimited import read_delimited
from hullgap.files.names import named_like
from hullgap.files.streams import MAX_BYTES
from hullgap.files.table import Dialect, Known, Table

_SAMPLED_ROWS = 1000
_TITLE_ROWS = 20
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')
_CELL_BYTES = 16  # that even an empty cell takes on its way


def read_workbook(content: bytes, name: str, dialect: Dialect, usual_decimal: str | None, known: Known) -> Table:
    """Return the sheet's table. Only its text cells can tell of a decimal mark; its numbers are written with that."""
    notes: list[str] = []
    rows = _cells(content, name, dialect.sheet, known, notes)
    width = max(map(len, rows), default=0)
    if width * len(rows) * _CELL_BYTES > MAX_BYTES:
        raise InputError(f"{name} spans {len(rows):,} rows and {width:,} columns. Clear the cells outside the table.")
    rows = [row + [None] * (width - len(row)) for row in rows]

    texts = [[cell for cell in column if isinstance(cell, str)] for column in zip(*rows[:_SAMPLED_ROWS], strict=True)]
    decimal = dialect.decimal or decimal_mark(texts, "\t", name, usual_decimal, [], known.is_former)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell_text(cell, decimal) for cell in row] for row in rows)
    table = read_delimited(text.getvalue(), name, replace(dialect, separator=",", decimal=decimal), None, known)
    return replace(table, notes=notes + table.notes, long_numbers=[], text_columns=_text_columns(table, rows))


def _text_columns(table: Table, rows: list[list[Any]]) -> frozenset[str]:
    """Return the columns in whose rows every cell is text. Each row of the sheet is one line of the table."""
    header = rows[table.lines[0] - 2 :: -1] if table.has_header else []
    heading = next((row for row in header if any(_cell_text(cell, ".") for cell in row)), [None] * len(rows[0]))
    columns = zip(heading, *(rows[line - 1] for line in table.lines), strict=True)
    filled = [cells for first, *cells in columns if any(_cell_text(cell, ".") for cell in (first, *cells))]
    are_text = [all(isinstance(cell, str | None) for cell in cells) for cells in filled]
    return frozenset(name for name, is_text in zip(table.frame.columns, are_text, strict=False) if is_text)


def _cells(content: bytes, name: str, wanted: str | None, known: Known, notes: list[str]) -> list[list[Any]]:
    try:
        import openpyxl
    except ImportError:
        raise MissingExtraError("Reading xlsx", "excel") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and other parts that are not read
            sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
            sheet = _chosen_sheet(sheets, wanted, name, known)
            sheet.reset_dimensions()
            rows = list(map(list, sheet.values))
            if not known.is_former:
                _fill_merged(rows, zipfile.ZipFile(io.BytesIO(content)).read(sheet._worksheet_path))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets whatever its XML parser raises through
        raise InputError(f"{name} is not a whole xlsx file ({error}). Save it again.") from None
    if len(sheets) > 1 and not wanted:
        notes.append(f"Read the sheet {sheet.title!r}, of {len(sheets)} (--sheet).")
    return rows


def _fill_merged(rows: list[list[Any]], sheet_xml: bytes) -> None:
    """Give each row the value of a cell that is merged down one column. A streamed sheet does not list those."""
    from openpyxl.utils import column_index_from_string

    for letters, top, bottom in _MERGED_DOWN.findall(sheet_xml):
        column, (first, *others) = (
            column_index_from_string(letters.decode()) - 1,
            rows[int(top) - 1 : int(bottom)] or [[]],
        )
        for row in others if column < len(first) else ():
            row += [None] * (column + 1 - len(row))
            row[column] = first[column]


def _chosen_sheet(sheets: list[Any], wanted: str | None, name: str, known: Known) -> Any:
    """Return the sheet of that title or number. By default it is the first that has the known columns, or any table."""
    if wanted is None:
        tables = [sheet for sheet in sheets if 1 not in (sheet.max_row, sheet.max_column)] or sheets
        if len(tables) == 1 or not known.names or known.is_former:
            return tables[0]
        return next((sheet for sheet in tables if _has_heading(sheet, known.names)), tables[0])
    for number, sheet in enumerate(sheets, start=1):
        if key_of(wanted) in (key_of(sheet.title), str(number)):
            return sheet
    raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {[sheet.title for sheet in sheets]}.")


def _has_heading(sheet: Any, names: tuple[str, ...]) -> bool:
    """Return whether the sheet's first row of several cells has those names. A codebook has them further down."""
    rows = (
        [spelling(cell) for cell in row if cell is not None]
        for row in sheet.iter_rows(1, _TITLE_ROWS, values_only=True)
    )
    heading = next((row for row in rows if len(row) > 1), [])
    return all(named_like(name, heading) for name in names)


def _cell_text(cell: Any, decimal: str) -> str:
    if cell is None:
        return ""
    text = " ".join(spelling(cell).splitlines())
    return text.replace(".", decimal) if isinstance(cell, float) else text
