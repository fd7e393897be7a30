"""Cutting lines of text into *records*, the lists of cells that may become rows, and choosing where to cut."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from hullgap.errors import InputError
from hullgap.files.cells import number_in

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}  # ties go to the first

_END = "\x03end\x03"  # stays a record of its own unless a quote was left open

_FIRST_RECORDS = 30  # which tell how many more a sample can afford
_SAMPLE_RECORDS = 1000
_SAMPLE_CELLS = 100_000

_TRIAL_LINES = 300  # on which each separator is tried
_TRIAL_RECORDS = 100
_LAST_RECORDS = 20  # of a trial, in whose first cells numbers are sought
_FIRST_CELLS = 100

# A separator's merit is the share of records that it gives the usual width, less these discounts.
_DISCOUNTS = {" ": 0.6, ",": 0.9}  # since both are common inside cells
_WITHOUT_NUMBERS = 0.92  # for a less usual separator, which may be punctuation
_TWO_CELLS_WITHOUT_NUMBERS = 0.8
_LAST_RESORT = 1e-3  # the merit of a comma in a table of one column


class Record(NamedTuple):
    first: int  # its lines, from 0
    end: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def starts_with_hash(self) -> bool:
        return self.cells[0].startswith("#")


def records_of(lines: list[str], separator: str, name: str) -> Iterator[Record]:
    """Yield the records that are not blank."""
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    first = 0
    try:
        for cells in reader:
            if reader.line_num > len(lines):
                if cells != [_END]:
                    raise csv.Error("it runs to the end of the file")
            elif any(map(str.strip, cells)):
                yield Record(first, reader.line_num, cells)
            first = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {first + 1}: a cell is too long or a quote is not closed ({error}).") from None


def sample_of(records: Iterator[Record]) -> list[Record]:
    """Take enough records off the front to judge the table by."""
    sample = list(islice(records, _FIRST_RECORDS))
    widest = max((len(record.cells) for record in sample), default=1)
    return sample + list(islice(records, min(_SAMPLE_RECORDS, _SAMPLE_CELLS // widest)))


def usual_width(sample: list[Record]) -> int:
    """Return the commonest number of cells, or the greatest of equally common ones."""
    counts = Counter(len(record.cells) for record in sample if not record.starts_with_hash)
    return max(counts, key=lambda width: (counts[width], width), default=len(sample[-1].cells))


def likeliest_separator(lines: list[str], name: str) -> str:
    """Return the separator that gives most records the same width."""
    return max(SEPARATORS, key=lambda separator: _merit(separator, lines[:_TRIAL_LINES], name))


def _merit(separator: str, head: list[str], name: str) -> float:
    if separator == " ":
        head = [line.strip() for line in head]
    sample: list[Record] = []
    with suppress(InputError):  # the head may end inside a quote
        sample.extend(islice(records_of(head, separator, name), _TRIAL_RECORDS))
    if not sample or (width := usual_width(sample)) == 1:
        return _LAST_RESORT if separator == "," else 0.0

    regular = [record for record in sample if len(record.cells) == width]
    merit = len(regular) / len(sample) * _DISCOUNTS.get(separator, 1.0)
    cells = (cell for record in regular[-_LAST_RECORDS:] for cell in record.cells[:_FIRST_CELLS])
    has_numbers = any(number_in(cell, mark) is not None for cell in cells for mark in ".,")
    if has_numbers or separator in "\t,":
        return merit
    return merit * (_WITHOUT_NUMBERS if width > 2 else _TWO_CELLS_WITHOUT_NUMBERS)
