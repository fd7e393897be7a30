"""Reading ARFF to Weka's specification. Rows may be dense or sparse, and may have weights."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints
from hullgap.errors import InputError
from hullgap.files.arff_syntax import MARKS, NUMBERS, ArffError, Attribute, declared_attributes, unquoted, words_in
from hullgap.files.names import quoted
from hullgap.files.sparse_rows import SparseRows
from hullgap.files.table import Known, Table, column_names

_SPARSE_SHARE = 0.25  # of the cells, below which so few are given that the others are not worth filling in
_MAX_FILLED_COLUMNS = 1000
_MAX_FILLED_CELLS = 2**22
_MAX_FILLED_CELLS_WITH_GAPS = 2**25  # since only a table can have missing values
_OMITTED = {"string": "0", "date": "1970-01-01"}  # what a sparse row's zero stands for
_SHORT_YEAR_DATE = "%d %b %y %H:%M:%S.%f"


class _Rows(NamedTuple):
    words: Array  # as they are written, row after row
    columns: Ints  # of each word
    counts: Ints  # of words in each row
    lines: Ints
    weights: Floats


def read_arff(text: str, name: str, known: Known) -> Table | SparseRows:
    """Return the relation as a table; or as sparse rows, if most cells are omitted and a table would be large."""
    lines = enumerate(text.split("\n"), 1)
    attributes = declared_attributes(lines, name, known.is_former)
    rows = _rows(lines, attributes, name)
    shape = len(rows.lines), len(attributes)
    order = np.argsort(rows.columns, kind="stable")
    owners = np.repeat(np.arange(shape[0]), rows.counts)[order]
    starts = np.searchsorted(rows.columns[order], np.arange(shape[1] + 1))
    values = np.empty(len(order))
    for place, column in enumerate(column_names([attribute.name for attribute in attributes], shape[1])):
        own = slice(starts[place], starts[place + 1])
        attribute = attributes[place]._replace(name=column)
        values[own], attributes[place] = _values(rows.words[order[own]], attribute, name, rows.lines[owners[own]])
        if known.is_former and attribute.kind == "integer":
            values[own] = np.trunc(values[own])
    X = sp.csc_array((values, owners, starts), shape)
    weights = None if (rows.weights == 1).all() else rows.weights
    relation = SparseRows(name, X, np.empty(0, object), rows.lines, 0, attributes=tuple(attributes), weights=weights)
    if known.is_former or known.is_sparse is False or X.nnz >= _SPARSE_SHARE * math.prod(shape):
        return relation.table()
    if np.isnan(values[starts[1] : starts[-2]]).any():  # the class is first or last, and rows may lack that
        is_small = math.prod(shape) <= _MAX_FILLED_CELLS_WITH_GAPS
    else:
        is_small = math.prod(shape) <= _MAX_FILLED_CELLS and shape[1] <= _MAX_FILLED_COLUMNS
    return relation.table() if is_small and not known.is_sparse else relation


def _rows(lines: Iterator[tuple[int, str]], attributes: list[Attribute], name: str) -> _Rows:
    allows_percent = any(own.kind == "string" or "%" in "".join(own.levels) for own in attributes)
    every_column = list(range(len(attributes)))
    cells, columns, counts, numbers, weights = [], [], [], [], []
    for number, line in lines:
        try:
            if not (words := words_in(line, allows_percent)):
                continue
            words, weight = _without_weight(words)
            if words[0] == "{":
                places, words = _sparse_row(words, len(attributes))
            else:
                places, words = every_column, _dense_row(words, len(attributes))
        except ArffError as error:
            raise error.at(name, number) from None
        cells += words
        columns += places
        counts.append(len(words))
        numbers.append(number)
        weights.append(weight)
    if not numbers:
        raise InputError(f"{name} has no rows.")
    return _Rows(np.array(cells, object), np.array(columns, np.int64), *map(np.array, (counts, numbers, weights)))


def _without_weight(words: list[str]) -> tuple[list[str], float]:
    without_comma = words[:-1] if words[-1] == "," else words
    rest, ending = without_comma[:-3], without_comma[-3:]
    if ending[::2] != ["{", "}"] or not rest:
        return words, 1.0
    weight = _number(ending[1])
    if weight is None or not 0 <= weight < math.inf:
        raise ArffError(f"the weight {quoted(ending[1])} is not a number from 0 up. Mend it; 0 leaves the row out")
    return rest, weight


def _dense_row(words: list[str], width: int) -> list[str]:
    """Return a word for each attribute. Nothing between two commas is a missing value, if the row lacks one."""
    if "{" in words or "}" in words:
        raise ArffError("a brace stands among the values. Put quotes around the value that holds it")
    values = [word for word in words if word != ","]
    if len(values) == width:
        return values
    pairs = zip([",", *words], [*words, ","], strict=True)
    padded = ["?" if word == "," else word for before, word in pairs if word != "," or before == ","]
    if len(values) < width <= len(padded) and set(padded[width:]) <= {"?"}:
        return padded[:width]
    raise ArffError(
        f"it has {len(values):,} values for {width:,} attributes. Write ? for a missing one, and quote any with spaces"
    )


def _sparse_row(words: list[str], width: int) -> tuple[list[int], list[str]]:
    words = [word for word in words[1:] if word != ","]
    indices, values = words[:-1:2], words[1::2]
    is_paired = words[-1:] == ["}"] and len(words) % 2 and not set(MARKS).intersection(values)
    if not (is_paired and all(index.isdecimal() and len(index) <= len(str(2**63)) for index in indices)):
        raise ArffError("it is no sparse row. Write one as {0 1.5, 7 yes}")
    places = list(map(int, indices))
    if max(places, default=0) >= width:
        raise ArffError(f"there is no attribute {max(places)}. Count them from 0 to {width - 1}")
    if len(set(places)) < len(places):
        raise ArffError("an index appears twice. Keep one of its values")
    return places, values


def _values(words: Array, attribute: Attribute, name: str, lines: Ints) -> tuple[Floats, Attribute]:
    """Return one attribute's numbers or codes, with NaN where one is missing, and the attribute with its levels."""
    codes, distinct = pd.factorize(words)
    texts = [None if word == "?" else unquoted(word) for word in distinct]
    if attribute.kind in NUMBERS:
        values = [math.nan if text is None else _number(text) for text in texts]
        fault = "is not a number. Mend it, or write ? for a missing value"
    else:
        spellings, fault = texts, "is not among the declared values. Add it to them, or mend it"
        if attribute.kind == "date":
            spellings, fault = _dates(texts, attribute.date_format), "is not a date in the declared format. Mend it"
        if attribute.kind in _OMITTED:
            found = [text for text in spellings if text is not None]
            attribute = attribute._replace(levels=tuple(dict.fromkeys([_OMITTED[attribute.kind], *found])))
        places: dict[str | None, float] = {level: place for place, level in enumerate(attribute.levels)}
        values = [math.nan if text is None else places.get(own) for text, own in zip(texts, spellings, strict=True)]
    if None in values:
        bad = values.index(None)
        error = ArffError(f"{quoted(texts[bad])} in attribute {attribute.name!r} {fault}")
        raise error.at(name, lines[(codes == bad).argmax()])
    return np.array(values, np.float64)[codes], attribute


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _dates(texts: list[str | None], date_format: str) -> list[str | None]:
    """Return the dates in a form that shows its order. Two-digit years stay so, for their column to settle."""
    try:
        times = pd.to_datetime(texts, format=date_format, utc=True, errors="coerce").tz_localize(None)
    except (ValueError, re.error):  # a format that names a field twice, and so fits no date
        return [None] * len(texts)
    spellings = times.strftime(_SHORT_YEAR_DATE) if "%y" in date_format else map(str, times)
    return [None if is_bad else text for text, is_bad in zip(spellings, times.isna(), strict=True)]
