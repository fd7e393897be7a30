"""The one quadratic programme::

    minimise    weights @ K @ weights / 2 - linear @ weights
    subject to  lower <= weights <= upper,  and a fixed total for each group of weights.

A weight carries its class's sign. C-SVC has one group and ``linear = +-1``. The nearest points of two
reduced hulls, and so nu-SVC, have a group for each hull and no linear term (G4.ex2).

At the optimum each group has a *level*: the gradient ``linear - K @ weights`` equals it where a
weight is free, and lies on the side that pushes a weight against its bound elsewhere.
"""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from hullgap.arrays import EPSILON, Floats, Ints, spans
from hullgap.backends.compiling import compiled
from hullgap.backends.protocol import Variables
from hullgap.backends.threads import Team
from hullgap.results import Status

NO_STEP_LIMIT = 2**62


@dataclass(frozen=True)
class Problem:
    variables: Variables
    totals: Floats
    scale_free: bool = False  # two hulls: the margin's unit is half the distance between their levels

    @property
    def size(self) -> int:
        return len(self.variables.rows)

    def as_batch(self) -> "Batch":
        return Batch(self.variables, np.array([0, self.size]), self.totals[None], self.scale_free)

    def feasible(self, weights: Floats | None = None) -> Floats:
        return self.as_batch().feasible(weights)


@dataclass(frozen=True)
class Batch:
    """Problems of one kind on one kernel matrix, end to end, so that small ones cost no Python each."""

    variables: Variables
    starts: Ints
    totals: Floats  # a row for each problem
    scale_free: bool = False

    def __len__(self) -> int:
        return len(self.totals)

    def __getitem__(self, index: int) -> Problem:
        return Problem(self.variables.take(self.span(index)), self.totals[index], self.scale_free)

    @property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def take(self, chosen: Ints) -> tuple["Batch", Ints | slice]:
        """Return some of the problems, in order, and the places of their variables."""
        if len(chosen) == len(self):
            return self, slice(None)
        places = spans(self.starts[chosen], self.sizes[chosen])
        starts = np.r_[0, np.cumsum(self.sizes[chosen])]
        return Batch(self.variables.take(places), starts, self.totals[chosen], self.scale_free), places

    def span(self, index: int) -> slice:
        return slice(self.starts[index], self.starts[index + 1])

    def feasible(self, weights: Floats | None = None) -> Floats:
        """The given weights, or zeros, moved into the box and onto the totals."""
        weights = np.zeros(self.starts[-1]) if weights is None else weights.copy()
        _repair(self.variables, self.starts, self.totals, weights)
        return weights


def two_class_batch(firsts: Ints, lengths: Ints, rows: Ints, caps: Floats, masses: Floats | None = None) -> Batch:
    """Pose C problems, or with ``masses`` hull problems in which each side's weights sum to that mass.

    Each problem has a positive and then a negative side. A side is a stretch of ``rows`` and ``caps``,
    so ``firsts`` and ``lengths`` have two columns.
    """
    count, sizes = len(firsts), lengths.sum(axis=1)
    places = spans(firsts.ravel(), lengths.ravel())
    sides = np.repeat(np.arange(2 * count) & 1, lengths.ravel())
    starts = np.zeros(count + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    signs, caps = 1.0 - 2.0 * sides, caps[places]
    if masses is not None:  # a cap above the mass never binds
        caps = np.minimum(caps, np.repeat(2 * masses, sizes))
    signed = signs * caps
    box = np.minimum(signed, 0), np.maximum(signed, 0)
    if masses is None:
        return Batch(Variables(rows[places], signs, *box, np.zeros_like(sides)), starts, np.zeros((count, 1)))
    totals = masses[:, None] * np.array([1.0, -1.0])
    return Batch(Variables(rows[places], np.zeros(len(signs)), *box, sides), starts, totals, scale_free=True)


class Progress(NamedTuple):
    steps: int
    gap: float  # relative and estimated; the KKT violation if the kernel is indefinite
    share: float | None = None  # of a search's fits, in place of a gap


class Method(Enum):
    """The ways to solve a problem. The last two improve the weights of a block solve, which then goes on."""

    SMO = auto()
    BLOCKS = auto()
    INTERIOR_IN_FEATURES = auto()
    INTERIOR_IN_KERNEL = auto()
    LOW_RANK = auto()
    FREE_ROWS = auto()


FORCED_METHOD: ContextVar[Method | None] = ContextVar("forced_method", default=None)
"""Set by tests: the method for every fit that starts in this context, whatever it costs."""


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-3
    max_steps: int = NO_STEP_LIMIT
    deadline: float = math.inf  # on the monotonic clock
    memory: float = 200 * 2**20  # bytes for kernel values and factorisations
    shrinking: bool = True
    device: str = "cpu"
    team: Team = field(default_factory=Team)
    watch: Callable[[Progress], None] | None = None
    method: Method | None = field(default_factory=FORCED_METHOD.get)

    def after(self, steps: int) -> "Settings":
        return replace(self, max_steps=self.max_steps - steps)

    def within(self, seconds: float) -> "Settings":
        return replace(self, deadline=min(self.deadline, time.monotonic() + seconds))

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.01)

    def limit_reached(self, steps: int, reserve: float = 0.0) -> Status | None:
        """The status to stop with, if fewer than ``reserve`` seconds or no steps are left."""
        self.team.check()
        if steps >= self.max_steps:
            return Status.OUT_OF_ITERATIONS
        return Status.OUT_OF_TIME if time.monotonic() + reserve >= self.deadline else None


@dataclass(frozen=True)
class Solution:
    weights: Floats
    levels: Floats
    squared_norm: float  # of the weighted sum of images
    gap: float  # relative duality gap; NaN for an indefinite kernel
    steps: int
    status: Status
    primal: Floats | None = None  # w in explicit features, where the weights would give it less accurately
    factor: float = 1.0  # by which the solver's last weights were multiplied to give these


@dataclass(frozen=True)
class Solutions:
    """A batch's solutions: the fields of `Solution`, with an entry for each problem."""

    weights: Floats  # end to end
    levels: Floats
    squared_norm: Floats
    gap: Floats
    steps: Ints
    factor: Floats
    statuses: list[Status | None]
    primals: dict[int, Floats]

    @classmethod
    def unsolved(cls, batch: Batch, weights: Floats) -> "Solutions":
        count = len(batch)
        figures = np.zeros(batch.totals.shape), np.zeros(count), np.zeros(count), np.zeros(count, np.int64)
        return cls(weights, *figures, np.ones(count), [None] * count, {})

    @classmethod
    def of(cls, one: Solution) -> "Solutions":
        figures = np.array([one.squared_norm]), np.array([one.gap]), np.array([one.steps]), np.array([one.factor])
        return cls(one.weights, one.levels[None], *figures, [one.status], {} if one.primal is None else {0: one.primal})

    def put(self, index: int, span: slice, solution: Solution) -> None:
        self.weights[span], self.levels[index] = solution.weights, solution.levels
        self.squared_norm[index], self.gap[index] = solution.squared_norm, solution.gap
        self.steps[index], self.statuses[index] = solution.steps, solution.status
        self.factor[index] = solution.factor
        if solution.primal is not None:
            self.primals[index] = solution.primal

    def get(self, index: int, span: slice) -> Solution:
        figures = float(self.squared_norm[index]), float(self.gap[index]), int(self.steps[index])
        status = self.statuses[index] or Status.STALLED
        factor = float(self.factor[index])
        return Solution(self.weights[span], self.levels[index], *figures, status, self.primals.get(index), factor)


@compiled
def _repair(variables: Variables, starts: Ints, totals: Floats, weights: Floats) -> None:
    lower, upper = variables.lower, variables.upper
    for problem in range(len(totals)):
        for group in range(totals.shape[1]):
            missing, mass = totals[problem, group], abs(totals[problem, group])
            for k in range(starts[problem], starts[problem + 1]):
                if variables.groups[k] == group:
                    weight = weights[k]
                    weights[k] = lower[k] if weight < lower[k] else upper[k] if weight > upper[k] else weight
                    missing -= weights[k]
                    mass += abs(weights[k])
            crumb = 8 * EPSILON * mass
            for sweep in range(3):  # free weights move first, and zeros last
                for k in range(starts[problem], starts[problem + 1]):
                    if abs(missing) <= (crumb if sweep else 0.0):
                        break
                    rank = 0 if lower[k] < weights[k] < upper[k] else 1 if weights[k] != 0 else 2
                    if variables.groups[k] == group and rank <= sweep:
                        bound = upper[k] if missing > 0 else lower[k]
                        fills = abs(bound - weights[k]) <= abs(missing) + (crumb if sweep else 0.0)
                        moved = bound if fills else weights[k] + missing
                        missing = missing - (moved - weights[k]) if fills else 0.0
                        weights[k] = moved
