"""`SVCCV`: the commonest search, over C and gamma."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Floats, as_weights, on_host
from hullgap.docstrings import documented
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.estimators.attributes import PlainAttribute
from hullgap.estimators.records import check_parameters
from hullgap.estimators.svc import SVC
from hullgap.estimators.validation import checked_inputs
from hullgap.exports import exported_from
from hullgap.kernels import Kernel
from hullgap.kernels.naming import scaled_gamma
from hullgap.models.spaces import is_function, is_precomputed
from hullgap.storage.pickles import parameter_names
from hullgap.training.labels import labelled_rows
from hullgap.training.rows import MergedRows
from hullgap.tuning.evaluation import configured
from hullgap.tuning.grid_search import GridSearchCV

_AROUND_SCALE = (1 / 16, 1 / 4, 1, 4, 16)  # the default gammas, as factors on the middle one
_OWN_PARAMETERS = ("Cs", "gammas", "cv", "scoring", "refit", "verbose")  # the others go to each SVC
_WITH_PARAMETERS = {"cv_results_", "best_params_"}


def _refits(search: Any) -> bool:
    if not search.refit:
        raise AttributeError("score needs refit=True. Fit an SVC with best_params_ instead.")
    return True


@exported_from("hullgap")
@documented
class SVCCV(ClassifierMixin, GridSearchCV):  # type: ignore[misc]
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

    # What `GridSearchCV` has as parameters, besides `estimator` and `param_grid`.
    error_score = "raise"
    n_jobs = None
    pre_dispatch = "2*n_jobs"
    return_train_score = False
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        name: GridSearchCV._parameter_constraints[name] for name in ("cv", "verbose")
    }

    # These are set even without a refit.
    classes_ = PlainAttribute()
    n_features_in_ = PlainAttribute()

    get_metadata_routing = BaseEstimator.get_metadata_routing  # it takes the weights and the groups itself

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
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    @property
    def estimator(self) -> SVC:
        """The `SVC` that has the parameters which all the fits share."""
        return SVC(**{name: getattr(self, name) for name in parameter_names(SVCCV) if name not in _OWN_PARAMETERS})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:  # type: ignore[override]
        """Score every pair of C and gamma on every fold, then train the best on all the rows."""
        X, y, groups = map(on_host, (X, y, groups))
        check_parameters(self.estimator)
        has_several_scores = isinstance(self.scoring, dict | list | tuple | set)
        require_choice("refit", self.refit, (False, *self.scoring) if has_several_scores else (True, False))
        inputs = checked_inputs(self.estimator, X, y, sample_weight, keeps_type=False)
        rows = MergedRows.of(labelled_rows(inputs, self.class_weight), self.kernel)
        keywords = {"groups": groups}
        if sample_weight is not None:
            keywords["sample_weight"] = as_weights(sample_weight, len(inputs.y), "sample_weight")
        with self._all_or_nothing(), config_context(enable_metadata_routing=False):  # they have been routed here
            self.param_grid = self._grid(rows.full_rows, rows.merged.weights)
            super().fit(X if hasattr(X, "columns") else inputs.X, inputs.y, **keywords)
            del self.param_grid
        self.__dict__.update(
            {name: _with_plain_gamma(vars(self)[name]) for name in _WITH_PARAMETERS & vars(self).keys()}
        )
        self.__dict__.update(classes_=rows.given.classes, n_features_in_=inputs.n_features)
        if inputs.feature_names is not None:
            self.feature_names_in_ = inputs.feature_names
        if has_several_scores and self.refit:  # `score` uses only the metric that chose the best
            self._scored_by = self.scoring[self.refit] if isinstance(self.scoring, dict) else self.refit
            self.scorer_ = self.scorer_[self.refit]
        return self

    @available_if(_refits)  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the best estimator's score, by ``scoring``."""
        check_is_fitted(self, "best_estimator_")
        weighting = {} if sample_weight is None else {"sample_weight": on_host(sample_weight)}
        return float(self.scorer_(self.best_estimator_, on_host(X), on_host(y), **weighting))

    def _grid(self, rows: Any, sample_weight: Floats) -> dict[str, list[Any]]:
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
            check_parameters(configured(self.estimator, {gamma_parameter(self.kernel): gamma}))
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
    """Return a search's result with ``kernel__gamma`` renamed to ``gamma``, as it is for a named kernel."""
    if isinstance(result, dict):
        return {name.replace("kernel__", ""): _with_plain_gamma(value) for name, value in result.items()}
    return list(map(_with_plain_gamma, result)) if isinstance(result, list) else result
