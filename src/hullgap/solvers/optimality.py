"""How far a model is from optimal: its KKT violation, and its duality gap.

Take any ``w`` and levels. Let ``v`` be the weighted sum of images, and ``r = linear - <w, image> - level`` each
row's residual. Then the primal objective exceeds the dual by::

    |w - v|^2 / 2 + sum of (upper - weight) * max(r, 0) + (weight - lower) * max(-r, 0)

No term is negative, so nothing cancels. The sum is the *excess*; each ``r`` in it is first moved the wrong way by
its likely error. The gap is that of the model as it is returned: if a rescaling lowers the gap, the model is
rescaled with it. Two hulls have no scale of their own, so theirs is the gap at the best scale.
"""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import EPSILON, Floats, Ints, Mask
from hullgap.backends.protocol import Snapshot
from hullgap.results import Status
from hullgap.solvers.problem import Batch, Problem, Solution

GAP_PER_TOL = 10

_MOST_HALVINGS = 100  # of a model that is worse than none


class PlaneFigures(NamedTuple):
    """What the gap needs to know of a ``w`` that is not quite ``v``."""

    own: float  # |w|^2
    cross: float  # <w, w - v>
    apart: float  # |w - v|^2
    summed: float  # |v|^2

    @classmethod
    def of(cls, w: Floats, v: Floats) -> "PlaneFigures":
        return cls(float(w @ w), float(w @ (w - v)), float((w - v) @ (w - v)), float(v @ v))


class Assessment(NamedTuple):
    """An entry, or a row, for each problem. Violation and noise are in units of the margin."""

    factor: Floats  # on the weights and on w; every other figure is of the model so rescaled
    levels: Floats
    violation: Floats
    noise: Floats  # the most that rounding could add to any row's violation
    gap: Floats  # relative
    primal: Floats  # the objective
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
        factor = float(self.factor[0])
        w = None if primal is None else factor * primal
        figures = float(self.squared_norm[0]), float(self.gap[0])
        return Solution(factor * weights, self.levels[0], *figures, steps, status, w, factor)

    def where(self, chosen: Mask, other: "Assessment") -> "Assessment":
        """Return this assessment for the chosen problems, and the other for the rest."""
        return Assessment(*(np.where(chosen, mine.T, theirs.T).T for mine, theirs in zip(self, other, strict=True)))


def assess(
    problem: Problem, snapshot: Snapshot, definite: bool, plane: PlaneFigures | None = None, is_last: bool = False
) -> Assessment:
    batch = Problem(snapshot.variables, problem.totals, problem.scale_free).as_batch()
    return assess_batch(batch, snapshot, definite, plane, is_last)


def assess_batch(
    batch: Batch, snapshot: Snapshot, definite: bool, plane: PlaneFigures | None = None, is_last: bool = False
) -> Assessment:
    """Judge each problem's weights. If ``is_last``, no step will follow, and a very bad model is scaled down."""
    with np.errstate(all="ignore"):
        ray = _Ray(batch, snapshot, plane)
        best = ray.at(np.ones(len(batch)))
        if not definite:
            return best._replace(gap=np.full(len(batch), np.nan))
        if batch.totals.any():  # then no other multiple of the weights is feasible
            return best
        best = _stretched(ray, best)
        return _no_worse_than_zero(ray, best) if is_last else best


def _stretched(ray: "_Ray", plain: Assessment) -> Assessment:
    """Under a high cap, the slightest violation costs much. Stretching the model, where the caps allow, ends it."""
    factor = ray.clearing_factor(plain.levels) if (plain.gap > GAP_PER_TOL * plain.violation).any() else plain.factor
    if (factor == 1).all():
        return plain
    stretched = ray.at(factor)
    flaws = (np.maximum(each.violation, each.gap / GAP_PER_TOL) for each in (stretched, plain))
    return stretched.where(np.less(*flaws), plain)


def _no_worse_than_zero(ray: "_Ray", best: Assessment) -> Assessment:
    """Halve the models that cost more than ``w = 0`` until that no longer helps. The cost is convex in the factor."""
    zero = ray.at(np.zeros(len(best.factor)))
    going = ~(best.primal <= zero.primal)
    for _ in range(_MOST_HALVINGS):
        if not going.any():
            break
        halved = ray.at(best.factor / 2)
        going &= ~(halved.primal >= best.primal)
        best = halved.where(going, best)
    return best.where(best.primal <= zero.primal, zero)


class _Ray:
    """The multiples of each problem's model."""

    def __init__(self, batch: Batch, snapshot: Snapshot, plane: PlaneFigures | None) -> None:
        self._batch, self._snapshot, self._variables = batch, snapshot, snapshot.variables
        self._groups = batch.totals.shape[1]
        self._segments = self._each(np.arange(len(batch))) * self._groups + self._variables.groups
        self._scores = self._variables.linear - snapshot.gradient
        summed = self._sums(snapshot.weights * self._scores)
        self._plane = PlaneFigures(summed, 0.0, 0.0, summed) if plane is None else plane  # type: ignore[arg-type]
        self._noise = snapshot.noise + self._each(EPSILON * snapshot.offset * np.sqrt(np.abs(summed)))

    def at(self, factor: Floats) -> Assessment:
        """Return the assessment of those multiples, each with its best levels."""
        variables, factors = self._variables, self._each(factor)
        weights = factors * self._snapshot.weights
        gradient = np.where(factors == 1, self._snapshot.gradient, variables.linear - factors * self._scores)
        room_up, room_down = variables.upper - weights, weights - variables.lower
        levels, violation = self._best_levels(gradient, room_up, room_down)
        residual = gradient - levels.ravel()[self._segments]

        noise = factors * self._noise
        above = np.where(room_up > 0, residual + noise, -np.inf)
        below = np.where(room_down > 0, noise - residual, -np.inf)
        telling_noise = np.maximum.reduceat(np.clip(np.maximum(above, below), 0, noise), self._batch.starts[:-1])
        error = np.where(factors > 0, factors * self._snapshot.error, 0.0)
        excess = self._sums(room_up * np.fmax(above + error, 0) + room_down * np.fmax(below + error, 0))

        own, cross, apart, summed = (factor**2 * figure for figure in self._plane)
        dual = self._sums(weights * variables.linear) - summed / 2
        if self._batch.scale_free:
            unit = np.abs(levels[:, -1] - levels[:, 0]) / 2
            loss = (cross + excess) / own  # 1 less the best scale
            gap = np.where((own > 0) & (loss < 1), apart / 2 + excess - loss * (cross + excess) / 2, np.abs(summed) / 2)
            resolution = 4 * self._sums(np.abs(weights) * noise)
        else:
            unit, gap, resolution = np.ones(len(factor)), apart / 2 + excess, np.full(len(factor), -1.0)
        size = np.abs(dual if self._batch.scale_free else dual + gap)
        size = np.maximum(size - self._sums(np.abs(weights) * error), 0)  # which the gradient's error is part of
        relative_gap = np.where(gap <= 0, 0.0, gap / size)
        violation = np.where(violation > 0, violation / unit, 0.0)
        telling_noise, relative_gap = np.nan_to_num([telling_noise / unit, relative_gap], nan=np.inf, posinf=np.inf)
        return Assessment(factor, levels, violation, telling_noise, relative_gap, dual + gap, summed, resolution)

    def clearing_factor(self, levels: Floats) -> Floats:
        """Return the least factor that takes every row out of the margin, or 1 if the caps do not allow it."""
        variables, weights, starts = self._variables, self._snapshot.weights, self._batch.starts[:-1]
        scores = self._scores + levels.ravel()[self._segments]
        shortfall = (variables.linear - scores) * np.sign(scores) + 2 * self._noise + 4 * EPSILON * np.abs(variables.linear)
        has_room = np.where(scores > 0, weights < variables.upper, weights > variables.lower)
        factor = 1 + np.fmax.reduceat(np.where(has_room, shortfall / np.abs(scores), 0.0), starts).clip(min=0)
        stretched = self._each(factor) * weights
        fits = np.logical_and.reduceat((variables.lower <= stretched) & (stretched <= variables.upper), starts)
        return np.where(fits, factor, 1.0)

    def _best_levels(self, gradient: Floats, room_up: Floats, room_down: Floats) -> tuple[Floats, Floats]:
        """Return the levels of least excess (R2), and each problem's violation.

        Where no row violates, a whole interval has no excess, and its middle is taken, as in LIBSVM (R3).
        """
        count = self._batch.totals.size
        highest, lowest = np.full(count, -np.inf), np.full(count, np.inf)
        np.maximum.at(highest, self._segments, np.where(room_up > 0, gradient, -np.inf))
        np.minimum.at(lowest, self._segments, np.where(room_down > 0, gradient, np.inf))
        levels = np.where(lowest == np.inf, highest, np.where(highest == -np.inf, lowest, (highest + lowest) / 2))

        # The slope of the excess starts at minus the room above, and each row that the level passes adds its box.
        inside = np.flatnonzero((lowest[self._segments] <= gradient) & (gradient <= highest[self._segments]))
        inside = inside[np.lexsort((gradient[inside], self._segments[inside]))]
        segments, boxes = self._segments[inside], room_up[inside] + room_down[inside]
        firsts = np.flatnonzero(np.diff(segments, prepend=-1))
        if len(firsts):
            sizes = np.diff(firsts, append=len(inside))
            totals = np.add.reduceat(boxes, firsts)
            passed = np.cumsum(boxes / np.repeat(totals, sizes))
            wanted = np.arange(len(firsts)) + np.add.reduceat(room_up[inside], firsts) / totals
            turning = np.searchsorted(passed, wanted).clip(firsts, firsts + sizes - 1)
            levels[segments[firsts]] = gradient[inside[turning]]
        return levels.reshape(-1, self._groups), (highest - lowest).reshape(-1, self._groups).max(axis=1)

    def _each(self, values: Floats | Ints) -> Floats:
        """Repeat each problem's value for its variables."""
        return np.repeat(values, self._batch.sizes)

    def _sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._batch.starts[:-1])
