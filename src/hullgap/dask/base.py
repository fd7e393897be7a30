"""What every estimator on a cluster shares: reading Dask collections for a fit, and predicting lazily."""

from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import on_host
from hullgap.dask.census import Census, take_census
from hullgap.dask.partitions import table_of
from hullgap.dask.tasks import Tasks
from hullgap.errors import InputError, OptionError
from hullgap.estimators.nearly_constant import warn_if_nearly_constant
from hullgap.estimators.options import fitting
from hullgap.estimators.pickling import Estimator
from hullgap.matrices.transform import SAMPLE_ROWS
from hullgap.models.spaces import lacks_formula
from hullgap.native.threads import single_threaded_blas
from hullgap.solvers.settings import Settings

START_ROWS = 20_000  # of the sample from whose solution a linear or a landmark fit starts

_START_BYTES = 2**26  # of that sample, at most
_HELD_SHARE = 1 / 4  # of the workers' memory; larger rows are read anew in each pass


class OnCluster(Estimator):
    """Comes before the estimator of one process, whose parameters and attributes it has."""

    _is_exact = False  # if so, the workers hold the rows
    n_features_in_: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on a Dask array or DataFrame, with the current client. ``y`` may be cut into other chunks."""
        self._settings()  # so that a bad value is named before an option that only a cluster refuses
        self._require_cluster_options()
        if not dask.is_dask_collection(X):
            name = self._local_class().__name__
            raise InputError(f"X must be a Dask array or DataFrame. Use dask.array.from_array, or hullgap.{name}.")
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        with fitting(self) as settings, Tasks() as tasks, single_threaded_blas():
            census = self._census(tasks, (X, y, sample_weight))
            self.n_features_in_ = census.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
                self.feature_names_in_ = np.array(X.columns, object)
            self._fit_census(tasks, census, settings)
            if hasattr(self, "shape_fit_"):
                self.shape_fit_ = census.shape
                self._keep_background(census.sample.X, census.sample_by_class, has_support=False)
                if not self.fit_status_:
                    sample = census.sample
                    warn_if_nearly_constant(self, sample.X, np.arange(len(sample.y)), sample.y, census.mean_weight)
        return self

    def predict(self, X: Any) -> Any:
        """Return the predictions; for a Dask collection, as a lazy array."""
        return self._lazily("predict", X) if dask.is_dask_collection(X) else super().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows that are predicted rightly, or of the targets' variance that is explained."""
        if not dask.is_dask_collection(X):
            return float(super().score(X, y, sample_weight))
        predictions = self.predict(X).persist().compute_chunk_sizes()
        y, weights = _aligned(y, predictions), _aligned(sample_weight, predictions)
        if is_classifier(self):
            return float(da.average(predictions == y, weights=weights).compute())
        deviations = predictions - y, y - da.average(y, weights=weights)
        error, variance = dask.compute(*(da.average(deviation**2, weights=weights) for deviation in deviations))
        return float(1 - error / variance if variance else not error)

    def _fit_census(self, tasks: Tasks, census: Census, settings: Settings) -> None:
        """Solve, keep the model, and say how the fit ended."""
        raise NotImplementedError

    def _census(self, tasks: Tasks, inputs: tuple[Any, Any, Any]) -> Census:
        table = table_of(tasks, inputs, holds_blocks=self._is_exact)
        start_rows = min(START_ROWS, int(_START_BYTES * table.shape[0] / max(table.bytes, 1)) + 1)
        sample_size = SAMPLE_ROWS if self._is_exact else start_rows
        census = take_census(tasks, table, is_classifier(self), getattr(self, "class_weight", None), sample_size)
        is_held = self._is_exact or table.bytes <= _HELD_SHARE * tasks.memory()
        return census._replace(parts=tasks.held(census.parts)) if is_held else census

    def _require_cluster_options(self) -> None:
        """Refuse the parameters that a cluster does not offer."""
        kernel = getattr(self, "kernel", None)
        if lacks_formula(kernel):
            raise OptionError("A cluster needs the kernel's formula. Use a named kernel or one of hullgap.kernels.")
        if hasattr(self, "predict_proba"):
            raise OptionError(
                "probability=True is not offered on a cluster. Calibrate the fitted model on held-out rows: "
                "CalibratedClassifierCV(FrozenEstimator(model))."
            )
        if getattr(self, "if_hulls_meet", "raise") != "raise":
            raise OptionError("if_hulls_meet='widen' is not offered on a cluster. Find a nu on a sample of the rows.")
        if self.warm_start:
            raise OptionError("warm_start is not offered on a cluster. Leave it out.")

    def _local_class(self) -> type:
        return next(base for base in type(self).__mro__ if base.__module__ == "hullgap")

    def _scoring_device(self) -> str:
        """Return the device on which this process scores rows. The workers' GPUs say nothing of this machine's."""
        device = str(getattr(self, "device", "cpu"))
        return "auto" if device == "cuda" else device

    def _lazily(self, method: str, X: Any) -> Any:
        """Return the lazy result of that method, block by block."""
        check_is_fitted(self)
        if X.ndim != 2 or (columns := len(X.columns) if hasattr(X, "columns") else X.shape[1]) != self.n_features_in_:
            raise InputError(f"X must have rows of {self.n_features_in_} columns, as in training.")
        names = list(getattr(self, "feature_names_in_", ()))
        if names and list(getattr(X, "columns", names)) != names:
            raise InputError(f"X must have the columns of training, in their order: {names}.")
        local = self._local_class()()
        local.__dict__.update({name: value for name, value in vars(self).items() if name != "feature_names_in_"})
        if device := getattr(local, "device", None):  # the workers get it back
            local.device = "cpu"
        empty = getattr(local, method)(np.zeros((1, columns)))[:0]
        local.n_threads = local.n_threads or 1  # a worker runs several blocks at once
        rows = _off_gpu(X).rechunk({1: -1}) if isinstance(X, da.Array) else X.to_dask_array()
        shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (rows.chunks[0], empty.shape[1:])}
        return da.map_blocks(
            _applied, rows, dask.delayed(local), method, device, meta=empty, dtype=empty.dtype, **shape
        )


class ClassifierOnCluster(OnCluster):
    def decision_function(self, X: Any) -> Any:
        """Return the scores; for a Dask collection, as a lazy array."""
        return self._lazily("decision_function", X) if dask.is_dask_collection(X) else super().decision_function(X)


def _applied(block: Any, estimator: Any, method: str, device: str | None) -> Any:
    """Return the method's result on a block of rows, which may be empty."""
    if device is not None:
        estimator.device = device
    if not block.shape[0]:
        return getattr(estimator, method)(np.zeros((1, estimator.n_features_in_)))[:0]
    return getattr(estimator, method)(block)


def _off_gpu(array: Any) -> Any:
    """Return a new Dask array whose blocks are on the host."""
    return array.map_blocks(on_host, meta=on_host(array._meta))


def _aligned(values: Any, like: Any) -> Any:
    """Return labels or weights as a Dask array with the chunks of ``like``."""
    if values is None:
        return None
    if hasattr(values, "to_dask_array"):
        values = values.map_partitions(np.asarray, meta=np.zeros(0, object if values.dtype.kind == "O" else float))
    array = _off_gpu(da.asarray(on_host(values)))
    array = array.compute_chunk_sizes() if np.isnan(array.shape[0]) else array
    if array.shape != like.shape:
        raise InputError(f"X has {len(like):,} rows, but the labels or weights have the shape {array.shape}.")
    return array.rechunk(like.chunks)
