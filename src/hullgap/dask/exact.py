"""An exact fit on a cluster: agree on the kernel, solve each machine, and collect the support vectors."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, stacked
from hullgap.caching import cached_property
from hullgap.dask.actor_pool import ActorPool
from hullgap.dask.data_stats import DataStats
from hullgap.dask.held_sample import HeldSample
from hullgap.dask.inputs import ClusterInputs
from hullgap.dask.machine import MachineSolver
from hullgap.dask.messages import Plan
from hullgap.errors import OptionError
from hullgap.matrices.formula import cpu_matrix
from hullgap.matrices.transform import RowTransform
from hullgap.models.model import Model
from hullgap.models.pairs import pairs_of
from hullgap.results import Status
from hullgap.solvers.dual.solution import Solution, Solutions
from hullgap.solvers.settings import Settings
from hullgap.solvers.sharing import solve_in_turns
from hullgap.training.exact import ExactRows, ExactTrainer
from hullgap.training.machines import Machines, Support
from hullgap.training.pairs import Pair, Softness, formulation_for, record_pairs
from hullgap.training.solved import HeldRows, Start
from hullgap.training.spaces import KernelOptions
from hullgap.training.tasks.base import DualPosing, Task
from hullgap.training.tasks.regression import Regression


@dataclass(frozen=True)
class ClusterExactTrainer(ExactTrainer):
    def check(self, task: Task) -> None:
        if getattr(task, "if_hulls_meet", "raise") != "raise":
            raise OptionError("if_hulls_meet='widen' is not offered on a cluster. Find a nu on a sample of the rows.")
        if isinstance(task, Regression) and np.isinf(task.C):
            raise OptionError("A regression with C=inf is not offered on a cluster. Use a finite C.")

    def prepare(self, task: Task, inputs: Any, settings: Settings) -> ExactRows:
        stats = inputs.stats_for(task)
        task.require_feasible(stats.as_rows())
        return _WorkerRows(inputs, stats, self.kernel, settings.device)


class _Collected(NamedTuple):
    """What `Machines.variables` holds on a cluster: the support vectors, collected from the workers."""

    support: Support
    vectors: Matrix

    def of_machine(self, machine: int) -> tuple[Ints, Floats]:
        """Return the positions of the rows that may be in that machine, and its coefficients on them."""
        positions, lengths, dual_coef = self.support
        if len(lengths) == 1:
            return positions, dual_coef[0]
        pairs, labels = pairs_of(len(lengths)), np.repeat(np.arange(len(lengths)), lengths)
        own = np.flatnonzero(np.isin(labels, pairs.sides[machine]))
        return positions[own], dual_coef[np.where(labels[own] == pairs.sides[machine, 0], *pairs.lines[machine]), own]


class _WorkerRows:
    """Rows that the workers hold, and the kernel on them."""

    def __init__(self, inputs: ClusterInputs, stats: DataStats, kernel: KernelOptions, device: str) -> None:
        self.inputs, self.space = inputs, stats.kernel_of(kernel)
        self._transform = RowTransform.around(self.space, stats.sample.X, stats.row_count)
        self.matrix = cpu_matrix(self.space, stats.sample.X, self._transform)  # which knows the kernel's shift
        threads = None if inputs.threads == -1 else inputs.threads
        device = stats.device_for(device, stats.row_count**2)
        self._plan = Plan(self._transform, stats.classes.factors, device, threads)
        self._hold(stats)

    def solve_pairs(self, task: Softness, settings: Settings, start: _Collected | None) -> Machines:
        """The pairs are solved one after another."""
        pairs = pairs_of(self.rows.class_count)
        machines = Machines.empty(len(pairs.sides), None)
        masses = task.masses(self.rows.class_totals)
        solved: dict[int, tuple[Ints, Ints, Floats]] = {}

        def solve(index: int, settings: Settings) -> Status:
            pair = np.array([index])
            formulation = formulation_for(masses, pair)
            posing = Pair(pairs.sides[index], task.cap, formulation)
            solution, ids, dual = self._solved(posing, settings, start and start.of_machine(index))
            if index not in solved or solution.status != Status.OUT_OF_TIME or solution.gap < machines.gap[index]:
                machines.coefs.pop(index, None)
                scales = formulation.margin_factors(Solutions.of(solution), self.space.positive_semidefinite)
                record_pairs(machines, pair, Solutions.of(solution), scales, task)
                solved[index] = ids, np.where(dual > 0, *pairs.lines[index]), dual * scales[0]
            return solution.status

        solve_in_turns(solve, dict.fromkeys(range(len(pairs.sides)), 1.0), settings)
        ids, lines, dual = map(np.concatenate, zip(*solved.values(), strict=True))
        return replace(machines, variables=self._collected(ids, lines, dual, machines.unit_caps))

    def solve_one(self, posing: DualPosing, settings: Settings, start: _Collected | None) -> tuple[Solution, Any]:
        solution, ids, dual = self._solved(posing, settings, start and start.of_machine(0))
        return solution, self._collected(ids, np.zeros(len(ids), np.int64), dual, np.array([posing.cap]))

    def zero_variables(self) -> _Collected:
        return _Collected(Support(np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros((1, 0))), self.rows.X[:0])

    def witness(self, machines: Machines, pair: int) -> Floats:
        positions, dual_coef = machines.variables.of_machine(pair)
        witness = np.zeros(self.rows.shape[0])
        witness[positions] = np.abs(dual_coef)
        return witness

    def model_of(self, machines: Machines) -> Model:
        return machines.as_model(self.matrix, self.space, *machines.variables)

    def variables_from(self, start: Start, task: Any) -> _Collected:
        model = start.fit.kernel_model
        return _Collected(Support(model.support, model.lengths, model.dual_coef), model.vectors)

    def held_rows(self) -> HeldRows:
        return self._held_sample.held

    @contextmanager
    def reweighted(self, shares: Floats) -> Iterator["_WorkerRows"]:
        with self.inputs.tasks.scope():
            stats = self.inputs.fold_stats(self.rows.stats, self._held_sample, shares)
            fold = copy.copy(self)
            fold._hold(stats)
            yield fold

    @cached_property
    def _held_sample(self) -> HeldSample:
        return self.inputs.held_sample(self.rows.stats, self.space)

    def _hold(self, stats: DataStats) -> None:
        self.rows = stats.as_rows()
        sizes = [summary.row_count for summary in stats.summaries]
        self._actors = ActorPool(self.inputs.tasks, self._plan, stats.parts, sizes)

    def _solved(
        self, posing: DualPosing, settings: Settings, start: tuple[Ints, Floats] | None
    ) -> tuple[Solution, Ints, Floats]:
        """Return a machine's solution, and the ids and values of its variables that are not zero."""
        on_driver = replace(settings, device="cpu")
        solver = MachineSolver(self._actors, self._transform, self.rows.shape[1], posing, on_driver, start)
        return self._actors.retrying(solver.solve), *solver.backend.listed()

    def _collected(self, ids: Ints, lines: Ints, dual: Floats, unit_caps: Floats) -> _Collected:
        answers = self._actors.retrying(lambda: self._actors.ask("support_vectors", ids, lines, dual, unit_caps))
        *columns, vectors = zip(*answers, strict=True)
        positions, labels, dual_coef = map(np.concatenate, columns)
        order = np.lexsort((positions, labels))
        lengths = np.bincount(labels, minlength=self.rows.class_count)
        return _Collected(Support(positions[order], lengths, dual_coef[order].T), stacked(vectors)[order])
