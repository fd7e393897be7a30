"""Data in LIBSVM's text format: a label, then ``index:value`` pairs, and perhaps a comment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix
from hullgap.errors import InputError
from hullgap.files.streams import MIB, require_line_length
from hullgap.native.text import Scan, scan_libsvm

MAX_INDEX = 2**26
MAX_WORD = 200  # bytes in a label or a number

_PAIR = re.compile(r"(?:qid|[+-]?\d+):[^,;:|]*")
_ENDS_IN_DATE = re.compile(r".*\d[-/.]\w+[-/.]\d+")  # what follows it is a time of day, not a pair
_LINES_LOOKED_AT = 200
_DATE_LENGTH = 20
_BLOCK = 4 * MIB  # of whole lines, which are scanned at once
_SHOWN_AFTER = 40  # bytes of a bad word, from its fault on
_SHOWN = 60
_BAD_VALUE = 4
_FAULTS = {  # by the numbers of `Fault` in libsvm_text.cpp
    1: "is not an index:value pair",
    2: f"has an index above the limit of {MAX_INDEX:,}",
    3: f"is longer than the limit of {MAX_WORD} bytes",
    _BAD_VALUE: "does not have a finite number as its value",
}


@dataclass(frozen=True)
class IndexedRows:
    """The rows of a LIBSVM file, of which there is at least one."""

    name: str
    X: Matrix  # column j holds index j, so column 0 is empty in a one-based file
    labels: Array  # as text; empty where a line has none
    lines: Ints
    least_index: int
    long_numbers: list[str] = field(default_factory=list)  # as in a `Table`


def looks_like_libsvm(head: str) -> bool:
    """Return whether at least half of the first lines that could tell have a pair where it is due."""
    lines = [line.partition("#")[0].split() for line in head.split("\n")[:_LINES_LOOKED_AT]]
    starts = [words[:2] for words in lines if len(words) > 1 or (words and ":" in words[0])]
    with_pairs = [
        words
        for words in starts
        if _PAIR.fullmatch(words[-1]) and not _ENDS_IN_DATE.fullmatch(words[0][-_DATE_LENGTH:])
    ]
    return 2 * len(with_pairs) >= max(len(starts), 1)


def read_libsvm(content: bytes, name: str, first_line: int = 1) -> IndexedRows:
    """Return the rows in ``content``, which is UTF-8 with ``\\n`` line ends."""
    most_entries = content.count(b":")
    most_rows = content.count(b"\n") + 1
    columns = np.empty(most_entries, np.int32)
    values = np.empty(most_entries)
    ends = np.zeros(most_rows + 1, np.int64)
    lines = np.empty(most_rows, np.int64)
    labels = []
    rows = 0
    for block in _blocks(content, name):
        filled = int(ends[rows])
        scan = _scanned(block, columns[filled:], values[filled:], name, first_line)
        count = len(scan.row_ends)
        labels.append(_words(block, scan.label_spans))
        ends[rows + 1 : rows + count + 1] = filled + scan.row_ends
        lines[rows : rows + count] = first_line + scan.line_numbers
        rows += count
        first_line += block.count(b"\n") - 1
    if not rows:
        raise InputError(f"{name} has no rows.")

    ends = ends[: rows + 1]
    if most_entries <= np.iinfo(np.int32).max:  # or SciPy would widen the columns to match
        ends = ends.astype(np.int32)
    columns = columns[: ends[-1]]
    X = sp.csr_array((values[: ends[-1]], columns, ends), (rows, int(columns.max(initial=0)) + 1))
    _refuse_repeats(X, name, lines)
    spellings, codes = np.unique(np.concatenate(labels), return_inverse=True)
    words = np.array([spelling.decode(errors="replace") for spelling in spellings], object)
    return IndexedRows(name, as_matrix(X), words[codes], lines[:rows], int(columns.min(initial=1)))


def _blocks(content: bytes, name: str) -> Iterator[bytes]:
    """Yield stretches of whole lines, each with one more line end."""
    start = 0
    while start < len(content):
        end = content.find(b"\n", start + _BLOCK) + 1 or len(content)
        require_line_length(name, end - start - _BLOCK)
        yield content[start:end] + b"\n"
        start = end


def _scanned(block: bytes, columns: Array, values: Floats, name: str, first_line: int) -> Scan:
    """Put the block's entries into ``columns`` and ``values``, and return where its rows lie."""
    scan = scan_libsvm(block, MAX_INDEX, MAX_WORD, columns, values)
    if not scan.fault:
        scan = _with_hard_numbers(block, scan, values)
    if not scan.fault:
        return scan
    place = scan.fault_place
    word = re.split(rb"\s", block[:place][-MAX_WORD:])[-1] + block[place : place + _SHOWN_AFTER].split()[0]
    line = first_line + block.count(b"\n", 0, place)
    raise InputError(
        f"{name}, line {line}: {word[:_SHOWN].decode(errors='replace')!r} {_FAULTS[scan.fault]}. "
        "A line should look like: 1 3:0.5 7:-2"
    )


def _refuse_repeats(X: Matrix, name: str, lines: Ints) -> None:
    if not X.has_canonical_format:
        X.sort_indices()
        for entry in np.setdiff1d(np.flatnonzero(np.diff(X.indices) == 0) + 1, X.indptr)[:1]:
            line = lines[np.searchsorted(X.indptr, entry, "right") - 1]
            raise InputError(f"{name}, line {line}: index {X.indices[entry]} appears twice. Keep one of its values.")


def _words(block: bytes, spans: Ints) -> Array:
    """Return the bytes between each start and end, as an array of strings."""
    text = np.frombuffer(block, np.uint8)
    lengths = spans[:, 1] - spans[:, 0]
    offsets = np.arange(max(lengths.max(initial=0), 1))
    letters = text.take(spans[:, :1] + offsets, mode="clip") * (offsets < lengths[:, None])
    return np.asarray(letters.view(f"S{len(offsets)}").ravel())


def _with_hard_numbers(block: bytes, scan: Scan, values: Floats) -> Scan:
    """Fill in the numbers with too many digits for one exact division. Return the scan, with any fault in them."""
    hard = scan.hard_numbers
    words = _words(block, hard[:, :2]).tolist()
    try:
        numbers = np.array(list(map(float, words)))
    except ValueError:
        numbers = np.array([_number_or_nan(word) for word in words])
    values[hard[:, 2]] = numbers
    bad = np.flatnonzero(~np.isfinite(numbers))
    return scan._replace(fault=_BAD_VALUE, fault_place=int(hard[bad[0], 0]) - 1) if len(bad) else scan


def _number_or_nan(word: bytes) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
