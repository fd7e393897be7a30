"""The scan of LIBSVM text."""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.native.library import CScanResult, library, pointer


class Scan(NamedTuple):
    """The rows of some text, as far as the first fault. Places and line numbers count from the start of that text."""

    row_ends: Ints  # among the entries
    line_numbers: Ints
    label_spans: Ints  # where each label starts and ends
    hard_numbers: Ints  # for each number that is left to Python: where it starts and ends, and its entry
    fault: int
    fault_place: int


def scan_libsvm(text: bytes, most_index: int, longest_word: int, columns: Array, values: Floats) -> Scan:
    """Split text that ends in a newline, writing its entries to the start of ``columns`` and ``values``."""
    lines, colons = text.count(b"\n"), text.count(b":")
    assert text.endswith(b"\n") and most_index < 2**31
    row_ends, line_numbers = np.empty((2, lines), np.int64)
    label_spans, hard_numbers = np.empty((lines, 2), np.int64), np.empty((colons, 3), np.int64)
    letters, result = np.frombuffer(text, np.uint8), CScanResult()
    library().call(
        "scan_libsvm",
        pointer(letters, np.uint8, len(text)),
        len(text),
        most_index,
        longest_word,
        pointer(columns[:colons], np.int32, colons, is_written=True),
        pointer(values[:colons], np.float64, colons, is_written=True),
        *(pointer(array, np.int64, *array.shape) for array in (row_ends, line_numbers, label_spans, hard_numbers)),
        result,
    )
    rows = slice(result.rows)
    hard_numbers = hard_numbers[: result.hard_numbers]
    return Scan(row_ends[rows], line_numbers[rows], label_spans[rows], hard_numbers, result.fault, result.fault_place)
