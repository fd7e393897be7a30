"""The kernel matrices of hullgap's own kernels, on the CPU."""

import math
from typing import cast

import numpy as np
import scipy.sparse as sp

from hullgap import costs
from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix, dense, translated
from hullgap.caching import cached_property
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_features, finite_map
from hullgap.kernels.recipe import Measure
from hullgap.matrices.base import Expansion, FeatureOffer, Features, KernelMatrix
from hullgap.matrices.narrow import cells_of, is_narrow, nearness_of
from hullgap.matrices.rounding import Rounding
from hullgap.matrices.transform import RowTransform
from hullgap.matrices.typical import median_row, spread_sample, typical_size
from hullgap.native.cells import Nearness
from hullgap.native.rounds import Neighbours, select_neighbours
from hullgap.native.rows import WIDEST_WHOLE_ROW, TileRows
from hullgap.native.smo import ErrorFactors, Smo
from hullgap.native.sums import Terms, kernel_sums, kernel_values
from hullgap.native.threads import Team
from hullgap.native.whole import Float32Bounds

FLOAT32_ERROR = 3e-7  # measured error of a float32 kernel sum, per unit length of its coefficients
DENSE_PLANES = 2**23  # entries up to which sparse planes are filled out

_FLOAT32_VALUES = 1e20  # the range of kernel values that leaves room for their sums
_FLOAT32_COORDINATE = 1e15  # and the largest coordinate whose square does
_MAX_FLOAT32_LOSS = 1e3  # roundings
_MIN_FLOAT32_FIRST_ENTRIES = 2**17
_LARGEST_FLOAT32_BOUND = 1e-3  # on a typical row's sum, for terms whose sizes sum to 1
_LEAST_FLOAT32_DISTANCE = 1e-3  # squared, between two typical images, relative to a kernel value
_COMPARED_ROWS = 16
_MAX_COPIED_ROW_SHARE = 1 / 4  # of a matrix; to multiply more of them, it is cheaper to multiply all than to copy


class FormulaMatrix(KernelMatrix):
    """The matrix of a kernel on the rows of ``X``. Matrices that share a transform can meet in a sum.

    Without ``offers_features``, a polynomial kernel is used only through its values. So many ``threads`` prepare the
    rows.
    """

    has_formula = True
    _may_be_narrow = True
    _nearness: Nearness | None = None

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        transform: RowTransform | None = None,
        offers_features: bool = True,
        threads: int = 1,
    ) -> None:
        kernel._check_domain(X)
        self.kernel, self.X, self._threads = kernel, X, threads
        self.transform = transform or RowTransform.around(kernel, X)
        self.diagonal, self.scales = self.transform.diagonal_and_scales(X, lambda: self._first_rows)
        self._smos: dict[bool, Smo] = {}
        self.constant_shift = self.transform.constant
        self.is_local = kernel._is_local
        if offers_features and (monomials := finite_map(kernel, X.shape[1])):
            self.feature_offer = FeatureOffer(monomials.count)

    @property
    def definite(self) -> bool:
        return self.kernel.positive_semidefinite

    @property
    def reach(self) -> float:
        return 1.0 if self.transform.constant else super().reach

    @cached_property
    def float32_noise(self) -> float:
        return self.float32_value_noise

    @cached_property
    def float32_bounds(self) -> Float32Bounds | None:
        if math.isinf(self.float32_value_noise) or not self._float32_tells_rows_apart():
            return None
        rounding = Rounding.of_kept_values(self.transform, self.rows(True), self.diagonal, self._threads)
        unit_errors = rounding.bound(np.arange(len(self.diagonal)), 1.0, rounding)
        if not typical_size(unit_errors) < _LARGEST_FLOAT32_BOUND * self.typical_scale:
            return None
        has_tangent = rounding.is_relative and self.value_work(float32=True) >= costs.MIN_TANGENT_VALUE_WORK
        return Float32Bounds(unit_errors, rounding.as_source, rounding.is_relative, has_tangent)

    @cached_property
    def float32_value_noise(self) -> float:
        loss = self.transform.float32_loss
        values_fit = self.typical_scale**2 > 1 / _FLOAT32_VALUES and self.scales.max() ** 2 < _FLOAT32_VALUES
        if not (values_fit and loss < _MAX_FLOAT32_LOSS and self._longest_coordinate() < _FLOAT32_COORDINATE):
            return math.inf
        return FLOAT32_ERROR * self.typical_scale * loss

    def rows(self, float32: bool = False) -> TileRows:
        """Return the rows as the compiled loops read them."""
        return self._float32_rows if float32 else self._float64_rows

    def smo(self, float32: bool = False) -> Smo:
        if float32 not in self._smos:
            self._smos[float32] = Smo(self.rows(float32), self.diagonal, self.scales, self.least_curvature)
        return self._smos[float32]

    def value_work(self, float32: bool = False) -> float:
        return self._value_works[float32]

    def nearness(self, team: Team) -> Nearness | None:
        if self._may_be_narrow:
            if not self.is_on_gpu and is_narrow(self.transform, self._first_rows):
                cells = cells_of(self.rows(True), team)
                self._nearness = nearness_of(self.transform, cells, cells, team)
            self._may_be_narrow = False
        return self._nearness

    def sum_work(self, terms: int, float32: bool = False) -> float:
        return super().sum_work(terms, float32) * (self._nearness.share if self._nearness else 1.0)

    def block(self, targets: Ints, sources: Ints, team: Team) -> Floats:
        return kernel_values(self.rows(), targets, self.rows(), sources, team)

    def neighbours(
        self, sides: tuple[Floats, Floats], rows: Ints, seeds: Expansion, count: int, team: Team, float32: bool
    ) -> Neighbours:
        targets, seed_rows = (self.rows(float32), rows), (_owner(seeds).rows(float32), seeds.rows)
        return select_neighbours(*sides, count, targets, seed_rows, self._nearness_to(seeds, team), team)

    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        if not len(terms.rows):
            return np.zeros(len(targets))
        return self._kernel_sums(targets, terms, terms.coefficients[None], team, False)[:, 0]

    def float32_sums(self, targets: Ints, terms: Expansion, team: Team) -> tuple[Floats, Floats]:
        factors, is_relative = _owner(terms).error_factors()
        sizes = np.abs(terms.coefficients) * factors[terms.rows]
        lines = [terms.coefficients, sizes] if is_relative else [terms.coefficients]
        sums = self._kernel_sums(targets, terms, np.array(lines), team, True)
        term_sizes = sums[:, 1] if is_relative else float(sizes.sum())
        return sums[:, 0], self._rounding.bound(targets, term_sizes, _owner(terms)._rounding)

    def error_factors(self) -> ErrorFactors:
        return ErrorFactors(self._rounding.as_source, self._rounding.is_relative)

    def error_bounds(self, targets: Ints, term_sizes: Floats | float) -> Floats:
        return self._rounding.bound(targets, term_sizes, self._rounding)

    def features(self, rows: Ints) -> Features:
        coordinates = finite_features(self.kernel, dense(self.X[rows]))
        centre = median_row(coordinates)
        coordinates -= centre
        return Features(coordinates, centre, np.abs(centre))

    def planes(self, dual_coef: Matrix, vectors: Matrix, coefs: dict[int, Floats], totals: Floats) -> Matrix | None:
        if not coefs:
            return None
        return _with_rows(dual_coef @ finite_features(self.kernel, dense(vectors)), coefs)

    def _kernel_sums(self, targets: Ints, terms: Expansion, lines: Array, team: Team, float32: bool) -> Floats:
        """Return each target's sum for each line of coefficients on the terms' rows."""
        sources = Terms(_owner(terms).rows(float32), terms.rows, lines)
        return kernel_sums(self.rows(float32), targets, sources, team, self._nearness_to(terms, team))

    def _nearness_to(self, terms: Expansion, team: Team) -> Nearness | None:
        return self.nearness(team) if terms.matrix is self else None

    def _float32_tells_rows_apart(self) -> bool:
        """Return whether images lie further apart than float32 can blur. Those of rows with an offset may not."""
        if self.is_local:  # its rows are centred
            return True
        sample, rows = spread_sample(np.arange(len(self.diagonal)), _COMPARED_ROWS), self.rows(True)
        values = kernel_values(rows, sample, rows, sample, Team(1))
        squared_distances = values.diagonal() + values.diagonal()[:, None] - 2 * values
        return typical_size(squared_distances.ravel()) > _LEAST_FLOAT32_DISTANCE * self.typical_scale**2

    def _longest_coordinate(self) -> float:
        rows = self.rows(True)
        if self.transform.recipe.measure == Measure.SQUARED_DISTANCE:  # its own terms bound that, and are fewer
            return math.sqrt(-2 * float(rows.own_terms.min(initial=0.0)))
        values = rows.data.values
        return max(float(values.max(initial=0.0)), -float(values.min(initial=0.0)))

    @cached_property
    def _rounding(self) -> Rounding:
        rows = self.rows(True)
        depth = rows.data.most_entries if self.is_on_gpu else rows.data.summing_depth
        return Rounding.of(self.transform, rows, self.diagonal, depth)

    @cached_property
    def _first_rows(self) -> TileRows:
        """The rows that tell their lengths and their cost. Many wide rows may never be needed in float64."""
        are_many_and_wide = self.X.shape[1] > WIDEST_WHOLE_ROW and self.X.size >= _MIN_FLOAT32_FIRST_ENTRIES
        return self.rows(float32=are_many_and_wide and self.transform.has_float32_bounds)

    @cached_property
    def _value_works(self) -> dict[bool, float]:
        return {float32: self._first_rows.value_work_in(float32) for float32 in (False, True)}

    @cached_property
    def _float64_rows(self) -> TileRows:
        return self.transform.rows(self.X, threads=self._threads)

    @cached_property
    def _float32_rows(self) -> TileRows:
        return self.transform.rows(self.X, float32=True, threads=self._threads)


class LinearMatrix(FormulaMatrix):
    """The matrix of the centred rows. Its sums go through the explicit vector, at the cost of one kernel row."""

    has_cheap_sums = True
    float32_noise = math.inf

    def __init__(self, X: Matrix, transform: RowTransform | None = None, threads: int = 1) -> None:
        super().__init__(Linear(), X, transform, threads=threads)
        data = self.rows().data
        entries_per_row = len(data.values) / max(data.count, 1) if data.is_sparse else None
        self.feature_offer = FeatureOffer(X.shape[1], True, entries_per_row)
        self.model_offset = self.transform.model_offset
        self.constant_shift = self.model_offset**2

    @cached_property
    def float32_bounds(self) -> Float32Bounds | None:
        if math.isinf(self.float32_value_noise):
            return None
        no_factors = np.zeros(len(self.diagonal))
        return Float32Bounds(no_factors, no_factors, False, features=self.rows().data)

    @cached_property
    def centred(self) -> Matrix:
        return self.rows().data.as_matrix()

    @property
    def centre(self) -> Floats:
        return np.zeros(self.X.shape[1]) if self.transform.centre is None else self.transform.centre

    def shifts(self) -> Floats:
        return np.asarray(self.centred @ self.centre)

    def sum_work(self, terms: int, float32: bool = False) -> float:
        return costs.LINEAR_SUM_VALUES * self.value_work()

    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        direction = cast(LinearMatrix, terms.matrix).centred[terms.rows].T @ terms.coefficients
        if len(targets) > _MAX_COPIED_ROW_SHARE * len(self.diagonal):
            return np.asarray((self.centred @ direction)[targets])
        return np.asarray(self.centred[targets] @ direction)

    def features(self, rows: Ints) -> Features:
        count = len(self.diagonal)
        if np.bincount(rows, minlength=count).all():
            return self.shared_features(slice(None) if np.array_equal(rows, np.arange(count)) else rows)
        coordinates = as_matrix(sp.csr_array(self.X[rows])) if self.transform.sparse else self.X[rows]
        centre = median_row(coordinates)  # two classes of many may lie far from the others
        return Features(translated(coordinates, centre), centre - self.centre, np.abs(centre))

    def planes(self, dual_coef: Matrix, vectors: Matrix, coefs: dict[int, Floats], totals: Floats) -> Matrix:
        planes = _with_rows(dual_coef @ self.transform.centred(vectors), coefs)
        return dense(planes) + np.outer(totals, self.centre) if totals.any() else planes

    def intercepts(self, biases: Floats, planes: Matrix | None, totals: Floats) -> Floats:
        assert planes is not None
        return biases if self.transform.centre is None else np.asarray(biases - planes @ self.transform.centre)

    def shared_features(self, rows: Ints | slice) -> Features:
        """Return rows about the transform's centre, which every matrix that shares it has."""
        coordinates = self.centred if isinstance(rows, slice) else self.centred[rows]
        return Features(coordinates, np.zeros(self.X.shape[1]), np.abs(self.centre))


def cpu_matrix(
    kernel: Kernel, X: Matrix, transform: RowTransform | None = None, offers_features: bool = True, threads: int = 1
) -> FormulaMatrix:
    """Return the matrix of that kernel on the rows of ``X``."""
    if isinstance(kernel, Linear):
        return LinearMatrix(X, transform, threads)
    return FormulaMatrix(kernel, X, transform, offers_features, threads)


def _with_rows(planes: Matrix, given: dict[int, Floats]) -> Matrix:
    """Return the planes with the given ones put in. They stay sparse only if they are many."""
    if not sp.issparse(planes) or planes.shape[0] * planes.shape[1] <= DENSE_PLANES:
        planes = np.array(dense(planes), order="C")
        for row, plane in given.items():
            planes[row] = plane
        return planes
    order = np.arange(planes.shape[0])
    order[list(given)] = len(order) + np.arange(len(given))
    stacked = sp.vstack([planes, *(sp.csr_array(plane[None]) for plane in given.values())], format="csr")
    return as_matrix(stacked[order] if given else stacked)


def _owner(terms: Expansion) -> FormulaMatrix:
    """Return the matrix whose rows the terms have: this one, or one that shares its transform."""
    return cast(FormulaMatrix, terms.matrix)
