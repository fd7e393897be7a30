"""`Regression`: what every task on targets shares. A subclass supplies the loss, as a dual programme."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, as_targets, as_weights
from hullgap.errors import require_number
from hullgap.models.fit import Fit
from hullgap.results import Status
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Settings
from hullgap.training.machines import Machines
from hullgap.training.nearly_constant import nearly_constant_advice
from hullgap.training.rows import Inputs, MergedRows, Rows
from hullgap.training.spaces import KernelOptions
from hullgap.training.targets import middle_of, unit_of
from hullgap.training.tasks.base import DualSolver, Task

_CLEAR_OF_BOUNDS = 1e-6  # a coefficient is free if it is this share of its cap from both bounds


@dataclass(frozen=True)
class Regression(Task):
    """The flattest function for a loss that costs ``C`` for each unit."""

    C: float

    @abstractmethod
    def programme(self, targets: Floats, caps: Floats, unit: float) -> Problem:
        """Return the dual programme. ``caps`` are C times the rows' weights, and ``tol`` is relative to ``unit``."""

    def half_width_of(self, solution: Solution) -> float:
        """Return half the width of the tube in which errors cost nothing."""
        return 0.0

    def lossless_constant(self, targets: Floats) -> float | None:
        """Return a constant that has no loss, if there is one. Its objective is zero, so it has no relative gap."""
        return None if np.ptp(targets) else float(targets[0])

    def free_coefficients(self, machines: Machines, rows: MergedRows) -> Floats:
        """Return the coefficients that are neither zero nor at their caps. Their rows fix the intercept."""
        dual_coef = machines.variables[0]
        shares = np.abs(dual_coef) / (self.C * rows.sample_weight * np.where(dual_coef > 0, *self.cap_shares))
        return np.asarray(dual_coef[(shares > _CLEAR_OF_BOUNDS) & (shares < 1 - _CLEAR_OF_BOUNDS)])

    def check(self) -> None:
        require_number("C", self.C, above=0)

    def encode(self, inputs: Inputs) -> Rows:
        targets = as_targets(inputs.y)
        return Rows(inputs.X, targets, as_weights(inputs.sample_weight, len(targets), "sample_weight"))

    def advice(self, fit: Fit, rows: MergedRows, kernel: KernelOptions | None) -> Iterator[str | None]:
        yield nearly_constant_advice(fit, rows, kernel, self.C)

    def solve_dual(self, solver: DualSolver, settings: Settings, start: Any) -> Machines:
        """The targets are centred for the solver, so an offset costs them no digits."""
        targets, C = solver.rows.typical_targets, float(self.C)
        middle = self.lossless_constant(targets)
        # In one process the solver finds such a constant at once, unless the targets are all the same.
        if middle is not None and (solver.rows.is_sample or not np.ptp(targets)):
            solution = Solution(np.zeros(0), np.zeros(2), 0.0, 0.0, 0, Status.OPTIMAL)
            variables = solver.zero_variables()
        else:
            middle = middle_of(targets)
            posing = _CentredTargets(self, middle, unit_of(targets - middle, C * reach_per_C(solver)))
            solution, variables = solver.solve_one(posing, settings, start)
        machines = Machines.of_one(solution, variables, middle + float(solution.biases.mean()), C)
        return replace(machines, cap_shares=self.cap_shares, fields={"half_width": self.half_width_of(solution)})


class _CentredTargets(NamedTuple):
    """Poses a regression on the targets less their ``middle``."""

    task: Regression
    middle: float
    unit: float

    @property
    def cap(self) -> float:
        return float(self.task.C)

    def dual(self, y: Array, weights: Floats) -> Problem:
        return self.task.programme(y - self.middle, self.cap * weights, self.unit)


def reach_per_C(solver: DualSolver) -> float:
    """Return how far a typical row can move its own prediction, for each unit of C."""
    return solver.rows.typical_weight * solver.matrix.typical_scale**2 or 1.0


def natural_C(solver: DualSolver) -> float:
    """Return the C at which a typical row can move its own prediction by the targets' spread."""
    targets = solver.rows.typical_targets
    return unit_of(targets - middle_of(targets), math.inf) / reach_per_C(solver)
