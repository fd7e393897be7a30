"""A linear machine's rows, with a constant last column for the intercept."""

from abc import ABC, abstractmethod

import numpy as np
import scipy.sparse as sp

from hullgap import costs
from hullgap.arrays import Floats, Ints, Matrix, as_matrix, slices
from hullgap.caching import cached_property
from hullgap.native.linear import DesignRows
from hullgap.native.rows import RowData
from hullgap.native.threads import Team

_SQUARE_CALL_WORK = 2 * costs.LONGEST_CALL  # whatever the thread count, on which no sum may depend


class Products(ABC):
    """What Newton's method needs of the rows. They need not be stored."""

    count: int
    width: int  # with the constant column

    @abstractmethod
    def on_rows(self, rows: Ints) -> "Products":
        """Return the products of these rows alone."""

    @abstractmethod
    def times(self, weights: Floats) -> Floats:
        """Return each row's score, or its scores if the weights have a column for each plane."""

    @abstractmethod
    def summed(self, factors: Floats) -> Floats:
        """Return the sum of the rows times the factors."""

    @abstractmethod
    def weighted_square(self, factors: Floats) -> Floats:
        """Return ``rows.T @ diag(factors) @ rows``. A row whose factor is zero is not read."""

    def roughly_times(self, direction: Floats) -> Floats:
        """Return the scores' change along a direction. Its errors may slow Newton's method, but never mislead it."""
        return self.times(direction)

    def squares_summed(self, factors: Floats) -> Floats:
        """Return the diagonal of `weighted_square`."""
        return np.diagonal(self.weighted_square(factors))


class DesignMatrix(Products):
    """The products of stored rows, which are never copied as a whole nor made dense."""

    def __init__(self, X: Matrix, constant: float, team: Team, rows: DesignRows | None = None) -> None:
        self.X, self.constant, self.team = X, constant, team
        self.rows = rows or DesignRows(RowData.of(X), constant)
        self.count, self.width = self.rows.count, self.rows.width
        self.pass_work = costs.design_pass_work(self.count, X.size, sp.issparse(X))
        self._threads = team.threads_for(self.pass_work)

    def on_rows(self, rows: Ints) -> "DesignMatrix":
        return DesignMatrix(self.X[rows], self.constant, self.team)

    def with_team(self, team: Team) -> "DesignMatrix":
        return DesignMatrix(self.X, self.constant, team, self.rows)

    def times(self, weights: Floats) -> Floats:
        if weights.ndim == 1:
            return self.rows.times(weights, self._threads)
        return np.asarray(self.X @ weights[:-1] + self.constant * weights[-1])

    def summed(self, factors: Floats) -> Floats:
        """Return the sum of the rows times the factors, or a column of such sums for each column of factors."""
        if factors.ndim == 1:
            return self.rows.summed(factors, self._threads)
        return np.vstack([self.X.T @ factors, self.constant * factors.sum(axis=0)])

    def squares_summed(self, factors: Floats) -> Floats:
        return self.rows.summed(np.ascontiguousarray(factors), self._threads, are_squared=True)

    def weighted_square(self, factors: Floats) -> Floats:
        if not sp.issparse(self.X):
            return self._dense_square(factors)
        square = np.empty((self.width, self.width))
        square[:-1, :-1] = self.rows.rows.weighted_square(factors)
        square[-1] = square[:, -1] = self.constant * self.summed(factors)
        return square

    @cached_property
    def square_work(self) -> float:
        """The work of `weighted_square` on all the rows."""
        if sp.issparse(self.X):
            return float((np.diff(self.X.indptr) ** 2.0).sum() / 2)
        return self.pass_work + self.count * self.width**2 / costs.FLOPS

    def inner_products(self) -> Floats:
        """Return ``rows @ rows.T``, for dense rows. The machines of all classes share it, and must not change it."""
        if self.rows.inner_products is None:
            products = np.full((self.count, self.count), self.constant**2)
            for part in slices(self.width - 1, int(costs.LONGEST_CALL * costs.FLOPS / self.count**2)):
                self.team.check_time()
                products += self.X[:, part] @ self.X[:, part].T
            self.rows.inner_products = products
        return self.rows.inner_products

    def columns(self) -> RowData:
        """Return a copy that has a row for each weight."""
        last = np.full((1, self.count), self.constant)
        if sp.issparse(self.X):
            return RowData.of(as_matrix(sp.vstack([self.X.T.tocsr(), sp.csr_array(last)])))
        return RowData.of(np.vstack([self.X.T, last]))

    def _dense_square(self, factors: Floats) -> Floats:
        rows = np.flatnonzero(factors != 0)
        row_work = self.square_work / self.count
        threads = self.team.threads_for(len(rows) * row_work)
        square = np.zeros((self.width, self.width))
        for span in slices(len(rows), int(_SQUARE_CALL_WORK / row_work)):
            self.team.check_time()
            self.rows.add_square(rows[span], factors, threads, square)
        return square
