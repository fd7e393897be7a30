"""Where an interior path begins, and a second start for data with outliers."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.matrices.typical import typical_size
from hullgap.results import Status
from hullgap.solvers.dual.interior.barrier import PathStart
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Settings

_LONG = 30.0  # times a typical row's length
_MIN_SLACK = 0.1  # of one variable's box, for a whole group


class BoxSums(NamedTuple):
    """For each group, its size and the sums of its bounds. Those of several shards add up, field by field."""

    sizes: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, problem: Problem) -> "BoxSums":
        variables = problem.variables
        terms = None, variables.lower, variables.upper
        return cls(*np.array([np.bincount(variables.groups, each, len(problem.totals)) for each in terms], np.float64))

    @property
    def widths(self) -> Floats:
        return self.upper - self.lower


def even_start(problem: Problem, sums: BoxSums, typical_value: float) -> PathStart:
    """Return the start with all of a group's variables equally far along their boxes.

    They are off the bounds even if the totals forbid it. ``typical_value`` is a typical row's squared length.
    """
    slacks = np.array([problem.totals - sums.lower, sums.upper - problem.totals])
    shares = np.maximum(slacks / sums.widths, _MIN_SLACK / sums.sizes)
    lower_shares, upper_shares = shares / shares.sum(axis=0)
    return PathStart(lower_shares, upper_shares, _gradient_size(problem, typical_value))


def from_each_start(
    solve: Callable[[PathStart, float, Settings], Solution], problem: Problem, lengths: Floats, settings: Settings
) -> Solution:
    """Return what ``solve`` gives from the likelier start; or, if that stalls, the better of the two.

    ``solve`` is given a start, a typical row's squared length, and what it may spend.
    """
    typical_length = typical_size(lengths)
    first_start, *other_starts = _starts(problem, lengths, typical_length)
    best = solve(first_start, typical_length**2, settings)
    if best.status != Status.STALLED or not other_starts:
        return best

    second = solve(other_starts[0], typical_length**2, settings.after(best.steps))
    steps = best.steps + second.steps
    if second.status in (Status.OPTIMAL, Status.HULLS_MEET) or second.gap < best.gap:
        best = second
    return replace(best, steps=steps, status=second.status)


def _starts(problem: Problem, lengths: Floats, typical_length: float) -> list[PathStart]:
    """Return the even start and, if any row is long, one with such rows' variables near zero; the likelier first.

    A lone far row's variable ends at zero or near it, and until then it dominates the linear systems. Many far rows
    balance each other, and their variables would take too many steps to grow enough for that.
    """
    even = even_start(problem, BoxSums.of(problem), typical_length**2)
    light = even._replace(longest=_LONG * typical_length)
    long_count = np.count_nonzero(lengths > light.longest)
    if long_count == 0:
        return [even]
    if long_count == 1:
        return [light, even]
    return [even, light]


def _gradient_size(problem: Problem, typical_value: float) -> float:
    """Return a positive guess at the size of the gradient, from which the multipliers start."""
    if problem.scale_free:
        return float(np.abs(problem.totals).max()) * typical_value or 1.0
    of_linear_term = float(np.abs(problem.variables.linear).max(initial=0.0))
    of_total = abs(float(problem.totals.sum())) * typical_value  # variables that do not cancel have large scores
    return max(of_linear_term, of_total) or problem.form.unit
