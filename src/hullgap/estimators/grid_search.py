"""`GridSearchCV`: scikit-learn's, with fits that share their work."""

import math
import time
import warnings
from contextlib import nullcontext
from inspect import signature
from numbers import Integral
from typing import Any, Self

import joblib
from sklearn import get_config, model_selection
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing

from hullgap.docstrings import documented
from hullgap.errors import InputError, OptionError
from hullgap.estimators.folds import Call, last_step
from hullgap.estimators.paths import Rules, Trial, is_ours, plan_paths, run_paths
from hullgap.estimators.pickling import Estimator, exported_from
from hullgap.estimators.progress import DISPLAY, verbose_display
from hullgap.estimators.search_results import ONLY_METRIC, metrics_of, tabulated, warn_of_trouble
from hullgap.native.threads import Team
from hullgap.solvers.settings import Progress

Keywords = dict[str, Any]


@exported_from("hullgap")
@documented
class GridSearchCV(Estimator, model_selection.GridSearchCV):  # type: ignore[misc]
    """A drop-in for ``sklearn.model_selection.GridSearchCV``, with its parameters, methods and attributes.

    For one of hullgap's estimators, or a ``Pipeline`` that ends in one, it fits the earlier steps once for each fold
    and each of their settings. Fits that differ only in C, nu or epsilon share their prepared rows, and each starts
    from the one at the C before. Any other estimator is searched by scikit-learn's own code.

    Parameters
    ----------
    estimator : estimator
        What to tune. Give the whole pipeline, so that no step sees the held-out rows.
    param_grid : dict or list of dicts
        The values to try, by each parameter's name.
    scoring
    n_jobs : int or None
        How many fits run side by side, on threads. By default as many as the estimator has threads. Use 1 for steps or
        scorers that are not thread-safe.
    refit, cv
    verbose : int
        1 shows the search's progress, and 2 also lists each fit.
    pre_dispatch : int or str
        Bounds the copies of the data where scikit-learn's own code runs the search. hullgap's makes none to bound.
    error_score : number or "raise"
        The score of a fit that fails, or that its error should end the search.
    return_train_score : bool
        Whether to score the training rows of each fold too.

    Attributes
    ----------
    cv_results_, best_params_, best_score_, best_index_, best_estimator_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> pipeline = make_pipeline(StandardScaler(), hullgap.SVC())
    >>> hullgap.GridSearchCV(pipeline, {"svc__C": [0.01, 1]}).fit(X, y).best_params_
    {'svc__C': 1}
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, then train the best on all the rows."""
        self._validate_params()
        grid = list(ParameterGrid(self.param_grid))
        candidates = [self._configured(point) for point in grid]
        are_ours = [is_ours(last_step(candidate)[1]) for candidate in candidates]
        if not any(are_ours) or getattr(self, "_skl_callbacks", None):  # which only its own loop can call
            super().fit(X, y, **params)
            self._scored_by = self.scoring
            return self

        X, y = indexable(X, y)
        scorer, own_scorers = self._scorers()
        fit_keywords, split_keywords, score_keywords = self._routed(params, own_scorers)
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, **split_keywords))
        if not splits:
            raise InputError("cv gave no splits. If it is a generator, it has been used up; pass a list.")
        raises = self.error_score == "raise"
        rules = Rules(fit_keywords, scorer, score_keywords, self.return_train_score, raises, get_config())
        team = Team.of(getattr(last_step(candidates[are_ours.index(True)])[1], "n_threads", None))
        at_once = team.size if self.n_jobs is None and all(are_ours) else joblib.effective_n_jobs(self.n_jobs)

        with verbose_display(self) if self.verbose else nullcontext():
            trials = _Tally(grid, len(splits), self.verbose)
            run_paths(plan_paths(grid, candidates, splits), X, y, rules, team, at_once, trials.add)
            fitted: Keywords = {"n_splits_": len(splits), "scorer_": own_scorers or scorer}
            fitted |= self._judged(grid, trials.all)
            if self.refit:
                fitted |= self._refitted(fitted["best_params_"], Call(X, y, fit_keywords))
        self.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")} | fitted
        self._scored_by = self.scoring
        return self

    def _store(self, state: dict[str, Any]) -> None:
        if "scorer_" in state:  # the scorers' classes are private to scikit-learn
            state["scorer_"] = None

    def _restore(self, version: int) -> None:
        if "scorer_" in vars(self):
            scoring = self._scored_by
            self.scorer_ = self._listed_scorers(scoring) or check_scoring(self.estimator, scoring)

    def _configured(self, point: Keywords) -> Any:
        return clone(self.estimator).set_params(**clone(point, safe=False))

    def _scorers(self) -> tuple[Any, dict[str, Any]]:
        """Return the scorer, and each metric's own if ``scoring`` lists several."""
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")
        own_scorers = self._listed_scorers(self.scoring)
        if own_scorers:
            self._deciding_metric(list(own_scorers))
        return scorer, own_scorers

    def _listed_scorers(self, scoring: Any) -> dict[str, Any]:
        if not isinstance(scoring, list | tuple | dict):
            return {}
        listed = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        return {name: check_scoring(self.estimator, each) for name, each in listed.items()}

    def _routed(self, params: Keywords, own_scorers: dict[str, Any]) -> tuple[Keywords, Keywords, Keywords]:
        """Return the keywords of the fits, the splitter and the scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return dict(routed.estimator.fit), dict(routed.splitter.split), dict(routed.scorer.score)
        for_fit = {name: value for name, value in params.items() if name != "groups"}
        for_split = {"groups": params.get("groups")}
        if params.get("sample_weight") is None:
            return for_fit, for_split, {}
        scorers = list(own_scorers.values()) or [check_scoring(self.estimator, self.scoring)]
        unweighted = [scorer for scorer in scorers if not _takes_weights(scorer)]
        for scorer in unweighted:
            warnings.warn(
                f"The scoring {scorer} does not support sample_weight, so it weighs all rows alike.", stacklevel=3
            )
        return for_fit, for_split, {} if unweighted == scorers else {"sample_weight": params["sample_weight"]}

    def _deciding_metric(self, metrics: list[str] | None) -> str | None:
        """Return the metric by which the best candidate is chosen, if there is one."""
        if metrics is None:
            return ONLY_METRIC
        if self.refit is False or callable(self.refit):
            return None
        if self.refit not in metrics:
            raise OptionError(
                f"For multi-metric scoring, the parameter refit must be one of {metrics}, a function or False. "
                f"Got {self.refit!r} instead."
            )
        return str(self.refit)

    def _judged(self, grid: list[Keywords], trials: list[Trial]) -> Keywords:
        """Return the attributes that describe the trials and the best candidate."""
        warn_of_trouble(trials, self.error_score)
        metrics = metrics_of(trials)
        results = tabulated(grid, trials, ("test", "train")[: 1 + self.return_train_score], self.error_score)
        fitted: Keywords = {"cv_results_": results, "multimetric_": metrics is not None}
        metric = self._deciding_metric(metrics)
        if callable(self.refit):
            best = self.refit(results)
            if not isinstance(best, Integral):
                raise TypeError(f"refit must return an integer as best_index_. Got {best!r} instead.")
            if best not in range(len(grid)):
                raise IndexError(f"refit returned {best}, which is out of range for {len(grid)} candidates.")
        elif metric:
            best = results[f"rank_test_{metric}"].argmin()
            fitted["best_score_"] = results[f"mean_test_{metric}"][best]
        else:
            return fitted
        return fitted | {"best_index_": best, "best_params_": grid[best]}

    def _refitted(self, point: Keywords, training: Call) -> Keywords:
        estimator, began = self._configured(point), time.perf_counter()
        training(estimator.fit)
        fitted = {"best_estimator_": estimator, "refit_time_": time.perf_counter() - began}
        if hasattr(estimator, "feature_names_in_"):
            fitted["feature_names_in_"] = estimator.feature_names_in_
        return fitted


class _Tally:
    """Collects the trials, from any thread, and tells the display of them."""

    def __init__(self, grid: list[Keywords], split_count: int, verbose: int) -> None:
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


def _takes_weights(scorer: Any) -> bool:
    """A version of scikit-learn whose scorers do not list their keywords gets the benefit of the doubt."""
    if not hasattr(scorer, "get_metadata_routing"):
        return "sample_weight" in signature(scorer).parameters
    return _lists_weights(scorer) or not _lists_weights(get_scorer("accuracy"))


def _lists_weights(scorer: Any) -> bool:
    """The scorer of a pipeline's own score has no list of its own."""
    requests = getattr(scorer.get_metadata_routing(), "score", None)
    return requests is None or "sample_weight" in requests.requests
