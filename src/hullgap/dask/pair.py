"""Solving one pair of classes on a cluster: by blocks, or for the linear kernel along the interior path."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.dask.backend import ClusterBackend
from hullgap.dask.crew import Crew
from hullgap.dask.messages import Parcel
from hullgap.kernels import Linear
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.formula import cpu_matrix
from hullgap.matrices.transform import RowTransform
from hullgap.results import Status
from hullgap.solvers.blocks.driver import Decomposition
from hullgap.solvers.dispatch import solve
from hullgap.solvers.formulations import Formulation, Sides
from hullgap.solvers.interior.in_features import basic_solution, with_meeting
from hullgap.solvers.interior.mehrotra import follow
from hullgap.solvers.interior.paths import FeaturePath, Shards
from hullgap.solvers.interior.proposals import crossover_gap, has_vanished, report
from hullgap.solvers.interior.starts import BoxSums, even_start
from hullgap.solvers.optimality import PlaneFigures, assess
from hullgap.solvers.problem import Problem
from hullgap.solvers.schedule import FINAL, FIRST_LOOK, LOOK_GROWTH, SLOW
from hullgap.solvers.settings import Settings
from hullgap.solvers.solution import Solution

_WIDEST_PATH = 1000  # columns, beyond which the normal equations outweigh the rounds that they save
_MOST_GATHERINGS = 30
_LATER_CROSSOVER = 1e-2  # of one machine's gap, since a cluster leaves the path only once


class PairSolver:
    """``cap`` is that of a row of weight 1."""

    def __init__(
        self,
        crew: Crew,
        transform: RowTransform,
        width: int,
        sides: Ints,
        cap: float,
        formulation: Formulation,
        settings: Settings,
    ) -> None:
        self._crew, self._transform, self._settings, self._posing = crew, transform, settings, (sides, cap, formulation)
        self._width = width if isinstance(transform.kernel, Linear) and width <= _WIDEST_PATH else None
        self.problem = formulation.pose(Sides.of_one(np.zeros(2, np.int64)), np.zeros(0))[0]
        self.backend = ClusterBackend(crew, transform, self.problem, settings)

    def solve(self) -> Solution:
        """Its weights are in ``backend``. Called again after a worker's death, it goes on from those."""
        sums = BoxSums(*np.sum(self._crew.ask("pose", *self._posing), axis=0))
        self._size = int(sums.sizes.sum())
        if self._width is not None:
            solution = self._by_path(sums, self._width)
        else:
            if not self.backend.weights:
                self._adopt(self._crew.ask("fair_start", sums))
            solution = self._by_blocks()
        ids, weights = self.backend.listed()
        self.backend.adopt(ids, solution.factor * weights)
        return replace(solution, steps=self.backend.steps)

    def _by_blocks(self) -> Solution:
        """If they go badly, the support vectors and their neighbours get the methods of one machine."""
        backend, definite, has_ended = self.backend, self._transform.kernel.positive_semidefinite, False
        while True:
            backend.begin()
            blocks = Decomposition(backend, self.problem, self._settings, definite)
            patience = 2 * backend.steps + SLOW * self._size if definite else math.inf
            while not (ended := blocks.run(LOOK_GROWTH * blocks.work + FIRST_LOOK)) and backend.steps < patience:
                pass
            if ended and (ended.status in FINAL or not definite):
                return ended
            if ended and has_ended:  # the methods of one machine have found no witness that the hulls meet
                return replace(ended, status=Status.STALLED)
            has_ended, _ = bool(ended), blocks.state()
            solution = self._on_driver(backend.gathered())
            if solution.status == Status.HULLS_MEET or len(solution.dual) == self._size:
                return solution

    def _by_path(self, sums: BoxSums, width: int) -> Solution:
        crew, backend, settings = self._crew, self.backend, self._settings
        typical = max(facts.typical_scale for facts in crew.facts) ** 2

        def each(method: str, *arguments: Any) -> list[Any]:
            return [answer for answer in crew.ask("along_path", method, *arguments) if answer is not None]

        crew.ask("start_path", even_start(self.problem, sums, typical))
        path = FeaturePath(Shards(each), self._size, width, self.problem.totals)
        for point in follow(path):
            report(settings, backend.steps, point)
            is_over = has_vanished(point, self.problem, typical) or settings.limit_reached(backend.steps)
            if is_over or point.is_last or point.gap < _LATER_CROSSOVER * crossover_gap(settings):
                self._adopt(crew.ask("end_path"))
                break
            backend.steps += 1
        w = np.nan_to_num(path.predicted_coef)
        if not backend.weights:  # rounding ended the path, or a limit ended it at its start
            self._adopt(crew.ask("fair_start", sums))
        backend.begin(w)
        return self._finished(w)

    def _finished(self, w: Floats) -> Solution:
        """Solve exactly for the rows near the margin, and take in any others that turn out to violate it."""
        backend, settings = self.backend, self._settings
        for attempt in range(_MOST_GATHERINGS):
            parcel = backend.gathered()
            solution = self._on_driver(parcel, None if attempt else w)
            matrix, _ = self._local(parcel)
            summed = matrix.features(np.arange(len(parcel.weights))).coordinates.T @ solution.dual
            w = summed if solution.coef is None else solution.coef
            if solution.status == Status.HULLS_MEET:
                return solution
            backend.begin(w)
            assessment = assess(self.problem, backend.plane_snapshot(w), True, PlaneFigures.of(w, summed), is_last=True)
            assessment = with_meeting(assessment, False)
            status = assessment.verdict(settings.tol) or settings.limit_reached(backend.steps)
            if status or solution.status != Status.OPTIMAL:
                break
        return assessment.solution(solution.dual, 0, status or Status.STALLED, w)

    def _on_driver(self, parcel: Parcel, w: Floats | None = None) -> Solution:
        """``w`` is a guess so good that its free rows are likely to be the right ones."""
        (matrix, problem), settings = self._local(parcel), self._settings.after(self.backend.steps)
        solution = None
        if w is not None:
            solution = basic_solution(matrix.features(problem.variables.rows), problem, parcel.weights, w, settings)
        solution = solution or solve(matrix, problem.as_batch(), settings, parcel.weights).get(0, slice(None))
        self.backend.adopt(parcel.variables.rows, solution.dual)
        self.backend.steps += solution.steps
        return replace(solution, factor=1.0)

    def _local(self, parcel: Parcel) -> tuple[KernelMatrix, Problem]:
        variables = parcel.variables._replace(rows=np.arange(len(parcel.weights)))
        return cpu_matrix(self._transform.kernel, parcel.X, self._transform), replace(self.problem, variables=variables)

    def _adopt(self, listed: list[tuple[Ints, Floats]]) -> None:
        self.backend.adopt(*map(np.concatenate, zip(*listed, strict=True)))
