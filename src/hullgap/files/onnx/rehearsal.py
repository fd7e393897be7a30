"""Running a graph beside its model, on rows like those of training."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from hullgap.arrays import Array, Floats, Mask, dense, squared_lengths
from hullgap.errors import MissingExtraError
from hullgap.estimators.records import fit_of, machine_scores
from hullgap.files.levels import MISSING_LEVEL
from hullgap.files.onnx.machines import onnx_classes
from hullgap.files.onnx.whole_model import MATRIX, Parts
from hullgap.files.preparation import TableLayout
from hullgap.kernels import ChiSquared
from hullgap.matrices.typical import spread_sample
from hullgap.models.fit import Fit

try:
    import onnxruntime
except ImportError:
    raise MissingExtraError("Writing ONNX", "onnx") from None

MAX_ERROR = 1e-4  # of a score, as a share of the margin; for a model with no classes, of its scores' range

_MOST_ROWS = 200
_MOST_CELLS = 2**24
_ABOVE_ZERO = 1e-9  # of the largest cell, so that undoing a scaler leaves no cell below zero
_QUIET = 4  # onnxruntime's level for no log
_LABEL_ERROR = 1.0  # which a wrong label counts as


class Rehearsal(NamedTuple):
    """Rows as the graph takes them, in float64, and what the model makes of them."""

    inputs: dict[str, Array]
    labels: Array | None
    scores: Floats
    probabilities: Floats | None
    is_clear: Mask  # of every boundary, at which labels and votes may change
    margin: float

    @classmethod
    def of(cls, parts: Parts) -> "Rehearsal":
        fit = fit_of(parts.estimator)
        rows = _typical_rows(fit, parts.estimator.n_features_in_)
        for step in reversed(parts.steps):
            rows = step.undo(rows)
        inputs = {MATRIX: rows} if parts.layout is None else _columns(parts.layout, rows)
        given = rows if parts.layout is None else _frame(parts.layout, inputs)
        if parts.layout is None and hasattr(parts.model, "feature_names_in_"):
            given = pd.DataFrame(rows, columns=parts.model.feature_names_in_)
        with warnings.catch_warnings(action="ignore"):  # of missing values, and of far rows
            return _answered(parts, fit, inputs, given)

    def error_of(self, proto: Any, precision: Any) -> float:
        """Return the graph's largest error, as a share of the margin."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _QUIET, 1
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
        with np.errstate(over="ignore"):
            inputs = {name: own if own.dtype == object else own.astype(precision) for name, own in self.inputs.items()}
        if any(own.dtype != object and np.isinf(own).any() for own in inputs.values()):
            return np.inf
        results = session.run(None, inputs)
        scores = results[0 if self.labels is None else 1]
        compared = self.is_clear if self.scores.ndim > 1 else slice(None)
        sizes = np.maximum(np.abs(self.scores), self.margin) if self.labels is not None else self.margin
        errors = [(np.abs(scores - self.scores) / sizes)[compared].max(initial=0.0)]
        if self.labels is not None:
            labels, _, *probabilities = results
            errors.append(_LABEL_ERROR * (labels != self.labels)[self.is_clear].any())
            errors += [np.abs(each - self.probabilities).max() for each in probabilities]
        return float(np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf))

    def furthest_column(self, parts: Parts) -> str:
        """Return the name of the column that lies furthest from zero, for its spread."""
        numbers = {name: own for name, own in self.inputs.items() if own.dtype != object}
        frame = pd.DataFrame(np.hstack(list(numbers.values())))
        place = int((frame.mean().abs() / frame.std()).replace(np.inf, 0).fillna(0).argmax())
        names = numbers if parts.layout is not None else getattr(parts.model, "feature_names_in_", frame.columns)
        return repr(list(names)[place])


def _answered(parts: Parts, fit: Fit, inputs: dict[str, Array], given: Any) -> Rehearsal:
    model, estimator = parts.model, parts.estimator
    scores = np.asarray(model.predict(given) if is_regressor(estimator) else model.decision_function(given))
    if is_regressor(estimator):
        return Rehearsal(
            inputs, None, scores, None, np.ones(len(scores), bool), np.ptp(scores) or abs(scores[0]) or 1.0
        )
    probabilities = model.predict_proba(given) if hasattr(model, "predict_proba") and fit.has_probabilities else None
    to_boundaries = scores.reshape(len(scores), -1)
    if fit.model is not None and fit.class_count > 2:
        to_boundaries = machine_scores(estimator, parts.prepared(given))
    elif fit.class_count > 2:
        to_boundaries = np.diff(np.sort(scores)[:, -2:])
    labels = np.asarray(model.predict(given))
    if is_classifier(estimator):
        margin = 1.0
        labels = onnx_classes(model.classes_)[(labels[:, None] == np.asarray(model.classes_)).argmax(axis=1)]
    else:
        margin = np.abs(scores - fit.kernel_model.intercept).max() or 1.0
    doubt = MAX_ERROR * min(margin, np.abs(to_boundaries).max())
    is_clear = (np.abs(to_boundaries) > doubt).all(axis=1)
    if parts.marks_by_p_value and fit.own_help is not None:
        is_clear = np.abs(scores - fit.kernel_model.intercept - fit.own_help().threshold(estimator.nu)) > doubt
    return Rehearsal(inputs, labels, scores, probabilities, is_clear, margin)


def _typical_rows(fit: Fit, width: int) -> Floats:
    """Return rows as the estimator sees them: support vectors and points between them, or else rows near a plane."""
    count = int(np.clip(_MOST_CELLS // width, 2, _MOST_ROWS))
    random, model = np.random.default_rng(0), fit.model
    if model is not None and len(model.support):
        rows = dense(spread_sample(model.vectors, count // 2))
        rows = np.vstack([rows, (rows + random.permutation(rows)) / 2])
        return np.asarray(rows + _ABOVE_ZERO * rows.max() * isinstance(model.space, ChiSquared))
    if fit.background is not None:
        rows = dense(spread_sample(fit.background.rows, count))
        return np.asarray(rows.mean(axis=0) + rows.std(axis=0) * random.normal(size=(count, width)))
    if model is not None and model.coef is None:
        return random.random((count, width))
    planes, intercept = fit.planes
    plane = np.atleast_2d(dense(planes))[:1]
    square = squared_lengths(plane)[0] or 1.0
    nearest = 0.0 if fit.is_regression else -np.ravel(intercept)[0] * plane / square
    return np.asarray(nearest + random.normal(size=(count, width)) / np.sqrt(square))


def _columns(layout: TableLayout, rows: Floats) -> dict[str, Array]:
    """Return the cells that are encoded as these rows; and then more, with every level and with missing cells."""
    extra_count = max(len(column.features) for column in layout.columns) + 1
    rows = rows[np.arange(len(rows) + extra_count) % len(rows)]
    columns = {}
    for column, first in zip(layout.columns, layout.firsts, strict=True):
        if column.levels is None:
            cells = np.append(rows[:-1, first], np.nan)
        else:
            texts = np.array([*(text for key, text in column.levels.items() if key != MISSING_LEVEL), ""], object)
            places = rows[:-extra_count, first : first + len(column.levels)].argmax(axis=1)
            cells = texts[np.append(places, np.arange(extra_count) % len(texts))]
        columns[column.name] = cells[:, None]
    return columns


def _frame(layout: TableLayout, columns: dict[str, Array]) -> pd.DataFrame:
    """Return the cells as a table like that of training, which may have had more columns and no names."""
    frame = pd.DataFrame({name: cells[:, 0] for name, cells in columns.items()})
    frame = frame.reindex(columns=[name for name in layout.source if name != layout.label])
    return frame if layout.has_header else frame.set_axis(range(frame.shape[1]), axis=1)
