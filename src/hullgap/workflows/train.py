"""Training on a file's rows, with the preparation fitted along with the model."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hullgap.arrays import Array
from hullgap.files.dataset import Dataset
from hullgap.files.designs import design_of
from hullgap.files.index_layout import IndexLayout
from hullgap.files.prepared_model import PreparedModel
from hullgap.files.scaling import Scaling
from hullgap.files.table import Dialect
from hullgap.files.tasks import Task
from hullgap.geometry import Norm
from hullgap.kernels.naming import kernel_to_json
from hullgap.workflows.recipes import Classification, Recipe
from hullgap.workflows.rows import Note, RowOptions, choose_rows
from hullgap.workflows.scores import Figures, never_predicted_note
from hullgap.workflows.units import in_units

_MARGIN_PARAMETERS = ("C", "nu", "norm")
_FIT_ATTRIBUTES = ("n_support", "duality_gap", "n_iter", "fit_status", "margin", "nu", "missed_share")
_SEARCH_ATTRIBUTES = ("best_params", "best_score")


class Training(NamedTuple):
    """A trained model, and the figures of its fit under their JSON keys."""

    model: PreparedModel
    figures: Figures
    validation: Figures  # empty without cross-validation


def train_on_file(
    recipe_for: Callable[[Task], Recipe],
    file: str,
    dialect: Dialect,
    options: RowOptions,
    *,
    folds: int | None,
    validates: bool,
    note: Note,
    progress: Callable[[], AbstractContextManager[None]],
) -> Training:
    """Return the model trained on the file, inside the context that ``progress`` gives.

    ``folds`` is the number that a search or the cross-validation needs, or None if there is neither.
    """
    data, scale = choose_rows(options.read(file, dialect), options, note)
    recipe = recipe_for(data.task)
    if options.units:
        assert isinstance(recipe, Classification)
        recipe.estimator.norm = in_units(recipe.estimator.norm, options.units, design_of(data.X, data.layout))
    if data.task == Task.REGRESS:
        note("Standardised the target for the fit. Predictions and --epsilon are in its own units.")
    if folds:
        recipe.require_enough_rows(data.y, folds)
    validation: Figures = {}
    with progress():
        began = time.perf_counter()
        model = _trained(recipe, data, scale)
        seconds = time.perf_counter() - began
        if folds and validates:
            predicted, scores = cross_validated(recipe, data, scale, folds)
            validation = recipe.validation(predicted, data.y, data.weights) | scores | {"folds": folds}
    figures = _figures(model.estimator_, data, seconds) | recipe.figures(model.estimator_, data.y)
    figures["reading"] = data.reading_json()
    if isinstance(norm := figures.get("norm"), Norm):
        figures |= {"norm": norm.p, "norm_weights": norm.weights}
    if recipe.scoring is not None:
        figures["scoring"] = recipe.scoring.name
    if data.task == Task.OUTLIERS and (least := model.estimator_.training_p_values_.min()) > model.estimator_.nu:
        note(f"warning: no row can be marked, since the least p-value here is {least:.3g}. Raise --nu above that.")
    if validation.get("cv_never_predicted"):
        note(never_predicted_note(validation["cv_never_predicted"]))
    return Training(model, figures, validation)


def cross_validated(recipe: Recipe, data: Dataset, scale: str, folds: int) -> tuple[Array, Figures]:
    """Return each row's prediction by a model of the other folds, and the folds' mean scores.

    Each fold fits its own scaling.
    """
    count = len(data.y)
    predicted = np.empty(count, data.y.dtype if data.task == Task.CLASSIFY else np.float64)
    scores = []
    for _, test in recipe.splitter(folds).split(data.y, data.y):
        is_held = np.isin(np.arange(count), test)
        model, held = _trained(recipe, data.take(~is_held), scale), data.take(is_held)
        X = model.scaling.apply(held.X) if model.scaling else held.X
        predicted[is_held] = recipe.predictions(model.estimator_, X)
        scores.append(recipe.fold_scores(model.estimator_, X, held.y, held.weights))
    return predicted, pd.DataFrame(scores).mean().to_dict()


def _trained(recipe: Recipe, data: Dataset, scale: str) -> PreparedModel:
    """Return a model that is fitted, with its scaling, on these rows."""
    if isinstance(data.layout, IndexLayout) and scale == "none":
        return PreparedModel(recipe.fitted(data.X, data.y, data.weights), data.layout)
    scaling = Scaling.fitted(data.X, data.layout.is_numeric, scale)
    return PreparedModel(recipe.fitted(scaling.apply(data.X), data.y, data.weights), data.layout, scaling)


def _figures(estimator: Any, data: Dataset, seconds: float) -> Figures:
    """Return what describes a fitted estimator, or a search and its best one."""
    best = getattr(estimator, "best_estimator_", estimator)
    figures = {
        "estimator": type(best).__name__,
        "task": str(data.task),
        "shape": data.X.shape,
        "kernel": kernel_to_json(best._model.space),
        "seconds": seconds,
    }
    figures |= {name: value for name, value in best.get_params().items() if name in _MARGIN_PARAMETERS}
    for owner, names in ((best, _FIT_ATTRIBUTES), (estimator, _SEARCH_ATTRIBUTES)):
        figures |= {name: getattr(owner, f"{name}_") for name in names if hasattr(owner, f"{name}_")}
    return figures
