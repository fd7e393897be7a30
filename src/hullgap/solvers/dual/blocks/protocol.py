"""What the block driver asks of a back end: the CPU, a GPU or a cluster."""

from typing import NamedTuple, Protocol

from hullgap.arrays import Floats
from hullgap.solvers.dual.optimality import Snapshot


class KktSummary(NamedTuple):
    """How far the active variables are from the KKT conditions: their extreme gradients, and a few counts."""

    highest: Floats  # for each group, the highest gradient among the variables that can rise
    lowest: Floats  # and the lowest among those that can fall
    active: int
    unsettled: int  # active variables that a shrink would keep
    drift: float  # the likely rounding error of a typical gradient

    @property
    def violation(self) -> float:
        return max(*(self.highest - self.lowest).tolist(), 0.0)


class Backend(Protocol):
    """Holds a problem's variables and gradient while the driver works on them."""

    steps: int

    @property
    def work(self) -> float:
        """The work so far, in the unit of `hullgap.costs`."""

    @property
    def in_float64(self) -> bool:
        """Whether kernel values are float64 by now."""

    def summary(self) -> KktSummary:
        """Return the summary of the gradient as it stands."""

    def improve(self, goal: float, max_steps: int) -> KktSummary:
        """Run a round: optimise a block of the worst violators, update the active variables, and summarise them."""

    def shrink(self) -> KktSummary:
        """Set aside the active variables that the last summary found settled at a bound."""

    def restore(self) -> KktSummary:
        """Undo the last shrink, bringing its variables' gradient up to date."""

    def refresh(self, clearance: float) -> tuple[KktSummary, bool]:
        """Undo every shrink and switch to float64; also say whether any gradient had to be recomputed.

        A variable may instead stay aside if a bound shows it to be ``clearance`` or more from violating.
        """

    def resume(self) -> KktSummary:
        """Go back to float32 after a refresh. Only the changes from here on can make the gradient drift."""

    def refresh_work(self) -> float:
        """Return the most that a refresh would cost now."""

    def snapshot(self) -> Snapshot:
        """Return the variables and their gradient. Those at zero that are far from violating may be merged."""
