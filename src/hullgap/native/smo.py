"""Sequential minimal optimisation on the CPU: its kernel matrix, when it stops, and the solve of one block."""

import math
from typing import Any, NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats
from hullgap.kernels.recipe import Measure
from hullgap.native.library import CMatrix, CRoundReport, CStopRule, library, pointer
from hullgap.native.rows import TileRows
from hullgap.native.threads import Team
from hullgap.native.variables import Variables

NO_LIMIT = 2**62

# Kernel rows are computed several at a time. The more it costs to read the rows, the more guesses are worth making.
_MIN_ROWS_AT_ONCE = 6
_MAX_ROWS_AT_ONCE = 24
_COLUMNS_PER_GUESS = 8
_SPARSE_ROWS_AT_ONCE = 32


class StopRule(NamedTuple):
    """SMO stops at a violation of ``tolerance``, ``fraction`` of its first one, or the noise; or at a limit."""

    tolerance: float
    fraction: float = 0.0
    noise: float = 0.0  # per unit of the variables' mass
    scale_free: bool = False  # the tolerance is relative to half the distance between two groups' biases
    max_steps: int = NO_LIMIT
    max_work: float = math.inf
    free_step_work: float = math.inf  # the steps may cost this, and `patience` times the work of the kernel values more
    patience: float = 0.0
    least_free_share: float = 0.0  # of the first support vectors, below which the problem is left to another method
    needs_most_rows: bool = False  # of the kernel matrix, so they are all computed at once
    is_sparing: bool = False  # of kernel rows, at the price of more steps


class ErrorFactors(NamedTuple):
    """A float32 term's size is its coefficient's times its row's factor, and times the kernel's value if relative."""

    factors: Floats
    is_relative: bool


class Smo:
    """SMO on the kernel matrix of some rows. A curvature counts as at least ``least_curvature``."""

    def __init__(self, rows: TileRows, diagonal: Floats, scales: Floats, least_curvature: float) -> None:
        self.rows, self._arrays = rows, (diagonal, scales)
        self._rows_at_once = _rows_at_once(rows)
        per_row = [pointer(array, np.float64, rows.count) for array in self._arrays]
        is_mirrored = rows.value_work > costs.MIRROR_WORK
        self.struct = CMatrix(rows.struct_against(rows), *per_row, least_curvature, self._rows_at_once, is_mirrored)

    def solve_block(
        self, block: Variables, group_count: int, dual: Floats, gradient: Floats, rule: StopRule, team: Team
    ) -> tuple[int, int]:
        """Improve ``dual`` in place from its known gradient. Return the steps taken and the kernel rows computed."""
        count, result = len(block.rows), CRoundReport()
        problem = self.struct, block.struct(group_count, self.rows.count), pointer(gradient, np.float64, count)
        values = pointer(dual, np.float64, count, is_written=True)
        library().call("solve_block", *problem, self.rule_struct(rule), self.row_threads(count, team), values, result)
        return result.steps, result.rows_computed

    def row_threads(self, size: int, team: Team) -> int:
        """Return the threads that are worth using for the kernel rows of a problem of that size."""
        is_worth_sharing = self._rows_at_once * size * self.rows.value_work > costs.MIN_PARALLEL_ROWS_WORK
        return team.threads_for(math.inf) if is_worth_sharing else 1

    def rule_struct(self, rule: StopRule) -> Any:
        return CStopRule(*rule, costs.STEP_BASE_WORK, costs.STEP_WORK, self.rows.value_work)


def _rows_at_once(rows: TileRows) -> int:
    if rows.data.is_sparse:
        return _SPARSE_ROWS_AT_ONCE
    columns = 0 if rows.formula.measure == Measure.LOOKUP else rows.data.width
    guesses = columns // _COLUMNS_PER_GUESS // _MIN_ROWS_AT_ONCE * _MIN_ROWS_AT_ONCE
    return min(_MIN_ROWS_AT_ONCE + guesses, _MAX_ROWS_AT_ONCE)
