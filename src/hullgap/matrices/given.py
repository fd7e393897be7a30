"""Kernel matrices that the user gives: as an array of values, or as a function."""

import math
import warnings
from copy import copy

import numpy as np
from scipy.linalg.lapack import dpotrf

from hullgap import costs
from hullgap.arrays import Floats, Ints, slices
from hullgap.caching import cached_property
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.matrices.kept_rows import BYTES_PER_VALUE, Between, KeptRows
from hullgap.matrices.typical import typical_size
from hullgap.native.rows import TileRows
from hullgap.native.smo import Smo
from hullgap.native.sums import Terms, kernel_sums, kernel_values
from hullgap.native.threads import Team, single_threaded_blas

_JUDGED_ROWS = 256  # whose eigenvalues speak for the whole matrix
MIN_RELATIVE_EIGENVALUE = -1e-6  # of the largest; float32 values are this far from definite
_DIAGONAL_ROWS_IN_A_CALL = 128
_SYMMETRY_PROBES = 64  # rows that are compared with their columns
_SYMMETRY_TOLERANCE = 1e-6  # relative to the largest value


class _GivenMatrix(KernelMatrix):
    @cached_property
    def definite(self) -> bool:
        """The matrix is too large to factorise, so a spread of its rows speaks for it."""
        if self.diagonal.min() < 0:
            return False
        count = min(len(self.diagonal), _JUDGED_ROWS)
        sample = np.arange(count) * (len(self.diagonal) - 1) // max(count - 1, 1)
        block = self.block(sample, sample, Team(1))
        # Far rows are shortened, or their eigenvalues would dwarf a negative one.
        lengths = np.sqrt(np.maximum(self.diagonal[sample], typical_size(self.diagonal) or 1.0))
        block /= lengths
        block /= lengths[:, None]
        with single_threaded_blas():
            return _is_definite(block)

    def _find_scales(self, values: Floats) -> Floats:
        """Return the rows' scales. Without definiteness, those come from the largest of these values."""
        if self.definite:
            return np.sqrt(self.diagonal)
        return np.full(len(self.diagonal), math.sqrt(max(values.max(), -values.min())))


class PrecomputedMatrix(_GivenMatrix):
    """The rows and columns ``places`` of an array of values."""

    def __init__(self, values: Floats, places: Ints) -> None:
        self._rows = TileRows.looked_up(values, places)
        self.diagonal = values[places, places]
        self.scales = self._find_scales(values)

    def value_work(self, float32: bool = False) -> float:
        return self._rows.value_work

    def block(self, targets: Ints, sources: Ints, team: Team) -> Floats:
        return kernel_values(self._rows, targets, self._rows, sources, team)

    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        return kernel_sums(self._rows, targets, Terms(self._rows, terms.rows, terms.coefficients[None]), team)[:, 0]

    def smo(self, float32: bool = False) -> Smo:
        return Smo(self._rows, self.diagonal, self.scales, self.least_curvature)


class FunctionMatrix(_GivenMatrix):
    """The values of ``between(left, right)``, which is called on one block of rows at a time."""

    has_smo = False

    def __init__(self, between: Between, count: int) -> None:
        self._between = between
        self._kept = KeptRows(between, np.arange(count), memory=0)
        self.diagonal = np.empty(count)
        largest = 0.0
        for part in slices(count, _DIAGONAL_ROWS_IN_A_CALL):
            rows = np.arange(part.start, part.stop)
            values = between(rows, rows)
            self.diagonal[part] = np.diagonal(values)
            largest = max(largest, float(np.abs(values).max()))
        self.scales = self._find_scales(np.array([largest]))

    def value_work(self, float32: bool = False) -> float:
        return costs.FUNCTION_WORK

    def block(self, targets: Ints, sources: Ints, team: Team) -> Floats:
        return self._kept.block(targets, sources, team)

    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        return self._kept.sums(targets, terms.rows, terms.coefficients, team)

    def for_one_problem(self, rows: Ints, memory: float) -> "FunctionMatrix":
        own = copy(self)
        own._kept = KeptRows(self._between, rows, memory)
        return own


def _is_definite(values: Floats) -> bool:
    """Return whether the least eigenvalue is near enough to zero or above. A factorisation mostly shows that sooner."""
    below_largest_eigenvalue = max(values.diagonal().max(), values.sum() / len(values))
    shifted = values.copy()
    shifted.flat[:: len(values) + 1] -= MIN_RELATIVE_EIGENVALUE * below_largest_eigenvalue
    if not dpotrf(shifted.T, overwrite_a=True, clean=False)[1]:
        return True
    eigenvalues = np.linalg.eigvalsh(values)
    return bool(eigenvalues[0] >= MIN_RELATIVE_EIGENVALUE * eigenvalues[-1])


def matrix_of_function(between: Between, count: int, memory: float) -> KernelMatrix:
    """Return the matrix of so many rows, with all its values stored if they fit in ``memory`` bytes."""
    if BYTES_PER_VALUE * count**2 > memory:
        return FunctionMatrix(between, count)
    rows = np.arange(count)
    return PrecomputedMatrix(symmetric(between(rows, rows)), rows)


def symmetric(values: Floats) -> Floats:
    """Return a square of kernel values as it is if it looks symmetric, and otherwise its symmetric part."""
    probes = slice(None, None, len(values) // _SYMMETRY_PROBES + 1)
    asymmetry = np.abs(values[probes] - values[:, probes].T).max()
    if asymmetry <= _SYMMETRY_TOLERANCE * np.abs(values[probes]).max():
        return values
    warnings.warn("The kernel matrix is not symmetric, so training uses (K + K.T) / 2.", stacklevel=2)
    return np.asarray((values + values.T) / 2)
