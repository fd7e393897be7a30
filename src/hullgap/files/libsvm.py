"""Data in LIBSVM's text format: a label, then ``index:value`` pairs, and perhaps a comment."""

import re
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix
from hullgap.backends.compiling import compiled
from hullgap.errors import InputError
from hullgap.files.streams import MAX_LINE

MAX_INDEX = 2**26
MAX_WORD = 200  # bytes in a label or a number

_PAIR = re.compile(r"(?:qid|[+-]?\d+):[^,;:|]*")
_BLOCK = 2**22
_POWERS = np.array([10**power for power in range(23)], np.float64)  # the powers of ten that float64 holds exactly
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


def looks_like_libsvm(head: str) -> bool:
    words = [line.partition("#")[0].split() for line in head.split("\n")[:200]]
    telling = [line[:2] for line in words if len(line) > 1 or (line and ":" in line[0])]
    return 2 * sum(bool(_PAIR.fullmatch(line[-1])) for line in telling) >= max(len(telling), 1)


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
        label_spans, hard = np.empty((block.count(b"\n"), 2), np.int64), np.empty((block.count(b":"), 3), np.int64)
        outputs = columns[filled:], values[filled:], ends[rows + 1 :], lines[rows:], label_spans, hard
        count, hard_count, fault, place = _scan(text, _POWERS, *outputs)
        if not fault:
            fault, place = _read_hard_numbers(text, hard[:hard_count], values[filled:])
        if fault:
            word = re.split(rb"\s", block[:place][-MAX_WORD:])[-1] + block[place : place + 40].split()[0][:40]
            line = first_line + block.count(b"\n", 0, place)
            raise InputError(
                f"{name}, line {line}: {word[:60].decode(errors='replace')!r} {_FAULTS[fault]}. "
                "A line should look like: 1 3:0.5 7:-2"
            )
        labels.append(_words(text, label_spans[:count]))
        ends[rows + 1 : rows + count + 1] += filled
        lines[rows : rows + count] += first_line
        start, rows, first_line = end, rows + count, first_line + len(label_spans) - 1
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


@compiled
def _scan(
    text: Array, powers: Floats, columns: Array, values: Floats, ends: Ints, lines: Ints, labels: Ints, hard: Ints
) -> tuple[int, int, int, int]:
    """Return the rows, the numbers left to Python, a fault and its place. ``text`` ends in a newline."""
    place = line = rows = entries = hard_count = words = 0
    while place < len(text):
        if text[place] == 35:  # "#"
            while text[place] != 10:
                place += 1
        if text[place] <= 32:
            if text[place] == 10:
                if words:
                    ends[rows], lines[rows] = entries, line
                    rows += 1
                line, words = line + 1, 0
            place += 1
            continue
        first, colon = place, -1
        while text[place] > 32 and text[place] != 35:
            colon = place if text[place] == 58 and colon < 0 else colon
            place += 1
        if place - first > MAX_WORD:
            return rows, hard_count, 3, first
        words += 1
        if words == 1:
            labels[rows, 0], labels[rows, 1] = first, place if colon < 0 else first
            if colon < 0:
                continue
        if colon <= first:
            return rows, hard_count, 1, first
        if colon == first + 3 and text[first] == 113 and text[first + 1] == 105 and text[first + 2] == 100:
            continue  # "qid"
        index = 0
        for k in range(first, colon):
            index = 10 * index + text[k] - 48
            if not 48 <= text[k] <= 57 or index > MAX_INDEX:
                return rows, hard_count, 2 if 48 <= text[k] <= 57 else 1, first
        mantissa = digits = points = decimals = 0
        is_plain = place - colon < 20
        for k in range(colon + 1 + (text[colon + 1] == 45), place):
            if text[k] == 46:
                points += 1
            else:
                is_plain &= 48 <= text[k] <= 57
                mantissa, digits, decimals = 10 * mantissa + text[k] - 48, digits + 1, decimals + points
        if is_plain and digits and points <= 1 and mantissa < 2**53:
            values[entries] = (-mantissa if text[colon + 1] == 45 else mantissa) / powers[decimals]
        else:
            hard[hard_count, 0], hard[hard_count, 1], hard[hard_count, 2] = colon + 1, place, entries
            hard_count += 1
        columns[entries] = index
        entries += 1
    return rows, hard_count, 0, 0
