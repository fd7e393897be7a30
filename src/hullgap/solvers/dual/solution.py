"""What a solve gives back."""

from dataclasses import dataclass

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.results import Status
from hullgap.solvers.dual.problem import Batch


@dataclass(frozen=True)
class Solution:
    """Feasible variables, and how good they are. The figures are of the matrix as it is held, with any shift."""

    dual: Floats
    biases: Floats  # one for each group
    squared_norm: float  # of the weighted sum of images
    gap: float  # relative duality gap; NaN for an indefinite kernel
    steps: int
    status: Status
    coef: Floats | None = None  # w in explicit features, where the variables would give it less accurately
    factor: float = 1.0  # by which the solver's last variables were multiplied to give these


@dataclass(frozen=True)
class Solutions:
    """A batch's solutions: the fields of `Solution`, with an entry for each problem. An unsolved one has no status."""

    dual: Floats  # end to end
    biases: Floats
    squared_norm: Floats
    gap: Floats
    steps: Ints
    factor: Floats
    statuses: list[Status | None]
    coefs: dict[int, Floats]

    @classmethod
    def unsolved(cls, batch: Batch, dual: Floats) -> "Solutions":
        count = len(batch)
        return cls(
            dual=dual,
            biases=np.zeros(batch.totals.shape),
            squared_norm=np.zeros(count),
            gap=np.zeros(count),
            steps=np.zeros(count, np.int64),
            factor=np.ones(count),
            statuses=[None] * count,
            coefs={},
        )

    @classmethod
    def of(cls, one: Solution) -> "Solutions":
        return cls(
            dual=one.dual,
            biases=one.biases[None],
            squared_norm=np.array([one.squared_norm]),
            gap=np.array([one.gap]),
            steps=np.array([one.steps]),
            factor=np.array([one.factor]),
            statuses=[one.status],
            coefs={} if one.coef is None else {0: one.coef},
        )

    def put(self, index: int, span: slice, solution: Solution) -> None:
        """Store a problem's solution. Its steps add to those already taken."""
        self.dual[span] = solution.dual
        self.biases[index] = solution.biases
        self.squared_norm[index] = solution.squared_norm
        self.gap[index] = solution.gap
        self.steps[index] += solution.steps
        self.factor[index] = solution.factor
        self.statuses[index] = solution.status
        self.coefs.pop(index, None)
        if solution.coef is not None:
            self.coefs[index] = solution.coef

    def get(self, index: int, span: slice) -> Solution:
        return Solution(
            dual=self.dual[span],
            biases=self.biases[index],
            squared_norm=float(self.squared_norm[index]),
            gap=float(self.gap[index]),
            steps=int(self.steps[index]),
            status=self.statuses[index] or Status.STALLED,
            coef=self.coefs.get(index),
            factor=float(self.factor[index]),
        )
