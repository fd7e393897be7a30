"""Reading a table from text: a sample of its records tells how, and pandas then parses the rows."""

import io
import re
import warnings
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from hullgap.errors import InputError
from hullgap.files.decimals import decimal_mark
from hullgap.files.framing import COMMENT, FOOTNOTE, TITLE, fitted_heading, row_spans, starts_with_header, title_length
from hullgap.files.names import named_like
from hullgap.files.records import SEPARATORS, likeliest_separator, records_of, sample_of, usual_width
from hullgap.files.streams import require_line_length
from hullgap.files.table import MAX_COLUMNS, Dialect, Known, Table, column_names, padded
from hullgap.text import counted, some

_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?.?', re.IGNORECASE)  # a first line that Excel obeys
# Until 3.1, pandas could miss a number's last bit unless asked not to.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}

_LINES_SHOWN = 5
_FRACTION = re.compile(r"-?\d*\.\d+(e.\d+)?")
_CELLS_FOR_VARIETY, _MANY_SPELLINGS = 200, 20
_CELLS_FOR_FRACTIONS, _MANY_FRACTIONS = 50, 10


def read_delimited(text: str, name: str, dialect: Dialect, usual_decimal: str | None, known: Known) -> Table:
    """Return the table in the text. ``usual_decimal`` is the mark to take if the numbers can be read with either."""
    notes: list[str] = []
    lines, separator = _lines_and_separator(text, name, dialect.separator)
    records = records_of(lines, separator, name)
    sample = sample_of(records)
    if not sample:
        raise InputError(f"{name} has no rows.")
    width = usual_width(sample)
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, above the limit of {MAX_COLUMNS:,}. Use LIBSVM format.")

    titles = [record.first + 1 for record in sample[: title_length(sample, width)]]
    del sample[: len(titles)]
    has_header = starts_with_header(sample, width, known) if dialect.header is None else dialect.header
    heading = None
    if has_header:
        header, *sample = sample
        heading = fitted_heading(header.cells, sample, width, name)
    spans, skipped = row_spans(chain(sample, records), width, heading, name, known)
    if titles:
        notes.append(f"Skipped {counted(len(titles), 'line')} above the table.")
        skipped = {TITLE: titles} | skipped
    if COMMENT in skipped:
        notes.append(f"Skipped line {some(skipped[COMMENT], _LINES_SHOWN)}, a comment or a repeated header.")
    if FOOTNOTE in skipped:
        notes.append(f"Skipped the text below the table, from line {skipped[FOOTNOTE][0]}.")

    columns = [[record.cells[place] for record in sample if place < len(record.cells)] for place in range(width)]
    texts = _places_of(known.texts, column_names(heading, width))
    # A model that records its mark also knows which columns hold codes, such as 250.1, which tell of none.
    codes = texts if usual_decimal in (".", ",") and not known.is_former else set()
    telling = [cells for place, cells in enumerate(columns) if place not in codes]
    decimal = dialect.decimal or decimal_mark(telling, separator, name, usual_decimal, notes, known.is_former)
    body = "\n".join("\n".join(lines[first:end]) for first, end in spans)
    is_float = [
        decimal == "." and place not in texts and _holds_measurements(cells) for place, cells in enumerate(columns)
    ]
    frame = _parsed(body, separator, is_float)
    if len(frame) != len(spans):
        raise InputError(f"{name} has quotes that can be read in more than one way. Save it again as CSV.")

    if not dialect.separator:
        marks = " with decimal commas" if decimal == "," else ""
        notes.append(f"Separated by {SEPARATORS.get(separator, repr(separator))}{marks} (--separator, --decimal).")
    if not has_header and dialect.header is None:
        notes.append("No header: the first row is data (--header).")
    first_lines = np.array([first + 1 for first, _ in spans])
    return Table(name, _named(frame, heading), first_lines, has_header, decimal, notes, skipped=skipped)


def _places_of(wanted: tuple[str, ...], names: list[str]) -> set[int]:
    """Return the positions of those of the wanted columns that there are, which go by name or by number."""
    by_name = {names.index(name) for each in wanted if (name := named_like(each, names))}
    return by_name | {int(each) - 1 for each in wanted if each.isdecimal()}


def _lines_and_separator(text: str, name: str, separator: str | None) -> tuple[list[str], str]:
    lines = text.split("\n")
    require_line_length(name, max(map(len, lines)))
    if hint := _SEPARATOR_HINT.fullmatch(lines[0]):
        lines[0] = ""
        separator = separator or hint[1]
    separator = separator or likeliest_separator(lines, name)
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return lines, separator


def _holds_measurements(cells: list[str]) -> bool:
    """Return whether the column has so many different fractions that its spellings need not be kept."""
    fractions = sum(bool(_FRACTION.fullmatch(cell)) for cell in cells[:_CELLS_FOR_FRACTIONS])
    return fractions > _MANY_FRACTIONS and len(set(cells[:_CELLS_FOR_VARIETY])) > _MANY_SPELLINGS


def _parsed(body: str, separator: str, is_float: list[bool]) -> Any:
    places = range(len(is_float))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a late word among numbers is dealt with later
        return pd.read_csv(
            io.BytesIO(body.encode(errors="replace")),
            sep=separator,
            header=None,
            usecols=places,
            dtype={place: object for place in places if not is_float[place]},
            keep_default_na=False,
            na_values={place: ["", "NA"] for place in places if is_float[place]},
            skipinitialspace=True,
            skip_blank_lines=False,
            **_EXACT_FLOATS,
        )


def _named(frame: Any, heading: list[str] | None) -> Any:
    """Return the frame under its names, without the columns that have neither a name nor a cell."""
    width = frame.shape[1]
    names = column_names(heading, width)
    used = [
        place
        for place, given in enumerate(padded(heading or [], width))
        if given.strip() or (frame[place].notna() & (frame[place] != "")).any()
    ]
    return frame[used].set_axis([names[place] for place in used], axis=1)
