"""`to_sklearn`: a whole model, with whatever surrounds our estimator, in scikit-learn's classes alone."""

import io
import pickle
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.estimators.base import Estimator
from hullgap.estimators.records import description_of
from hullgap.estimators.wrappers import best_of
from hullgap.files.columns import Column
from hullgap.files.encoder import TableEncoder
from hullgap.files.levels import Matcher
from hullgap.files.preparation import TableLayout
from hullgap.files.scaling import Scaling
from hullgap.storage.scikit_learn import SHARED, their_class, with_shared_parameters

_HALVINGS = 4  # of each run of spaces, which leave one of up to sixteen
_CURE = "Keep the model with hullgap.save."


def to_sklearn(model: Any) -> Any:
    """Return a copy of a fitted model that needs no hullgap, or refuse with the reason that there is none.

    Parameters
    ----------
    model : estimator
        One of hullgap's, or any pipeline, calibrator or ensemble that holds them, or a model from the command line.
        A search becomes its best model, and a table's preparation becomes a ``ColumnTransformer``.

    Returns
    -------
    estimator
        It has the same scores.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> pipeline = make_pipeline(StandardScaler(), hullgap.SVC()).fit(*load_iris(return_X_y=True))
    >>> type(hullgap.to_sklearn(pipeline)[-1]).__module__
    'sklearn.svm._classes'
    """
    if hasattr(model, "layout"):
        return _prepared(model)
    check_is_fitted(model)
    return _copy_with(model, _their_part)


def _copy_with(model: Any, replacement_of: Callable[[Any], Any]) -> Any:
    """Return a deep copy, in which each part that has a replacement is replaced. Only pickle visits every part."""
    replacements: list[Any] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if (replacement := replacement_of(part)) is None:
                return None
            replacements.append(replacement)
            return len(replacements) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return replacements[place]

    content = io.BytesIO()
    Writer(content).dump(model)
    content.seek(0)
    return Reader(content).load()


def _their_part(part: Any) -> Any:
    """Return what stands for a part of a model, or None if it is to be copied."""
    if isinstance(part, BaseSearchCV):  # one that is not fitted is a calibrator's template, and stands for its own
        return _copy_with(best_of(part) if hasattr(part, "cv_results_") else part.estimator, _their_part)
    if isinstance(part, Estimator):
        return part.to_sklearn() if part.__sklearn_is_fitted__() else _template_of(part)
    if isinstance(part, TableEncoder) and hasattr(part, "notes_"):
        keys = dict(zip(part._layout.source, getattr(part, "feature_names_in_", count()), strict=False))
        return _column_transformer(part._layout, part._scaling, keys)
    if type(part).__module__.partition(".")[0] == "hullgap":
        raise InputError(f"scikit-learn has nothing like this {type(part).__name__}. {_CURE}")
    return part if callable(part) and not hasattr(part, "get_params") else None  # pickle refuses a local function


def _template_of(estimator: Estimator) -> Any:
    description = description_of(estimator)
    name = description.name if description.name in SHARED else "SVC" if hasattr(estimator, "probA_") else "SVR"
    return _copy_with(with_shared_parameters(their_class(name)(), description.parameters), _their_part)


def _prepared(model: Any) -> Any:
    if hasattr(model.estimator_, "training_p_values_"):
        raise InputError(
            "This model marks outliers by their p-values, which scikit-learn lacks. Save it with format='onnx', or "
            "convert its estimator_, which marks prepared rows by the boundary."
        )
    steps = [model.estimator_.to_sklearn()]
    if hasattr(model, "classes_"):
        steps[0].classes_ = model.classes_  # which may be True and False, as pandas reads them
    if isinstance(layout := model.layout, TableLayout):
        used = [column.name for column in layout.columns]
        given = [name for name in layout.source if name != layout.label]
        keys = dict(zip(used, used, strict=True)) if layout.has_header else dict(zip(given, count(), strict=False))
        steps.insert(0, _column_transformer(layout, model.scaling, keys))
    elif model.scaling is not None and model.scaling.kind != "none":
        _require_no_ball(model.scaling)
        steps.insert(0, _scaler(model.scaling.centre, model.scaling.spread))
    return make_pipeline(*steps)


def _column_transformer(layout: TableLayout, scaling: Scaling, keys: dict[str, Any]) -> ColumnTransformer:
    """Return the encoding of a table. ``keys`` has the name, or else the place, of each column that it is given."""
    _require_no_ball(scaling)
    for column in layout.columns:
        _require_plain(column, layout)
    sample = pd.DataFrame({key: [np.nan] for key in keys.values()})
    parts: list[Any] = []
    for column, first in zip(layout.columns, layout.firsts, strict=True):
        steps = (
            [_imputer(float(scaling.fill[first])), StandardScaler()]
            if column.levels is None
            else _one_hot(column, layout)
        )
        encoder = make_pipeline(_as_type("object"), *steps)  # in which every kind of missing cell survives
        parts.append((f"column{len(parts) + 1}", encoder, [keys[column.name]]))
    transformer = ColumnTransformer(parts).fit(sample)
    for (_, encoder, _), column, first in zip(transformer.transformers_, layout.columns, layout.firsts, strict=False):
        if column.levels is None:
            encoder.steps[-1] = "standardscaler", _scaler(scaling.centre[[first]], scaling.spread[[first]])
    return transformer


def _scaler(centre: Floats, spread: Floats) -> StandardScaler:
    scaler = StandardScaler().fit(np.zeros((1, len(centre))))
    scaler.mean_, scaler.scale_, scaler.var_ = centre.copy(), spread.copy(), np.square(spread)
    return scaler


def _as_type(name: str) -> FunctionTransformer:
    return FunctionTransformer(np.asarray, kw_args={"dtype": name})


def _imputer(value: float | str) -> SimpleImputer:
    return SimpleImputer(missing_values=pd.NA, strategy="constant", fill_value=value, keep_empty_features=True)


def _one_hot(column: Column, layout: TableLayout) -> list[Any]:
    """Return steps that tidy the cells, encode the spellings of the levels, and then add up those of each level."""
    levels = column.levels or {}
    matcher = Matcher(levels, layout.exact_text)
    numerals = [f"{key}.0" for key in levels]
    places = {form: place for form in (*levels, *levels.values(), *numerals) if (place := matcher.place_of(form)) >= 0}
    places[""] = matcher.place_of("")
    steps = [_imputer(""), _as_type("str"), FunctionTransformer(np.char.strip)]
    for tidying in () if layout.exact_text else _tidyings():
        tidied = dict(zip(tidying.transform(np.array(list(places))).tolist(), places.values(), strict=True))
        if set(tidied.values()) == set(places.values()):  # or else it would merge two levels, such as Aa and AA
            steps, places = [*steps, tidying], tidied
    spellings = sorted(places)
    sums = np.equal.outer([places[each] for each in spellings], range(len(levels))).astype(float)
    encoder = OneHotEncoder(categories=[spellings], handle_unknown="warn", sparse_output=False)
    return [*steps, encoder, FunctionTransformer(np.dot, kw_args={"b": sums})]


def _tidyings() -> list[FunctionTransformer]:
    halvings = [FunctionTransformer(np.char.replace, kw_args={"old": "  ", "new": " "}) for _ in range(_HALVINGS)]
    return [*halvings, FunctionTransformer(np.char.lower)]


def _require_plain(column: Column, layout: TableLayout) -> None:
    if column.quantity or column.sign:
        how = column.quantity or f"in {column.sign}"
        raise InputError(f"The column {column.name!r} is read {how}, which scikit-learn cannot do. {_CURE}")
    if layout.na:
        raise InputError(f"scikit-learn cannot take {', '.join(layout.na)} for missing values in a table. {_CURE}")


def _require_no_ball(scaling: Scaling) -> None:
    if scaling.kind == "ball":
        raise InputError(f"scikit-learn has no scaling into the unit ball. {_CURE}")
