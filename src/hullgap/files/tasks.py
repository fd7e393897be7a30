"""What is to be learnt from a file, and the targets of a regression."""

from enum import StrEnum

import numpy as np
import pandas as pd

from hullgap.arrays import Floats
from hullgap.files.cells import FEW_LEVELS, numbers_of

_MAX_CLASS_CODES = 1000
_MAX_TEXT_SHARE = 0.1  # share of the cells in a column of numbers, which are then slips
_RARE_COUNT = 2  # rows with one value
_RARE_SHARE = 0.1  # of the values; the tails of a measurement have so many rare ones
_ALL_DIFFERENT = 0.8  # values to a row


class TaskKind(StrEnum):
    CLASSIFY = "classify"
    REGRESS = "regress"
    OUTLIERS = "outliers"


def target_values(cells: pd.Series, decimal: str) -> Floats:
    """Return the numbers in a column, or none if it is text with a few numbers in it."""
    values, is_text = numbers_of(cells, decimal)
    numbers = values[np.isfinite(values)]
    return numbers if np.count_nonzero(is_text) <= _MAX_TEXT_SHARE * len(numbers) else numbers[:0]


def are_measurements(numbers: Floats) -> bool:
    """Return whether a label's numbers are quantities, and not codes of classes.

    Whole numbers may be either. Codes count up from 0 or 1 without a gap, or else nearly all have several rows.
    """
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) > max(_ALL_DIFFERENT * len(numbers), FEW_LEVELS / 2):
        return True
    if len(values) <= FEW_LEVELS:
        return False
    if (values % 1).any():
        return True
    counts_up = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    has_tails = np.mean(counts <= _RARE_COUNT) >= _RARE_SHARE
    return bool(len(values) > _MAX_CLASS_CODES or (has_tails and not counts_up))
