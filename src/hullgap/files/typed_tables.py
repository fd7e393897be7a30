"""Reading the formats that know their own columns and types: Parquet and NumPy's archives."""

import io
import zipfile
from typing import Any

import numpy as np
import pandas as pd

from hullgap.arrays import Array
from hullgap.errors import InputError, MissingExtraError
from hullgap.files.npy import read_array
from hullgap.files.streams import GIB, MAX_BYTES
from hullgap.files.table import MAX_COLUMNS, Table

_NUMBERS = "biuf"  # as kinds of dtype
_ENTRY_BYTES = 8
_MATRIX_NAMES = ("x", "data")
_LABEL_NAMES = ("y", "target", "label", "labels")


def read_parquet(content: bytes, name: str) -> Table:
    """Return the file's table. An index with a name becomes a column."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise MissingExtraError("Reading Parquet", "parquet") from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        size = _ENTRY_BYTES * file.metadata.num_rows * file.metadata.num_columns
        frame = file.read().to_pandas() if size <= MAX_BYTES else None
    except Exception as error:  # Arrow has many kinds, and pandas adds its own for damaged metadata
        raise InputError(f"{name} is not a whole Parquet file ({error}). Get a whole copy of it.") from None
    if frame is None:
        raise InputError(f"{name} unpacks to more than the limit of {MAX_BYTES // GIB} GiB. Load it in Python.")
    named = [level for level, level_name in enumerate(frame.index.names) if level_name is not None]
    frame = frame.reset_index(named, allow_duplicates=True) if named else frame
    frame = frame.reset_index(drop=True)
    if frame.shape[1]:
        frame = pd.concat([_unnested(cells) for _, cells in frame.items()], axis=1)
    return _table(frame, name, [str(column) for column in frame.columns])


def _unnested(cells: Any) -> Any:
    """Return lists of numbers of one length, such as embeddings, as columns; and any other nested values as text."""
    if cells.dtype != object:
        return cells
    present = cells.dropna()
    if not (len(present) and isinstance(present.iloc[0], np.ndarray | list | dict)):
        return cells
    are_numbers = all(isinstance(value, np.ndarray) and value.dtype.kind in _NUMBERS for value in present)
    if not are_numbers or len({value.shape for value in present}) > 1 or not len(present.iloc[0]):
        return cells.map(str, na_action="ignore")
    columns = pd.DataFrame(np.stack(present.tolist()), present.index).reindex(cells.index)
    return columns.rename(columns=lambda place: f"{cells.name}[{place}]")


def read_arrays(archive: zipfile.ZipFile, members: list[str], name: str) -> Table:
    """Return the archive's one matrix, with its labels, if it has any, as the last column."""
    arrays = {member.removesuffix(".npy").lower(): read_array(archive, member, name) for member in members}
    matrices = [key for key, array in arrays.items() if array.ndim == 2 and array.dtype.kind in _NUMBERS]
    matrices = _preferring(_MATRIX_NAMES, matrices)
    if len(matrices) != 1:
        raise InputError(f"{name} has the arrays {list(arrays)}. It needs one matrix of numbers, X, and labels, y.")
    X = arrays.pop(matrices[0])
    labels = _labels_among(arrays, X, name)
    if labels is not None and len(labels) != len(X):
        X = X.T
    if X.shape[1] > MAX_COLUMNS:
        raise InputError(f"{name} has {X.shape[1]:,} columns, above the limit of {MAX_COLUMNS:,}.")
    frame = pd.DataFrame(X.astype(np.float64))
    if labels is not None:
        frame = pd.concat([frame, pd.Series(labels)], axis=1)
    return _table(frame, name, None)


def _labels_among(arrays: dict[str, Array], X: Array, name: str) -> Array | None:
    if not arrays:
        return None
    vectors = [key for key, array in arrays.items() if array.size in X.shape and array.dtype.kind in _NUMBERS + "SU"]
    vectors = _preferring(_LABEL_NAMES, vectors)
    if len(vectors) != 1:
        raise InputError(f"{name} has no one array that gives a label for each row. Call the labels y.")
    return arrays[vectors[0]].ravel()


def _preferring(usual: tuple[str, ...], keys: list[str]) -> list[str]:
    return [key for key in keys if key in usual] or keys


def _table(frame: Any, name: str, heading: list[str] | None) -> Table:
    if 0 in frame.shape:
        raise InputError(f"{name} has no rows.")
    return Table.of_frame(frame, name, heading)
