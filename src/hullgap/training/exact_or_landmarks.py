"""``n_landmarks="auto"``: how many landmarks are enough, and when the exact fit is the better choice."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap import costs
from hullgap.arrays import Floats, Ints, Matrix
from hullgap.kernels import Kernel
from hullgap.matrices.base import KernelMatrix
from hullgap.solvers.dual.optimality import GAP_PER_TOL
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.schedule import likely_work
from hullgap.solvers.primal.landmarks.choice import Goal, Landmarks, pool_size
from hullgap.solvers.primal.landmarks.feature_span import loses_columns
from hullgap.solvers.settings import Settings
from hullgap.training.exact import KernelRows

AUTO = "auto"
BUDGET = 2048  # landmarks

Choose = Callable[[int], Landmarks]
"""Chooses at most the given number of landmarks."""

_ENOUGH_SHARE = 0.001  # of the kernel, that the landmarks miss
_ENOUGH_SCORE = 0.02  # in units: the approximation error in the score of a row at its cap, from its own term
_MIN_LIKELY_LANDMARKS = 256  # an exact fit that costs less than this many is taken without choosing any
_WORTH_OF_EXACTNESS = 8  # times the landmarks' work that an exact fit may take, if the budget is not enough
_MIN_LANDMARKS = 32  # however short max_time is
_WORK_PER_SECOND = 5e8  # of a thread, which leaves half of max_time for a forecast that is too low
_MAX_COPIED_BYTES = 2**29  # bytes of rows in float64; the exact fit holds a few such copies
_BYTES_PER_ENTRY = 8


def goal_for(typical_cap: float, unit: float) -> Goal:
    """Return when landmarks are enough, for rows with that cap and scores of that size."""
    return Goal(_ENOUGH_SCORE * unit / typical_cap, _ENOUGH_SHARE)


def may_be_copied(X: Matrix) -> bool:
    """Return whether the rows are few enough for an exact fit, which needs them all in memory."""
    return bool(_BYTES_PER_ENTRY * (X.nnz if sp.issparse(X) else X.size) <= _MAX_COPIED_BYTES)


def finer(settings: Settings) -> Settings:
    """Return the settings with which an exact fit has a gap of at most ``tol``, as a fit on landmarks does."""
    return replace(settings, tol=settings.tol / GAP_PER_TOL)


def needs_features(exact: KernelRows) -> bool:
    """Return whether the kernel's values lose small columns, which landmarks would keep."""
    return isinstance(exact.space, Kernel) and loses_columns(exact.space, exact.rows.narrow_rows)


class ExactOffer(NamedTuple):
    """The dual problems that an exact fit would solve, from which its work is estimated."""

    matrix: KernelMatrix
    largest: Problem
    row_counts: Ints  # of each problem

    def landmarks_instead(self, choose: Choose, goal: Goal, settings: Settings) -> Landmarks | None:
        """Return the landmarks that ``choose`` gives, or None if the exact fit is forecast to be cheaper."""
        in_time = _WORK_PER_SECOND * settings.team.size * settings.seconds_left()
        least = max(min(self._landmark_work(_MIN_LIKELY_LANDMARKS), in_time), self._landmark_work(_MIN_LANDMARKS))
        work = likely_work(self.matrix, self.largest, self.row_counts, least, settings)
        if work <= least:
            return None
        affordable = bisect(range(1, BUDGET + 1), min(work, in_time), key=self._landmark_work)
        landmarks = choose(max(affordable, _MIN_LANDMARKS))
        is_enough = landmarks.missed <= goal.missed and landmarks.missed_share <= goal.missed_share
        is_exact_expensive = work > min(_WORTH_OF_EXACTNESS * self._landmark_work(BUDGET), in_time)
        return landmarks if (is_enough or is_exact_expensive) and not landmarks.loses_columns else None

    def _landmark_work(self, rank: int) -> float:
        value_work = self.matrix.value_work(float32=True)
        counts: Floats = self.row_counts.astype(np.float64)
        return costs.choosing_work(pool_size(rank), rank) + sum(
            costs.landmark_fit_work(count, rank, value_work) for count in counts.tolist()
        )
