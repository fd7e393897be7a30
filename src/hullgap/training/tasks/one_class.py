"""`OneClass`: the plane that best parts the rows' reduced hull from the origin."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import EPSILON, Array, Floats, as_weights
from hullgap.errors import require_number
from hullgap.kernels.given import row_count
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.typical import typical_size
from hullgap.models.fit import Fit
from hullgap.results import Status
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.settings import Settings
from hullgap.training import boundary_room
from hullgap.training.machines import Machines
from hullgap.training.own_help import OwnHelp, self_support_advice
from hullgap.training.rows import Inputs, Rows
from hullgap.training.solved import Solved
from hullgap.training.tasks.base import DualSolver, Task

_ROUNDINGS = 32 * EPSILON  # of the offset, by which it is lowered so that rows on the boundary stay inside
_NO_MARGIN = 0.99  # a relative gap that shows no margin
_AT_ORIGIN = 1e-9  # an offset, over the score that a typical row would have against itself
_ENDED_BY_ITSELF = (Status.OPTIMAL, Status.STALLED)


@dataclass(frozen=True)
class OneClass(Task):
    """At most the share ``nu`` of the rows is left outside."""

    nu: float

    easier = "raise nu"

    def check(self) -> None:
        require_number("nu", self.nu, above=0, most=1)

    def encode(self, inputs: Inputs) -> Rows:
        count = row_count(inputs.X)
        return Rows(inputs.X, np.zeros(count, np.int64), as_weights(inputs.sample_weight, count, "sample_weight"))

    def solve_dual(self, solver: DualSolver, settings: Settings, start: Any) -> Machines:
        """Solve the machine. ``tol`` is relative to what one typical row can add to its own score."""
        rows, matrix = solver.rows, solver.matrix
        total = self.nu * float(rows.sample_weight.sum())
        typical_value = typical_size(np.abs(matrix.diagonal)) or matrix.typical_scale**2 or 1.0
        posing = _AgainstTheOrigin(float(self.nu), min(rows.typical_weight, total) * typical_value)
        solution, variables = solver.solve_one(posing, settings, start)
        return Machines.of_one(solution, variables, float(solution.biases[0]), posing.cap, total)

    def completed(self, solved: Solved, solver: DualSolver, machines: Machines, settings: Settings) -> Solved:
        rows, matrix, dual_coef = solver.rows, solver.matrix, machines.variables[0]
        fit = _with_boundary_inside(solved.fit, matrix, machines, settings.tol)
        own_help = OwnHelp(rows, matrix, fit.kernel_model, dual_coef, settings.tol, settings.team.fresh())
        fit = replace(fit, own_help=own_help)
        offset = -float(fit.kernel_model.intercept[0])
        typical_score = machines.totals[0] * (matrix.typical_scale**2 + matrix.constant_shift)
        has_no_margin = fit.duality_gap[0] > _NO_MARGIN and abs(offset) <= _AT_ORIGIN * typical_score
        if has_no_margin and machines.statuses[0] in _ENDED_BY_ITSELF:
            caution = ConvergenceWarning(
                f"At nu={self.nu:g} the origin lies in the reduced hull of the rows, as far as float64 can tell. No "
                "plane parts them from it, so the model's scores are only rounding. Use kernel='rbf', or do not centre "
                "the columns."
            )
            return solved._replace(fit=replace(fit, fit_status=1), endings=(), cautions=(caution,))
        advice = () if fit.fit_status else (partial(self_support_advice, rows, matrix, dual_coef, offset),)
        return solved._replace(fit=fit, advice=advice)


class _AgainstTheOrigin(NamedTuple):
    nu: float
    unit: float
    cap: float = 1.0

    def dual(self, y: Array, weights: Floats) -> Problem:
        return formulations.one_class(weights, self.nu, self.unit)


def _with_boundary_inside(fit: Fit, matrix: KernelMatrix, machines: Machines, tol: float) -> Fit:
    """Lower the offset so that rows on the boundary stay inside, despite rounding in float64 and float32."""
    model = fit.kernel_model
    offset = abs(model.intercept[0])
    room = _ROUNDINGS * (offset + machines.totals[0] * matrix.constant_shift)
    gap = fit.duality_gap[0] + 2 * room / max(offset, room, np.finfo(float).tiny)
    mean_score = boundary_room.mean_score_of(matrix, machines.variables[0], machines.squared_norm[0])
    float32_room = boundary_room.fitted_room(model, mean_score, tol, gap)
    return replace(
        fit,
        model=replace(model, intercept=model.intercept + room + float32_room),
        duality_gap=np.array([boundary_room.gap_with_room(gap, float32_room, mean_score)]),
    )
