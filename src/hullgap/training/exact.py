"""`ExactTrainer`: the dual programme, on the kernel matrix of all the rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.kernels import Kernel
from hullgap.matrices.base import KernelMatrix
from hullgap.models.fit import Fit
from hullgap.models.model import Model
from hullgap.models.pairs import pairs_of
from hullgap.models.spaces import Space, is_precomputed, take
from hullgap.results import Status
from hullgap.solvers.dual.dispatch import solve_problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import NO_STEP_LIMIT, Settings
from hullgap.training.endings import endings_of, kernel_machine_names
from hullgap.training.machines import Machines
from hullgap.training.pairs import Softness, solve_pairs
from hullgap.training.rows import Inputs, MergedRows, Rows
from hullgap.training.solved import FoldFit, Folds, HeldRows, Outcomes, Solved, Start, kernel_fit
from hullgap.training.spaces import KernelOptions, kernel_matrix
from hullgap.training.tasks.base import DualPosing, DualSolver, Task
from hullgap.training.tasks.classes import Classes
from hullgap.training.tasks.hulls_meet import witness_of

_MOSTLY_AT_CAPS = 0.5  # share of the coefficients' total size, from which a warm start scales them with C
_LOOSEST_WARM_TOL = 1e-3  # the default; with a looser one, the result depends visibly on the start


class ExactRows(DualSolver, Protocol):
    """What the exact trainer prepares: `KernelRows`, or their counterpart on a cluster."""

    @property
    def inputs(self) -> Inputs: ...

    def model_of(self, machines: Machines) -> Model: ...

    def variables_from(self, start: Start, task: Any) -> Any:
        """Return the `Machines.variables` to start from, given a fit that has the same classes."""

    def held_rows(self) -> HeldRows: ...

    def reweighted(self, shares: Floats) -> Any:
        """Return a context that yields a fold: these rows, with the weights of `held_rows` times ``shares``."""


@dataclass(frozen=True)
class ExactTrainer:
    kernel: KernelOptions

    reads_any_type = False

    def check(self, task: Task) -> None:
        self.kernel.check()

    def prepare(self, task: Task, inputs: Inputs, settings: Settings) -> ExactRows:
        return KernelRows.of(task, inputs, task.encode(inputs), self.kernel, settings)

    def solve(self, task: Task, prepared: ExactRows, settings: Settings, start: Start | None) -> Solved:
        task.require_feasible(prepared.rows)
        variables = first_variables(task, prepared, settings, start)
        machines = task.solve_dual(prepared, settings, variables)
        return exact_fit(task, prepared, machines, settings, task.easier, had_start=variables is not None)


def first_variables(task: Task, prepared: ExactRows, settings: Settings, start: Start | None) -> Any:
    """Return the variables that the start gives, or None if it is of no use."""
    if start is None or not np.array_equal(start.fit.classes, prepared.rows.given.classes):  # type: ignore[arg-type]
        return None
    if start.is_in_search:
        # An indefinite kernel has many local optima, and a user's matrix or function is tested for definiteness only on
        # a sample.
        space = prepared.space
        is_convex = isinstance(space, Kernel) and space.positive_semidefinite and prepared.matrix.definite
        may_end_early = settings.max_steps < NO_STEP_LIMIT or settings.tol > _LOOSEST_WARM_TOL
        if not is_convex or may_end_early or start.variables is None:
            return None
    return prepared.variables_from(start, task)


def exact_fit(
    task: Task, prepared: ExactRows, machines: Machines, settings: Settings, easier: str, had_start: bool
) -> Solved:
    """Return the fit that has these machines. ``easier`` is the advice for one that is unfinished."""
    rows, outcomes = prepared.rows, Outcomes(machines.statuses, machines.gap, machines.steps)
    folds = None
    if isinstance(task, Classes):
        # A fold that ran out of time would keep what its start has learned of the held-out rows.
        start = machines.variables if machines.are_optimal else None
        folds = Folds(prepared.held_rows, partial(_fit_fold, task.as_solved(machines), prepared, start))
    solved = Solved(
        kernel_fit(
            prepared.model_of(machines),
            rows,
            outcomes,
            machines.unit_caps,
            prepared.inputs.is_only_scored,
            **machines.fields,
        ),
        outcomes,
        endings=endings_of(outcomes, kernel_machine_names(rows), settings.tol, easier),
        cautions=machines.cautions,
        folds=folds,
        variables=machines.variables,
        depends_on_start=had_start and not (machines.are_optimal and task.has_one_optimum(machines, rows)),
    )
    return task.completed(solved, prepared, machines, settings)


def _fit_fold(task: Classes, prepared: ExactRows, start: Any, shares: Floats, settings: Settings) -> FoldFit:
    with prepared.reweighted(shares) as fold:
        machines = fold.solve_pairs(task, settings, start)
    hulls_meet = np.array([status == Status.HULLS_MEET for status in machines.statuses])
    for pair in np.flatnonzero(hulls_meet):  # in a fold this is a valid result, and needs no warning
        machines.statuses[pair] = Status.OPTIMAL
    held = prepared.held_rows().rows
    against = pairs_of(held.class_count).against

    def scores_of(places: Ints, settings: Settings) -> Floats:
        def own_pairs(scores: Floats, part: slice) -> Floats:
            settings.team.check_time()
            scores[:, hulls_meet] = 0.0  # a pair with no margin favours neither class
            return np.take_along_axis(scores, against[held.labels[places[part]]], axis=1)

        X = take(held.X, held.merged.rows[places])
        device = "cpu" if prepared.rows.is_sample else settings.device  # a cluster's GPUs are on its workers
        scores = fold.model_of(machines).evaluate(X, own_pairs, settings.team, device, settings.memory)
        return np.asarray(-scores if held.class_count == 2 else scores)

    return FoldFit(Outcomes(machines.statuses, machines.gap, machines.steps), scores_of)


@dataclass(frozen=True)
class KernelRows:
    """Merged rows in this process, with their kernel matrix."""

    inputs: Inputs
    rows: MergedRows
    space: Space
    matrix: KernelMatrix
    weights: Floats  # of the merged rows; less than their own in a fold

    @classmethod
    def of(cls, task: Task, inputs: Inputs, given: Rows, kernel: KernelOptions, settings: Settings) -> "KernelRows":
        rows = MergedRows.of(given, kernel.kernel, settings.team)
        task.require_feasible(rows)  # before the work on the matrix
        space = kernel.space_for(rows.full_rows, rows.merged.weights)
        return cls(inputs, rows, space, kernel_matrix(space, rows, settings, inputs.stored), rows.sample_weight)

    def solve_pairs(self, task: Softness, settings: Settings, start: Floats | None) -> Machines:
        return solve_pairs(self.matrix, self.rows.labels, self.weights, task, settings, start)

    def solve_one(self, posing: DualPosing, settings: Settings, start: Floats | None) -> tuple[Solution, Floats]:
        problem = posing.dual(self.rows.y, self.weights)
        owners = problem.variables.rows  # a row may have several variables
        solution = solve_problem(self.matrix, problem, settings, None if start is None else start[0, owners])
        return solution, np.bincount(owners, solution.dual).astype(np.float64)[None]

    def zero_variables(self) -> Floats:
        return np.zeros((1, self.rows.count))

    def witness(self, machines: Machines, pair: int) -> Floats:
        return witness_of(self.rows, machines, pair)

    def model_of(self, machines: Machines) -> Model:
        support = machines.support_among(self.rows)
        vectors = None if is_precomputed(self.space) else take(self.rows.X, support.positions)
        return machines.as_model(self.matrix, self.space, support, vectors, self.rows.columns)

    def variables_from(self, start: Start, task: Any) -> Floats:
        if start.C is None:
            return self._gathered(start.fit)
        shares = np.where(start.variables > 0, *task.cap_shares)
        old_caps, new_caps = (shares * (C * self.weights) for C in (start.C, task.C))
        return _carried_over(start.variables, old_caps, new_caps, task.C / start.C)

    def held_rows(self) -> HeldRows:
        return HeldRows.all_of(self.rows)

    @contextmanager
    def reweighted(self, shares: Floats) -> Iterator["KernelRows"]:
        yield replace(self, weights=self.weights * shares)

    def _gathered(self, fit: Fit) -> Floats:
        """Return a model's coefficients, on the rows that are still there with the same class."""
        model, labels = fit.kernel_model, self.rows.given.labels
        old_labels = np.repeat(np.arange(len(model.lengths)), model.lengths)
        is_kept = model.support < len(labels)
        is_kept[is_kept] = labels[model.support[is_kept]] == old_labels[is_kept]
        dual_coef = model.dual_coef[:, is_kept]
        if fit.factors is not None:  # a model that was scaled down is a worse start than the variables it came from
            dual_coef = dual_coef / fit.factors[model.machines[old_labels[is_kept]].T]
        return self.rows.merged.gather(model.support[is_kept], dual_coef, len(labels))


def _carried_over(dual_coef: Floats, old_caps: Floats, new_caps: Floats, growth: float) -> Floats:
    """Return a start for a new C. If most of the weight is at the caps, scale it with them; otherwise keep it."""
    sizes = np.abs(dual_coef)
    at_cap = sizes == old_caps
    if sizes[at_cap].sum() < _MOSTLY_AT_CAPS * sizes.sum():
        return dual_coef
    return np.where(at_cap, np.sign(dual_coef) * new_caps, dual_coef * growth)
