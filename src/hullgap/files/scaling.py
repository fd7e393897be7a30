"""Filling and scaling encoded rows, as fitted on the training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Mask, Matrix, dense, into_ball, squared_lengths
from hullgap.errors import InputError

SCALES = ("standard", "range", "ball", "none")

BALL_RADIUS = 0.9
_DENSE_LIMIT = 2**27  # entries to which sparse rows may be filled out


@dataclass(frozen=True)
class Scaling:
    """``(x - centre) / spread``, after missing values are filled in."""

    kind: str
    fill: Floats
    centre: Floats
    spread: Floats

    @classmethod
    def fitted(cls, X: Matrix, is_numeric: Mask, kind: str, weights: Floats | None = None) -> "Scaling":
        """Return the scaling of these rows. Missing numbers get the median, and one-hot columns stay 0 or 1.

        A weight, which must be above zero, counts as so many copies of its row.
        """
        if kind != "none":
            X = _filled_out(X)
        fill, centre = np.zeros((2, X.shape[1]))
        spread = np.ones(X.shape[1])
        if sp.issparse(X):
            return cls(kind, fill, centre, spread)
        for column in np.flatnonzero(is_numeric):
            values = X[:, column]
            is_missing = np.isnan(values)
            if not is_missing.all():
                fill[column] = _median(values[~is_missing], None if weights is None else weights[~is_missing])
            if kind != "none":
                filled = np.where(is_missing, fill[column], values)
                centre[column], spread[column] = _centre_and_spread(filled, kind, weights)
        if kind == "ball":
            longest = np.sqrt(squared_lengths(cls("standard", fill, centre, spread).apply(X)).max())
            spread *= (longest or 1.0) / BALL_RADIUS
        return cls(kind, fill, centre, spread)

    def apply(self, X: Matrix) -> Matrix:
        if sp.issparse(X) and self.kind == "none":
            return X
        X = _filled_out(X)
        with np.errstate(over="ignore"):
            scaled = (np.where(np.isnan(X), self.fill, X) - self.centre) / self.spread
        return into_ball(scaled, (1 + BALL_RADIUS) / 2) if self.kind == "ball" else scaled


def scaling_to_json(scaling: Scaling) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in vars(scaling).items()}


def scaling_from_json(fields: Any, width: int) -> Scaling:
    """Return the scaling. Fields that are not those of one raise the errors of indexing and conversion."""
    vectors = {name: np.array(values, np.float64).reshape(width) for name, values in fields.items() if name != "kind"}
    if not (np.isfinite(list(vectors.values())).all() and (vectors["spread"] > 0).all()):
        raise ValueError("a scaling out of range")
    return Scaling(SCALES[SCALES.index(fields["kind"])], **vectors)


def _median(values: Floats, weights: Floats | None) -> float:
    if weights is None:
        return float(np.median(values))
    order = np.argsort(values)
    sums = np.cumsum(weights[order])
    lower, upper = (values[order[np.searchsorted(sums, sums[-1] / 2, side)]] for side in ("left", "right"))
    return float(lower / 2 + upper / 2)


def _centre_and_spread(values: Floats, kind: str, weights: Floats | None) -> tuple[float, float]:
    """Return the middle of a column's range and half its length, or else its mean and standard deviation."""
    middle = values.min() / 2 + values.max() / 2
    reach = values.max() / 2 - values.min() / 2
    if kind == "range" or not reach:
        return middle, reach or 1.0
    unit = (values - middle) / reach  # so that no square overflows
    mean = np.average(unit, weights=weights)
    return middle + reach * mean, reach * np.sqrt(np.average((unit - mean) ** 2, weights=weights))


def _filled_out(X: Matrix) -> Floats:
    if sp.issparse(X) and X.shape[0] * X.shape[1] > _DENSE_LIMIT:
        raise InputError(
            f"Scaling would make these {X.shape[0]:,} x {X.shape[1]:,} sparse rows dense. Use --scale none."
        )
    return dense(X)
