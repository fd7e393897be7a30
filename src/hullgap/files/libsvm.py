"""Data in LIBSVM's text format: a label, then ``index:value`` pairs, and perhaps a comment."""

import re
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix
from hullgap.errors import InputError
from hullgap.files.streams import MAX_LINE
from hullgap.native.text import scan_libsvm

MAX_INDEX = 2**26
MAX_WORD = 200  # bytes in a label or a number

_PAIR = re.compile(r"(?:qid|[+-]?\d+):[^,;:|]*")
_ENDS_IN_DATE = re.compile(r".*\d[-/.]\w+[-/.]\d+")  # what follows it is a time of day, not a pair
_BLOCK = 2**22
_FAULTS = {
    1: "is not an index:value pair",
    2: f"has an index above the limit of {MAX_INDEX:,}",
    3: f"is longer than the limit of {MAX_WORD} bytes",
    4: "does not have a finite number as its value",
}


@dataclass(frozen=True)
class IndexedRows:
    name: str
    X: Matrix  # column j holds index j, so column 0 is empty in a one-based file
    labels: Array  # as text; empty where a line has none
    lines: Ints
    least_index: int
    long_numbers: list[str] = field(default_factory=list)  # as in a `Table`


def looks_like_libsvm(head: str) -> bool:
    words = [line.partition("#")[0].split() for line in head.split("\n")[:200]]
    telling = [line[:2] for line in words if len(line) > 1 or (line and ":" in line[0])]
    pairs = [line for line in telling if _PAIR.fullmatch(line[-1]) and not _ENDS_IN_DATE.fullmatch(line[0][-20:])]
    return 2 * len(pairs) >= max(len(telling), 1)


def read_libsvm(content: bytes, name: str, first_line: int = 1) -> IndexedRows:
    """``content`` is UTF-8 with ``\\n`` line ends."""
    entries, most_rows = content.count(b":"), content.count(b"\n") + 1
    columns, values = np.empty(entries, np.int32), np.empty(entries)
    ends, lines = np.zeros(most_rows + 1, np.int64), np.empty(most_rows, np.int64)
    labels, start, rows = [], 0, 0
    while start < len(content):
        end = content.find(b"\n", start + _BLOCK) + 1 or len(content)
        if end - start > MAX_LINE + _BLOCK:
            raise InputError(f"{name} has a line longer than the limit of {MAX_LINE // 2**20} MiB.")
        block = content[start:end] + b"\n"
        text, filled = np.frombuffer(block, np.uint8), int(ends[rows])
        scan = scan_libsvm(block, MAX_INDEX, MAX_WORD, columns[filled:], values[filled:])
        fault, place = scan.fault, scan.fault_place
        if not fault:
            fault, place = _read_hard_numbers(text, scan.hard_numbers, values[filled:])
        if fault:
            word = re.split(rb"\s", block[:place][-MAX_WORD:])[-1] + block[place : place + 40].split()[0][:40]
            line = first_line + block.count(b"\n", 0, place)
            raise InputError(
                f"{name}, line {line}: {word[:60].decode(errors='replace')!r} {_FAULTS[fault]}. "
                "A line should look like: 1 3:0.5 7:-2"
            )
        count = len(scan.row_ends)
        labels.append(_words(text, scan.label_spans))
        ends[rows + 1 : rows + count + 1] = filled + scan.row_ends
        lines[rows : rows + count] = first_line + scan.line_numbers
        start, rows, first_line = end, rows + count, first_line + block.count(b"\n") - 1
    if not rows:
        raise InputError(f"{name} has no rows.")
    columns, values, ends = columns[: ends[rows]], values[: ends[rows]], ends[: rows + 1]
    X = sp.csr_array(
        (values, columns, ends.astype(np.int32) if entries < 2**31 else ends), (rows, int(columns.max(initial=0)) + 1)
    )
    _refuse_repeats(X, name, lines)
    spellings, codes = np.unique(np.concatenate(labels), return_inverse=True)
    words = np.array([spelling.decode(errors="replace") for spelling in spellings], object)
    return IndexedRows(name, as_matrix(X), words[codes], lines[:rows], int(columns.min(initial=1)))


def _refuse_repeats(X: Matrix, name: str, lines: Ints) -> None:
    if not X.has_canonical_format:
        X.sort_indices()
        for entry in np.setdiff1d(np.flatnonzero(np.diff(X.indices) == 0) + 1, X.indptr)[:1]:
            line = lines[np.searchsorted(X.indptr, entry, "right") - 1]
            raise InputError(f"{name}, line {line}: index {X.indices[entry]} appears twice. Keep one of its values.")


def _words(text: Array, spans: Ints) -> Array:
    lengths = spans[:, 1] - spans[:, 0]
    offsets = np.arange(max(lengths.max(initial=0), 1))
    letters = text.take(spans[:, :1] + offsets, mode="clip") * (offsets < lengths[:, None])
    return np.asarray(letters.view(f"S{len(offsets)}").ravel())


def _read_hard_numbers(text: Array, hard: Ints, values: Floats) -> tuple[int, int]:
    """Those with too many digits for one exact division. Return a fault and its place."""
    words = _words(text, hard[:, :2]).tolist()
    try:
        numbers = np.array(list(map(float, words)))
    except ValueError:
        numbers = np.array([_number_or_nan(word) for word in words])
    values[hard[:, 2]] = numbers
    bad = np.flatnonzero(~np.isfinite(numbers))
    return (4, int(hard[bad[0], 0]) - 1) if len(bad) else (0, 0)


def _number_or_nan(word: bytes) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
