"""Cells of rows that lie together, and which of them are near each other."""

from typing import Any

import numpy as np

from hullgap import costs
from hullgap.arrays import Ints
from hullgap.native.library import CBoxes, CNearness, library, pointer
from hullgap.native.rows import RowData, TileRows
from hullgap.native.threads import Team

_LANES = 16  # of the widest float32 vector
_BOX_TERMS = 8  # the work for one column of two boxes, in products


class SpatialCells:
    """At most ``most`` boxes that hold all of some float32 rows."""

    def __init__(self, rows: RowData, most: int, team: Team) -> None:
        assert rows.is_float32 and rows.count > 0 and 0 < most <= np.iinfo(np.int16).max
        width = -(-rows.width // _LANES) * _LANES
        self._corners = np.empty((most, 2, width), np.float32)
        self.of_row = np.empty(rows.count, np.int64)
        self.struct = CBoxes(pointer(self._corners, np.float32, most, 2, width), most, width)
        threads = team.threads_for(rows.count * width * costs.ENTRY_WORK)
        library().call(
            "split_into_cells", rows.struct, threads, pointer(self.of_row, np.int64, rows.count), self.struct
        )
        self.shares = np.bincount(self.of_row) / rows.count


class Nearness:
    """The pairs of cells in which two rows may have a kernel value above ``2 ** -reach``.

    A sum leaves out the terms of all other pairs. ``share`` is that of the pairs of rows which it keeps.
    """

    def __init__(
        self, targets: SpatialCells, sources: SpatialCells, is_absolute: bool, reach: float, team: Team
    ) -> None:
        assert targets.struct.width == sources.struct.width
        self._targets, self._sources = targets, sources
        shape = len(targets.shares), len(sources.shares)
        self._is_near = np.empty(shape, np.uint8)
        threads = team.threads_for(self._is_near.size * targets.struct.width * _BOX_TERMS * costs.TERM_WORK)
        marks = pointer(self._is_near, np.uint8, *shape)
        library().call("mark_near_cells", targets.struct, sources.struct, is_absolute, reach, threads, marks)
        self.share = float(np.einsum("i,ij,j", targets.shares, self._is_near, sources.shares))

    def order_of(self, targets: Ints) -> Ints:
        """Return the order that puts those of each cell together, so that a panel is near few sources."""
        return np.argsort(self._targets.of_row[targets].astype(np.int16), kind="stable")

    def struct_for(self, targets: TileRows, sources: TileRows) -> Any:
        return CNearness(
            pointer(self._is_near, np.uint8, *self._is_near.shape),
            pointer(self._targets.of_row, np.int64, targets.count),
            pointer(self._sources.of_row, np.int64, sources.count),
            self._is_near.shape[1],
        )
