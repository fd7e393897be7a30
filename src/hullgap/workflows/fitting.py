"""A fit with all that is learned from its rows: the scaling, the tuned parameters and the probabilities."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hullgap.estimators.records import fit_of, machine_scores, with_fit
from hullgap.files.dataset import Dataset
from hullgap.files.prepared_model import PreparedModel
from hullgap.models.fit import Fit
from hullgap.models.pairs import pairs_of
from hullgap.training.probabilities import FOLDS as PROBABILITY_FOLDS
from hullgap.training.sigmoids import fitted_sigmoids, uncalibrated_sigmoids
from hullgap.workflows.folds import splits_of
from hullgap.workflows.recipes import TaskRecipe
from hullgap.workflows.samples import Sample
from hullgap.workflows.scaled import scaled, scaling_of
from hullgap.workflows.scores import Figures, places_among
from hullgap.workflows.tuning import tuned


class Fitted(NamedTuple):
    model: PreparedModel
    search: Figures  # empty if there was none, or if no fold could be scored


def plain_fit(recipe: TaskRecipe, data: Dataset, scale: str) -> Fitted:
    """Return the model of these rows, where none need be held out."""
    scaling = scaling_of(data, scale)
    estimator = recipe.fitted(scaled(data.X, scaling), data.y, data.weights)
    return Fitted(PreparedModel(estimator, data.layout, scaling), {})


def full_fit(recipe: TaskRecipe, sample: Sample, scale: str) -> Fitted:
    """Return the model of these rows, tuned and calibrated on folds of them if the recipe asks for that."""
    data = sample.data
    scaling = scaling_of(data, scale)
    X = scaled(data.X, scaling)
    parameters, search = tuned(recipe, sample, scale, X)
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


def _calibrated(recipe: TaskRecipe, sample: Sample, scale: str, parameters: dict[str, Any], whole: Fit) -> Fit:
    """Return the fit with a sigmoid for each pair of its classes, from the scores of rows that our folds hold out."""
    classes, count = np.asarray(whole.classes), whole.class_count
    found = []
    for split in splits_of(sample, PROBABILITY_FOLDS):
        train, test = sample.part(split.train).data, sample.part(split.test)
        scaling = scaling_of(train, scale)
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
