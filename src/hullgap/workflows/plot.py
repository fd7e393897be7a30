"""From a file of rows, or a model file, to a function that draws its picture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

import hullgap.plot
from hullgap.arrays import Array, as_points, dense
from hullgap.errors import InputError
from hullgap.estimators.explanation import explain
from hullgap.files.cells import key_of
from hullgap.files.dataset import Dataset
from hullgap.files.delimited import Dialect
from hullgap.files.documents import load_model
from hullgap.files.preparation import Scaling
from hullgap.files.reading import read_rows
from hullgap.files.tasks import Task
from hullgap.kernels.naming import kernel_named
from hullgap.proofs.statement import SCALES
from hullgap.workflows.questions import check
from hullgap.workflows.recipes import Recipe
from hullgap.workflows.rows import Note, RowOptions, choose_rows, names_in
from hullgap.workflows.train import cross_validated

Drawing = Callable[..., Any]

# The distance is drawn for the degrees that are within both limits.
_HIGHEST_DEGREE = 8
_MOST_MONOMIALS = 1000

_FOLDS = 5


class DrawnRows(NamedTuple):
    """A file's rows, as they were read and as they are scaled. One or two scaled columns keep their names."""

    data: Dataset
    scale: str
    X: Any


def rows_to_draw(
    file: str, dialect: Dialect, options: RowOptions, columns: Sequence[str] | None, note: Note
) -> DrawnRows:
    """Return the rows, in only ``columns`` if any are given."""
    data, scale = choose_rows(read_rows(file, dialect), replace(options, columns=columns), note)
    X = Scaling.fitted(data.X, data.layout.is_numeric, scale).apply(data.X)
    if X.shape[1] <= 2:
        suffix = "" if scale == "none" else f" ({SCALES[scale]})"
        X = pd.DataFrame(dense(X), columns=[name + suffix for name in data.layout.features])
    return DrawnRows(data, scale, X)


def suitable_kind(rows: DrawnRows, wants_model: bool) -> str:
    """Return the kind of picture that shows these rows best."""
    width = rows.X.shape[1]
    if rows.data.task == Task.OUTLIERS:
        return "boundary"
    if rows.data.task == Task.REGRESS:
        return "tube" if width == 1 else "predictions"
    if len(set(rows.data.y.tolist())) > 2:
        return "boundary" if width == 2 else "pairs"
    if wants_model:
        return "boundary" if width == 2 else "nu"
    return "hulls" if width == 2 else "direction"


def drawing_of_model(kind: str, rows: DrawnRows, recipe: Recipe, note: Note) -> Drawing:
    """Return the drawing of a boundary, a tube or predictions, after the fits that it needs."""
    data, scale, X = rows
    if kind == "boundary":
        return partial(hullgap.plot.boundary, recipe.fitted(X, data.y, data.weights), X, data.y)
    targets = pd.Series(data.y, name=getattr(data.layout, "label", None))
    if kind == "tube":
        return partial(hullgap.plot.tube, recipe.fitted(X, data.y, data.weights), X, targets)
    folds = min(_FOLDS, len(data.y))
    if folds < 2:
        raise InputError("There is only one row, so none can be held out. Give more rows.")
    note(f"Each row is predicted by a model that did not see it, in {folds} folds.")
    return partial(hullgap.plot.predictions, targets, cross_validated(recipe, data, scale, folds)[0])


def drawing_of_rows(kind: str, X: Any, y: Array, kernel_parameters: dict[str, Any], options: dict[str, Any]) -> Drawing:
    """Return a drawing of the classes' geometry, after any check that it needs."""
    if kind in ("hulls", "direction"):
        return partial(getattr(hullgap.plot, kind), X, y, **options)
    options = options | {"kernel": kernel_named(X=as_points(X, "X"), **kernel_parameters)}
    if kind == "pairs":
        return partial(hullgap.plot.class_pairs, check(X, y, degree_time=0, **options))
    if kind == "nu":
        return partial(hullgap.plot.distance_by_nu, X, y, **options)
    higher = [n for n in range(2, _HIGHEST_DEGREE + 1) if math.comb(X.shape[1] + n, n) <= _MOST_MONOMIALS]
    return partial(hullgap.plot.distance_by_degree, X, y, degrees=[1, *higher], **options)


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
