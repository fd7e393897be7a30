"""What the fits on different folds can share; and those on one fold, if a pipeline makes the folds' rows differ."""

import math
import threading
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, as_weights
from hullgap.kernels import Kernel
from hullgap.matrices.stored import BYTES_PER_VALUE, MIN_TERMS, MeasureTable, StoredRows, TableKind
from hullgap.models.fit import Fit
from hullgap.native.sums import Terms, kernel_sums
from hullgap.native.threads import Team, cluster_is_active
from hullgap.solvers.settings import NO_STEP_LIMIT
from hullgap.training.exact import ExactTrainer
from hullgap.training.job import Job
from hullgap.training.rows import MergedRows
from hullgap.training.tasks.classes import Classes
from hullgap.training.tasks.tube import Tube
from hullgap.tuning.fitter import Candidate, PathFitter, is_trainable, least_memory
from hullgap.tuning.folds import Call
from hullgap.tuning.stand_ins import remembering

_MIN_FITS = 8  # that repay a table
_TABLES_SHARE = 3 / 4  # of cache_size, at most
_MIN_SPLITS = 20  # from which some are likely to hold out no support vector
_MAX_LEFT_OUT = 16  # rows of a typical split, for the same
_AT_THE_CAP = 1 - 1e-9


class BetweenFolds:
    """Shares work among the fits of ``candidates`` on subsets of the ``whole`` rows. Threads may share it.

    Wide rows get tables of their inner products. And if the folds hold out few rows, each candidate is fitted to all
    the rows: a fold that keeps all the support vectors of that model has the same optimum.

    ``rivals`` is how many of these objects may hold tables at one time, and so share their memory.
    """

    def __init__(
        self, whole: Call, candidates: Sequence[Any], splits: Sequence[Any], fit_count: int, rivals: int = 1
    ) -> None:
        jobs = [job for job in map(_exact_job, candidates) if job is not None]
        is_possible = len(jobs) == len(candidates) and hasattr(whole.X, "shape") and not cluster_is_active()
        self._whole, self._positions = whole, np.arange(whole.X.shape[0] if is_possible else 0)
        self._tables: dict[TableKind, MeasureTable] = {}
        self._threads = 1
        self.memory_share = 1.0  # of cache_size, that is left for the fits
        if is_possible and fit_count >= _MIN_FITS:
            self._plan_tables(candidates, jobs, rivals)
        self._fits_the_whole = is_possible and len(splits) >= _MIN_SPLITS and self._left_out(splits) <= _MAX_LEFT_OUT
        self._whole_fits: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @classmethod
    def nothing(cls) -> "BetweenFolds":
        return cls(Call(None, None, {}), [], [], 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return BetweenFolds.nothing, ()  # which is what a cluster's workers share

    def stored(self, train: Any) -> StoredRows | None:
        """Return where a fold's training rows lie in the tables, if there are any."""
        return StoredRows(self._tables, self._positions[train], self._threads) if self._tables else None

    def for_scoring(self, estimator: Any, train: Any, rows: Any, X: Any) -> Any:
        """Return the fold's estimator, or a copy that reads from a table its scores of ``X``, which are those rows."""
        if not self._tables or estimator._model.coef is not None:
            return estimator
        return remembering(estimator, X, cache(partial(self._machine_scores, estimator, train, rows, X)))

    def without_a_fit(self, key: Hashable, template: Any, train: Any, memory_share: float) -> Candidate | None:
        """Return the candidate on a fold, if its model of all the rows is that fold's too. ``key`` names it."""
        if not self._fits_the_whole:
            return None
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._whole_fits:
                self._whole_fits[key] = self._whole_fit(template, memory_share)
        if (whole := self._whole_fits[key]) is None:
            return None
        positions, places = self._positions[train], np.full(len(self._positions), -1)
        places[positions] = np.arange(len(positions))
        support, fit = places[whole._model.support], whole._fit_record
        if support.min() < 0 or np.count_nonzero(places >= 0) < len(positions):  # a row that is drawn twice weighs more
            return None
        estimator = copy(whole)
        estimator._keep(
            replace(fit, model=fit.model.with_support(support), shape_fit=(len(positions), *fit.shape_fit[1:]))
        )
        return Candidate(estimator)

    def _left_out(self, splits: Sequence[Any]) -> float:
        return len(self._positions) - float(np.median([len(self._positions[train]) for train, _ in splits]))

    def _plan_tables(self, candidates: Sequence[Any], jobs: list[Job], rivals: int) -> None:
        X, count, memory = self._whole.X, len(self._positions), least_memory(list(candidates))
        table_share = rivals * BYTES_PER_VALUE * count**2 / memory
        if len(X.shape) != 2 or X.shape[1] < MIN_TERMS or not 0 < table_share <= _TABLES_SHARE:
            return
        kernels = {TableKind.of(kernel): kernel for kernel in map(_kernel_of, jobs)}
        kinds = [kind for kind in kernels if kind is not None][: int(_TABLES_SHARE / table_share)]
        if not kinds or (rows := self._merged_rows(candidates[0], jobs[0], kernels[kinds[0]])) is None:
            return
        if (rows.X.nnz if sp.issparse(rows.X) else np.count_nonzero(rows.X)) < MIN_TERMS * count:
            return
        order = np.concatenate([rows.merged.members, np.setdiff1d(self._positions, rows.merged.members)])
        self._tables = {kind: MeasureTable(rows.X, kernels[kind], order) for kind in kinds}
        self._threads = jobs[0].settings.team.size
        self.memory_share = 1 - len(kinds) * table_share

    def _merged_rows(self, estimator: Any, job: Job, kernel: Any) -> MergedRows | None:
        """Return all the rows in the order in which any fit takes them, or None if a fit would refuse them."""
        try:
            with estimator._inputs(job, self._whole.X, self._whole.y, **self._whole.keywords) as inputs:
                return MergedRows.of(job.task.encode(inputs), kernel)
        except (TypeError, ValueError):
            return None

    def _machine_scores(self, estimator: Any, train: Any, rows: Any, X: Any) -> Floats:
        model, team = estimator._model, Team.of(estimator.n_threads)
        stored = StoredRows(self._tables, self._positions, self._threads).looked_up(model.space, self._positions, team)
        if stored is None or not len(model.support):
            return np.asarray(estimator._from_scores(X, lambda scores: scores))
        segments = np.concatenate([[0], np.cumsum(model.lengths)])
        terms = Terms(stored.rows, self._positions[train][model.support], model.dual_coef, segments, model.machines)
        sums = kernel_sums(stored.rows, self._positions[rows], terms, team)
        return np.asarray(sums + stored.transform.constant * model.totals + model.intercept)

    def _whole_fit(self, template: Any, memory_share: float) -> Any:
        """Return the estimator of all the rows, or None if keeping its support vectors is not enough to keep it."""
        job = _exact_job(template)
        if job is None or not _is_the_same_on_fewer_rows(job):
            return None
        try:
            with ExitStack() as resources:
                fitter = PathFitter(resources, memory_share, self.stored(self._positions))
                whole = fitter.fitted(template, self._whole)
        except (TypeError, ValueError):  # each fold's own fit will say what is wrong, if anything is
            return None
        weights = as_weights(self._whole.keywords.get("sample_weight"), len(self._positions), "sample_weight")
        is_usable = whole.is_finished and _has_one_intercept(whole.estimator._fit_record, weights)
        return whole.estimator if is_usable else None


class WithinFold:
    """The tables of the rows that a pipeline's earlier steps give on one fold, which has so many paths."""

    def __init__(self, last_steps: Sequence[Any], path_count: int) -> None:
        self._last_steps, self._path_count = last_steps, path_count
        self._lock = threading.Lock()
        self._shared: BetweenFolds | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return WithinFold, ([], 1)

    def shared(self, rows: Call, at_once: int) -> BetweenFolds:
        """Return what the fits on these rows share, if so many paths run at once. They run fold by fold."""
        with self._lock:
            if self._shared is None:
                folds_at_once = 1 + math.ceil((at_once - 1) / self._path_count)
                self._shared = BetweenFolds(rows, self._last_steps, [], len(self._last_steps), folds_at_once)
            return self._shared


def _exact_job(estimator: Any) -> Job | None:
    """Return the job of a valid, exact kernel machine that trains on this CPU, and None for any other estimator."""
    if not (is_trainable(estimator) and estimator._place.is_local and getattr(estimator, "device", None) == "cpu"):
        return None
    try:
        job: Job = estimator._job()
    except (TypeError, ValueError):
        return None
    return job if type(job.trainer) is ExactTrainer else None


def _kernel_of(job: Job) -> Any:
    """Return the job's kernel, with any gamma in place of one that depends on the rows."""
    assert job.trainer.kernel is not None
    return job.trainer.kernel._replace(gamma=1.0).space_for(np.zeros((1, 1)), None)


def _is_the_same_on_fewer_rows(job: Job) -> bool:
    """Return whether the job has one optimum, which it reaches, and nothing in it is relative to all the rows."""
    task, options, kernel = job.task, job.trainer.kernel, _kernel_of(job)
    assert options is not None
    has_own_caps = type(task) is Tube or (type(task) is Classes and task.class_weight != "balanced")
    is_convex = isinstance(kernel, Kernel) and kernel.positive_semidefinite
    scales_gamma = options.gamma == "scale" and isinstance(options.kernel, str) and "gamma" not in options.ignored
    is_unlimited = math.isinf(job.settings.deadline) and job.settings.max_steps >= NO_STEP_LIMIT
    return has_own_caps and is_convex and not scales_gamma and is_unlimited and job.fold_random is None


def _has_one_intercept(fit: Fit, weights: Floats) -> bool:
    """Return whether each machine has a free coefficient. Without one, rows that are no support vectors bound it."""
    model = fit.kernel_model
    labels: Ints = np.repeat(np.arange(len(model.lengths)), model.lengths)
    owners = model.machines[labels].T
    class_weight = 1.0 if fit.class_weight is None else fit.class_weight[labels]
    caps = np.asarray(fit.unit_caps)[owners] * class_weight * weights[model.support]
    is_free = (model.dual_coef != 0) & (np.abs(model.dual_coef) < _AT_THE_CAP * caps)
    return len(np.unique(owners[is_free])) == model.machine_count
