"""From weighted classes to solved machines, with the margins at +-1 (R5)."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.columns import Columns
from hullgap.matrices.base import KernelMatrix
from hullgap.models.model import Model
from hullgap.models.pairs import pair_count, pairs_of, pairwise_sharing
from hullgap.models.spaces import Space
from hullgap.results import Status
from hullgap.solvers.dual.dispatch import solve
from hullgap.solvers.dual.formulations import Formulation, Hulls, Sides, SoftMargin
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solutions
from hullgap.solvers.settings import Settings

_BATCH_VARIABLES = 2**19  # of the pairs that are posed and solved together


class Margin(NamedTuple):
    """How soft each machine is. Either ``C``, which may be infinite, or a ``nu`` for all pairs or for each."""

    C: float = math.inf
    nu: float | Floats | None = None

    @property
    def cap(self) -> float:
        """The cap on the variable of a row of weight 1, as the problem is posed."""
        return self.C if self.nu is None else 1.0

    def masses(self, class_totals: Array) -> Floats | None:
        """Return what each side's variables sum to in each pair, or None if it is not a hull problem."""
        if self.nu is not None:
            totals = class_totals[pairs_of(len(class_totals)).sides]
            return np.asarray(np.minimum(self.nu * totals.sum(axis=1) / 2, totals.min(axis=1)))
        if math.isinf(self.C):
            return np.ones(pair_count(len(class_totals)))
        return None


@dataclass(frozen=True)
class Machines:
    """The solutions of all pairs, filled in as they are found. Each field but the first has an entry for each pair.

    Scores are the sums of ``dual_coef`` under the kernel matrix, plus ``intercept``.
    """

    dual_coef: Floats  # in the lines of `hullgap.models.pairs`, with a column for each row of the kernel matrix
    intercept: Floats
    unit_caps: Floats  # the cap on a row of weight 1: the equivalent C
    squared_norm: Floats
    gap: Floats
    steps: Ints
    factors: Floats  # by which the solver's last variables were multiplied to give each machine's
    statuses: list[Status | None]
    coefs: dict[int, Floats]  # the planes that a solver found directly

    @classmethod
    def empty(cls, class_count: int, row_count: int) -> "Machines":
        """Return machines of which none is solved yet."""
        count = pair_count(class_count)
        return cls(
            dual_coef=np.zeros((class_count - 1, row_count)),
            intercept=np.zeros(count),
            unit_caps=np.zeros(count),
            squared_norm=np.zeros(count),
            gap=np.zeros(count),
            steps=np.zeros(count, np.int64),
            factors=np.ones(count),
            statuses=[None] * count,
            coefs={},
        )

    @property
    def are_optimal(self) -> bool:
        return set(self.statuses) == {Status.OPTIMAL}

    def record(
        self, chosen: Ints, solved: Solutions, margin: Margin, formulation: Formulation, definite: bool
    ) -> Floats:
        """Enter all but the coefficients of a run of pairs, and return the factor on the variables of each."""
        scales = formulation.margin_factors(solved, definite)
        self.intercept[chosen] = solved.biases.mean(axis=1) * scales
        self.unit_caps[chosen] = np.copysign(margin.C, scales) if margin.nu is None else scales
        self.squared_norm[chosen] = solved.squared_norm * scales * scales
        self.gap[chosen] = solved.gap
        self.steps[chosen] = solved.steps
        self.factors[chosen] = solved.factor
        self.statuses[chosen[0] : chosen[-1] + 1] = solved.statuses
        for index, coef in solved.coefs.items():
            self.coefs[int(chosen[index])] = coef * scales[index]
        return scales

    def as_model(
        self,
        matrix: KernelMatrix,
        space: Space,
        support: Ints,
        lengths: Ints,
        vectors: Any,
        dual_coef: Floats,
        columns: Columns | None = None,
    ) -> Model:
        """Return the model of these machines, given their support vectors class by class."""
        return Model.solved_on(
            matrix,
            space=space,
            support=support,
            vectors=vectors,
            dual_coef=dual_coef,
            sharing=pairwise_sharing(lengths),
            biases=self.intercept,
            totals=np.zeros(len(self.intercept)),
            coefs=self.coefs,
            columns=columns,
        )


def largest_nu(class_totals: Floats) -> Floats:
    """Return the largest feasible nu of each pair, from the total weight of each class (R1)."""
    sides = class_totals[pairs_of(len(class_totals)).sides]
    return np.asarray(2 * sides.min(axis=1) / sides.sum(axis=1))


def fit_machines(
    matrix: KernelMatrix,
    labels: Ints,
    sample_weight: Floats,
    margin: Margin,
    settings: Settings,
    start: Floats | None = None,
) -> Machines:
    """Return the solved machines of all pairs.

    ``labels`` ascend. Rows of zero weight take no part. ``start`` is laid out like the result's ``dual_coef``.
    """
    class_count = int(labels[-1]) + 1
    pairs = pairs_of(class_count)
    rows = np.flatnonzero(sample_weight)
    lengths = np.bincount(labels[rows], minlength=class_count)
    firsts = np.cumsum(lengths) - lengths
    caps = sample_weight[rows] * margin.cap
    masses = margin.masses(np.bincount(labels, sample_weight, class_count))

    machines = Machines.empty(class_count, len(labels))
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
        scales = machines.record(chosen, solutions, margin, formulation, matrix.definite)
        machines.dual_coef[places] = solutions.dual * np.repeat(scales, batch.sizes)
    return machines


def largest_pair(labels: Ints, caps: Floats) -> tuple[Problem, Ints]:
    """Return the soft-margin problem of the two largest classes, and the number of rows in each pair."""
    lengths = np.bincount(labels)
    sides = pairs_of(len(lengths)).sides
    sizes = lengths[sides].sum(axis=1)
    largest = sides[[sizes.argmax()]]
    rows = Sides(np.arange(len(labels)), (np.cumsum(lengths) - lengths)[largest], lengths[largest])
    return SoftMargin().pose(rows, caps)[0], sizes


def formulation_for(masses: Floats | None, chosen: Ints) -> Formulation:
    """Return the formulation of the chosen pairs, from `Margin.masses`."""
    return SoftMargin() if masses is None else Hulls(masses[chosen])


def _batches(sizes: Ints) -> list[Ints]:
    """Return runs of consecutive pairs, from each pair's number of variables."""
    pairs = np.arange(len(sizes))
    batch_numbers = sizes.cumsum() // _BATCH_VARIABLES
    if not batch_numbers[-1]:
        return [pairs]
    return np.split(pairs, np.flatnonzero(np.diff(batch_numbers)) + 1)
