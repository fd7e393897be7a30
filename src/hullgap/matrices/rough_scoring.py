"""Kernel sums of new rows in float32, each with a bound on its error. That is enough to tell most rows' classes."""

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Matrix
from hullgap.kernels.recipe import Measure
from hullgap.matrices.narrow import NEGLIGIBLE
from hullgap.matrices.rounding import Rounding
from hullgap.matrices.transform import RowTransform
from hullgap.native.cells import Nearness
from hullgap.native.rows import TileRows
from hullgap.native.sums import Terms, kernel_sums
from hullgap.native.threads import Team

MIN_FLOAT64_WORK = 1e7  # of the float64 sums, from which a rough pass is worth its preparation

_MAX_RELATIVE_COST = 0.7  # of the rough sums, relative to the float64 ones


def rough_sums_pay(transform: RowTransform, exact: Terms, rows: int) -> bool:
    """Return whether that many rows have rough sums, and those cost much less. They need twice the lines."""
    has_bounds = transform.recipe.measure == Measure.SQUARED_DISTANCE and not transform.constant
    line_work = 2 * len(exact.coefficients) * costs.LINE_WORK
    work = exact.rows.value_work + line_work
    is_cheaper = exact.rows.value_work / costs.FLOAT64_FACTOR + line_work < _MAX_RELATIVE_COST * work
    return has_bounds and is_cheaper and rows * len(exact.sources) * work >= MIN_FLOAT64_WORK


class RoughSums:
    """The float32 form of some float64 terms on the ``vectors``. More lines sum the sizes of each output's terms."""

    def __init__(self, transform: RowTransform, vectors: Matrix, exact: Terms) -> None:
        self._transform = transform
        rows = transform.rows(vectors, float32=True)
        self._rounding = self._rounding_of(rows)
        sizes = np.abs(exact.coefficients)
        self._most_left_out = NEGLIGIBLE * sizes.sum()
        outputs = np.hstack([exact.outputs, exact.outputs + exact.output_count])
        with np.errstate(over="ignore"):  # the bounds are then infinite
            lines = np.vstack([exact.coefficients, sizes * self._rounding.as_source])
            self._terms = Terms(rows, exact.sources, lines, exact.segment_starts, outputs)

    def __call__(self, rows: TileRows, team: Team, nearness: Nearness | None) -> tuple[Floats, Floats]:
        """Return the sums of these float32 rows, and the bounds."""
        targets = np.arange(rows.count)
        sums, sizes = np.hsplit(kernel_sums(rows, targets, self._terms, team, nearness), 2)
        return sums, self._rounding_of(rows).bound(targets[:, None], sizes, self._rounding) + self._most_left_out

    def _rounding_of(self, rows: TileRows) -> Rounding:
        return Rounding.of(self._transform, rows, np.ones(rows.count), rows.data.summing_depth)
