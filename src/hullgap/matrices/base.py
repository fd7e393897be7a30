"""What a kernel matrix offers. It is never stored: it gives blocks and weighted sums on request."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from hullgap.arrays import EPSILON, Floats, Ints, Matrix
from hullgap.caching import cached_property
from hullgap.errors import GpuFull
from hullgap.matrices.narrow import NEGLIGIBLE
from hullgap.matrices.typical import typical_size
from hullgap.native.cells import Nearness
from hullgap.native.rounds import Neighbours
from hullgap.native.smo import ErrorFactors, Smo
from hullgap.native.threads import Team
from hullgap.native.whole import Float32Bounds

_MIN_CURVATURE = 1e-290
_SUM_ERROR = 2 * EPSILON + NEGLIGIBLE  # per unit of mass: the rounding, and the terms that may be left out


class Expansion(NamedTuple):
    """A weighted sum of rows' images in the feature space."""

    matrix: "KernelMatrix"
    rows: Ints
    coefficients: Floats

    @classmethod
    def of(cls, matrix: "KernelMatrix", rows: Ints, coefficients: Floats) -> "Expansion":
        """Return the sum without its terms of zero."""
        used = (coefficients != 0).nonzero()[0]
        return cls(matrix, rows[used], coefficients[used])

    @property
    def mass(self) -> float:
        """The coefficients' sizes times their rows' scales, summed. A sum's rounding error grows with it."""
        return float(np.abs(self.coefficients) @ self.matrix.scales[self.rows])


class Features(NamedTuple):
    """Rows as explicit coordinates in the feature space, less a point amid them."""

    coordinates: Matrix
    centre: Floats  # what was taken off the matrix's own images
    offset: Floats  # for each column, how far the rows lie from the origin of the model that scores them


class FeatureOffer(NamedTuple):
    """What `KernelMatrix.features` would give."""

    width: int
    is_stored: bool = False  # the features are the rows themselves, and so cost no memory
    entries_per_row: float | None = None  # if they are sparse


class KernelMatrix(ABC):
    """The inner products of some rows' images.

    A value is at most the product of its two rows' ``scales``, and is off by about one rounding of that product.
    To keep its digits, the matrix may hold the kernel's values less ``shifts[i] + shifts[j] + constant_shift``.
    Variables that sum to zero cannot see that, and `hullgap.solvers.dual.dispatch.solve` makes up for it otherwise.
    """

    diagonal: Floats
    scales: Floats
    constant_shift = 0.0

    feature_offer: FeatureOffer | None = None
    float32_noise = math.inf
    """The likely error of a typical row's float32 sum, per unit length of the coefficients times their scales."""

    float32_value_noise = math.inf
    """The same, if the sum is of float32 kernel values. It may be finite for a matrix that has no `float32_sums`."""

    float32_bounds: Float32Bounds | None = None
    """How to bound a sum of kept float32 kernel values, if those are of any use."""

    model_offset = 0.0
    """How far the images lie from the origin of the model that scores them, which rounds in proportion."""

    is_local = False
    """Whether the values fall with distance, so that a row has neighbours."""

    has_cheap_sums = False
    """Whether a sum costs the same however many terms it has."""

    has_smo = True
    """Whether the compiled loops can compute the values."""

    is_looked_up = False
    """Whether the values are gathered from a large table, which blocks would do several times for each."""

    has_formula = False
    is_on_gpu = False

    @property
    @abstractmethod
    def definite(self) -> bool:
        """Whether the matrix is taken to be positive semidefinite."""

    @abstractmethod
    def value_work(self, float32: bool = False) -> float:
        """Return the work of one value."""

    @abstractmethod
    def block(self, targets: Ints, sources: Ints, team: Team) -> Floats:
        """Return the values of those rows and columns."""

    @abstractmethod
    def sums(self, targets: Ints, terms: Expansion, team: Team) -> Floats:
        """Return the inner product of each target's image with the terms."""

    def float32_sums(self, targets: Ints, terms: Expansion, team: Team) -> tuple[Floats, Floats]:
        """Return the same in float32, and a bound on the error of each. Only if ``float32_noise`` is finite."""
        raise NotImplementedError

    def error_factors(self) -> ErrorFactors:
        """Return what the size of a float32 term is made of."""
        raise NotImplementedError

    def error_bounds(self, targets: Ints, term_sizes: Floats | float) -> Floats:
        """Return a bound on the error of each target's float32 sum, whose terms have that total size."""
        raise NotImplementedError

    def neighbours(
        self, sides: tuple[Floats, Floats], rows: Ints, seeds: Expansion, count: int, team: Team, float32: bool
    ) -> Neighbours:
        """Return `select_neighbours` for variables with those rows. Only if the matrix ``is_local``."""
        raise NotImplementedError

    def features(self, rows: Ints) -> Features:
        """Return those rows' coordinates. Only if there is a ``feature_offer``."""
        raise NotImplementedError

    def leave_gpu(self, error: GpuFull) -> None:
        """Work on the CPU from here on, if the user allows that; and otherwise raise the error."""
        raise error

    def smo(self, float32: bool = False) -> Smo | None:
        """Return SMO on this matrix, if it ``has_smo``."""
        return None

    def for_one_problem(self, rows: Ints, memory: float) -> "KernelMatrix":
        """Return the matrix for one thread's solve on those rows. It may keep so many bytes of their values."""
        return self

    def nearness(self, team: Team) -> Nearness | None:
        """Return which terms of a sum matter, if many do not. The first call may take a while."""
        return None

    def shifts(self) -> Floats | None:
        """Return each row's share of the shift, if there is any."""
        return None

    def planes(self, dual_coef: Matrix, vectors: Matrix, coefs: dict[int, Floats], totals: Floats) -> Matrix | None:
        """Return each machine's ``w`` in explicit features, where a model should score rows with that.

        A row of ``dual_coef`` is a machine's coefficients on the ``vectors``, which sum to its total. ``coefs`` has
        the planes that a solver found directly.
        """
        return None

    def intercepts(self, biases: Floats, planes: Matrix | None, totals: Floats) -> Floats:
        """Return the machines' intercepts under the kernel itself, from their biases under this matrix."""
        return biases - totals * self.constant_shift

    @property
    def reach(self) -> float:
        """A bound on the length of any row's image."""
        return float(self.scales.max(initial=0.0))

    @cached_property
    def unit_errors(self) -> Floats:
        """Each row's `error_bounds`, if its terms' sizes sum to 1."""
        return self.error_bounds(np.arange(len(self.diagonal)), 1.0)

    @cached_property
    def typical_scale(self) -> float:
        return typical_size(self.scales)

    @cached_property
    def least_curvature(self) -> float:
        """Below this, the squared distance between two typical rows' images is rounding."""
        return max(EPSILON * self.typical_scale**2, _MIN_CURVATURE)

    @cached_property
    def noise(self) -> float:
        """The likely error of a typical row's float64 sum, per unit of `Expansion.mass`."""
        return float(_SUM_ERROR * self.typical_scale)

    def noise_of(self, rows: Ints, mass: Floats | float) -> Floats:
        """Return the likely error of each of these rows' float64 sums."""
        return np.asarray(_SUM_ERROR * mass * self.scales[rows])

    def sum_work(self, terms: int, float32: bool = False) -> float:
        """Return the work of one target's sum of that many terms."""
        return terms * self.value_work(float32)

    def times(self, rows: Ints, dual: Floats, team: Team) -> Floats:
        """Return the submatrix on ``rows`` times ``dual``."""
        return self.sums(rows, Expansion.of(self, rows, dual), team)
