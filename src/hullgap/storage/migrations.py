"""From what earlier releases stored to today's fields, before any check. No other file here knows an older format.

Tables have editions of their own, which `hullgap.files.former_reading` reads.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from hullgap.arrays import Array
from hullgap.models.pairs import pairwise_model

_IN_MODEL_FORMAT_1 = ("SVC", "NuSVC", "HullClassifier")
_LATER_PARAMETERS = {"if_hulls_meet": "raise", "device": "cpu", "verbose": 0}  # at values that act as before


def upgrade_model_file(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Add to a model file's header and arrays what its format lacks."""
    if header["format"] == 1 and header["estimator"] not in _IN_MODEL_FORMAT_1:
        raise ValueError("an estimator that its format cannot hold")
    header.setdefault("parameters_changed", None)  # None means unknown
    if header["estimator"] == "NuSVC":  # older releases always used the nu that was given
        arrays.setdefault("nu", np.array(float(header["parameters"]["nu"])))


def upgrade_pickle(state: dict[str, Any], version: int, parameters: Collection[str]) -> None:
    """Bring the attributes in a pickle of that format up to date. ``parameters`` are those of its class today."""
    if version == 0:
        _replace_internal_objects(state)
    for name in _LATER_PARAMETERS.keys() & parameters:
        state.setdefault(name, _LATER_PARAMETERS[name])
    if "if_hulls_meet" in parameters and "_model" in state and "nu_" not in state:
        state["nu_"] = float(state["nu"])
    state.pop("_class_factors", None)  # of a LinearSVC
    if "Cs" in parameters and "scorer_" in state and "_scored_by" not in state:
        state["_scored_by"] = state.pop("_deciding_scoring") if version else _deciding_scoring(state)


def Scorer(*parts: Any) -> dict[str, Any]:
    """Return the fields of a model. Pickles of format 0 call this, with the arguments of `pairwise_model`."""
    return pairwise_model(*parts).as_fields()


def _replace_internal_objects(state: dict[str, Any]) -> None:
    if "_scorer" in state:
        state["_model"] = state.pop("_scorer")
    if "_map" in state:  # of a FeatureMap
        state.pop("_blocks", None)
        state["_map"] = {name: getattr(state["_map"], name) for name in ("kernel", "width", "degree")}


def _deciding_scoring(search: dict[str, Any]) -> Any:
    scoring, refit = search["scoring"], search["refit"]
    if not isinstance(scoring, dict | list | tuple | set):
        return scoring
    return scoring[refit] if isinstance(scoring, dict) else refit
