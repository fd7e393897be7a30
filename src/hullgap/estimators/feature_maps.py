"""Transformers into a kernel's feature space, and into the unit ball that some kernels need."""

import math
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix, into_ball, slices, squared_lengths
from hullgap.docstrings import documented
from hullgap.errors import InputError, OptionError, require_number
from hullgap.exports import exported_from
from hullgap.kernels import Kernel
from hullgap.kernels.dot_product import finite_map
from hullgap.kernels.expansion import TruncatedMap, degree_for, require_expandable
from hullgap.kernels.given import INDEFINITE_FUNCTION, function_values
from hullgap.kernels.naming import kernel_named
from hullgap.matrices.given import MIN_RELATIVE_EIGENVALUE, symmetric
from hullgap.models.validation import checked_matrix
from hullgap.proofs.kernel_sums import require_definite
from hullgap.storage.pickles import Picklable
from hullgap.storage.sparse_interface import for_the_user

MAX_SAMPLE = 10_000

_NEGLIGIBLE_EIGENVALUE = 1e-13  # relative to the largest
_ROWS_AT_ONCE = 1024
_LARGEST_RADIUS = 1 - 1e-9


class _Transformer(TransformerMixin, Picklable):  # type: ignore[misc]
    """A transformer of dense or sparse rows."""

    def _rows(self, X: Any, fitting: bool = False) -> Matrix:
        """Return the rows as a `Matrix`, after scikit-learn's checks."""
        if not fitting:
            check_is_fitted(self)
        return as_matrix(validate_data(self, X, reset=fitting, accept_sparse="csr", dtype=np.float64))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@exported_from("hullgap")
@documented
class FeatureMap(_Transformer):
    """The explicit features of a series or Gaussian kernel: scaled monomials, with readable names.

    An infinite series is cut after ``max_degree``, or at the least degree that keeps every kernel value
    among the fitted rows within ``max_error``. Sparse rows give sparse features.

    Parameters
    ----------
    kernel : str or Kernel
        A Gaussian kernel, or a power series with no negative coefficient.
    max_degree : int or None
        The highest degree to keep.
    max_error : float or None
        In place of that, the most by which a kernel value among the fitted rows may be missed.

    Attributes
    ----------
    degree_ : int
        The highest degree that is kept.
    n_output_features_ : int
        Known after ``fit``, which allocates no features.
    powers_ : array
        The exponent of each column in each feature.
    error_bound_ : float
        The most by which an inner product of two fitted rows' features misses the kernel.
    n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> features = hullgap.FeatureMap(hullgap.kernels.Polynomial(2)).fit([[1, 2]])
    >>> features.get_feature_names_out(["a", "b"]).tolist()
    ['1', 'a', 'b', 'a^2', 'a b', 'b^2']
    """

    def __init__(self, kernel: Any, max_degree: int | None = None, *, max_error: float | None = None) -> None:
        self.kernel = kernel
        self.max_degree = max_degree
        self.max_error = max_error

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the degree for these rows."""
        X = self._rows(X, fitting=True)
        kernel = kernel_named(self.kernel, X)
        require_expandable(kernel)
        kernel._check_domain(X)
        self.degree_ = self._degree_for(kernel, X)
        self._map = TruncatedMap(kernel, X.shape[1], self.degree_)
        self.n_output_features_ = sum(map(len, self._kept_ranges()))
        self.error_bound_ = float(self._map.tail(X).max())
        return self

    def transform(self, X: Any) -> Matrix:
        """Return the features of each row."""
        rows = self._rows(X)
        features = self._map(rows)
        if self.n_output_features_ != features.shape[1]:
            features = features[:, self._kept()]
        return features if isinstance(X, sp.sparray) or not sp.issparse(X) else for_the_user(features)

    def truncation_error(self, X: Any) -> Floats:
        """Return the length of each row's cut-off features. Two rows' kernel is missed by at most their product."""
        rows = self._rows(X)
        self._map.kernel._check_domain(rows)
        return np.sqrt(self._map.tail(rows))

    @property
    def powers_(self) -> Ints:
        """The exponent of each column in each feature."""
        check_is_fitted(self)
        return self._map.monomials.exponents()[self._kept()]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the name of each feature, such as ``age^2 income``."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([self._map.monomials.name(index, names) for index in self._kept().tolist()], object)

    def _degree_for(self, kernel: Kernel, X: Matrix) -> int:
        """Return the degree that the parameters ask for, or the kernel's highest if that is lower."""
        monomials = finite_map(kernel, X.shape[1])
        degree = self.max_degree
        if self.max_error is not None:
            require_number("max_error", self.max_error, above=0)
            if degree is not None:
                raise OptionError("Give max_degree or max_error, not both: each decides the other.")
            degree = degree_for(kernel, self.max_error, float(squared_lengths(X).max()))
        if degree is None:
            if monomials is None:
                raise OptionError(f"{kernel!r} has infinitely many features. Give max_degree or max_error.")
            return int(monomials.degree)
        require_number("max_degree", degree, least=0, whole=True)
        return int(degree if monomials is None else min(degree, monomials.degree))

    def _kept_ranges(self) -> list[range]:
        """Return the monomials of each degree that has features: those whose coefficient in the series is not zero."""
        starts = self._map.monomials.starts
        return [range(starts[degree], starts[degree + 1]) for degree in np.flatnonzero(self._map.series)]

    def _kept(self) -> Ints:
        """Return the monomial of each feature."""
        return np.concatenate([np.arange(kept.start, kept.stop) for kept in [range(0), *self._kept_ranges()]])

    def _store(self, state: dict[str, Any]) -> None:
        if "_map" in state:
            state["_map"] = {"kernel": self._map.kernel, "width": self._map.width, "degree": self._map.degree}

    def _restore(self) -> None:
        if "_map" in vars(self):
            self._map = TruncatedMap(**vars(self)["_map"])


@exported_from("hullgap")
@documented
class MercerMap(ClassNamePrefixFeaturesOutMixin, _Transformer):  # type: ignore[misc]
    """Features of any kernel from the eigenvectors of a sample's Gram matrix (S.mercer).

    Their inner products equal the kernel when at least one of the two rows is in the sample.

    Parameters
    ----------
    kernel : str, Kernel or callable
        One of `hullgap.kernels`; "linear", "poly" or "rbf", with scikit-learn's default parameters; or a definite
        function of two matrices of rows.

    Attributes
    ----------
    eigenvalues_ : array
        Of the sample's Gram matrix, the largest first; one for each feature.
    n_features_in_

    Examples
    --------
    >>> import numpy as np
    >>> import hullgap
    >>> kernel, X = hullgap.kernels.Laplacian(), [[0.0], [1.0], [3.0]]
    >>> features = hullgap.MercerMap(kernel).fit_transform(X)
    >>> np.allclose(features @ features.T, kernel(X))
    True
    """

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def fit(self, X: Any, y: Any = None) -> Self:
        """Take these rows as the sample."""
        X = self._rows(X, fitting=True)
        if X.shape[0] > MAX_SAMPLE:
            raise InputError(f"A sample of {X.shape[0]:,} rows is past the limit of {MAX_SAMPLE:,}. Fit on a subset.")
        kernel = kernel_named(self.kernel, X)
        self._kernel = require_definite(kernel) if isinstance(kernel, Kernel) else kernel
        self._sample = X.copy()
        eigenvalues, eigenvectors = np.linalg.eigh(symmetric(function_values(self._kernel, X, X)))
        if eigenvalues[0] < MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]:
            raise InputError(INDEFINITE_FUNCTION)
        kept = np.flatnonzero(eigenvalues > _NEGLIGIBLE_EIGENVALUE * eigenvalues[-1])[::-1]
        self.eigenvalues_ = eigenvalues[kept]
        self._basis = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
        self._n_features_out = len(kept)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the features of each row."""
        X = self._rows(X)
        parts = slices(X.shape[0], _ROWS_AT_ONCE)
        return np.vstack([function_values(self._kernel, X[part], self._sample) @ self._basis for part in parts])

    def _restore(self) -> None:
        if "_basis" in vars(self):
            self._sample = checked_matrix("the sample", self._sample, len(self._basis), self.n_features_in_)


@exported_from("hullgap")
@documented
class UnitBallScaler(OneToOneFeatureMixin, _Transformer):  # type: ignore[misc]
    """Divide all rows by one number, so that the longest fitted row has length ``radius``.

    Later rows that would come more than halfway from there to the sphere are shortened, with a warning.

    Parameters
    ----------
    radius : float
        The length that the longest fitted row gets; below 1.

    Attributes
    ----------
    scale_ : float
        The number by which rows are divided.
    n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> hullgap.UnitBallScaler(radius=0.5).fit_transform([[3, 4], [0, 1]]).tolist()
    [[0.3, 0.4], [0.0, 0.1]]
    """

    def __init__(self, *, radius: float = 0.9) -> None:
        self.radius = radius

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the number to divide by."""
        require_number("radius", self.radius, above=0, most=_LARGEST_RADIUS)
        self.scale_ = math.sqrt(squared_lengths(self._rows(X, fitting=True)).max() or 1.0) / self.radius
        return self

    def transform(self, X: Any) -> Matrix:
        """Return the divided rows."""
        return into_ball(self._rows(X) / self.scale_, (1 + self.radius) / 2)
