"""A span in the explicit features of a linear or polynomial kernel.

A kernel value adds up the products of all columns, so beside a large column it has no digits left for the small ones.
Features keep the columns apart.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Matrix, as_matrix, dense, squared_lengths
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_features, finite_map
from hullgap.matrices.typical import median_row, spread_sample, typical_size
from hullgap.native.threads import Team

_SAMPLE_ROWS = 256
_MIN_RESOLVED_SHARE = 1e-7  # of a kernel value: a column that adds less to it is lost, or nearly


def feature_count(kernel: Kernel, width: int) -> float:
    """Return the number of the kernel's features on so many columns, which may be infinite."""
    if isinstance(kernel, Linear):
        return width
    monomials = finite_map(kernel, width)
    return np.inf if monomials is None else monomials.count


def features_of(kernel: Kernel, X: Matrix) -> Floats:
    """Return a new array of the rows' images."""
    rows = dense(as_matrix(X))
    return np.array(rows) if isinstance(kernel, Linear) else np.asarray(finite_features(kernel, rows))


def loses_columns(kernel: Kernel, X: Matrix) -> bool:
    """Return whether the values of a linear or polynomial kernel have too few digits for most columns of these rows."""
    if not np.isfinite(feature_count(kernel, X.shape[1])):
        return False
    sample = spread_sample(X, _SAMPLE_ROWS)
    if sp.issparse(sample):
        sample = sample[:, np.union1d(sample.indices, [0])]
    spreads = np.ptp(dense(sample), axis=0) / 2
    return bool(0 < typical_size(spreads) ** 2 < _MIN_RESOLVED_SHARE * squared_lengths(sample).mean())


@dataclass(frozen=True)
class FeatureSpan:
    """It has the methods of `Span`. A row's coordinates are ``whitening @ (features - centre)``."""

    kernel: Kernel
    landmarks: Matrix
    whitening: Floats  # orthonormal rows
    centre: Floats

    @classmethod
    def of(cls, kernel: Kernel, landmarks: Matrix, rows: Matrix, is_whole: bool) -> "FeatureSpan":
        """Return the span of the landmarks, or the whole feature space, with its centre amid those rows."""
        centre = median_row(features_of(kernel, spread_sample(rows, _SAMPLE_ROWS)))
        if is_whole:
            return cls(kernel, landmarks, np.eye(len(centre)), centre)
        features = features_of(kernel, landmarks).T
        order = np.argsort(-np.abs(features).max(axis=1))  # with the largest first, QR keeps the digits of each
        basis = np.empty(features.shape)
        basis[order] = np.linalg.qr(features[order]).Q
        return cls(kernel, landmarks, np.ascontiguousarray(basis.T), centre)

    @property
    def rank(self) -> int:
        return len(self.whitening)

    @property
    def filled_width(self) -> int:
        return len(self.centre)

    def dual_coef(self, normals: Floats) -> Floats:
        """Return the features' weights in each of these vectors, which are given by their coordinates."""
        return np.asarray(normals @ self.whitening)

    def landmark_coef(self, weights: Floats) -> Floats:
        """Return the coefficients on the landmarks whose sums come nearest to those weights of the features."""
        features = features_of(self.kernel, self.landmarks)
        peaks = np.abs(features).max(axis=0)
        peaks[peaks == 0] = 1.0
        return np.asarray(np.linalg.lstsq((features / peaks).T, (weights / peaks).T)[0].T)

    def scores(self, X: Matrix, dual_coef: Floats, team: Team, float32: bool = False) -> Floats:
        return np.asarray(self._centred(X) @ dual_coef.T)

    def sums(self, X: Matrix, coefficients: Floats, team: Team) -> Floats:
        return np.asarray(coefficients @ self._centred(X))

    def coordinates(self, X: Matrix, team: Team, float32: bool = False) -> Array:
        centred = self._centred(X)
        return centred if self.rank == len(self.centre) else np.asarray(centred @ self.whitening.T)

    def squared_lengths(self, X: Matrix) -> Floats:
        """Return the squared lengths of the rows' images, measured from the centre."""
        return squared_lengths(self._centred(X))

    def _centred(self, X: Matrix) -> Floats:
        features = features_of(self.kernel, X)
        features -= self.centre
        return features
