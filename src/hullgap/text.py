"""Users' text stays text: in a terminal and in a spreadsheet."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

PROGRAM = "hullgap"  # as the metadata of a picture names it

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_INVISIBLE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_DIGIT_ROUNDING = 1e-13  # between a number and its last shown digit


def plain(value: Any) -> str:
    """Return the text with every control character spelled out, so that none can steer a terminal."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(letter)[1:-1] if unicodedata.category(letter) in _INVISIBLE else letter for letter in text)


def cell(value: Any) -> str:
    """Return the text for a CSV file. An apostrophe keeps a spreadsheet from running the text as a formula."""
    text = str(value)
    is_formula = len(text) > 1 and text.lstrip()[:1] in ("=", "+", "-", "@") and not _NUMBER.fullmatch(text)
    return plain(f"'{text}" if is_formula else text)


def some(items: Sequence[Any], most: int, separator: str = ", ") -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(map(plain, items[:most])) + more


def counted(count: int, noun: str) -> str:
    if count != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}"


def aligned(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{name:<19}{value}" for name, value in rows]


def rounded_down(value: float, digits: int = 6) -> str:
    """Return a positive limit as text, so rounded that the number shown is within the limit."""
    unit = 10.0 ** (math.floor(math.log10(value)) - (digits - 1))
    return f"{math.floor(value / unit * (1 + _DIGIT_ROUNDING)) * unit:.{digits}g}"
