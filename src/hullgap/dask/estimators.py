"""The classifiers that take Dask collections."""

from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from hullgap.dask.training import fit_on_cluster
from hullgap.errors import InputError, OptionError
from hullgap.estimators import outcomes, svc
from hullgap.estimators.pickling import exported_from
from hullgap.models.spaces import is_function, is_precomputed


class _OnCluster(svc.SupportVectorClassifier):
    """A classifier that trains where a Dask collection's rows lie, and predicts there too."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on a Dask array or DataFrame, with the current client. ``y`` may be cut into other chunks."""
        settings = self._settings()
        self._require_cluster_options()
        if not dask.is_dask_collection(X):
            raise InputError("X must be a Dask array or DataFrame. Use dask.array.from_array, or hullgap.SVC.")
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        with self._all_or_nothing():
            fit = fit_on_cluster(self, X, y, sample_weight, settings)
            self._set_fitted(fit.classes, fit.model, fit.machines)
            self.shape_fit_ = fit.shape
            self.n_features_in_ = fit.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
                self.feature_names_in_ = np.array(X.columns, object)
            outcomes.warn_if_unfinished(fit.classes, fit.machines, self.tol)
        if self.verbose:
            outcomes.print_summary(self, fit.machines.statuses)
        return self

    def decision_function(self, X: Any) -> Any:
        """Return the scores; for a Dask collection, as a lazy array."""
        if dask.is_dask_collection(X):
            return self._lazily("decision_function", X)
        return super().decision_function(X)

    def predict(self, X: Any) -> Any:
        """Return the predicted classes; for a Dask collection, as a lazy array."""
        if dask.is_dask_collection(X):
            return self._lazily("predict", X)
        return super().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are predicted rightly."""
        if not dask.is_dask_collection(X):
            return super().score(X, y, sample_weight)
        predictions = self.predict(X).persist().compute_chunk_sizes()
        is_right = predictions == _aligned(y, predictions)
        return float(da.average(is_right, weights=_aligned(sample_weight, predictions)).compute())

    def _scoring_device(self) -> str:
        """Return the device on which this process scores rows. The workers' GPUs say nothing of this machine's."""
        return "auto" if self.device == "cuda" else self.device

    def _require_cluster_options(self) -> None:
        """Refuse the parameters that a cluster does not offer."""
        if is_function(self.kernel) or is_precomputed(self.kernel):
            raise OptionError("A cluster needs the kernel's formula. Use a named kernel or one of hullgap.kernels.")
        if hasattr(self, "predict_proba"):
            raise OptionError(
                "probability=True is not offered on a cluster. Calibrate the fitted model on held-out rows: "
                "CalibratedClassifierCV(FrozenEstimator(model))."
            )
        if self.warm_start:
            raise OptionError("warm_start is not offered on a cluster. Leave it out.")

    def _lazily(self, method: str, X: Any) -> Any:
        """Return the lazy result of that method, block by block."""
        self._fitted_model()
        if X.ndim != 2 or (columns := len(X.columns) if hasattr(X, "columns") else X.shape[1]) != self.n_features_in_:
            raise InputError(f"X must have rows of {self.n_features_in_} columns, as in training.")
        names = list(getattr(self, "feature_names_in_", ()))
        if names and list(getattr(X, "columns", names)) != names:
            raise InputError(f"X must have the columns of training, in their order: {names}.")
        local = (svc.NuSVC if isinstance(self, svc.NuSVC) else svc.SVC)()
        local.__dict__.update({name: value for name, value in vars(self).items() if name != "feature_names_in_"})
        local.device = self._scoring_device()
        empty = getattr(local, method)(np.zeros((1, columns)))[:0]
        local.n_threads = local.n_threads or 1  # a worker runs several blocks at once
        rows = X.rechunk({1: -1}) if isinstance(X, da.Array) else X.to_dask_array()
        shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (rows.chunks[0], empty.shape[1:])}
        return da.map_blocks(_applied, rows, dask.delayed(local), method, meta=empty, dtype=empty.dtype, **shape)


def _applied(block: Any, estimator: Any, method: str) -> Any:
    """Return the method's result on a block of rows, which may be empty."""
    if not block.shape[0]:
        return getattr(estimator, method)(np.zeros((1, estimator.n_features_in_)))[:0]
    return getattr(estimator, method)(block)


def _aligned(values: Any, like: Any) -> Any:
    """Return labels or weights as a Dask array with the chunks of ``like``."""
    if values is None:
        return None
    if hasattr(values, "to_dask_array"):
        values = values.map_partitions(np.asarray, meta=np.zeros(0, object if values.dtype.kind == "O" else float))
    array = da.asarray(values).copy()
    array = array.compute_chunk_sizes() if np.isnan(array.shape[0]) else array
    if array.shape != like.shape:
        raise InputError(f"X has {len(like):,} rows, but the labels or weights have the shape {array.shape}.")
    return array.rechunk(like.chunks)


@exported_from("hullgap.dask")
class SVC(_OnCluster, svc.SVC):
    """`hullgap.SVC` on a Dask cluster. ``device`` and ``n_threads`` are each worker's."""


@exported_from("hullgap.dask")
class NuSVC(_OnCluster, svc.NuSVC):
    """`hullgap.NuSVC` on a Dask cluster. ``device`` and ``n_threads`` are each worker's."""
