"""An exact fit on a cluster: agree on the kernel, solve each machine, and collect the model."""

from dataclasses import replace
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, stacked
from hullgap.dask.census import Census
from hullgap.dask.crew import Crew
from hullgap.dask.machine import MachineSolver
from hullgap.dask.messages import PairPosing, Plan, Posing, TubePosing
from hullgap.dask.tasks import Tasks
from hullgap.estimators import outcomes
from hullgap.estimators.posing import Machines, Margin, formulation_for
from hullgap.estimators.targets import middle_of, unit_of
from hullgap.matrices.formula import cpu_matrix
from hullgap.matrices.transform import RowTransform
from hullgap.models.model import Model, Sharing
from hullgap.models.pairs import pairs_of
from hullgap.results import Status
from hullgap.solvers.dual.solution import Solution, Solutions
from hullgap.solvers.settings import Settings
from hullgap.solvers.sharing import solve_in_turns


class ExactFit:
    """The holders of a census's rows, and the estimator's kernel on them."""

    def __init__(self, estimator: Any, tasks: Tasks, census: Census, settings: Settings) -> None:
        self._census, self._settings = census, replace(settings, device="cpu")
        self._kernel = census.kernel_of(estimator)
        self._transform = RowTransform.around(self._kernel, census.sample.X, census.row_count)
        self._matrix = cpu_matrix(self._kernel, census.sample.X, self._transform)  # which knows the kernel's shift
        threads = None if estimator.n_threads == -1 else estimator.n_threads
        device = census.device_for(settings.device, census.row_count**2)
        plan = Plan(self._transform, census.classes.class_weight, device, threads)
        self._crew = Crew(tasks, plan, census.parts, [summary.row_count for summary in census.summaries])

    def classifier(self, margin: Margin) -> tuple[Machines, Model]:
        """Return the machines of all pairs, solved one after another, and their model."""
        classes = self._census.classes
        count = len(classes.classes)
        pairs, machines = pairs_of(count), Machines.empty(count, 0)
        masses = margin.masses(classes.sample_weight)
        solved: dict[int, tuple[Ints, Ints, Floats]] = {}

        def solve(index: int, settings: Settings) -> Status:
            pair = np.array([index])
            formulation = formulation_for(masses, pair)
            solution, ids, dual = self._solved(PairPosing(pairs.sides[index], margin.cap, formulation), settings)
            if index not in solved or solution.status != Status.OUT_OF_TIME or solution.gap < machines.gap[index]:
                definite = self._kernel.positive_semidefinite
                machines.coefs.pop(index, None)
                scales = machines.record(pair, Solutions.of(solution), margin, formulation, definite)
                solved[index] = ids, np.where(dual > 0, *pairs.lines[index]), dual * scales[0]
            return solution.status

        solve_in_turns(solve, dict.fromkeys(range(len(pairs.sides)), 1.0), self._settings)
        listed = map(np.concatenate, zip(*solved.values(), strict=True))
        positions, labels, dual_coef, rows = self._collected("support_of_pairs", *listed, machines.unit_caps)
        order = np.lexsort((positions, labels))
        lengths = np.bincount(labels, minlength=count)
        model = machines.as_model(
            self._matrix, self._kernel, positions[order], lengths, rows[order], dual_coef[order].T
        )
        if Status.HULLS_MEET in machines.statuses:
            index = machines.statuses.index(Status.HULLS_MEET)
            witness = np.zeros(self._census.shape[0])
            witness[model.support] = np.abs(model.dual_coef_by_machine[[index]].sum(axis=0))
            raise outcomes.meeting_error(classes, machines, index, margin, witness, None)
        return machines, model

    def regressor(self, C: float, epsilon: float) -> tuple[Solution, Model]:
        """Return the solution of epsilon-SVR, and its model."""
        targets = self._census.typical_targets
        middle = middle_of(targets)
        reach = C * (self._census.mean_weight * self._matrix.typical_scale**2 or 1.0)
        if np.ptp(targets) > 2 * epsilon:
            solution, ids, dual = self._solved(
                TubePosing(C, epsilon, middle, unit_of(targets - middle, reach)), self._settings
            )
        else:  # a constant has an objective of zero, to which no gap could be relative
            middle = targets.min() + np.ptp(targets) / 2
            ids, dual = np.zeros(0, np.int64), np.zeros(0)
            solution = Solution(dual, np.zeros(1), 0.0, 0.0, 0, Status.OPTIMAL)
        positions, dual_coef, rows = self._collected("support_of_tube", ids, dual, C)
        order = np.argsort(positions)
        return solution, Model.solved_on(
            self._matrix,
            space=self._kernel,
            support=positions[order],
            vectors=rows[order],
            dual_coef=dual_coef[None, order],
            sharing=Sharing.of_one(len(order)),
            biases=middle + solution.biases,
            totals=np.zeros(1),
            coefs={} if solution.coef is None else {0: solution.coef},
        )

    def _solved(self, posing: Posing, settings: Settings) -> tuple[Solution, Ints, Floats]:
        """Return a machine's solution, and the ids and values of its variables that are not zero."""
        solver = MachineSolver(self._crew, self._transform, self._census.shape[1], posing, settings)
        return self._crew.retrying(solver.solve), *solver.backend.listed()

    def _collected(self, method: str, *arguments: Any) -> list[Any]:
        """Return all the holders' answers end to end. The last field of each holds rows."""
        *columns, rows = zip(*self._crew.retrying(lambda: self._crew.ask(method, *arguments)), strict=True)
        return [*map(np.concatenate, columns), stacked(rows)]
