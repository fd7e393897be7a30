"""The dual variables of a quadratic programme, and the loops over them that need no kernel."""

from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.native.library import CBatch, CVariables, in_one_piece, index_pointer, library, pointer, starts_pointer


class Variables(NamedTuple):
    """An entry for each dual variable. `hullgap.solvers.dual.problem` states the programme."""

    rows: Ints  # its row of the kernel matrix, which several may share
    linear: Floats
    lower: Floats
    upper: Floats
    groups: Ints  # the variables of a group have a fixed total

    def take(self, index: Ints | slice) -> "Variables":
        return Variables(self.rows[index], self.linear[index], self.lower[index], self.upper[index], self.groups[index])

    def struct(self, group_count: int, row_count: int | None = None) -> Any:
        """Return the C form. Without ``row_count`` it has no rows."""
        count = len(self.linear)
        rows = None if row_count is None else index_pointer(self.rows, row_count, count)
        numbers = (pointer(array, np.float64, count) for array in (self.linear, self.lower, self.upper))
        return CVariables(rows, *numbers, index_pointer(self.groups, group_count, count), count, group_count)


class GapSums(NamedTuple):
    """An entry for each problem. ``cpu/interface.hpp`` defines them."""

    violation: Floats
    noise: Floats
    excess: Floats
    gain: Floats
    noise_mass: Floats
    error_mass: Floats
    clearing_factor: Floats


class CheckedBatch:
    """Problems that lie end to end, from the places ``starts``. Their arrays are checked once, for all the loops."""

    def __init__(self, variables: Variables, starts: Ints, group_count: int) -> None:
        self.variables, self._starts = variables, starts
        self.count, self.size = len(starts) - 1, len(variables.linear)
        self.sizes = starts[1:] - starts[:-1]
        self._bias_shape = self.count, group_count
        self.struct = CBatch(variables.struct(group_count), starts_pointer(starts, self.size), self.count)

    def make_feasible(self, totals: Floats, dual: Floats) -> None:
        """Move ``dual``, in place, into its box and onto the totals, which have a row for each problem."""
        totals = in_one_piece(totals, np.float64)
        values = pointer(dual, np.float64, self.size, is_written=True)
        library().call("make_feasible", self.struct, pointer(totals, np.float64, *self._bias_shape), values)

    def sum_gap(
        self, state: tuple[Floats, Floats, Floats, Floats | None], factors: Floats, biases: Floats | None, threads: int
    ) -> tuple[Floats, GapSums]:
        """Return the biases of each problem's model times its factor, by default the best, and the sums at those.

        ``state`` is the dual variables, the gradient, its likely error, and any bound on its float32 error.
        """
        biases = np.full(self._bias_shape, np.nan) if biases is None else biases.reshape(self._bias_shape).copy()
        sums = np.empty((self.count, len(GapSums._fields)))
        given = [pointer(array, np.float64, self.size) for array in state]
        out = [pointer(array, np.float64, *array.shape) for array in (biases, sums)]
        library().call("sum_gap", self.struct, *given, pointer(factors, np.float64, self.count), threads, *out)
        return biases, GapSums(*sums.T)


def eliminate(tableau: Floats, basis: Ints, others: Ints, variables: Variables, dual: Floats) -> None:
    """Make each of the ``others`` bound or basic, in place. Its row is the basis rows times its row of the tableau."""
    count = len(dual)
    shares = pointer(tableau, np.float64, len(others), len(basis), is_written=True)
    kept = index_pointer(basis, count, is_written=True), len(basis)
    box = [pointer(bound, np.float64, count) for bound in (variables.lower, variables.upper)]
    values = pointer(dual, np.float64, count, is_written=True)
    library().call("eliminate", shares, *kept, index_pointer(others, count), len(others), *box, values)
