"""Rows that are given in Python, as a table; and the command line's messages, worded for Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import check_array

from hullgap.arrays import dense
from hullgap.errors import InputError
from hullgap.files.table import Table

_FLAG = re.compile(r"--(drop|keep|categorical|na|dates|exact-text|scale)\b=?")


def table_of(X: Any) -> Table:
    """Return a frame or an array as a table whose lines are the rows' positions. Only a frame declares its types."""
    if isinstance(X, pd.DataFrame):
        is_named = not X.columns.equals(pd.RangeIndex(X.shape[1]))
        table = Table.of_frame(X, "X", list(map(str, X.columns)) if is_named else None, first_line=0)
    else:
        rows = np.asarray(X, object) if isinstance(X, list) else dense(X) if sp.issparse(X) else X
        try:
            rows = check_array(rows, dtype=None, ensure_all_finite=False)
        except ValueError as error:
            raise InputError(str(error)) from None
        table = Table.of_frame(pd.DataFrame(rows).infer_objects(), "X", None, first_line=0)
        table = replace(table, text_columns=frozenset(), has_nulls=False)
    if 0 in table.frame.shape:
        raise InputError(f"X has the shape {table.frame.shape}. Give at least one row and one column.")
    return table


def with_parameters(message: str) -> str:
    """Return the message with rows for lines, and the parameters of `TableEncoder` for flags."""
    return _FLAG.sub(lambda flag: f"{flag[1].replace('-', '_')}=", message.replace("X, line ", "X, row "))


@contextmanager
def python_errors(cure: str = "") -> Iterator[None]:
    """Reword the errors of this context. ``cure`` is added to one that names a flag."""
    try:
        yield
    except InputError as error:
        advice = cure if _FLAG.search(str(error)) else ""
        raise InputError(with_parameters(str(error)) + advice) from None
