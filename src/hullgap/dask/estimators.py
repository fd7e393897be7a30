"""The classifiers that take Dask collections."""

from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from hullgap.dask.training import fit_on_cluster
from hullgap.errors import InputError, OptionError
from hullgap.estimators import outcomes, svc
from hullgap.estimators.spaces import is_function, is_table


class _OnCluster(svc.SupportVectorClassifier):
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
            self._adopt(fit.classes, fit.scorer, fit.machines)
            self.shape_fit_, self.n_features_in_ = fit.shape, fit.shape[1]
            self._sigmoids = np.full((len(fit.machines.gap), 2), np.nan)
            self.__dict__.pop("feature_names_in_", None)
            if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
                self.feature_names_in_ = np.array(X.columns, object)
            self.fit_status_ = int(outcomes.warn_if_unfinished(fit.classes, fit.machines, self.tol))
        if self.verbose:
            outcomes.print_summary(type(self).__name__, fit.machines, len(fit.scorer.support))
        return self

    def decision_function(self, X: Any) -> Any:
        """Lazy, block by block, for a Dask collection."""
        return self._lazily("decision_function", X) if dask.is_dask_collection(X) else super().decision_function(X)

    def predict(self, X: Any) -> Any:
        """Lazy, block by block, for a Dask collection."""
        return self._lazily("predict", X) if dask.is_dask_collection(X) else super().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly."""
        if not dask.is_dask_collection(X):
            return super().score(X, y, sample_weight)
        predictions = self.predict(X).persist().compute_chunk_sizes()
        labels, weights = (_aligned(values, predictions) for values in (y, sample_weight))
        return float(da.average(predictions == labels, weights=weights).compute())

    def _scoring_device(self) -> str:
        """The workers' GPUs say nothing of this machine's."""
        return "auto" if self.device == "cuda" else self.device

    def _require_cluster_options(self) -> None:
        if is_function(self.kernel) or is_table(self.kernel):
            raise OptionError("A cluster needs the kernel's formula. Use a named kernel or one of hullgap.kernels.")
        if hasattr(self, "predict_proba"):
            raise OptionError(
                "probability=True is not offered on a cluster. Calibrate the fitted model on held-out rows: "
                "CalibratedClassifierCV(FrozenEstimator(model))."
            )
        if self.warm_start:
            raise OptionError("warm_start is not offered on a cluster. Leave it out.")

    def _lazily(self, method: str, X: Any) -> Any:
        self._fitted()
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


def _applied(block: Any, model: Any, method: str) -> Any:
    if not block.shape[0]:
        return getattr(model, method)(np.zeros((1, model.n_features_in_)))[:0]
    return getattr(model, method)(block)


def _aligned(values: Any, like: Any) -> Any:
    if values is None:
        return None
    if hasattr(values, "to_dask_array"):
        values = values.map_partitions(np.asarray, meta=np.zeros(0, object if values.dtype.kind == "O" else float))
    array = da.asarray(values).copy()
    array = array.compute_chunk_sizes() if np.isnan(array.shape[0]) else array
    if array.shape != like.shape:
        raise InputError(f"X has {len(like):,} rows, but the labels or weights have the shape {array.shape}.")
    return array.rechunk(like.chunks)


class SVC(_OnCluster, svc.SVC):
    """`hullgap.SVC` on a Dask cluster. ``device`` and ``n_threads`` are each worker's."""


class NuSVC(_OnCluster, svc.NuSVC):
    """`hullgap.NuSVC` on a Dask cluster. ``device`` and ``n_threads`` are each worker's."""
