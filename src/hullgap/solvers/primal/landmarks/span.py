"""The span of some landmarks' images, and rows' coordinates in an orthonormal basis of it."""

from dataclasses import replace

import numpy as np

from hullgap.arrays import Array, Floats, Matrix, as_matrix, slices
from hullgap.kernels import Kernel, Linear
from hullgap.matrices.columns import columns_to_keep, dropped_factors, new_rows
from hullgap.matrices.transform import RowTransform
from hullgap.native.rows import TileRows
from hullgap.native.sums import Terms, kernel_sums, kernel_values
from hullgap.native.threads import Team

_PANELS = 8  # in which a triangular matrix is multiplied, to leave out most of its zeros
_MIN_PANEL_WIDTH = 64
_FLOAT32_ERROR = 0.1  # of a coordinate, at most; it adds its square to the Hessian
_UNDERFLOWING = 1e-15  # kernel values whose products would be subnormal in float32, and so very slow


def plain_transform(kernel: Kernel, X: Matrix) -> RowTransform:
    """Return a transform that does not shift the kernel, since a span moves with the origin."""
    transform = replace(RowTransform.around(kernel, X), constant=0.0)
    return replace(transform, centre=None) if isinstance(kernel, Linear) else transform


class Span:
    """A row's coordinates are ``whitening @ kernel(landmarks, row)``, and ``whitening`` is lower triangular.

    The methods take a few thousand rows of any numeric type. Their float32 results may overflow.
    """

    def __init__(self, kernel: Kernel, landmarks: Matrix, whitening: Floats) -> None:
        self.kernel, self.landmarks, self.whitening = kernel, landmarks, whitening
        self.rank = len(whitening)
        self._columns = columns_to_keep(landmarks, kernel)
        narrowed = self._columns.narrowed(landmarks)
        self._transform = plain_transform(kernel, narrowed)
        self._all = np.arange(self.rank)
        with np.errstate(over="ignore"):
            self.rows = {float32: self._transform.rows(narrowed, float32) for float32 in (False, True)}
            self._whitenings: dict[bool, Array] = {False: whitening, True: whitening.astype(np.float32)}

    def __reduce__(self) -> tuple[type, tuple[Kernel, Matrix, Floats]]:
        return Span, (self.kernel, self.landmarks, self.whitening)

    @property
    def filled_width(self) -> int:
        """The columns to which a sparse row is filled out; zero if it stays sparse."""
        return 0 if self._transform.sparse else self.rows[False].data.width

    def suits_float32(self, X: Matrix, team: Team) -> bool:
        """Return whether float32 keeps at least about one digit of each coordinate of rows like these."""
        exact = self.coordinates(X, team)
        with np.errstate(all="ignore"):
            errors = self.coordinates(X, team, float32=True) - exact
            return bool((np.linalg.norm(errors, axis=0) <= _FLOAT32_ERROR * np.linalg.norm(exact, axis=0)).all())

    def dual_coef(self, normals: Floats) -> Floats:
        """Return the landmarks' coefficients in each of these vectors, which are given by their coordinates."""
        return np.asarray(normals @ self.whitening)

    def squared_lengths(self, X: Matrix) -> Floats:
        """Return the squared lengths of the rows' images."""
        return self.kernel._diagonal(as_matrix(X))

    def scores(self, X: Matrix, dual_coef: Floats, team: Team, float32: bool = False) -> Floats:
        """Return each row's kernel sum with each line of coefficients on the landmarks."""
        rows, factors = self.prepared(X, float32)
        sums = kernel_sums(rows, np.arange(rows.count), Terms(self.rows[float32], self._all, dual_coef), team)
        return sums if factors is None else sums * factors[:, None]

    def sums(self, X: Matrix, coefficients: Floats, team: Team) -> Floats:
        """Return each landmark's kernel sum with these coefficients on the rows."""
        rows, factors = self.prepared(X, False)
        line = coefficients if factors is None else coefficients * factors
        return kernel_sums(self.rows[False], self._all, Terms(rows, np.arange(rows.count), line[None]), team)[:, 0]

    def coordinates(self, X: Matrix, team: Team, float32: bool = False) -> Array:
        """Return the rows' coordinates, in that precision."""
        rows, factors = self.prepared(X, float32)
        whitening = self._whitenings[float32]
        values = kernel_values(rows, np.arange(rows.count), self.rows[float32], self._all, team)
        if factors is not None:
            values *= factors[:, None]
        if float32:
            values[np.abs(values) < _UNDERFLOWING] = 0.0
        values = values.astype(whitening.dtype, copy=False)
        for panel in reversed(slices(self.rank, max(-(-self.rank // _PANELS), _MIN_PANEL_WIDTH))):
            values[:, panel] = values[:, : panel.stop] @ whitening[panel, : panel.stop].T
        return values

    def prepared(self, X: Matrix, float32: bool) -> tuple[TileRows, Floats | None]:
        """Return the rows for the compiled loops, and what their dropped columns multiply their values by."""
        X = as_matrix(X)
        return new_rows(self._columns, self._transform, X, float32), dropped_factors(self._columns, self.kernel, X)
