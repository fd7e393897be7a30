"""How far a model is from optimal: its KKT violation, and its duality gap.

Take any ``w`` and biases. Let ``v`` be the weighted sum of images, and ``r = linear - <w, image> - bias`` each
variable's residual. Then the primal objective exceeds the dual by::

    |w - v|^2 / 2 + sum of (upper - dual) * max(r, 0) + (dual - lower) * max(-r, 0)

No term is negative, so nothing cancels. The sum is the *excess*; each ``r`` in it is first moved the wrong way by
its likely error. The gap is that of the model as it is returned: if a rescaling lowers the gap, the model is
rescaled with it. A scale-free problem's is the gap at the best scale.
"""

from typing import NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import EPSILON, Floats, Mask
from hullgap.native.threads import Team
from hullgap.native.variables import Variables
from hullgap.results import Status
from hullgap.solvers.dual.problem import Batch, Problem
from hullgap.solvers.dual.solution import Solution

GAP_PER_TOL = 10

_MAX_HALVINGS = 100  # of a model whose objective is above that of w = 0
_MIN_GAIN = 1e-6  # relative to the objective of w = 0; halving stops if it cannot gain this much
_RESOLUTION = 4  # times its likely error: a squared norm that cannot be told from zero


class Snapshot(NamedTuple):
    """Variables with their values and their gradient."""

    variables: Variables
    dual: Floats
    gradient: Floats
    noise: Floats  # the likely rounding error of each float64 gradient
    error: Floats | None = None  # and a bound for each that was not computed in float64
    offset: float = 0.0  # a model's scores are rounded as if its rows lay this much further from the origin


class PlaneFigures(NamedTuple):
    """What the gap needs to know of a ``w`` that is not quite ``v``."""

    own: Floats | float  # |w|^2
    cross: Floats | float  # <w, w - v>
    apart: Floats | float  # |w - v|^2
    summed: Floats | float  # |v|^2

    @classmethod
    def of(cls, w: Floats, v: Floats) -> "PlaneFigures":
        return cls(float(w @ w), float(w @ (w - v)), float((w - v) @ (w - v)), float(v @ v))


class Assessment(NamedTuple):
    """An entry, or a row, for each problem. Violation and noise are in the problem's unit."""

    factor: Floats  # on the variables and on w; every other figure is of the model so rescaled
    biases: Floats
    violation: Floats
    noise: Floats  # the most that rounding could add to any variable's violation
    gap: Floats  # relative
    primal: Floats  # the objective
    squared_norm: Floats
    resolution: Floats  # a squared norm below this cannot be told from zero
    clearing_factor: Floats  # the further factor that would leave no row inside the margin; 1 if the box forbids it

    def converged(self, tol: float) -> Mask:
        return (self.violation <= tol) & (self.noise <= tol) & ~(self.gap > GAP_PER_TOL * tol)

    @property
    def hulls_meet(self) -> Mask:
        return np.abs(self.squared_norm) <= self.resolution

    def verdict(self, tol: float) -> Status | None:
        """Return how the solve of a single problem ends, or None if more steps can help."""
        if self.hulls_meet[0]:
            return Status.HULLS_MEET
        if self.converged(tol)[0]:
            return Status.OPTIMAL
        if self.violation[0] <= self.noise[0]:
            return Status.STALLED
        return None

    def solution(self, dual: Floats, steps: int, status: Status, coef: Floats | None = None) -> Solution:
        """Return the solution of a single problem, from the variables and the plane that were assessed."""
        factor = float(self.factor[0])
        return Solution(
            dual=factor * dual,
            biases=self.biases[0],
            squared_norm=float(self.squared_norm[0]),
            gap=float(self.gap[0]),
            steps=steps,
            status=status,
            coef=None if coef is None else factor * coef,
            factor=factor,
        )

    def where(self, chosen: Mask, other: "Assessment") -> "Assessment":
        """Return this assessment for the chosen problems, and the other for the rest."""
        return Assessment(*(np.where(chosen, mine.T, theirs.T).T for mine, theirs in zip(self, other, strict=True)))


def assess(
    problem: Problem, snapshot: Snapshot, definite: bool, plane: PlaneFigures | None = None, is_last: bool = False
) -> Assessment:
    """Judge a single problem as `assess_batch` does. The snapshot may leave out variables that cannot matter."""
    batch = Problem(snapshot.variables, problem.totals, problem.form, problem.constant).as_batch()
    return assess_batch(batch, snapshot, definite, Team(1), plane, is_last)


def assess_batch(
    batch: Batch,
    snapshot: Snapshot,
    definite: bool,
    team: Team,
    plane: PlaneFigures | None = None,
    is_last: bool = False,
) -> Assessment:
    """Judge each problem's variables. If ``is_last``, no step will follow, and a very bad model is scaled down."""
    with np.errstate(all="ignore"):
        multiples = _Multiples(batch, snapshot, plane, team)
        best = multiples.at(np.ones(len(batch)))
        if batch.form.leaves_none_rising:
            best = multiples.at(best.factor, np.maximum(best.biases, _highest_rising(batch, snapshot)[:, None]))
        if not definite:
            return best._replace(gap=np.full(len(batch), np.nan))
        if batch.totals.any():  # then no other multiple of the variables is feasible
            return best
        best = _stretched(multiples, best)
        return _no_worse_than_zero(multiples, best) if is_last else best


def _highest_rising(batch: Batch, snapshot: Snapshot) -> Floats:
    """Return, for each problem, a level that the gradient of no variable that can rise exceeds, however it rounds."""
    doubt = _RESOLUTION * snapshot.noise + (0.0 if snapshot.error is None else snapshot.error)
    rising = np.where(snapshot.dual < snapshot.variables.upper, snapshot.gradient + doubt, -np.inf)
    return np.maximum.reduceat(rising, batch.starts[:-1])


def _stretched(multiples: "_Multiples", plain: Assessment) -> Assessment:
    """Scale the model up if that lowers its gap. Under a high cap, the slightest margin violation costs much."""
    if not ((plain.gap > GAP_PER_TOL * plain.violation) & (plain.clearing_factor > 1)).any():
        return plain
    stretched = multiples.at(plain.clearing_factor, plain.clearing_factor[:, None] * plain.biases)
    flaws = (np.maximum(each.violation, each.gap / GAP_PER_TOL) for each in (stretched, plain))
    return stretched.where(np.less(*flaws), plain)


def _no_worse_than_zero(multiples: "_Multiples", best: Assessment) -> Assessment:
    """Halve the models that cost more than ``w = 0`` until that no longer helps. The cost is convex in the factor."""
    zero = multiples.at(np.zeros(len(best.factor)))
    going = ~(best.primal <= zero.primal)
    for _ in range(_MAX_HALVINGS):
        if not going.any():
            break
        halved = multiples.at(best.factor / 2)
        going &= ~(halved.primal >= best.primal)
        floor = 2 * halved.primal - best.primal  # by convexity, of the cost of every smaller factor
        best = halved.where(going, best)
        going &= ~(floor >= zero.primal - _MIN_GAIN * np.abs(zero.primal))
    return best.where(best.primal <= zero.primal, zero)


class _Multiples:
    """Assesses each problem's model after it is multiplied by a factor."""

    def __init__(self, batch: Batch, snapshot: Snapshot, plane: PlaneFigures | None, team: Team) -> None:
        self._batch = batch
        self._threads = team.threads_for(costs.ASSESSMENT_WORK * len(snapshot.dual))
        if plane is None:
            summed = batch.for_each_problem(snapshot.dual * (snapshot.variables.linear - snapshot.gradient))
            plane = PlaneFigures(summed, 0.0, 0.0, summed)
        self._plane = plane
        noise = snapshot.noise
        if snapshot.offset:
            length = np.sqrt(np.abs(plane.own)) + np.zeros(len(batch))
            noise = noise + batch.for_each_variable(EPSILON * snapshot.offset * length)
        self._state = snapshot.dual, snapshot.gradient, noise, snapshot.error

    def at(self, factor: Floats, biases: Floats | None = None) -> Assessment:
        """Return the assessment of those multiples, with those biases or else the best."""
        batch = self._batch
        factor = np.ascontiguousarray(factor)
        biases, sums = batch.checked.sum_gap(self._state, factor, biases, self._threads)
        own, cross, apart, summed = (factor * factor * figure for figure in self._plane)
        dual_value = sums.gain - summed / 2 + batch.constants
        gap = apart / 2 + sums.excess

        if batch.form.scale_free:
            # At the scale s the gap is |s w - v|^2 / 2 + s excess, which is least at s = 1 - loss.
            loss = (cross + sums.excess) / own
            gap = np.where((own > 0) & (loss < 1), gap - loss * (cross + sums.excess) / 2, np.abs(summed) / 2)
            size = np.abs(dual_value)
            unit = np.abs(biases[:, 1] - biases[:, 0]) / 2
            resolution = _RESOLUTION * sums.noise_mass
        else:
            size = np.abs(dual_value + gap)
            unit = np.full(len(batch), batch.form.unit)
            resolution = np.full(len(batch), -1.0)

        relative_gap = np.where(gap <= 0, 0.0, gap / np.maximum(size - sums.error_mass, 0))
        return Assessment(
            factor=factor,
            biases=biases,
            violation=np.where(sums.violation > 0, sums.violation / unit, 0.0),
            noise=np.fmin(sums.noise / unit, np.inf),  # NaN counts as infinite
            gap=np.fmin(relative_gap, np.inf),
            primal=dual_value + gap,
            squared_norm=summed,
            resolution=resolution,
            clearing_factor=sums.clearing_factor,
        )
