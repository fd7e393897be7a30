"""How sparse rows, whose columns go by their indices, become a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Mask, Matrix, as_matrix
from hullgap.errors import InputError
from hullgap.files.libsvm import IndexedRows


@dataclass(frozen=True)
class _IndexNames(Sequence[str]):
    """The names of numbered columns, each made when it is asked for, since there can be many millions."""

    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [f"x{index}" for index in self.indices[place]]
        return f"x{self.indices[place]}"


@dataclass(frozen=True)
class IndexLayout:
    """The columns of a LIBSVM file: ``width`` of them, of which the first has the index ``base``."""

    width: int
    base: int

    @property
    def features(self) -> Sequence[str]:
        return _IndexNames(range(self.base, self.base + self.width))

    @property
    def is_numeric(self) -> Mask:
        return np.broadcast_to(np.True_, self.width)

    def encode(self, rows: IndexedRows, width: int | None = None) -> Matrix:
        """Return the rows as a matrix, without any columns past ``width``."""
        if rows.least_index < self.base:
            raise InputError(
                f"{rows.name} has an index 0, but the training file counted from 1. Use one base for both."
            )
        width = width or self.width
        X = rows.X
        if X.shape[1] > width + self.base:
            X = as_matrix(X[:, : width + self.base])
        return sp.csr_array((X.data, X.indices - self.base, X.indptr), shape=(X.shape[0], width))


def index_layout_to_json(layout: IndexLayout) -> dict[str, Any]:
    return {"kind": "indexed", "width": layout.width, "base": layout.base}


def index_layout_from_json(fields: Any) -> IndexLayout:
    width = fields["width"]
    if not (fields["base"] in (0, 1) and isinstance(width, int) and 0 < width <= np.iinfo(np.int32).max):
        raise ValueError("a bad width or index base")
    return IndexLayout(width, int(fields["base"]))
