"""An estimator's pickle: public classes under their public names, arrays, plain values, and a format number.

The fields of a `Fit` lie among the estimator's attributes: a public one with a trailing underscore, and any other with
a leading one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache
from inspect import signature
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from hullgap.errors import InputError
from hullgap.exports import Exportable, exported_base
from hullgap.models.assigned_planes import require_sound_planes
from hullgap.models.background import Background
from hullgap.models.fit import PUBLIC, Fit
from hullgap.models.model import Model
from hullgap.models.p_values import LeftOutScores
from hullgap.models.validation import MALFORMED
from hullgap.storage.consistency import checked_kernel_fit, foreign_fields
from hullgap.storage.description import Description, Role
from hullgap.storage.migrations import upgrade_pickle

State = dict[str, Any]
Copied = TypeVar("Copied")

PICKLE_FORMAT = 2
_FORMAT_KEY = "_hullgap_format"  # which format 0 lacks
_ATTRIBUTES = {own.name: PUBLIC.get(own.name, f"_{own.name}") for own in fields(Fit) if own.name != "row_duals"}


def numbered(state: State) -> State:
    """Return the attributes with the number of their format."""
    return state | {_FORMAT_KEY: PICKLE_FORMAT}


@contextmanager
def unpickling(kind: type, stored: State) -> Iterator[State]:
    """Yield a pickle's attributes in today's format. Any sign of damage within the context becomes `InputError`."""
    state = dict(stored)
    version = state.pop(_FORMAT_KEY, 0)
    if isinstance(version, int) and version > PICKLE_FORMAT:
        raise InputError(
            f"This {kind.__name__} has pickle format {version}, and this hullgap reads up to {PICKLE_FORMAT}. "
            "Upgrade hullgap."
        )
    try:
        if version not in range(PICKLE_FORMAT + 1):
            raise ValueError("an unknown format")
        upgrade_pickle(state, version, parameter_names(exported_base(kind)))
        yield state
    except MALFORMED as error:
        raise InputError(
            f"The pickle of this {kind.__name__} is damaged ({type(error).__name__}: {error}). "
            "Get a whole copy, or train again."
        ) from None


@cache
def parameter_names(kind: type) -> tuple[str, ...]:
    return tuple(sorted(signature(kind).parameters))


def attributes_of(fit: Fit) -> State:
    """Return the `Fit` as a pickle holds it."""
    values = {name: getattr(fit, name) for name in _ATTRIBUTES}
    if fit.model is not None:
        values["model"] = fit.model.as_fields()
    if fit.background is not None:
        values["background"] = fit.background.as_fields()
    if fit.own_help is not None:
        values["own_help"] = fit.own_help().scores, fit.own_help().weights
    if fit.sigmoids is not None:
        values["sigmoids"] = np.asarray(fit.sigmoids)
    return {_ATTRIBUTES[name]: value for name, value in values.items() if value is not None}


def taken_fit(state: State, description: Description) -> Fit | None:
    """Remove the fields of a `Fit` from a pickle's attributes, and return it checked; or None if it is not fitted."""
    if description.has_kernel and "_model" not in state:
        return None
    names = _ATTRIBUTES.keys() - foreign_fields(description.role, description.parameters)
    values = {name: state.pop(_ATTRIBUTES[name]) for name in names if _ATTRIBUTES[name] in state}
    if not description.has_kernel:
        require_sound_planes(fit := Fit(**values), description.role == Role.CLASSIFIER)
        return fit if values else None
    model = values["model"] = Model.from_fields(values["model"])
    fit = checked_kernel_fit(description, Fit(**values))
    if fit.own_help is not None:
        scores, weights = values["own_help"]
        fit = replace(fit, own_help=LeftOutScores.checked(scores, weights, model.support))
    if fit.background is not None:
        fit = replace(fit, background=Background.from_fields(values["background"], model, max(fit.class_count, 1)))
    return fit


class Picklable(BaseEstimator, metaclass=Exportable):  # type: ignore[misc]
    """The base of our transformers, which have no `Fit`."""

    # A subclass written for scikit-learn's class may extend this. Our own parameters are checked by `fit`.
    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    def __getstate__(self) -> State:
        state = numbered(super().__getstate__())
        self._store(state)
        return state

    def __setstate__(self, stored: State) -> None:
        with unpickling(type(self), stored) as state:
            super().__setstate__(state)
            self._restore()

    def __copy__(self) -> Self:
        return shallow_copy(self)

    def _store(self, state: State) -> None:
        """Replace the internal objects among these attributes with what a pickle may hold."""

    def _restore(self) -> None:
        """Rebuild and validate the internal objects, from the attributes of a pickle."""


def shallow_copy(original: Copied) -> Copied:
    """Return an object that shares this one's attributes. By default `copy.copy` would call ``__getstate__``."""
    copied = object.__new__(type(original))
    vars(copied).update(vars(original))
    return copied
