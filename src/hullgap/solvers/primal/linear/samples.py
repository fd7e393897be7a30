"""A start for Newton's method on many rows: rough solutions of ever larger samples, each of which starts the next."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.native.threads import OutOfTime
from hullgap.solvers.primal.linear.newton import FindDirection, Newton
from hullgap.solvers.primal.linear.problem import BestSoFar, LinearProblem
from hullgap.solvers.settings import Settings

_THINNING = 8  # one row in so many is in the next smaller sample
_MIN_SAMPLE_ROWS = 2000
_ROUGH_GAP = 1e-2


class SamplePlan(NamedTuple):
    """What differs between kinds of problem."""

    rows_per_weight: int  # the least that a sample needs
    stages: int  # of Newton's method, on each sample
    step_growth: int  # the factor by which the limit on the steps so far rises from one sample to the next
    widths: tuple[float, ...]  # of the first smoothing, in units: after no sample, after one, ...; the last repeats
    guesses_first_duals: bool  # from the residuals of zero weights; otherwise they are zero too


class SampledStart(NamedTuple):
    """The first arguments of `Newton.descend`, and the steps that finding them took."""

    weights: Floats
    duals: Floats | None
    width: float
    steps: int


def start_from_samples(
    problem: LinearProblem, plan: SamplePlan, find_direction: FindDirection, settings: Settings
) -> SampledStart:
    """Return a start, for half of the allowed steps at most. With too few rows for a sample, its weights are zero."""
    samples = _samples(problem, plan)
    weights, steps = np.zeros(problem.size), 0
    duals = None if plan.guesses_first_duals else (samples[0] if samples else problem).zero_duals()
    widths = chain(plan.widths, repeat(plan.widths[-1]))
    for larger_count, sample in zip(reversed(range(len(samples))), samples, strict=True):
        max_steps = settings.max_steps // 2 // plan.step_growth**larger_count
        best = BestSoFar(sample, steps)
        newton = Newton(sample, find_direction, _ROUGH_GAP, best, replace(settings, watch=None, max_steps=max_steps))
        # `best` ignores a point that overflows.
        with np.errstate(all="ignore"), suppress(OutOfTime, np.linalg.LinAlgError):
            newton.descend(weights, duals, next(widths) * problem.unit, plan.stages)
        if best.point.weights.any():  # otherwise it got nowhere, and the last sample's weights are the better guess
            weights = best.point.weights
        duals, steps = None, best.steps
    return SampledStart(weights, duals, next(widths) * problem.unit, steps)


def _samples(problem: LinearProblem, plan: SamplePlan) -> list[LinearProblem]:
    """Return ever larger samples, each of which has enough rows for its weights."""
    count = problem.design.count // _THINNING
    if count < max(_MIN_SAMPLE_ROWS, plan.rows_per_weight * problem.size):
        return []
    sample = problem.sampled(count)
    return [*_samples(sample, plan), sample]
