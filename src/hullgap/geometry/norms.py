"""The l_p norms."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hullgap.arrays import Floats
from hullgap.errors import OptionError


@dataclass(frozen=True, init=False)
class Norm:
    """``(sum of |x_j|^p)^(1/p)`` for ``p`` from 1 to infinity (``float("inf")`` or ``"inf"``)."""

    p: float

    def __init__(self, p: "float | str | Norm" = 2) -> None:
        value = p.p if isinstance(p, Norm) else math.inf if isinstance(p, str) and p == "inf" else p
        if not (isinstance(value, Real) and float(value) >= 1):
            raise OptionError(
                f"norm must be a number from 1 to infinity ('inf'); below 1 the unit ball is not convex. Got {p!r}."
            )
        object.__setattr__(self, "p", float(value))

    def __call__(self, x: Any) -> Any:
        """The norm of a vector, or of each row."""
        sizes = np.abs(np.asarray(x, np.float64))
        largest = sizes.max(axis=-1, keepdims=True)
        if math.isinf(self.p):
            return largest[..., 0][()]
        ratios = np.divide(sizes, largest, out=np.zeros_like(sizes), where=largest > 0)
        return largest[..., 0] * (ratios**self.p).sum(axis=-1) ** (1 / self.p)

    @property
    def dual(self) -> "Norm":
        """l_q with ``1/p + 1/q = 1``: it measures normals and weights."""
        return Norm(math.inf if self.p == 1 else 1.0 if math.isinf(self.p) else self.p / (self.p - 1))

    def aligned(self, w: Any) -> Floats:
        """A vector ``x`` of norm 1 with ``<w, x>`` equal to the dual norm of ``w`` (G3.lp); zero for zero."""
        w = np.asarray(w, np.float64)
        if math.isinf(self.p) or not w.any():
            return np.asarray(np.sign(w))
        if self.p == 1:
            return np.asarray(np.sign(w) * (np.arange(len(w)) == np.abs(w).argmax()))
        x = np.sign(w) * (np.abs(w) / np.abs(w).max()) ** (1 / (self.p - 1))
        return np.asarray(x / self(x))
