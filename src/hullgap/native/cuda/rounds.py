"""A problem's variables on the GPU, and the launches of ``rounds.cu``. All of it runs inside `working_on`."""

from enum import IntEnum
from typing import Any, NamedTuple

import cupy as cp
import numpy as np

from hullgap.arrays import Floats
from hullgap.native.cuda.runtime import THREADS, DeviceArray, function
from hullgap.native.cuda.tiles import DeviceRows
from hullgap.native.smo import ErrorFactors, StopRule
from hullgap.native.threads import Team
from hullgap.native.variables import Variables

CAPACITY = 1024  # of a block, as in the source
SUMMARY = np.dtype(
    [("extremes", np.float64, 4), ("biases", np.float64, 2)]
    + [(name, np.float64) for name in ("unsettled", "free", "size", "has_neighbours", "steps", "changed")]
    + [(name, np.float64) for name in ("mass_gained", "move_gained", "change_mass", "term_size")]
)

_FINDINGS = 12  # numbers from each thread block
_SEEDS = 2
_MAX_BUCKETS = 4096  # so many that few of the worst violators hide behind a worse one


class Extra(IntEnum):
    """What a block holds besides the worst violators."""

    NONE = 0
    SAMPLE = 1
    NEIGHBOURS = 2


class Choice(NamedTuple):
    extra: Extra
    share: float  # of the block's room, that the extra may take
    depth: float  # of a sample
    contrast: float  # that neighbours must have


class _Level(NamedTuple):
    """Some active variables. Twins share a row, whose kernel sum is computed once."""

    places: DeviceArray
    distinct_rows: DeviceArray
    owners: DeviceArray  # for each variable, the position of its row among those


class _Shrink(NamedTuple):
    before: _Level
    aside: DeviceArray
    dual: DeviceArray  # of those that stayed, at that moment


class DeviceRounds:
    """The host sees only a `SUMMARY` after each step, until it asks for the variables."""

    def __init__(
        self,
        rows: DeviceRows,
        variables: Variables,
        group_count: int,
        start: tuple[Floats, Floats, Floats],
        scales: Floats,
        errors: ErrorFactors | None,
    ) -> None:
        """``start`` is the variables' values, their gradient and their anchor; ``scales`` are their rows'."""
        count = len(variables.rows)
        self._kernel, self._group_count = rows, group_count
        self._dual, self._gradient, self._anchor = map(cp.asarray, start)
        self._fixed = tuple(map(cp.asarray, (variables.lower, variables.upper, variables.groups, variables.rows)))
        self._rows, self._scales = self._fixed[-1], cp.asarray(scales)
        self._error_factors = cp.asarray(np.zeros(count) if errors is None else errors.factors[variables.rows])
        self._lines = 2 if errors is not None and errors.is_relative else 1
        self._term_sizes = cp.zeros(count, np.float64)
        self._chosen_in, self._turn = cp.zeros(count, np.int64), 0
        self._summary = cp.zeros(SUMMARY.itemsize // 8, np.float64)
        self._seed_rows = cp.zeros(_SEEDS, np.int64)
        self._nothing = cp.zeros(1, np.float64)
        self._last_block = cp.asarray(np.array([-1]))
        self._shrinks: list[_Shrink] = []
        self._level = self._level_of(cp.arange(count))

    @property
    def active_count(self) -> int:
        return len(self._level.places)

    @property
    def row_count(self) -> int:
        return len(self._level.distinct_rows)

    @property
    def is_shrunk(self) -> bool:
        return bool(self._shrinks)

    def run(self, capacity: int, choice: Choice, rule: StopRule, least_curvature: float) -> Any:
        """Run a round, and return its summary."""
        capacity = min(capacity, self.active_count)
        places, rows = self._block(capacity, choice)
        changed_rows, changed_count = cp.empty(capacity, np.int64), cp.empty(1, np.int64)
        coefficients = cp.empty((2, capacity), self._kernel.dtype)
        block = self._kernel.values(rows, self._kernel, rows), places, np.int32(capacity)
        limits = (
            *map(np.float64, (rule.tolerance, rule.fraction)),
            np.int32(rule.max_steps),
            np.float64(least_curvature),
        )
        sizes = self._scales, self._anchor, self._error_factors
        self._launch("optimise", (1,), *block, *limits, *sizes, changed_rows, changed_count, coefficients)
        terms = changed_rows, coefficients[: self._lines], changed_count
        return self.summarise(self._kernel.partial_sums(self._level.distinct_rows, self._kernel, *terms))

    def summarise(self, sums: DeviceArray | None = None) -> Any:
        """Take any kernel sums off the active gradient, and return the summary."""
        grid = (_blocks_for(self.active_count, THREADS),)
        findings = cp.empty((*grid, _FINDINGS), np.float64)
        self._is_unsettled = cp.empty(self.active_count, np.bool_)
        parts = (self._nothing, np.int32(0)) if sums is None else (sums, np.int32(len(sums)))
        layout = np.int32(self._lines), np.int64(self.row_count), self._level.owners
        self._launch("update", grid, *parts, *layout, self._term_sizes, findings)
        self._launch("summarise", grid, findings, self._is_unsettled, self._seed_rows)
        return self._summary.get().view(SUMMARY)[0]

    def shrink(self) -> None:
        """Set aside the variables that the last summary found settled."""
        places = self._level.places
        kept = places[self._is_unsettled]
        self._shrinks.append(_Shrink(self._level, places[~self._is_unsettled], self._dual[kept]))
        self._level = self._level_of(kept)

    def restore(self, team: Team) -> tuple[int, int, float]:
        """Undo the last shrink. Return the rows and the terms of the sum that it took, and the mass of those."""
        before, aside, dual = self._shrinks.pop()
        change = self._dual[self._level.places] - dual
        changed, self._level = self._level.places[change != 0], before
        if not (len(changed) and len(aside)):
            return 0, 0, 0.0
        change, targets = change[change != 0], self._level_of(aside)
        sizes = cp.abs(change) * self._error_factors[changed]
        lines = cp.stack([change, sizes][: self._lines]).astype(self._kernel.dtype)
        sums = self._kernel.sums(targets.distinct_rows, self._kernel, self._rows[changed], lines, team)
        self._gradient[aside] = self._gradient[aside] - sums[0][targets.owners]
        self._term_sizes[aside] = self._term_sizes[aside] + (
            sums[1][targets.owners] if self._lines > 1 else sizes.sum()
        )
        return len(targets.distinct_rows), len(changed), float((cp.abs(change) * self._scales[changed]).sum().get())

    def fetch(self) -> tuple[Floats, Floats, Floats]:
        """Return the variables, their gradient, and the sizes of the terms that went into it since the last call."""
        term_sizes, self._term_sizes = self._term_sizes, cp.zeros(len(self._dual), np.float64)
        return self._dual.get(), self._gradient.get(), term_sizes.get()

    def _block(self, capacity: int, choice: Choice) -> tuple[DeviceArray, DeviceArray]:
        """Return the places and the rows of the next block."""
        self._turn += 1
        extra, turn, seed_values = np.int32(choice.extra), np.int64(self._turn), self._nothing
        sides = 2 * self._group_count
        list_count = sides + {Extra.NONE: 0, Extra.SAMPLE: sides, Extra.NEIGHBOURS: _SEEDS}[choice.extra]
        lists = cp.empty((list_count, CAPACITY), np.float64), cp.empty((list_count, CAPACITY), np.int64)
        if self.active_count > capacity:
            if choice.extra == Extra.NEIGHBOURS:
                seed_values = self._kernel.values(self._rows[self._level.places], self._kernel, self._seed_rows)
            grid = _blocks_for(self.active_count, _MAX_BUCKETS // THREADS), list_count
            nominees = tuple(cp.empty((list_count, grid[0] * THREADS), dtype) for dtype in (np.float64, np.int64))
            self._launch("nominate", grid, extra, np.float64(choice.depth), turn, seed_values, *nominees)
            self._function("rank_nominees")(grid, (THREADS,), (*nominees, *lists))
        block = cp.empty(capacity, np.int64), cp.empty(capacity, np.int64)
        rules = extra, np.float64(choice.share), np.float64(choice.contrast), turn
        history = self._last_block, np.int32(len(self._last_block)), self._chosen_in
        self._launch("assemble", (1,), *rules, seed_values, *lists, *history, np.int32(capacity), *block)
        self._last_block = block[0]
        return block

    def _level_of(self, places: DeviceArray) -> _Level:
        rows = self._rows[places]
        is_first = cp.ones(len(rows), np.bool_)
        is_first[1:] = rows[1:] != rows[:-1]
        return _Level(places, rows[is_first], cp.cumsum(is_first, dtype=np.int64) - 1)

    def _function(self, name: str) -> Any:
        return function("rounds.cu", name, f"REAL={self._kernel.type_name}")

    def _launch(self, name: str, grid: tuple[int, ...], *arguments: Any) -> None:
        active = self._level.places, np.int64(self.active_count), np.int32(self._group_count)
        self._function(name)(
            grid, (THREADS,), (self._gradient, self._dual, *self._fixed, *active, self._summary, *arguments)
        )


def _blocks_for(count: int, most: int) -> int:
    return min(max(-(-count // THREADS), 1), most)
