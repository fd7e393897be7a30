"""The objective of `SVC` or `SVR` on a span. Unlike a linear machine's, its intercept is free."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.solvers.primal.landmarks.design import SpanDesign
from hullgap.solvers.primal.linear.penalties import Penalty, RidgeOfNormal
from hullgap.solvers.primal.linear.row_loss import PlaneProblem


@dataclass(frozen=True)
class SpanProblem(PlaneProblem):
    design: SpanDesign
    lengths: Floats  # of the rows' images
    has_free_intercept = True
    _last_pull: list[Floats] = field(default_factory=list, init=False)  # some shares, and their pull

    @classmethod
    def of(
        cls,
        design: SpanDesign,
        lengths: Floats,
        caps: Floats,
        targets: Floats,
        signs: Floats,
        epsilon: float = 0.0,
        unit: float = 1.0,
    ) -> Self:
        return cls(design, caps, False, unit, targets, signs, epsilon, False, lengths)

    def on_rows(self, rows: Ints) -> Self:
        return replace(super().on_rows(rows), lengths=self.lengths[rows])

    def pull(self, shares: Floats) -> Floats:
        """A row costs a kernel value for each landmark, so only those whose share has changed are read."""
        known_shares, known_pull = self._last_pull or (self.zero_shares(), np.zeros(self.size))
        if np.count_nonzero(shares != known_shares) < np.count_nonzero(shares):
            pull = known_pull + super().pull(shares - known_shares)
        else:
            pull = super().pull(shares)
        self._last_pull[:] = shares.copy(), pull
        return pull

    def penalty(self, weights: Floats, width: float) -> Penalty:
        return RidgeOfNormal(weights, self.unit, float(self.caps.min()), max(float(self.lengths.mean()), 1.0))

    def masses(self, shares: Floats) -> Floats:
        sizes = self.caps * np.abs(shares)
        return np.array([sizes.sum(), sizes @ self.lengths])
