"""A fitted pipeline as plain steps before one of our estimators, which is the form that files can hold."""

from typing import Any, NamedTuple

from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from hullgap.errors import InputError
from hullgap.estimators.base import Estimator
from hullgap.estimators.feature_maps import UnitBallScaler
from hullgap.estimators.wrappers import best_of
from hullgap.files.encoder import TableEncoder

KINDS = {
    kind.__name__: kind
    for kind in (
        TableEncoder,
        SimpleImputer,
        StandardScaler,
        MinMaxScaler,
        MaxAbsScaler,
        RobustScaler,
        Normalizer,
        UnitBallScaler,
    )
}
"""The steps whose whole state is numbers and text. A subclass may do anything, and so is none of them."""

PASSTHROUGH = "passthrough"


class FlatPipeline(NamedTuple):
    """Named steps, of which the last is our estimator. A step within another is named ``outer.inner``."""

    steps: list[tuple[str, Any]]

    @classmethod
    def of(cls, pipeline: Any, cure: str) -> "FlatPipeline":
        """Return the steps of a pipeline, with each search's best. Any of another kind is refused, with the cure."""
        flat = cls(_steps_in(pipeline, ""))
        for name, step in flat.steps[:-1]:
            if step != PASSTHROUGH and type(step) not in KINDS.values():
                raise InputError(
                    f"The step {name!r} is a {type(step).__name__}, and a file can hold only these before the model: "
                    f"{', '.join(KINDS)}. {cure}"
                )
        name, last = flat.steps[-1]
        if not isinstance(last, Estimator):
            raise InputError(
                f"The last step, {name!r}, is a {type(last).__module__.partition('.')[0]} {type(last).__name__}, and "
                f"not one of hullgap's classifiers, regressors or one-class models. {cure}"
            )
        for step in (*flat.transformers, last):
            check_is_fitted(step)
        try:
            flat.require_matching_widths()
        except ValueError as error:
            raise NotFittedError(f"The steps of this pipeline were not fitted together: {error}.") from None
        return flat

    @property
    def estimator(self) -> Any:
        return self.steps[-1][1]

    @property
    def transformers(self) -> list[Any]:
        return [step for _, step in self.steps[:-1] if step != PASSTHROUGH]

    def require_matching_widths(self) -> None:
        """Raise `ValueError` unless each step takes as many columns as the one before it gives."""
        width = None
        for step in (*self.transformers, self.estimator):
            taken = getattr(step, "n_features_in_", width)
            if width not in (None, taken):
                raise ValueError(f"its {type(step).__name__} takes {taken} columns, and is given {width}")
            width = len(step.get_feature_names_out()) if type(step) in (TableEncoder, SimpleImputer) else taken


def _steps_in(model: Any, name: str) -> list[tuple[str, Any]]:
    if isinstance(model, BaseSearchCV):
        return _steps_in(best_of(model), name)
    if not isinstance(model, Pipeline):
        return [(name, PASSTHROUGH if model is None else model)]
    prefix = f"{name}." if name else ""
    return [step for own_name, own in model.steps for step in _steps_in(own, prefix + own_name)]
