"""The block solver's rounds on the CPU."""

from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.kernels.recipe import Measure, Profile
from hullgap.native.active import ActiveSet
from hullgap.native.cells import Nearness
from hullgap.native.library import (
    CBlock,
    CContrast,
    CNearness,
    CRoundReport,
    CSeeds,
    CSides,
    index_pointer,
    library,
    pointer,
)
from hullgap.native.rows import TileRows
from hullgap.native.smo import ErrorFactors, Smo, StopRule
from hullgap.native.threads import Team

MAX_PACKED_COLUMNS = 128  # of sparse rows whose panels are kept; they can take as much room as dense ones

_CACHE_LINE = 64  # bytes
_COLUMN_BYTES = 4
_SEED_COUNT = 2


class Neighbours(NamedTuple):
    places: Ints  # ascending; none if all the candidates would fit
    near_value: float  # their mean kernel value with their seed
    typical_value: float  # and the median of all the candidates, on the same scale


class _Block:
    """Room for the places of up to ``capacity`` of ``count`` variables."""

    def __init__(self, capacity: int, count: int) -> None:
        self._room, self._count = np.zeros(capacity, np.int64), count
        self.struct = CBlock(pointer(self._room, np.int64, capacity), 0, capacity)

    @property
    def places(self) -> Ints:
        return self._room[: self.struct.count]

    def hold(self, places: Ints) -> None:
        checked = np.array(places, np.int64)
        index_pointer(checked, self._count)
        self._room[: len(checked)] = checked
        self.struct.count = len(checked)


def select_violators(rising: Floats, falling: Floats, capacity: int, required: Ints) -> Ints:
    """Return up to ``capacity`` places, ascending: those required, and each group's highest risers and lowest fallers.

    ``rising`` and ``falling`` are as in `ActiveSet`.
    """
    block = _Block(capacity, rising.shape[1])
    block.hold(required)
    library().call("select_violators", _sides_struct(rising, falling), block.struct)
    return block.places


def select_neighbours(
    rising: Floats,
    falling: Floats,
    capacity: int,
    targets: tuple[TileRows, Ints],
    seeds: tuple[TileRows, Ints],
    nearness: Nearness | None,
    team: Team,
) -> Neighbours:
    """Return up to ``capacity`` variables that want to move, the nearest to either of two seeds.

    ``targets`` gives the variables' rows, and ``seeds`` the seeds'.
    """
    (rows, variable_rows), (seed_rows, members), count = targets, seeds, rising.shape[1]
    assert rows.can_meet(seed_rows)
    own = rows.struct, index_pointer(variable_rows, rows.count, count)
    both = CSeeds(seed_rows.struct, index_pointer(members, seed_rows.count, _SEED_COUNT))
    if nearness is not None:
        both.nearness = nearness.struct_for(seed_rows, rows)
    threads = team.threads_for(count * rows.panel_rows * rows.value_work)
    block, contrast = _Block(capacity, count), CContrast()
    library().call("select_neighbours", _sides_struct(rising, falling), *own, both, threads, block.struct, contrast)
    return Neighbours(block.places, contrast.near_value, contrast.typical_value)


def _sides_struct(rising: Floats, falling: Floats) -> Any:
    groups, count = rising.shape
    return CSides(*(pointer(side, np.float64, groups, count) for side in (rising, falling)), groups, count)


class Rounds:
    """Runs rounds on an active set, whose rows it keeps packed. Each block holds the last one's free variables.

    With relative ``errors``, it sums the sizes of the terms that have gone into each gradient.
    """

    def __init__(
        self,
        active: ActiveSet,
        smo: Smo,
        block_size: int,
        errors: ErrorFactors | None,
        nearness: Nearness | None,
        team: Team,
    ) -> None:
        count, rows, struct = len(active.dual), smo.rows, active.struct
        assert rows.count == active.held.row_count
        self.row_count: int = struct.distinct.count  # for which a round computes kernel sums
        self._active, self._smo, self._block = active, smo, _Block(block_size, count)
        self._threads = team.threads_for(self.row_count * block_size * rows.value_work)
        self._row_threads = smo.row_threads(min(count, block_size), team)
        self._square_threads = team.threads_for(min(count, block_size) ** 2 * rows.value_work)
        term_sizes = np.zeros(count) if errors and errors.is_relative else None
        panels = np.empty(_packed_bytes(rows, self.row_count), np.uint8)
        active.borrowed = errors, nearness, term_sizes, panels

        struct.nearness = CNearness() if nearness is None else nearness.struct_for(rows, rows)
        struct.panels = _on_cache_line(panels) if len(panels) else None
        struct.error_factors = pointer(errors.factors if errors else None, np.float64, rows.count)
        struct.term_sizes = pointer(term_sizes, np.float64, count)
        library().call("pack_active", smo.struct.rows, struct, self._threads)

    def run(self, rule: StopRule, required: Ints | None = None, depth: float = 0.0) -> Any:
        """Select a block, solve it, update and summarise the gradient; return ``interface.hpp``'s `RoundReport`.

        ``required`` takes the place of the last block's free variables. ``depth`` is that of `Block` there.
        """
        self._block.struct.depth = depth
        self._block.struct.turn += 1
        if required is not None:
            self._block.hold(required)
        report = CRoundReport()
        problem = self._smo.struct, self._active.struct, self._smo.rule_struct(rule)
        threads = self._square_threads if rule.needs_most_rows else self._row_threads, self._threads
        library().call("run_round", *problem, *threads, self._block.struct, self._active.counts, report)
        return report


def _packed_bytes(rows: TileRows, count: int) -> int:
    """Return the room that `KeptPanels` in ``cpu/panels.hpp`` asks for, and some for alignment."""
    width, line_bytes = rows.data.width, library().panel_bytes
    if not rows.data.is_sparse:
        lines = 1 if rows.formula.measure == Measure.LOOKUP else 1 + width
    elif width <= MAX_PACKED_COLUMNS and rows.formula.profile != Profile.IDENTITY:
        lines = 2 + width + -(-width * _COLUMN_BYTES // line_bytes)
    else:
        return 0
    return -(-count // rows.panel_rows) * lines * line_bytes + _CACHE_LINE


def _on_cache_line(room: Array) -> int:
    address = pointer(room, np.uint8, len(room)) or 0
    return address + -address % _CACHE_LINE
