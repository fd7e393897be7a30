"""What every classifier shares: a fit that is all or nothing, prediction from pair scores, and storage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from hullgap.arrays import Array, Floats, Ints, Matrix, dense, is_on_gpu, on_host, read_only
from hullgap.errors import InputError, require_number
from hullgap.estimators.labelled import Labelled, checked_rows
from hullgap.estimators.pickling import Estimator
from hullgap.estimators.posing import Machines, Margin
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.devices import has_gpu
from hullgap.models.model import Model
from hullgap.models.pairs import class_scores, is_pairwise, pairs_of, winners
from hullgap.models.spaces import Space, is_precomputed, take
from hullgap.models.validation import checked_array
from hullgap.native.threads import Team

if TYPE_CHECKING:
    from hullgap.estimators.function import KernelFunction

Method = TypeVar("Method", bound=Callable[..., Any])
StoredShapes = dict[str, tuple[type, tuple[int, ...]]]

MEGABYTE = 2.0**20

_DEFAULT_CACHE_SIZE = 200  # in megabytes, for a classifier that has no such parameter
_MOST_ITERATIONS = np.iinfo(np.int32).max  # that `n_iter_` can hold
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


class PairwiseClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A classifier with a machine for each pair of classes.

    It is fitted exactly when it has a ``_model``. It then also has ``classes_``, and each attribute of
    `_stored_shapes`. A fit replaces those objects and never changes them in place, so copies may share them.
    """

    kernel: Any
    n_threads: int | None
    classes_: Array
    _model: Model
    _tie_ranks: Ints  # the lowest wins a tied vote; a model from LIBSVM has its own order

    @same_kind
    def decision_function(self, X: Any) -> Floats:
        """Return the scores: for two classes one per row, positive for ``classes_[1]``; otherwise one per class."""
        return self._from_scores(X, self._class_scores)

    @same_kind
    def predict(self, X: Any) -> Array:
        """Return the class that wins most pairs; of equals, the first."""
        places = self._from_scores(X, lambda scores: winners(scores, self._tie_ranks))
        return np.asarray(self.classes_.take(places))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are predicted rightly."""
        return float(super().score(on_host(X), on_host(y), on_host(sample_weight)))

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return a proof, which `verify` accepts, of how near the model is to the optimum on its training data.

        Each pair's claim has its relative ``gap``, with all rounding bounded.
        """
        from hullgap.estimators.certificate import certificate

        return certificate(self, X, y, sample_weight)

    def as_function(self, pair: int = 0) -> "KernelFunction":
        """Return one pair's machine as a function in the kernel's space, with its ``norm``."""
        from hullgap.estimators.function import KernelFunction

        model = self._fitted_model()
        require_number("pair", pair, least=0, most=model.machine_count - 1, whole=True)
        if Norm(getattr(self, "norm", 2)).p != 2:
            raise InputError("Only a model of norm 2 is a sum of kernel functions. Read coef_ instead.")
        return KernelFunction._of_machine(model, pair)

    @property
    def support_(self) -> Array:
        """The support vectors' positions among the training rows, class by class."""
        return self._fitted_model().support.astype(np.int32)

    @property
    def n_support_(self) -> Array:
        """The number of support vectors of each class."""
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
        """Each support vector's coefficient against each of the other classes, in scikit-learn's layout."""
        return self._as_attribute(self._fitted_model().dual_coef)

    @property
    def intercept_(self) -> Floats:
        """The constant in each pair's score."""
        return self._fitted_model().intercept

    @property
    def coef_(self) -> Matrix:
        """The normal of each pair's plane. Only the linear kernel has it."""
        model = self._fitted_model()
        if not isinstance(model.space, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._as_attribute(model.coef)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not is_precomputed(self.kernel)
        return tags

    def _margin(self) -> Margin:
        """Return how soft the machines are, after checking the parameter that says so."""
        raise NotImplementedError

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
            return sp.csr_matrix(matrix, copy=True)
        return read_only(dense(matrix))

    def _from_scores(self, X: Any, reduction: Callable[[Floats], Array]) -> Array:
        """Return the reduction of each row's pair scores. Only a chunk of rows has its scores at any one time."""
        model = self._fitted_model()
        rows = checked_rows(self, X)
        memory = getattr(self, "cache_size", _DEFAULT_CACHE_SIZE) * MEGABYTE
        team = Team.of(self.n_threads)
        return model.evaluate(rows, lambda scores, _: reduction(scores), team, self._scoring_device(), memory)

    def _class_scores(self, scores: Floats) -> Floats:
        """Return `decision_function` from the pair scores."""
        return class_scores(scores, len(self.classes_))

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Leave the estimator as it was if the fit in this context fails or is interrupted."""
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _set_fitted(self, data: Labelled, model: Model, machines: Machines) -> None:
        """Keep the model of a fit, with the attributes that every classifier has."""
        self.classes_ = data.classes
        self.class_weight_ = data.class_weight
        self.duality_gap_ = machines.gap
        self.n_iter_ = np.minimum(machines.steps, _MOST_ITERATIONS).astype(np.int32)
        self.shape_fit_ = tuple(data.X.shape) if hasattr(data.X, "shape") else (len(data.labels),)
        self._model = model
        self._unit_caps = machines.unit_caps
        self._tie_ranks = np.arange(len(data.classes))

    def _stored_shapes(self) -> StoredShapes:
        """Return the type and shape of each fitted attribute that is stored, besides the model and the classes."""
        per_pair = (self._model.machine_count,)
        per_class = (len(self.classes_),)
        return {
            "class_weight_": (float, per_class),
            "duality_gap_": (float, per_pair),
            "n_iter_": (np.int32, per_pair),
            "fit_status_": (int, ()),
            "_unit_caps": (float, per_pair),
            "_tie_ranks": (np.int64, per_class),
        }

    def _set_stored(self, model: Model, stored: Callable[[str], Any]) -> None:
        """Keep a model that comes from a file or a pickle, with the attributes that ``stored`` gives by name.

        ``classes_`` and ``n_features_in_`` must be set already. Raises `ValueError` if the parts do not fit together.
        """
        if not is_pairwise(model, len(self.classes_)):
            raise ValueError("its machines are not those of its classes")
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

    def _restore(self, version: int) -> None:
        fields = self.__dict__.pop("_scorer" if version == 0 else "_model", None)
        if fields is not None:
            self._set_stored(Model.from_fields(fields), vars(self).__getitem__)


def model_of(data: Labelled, space: Space, matrix: KernelMatrix, machines: Machines) -> Model:
    """Return the model of machines that were solved on the merged rows of ``data``."""
    support, lengths, dual_coef = shared_out(data, machines)
    vectors = None if is_precomputed(space) else take(data.X, support)
    return machines.as_model(matrix, space, support, lengths, vectors, dual_coef, data.columns)


def shared_out(data: Labelled, machines: Machines) -> tuple[Ints, Ints, Floats]:
    """Return the user's rows that are support vectors, class by class; each class's count; and their coefficients."""
    class_count = len(data.classes)
    caps: Floats = np.zeros(0)
    if len(data.merged.rows) < len(data.merged.members):  # only identical rows have a coefficient to share
        used = np.flatnonzero(machines.dual_coef.any(axis=0))
        own_pairs = pairs_of(class_count).against[data.merged_labels[used]].T
        caps = np.zeros(machines.dual_coef.shape)
        caps[:, used] = np.abs(machines.unit_caps)[own_pairs] * data.sample_weight[used]
    rows, dual_coef = data.merged.share_out(machines.dual_coef, caps)
    labels = data.labels[rows]
    order = np.argsort(labels * len(data.labels) + rows)
    return rows[order], np.bincount(labels, minlength=class_count), np.ascontiguousarray(dual_coef[:, order])
