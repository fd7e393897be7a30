"""A tube that must hold every target. Its solution is that of any finite ``C`` at which no coefficient is capped."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.matrices.merging import Merged
from hullgap.results import Status
from hullgap.solvers.settings import Settings
from hullgap.training.machines import Machines
from hullgap.training.rows import MergedRows

# Times the natural C. With coefficients beyond the last, the rounding of a prediction would reach the tolerance.
_FACTORS = (1e2, 1e4, 1e6, 1e8, 1e10)
_AT_CAP = 1 - 1e-9
_CURE = "Raise epsilon, use a finite C, or choose another kernel."


def require_consistent_copies(rows: MergedRows, epsilon: float) -> None:
    """Refuse identical rows whose targets no tube can hold, which needs no solver."""
    if rows.columns is None:
        return
    copies = Merged.of(rows.narrow_rows, np.zeros(rows.count, np.int64), np.ones(rows.count), 1)
    firsts = np.flatnonzero(np.diff(copies.owners, prepend=-1))
    grouped = rows.y[copies.members]
    extents = np.maximum.reduceat(grouped, firsts) - np.minimum.reduceat(grouped, firsts)
    if extents.max() > 2 * epsilon:
        row = rows.merged.rows[copies.rows[extents.argmax()]]
        raise InputError(
            f"With C=inf, every target must lie within epsilon={epsilon:g} of the model, but the copies of row {row} "
            f"have targets {extents.max():.6g} apart. Raise epsilon to half of that, or use a finite C."
        )


def solve_hard_tube(
    solve_at: Callable[[float, Settings, Floats | None], Machines],
    natural_C: float,
    weights: Floats,
    epsilon: float,
    settings: Settings,
    start: Floats | None,
) -> Machines:
    """Return the machine of the first of some rising values of C that caps no coefficient.

    At ``natural_C``, one typical row can move its own prediction by the targets' spread.
    """
    steps = 0
    for factor in _FACTORS:
        machines = solve_at(factor * natural_C, settings.after(steps), start)
        steps += int(machines.steps[0])
        machines = replace(machines, steps=np.array([steps]))
        if machines.statuses[0] in (Status.OUT_OF_ITERATIONS, Status.OUT_OF_TIME):
            return replace(machines, gap=np.array([math.inf]))  # the tube may not hold yet
        if (np.abs(machines.variables) < _AT_CAP * machines.unit_caps[0] * weights).all():
            return machines
        start = machines.variables
    raise InputError(
        f"With C=inf, every target must lie within epsilon={epsilon:g} of the model. As far as float64 can tell, no "
        f"function of this kernel has such a tube. {_CURE}"
    )
