"""Putting off the probabilities of a search's candidate until a scorer reads them. Few do, and they cost five fits."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from hullgap.arrays import Floats


class DeferredSigmoids:
    """Stands in for a classifier's array of sigmoids, which `predict_proba`, ``probA_``, a pickle and a file all read.

    So to a scorer the classifier looks as if it had its probabilities, and nobody need guess what a function will ask.
    """

    def __init__(self, fit_with_probabilities: Callable[[], Any]) -> None:
        self._fit = fit_with_probabilities
        self.twin: Any = None  # the same classifier with its probabilities, once they have been read
        self.seconds = 0.0  # that its fit took

    def __getitem__(self, index: Any) -> Any:
        return self._sigmoids()[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self._sigmoids(), dtype, copy=copy)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._sigmoids().__reduce__()

    def _sigmoids(self) -> Floats:
        if self.twin is None:
            began = time.perf_counter()
            self.twin = self._fit()
            self.seconds = time.perf_counter() - began
        return np.asarray(self.twin._sigmoids)
