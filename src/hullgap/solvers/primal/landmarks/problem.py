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
    # The last duals, and their negative gradient.
    _last_neg_gradient: list[Floats] = field(default_factory=list, init=False)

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

    def neg_gradient(self, duals: Floats) -> Floats:
        """Update the last result from the rows whose duals changed, since a row costs a kernel value per landmark."""
        known_duals, known_neg_gradient = self._last_neg_gradient or (self.zero_duals(), np.zeros(self.size))
        if np.count_nonzero(duals != known_duals) < np.count_nonzero(duals):
            neg_gradient = known_neg_gradient + super().neg_gradient(duals - known_duals)
        else:
            neg_gradient = super().neg_gradient(duals)
        self._last_neg_gradient[:] = duals.copy(), neg_gradient
        return neg_gradient

    def penalty(self, weights: Floats, width: float) -> Penalty:
        return RidgeOfNormal(weights, self.unit, float(self.caps.min()), max(float(self.lengths.mean()), 1.0))

    def masses(self, duals: Floats) -> Floats:
        sizes = self.caps * np.abs(duals)
        return np.array([sizes.sum(), sizes @ self.lengths])
