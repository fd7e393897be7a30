"""A linear fit on a cluster."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.columns import Columns
from hullgap.dask import primal
from hullgap.dask.data_stats import SampledRows
from hullgap.dask.inputs import ClusterInputs
from hullgap.dask.partitions import Part
from hullgap.dask.summed import Pose
from hullgap.native.threads import Team
from hullgap.results import Status
from hullgap.solvers.primal.linear.design import DesignMatrix
from hullgap.solvers.primal.linear.moved_targets import first_reach
from hullgap.solvers.primal.linear.problem import LinearProblem, PrimalDual
from hullgap.solvers.primal.linear.schedule import WARM_WIDTH, LinearSolution, Preferences
from hullgap.solvers.settings import Settings
from hullgap.training.linear import LinearTrainer, StartOf
from hullgap.training.linear_rows import LinearRows
from hullgap.training.rows import Rows
from hullgap.training.tasks.base import LossPosing, Task
from hullgap.training.tasks.far_targets import TubeLoss, solve_with_far_targets

MAX_HESSIAN_ORDER = 2048  # with more weights, the Hessian is too large to send, and conjugate gradients are used


class _Prepared(NamedTuple):
    inputs: ClusterInputs
    rows: SampledRows
    lone_class: None = None

    @property
    def given(self) -> Rows:
        return self.rows.given

    @property
    def linear_rows(self) -> LinearRows:
        return _linear_rows(self.given.class_weight, self.rows.stats.sample)


@dataclass(frozen=True)
class ClusterLinearTrainer(LinearTrainer):
    def prepare(self, task: Task, inputs: Any, settings: Settings) -> Any:
        return _Prepared(inputs, inputs.stats_for(task).as_rows())

    def _solve_all(
        self, task: Task, prepared: _Prepared, preferences: Preferences, settings: Settings, start_of: StartOf | None
    ) -> list[LinearSolution]:
        stats, sample = prepared.rows.stats, prepared.linear_rows
        if stats.is_whole:
            return self.solve_rows(task, sample, preferences, settings, start_of)
        posings = task.linear_machines(sample.y, sample.class_weight, self.is_joint)
        starts, width = _warm_starts(self, posings, sample, start_of), WARM_WIDTH
        if starts is None:
            starts = self.solve_rows(task, sample, preferences, primal.for_sample(stats, settings), None)
            width = primal.SAMPLED_WIDTH
        solutions = []
        for posing, start in zip(posings, starts, strict=True):
            solver = _Solver(self, prepared, start, width)
            if isinstance(posing, TubeLoss) and not self.is_squared:
                targets = prepared.rows.typical_targets
                reach = first_reach(targets, posing.unit, posing.epsilon)
                solution = solve_with_far_targets(posing, targets, solver, settings, reach)
            else:
                [solution] = solver.solve_each([posing], settings)
            solutions.append(solution._replace(point=PrimalDual(solution.point.weights, np.zeros(0))))
        return solutions


def _warm_starts(
    trainer: LinearTrainer, posings: Sequence[LossPosing], sample: LinearRows, start_of: StartOf | None
) -> list[LinearSolution] | None:
    """Return the previous fit's planes as starts with an unknown gap, or None if they do not suit these problems."""
    if start_of is None:
        return None
    design = DesignMatrix(sample.X, trainer.constant, Team(1))
    points = [start_of(index, trainer.problem(posing, design, sample)) for index, posing in enumerate(posings)]
    starts = [LinearSolution(point, math.inf, 1.0, 0, Status.STALLED) for point in points if point is not None]
    return starts if len(starts) == len(points) else None


class _Solver(NamedTuple):
    """Solves machines on all the rows from one start, with a first smoothing of that ``width``."""

    trainer: LinearTrainer
    prepared: _Prepared
    start: LinearSolution
    width: float

    def solve_each(self, posings: Sequence[LossPosing], settings: Settings) -> list[LinearSolution]:
        tasks, stats = self.prepared.inputs.tasks, self.prepared.rows.stats
        has_hessian = len(self.start.point.weights) <= MAX_HESSIAN_ORDER
        return [
            primal.descend(tasks, stats, pose, tasks.shared(pose), has_hessian, self.start, settings, self.width)
            for pose in map(self._pose, posings)
        ]

    def count_rows(self, posing: LossPosing, weights: Floats, test: Any, settings: Settings) -> int:
        tasks, stats = self.prepared.inputs.tasks, self.prepared.rows.stats
        return primal.count_rows(tasks, stats, self._pose(posing), weights, test)

    def _pose(self, posing: LossPosing) -> Pose:
        threads = self.prepared.inputs.threads or 1
        return partial(_on_part, self.trainer, posing, self.prepared.given.class_weight, threads)


def _linear_rows(class_weight: Floats, part: Part) -> LinearRows:
    """Return the part with all its columns, since other parts may use any."""
    return LinearRows(part.X, part.y, part.weights, class_weight, Columns(part.X.shape[1]))


def _on_part(
    trainer: LinearTrainer,
    posing: LossPosing,
    class_weight: Floats,
    threads: int,
    part: Part,
    work: Callable[[LinearProblem], Any],
) -> Any:
    design = DesignMatrix(part.X, trainer.constant, Team(threads))
    return work(trainer.problem(posing, design, _linear_rows(class_weight, part)))
