"""How far weights are from optimal: the KKT violation, and the duality gap.

For any ``w`` and levels, with ``v`` the weighted sum of images and ``r = linear - <w, image> - level``,
the primal objective exceeds the dual by::

    |w - v|^2 / 2 + sum of (upper - weight) * max(r, 0) + (weight - lower) * max(-r, 0)

No term is negative, so nothing cancels. Each ``r`` is first moved the wrong way by its likely
error, and the sum is taken at the best rescaling of ``w`` and the levels.
"""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints, Mask
from hullgap.backends.compiling import compiled, helper
from hullgap.backends.protocol import Snapshot, Variables
from hullgap.results import Status
from hullgap.solvers.problem import Batch, Problem, Solution

GAP_PER_TOL = 10

_NOTHING = np.zeros(0)


class Assessment(NamedTuple):
    """An entry, or a row, for each problem. Violation and noise are in units of the margin."""

    levels: Floats
    violation: Floats
    noise: Floats
    gap: Floats
    squared_norm: Floats
    resolution: Floats  # a squared norm below this cannot be told from zero

    def converged(self, tol: float) -> Mask:
        return (self.violation <= tol) & (self.noise <= tol) & ~(self.gap > GAP_PER_TOL * tol)

    @property
    def hulls_meet(self) -> Mask:
        return np.abs(self.squared_norm) <= self.resolution

    def verdict(self, tol: float) -> Status | None:
        """For a single problem: how the solve ends, or None if more steps can help."""
        if self.hulls_meet[0]:
            return Status.HULLS_MEET
        if self.converged(tol)[0]:
            return Status.OPTIMAL
        return Status.STALLED if self.violation[0] <= self.noise[0] else None

    def solution(self, weights: Floats, steps: int, status: Status, primal: Floats | None = None) -> Solution:
        return Solution(weights, self.levels[0], float(self.squared_norm[0]), float(self.gap[0]), steps, status, primal)


def assess_batch(
    batch: Batch,
    weights: Floats,
    gradient: Floats,
    noise: Floats,
    definite: bool,
    error: Floats = _NOTHING,
    primal: Floats = _NOTHING,
) -> Assessment:
    """If the gradient comes from a ``w`` other than ``v``, ``primal`` is ``|w|^2, <w, w - v>, |w - v|^2, |v|^2``."""
    levels, figures = np.empty(batch.totals.shape), np.empty((5, len(batch)))
    work = np.empty((5, int(batch.sizes.max())))
    _assess(
        batch.variables, batch.starts, batch.scale_free, weights, gradient, error, noise, primal, work, levels, figures
    )
    if not definite:
        figures[2] = np.nan
    return Assessment(levels, *figures)


def assess(problem: Problem, snapshot: Snapshot, definite: bool, primal: Floats = _NOTHING) -> Assessment:
    batch = Problem(snapshot.variables, problem.totals, problem.scale_free).as_batch()
    noise = np.array([snapshot.noise])
    return assess_batch(batch, snapshot.weights, snapshot.gradient, noise, definite, snapshot.error, primal)


@compiled
def _assess(
    variables: Variables,
    starts: Ints,
    scale_free: bool,
    weights: Floats,
    gradient: Floats,
    error: Floats,
    noise: Floats,
    primal: Floats,
    work: Floats,
    levels: Floats,
    figures: Floats,
) -> None:
    for problem in range(len(levels)):
        first, size = starts[problem], starts[problem + 1] - starts[problem]
        violation = 0.0
        for group in range(levels.shape[1]):
            highest, lowest, free_sum, free_count = -np.inf, np.inf, 0.0, 0
            for k in range(first, first + size):
                if variables.groups[k] == group:
                    rises, falls = weights[k] < variables.upper[k], weights[k] > variables.lower[k]
                    highest = gradient[k] if rises and gradient[k] > highest else highest
                    lowest = gradient[k] if falls and gradient[k] < lowest else lowest
                    free_sum += gradient[k] if rises and falls else 0.0
                    free_count += rises and falls
            middle = highest if lowest == np.inf else lowest if highest == -np.inf else (highest + lowest) / 2
            levels[problem, group] = free_sum / free_count if free_count else middle
            violation = highest - lowest if highest - lowest > violation else violation

        squared_norm = gain = mass = 0.0
        for k in range(size):
            place = first + k
            residual = gradient[place] - levels[problem, variables.groups[place]]
            work[0, k], work[1, k] = residual, variables.linear[place] - residual
            work[2, k] = variables.upper[place] - weights[place]
            work[3, k] = weights[place] - variables.lower[place]
            work[4, k] = noise[problem] + (error[place] if len(error) else 0.0)
            squared_norm += weights[place] * (variables.linear[place] - gradient[place])
            gain += weights[place] * variables.linear[place]
            mass += abs(weights[place])
        own, cross, apart = squared_norm, 0.0, 0.0
        if len(primal):
            own, cross, apart, squared_norm = primal[0], primal[1], primal[2], primal[3]
        dual, reach = gain - squared_norm / 2, violation + 2 * noise[problem] + 1e-300

        if scale_free:  # the best levels (R2) do not depend on the scale, which then has a closed form
            excess = 0.0
            for group in range(levels.shape[1]):
                for k in range(size):
                    place, mine = first + k, variables.groups[first + k] == group
                    work[1, k] = 1.0
                    work[2, k] = variables.upper[place] - weights[place] if mine else 0.0
                    work[3, k] = weights[place] - variables.lower[place] if mine else 0.0
                excess += _least_excess(work, size, 0.0, 0.0, reach)
            shrink = (cross + excess) / own if own > 0 else 1.0
            gap = apart / 2 + excess - shrink * (cross + excess) / 2 if shrink < 1 else squared_norm / 2
            unit = abs(levels[problem, levels.shape[1] - 1] - levels[problem, 0]) / 2
        else:
            gap, unit = apart / 2 + _least_excess(work, size, own if own > 0 else 0.0, cross, reach), 1.0
        scale = abs(dual) if abs(dual) > abs(dual + gap) else abs(dual + gap)
        figures[0, problem] = violation / unit if violation > 0 else 0.0
        figures[1, problem] = noise[problem] / unit if unit > 0 else np.inf
        figures[2, problem] = 0.0 if gap <= 0 else gap / scale if gap < 3 * scale else np.inf
        figures[3, problem] = squared_norm
        figures[4, problem] = 4 * noise[problem] * mass if scale_free else -1.0


@helper
def _least_excess(work: Floats, size: int, curvature: float, tilt: float, reach: float) -> float:
    """Minimise over ``t``, by bisection, the sum at ``r = work[0] - t work[1]`` plus a parabola in ``t``."""
    t, left, right, best, halvings = 0.0, -np.inf, np.inf, np.inf, 0
    for _ in range(200):
        value, slope = t * (tilt + t * curvature / 2), tilt + t * curvature
        for k in range(size):
            residual = work[0, k] - t * work[1, k]
            above, below = work[4, k] + residual, work[4, k] - residual
            rise, fall = work[2, k] if above > 0 else 0.0, work[3, k] if below > 0 else 0.0
            value += rise * above + fall * below
            slope += (fall - rise) * work[1, k]
        best = value if value < best else best
        left, right = (t, right) if slope < 0 else (left, t)
        halvings += right - left < np.inf
        if slope == 0 or halvings > 12:
            break
        t = left + reach if right == np.inf else right - reach if left == -np.inf else (left + right) / 2
        reach *= 4
    return best
