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
from hullgap.results import Status
from hullgap.solvers.dual.pace import start_from_centroids
from hullgap.solvers.dual.problem import Batch, Problem
from hullgap.solvers.dual.schedule import likely_seconds, solve_one
from hullgap.solvers.dual.solution import Solution, Solutions
from hullgap.solvers.dual.whole import solve_small
from hullgap.solvers.settings import Settings
from hullgap.solvers.sharing import problems_at_once, side_by_side, solve_in_turns

_STREAMS = 8  # problems side by side on a GPU, where the SMO of each keeps only one multiprocessor busy


def solve(matrix: KernelMatrix, batch: Batch, settings: Settings, start: Floats | None = None) -> Solutions:
    """Solve every problem of the batch, from the variables ``start`` if there are any."""
    if np.count_nonzero(batch.totals.sum(axis=1)):
        shifts = matrix.shifts()
        batch = batch.shifted(0.0 if shifts is None else shifts[batch.variables.rows], matrix.constant_shift)
    solutions = Solutions.unsolved(batch, batch.feasible(start))
    spent = solve_small(matrix, batch, settings, solutions)
    # Small problems that have used up their share of the time may go on with what the others leave.
    has_time = settings.limit_reached(0) != Status.OUT_OF_TIME
    left = [index for index, status in enumerate(solutions.statuses) if status is None]
    late = [index for index, status in enumerate(solutions.statuses) if status == Status.OUT_OF_TIME and has_time]
    if left and settings.forewarn and start is None:
        settings.forewarn(likely_seconds(matrix, batch, settings))
    if len(left) > 1 and matrix.has_formula and cluster_is_active():
        _solve_on_cluster(matrix, batch, left, settings, solutions)  # type: ignore[arg-type]
    elif left:
        _solve_here(matrix, batch, left, settings, solutions, spent, is_cold=start is None)
    if late:
        _solve_here(matrix, batch, late, settings, solutions, spent, is_cold=False)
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
    if matrix.is_on_gpu:
        at_once, each = _STREAMS, settings
    else:
        at_once = problems_at_once(len(left), settings) if matrix.has_smo else 1
        each = side_by_side(settings, at_once)

    def finish(index: int, own: Settings) -> Status | None:
        span, steps = batch.span(index), int(out.steps[index])
        is_resumed = out.statuses[index] is not None
        if is_resumed and own.limit_reached(steps):
            return out.statuses[index]
        start = batch[index].feasible(out.dual[span] / (out.factor[index] or 1.0)) if is_resumed else out.dual[span]
        is_fresh = is_cold and not steps
        solved = partial(solve_one, matrix, batch[index], own.after(steps), start, spent[index], is_fresh)
        solution = _on_any_device(matrix, solved)
        if solution.status == Status.OUT_OF_TIME and not solution.dual.any() and len(batch) > 1:
            # Otherwise this pair would give every row the same vote.
            start_from_centroids(batch, np.array([index]), out.dual)
            solution = _on_any_device(matrix, partial(solve_one, matrix, batch[index], own, out.dual[span]))
        if not (is_resumed and solution.status == Status.OUT_OF_TIME and solution.gap > out.gap[index]):
            out.put(index, span, solution)
        return solution.status

    costs = {index: float(batch.sizes[index]) ** 2 for index in sorted(left, key=lambda index: -batch.sizes[index])}
    with single_threaded_blas():
        solve_in_turns(finish, costs, each, at_once)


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
