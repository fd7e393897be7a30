"""`SVCCV`: the commonest search, over C and gamma."""

from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import check_scoring
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Array, Floats, as_weights, on_host
from hullgap.docstrings import documented
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.estimators.grid_search import GridSearchCV
from hullgap.estimators.labelled import checked_data
from hullgap.estimators.pickling import Estimator
from hullgap.estimators.svc import SVC
from hullgap.exports import exported_from
from hullgap.kernels import Kernel
from hullgap.kernels.naming import scaled_gamma
from hullgap.models.spaces import is_function, is_precomputed

_AROUND_SCALE = (1 / 16, 1 / 4, 1, 4, 16)  # the default gammas, as factors on the middle one
_OWN_PARAMETERS = ("Cs", "gammas", "cv", "scoring", "refit", "verbose")  # the others go to each SVC
_RESULTS = ("cv_results_", "n_splits_", "best_index_", "best_params_", "best_score_", "best_estimator_")


def _delegates(method: str) -> Any:
    """Return a decorator that offers a method only if the best estimator has, or would have, this one."""

    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(f"{method} needs refit=True. Fit an SVC with best_params_ instead.")
        return hasattr(getattr(search, "best_estimator_", None) or search._template(), method)

    return available_if(check)


@exported_from("hullgap")
@documented
class SVCCV(ClassifierMixin, Estimator):  # type: ignore[misc]
    """`GridSearchCV` of an `SVC` over C and gamma, with a default grid.

    To tune a pipeline, put the pipeline in `GridSearchCV`. Steps that come before a search have seen its held-out rows.

    Parameters
    ----------
    Cs : list of numbers
        The values of C to try.
    gammas : list or None
        Those of gamma. By default five around ``"scale"``, a factor of 4 apart, if the kernel has a gamma.
    cv, scoring, refit, kernel, degree, coef0, probability, tol, cache_size, class_weight, random_state, device
    n_threads
    max_time : float or None
        Seconds for each fit, after which its best model so far counts.
    verbose : int
        1 shows the search's progress, and 2 also lists each fit.

    Attributes
    ----------
    cv_results_, best_params_, best_score_, best_index_, best_estimator_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> search = hullgap.SVCCV(Cs=[0.01, 1], gammas=[0.5]).fit(X, y)
    >>> search.best_params_
    {'C': 1, 'gamma': 0.5}
    """

    verbose: bool | int = 0  # also of a pickle that lacks the parameter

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
        verbose: bool | int = 0,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every pair of C and gamma on every fold, then train the best on all the rows."""
        X, y, groups = map(on_host, (X, y, groups))
        template = self._template()
        template._settings()
        checker = clone(template)  # on which the checks record the columns
        data = checked_data(checker, X, y, sample_weight, self.class_weight)
        keywords = {"groups": groups}
        if sample_weight is not None:
            keywords["sample_weight"] = as_weights(sample_weight, len(data.labels), "sample_weight")
        require_choice("refit", self.refit, (False, *self.scoring) if self._has_several_scores() else (True, False))
        search = GridSearchCV(
            template,
            self._grid(template, data.full_rows, data.merged.weights),
            scoring=list(self.scoring) if isinstance(self.scoring, set) else self.scoring,
            refit=self.refit,
            cv=self.cv,
            verbose=self.verbose,
            error_score="raise",
        )
        with config_context(enable_metadata_routing=False):  # the arguments have already been routed here
            search.fit(X if hasattr(X, "columns") else data.X, np.ravel(y), **keywords)

        fitted = {name: _with_plain_gamma(value) for name, value in vars(search).items() if name in _RESULTS}
        fitted |= {name: value for name, value in vars(checker).items() if name.endswith("_in_")}
        fitted["classes_"] = data.classes
        if "best_index_" in fitted:
            fitted["best_index_"] = int(search.best_index_)
            fitted["_deciding_scoring"] = scoring = self._scoring_that_decides()
            fitted["scorer_"] = check_scoring(template, scoring)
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

    def _scoring_that_decides(self) -> Any:
        if not self._has_several_scores():
            return self.scoring
        return self.scoring[self.refit] if isinstance(self.scoring, dict) else self.refit

    def _store(self, state: dict[str, Any]) -> None:
        if "scorer_" in state and "_deciding_scoring" in state:  # the scorer's class is private to scikit-learn
            state["scorer_"] = None

    def _restore(self, version: int) -> None:
        if "scorer_" in vars(self) and vars(self)["scorer_"] is None:
            self.scorer_ = check_scoring(self._template(), self._deciding_scoring)

    def _grid(self, template: SVC, rows: Any, sample_weight: Floats) -> dict[str, list[Any]]:
        """Return the checked values of C, and of gamma if the kernel has one."""
        if is_function(self.kernel) or is_precomputed(self.kernel):
            raise OptionError(
                "SVCCV needs the kernel's formula. For a function or a table, use GridSearchCV(hullgap.SVC(...), ...)."
            )
        Cs = _listed("Cs", self.Cs)
        for C in Cs:
            require_number("Cs", C, above=0)
        if self.gammas is None:
            gammas = default_gammas(self.kernel, rows, sample_weight)
            return {"C": Cs, gamma_parameter(self.kernel): gammas} if gammas else {"C": Cs}
        if not _has_gamma(self.kernel):
            raise OptionError(f"The kernel {self.kernel!r} has no gamma. Leave gammas as None.")
        gammas = _listed("gammas", self.gammas)
        for gamma in gammas:
            clone(template).set_params(**{gamma_parameter(self.kernel): gamma})._settings()
        return {"C": Cs, gamma_parameter(self.kernel): gammas}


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


def _with_plain_gamma(result: Any) -> Any:
    """Return a search's result with a kernel object's gamma under the name that a named kernel's has."""
    if isinstance(result, dict):
        return {name.replace("kernel__", ""): _with_plain_gamma(value) for name, value in result.items()}
    return list(map(_with_plain_gamma, result)) if isinstance(result, list) else result
