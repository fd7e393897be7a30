"""SMO on whole problems, many in one compiled call. Their kernel values are kept from one call to the next."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.native.library import (
    CBatch,
    CBatchState,
    CFloat32Bounds,
    CHandle,
    CStorePlan,
    index_pointer,
    library,
    pointer,
)
from hullgap.native.rows import RowData
from hullgap.native.smo import Smo, StopRule
from hullgap.native.variables import CheckedBatch


class Stage(IntEnum):
    """How a problem stands. One that is given up lacked work or room, and has no gradient."""

    WAITING = 0
    PAUSED = 1
    SOLVED = 2
    GIVEN_UP = 3


class State(NamedTuple):
    """A batch's variables and each problem's steps, which go in and out; and what comes out for a solved problem."""

    dual: Floats
    gradient: Floats
    error: Floats  # a bound for each gradient that is float32
    squared_moves: Floats  # how far each problem's weighted sum of images has moved, squared
    steps: Ints
    stages: Ints

    @classmethod
    def starting_at(cls, dual: Floats, steps: Ints) -> "State":
        size, count = len(dual), len(steps)
        return cls(dual, np.zeros(size), np.zeros(size), np.zeros(count), steps, np.zeros(count, np.int64))


class Float32Bounds(NamedTuple):
    """How a gradient from float32 kernel values is bounded. ``cpu/stored_sums.cpp`` has the argument."""

    target_factors: Floats
    source_factors: Floats
    is_relative: bool
    has_tangent: bool = False  # whether the kernel is the exponential of the rows' inner product and own terms
    features: RowData | None = None  # the float64 rows of a linear kernel, whose gradient needs no bound


class Float32Solve(NamedTuple):
    """SMO on float32 kernel values. Up to ``harmless_error`` units, a bound is not worth tightening."""

    smo: Smo
    bounds: Float32Bounds
    harmless_error: float

    def bounds_struct(self) -> Any:
        rows, bounds = self.smo.rows, self.bounds
        factors = [pointer(array, np.float64, rows.count) for array in (bounds.target_factors, bounds.source_factors)]
        struct = CFloat32Bounds(*factors, bounds.is_relative, self.harmless_error if bounds.has_tangent else math.inf)
        if bounds.features is not None:
            assert bounds.features.count == rows.count and not bounds.features.is_float32
            struct.features = bounds.features.struct
        return struct


class Shelves(NamedTuple):
    """The classes whose own kernel values are kept for all their pairs."""

    class_sizes: Ints  # a row for each problem of the batch, with its two classes
    of_class: Ints  # likewise; ``len(sizes)`` for a class that has no shelf
    sizes: Ints  # the rows of each shelf's class


class StorePlan(NamedTuple):
    """Which kernel values some problems of a batch keep, and how they share the threads."""

    problems: Ints
    most_rows: int  # of the kernel matrix, for each problem
    has_twins: bool  # each variable at an even place has the row of the next one
    shelves: Shelves | None
    lanes: int  # problems that are solved side by side
    threads_in_a_lane: int


class Problems:
    """The problems of a plan. Their kernel values take memory until `close`."""

    def __init__(self, solver: Smo | Float32Solve, batch: CheckedBatch, state: State, plan: StorePlan) -> None:
        smo, bounds = (solver, None) if isinstance(solver, Smo) else (solver.smo, solver.bounds_struct())
        assert smo.rows.data.is_float32 == (bounds is not None)
        self.state, self.plan = state, plan
        self._smo, self._handle = smo, CHandle()
        self._is_planned = np.zeros(batch.count, bool)
        self._is_planned[plan.problems] = True

        first_sizes = None if plan.shelves is None else np.ascontiguousarray(plan.shelves.class_sizes[:, 0])
        self._arrays = solver, batch, first_sizes  # which the pointers lead to
        problems = CBatch.from_buffer_copy(batch.struct)
        problems.variables.rows = index_pointer(batch.variables.rows, smo.rows.count, batch.size)
        structs = problems, _state_struct(state, batch), _plan_struct(plan, batch, first_sizes)
        library().call("open_problems", smo.struct, bounds, *structs, self._handle)

    def solve_some(self, chosen: Ints, rule: StopRule) -> Ints:
        """Improve as many of the chosen problems as one call has time for, and return those that have not ended.

        The paused ones come first. They go on where they were if they are chosen in the very next call.
        """
        some = index_pointer(chosen, len(self._is_planned)), len(chosen)
        assert self._handle.object and self._is_planned[chosen].all()
        library().call("solve_some", self._handle, *some, self._smo.rule_struct(rule), costs.LONGEST_CALL)
        stages = self.state.stages[chosen]
        return np.concatenate([chosen[stages == stage.value] for stage in (Stage.PAUSED, Stage.WAITING)])

    def close(self) -> None:
        library().call("close_problems", self._handle)


def _state_struct(state: State, batch: CheckedBatch) -> Any:
    per_variable = (state.dual, state.gradient, state.error)
    return CBatchState(
        *(pointer(array, np.float64, batch.size, is_written=True) for array in per_variable),
        pointer(state.squared_moves, np.float64, batch.count, is_written=True),
        *(pointer(array, np.int64, batch.count, is_written=True) for array in (state.steps, state.stages)),
    )


def _plan_struct(plan: StorePlan, batch: CheckedBatch, first_sizes: Ints | None) -> Any:
    assert min(plan.lanes, plan.threads_in_a_lane) == 1
    problems = index_pointer(plan.problems, batch.count), len(plan.problems)
    struct = CStorePlan(*problems, plan.most_rows, plan.has_twins)
    struct.lanes, struct.threads_in_a_lane = plan.lanes, plan.threads_in_a_lane
    assert not (plan.has_twins and (batch.sizes % 2).any())
    if (shelves := plan.shelves) is not None:
        count = len(shelves.sizes)
        struct.first_sizes = pointer(first_sizes, np.int64, batch.count)
        struct.shelf_of = index_pointer(shelves.of_class, count + 1, batch.count, 2)
        struct.shelf_sizes, struct.shelf_count = pointer(shelves.sizes, np.int64, count), count
        has_shelf = shelves.of_class < count
        assert np.array_equal(shelves.sizes[shelves.of_class[has_shelf]], shelves.class_sizes[has_shelf])
        assert np.array_equal(shelves.class_sizes.sum(axis=1), batch.sizes)
        assert shelves.class_sizes[plan.problems].min() > 0
    return struct
