"""Users' text stays text: in a terminal, in a spreadsheet and in JSON."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_INVISIBLE = ("Cc", "Cf", "Cs", "Zl", "Zp")


def plain(value: Any) -> str:
    """With every control character spelled out, so that none can steer a terminal."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(letter)[1:-1] if unicodedata.category(letter) in _INVISIBLE else letter for letter in text)


def cell(value: Any) -> str:
    """For CSV: an apostrophe keeps a spreadsheet from running the text as a formula."""
    text = str(value)
    is_formula = len(text) > 1 and text.lstrip()[:1] in ("=", "+", "-", "@") and not _NUMBER.fullmatch(text)
    return plain(f"'{text}" if is_formula else text)


def some(items: Sequence[Any], most: int, separator: str = ", ") -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(map(plain, items[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def aligned(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{name:<19}{value}" for name, value in rows]


def as_json(fields: Any) -> str:
    """Strict JSON: NaN becomes null, and infinity the text ``inf``."""

    def simple(value: Any) -> Any:
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        if isinstance(value, dict):
            return {key: simple(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [simple(entry) for entry in value]
        return (None if math.isnan(value) else str(value)) if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(simple(fields), allow_nan=False)
