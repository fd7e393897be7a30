"""Linear and landmark fits on a cluster: Newton's method goes on over all the rows from a start on the driver."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import Floats
from hullgap.dask.data_stats import DataStats
from hullgap.dask.partitions import Part
from hullgap.dask.summed import Pose, SummedProblem
from hullgap.dask.tasks import Tasks, combined, task
from hullgap.native.threads import OutOfTime, single_threaded_blas
from hullgap.results import Status
from hullgap.solvers.primal.linear.directions import factored_direction, iterated_direction
from hullgap.solvers.primal.linear.newton import Newton
from hullgap.solvers.primal.linear.problem import BestSoFar, PrimalDual
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings

SAMPLED_WIDTH = 1 / 4  # of the first smoothing, in units, after a start from the sample
_ROUGH_GAP = 1e-2


def for_sample(stats: DataStats, settings: Settings) -> Settings:
    """Return the settings of the driver's solve, which is rough unless its sample is all the rows."""
    if stats.is_whole:
        return settings
    return replace(settings, tol=max(settings.tol, _ROUGH_GAP), watch=None, max_steps=settings.max_steps // 2)


def descend(
    tasks: Tasks,
    stats: DataStats,
    pose: Pose,
    remote_pose: Any,
    has_hessian: bool,
    start: LinearSolution,
    settings: Settings,
    width: float,
) -> LinearSolution:
    """Solve for all the rows. If the time is up before the first pass ends, return the start's weights."""
    sample = pose(stats.sample, lambda problem: problem)
    problem = SummedProblem(tasks, stats.parts, remote_pose, sample, has_hessian, settings.deadline)
    weights = start.point.weights
    solution = start._replace(gap=1.0, status=Status.OUT_OF_TIME)
    with np.errstate(all="ignore"), single_threaded_blas(), suppress(OutOfTime):
        best = BestSoFar(problem, start.steps)
        newton = Newton(
            problem, factored_direction if has_hessian else iterated_direction, settings.tol, best, settings
        )
        with suppress(OutOfTime, np.linalg.LinAlgError):
            if settings.limit_reached(best.steps):
                best.offer(PrimalDual(weights, problem.duals_for(weights, width * problem.unit)))
            newton.descend(weights, None, width * problem.unit)
        solution = LinearSolution.of(best, settings).or_else(weights)
    return solution


def count_rows(tasks: Tasks, stats: DataStats, pose: Pose, weights: Floats, test: Any) -> int:
    """Return how many of all the rows pass ``test(targets, residuals)`` under those weights."""
    count_in, shared_pose = partial(_count_in, test, weights), tasks.shared(pose)
    return int(tasks.computed([combined(sum, [task(count_in, shared_pose, part) for part in stats.parts])])[0])


def _count_in(test: Any, weights: Floats, pose: Pose, part: Part) -> int:
    def count(problem: Any) -> int:
        return int(np.count_nonzero(test(problem.targets, problem.residuals(weights)))) if problem.design.count else 0

    return int(pose(part, count))
