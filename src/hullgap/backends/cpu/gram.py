"""The kernel matrix of a set of rows. It is never stored: it gives blocks and weighted sums on request."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import EPSILON, Array, Floats, Ints, Matrix, slices
from hullgap.backends.cpu.sums import Terms, kernel_sums, kernel_values, one_sum
from hullgap.backends.rounding import Rounding
from hullgap.backends.rows import TABLE_FORMULA, Formula, Frame, Rows, as_rows_matrix, table_rows
from hullgap.backends.threads import Team
from hullgap.backends.typical import typical_size
from hullgap.caching import cached_property
from hullgap.kernels import Kernel, Linear

FLOAT32_ERROR = 3e-7  # measured error of a float32 kernel sum, per unit length of its coefficients

_FLOAT32_RANGE = 1e20  # of kernel values and of coordinates' squares, with room for their sums
_MOST_FLOAT32_LOSS = 1e3  # roundings


class Expansion(NamedTuple):
    """A weighted sum of rows' images in the feature space."""

    gram: "Gram"
    rows: Ints
    coefficients: Floats

    @property
    def mass(self) -> float:
        """The coefficients' sizes times their rows' scales, summed. A sum's rounding error grows with it."""
        return float(np.abs(self.coefficients) @ self.gram.scales[self.rows])


class Gram(ABC):
    """A kernel value is at most the product of its two rows' ``scales``, and off by about a rounding of that."""

    diagonal: Floats
    scales: Floats
    fast_noise = math.inf  # likely error of a typical row's float32 sum, per unit 2-norm of the scaled coefficients
    offset = 0.0  # how far the model's origin lies from that of the matrix
    kernel: Kernel | None = None
    is_on_gpu = False

    @cached_property
    def largest(self) -> float:
        """A bound on the size of every value."""
        return float(self.scales.max(initial=0.0)) ** 2

    @cached_property
    def typical_scale(self) -> float:
        return typical_size(self.scales)

    @property
    def noise(self) -> float:
        """The likely error of a typical row's float64 sum, per unit of `Expansion.mass`."""
        return 2 * EPSILON * self.typical_scale

    def noise_of(self, rows: Ints, mass: Floats | float) -> Floats:
        """Return the likely error of each of these rows' float64 sums."""
        return np.asarray(2 * EPSILON * mass * self.scales[rows])

    @property
    @abstractmethod
    def definite(self) -> bool:
        """Whether the matrix is taken to be positive semidefinite."""

    @abstractmethod
    def value_work(self, fast: bool = False) -> float: ...

    @abstractmethod
    def fill(self, targets: Ints, sources: Ints, out: Floats, team: Team, fast: bool = False) -> None:
        """Write a block of the matrix into the first columns of ``out``."""

    @abstractmethod
    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        """The inner product of each target's image with ``terms``."""

    def fast_sums(self, targets: Ints, terms: Expansion, team: Team) -> tuple[Floats, Floats]:
        """The same in float32, with a bound on the error of each. Only if ``fast_noise`` is finite."""
        raise NotImplementedError

    @property
    def reach(self) -> float:
        """A bound on the length of any row's image."""
        return math.sqrt(self.largest)

    def sum_work(self, terms: int, fast: bool = False) -> float:
        """The work of one target's sum."""
        return terms * self.value_work(fast)

    def block(self, targets: Ints, sources: Ints, team: Team) -> Floats:
        out = np.empty((len(targets), len(sources)))
        self.fill(targets, sources, out, team)
        return out

    def times(self, rows: Ints, weights: Floats, team: Team) -> Floats:
        """The submatrix on ``rows`` times ``weights``."""
        used = np.flatnonzero(weights)
        return self.sums(rows, Expansion(self, rows[used], weights[used]), team)

    def _sample_is_definite(self) -> bool:
        """A user's matrix is too large to factorise, so a spread of its rows speaks for it."""
        if self.diagonal.min() < 0:
            return False
        sample = np.unique(np.linspace(0, len(self.diagonal) - 1, 256).astype(np.int64))
        block = self.block(sample, sample, Team(1))
        # Far rows are shortened, or their eigenvalues would dwarf a negative one.
        lengths = np.sqrt(np.maximum(self.diagonal[sample], typical_size(self.diagonal) or 1.0))
        eigenvalues = np.linalg.eigvalsh(block / lengths / lengths[:, None])
        return bool(eigenvalues[0] >= -1e-6 * eigenvalues[-1])

    def _scales_of_values(self, largest: float) -> Floats:
        """Return the scales of a user's matrix, whose values are known to be at most ``largest``."""
        return np.sqrt(self.diagonal) if self.definite else np.full(len(self.diagonal), math.sqrt(largest))


class TiledGram(Gram):
    """A matrix whose values compiled code can produce."""

    @abstractmethod
    def tiles(self, fast: bool = False) -> tuple[Formula, Rows]: ...

    def value_work(self, fast: bool = False) -> float:
        return self.tiles(fast)[1].value_work

    def fill(self, targets: Ints, sources: Ints, out: Floats, team: Team, fast: bool = False) -> None:
        kernel_values(*self.tiles(fast), targets, self.tiles(fast)[1], sources, out, team)

    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        assert isinstance(terms.gram, TiledGram)
        if not len(terms.rows):
            return np.zeros(len(targets))
        return self._kernel_sums(targets, terms.gram, one_sum(terms.rows, terms.coefficients), team, False)[:, 0]

    def _kernel_sums(self, targets: Ints, sources: "TiledGram", terms: Terms, team: Team, fast: bool) -> Floats:
        return kernel_sums(*self.tiles(fast), targets, sources.tiles(fast)[1], terms, team)


class KernelGram(TiledGram):
    """Of a built-in kernel, as changed by its `Frame`."""

    kernel: Kernel

    def __init__(self, kernel: Kernel, X: Matrix, frame: Frame | None = None) -> None:
        kernel._check_domain(X)
        self.kernel, self.X, self.frame = kernel, X, frame or Frame.around(kernel, X)
        self.diagonal, self.scales = self.frame.diagonal(X, lambda: self._exact[1])

    @cached_property
    def fast_noise(self) -> float:
        loss = self.frame.float32_loss
        values_fit = self.typical_scale**2 > 1 / _FLOAT32_RANGE and self.largest < _FLOAT32_RANGE
        if not (values_fit and loss < _MOST_FLOAT32_LOSS):
            return math.inf
        coordinates = self._fast[1].values
        longest = max(float(coordinates.max(initial=0.0)), -float(coordinates.min(initial=0.0)))
        return FLOAT32_ERROR * self.typical_scale * loss if longest**2 < _FLOAT32_RANGE**1.5 else math.inf

    @property
    def definite(self) -> bool:
        return self.kernel.positive_semidefinite

    def tiles(self, fast: bool = False) -> tuple[Formula, Rows]:
        return self._fast if fast else self._exact

    def fast_sums(self, targets: Ints, terms: Expansion, team: Team) -> tuple[Floats, Floats]:
        assert isinstance(terms.gram, KernelGram)
        lines, size = self.fast_lines(terms)
        both = Terms(terms.rows, lines, np.array([0, len(terms.rows)]), np.arange(len(lines))[None])
        sums = self._kernel_sums(targets, terms.gram, both, team, True)
        return sums[:, 0], self.fast_bounds(targets, sums[:, 1] if len(lines) > 1 else size, terms.gram)

    def fast_lines(self, terms: Expansion) -> tuple[Array, float]:
        """The coefficients in float32, and the terms' sizes: as a second line to be summed, or else as a total."""
        assert isinstance(terms.gram, KernelGram)
        sizes = np.abs(terms.coefficients) * terms.gram._rounding.as_source[terms.rows]
        lines = [terms.coefficients, sizes] if self._rounding.is_relative else [terms.coefficients]
        return np.array(lines, np.float32), float(sizes.sum())

    def fast_bounds(self, targets: Ints, sizes: Floats | float, sources: "KernelGram") -> Floats:
        return self._rounding.bound(targets, sizes, sources._rounding)

    @cached_property
    def _rounding(self) -> Rounding:
        return Rounding.of(self.frame, self._fast[1], self.diagonal)

    @property
    def reach(self) -> float:
        return 1.0 if self.frame.constant else super().reach

    @cached_property
    def _exact(self) -> tuple[Formula, Rows]:
        return self.frame.formula(False), self.frame.rows(self.X, False)

    @cached_property
    def _fast(self) -> tuple[Formula, Rows]:
        return self.frame.formula(True), self.frame.rows(self.X, True)


class LinearGram(KernelGram):
    """Sums go through the explicit weight vector, at the cost of one kernel row."""

    def __init__(self, X: Matrix, frame: Frame | None = None) -> None:
        super().__init__(Linear(), X, frame)
        self.fast_noise = math.inf
        self.offset = self.frame.offset

    @cached_property
    def centred(self) -> Matrix:
        return as_rows_matrix(self._exact[1])

    def sum_work(self, terms: int, fast: bool = False) -> float:
        return 10 * self.value_work()

    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        assert isinstance(terms.gram, LinearGram)
        direction = terms.gram.centred[terms.rows].T @ terms.coefficients
        if 4 * len(targets) > len(self.diagonal):
            return np.asarray((self.centred @ direction)[targets])
        return np.asarray(self.centred[targets] @ direction)


def gram_of(kernel: Kernel, X: Matrix, frame: Frame | None = None) -> KernelGram:
    return LinearGram(X, frame) if isinstance(kernel, Linear) else KernelGram(kernel, X, frame)


class TableGram(TiledGram):
    """The rows and columns ``places`` of a matrix that the user computed."""

    def __init__(self, table: Floats, places: Ints) -> None:
        self._rows = table_rows(table, places)
        self.diagonal = table[places, places]
        self.scales = self._scales_of_values(max(float(table.max()), -float(table.min())))

    @cached_property
    def definite(self) -> bool:
        return self._sample_is_definite()

    def tiles(self, fast: bool = False) -> tuple[Formula, Rows]:
        return TABLE_FORMULA, self._rows


class CalledGram(Gram):
    """Of a user's function, called on one block of rows at a time."""

    _BLOCK = 1024

    def __init__(self, between: Callable[[Ints, Ints], Any], count: int) -> None:
        self._between = between
        rows = np.arange(count)
        largest, self.diagonal = 0.0, np.empty(count)
        for part in slices(count, 128):
            values = between(rows[part], rows[part])
            self.diagonal[part] = np.diagonal(values)
            largest = max(largest, float(np.abs(values).max()))
        self.scales = self._scales_of_values(largest)

    @cached_property
    def definite(self) -> bool:
        return self._sample_is_definite()

    def value_work(self, fast: bool = False) -> float:
        return 20.0

    def fill(self, targets: Ints, sources: Ints, out: Floats, team: Team, fast: bool = False) -> None:
        for part in slices(len(targets), self._BLOCK**2 // max(len(sources), 1)):
            team.check_time()
            out[part, : len(sources)] = self._between(targets[part], sources)

    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        total = np.zeros(len(targets))
        for sources in slices(len(terms.rows), self._BLOCK):
            for part in slices(len(targets), self._BLOCK):
                team.check_time()
                total[part] += self._between(targets[part], terms.rows[sources]) @ terms.coefficients[sources]
        return total
