"""`Quantile`: regression under the pinball loss."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.errors import require_number
from hullgap.matrices.typical import typical_size
from hullgap.models.fit import Fit
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.problem import Problem
from hullgap.training.machines import Machines
from hullgap.training.rows import MergedRows
from hullgap.training.spaces import KernelOptions
from hullgap.training.targets import middle_of
from hullgap.training.tasks.regression import Regression

# A fit warns if the share of left-out rows on one side exceeds its due by more than each of these.
_MAX_EXCESS = 0.04
_MAX_RELATIVE_EXCESS = 0.5
_FEW_ROWS = 3

_TIED_SHARE = 0.1  # of the weight, that has one and the same target
_SCORER = " That wrapper scores by R2, so search it with scoring=make_scorer(d2_pinball_score, alpha={:g})."


@dataclass(frozen=True)
class Quantile(Regression):
    """A target above the model costs ``quantile`` for each unit, and one below it ``1 - quantile``."""

    quantile: float

    def check(self) -> None:
        super().check()
        require_number("quantile", self.quantile, above=0, below=1)

    def advice(self, fit: Fit, rows: MergedRows, kernel: KernelOptions | None) -> Iterator[str | None]:
        for message in filter(None, super().advice(fit, rows, kernel)):
            yield message + _SCORER.format(self.quantile) if "TransformedTargetRegressor" in message else message
        yield None if fit.fit_status else self._overfit_advice(fit, rows)

    def _overfit_advice(self, fit: Fit, rows: MergedRows) -> str | None:
        """Return a warning if new targets would fall on one side of the model far more often than they should.

        A row with a negative coefficient pulls the model down, so it lies below a fit that leaves it out; and likewise
        above. The signs thus give the leave-one-out shares with no further fit.
        """
        model, (_, targets, weights, *_) = fit.kernel_model, rows.given
        shares = weights / weights.sum()
        places = np.unique(targets, return_inverse=True)[1]
        is_tied = np.bincount(places, shares)[places] > _TIED_SHARE  # such targets can lie on the true quantile
        counted = np.where(is_tied, 0.0, shares)[model.support]
        dual_coef = model.dual_coef[0]
        for side, found, due in (
            ("below", counted[dual_coef < 0].sum(), self.quantile),
            ("above", counted[dual_coef > 0].sum(), 1 - self.quantile),
        ):
            if found - due > max(_MAX_EXCESS, due * _MAX_RELATIVE_EXCESS, _FEW_ROWS / rows.count):
                spread = typical_size(np.abs(rows.y - middle_of(rows.y)))
                return (
                    f"The model follows its training rows too closely to be their {self.quantile:g} quantile: left out "
                    f"in turn, {found:.0%} of them lie {side} it, in place of {100 * due:.3g}%. Lower C, which is in "
                    f"the units of the targets; these typically lie {spread:.3g} from their median. Or lower gamma, or "
                    "tune both with GridSearchCV."
                )
        return None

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
