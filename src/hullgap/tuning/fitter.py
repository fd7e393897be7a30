"""`PathFitter`: the fits of one path, which share their prepared rows and may start from one another."""

import math
from contextlib import AbstractContextManager, ExitStack
from dataclasses import fields, replace
from numbers import Real
from typing import Any, NamedTuple, Protocol

from sklearn.base import clone

from hullgap.exports import is_exported
from hullgap.matrices.stored import StoredRows
from hullgap.models.fit import Fit
from hullgap.solvers.settings import DEFAULT_MEMORY, MEGABYTE
from hullgap.storage.pickles import parameter_names
from hullgap.training.job import Job, Prepared
from hullgap.training.rows import Inputs
from hullgap.training.solved import Solved, Start
from hullgap.training.spaces import KernelOptions
from hullgap.tuning.deferred_sigmoids import DeferredSigmoids
from hullgap.tuning.folds import Call
from hullgap.tuning.lattice import GridPoint


class Trainable(Protocol):
    """The steps of an estimator's ``fit``, which a `PathFitter` calls one by one."""

    _place: Any

    def _task(self) -> Any: ...

    def _running(self) -> AbstractContextManager[Job]: ...

    def _inputs(self, job: Job, X: Any, y: Any, sample_weight: Any = None) -> AbstractContextManager[Inputs]: ...

    def _keep(self, fit: Fit) -> None: ...


def is_ours(estimator: Any) -> bool:
    """Return whether it is exactly one of our classes. A subclass may fit in a way of its own."""
    return is_exported(type(estimator))


def is_trainable(estimator: Any) -> bool:
    return is_ours(estimator) and hasattr(estimator, "_running")


def configured(estimator: Any, point: GridPoint) -> Any:
    """Return a new estimator with those parameters."""
    kind: type = type(estimator)
    names = parameter_names(kind) if is_trainable(estimator) else ()
    if not names or not point.keys() <= vars(estimator).keys() == set(names):
        return clone(estimator).set_params(**clone(point, safe=False))
    # It holds nothing but its parameters. So there is no need to read its signature, which is most of that work.
    return kind(**{name: _cloned(value) for name, value in (vars(estimator) | point).items()})


def _cloned(value: Any) -> Any:
    return value if value is None or isinstance(value, str | int | float) else clone(value, safe=False)


def least_memory(estimators: list[Any]) -> float:
    """Return the bytes of the least ``cache_size``. One that is no number is left for its fit to refuse."""
    sizes = [getattr(estimator, "cache_size", None) for estimator in estimators]
    valid = [float(size) * MEGABYTE for size in sizes if isinstance(size, Real) and math.isfinite(size)]
    return min(valid, default=DEFAULT_MEMORY)


def path_parameters(estimator: Any) -> list[str]:
    """Return the parameters that do not change the prepared rows, in the order by which a path is sorted."""
    if not is_trainable(estimator):
        return []
    names = {field.name for field in fields(estimator._task())} - {"class_weight"}
    return sorted(names, key=lambda name: (name == "C", name))


def ignored_parameters(estimator: Any) -> tuple[str, ...]:
    """Return those that do not reach the estimator's kernel, and so change nothing."""
    if not (is_trainable(estimator) and hasattr(estimator, "kernel")):
        return ()
    return KernelOptions(estimator.kernel, estimator.gamma, estimator.degree, estimator.coef0).ignored


class Candidate(NamedTuple):
    """A fitted last step."""

    estimator: Any
    fit_status: int = 0  # only if it is `Trainable`; any other estimator gives its own warnings
    sigmoids: DeferredSigmoids | None = None
    cautions: tuple[Warning, ...] = ()

    @property
    def is_finished(self) -> bool:
        calibrated = self.sigmoids and self.sigmoids.calibrated
        return not (calibrated.fit.fit_status if calibrated else self.fit_status)

    @property
    def deferred_seconds(self) -> float:
        """The time spent on fitting its probabilities; zero if no scorer has read them."""
        return self.sigmoids.seconds if self.sigmoids else 0.0


class _Fitted(NamedTuple):
    task: Any
    solved: Solved
    sigmoids: DeferredSigmoids | None


class PathFitter:
    """Fits the candidates of one path in turn. One that has the task of the one before gets the same model.

    ``resources`` holds what the prepared rows need, and each fit may use ``memory_share`` of its ``cache_size``.
    ``stored`` and ``is_only_scored`` are as in `Inputs`.
    """

    def __init__(
        self, resources: ExitStack, memory_share: float, stored: StoredRows | None = None, is_only_scored: bool = False
    ) -> None:
        self._resources, self._memory_share = resources, memory_share
        self._stored, self._is_only_scored = stored, is_only_scored
        self._prepared: Prepared | None = None
        self._last: _Fitted | None = None

    def fitted(self, template: Any, call: Call) -> Candidate:
        """Return a fitted clone. Any probabilities are fitted when they are first read."""
        estimator = configured(template, {})
        if is_trainable(estimator):
            return self._trained(estimator, call)  # none of these writes to its input
        call.copy()(estimator.fit)
        return Candidate(estimator)

    def _trained(self, estimator: Trainable, call: Call) -> Candidate:
        with estimator._running() as job:
            job = replace(job, settings=replace(job.settings, memory=self._memory_share * job.settings.memory))
            if self._prepared is None:
                inputs = self._resources.enter_context(estimator._inputs(job, call.X, call.y, **call.keywords))
                if self._stored or self._is_only_scored:
                    inputs = replace(inputs, stored=self._stored, is_only_scored=self._is_only_scored)
                self._prepared = job.prepare(inputs)
            if self._last is None or self._last.task != job.task:
                self._last = self._solved(job, self._prepared)
        _, solved, sigmoids = self._last
        estimator._keep(solved.fit if sigmoids is None else replace(solved.fit, sigmoids=sigmoids))
        return Candidate(estimator, solved.fit.fit_status, sigmoids, solved.cautions)

    def _solved(self, job: Job, prepared: Prepared) -> _Fitted:
        solved = job.solve(prepared, self._start_for(job))
        if solved.depends_on_start:
            solved = job.solve(prepared, None)
        return _Fitted(job.task, solved, None if job.fold_random is None else DeferredSigmoids(job, solved, prepared))

    def _start_for(self, job: Job) -> Start | None:
        """Return the last fit, if it finished and differs only in a finite C. The trainer may still ignore it."""
        task: Any = job.task
        if self._last is None or math.isfinite(job.settings.deadline) or math.isinf(getattr(task, "C", math.inf)):
            return None
        last_task, last, _ = self._last
        if last.fit.fit_status or replace(task, C=last_task.C) != last_task:
            return None
        return Start(last.fit, last_task.C, last.variables)
