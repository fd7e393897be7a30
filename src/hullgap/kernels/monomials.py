"""The monomials of a row's columns, up to a degree, and the scale that makes them a kernel's features."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, dense, slices, spans
from hullgap.caching import cached_property

_ENTRIES_AT_ONCE = 2**17
_MIN_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class Monomials:
    """In order of degree, and within a degree as words in a dictionary: 1, a, b, a^2, a b, b^2, ..."""

    width: int
    degree: int

    @property
    def count(self) -> int:
        return math.comb(self.width + self.degree, self.degree)

    @cached_property
    def starts(self) -> list[int]:
        """Where each degree begins, and where the last ends."""
        return [0] + [math.comb(self.width + degree, degree) for degree in range(self.degree + 1)]

    @cached_property
    def lineage(self) -> tuple[Ints, Ints, Ints]:
        """Each monomial is a parent times its first column. Return parents, those columns, their powers."""
        parent, column, power = (np.zeros(self.count, np.int64) for _ in range(3))
        column[0] = self.width
        for degree in range(1, self.degree + 1):
            before, first, end = self.starts[degree - 1 : degree + 2]
            eligible = before + np.searchsorted(column[before:first], np.arange(self.width))
            parent[first:end] = parents = spans(eligible, first - eligible)
            column[first:end] = np.repeat(np.arange(self.width), first - eligible)
            power[first:end] = np.where(column[parents] == column[first:end], power[parents], 0) + 1
        return parent, column, power

    def scales(self, series: Floats) -> Floats:
        """Return ``sqrt(a_N N! / (e_1! ... e_D!))`` for each monomial (S.map)."""
        parent, _, power = self.lineage
        roots = np.ones(self.count)
        scales = np.full(self.count, math.sqrt(series[0]))
        for degree in range(1, self.degree + 1):
            block = slice(*self.starts[degree : degree + 2])
            roots[block] = roots[parent[block]] * np.sqrt(degree / power[block])
            scales[block] = roots[block] * math.sqrt(series[degree])
        return scales

    def factors(self, index: int) -> list[tuple[int, int]]:
        """Return the columns of one monomial, each with its power."""
        parent, column, power = self.lineage
        found = []
        while index:
            found.append((int(column[index]), int(power[index])))
            for _ in range(found[-1][1]):
                index = int(parent[index])
        return found

    def name(self, index: int, columns: Any) -> str:
        words = [f"{columns[j]}^{power}" if power > 1 else str(columns[j]) for j, power in self.factors(index)]
        return " ".join(words) or "1"

    def exponents(self) -> Ints:
        parent, column, _ = self.lineage
        exponents = np.zeros((self.count, self.width), np.int64)
        for degree in range(1, self.degree + 1):
            block = np.arange(*self.starts[degree : degree + 2])
            exponents[block] = exponents[parent[block]]
            exponents[block, column[block]] += 1
        return exponents

    def of(self, X: Matrix, scales: Floats) -> Matrix:
        """Return the scaled monomials of each row; sparse if the rows are."""
        if sp.issparse(X):
            return self._of_sparse(X, scales)
        out = np.empty((len(X), self.count))
        rows_at_once = max(_ENTRIES_AT_ONCE // self.count, _MIN_ROWS_AT_ONCE)
        with np.errstate(over="ignore", invalid="ignore"):
            for part in slices(len(X), rows_at_once):
                np.multiply(self.down_columns(X[part]).T, scales, out=out[part])
        return out

    def down_columns(self, X: Matrix) -> Any:
        """Return the plain monomials, one column for each row of ``X``. They are exact for an object array."""
        columns = np.ascontiguousarray(dense(X).T)
        values = np.empty((self.count, columns.shape[1]), columns.dtype)
        values[0] = 1
        values[1 : self.width + 1] = columns[: self.count - 1]
        for column, parents, children in self._runs:
            np.multiply(values[parents], columns[column], out=values[children])
        return values

    @cached_property
    def _runs(self) -> list[tuple[int, slice, slice]]:
        """From degree 2 on, the monomials of one first column have consecutive parents."""
        runs = []
        for degree in range(2, self.degree + 1):
            end = first = self.starts[degree]
            for column in range(self.width):
                length = math.comb(self.width - column + degree - 2, degree - 1)
                runs.append((column, slice(end - length, end), slice(first, first + length)))
                first += length
        return runs

    def _of_sparse(self, X: Matrix, scales: Floats) -> Matrix:
        from sklearn.preprocessing import PolynomialFeatures

        values = sp.csr_array(PolynomialFeatures(self.degree).fit_transform(X))
        values.data *= scales[values.indices]
        return as_matrix(values)
