"""The loops of the linear machines: products with their rows, smoothed losses, and coordinate descent."""

from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.native.library import (
    CDesign,
    CResidualLoss,
    CSlope,
    CSmoothing,
    CSmoothingSums,
    CSweeps,
    in_one_piece,
    index_pointer,
    library,
    pointer,
)
from hullgap.native.rows import RowData


def _read(array: Floats, *shape: int) -> int | None:
    return pointer(array, np.float64, *shape)


def _written(array: Floats, *shape: int) -> int | None:
    return pointer(array, np.float64, *shape, is_written=True)


class DesignRows:
    """Float64 rows with one more column, which holds ``constant``."""

    def __init__(self, rows: RowData, constant: float) -> None:
        assert not rows.is_float32
        self.rows, self.count, self.width = rows, rows.count, rows.width + 1
        self.struct = CDesign(rows.struct, constant)
        self.inner_products: Floats | None = None  # of the rows with each other, once a solver has needed them

    def times(self, weights: Floats, threads: int) -> Floats:
        """Return each row's inner product with the weights."""
        weights, scores = in_one_piece(weights, np.float64), np.empty(self.count)
        library().call("multiply_rows", self.struct, _read(weights, self.width), threads, _written(scores, self.count))
        return scores

    def summed(self, factors: Floats, threads: int, are_squared: bool = False) -> Floats:
        """Return the sum of the rows, or of their squared entries, times the factors."""
        total = np.empty(self.width)
        given = self.struct, _read(factors, self.count), are_squared
        library().call("sum_rows", *given, threads, _written(total, self.width))
        return total

    def add_square(self, rows: Ints, factors: Floats, threads: int, square: Floats) -> None:
        """Add the outer products of these dense rows, times their factors, to a symmetric matrix."""
        assert not self.rows.is_sparse
        given = self.struct, index_pointer(rows, self.count), _read(factors, self.count), len(rows)
        library().call("add_square", *given, threads, _written(square, self.width, self.width))


class ResidualLoss(NamedTuple):
    """Each row costs its cap times the part of its residual beyond ``epsilon``, or times that part's square."""

    signs: Floats  # of the residuals that cost; 0 where both do
    caps: Floats
    epsilon: float
    is_squared: bool

    def struct(self, count: int) -> Any:
        return CResidualLoss(_read(self.signs, count), _read(self.caps, count), self.epsilon, self.is_squared, count)

    def with_excess(self, residuals: Floats, duals: Floats) -> tuple[float, float]:
        """Return the loss of these residuals, and by how much it exceeds the lower bound that the duals give."""
        sums = CSmoothingSums()
        library().call("sum_losses", self.struct_at(residuals, duals), sums)
        return sums.loss, sums.excess

    def clearance(self, residuals: Floats, duals: Floats) -> Floats:
        """Return how far each residual is from the kink at which its dual would change; negative if it is past it."""
        clearance = np.empty(len(residuals))
        library().call("find_clearance", self.struct_at(residuals, duals), _written(clearance, len(residuals)))
        return clearance

    def struct_at(self, residuals: Floats, duals: Floats, width: float = 0.0) -> Any:
        count = len(residuals)
        return CSmoothing(self.struct(count), _read(residuals, count), _read(duals, count), width)


class Smoothing:
    """A loss with its kinks rounded off. ``cpu/linear.hpp`` defines the terms. The arrays may change in place."""

    def __init__(self, loss: ResidualLoss, residuals: Floats, duals: Floats, width: float) -> None:
        self._count = len(residuals)
        self._arrays = loss, residuals, duals  # which the pointers lead to
        self._struct = loss.struct_at(residuals, duals, width)

    def response(self) -> tuple[Floats, Floats, Any]:
        """Return each row's dual and curvature, and their `SmoothingSums`."""
        duals, curvature, sums = np.empty(self._count), np.empty(self._count), CSmoothingSums()
        library().call("smooth", self._struct, _written(duals, self._count), _written(curvature, self._count), sums)
        return duals, curvature, sums

    def slope_at(self, falls: Floats, step: float) -> tuple[float, float]:
        """Return how fast the loss falls, and its curvature, when the residuals have fallen by ``step * falls``."""
        slope = CSlope()
        library().call("slope_at", self._struct, _read(falls, self._count), step, slope)
        return slope.descent_rate, slope.curvature


def project_on_simplex(values: Floats) -> Floats:
    """Move each row, in place, to the nearest numbers that are not negative and sum to 1. Return the array."""
    count, width = values.shape
    assert width > 0
    library().call("project_on_simplex", _written(values, count, width), count, width)
    return values


class Sweeps:
    """Coordinate descent on ``count`` coordinates, or only ``among`` some of them.

    Each method goes on until solved, or to ``max_visits`` in all.
    """

    def __init__(self, count: int, seed: int, among: Ints | None = None) -> None:
        self._count, self._order = count, np.arange(count) if among is None else np.array(among, np.int64)
        size = len(self._order)
        self._struct = CSweeps(index_pointer(self._order, count, is_written=True), size, size, 0, seed, np.inf)

    @property
    def visits(self) -> int:
        return int(self._struct.visits)

    @property
    def is_solved(self) -> bool:
        """Whether a sweep over all the coordinates found none that violated by more than the tolerance."""
        return bool(self._struct.is_solved)

    def aim_at(self, tolerance: float) -> None:
        self._struct.tolerance = tolerance
        self._struct.is_solved = False

    def by_rows(
        self, design: DesignRows, loss: ResidualLoss, targets: Floats, max_visits: int, dual: Floats, weights: Floats
    ) -> None:
        count = self._count_of(design.rows)
        given = design.struct, loss.struct(count), _read(targets, count)
        state = self._struct, _written(dual, count), _written(weights, design.width)
        library().call("descend_by_rows", *given, max_visits, *state)

    def by_columns(
        self, columns: RowData, loss: ResidualLoss, max_visits: int, residuals: Floats, weights: Floats
    ) -> None:
        state = self._struct, _written(residuals, columns.width), _written(weights, self._count_of(columns))
        library().call("descend_by_columns", columns.struct, loss.struct(columns.width), max_visits, *state)

    def jointly(
        self, design: DesignRows, labels: Ints, caps: Floats, max_visits: int, duals: Floats, weights: Floats
    ) -> None:
        count, classes = self._count_of(design.rows), duals.shape[1]
        given = design.struct, index_pointer(labels, classes, count), _read(caps, count), classes
        state = self._struct, _written(duals, count, classes), _written(weights, design.width, classes)
        library().call("descend_jointly", *given, max_visits, *state)

    def _count_of(self, data: RowData) -> int:
        assert data.count == self._count and not data.is_float32
        return data.count
