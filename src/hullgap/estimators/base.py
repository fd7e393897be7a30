"""What every kernel estimator shares: the attributes of its model, scoring rows in chunks, and storage."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

from hullgap.arrays import Array, Floats, Matrix, as_matrix, as_points, dense, is_on_gpu, on_host, read_only
from hullgap.errors import InputError, require_number
from hullgap.estimators.pickling import Estimator
from hullgap.estimators.rows import checked_rows
from hullgap.estimators.sparse_interface import for_the_user
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import DotProductKernel
from hullgap.matrices.devices import has_gpu
from hullgap.matrices.merging import Merged
from hullgap.models.background import Background
from hullgap.models.model import Model, Settling
from hullgap.models.spaces import is_precomputed
from hullgap.models.validation import checked_array
from hullgap.models.widths import widened_model, with_columns
from hullgap.native.threads import Team

if TYPE_CHECKING:
    from hullgap.estimators.function import KernelFunction

Method = TypeVar("Method", bound=Callable[..., Any])
StoredShapes = dict[str, tuple[type, tuple[int, ...]]]

MEGABYTE = 2.0**20
MOST_ITERATIONS = np.iinfo(np.int32).max  # that `n_iter_` can hold

_DEFAULT_CACHE_SIZE = 200  # in megabytes, for an estimator that has no such parameter
_CUPY_KINDS = "biuf"  # of dtype: CuPy cannot hold text


def same_kind(method: Method) -> Method:
    """Return the method so wrapped that CuPy rows give a CuPy result, unless the result is text."""

    @wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        if not is_on_gpu(X):
            return method(self, X)
        import cupy

        result = method(self, on_host(X))
        return cupy.asarray(result) if result.dtype.kind in _CUPY_KINDS else result

    return cast(Method, wrapper)


class KernelEstimator(Estimator):
    """An estimator whose machines are weighted sums over support vectors.

    It is fitted exactly when it has a ``_model``. It then also has each attribute of `_stored_shapes`. A fit replaces
    those objects and never changes them in place, so copies may share them.
    """

    kernel: Any
    n_threads: int | None
    _model: Model
    _background: Background | None = None  # a model that was fitted elsewhere has none
    _takes_any_width = False  # as a model from LIBSVM does, whose file has no count of columns

    def as_function(self, pair: int = 0) -> "KernelFunction":
        """Return the machine, or one pair's, as a function in the kernel's space, with its ``norm``."""
        from hullgap.estimators.function import KernelFunction

        model = self._fitted_model()
        require_number("pair", pair, least=0, most=model.machine_count - 1, whole=True)
        if not Norm(getattr(self, "norm", 2))._is_euclidean:
            raise InputError("Only a model of norm 2 is a sum of kernel functions. Read coef_ instead.")
        return KernelFunction._of_machine(model, pair)

    def to_sklearn(self) -> Any:
        """Return scikit-learn's fitted estimator with the same scores, or refuse with the reason that it has none."""
        from hullgap.estimators.conversion import to_sklearn

        return to_sklearn(self)

    @property
    def support_(self) -> Array:
        """The support vectors' positions among the training rows; a classifier's come class by class."""
        return self._fitted_model().support.astype(np.int32)

    @property
    def n_support_(self) -> Array:
        """The number of support vectors; for a classifier, of each class."""
        return self._fitted_model().lengths.astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        """The support vectors; empty for a precomputed kernel or a function."""
        model = self._fitted_model()
        if not isinstance(model.space, Kernel):
            return np.empty((0, 0))
        return self._as_attribute(model.vectors)

    @property
    def dual_coef_(self) -> Matrix:
        """The support vectors' coefficients, in scikit-learn's layout."""
        return self._as_attribute(self._fitted_model().dual_coef)

    @property
    def intercept_(self) -> Floats:
        """The constant in each machine's score."""
        return self._fitted_model().intercept

    @property
    def coef_(self) -> Matrix:
        """The normal of each machine's plane. Only the linear kernel has it."""
        model = self._fitted_model()
        if not isinstance(model.space, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._as_attribute(model.coef)

    @property
    def _gamma(self) -> float:
        """The kernel's gamma. It is private in scikit-learn too, but widely read."""
        return float(getattr(self._fitted_model().space, "gamma", 0.0))

    @property
    def _is_imported(self) -> bool:
        """Whether LIBSVM or scikit-learn fitted the model. Neither records the caps."""
        return bool(np.isnan(self._unit_caps).all())

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not is_precomputed(self.kernel)
        return tags

    def _scoring_device(self) -> str:
        """Return the device on which this process scores rows."""
        return str(getattr(self, "device", "cpu"))

    def _fitted_model(self) -> Model:
        """Return the model, or raise `NotFittedError`."""
        if "_model" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return self._model

    def _as_attribute(self, matrix: Matrix) -> Matrix:
        """Return a sparse copy if the training rows were sparse, and otherwise a dense view.

        The view is read-only, since prediction keeps its own arrangement of the matrix.
        """
        if isinstance(self._model.space, Kernel) and sp.issparse(self._model.vectors):
            return for_the_user(matrix)
        return read_only(dense(matrix))

    def _from_scores(self, X: Any, reduction: Callable[[Floats], Array], settling: Settling | None = None) -> Array:
        """Return the reduction of each row's scores. Only a chunk of rows has its scores at any one time."""
        model = self._fitted_model()
        if self._takes_any_width:
            rows = as_points(X, "X")
            if isinstance(model.space, DotProductKernel) and rows.shape[1] > self.n_features_in_:
                rows = as_matrix(rows[:, : self.n_features_in_])  # the other columns add nothing to an inner product
            width = max(rows.shape[1], self.n_features_in_)
            model = model if width == self.n_features_in_ else widened_model(model, width)
            rows = rows if width == rows.shape[1] else with_columns(rows, width)
        else:
            rows = checked_rows(self, X)
        memory = getattr(self, "cache_size", _DEFAULT_CACHE_SIZE) * MEGABYTE
        team = Team.of(self.n_threads)
        return model.evaluate(rows, lambda scores, _: reduction(scores), team, self._scoring_device(), memory, settling)

    def _set_model(self, X: Any, model: Model, gap: Floats, unit_caps: Floats) -> None:
        """Keep the model of a fit on ``X``, with each machine's duality gap and its cap on a row of weight 1."""
        self.duality_gap_ = gap
        self.shape_fit_ = tuple(X.shape) if hasattr(X, "shape") else (0 if X is None else len(X),)
        self._model = model
        self._unit_caps = unit_caps
        self._background = None

    def _keep_background(self, X: Any, merged: Merged, has_support: bool = True) -> None:
        """Keep what `explain` needs of the rows of the fit. Unless ``has_support``, they are only a sample of those."""
        support = self._model.support if has_support else np.zeros(0, np.int64)
        self._background = Background.of(self._model, X, merged, hasattr(self, "classes_"), support)

    def _set_stored_background(self, fields: dict[str, Any]) -> None:
        self._background = Background.from_fields(fields, self._model, len(getattr(self, "classes_", [0])))

    def _stored_shapes(self) -> StoredShapes:
        """Return the type and shape of each fitted attribute that is stored, besides the model and any classes."""
        per_machine = float, (self._model.machine_count,)
        return {"duality_gap_": per_machine, "fit_status_": (int, ()), "_unit_caps": per_machine}

    def _set_stored(self, model: Model, stored: Callable[[str], Any]) -> None:
        """Keep a model that comes from a file or a pickle, with the attributes that ``stored`` gives by name.

        ``n_features_in_`` and any ``classes_`` must be set already. Raises `ValueError` if the parts do not fit.
        """
        if isinstance(model.space, Kernel) and model.vectors.shape[1] != self.n_features_in_:
            raise ValueError("its support vectors do not have its columns")
        if is_precomputed(model.space) and model.support.max(initial=0) >= self.n_features_in_:
            raise ValueError("support vectors out of range")
        self._model = model
        for name, (dtype, shape) in self._stored_shapes().items():
            array = checked_array(name, stored(name), np.dtype(dtype).kind, *shape, finite=False)
            setattr(self, name, array.astype(dtype) if shape else array.item())
        if vars(self).get("device") == "cuda" and not has_gpu():  # so that it still predicts
            self.set_params(device="auto")

    def _store(self, state: dict[str, Any]) -> None:
        if "_model" in state:
            state["_model"] = self._model.as_fields()
        if self._background is not None:
            state["_background"] = self._background.as_fields()

    def _restore(self, version: int) -> None:
        fields = self.__dict__.pop("_scorer" if version == 0 else "_model", None)
        if fields is not None:
            self._set_stored(Model.from_fields(fields), vars(self).__getitem__)
        if (background := self.__dict__.pop("_background", None)) is not None:
            self._set_stored_background(background)
