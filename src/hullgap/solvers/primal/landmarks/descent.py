"""Newton's method on a span: first on ever larger samples of the rows, each of which starts the next."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.native.threads import OutOfTime
from hullgap.results import Status
from hullgap.solvers.primal.landmarks.problem import SpanProblem
from hullgap.solvers.primal.linear.directions import factored_direction
from hullgap.solvers.primal.linear.newton import Newton
from hullgap.solvers.primal.linear.problem import Point, Record
from hullgap.solvers.primal.linear.schedule import WARM_WIDTH, LinearSolution
from hullgap.solvers.settings import NO_STEP_LIMIT, Settings

_THINNING = 8  # one row in so many is in the next smaller sample
_FEWEST_SAMPLED = 2000
_SAMPLED_PER_WEIGHT = 3
_ROUGH_GAP = 1e-2
_WIDTHS = (1.0, 1 / 4, 1 / 8)  # of the first smoothing, in units: from zero, after one sample, and after more


def descend_on_span(problem: SpanProblem, settings: Settings) -> LinearSolution:
    """Solve to the relative duality gap ``tol``. If there is no time for all the rows, a sample's plane stands."""
    record = Record(problem)
    weights, width = record.point.weights, _WIDTHS[0]
    for level, sample in enumerate(_samples(problem), start=1):
        rough = Record(sample, record.steps)
        own_settings = replace(settings, tol=_ROUGH_GAP, watch=None, max_steps=settings.max_steps // 2)
        _descend(sample, rough, own_settings, weights, None, width, most_stages=1)
        weights = rough.point.weights if rough.point.weights.any() else weights
        width, record.steps = _WIDTHS[min(level, len(_WIDTHS) - 1)], rough.steps
    _descend(problem, record, settings, weights, None, width)
    solution = LinearSolution.of(record, settings)
    if solution.status == Status.STALLED and problem.design.may_round:
        return finish_on_span(problem, record.point, record.steps, settings)
    return solution.or_else(weights)


def finish_on_span(problem: SpanProblem, start: Point, steps: int, settings: Settings) -> LinearSolution:
    """Do the same in float64 alone, from a start near the optimum that has taken so many steps."""
    problem = replace(problem, design=replace(problem.design, may_round=False))
    record = Record(problem, steps)
    with np.errstate(all="ignore"), suppress(OutOfTime):
        record.offer(start)
    if record.gap > settings.tol:
        _descend(problem, record, settings, *start, WARM_WIDTH)
    return LinearSolution.of(record, settings).or_else(start.weights)


def _samples(problem: SpanProblem) -> list[SpanProblem]:
    """Return ever larger samples, each of which has enough rows for its weights."""
    count = problem.design.count // _THINNING
    if count < max(_FEWEST_SAMPLED, _SAMPLED_PER_WEIGHT * problem.size):
        return []
    sample = problem.sampled(count)
    return [*_samples(sample), sample]


def _descend(
    problem: SpanProblem,
    record: Record,
    settings: Settings,
    weights: Floats,
    shares: Floats | None,
    width: float,
    most_stages: int = NO_STEP_LIMIT,
) -> None:
    newton = Newton(problem, factored_direction, settings.tol, record, settings)
    with np.errstate(all="ignore"), suppress(OutOfTime, np.linalg.LinAlgError):  # what overflows is never recorded
        newton.descend(weights, shares, width * problem.unit, most_stages)
