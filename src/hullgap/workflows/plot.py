"""From a file of rows, or a model file, to a function that draws its picture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

import hullgap.plot
from hullgap.arrays import Array, as_points, dense
from hullgap.errors import InputError
from hullgap.estimators.explanation import explain
from hullgap.estimators.svc import SVC
from hullgap.files.cells import key_of
from hullgap.files.columns import find_column, label_column
from hullgap.files.delimited import Dialect, Table
from hullgap.files.documents import load_model
from hullgap.files.libsvm import IndexedRows
from hullgap.files.preparation import Scaling
from hullgap.files.reading import read_rows
from hullgap.kernels.naming import kernel_named
from hullgap.proofs.statement import SCALES
from hullgap.separability.check import check
from hullgap.workflows.rows import Note, RowOptions, choose_rows, names_in

Drawing = Callable[..., Any]

# The distance is drawn for the degrees that are within both limits.
_HIGHEST_DEGREE = 8
_MOST_MONOMIALS = 1000


def rows_to_draw(
    file: str, dialect: Dialect, options: RowOptions, columns: Sequence[str] | None, note: Note
) -> tuple[Any, Array]:
    """Return the scaled rows, in only ``columns`` if any are given, and their labels. Two columns keep their names."""
    source = read_rows(file, dialect)
    if columns:
        others = _other_columns(source, names_in(columns, source), options.label)
        options = replace(options, drop=[*(options.drop or ()), *others], keep=[*(options.keep or ()), *columns])
    data, scale = choose_rows(source, options, note)
    X = Scaling.fitted(data.X, data.layout.is_numeric, scale).apply(data.X)
    if X.shape[1] == 2:
        suffix = "" if scale == "none" else f" ({SCALES[scale]})"
        X = pd.DataFrame(dense(X), columns=[name + suffix for name in data.layout.features])
    return X, data.y


def suitable_kind(X: Any, y: Array, wants_model: bool) -> str:
    """Return the kind of picture that shows these rows best."""
    is_plane = X.shape[1] == 2
    if len(set(y.tolist())) > 2:
        return "boundary" if is_plane else "pairs"
    if wants_model:
        return "boundary" if is_plane else "nu"
    return "hulls" if is_plane else "direction"


def drawing_of_rows(kind: str, X: Any, y: Array, kernel_parameters: dict[str, Any], options: dict[str, Any]) -> Drawing:
    """Return the drawing of that kind, after any fit or check that it needs."""
    if kind in ("hulls", "direction"):
        return partial(getattr(hullgap.plot, kind), X, y, **options)
    if kind == "boundary":
        return partial(hullgap.plot.boundary, SVC(**kernel_parameters, **options).fit(X, y), X, y)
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
    if wanted and wanted not in pairs:
        example = ",".join(map(str, explanation.classes[0]))
        raise InputError(f"--classes must name two of the model's classes, such as {example}.")
    if not wanted and len(pairs) > 1:
        note(f"Drew the first of {len(pairs)} pairs of classes (--classes).")
    return partial(hullgap.plot.weights, explanation, pair=pairs.index(wanted) if wanted else 0)


def _other_columns(source: Table | IndexedRows, wanted: tuple[str, ...], label: str | None) -> list[str]:
    """Return the columns of a table that are neither wanted nor its label."""
    if not isinstance(source, Table):
        raise InputError(f"--columns is for tables, and {source.name} is a LIBSVM file. Leave it out.")
    kept = {find_column(source, name, "--columns") for name in wanted} | {label_column(source, label)}
    return [name for name in source.frame.columns if name not in kept]
