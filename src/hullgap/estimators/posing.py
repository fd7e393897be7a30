"""From weighted classes to solved machines, with the margins at +-1 (R5)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.backends.cpu.gram import Gram
from hullgap.estimators.pairs import pairs_of
from hullgap.results import Status
from hullgap.solvers.dispatch import solve
from hullgap.solvers.problem import Batch, Settings, Solutions, two_class_batch

_BATCH_ROWS = 2**19


class Margin(NamedTuple):
    """How soft each machine is. Either ``C``, which may be infinite, or a ``nu`` for all pairs or for each."""

    C: float = math.inf
    nu: float | Floats | None = None

    @property
    def cap(self) -> float:
        """Of a row of weight 1, as the problem is posed."""
        return self.C if self.nu is None else 1.0

    def masses(self, class_totals: Array) -> Floats | None:
        """For a hull problem, what each side's weights sum to in each pair."""
        totals = class_totals[pairs_of(len(class_totals)).sides]
        if self.nu is not None:
            return np.asarray(np.minimum(self.nu * totals.sum(axis=1) / 2, totals.min(axis=1)))
        return np.ones(len(totals)) if math.isinf(self.C) else None


@dataclass(frozen=True)
class Machines:
    """The solution for every pair. Scores are the kernel sum of ``dual``, plus ``intercept``."""

    dual: Floats  # a column for each row of the kernel matrix
    intercept: Floats
    unit_caps: Floats  # the cap on a row of weight 1: the equivalent C
    squared_norm: Floats
    gap: Floats
    steps: Ints
    factors: Floats  # by which the solver's last weights were multiplied to give each machine's
    statuses: list[Status | None]
    primals: dict[int, Floats]

    @classmethod
    def empty(cls, classes: int, rows: int) -> "Machines":
        count = classes * (classes - 1) // 2
        intercept, unit_caps, squared_norm, gap = np.zeros((4, count))
        dual, steps = np.zeros((classes - 1, rows)), np.zeros(count, np.int64)
        return cls(dual, intercept, unit_caps, squared_norm, gap, steps, np.ones(count), [None] * count, {})

    def record(self, chosen: Ints, solved: Solutions, margin: Margin, masses: Floats | None, definite: bool) -> Floats:
        """Enter all but the weights of a run of pairs, and return the factor on the weights of each."""
        scales = np.ones(len(chosen)) if masses is None else 1 / _units(masses, solved, definite)
        self.intercept[chosen] = solved.levels.mean(axis=1) * scales
        self.unit_caps[chosen] = np.copysign(margin.C, scales) if margin.nu is None else scales
        self.squared_norm[chosen] = solved.squared_norm * scales * scales
        self.gap[chosen], self.steps[chosen] = solved.gap, solved.steps
        self.factors[chosen] = solved.factor
        self.statuses[chosen[0] : chosen[-1] + 1] = solved.statuses
        self.primals.update({int(chosen[index]): w * scales[index] for index, w in solved.primals.items()})
        return scales


def largest_nu(totals: Floats) -> Floats:
    """For each pair, from the total weight of each class (R1)."""
    sides = totals[pairs_of(len(totals)).sides]
    return np.asarray(2 * sides.min(axis=1) / sides.sum(axis=1))


def fit_machines(
    gram: Gram, labels: Ints, weights: Floats, margin: Margin, settings: Settings, start: Floats | None = None
) -> Machines:
    """``labels`` ascend. Rows of zero weight take no part. ``start`` is laid out like the result's weights."""
    classes = int(labels[-1]) + 1
    pairs, rows = pairs_of(classes), np.flatnonzero(weights)
    lengths = np.bincount(labels[rows], minlength=classes)
    firsts = np.cumsum(lengths) - lengths
    machines, caps = Machines.empty(classes, len(labels)), weights[rows] * margin.cap
    all_masses = margin.masses(np.bincount(labels, weights, classes))

    rounds = np.cumsum(lengths[pairs.sides].sum(axis=1)) // _BATCH_ROWS
    for chosen in np.split(np.arange(len(rounds)), np.flatnonzero(np.diff(rounds)) + 1):
        sides, masses = pairs.sides[chosen], None if all_masses is None else all_masses[chosen]
        batch = two_class_batch(firsts[sides], lengths[sides], rows, caps, masses)
        places = np.repeat(pairs.lines[chosen].ravel(), lengths[sides].ravel()), batch.variables.rows
        solutions = solve(gram, batch, settings, None if start is None else _start(batch, start[places]))
        scales = machines.record(chosen, solutions, margin, masses, gram.definite)
        machines.dual[places] = solutions.weights * np.repeat(scales, batch.sizes)
    return machines


def _start(batch: Batch, weights: Floats) -> Floats:
    """Hull problems have a mass of their own, to which earlier weights are scaled."""
    if not batch.scale_free:
        return weights
    masses = np.add.reduceat(np.abs(weights), batch.starts[:-1]) / 2
    scales = np.divide(batch.totals[:, 0], masses, out=np.zeros(len(masses)), where=masses > 0)
    scaled = weights * np.repeat(scales, batch.sizes)
    for bound in (batch.variables.lower, batch.variables.upper):  # undo the rounding of the two scalings
        scaled = np.where(np.abs(scaled - bound) < 1e-12 * np.abs(bound), bound, scaled)
    return np.asarray(scaled)


def _units(masses: Floats, solutions: Solutions, definite: bool) -> Floats:
    """Half the distance between the levels. Before the optimum that can be negative; then the gap stands in."""
    units = (solutions.levels[:, 1] - solutions.levels[:, 0]) / 2
    if definite:
        units = np.where(units > 0, units, np.abs(solutions.squared_norm) / (2 * masses))
    meet = np.array([status == Status.HULLS_MEET for status in solutions.statuses])
    return np.where(meet | (units == 0), masses, units)
