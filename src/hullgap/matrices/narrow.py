"""Under a narrow kernel most terms of a sum are negligible. Boxes around cells of rows prove which."""

import numpy as np

from hullgap.kernels.recipe import Measure
from hullgap.matrices.transform import RowTransform
from hullgap.matrices.typical import spread_sample
from hullgap.native.cells import Nearness, SpatialCells
from hullgap.native.rows import TileRows
from hullgap.native.sums import kernel_values
from hullgap.native.threads import Team

REACH = 65.0
NEGLIGIBLE = 2.0 ** (1 - REACH)
"""No kernel value that a sum leaves out is larger. The factor of two covers the rounding of the boxes' distances."""

MIN_ROWS = 4096  # of a matrix, or support vectors of a model, for which cells can pay
MIN_BATCH_ROWS = 512  # rows to predict
MAX_COLUMNS = 128  # in more, boxes seldom show rows to be far apart
MAX_KEPT_SHARE = 0.6  # of the terms, that may be kept

_SAMPLE = 64  # rows
_CELL_ROWS = 32
_MAX_CELLS = 2048


def is_narrow(transform: RowTransform, rows: TileRows) -> bool:
    """Return whether these rows are many, and enough of a sample's kernel values are negligible."""
    decays = transform.recipe.measure in (Measure.SQUARED_DISTANCE, Measure.ABSOLUTE_DISTANCE)
    if not decays or transform.constant or rows.count < MIN_ROWS or rows.data.width > MAX_COLUMNS:
        return False
    sample = spread_sample(np.arange(rows.count), _SAMPLE)
    return bool(np.mean(kernel_values(rows, sample, rows, sample, Team(1)) > NEGLIGIBLE) <= MAX_KEPT_SHARE)


def cells_of(float32_rows: TileRows, team: Team) -> SpatialCells:
    return SpatialCells(float32_rows.data, min(-(-float32_rows.count // _CELL_ROWS), _MAX_CELLS), team)


def nearness_of(transform: RowTransform, targets: SpatialCells, sources: SpatialCells, team: Team) -> Nearness | None:
    """Return which terms matter, if the boxes rule out enough of them."""
    nearness = Nearness(targets, sources, transform.recipe.measure == Measure.ABSOLUTE_DISTANCE, REACH, team)
    return nearness if nearness.share <= MAX_KEPT_SHARE else None
