"""The fits of a search. Those of a fold that differ only in C, nu or epsilon form a *path*, and share their work."""

import math
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from numbers import Number, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from hullgap.arrays import Floats
from hullgap.estimators import outcomes
from hullgap.estimators.deferred_sigmoids import DeferredSigmoids
from hullgap.estimators.folds import Call, Fold, last_step, with_last_step
from hullgap.estimators.one_vs_one import OneVsOne
from hullgap.estimators.options import fitting
from hullgap.estimators.progress import DISPLAY, Display
from hullgap.estimators.search_scoring import Scores, Scoring
from hullgap.estimators.spaces import Prepared
from hullgap.kernels import Kernel
from hullgap.matrices.devices import keeping_the_gpu
from hullgap.native.threads import Team, cluster_is_active, on_cluster
from hullgap.solvers.sharing import MEMORY_SHARE

_ALONG_PATH = ("nu", "epsilon", "C")  # in the order by which a path is sorted
_MOSTLY_AT_CAPS = 0.5  # share of the coefficients' total size
_LOOSEST_WARM_TOL = 1e-3  # the default; above it, where a fit starts shows in where it ends
_CLEAR_OF_BOUNDS = 1e-6  # share of its cap by which a coefficient is free, and not just by rounding


class Path(NamedTuple):
    fold: Fold
    split: int
    last_steps: dict[int, Any]  # by their candidates' places in the grid, in the order of fitting


@dataclass
class Rules:
    """What all the fits of a search share, besides the data."""

    fit_keywords: dict[str, Any]
    scoring: Scoring
    score_keywords: dict[str, Any]
    scores_training: bool
    config: dict[str, Any]  # scikit-learn's, which each thread has for itself
    memory_share: float = 1.0  # of cache_size, for each of the fits that run at once
    reads_probabilities: bool = False  # set once the scorer has, so that later fits do not put them off


class Trial(NamedTuple):
    """The outcome of one candidate on one fold."""

    candidate: int
    split: int
    fit_time: float
    score_time: float = 0.0
    test: Scores = math.nan
    train: Scores = math.nan
    is_finished: bool = True
    failure: str | None = None  # the traceback of its fit


def is_ours(estimator: Any) -> bool:
    """Return whether it is exactly one of our classes for one process. A subclass may fit in a way of its own."""
    return type(estimator).__module__ == "hullgap"


def plan_paths(grid: Sequence[dict[str, Any]], candidates: Sequence[Any], splits: Sequence[Any]) -> list[Path]:
    """Return the paths, fold by fold, so that few folds' rows are held at once. A grid's last are often its slowest."""
    groups: dict[Any, dict[Any, list[int]]] = {}  # by the earlier steps' parameters, and then by the last one's
    for index, (point, candidate) in enumerate(zip(grid, candidates, strict=True)):
        prefix = last_step(candidate)[0]
        own = {name for name in point if name.startswith(prefix)}
        shared = own - {prefix + name for name in _ALONG_PATH}
        earlier = _identity(point, point.keys() - own), candidate.__sklearn_tags__().input_tags.pairwise
        groups.setdefault(earlier, {}).setdefault(_identity(point, shared), []).append(index)

    last_steps = [last_step(candidate)[1] for candidate in candidates]
    paths = []
    for split, (train, test) in enumerate(splits):
        for group in groups.values():
            lines = [sorted(line, key=lambda index: _position(last_steps[index])) for line in reversed(group.values())]
            fold = Fold(candidates[lines[0][0]], train, test)
            paths += [Path(fold, split, {index: last_steps[index] for index in line}) for line in lines]
    return paths


def run_paths(
    paths: list[Path], X: Any, y: Any, rules: Rules, team: Team, at_once: int, report: Callable[[Trial], None]
) -> None:
    """Report each trial. The paths run on a cluster, or so many at once on the team. The list is used up."""
    if cluster_is_active():
        for trials in on_cluster(_listed_trials, [(path, X, y, rules) for path in paths]):
            for trial in trials:
                report(trial)
        return
    runners, context = Team(min(at_once, len(paths))), copy_context()
    threads = max(team.size // runners.size, 1)
    waiting = dict(enumerate(paths))
    paths.clear()

    def run(index: int) -> None:
        MEMORY_SHARE.set(rules.memory_share)
        for trial in _trials(waiting.pop(index), X, y, rules, lambda: runners.child(threads)):
            report(trial)

    with keeping_the_gpu():
        runners.run(lambda index: context.copy().run(run, index), range(len(waiting)))


def _identity(point: dict[str, Any], names: set[str]) -> tuple[Any, ...]:
    """Return what is equal for two points if they have the same values under those names."""
    values = [(name, point[name]) for name in sorted(names)]
    return tuple((name, type(value), value if isinstance(value, Number | str) else id(value)) for name, value in values)


def _position(estimator: Any) -> list[Any]:
    values = [getattr(estimator, name, None) for name in _ALONG_PATH]
    return [value if isinstance(value, Real) else math.inf for value in values]


def _listed_trials(path: Path, X: Any, y: Any, rules: Rules) -> list[Trial]:
    return copy_context().run(lambda: list(_trials(path, X, y, rules, lambda: Team(1))))


def _trials(path: Path, X: Any, y: Any, rules: Rules, new_team: Callable[[], Team]) -> Iterator[Trial]:
    """Yield the path's trials. Call it in a context of its own."""
    fold, walk = path.fold, _Walk()
    DISPLAY.set(Display.silent())
    outcomes.ENDINGS_ARE_COUNTED.set(True)
    with config_context(**rules.config):
        scoring = Call(X, y, rules.score_keywords)
        parts = [fold.part_of(scoring, rows) for rows in (fold.test, fold.train)[: 1 + rules.scores_training]]
    for candidate, template in path.last_steps.items():
        with config_context(**rules.config), new_team().lent():
            began = time.perf_counter()
            try:
                entrance = fold.entrance(Call(X, y, rules.fit_keywords))
                began = time.perf_counter()
                last = walk.fitted(template, entrance.call, rules.reads_probabilities)
            except Exception:
                if rules.scoring.raises:
                    raise
                trial = Trial(candidate, path.split, time.perf_counter() - began, failure=traceback.format_exc())
            else:
                trial = Trial(candidate, path.split, entrance.seconds + time.perf_counter() - began)
                trial = _scored(trial, with_last_step(entrance.pipeline, last), parts, rules)
        yield trial


def _scored(trial: Trial, estimator: Any, parts: list[Call], rules: Rules) -> Trial:
    """Return the trial of a fit with its scores on the held-out rows, and on the training rows if they follow."""
    last, began = last_step(estimator)[1], time.perf_counter()
    sigmoids = getattr(last, "_sigmoids", None)
    test = rules.scoring.scores(estimator, parts[0])
    fit_time, score_time = trial.fit_time, time.perf_counter() - began
    if isinstance(sigmoids, DeferredSigmoids) and sigmoids.twin is not None:
        rules.reads_probabilities, last = True, sigmoids.twin
        fit_time, score_time = fit_time + sigmoids.seconds, score_time - sigmoids.seconds
    train = rules.scoring.scores(estimator, parts[1]) if rules.scores_training else math.nan
    is_finished = not (is_ours(last) and getattr(last, "fit_status_", False))
    return Trial(trial.candidate, trial.split, fit_time, score_time, test, train, is_finished)


class _Finished(NamedTuple):
    """A fit from which the next may start."""

    C: float
    nu_and_epsilon: tuple[float, float]
    dual_coef: Floats  # on the merged rows


class _Walk:
    """Fits a path's last steps in turn. Kernel machines share their matrix, and may start from the last C's fit."""

    def __init__(self) -> None:
        self._prepared: Prepared | None = None
        self._columns: dict[str, Any] = {}
        self._last: _Finished | None = None

    def fitted(self, template: Any, call: Call, reads_probabilities: bool) -> Any:
        """Return a fitted clone. Unless the scorer is known to read probabilities, they are fitted when it does."""
        estimator, before = clone(template), self._last
        if not is_ours(estimator) or isinstance(estimator, GridSearchCV):  # which refits the user's own steps
            call.copy()(estimator.fit)
            return estimator
        if reads_probabilities or not (isinstance(estimator, OneVsOne) and hasattr(estimator, "predict_proba")):
            self._last = self._fit(estimator, call, before)
            return estimator
        estimator._check_decision_options()
        estimator.probability = False
        self._last = self._fit(estimator, call, before)
        estimator.probability = template.probability
        estimator._sigmoids = DeferredSigmoids(partial(self._twin, template, call, before))  # type: ignore[assignment]
        return estimator

    def _twin(self, template: Any, call: Call, before: _Finished | None) -> Any:
        """Return what the fit would have been with probabilities."""
        twin = clone(template)
        self._fit(twin, call, before)
        return twin

    def _fit(self, estimator: Any, call: Call, before: _Finished | None) -> _Finished | None:
        """Fit one of our estimators, none of which writes to its input."""
        if not hasattr(estimator, "_prepared"):
            call(estimator.fit)
            return None
        with fitting(estimator) as settings:
            if self._prepared is None:
                self._prepared = estimator._prepared(settings, call.X, call.y, **call.keywords)
                self._columns = {name: value for name, value in vars(estimator).items() if name.endswith("_in_")}
            vars(estimator).update(self._columns)
            start = _start(estimator, self._prepared, before)
            dual_coef = estimator._fit_prepared(self._prepared, settings, start)
            if start is not None and not _is_only_optimum(estimator, dual_coef, self._prepared.data.sample_weight):
                dual_coef = estimator._fit_prepared(self._prepared, settings, None)
        return None if estimator.fit_status_ else _Finished(estimator.C, (estimator.nu, estimator.epsilon), dual_coef)


def _start(estimator: Any, prepared: Prepared, before: _Finished | None) -> Floats | None:
    """Return a start from the fit before, unless that could lead to another model than a plain fit gives."""
    if before is None or before.nu_and_epsilon != (estimator.nu, estimator.epsilon) or not 0 < estimator.C < math.inf:
        return None
    # An indefinite kernel has many local optima. A user's matrix or function is only ever judged by a sample.
    is_convex = isinstance(prepared.space, Kernel) and prepared.space.positive_semidefinite and prepared.matrix.definite
    is_limited = estimator.max_iter != -1 or estimator.max_time not in (None, math.inf)
    if not is_convex or is_limited or estimator.tol > _LOOSEST_WARM_TOL:
        return None
    return _carried_over(before.dual_coef, prepared.data.sample_weight, before.C, estimator.C)


def _is_only_optimum(estimator: Any, dual_coef: Floats, sample_weight: Floats) -> bool:
    """Return whether a fit from any start would have ended at this model.

    It takes a free coefficient of each sign to fix the edges of nu-SVR's tube. Without one, the intercept may lie
    anywhere in an interval, and the rounding of the start decides where.
    """
    if estimator.fit_status_:
        return False
    if not estimator.nu:
        return True
    shares = np.abs(dual_coef) / (estimator.C * sample_weight)
    free = dual_coef[(shares > _CLEAR_OF_BOUNDS) & (shares < 1 - _CLEAR_OF_BOUNDS)]
    return bool((free > 0).any() and (free < 0).any())


def _carried_over(dual_coef: Floats, sample_weight: Floats, old_C: float, new_C: float) -> Floats:
    """Return a start for the new C. Coefficients at their caps mostly stay there; if few are, they stay as they are."""
    sizes = np.abs(dual_coef)
    at_cap = sizes == old_C * sample_weight
    if sizes[at_cap].sum() < _MOSTLY_AT_CAPS * sizes.sum():
        return dual_coef
    return np.where(at_cap, np.sign(dual_coef) * (new_C * sample_weight), dual_coef * (new_C / old_C))
