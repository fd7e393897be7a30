"""Putting off the probabilities of a search's candidate until a scorer reads them. Few do, and they cost five fits."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from hullgap.arrays import Floats
from hullgap.training.job import Job, Prepared
from hullgap.training.solved import Solved


class DeferredSigmoids:
    """Stands in for a `Fit`'s array of sigmoids, which `predict_proba`, ``probA_``, a pickle and a file all read.

    So any scorer can use the probabilities, and the search need not know beforehand whether it will.
    """

    def __init__(self, job: Job, solved: Solved, prepared: Prepared) -> None:
        self._job, self._solved, self._prepared = job, solved, prepared
        self._seconds_left = job.settings.deadline - time.monotonic()  # the clock stands still until they are read
        self.calibrated: Solved | None = None
        self.seconds = 0.0  # spent on fitting them

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        if self.calibrated is None:
            began = time.perf_counter()
            settings = replace(self._job.settings, deadline=math.inf).within(self._seconds_left)
            self.calibrated = replace(self._job, settings=settings).calibrated(self._solved, self._prepared)
            self.seconds = time.perf_counter() - began
        return np.array(self.calibrated.fit.sigmoids, dtype, copy=copy)
