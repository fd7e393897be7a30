"""`KernelSearch`: what `SVCCV` and `SVRCV` share, which is all but their estimator."""

from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import as_weights, on_host
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.estimators.attributes import PlainAttribute
from hullgap.estimators.records import check_parameters
from hullgap.estimators.validation import checked_inputs
from hullgap.exports import exported_base
from hullgap.kernels.naming import kind_of
from hullgap.models.spaces import is_function, is_precomputed
from hullgap.storage.pickles import parameter_names
from hullgap.training.rows import MergedRows
from hullgap.tuning.evaluation import Evaluator
from hullgap.tuning.fitter import configured
from hullgap.tuning.grid_search import GridSearchCV
from hullgap.tuning.holdout import NeedsTheGrid
from hullgap.tuning.lattice import SMALL_TABLE, Axis, C_axis, GridPoint, Lattice, gamma_axis, gamma_parameter, has_gamma
from hullgap.tuning.results import parameter_columns
from hullgap.tuning.splitting import safe_splits

_OWN_PARAMETERS = ("Cs", "gammas", "epsilon", "cv", "scoring", "refit", "verbose")  # the others go to each fit


def _refits(search: Any) -> bool:
    if not search.refit:
        raise AttributeError(f"score needs refit=True. Fit an {search._searched.__name__} with best_params_ instead.")
    return True


class KernelSearch(GridSearchCV):
    """A search of one kernel machine, which makes its own grid. A subclass declares the parameters."""

    _searched: ClassVar[type]
    cv: Any

    # What `GridSearchCV` has as parameters, besides `estimator` and `param_grid`.
    error_score = "raise"
    n_jobs = None
    pre_dispatch = "2*n_jobs"
    return_train_score = False
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        name: GridSearchCV._parameter_constraints[name] for name in ("cv", "verbose")
    }

    n_features_in_ = PlainAttribute()  # it is set even without a refit

    get_metadata_routing = BaseEstimator.get_metadata_routing  # it takes the weights and the groups itself

    @property
    def estimator(self) -> Any:
        """The estimator that has the parameters which all the fits share, and the first kernel."""
        names = [name for name in parameter_names(exported_base(type(self))) if name not in _OWN_PARAMETERS]
        first = next(iter(self.kernel), None) if is_listed(self.kernel) else self.kernel
        return self._searched(**{name: getattr(self, name) for name in names} | {"kernel": first})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:  # type: ignore[override]
        """Score candidates on held-out rows, then train the best on all the rows."""
        X, y, groups = map(on_host, (X, y, groups))
        kernels, has_several_scores = self._checked_kernels(), isinstance(self.scoring, dict | list | tuple | set)
        require_choice("refit", self.refit, (False, *self.scoring) if has_several_scores else (True, False))
        inputs = checked_inputs(self.estimator, X, y, sample_weight, keeps_type=False)
        for kernel in kernels:
            kind_of(kernel)._check_cells(inputs.X)
        given = self.estimator._task().encode(inputs)
        keywords = {"groups": groups}
        if sample_weight is not None:
            keywords["sample_weight"] = as_weights(sample_weight, len(inputs.y), "sample_weight")
        lattices = [each for kernel in kernels for each in self._lattices(kernel, MergedRows.of(given, kernel))]
        is_free = self.Cs is None and self.gammas is None
        walks = is_free and len(inputs.y) > SMALL_TABLE
        with self._all_or_nothing(), config_context(enable_metadata_routing=False):  # they have been routed here
            self.param_grid = [self._grid(lattice) for lattice in lattices]
            self._to_walk = lattices if walks else None
            given_cv, self.cv = self.cv, safe_splits(self.cv, inputs.X, inputs.y, groups, given.classes is not None)
            try:
                super().fit(X if hasattr(X, "columns") else inputs.X, inputs.y, **keywords)
            finally:
                self.cv = given_cv
            del self.param_grid, self._to_walk
        self._rename_gammas()
        if is_free:  # a program finds the same columns, whichever way the rows made the search go
            count = len(self.cv_results_["params"])
            self.cv_results_.setdefault("folds_tried", np.full(count, self.n_splits_))
            self.cv_results_.setdefault("took_lead", np.zeros(count, bool))
        self.n_features_in_ = inputs.n_features
        if given.classes is not None:
            self.classes_ = given.classes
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

    def _unit_of_C(self, rows: MergedRows) -> float:
        return 1.0

    def _tubes(self, rows: MergedRows) -> list[tuple[GridPoint, Axis]]:
        """Return each epsilon that is fixed, or else its axis."""
        return [({}, Axis())]

    def _search(self, evaluator: Evaluator) -> None:
        if self._to_walk is not None and type(self)._run_search is GridSearchCV._run_search:
            with suppress(NeedsTheGrid):
                return evaluator.walk(self._to_walk, self.refit if isinstance(self.refit, str) else None)
        self._run_search(evaluator)

    def _checked_kernels(self) -> list[Any]:
        """Return the kernels to try, after checking all the parameters that go with each."""
        kernels = listed("kernel", self.kernel) if is_listed(self.kernel) else [self.kernel]
        for kernel in kernels:
            check_parameters(self.estimator.set_params(kernel=kernel))
            if is_function(kernel) or is_precomputed(kernel):
                raise OptionError(
                    f"{type(self).__name__} needs the kernel's formula. For a function or a table, "
                    f"use GridSearchCV(hullgap.{self._searched.__name__}(...), ...)."
                )
        if self.gammas is not None and not any(map(has_gamma, kernels)):
            raise OptionError(f"The kernel {self.kernel!r} has no gamma. Leave gammas as None.")
        return kernels

    def _lattices(self, kernel: Any, rows: MergedRows) -> list[Lattice]:
        named = {"kernel": kernel} if is_listed(self.kernel) else {}
        C = C_axis(self._unit_of_C(rows))
        gamma = gamma_axis(kernel, rows.full_rows, rows.merged.weights) if self.gammas is None else Axis()
        return [Lattice(named | fixed, C, gamma, epsilon) for fixed, epsilon in self._tubes(rows)]

    def _grid(self, lattice: Lattice) -> dict[str, list[Any]]:
        """Return the lattice's whole grid, with any values that the user listed in place of its own."""
        grid, kernel = lattice.grid(), lattice.fixed.get("kernel", self.kernel)
        if self.Cs is not None:
            grid["C"] = listed("Cs", self.Cs)
            for C in grid["C"]:
                require_number("Cs", C, above=0)
        if self.gammas is not None and has_gamma(kernel):
            name = gamma_parameter(kernel)
            grid[name] = listed("gammas", self.gammas)
            for gamma in grid[name]:
                check_parameters(configured(self.estimator, {"kernel": kernel, name: gamma}))
        return grid

    def _rename_gammas(self) -> None:
        """Call the gamma of a kernel object ``gamma`` in the results, as that of a named kernel is."""
        points = [
            {name.removeprefix("kernel__"): value for name, value in point.items()}
            for point in self.cv_results_["params"]
        ]
        self.cv_results_.pop("param_kernel__gamma", None)
        self.cv_results_ |= parameter_columns(points)
        if hasattr(self, "best_index_"):
            self.best_params_ = points[self.best_index_]


def is_listed(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def listed(name: str, values: Any) -> list[Any]:
    """Return a parameter's values as a list, with Python's own numbers and text in place of NumPy's."""
    if np.ndim(values) != 1 or not len(values):
        raise OptionError(f"The {name!r} parameter must be a list of values to try. Got {values!r} instead.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]
