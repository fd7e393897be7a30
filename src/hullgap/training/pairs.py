"""Solving the dual problem of every pair of classes, with the margins at +-1 (R5)."""

from typing import NamedTuple, Protocol

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.matrices.base import KernelMatrix
from hullgap.models.pairs import pair_count, pairs_of
from hullgap.solvers.dual.dispatch import solve
from hullgap.solvers.dual.formulations import Formulation, Hulls, Sides, SoftMargin
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solutions
from hullgap.solvers.settings import Settings
from hullgap.training.machines import Machines

_BATCH_VARIABLES = 2**19  # of the pairs that are posed and solved together


class Softness(Protocol):
    """How soft the margins are, as the task `Classes` states it."""

    @property
    def C(self) -> float: ...

    @property
    def nu(self) -> float | None: ...

    @property
    def cap(self) -> float: ...

    def masses(self, class_totals: Array) -> Floats | None: ...


class Pair(NamedTuple):
    """Poses the dual problem of two classes, on any rows that come class by class."""

    sides: Ints  # the positive class and the negative one
    cap: float  # on a row of weight 1
    formulation: Formulation

    def dual(self, y: Array, weights: Floats) -> Problem:
        firsts, ends = (np.searchsorted(y, self.sides, side) for side in ("left", "right"))
        sides = Sides(np.arange(len(y)), firsts[None], (ends - firsts)[None])
        return self.formulation.pose(sides, self.cap * weights)[0]


def solve_pairs(
    matrix: KernelMatrix, labels: Ints, weights: Floats, task: Softness, settings: Settings, start: Floats | None
) -> Machines:
    """Return the solved machines of all pairs.

    ``labels`` ascend. Rows of zero weight take no part. ``start`` is laid out like the result's ``variables``.
    """
    class_count = int(labels[-1]) + 1
    pairs = pairs_of(class_count)
    rows = np.flatnonzero(weights)
    lengths = np.bincount(labels[rows], minlength=class_count)
    firsts = np.cumsum(lengths) - lengths
    caps = weights[rows] * task.cap
    masses = task.masses(np.bincount(labels, weights, class_count))
    machines = Machines.empty(pair_count(class_count), np.zeros((class_count - 1, len(labels))))
    sizes = lengths[pairs.sides].sum(axis=1)
    costs = np.square(sizes, dtype=np.float64)
    for chosen in _batches(sizes):
        sides = pairs.sides[chosen]
        formulation = formulation_for(masses, chosen)
        batch = formulation.pose(Sides(rows, firsts[sides], lengths[sides]), caps)
        lines = np.repeat(pairs.lines[chosen].ravel(), lengths[sides].ravel())
        places = lines, batch.variables.rows
        first_dual = None if start is None else formulation.start_from(batch, start[places])
        own_settings = settings.with_share_of_time(costs[chosen].sum() / costs[chosen[0] :].sum())
        solutions = solve(matrix, batch, own_settings, first_dual)
        scales = formulation.margin_factors(solutions, matrix.definite)
        record_pairs(machines, chosen, solutions, scales, task)
        machines.variables[places] = solutions.dual * np.repeat(scales, batch.sizes)
    return machines


def record_pairs(machines: Machines, chosen: Ints, solutions: Solutions, scales: Floats, task: Softness) -> None:
    """Store all but the coefficients of consecutive pairs. ``scales`` put each one's margins at +-1."""
    machines.intercept[chosen] = solutions.biases.sum(axis=1) / solutions.biases.shape[1] * scales
    machines.unit_caps[chosen] = np.copysign(task.C, scales) if task.nu is None else scales
    machines.squared_norm[chosen] = solutions.squared_norm * scales * scales
    machines.gap[chosen] = solutions.gap
    machines.steps[chosen] = solutions.steps
    machines.factors[chosen] = solutions.factor
    machines.statuses[chosen[0] : chosen[-1] + 1] = solutions.statuses
    for index, coef in solutions.coefs.items():
        machines.coefs[int(chosen[index])] = coef * scales[index]


def formulation_for(masses: Floats | None, chosen: Ints) -> Formulation:
    """Return the formulation of the chosen pairs, from `Softness.masses`."""
    return SoftMargin() if masses is None else Hulls(masses[chosen])


def largest_nu(class_totals: Floats) -> Floats:
    """Return the largest feasible nu of each pair, from the total weight of each class (R1)."""
    sides = class_totals[pairs_of(len(class_totals)).sides]
    return np.asarray(2 * sides.min(axis=1) / sides.sum(axis=1))


def _batches(sizes: Ints) -> list[Ints]:
    """Return runs of consecutive pairs, from each pair's number of variables."""
    pairs = np.arange(len(sizes))
    batch_numbers = sizes.cumsum() // _BATCH_VARIABLES
    if not batch_numbers[-1]:
        return [pairs]
    return np.split(pairs, np.flatnonzero(np.diff(batch_numbers)) + 1)
