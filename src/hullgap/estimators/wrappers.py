"""Finding our estimator inside a pipeline, a search or a loaded model, and what is done to rows before it."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.estimators.base import Estimator


class Units(NamedTuple):
    """A step's output is ``(x - centre) / spread`` of the number that it stands for."""

    centre: Floats | float = 0.0
    spread: Floats | float = 1.0

    def then(self, later: "Units") -> "Units":
        return Units(self.centre + later.centre * self.spread, self.spread * later.spread)


class Unwrapped(NamedTuple):
    """A fitted estimator of ours, and what surrounds it."""

    estimator: Any
    steps: tuple[Any, ...] = ()  # the transformers that its rows go through
    prepared: Any = None  # or else the `PreparedModel` that holds it
    target: Units = Units()  # of a regression's, as it was fitted

    @property
    def names(self) -> Any:
        """The names of the columns that the estimator sees, or None."""
        if self.prepared is not None:
            return self.prepared.get_feature_names_out()
        if self.steps and all(hasattr(step, "get_feature_names_out") for step in self.steps):
            names = None
            for step in self.steps:
                names = step.get_feature_names_out(names)
            return names
        return getattr(self.estimator, "feature_names_in_", None)

    @property
    def units(self) -> Units | None:
        """Those of the columns that the estimator sees, unless a step does more than fill, encode and scale them."""
        if self.prepared is not None:
            scaling = self.prepared.scaling
            return Units() if scaling is None else Units(scaling.centre, scaling.spread)
        return _units_after(self.steps)


def unwrapped(model: Any) -> Unwrapped:
    """Return the estimator in the model, which must be fitted."""
    steps: list[Any] = []
    prepared, target = None, Units()
    while not isinstance(model, Estimator):
        if isinstance(model, Pipeline):
            steps += _transformers_in([step for _, step in model.steps[:-1]])
            model = model[-1]
        elif isinstance(model, BaseSearchCV):
            model = best_of(model)
        elif isinstance(model, TransformedTargetRegressor):
            target, model = target.then(_target_units(model)), model.regressor_
        elif hasattr(model, "layout") and not steps:
            prepared, model = model, model.estimator_
        else:
            cure = " Convert it with hullgap.from_sklearn." if type(model).__module__.startswith("sklearn.svm") else ""
            raise InputError(f"This takes a fitted estimator of hullgap's, not {type(model).__name__}.{cure}")
    model._require_fitted()
    return Unwrapped(model, tuple(steps), prepared, target)


def best_of(search: Any) -> Any:
    """Return a search's best estimator."""
    check_is_fitted(search, "cv_results_")
    if not hasattr(search, "best_estimator_"):
        raise InputError("This search has refit=False, so it holds no fitted model. Fit it with refit=True.")
    return search.best_estimator_


def scaler_units(step: Any) -> Units | None:
    """Return the units that one of scikit-learn's scalers gives, and None for any other step."""
    kind = type(step)
    if kind is StandardScaler:
        return Units(step.mean_ if step.with_mean else 0.0, step.scale_ if step.with_std else 1.0)
    if kind is RobustScaler:
        return Units(step.center_ if step.with_centering else 0.0, step.scale_ if step.with_scaling else 1.0)
    if kind is MinMaxScaler:
        return Units(-step.min_ / step.scale_, 1 / step.scale_)
    return Units(0.0, step.scale_) if kind is MaxAbsScaler else None


def _transformers_in(steps: list[Any]) -> list[Any]:
    """Return the steps with those of any pipeline among them, and without those that do nothing or only resample."""
    found = []
    for step in steps:
        if isinstance(step, Pipeline):
            found += _transformers_in([own for _, own in step.steps])
        elif hasattr(step, "transform") and not hasattr(step, "fit_resample"):
            found.append(step)
    return found


def _target_units(regressor: TransformedTargetRegressor) -> Units:
    check_is_fitted(regressor)
    if _does_nothing(regressor.transformer_):
        return Units()
    if (units := scaler_units(regressor.transformer_)) is None:
        raise InputError(
            "This regressor's target is transformed by more than a scaler, so its parts do not add up in the target's "
            "units. Pass its regressor_, which predicts the transformed target."
        )
    return Units(*(float(np.ravel(each)[0]) for each in units))


def _does_nothing(step: Any) -> bool:
    return type(step) is FunctionTransformer and step.func is None


def _units_after(steps: Any) -> Units | None:
    units = Units()
    for step in steps:
        if getattr(step, "clip", False):
            return None
        if (own := scaler_units(step)) is not None:
            units = units.then(own)
            continue
        if hasattr(step, "get_support"):
            is_kept = step.get_support()
            units = Units(*(each[is_kept] if isinstance(each, np.ndarray) else each for each in units))
            continue
        # A step that may add or drop columns can only be followed if they had no units of their own before it.
        if np.ndim(units.centre) or np.ndim(units.spread):
            if not (_does_nothing(step) or _keeps_columns(step)):
                return None
        elif (own := _units_of_encoder(step)) is None:
            return None
        else:
            units = own
    return units


def _keeps_columns(step: Any) -> bool:
    return (
        type(step) is SimpleImputer
        and len(step.get_feature_names_out()) == step.n_features_in_
        and not step.add_indicator
    )


def _units_of_encoder(step: Any) -> Units | None:
    if type(step) in (SimpleImputer, OneHotEncoder) or _does_nothing(step):
        return Units()
    if hasattr(step, "_scaling"):  # a `TableEncoder`
        return Units(step._scaling.centre, step._scaling.spread)
    if type(step) is not ColumnTransformer or step.transformer_weights:
        return None
    width = max(part.stop for part in step.output_indices_.values())
    centre, spread = np.zeros(width), np.ones(width)
    for name, part in step.output_indices_.items():
        if part.stop > part.start:
            if (own := _units_after(_transformers_in([step.named_transformers_[name]]))) is None:
                return None
            centre[part], spread[part] = own
    return Units(centre, spread)
