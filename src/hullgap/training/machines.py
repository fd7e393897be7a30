"""`Machines`: the solutions of a fit's dual problems, and the model that is built from them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.columns import Columns
from hullgap.matrices.base import KernelMatrix
from hullgap.models.model import Model, Sharing
from hullgap.models.pairs import pairs_of, pairwise_sharing
from hullgap.models.spaces import Space
from hullgap.results import Status
from hullgap.solvers.dual.solution import Solution
from hullgap.training.rows import MergedRows


class Support(NamedTuple):
    """The user's rows that are support vectors, class by class, with their lines of coefficients."""

    positions: Ints
    lengths: Ints  # of each class
    dual_coef: Floats


@dataclass(frozen=True)
class Machines:
    """Solved machines, filled in as they are found. Each array but ``variables`` has an entry for each machine.

    Scores are the sums of the coefficients under the kernel matrix, plus ``intercept``.
    """

    # In one process: lines of coefficients as in `hullgap.models.pairs`, with a column for each merged row.
    variables: Any
    intercept: Floats
    totals: Floats  # of the coefficients
    unit_caps: Floats  # the cap on a row of weight 1: the equivalent C
    squared_norm: Floats
    gap: Floats
    steps: Ints
    factors: Floats  # by which the solver's last variables were multiplied to give each machine's
    statuses: list[Status | None]
    coefs: dict[int, Floats]  # the planes that a solver found directly
    cap_shares: tuple[float, float] = (1.0, 1.0)  # of its cap, that a positive and a negative coefficient may reach
    fields: dict[str, Any] = field(default_factory=dict)  # extra fields for the `Fit`
    cautions: tuple[Warning, ...] = ()

    @classmethod
    def empty(cls, count: int, variables: Any) -> "Machines":
        """Return so many machines, of which none is solved yet."""
        return cls(
            variables=variables,
            intercept=np.zeros(count),
            totals=np.zeros(count),
            unit_caps=np.zeros(count),
            squared_norm=np.zeros(count),
            gap=np.zeros(count),
            steps=np.zeros(count, np.int64),
            factors=np.ones(count),
            statuses=[None] * count,
            coefs={},
        )

    @classmethod
    def of_one(
        cls, solution: Solution, variables: Any, intercept: float, unit_cap: float, total: float = 0.0
    ) -> "Machines":
        """Return the only machine of a regression or a one-class model."""
        return cls(
            variables=variables,
            intercept=np.array([intercept]),
            totals=np.array([total]),
            unit_caps=np.array([unit_cap]),
            squared_norm=np.array([solution.squared_norm]),
            gap=np.array([solution.gap]),
            steps=np.array([solution.steps]),
            factors=np.ones(1),
            statuses=[solution.status],
            coefs={} if solution.coef is None else {0: solution.coef},
        )

    @property
    def are_optimal(self) -> bool:
        return set(self.statuses) == {Status.OPTIMAL}

    def support_among(self, rows: MergedRows) -> Support:
        """Return the support vectors. Identical rows share their coefficient, each up to its own cap."""
        caps: Floats = np.zeros(0)
        if len(rows.merged.rows) < len(rows.merged.members):
            used = np.flatnonzero(self.variables.any(axis=0) & rows.merged.several)
            owners = pairs_of(rows.class_count).against[rows.labels[used]].T if rows.class_count > 1 else [[0]]
            caps = np.zeros(self.variables.shape)
            caps[:, used] = np.abs(self.unit_caps)[owners] * rows.sample_weight[used]
            caps[:, used] *= np.where(self.variables[:, used] > 0, *self.cap_shares)
        positions, dual_coef = rows.merged.share_out(self.variables, caps)
        labels = rows.given.labels[positions]
        order = (labels * len(rows.given.y) + positions).argsort()
        lengths = np.bincount(labels, minlength=rows.class_count)
        return Support(positions[order], lengths, dual_coef.take(order, axis=1))

    def as_model(
        self, matrix: KernelMatrix, space: Space, support: Support, vectors: Any, columns: Columns | None = None
    ) -> Model:
        """Return the model of these machines, which were solved on that matrix."""
        positions, lengths, dual_coef = support
        return Model.solved_on(
            matrix,
            space=space,
            support=positions,
            vectors=vectors,
            dual_coef=dual_coef,
            sharing=pairwise_sharing(lengths) if len(lengths) > 1 else Sharing.of_one(len(positions)),
            biases=self.intercept,
            totals=self.totals,
            coefs=self.coefs,
            columns=columns,
        )
