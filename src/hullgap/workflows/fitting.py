"""A fit with all that is learned from its rows: the scaling, the tuned parameters and the probabilities."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterGrid

from hullgap.arrays import Floats, Matrix
from hullgap.estimators.records import fit_of, machine_scores, with_fit
from hullgap.estimators.search import default_gammas, gamma_parameter
from hullgap.files.dataset import Dataset
from hullgap.files.index_layout import IndexLayout
from hullgap.files.prepared_model import PreparedModel
from hullgap.files.scaling import Scaling
from hullgap.files.tasks import TaskKind
from hullgap.kernels import Kernel
from hullgap.models.fit import Fit
from hullgap.models.pairs import pairs_of
from hullgap.training.probabilities import FOLDS as PROBABILITY_FOLDS
from hullgap.training.sigmoids import fitted_sigmoids, uncalibrated_sigmoids
from hullgap.tuning.grid_search import GridSearchCV
from hullgap.workflows.folds import Split, splits_of
from hullgap.workflows.recipes import TaskRecipe
from hullgap.workflows.samples import Sample
from hullgap.workflows.scores import Figures, places_among


class Fitted(NamedTuple):
    model: PreparedModel
    search: Figures  # empty if there was none, or if no fold could be scored


def plain_fit(recipe: TaskRecipe, data: Dataset, scale: str) -> Fitted:
    """Return the model of these rows, where none need be held out."""
    scaling = _scaling_of(data, scale)
    estimator = recipe.fitted(scaled(data.X, scaling), data.y, data.weights)
    return Fitted(PreparedModel(estimator, data.layout, scaling), {})


def full_fit(recipe: TaskRecipe, sample: Sample, scale: str) -> Fitted:
    """Return the model of these rows, tuned and calibrated on folds of them if the recipe asks for that."""
    data = sample.data
    scaling = _scaling_of(data, scale)
    X = scaled(data.X, scaling)
    parameters, search = _tuned(recipe, sample, scale, X)
    if calibrates_on_folds(recipe, data):
        estimator = recipe.fitted(X, data.y, data.weights, **parameters, probability=False)
        fit = _calibrated(recipe, sample, scale, parameters, fit_of(estimator))
        estimator = with_fit(estimator.set_params(probability=True), fit)
    else:
        estimator = recipe.fitted(X, data.y, data.weights, **parameters)
    return Fitted(PreparedModel(estimator, data.layout, scaling), search)


def calibrates_on_folds(recipe: TaskRecipe, data: Dataset) -> bool:
    """Return whether probabilities need our folds. An estimator's own know of copies, but not of groups or times."""
    has_structure = data.groups is not None or data.times is not None
    return has_structure and getattr(recipe.estimator, "probability", False) is True


def scaled(X: Matrix, scaling: Scaling | None) -> Matrix:
    return X if scaling is None else scaling.apply(X)


def _scaling_of(data: Dataset, scale: str) -> Scaling | None:
    if isinstance(data.layout, IndexLayout) and scale == "none":
        return None
    return Scaling.fitted(data.X, data.layout.is_numeric, scale, data.weights)


def _tuned(recipe: TaskRecipe, sample: Sample, scale: str, X: Matrix) -> tuple[dict[str, Any], Figures]:
    """Return the best parameters for the scaled rows ``X``, and the figures of the search."""
    if recipe.grid is None:
        return {}, {}
    data = sample.data
    splits = [split for split in splits_of(sample, recipe.grid.folds) if _can_score(recipe, data, split)]
    if not splits:
        return {}, {}
    scores = np.mean([_candidate_scores(recipe, sample, scale, split) for split in splits], axis=0)
    best = int(np.nan_to_num(scores, nan=-np.inf).argmax())
    values = _candidates(recipe, recipe.estimator_for(X, data.y, data.weights), X, data)
    parameters = ParameterGrid(values)[best]
    shown = {name.removeprefix("kernel__"): value for name, value in sorted(parameters.items())}
    shown["C"] = recipe.grid.Cs[values["C"].index(parameters["C"])]
    return parameters, {"C": shown["C"], "best_params": shown, "best_score": float(scores[best])}


def _can_score(recipe: TaskRecipe, data: Dataset, split: Split) -> bool:
    held = data.y[split.test > 0]
    if recipe.scoring is None:
        return data.task == TaskKind.CLASSIFY or len(held) > 1  # which R2 needs
    return recipe.scoring.is_defined_on(held, data.y[split.train > 0])


def _candidates(recipe: TaskRecipe, estimator: Any, X: Matrix, data: Dataset) -> dict[str, list[Any]]:
    """Return the values to try. They are relative to the rows, so a place in the grid means the same in every fold."""
    assert recipe.grid is not None
    unit, kernel = recipe.unit_of_C(data.y, data.weights), estimator.kernel
    values = {"C": [C * unit for C in recipe.grid.Cs]}
    if recipe.grid.is_gamma_fixed:
        gammas = [kernel.get_params()["gamma"] if isinstance(kernel, Kernel) else estimator.gamma]
    else:
        gammas = default_gammas(kernel, X, np.ones(X.shape[0]) if data.weights is None else data.weights)
    return values | {gamma_parameter(kernel): gammas} if gammas else values


def _candidate_scores(recipe: TaskRecipe, sample: Sample, scale: str, split: Split) -> Floats:
    """Return every candidate's score on one fold, whose training rows alone set the scaling."""
    data, train = sample.data, sample.part(split.train).data
    rows = np.concatenate([np.flatnonzero(split.train), np.flatnonzero(split.test)])
    X, count = scaled(data.X[rows], _scaling_of(train, scale)), len(train.y)
    weighting = {}
    if train.weights is not None:
        weighting["sample_weight"] = np.concatenate([train.weights, sample.part(split.test).weights])
    estimator = recipe.estimator_for(X[:count], train.y, train.weights)
    search = GridSearchCV(
        estimator,
        _candidates(recipe, estimator, X[:count], train),
        scoring=recipe.scoring,
        cv=[(np.arange(count), np.arange(count, len(rows)))],
        refit=False,
        error_score="raise",
    )
    return np.asarray(search.fit(X, data.y[rows], **weighting).cv_results_["mean_test_score"])


def _calibrated(recipe: TaskRecipe, sample: Sample, scale: str, parameters: dict[str, Any], whole: Fit) -> Fit:
    """Return the fit with a sigmoid for each pair of its classes, from the scores of rows that our folds hold out."""
    classes, count = np.asarray(whole.classes), whole.class_count
    found = []
    for split in splits_of(sample, PROBABILITY_FOLDS):
        train, test = sample.part(split.train).data, sample.part(split.test)
        scaling = _scaling_of(train, scale)
        fold = recipe.fitted(scaled(train.X, scaling), train.y, train.weights, **parameters, probability=False)
        whole = replace(whole, fit_status=whole.fit_status | fold.fit_status_)
        own_scores = machine_scores(fold, scaled(test.data.X, scaling))
        is_known = places_among(fold.classes_, classes) >= 0
        firsts, seconds = np.triu_indices(count, 1)
        scores = np.zeros((len(test.units), len(firsts)))  # a fold has nothing to say of a class that it lacks
        scores[:, is_known[firsts] & is_known[seconds]] = -own_scores if is_known.sum() == 2 else own_scores
        labels = places_among(classes, test.data.y)
        found.append((labels, np.take_along_axis(scores, pairs_of(count).against[labels], axis=1), test.weights))
    if not found:
        return replace(whole, sigmoids=uncalibrated_sigmoids(count))
    labels, scores, weights = map(np.concatenate, zip(*found, strict=True))
    # The rows of a group are worth about one observation, which keeps a few groups from looking conclusive.
    worth = sample.unit_count / sample.weights.sum()
    return replace(whole, sigmoids=fitted_sigmoids(labels, scores, weights * worth))
