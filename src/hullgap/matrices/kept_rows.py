"""The kernel rows that a user's function has given for one problem, kept within ``cache_size``."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, slices
from hullgap.native.threads import Team

BYTES_PER_VALUE = 8
VALUES_IN_A_CALL = 2**20  # of the function

_MAX_NEW_LINES = 256  # in a call, whose values with each other it gives twice
_NO_LINE = -1
_NEVER = -1

Between = Callable[[Ints, Ints], Floats]
"""From some rows and some others, to the kernel's values."""


class KeptRows:
    """A *line* holds one row's values with all the problem's rows. A value is known if either of its rows has one.

    A row gets its line when its variable first changes. Once the memory is full, it takes only a line that has lain
    unused since the row's own last turn. So rows that take turns do not evict each other.
    """

    def __init__(self, between: Between, rows: Ints, memory: float) -> None:
        self._between, self._rows = between, np.unique(rows)
        count = len(self._rows)
        capacity = int(min(count, memory / (BYTES_PER_VALUE * count)))
        self._lines = np.empty((capacity, count))
        self._line_of = np.full(count, _NO_LINE)
        self._owners = np.zeros(0, np.int64)  # of the lines that are filled
        self._last_turn = np.full(count, _NEVER)
        self._turn = 0

    def block(self, targets: Ints, sources: Ints, team: Team) -> Floats:
        """Return the values of those rows and columns."""
        targets, sources = np.searchsorted(self._rows, targets), np.searchsorted(self._rows, sources)
        if 2 * len(sources) > len(self._rows):  # whole lines cost little more
            self._admit(np.unique(targets), team)
        return self._values(targets, sources, team)

    def sums(self, targets: Ints, sources: Ints, coefficients: Floats, team: Team) -> Floats:
        """Return each target's values with the sources, times the coefficients and summed."""
        targets, sources = np.searchsorted(self._rows, targets), np.searchsorted(self._rows, sources)
        self._admit(np.unique(sources), team)
        lines = self._line_of[sources]
        has_line = lines != _NO_LINE
        factors = sp.csr_array((coefficients[has_line], lines[has_line], [0, has_line.sum()]), (1, len(self._lines)))
        totals: Floats = (factors @ self._lines)[0, targets]

        others, coefficients = sources[~has_line], coefficients[~has_line]
        if len(others):
            for indices, values in self._pieces(targets, others, team):
                totals[indices] += values @ coefficients
        return totals

    def _admit(self, places: Ints, team: Team) -> None:
        """Note that these rows have a turn, and give lines to those that should have them."""
        missing = places[self._line_of[places] == _NO_LINE]
        missing = missing[np.argsort(-self._last_turn[missing], kind="stable")]
        their_last_turns = self._last_turn[missing]
        self._last_turn[places] = self._turn
        self._turn += 1

        unfilled = np.arange(len(self._owners), len(self._lines))[: len(missing)]
        stalest = np.argsort(self._last_turn[self._owners], kind="stable")[: len(missing) - len(unfilled)]
        is_staler = self._last_turn[self._owners[stalest]] < their_last_turns[len(unfilled) :][: len(stalest)]
        lines = np.concatenate([unfilled, stalest[is_staler]])
        for part in slices(len(lines), min(VALUES_IN_A_CALL // len(self._rows), _MAX_NEW_LINES)):
            self._fill(lines[part], missing[part], team)

    def _fill(self, lines: Ints, places: Ints, team: Team) -> None:
        values = self._values(places, np.arange(len(self._rows)), team)
        is_taken = lines < len(self._owners)
        self._line_of[self._owners[lines[is_taken]]] = _NO_LINE
        self._owners = np.concatenate([self._owners, places[~is_taken]])
        self._lines[lines], self._line_of[places], self._owners[lines] = values, lines, places

    def _values(self, left: Ints, right: Ints, team: Team) -> Floats:
        """Return the values of the rows at these places."""
        values = np.empty((len(left), len(right)))
        has_line = self._line_of[left] != _NO_LINE
        values[has_line] = self._looked_up(left[has_line], right)
        if not has_line.all():
            by_column = np.empty((len(right), np.count_nonzero(~has_line)))
            for indices, piece in self._pieces(right, left[~has_line], team):
                by_column[indices] = piece
            values[~has_line] = by_column.T
        return values

    def _pieces(self, left: Ints, without_lines: Ints, team: Team) -> Iterator[tuple[Ints, Floats]]:
        """Yield some indices of ``left`` at a time, and those rows' values with the rows that have no lines."""
        has_line, size = self._line_of[left] != _NO_LINE, VALUES_IN_A_CALL // len(without_lines)
        for are_known in (True, False):
            indices = np.flatnonzero(has_line == are_known)
            for part in slices(len(indices), size):
                team.check_time()
                some = left[indices[part]]
                if are_known:
                    yield indices[part], self._looked_up(some, without_lines)
                else:
                    yield indices[part], self._between(self._rows[some], self._rows[without_lines])

    def _looked_up(self, with_lines: Ints, others: Ints) -> Floats:
        places = self._line_of[with_lines, None] * len(self._rows) + others
        return np.asarray(self._lines.take(places))
