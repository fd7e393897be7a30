"""Solving one machine on a cluster: by blocks, or for the linear kernel along the interior path."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.dask.actor_pool import ActorPool
from hullgap.dask.backend import ClusterBackend
from hullgap.dask.messages import VariablesMessage
from hullgap.kernels import Linear
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.formula import cpu_matrix
from hullgap.matrices.transform import RowTransform
from hullgap.native.variables import Variables
from hullgap.results import Status
from hullgap.solvers.dual.blocks.driver import Decomposition
from hullgap.solvers.dual.dispatch import solve
from hullgap.solvers.dual.interior.in_features import basic_solution, with_meeting
from hullgap.solvers.dual.interior.mehrotra import follow
from hullgap.solvers.dual.interior.paths import FeaturePath, Shards
from hullgap.solvers.dual.interior.proposals import crossover_gap, has_vanished, report
from hullgap.solvers.dual.interior.starts import BoxSums, even_start
from hullgap.solvers.dual.meeting import shows_a_shared_point
from hullgap.solvers.dual.optimality import PlaneFigures, assess
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.schedule import CHECK_GROWTH, FINAL_STATUSES, FIRST_CHECK_WORK, SLOW_STEPS_PER_VARIABLE
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Method, Settings
from hullgap.training.tasks.base import DualPosing

_MAX_DRIVER_SOLVES = 30
_LATER_CROSSOVER = 1e-2  # factor on the usual crossover gap, since a cluster gets only one attempt


class MachineSolver:
    """Runs the methods on one SVM problem. ``start`` has some rows' positions and their earlier coefficients."""

    def __init__(
        self,
        actors: ActorPool,
        transform: RowTransform,
        width: int,
        posing: DualPosing,
        settings: Settings,
        start: tuple[Ints, Floats] | None,
    ) -> None:
        self._actors, self._transform, self._settings = actors, transform, settings
        self._width = width
        self._posing, self._start = posing, start
        self.problem = posing.dual(np.zeros(0), np.zeros(0))
        self.backend = ClusterBackend(actors, transform, self.problem, settings)

    def solve(self) -> Solution:
        """Solve, and leave the variables in ``backend``. Called again after a worker's death, go on from those."""
        sums = BoxSums(*np.sum(self._actors.ask("pose", self._posing), axis=0))
        self._size = int(sums.sizes.sum())
        if self._method() == Method.INTERIOR_IN_FEATURES:
            solution = self._by_path(sums)
        else:
            if not self.backend.dual and self._start is not None:
                self._adopt_start(*self._start)
            if not self.backend.dual:
                self._adopt(self._actors.ask("proportional_start", sums))
            solution = self._by_blocks()
        ids, dual = self.backend.listed()
        self.backend.adopt(ids, solution.factor * dual)
        return replace(solution, steps=self.backend.steps)

    def _adopt_start(self, positions: Ints, dual_coef: Floats) -> None:
        """Make those coefficients feasible among themselves, unless their caps cannot carry the totals."""
        parts, values = zip(*self._actors.ask("variables_at", positions, dual_coef), strict=True)
        variables, dual = Variables(*map(np.concatenate, zip(*parts, strict=True))), np.concatenate(values)
        problem = replace(self.problem, variables=variables._replace(rows=np.arange(len(dual))))
        if not len(dual) or (BoxSums.of(problem).widths < np.abs(problem.totals)).any():
            return
        if problem.scale_free:  # a model has its margins at +-1, and the problem of two hulls has its own scale
            dual = dual * (np.abs(problem.totals).sum() / np.abs(dual).sum())
        self.backend.adopt(variables.rows, problem.feasible(dual))

    def _method(self) -> Method:
        """Return one of the two methods that can leave the rows where they are."""
        if not isinstance(self._transform.kernel, Linear) or not self._settings.allows(Method.INTERIOR_IN_FEATURES):
            return Method.BLOCKS
        return Method.INTERIOR_IN_FEATURES if self._width <= costs.WIDEST_CLUSTER_FEATURES else Method.BLOCKS

    def _by_blocks(self) -> Solution:
        """Run blocks. If they go badly, solve for the support vectors and the rows near them on the driver."""
        backend = self.backend
        definite = self._transform.kernel.positive_semidefinite
        has_ended_before = False
        while True:
            backend.begin()
            blocks = Decomposition(backend, self.problem, self._settings, definite)
            max_steps = 2 * backend.steps + SLOW_STEPS_PER_VARIABLE * self._size if definite else math.inf
            ended = _run(blocks, max_steps)
            if ended and ended.status in FINAL_STATUSES:
                return ended
            if ended and not definite:  # no other method takes such a kernel
                return ended if self._has_witness(ended) else replace(ended, status=Status.STALLED)
            if ended and has_ended_before:  # the driver's solve found no witness that the hulls meet
                return replace(ended, status=Status.STALLED)
            has_ended_before = ended is not None

            blocks.state()  # brings the gradient of every row up to date, for the gathering
            solution = self._on_driver(backend.gathered())
            if solution.status == Status.HULLS_MEET or len(solution.dual) == self._size:
                return solution

    def _has_witness(self, solution: Solution) -> bool:
        """Return whether the solution says that the hulls meet, and the support vectors show it."""
        if solution.status != Status.HULLS_MEET:
            return False
        message = self.backend.gathered()
        return shows_a_shared_point(*self._local(message), message.dual)

    def _by_path(self, sums: BoxSums) -> Solution:
        actors, backend, settings = self._actors, self.backend, self._settings
        typical = max(facts.typical_scale for facts in actors.facts) ** 2

        def each(method: str, *arguments: Any) -> list[Any]:
            return [answer for answer in actors.ask("along_path", method, *arguments) if answer is not None]

        actors.ask("start_path", even_start(self.problem, sums, typical))
        path = FeaturePath(Shards(each), self._size, self._width, self.problem.totals)
        for point in follow(path):
            report(settings, backend.steps, point)
            is_over = has_vanished(point, self.problem, typical) or settings.limit_reached(backend.steps)
            if is_over or point.is_last or point.gap < _LATER_CROSSOVER * crossover_gap(settings):
                self._adopt(actors.ask("end_path"))
                break
            backend.steps += 1
        w = np.nan_to_num(path.predicted_coef)
        if not backend.dual:  # rounding ended the path, or a limit ended it at its start
            self._adopt(actors.ask("proportional_start", sums))
        backend.begin(w)
        return self._finished(w)

    def _finished(self, w: Floats) -> Solution:
        """Solve exactly for the rows near the margin, and take in any others that turn out to violate it."""
        backend, settings = self.backend, self._settings
        for attempt in range(_MAX_DRIVER_SOLVES):
            message = backend.gathered()
            solution = self._on_driver(message, None if attempt else w)
            matrix, _ = self._local(message)
            summed = matrix.features(np.arange(len(message.dual))).coordinates.T @ solution.dual
            w = summed if solution.coef is None else solution.coef
            if solution.status == Status.HULLS_MEET:
                return solution
            backend.begin(w)
            assessed = partial(assess, self.problem, backend.plane_snapshot(w), True, PlaneFigures.of(w, summed))
            assessment = with_meeting(assessed(), False)
            status = assessment.verdict(settings.tol) or settings.limit_reached(backend.steps)
            if status or solution.status != Status.OPTIMAL:
                break
        # Only an unfinished model may be scaled towards w = 0. If that is the optimum, rounding alone would do it.
        if status != Status.OPTIMAL:
            assessment = assessed(is_last=True)
        return assessment.solution(solution.dual, 0, status or Status.STALLED, w)

    def _on_driver(self, message: VariablesMessage, w: Floats | None = None) -> Solution:
        """Solve for the message's variables alone. ``w`` is a guess whose free rows are likely the right ones."""
        matrix, problem = self._local(message)
        settings = self._settings.after(self.backend.steps)
        solution = None
        if w is not None:
            solution = basic_solution(matrix.features(problem.variables.rows), problem, message.dual, w, settings)
        solution = solution or solve(matrix, problem.as_batch(), settings, message.dual).get(0, slice(None))
        self.backend.adopt(message.variables.rows, solution.dual)
        self.backend.steps += solution.steps
        return replace(solution, factor=1.0)

    def _local(self, message: VariablesMessage) -> tuple[KernelMatrix, Problem]:
        variables = message.variables._replace(rows=np.arange(len(message.dual)))
        return cpu_matrix(self._transform.kernel, message.X, self._transform), replace(
            self.problem, variables=variables
        )

    def _adopt(self, listed: list[tuple[Ints, Floats]]) -> None:
        self.backend.adopt(*map(np.concatenate, zip(*listed, strict=True)))


def _run(blocks: Decomposition, max_steps: float) -> Solution | None:
    """Run blocks to their end; or return None at the first check that finds them past ``max_steps``."""
    while True:
        ended = blocks.run(CHECK_GROWTH * blocks.work + FIRST_CHECK_WORK)
        if ended or blocks.steps >= max_steps:
            return ended
