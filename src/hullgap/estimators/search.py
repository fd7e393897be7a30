"""`SVCCV`: a cross-validated search over C and gamma whose fits share their work."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Array, Floats, as_weights, on_host
from hullgap.errors import InputError, OptionError, require_choice, require_number
from hullgap.estimators.labelled import checked_data
from hullgap.estimators.paths import Path, Trial, run_paths
from hullgap.estimators.pickling import Estimator, exported_from
from hullgap.estimators.svc import SVC
from hullgap.kernels import Kernel
from hullgap.kernels.naming import scaled_gamma
from hullgap.models.spaces import is_function, is_precomputed

_AROUND_SCALE = (1 / 16, 1 / 4, 1, 4, 16)  # the default gammas, as factors on the middle one
_OWN_PARAMETERS = ("Cs", "gammas", "cv", "scoring", "refit")  # the others go to each SVC


def _delegates(method: str) -> Any:
    """Return a decorator that offers a method only if the best estimator has, or would have, this one."""

    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(f"{method} needs refit=True. Fit an SVC with best_params_ instead.")
        return hasattr(getattr(search, "best_estimator_", None) or search._template(), method)

    return available_if(check)


@exported_from("hullgap")
class SVCCV(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Like ``GridSearchCV(SVC(), {"C": Cs, "gamma": gammas})``, with the same results and attributes.

    The fits of one fold and gamma share their prepared rows, and each starts from the one at the C before.
    Inside ``joblib.parallel_config(backend="dask")`` they spread over the cluster.

    Parameters
    ----------
    Cs : list of numbers
    gammas : list or None
        By default five values around ``"scale"``, a factor of 4 apart, if the kernel has a gamma.
    cv, scoring, refit
        As in ``GridSearchCV``; ``refit`` is a truth value or the name of one of several scores.

    The other parameters go to each `SVC`; ``max_time`` is for each fit.
    """

    def __init__(
        self,
        *,
        Cs: Any = (0.1, 1.0, 10.0, 100.0, 1000.0),
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        random_state: Any = None,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every pair of C and gamma on every fold, then train the best on all the rows."""
        X, y, groups = map(on_host, (X, y, groups))
        template = self._template()
        settings = template._settings()
        checker = clone(template)  # on which the checks record the columns
        data = checked_data(checker, X, y, sample_weight, self.class_weight)
        y = np.ravel(y)
        if sample_weight is not None:
            sample_weight = as_weights(sample_weight, len(y), "sample_weight")
        Cs, gammas = self._grid(template, data.full_rows, data.merged.weights)
        scorer = check_scoring(template, self.scoring)
        require_choice("refit", self.refit, (False, *self.scoring) if self._has_several_scores() else (True, False))
        splits = list(check_cv(self.cv, y, classifier=True).split(data.X, y, groups))
        if not splits:
            raise InputError("cv gave no splits. If it is a generator, it has been used up; pass a list.")

        paths = [
            Path(_with_gamma(template, gamma), Cs, data.X, y, sample_weight, train, test, scorer)
            for gamma in gammas
            for train, test in splits
        ]
        trials = _by_grid_point(run_paths(paths, settings), len(splits))
        _warn_of_unfinished(trials)

        grid = [{"C": C} if gamma is None else {"C": C, "gamma": gamma} for C in Cs for gamma in gammas]
        results = _results(grid, trials)
        fitted: dict[str, Any] = {"cv_results_": results, "n_splits_": len(splits), "classes_": data.classes}
        fitted |= {name: value for name, value in vars(checker).items() if name.endswith("_in_")}
        if self.refit or not self._has_several_scores():
            fitted |= self._best_of(results, template)
        if self.refit:
            best = fitted["best_params_"]
            chosen = _with_gamma(template, best.get("gamma")).set_params(C=best["C"])
            fitted["best_estimator_"] = chosen.fit(X, y, sample_weight)
        self.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")} | fitted
        return self

    @_delegates("predict")  # type: ignore[untyped-decorator]
    def predict(self, X: Any) -> Array:
        """Return the best estimator's predictions."""
        return self._best().predict(X)

    @_delegates("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """Return the best estimator's scores."""
        return self._best().decision_function(X)

    @_delegates("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the best estimator's probabilities."""
        return self._best().predict_proba(X)

    @_delegates("predict")  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the best estimator's score, by ``scoring``."""
        best = self._best()
        weighting = {} if sample_weight is None else {"sample_weight": on_host(sample_weight)}
        return float(self.scorer_(best, on_host(X), on_host(y), **weighting))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _best(self) -> SVC:
        """Return the best estimator, or raise `NotFittedError`."""
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_  # type: ignore[no-any-return]

    def _template(self) -> SVC:
        """Return the `SVC` that has the parameters which all the fits share."""
        return SVC(
            **{name: value for name, value in self.get_params(deep=False).items() if name not in _OWN_PARAMETERS}
        )

    def _has_several_scores(self) -> bool:
        return isinstance(self.scoring, dict | list | tuple | set)

    def _best_of(self, results: dict[str, Any], template: SVC) -> dict[str, Any]:
        """Return the attributes that describe the best point of the grid, by the score that decides."""
        metric = "score"
        scoring = self.scoring
        if self._has_several_scores():
            metric = str(self.refit)
            scoring = scoring[metric] if isinstance(scoring, dict) else metric
        best = int(results[f"rank_test_{metric}"].argmin())
        return {
            "best_index_": best,
            "best_params_": results["params"][best],
            "best_score_": results[f"mean_test_{metric}"][best],
            "scorer_": check_scoring(template, scoring),
            "_deciding_scoring": scoring,
        }

    def _store(self, state: dict[str, Any]) -> None:
        if "scorer_" in state and "_deciding_scoring" in state:  # the scorer's class is private to scikit-learn
            state["scorer_"] = None

    def _restore(self, version: int) -> None:
        if "scorer_" in vars(self) and vars(self)["scorer_"] is None:
            self.scorer_ = check_scoring(self._template(), self._deciding_scoring)

    def _grid(self, template: SVC, rows: Any, sample_weight: Floats) -> tuple[list[float], list[Any]]:
        """Return the checked values of C and of gamma. The only gamma of a kernel that has none is None."""
        if is_function(self.kernel) or is_precomputed(self.kernel):
            raise OptionError(
                "SVCCV needs the kernel's formula. For a function or a table, use GridSearchCV(hullgap.SVC(...), ...)."
            )
        Cs = _listed("Cs", self.Cs)
        for C in Cs:
            require_number("Cs", C, above=0)
        if self.gammas is None:
            return Cs, [*default_gammas(self.kernel, rows, sample_weight)] or [None]
        if not _has_gamma(self.kernel):
            raise OptionError(f"The kernel {self.kernel!r} has no gamma. Leave gammas as None.")
        gammas = _listed("gammas", self.gammas)
        for gamma in gammas:
            _with_gamma(template, gamma)._settings()
        return Cs, gammas


def default_gammas(kernel: Any, rows: Any, sample_weight: Floats) -> list[float]:
    """Return the values of gamma that a search tries unless it is told others; none if the kernel has no gamma."""
    if not _has_gamma(kernel):
        return []
    middle = kernel.get_params()["gamma"] if isinstance(kernel, Kernel) else scaled_gamma(rows, sample_weight)
    return [middle * factor for factor in _AROUND_SCALE]


def gamma_parameter(kernel: Any) -> str:
    """Return the name by which ``set_params`` sets the gamma of an estimator with that kernel."""
    return "kernel__gamma" if isinstance(kernel, Kernel) else "gamma"


def _has_gamma(kernel: Any) -> bool:
    return bool("gamma" in kernel.get_params() if isinstance(kernel, Kernel) else kernel != "linear")


def _listed(name: str, values: Any) -> list[Any]:
    """Return a parameter's values as a list of Python's own numbers."""
    if np.ndim(values) != 1 or not len(values):
        raise OptionError(f"The {name!r} parameter must be a list of values to try. Got {values!r} instead.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _with_gamma(template: SVC, gamma: Any) -> SVC:
    """Return a fresh copy of the template with that gamma, if it is not None."""
    estimator: SVC = clone(template)
    if gamma is not None:
        estimator.set_params(**{gamma_parameter(template.kernel): gamma})
    return estimator


def _by_grid_point(by_path: list[list[Trial]], fold_count: int) -> list[list[Trial]]:
    """Return the trials with a row for each C and gamma and a column for each fold.

    ``by_path`` has a row for each gamma and fold, and a column for each C.
    """
    by_C = zip(*by_path, strict=True)
    firsts = range(0, len(by_path), fold_count)
    return [list(trials[first : first + fold_count]) for trials in by_C for first in firsts]


def _warn_of_unfinished(trials: list[list[Trial]]) -> None:
    are_finished = [trial.is_finished for row in trials for trial in row]
    if not all(are_finished):
        warnings.warn(
            f"{are_finished.count(False)} of {len(are_finished)} fits ended before reaching tol, so their scores may "
            "be off. Scale the columns, lower the largest C, or raise max_time.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _results(grid: list[dict[str, Any]], trials: list[list[Trial]]) -> dict[str, Any]:
    """Return ``cv_results_``, as ``GridSearchCV`` has it."""
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        seconds = np.array([[getattr(trial, name) for trial in row] for row in trials])
        results |= {f"mean_{name}": seconds.mean(axis=1), f"std_{name}": seconds.std(axis=1)}
    for name in grid[0]:
        values = [point[name] for point in grid]
        results[f"param_{name}"] = np.ma.array(values, object if str in map(type, values) else None, mask=False)
    results["params"] = grid
    for metric in trials[0][0].scores:
        scores = np.array([[trial.scores[metric] for trial in row] for row in trials], np.float64)
        means = scores.mean(axis=1)
        results |= {f"split{fold}_test_{metric}": column for fold, column in enumerate(scores.T)}
        results |= {f"mean_test_{metric}": means, f"std_test_{metric}": scores.std(axis=1)}
        results[f"rank_test_{metric}"] = rankdata(-np.nan_to_num(means, nan=-np.inf), method="min").astype(np.int32)
    return results
