"""One fold of a search: its rows, and a pipeline's earlier steps, which are fitted on them once."""

import threading
import time
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags  # both are in scikit-learn's reference

from hullgap.arrays import Ints
from hullgap.errors import InputError
from hullgap.kernels.given import row_count
from hullgap.tuning.copies import copied


class Call(NamedTuple):
    """The arguments of ``fit``, or of a scorer."""

    X: Any
    y: Any
    keywords: dict[str, Any]

    def __call__(self, function: Any, *first: Any) -> Any:
        return function(*first, self.X, *([] if self.y is None else [self.y]), **self.keywords)

    def copy(self) -> "Call":
        """Return the same arguments, for a function that may write to them."""
        return Call(*map(copied, self))

    def on_rows(self, rows: Ints, columns: Ints | None) -> "Call":
        """Return the call with those rows of each per-row argument. A precomputed kernel keeps only ``columns``."""
        count = row_count(self.X)
        if columns is None:
            X = _safe_indexing(self.X, rows)
        elif getattr(self.X, "shape", ()) == (count, count):
            X = _safe_indexing(_safe_indexing(self.X, rows), columns, axis=1)
        else:
            raise InputError("X should be a square kernel matrix, as an array, since the kernel is precomputed.")
        keywords = {
            name: _safe_indexing(value, rows) if _length_of(value) == count else value
            for name, value in self.keywords.items()
        }
        return Call(X, None if self.y is None else _safe_indexing(self.y, rows), keywords)


class Entrance(NamedTuple):
    """A pipeline's fitted earlier steps, and the arguments that they pass to the last step's ``fit``."""

    pipeline: Any  # fitted, but for its last step
    call: Call
    seconds: float


class Fold:
    """A train/test split, and a pipeline whose earlier steps are fitted on it once. Threads may share it."""

    def __init__(self, estimator: Any, train: Ints, test: Ints) -> None:
        self._estimator, self.train, self.test = estimator, train, test
        self._columns = train if get_tags(estimator).input_tags.pairwise else None
        self._lock = threading.Lock()
        self._entrance: Entrance | Exception | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Fold, (self._estimator, self.train, self.test)

    def part_of(self, call: Call, rows: Ints) -> Call:
        return call.on_rows(rows, self._columns)

    def entrance(self, training: Call) -> Entrance:
        """Fit the earlier steps on the fold's training rows, once. Later calls return the same result or error."""
        with self._lock:
            if self._entrance is None:
                began, recorder = time.perf_counter(), _Recorder(last_step(self._estimator)[1])
                try:
                    pipeline = with_last_step(clone(self._estimator), recorder)
                    rows = self.part_of(training, self.train)
                    if pipeline is not recorder:  # a slice is a view, and a list's rows are still the user's own
                        rows = rows.copy()
                    rows(pipeline.fit)
                    self._entrance = Entrance(pipeline, recorder.call_, time.perf_counter() - began)
                except Exception as error:
                    self._entrance = error
        if isinstance(self._entrance, Exception):
            raise self._entrance
        return self._entrance


class _Recorder(BaseEstimator):  # type: ignore[misc]
    """Stands in for a last step, so that the pipeline itself routes the arguments of that step's fit."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: Any, y: Any = None, **keywords: Any) -> Self:
        self.call_ = Call(X, y, keywords)
        return self

    def get_metadata_routing(self) -> Any:
        return self.step.get_metadata_routing()


def last_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of the last step's parameters, and that step. Any other estimator is its own last step."""
    if not _ends_in_estimator(estimator):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, last = last_step(step)
    return f"{name}__{prefix}", last


def with_last_step(estimator: Any, last: Any) -> Any:
    """Return a pipeline that shares this one's earlier steps."""
    if not _ends_in_estimator(estimator):
        return last
    *earlier, (name, step) = estimator.steps
    pipeline = copy(estimator)
    pipeline.steps = [*earlier, (name, with_last_step(step, last))]
    return pipeline


def _ends_in_estimator(estimator: Any) -> bool:
    return isinstance(estimator, Pipeline) and hasattr(estimator.steps[-1][1], "fit")


def _length_of(value: Any) -> int | None:
    is_listed = isinstance(value, list | tuple) or (hasattr(value, "shape") and np.ndim(value) > 0)
    return row_count(value) if is_listed else None
