"""Bounds on the least value of each machine's objective that hold in spite of rounding (R5, F1).

Any model gives a value above it, and any feasible coefficients give a dual value below it.
"""

import math

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Mask, Matrix, squared_lengths
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.brackets import Bracket, HullPair, bounded_scores, length_bound
from hullgap.proofs.kernel_sums import SAFETY, UNIT, bounded_sums

_SLACK = 16 * UNIT  # covers the few roundings of a sum of terms of one sign
_NEAR_MARGIN = 0.9, 1 + 1e-9  # the margins of rows that a slightly larger model could clear
_SCALES_TRIED = 12
_CLEARANCE = 64 * UNIT


class BoundedMachine:
    """A model, ``w`` or else the weighted sum of images, with its intercept ``b``; and bounds on what it gives.

    Linear rows are centred if the feasible coefficients sum to zero, and so cannot see it.
    """

    def __init__(
        self, kernel: Kernel, X: Matrix, coefficients: Floats, w: Floats | None, b: float, sums_to_zero: bool = True
    ) -> None:
        self.coefficients = coefficients
        self.b = b
        used = np.flatnonzero(coefficients)
        self._w = self._summed = None
        if isinstance(kernel, Linear) and w is not None:
            pair = HullPair.full(X, coefficients > 0)
            centre = np.zeros(len(w))
            if sums_to_zero:
                pair, centre = pair.centred()
            self._w = w
            self.b = math.fsum([b, *(w * centre)])
            self._scores, self._errors = bounded_scores(pair.X, w, pair.slack)
            self._errors += 4 * UNIT * (abs(b) + np.abs(w * centre).sum())
            columns = pair.X[used].T.tocsr() if sp.issparse(X) else pair.X[used].T
            self._summed = bounded_scores(columns, coefficients[used], pair.slack)
            self._reach = math.sqrt(squared_lengths(pair.X).max())
        else:
            self._scores, self._errors = bounded_sums(kernel, X, X[used], coefficients[used])
            self._reach = math.sqrt(kernel._largest(X))

    def scores(self, caution: float) -> tuple[Floats, Floats]:
        """Return each row's score, with the intercept, and a bound on its error."""
        rounding = 8 * UNIT * (np.abs(self._scores) + abs(self.b))
        return self._scores + self.b, caution * (self._errors + rounding)

    def lengths(self, moved: float, caution: float) -> tuple[float, float]:
        """Return bounds on the model's length, and on the weighted sum's once that much coefficient is ``moved``."""
        if self._w is None or self._summed is None:
            own = summed = length_bound(self.coefficients, self._scores, self._errors, caution)
        else:
            grow = 1 + (len(self._w) + 8) * caution * _SLACK
            sums, errors = self._summed
            own = Norm(2)(self._w) * grow
            summed = Norm(2)(np.abs(sums) + caution * errors) * grow
        return own, summed + moved * self._reach

    def imbalance(self, total: float, caution: float) -> float:
        """Return a bound on how far the coefficients' sum lies from the total."""
        return SAFETY * caution * (abs(math.fsum([*self.coefficients, -total])) + _SLACK * total)


def tube_bracket(
    machine: BoundedMachine, targets: Floats, caps: Floats, epsilon: float, nu: float | None, caution: float
) -> Bracket:
    """Bound ``|W|^2 / 2 + sum of cap * max(|target - score| - epsilon, 0)``.

    With ``nu``, the objective has ``nu * epsilon * sum of caps`` added, and is least over ``epsilon`` as well.
    """
    slack = caution * _SLACK
    scores, errors = machine.scores(caution)
    misses = (np.abs(targets - scores) + errors) * (1 + slack) - epsilon * (1 - slack)
    budget = (nu or 0.0) * math.fsum(caps)
    moved = machine.imbalance(0.0, caution)  # off the heavier side, which makes the coefficients feasible
    own, summed = machine.lengths(moved, caution)
    upper = (own * own / 2 + math.fsum(caps * np.maximum(misses, 0)) + budget * epsilon) * (1 + slack)

    centred = targets - np.median(targets)
    gains = centred * machine.coefficients
    mass = math.fsum(np.abs(machine.coefficients)) * (1 + slack)
    gain = math.fsum(gains) - slack * math.fsum(np.abs(gains)) - moved * np.abs(centred).max() * (1 + slack)
    if nu is None:
        gain -= epsilon * mass
    elif mass > budget * (1 - slack):  # scaling the coefficients down makes them feasible, and their sum no longer
        gain *= budget * (1 - slack) / mass
    lower = gain * (1 - slack) - summed * summed / 2 * (1 + slack)
    return Bracket(float(lower) if lower > 0 else 0.0, float(upper))


def one_class_bracket(machine: BoundedMachine, caps: Floats, nu: float, caution: float) -> Bracket:
    """Bound ``|W|^2 / 2 + nu * intercept * sum of caps + sum of cap * max(-score, 0)``, which is never positive."""
    slack = caution * _SLACK
    scores, errors = machine.scores(caution)
    total = nu * math.fsum(caps)
    own, summed = machine.lengths(machine.imbalance(total, caution), caution)
    cost = own * own / 2 + math.fsum(caps * np.maximum(errors - scores, 0))
    upper = cost + total * machine.b + slack * (cost + total * abs(machine.b))
    return Bracket(-summed * summed / 2 * (1 + slack), float(upper))


class Objective:
    """``|W|^2 / 2 + sum of cap * hinge``, for a model's own ``W`` and intercept and for its multipliers."""

    def __init__(
        self, kernel: Kernel, X: Matrix, positive: Mask, caps: Floats, multipliers: Floats, w: Floats | None, b: float
    ) -> None:
        self._signs = np.where(positive, 1.0, -1.0)
        self._caps = caps
        self._multipliers = multipliers
        self._machine = BoundedMachine(kernel, X, self._signs * multipliers, w, b)

    def bracket(self, scale: float, caution: float = 1.0) -> Bracket:
        """Return the dual's value, and the primal's with ``W`` and the intercept multiplied by ``scale``."""
        slack = caution * _SLACK
        # The multipliers become feasible by taking this much off the heavier class.
        excess = self._machine.imbalance(0.0, caution)
        own, summed = self._machine.lengths(excess, caution)
        gain = math.fsum(self._multipliers) - excess
        cost = summed**2 / 2
        hinges = np.maximum(1 + slack - scale * self._worst_margins(caution), 0)
        upper = ((scale * own) ** 2 / 2 + math.fsum(self._caps * hinges)) * (1 + slack)
        return Bracket(max(float(gain * (1 - slack) - cost * (1 + slack)), 0.0), float(upper))

    def best_scale(self, caution: float) -> float:
        """Return the best of 1 and some scales that each put a row near the margin just clear of it."""
        margins = self._worst_margins(caution)
        least, most = _NEAR_MARGIN
        near = np.sort(margins[(margins > least) & (margins < most)])
        tried = np.linspace(0, len(near) - 1, min(len(near), _SCALES_TRIED)).astype(int)
        trials = (1 + caution * _CLEARANCE) / near[tried]
        return min([1.0, *trials.tolist()], key=lambda scale: self.bracket(scale, caution).upper)

    def _worst_margins(self, caution: float) -> Floats:
        scores, errors = self._machine.scores(caution)
        return np.asarray(self._signs * scores - errors)
