"""From a file of rows, or a model file, to a function that draws its picture."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.base import is_regressor

import hullgap.plot
from hullgap.arrays import Matrix, as_points, dense
from hullgap.errors import InputError, OptionError
from hullgap.estimators.explanation import explain
from hullgap.files.cells import key_of
from hullgap.files.dataset import Dataset
from hullgap.files.designs import design_of
from hullgap.files.documents import load_model
from hullgap.files.index_layout import IndexLayout
from hullgap.files.prepared_model import PreparedModel
from hullgap.files.scaling import Scaling
from hullgap.files.table import Dialect
from hullgap.files.tasks import TaskKind
from hullgap.kernels.naming import kernel_for_rows
from hullgap.plot.pages import page_of
from hullgap.plot.points import LabelledPoints, classes_of, labelled
from hullgap.plot.scenes import Scene, draw_both_spaces, draw_direction, has_two_views
from hullgap.plot.style import footnote, show_dates
from hullgap.text import counted
from hullgap.workflows.folds import fold_notes, splits_of
from hullgap.workflows.questions import check
from hullgap.workflows.recipes import TaskRecipe
from hullgap.workflows.rows import Note, RowOptions, choose_rows, names_in
from hullgap.workflows.samples import Sample
from hullgap.workflows.units import in_units
from hullgap.workflows.validation import cross_validated

Drawing = Callable[..., Any]

# The distance is drawn for the degrees that are within both limits.
_HIGHEST_DEGREE = 8
_MAX_MONOMIALS = 1000

_FOLDS = 5


class DrawnRows(NamedTuple):
    """A file's rows, as they were read and as they are scaled."""

    data: Dataset
    scaling: Scaling
    X: Matrix

    @property
    def classes(self) -> LabelledPoints:
        data, dates = self.data, design_of(self.X, self.data.layout).dates
        classes = replace(labelled(self.X, data.y, data.weights), columns=data.layout.features, dates=dates)
        return replace(classes, scaling=self.scaling, left_out=data.account.summary)


def rows_to_draw(
    file: str, dialect: Dialect, options: RowOptions, columns: Sequence[str] | None, note: Note
) -> DrawnRows:
    """Return the rows, in only ``columns`` if any are given."""
    data, scale = choose_rows(options.read(file, dialect), replace(options, columns=columns), note)
    scaling = Scaling.fitted(data.X, data.layout.is_numeric, scale)
    return DrawnRows(data, scaling, scaling.apply(data.X))


def suitable_kind(rows: DrawnRows, wants_model: bool) -> str:
    """Return the kind of picture that shows these rows best."""
    width = rows.X.shape[1]
    if rows.data.task == TaskKind.OUTLIERS:
        return "boundary"
    if rows.data.task == TaskKind.REGRESS:
        return "tube" if width == 1 else "predictions"
    if len(set(rows.data.y.tolist())) > 2:
        return "boundary" if width == 2 else "pairs"
    if wants_model:
        return "boundary" if width == 2 else "nu"
    return "hulls" if width == 2 else "direction"


def drawing_of_model(kind: str, rows: DrawnRows, recipe: TaskRecipe, note: Note) -> Drawing:
    """Return the drawing of a boundary, a tube or predictions, after the fits that it needs."""
    data, scaling, X = rows
    targets = pd.Series(data.y, name=getattr(data.layout, "label", None))
    if kind in ("boundary", "tube"):
        model = recipe.fitted(X, data.y, data.weights)
        drawing = _in_own_units(kind, model, X, scaling, data.layout.features, targets if kind == "tube" else data.y)
        return _finished(drawing, design_of(X, data.layout).dates, data.account.summary)
    sample = Sample.of(data, _FOLDS)
    if not (folds := len(splits_of(sample, _FOLDS))):
        raise InputError("There is only one row, group or time, so none can be held out. Give more rows.")
    note(f"Each row is predicted by a model that did not see it, in {counted(folds, 'fold')}.", *fold_notes(sample))
    held = cross_validated(recipe, sample, scaling.kind, _FOLDS).held
    drawing = partial(hullgap.plot.predictions, pd.Series(held.y, name=targets.name), held.predicted)
    return _finished(drawing, frozenset(), data.account.summary)


def _finished(drawing: Drawing, dates: frozenset[str], left_out: str = "") -> Drawing:
    """Return the drawing with what only the file knows: which columns are dates, and what was left out."""

    def draw(ax: Axes) -> None:
        drawing(ax=ax)
        show_dates(ax, dates)
        footnote(ax, left_out=left_out)

    return draw


def drawing_of_saved_model(
    kind: str | None, model_file: str, file: str, dialect: Dialect, note: Note
) -> tuple[str, Drawing]:
    """Return the kind of picture and its drawing, on a file's rows in their own units."""
    model = PreparedModel.around(load_model(model_file))
    query = model.query(model.read(file, dialect))
    note(*query.notes)
    is_regression, width = is_regressor(model.estimator_), query.X.shape[1]
    kinds = ("tube", "predictions") if is_regression else ("boundary",)
    kind = kind or kinds[0 if width == 1 else -1]
    if kind not in kinds:
        raise OptionError(f"This model has no {kind} picture. Its kinds are: {', '.join(kinds)}, weights.")
    if query.labels is None and not hasattr(model, "offset_"):
        raise InputError(f"{file} lacks the model's label, and the picture shows it. Give rows with their labels.")
    is_known = np.ones(query.X.shape[0], bool) if query.labels is None else ~pd.isna(query.labels)
    X, y = query.X[is_known], None if query.labels is None else query.labels[is_known]
    if is_regression:
        y = pd.Series(y, name=getattr(model.layout, "label", None))
    elif y is not None:
        names = dict(zip(model.keys_of(model.estimator_.classes_), map(str, model.estimator_.classes_), strict=True))
        y = np.array([names.get(key, str(key)) for key in y])
    if kind == "predictions":
        return kind, partial(hullgap.plot.predictions, y, query.estimator.predict(X))
    if width != (needed := 1 if is_regression else 2):
        raise InputError(f"This picture needs a model of {counted(needed, 'column')}, and this one has {width:,}.")
    drawing = _in_own_units(kind, query.estimator, X, model.scaling, model.layout.features, y)
    return kind, _finished(drawing, design_of(X, model.layout).dates)


def _in_own_units(kind: str, model: Any, X: Matrix, scaling: Scaling | None, columns: Sequence[str], y: Any) -> Drawing:
    """Return the drawing of a model of the scaled rows ``X``, on axes that undo the scaling."""
    if X.shape[1] > 2:  # the picture refuses them
        return partial(getattr(hullgap.plot, kind), model, X, y)
    raw = dense(X) if scaling is None else dense(X) * scaling.spread + scaling.centre
    on_numbers = PreparedModel(model, IndexLayout(X.shape[1], 0), scaling)
    return partial(getattr(hullgap.plot, kind), on_numbers, pd.DataFrame(raw, columns=list(columns)), y)


def drawing_of_rows(kind: str, rows: DrawnRows, kernel_parameters: dict[str, Any], options: dict[str, Any]) -> Drawing:
    """Return a drawing of the classes' geometry, after any check that it needs."""
    X, classes, options = rows.X, rows.classes, _with_units(options, rows)
    if kind == "hulls":
        return partial(hullgap.plot.hulls, classes, None, **options)
    options["kernel"] = kernel_for_rows(X=as_points(X, "X"), **kernel_parameters)
    if kind == "direction":
        scene = Scene.of(classes_of(classes, None, two=True), **{"norm": 2} | options)
        return partial(draw_both_spaces if has_two_views(scene) else draw_direction, scene)
    if kind == "pairs":
        report = check(X, rows.data.y, degree_time=0, **options)
        return partial(hullgap.plot.class_pairs, replace(report, left_out=classes.left_out))
    if kind == "nu":
        return partial(hullgap.plot.distance_by_nu, classes, None, **options)
    higher = [n for n in range(2, _HIGHEST_DEGREE + 1) if math.comb(X.shape[1] + n, n) <= _MAX_MONOMIALS]
    return partial(hullgap.plot.distance_by_degree, classes, None, degrees=[1, *higher], **options)


def page_of_rows(file: str, rows: DrawnRows, kernel_parameters: dict[str, Any], options: dict[str, Any]) -> str:
    """Return the page with sliders."""
    kernel = kernel_for_rows(X=as_points(rows.X, "X"), **kernel_parameters)
    return page_of(rows.classes, kernel=kernel, title=os.path.basename(file), **_with_units(options, rows)).html


def _with_units(options: dict[str, Any], rows: DrawnRows) -> dict[str, Any]:
    options = dict(options)
    if units := options.pop("units", None):
        options["norm"] = in_units(options.get("norm", 2), units, design_of(rows.data.X, rows.data.layout))
    return options


def drawing_of_weights(model_file: str, classes: Sequence[str] | None, note: Note) -> Drawing:
    """Return the drawing of one pair's monomial weights: those of the two ``classes``, or else of the first pair."""
    explanation = explain(load_model(model_file))
    pairs = [{key_of(str(name)) for name in pair} for pair in explanation.classes]
    wanted = set(map(key_of, names_in(classes)))
    if wanted and not explanation.classes[0]:
        raise InputError("--classes does not go with this model, which has none. Leave it out.")
    if wanted and wanted not in pairs:
        example = ",".join(map(str, explanation.classes[0]))
        raise InputError(f"--classes must name two of the model's classes, such as {example}.")
    if not wanted and len(pairs) > 1:
        note(f"Drew the first of {len(pairs)} pairs of classes (--classes).")
    return partial(hullgap.plot.weights, explanation, pair=pairs.index(wanted) if wanted else 0)
