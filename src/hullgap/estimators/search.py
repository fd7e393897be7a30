"""`SVCCV`: a cross-validated search over C and gamma whose fits share their work."""

import math
import time
import warnings
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Array, Floats, Ints, as_weights, on_host
from hullgap.errors import InputError, OptionError, require_choice, require_number
from hullgap.estimators.labelled import checked_data
from hullgap.estimators.posing import Machines
from hullgap.estimators.spaces import is_function, is_table
from hullgap.estimators.svc import SVC
from hullgap.kernels import Kernel
from hullgap.kernels.naming import scaled_gamma
from hullgap.native.threads import cluster_is_active, on_cluster
from hullgap.solvers.settings import Progress, Settings

_AROUND_SCALE = (1 / 16, 1 / 4, 1, 4, 16)
_OWN = ("Cs", "gammas", "cv", "scoring", "refit")


class _Trial(NamedTuple):
    scores: dict[str, float]
    fit_time: float
    score_time: float
    is_finished: bool


def _delegates(method: str) -> Any:
    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(f"{method} needs refit=True. Fit an SVC with best_params_ instead.")
        return hasattr(getattr(search, "best_estimator_", None) or search._template(), method)

    return available_if(check)


class SVCCV(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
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
        X, y, groups, template = on_host(X), on_host(y), on_host(groups), self._template()
        settings = template._settings()
        data = checked_data(checker := clone(template), X, y, sample_weight, self.class_weight)
        labels, weights = (
            np.ravel(y),
            None if sample_weight is None else as_weights(sample_weight, len(data.labels), "sample_weight"),
        )
        Cs, gammas = self._grid(template, data.full_rows, data.merged.weights)
        scorer = check_scoring(template, self.scoring)
        is_multiple = isinstance(self.scoring, dict | list | tuple | set)
        require_choice("refit", self.refit, (False, *self.scoring) if is_multiple else (True, False))
        splits = list(check_cv(self.cv, labels, classifier=True).split(data.X, labels, groups))
        if not splits:
            raise InputError("cv gave no splits. If it is a generator, it has been used up; pass a list.")

        tasks = [
            (_with_gamma(template, gamma), Cs, data.X, labels, weights, split, scorer)
            for gamma in gammas
            for split in splits
        ]
        paths = _run(tasks, settings)
        trials = [
            [paths[g * len(splits) + fold][c] for fold in range(len(splits))]
            for c in range(len(Cs))
            for g in range(len(gammas))
        ]
        if unfinished := sum(not trial.is_finished for row in trials for trial in row):
            warnings.warn(
                f"{unfinished} of {len(trials) * len(splits)} fits ended before reaching tol, so their scores may be "
                "off. Scale the columns, lower the largest C, or raise max_time.",
                ConvergenceWarning,
                stacklevel=2,
            )

        params = [{"C": C} | ({} if gamma is None else {"gamma": gamma}) for C in Cs for gamma in gammas]
        fitted: dict[str, Any] = {
            "cv_results_": _results(params, trials),
            "n_splits_": len(splits),
            "classes_": data.classes,
        }
        if self.refit or not is_multiple:
            metric = self.refit if is_multiple else "score"
            best = int(fitted["cv_results_"][f"rank_test_{metric}"].argmin())
            fitted |= {
                "best_index_": best,
                "best_params_": params[best],
                "best_score_": fitted["cv_results_"][f"mean_test_{metric}"][best],
            }
            fitted["scorer_"] = (
                check_scoring(template, self.scoring[metric] if isinstance(self.scoring, dict) else metric)
                if is_multiple
                else scorer
            )
            if self.refit:
                chosen = _with_gamma(template, params[best].get("gamma")).set_params(C=params[best]["C"])
                fitted["best_estimator_"] = chosen.fit(X, labels, sample_weight)
        fitted |= {name: value for name, value in vars(checker).items() if name.endswith("_in_")}
        self.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")} | fitted
        return self

    @_delegates("predict")  # type: ignore[untyped-decorator]
    def predict(self, X: Any) -> Array:
        return self._best().predict(X)

    @_delegates("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        return self._best().decision_function(X)

    @_delegates("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._best().predict_proba(X)

    @_delegates("predict")  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The best model's score, by ``scoring``."""
        best, weighting = self._best(), {} if sample_weight is None else {"sample_weight": on_host(sample_weight)}
        return float(self.scorer_(best, on_host(X), on_host(y), **weighting))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _best(self) -> SVC:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_  # type: ignore[no-any-return]

    def _template(self) -> SVC:
        return SVC(**{name: value for name, value in self.get_params(deep=False).items() if name not in _OWN})

    def _grid(self, template: SVC, rows: Any, weights: Floats) -> tuple[list[float], list[Any]]:
        if is_function(self.kernel) or is_table(self.kernel):
            raise OptionError(
                "SVCCV needs the kernel's formula. For a function or a table, use GridSearchCV(hullgap.SVC(...), ...)."
            )
        Cs = _listed("Cs", self.Cs)
        for C in Cs:
            require_number("Cs", C, above=0)
        is_object = isinstance(self.kernel, Kernel)
        if "gamma" not in self.kernel.get_params() if is_object else self.kernel == "linear":
            if self.gammas is not None:
                raise OptionError(f"The kernel {self.kernel!r} has no gamma. Leave gammas as None.")
            return Cs, [None]
        if self.gammas is None:
            middle = self.kernel.gamma if is_object else scaled_gamma(rows, weights)
            return Cs, [middle * factor for factor in _AROUND_SCALE]
        for gamma in (gammas := _listed("gammas", self.gammas)):
            _with_gamma(template, gamma)._settings()
        return Cs, gammas


def _listed(name: str, values: Any) -> list[Any]:
    if np.ndim(values) != 1 or not len(values):
        raise OptionError(f"The {name!r} parameter must be a list of values to try. Got {values!r} instead.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _with_gamma(template: SVC, gamma: Any) -> SVC:
    name = "kernel__gamma" if isinstance(template.kernel, Kernel) else "gamma"
    return clone(template).set_params(**{} if gamma is None else {name: gamma})  # type: ignore[no-any-return]


def _run(tasks: list[tuple[Any, ...]], settings: Settings) -> list[list[_Trial]]:
    quiet = replace(settings, watch=None)
    if cluster_is_active():
        return on_cluster(_path, [(*task, quiet) for task in tasks])
    in_parallel = len(tasks) >= settings.team.size
    own = replace(quiet, team=settings.team.part()) if in_parallel else quiet
    paths: dict[int, list[_Trial]] = {}

    def run(index: int) -> None:
        paths[index] = _path(*tasks[index], own)  # type: ignore[call-arg]
        if watch := settings.watch:
            watch(Progress(len(paths), math.nan, len(paths) / len(tasks)))

    (settings.team if in_parallel else settings.team.part()).run(run, range(len(tasks))[::-1])
    return [paths[index] for index in range(len(tasks))]


def _path(
    model: SVC,
    Cs: list[float],
    X: Any,
    y: Array,
    weights: Floats | None,
    split: tuple[Ints, Ints],
    scorer: Any,
    settings: Settings,
) -> list[_Trial]:
    """One fold at one gamma, from the smallest C up."""
    (train, test), model, trials = split, clone(model), {}
    data = checked_data(model, X[train], y[train], None if weights is None else weights[train], model.class_weight)
    (space, matrix), held_out = model._space(data, settings), X[test]
    machines: Machines | None = None
    for C in sorted(set(Cs)):
        began, own = time.monotonic(), replace(settings, deadline=math.inf).within(model.max_time or math.inf)
        start = None if machines is None else _carried_over(machines, data.weights, model.C, C)
        machines = model.set_params(C=C)._fit(data, space, matrix, own, start)
        if model.probability:
            model._calibrate(data, space, matrix, own, machines)
        fitted, model.n_threads = time.monotonic(), settings.team.size
        scores = scorer(model, held_out, y[test], **{} if weights is None else {"sample_weight": weights[test]})
        scores = scores if isinstance(scores, dict) else {"score": scores}
        trials[C] = _Trial(scores, fitted - began, time.monotonic() - fitted, not model.fit_status_)
    return [trials[C] for C in Cs]


def _carried_over(machines: Machines, weights: Floats, old: float, new: float) -> Floats:
    """Weights at their caps mostly stay there as C grows. If few are, the weights themselves stay."""
    at_cap = np.abs(machines.dual) == old * weights
    if np.abs(machines.dual[at_cap]).sum() < 0.5 * np.abs(machines.dual).sum():
        return machines.dual
    return np.where(at_cap, np.sign(machines.dual) * (new * weights), machines.dual * (new / old))


def _results(params: list[dict[str, Any]], trials: list[list[_Trial]]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        seconds = np.array([[getattr(trial, name) for trial in row] for row in trials])
        results |= {f"mean_{name}": seconds.mean(axis=1), f"std_{name}": seconds.std(axis=1)}
    for name in params[0]:
        values = [point[name] for point in params]
        results[f"param_{name}"] = np.ma.array(values, object if str in map(type, values) else None, mask=False)
    results["params"] = params
    for metric in trials[0][0].scores:
        scores = np.array([[trial.scores[metric] for trial in row] for row in trials], np.float64)
        means = scores.mean(axis=1)
        results |= {f"split{fold}_test_{metric}": column for fold, column in enumerate(scores.T)}
        results |= {f"mean_test_{metric}": means, f"std_test_{metric}": scores.std(axis=1)}
        results[f"rank_test_{metric}"] = rankdata(-np.nan_to_num(means, nan=-np.inf), method="min").astype(np.int32)
    return results
