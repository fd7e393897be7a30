"""`Cluster`: the place of the estimators that read Dask collections, and that predict them lazily."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import on_host
from hullgap.dask.exact import ClusterExactTrainer
from hullgap.dask.inputs import ClusterInputs
from hullgap.dask.landmarks import ClusterLandmarkTrainer
from hullgap.dask.linear import ClusterLinearTrainer
from hullgap.dask.partitions import table_of
from hullgap.dask.tasks import Tasks
from hullgap.errors import InputError, OptionError
from hullgap.estimators.places import Place
from hullgap.estimators.validation import require_y
from hullgap.exports import exported_base
from hullgap.models.spaces import lacks_formula
from hullgap.native.threads import single_threaded_blas
from hullgap.training.job import Job

_TRAINERS = {own.__base__: own for own in (ClusterExactTrainer, ClusterLandmarkTrainer, ClusterLinearTrainer)}
"""Maps each local trainer's class to the cluster's."""


class Cluster(Place):
    """It uses the current client. ``y`` and the weights may be cut into other chunks than ``X``."""

    is_local = False

    def job_for(self, job: Job) -> Job:
        if job.trainer.kernel is not None and lacks_formula(job.trainer.kernel.kernel):
            raise OptionError("A cluster needs the kernel's formula. Use a named kernel or one of hullgap.kernels.")
        trainer = _TRAINERS[type(job.trainer)](**vars(job.trainer))
        trainer.check(job.task)
        return replace(job, trainer=trainer)

    @contextmanager
    def inputs(self, estimator: Any, job: Job, X: Any, y: Any, sample_weight: Any) -> Iterator[ClusterInputs]:
        if not dask.is_dask_collection(X):
            name = exported_base(type(estimator)).__name__
            raise InputError(f"X must be a Dask array or DataFrame. Use dask.array.from_array, or hullgap.{name}.")
        require_y(estimator, y)
        has_names = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
        names = np.array(X.columns, object) if has_names else None
        is_exact = isinstance(job.trainer, ClusterExactTrainer)
        with Tasks() as tasks, single_threaded_blas():
            table = table_of(tasks, (X, y, sample_weight), holds_blocks=is_exact)
            yield ClusterInputs(X, y, sample_weight, table.shape[1], names, table, tasks, estimator.n_threads, is_exact)

    def apply(self, method: Callable[[Any, Any], Any], estimator: Any, X: Any) -> Any:
        """A Dask collection gives a lazy array."""
        return (
            _lazily(estimator, method.__name__, X)
            if dask.is_dask_collection(X)
            else super().apply(method, estimator, X)
        )

    def score(self, local_score: Callable[..., Any], estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
        if not dask.is_dask_collection(X):
            return super().score(local_score, estimator, X, y, sample_weight)
        predictions = estimator.predict(X).persist().compute_chunk_sizes()
        y, weights = _aligned(y, predictions), _aligned(sample_weight, predictions)
        if is_classifier(estimator):
            return float(da.average(predictions == y, weights=weights).compute())
        deviations = predictions - y, y - da.average(y, weights=weights)
        error, variance = dask.compute(*(da.average(deviation**2, weights=weights) for deviation in deviations))
        return float(1 - error / variance if variance else not error)

    def scoring_device(self, device: str) -> str:
        """The driver may have no GPU, even if the workers do."""
        return "auto" if device == "cuda" else device


def _lazily(estimator: Any, method: str, X: Any) -> Any:
    """Return the lazy result of that method, block by block."""
    check_is_fitted(estimator)
    width = estimator.n_features_in_
    if X.ndim != 2 or (len(X.columns) if hasattr(X, "columns") else X.shape[1]) != width:
        raise InputError(f"X must have rows of {width} columns, as in training.")
    names = list(getattr(estimator, "feature_names_in_", ()))
    if names and list(getattr(X, "columns", names)) != names:
        raise InputError(f"X must have the columns of training, in their order: {names}.")
    local = exported_base(type(estimator))()
    vars(local).update({name: value for name, value in vars(estimator).items() if name != "feature_names_in_"})
    if device := getattr(local, "device", None):  # `_applied` sets it again on the workers
        local.device = "cpu"
    empty = getattr(local, method)(np.zeros((1, width)))[:0]
    local.n_threads = local.n_threads or 1  # a worker runs several blocks at once
    rows = _off_gpu(X).rechunk({1: -1}) if isinstance(X, da.Array) else X.to_dask_array()
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (rows.chunks[0], empty.shape[1:])}
    return da.map_blocks(_applied, rows, dask.delayed(local), method, device, meta=empty, dtype=empty.dtype, **shape)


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
