"""Copies of a user's data for code that may write to it, and telling whether it did."""

from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp


def copied(value: Any) -> Any:
    """Return a copy of an array, a sparse matrix or a frame, or of lists, tuples and dicts at any depth.

    Any other object is returned as it is. It may be large, or be known to a kernel function by its identity.
    """
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if type(value) is dict:
        return {key: copied(entry) for key, entry in value.items()}
    if _holds_objects(value):
        return np.frompyfunc(copied, 1, 1)(value)
    return deepcopy(value) if getattr(value, "shape", ()) else value


def is_unchanged(copy: Any, original: Any) -> bool:
    """Return whether a result of `copied` is known to equal its original still."""
    if copy is original:
        return True
    if type(copy) is not type(original) or getattr(copy, "shape", ()) != getattr(original, "shape", ()):
        return False
    if isinstance(copy, list | tuple):
        return len(copy) == len(original) and all(map(is_unchanged, copy, original))
    if isinstance(copy, dict):
        return is_unchanged(list(copy.items()), list(original.items()))
    if _holds_objects(copy):
        return all(map(is_unchanged, copy.flat, original.flat))
    if isinstance(copy, np.ndarray):
        return np.array_equal(copy, original, equal_nan=copy.dtype.kind == "f")
    if sp.issparse(copy):
        return not (copy != original).nnz
    return hasattr(copy, "equals") and bool(copy.equals(original))


def _holds_objects(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object
