"""SMO on whole problems, many in one compiled call."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.native.library import CBatch, CBatchState, CFloat32Solve, CStoredSquares, index_pointer, library, pointer
from hullgap.native.rows import TileRows
from hullgap.native.smo import ErrorFactors, Smo, StopRule
from hullgap.native.threads import Team
from hullgap.native.variables import CheckedBatch

_NO_SQUARE = -1
_LANES = 16  # of the widest float32 vector, to a multiple of which a stored line goes on


class State(NamedTuple):
    """A batch's variables and each problem's steps, which go in and out; and the gradient, which comes out."""

    dual: Floats
    gradient: Floats
    error: Floats  # a bound for each gradient that is float32; infinite throughout a problem that was left unfinished
    steps: Ints


class StoredSquares:
    """Diagonal blocks of the kernel matrix in float32: one for each range of rows. The ranges must not overlap."""

    def __init__(self, rows: TileRows, stretches: Sequence[range], team: Team) -> None:
        assert rows.data.is_float32
        self.rows = rows
        self._of_row, self._offsets = np.full(rows.count, _NO_SQUARE, np.int64), np.zeros(rows.count, np.int64)
        self._values = np.empty(sum(map(self.entries_of, stretches)), np.float32)
        start = 0
        for square, stretch in enumerate(stretches):
            team.check_time()
            members, count = np.array(stretch, np.int64), len(stretch)
            entries = self.entries_of(stretch)
            chosen, stride = index_pointer(members, rows.count), entries // count
            self._of_row[members] = square
            self._offsets[members] = start + stride * np.arange(count) - stretch.start
            out = pointer(self._values[start : start + entries], np.float32, entries)
            threads = team.threads_for(entries * rows.value_work)
            library().call("store_square", rows.struct_against(rows), chosen, count, stride, threads, out)
            start += entries
        per_row = [pointer(array, np.int64, rows.count) for array in (self._of_row, self._offsets)]
        self.struct = CStoredSquares(*per_row, pointer(self._values, np.float32, start))

    @property
    def byte_count(self) -> int:
        return self._values.nbytes

    @staticmethod
    def entries_of(stretch: range) -> int:
        return len(stretch) * -(-len(stretch) // _LANES) * _LANES


class Float32Solve(NamedTuple):
    """A rough solve in float32, after which float64 takes only the variables within ``clearance`` of violating."""

    smo: Smo
    rule: StopRule
    clearance: float  # like the rule's tolerance, it may be relative
    errors: ErrorFactors
    unit_errors: Floats  # the bound on each row's error, if its terms' sizes sum to 1
    squares: StoredSquares | None = None

    def struct(self) -> Any:
        rows = self.smo.rows
        assert rows.data.is_float32
        factors = [pointer(array, np.float64, rows.count) for array in (self.unit_errors, self.errors.factors)]
        float32_solve = CFloat32Solve(
            self.smo.struct, self.smo.rule_struct(self.rule), self.clearance, *factors, self.errors.is_relative
        )
        if self.squares is not None:
            assert self.squares.rows is rows
            float32_solve.matrix.squares = self.squares.struct
        return float32_solve


class Problems:
    """Whole problems on a float64 matrix."""

    def __init__(self, smo: Smo, batch: CheckedBatch, state: State) -> None:
        self._smo, self._count = smo, batch.count
        self._arrays = batch, state  # which the pointers lead to
        self._struct = CBatch.from_buffer_copy(batch.struct)
        self._struct.variables.rows = index_pointer(batch.variables.rows, smo.rows.count, batch.size)
        per_variable = [pointer(array, np.float64, batch.size, is_written=True) for array in state[:-1]]
        self._state = CBatchState(*per_variable, pointer(state.steps, np.int64, batch.count, is_written=True))

    def solve_some(self, chosen: Ints, rule: StopRule, float32_solve: Float32Solve | None, threads: int) -> Ints:
        """Improve as many of the chosen problems as one call has time for, at least one, and return the others.

        Each is solved on one thread, or a single one on all.
        """
        assert float32_solve is None or float32_solve.smo.rows.count == self._smo.rows.count
        was_solved = np.zeros(len(chosen), bool)
        matrices = self._smo.struct, None if float32_solve is None else float32_solve.struct()
        problems = self._struct, index_pointer(chosen, self._count), len(chosen)
        limits = self._smo.rule_struct(rule), threads, threads * costs.LONGEST_CALL
        marks = pointer(was_solved, np.bool_, len(chosen))
        library().call("solve_each", *matrices, *problems, *limits, self._state, marks)
        return chosen[~was_solved]
