"""A pipeline's steps as the header and the arrays of a model file, and back again. Reading raises one of `MALFORMED`.

Only parameters and public attributes are stored, so that a file does not depend on scikit-learn's version.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from hullgap.errors import InputError
from hullgap.estimators.wrappers import scaler_units
from hullgap.files.encoder import TableEncoder
from hullgap.files.pipelines import KINDS, PASSTHROUGH, FlatPipeline
from hullgap.models.validation import checked_array
from hullgap.storage.model_file import STEP_ARRAYS, Arrays, Header

_SCALER_ATTRIBUTES = {
    "StandardScaler": ("mean_", "var_", "scale_", "n_samples_seen_"),
    "MinMaxScaler": ("min_", "scale_", "data_min_", "data_max_", "data_range_", "n_samples_seen_"),
    "MaxAbsScaler": ("max_abs_", "scale_", "n_samples_seen_"),
    "RobustScaler": ("center_", "scale_"),
    "Normalizer": (),
    "UnitBallScaler": ("scale_",),
}
_SINGLE_NUMBERS = ("n_samples_seen_", "UnitBallScaler.scale_")  # attributes that need no entry for each column
_CELL_TYPES = ("float64", "float32", "object")  # that an imputer was fitted on
_OUTPUTS = (None, "default", "pandas", "polars")


def stored_steps(flat: FlatPipeline) -> tuple[list[Header], Arrays]:
    """Return an entry for each step, and their arrays. The estimator's entry has only its name."""
    entries: list[Header] = []
    arrays: Arrays = {}
    for place, (name, step) in enumerate(flat.steps[:-1]):
        if step == PASSTHROUGH:
            entries.append({"name": name, "kind": PASSTHROUGH})
            continue
        entries.append({"name": name} | _entry_of(step))
        for attribute in _SCALER_ATTRIBUTES.get(type(step).__name__, ()):
            if (value := getattr(step, attribute)) is not None:
                arrays[_array_name(place, attribute)] = np.asarray(value)
    return [*entries, {"name": flat.steps[-1][0]}], arrays


def pipeline_in(entries: list[Header], arrays: Arrays, estimator: Any) -> Pipeline:
    """Return the checked pipeline that ends in the estimator."""
    names = [entry["name"] for entry in entries]
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names) or len(entries[-1]) > 1:
        raise ValueError("steps that are missing or misnamed")
    steps = [_step_in(entry, place, arrays) for place, entry in enumerate(entries[:-1])]
    owners = {_array_name(place, "") for place, step in enumerate(steps) if step != PASSTHROUGH}
    if any(name.startswith(STEP_ARRAYS) and not name.startswith(tuple(owners)) for name in arrays):
        raise ValueError("arrays of a step that it lacks")
    flat = FlatPipeline(list(zip(names, [*steps, estimator], strict=True)))
    flat.require_matching_widths()
    return Pipeline(flat.steps)


def _array_name(place: int, attribute: str) -> str:
    return f"{STEP_ARRAYS}{place}_{attribute.removesuffix('_')}"


def _entry_of(step: Any) -> Header:
    defaults = type(step)().get_params()
    changed = {name: value for name, value in step.get_params().items() if repr(value) != repr(defaults[name])}
    entry = {
        "kind": type(step).__name__,
        "parameters": {name: _to_json(value, step) for name, value in changed.items()},
        "width": getattr(step, "n_features_in_", None),
        "feature_names": _to_json(getattr(step, "feature_names_in_", None), step),
        "output": getattr(step, "_sklearn_output_config", {}).get("transform"),
    }
    if isinstance(step, TableEncoder):
        return entry | step._as_json()
    if isinstance(step, SimpleImputer):
        cell_type = str(getattr(step, "_fit_dtype", step.statistics_.dtype))
        entry["cells"] = cell_type if cell_type in _CELL_TYPES else _CELL_TYPES[0]
        entry["statistics"] = _to_json(step.statistics_, step)
        entry["indicated"] = step.indicator_.features_.tolist() if step.add_indicator else None
    return entry


def _step_in(entry: Header, place: int, arrays: Arrays) -> Any:
    if entry["kind"] == PASSTHROUGH:
        return PASSTHROUGH
    step = KINDS[entry["kind"]](**{name: _from_json(value) for name, value in entry["parameters"].items()})
    if (width := entry["width"]) is not None or entry["kind"] != "Normalizer":  # which need not have been fitted
        if type(width) is not int or width < 1:
            raise ValueError("a column count out of range")
        step.n_features_in_ = width
    if isinstance(step, TableEncoder):
        step._from_json(entry)
    elif isinstance(step, SimpleImputer):
        _restore_imputer(step, entry)
    else:
        _restore_scaler(step, place, arrays)
    if entry["feature_names"] is not None:
        step.feature_names_in_ = np.array(list(map(str, entry["feature_names"])), object).reshape(width)
    if _OUTPUTS.index(entry["output"]):
        step.set_output(transform=entry["output"])
    return step


def _restore_scaler(step: Any, place: int, arrays: Arrays) -> None:
    kind = type(step).__name__
    clone(step).fit([[1.0], [2.0]])  # which checks its parameters
    for attribute in _SCALER_ATTRIBUTES[kind]:
        value = arrays.get(_array_name(place, attribute))
        if value is not None:
            is_single = value.ndim == 0 and (attribute in _SINGLE_NUMBERS or f"{kind}.{attribute}" in _SINGLE_NUMBERS)
            if value.dtype.kind not in "fi" or not (is_single or value.shape == (step.n_features_in_,)):
                raise ValueError(f"the {attribute} of its {kind} has the wrong type or shape")
            if np.isinf(value).any() or (attribute == "scale_" and (value <= 0).any()):  # NaN is an empty column's
                raise ValueError(f"the {attribute} of its {kind} is out of range")
        setattr(step, attribute, value if value is None else value[()])
    needed = (step.scale_,) if kind == "UnitBallScaler" else scaler_units(step) or ()
    if any(part is None for part in needed):
        raise ValueError(f"its {kind} lacks an array")


def _restore_imputer(step: Any, entry: Header) -> None:
    cell_type = _CELL_TYPES[_CELL_TYPES.index(entry["cells"])]
    statistics = np.array(_from_json(entry["statistics"]), object).reshape(step.n_features_in_)
    # A fit checks its parameters, and sets whatever private attributes this scikit-learn needs.
    step.fit(np.ones((1, len(statistics)), cell_type))
    kinds = (int, float, str, type(None), type(pd.NA)) if cell_type == "object" else (int, float)
    if not all(isinstance(value, kinds) for value in statistics):
        raise ValueError("an imputer's values that do not suit its cells")
    step.statistics_ = statistics.astype(step.statistics_.dtype)
    if (entry["indicated"] is not None) != step.add_indicator:
        raise ValueError("indicators that its imputer does not have")
    if step.add_indicator:
        columns = checked_array("indicated", entry["indicated"] or np.zeros(0, int), "i", None)
        step.indicator_.features_ = np.arange(len(statistics))[columns]


def _to_json(value: Any, step: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is pd.NA:
        return {"missing": True}
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    if pd.api.types.is_list_like(value):
        parts = [_to_json(part, step) for part in value]
        return {"tuple": parts} if isinstance(value, tuple) else parts
    raise InputError(
        f"A model file holds no code, so not the {value!r} of this {type(step).__name__}. Save the pipeline with skops."
    )


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_from_json, value))
    if not isinstance(value, dict):
        return value
    if "tuple" in value:
        return tuple(_from_json(value["tuple"]))
    return pd.NA if "missing" in value else float(value["number"])
