"""Newton's method on a span: from samples of the rows, and again in float64 alone if float32 stalls it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.native.threads import OutOfTime
from hullgap.results import Status
from hullgap.solvers.primal.landmarks.problem import SpanProblem
from hullgap.solvers.primal.linear.directions import factored_direction
from hullgap.solvers.primal.linear.newton import Newton
from hullgap.solvers.primal.linear.problem import BestSoFar, PrimalDual
from hullgap.solvers.primal.linear.samples import SamplePlan, start_from_samples
from hullgap.solvers.primal.linear.schedule import WARM_WIDTH, LinearSolution
from hullgap.solvers.settings import Settings

_SAMPLES = SamplePlan(rows_per_weight=3, stages=1, step_growth=1, widths=(1.0, 1 / 4, 1 / 8), guesses_first_duals=True)


def descend_on_span(problem: SpanProblem, settings: Settings) -> LinearSolution:
    """Solve to the relative duality gap ``tol``. If there is no time for all the rows, a sample's plane is returned."""
    rough = start_from_samples(problem, _SAMPLES, factored_direction, settings)
    best = BestSoFar(problem, rough.steps)
    _descend(problem, best, settings, rough.weights, rough.duals, rough.width)
    solution = LinearSolution.of(best, settings)
    if solution.status == Status.STALLED and problem.design.may_round:
        return finish_on_span(problem, best.point, best.steps, settings)
    return solution.or_else(rough.weights)


def finish_on_span(problem: SpanProblem, start: PrimalDual, steps: int, settings: Settings) -> LinearSolution:
    """Do the same in float64 alone, from a start near the optimum that has taken so many steps."""
    problem = replace(problem, design=replace(problem.design, may_round=False))
    best = BestSoFar(problem, steps)
    with np.errstate(all="ignore"), suppress(OutOfTime):
        best.offer(start)
    if best.gap > settings.tol:
        _descend(problem, best, settings, *start, WARM_WIDTH * problem.unit)
    return LinearSolution.of(best, settings).or_else(start.weights)


def _descend(
    problem: SpanProblem, best: BestSoFar, settings: Settings, weights: Floats, duals: Floats | None, width: float
) -> None:
    newton = Newton(problem, factored_direction, settings.tol, best, settings)
    with np.errstate(all="ignore"), suppress(OutOfTime, np.linalg.LinAlgError):  # `best` ignores a point that overflows
        newton.descend(weights, duals, width)
