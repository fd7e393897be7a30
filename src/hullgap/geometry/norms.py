"""Norms: the l_p norms, with or without weights, and the norm of any symmetric convex body."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, as_vector
from hullgap.errors import InputError, OptionError
from hullgap.exports import Exportable, exported_from
from hullgap.geometry.supports import ClosedForms
from hullgap.geometry.unit_balls import UnitBall

_WEIGHT_RANGE = 1e100  # on either side of 1, which leaves room for the weighted values


@exported_from("hullgap.geometry")
@dataclass(frozen=True, init=False, repr=False)
class Norm(metaclass=Exportable):
    """``(sum of |weights_j x_j|^p)^(1/p)``. Call it on a vector, or on rows. For any other norm, see `Norm.of`.

    Parameters
    ----------
    p : float
        From 1 to infinity, which is ``float("inf")`` or ``"inf"``.
    weights : array or None
        A positive factor for each column: one over its unit. By default all are 1.

    Examples
    --------
    >>> from hullgap.geometry import Norm
    >>> float(Norm(1, weights=[2, 3])([1, -1]))
    5.0
    >>> Norm(1).dual
    Norm(p=inf)
    """

    p: float
    weights: tuple[float, ...] | None = None

    def __init__(self, p: "float | str | Norm" = 2, weights: Any = None) -> None:
        if isinstance(p, Norm):
            _require_plain_class(type(p))
            if weights is not None and p.weights is not None:
                raise OptionError("That norm has weights already. Pass its p, with the weights that you want.")
            weights = p.weights if weights is None else weights
        value = p.p if isinstance(p, Norm) else math.inf if isinstance(p, str) and p == "inf" else p
        if not (isinstance(value, Real) and float(value) >= 1):
            raise OptionError(
                f"norm must be a number from 1 to infinity ('inf'); below 1 the unit ball is not convex. Got {p!r}."
            )
        vars(self).update(p=float(value), weights=None if weights is None else _checked_weights(weights))

    @staticmethod
    def of(unit_ball: Any) -> "Norm":
        """The norm whose points of length at most 1 are that convex set, or the hull of those rows.

        The set must be symmetric about the origin, and have an interior. Its support functional is the dual norm.
        Such a norm serves `distance`, `HullClassifier`, `Hyperplane` and `Ball`. Its ``p`` is NaN, unless the set is an
        l_p ball.
        """
        ball = UnitBall(unit_ball)
        if isinstance(unit_ball, ClosedForms) and (lp_ball := unit_ball._as_lp_ball()):
            return Norm(*lp_ball)
        return BodyNorm(ball)

    def __repr__(self) -> str:
        return f"Norm(p={self.p})" if self.weights is None else f"Norm(p={self.p}, weights={list(self.weights)})"

    def __call__(self, x: Any) -> Any:
        """Return the norm of a vector, or of each row."""
        sizes = np.abs(np.asarray(x, np.float64))
        sizes *= self._factors(sizes.shape[-1])
        largest = sizes.max(axis=-1, keepdims=True)
        if math.isinf(self.p):
            return largest[..., 0][()]
        ratios = np.divide(sizes, largest, out=np.zeros_like(sizes), where=largest > 0)
        return largest[..., 0] * (ratios**self.p).sum(axis=-1) ** (1 / self.p)

    @property
    def dual(self) -> "Norm":
        """The norm that measures normals: l_q with ``1/p + 1/q = 1``, and with one over each weight."""
        q = math.inf if self.p == 1 else 1.0 if math.isinf(self.p) else self.p / (self.p - 1)
        return Norm(q, None if self.weights is None else np.reciprocal(self.weights))

    def aligned(self, w: Any) -> Floats:
        """Return a vector ``x`` of norm 1 with ``<w, x>`` equal to the dual norm of ``w`` (G3.lp); zero for zero."""
        factors = self._factors(len(w))
        w = np.asarray(w, np.float64) / factors
        if math.isinf(self.p) or not w.any():
            return np.asarray(np.sign(w) / factors)
        if self.p == 1:
            return np.asarray(np.sign(w) * (np.arange(len(w)) == np.abs(w).argmax()) / factors)
        x = np.sign(w) * (np.abs(w) / np.abs(w).max()) ** (1 / (self.p - 1)) / factors
        return np.asarray(x / self(x))

    @property
    def _is_euclidean(self) -> bool:
        return self.p == 2 and self.weights is None

    def _factors(self, width: int) -> Floats | float:
        """Return the weights, for vectors of that many columns."""
        if self.weights is None:
            return 1.0
        if len(self.weights) != width:
            raise InputError(f"The norm has {len(self.weights):,} weights for {width:,} columns. Give one for each.")
        return np.array(self.weights)

    def _on_columns(self, kept: Ints | None) -> "Norm":
        """Return the norm of vectors that have only those columns; None stands for all."""
        return self if self.weights is None or kept is None else Norm(self.p, np.take(self.weights, kept))


class BodyNorm(Norm):
    """What `Norm.of` gives, or its dual. The two exchange the ball's gauge and its support functional."""

    _ball: UnitBall
    _is_dual: bool

    def __init__(self, ball: UnitBall, is_dual: bool = False) -> None:
        vars(self).update(p=math.nan, _ball=ball, _is_dual=is_dual)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names only what is public."""
        if self._is_dual:
            return getattr, (self.dual, "dual")
        return Norm.of, (self._ball.given,)

    def __repr__(self) -> str:
        return f"Norm.of({self._ball.kind}(...))" + (".dual" if self._is_dual else "")

    def __call__(self, x: Any) -> Any:
        vectors = np.asarray(x, np.float64)
        self._factors(vectors.shape[-1])
        best: Callable[[Floats], Floats] = self.dual.aligned
        return np.apply_along_axis(lambda vector: vector @ best(vector), -1, vectors)[()]

    @property
    def dual(self) -> Norm:
        return BodyNorm(self._ball, not self._is_dual)

    def aligned(self, w: Any) -> Floats:
        self._factors(len(w))
        vector = as_vector(w, "The vector")
        if not vector.any():
            return vector
        return self._ball.normal_at(vector) if self._is_dual else self._ball.support_point(vector)

    def _factors(self, width: int) -> float:
        if self._ball.dimension != width:
            raise InputError(f"The unit ball has {self._ball.dimension} dimensions and the points {width}.")
        return 1.0


def any_norm(norm: Any) -> Norm:
    """Return a user's norm, where a body's is welcome too."""
    return norm if type(norm) is BodyNorm else Norm(norm)


def _require_plain_class(kind: type[Norm]) -> None:
    """Refuse a norm that its ``p`` and its weights do not describe."""
    if kind is BodyNorm:
        raise OptionError(
            "The norm of a body serves only distance, HullClassifier, Hyperplane and Ball: a proof could not bound its "
            "rounding. Use Norm(p, weights)."
        )
    if any(getattr(kind, name) is not getattr(Norm, name) for name in ("__call__", "dual", "aligned")):
        raise OptionError(
            f"{kind.__name__} changes the methods of Norm, which the solvers would not follow. "
            "Use Norm(p, weights), or Norm.of(unit_ball) for any other norm."
        )


def _checked_weights(weights: Any) -> tuple[float, ...]:
    values = as_vector(weights, "The norm's weights")
    for column in np.flatnonzero((values < 1 / _WEIGHT_RANGE) | (values > _WEIGHT_RANGE))[:1]:
        raise OptionError(
            f"The norm's weights must be positive, from {1 / _WEIGHT_RANGE:g} to {_WEIGHT_RANGE:g}, but weight "
            f"{column} is {values[column]:g}. For a column that should not count, leave the column out."
        )
    return tuple(values.tolist())
