"""Telling a table's rows from what surrounds them: titles, the header, comments and footnotes."""

import re
from collections import Counter
from collections.abc import Iterator
from statistics import median

from hullgap.errors import InputError
from hullgap.files.cells import is_missing, is_number, key_of, number_in
from hullgap.files.names import named_like
from hullgap.files.records import Record
from hullgap.files.table import Known

TITLE, COMMENT, FOOTNOTE = "above the table", "a comment or a repeated header", "below the table"

_NOTE = re.compile(r"\s*\*|[^:]+: \S")
_MAX_FIRST_CELLS = 1000
_NUMERAL = re.compile(r"[-+\d.,eE]+")
_TITLE_REACH = 8  # records below a short line, within which a header shows it to be a title
_FOOTNOTE_LINES = 10

_ROWS_BELOW = 200  # with which the first record is compared, in so many columns
_COLUMNS_COMPARED = 500
_MOSTLY = 0.8
_STRONG_VOTE = 4  # against the 1 of a mere hint
_COMMON_LEVEL = 10  # rows
_LABEL_NAMES = ("class", "label", "target", "y")


def title_length(sample: list[Record], width: int) -> int:
    """Return how many records lie above the table. They have few cells, whether or not a spreadsheet padded them."""
    usual = median(record.filled for record in sample)
    for position, record in enumerate(sample[:-1]):
        below = sample[position + 1 : position + 1 + _TITLE_REACH]
        if record.starts_with_hash and (len(record.cells) != width or below[0].starts_with_hash):
            continue
        is_sparse = (record.filled == 1 and usual > 1) or 2 * record.filled < usual
        is_short = len(record.cells) < width - 1
        is_title = is_sparse or (is_short and any(len(later.cells) == width and _is_wordy(later) for later in below))
        if not is_title or _NUMERAL.fullmatch(record.cells[0].strip()):
            return position
    return 0


def starts_with_header(sample: list[Record], width: int, known: Known) -> bool:
    """Return whether the first record names the columns. Each column votes, by how its first cell suits the others."""
    first = [cell.strip() for cell in sample[0].cells]
    rest = [record.cells for record in sample[1 : 1 + _ROWS_BELOW]]
    if known.names and all(named_like(name, first) for name in known.names):
        return True
    has_known_level = any(key_of(cell) in known.levels and not named_like(cell, list(known.names)) for cell in first)
    if not rest:
        return _is_wordy(sample[0]) and not has_known_level
    if width > 2 and _counts_columns(first, width):
        return True

    for_header, against = 0, int(has_known_level)
    starts_with_numbers = False
    for position, cell in enumerate(first[: min(width, _COLUMNS_COMPARED)]):
        below = [row[position] for row in rest if position < len(row) and not is_missing(row[position])]
        is_gap = number_in(cell, ".") is not None and not is_number(cell)
        if is_gap or not below:
            continue
        levels = Counter(map(key_of, below))
        if sum(map(is_number, below)) >= _MOSTLY * len(below):
            if is_number(cell):
                starts_with_numbers = True
            else:
                # A word above nothing but numbers outweighs a column that is named like one of its levels.
                for_header += _STRONG_VOTE + (all(map(is_number, below)) and not known.is_former)
        elif key_of(cell) in levels:
            against += _STRONG_VOTE
        elif key_of(cell) in _LABEL_NAMES or min(levels.values()) >= _COMMON_LEVEL:  # a lone level among common ones
            for_header += 1
    return for_header > against or not (starts_with_numbers or against)


def fitted_heading(heading: list[str], rows: list[Record], width: int, name: str) -> list[str]:
    """Return the header's cells, each above its column."""
    if len(heading) == width - 1 and any(record.cells[-1].strip() for record in rows):
        return ["", *heading]  # R leaves the column of row names without a name
    if len(heading) < width - 1 or not _are_blank(heading[width:]):
        raise InputError(
            f"{name}: the header has {len(heading)} cells, but the rows from line {rows[0].first + 1} on have "
            f"{width}. If the numbers have decimal commas, save the file with semicolons or quotes."
        )
    return heading


def row_spans(
    records: Iterator[Record], width: int, heading: list[str] | None, name: str, known: Known
) -> tuple[list[tuple[int, int]], dict[str, list[int]]]:
    """Return the first line and the end of each row, and the lines of comments and footnotes. Refuse any other."""
    spans: list[tuple[int, int]] = []
    comments: list[int] = []
    firsts: set[str] = set()  # the first cells of the rows
    below: list[Record] = []  # lone texts, which are footnotes unless rows follow them
    for record in records:
        cells = record.cells
        is_row = len(cells) == width or (len(cells) > width and _are_blank(cells[width:]))
        is_lone_text = (width > 2 or (width == 2 and is_row)) and _are_blank(cells[1:]) and not is_number(cells[0])
        if (record.starts_with_hash and (len(cells) != width or (is_lone_text and width > 2))) or cells == heading:
            comments.append(record.first + 1)
        elif (
            is_lone_text
            and len(below) < _FOOTNOTE_LINES
            and (below or not is_row or _is_note(record, spans, firsts, known))
        ):
            below.append(record)
        else:
            for each in [*below, record]:
                if len(each.cells) < width or not _are_blank(each.cells[width:]):
                    raise InputError(
                        f"{name}, line {each.first + 1}: {len(each.cells)} cells, where the other rows have {width}. "
                        "Mend or remove the line; a cell that contains the separator needs quotes."
                    )
                spans.append((each.first, each.end))
                if len(firsts) < _MAX_FIRST_CELLS:
                    firsts.add(each.cells[0])
            below.clear()
    if not spans:
        raise InputError(f"{name} has a header but no rows.")
    skipped = {COMMENT: comments, FOOTNOTE: [record.first + 1 for record in below]}
    return spans, {reason: lines for reason, lines in skipped.items() if lines}


def _is_note(record: Record, spans: list[tuple[int, int]], firsts: set[str], known: Known) -> bool:
    """Return whether a lone text that a spreadsheet has padded is set off from the rows, or reads like a footnote."""
    text = record.cells[0]
    if known.is_former or not spans or text in firsts or key_of(text) in known.levels or is_missing(text):
        return False
    return record.first > spans[-1][1] or bool(_NOTE.match(text)) or all(map(is_number, firsts))


def _counts_columns(cells: list[str], width: int) -> bool:
    """Return whether the cells count from 0 or 1, as pandas heads columns that have no names."""
    numbers = [str(number) for number in range(width + 1)]
    return cells in (numbers[:-1], numbers[1:], ["", *numbers[:-2]])


def _is_wordy(record: Record) -> bool:
    return not any(map(is_number, record.cells))


def _are_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))
