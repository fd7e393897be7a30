"""Telling the tables that `hullgap.files.results` wrote from those that a user made or added to."""

import csv
import re
import zipfile

import pandas as pd

from hullgap.files.identifiers import is_id_name
from hullgap.files.results import is_marked

_PREDICTION = "prediction"
_LINE = "line"
_BASE = "base"
_SUSPECT_COLUMNS = ["label", "likelier label", "score"]
# The names after the prediction, each ended by a line break. A score or a probability for one class has others too.
_FIGURES = re.compile(r"(score\n|(score .*\n){3,})?(p-value\n)?((probability .*\n){2,})?")
_WORKBOOK_PARTS = re.compile(
    r"\[Content_Types\]\.xml|_rels/\.rels|docProps/(app|core)\.xml|xl/_rels/workbook\.xml\.rels"
    r"|xl/(workbook|styles|sharedStrings|theme/theme1|worksheets/sheet1)\.xml"
)


def is_predictions(path: str) -> bool:
    """Return whether the file has predictions, with nothing but an id and lines before them and figures after."""
    if is_marked(path):
        return not (is_suspects(path) or is_contributions(path))
    frame = _frame_in(path)
    if frame is None or _PREDICTION not in frame:
        return False
    names = list(frame.columns)
    place = names.index(_PREDICTION)
    before, after = names[:place], names[place + 1 :]
    ids = before[:-1] if before[-1:] == [_LINE] else before
    if len(ids) > 1 or not all(map(is_id_name, ids)):
        return False
    has_figures = _FIGURES.fullmatch("".join(f"{name}\n" for name in after))
    return bool(has_figures) and all(map(_are_numbers, (frame[name] for name in [*before[len(ids) :], *after])))


def is_suspects(path: str) -> bool:
    """Return whether the file has the columns of the suspects, and perhaps an id."""
    frame = _frame_in(path)
    if frame is None:
        return False
    first, *others = frame.columns
    has_columns = first == _LINE and _SUSPECT_COLUMNS in (others, others[1:])
    return has_columns and _are_numbers(frame[_LINE]) and _are_numbers(frame["score"])


def is_contributions(path: str) -> bool:
    """Return whether the file has a score, its base and their parts, after no more than an id, lines and classes."""
    frame = _frame_in(path)
    if frame is None or _BASE not in frame:
        return False
    names = list(frame.columns)
    place = names.index(_BASE)
    naming = [name for name in names[:place] if name not in (_LINE, "for", "against", "score")]
    has_parts = len(names) > place + 1 and all(name.startswith("from ") for name in names[place + 1 :])
    are_numbers = all(_are_numbers(frame[name]) for name in names[place:])
    return len(naming) <= 1 and all(map(is_id_name, naming)) and has_parts and are_numbers


def _are_numbers(cells: pd.Series) -> bool:
    return bool(pd.to_numeric(cells, errors="coerce").notna().all())


def _frame_in(path: str) -> pd.DataFrame | None:
    """Return the cells under their header; or None if the file holds more than one plain table."""
    with open(path, "rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        frame = pd.read_parquet(path)
        return frame if isinstance(frame.index, pd.RangeIndex) else None
    rows = _rows_of_workbook(path) if magic == b"PK\x03\x04" else _rows_of_text(path)
    if not rows or any(len(row) != len(rows[0]) for row in rows) or len(set(rows[0])) < len(rows[0]):
        return None
    return pd.DataFrame(rows[1:], columns=list(map(str, rows[0])))


def _rows_of_text(path: str) -> list[list[str]] | None:
    """Return the rows. Those of a file with none of our names in its first line are left unread."""
    with open(path, encoding="utf-8", newline="") as file:
        rows = csv.reader(file, delimiter="\t" if path.lower().endswith(".tsv") else ",")
        header = next(rows)
        return [header, *rows] if {_PREDICTION, _LINE, _BASE} & set(header) else None


def _rows_of_workbook(path: str) -> list[list[str]] | None:
    """Return the rows, unless the workbook has another sheet, a comment, a chart or a formula."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        if not all(map(_WORKBOOK_PARTS.fullmatch, archive.namelist())):
            return None
    with open(path, "rb") as file:
        rows = []
        for cells in load_workbook(file, read_only=True).worksheets[0].iter_rows():
            if any(cell.data_type == "f" for cell in cells):
                return None
            rows.append(["" if cell.value is None else str(cell.value) for cell in cells])
    return rows
