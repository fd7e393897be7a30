"""An estimator together with the preparation of the file that it was trained on."""

import copy
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import r2_score
from sklearn.utils import get_tags

import hullgap
from hullgap.arrays import Array, Ints, Mask, Matrix, as_points
from hullgap.errors import InputError, warn_caller
from hullgap.estimators.records import fit_of, is_pipeline, with_fit
from hullgap.explaining.result import Seen
from hullgap.files.cells import Cells, key_of, numbers_of
from hullgap.files.columns import Column
from hullgap.files.decimals import AS_CUSTOMARY
from hullgap.files.frames import python_errors, table_of, with_parameters
from hullgap.files.index_layout import IndexLayout
from hullgap.files.labels import label_keys
from hullgap.files.libsvm import IndexedRows
from hullgap.files.model_archive import write_archive
from hullgap.files.names import named_like
from hullgap.files.preparation import EDITION, TableLayout
from hullgap.files.reading import read_rows
from hullgap.files.scaling import Scaling
from hullgap.files.sparse_rows import SparseLayout, SparseRows
from hullgap.files.table import MAX_COLUMNS, Dialect, Known, Table
from hullgap.kernels import Kernel
from hullgap.models.p_values import outlier_marks
from hullgap.models.widths import widened_model
from hullgap.proofs.wide import ignores_empty_columns

_TAKE_ROWS = (
    "predict",
    "decision_function",
    "predict_proba",
    "predict_log_proba",
    "boundary_distance",
    "score_samples",
    "p_values",
)


class Query(NamedTuple):
    """A file's rows, ready for ``estimator``."""

    estimator: Any
    X: Matrix
    labels: Array | None  # the keys of classes, with None for no label; or a regression's targets, with NaN
    identifiers: Array | None
    notes: list[str]
    gaps: list[str]  # the columns in which missing values were filled
    far_values: dict[str, Ints]  # by column, the rows that lie far outside the training rows
    layout: TableLayout | IndexLayout  # by which they were read
    cells: Any  # a frame under the layout's names; or the rows before any scaling
    is_missing: Mask | None = None  # for each row and column of a table's layout


@dataclass(frozen=True)
class PreparedModel:
    """Its methods take raw rows, such as a DataFrame. Its attributes are those of ``estimator_``."""

    estimator_: Any
    layout: TableLayout | IndexLayout
    scaling: Scaling | None = None
    positive: Any = None  # the class that figures about one class are about, if training chose one
    weights_column: str | None = None
    support_lines: Ints | None = None  # of each support vector in the training file

    @classmethod
    def around(cls, model: Any) -> "PreparedModel":
        """Describe a model that was fitted in Python as if it had been trained on a file."""
        if isinstance(model, PreparedModel):
            return model
        if is_pipeline(model):
            from hullgap.files.folding import folded

            return cls(*folded(model))
        fit = fit_of(model)
        layout = IndexLayout(model.n_features_in_, 1 if fit.index_base is None else fit.index_base)
        return cls(model, layout, positive=fit.positive)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator_":
            raise AttributeError(name)
        member = getattr(self.estimator_, name)
        if name in _TAKE_ROWS:
            if name == "predict" and hasattr(self.estimator_, "training_p_values_"):  # as the command line marks rows
                member = wraps(member)(lambda X: outlier_marks(self.estimator_.p_values(X), self.estimator_.nu))
            read = self._as_pandas_reads if name == "predict" else np.asarray
            return wraps(member)(lambda X: read(member(self.transform(X))))
        if name == "classes_":
            return self._as_pandas_reads(member)
        if not name.endswith("_"):
            raise AttributeError(f"A model with a stored preparation has no {name!r}. Its estimator is estimator_.")
        return member

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the model as a call of `load` on its model file, since none of the classes here is public."""
        content = io.BytesIO()
        write_archive(self, content)
        return hullgap.load, (content,)

    def __copy__(self) -> "PreparedModel":
        return replace(self)

    def _as_pandas_reads(self, labels: Array) -> Array:
        """Return the classes False and True as truth values, which is what a frame of the training file holds."""
        classes = getattr(self.estimator_, "classes_", [])
        are_truths = [key_of(str(name)) for name in classes] == ["false", "true"]
        return labels == classes[1] if are_truths and getattr(self.layout, "edition", 1) == EDITION else labels

    def __sklearn_tags__(self) -> Any:
        tags = get_tags(self.estimator_)
        tags.input_tags.allow_nan = tags.input_tags.string = isinstance(self.layout, TableLayout)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None, **parameters: Any) -> NoReturn:
        """Refuse. scikit-learn's tools ask for this method even where they only predict."""
        raise InputError(
            "A model from hullgap train cannot be fitted again. Fit make_pipeline(hullgap.TableEncoder(), "
            "clone(model.estimator_)) instead."
        )

    def to_sklearn(self) -> Any:
        """Return a pipeline of scikit-learn's classes that takes the same raw rows."""
        return hullgap.to_sklearn(self)

    def get_feature_names_out(self) -> Array:
        """Return the names of the prepared columns."""
        return np.array(self.layout.features, object)

    def transform(self, X: Any) -> Matrix:
        """Return raw rows as the estimator sees them."""
        return self._query_of(X).X

    def seen(self, X: Any) -> Seen:
        """Return raw rows as the estimator sees them, with the columns that they came from."""
        query = self._query_of(X)
        ids = X.index.to_numpy() if query.identifiers is None and isinstance(X, pd.DataFrame) else query.identifiers
        return seen_in(query._replace(identifiers=ids), None)

    def _query_of(self, X: Any) -> Query:
        is_named = isinstance(self.layout, SparseLayout) and isinstance(X, pd.DataFrame)
        if isinstance(self.layout, IndexLayout) and not is_named:
            rows = as_points(X, "X")
            return Query(self.estimator_, self._scaled(rows), None, None, [], [], {}, self.layout, rows)
        with python_errors():
            query = self.query(replace(table_of(X), decimal=getattr(self.layout, "decimal", None) or "."))
        for note in query.notes:
            warn_caller(with_parameters(note))
        return query

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of raw rows that are predicted rightly, or of their targets' variance that is explained."""
        if is_regressor(self.estimator_):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        return float(np.average(self.keys_of(self.predict(X)) == self.keys_of(y), weights=sample_weight))

    def keys_of(self, labels: Any, decimal: str = ".") -> Array:
        """Return the labels in the form in which they are compared."""
        exact_text = getattr(self.layout, "exact_text", False)
        return label_keys(np.asarray(labels, object), self.estimator_.classes_.tolist(), exact_text, decimal)

    def read(self, file: str, dialect: Dialect) -> Table | IndexedRows:
        """Return a file's rows, read with what the model knows of them."""
        if isinstance(self.layout, TableLayout):
            known = replace(self.layout.known, is_former=self.layout.edition != EDITION)
        else:
            names = tuple(getattr(self.estimator_, "feature_names_in_", ()))
            known = Known(names, is_sparse=isinstance(self.layout, SparseLayout))
        decimal = getattr(self.layout, "decimal", None) or AS_CUSTOMARY
        return read_rows(file, dialect, decimal, replace(known, wants_every_row=True))

    def query(self, source: Table | IndexedRows) -> Query:
        """Return a file's rows, ready to be predicted."""
        if isinstance(self.layout, SparseLayout):
            return self._query_named(source, self.layout)
        if isinstance(source, IndexedRows):
            return self._query_indexed(source)
        notes: list[str] = []
        layout = self.layout if isinstance(self.layout, TableLayout) else self._as_table_layout(source)
        if not hasattr(self.estimator_, "offset_"):
            layout = _with_spare_label(layout, source)
        table, X = layout.read(source, notes, has_target=is_regressor(self.estimator_))
        is_unfilled = np.isnan(X) & (True if self.scaling is None else np.isnan(self.scaling.fill))
        if is_unfilled.any():
            raise _gap_error(table, np.where(is_unfilled, np.nan, 0))
        labels = self._labels(table.frame[layout.label], table.decimal) if layout.label in table.frame else None
        identifiers = Cells.of(table.frame[layout.identifier]).texts() if layout.identifier in table.frame else None
        oddities = layout.gaps(X), layout.far_values(X)
        return Query(
            _unnamed(self.estimator_),
            self._scaled(X),
            labels,
            identifiers,
            notes,
            *oddities,
            layout,
            table.frame,
            np.isnan(X[:, layout.firsts]),
        )

    def _as_table_layout(self, source: Table) -> TableLayout:
        """Return a layout of numeric columns, by name if the model has names. One spare column is the label."""
        names = self.layout.features
        has_names = hasattr(self.estimator_, "feature_names_in_")
        if len(names) > max(MAX_COLUMNS, source.frame.shape[1]):
            raise InputError(
                f"The model has {len(names):,} columns, and {source.name} only {source.frame.shape[1]:,}. "
                "Give a LIBSVM file."
            )
        names = list(self.estimator_.feature_names_in_) if has_names else list(names)
        spare = [name for name in source.frame.columns if not named_like(name, names)]
        label = spare[0] if has_names and len(spare) == 1 else "\0label"
        return TableLayout(tuple(map(Column, names)), (*names, label), label, None, has_names, edition=EDITION)

    def _query_named(self, source: Table | IndexedRows, layout: SparseLayout) -> Query:
        """Return the rows for a model of sparse ARFF, which also takes a table with the same columns."""
        notes: list[str] = []
        if isinstance(source, SparseRows):
            X, table = layout.matrix(source), source.table([name for name in source.places if name == layout.label])
        elif isinstance(source, Table):
            table, X = _read_like(layout, source, notes)
        else:
            raise InputError(
                f"The model was trained on ARFF, but {source.name} is a LIBSVM file. Give ARFF or a table."
            )
        labels = self._labels(table.frame[layout.label], table.decimal) if layout.label in table.frame else None
        return Query(_unnamed(self.estimator_), self._scaled(X), labels, None, notes, [], {}, layout, X)

    def _query_indexed(self, source: IndexedRows) -> Query:
        layout = self.layout
        estimator = _unnamed(self.estimator_)
        notes = []
        if isinstance(layout, TableLayout):
            raise InputError(f"The model was trained on a table, but {source.name} is a LIBSVM file. Give a table.")
        takes_any_width = fit_of(estimator).takes_any_width
        if takes_any_width and source.least_index < layout.base:
            layout = IndexLayout(layout.width + 1, 0)
            estimator = _widened(estimator, layout.width, before=1)
        width = source.X.shape[1] - layout.base
        if rows := np.count_nonzero(np.diff(source.X[:, layout.base + layout.width :].indptr)):
            notes.append(
                f"{rows:,} rows have an index above the model's {layout.width + layout.base - 1}, "
                "where training saw only zeros."
            )
        space = getattr(fit_of(estimator).model, "space", None)
        if takes_any_width:
            X = cells = layout.encode(source, max(width, layout.width))
        elif rows and self.scaling is None and isinstance(space, Kernel) and _feels_new_columns(space):
            estimator = _widened(estimator, width)  # since the new columns add to the distance
            X = cells = layout.encode(source, width)
        else:
            X = self._scaled(cells := layout.encode(source))
        labels = self._labels(pd.Series(source.labels, dtype=object), ".")
        return Query(estimator, X, labels, None, notes, [], {}, replace(layout, width=X.shape[1]), cells)

    def _labels(self, cells: pd.Series, decimal: str) -> Array | None:
        """Return what the predictions are to be compared with."""
        if is_classifier(self.estimator_):
            return self.keys_of(cells, decimal)
        return numbers_of(cells, decimal)[0] if is_regressor(self.estimator_) else None

    def _scaled(self, X: Matrix) -> Matrix:
        if X.shape[1] != self.estimator_.n_features_in_:
            raise InputError(f"X has {X.shape[1]} columns, but the model needs {self.estimator_.n_features_in_}.")
        return X if self.scaling is None else self.scaling.apply(X)


def seen_in(query: Query, lines: Ints | None) -> Seen:
    """Return the rows with the user's columns. The features of one factor count as one."""
    layout, cells = query.layout, query.cells
    if isinstance(layout, TableLayout):
        names: Sequence[str] = [column.name for column in layout.columns]
        players = np.arange(len(names)).repeat([len(column.features) for column in layout.columns])
        cells = cells[names].mask(query.is_missing)
    elif isinstance(layout, SparseLayout):
        names, players, cells = layout.by_attribute(cells)
    else:
        given = getattr(query.estimator, "feature_names_in_", None)
        names, players = layout.features if given is None else list(given), np.arange(layout.width)
    return Seen(query.X, players, names, cells, query.identifiers, lines)


def _with_spare_label(layout: TableLayout, source: Table) -> TableLayout:
    """Return the layout, in which one spare column is the label if it records none, as a pipeline's does not."""
    spare = [name for name in source.frame.columns if not named_like(name, list(layout.source))]
    if layout.label is not None or len(spare) != 1 or not (layout.has_header and source.has_header):
        return layout
    return replace(layout, source=(*layout.source, spare[0]), label=spare[0])


def _read_like(layout: SparseLayout, source: Table, notes: list[str]) -> tuple[Table, Matrix]:
    """Return a table under the names of sparse rows, and its rows as those are encoded."""
    columns = tuple(Column(own.name, {level: level for level in own.levels} or None) for own in layout.attributes)
    names = (*(column.name for column in columns), *filter(None, [layout.label]))
    whole = TableLayout(columns, names, layout.label, None, has_header=True, edition=EDITION)
    table, X = whole.read(source, notes)
    if np.isnan(X).any():
        raise _gap_error(table, X)
    return table, np.delete(X, [first for first, own in zip(whole.firsts, columns, strict=True) if own.levels], axis=1)


def _feels_new_columns(kernel: Kernel) -> bool:
    return kernel._is_local and ignores_empty_columns(kernel)


def _gap_error(table: Table, X: Matrix) -> InputError:
    line = table.lines[np.isnan(X).any(axis=1).argmax()]
    return InputError(f"{table.name}, line {line}: a value is missing, and this model has none to put there.")


def _unnamed(estimator: Any) -> Any:
    """Return a copy that takes a plain matrix without remark."""
    estimator = copy.copy(estimator)
    vars(estimator).pop("feature_names_in_", None)
    return estimator


def _widened(estimator: Any, width: int, before: int = 0) -> Any:
    """Return the estimator with more columns, in which its support vectors are zero."""
    fit = fit_of(estimator)
    return with_fit(estimator, replace(fit, model=widened_model(fit.kernel_model, width, before), n_features_in=width))
