"""`GridSearchCV`: scikit-learn's, with fits that share their work."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from inspect import signature
from numbers import Integral
from typing import Any, Self

from sklearn import get_config, model_selection
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing

from hullgap.docstrings import documented
from hullgap.errors import InputError, OptionError
from hullgap.exports import Exportable, exported_from
from hullgap.storage import pickles
from hullgap.training.progress import verbose_display
from hullgap.tuning.evaluation import Evaluator
from hullgap.tuning.fitter import configured, is_ours
from hullgap.tuning.folds import Call, last_step
from hullgap.tuning.paths import Rules
from hullgap.tuning.results import ONLY_METRIC, metrics_of, warn_of_trouble
from hullgap.tuning.scoring import Scoring, takes_weights

Keywords = dict[str, Any]

_ONLY_SOMETIMES_SET = (
    "best_index_",
    "best_params_",
    "best_score_",
    "best_estimator_",
    "refit_time_",
    "feature_names_in_",
)
_HOOKS_OF_THEIR_LOOP = ("_select_best_index", "_format_results")  # private, but overridden by some subclasses


@exported_from("hullgap")
@documented
class GridSearchCV(model_selection.GridSearchCV, metaclass=Exportable):  # type: ignore[misc]
    """A drop-in for ``sklearn.model_selection.GridSearchCV``, with its parameters, methods and attributes.

    For one of hullgap's estimators, or a ``Pipeline`` that ends in one, it fits the earlier steps once for each fold
    and each of their settings. Fits that differ only in C, nu or epsilon share their prepared rows, and each starts
    from the one at the C before where that leads to the same model. Any other estimator is searched by scikit-learn's
    own code. A subclass may choose the candidates in ``_run_search``, as it may there.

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
        Bounds the copies of the data where scikit-learn's own code runs the search.
        hullgap's copies rows only for the fits that are running.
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

    scorer_: Any

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, then train the best on all the rows."""
        self._validate_params()
        with self._all_or_nothing():
            for name in _ONLY_SOMETIMES_SET:
                self.__dict__.pop(name, None)
            self._scored_by = self.scoring
            if self._needs_their_loop():
                super().fit(X, y, **params)
                return self

            if hasattr(X, "npartitions") and hasattr(X, "to_dask_array"):
                raise InputError(
                    "A search picks rows by their positions, which a Dask DataFrame does not have. "
                    "Pass X.to_dask_array(lengths=True), and y likewise."
                )
            X, y = indexable(X, y)
            scoring = self._scoring()
            fit_keywords, split_keywords, score_keywords = self._routed(params, scoring.metrics)
            rules = Rules(fit_keywords, scoring, score_keywords, self.return_train_score, get_config())
            evaluator = Evaluator(self, Call(X, y, split_keywords), rules)
            self.n_splits_ = evaluator.split_count
            self._checked_cv_orig = evaluator.splitter  # which scikit-learn promises to `_run_search`
            with verbose_display(self) if self.verbose else nullcontext():
                self._search(evaluator)
                self.__dict__.update(self._judged(evaluator), scorer_=scoring.metrics or scoring.scorer)
                if self.refit:
                    self.__dict__.update(self._refitted(self.best_params_, Call(X, y, fit_keywords)))
            del self._checked_cv_orig
        return self

    def __getstate__(self) -> pickles.State:
        state = pickles.numbered(super().__getstate__())
        if "scorer_" in state:  # the scorers' classes are private to scikit-learn
            state["scorer_"] = None
        return state

    def __setstate__(self, stored: pickles.State) -> None:
        with pickles.unpickling(type(self), stored) as state:
            super().__setstate__(state)
            if "scorer_" in vars(self) and self.scorer_ is None:
                scoring = self._scored_by
                self.scorer_ = self._listed_scorers(scoring) or check_scoring(self.estimator, scoring)

    def __copy__(self) -> Self:
        return pickles.shallow_copy(self)

    def _search(self, evaluator: Evaluator) -> None:
        self._run_search(evaluator)

    def _run_search(self, evaluate_candidates: Any, *, callback_ctx: Any = None) -> None:
        """Evaluate the whole grid. A subclass may call ``evaluate_candidates`` as often as it likes."""
        if callback_ctx is None:
            evaluate_candidates(ParameterGrid(self.param_grid))
        else:
            super()._run_search(evaluate_candidates, callback_ctx=callback_ctx)

    def _needs_their_loop(self) -> bool:
        """Return whether to run scikit-learn's own ``fit``: ours would share no work, or would skip a user's hook."""
        theirs = model_selection.GridSearchCV
        # scikit-learn's class inherits `fit`, so one of its own is a wrapper, such as mlflow's autolog.
        is_watched = "fit" in vars(theirs)
        has_other_hooks = any(
            getattr(type(self), name, None) is not getattr(theirs, name, None) for name in _HOOKS_OF_THEIR_LOOP
        )
        if is_watched or has_other_hooks or getattr(self, "_skl_callbacks", None):
            return True
        if type(self)._run_search is GridSearchCV._run_search:
            candidates = (configured(self.estimator, point) for point in ParameterGrid(self.param_grid))
            return not any(is_ours(last_step(candidate)[1]) for candidate in candidates)
        return "callback_ctx" in signature(self._run_search).parameters or not is_ours(last_step(self.estimator)[1])

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Leave the search as it was if the fit in this context fails or is interrupted."""
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _scoring(self) -> Scoring:
        raises = self.error_score == "raise"
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=raises)
        own_scorers = self._listed_scorers(self.scoring)
        if own_scorers:
            self._deciding_metric(list(own_scorers))
        return Scoring(scorer, own_scorers, raises, self.scoring)

    def _listed_scorers(self, scoring: Any) -> dict[str, Any]:
        if not isinstance(scoring, list | tuple | set | dict):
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
        unweighted = [scorer for scorer in scorers if not takes_weights(scorer)]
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

    def _judged(self, evaluator: Evaluator) -> Keywords:
        """Return the attributes that describe the trials and the best candidate."""
        trials, results = evaluator.trials, evaluator.results
        if not trials:
            raise InputError("No fits were performed. _run_search must call evaluate_candidates at least once.")
        warn_of_trouble(trials, results, self.error_score)
        grid, metrics = results["params"], metrics_of(trials)
        fitted: Keywords = {"cv_results_": results, "multimetric_": metrics is not None}
        metric = self._deciding_metric(metrics)
        if callable(self.refit):
            best = self.refit(results)
            if not isinstance(best, Integral):
                raise TypeError(f"refit must return an integer as best_index_. Got {best!r} instead.")
            if best not in range(len(grid)):
                raise IndexError(f"refit returned {best}, which is out of range for {len(grid)} candidates.")
        elif metric:
            best = results[f"rank_test_{metric}"].argmin() if evaluator.winner is None else evaluator.winner
            fitted["best_score_"] = results[f"mean_test_{metric}"][best]
        else:
            return fitted
        return fitted | {"best_index_": int(best), "best_params_": grid[best]}

    def _refitted(self, point: Keywords, training: Call) -> Keywords:
        estimator, began = configured(self.estimator, point), time.perf_counter()
        training(estimator.fit)
        fitted = {"best_estimator_": estimator, "refit_time_": time.perf_counter() - began}
        if hasattr(estimator, "feature_names_in_"):
            fitted["feature_names_in_"] = estimator.feature_names_in_
        return fitted
