"""A fit on landmarks on a cluster. They are the ones that a single process would choose."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.caching import cached_property
from hullgap.dask import primal
from hullgap.dask.data_stats import DataStats, class_places
from hullgap.dask.held_sample import HeldSample
from hullgap.dask.inputs import ClusterInputs
from hullgap.dask.partitions import Part
from hullgap.dask.tasks import combined, task
from hullgap.kernels import Kernel
from hullgap.native.threads import Team
from hullgap.results import Status
from hullgap.solvers.primal.landmarks.choice import Landmarks
from hullgap.solvers.primal.landmarks.pool import Pool
from hullgap.solvers.primal.linear.problem import LinearProblem
from hullgap.solvers.primal.linear.schedule import WARM_WIDTH, LinearSolution
from hullgap.solvers.settings import Settings
from hullgap.training.landmarks import LandmarkRows, LandmarkTrainer
from hullgap.training.solved import HeldRows
from hullgap.training.span_rows import SpanRows, SpanSolver, values_of_a_fit
from hullgap.training.tasks.base import LossPosing


@dataclass(frozen=True)
class ClusterLandmarkTrainer(LandmarkTrainer):
    def prepare(self, task: Any, inputs: Any, settings: Settings) -> LandmarkRows:
        stats = inputs.stats_for(task)
        return _ClusterRows(inputs, stats, stats.kernel_of(self.kernel))


class _ClusterRows(LandmarkRows):
    inputs: ClusterInputs

    def __init__(self, inputs: ClusterInputs, stats: DataStats, kernel: Kernel) -> None:
        super().__init__(inputs, stats.as_rows(), kernel)
        self._stats = stats

    @property
    def may_be_exact(self) -> bool:
        return False

    @cached_property
    def held_sample(self) -> HeldSample:
        return self.inputs.held_sample(self._stats, self.kernel)

    def held_rows(self) -> HeldRows:
        return self.held_sample.held

    def _pool(self, seed: int, size: int) -> Pool:
        pools = [task(_pool_of, part, seed, size) for part in self._stats.parts]
        pool: Pool = self.inputs.tasks.computed([combined(partial(Pool.joined, size=size), pools)])[0]
        return pool

    def _new_solver(self, landmarks: Landmarks) -> "_Solver":
        return _Solver(landmarks, self, self._stats)


class _Solver(NamedTuple):
    """A `SpanSolver` for the rows that ``stats`` describes: all the prepared ones, or those of a fold."""

    landmarks: Landmarks
    prepared: _ClusterRows
    stats: DataStats

    def solve_each(self, posings: Sequence[LossPosing], settings: Settings) -> list[LinearSolution]:
        landmarks, stats, tasks = self.landmarks, self.stats, self.prepared.inputs.tasks
        device = stats.device_for(settings.device, values_of_a_fit(stats.row_count, landmarks))
        settings = replace(settings, device="cpu")  # the driver may have no GPU, even if the workers do
        sample = _span_rows(landmarks, stats.classes.factors, stats.sample)
        starts = SpanSolver(landmarks, sample).solve_each(posings, primal.for_sample(stats, settings))
        if stats.is_whole:
            return starts
        shared_landmarks = tasks.shared(landmarks)

        def descend(posing: LossPosing, may_round: bool, start: LinearSolution, width: float) -> LinearSolution:
            pose_on = self._posing_on_parts(posing, may_round, settings)
            remote_pose = task(partial(pose_on, device), shared_landmarks)
            return primal.descend(tasks, stats, pose_on("cpu", landmarks), remote_pose, True, start, settings, width)

        solutions = []
        for posing, start in zip(posings, starts, strict=True):
            solution = descend(posing, landmarks.suits_float32, start, primal.SAMPLED_WIDTH)
            if solution.status == Status.STALLED and landmarks.suits_float32:
                solution = descend(posing, False, solution, WARM_WIDTH)
            solutions.append(solution)
        return solutions

    def count_rows(self, posing: LossPosing, weights: Floats, test: Any, settings: Settings) -> int:
        pose = self._posing_on_parts(posing, False, settings)("cpu", self.landmarks)
        return primal.count_rows(self.prepared.inputs.tasks, self.stats, pose, weights, test)

    def held_on_span(self) -> SpanRows:
        return SpanRows.of_merged(self.landmarks.span, self.prepared.held_rows().rows)

    @contextmanager
    def reweighted(self, shares: Floats) -> Iterator["_Solver"]:
        inputs = self.prepared.inputs
        with inputs.tasks.scope():
            yield self._replace(stats=inputs.fold_stats(self.stats, self.prepared.held_sample, shares))

    def _posing_on_parts(self, posing: LossPosing, may_round: bool, settings: Settings) -> Callable[..., "_OnSpan"]:
        """Return the function that takes a device and the landmarks, which are sent apart since they are large."""
        threads = self.prepared.inputs.threads or 1
        return partial(_OnSpan, posing, may_round, self.stats.classes.factors, threads, settings.memory)


# What the tasks run


def _pool_of(part: Part, seed: int, size: int) -> Pool:
    pool = Pool.drawn(part.X, np.arange(len(part.y)), class_places(part.y), seed, size)
    return pool._replace(positions=part.positions[pool.positions])


def _span_rows(landmarks: Landmarks, class_weight: Floats, part: Part) -> SpanRows:
    weights = part.weights * class_weight[class_places(part.y)]
    return SpanRows.of(landmarks.span, part.X, np.arange(len(part.y)), part.y, weights)


@dataclass(frozen=True)
class _OnSpan:
    """Poses one machine on a part, and does some work on that problem."""

    posing: LossPosing
    may_round: bool
    class_weight: Floats
    threads: int
    memory: float
    device: str
    landmarks: Landmarks

    def __call__(self, part: Part, work: Callable[[LinearProblem], Any]) -> Any:
        settings = Settings(team=Team(self.threads), memory=self.memory)
        landmarks = self.landmarks._replace(suits_float32=self.may_round)
        rows = _span_rows(landmarks, self.class_weight, part)
        return rows.wherever(self.device, landmarks, lambda own: work(own.problem(self.posing, landmarks, settings)))
