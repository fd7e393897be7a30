"""Missing cells that only the user can name, and pointing at the numbers that are likely to be such."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hullgap.arrays import Floats, Mask
from hullgap.files.cells import Cells, key_of, number_key, spelling
from hullgap.files.table import Table
from hullgap.text import counted

_NINES = re.compile(r"-?9+(?:\.9+)?|-1")
_MIN_OTHER_VALUES = 3  # different values, beside which a code can stand out
_GAP = 1.0  # between a code and the other values, over their range


def without_words(table: Table, words: Sequence[str]) -> tuple[Table, int]:
    """Return the table with no value in the cells that say one of those words or numbers, and how many there are."""
    if not words:
        return table, 0
    numbers = {number_key(word, ".") or number_key(word, table.decimal) for word in words} - {None}
    keys = set(map(key_of, words))
    keys |= {f"{key} 00:00:00" for key in keys}  # as a typed date is spelled

    def is_gap(cells: pd.Series) -> Mask:
        if cells.dtype.kind in "iuf":
            codes = np.array([float(number) for number in numbers if number])
            is_single = cells.dtype.kind == "f" and cells.dtype.itemsize == np.float32().itemsize
            return np.asarray(cells.isin(codes.astype(np.float32) if is_single else codes))
        column = Cells.of(cells)
        found = [key_of(text) in keys or number_key(text, table.decimal) in numbers for text in column.spellings]
        return np.asarray(np.array(found)[column.codes])

    gaps = {name: found for name, cells in table.frame.items() if (found := is_gap(cells)).any()}
    emptied = table.with_columns({name: table.frame[name].mask(found) for name, found in gaps.items()})
    return emptied, sum(int(found.sum()) for found in gaps.values())


def code_note(name: str, values: Floats) -> list[str]:
    """Return a warning if a column's numbers seem to have a code for a missing value."""
    if (code := _likely_code(values)) is None:
        return []
    cells = counted(int(np.count_nonzero(values == float(code))), "cell")
    return [
        f"warning: {name} has {code} in {cells}, far from its other values. If that means missing, add --na={code}."
    ]


def _likely_code(values: Floats) -> str | None:
    """Return a value such as -999 that lies far from all the others, if there is one."""
    values = values[~np.isnan(values)]
    for end in (values.min(), values.max()) if len(values) else ():
        if _NINES.fullmatch(text := spelling(float(end))):
            others = values[values != end]
            gap = np.abs(others - end).min(initial=np.inf)
            if len(np.unique(others)) >= _MIN_OTHER_VALUES and gap > _GAP * np.ptp(others):
                return text
    return None
