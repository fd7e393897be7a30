"""Exact Shapley values of a kernel machine's score, as a mean over background rows.

A *player* is a column, or several that come from one. A known player has the row's cells, and an unknown one the
background row's. A player's value is the integral, over ``t`` from 0 to 1, of what knowing it adds when each other
player is known with the chance ``t`` (Owen 1972). Under these kernels that is a polynomial in ``t``, for each support
vector and background row:

- In a product of factors it is ``present - absent``, times the product over the others of
  ``absent + t (present - absent)``.
- In a power of the inner product, a known player adds its ``change`` to that. The powers of a sum of independent
  changes have means that follow from their cumulants.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.polynomial import Polynomial
from scipy.special import roots_legendre

from hullgap import costs
from hullgap.arrays import Array, Floats, Ints, Matrix, dense, slices, stacked
from hullgap.kernels import Kernel
from hullgap.kernels.dot_product import SeriesKernel
from hullgap.matrices.scoring import values_against
from hullgap.native.shapley import VECTORS_AT_ONCE, Quadrature, add_shapley_values
from hullgap.native.threads import Team, single_threaded_blas

MAX_DEGREE = 8  # of a polynomial; the cumulants of a higher one cancel too many digits

_ROWS_AT_ONCE = 256  # which share the work on the background's factors
_TABLE_ENTRIES = 2**18  # of one table of factors or changes, so that it stays in the processor's cache
_BYTES_PER_ENTRY = 32  # of such a table, with the temporaries of a formula


class Machine(NamedTuple):
    """One machine's support vectors, and their coefficients."""

    kernel: Kernel
    vectors: Matrix
    coefficients: Floats


def has_shapley_values(kernel: object) -> bool:
    is_polynomial = isinstance(kernel, SeriesKernel) and kernel._degree is not None and kernel._degree <= MAX_DEGREE
    return is_polynomial or (isinstance(kernel, Kernel) and kernel._is_product)


def row_work(kernel: Kernel, terms: int) -> float:
    """Return the work of one row's values, from its background rows times the support vectors and the columns."""
    return terms * (costs.PRODUCT_GAME_WORK if kernel._is_product else costs.POWER_GAME_WORK)


def add_kernel_values(
    machine: Machine, X: Matrix, background: Matrix, players: Ints, team: Team, memory: float, values: Floats
) -> None:
    """Add the values of these few rows to their lines of ``values``. ``players`` has each column's."""
    live = _varying_columns(stacked([X, background]))
    if not (len(live) and len(machine.coefficients)):
        return
    live = live[np.argsort(players[live], kind="stable")]
    own_players, firsts = np.unique(players[live], return_index=True)
    games = _Games(dense(X[:, live]), dense(background[:, live]), firsts, machine.vectors[:, live], team, memory)
    if machine.kernel._is_product:
        sums = games.of_product(machine.kernel, machine.coefficients * _fixed_factors(machine, X[:1], live, team))
    else:
        assert isinstance(machine.kernel, SeriesKernel)
        sums = games.of_powers(machine.kernel, machine.coefficients, dense(background @ machine.vectors.T))
    values[:, own_players] += sums / background.shape[0]


def rows_at_once(X: Matrix, background: Matrix, memory: float) -> int:
    """Return how many rows to give to one call of `add_kernel_values`."""
    columns = min(X.shape[1], background.size + _ROWS_AT_ONCE * X.size // X.shape[0])
    row_bytes = columns * (background.shape[0] + VECTORS_AT_ONCE * _BYTES_PER_ENTRY)
    return int(np.clip(memory / 4 // max(row_bytes, 1), 1, _ROWS_AT_ONCE))


def _varying_columns(X: Matrix) -> Ints:
    if not sp.issparse(X):
        return np.flatnonzero((X[0] != X).any(axis=0))
    used = np.unique(X.indices).astype(np.int64)
    return used[np.flatnonzero(dense(X[:, used].max(axis=0) != X[:, used].min(axis=0)))] if len(used) else used


def _fixed_factors(machine: Machine, row: Matrix, live: Ints, team: Team) -> Floats | float:
    """Return each support vector's product over the columns that are the same in all the rows."""
    if len(live) == row.shape[1]:
        return 1.0
    fixed = np.delete(np.arange(row.shape[1]), live)
    return values_against(machine.kernel, machine.vectors[:, fixed], row[:, fixed], team)


class _Games(NamedTuple):
    """Rows, background rows and support vectors on the columns that vary. Each player's lie side by side."""

    rows: Floats
    background: Floats
    firsts: Ints  # of each player's columns
    vectors: Matrix
    team: Team
    memory: float

    def of_product(self, kernel: Kernel, coefficients: Floats) -> Floats:
        differs = self._by_player(np.logical_or, self.rows[:, None] != self.background)
        rules, sums = Quadrature(len(self.firsts)), np.zeros((len(self.rows), len(self.firsts)))
        lines = max(len(self.rows), len(self.background)) * self.rows.shape[1]
        size = VECTORS_AT_ONCE * max(self._table_entries // lines // VECTORS_AT_ONCE, 1)
        for part in slices(len(coefficients), size):
            self.team.check_time()
            padding = (part.start - part.stop) % VECTORS_AT_ONCE
            places = np.arange(part.start, part.stop + padding).clip(max=part.stop - 1)
            cells = dense(self.vectors[places]).T.copy()
            with np.errstate(over="ignore"):
                present, absent = (
                    self._by_player(np.multiply, kernel._column_factors(each[:, :, None], cells), axis=1)
                    for each in (self.rows, self.background)
                )
            own = np.append(coefficients[part], np.zeros(padding))
            threads = self.team.threads_for(differs.size * len(own) * costs.PRODUCT_GAME_WORK)
            add_shapley_values((present, absent), own, differs, rules, threads, sums)
        return sums

    def of_powers(self, kernel: SeriesKernel, coefficients: Floats, inner_products: Floats) -> Floats:
        """``inner_products`` are those of the whole background rows with the support vectors."""
        assert kernel._degree is not None
        weights_of = _power_weights(kernel.series(kernel._degree))
        sums = np.zeros((len(self.rows), len(self.firsts)))
        parts = slices(len(coefficients), self._table_entries // self.background.size)

        def add_row(row: int) -> None:
            for part in parts:
                moves = (self.rows[row] - self.background)[:, None] * dense(self.vectors[part])
                changes = self._by_player(np.add, moves).reshape(-1, len(self.firsts))
                powers = [changes]
                while len(powers) < (kernel._degree or 0):
                    powers.append(powers[-1] * changes)
                weights = weights_of(inner_products[:, part].ravel(), [np.einsum("ij->i", each) for each in powers])
                shares = np.tile(coefficients[part], len(self.background))
                sums[row] += sum((weight * shares) @ power for weight, power in zip(weights, powers, strict=False))

        with single_threaded_blas():
            self.team.run(add_row, range(len(self.rows)))
        return sums

    @property
    def _table_entries(self) -> int:
        return int(min(_TABLE_ENTRIES, self.memory / 4 / _BYTES_PER_ENTRY))

    def _by_player(self, operation: np.ufunc, table: Array, axis: int = -1) -> Array:
        is_one_each = len(self.firsts) == table.shape[axis]
        return np.ascontiguousarray(table if is_one_each else operation.reduceat(table, self.firsts, axis))


def _power_weights(series: Floats) -> Callable[[Floats, list[Floats]], list[Floats]]:
    """Return a function from inner products, and the sums of the changes' powers, to each power's weight in a value."""
    degree = len(series) - 1
    cumulants = [Polynomial([0, 1])]  # of a player's being known, as functions of its chance
    while len(cumulants) < degree:
        cumulants.append(Polynomial([0, 1, -1]) * cumulants[-1].deriv())
    nodes, node_weights = roots_legendre(degree // 2 + 1)
    chances = (nodes[:, None] + 1) / 2
    sizes = [cumulant(chances) for cumulant in cumulants]
    slopes = [cumulant.deriv()(chances[:, 0]) * node_weights / 2 for cumulant in cumulants]

    def weights_of(inner_products: Floats, power_sums: list[Floats]) -> list[Floats]:
        own = [size * total for size, total in zip(sizes, power_sums, strict=True)]
        own[0] += inner_products
        moments = [np.ones_like(own[0])]
        for n in range(1, degree):
            moments.append(sum(math.comb(n - 1, k) * own[k] * moments[n - 1 - k] for k in range(n)))
        return [
            slopes[k - 1] @ sum(series[n] * math.comb(n, k) * moments[n - k] for n in range(k, degree + 1))
            for k in range(1, degree + 1)
        ]

    return weights_of
