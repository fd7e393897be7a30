"""The fits of a search. Those of a fold that differ only in C, nu or epsilon form a *path*, and share their work."""

import math
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from numbers import Number, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from hullgap.arrays import Floats
from hullgap.estimators import outcomes
from hullgap.estimators.folds import Call, Fold, last_step, with_last_step
from hullgap.estimators.options import fitting
from hullgap.estimators.progress import DISPLAY, Display
from hullgap.estimators.spaces import Prepared
from hullgap.matrices.devices import keeping_the_gpu
from hullgap.native.threads import Team, cluster_is_active, on_cluster

Scores = dict[str, Any] | float | str
"""A score, or one for each metric. The traceback of a failure stands in place of any."""

_ALONG_PATH = ("nu", "epsilon", "C")  # in the order by which a path is sorted
_MOSTLY_AT_CAPS = 0.5  # share of the coefficients' total size


class Path(NamedTuple):
    fold: Fold
    split: int
    last_steps: dict[int, Any]  # by their candidates' places in the grid, in the order of fitting


class Rules(NamedTuple):
    """What all the fits of a search share, besides the data."""

    fit_keywords: dict[str, Any]
    scorer: Any
    score_keywords: dict[str, Any]
    scores_training: bool
    raises: bool  # or else a failure is recorded
    config: dict[str, Any]  # scikit-learn's, which each thread has for itself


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
            began, last = time.perf_counter(), clone(template)
            try:
                entrance = fold.entrance(Call(X, y, rules.fit_keywords))
                began = time.perf_counter()
                walk.fit(last, entrance.call)
            except Exception:
                if rules.raises:
                    raise
                trial = Trial(candidate, path.split, time.perf_counter() - began, failure=traceback.format_exc())
            else:
                fitted = time.perf_counter()
                estimator = with_last_step(entrance.pipeline, last)
                test = _scores(estimator, parts[0], rules)
                seconds = entrance.seconds + fitted - began, time.perf_counter() - fitted
                train = _scores(estimator, parts[1], rules) if rules.scores_training else math.nan
                is_finished = not (is_ours(last) and getattr(last, "fit_status_", False))
                trial = Trial(candidate, path.split, *seconds, test, train, is_finished)
        yield trial


def _scores(estimator: Any, part: Call, rules: Rules) -> Scores:
    try:
        scores: Scores = part(rules.scorer, estimator)
    except Exception:
        if rules.raises:
            raise
        return traceback.format_exc()
    return scores


class _Walk:
    """Fits a path's last steps in turn. Kernel machines share their matrix, and start from the fit at the last C."""

    def __init__(self) -> None:
        self._prepared: Prepared | None = None
        self._columns: dict[str, Any] = {}
        self._last: tuple[Any, Floats] | None = None  # a finished fit, and its coefficients on the merged rows

    def fit(self, estimator: Any, call: Call) -> None:
        if not (is_ours(estimator) and hasattr(estimator, "_prepared")):
            call(estimator.fit)
            return
        with fitting(estimator) as settings:
            if self._prepared is None:
                self._prepared = estimator._prepared(settings, call.X, call.y, **call.keywords)
                self._columns = {name: value for name, value in vars(estimator).items() if name.endswith("_in_")}
            vars(estimator).update(self._columns)
            dual_coef = estimator._fit_prepared(self._prepared, settings, self._start(estimator, self._prepared))
        self._last = None if estimator.fit_status_ else (estimator, dual_coef)

    def _start(self, estimator: Any, prepared: Prepared) -> Floats | None:
        if self._last is None:
            return None
        last, dual_coef = self._last
        if (last.nu, last.epsilon) != (estimator.nu, estimator.epsilon) or not 0 < estimator.C < math.inf:
            return None
        return _carried_over(dual_coef, prepared.data.sample_weight, last.C, estimator.C)


def _carried_over(dual_coef: Floats, sample_weight: Floats, old_C: float, new_C: float) -> Floats:
    """Return a start for the new C. Coefficients at their caps mostly stay there; if few are, they stay as they are."""
    sizes = np.abs(dual_coef)
    at_cap = sizes == old_C * sample_weight
    if sizes[at_cap].sum() < _MOSTLY_AT_CAPS * sizes.sum():
        return dual_coef
    return np.where(at_cap, np.sign(dual_coef) * (new_C * sample_weight), dual_coef * (new_C / old_C))
