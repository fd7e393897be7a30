"""What the cells of one column mean: numbers in either decimal style, text, or nothing."""

import math
import re
import unicodedata
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hullgap.arrays import Array, Floats, Ints, Mask

FEW_LEVELS = 20  # different values, which may always be classes or levels

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "?", "\\n", "nat"})
_MISSING_NUMBER = MISSING_WORDS | {"missing", "unknown", "n.a.", "-", "--", "\u2013", "\u2014", "."}
_MISSING_NUMBER |= {"#div/0!", "#null!", "#num!", "#value!", "#ref!"}

_SURE_DIGITS = 15  # that any double keeps
_LONG_LOOKED_AT = 200
_LONGEST_WHOLE = 1e16  # from which Python writes a float with an exponent

_UNIT = re.compile(r"^([+-]?) ?[$\u20ac\u00a3\u00a5] ?| ?[%$\u20ac\u00a3\u00a5]$")
_SIGN = re.compile(r"[%$\u20ac\u00a3\u00a5]")
_TRAILING_MINUS = re.compile(r"[^-+]*\d ?-")
_ZERO_PADDED = re.compile(r"0\d+", re.ASCII)
_TRUTHS = {"true": 1.0, "false": 0.0}
_WORD_UNIT = re.compile(r"(?<=\d) ?(?:[^\W\d_]|\u00b0)[^\s\d]*$")
_BRACKETED = re.compile(r"([$\u20ac\u00a3\u00a5]?) ?\( ?([^()+-]+?) ?\)")
_NUMBER = {
    ".": re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:[, '\u2019]\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?", re.ASCII),
    ",": re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:[. '\u2019]\d{3})+|\d+)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?", re.ASCII),
}
_INFINITY = re.compile(r"[+-]?inf(?:inity)?")
_CODE = re.compile(r"0\d|[+-]?\d{16}|.*\(|.*-$")  # starts like a number, but its spelling matters
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # NFKC would also turn powers into digits
_PLAIN = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}


def spelling(cell: Any) -> str:
    """Return a cell as text, without stray spaces. Whole floats lose their ``.0``."""
    if isinstance(cell, float | np.floating):
        number = float(cell)
        return str(int(number)) if number.is_integer() and abs(number) < _LONGEST_WHOLE else repr(number)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    return str(cell).strip()


def tidied(text: str) -> str:
    """Return what is the same for spellings that differ only in spaces, or in how the same letters are encoded."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_NARROW)
    return " ".join(text.split())


def key_of(text: str) -> str:
    """Return what is also the same for spellings that differ in case."""
    return tidied(text).casefold()


def unit_key(unit: str) -> str:
    """Return what is the same for spellings of one unit. Case tells milli from mega, and mM from mm; mL is ml."""
    is_prefixed = len(unit) == 2 and unit[0] in "mM" and unit not in (unit.lower(), unit.upper(), "mL")
    return unit if is_prefixed else key_of(unit)


def is_missing(text: str) -> bool:
    return key_of(text) in MISSING_WORDS


def number_in(text: str, decimal: str) -> float | None:
    """Return the number that the text stands for: NaN for a missing value, and None for a word."""
    key = key_of(text).replace("\u2212", "-")
    if key in _MISSING_NUMBER:
        return np.nan
    if key[0].isalpha():  # as most words do, which are spared the patterns below
        return float(key) if _INFINITY.fullmatch(key) else None
    if bracketed := _BRACKETED.fullmatch(key):  # an accountant's negative
        key = f"-{bracketed[1]}{bracketed[2]}"
    elif _TRAILING_MINUS.fullmatch(key):
        key = f"-{key[:-1].strip()}"
    digits = _UNIT.sub(r"\1", key)
    if not _NUMBER[decimal].fullmatch(digits):
        return float(digits) if _INFINITY.fullmatch(digits) else None
    digits = digits.translate(_PLAIN[decimal])
    if key.endswith("%") and "e" not in digits:
        return float(f"{digits}e-2")  # the very double of the fraction, which a division could miss
    return float(digits) / 100 if key.endswith("%") else float(digits)


def number_key(text: str, decimal: str) -> str | None:
    """Return the shortest spelling of a plain number; None for any other text, and for a code such as 007."""
    number = None if _CODE.match(text) or sign_of(text) else number_in(text, decimal)
    return spelling(number) if number is not None and math.isfinite(number) else None


def sign_of(text: str) -> str:
    """Return the percent or currency sign in the text, if it has one."""
    match = _SIGN.search(text)
    return match[0] if match else ""


def is_zero_padded(text: str) -> bool:
    return bool(_ZERO_PADDED.fullmatch(text))


def is_number(text: str) -> bool:
    """Return whether the text is a number with either decimal mark. A missing value is none."""
    numbers = (number_in(text, mark) for mark in ".,")
    return any(number is not None and not math.isnan(number) for number in numbers)


def amount_in(text: str, decimal: str) -> float | None:
    """Return the number before any unit."""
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
        # Cells that differ only in stray spaces have one spelling.
        places, spellings = pd.factorize(np.array([*map(spelling, distinct), ""], object))
        return cls(spellings.tolist(), np.asarray(places[codes], np.int64))

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.spellings))

    def texts(self) -> Array:
        return np.asarray(np.array(self.spellings, object)[self.codes])


def numbers_of(column: Any, decimal: str) -> tuple[Floats, Mask]:
    """Return the values, NaN where there is none, and which cells hold text instead."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_complex_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    if column.dtype.kind == "m":
        return (column / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    cells = Cells.of(column)
    numbers = [number_in(text, decimal) for text in cells.spellings]
    if all(key_of(text) in _TRUTHS or is_missing(text) for text in cells.spellings):  # as a typed file would have them
        numbers = [_TRUTHS.get(key_of(text), np.nan) for text in cells.spellings]
    is_text = np.array([number is None for number in numbers])
    return np.array(numbers, np.float64)[cells.codes], is_text[cells.codes]
