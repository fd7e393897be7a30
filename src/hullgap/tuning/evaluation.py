"""`Evaluator`: the ``evaluate_candidates`` that a search hands to its ``_run_search``."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from hullgap.errors import InputError
from hullgap.native.threads import Team
from hullgap.solvers.sharing import most_in_memory
from hullgap.tuning.between_folds import BetweenFolds
from hullgap.tuning.fitter import configured, is_ours, is_trainable, least_memory
from hullgap.tuning.folds import Call, last_step
from hullgap.tuning.holdout import Criterion, Holdout
from hullgap.tuning.lattice import GridPoint, Lattice, point_at
from hullgap.tuning.log import TrialLog
from hullgap.tuning.paths import Rules, Trial, plan_paths, run_paths
from hullgap.tuning.results import require_a_fit, tabulated
from hullgap.tuning.walk import Splits, walk

_LIKELY_CANDIDATES = 4  # a walk makes about as many fits as so many would on all the folds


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
        self.winner: int | None = None  # a walk's choice, among candidates with the same score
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
        self.results |= tabulated(list(self._points), self.trials, self.split_count, parts, self._search.error_score)
        return self.results

    def walk(self, lattices: Sequence[Lattice], metric: str | None) -> None:
        """Choose the candidates by duels, in place of any batch. ``metric`` is the one of several that decides."""
        search, rules, (X, y, keywords) = self._search, self._rules, self._splitting
        pairs, groups = self._next_splits(None), keywords.get("groups")
        training = Call(X, y, rules.fit_keywords)
        starts = [configured(search.estimator, lattice.point(lattice.start)) for lattice in lattices]
        whole = Holdout(
            training=training,
            held=Call(X, y, rules.score_keywords),
            groups=None if groups is None else np.unique(groups, return_inverse=True)[1].ravel(),
            estimator=search.estimator,
            lattices=lattices,
            shared=BetweenFolds(training, starts, pairs, _LIKELY_CANDIDATES * len(pairs)),
        )
        positions = np.arange(len(y))  # a split may also be a mask
        sizes = [(len(positions[train]), len(positions[test])) for train, test in pairs]
        splits = Splits(partial(_holdout, whole, pairs), sizes, len(y), X.nnz if sp.issparse(X) else X.size)
        walked = walk(search.estimator, lattices, splits, Criterion(rules.scoring, metric), search.verbose)
        points = [point_at(lattices, site) for site in walked.sites]
        self.trials, self.winner = walked.trials, walked.sites.index(walked.winner)
        self.results = tabulated(points, self.trials, self.split_count, ["test"], search.error_score)
        self.results["folds_tried"] = np.bincount([trial.candidate for trial in self.trials])
        self.results["took_lead"] = np.array([site in walked.leaders for site in walked.sites])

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
            at_once = min(team.size, len(paths), most_in_memory(least_memory(ours)))
        else:
            at_once = joblib.effective_n_jobs(search.n_jobs)
        rules = replace(self._rules, memory_share=1 / at_once if is_thread_for_each else 1.0, at_once=at_once)
        log, count = TrialLog(search.verbose), len(points) * len(splits)
        log.announce(f"{count:,} fits: {len(points):,} candidates on {len(splits):,} folds")

        def report(trial: Trial) -> None:
            log.add(trial, points[trial.candidate], left=count - len(log.all) - 1)

        X, y, _ = self._splitting
        shared = BetweenFolds(Call(X, y, rules.fit_keywords), candidates, splits, count)
        run_paths(paths, X, y, rules, shared, team, at_once, report)
        return log.all


def _holdout(whole: Holdout, splits: list[Any], split: int) -> Holdout:
    train, test = splits[split]
    return whole._replace(
        training=whole.training.on_rows(train, None),
        held=whole.held.on_rows(test, None),
        groups=None if whole.groups is None else whole.groups[test],
        split=(train, test),
    )
