"""Linear and landmark fits on a cluster: the driver solves for a sample, and Newton's method goes on over all rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import Floats
from hullgap.columns import Columns
from hullgap.dask.census import Census, class_places
from hullgap.dask.partitions import Part
from hullgap.dask.summed import Pose, SummedProblem
from hullgap.dask.tasks import Tasks, combined, task
from hullgap.estimators.far_targets import reached, solve_with_far_targets
from hullgap.estimators.landmark import LandmarkMachine
from hullgap.estimators.linear import LinearMachine, LinearRows
from hullgap.estimators.options import seed_of
from hullgap.estimators.span_posing import Posing, SpanRows, TubePosing, solve_each, values_of_a_fit
from hullgap.native.threads import OutOfTime, Team, single_threaded_blas
from hullgap.results import Status
from hullgap.solvers.primal.landmarks.choice import Landmarks, pool_size
from hullgap.solvers.primal.landmarks.pool import Pool
from hullgap.solvers.primal.linear.design import Design
from hullgap.solvers.primal.linear.directions import factored_direction, iterated_direction
from hullgap.solvers.primal.linear.newton import Newton
from hullgap.solvers.primal.linear.problem import LinearProblem, Point, Record
from hullgap.solvers.primal.linear.schedule import WARM_WIDTH, LinearSolution
from hullgap.solvers.settings import Settings

WIDEST_SENT = 2048  # weights of a linear machine whose Hessian is sent

_ROUGH_GAP = 1e-2
_SAMPLED_WIDTH = 1 / 4  # of the first smoothing, in units


def fit_linear(machine: LinearMachine, tasks: Tasks, census: Census, settings: Settings) -> None:
    """Solve each of the machine's problems, and have it keep their planes."""
    sample, preferences = _linear_rows(census.sample), machine._preferences()
    solutions = machine._solve(sample, preferences, _for_sample(census, settings))
    for index, start in enumerate([] if census.is_whole else solutions):
        pose = partial(_linear_problem, machine, index, machine.n_threads or 1)
        has_hessian = len(start.point.weights) <= WIDEST_SENT
        solutions[index] = _descend(tasks, census, pose, tasks.shared(pose), has_hessian, start, settings)
    machine._keep(sample, solutions, preferences, settings)


def choose_landmarks(
    machine: LandmarkMachine, tasks: Tasks, census: Census, settings: Settings, unit: float = 1.0
) -> Landmarks:
    """Return the landmarks that one process would choose, for scores of that size."""
    seed = seed_of(machine.random_state)
    size = pool_size(machine._most_landmarks)
    pools = [task(_pool, part, seed, size) for part in census.parts]
    pool = tasks.computed([combined(partial(Pool.joined, size=size), pools)])[0]
    goal = machine._goal(census.mean_weight, unit)
    return machine._landmarks_from(
        census.kernel_of(machine), pool, census.row_count, seed, goal, settings, machine._most_landmarks
    )


def span_solutions(
    posings: Sequence[Posing],
    landmarks: Landmarks,
    threads: int | None,
    tasks: Tasks,
    census: Census,
    settings: Settings,
) -> list[LinearSolution]:
    """Return the solution of each problem on the span. ``threads`` are those of a task."""
    class_weight = census.classes.class_weight
    device = census.device_for(settings.device, values_of_a_fit(census.row_count, landmarks))
    settings = replace(settings, device="cpu")  # the workers' GPUs say nothing of this machine's
    starts = solve_each(
        posings, landmarks, _span_rows(landmarks, class_weight, census.sample), _for_sample(census, settings)
    )
    if census.is_whole:
        return starts
    shared_landmarks = tasks.shared(landmarks)

    def descend(posing: Posing, may_round: bool, start: LinearSolution, width: float) -> LinearSolution:
        on_landmarks = partial(_span_pose, posing, may_round, class_weight, threads or 1, settings.memory)
        pose = task(partial(on_landmarks, device), shared_landmarks)
        return _descend(tasks, census, on_landmarks("cpu", landmarks), pose, True, start, settings, width)

    solutions = []
    for posing, start in zip(posings, starts, strict=True):
        solution = descend(posing, landmarks.suits_float32, start, _SAMPLED_WIDTH)
        if solution.status == Status.STALLED and landmarks.suits_float32:
            solution = descend(posing, False, solution, WARM_WIDTH)
        solutions.append(solution)
    return solutions


def tube_solution(
    posing: TubePosing, landmarks: Landmarks, threads: int | None, tasks: Tasks, census: Census, settings: Settings
) -> LinearSolution:
    """Return the solution of a regression on the span."""

    def solve(posing: TubePosing, settings: Settings) -> LinearSolution:
        return span_solutions([posing], landmarks, threads, tasks, census, settings)[0]

    def count_reached(posing: TubePosing, weights: Floats) -> int:
        pose = _span_pose(posing, False, census.classes.class_weight, threads or 1, settings.memory, "cpu", landmarks)
        count_in, shared_pose = partial(_reached_in, posing, weights), tasks.shared(pose)
        return int(tasks.computed([combined(sum, [task(count_in, shared_pose, part) for part in census.parts])])[0])

    return solve_with_far_targets(posing, census.typical_targets, solve, count_reached, settings)


def _for_sample(census: Census, settings: Settings) -> Settings:
    if census.is_whole:
        return settings
    return replace(settings, tol=max(settings.tol, _ROUGH_GAP), watch=None, max_steps=settings.max_steps // 2)


def _descend(
    tasks: Tasks,
    census: Census,
    pose: Pose,
    remote_pose: Any,
    has_hessian: bool,
    start: LinearSolution,
    settings: Settings,
    width: float = _SAMPLED_WIDTH,
) -> LinearSolution:
    """Solve for all the rows. If the time is up before a pass has judged any weights, the start's stand."""
    sample = pose(census.sample, lambda problem: problem)
    problem = SummedProblem(tasks, census.parts, remote_pose, sample, has_hessian, settings.deadline)
    weights = start.point.weights
    solution = start._replace(gap=1.0, status=Status.OUT_OF_TIME)
    with np.errstate(all="ignore"), single_threaded_blas(), suppress(OutOfTime):
        record = Record(problem, start.steps)
        newton = Newton(
            problem, factored_direction if has_hessian else iterated_direction, settings.tol, record, settings
        )
        with suppress(OutOfTime, np.linalg.LinAlgError):
            if settings.limit_reached(record.steps):
                record.offer(Point(weights, problem.shares_for(weights, width * problem.unit)))
            newton.descend(weights, None, width * problem.unit)
        solution = LinearSolution.of(record, settings).or_else(weights)
    return solution


# What the tasks run


def _linear_rows(part: Part) -> LinearRows:
    """Return the part with all its columns, since other parts may use any."""
    return LinearRows(part.X, part.y, part.weights, Columns(part.X.shape[1]))


def _linear_problem(
    machine: LinearMachine, index: int, threads: int, part: Part, work: Callable[[LinearProblem], Any]
) -> Any:
    return work(machine._problem(index, Design(part.X, machine._constant, Team(threads)), _linear_rows(part)))


def _pool(part: Part, seed: int, size: int) -> Pool:
    pool = Pool.drawn(part.X, np.arange(len(part.y)), class_places(part.y), seed, size)
    return pool._replace(positions=part.positions[pool.positions])


def _reached_in(posing: TubePosing, weights: Floats, pose: Pose, part: Part) -> int:
    def count(problem: Any) -> int:
        return reached(posing, problem.targets, problem.residuals(weights)) if problem.design.count else 0

    return int(pose(part, count))


def _span_rows(landmarks: Landmarks, class_weight: Floats, part: Part) -> SpanRows:
    weights = part.weights * class_weight[class_places(part.y)]
    return SpanRows.of(landmarks.span, part.X, np.arange(len(part.y)), part.y, weights)


def _span_pose(
    posing: Posing,
    may_round: bool,
    class_weight: Floats,
    threads: int,
    memory: float,
    device: str,
    landmarks: Landmarks,
) -> Pose:
    own = landmarks._replace(suits_float32=may_round)
    return _OnSpan(posing, own, class_weight, threads, memory, device)


@dataclass(frozen=True)
class _OnSpan:
    posing: Posing
    landmarks: Landmarks
    class_weight: Floats
    threads: int
    memory: float
    device: str

    def __call__(self, part: Part, work: Callable[[LinearProblem], Any]) -> Any:
        settings = Settings(team=Team(self.threads), memory=self.memory)
        rows = _span_rows(self.landmarks, self.class_weight, part)
        return rows.wherever(self.device, self.landmarks, lambda own: work(self.posing(self.landmarks, own, settings)))
