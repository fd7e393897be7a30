"""`Place`: where an estimator's rows are. This one is the calling process; `hullgap.dask` supplies a cluster."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any, TypeVar, cast

from hullgap.arrays import is_on_gpu, on_host
from hullgap.estimators.validation import checked_inputs
from hullgap.training.job import Job
from hullgap.training.rows import Inputs

Method = TypeVar("Method", bound=Callable[..., Any])

_CUPY_KINDS = "biuf"  # of dtype: CuPy cannot hold text


class Place:
    is_local = True

    def job_for(self, job: Job) -> Job:
        """Return the job with this place's own trainer."""
        return job

    def inputs(self, estimator: Any, job: Job, X: Any, y: Any, sample_weight: Any) -> AbstractContextManager[Inputs]:
        """Return a context that yields the checked arguments of ``fit``, and holds what training needs."""
        return nullcontext(checked_inputs(estimator, X, y, sample_weight, job.trainer.reads_any_type))

    def apply(self, method: Callable[[Any, Any], Any], estimator: Any, X: Any) -> Any:
        """Return the method's result for these rows. CuPy rows give a CuPy result, unless that is text."""
        if not is_on_gpu(X):
            return method(estimator, X)
        import cupy

        result = method(estimator, on_host(X))
        return cupy.asarray(result) if result.dtype.kind in _CUPY_KINDS else result

    def score(self, local_score: Callable[..., Any], estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
        return float(local_score(on_host(X), on_host(y), on_host(sample_weight)))

    def scoring_device(self, device: str) -> str:
        """Return the device on which this process scores rows, given the estimator's."""
        return device


def wherever_rows_are(method: Method) -> Method:
    """Decorate a prediction method so that the estimator's `Place` runs it: on NumPy, CuPy or Dask rows."""

    @wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        return self._place.apply(method, self, X)

    return cast(Method, wrapper)
