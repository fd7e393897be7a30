"""The parts of a result, found on the columns in use, as they are over all the columns."""

from typing import Any

from hullgap.arrays import Floats
from hullgap.columns import Columns
from hullgap.geometry import Hyperplane


def widened(part: Floats | Hyperplane | tuple[Any, ...] | None, columns: Columns) -> Any:
    """Return a vector, a plane or a tuple of those over all the columns. None stays None."""
    if part is None or columns.kept is None:
        return part
    if isinstance(part, tuple):
        return tuple(widened(each, columns) for each in part)
    if isinstance(part, Hyperplane):
        return Hyperplane(columns.widened_vector(part.normal), part.offset)
    return columns.widened_vector(part)
