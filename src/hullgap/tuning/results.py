"""From a search's trials to ``cv_results_``, and to the warnings about those that went wrong."""

import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from hullgap.arrays import Array, Floats
from hullgap.errors import InputError, warn_caller
from hullgap.tuning.paths import Trial
from hullgap.tuning.scoring import Scores

ONLY_METRIC = "score"

_STACK_LEVEL = 4  # of the call of fit


def require_a_fit(trials: Sequence[Trial]) -> None:
    """Raise if all the fits failed."""
    failures = [trial.failure for trial in trials if trial.failure]
    if len(failures) == len(trials):
        raise InputError(f"All the {len(trials)} fits failed. {_listed(failures)}")


def warn_of_trouble(trials: Sequence[Trial], results: dict[str, Any], error_score: Any) -> None:
    """Warn of the fits that failed or were unfinished, and of scores that failed or are not finite."""
    if failures := [trial.failure for trial in trials if trial.failure]:
        summary = f"{len(failures)} fits failed out of a total of {len(trials)}, and are scored as {error_score}."
        warnings.warn(f"{summary} {_listed(failures)}", FitFailedWarning, _STACK_LEVEL)
    scores = [score for trial in trials for part in (trial.test, trial.train) for score in _by_metric(part).values()]
    if tracebacks := [score for score in scores if isinstance(score, str)]:
        summary = f"Scoring failed {len(tracebacks)} times, and those scores are {error_score}."
        warnings.warn(f"{summary} {_listed(tracebacks)}", UserWarning, _STACK_LEVEL)
    warn_of_unfinished(trials)
    for part, metric in product(("test", "train"), metrics_of(trials) or [ONLY_METRIC]):
        if not np.isfinite(means := results.get(f"mean_{part}_{metric}", [])).all():
            warnings.warn(f"One or more of the {part} scores are non-finite: {means}", UserWarning, _STACK_LEVEL)


def warn_of_unfinished(trials: Sequence[Trial]) -> None:
    if unfinished := sum(not trial.is_finished for trial in trials):
        warn_caller(
            ConvergenceWarning(
                f"{unfinished} of {len(trials)} fits ended before reaching tol, so their scores may be off. "
                "Scale the columns, lower the largest C, or raise any max_time or max_iter that you set."
            )
        )


def metrics_of(trials: Sequence[Trial]) -> list[str] | None:
    """Return the names of several metrics, or None if there is one."""
    return next((list(trial.test) for trial in trials if isinstance(trial.test, dict)), None)


def tabulated(
    grid: list[dict[str, Any]], trials: Sequence[Trial], split_count: int, parts: Sequence[str], error_score: Any
) -> dict[str, Any]:
    """Return ``cv_results_``, with the scores of those parts: "test", and perhaps "train".

    A candidate's figures are over the folds on which it was tried. On any other its score is NaN.
    """
    places = tuple(np.transpose([(trial.candidate, trial.split) for trial in trials]))
    is_tried = np.zeros((len(grid), split_count), bool)
    is_tried[places] = True
    results: dict[str, Any] = {}

    def enter(name: str, values: list[Any]) -> Floats:
        table = np.full(is_tried.shape, np.nan)
        table[places] = values
        if name.startswith(tuple(parts)):
            results.update({f"split{split}_{name}": column for split, column in enumerate(table.T)})
        with np.errstate(invalid="ignore"):
            results[f"mean_{name}"] = table.mean(axis=1, where=is_tried)
            results[f"std_{name}"] = table.std(axis=1, where=is_tried)
        return np.asarray(results[f"mean_{name}"])

    for name in ("fit_time", "score_time"):
        enter(name, [getattr(trial, name) for trial in trials])
    results |= parameter_columns(grid)
    for metric in metrics_of(trials) or [ONLY_METRIC]:
        for part in parts:
            means = enter(f"{part}_{metric}", [_score(trial, part, metric, error_score) for trial in trials])
            if part == "test":
                ranks = rankdata(-np.where(np.isnan(means), -np.inf, means), method="min")
                results[f"rank_test_{metric}"] = ranks.astype(np.int32)
    return results


def parameter_columns(grid: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the part of ``cv_results_`` that lists the candidates."""
    names = dict.fromkeys(name for point in grid for name in point)
    return {f"param_{name}": _parameter_column(grid, name) for name in names} | {"params": grid}


def number_of(score: Any) -> Any:
    """Return what a scorer gave, if that is a number."""
    score = score.item() if isinstance(score, np.ndarray | np.generic) and score.size == 1 else score
    if not isinstance(score, Real):
        raise InputError(f"scoring must return a number, or a dict of them. Got {score!r} instead.")
    return score


def _listed(tracebacks: Sequence[str]) -> str:
    lines = [f"\n{count} of them with:\n{text}" for text, count in Counter(tracebacks).items()]
    return "With error_score='raise' the first error is raised.\n" + "".join(lines)


def _by_metric(scores: Scores) -> dict[str, Any]:
    return scores if isinstance(scores, dict) else {ONLY_METRIC: scores}


def _score(trial: Trial, part: str, metric: str, error_score: Any) -> Any:
    scores = getattr(trial, part)
    score = scores[metric] if isinstance(scores, dict) else scores
    return error_score if trial.failure or isinstance(score, str) else number_of(score)


def _parameter_column(grid: list[dict[str, Any]], name: str) -> Array:
    """Return the parameter's values, masked where a point has none. Numbers keep a numeric type."""
    values = [point[name] for point in grid if name in point]
    are_numbers = all(isinstance(value, Real | np.bool_) for value in values)
    column: Array = np.ma.MaskedArray(np.zeros(len(grid), np.array(values).dtype if are_numbers else object), True)
    for index, point in enumerate(grid):
        if name in point:
            column[index] = point[name]
    return column
