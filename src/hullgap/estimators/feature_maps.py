"""Transformers into a kernel's feature space, and into the unit ball that some kernels need."""

import math
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix, into_ball, slices, squared_lengths
from hullgap.errors import InputError, OptionError, require_number
from hullgap.kernels.dot_product import finite_map
from hullgap.kernels.expansion import TruncatedMap, degree_for, require_expandable
from hullgap.kernels.naming import kernel_named
from hullgap.proofs.kernel_sums import require_definite

MAX_SAMPLE = 10_000


class _Transformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def _rows(self, X: Any, fitting: bool = False) -> Matrix:
        if not fitting:
            check_is_fitted(self)
        return as_matrix(validate_data(self, X, reset=fitting, accept_sparse="csr", dtype=np.float64))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class FeatureMap(_Transformer):
    """The explicit features of a series or Gaussian kernel: scaled monomials, with readable names.

    An infinite series is cut after ``max_degree``, or at the least degree that keeps every kernel value
    among the fitted rows within ``max_error``. Sparse rows give sparse features.

    Attributes
    ----------
    degree_, n_output_features_ : int
        Known after ``fit``, which allocates no features.
    error_bound_ : float
        The most by which an inner product of two fitted rows' features misses the kernel.
    """

    def __init__(self, kernel: Any, max_degree: int | None = None, *, max_error: float | None = None) -> None:
        self.kernel, self.max_degree, self.max_error = kernel, max_degree, max_error

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._rows(X, fitting=True)
        kernel = kernel_named(self.kernel, X)
        require_expandable(kernel)
        kernel._check_domain(X)
        finite, degree = finite_map(kernel, X.shape[1]), self.max_degree
        if self.max_error is not None:
            require_number("max_error", self.max_error, above=0)
            if degree is not None:
                raise OptionError("Give max_degree or max_error, not both: each decides the other.")
            degree = degree_for(kernel, self.max_error, float(squared_lengths(X).max()))
        elif degree is None and finite is None:
            raise OptionError(f"{kernel!r} has infinitely many features. Give max_degree or max_error.")
        if degree is not None:
            require_number("max_degree", degree, least=0, whole=True)
        self.degree_ = int(min(math.inf if degree is None else degree, finite.degree if finite else math.inf))
        self._map = cut = TruncatedMap(kernel, X.shape[1], self.degree_)
        self._blocks = [range(*cut.monomials.starts[n : n + 2]) for n in np.flatnonzero(cut.series)]
        self.n_output_features_ = sum(map(len, self._blocks))
        self.error_bound_ = float(cut.tail(X).max())
        return self

    def transform(self, X: Any) -> Matrix:
        rows = self._rows(X)
        features = self._map(rows)
        features = features if self.n_output_features_ == features.shape[1] else features[:, self._kept()]
        return sp.csr_matrix(features) if sp.isspmatrix(X) else features

    def truncation_error(self, X: Any) -> Floats:
        """For each row, the length of the features cut off. Two rows' kernel is missed by at most their product."""
        rows = self._rows(X)
        self._map.kernel._check_domain(rows)
        return np.sqrt(self._map.tail(rows))

    @property
    def powers_(self) -> Ints:
        """The exponent of each column in each feature."""
        check_is_fitted(self)
        return self._map.monomials.exponents()[self._kept()]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Such as ``age^2 income``."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([self._map.monomials.name(index, names) for index in self._kept().tolist()], object)

    def _kept(self) -> Ints:
        """Degrees with a zero coefficient have no features."""
        return np.concatenate([np.arange(block.start, block.stop) for block in [range(0), *self._blocks]])


class MercerMap(ClassNamePrefixFeaturesOutMixin, _Transformer):  # type: ignore[misc]
    """Features of any kernel from the eigenvectors of a sample's Gram matrix (S.mercer).

    Their inner products equal the kernel when at least one of the two rows is in the sample.
    """

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._rows(X, fitting=True)
        if X.shape[0] > MAX_SAMPLE:
            raise InputError(f"A sample of {X.shape[0]:,} rows is past the limit of {MAX_SAMPLE:,}. Fit on a subset.")
        self._kernel, self._sample = require_definite(kernel_named(self.kernel, X)), X.copy()
        values, vectors = np.linalg.eigh(self._kernel(X))
        kept = np.flatnonzero(values > 1e-13 * values[-1])[::-1]
        self.eigenvalues_, self._basis = values[kept], vectors[:, kept] / np.sqrt(values[kept])
        self._n_features_out = len(kept)
        return self

    def transform(self, X: Any) -> Floats:
        X = self._rows(X)
        return np.vstack([self._kernel(X[part], self._sample) @ self._basis for part in slices(X.shape[0], 1024)])


class UnitBallScaler(OneToOneFeatureMixin, _Transformer):  # type: ignore[misc]
    """Divide all rows by one number, so that the longest fitted row has length ``radius``.

    Later rows that would come more than halfway from there to the sphere are shortened, with a warning.
    """

    def __init__(self, *, radius: float = 0.9) -> None:
        self.radius = radius

    def fit(self, X: Any, y: Any = None) -> Self:
        require_number("radius", self.radius, above=0, most=1 - 1e-9)
        self.scale_ = math.sqrt(squared_lengths(self._rows(X, fitting=True)).max() or 1.0) / self.radius
        return self

    def transform(self, X: Any) -> Matrix:
        return into_ball(self._rows(X) / self.scale_, (1 + self.radius) / 2)
