"""Mehrotra's predictor-corrector loop. `hullgap.solvers.dual.interior.barrier` defines its terms."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np

from hullgap.solvers.dual.interior.barrier import Centring, Prediction

_MAX_STEPS = 200
_PROGRESS = 0.9  # of the least complementarity so far, below which a step has helped
_PATIENCE = 15  # steps in a row that do not help
_MIN_GAP = 1e-20
_TO_BOUNDARY = 0.995  # of the longest feasible step
_CENTRING_POWER = 3
_TRUST_PER_STEP = 4  # times the affine step's length, since a short one predicts the second-order term badly


class CentralPath(Protocol):
    """Owns the Newton system of ``size`` variables. They may lie in several barriers, on several machines."""

    size: int

    def linearise(self, step: float) -> tuple[float, float]:
        """Advance by ``step``, factorise, and return the complementarity and the size of the objective."""

    def predict(self) -> Prediction:
        """Solve for the affine-scaling move, and return what it would do."""

    def correct(self, centring: Centring) -> float:
        """Solve for the move that is to be made, and return its reach."""


class Iterate(NamedTuple):
    """How far a path has come."""

    steps: int
    gap: float  # the complementarity over the objective
    objective: float
    is_last: bool


def follow(path: CentralPath) -> Iterator[Iterate]:
    """Take Newton steps until they no longer help, and yield after each prediction."""
    step = 0.0
    least_complementarity = math.inf
    idle_steps = 0
    with suppress(np.linalg.LinAlgError):  # rounding has ended the path
        for steps in range(_MAX_STEPS):
            with np.errstate(all="ignore"):
                complementarity, objective = path.linearise(step)
                prediction = path.predict()
            is_finite = math.isfinite(complementarity + prediction.reach + prediction.square_term)
            if not (is_finite and complementarity > 0):
                return

            idle_steps += 1
            if complementarity < _PROGRESS * least_complementarity:
                least_complementarity = complementarity
                idle_steps = 0
            gap = complementarity / objective if objective > 0 else math.inf
            is_last = idle_steps > _PATIENCE or gap < _MIN_GAP or steps == _MAX_STEPS - 1
            yield Iterate(steps, gap, objective, is_last)
            if is_last:
                return

            with np.errstate(all="ignore"):
                reach = path.correct(_centring(prediction, complementarity, path.size))
            step = _TO_BOUNDARY / max(reach, _TO_BOUNDARY)


def _centring(prediction: Prediction, complementarity: float, size: int) -> Centring:
    """Return the corrections' shares. The less the prediction would gain, the nearer the step keeps to the path."""
    step = 1 / max(prediction.reach, 1.0)
    share_left = 1 - step + step * step * prediction.square_term / complementarity
    share_left = min(max(share_left, 0.0), 1.0)
    bound_count = 2 * size
    return Centring(share_left**_CENTRING_POWER * complementarity / bound_count, min(1.0, _TRUST_PER_STEP * step))
