"""From weighted classes to solved machines, with the margins at +-1 (R5)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.estimators.pairs import pairs_of
from hullgap.matrices.base import KernelMatrix
from hullgap.results import Status
from hullgap.solvers.dispatch import solve
from hullgap.solvers.formulations import Formulation, Hulls, Sides, SoftMargin
from hullgap.solvers.settings import Settings
from hullgap.solvers.solution import Solutions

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
    coefs: dict[int, Floats]

    @classmethod
    def empty(cls, classes: int, rows: int) -> "Machines":
        count = classes * (classes - 1) // 2
        intercept, unit_caps, squared_norm, gap = np.zeros((4, count))
        dual, steps = np.zeros((classes - 1, rows)), np.zeros(count, np.int64)
        return cls(dual, intercept, unit_caps, squared_norm, gap, steps, np.ones(count), [None] * count, {})

    def record(
        self, chosen: Ints, solved: Solutions, margin: Margin, formulation: Formulation, definite: bool
    ) -> Floats:
        """Enter all but the weights of a run of pairs, and return the factor on the weights of each."""
        scales = formulation.margin_factors(solved, definite)
        self.intercept[chosen] = solved.biases.mean(axis=1) * scales
        self.unit_caps[chosen] = np.copysign(margin.C, scales) if margin.nu is None else scales
        self.squared_norm[chosen] = solved.squared_norm * scales * scales
        self.gap[chosen], self.steps[chosen] = solved.gap, solved.steps
        self.factors[chosen] = solved.factor
        self.statuses[chosen[0] : chosen[-1] + 1] = solved.statuses
        self.coefs.update({int(chosen[index]): w * scales[index] for index, w in solved.coefs.items()})
        return scales


def largest_nu(totals: Floats) -> Floats:
    """For each pair, from the total weight of each class (R1)."""
    sides = totals[pairs_of(len(totals)).sides]
    return np.asarray(2 * sides.min(axis=1) / sides.sum(axis=1))


def fit_machines(
    matrix: KernelMatrix, labels: Ints, weights: Floats, margin: Margin, settings: Settings, start: Floats | None = None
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
        sides, formulation = pairs.sides[chosen], formulation_for(all_masses, chosen)
        batch = formulation.pose(Sides(rows, firsts[sides], lengths[sides]), caps)
        places = np.repeat(pairs.lines[chosen].ravel(), lengths[sides].ravel()), batch.variables.rows
        solutions = solve(
            matrix, batch, settings, None if start is None else formulation.start_from(batch, start[places])
        )
        scales = machines.record(chosen, solutions, margin, formulation, matrix.definite)
        machines.dual[places] = solutions.dual * np.repeat(scales, batch.sizes)
    return machines


def formulation_for(masses: Floats | None, chosen: Ints) -> Formulation:
    """Return the formulation of the chosen pairs, from `Margin.masses`."""
    return SoftMargin() if masses is None else Hulls(masses[chosen])
