"""`solve`: SMO on the small problems of a batch all at once, then each of the others by its own schedule."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hullgap.arrays import Floats, Matrix
from hullgap.errors import GpuFull
from hullgap.kernels import Kernel
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.devices import LARGE, is_worth_a_gpu, matrix_on
from hullgap.matrices.formula import FormulaMatrix
from hullgap.matrices.transform import RowTransform
from hullgap.native.threads import cluster_is_active, on_cluster, single_threaded_blas
from hullgap.solvers.problem import Batch, Problem
from hullgap.solvers.schedule import likely_seconds, solve_one
from hullgap.solvers.settings import Settings
from hullgap.solvers.solution import Solution, Solutions
from hullgap.solvers.whole import solve_small

_STREAMS = 8  # problems side by side on a GPU, where the SMO of each keeps only one multiprocessor busy
_PROBLEMS_PER_THREAD = 2  # from which it pays to give each thread whole problems
_MOST_MEMORY_SHARES = 4


def solve(matrix: KernelMatrix, batch: Batch, settings: Settings, start: Floats | None = None) -> Solutions:
    """Solve every problem of the batch, from the variables ``start`` if there are any."""
    if np.count_nonzero(batch.totals.sum(axis=1)):
        shifts = matrix.shifts()
        batch = batch.shifted(0.0 if shifts is None else shifts[batch.variables.rows], matrix.constant_shift)
    solutions = Solutions.unsolved(batch, batch.feasible(start))
    spent = solve_small(matrix, batch, settings, solutions)
    left = [index for index, status in enumerate(solutions.statuses) if status is None]
    if left and settings.forewarn and start is None:
        settings.forewarn(likely_seconds(matrix, batch, settings))
    if len(left) > 1 and matrix.has_formula and cluster_is_active():
        _solve_on_cluster(matrix, batch, left, settings, solutions)  # type: ignore[arg-type]
    elif left:
        _solve_here(matrix, batch, left, settings, solutions, spent, is_cold=start is None)
    return solutions


def solve_problem(matrix: KernelMatrix, problem: Problem, settings: Settings, start: Floats | None = None) -> Solution:
    """Do as `solve`, for one problem."""
    return solve(matrix, problem.as_batch(), settings, start).get(0, slice(None))


def _solve_here(
    matrix: KernelMatrix,
    batch: Batch,
    left: list[int],
    settings: Settings,
    out: Solutions,
    spent: Floats,
    is_cold: bool,
) -> None:
    """Solve the problems that are left: in turn with all the threads, or side by side if there are many."""
    team, own_settings = settings.team.part(), settings
    if matrix.is_on_gpu:
        team = settings.team.part(_STREAMS)
    elif len(left) >= _PROBLEMS_PER_THREAD * settings.team.size and matrix.smo() is not None:
        team = settings.team
        own_settings = replace(settings, team=team.part(), memory=settings.memory / min(team.size, _MOST_MEMORY_SHARES))

    def finish(index: int) -> None:
        span, steps = batch.span(index), int(out.steps[index])
        start, is_fresh = out.dual[span], is_cold and not steps
        solved = partial(solve_one, matrix, batch[index], own_settings.after(steps), start, spent[index], is_fresh)
        out.put(index, span, _on_any_device(matrix, solved))

    sizes = batch.sizes
    with single_threaded_blas():
        team.run(finish, sorted(left, key=lambda index: -sizes[index]))


def _on_any_device(matrix: KernelMatrix, solved: Callable[[], Solution]) -> Solution:
    try:
        return solved()
    except GpuFull as error:
        matrix.leave_gpu(error)
    return solved()


def _solve_on_cluster(matrix: FormulaMatrix, batch: Batch, left: list[int], settings: Settings, out: Solutions) -> None:
    """Solve the problems that are left as tasks of joblib's Dask back end."""
    if settings.device == "auto":
        settings = replace(settings, device=LARGE if is_worth_a_gpu(matrix.X, len(matrix.diagonal) ** 2) else "cpu")
    tasks = []
    for index in left:
        problem = batch[index]
        own_settings = replace(settings.after(int(out.steps[index])), watch=None, forewarn=None)
        source = matrix.kernel, matrix.X[problem.variables.rows], matrix.transform, matrix.feature_offer is not None
        tasks.append((source, problem, own_settings, settings.seconds_left()))
    for index, solution in zip(left, on_cluster(_solve_apart, tasks), strict=True):
        out.put(index, batch.span(index), solution)


def _solve_apart(
    source: tuple[Kernel, Matrix, RowTransform, bool], problem: Problem, settings: Settings, seconds: float
) -> Solution:
    """Solve a problem on its own rows. Machines do not share a clock, so the time left comes along."""
    problem = replace(problem, variables=problem.variables._replace(rows=np.arange(problem.size)))
    settings = replace(settings, deadline=math.inf).within(seconds)
    with single_threaded_blas():
        matrix = matrix_on(settings.device, *source)
        return _on_any_device(matrix, partial(solve_one, matrix, problem, settings, problem.feasible()))
