"""Predicting a file's rows with a stored model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_outlier_detector, is_regressor

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.errors import InputError, OptionError
from hullgap.estimators.records import check_parameters
from hullgap.files.account import Account
from hullgap.files.dataset import account_of, emptied
from hullgap.files.documents import load_model
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import listed
from hullgap.files.prepared_model import PreparedModel, Query
from hullgap.files.table import Dialect, Table
from hullgap.models.p_values import outlier_marks
from hullgap.text import some
from hullgap.workflows.judging import figures_of, scored_rows, weights_of
from hullgap.workflows.rows import Note, check_cells, names_in
from hullgap.workflows.scores import Figures

_LINES_SHOWN = 5

NamedColumns = list[tuple[str, Array]]


class Predictions(NamedTuple):
    """The columns to write out, and what can be said of the predictions under its JSON keys."""

    columns: NamedColumns
    lines: Ints
    wants_header: bool
    figures: Figures


def predict_file(
    model_file: str,
    file: str,
    dialect: Dialect,
    *,
    na: Sequence[str] | None,
    scores: bool,
    probabilities: bool,
    threshold: float | None,
    device: str | None,
    threads: int | None,
    note: Note,
) -> Predictions:
    """Return each row's prediction, with its id or its line, and scores or probabilities if asked."""
    model = PreparedModel.around(load_model(model_file))
    if probabilities and not hasattr(model.estimator_, "predict_proba"):
        raise InputError(f"{model_file} has no probabilities. Train it with --probabilities.")
    if scores and is_regressor(model.estimator_):
        raise OptionError("--scores does not go with a regression, whose predictions are its scores. Leave it out.")
    if threshold is not None:
        model = _for_threshold(model, model_file, threshold, note)
    set_resources(model.estimator_, device, threads)
    source, query, notes = read_for_model(model, file, dialect, na, note)

    p_values = query.estimator.p_values(query.X) if hasattr(query.estimator, "training_p_values_") else None
    is_thresholded = threshold is not None and p_values is None
    chances = query.estimator.predict_proba(query.X) if probabilities or is_thresholded else None
    if p_values is not None:
        predicted = outlier_marks(p_values, query.estimator.nu if threshold is None else threshold)
    elif threshold is not None and chances is not None:
        predicted = _at_threshold(model, chances, threshold)
    else:
        predicted = query.estimator.predict(query.X)
    if p_values is None and is_outlier_detector(query.estimator):
        note("This model has no p-values, so a far row that it was trained on may pass for usual. Train it again.")
    wants_header = getattr(source, "has_header", False) or scores or probabilities
    columns = [*naming_columns(model, source, query), ("prediction", predicted)]
    if scores:
        columns += _score_columns(query.estimator, query.X)
    if scores and p_values is not None:
        columns.append(("p-value", p_values))
    if probabilities and chances is not None:
        columns += _for_each_class("probability", query.estimator, chances)
    account = account_of(source) if isinstance(source, Table) else Account()
    reading = {"rows": len(predicted)} | account.as_json() | {"far_values": _far_lines(source, query), "notes": notes}
    rows = scored_rows(model, query)
    figures = figures_of(model, query, predicted, rows, weights_of(model, source, rows, note), note)
    figures |= {"reading": reading} | ({} if threshold is None else {"threshold": threshold})
    return Predictions(columns, source.lines, wants_header, figures)


def read_for_model(
    model: PreparedModel, file: str, dialect: Dialect, na: Sequence[str] | None, note: Note
) -> tuple[Table | IndexedRows, Query, list[str]]:
    """Return a file's cells, its rows as the model takes them, and what has been noted of them."""
    source = model.read(file, dialect)
    notes = list(getattr(source, "notes", ()))
    if isinstance(source, Table):
        source = emptied(source, names_in(na), notes)
    elif na:
        raise OptionError(f"--na is for tables, and {source.name} has sparse rows. Leave it out.")
    query = model.query(source)
    check_cells(getattr(model.estimator_, "kernel", None), query.X, source.name, source.lines, query.layout.features)
    notes += [f"warning: {line}" for line in query.notes]
    if query.gaps:
        notes.append(f"Filled missing values with the training median, or with no level: {listed(query.gaps)}.")
    notes += _far_notes(_far_lines(source, query))
    note(*notes)
    return source, query, notes


def _far_lines(source: Table | IndexedRows, query: Query) -> dict[str, list[int]]:
    return {name: source.lines[rows].tolist() for name, rows in query.far_values.items()}


def _for_threshold(model: PreparedModel, model_file: str, threshold: float, note: Note) -> PreparedModel:
    """Return the model with the class that the threshold is for, after refusing one that cannot take it."""
    if not 0 <= threshold <= 1:
        raise OptionError(f"--threshold is a probability, from 0 to 1. Got {threshold:g}.")
    if hasattr(model.estimator_, "training_p_values_"):
        return model
    if not hasattr(model.estimator_, "classes_"):
        raise OptionError("--threshold does not go with this model, which has no classes or p-values. Leave it out.")
    if not hasattr(model.estimator_, "predict_proba"):
        raise InputError(f"--threshold needs probabilities, and {model_file} has none. Train it with --probabilities.")
    if model.positive is None:
        if len(model.estimator_.classes_) > 2:
            raise InputError(
                f"--threshold needs a positive class, and {model_file} has none. Train it with --positive."
            )
        model = replace(model, positive=model.estimator_.classes_.tolist()[1])
    note(f"Predicting {model.positive} where its probability is at least {threshold:g}.")
    return model


def _at_threshold(model: PreparedModel, probabilities: Floats, threshold: float) -> Array:
    """Return the positive class where it is likely enough, and elsewhere the likeliest of the others."""
    place = model.estimator_.classes_.tolist().index(model.positive)
    ranks = probabilities.copy()
    ranks[:, place] = np.where(probabilities[:, place] >= threshold, np.inf, -np.inf)
    return np.asarray(model.estimator_.classes_[ranks.argmax(axis=1)])


def naming_columns(model: PreparedModel, source: Table | IndexedRows, query: Query) -> NamedColumns:
    """Return what lines the predictions up with the file: each row's id, and its line if the file has other lines."""
    columns = [] if query.identifiers is None else [(getattr(model.layout, "identifier", "id"), query.identifiers)]
    has_unique_ids = query.identifiers is not None and len(set(query.identifiers)) == len(source.lines)
    is_line_for_line = source.lines[-1] <= len(source.lines) + getattr(source, "has_header", False)
    return columns if has_unique_ids or is_line_for_line else [*columns, ("line", source.lines)]


def _far_notes(far_values: dict[str, list[int]]) -> list[str]:
    """Return a warning that names the values far outside those of training, if there are any."""
    places = [f"{name} (line {some(lines, _LINES_SHOWN)})" for name, lines in far_values.items()]
    if not places:
        return []
    return [
        f"warning: values lie far outside the training range: {listed(places)}. Check their units and codes (--na)."
    ]


def set_resources(estimator: Any, device: str | None, threads: int | None) -> None:
    """Put this run's device and threads in place of those of training, and check them."""
    if device is not None:
        if not hasattr(estimator, "device"):
            raise OptionError(
                f"--device does not go with a {type(estimator).__name__}, which runs on the CPU. Leave it out."
            )
        estimator.set_params(device=device)
    check_parameters(estimator.set_params(n_threads=threads))


def _score_columns(estimator: Any, X: Matrix) -> NamedColumns:
    """Return one column of scores for two classes, and otherwise one for each class."""
    if hasattr(estimator, "decision_function_shape"):
        estimator.decision_function_shape = "ovr"
    scores = estimator.decision_function(X)
    if scores.ndim == 1:
        return [("score", scores)]
    return _for_each_class("score", estimator, scores)


def _for_each_class(heading: str, estimator: Any, values: Array) -> NamedColumns:
    return [(f"{heading} {name}", column) for name, column in zip(estimator.classes_.tolist(), values.T, strict=True)]
