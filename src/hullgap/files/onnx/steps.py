"""The steps that fill and scale rows of numbers, as a graph; and backwards in NumPy, to make rows to try it on."""

from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, Normalizer

from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.estimators.feature_maps import UnitBallScaler
from hullgap.estimators.wrappers import scaler_units
from hullgap.files.onnx.graph import Value
from hullgap.files.scaling import BALL_RADIUS, Scaling

_TINY = np.finfo(float).tiny


class NumericStep(Protocol):
    def apply(self, rows: Value) -> Value: ...

    def undo(self, rows: Floats) -> Floats:
        """Return rows that the step turns into these, or nearly."""


def numeric_step(step: Any, width: int) -> NumericStep:
    """Return the form of a `Scaling`, or of a pipeline's step, that takes so many columns."""
    if isinstance(step, Scaling):
        return _Affine(step.centre, step.spread, fill=step.fill, radius=BALL_RADIUS if step.kind == "ball" else None)
    if isinstance(step, UnitBallScaler):
        return _Affine(np.zeros(width), step.scale_, radius=step.radius)
    if isinstance(step, SimpleImputer):
        return _Filling(step)
    if isinstance(step, Normalizer):
        return _Normalising(step.norm, width)
    if (units := scaler_units(step)) is None:
        raise InputError(f"In ONNX a {type(step).__name__} must be the first step. Move it, or use the default format.")
    clips = getattr(step, "clip", False)
    limits = step.feature_range if isinstance(step, MinMaxScaler) else (-1, 1)
    return _Affine(np.zeros(width) + units.centre, units.spread, limits=limits if clips else None)


class _Affine:
    """``(x - centre) / spread``. Gaps may be filled before, and the result kept within limits or a ball."""

    def __init__(
        self, centre: Floats, spread: Any, *, fill: Any = None, limits: Any = None, radius: float | None = None
    ) -> None:
        self._centre, self._spread = centre, np.zeros(len(centre)) + spread
        self._fill, self._limits, self._radius = fill, limits, radius

    def apply(self, rows: Value) -> Value:
        graph = rows.graph
        if self._fill is not None:
            rows = graph.where(rows.is_nan(), self._fill, rows)
        rows = (rows - self._centre) / self._spread
        if self._limits is not None:  # by comparisons, which leave NaN as it is
            low, high = map(float, self._limits)
            rows = graph.where(rows < low, low, graph.where(rows > high, high, rows))
        if self._radius is not None:
            longest = (1 + self._radius) / 2
            lengths = (rows * rows).row_sums(len(self._centre)).then("Sqrt")
            rows = rows * (longest / lengths.then("Max", longest))
        return rows

    def undo(self, rows: Floats) -> Floats:
        return np.asarray(rows * self._spread + self._centre)


class _Filling:
    def __init__(self, imputer: SimpleImputer) -> None:
        try:
            self._fill = np.asarray(imputer.statistics_, np.float64)
            self.missing = np.nan if pd.isna(imputer.missing_values) else float(imputer.missing_values)
        except ValueError:
            raise InputError(
                "ONNX export has no SimpleImputer of text. Leave it out: TableEncoder takes missing cells itself."
            ) from None
        self._kept = np.flatnonzero(~np.isnan(self._fill))
        self._indicated = imputer.indicator_.features_ if imputer.add_indicator else ()

    def apply(self, rows: Value) -> Value:
        is_missing = rows.is_nan()
        if not np.isnan(self.missing):  # the rows may have been given in either precision
            is_missing = rows.then("Equal", self.missing) | rows.then("Equal", float(np.float32(self.missing)))
        parts = [rows.graph.where(is_missing, self._fill, rows).taken(self._kept)]
        if len(self._indicated):
            parts.append(is_missing.cast(np.float64).taken(self._indicated))
        return rows.graph.side_by_side(parts)

    def undo(self, rows: Floats) -> Floats:
        given = np.full((len(rows), len(self._fill)), self.missing)
        given[:, self._kept] = rows[:, : len(self._kept)]
        is_missing = np.zeros(given.shape, bool)
        is_missing[:, list(self._indicated)] = rows[:, len(self._kept) :] > 0.5
        return np.where(is_missing, self.missing, given)


class _Normalising:
    def __init__(self, norm: str, width: int) -> None:
        self._norm, self._width = norm, width

    def apply(self, rows: Value) -> Value:
        if self._norm == "max":
            sizes = rows.then("Abs").then("ReduceMax", np.ones(1, np.int64))
        elif self._norm == "l1":
            sizes = rows.then("Abs").row_sums(self._width)
        else:
            sizes = (rows * rows).row_sums(self._width).then("Sqrt")
        return rows / sizes.then("Max", _TINY)

    def undo(self, rows: Floats) -> Floats:
        return rows
