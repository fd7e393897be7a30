"""Finding the column that a user means, and naming columns and cells in messages."""

import difflib
import re
from typing import Any

from hullgap.errors import InputError
from hullgap.files.cells import key_of
from hullgap.files.table import Table

LONG_LIST = 20  # names, where the user has to choose among them

_LONGEST_SHOWN = 40  # characters of a name or a cell
_ELLIPSIS = "..."


def listed(names: list[str], most: int = 8) -> str:
    """Return the first few names, each cut short if it is long, and the count of the others."""
    shown = ", ".join(map(_shortened, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(cell: Any) -> str:
    """Return the start of a cell, in quotes."""
    return repr(str(cell)[:_LONGEST_SHOWN])


def named_like(wanted: str, names: list[str]) -> str | None:
    """Return the one name that is ``wanted``, or differs from it only in case, spaces and underscores."""
    if wanted in names:
        return wanted
    for loosened in (key_of, _as_words):
        if alike := [name for name in names if loosened(name) == loosened(wanted)]:
            return alike[0] if len(alike) == 1 else None
    return None


def find_column(table: Table, wanted: str, option: str) -> str:
    """Return the column that the value of an option names, or numbers from 1."""
    names = list(table.frame.columns)
    if name := named_like(wanted, names):
        return name
    if re.fullmatch(r"\d{1,9}", wanted.strip(), re.ASCII) and 1 <= int(wanted) <= len(names):
        return str(names[int(wanted) - 1])
    if close := difflib.get_close_matches(wanted, names, 1):
        hint = f"Did you mean {close[0]!r}?"
    else:
        hint = f"Give a number from 1 to {len(names)}, or one of: {listed(names, LONG_LIST)}."
    raise InputError(f"{option}: {table.name} has no column {wanted!r}. {hint}")


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_SHOWN else name[: _LONGEST_SHOWN - len(_ELLIPSIS)] + _ELLIPSIS


def _as_words(name: str) -> str:
    return key_of(name.replace("_", " "))
