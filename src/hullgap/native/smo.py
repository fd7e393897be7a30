"""Sequential minimal optimisation on the CPU: of whole problems, of one block, and in the block solver's rounds."""

import math
from typing import Any, NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.kernels.recipe import Measure
from hullgap.native.library import (
    CActiveSet,
    CBlock,
    CMatrix,
    CStopRule,
    CSurveyCounts,
    index_pointer,
    library,
    pointer,
)
from hullgap.native.rows import Rows
from hullgap.native.threads import Team
from hullgap.native.variables import Variables

NO_LIMIT = 2**62

# Kernel rows are computed several at a time. The dearer it is to read the rows, the more guesses are worth making.
_FEWEST_ROWS_AT_ONCE = 6
_MOST_ROWS_AT_ONCE = 24
_COLUMNS_PER_GUESS = 8
_SPARSE_ROWS_AT_ONCE = 32

_CACHE_LINE = 64  # bytes


class StopRule(NamedTuple):
    """SMO stops at a violation of ``tolerance``, ``fraction`` of its first one, or the noise; or at a limit."""

    tolerance: float
    fraction: float = 0.0
    noise: float = 0.0  # per unit of the variables' mass
    scale_free: bool = False  # the tolerance is relative to half the distance between two groups' biases
    max_steps: int = NO_LIMIT
    max_rows: int = NO_LIMIT  # of the kernel matrix
    max_work: float = math.inf


class BlockResult(NamedTuple):
    places: Ints  # among the active variables, ascending
    changes: Floats
    steps: int
    rows_computed: int


class Smo:
    """SMO on the kernel matrix of some rows. A curvature counts as at least ``least_curvature``."""

    def __init__(self, rows: Rows, diagonal: Floats, scales: Floats, least_curvature: float) -> None:
        self.rows, self._arrays = rows, (diagonal, scales)
        self._rows_at_once = _rows_at_once(rows)
        per_row = [pointer(array, np.float64, rows.count) for array in self._arrays]
        self.struct = CMatrix(rows.struct, *per_row, least_curvature, self._rows_at_once)

    def solve_block(
        self, block: Variables, group_count: int, dual: Floats, gradient: Floats, rule: StopRule, team: Team
    ) -> tuple[int, int]:
        """Improve ``dual`` in place from its known gradient. Return the steps taken and the kernel rows computed."""
        count, result = len(block.rows), CBlock()
        problem = self.struct, block.struct(group_count, self.rows.count), pointer(gradient, np.float64, count)
        values = pointer(dual, np.float64, count, is_written=True)
        library().call("solve_block", *problem, self.rule_struct(rule), self.row_threads(count, team), values, result)
        return result.steps, result.rows_computed

    def row_threads(self, size: int, team: Team) -> int:
        """Return the threads that are worth using for the kernel rows of a problem of that size."""
        is_worth_sharing = self._rows_at_once * size * self.rows.value_work > costs.LEAST_SHARED_ROWS_WORK
        return team.threads_for(math.inf) if is_worth_sharing else 1

    def rule_struct(self, rule: StopRule) -> Any:
        return CStopRule(*rule, costs.STEP_WORK, self.rows.value_work)


class Problems:
    """Whole problems that lie end to end, from the places ``starts``.

    ``state`` is the dual variables (in and out), their gradient (out), and each problem's steps (in and out).
    """

    def __init__(
        self, smo: Smo, variables: Variables, starts: Ints, group_count: int, state: tuple[Floats, Floats, Ints]
    ) -> None:
        dual, gradient, steps = state
        self._smo, self._count = smo, len(starts) - 1
        self._arrays = variables, starts, state  # which the pointers lead to
        self._struct = variables.batch_struct(starts, group_count, smo.rows.count)
        self._state = [pointer(array, np.float64, len(variables.rows), is_written=True) for array in (dual, gradient)]
        self._state.append(pointer(steps, np.int64, self._count, is_written=True))

    def solve(self, chosen: Ints, rule: StopRule, threads: int) -> None:
        """Improve the chosen problems, each on one thread; or a single one on all."""
        problems = self._struct, index_pointer(chosen, self._count), len(chosen)
        library().call("solve_each", self._smo.struct, *problems, self._smo.rule_struct(rule), threads, *self._state)


def _rows_at_once(rows: Rows) -> int:
    if rows.data.is_sparse:
        return _SPARSE_ROWS_AT_ONCE
    columns = 0 if rows.formula.measure == Measure.LOOKUP else rows.data.width
    guesses = columns // _COLUMNS_PER_GUESS // _FEWEST_ROWS_AT_ONCE * _FEWEST_ROWS_AT_ONCE
    return min(_FEWEST_ROWS_AT_ONCE + guesses, _MOST_ROWS_AT_ONCE)


def select_violators(rising: Floats, falling: Floats, capacity: int, required: Ints) -> Ints:
    """Return up to ``capacity`` places, ascending: those required, and each group's highest risers and lowest fallers.

    ``rising`` and ``falling`` are as in `ActiveSet`.
    """
    groups, count = rising.shape
    places, _, block = _new_block(required, capacity, count)
    sides = [pointer(side, np.float64, groups, count) for side in (rising, falling)]
    library().call("select_violators", *sides, groups, count, block)
    return places[: block.count]


def _new_block(required: Ints, capacity: int, count: int) -> tuple[Ints, Floats, Any]:
    places, changes = np.zeros(capacity, np.int64), np.empty(capacity)
    places[: len(required)] = required
    block = CBlock(
        index_pointer(places, max(count, 1)), pointer(changes, np.float64, capacity), len(required), capacity
    )
    return places, changes, block


class ActiveSet:
    """The variables that the block solver is working on, with their state side by side and their rows packed.

    After each survey, ``rising`` has for each group the gradient where a variable can rise, and minus infinity
    elsewhere; ``falling`` has it where one can fall, and infinity elsewhere. With ``error_factors``, one for each row
    of the matrix, ``term_sizes`` sums the sizes of the terms that have gone into each gradient.
    """

    def __init__(
        self,
        variables: Variables,
        group_count: int,
        dual: Floats,
        gradient: Floats,
        smo: Smo | None,
        error_factors: Floats | None,
        team: Team,
    ) -> None:
        count = len(dual)
        self.variables, self.dual, self.gradient = variables, dual, gradient
        self.rising, self.falling = np.empty((2, group_count, count))
        self.highest, self.lowest = np.empty((2, group_count))
        self.term_sizes = np.zeros(count)
        self._smo, self._error_factors, self._team = smo, error_factors, team
        self._counts = CSurveyCounts()
        self._panels = np.empty(0 if smo is None else _packed_bytes(smo.rows, count), np.uint8)
        row_count = None if smo is None else smo.rows.count
        self._struct = CActiveSet(
            variables.struct(group_count, row_count),
            *(pointer(array, np.float64, len(variables.rows), is_written=True) for array in (dual, gradient)),
            *(
                pointer(array, np.float64, *array.shape)
                for array in (self.rising, self.falling, self.highest, self.lowest)
            ),
            _on_cache_line(self._panels),
            pointer(error_factors, np.float64, row_count or 0),
            pointer(self.term_sizes, np.float64, count),
        )
        self._is_packed = False
        self.survey()

    @property
    def unsettled_count(self) -> int:
        """The variables that are free, or could take part in a step."""
        return int(self._counts.unsettled)

    @property
    def free_count(self) -> int:
        return int(self._counts.free)

    def survey(self) -> None:
        library().call("survey", self._struct, self._counts)

    def run_round(self, required: Ints, capacity: int, rule: StopRule) -> BlockResult:
        """Select a block, solve it, update the gradient, and survey it."""
        smo, count = self._smo, len(self.dual)
        assert smo is not None
        threads = self._team.threads_for(count * capacity * smo.rows.value_work)
        if not self._is_packed:
            library().call("pack_active", smo.rows.struct, self._struct, threads)
            self._is_packed = True
        places, changes, block = _new_block(required, capacity, count)
        row_threads = smo.row_threads(min(count, capacity), self._team)
        library().call(
            "run_round", smo.struct, self._struct, smo.rule_struct(rule), row_threads, threads, block, self._counts
        )
        return BlockResult(places[: block.count], changes[: block.count], block.steps, block.rows_computed)


def _packed_bytes(rows: Rows, count: int) -> int:
    """Return the room that `dense_panel_size` in ``cpu/panels.hpp`` asks for, and some for alignment."""
    if rows.data.is_sparse:
        return 0
    lines = 1 if rows.formula.measure == Measure.LOOKUP else 1 + rows.data.width
    return -(-count // rows.panel_rows) * lines * library().panel_bytes + _CACHE_LINE


def _on_cache_line(room: Any) -> int:
    address = pointer(room, np.uint8, len(room)) or 0
    return address + -address % _CACHE_LINE
