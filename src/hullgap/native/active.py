"""A shard's variables, and the working copy of its active ones, as the compiled loops take them."""

from typing import Any

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.native.library import (
    CActiveSet,
    CDistinctRows,
    CHeldVariables,
    CNearness,
    CSummaryCounts,
    CVariables,
    index_pointer,
    library,
    pointer,
)
from hullgap.native.threads import Team
from hullgap.native.variables import Variables

_BYTES = 8  # of a number or an index


class HeldVariables:
    """Variables on a matrix of ``row_count`` rows, with their state. They are checked once, and change only in place.

    A new one has the gradient of zero variables. ``anchor`` is the variables from which float32 rounds began.
    """

    def __init__(self, variables: Variables, group_count: int, row_count: int, dual: Floats) -> None:
        self.variables, self.group_count, self.row_count, self.count = variables, group_count, row_count, len(dual)
        self.dual, self.gradient = dual.copy(), variables.linear.copy()
        self.error, self.anchor = np.zeros((2, self.count))
        self.has_twins = bool((variables.rows[1:] == variables.rows[:-1]).any())  # neighbours that share a row
        state = (self.dual, self.gradient, self.error, self.anchor)
        addresses = [pointer(array, np.float64, len(variables.rows), is_written=True) for array in state]
        self.struct = CHeldVariables(variables.struct(group_count, row_count), *addresses)

    def slack(self, highest: Floats, lowest: Floats, team: Team) -> Floats:
        """Return how far each variable is from violating, against those extremes of each group."""
        slack, extremes = np.empty(self.count), np.array([highest, lowest])
        ends = [pointer(each, np.float64, self.group_count) for each in extremes]
        threads = team.threads_for(self.count * costs.TAKE_UP_WORK)
        library().call("find_slack", self.struct, *ends, threads, pointer(slack, np.float64, self.count))
        return slack


class ActiveSet:
    """A copy of the held variables at some ``places``, with their state side by side.

    After each `summarise`, ``rising`` has for each group the gradient where a variable can rise, and minus infinity
    elsewhere; ``falling`` has it where one can fall, and infinity elsewhere. ``highest`` and ``lowest`` are their
    extremes.
    """

    def __init__(self, held: HeldVariables, places: Ints, team: Team) -> None:
        count, groups = len(places), held.group_count
        self.held, self._places, self._places_pointer = held, places, index_pointer(places, held.count)
        self._threads = team.threads_for(count * costs.TAKE_UP_WORK)

        # A solve makes many of these, so all the arrays are lines of three tables, whose addresses are found once.
        numbers = np.empty((6 + 2 * groups, count))
        self._indices = indices = np.empty((4 if held.has_twins else 2, count + 1), np.int64)
        extremes = np.empty((2, groups))
        linear, lower, upper, self.dual, self.gradient, _ = numbers[:6]
        self.variables = Variables(indices[0, :count], linear, lower, upper, indices[1, :count])
        self.rising, self.falling = numbers[6 : 6 + groups], numbers[6 + groups :]
        self.highest, self.lowest = extremes
        self.counts = CSummaryCounts()
        self.borrowed: Any = None  # what the pointers that `Rounds` sets lead to

        *box, dual, gradient, anchor = (lines := _line_addresses(numbers))[:6]
        rows, own_groups, *distinct = _line_addresses(indices)
        variables = CVariables(rows, *box, own_groups, count, groups)
        state = dual, gradient, lines[6], lines[6 + groups], *_line_addresses(extremes)
        self.struct = CActiveSet(variables, CDistinctRows(*distinct), CNearness(), *state, anchor=anchor)
        library().call("take_up", held.struct, self._places_pointer, self._threads, self.struct, self.counts)

    def summarise(self) -> None:
        library().call("summarise", self.struct, self._threads, self.counts)

    def hand_back(self, unit_errors: Floats | None, term_size: float) -> None:
        """Copy the variables and their gradient to the held ones.

        With ``unit_errors``, each bound grows by its row's, times the sizes of the float32 terms that it has had. Those
        are ``term_size``, unless rounds have summed them for each variable.
        """
        factors = pointer(unit_errors, np.float64, self.held.row_count)
        arguments = self._places_pointer, factors, term_size, self._threads
        library().call("hand_back", self.struct, *arguments, self.held.struct)


def _line_addresses(table: Any) -> list[int]:
    first = pointer(table, table.dtype, *table.shape) or 0
    return [first + line * _BYTES * table.shape[1] for line in range(len(table))]
