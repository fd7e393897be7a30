"""`Evaluator`: the ``evaluate_candidates`` that a search hands to its ``_run_search``."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv

from hullgap.errors import InputError
from hullgap.native.threads import Team
from hullgap.solvers.settings import DEFAULT_MEMORY, MEGABYTE, Progress
from hullgap.solvers.sharing import most_in_memory
from hullgap.training.progress import DISPLAY
from hullgap.tuning.folds import Call, last_step
from hullgap.tuning.paths import Rules, Trial, plan_paths, run_paths
from hullgap.tuning.results import require_a_fit, tabulated
from hullgap.tuning.walk import is_ours, is_trainable

GridPoint = dict[str, Any]
"""A candidate's parameters."""


def configured(estimator: Any, point: GridPoint) -> Any:
    """Return a new estimator with those parameters."""
    return clone(estimator).set_params(**clone(point, safe=False))


class Evaluator:
    """Scores candidates, batch after batch, and keeps the results. The fits of one batch share their work.

    ``splitting`` has the data, with the splitter's keywords.
    """

    def __init__(self, search: Any, splitting: Call, rules: Rules) -> None:
        self._search, self._splitting, self._rules = search, splitting, rules
        self.splitter = self._checked(search.cv)
        self._unused_splits = self._splits_of(self.splitter)
        self.split_count = len(self._unused_splits)
        self.trials: list[Trial] = []
        self.results: dict[str, Any] = {}
        self._points: list[GridPoint] = []
        self._more_results: dict[str, list[Any]] = defaultdict(list)

    def __call__(
        self, candidate_params: Iterable[GridPoint], cv: Any = None, more_results: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Score the candidates on the search's folds, or on those of ``cv``. Return all the results so far.

        Each list in ``more_results`` has an entry for each candidate, and joins the results under its name.
        """
        points = [dict(point) for point in candidate_params]
        if not points:
            raise InputError("There are no candidates to evaluate. Give at least one dict of parameters.")
        trials = self._trials(points, self._next_splits(cv))
        self.trials += [trial._replace(candidate=len(self._points) + trial.candidate) for trial in trials]
        self._points += points
        for name, values in (more_results or {}).items():
            self._more_results[name].extend(values)
        require_a_fit(self.trials)

        parts = ("test", "train") if self._rules.scores_training else ("test",)
        self.results = {name: np.asarray(values) for name, values in self._more_results.items()}
        self.results |= tabulated(list(self._points), self.trials, parts, self._search.error_score)
        return self.results

    def _checked(self, cv: Any) -> Any:
        return check_cv(cv, self._splitting.y, classifier=is_classifier(self._search.estimator))

    def _splits_of(self, splitter: Any) -> list[Any]:
        X, y, keywords = self._splitting
        splits = list(splitter.split(X, y, **keywords))
        if not splits:
            raise InputError("cv gave no splits. If it is a generator, it has been used up; pass a list.")
        return splits

    def _next_splits(self, cv: Any) -> list[Any]:
        """As in scikit-learn, each batch asks the splitter anew, so one that has no seed gives other folds."""
        if cv is None:
            splits, self._unused_splits = self._unused_splits or self._splits_of(self.splitter), []
        else:
            splits = self._splits_of(self._checked(cv))
        if len(splits) != self.split_count:
            raise InputError(
                f"This cv gave {len(splits)} splits, and the search's own gave {self.split_count}. "
                "Every candidate needs the same number."
            )
        return splits

    def _trials(self, points: list[GridPoint], splits: list[Any]) -> list[Trial]:
        search = self._search
        candidates = [configured(search.estimator, point) for point in points]
        ours = [last for _, last in map(last_step, candidates) if is_ours(last)]
        team = Team.of(getattr(ours[0], "n_threads", None) if ours else None)
        is_thread_for_each = search.n_jobs is None and len(ours) == len(candidates)
        paths = plan_paths(points, candidates, splits)
        if search.n_jobs is None and any(is_trainable(last) and not last._place.is_local for last in ours):
            at_once = 1  # each fit has the whole cluster
        elif is_thread_for_each:
            at_once = min(team.size, len(paths), most_in_memory(_least_memory(ours)))
        else:
            at_once = joblib.effective_n_jobs(search.n_jobs)
        rules = replace(self._rules, memory_share=1 / at_once if is_thread_for_each else 1.0)
        tally = _Tally(points, len(splits), search.verbose)
        X, y, _ = self._splitting
        run_paths(paths, X, y, rules, team, at_once, tally.add)
        return tally.all


def _least_memory(estimators: list[Any]) -> float:
    """Return the bytes of the least ``cache_size``. One that is no number is left for its fit to refuse."""
    sizes = [getattr(estimator, "cache_size", None) for estimator in estimators]
    valid = [float(size) * MEGABYTE for size in sizes if isinstance(size, Real) and math.isfinite(size)]
    return min(valid, default=DEFAULT_MEMORY)


class _Tally:
    """Collects the trials, from any thread, and tells the display of them."""

    def __init__(self, grid: list[GridPoint], split_count: int, verbose: int) -> None:
        self.all: list[Trial] = []
        self._grid, self._count, self._verbose, self._display = grid, len(grid) * split_count, verbose, DISPLAY.get()
        if verbose and self._display:
            self._display.say(f"{self._count:,} fits: {len(grid):,} candidates on {split_count:,} folds")

    def add(self, trial: Trial) -> None:
        self.all.append(trial)
        if self._display is None:
            return
        self._display.watch(Progress(len(self.all), math.nan, len(self.all) / self._count))
        if self._verbose > 1:
            point = ", ".join(f"{name}={value}" for name, value in self._grid[trial.candidate].items())
            outcome = "failed" if trial.failure or isinstance(trial.test, str) else f"score {trial.test}"
            self._display.say(f"fold {trial.split + 1}, {point}: {outcome}, {trial.fit_time:.2g} s")
