"""Reading the JSON of a proof strictly: whatever is unknown, missing or of the wrong type refutes it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints


class Refuted(Exception):
    """A claim does not hold. The message says how."""


def require(condition: Any, reason: str) -> None:
    """Refute the proof, for this reason, unless the condition is true."""
    if not condition:
        raise Refuted(reason)


def require_keys(fields: Any, what: str, needed: str, optional: str = "") -> None:
    """Require an object with every ``needed`` key, and no other but the ``optional``. Spaces part the keys."""
    require(isinstance(fields, Mapping), f"{what} is not a JSON object")
    for key in needed.split():
        require(key in fields, f"{what} lacks {key!r}")
    known = {*needed.split(), *optional.split()}
    for key in fields:
        require(key in known, f"{key!r:.50} does not belong in {what}")


def numbers(values: Any, count: int | None = None) -> Floats:
    """Return a list of finite numbers, of which there must be ``count`` if that is given."""
    require(isinstance(values, list) and count in (None, len(values)), "a list of numbers has the wrong length")
    kinds = set(map(type, values))
    require(all(issubclass(kind, int | float) and kind is not bool for kind in kinds), "a value is not a number")
    array = np.array(values, np.float64)
    require(np.isfinite(array).all(), "a number is not finite")
    return array


def number(value: Any) -> float:
    """Return one finite number."""
    return float(numbers([value])[0])


def optional_vector(fields: Any, key: str, width: int) -> Floats | None:
    """Return the number for each column under that key, or None if the key is absent."""
    return numbers(fields[key], width) if key in fields else None


def positions(listed: Any) -> Ints:
    """Return a list of distinct whole numbers."""
    is_whole = isinstance(listed, list) and all(type(position) is int for position in listed)
    require(is_whole and len(set(listed)) == len(listed), "a list of rows or columns is malformed")
    return np.array(listed, np.int64)


def places(listed: Any, rows: Ints) -> Ints:
    """Return positions in the data as positions in the ascending ``rows``."""
    wanted = positions(listed)
    found = np.searchsorted(rows, wanted).clip(max=len(rows) - 1)
    require((rows[found] == wanted).all(), "a listed row does not belong to these classes")
    return found


def row_values(fields: Any, key: str, rows: Ints) -> Floats:
    """Return a number for each of ``rows``: that under ``key`` for the witness's own rows, and otherwise 0."""
    values = np.zeros(len(rows))
    listed = places(fields["rows"], rows)
    values[listed] = numbers(fields[key], len(listed))
    return values
