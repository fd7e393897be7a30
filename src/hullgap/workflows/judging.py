"""How well a model predicts the rows of another file."""

from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector, is_regressor

from hullgap.arrays import Array, Floats, Mask
from hullgap.files.cells import numbers_of
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import named_like
from hullgap.files.preparation import TableLayout
from hullgap.files.prepared_model import PreparedModel, Query
from hullgap.files.sparse_rows import SparseRows
from hullgap.files.table import Table
from hullgap.text import counted, some
from hullgap.workflows.rows import Note
from hullgap.workflows.scores import (
    Figures,
    class_figures,
    never_predicted_note,
    places_among,
    quantile_errors,
    ranking_figures,
    rarer_class,
    regression_errors,
)

_LABELS_SHOWN = 5


def scored_rows(model: PreparedModel, query: Query) -> Mask:
    """Return which rows can be judged: those with a label, or all in a search for outliers."""
    if query.labels is None:
        return np.full(query.X.shape[0], is_outlier_detector(model.estimator_))
    return np.asarray(np.isfinite(query.labels) if is_regressor(model.estimator_) else query.labels.astype(bool))


def weights_of(model: PreparedModel, source: Table | IndexedRows, rows: Mask, note: Note) -> Floats | None:
    """Return the weights that the file gives its rows, as the training file did. Only those of ``rows`` are checked."""
    name = model.weights_column
    if isinstance(source, SparseRows):
        source = source.table([own for own in source.places if own == name])
    if not (isinstance(source, Table) and rows.any()):
        return None
    if source.weights is not None or name is None:
        return source.weights
    table = model.layout.aligned(source) if isinstance(model.layout, TableLayout) else source
    if (found := named_like(name, list(table.frame.columns))) is None:
        note(f"Each row counts once, since {source.name} lacks the weights of training, {name}.")
        return None
    weights = numbers_of(table.frame[found], table.decimal)[0]
    is_bad = rows & ~(np.isfinite(weights) & (weights >= 0))
    if is_bad.any():
        note(f"warning: each row counts once, since {name} on line {table.lines[is_bad.argmax()]} is no weight.")
        return None
    note(f"In the figures, rows count as often as {name} says, {weights[rows].sum():,.10g} in all.")
    return weights


def figures_of(
    model: PreparedModel, query: Query, predicted: Array, rows: Mask, weights: Floats | None, note: Note
) -> Figures:
    """Return how many of those rows are outliers, or how well they are predicted."""
    if is_outlier_detector(model.estimator_):
        share = float(np.average(predicted < 0, weights=weights)) if weights is None or weights.any() else np.nan
        return {"outliers": int(np.count_nonzero(predicted < 0)), "outlier_share": share}
    rows = rows if weights is None else rows & (weights > 0)
    if query.labels is None or not rows.any():
        return {}
    labels, predicted, weights = query.labels[rows], predicted[rows], None if weights is None else weights[rows]
    labelled = _total(np.ones(len(labels), bool), weights)
    if hasattr(model.estimator_, "quantile"):
        return quantile_errors(predicted, labels, model.estimator_.quantile, weights) | {"labelled": labelled}
    if is_regressor(model.estimator_):
        return regression_errors(predicted, labels, weights) | {"labelled": labelled}

    classes = model.estimator_.classes_
    true, guessed = places_among(model.keys_of(classes), labels), places_among(classes, predicted)
    is_known = true >= 0
    if not is_known.all():
        count, examples = int(np.count_nonzero(~is_known)), some(sorted(set(labels[~is_known])), _LABELS_SHOWN)
        note(f"warning: {counted(count, 'row')} with a label that the model never saw: {examples}.")
    correct = _total(true == guessed, weights)
    figures: Figures = {"accuracy": correct / labelled, "correct": correct, "labelled": labelled}
    if not is_known.any():
        return figures
    true, weights = true[is_known], None if weights is None else weights[is_known]
    figures |= class_figures(classes.tolist(), true, guessed[is_known], weights)
    figures["majority_share"] = float(figures["class_counts"].max() / labelled)  # of all rows, like the accuracy
    if figures["never_predicted"]:
        note(never_predicted_note(figures["never_predicted"]))
    positive = rarer_class(classes, figures["class_counts"]) if model.positive is None else model.positive
    ranking = ranking_figures(query.estimator, query.X[np.flatnonzero(rows)[is_known]], true, weights, positive)
    return figures | {"classes": classes.tolist(), "positive": positive} | ranking


def _total(rows: Mask, weights: Floats | None) -> Any:
    return int(rows.sum()) if weights is None else float(weights[rows].sum())
