"""The fits of a search. Those of a fold that differ only in their task, as in C or nu, form a *path*."""

import math
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from numbers import Number, Real
from typing import Any, NamedTuple

from sklearn import config_context

from hullgap.errors import warn_caller
from hullgap.matrices.devices import keeping_the_gpu
from hullgap.native.threads import Team, cluster_is_active, on_cluster, single_threaded_blas
from hullgap.training.progress import DISPLAY, Display
from hullgap.tuning.between_folds import BetweenFolds, WithinFold
from hullgap.tuning.fitter import Candidate, PathFitter, ignored_parameters, path_parameters
from hullgap.tuning.folds import Call, Entrance, Fold, last_step, with_last_step
from hullgap.tuning.scoring import Scores, Scoring


class Path(NamedTuple):
    fold: Fold
    split: int
    last_steps: dict[int, Any]  # by their candidates' places in the grid, in the order of fitting
    within_fold: WithinFold


@dataclass
class Rules:
    """What all the fits of a search share, besides the data."""

    fit_keywords: dict[str, Any]
    scoring: Scoring
    score_keywords: dict[str, Any]
    scores_training: bool
    config: dict[str, Any]  # scikit-learn's, which each thread has for itself
    memory_share: float = 1.0  # of cache_size, for each of the fits that run at once
    at_once: int = 1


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


def plan_paths(grid: Sequence[dict[str, Any]], candidates: Sequence[Any], splits: Sequence[Any]) -> list[Path]:
    """Return the paths, fold by fold, so that few folds' rows are held at once.

    Within a fold the grid's last paths come first, since they are often the slowest.
    """
    groups: dict[Any, dict[Any, list[int]]] = {}  # by the earlier steps' parameters, and then by the last one's
    for index, (point, candidate) in enumerate(zip(grid, candidates, strict=True)):
        prefix, last = last_step(candidate)
        own = {name for name in point if name.startswith(prefix)}
        shared = own - {prefix + name for name in (*path_parameters(last), *ignored_parameters(last))}
        earlier = _identity(point, point.keys() - own), candidate.__sklearn_tags__().input_tags.pairwise
        groups.setdefault(earlier, {}).setdefault(_identity(point, shared), []).append(index)

    last_steps = [last_step(candidate)[1] for candidate in candidates]
    paths = []
    for split, (train, test) in enumerate(splits):
        for group in groups.values():
            lines = [sorted(line, key=lambda index: _position(last_steps[index])) for line in reversed(group.values())]
            fold = Fold(candidates[lines[0][0]], train, test)
            within = WithinFold([last_steps[index] for line in lines for index in line], len(lines))
            paths += [Path(fold, split, {index: last_steps[index] for index in line}, within) for line in lines]
    return paths


def run_paths(
    paths: list[Path],
    X: Any,
    y: Any,
    rules: Rules,
    shared: BetweenFolds,
    team: Team,
    at_once: int,
    report: Callable[[Trial], None],
) -> None:
    """Report each trial. The paths run on a cluster, or so many at once on the team. The list is used up."""
    if cluster_is_active():
        for trials in on_cluster(_listed_trials, [(path, X, y, rules, shared) for path in paths]):
            for trial in trials:
                report(trial)
        return
    runners, context = Team(min(at_once, len(paths))), copy_context()
    threads = max(team.size // runners.size, 1)
    waiting = dict(enumerate(paths))
    paths.clear()

    def run(index: int) -> None:
        for trial in _trials(waiting.pop(index), X, y, rules, shared, lambda: runners.child(threads)):
            report(trial)

    # Each fit holds BLAS to one thread for part of its time, which would change the others' last digits at random.
    with keeping_the_gpu(), single_threaded_blas() if runners.size > 1 else nullcontext():
        runners.run(lambda index: context.copy().run(run, index), range(len(waiting)))


def _identity(point: dict[str, Any], names: set[str]) -> tuple[Any, ...]:
    """Return a key that is equal for two grid points if they have the same values under those names."""
    values = [(name, point[name]) for name in sorted(names)]
    return tuple((name, type(value), value if isinstance(value, Number | str) else id(value)) for name, value in values)


def _position(estimator: Any) -> list[Any]:
    values = [getattr(estimator, name, None) for name in path_parameters(estimator)]
    return [value if isinstance(value, Real) else math.inf for value in values]


def _listed_trials(path: Path, X: Any, y: Any, rules: Rules, shared: BetweenFolds) -> list[Trial]:
    return copy_context().run(lambda: list(_trials(path, X, y, rules, shared, lambda: Team(1))))


def _trials(
    path: Path, X: Any, y: Any, rules: Rules, shared: BetweenFolds, new_team: Callable[[], Team]
) -> Iterator[Trial]:
    """Yield the path's trials. Call it in a context of its own."""
    fold, memory_share = path.fold, rules.memory_share * shared.memory_share
    DISPLAY.set(Display.silent())
    with config_context(**rules.config):
        scoring = Call(X, y, rules.score_keywords)
        scored_rows = [fold.test, fold.train] if rules.scores_training else [fold.test]
        parts = [fold.part_of(scoring, rows) for rows in scored_rows]
    with ExitStack() as resources:
        fitter = None
        for index, template in path.last_steps.items():
            with config_context(**rules.config), new_team().lent():
                began, pipeline = time.perf_counter(), None
                try:
                    candidate = shared.without_a_fit(index, template, fold.train, memory_share)
                    if candidate is None:
                        entrance = fold.entrance(Call(X, y, rules.fit_keywords))
                        began, pipeline = time.perf_counter() - entrance.seconds, entrance.pipeline
                        fitter = fitter or _fitter_for(path, entrance, rules, shared, resources)
                        candidate = fitter.fitted(template, entrance.call)
                    for caution in candidate.cautions:
                        warn_caller(caution)
                except Exception:
                    if rules.scoring.raises:
                        raise
                    trial = Trial(index, path.split, time.perf_counter() - began, failure=traceback.format_exc())
                else:
                    trial = Trial(index, path.split, time.perf_counter() - began)
                    scored = [
                        (
                            with_last_step(pipeline, shared.for_scoring(candidate.estimator, fold.train, rows, part.X)),
                            part,
                        )
                        for rows, part in zip(scored_rows, parts, strict=True)
                    ]
                    trial = _scored(trial, candidate, scored, rules.scoring)
            yield trial


def _fitter_for(path: Path, entrance: Entrance, rules: Rules, shared: BetweenFolds, resources: ExitStack) -> PathFitter:
    rows: Any = path.fold.train
    if last_step(entrance.pipeline)[0]:
        shared, rows = path.within_fold.shared(entrance.call, rules.at_once), slice(None)
    memory_share = rules.memory_share * shared.memory_share
    return PathFitter(resources, memory_share, shared.stored(rows), rules.scoring.only_predicts)


def _scored(trial: Trial, candidate: Candidate, parts: list[tuple[Any, Call]], scoring: Scoring) -> Trial:
    """Return the trial with an estimator's scores on the held-out rows, and on the training rows if they follow."""
    began, earlier = time.perf_counter(), candidate.deferred_seconds  # a candidate may share another's probabilities
    test = scoring.scores(*parts[0])
    score_time = time.perf_counter() - began - (candidate.deferred_seconds - earlier)
    train = scoring.scores(*parts[1]) if len(parts) > 1 else math.nan
    fit_time = trial.fit_time + candidate.deferred_seconds - earlier
    return Trial(trial.candidate, trial.split, fit_time, score_time, test, train, candidate.is_finished)
