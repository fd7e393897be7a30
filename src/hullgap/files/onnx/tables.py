"""A table's columns as the inputs of a graph, and their encoding."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from hullgap.errors import InputError
from hullgap.files.cells import MISSING_WORDS, key_of, number_key
from hullgap.files.columns import Column
from hullgap.files.levels import MISSING_LEVEL, Matcher
from hullgap.files.onnx.graph import Value
from hullgap.files.preparation import TableLayout

TEXT_OPSET = 20  # the first with regular expressions

_SPACE = r"[\s\p{Z}]"  # RE2's \s is of ASCII alone
_SPECIAL = re.compile(r"[!-/:-@\[-`{-~]")
_PLAIN_NUMBER = r"(?i:nan|[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)"
_WHOLE = re.compile(r"-?\d+")


class Input(NamedTuple):
    """One column of cells."""

    value: Value
    dtype: Any


def require_no_dates(layout: Any) -> None:
    for column in getattr(layout, "columns", ()):
        if column.quantity is not None and column.quantity.dates is not None:
            raise InputError(
                f"ONNX cannot read dates, and the column {column.name!r} holds them. Drop that column, or turn it "
                "into numbers before training."
            )


def unit_of(column: Column) -> str | None:
    """Return how a column's cells are to be given, if they were more than plain numbers in training."""
    if column.sign == "%":
        return "as fractions, so that 40% is 0.4"
    unit = column.sign or (column.quantity and column.quantity.unit)
    return f"as plain numbers in {unit}" if unit else None


def encoded(layout: TableLayout, inputs: list[Input]) -> Value:
    """Return the rows as `TableLayout.encode` does, from an input for each column in use. A missing level is 0."""
    require_no_dates(layout)
    codes = [float(key) for word in layout.na if (key := number_key(word, ".") or number_key(word, ","))]
    parts = []
    for column, cells in zip(layout.columns, inputs, strict=True):
        if column.levels is None:
            parts.append(_numbers(cells, codes))
        elif cells.dtype is object:
            parts += [is_level.cast(np.float64) for is_level in _matches(column, cells.value, layout)]
        else:
            parts.append(_numbered_levels(column, cells, codes))
    return parts[0].graph.side_by_side(parts)


def _numbers(cells: Input, missing_codes: list[float]) -> Value:
    values = cells.value
    if cells.dtype is object:  # skl2onnx's ColumnTransformer makes text of a mix of columns
        # A cast would read the start of "1,234" alone. It fails on a word.
        values = values.graph.where(_is_one_of(values, [_PLAIN_NUMBER]), values, np.array("no plain number", object))
    values = values.cast(np.float64)
    for code in missing_codes:
        values = values.graph.where(values.then("Equal", _as_given(code, cells)), np.nan, values)
    return values


def _as_given(numbers: Any, cells: Input) -> Any:
    return np.asarray(numbers, np.float32 if cells.dtype is np.float32 else np.float64).astype(np.float64)


def _numbered_levels(column: Column, cells: Input, missing_codes: list[float]) -> Value:
    """Return the indicators of a factor whose cells are given as numbers or as truth values."""
    truths = {"false": "0", "true": "1", MISSING_LEVEL: "nan"}
    keys = [truths.get(key_of(key)) or number_key(key, ".") for key in column.levels or ()]
    if None in keys:
        raise InputError(f"The column {column.name!r} had levels of text in training. Give it as text.")
    numbers = _as_given([float(key or 0) for key in keys], cells)
    values = _numbers(cells, missing_codes)
    return (values.then("Equal", numbers) | values.is_nan().then("And", np.isnan(numbers))).cast(np.float64)


def _matches(column: Column, cells: Value, layout: TableLayout) -> list[Value]:
    """Return whether each cell has each level, under the spellings that `Matcher` takes for it."""
    levels = column.levels or {}
    matcher = Matcher(levels, layout.exact_text)
    matches = {
        key: _is_one_of(cells, [_pattern(key, text, place, matcher)])
        for place, (key, text) in enumerate(levels.items())
        if key != MISSING_LEVEL
    }
    if MISSING_LEVEL in levels:
        # onnxruntime turns Python's None into the text "None".
        words = (*sorted(MISSING_WORDS), *layout.na, "None")
        is_missing = _is_one_of(cells, [f"(?i:{_escaped(word)})" for word in words])
        for is_level in matches.values():
            is_missing = is_missing.then("And", ~is_level)
        matches[MISSING_LEVEL] = is_missing
    return [matches[key] for key in levels]


def _is_one_of(cells: Value, patterns: Iterable[str]) -> Value:
    return cells.then("RegexFullMatch", pattern=f"{_SPACE}*(?:{'|'.join(patterns)}){_SPACE}*")


def _pattern(key: str, text: str, place: int, matcher: Matcher) -> str:
    def is_level(*spellings: str) -> bool:
        return all(matcher.place_of(each) == place for each in spellings)

    forms = {text, key, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD")), text.upper()}
    patterns = [_escaped(form) for form in sorted(forms) if form == text or is_level(form)]
    if is_level(text.replace(" ", "  ")):
        patterns = [re.sub(r"\s+", lambda _: f"{_SPACE}+", pattern) for pattern in patterns]
    if number_key(key, ".") and is_level(f"{key}.0" if _WHOLE.fullmatch(key) else f"{key}0"):
        patterns.append(_escaped(key) + (r"\.0*" if _WHOLE.fullmatch(key) else "0+"))
    ignores_case = is_level(text.lower(), text.upper(), text.title(), text.swapcase())
    return f"(?{'i' if ignores_case else ''}:{'|'.join(patterns)})"


def _escaped(text: str) -> str:
    """Return the text as an expression of RE2, which unlike Python takes no backslash before a space."""
    return _SPECIAL.sub(lambda mark: f"\\{mark[0]}", text)
