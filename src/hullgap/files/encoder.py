"""The preparation of a table as a scikit-learn transformer."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Array, Floats, as_weights, dense
from hullgap.errors import InputError
from hullgap.exports import exported_from
from hullgap.files.cells import spelling
from hullgap.files.columns import Choices
from hullgap.files.dataset import emptied, encoded
from hullgap.files.frames import python_errors, table_of, with_parameters
from hullgap.files.names import listed
from hullgap.files.preparation import TableLayout, layout_from_json, layout_to_json
from hullgap.files.quantities import DATE_ORDERS
from hullgap.files.scaling import SCALES, Scaling, scaling_from_json, scaling_to_json
from hullgap.files.table import Table
from hullgap.storage.pickles import Picklable


@exported_from("hullgap")
class TableEncoder(TransformerMixin, Picklable):  # type: ignore[misc]
    """Turn a table into numbers, exactly as the command line does.

    Text and categories are one-hot encoded, dates and amounts are read, and ids are left out. A missing number gets its
    column's median, and a missing or unseen level counts as no level. A frame's types are taken as declared.

    Parameters
    ----------
    drop : list of str
        Columns to leave out. Those of an array are called ``x1``, ``x2`` and so on.
    keep : list of str
        Columns to use although they look like ids; or as numbers, although they are numerals in text.
    categorical : list of str
        Columns to one-hot encode.
    na : list
        Further words and numbers that stand for a missing value.
    dates : {"day-first", "month-first"}, optional
        For dates that do not show their order.
    exact_text : bool
        Whether to keep apart levels that differ only in case or inner spaces.
    scale : {"standard", "range", "ball", "none"}
        How the numeric columns are scaled.

    Attributes
    ----------
    notes_ : list of str
        Each decision that was made for the columns, such as leaving one out.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The names of the columns, if they had any.

    Examples
    --------
    >>> import hullgap, pandas as pd
    >>> table = pd.DataFrame({"age": [20, None, 40], "smokes": ["Yes", "no", "yes"]})
    >>> encoder = hullgap.TableEncoder(scale="none").fit(table)
    >>> encoder.get_feature_names_out().tolist(), encoder.transform(table).tolist()
    (['age', 'smokes=no', 'smokes=Yes'], [[20.0, 0.0, 1.0], [30.0, 1.0, 0.0], [40.0, 0.0, 1.0]])
    """

    _layout: TableLayout
    _scaling: Scaling

    def __init__(
        self,
        *,
        drop: Sequence[str] = (),
        keep: Sequence[str] = (),
        categorical: Sequence[str] = (),
        na: Sequence[Any] = (),
        dates: str | None = None,
        exact_text: bool = False,
        scale: str = "standard",
    ) -> None:
        self.drop, self.keep, self.categorical, self.na = drop, keep, categorical, na
        self.dates, self.exact_text, self.scale = dates, exact_text, scale

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Decide on the columns, and find their levels and scaling. A weight acts as that many copies of its row."""
        choices, table, notes = self._choices(), table_of(X), list[str]()
        weights = as_weights(sample_weight, len(table.lines), "sample_weight")
        with python_errors():
            data = encoded(emptied(table.take(weights > 0), choices.na, notes), None, choices, notes)
        assert isinstance(data.layout, TableLayout)
        own_weights = None if sample_weight is None else weights[weights > 0]
        self._layout, self._scaling = (
            data.layout,
            Scaling.fitted(data.X, data.layout.is_numeric, self.scale, own_weights),
        )
        self.notes_, self.n_features_in_ = list(map(with_parameters, notes)), table.frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if table.has_header:
            self.feature_names_in_ = np.array(list(map(str, X.columns)), object)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the rows as numbers. A frame's columns are found by their names, in any order."""
        check_is_fitted(self)
        notes: list[str] = []
        with python_errors():
            _, rows = self._layout.read(self._table_like_the_fitted(X), notes)
        for note in notes:
            warnings.warn(with_parameters(note), stacklevel=3)
        return dense(self._scaling.apply(rows))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the encoded columns, such as ``age`` and ``smokes=no``."""
        check_is_fitted(self)
        if input_features is None:
            return np.array(self._layout.features, object)
        given = list(map(str, input_features))
        if len(given) != self.n_features_in_ or given != list(getattr(self, "feature_names_in_", given)):
            raise InputError(f"input_features is not equal to feature_names_in_, of length {self.n_features_in_}.")
        names = dict(zip(self._layout.source, given, strict=True))
        columns = self._layout.columns
        return np.array([names[own.name] + name[len(own.name) :] for own in columns for name in own.features], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.sparse = True
        return tags

    def _choices(self) -> Choices:
        for name, allowed in (("scale", SCALES), ("dates", (None, *DATE_ORDERS)), ("exact_text", (False, True))):
            if getattr(self, name) not in allowed:
                raise InputError(
                    f"{name} must be one of {listed(list(map(repr, allowed)))}. Got {getattr(self, name)!r}."
                )
        lists: dict[str, Any] = {name: _texts(getattr(self, name)) for name in ("drop", "keep", "categorical", "na")}
        return Choices(dates=self.dates, exact_text=bool(self.exact_text), **lists)

    def _table_like_the_fitted(self, X: Any) -> Table:
        table = table_of(X)
        if not (table.has_header and self._layout.has_header) and table.frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.frame.shape[1]} features, but TableEncoder is expecting {self.n_features_in_} features "
                "as input."
            )
        return table

    def _as_json(self) -> dict[str, Any]:
        """Return what a model file holds of the fit."""
        return {"layout": layout_to_json(self._layout), "scaling": scaling_to_json(self._scaling), "notes": self.notes_}

    def _from_json(self, fields: dict[str, Any]) -> None:
        self._choices()  # which checks the parameters
        self._take(fields["layout"], fields["scaling"])
        self.notes_ = list(map(str, fields["notes"]))
        if len(self._layout.source) != self.n_features_in_:
            raise ValueError("a table with another number of columns")

    def _store(self, state: dict[str, Any]) -> None:
        if "_layout" in state:
            state.update(_layout=layout_to_json(self._layout), _scaling=scaling_to_json(self._scaling))

    def _restore(self) -> None:
        if "_layout" in vars(self):
            self._take(self._layout, self._scaling)

    def _take(self, layout_fields: Any, scaling_fields: Any) -> None:
        layout = layout_from_json(layout_fields)
        if not isinstance(layout, TableLayout):
            raise ValueError("it has no table's columns")
        self._layout, self._scaling = layout, scaling_from_json(scaling_fields, len(layout.features))


def _texts(given: Any) -> tuple[str, ...]:
    """Return a list, or one value given in its place, as texts."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(spelling, given if is_list else [] if given is None else [given]))
