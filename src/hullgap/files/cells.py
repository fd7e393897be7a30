"""What the cells of one column mean: numbers in either decimal style, text, or nothing."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hullgap.arrays import Array, Floats, Ints, Mask

_MISSING = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "?", "\\n", "nat"})
_MISSING_NUMBER = _MISSING | {"none", "nil", "missing", "unknown", "n.a.", "-", "--", "\u2013", "\u2014", "."}
_MISSING_NUMBER |= {"#div/0!", "#null!", "#num!", "#value!", "#ref!"}

_SURE_DIGITS = 15  # that any double keeps
_LONG_LOOKED_AT = 200

_UNIT = re.compile(r"^([+-]?) ?[$\u20ac\u00a3\u00a5] ?| ?[%$\u20ac\u00a3\u00a5]$")
_WORD_UNIT = re.compile(r"(?<=\d) ?(?:[^\W\d_]|\u00b0)[^\s\d]*$")
_BRACKETED = re.compile(r"([$\u20ac\u00a3\u00a5]?) ?\( ?([^()+-]+?) ?\)")
_NUMBER = {
    ".": re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:[, '\u2019]\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?", re.ASCII),
    ",": re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:[. '\u2019]\d{3})+|\d+)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?", re.ASCII),
}
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # NFKC would also turn powers into digits
_PLAIN = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}


def spelling(cell: Any) -> str:
    """A cell as text, without stray spaces. Whole floats lose their ``.0``."""
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if float(cell).is_integer() and abs(float(cell)) < 1e16 else repr(float(cell))
    return cell.decode(errors="replace").strip() if isinstance(cell, bytes) else str(cell).strip()


def key_of(text: str) -> str:
    """The same for spellings that differ only in case, spaces, or how the same letters are encoded."""
    text = text if text.isascii() else unicodedata.normalize("NFC", text).translate(_NARROW)
    return " ".join(text.split()).casefold()


def is_missing(text: str) -> bool:
    return key_of(text) in _MISSING


def number_in(text: str, decimal: str) -> float | None:
    """NaN for a missing value, None for text."""
    key = key_of(text).replace("\u2212", "-")
    if key in _MISSING_NUMBER:
        return np.nan
    if bracketed := _BRACKETED.fullmatch(key):  # an accountant's negative
        key = f"-{bracketed[1]}{bracketed[2]}"
    key = _UNIT.sub(r"\1", key)
    if _NUMBER[decimal].fullmatch(key):
        return float(key.translate(_PLAIN[decimal]))
    return float(key) if key.lstrip("+-") in ("inf", "infinity") and key.count("-") + key.count("+") < 2 else None


def decimal_evidence(texts: Iterable[str]) -> tuple[int, int, str | None]:
    """How many cells are numbers only with a decimal point, and only with a comma; and one that is both."""
    points, commas, doubtful = 0, 0, None
    for text in texts:
        if "," in text or "." in text:
            with_point, with_comma = (_amount_in(text, mark) for mark in ".,")
            points += with_comma is None and with_point is not None
            commas += with_point is None and with_comma is not None
            if with_point is not None and with_comma is not None and abs(with_point - with_comma) > 0:
                doubtful = doubtful if "," in (doubtful or "") else text
    return points, commas, doubtful


def _amount_in(text: str, decimal: str) -> float | None:
    """The number, before any unit."""
    return number_in(_WORD_UNIT.sub("", text), decimal)


def long_numbers(text: str, decimal: str) -> list[str]:
    """Return a few numbers in the text that are not the shortest decimals of their doubles, with points."""
    pattern = rf"(?<![\w{decimal}])(?=[\d{decimal}]{{{_SURE_DIGITS + 1}}})\d*[{decimal}]?\d+(?:[eE][+-]?\d{{1,3}})?"
    numbers = (match[0].replace(",", ".") for match in islice(re.finditer(pattern, text, re.ASCII), _LONG_LOOKED_AT))
    return [number for number in numbers if Decimal(number) != Decimal(repr(float(number)))]


class Cells(NamedTuple):
    """A column as its distinct spellings, and the code of each row's. Empty cells are spelled ``""``."""

    spellings: list[str]
    codes: Ints

    @classmethod
    def of(cls, column: Any) -> "Cells":
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:  # lists in cells
            codes, distinct = pd.factorize(column.astype(str))
        return cls([*map(spelling, distinct), ""], np.asarray(codes % (len(distinct) + 1), np.int64))

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.spellings))

    def texts(self) -> Array:
        return np.asarray(np.array(self.spellings, object)[self.codes])

    def keys(self, decimal: str, exact: bool, kept: Collection[str] = ()) -> list[str | None]:
        """What each spelling is matched by, or None if it is missing and not ``kept``. ``1.0`` matches ``1``."""
        kept_keys = {key_of(text) for text in kept} - {""}

        def key(text: str) -> str | None:
            number = None if re.match(r"0\d|[+-]?\d{16}|.*\(", text) or _UNIT.search(text) else number_in(text, decimal)
            if number is not None and np.isfinite(number):
                return spelling(number)
            return None if is_missing(text) and key_of(text) not in kept_keys else text if exact else key_of(text)

        return [key(text) for text in self.spellings]

    def levels(
        self, decimal: str, exact: bool, kept: Collection[str] = ()
    ) -> tuple[dict[str, str], list[tuple[str, str]]]:
        """Each key's commonest spelling, and the pairs of spellings that were matched."""
        levels: dict[str, str] = {}
        matched, keys, counts = [], self.keys(decimal, exact, kept), self.counts
        for code in sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], self.spellings[code])):
            key, text = keys[code], self.spellings[code]
            if key is not None and levels.setdefault(key, text) != text and key_of(levels[key]) == key_of(text):
                matched.append((text, levels[key]))
        return levels, matched


def numbers_of(column: Any, decimal: str) -> tuple[Floats, Mask]:
    """The values, NaN where there is none, and which cells hold text instead."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_complex_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    cells = Cells.of(column)
    numbers = [number_in(text, decimal) for text in cells.spellings]
    is_text = np.array([number is None for number in numbers])
    return np.array(numbers, np.float64)[cells.codes], is_text[cells.codes]
