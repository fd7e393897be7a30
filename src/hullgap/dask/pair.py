"""Solving one pair of classes on a cluster: by blocks, or for the linear kernel along the interior path."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.backends.cpu.features import explicit_features
from hullgap.backends.cpu.gram import Gram, gram_of
from hullgap.backends.rows import Frame
from hullgap.dask.backend import ClusterBackend
from hullgap.dask.crew import Crew
from hullgap.dask.messages import Parcel
from hullgap.kernels import Linear
from hullgap.results import Status
from hullgap.solvers import interior
from hullgap.solvers.barrier import follow
from hullgap.solvers.blocks import Decomposition
from hullgap.solvers.dispatch import ENDED, FIRST_LOOK, SLOW, solve
from hullgap.solvers.optimality import PlaneFigures, assess
from hullgap.solvers.paths import FeaturePath, Shards
from hullgap.solvers.problem import Problem, Progress, Settings, Solution, two_class_batch

_WIDEST_PATH = 1000  # columns, beyond which the normal equations outweigh the rounds that they save
_MOST_GATHERINGS = 30


class PairSolver:
    """``cap`` is that of a row of weight 1. With ``masses`` it is a hull problem."""

    def __init__(
        self, crew: Crew, frame: Frame, width: int, sides: Ints, cap: float, masses: Floats | None, settings: Settings
    ) -> None:
        self._crew, self._frame, self._settings, self._posing = crew, frame, settings, (sides, cap, masses)
        self._width = width if isinstance(frame.kernel, Linear) and width <= _WIDEST_PATH else None
        nothing = np.zeros((1, 2), np.int64)
        self.problem = two_class_batch(nothing, nothing, nothing[0], np.zeros(0), masses)[0]
        self.backend = ClusterBackend(crew, frame, self.problem, settings)

    def solve(self) -> Solution:
        """Its weights are in ``backend``. Called again after a worker's death, it goes on from those."""
        sums = np.sum(self._crew.ask("pose", *self._posing), axis=0)
        self._size = int(sums[0].sum())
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
        backend, definite, has_ended = self.backend, self._frame.kernel.positive_semidefinite, False
        while True:
            backend.begin()
            blocks = Decomposition(backend, self.problem, self._settings, definite)
            patience = 2 * backend.steps + SLOW * self._size if definite else math.inf
            while not (ended := blocks.run(1.5 * blocks.work + FIRST_LOOK)) and backend.steps < patience:
                pass
            if ended and (ended.status in ENDED or not definite):
                return ended
            if ended and has_ended:  # the methods of one machine have found no witness that the hulls meet
                return replace(ended, status=Status.STALLED)
            has_ended, _ = bool(ended), blocks.state()
            solution = self._on_driver(backend.gathered())
            if solution.status == Status.HULLS_MEET or len(solution.weights) == self._size:
                return solution

    def _by_path(self, sums: Floats, width: int) -> Solution:
        crew, backend, settings = self._crew, self.backend, self._settings
        typical = max(facts.typical_scale for facts in crew.facts) ** 2

        def each(method: str, *arguments: Any) -> list[Any]:
            return [answer for answer in crew.ask("along_path", method, *arguments) if answer is not None]

        crew.ask("start_path", interior.path_start(self.problem, sums, typical))
        path = FeaturePath(Shards(each), self._size, width, self.problem.totals)
        for point in follow(path):
            if settings.watch:
                settings.watch(Progress(backend.steps, min(point.gap, 1.0)))
            is_over = interior.has_vanished(point, self.problem, typical) or settings.limit_reached(backend.steps)
            if is_over or point.last or point.gap < 1e-2 * interior.near_gap(settings):
                self._adopt(crew.ask("end_path"))
                break
            backend.steps += 1
        w = np.nan_to_num(path.plane + path.aim)[:width]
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
            gram, _ = self._local(parcel)
            summed = explicit_features(gram, np.arange(len(parcel.weights))).matrix.T @ solution.weights
            w = summed if solution.primal is None else solution.primal
            if solution.status == Status.HULLS_MEET:
                return solution
            backend.begin(w)
            assessment = assess(self.problem, backend.plane_snapshot(w), True, PlaneFigures.of(w, summed), is_last=True)
            assessment = assessment._replace(resolution=np.array([-1.0]))
            status = assessment.verdict(settings.tol) or settings.limit_reached(backend.steps)
            if status or solution.status != Status.OPTIMAL:
                break
        return assessment.solution(solution.weights, 0, status or Status.STALLED, w)

    def _on_driver(self, parcel: Parcel, w: Floats | None = None) -> Solution:
        """``w`` is a guess so good that its free rows are likely to be the right ones."""
        (gram, problem), settings = self._local(parcel), self._settings.after(self.backend.steps)
        solution = None
        if w is not None:
            solution = interior.basic_solution(
                explicit_features(gram, problem.variables.rows), problem, parcel.weights, w, settings
            )
        solution = solution or solve(gram, problem.as_batch(), settings, parcel.weights).get(0, slice(None))
        self.backend.adopt(parcel.variables.rows, solution.weights)
        self.backend.steps += solution.steps
        return replace(solution, factor=1.0)

    def _local(self, parcel: Parcel) -> tuple[Gram, Problem]:
        variables = parcel.variables._replace(rows=np.arange(len(parcel.weights)))
        return gram_of(self._frame.kernel, parcel.X, self._frame), replace(self.problem, variables=variables)

    def _adopt(self, listed: list[tuple[Ints, Floats]]) -> None:
        self.backend.adopt(*map(np.concatenate, zip(*listed, strict=True)))
