"""What the solvers ask of a back end.

Work is counted, never timed, so that a fit repeats exactly. Its unit is about a nanosecond of one core.
"""

from typing import NamedTuple, Protocol

from hullgap.arrays import Floats, Ints


class Variables(NamedTuple):
    """The unknown weights of a quadratic programme, an entry for each."""

    rows: Ints  # its row of the kernel matrix
    linear: Floats
    lower: Floats
    upper: Floats
    groups: Ints  # the weights of a group have a fixed sum

    def take(self, index: Ints | slice) -> "Variables":
        return Variables(self.rows[index], self.linear[index], self.lower[index], self.upper[index], self.groups[index])


class Survey(NamedTuple):
    """The active rows at a glance. The gradient is ``linear - K @ weights``, the way downhill."""

    highest: Floats  # for each group, the highest gradient among weights that can rise
    lowest: Floats  # and the lowest among those that can fall
    active: int
    unsettled: int  # active rows that a shrink would keep
    drift: float  # the likely rounding error of the gradient

    @property
    def violation(self) -> float:
        return max(float((self.highest - self.lowest).max()), 0.0)


class Snapshot(NamedTuple):
    """Weights with their gradient. Rows with no weight that are clear of the margin may be left out."""

    variables: Variables
    weights: Floats
    gradient: Floats
    noise: Floats  # the likely rounding error of each float64 gradient
    error: Floats | float = 0.0  # and a bound for each that was not computed in float64
    offset: float = 0.0  # a model's scores are rounded as if its rows lay this much further from the origin


class Backend(Protocol):
    """Holds a problem's weights and gradient while the block solver drives it."""

    steps: int

    @property
    def work(self) -> float: ...

    @property
    def exact(self) -> bool:
        """Whether kernel values are float64 by now."""

    def survey(self) -> Survey: ...

    def improve(self, goal: float, max_steps: int) -> Survey:
        """Optimise a block of the worst violators, update the active rows, and survey them."""

    def shrink(self) -> Survey:
        """Set aside the active rows that the last survey found settled at a bound."""

    def restore(self) -> Survey:
        """Undo the last shrink, bringing its rows up to date."""

    def refresh(self, clearance: float) -> tuple[Survey, bool]:
        """Undo every shrink and move to float64; also say whether any gradient had to be recomputed.

        A row may instead stay aside if a bound shows it to be ``clearance`` or more from violating.
        """

    def resume(self) -> Survey:
        """Go back to float32 after a refresh. Only the changes from here on can make the gradient drift."""

    def refresh_work(self) -> float:
        """The most that a refresh would cost now."""

    def snapshot(self) -> Snapshot: ...
