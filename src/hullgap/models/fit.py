"""`Fit`: all that training gives. Fitted attributes, model files, pickles and conversions are made from it."""

import math
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints
from hullgap.models.background import Background
from hullgap.models.model import Model
from hullgap.models.p_values import LeftOutScores
from hullgap.models.validation import checked_array

Shape = tuple[str | int, ...]

SCALAR: Shape = ()
PER_MACHINE: Shape = ("machines",)
PER_CLASS: Shape = ("classes",)

MAX_ITERATIONS = np.iinfo(np.int32).max  # that `n_iter` can hold


class NumericField(NamedTuple):
    """The declaration of a numeric field: its type, the shapes that it may have, and its range."""

    dtype: type
    shapes: tuple[Shape, ...]
    limits: tuple[float, float] | None


def _numbers(dtype: type, *shapes: Shape, limits: tuple[float, float] | None = None, is_public: bool = False) -> Any:
    """Declare a field that every format stores and checks by itself."""
    return field(default=None, metadata={"numbers": NumericField(dtype, shapes, limits), "is_public": is_public})


def _public() -> Any:
    return field(default=None, metadata={"is_public": True})


_NOT_NEGATIVE = 0.0, math.inf
_POSITIVE = sys.float_info.min, math.inf


@dataclass(frozen=True, eq=False)
class Fit:
    """A field that does not apply is None. A public one is the estimator's attribute of that name, with an underscore.

    A kernel machine has a ``model``. A linear machine has ``coef`` and ``intercept`` in its place, in scikit-learn's
    layout or in whatever form the user has assigned.
    """

    model: Model | None = None
    coef: Any = _public()
    intercept: Any = _public()

    # The training data
    classes: Array | None = _public()
    class_weight: Floats = _numbers(float, PER_CLASS, limits=_POSITIVE, is_public=True)
    n_features_in: int | None = _public()  # unknown under a kernel function, whose rows can be anything
    feature_names_in: Array | None = _public()
    shape_fit: tuple[int, ...] | None = _public()
    background: Background | None = None

    # How each machine's solve ended
    duality_gap: Floats = _numbers(float, PER_MACHINE, is_public=True)
    n_iter: Any = _numbers(np.int32, PER_MACHINE, SCALAR, limits=_NOT_NEGATIVE, is_public=True)
    fit_status: int = _numbers(int, SCALAR, limits=(0, 1), is_public=True)

    # What only some tasks and trainers find
    unit_caps: Floats = _numbers(float, PER_MACHINE)  # the cap on a row of weight 1, which is the equivalent C
    tie_ranks: Ints = _numbers(np.int64, PER_CLASS)  # the lowest wins a tied vote
    sigmoids: Any = _numbers(float, (*PER_MACHINE, 2))  # each pair's (A, B); NaN without probabilities
    nu: Any = _numbers(float, SCALAR, PER_MACHINE, limits=_NOT_NEGATIVE, is_public=True)
    margin: Floats = _numbers(float, PER_MACHINE, limits=_NOT_NEGATIVE, is_public=True)
    half_width: float = _numbers(float, SCALAR, limits=_NOT_NEGATIVE)  # of a regression's tube
    missed_share: float = _numbers(float, SCALAR, limits=(0, 1), is_public=True)
    own_help: Callable[[], LeftOutScores] | None = None  # a function, since the scores cost as much as the fit

    # For a warm start
    factors: Floats = _numbers(float, PER_MACHINE, limits=_POSITIVE)  # by which unfinished machines were scaled down
    row_duals: list[Floats] | None = None  # a linear machine's dual variables, which are never stored

    # From the file that the rows or the model came from
    index_base: int | None = None  # of its columns, if it was in LIBSVM's format
    takes_any_width: bool | None = None  # as a model from LIBSVM does, whose file has no count of columns
    positive: Any = None  # the class that the command line's figures about one class are about

    @property
    def kernel_model(self) -> Model:
        """The model, where the caller knows that there is one."""
        assert self.model is not None
        return self.model

    @property
    def planes(self) -> tuple[Any, Any]:
        """The weights and the intercepts of a linear model, of either kind."""
        return (self.coef, self.intercept) if self.model is None else (self.model.coef, self.model.intercept)

    @property
    def class_count(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def is_regression(self) -> bool:
        return self.classes is None and (self.model is None or self.half_width is not None)

    @property
    def is_one_class(self) -> bool:
        return self.classes is None and not self.is_regression

    @property
    def is_imported(self) -> bool:
        """Whether LIBSVM or scikit-learn fitted the model. Neither records the caps."""
        return bool(np.isnan(self.unit_caps).all())

    @property
    def has_probabilities(self) -> bool:
        return self.sigmoids is not None and not np.isnan(np.asarray(self.sigmoids)[0, 0])

    def numbers(self) -> dict[str, Any]:
        """Return the numeric fields that it has, by name."""
        return {name: value for name in NUMBERS if (value := getattr(self, name)) is not None}

    def public_attributes(self) -> dict[str, Any]:
        return {attribute: value for name, attribute in PUBLIC.items() if (value := getattr(self, name)) is not None}

    def with_attributes(self, attributes: Mapping[str, Any], ignored: Collection[str]) -> "Fit":
        """Return the record with all but the ``ignored`` public fields taken from an estimator's attributes."""
        values: dict[str, Any] = {name: attributes.get(PUBLIC[name]) for name in PUBLIC if name not in ignored}
        return replace(self, **values)

    def checked(self) -> "Fit":
        """Return the record with its numbers in their declared types. Raises `ValueError` for a wrong type or shape."""
        sizes = {"machines": None if self.model is None else self.model.machine_count, "classes": self.class_count}
        converted: dict[str, Any] = {}
        for name, value in self.numbers().items():
            dtype, shapes, _ = NUMBERS[name]
            shape = next((shape for shape in shapes if len(shape) == np.ndim(value)), shapes[0])
            lengths = [sizes[length] if isinstance(length, str) else length for length in shape]
            array = checked_array(name, value, np.dtype(dtype).kind, *lengths, finite=False)
            converted[name] = array.astype(dtype) if shape else array.item()
        return replace(self, **converted)

    def require_in_range(self) -> None:
        """Raise `ValueError` if a number lies outside its declared range."""
        for name, value in self.numbers().items():
            limits = NUMBERS[name].limits
            if limits is not None and not np.all((value >= limits[0]) & (value <= limits[1])):
                raise ValueError(f"its {name.replace('_', ' ')} is out of range")


NUMBERS: dict[str, NumericField] = {
    own.name: own.metadata["numbers"] for own in fields(Fit) if "numbers" in own.metadata
}
"""The declaration of each numeric field."""

PUBLIC = {own.name: f"{own.name}_" for own in fields(Fit) if own.metadata.get("is_public")}
"""The attribute of each public field."""


def no_sigmoids(machine_count: int) -> Floats:
    """Return the `Fit.sigmoids` of a classifier that has no probabilities."""
    return np.full((machine_count, 2), np.nan)
