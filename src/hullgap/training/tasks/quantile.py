"""`Quantile`: regression under the pinball loss."""

from dataclasses import dataclass, replace

from hullgap.arrays import Floats
from hullgap.errors import OptionError, require_number
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.problem import Problem
from hullgap.training.machines import Machines
from hullgap.training.rows import MergedRows
from hullgap.training.tasks.regression import Regression


@dataclass(frozen=True)
class Quantile(Regression):
    """A target above the model costs ``quantile`` for each unit, and one below it ``1 - quantile``."""

    quantile: float

    def check(self) -> None:
        super().check()
        require_number("quantile", self.quantile, above=0, most=1)
        if self.quantile == 1:
            raise OptionError("The 'quantile' parameter must be below 1. Got 1 instead; for the top, try 0.99.")

    @property
    def cap_shares(self) -> tuple[float, float]:
        return float(self.quantile), 1 - float(self.quantile)

    def programme(self, targets: Floats, caps: Floats, unit: float) -> Problem:
        """It is a tube of no width, whose two sides have different caps."""
        tube = formulations.tube(targets, caps, 0.0, unit)
        above, below = self.cap_shares
        variables = tube.variables
        return replace(tube, variables=variables._replace(lower=below * variables.lower, upper=above * variables.upper))

    def has_one_optimum(self, machines: Machines, rows: MergedRows) -> bool:
        """Unless some row lies on the model, with a free coefficient, the intercept may be anywhere in an interval."""
        return bool(len(self.free_coefficients(machines, rows)))
