"""Bounds on the least value of a C-SVC objective that hold in spite of rounding (R5, F1)."""

import math

import numpy as np

from hullgap.arrays import Floats, Mask, Matrix, squared_lengths
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.brackets import Bracket, HullPair, bounded_scores, length_bound
from hullgap.proofs.kernel_sums import UNIT, bounded_sums


class Objective:
    """``|W|^2 / 2 + sum of cap * hinge``, for a model's own ``W`` and intercept and for its multipliers."""

    def __init__(
        self, kernel: Kernel, X: Matrix, positive: Mask, caps: Floats, multipliers: Floats, w: Floats | None, b: float
    ) -> None:
        self._signs, self._caps = np.where(positive, 1.0, -1.0), caps
        self._multipliers, self._b = multipliers, b
        self._signed = signed = self._signs * multipliers
        used = np.flatnonzero(signed)
        self._w = self._summed = None
        if isinstance(kernel, Linear) and w is not None:
            pair, centre = HullPair.full(X, positive).centred()
            self._w, self._scores, self._errors = w, *bounded_scores(pair.X, w, pair.slack)
            self._b = math.fsum([b, *(w * centre)])
            self._errors += 4 * UNIT * (abs(b) + np.abs(w * centre).sum())
            self._summed = bounded_scores(
                pair.X[used].T.tocsr() if hasattr(X, "tocsr") else pair.X[used].T, signed[used], pair.slack
            )
            self._reach = math.sqrt(squared_lengths(pair.X).max())
        else:
            self._scores, self._errors = bounded_sums(kernel, X, X[used], signed[used])
            self._reach = math.sqrt(kernel._largest(X))

    def bracket(self, scale: float, caution: float = 1.0) -> Bracket:
        """The dual's value, and the primal's with ``W`` and the intercept multiplied by ``scale``."""
        slack = caution * 16 * UNIT
        if self._w is None or self._summed is None:
            own = summed = length_bound(self._signed, self._scores, self._errors, caution)
        else:
            grow = 1 + (len(self._w) + 8) * slack
            own, summed = Norm(2)(self._w) * grow, Norm(2)(np.abs(self._summed[0]) + caution * self._summed[1]) * grow
        # The multipliers become feasible by taking this much off the heavier class.
        excess = 1.01 * caution * abs(math.fsum(self._signed))
        gain, cost = math.fsum(self._multipliers) - excess, (summed + excess * self._reach) ** 2 / 2
        hinges = np.maximum(1 + slack - scale * self._worst_margins(caution), 0)
        upper = ((scale * own) ** 2 / 2 + math.fsum(self._caps * hinges)) * (1 + slack)
        return Bracket(max(float(gain * (1 - slack) - cost * (1 + slack)), 0.0), float(upper))

    def best_scale(self, caution: float) -> float:
        """Of the scales that put one of the rows nearest the margin just clear of it."""
        margins = self._worst_margins(caution)
        near = np.sort(margins[(margins > 0.9) & (margins < 1 + 1e-9)])
        trials = (1 + 64 * caution * UNIT) / near[np.linspace(0, len(near) - 1, min(len(near), 12)).astype(int)]
        return min([1.0, *trials.tolist()], key=lambda scale: self.bracket(scale, caution).upper)

    def _worst_margins(self, caution: float) -> Floats:
        rounding = 8 * UNIT * (np.abs(self._scores) + abs(self._b))
        return np.asarray(self._signs * (self._scores + self._b) - caution * (self._errors + rounding))
