"""From weighted classes to solved machines, with the margins at +-1 (R5)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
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


@dataclass(frozen=True)
class Machines:
    """The solution for every pair. Scores are the kernel sum of ``dual``, plus ``intercept``."""

    dual: Floats  # a column for each row of the kernel matrix
    intercept: Floats
    unit_caps: Floats  # the cap on a row of weight 1: the equivalent C
    squared_norm: Floats
    gap: Floats
    steps: Ints
    statuses: list[Status | None]
    primals: dict[int, Floats]

    @classmethod
    def empty(cls, classes: int, rows: int) -> "Machines":
        count = classes * (classes - 1) // 2
        return cls(np.zeros((classes - 1, rows)), *np.zeros((4, count)), np.zeros(count, np.int64), [None] * count, {})  # type: ignore[call-arg, arg-type]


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
    machines, masses = Machines.empty(classes, len(labels)), None
    caps = weights[rows] * (margin.C if margin.nu is None else 1.0)
    if margin.nu is not None:
        totals = np.bincount(labels, weights, classes)[pairs.sides]
        masses = np.minimum(margin.nu * totals.sum(axis=1) / 2, totals.min(axis=1))
    elif math.isinf(margin.C):
        masses = np.ones(len(pairs.sides))

    rounds = np.cumsum(lengths[pairs.sides].sum(axis=1)) // _BATCH_ROWS
    for chosen in np.split(np.arange(len(rounds)), np.flatnonzero(np.diff(rounds)) + 1):
        sides = pairs.sides[chosen]
        batch = two_class_batch(firsts[sides], lengths[sides], rows, caps, None if masses is None else masses[chosen])
        places = np.repeat(pairs.lines[chosen].ravel(), lengths[sides].ravel()), batch.variables.rows
        solutions = solve(gram, batch, settings, None if start is None else _start(batch, start[places]))
        scales = 1 / _units(batch, solutions, gram.definite) if batch.scale_free else np.ones(len(batch))
        machines.dual[places] = solutions.weights * np.repeat(scales, batch.sizes)
        machines.intercept[chosen] = solutions.levels.mean(axis=1) * scales
        machines.unit_caps[chosen] = margin.C if margin.nu is None else scales
        machines.squared_norm[chosen] = solutions.squared_norm * scales * scales
        machines.gap[chosen], machines.steps[chosen] = solutions.gap, solutions.steps
        machines.statuses[chosen[0] : chosen[-1] + 1] = solutions.statuses
        machines.primals.update({int(chosen[index]): w * scales[index] for index, w in solutions.primals.items()})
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
    return scaled


def _units(batch: Batch, solutions: Solutions, definite: bool) -> Floats:
    """Half the distance between the levels. Before the optimum that can be negative; then the gap stands in."""
    units, masses = (solutions.levels[:, 1] - solutions.levels[:, 0]) / 2, batch.totals[:, 0]
    if definite:
        units = np.where(units > 0, units, np.abs(solutions.squared_norm) / (2 * masses))
    meet = np.array([status == Status.HULLS_MEET for status in solutions.statuses])
    return np.where(meet | (units == 0), masses, units)
