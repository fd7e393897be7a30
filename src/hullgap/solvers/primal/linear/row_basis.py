"""Orthonormal bases of a few wide rows. Under the squared penalty the optimum lies in their span."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dpstrf

from hullgap.arrays import Floats, dense
from hullgap.solvers.primal.linear.design import DesignMatrix


class RowBasis(ABC):
    """Weights have a line for each column of the design, and a column for each plane; coordinates likewise."""

    rows: Floats  # the coordinates of the design's own

    @abstractmethod
    def coordinates_of(self, weights: Floats) -> Floats:
        """Return the coordinates of the nearest weights in the span."""

    @abstractmethod
    def weights_at(self, coordinates: Floats) -> Floats:
        """Return the weights that have these coordinates."""


class QuickBasis(RowBasis):
    """From a pivoted Cholesky factor of the rows' inner products. Those blur small columns beside large ones."""

    def __init__(self, design: DesignMatrix) -> None:
        factor, pivots, rank, _ = dpstrf(design.inner_products(), lower=True)
        ordered = np.tril(factor[:, :rank])
        self._design, self._triangle, self._spanning = design, ordered[:rank], pivots[:rank] - 1
        self.rows = ordered[np.argsort(pivots)]

    def coordinates_of(self, weights: Floats) -> Floats:
        if not weights.any():
            return np.zeros((len(self._spanning), weights.shape[1]))
        scores = self._design.times(weights)[self._spanning]
        return np.asarray(solve_triangular(self._triangle, scores, lower=True, check_finite=False))

    def weights_at(self, coordinates: Floats) -> Floats:
        factors = np.zeros((self._design.count, coordinates.shape[1]))
        factors[self._spanning] = solve_triangular(self._triangle, coordinates, "T", lower=True, check_finite=False)
        return self._design.summed(factors)


class ExactBasis(RowBasis):
    """From the rows themselves, at many times the cost. Sorting and pivoting keep small columns' digits."""

    def __init__(self, design: DesignMatrix) -> None:
        columns = np.vstack([dense(design.X).T, np.full(design.count, design.constant)])
        order = np.argsort(-np.abs(columns).max(axis=1), kind="stable")
        sorted_basis, triangle, pivots = qr(columns[order], mode="economic", pivoting=True, check_finite=False)
        self._basis: Floats = sorted_basis[np.argsort(order)]
        self.rows = np.ascontiguousarray(triangle.T[np.argsort(pivots)])

    def coordinates_of(self, weights: Floats) -> Floats:
        return self._basis.T @ weights

    def weights_at(self, coordinates: Floats) -> Floats:
        return self._basis @ coordinates
