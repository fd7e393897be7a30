"""`Classes`: telling classes apart by margins whose softness is C or nu."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Array, Floats, Ints, Mask
from hullgap.errors import InputError, require_choice, require_number
from hullgap.models.fit import Fit, no_sigmoids
from hullgap.models.pairs import pair_count, pairs_of
from hullgap.results import Status
from hullgap.solvers.dual.formulations import SoftMargin
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.settings import Settings
from hullgap.text import rounded_down
from hullgap.training.labels import labelled_rows
from hullgap.training.machines import Machines
from hullgap.training.nearly_constant import nearly_constant_advice
from hullgap.training.pairs import Pair, largest_nu
from hullgap.training.rows import Inputs, MergedRows, Rows
from hullgap.training.spaces import KernelOptions
from hullgap.training.tasks.base import DualSolver, LossPosing, RowLoss, Task
from hullgap.training.tasks.hulls_meet import critical_nu_of, hulls_meet_error
from hullgap.training.tasks.widening import widened

_NU_ROUNDING = 1e-12  # relative difference between a nu and the largest feasible one that is taken for rounding
_WIDENING = " NuSVC(if_hulls_meet='widen') finds such a nu by itself."
_NEGATIVE_MARGIN = (
    "This kernel is indefinite and gives a negative margin here, so the model is of doubtful use. "
    "Soften the margin (a finite C, a larger nu), or use another kernel."
)


@dataclass(frozen=True)
class Classes(Task):
    """Soft margins at the cost ``C``, which may be infinite. `NuClasses` states them by nu instead."""

    class_weight: Any
    C: float = math.inf
    nu: float | None = None

    easier = "soften the margin (a smaller C, a larger nu)"

    def check(self) -> None:
        require_number("C", self.C, above=0, infinite=True)

    def encode(self, inputs: Inputs) -> Rows:
        return labelled_rows(inputs, self.class_weight)

    def require_feasible(self, rows: MergedRows) -> None:
        if self.nu is None:
            return
        limits = largest_nu(rows.class_totals)
        pair = int(limits.argmin())
        if self.nu > limits[pair] * (1 + _NU_ROUNDING):
            first, second = rows.names_of(pair)
            raise InputError(
                f"The specified nu is infeasible: for classes {first!r} and {second!r} it can be at most "
                f"{rounded_down(limits[pair])}, twice the smaller class's share of their weight. Got {self.nu:g}. "
                "Lower nu, or use class_weight='balanced'."
            )

    def advice(self, fit: Fit, rows: MergedRows, kernel: KernelOptions | None) -> Iterator[str | None]:
        yield nearly_constant_advice(fit, rows, kernel)

    @property
    def cap(self) -> float:
        """The cap on the variable of a row of weight 1, as the problem is posed."""
        return float(self.C) if self.nu is None else 1.0

    def masses(self, class_totals: Array) -> Floats | None:
        """Return what each side's variables sum to in each pair, or None if it is not a problem of two hulls."""
        if self.nu is not None:
            totals = class_totals[pairs_of(len(class_totals)).sides]
            return np.asarray(np.minimum(float(self.nu) * totals.sum(axis=1) / 2, totals.min(axis=1)))
        if math.isinf(self.C):
            return np.ones(pair_count(len(class_totals)))
        return None

    def solve_dual(self, solver: DualSolver, settings: Settings, start: Any) -> Machines:
        return self._with_margins(solver.solve_pairs(self, settings, start), solver, settings)

    def as_solved(self, machines: Machines) -> "Classes":
        """Return the task that these machines solve. It differs from this one only if nu was widened."""
        return self

    def _with_margins(self, machines: Machines, solver: DualSolver, settings: Settings, cure: str = "") -> Machines:
        """Return the machines with what their fit records, or raise `HullsMeetError` if a pair has no margin."""
        if Status.HULLS_MEET in machines.statuses:
            pair = machines.statuses.index(Status.HULLS_MEET)
            witness = solver.witness(machines, pair)
            raise hulls_meet_error(solver.rows, solver.space, machines, pair, witness, self.nu, settings, cure)
        fields = {"sigmoids": no_sigmoids(len(machines.statuses)), "nu": None if self.nu is None else float(self.nu)}
        if (is_scaled_down := (machines.factors > 0) & (machines.factors < 1)).any():
            fields["factors"] = np.where(is_scaled_down, machines.factors, 1.0)
        cautions = (ConvergenceWarning(_NEGATIVE_MARGIN),) if (machines.unit_caps < 0).any() else ()
        return replace(machines, fields=fields, cautions=machines.cautions + cautions)

    def machines_on_span(self, rows: MergedRows) -> Sequence[LossPosing]:
        return [_PairLoss(float(self.C), *sides) for sides in pairs_of(rows.class_count).sides.tolist()]

    def fields_on_span(self, machine_count: int) -> dict[str, Any]:
        return {"sigmoids": no_sigmoids(machine_count)}

    def largest_problem(self, rows: MergedRows) -> tuple[Problem, Ints]:
        sides = pairs_of(rows.class_count).sides
        sizes = np.bincount(rows.labels)[sides].sum(axis=1)
        return Pair(sides[sizes.argmax()], self.cap, SoftMargin()).dual(rows.labels, rows.sample_weight), sizes

    def linear_machines(self, y: Array, class_weight: Floats, is_joint: bool) -> Sequence[LossPosing]:
        if is_joint or len(class_weight) == 2:
            return [_OneAgainstRest(1, self.C * class_weight)]
        classes = np.arange(len(class_weight))
        # As in LIBLINEAR, the rest keep the plain C.
        return [_OneAgainstRest(own, self.C * np.where(classes == own, class_weight, 1.0)) for own in classes.tolist()]


@dataclass(frozen=True)
class NuClasses(Classes):
    """The widest slab between hulls that ``nu`` reduces."""

    if_hulls_meet: str = "raise"

    def check(self) -> None:
        require_number("nu", self.nu, above=0, most=1)
        require_choice("if_hulls_meet", self.if_hulls_meet, ("raise", "widen"))

    def solve_dual(self, solver: DualSolver, settings: Settings, start: Any) -> Machines:
        assert self.nu is not None
        rows = solver.rows
        machines = solver.solve_pairs(self, settings, start)
        meeting = [pair for pair, status in enumerate(machines.statuses) if status == Status.HULLS_MEET]
        if not meeting or self.if_hulls_meet == "raise":
            return self._with_margins(machines, solver, settings, "" if rows.is_sample else _WIDENING)

        def solve_at(nu: float) -> Machines:
            return solver.solve_pairs(replace(self, nu=nu), settings, None)

        critical = max(critical_nu_of(rows, solver.space, pair, settings) or 0.0 for pair in meeting)
        nu, machines = widened(solve_at, self.nu, critical, float(largest_nu(rows.class_totals).min()))
        caution = f"At nu={self.nu:g} the reduced hulls meet, so the fit took nu_={nu:.6g}, at which they just part."
        return replace(self, nu=nu)._with_margins(replace(machines, cautions=(UserWarning(caution),)), solver, settings)

    def as_solved(self, machines: Machines) -> Classes:
        return replace(self, nu=machines.fields["nu"])


class _PairLoss(NamedTuple):
    """The hinge loss of two classes."""

    C: float
    positive: int
    negative: int
    middle: float = 0.0
    unit: float = 1.0

    def rows_of(self, y: Array, weights: Floats) -> Mask | None:
        is_own = ((y == self.positive) | (y == self.negative)) & (weights > 0)
        return None if is_own.all() else np.asarray(is_own)

    def row_count(self, class_sizes: Ints) -> int:
        return int(class_sizes[self.positive] + class_sizes[self.negative])

    def row_loss(self, y: Array, weights: Floats) -> RowLoss:
        signs = np.where(y == self.positive, 1.0, -1.0)
        return RowLoss(self.C * weights, signs, signs)


class _OneAgainstRest(NamedTuple):
    """The hinge loss of one class against all others."""

    positive: int
    class_caps: Floats  # on a row of weight 1
    middle: float = 0.0
    unit: float = 1.0

    def rows_of(self, y: Array, weights: Floats) -> None:
        return None

    def row_count(self, class_sizes: Ints) -> int:
        return int(class_sizes.sum())

    def row_loss(self, y: Array, weights: Floats) -> RowLoss:
        signs = 2.0 * (y == self.positive) - 1
        return RowLoss(self.class_caps[y] * weights, signs, signs)
