"""The one quadratic programme, in the dual variables ``dual``::

    minimise    dual @ K @ dual / 2 - linear @ dual
    subject to  lower <= dual <= upper,  and a fixed total for each group of variables.

``K`` is a kernel matrix, on the variables' rows. The *gradient* is ``linear - K @ dual``, the way downhill. At the
optimum each group has a *bias*, the multiplier of its total: the gradient equals it where a variable is free, and
elsewhere lies on the side that pushes the variable against its bound.

Nothing here knows what the variables stand for. `hullgap.solvers.dual.formulations` does.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from hullgap.arrays import Floats, Ints, spans
from hullgap.caching import cached_property
from hullgap.native.variables import CheckedBatch, Variables


@dataclass(frozen=True)
class Form:
    """The properties that all the problems of one formulation have in common."""

    unit: float = 1.0
    """The size of the gradient to which a tolerance is relative."""

    scale_free: bool = False
    """Whether there are two groups and no linear term. The unit is then half the distance between their biases."""

    leaves_none_rising: bool = False
    """Whether the bias is raised above the gradient of every variable that can rise, as a one-class model needs."""

    without_caps: Callable[["Problem"], "Problem"] | None = None
    """Gives the hard-margin problem. Its solution, rescaled to a unit of 1, solves this one if it fits the box."""


@dataclass(frozen=True)
class Problem:
    """One programme. ``totals`` has an entry for each group, and ``constant`` is added to the dual's value."""

    variables: Variables
    totals: Floats
    form: Form = field(default_factory=Form)
    constant: float = 0.0

    @property
    def size(self) -> int:
        return len(self.variables.rows)

    @property
    def scale_free(self) -> bool:
        return self.form.scale_free

    def as_batch(self) -> "Batch":
        return Batch(self.variables, np.array([0, self.size]), self.totals[None], self.form, np.array([self.constant]))

    def feasible(self, dual: Floats | None = None) -> Floats:
        """Return the given variables, or zeros, moved into the box and onto the totals."""
        return self.as_batch().feasible(dual)

    def shifted(self, shifts: Floats | float, constant_shift: float) -> "Problem":
        """Return the same problem for a matrix that is shifted as `Batch.shifted` describes."""
        return self.as_batch().shifted(shifts, constant_shift)[0]


@dataclass(frozen=True)
class Batch:
    """Problems of one form on one kernel matrix, end to end, so that small ones need no Python loop."""

    variables: Variables
    starts: Ints
    totals: Floats  # a row for each problem
    form: Form
    constants: Floats
    parts: Ints | None = None  # a row for each problem: the sizes of its classes, whose rows other problems use too

    def __len__(self) -> int:
        return len(self.totals)

    def __getitem__(self, index: int) -> Problem:
        variables = self.variables.take(self.span(index))
        return Problem(variables, self.totals[index], self.form, float(self.constants[index]))

    @cached_property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def has_twins(self) -> bool:
        """Whether every variable at an even place has the row of the next one, as in a regression."""
        rows = self.variables.rows
        starts_with_twins = len(rows) > 1 and rows[0] == rows[1]
        return bool(starts_with_twins and not (self.sizes % 2).any() and np.array_equal(rows[::2], rows[1::2]))

    @cached_property
    def row_counts(self) -> Ints:
        """The kernel rows of each problem."""
        return self.sizes // 2 if self.has_twins else self.sizes

    @cached_property
    def checked(self) -> CheckedBatch:
        """The batch as the compiled loops take it."""
        return CheckedBatch(self.variables, self.starts, self.totals.shape[1])

    def span(self, index: int) -> slice:
        return slice(self.starts[index], self.starts[index + 1])

    def take(self, chosen: Ints) -> tuple["Batch", Ints | slice]:
        """Return some of the problems, whose indices ascend, and the places of their variables."""
        if len(chosen) == len(self):
            return self, slice(None)
        places = spans(self.starts[chosen], self.sizes[chosen])
        starts = np.r_[0, np.cumsum(self.sizes[chosen])]
        batch = Batch(self.variables.take(places), starts, self.totals[chosen], self.form, self.constants[chosen])
        return batch, places

    def for_each_variable(self, values: Floats) -> Floats:
        """Return each problem's value once for each of its variables."""
        return values.repeat(self.sizes)

    def for_each_problem(self, values: Floats) -> Floats:
        """Return the sum of each problem's variables' values."""
        return np.add.reduceat(values, self.starts[:-1])

    def feasible(self, dual: Floats | None = None) -> Floats:
        """Return the given variables, or zeros, moved into the box and onto the totals."""
        dual = np.zeros(self.starts[-1]) if dual is None else np.array(dual, np.float64)
        self.checked.make_feasible(self.totals, dual)
        return dual

    def shifted(self, shifts: Floats | float, constant_shift: float) -> "Batch":
        """Return the same problems for the matrix ``K[i, j] - shifts[i] - shifts[j] - constant_shift``.

        The variables' sum is fixed, so what the matrix loses is linear in them.
        """
        sums = self.totals.sum(axis=1)
        variables = self.variables._replace(linear=self.variables.linear - self.for_each_variable(sums) * shifts)
        return replace(self, variables=variables, constants=self.constants - sums**2 * constant_shift / 2)
