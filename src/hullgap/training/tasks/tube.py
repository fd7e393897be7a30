"""`Tube` and `NuTube`: regression in which errors inside a tube cost nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.errors import require_number
from hullgap.models.fit import Fit
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings
from hullgap.training.machines import Machines
from hullgap.training.rows import MergedRows
from hullgap.training.spaces import KernelOptions
from hullgap.training.targets import middle_of, unit_of, wide_tube_advice
from hullgap.training.tasks.base import DualSolver, LossPosing, LossSolver
from hullgap.training.tasks.far_targets import TubeLoss, has_far_targets, solve_with_far_targets
from hullgap.training.tasks.hard_tube import require_consistent_copies, solve_hard_tube
from hullgap.training.tasks.regression import Regression, natural_C


@dataclass(frozen=True)
class Tube(Regression):
    """The tube reaches ``epsilon`` to either side. If ``C`` is infinite, it must hold every target."""

    epsilon: float

    def check(self) -> None:
        require_number("C", self.C, above=0, infinite=True)
        require_number("epsilon", self.epsilon, least=0)

    def programme(self, targets: Floats, caps: Floats, unit: float) -> Problem:
        return formulations.tube(targets, caps, float(self.epsilon), unit)

    def half_width_of(self, solution: Solution) -> float:
        return float(self.epsilon)

    def lossless_constant(self, targets: Floats) -> float | None:
        extent = np.ptp(targets)
        return float(targets.min() + extent / 2) if extent <= 2 * self.epsilon else None

    def advice(self, fit: Fit, rows: MergedRows, kernel: KernelOptions | None) -> Iterator[str | None]:
        yield wide_tube_advice(rows.typical_targets, self.epsilon)
        yield from super().advice(fit, rows, kernel)

    def solve_dual(self, solver: DualSolver, settings: Settings, start: Any) -> Machines:
        if math.isfinite(self.C):
            return super().solve_dual(solver, settings, start)

        def solve_at(C: float, settings: Settings, start: Any) -> Machines:
            return replace(self, C=C).solve_dual(solver, settings, start)

        require_consistent_copies(solver.rows, self.epsilon)
        return solve_hard_tube(solve_at, natural_C(solver), solver.rows.sample_weight, self.epsilon, settings, start)

    def machines_on_span(self, rows: MergedRows) -> Sequence[TubeLoss]:
        targets = rows.typical_targets
        constant = self.lossless_constant(targets)  # the solver starts at the middle, and so ends there at once
        return [self._loss_around(middle_of(targets) if constant is None else constant, targets)]

    def solve_on_span(
        self, posings: Sequence[LossPosing], solver: LossSolver, rows: MergedRows, settings: Settings
    ) -> list[LinearSolution]:
        assert isinstance(posings[0], TubeLoss)
        return [solve_with_far_targets(posings[0], rows.typical_targets, solver, settings)]

    def fields_on_span(self, machine_count: int) -> dict[str, Any]:
        return {"half_width": float(self.epsilon)}

    def largest_problem(self, rows: MergedRows) -> tuple[Problem, Ints]:
        [posing] = self.machines_on_span(rows)
        problem = self.programme(rows.y - posing.middle, posing.C * rows.sample_weight, posing.unit)
        return problem, np.array([rows.count])

    def defeats_exact_fit(self, rows: MergedRows) -> bool:
        return has_far_targets(self.machines_on_span(rows)[0], rows.y)

    def linear_machines(self, y: Array, class_weight: Floats, is_joint: bool) -> Sequence[LossPosing]:
        return [self._loss_around(0.0, y)]  # centring would change the penalty on the intercept

    def _loss_around(self, middle: float, targets: Floats) -> TubeLoss:
        return TubeLoss(float(self.C), float(self.epsilon), middle, unit_of(targets, math.inf))


@dataclass(frozen=True)
class NuTube(Regression):
    """nu-SVR: the tube's width is chosen so that at most the share ``nu`` of the targets lie outside it."""

    nu: float

    def check(self) -> None:
        super().check()
        require_number("nu", self.nu, above=0, most=1)

    def programme(self, targets: Floats, caps: Floats, unit: float) -> Problem:
        return formulations.nu_tube(targets, caps, float(self.nu), unit)

    def half_width_of(self, solution: Solution) -> float:
        upper_edge, lower_edge = solution.biases
        return max(float(upper_edge - lower_edge) / 2, 0.0)

    def has_one_optimum(self, machines: Machines, rows: MergedRows) -> bool:
        """It takes a free coefficient of each sign to fix the edges of the tube.

        Without one, the intercept may lie anywhere in an interval, and the rounding of the start decides where.
        """
        free = self.free_coefficients(machines, rows)
        return bool((free > 0).any() and (free < 0).any())
