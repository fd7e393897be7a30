"""Finding the table in a text file: its separator, its first row, its header and its decimal mark."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hullgap.arrays import Ints
from hullgap.errors import InputError
from hullgap.files.cells import decimal_evidence, is_missing, key_of, number_in
from hullgap.files.streams import MAX_LINE

MAX_COLUMNS = 100_000
AS_CUSTOMARY = "customary"  # the usual decimal mark of a model or a proof that records none

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 100_000
# Until 3.1, pandas could miss a number's last bit unless asked not to.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}
_END = "\x03end\x03"  # stays a record of its own unless a quote was left open


@dataclass(frozen=True)
class Dialect:
    """What the user said about a file. None means: work it out."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    name: str
    frame: Any  # columns of text, or of floats where that is beyond doubt
    lines: Ints
    has_header: bool
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    long_numbers: list[str] | None = None  # a few with more digits than a double keeps; None unless it was text
    ends_in_label: bool = False  # by the custom of its format

    def take(self, rows: Any) -> "Table":
        return replace(self, frame=self.frame.iloc[rows], lines=self.lines[rows])


class _Record(NamedTuple):
    first: int  # its lines, from 0
    end: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def read_delimited(text: str, name: str, dialect: Dialect, usual_decimal: str | None = None) -> Table:
    """``usual_decimal`` is the mark to take if the numbers can be read with either."""
    lines, notes, separator = text.split("\n"), [], dialect.separator
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"{name} has a line longer than the limit of {MAX_LINE // 2**20} MiB.")
    if hint := re.fullmatch(r'"?sep=(.)"?.?', lines[0], re.IGNORECASE):
        lines[0], separator = "", separator or hint[1]
    separator = separator or _likeliest_separator(lines, name)
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]

    records = _records(lines, separator, name)
    sample = _sample(records)
    if not sample:
        raise InputError(f"{name} has no rows.")
    width = _usual_width(sample)
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, above the limit of {MAX_COLUMNS:,}. Use LIBSVM format.")
    skipped = _title_length(sample, width)
    if skipped:
        notes.append(f"Skipped {skipped} line{'s' * (skipped > 1)} above the table.")
    sample = sample[skipped:]
    has_header = _starts_with_header(sample, width) if dialect.header is None else dialect.header
    heading = sample.pop(0).cells if has_header else None
    if heading is not None:
        if len(heading) == width - 1 and any(record.cells[-1].strip() for record in sample):
            heading = ["", *heading]  # R leaves the column of row names without a name
        elif any(cell.strip() for cell in heading[width:]) or len(heading) < width - 1:
            raise InputError(
                f"{name}: the header has {len(heading)} cells, but the rows from line {sample[0].first + 1} on have "
                f"{width}. If the numbers have decimal commas, save the file with semicolons or quotes."
            )

    kept = _data_records(chain(sample, records), width, heading, name, notes)
    columns = [[record.cells[j] for record in sample if j < len(record.cells)] for j in range(width)]
    decimal = dialect.decimal or decimal_mark(columns, separator, name, usual_decimal, notes)
    body = "\n".join("\n".join(lines[first:end]) for first, end in kept)
    frame = _parsed(body, separator, width, [decimal == "." and _is_fractional(cells) for cells in columns])
    if len(frame) != len(kept):
        raise InputError(f"{name} has quotes that can be read in more than one way. Save it again as CSV.")
    names = column_names(heading, width)
    named = [bool(heading and j < len(heading) and heading[j].strip()) for j in range(width)]
    used = [j for j in range(width) if named[j] or (frame[j].notna() & (frame[j] != "")).any()]
    frame = frame[used].set_axis([names[j] for j in used], axis=1)
    marks = " with decimal commas" if decimal == "," else ""
    if not dialect.separator:
        notes.append(f"Separated by {_SEPARATORS.get(separator, repr(separator))}{marks} (--separator, --decimal).")
    if not has_header and dialect.header is None:
        notes.append("No header: the first row is data (--header).")
    return Table(name, frame, np.array([first + 1 for first, _ in kept]), has_header, decimal, notes)


def column_names(heading: list[str] | None, width: int) -> list[str]:
    """Distinct names; a column without one is ``x`` and its number."""
    names, taken = [], set()
    for position in range(width):
        given = " ".join(heading[position].split()) if heading and position < len(heading) else ""
        name = base = given or (f"x{position + 1}" if heading is None else f"Unnamed: {position}")
        copy = 0
        while name in taken:
            copy += 1
            name = f"{base}.{copy}"
        names.append(name)
        taken.add(name)
    return names


def _records(lines: list[str], separator: str, name: str) -> Iterator[_Record]:
    """Those that are not blank."""
    reader, first = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if reader.line_num > len(lines):
                if cells != [_END]:
                    raise csv.Error("it runs to the end of the file")
            elif any(map(str.strip, cells)):
                yield _Record(first, reader.line_num, cells)
            first = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {first + 1}: a cell is too long or a quote is not closed ({error}).") from None


def _sample(records: Iterator[_Record]) -> list[_Record]:
    sample = list(islice(records, 30))
    widest = max((len(record.cells) for record in sample), default=1)
    return sample + list(islice(records, min(_SAMPLE_ROWS, _SAMPLE_CELLS // widest)))


def _usual_width(sample: list[_Record]) -> int:
    counts = Counter(len(record.cells) for record in sample if not record.cells[0].startswith("#"))
    return max(counts, key=lambda width: (counts[width], width), default=len(sample[-1].cells))


def _likeliest_separator(lines: list[str], name: str) -> str:
    """The one that gives most rows the same width. Of equals, the one that fewest cells would contain."""

    def merit(separator: str) -> tuple[float, ...]:
        head = [line.strip() if separator == " " else line for line in lines[:300]]
        sample: list[_Record] = []
        with suppress(InputError):  # the head may end inside a quote
            sample.extend(islice(_records(head, separator, name), 100))
        if not sample or (width := _usual_width(sample)) == 1:
            return (float(separator == ",") / 1e3,)
        regular = [record for record in sample if len(record.cells) == width]
        cells = [cell for record in regular[-20:] for cell in record.cells[:100]]
        numbers = sum(number_in(cell, ".") is not None or number_in(cell, ",") is not None for cell in cells)
        share = len(regular) / len(sample) * (0.6 if separator == " " else 0.9 if separator == "," else 1.0)
        return (share * (1 if numbers or separator in "\t," else 0.92 if width > 2 else 0.8),)

    return max(_SEPARATORS, key=merit)


def _title_length(sample: list[_Record], width: int) -> int:
    """Titles and comments have few cells, whether or not a spreadsheet padded them."""
    usual = float(np.median([record.filled for record in sample]))
    for position, record in enumerate(sample[:-1]):
        is_data = any(re.fullmatch(r"[-+\d.,eE]+", cell.strip()) for cell in record.cells[:1])
        is_sparse = (record.filled == 1 and usual > 1) or 2 * record.filled < usual
        is_comment = record.cells[0].startswith("#") and (
            len(record.cells) != width or sample[position + 1].cells[0].startswith("#")
        )
        is_short = len(record.cells) < width - 1 and any(
            len(later.cells) == width and _is_wordy(later) for later in sample[position + 1 : position + 9]
        )
        if not (is_comment or ((is_sparse or is_short) and not is_data)):
            return position
    return 0


def _is_wordy(record: _Record) -> bool:
    return not any(_is_number(cell) for cell in record.cells)


def _is_number(cell: str) -> bool:
    return any((number := number_in(cell, mark)) is not None and number == number for mark in ".,")


def _starts_with_header(sample: list[_Record], width: int) -> bool:
    first, rest = [cell.strip() for cell in sample[0].cells], [record.cells for record in sample[1:201]]
    if not rest:
        return _is_wordy(sample[0])
    counting = [str(number) for number in range(width + 1)]
    if width > 2 and first in (counting[:-1], counting[1:], ["", *counting[:-2]]):
        return True
    for_header = against = numeric = 0
    for position, cell in enumerate(first[:width][:500]):
        below = [row[position] for row in rest if position < len(row) and not is_missing(row[position])]
        if not below or (number_in(cell, ".") is not None and not _is_number(cell)):
            continue
        distinct = set(map(key_of, below))
        if sum(map(_is_number, below)) >= 0.8 * len(below):
            for_header, numeric = for_header + 4 * (not _is_number(cell)), numeric + _is_number(cell)
        elif key_of(cell) in distinct:
            against += 4
        elif key_of(cell) in ("class", "label", "target", "y") or min(Counter(map(key_of, below)).values()) >= 10:
            for_header += 1  # a lone level among common ones
    return for_header > against or not (numeric or against)


def _data_records(
    records: Iterator[_Record], width: int, heading: list[str] | None, name: str, notes: list[str]
) -> list[tuple[int, int]]:
    kept, stray = [], None
    for record in records:
        cells = record.cells
        is_lone = width > 2 and not any(map(str.strip, cells[1:])) and not _is_number(cells[0])
        if cells == heading or (cells[0].startswith("#") and (len(cells) != width or is_lone)):
            notes.append(f"Skipped line {record.first + 1}, a comment or a repeated header.")
        elif stray is None and (len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip())):
            kept.append(record[:2])
        elif is_lone and len(cells) < width and (stray is None or record.first < stray.first + 10):
            stray = stray or record  # a footnote, if no rows follow
        else:
            bad = stray or record
            raise InputError(
                f"{name}, line {bad.first + 1}: {len(bad.cells)} cells, where the other rows have {width}. "
                "Mend or remove the line; a cell that contains the separator needs quotes."
            )
    if stray:
        notes.append(f"Skipped the text below the table, from line {stray.first + 1}.")
    if not kept:
        raise InputError(f"{name} has a header but no rows.")
    return kept


def decimal_mark(columns: list[list[str]], separator: str, name: str, usual: str | None, notes: list[str]) -> str:
    """Return the mark that the cells show; or else the ``usual`` one, or the one that goes with the separator."""
    numeric = [cells for cells in columns[:500] if 2 * sum(map(_is_number, cells[:50])) > len(cells[:50])]
    points, commas, doubtful = decimal_evidence(chain.from_iterable(map(sorted, map(set, numeric or columns[:500]))))
    if points or commas:
        return "." if points >= commas else ","
    if doubtful is None:
        return "," if usual == "," else "."
    mark = "," if "," in doubtful else "."
    doubt = f"the {'comma' if mark == ',' else 'point'} in {doubtful!r} may mark decimals or thousands"
    customary = {",": ".", ";": "," if mark == "," else None}.get(separator, "." if mark == "." else None)
    if usual == AS_CUSTOMARY and (customary or mark == "."):
        notes.extend([] if customary else [f"warning: {doubt}, and is taken for decimals (--decimal)."])
        return customary or "."
    if usual in (".", ",") and (usual == customary or separator != ","):
        return usual
    if usual is None and customary:
        return customary
    raise InputError(f"{name}: {doubt}. Say which with --decimal.")


def _is_fractional(cells: list[str]) -> bool:
    """Such a column holds measurements, so its spellings need not be kept."""
    return (
        len(set(cells[:200])) > 20 and sum(bool(re.fullmatch(r"-?\d*\.\d+(e.\d+)?", cell)) for cell in cells[:50]) > 10
    )


def _parsed(body: str, separator: str, width: int, is_float: list[bool]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a late word among numbers is dealt with later
        return pd.read_csv(
            io.BytesIO(body.encode(errors="replace")),
            sep=separator,
            header=None,
            usecols=range(width),
            dtype={position: object for position in range(width) if not is_float[position]},
            keep_default_na=False,
            na_values={position: ["", "NA"] for position in range(width) if is_float[position]},
            skipinitialspace=True,
            skip_blank_lines=False,
            **_EXACT_FLOATS,
        )
