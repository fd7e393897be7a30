"""``--units``: a norm in which each column is measured in a unit of its own."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hullgap.errors import OptionError
from hullgap.files.cells import key_of
from hullgap.geometry import Norm
from hullgap.separability.design import Design
from hullgap.text import some
from hullgap.workflows.rows import names_in

_NAMED = 10


def in_units(norm: Any, entries: Sequence[str] | None, design: Design) -> Any:
    """Return the norm with a weight for each column, from entries like ``length=0.1``. A factor's covers its levels."""
    if not entries:
        return norm
    names = [str(design.term_of(column).name) for column in range(design.X.shape[1])]
    units = {}
    for entry in names_in(entries):
        name, _, text = entry.rpartition("=")
        if key_of(name) not in map(key_of, names):
            known = some(list(dict.fromkeys(names)), _NAMED)
            raise OptionError(f"--units takes COLUMN=UNIT, but {entry!r} names no column in use. Those are: {known}.")
        if key_of(name) in units:
            raise OptionError(f"--units has {name!r} twice. Give each column one unit.")
        units[key_of(name)] = _unit(entry, text)
    if missing := [name for name in dict.fromkeys(names) if key_of(name) not in units]:
        raise OptionError(f"--units has none for: {some(missing, _NAMED)}. Give each column its unit, or drop it.")
    return Norm(norm, np.reciprocal([units[key_of(name)] for name in names]))


def _unit(entry: str, text: str) -> float:
    try:
        unit = float(text)
    except ValueError:
        unit = math.nan
    if not 0 < unit < math.inf:
        raise OptionError(f"--units: a unit must be a positive number, with a decimal point. Got {entry!r}.")
    return unit
