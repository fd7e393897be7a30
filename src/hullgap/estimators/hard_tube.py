"""A tube that must hold every target. Its solution is that of any finite ``C`` at which no coefficient is capped."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.estimators.rows import TrainingRows
from hullgap.estimators.single import Machine
from hullgap.matrices.merging import Merged
from hullgap.results import Status
from hullgap.solvers.settings import Settings

# Times the natural C. With coefficients beyond the last, the rounding of a prediction would reach the tolerance.
_FACTORS = (1e2, 1e4, 1e6, 1e8, 1e10)
_AT_CAP = 1 - 1e-9
_CURE = "Raise epsilon, use a finite C, or choose another kernel."


def require_consistent_copies(data: TrainingRows, targets: Floats, epsilon: float) -> None:
    """Refuse identical rows whose targets no tube can hold, which needs no solver. ``targets`` is per merged row."""
    if data.columns is None:
        return
    copies = Merged.of(data.rows, np.zeros(len(targets), np.int64), np.ones(len(targets)), 1)
    firsts = np.flatnonzero(np.diff(copies.owners, prepend=-1))
    grouped = targets[copies.members]
    extents = np.maximum.reduceat(grouped, firsts) - np.minimum.reduceat(grouped, firsts)
    if extents.max() > 2 * epsilon:
        row = data.merged.rows[copies.rows[extents.argmax()]]
        raise InputError(
            f"With C=inf, every target must lie within epsilon={epsilon:g} of the model, but the copies of row {row} "
            f"have targets {extents.max():.6g} apart. Raise epsilon to half of that, or use a finite C."
        )


def solve_hard_tube(
    solve_at: Callable[[float, Floats | None, Settings], Machine],
    natural_C: float,
    weights: Floats,
    epsilon: float,
    start: Floats | None,
    settings: Settings,
) -> Machine:
    """Return the machine of the first of some rising values of C that caps no coefficient.

    At ``natural_C``, one typical row can move its own prediction by the targets' spread.
    """
    steps = 0
    for factor in _FACTORS:
        machine = solve_at(factor * natural_C, start, settings.after(steps))
        steps += machine.solution.steps
        solution = replace(machine.solution, steps=steps)
        if solution.status in (Status.OUT_OF_ITERATIONS, Status.OUT_OF_TIME):
            return machine._replace(solution=replace(solution, gap=math.inf))  # the tube may not hold yet
        if (np.abs(machine.dual_coef) < _AT_CAP * machine.unit_cap * weights).all():
            return machine._replace(solution=solution)
        start = machine.dual_coef
    raise InputError(
        f"With C=inf, every target must lie within epsilon={epsilon:g} of the model. As far as float64 can tell, no "
        f"function of this kernel has such a tube. {_CURE}"
    )
