"""Cross-validation: each row's prediction by a model that has learned nothing from it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hullgap.workflows.fitting import full_fit
from hullgap.workflows.folds import splits_of
from hullgap.workflows.recipes import HeldOut, TaskRecipe
from hullgap.workflows.samples import Repetition, Sample
from hullgap.workflows.scaled import scaled
from hullgap.workflows.scores import Figures


class Validation(NamedTuple):
    held: HeldOut
    scores: Figures  # means over the folds in which they are defined
    folds: int
    untuned: int  # folds whose training rows were too few for a search


def cross_validated(recipe: TaskRecipe, sample: Sample, scale: str, folds: int) -> Validation:
    """Return the predictions for held-out rows. Each fold fits its own scaling, and runs its own search."""
    predicted, tests, scores, untuned = [], [], [], 0
    for split in splits_of(sample, folds):
        model, search = full_fit(recipe, sample.part(split.train), scale)
        test = sample.part(split.test)
        X = scaled(test.data.X, model.scaling)
        predicted.append(recipe.predictions(model.estimator_, X))
        scores.append(recipe.fold_scores(model.estimator_, X, test.data.y, test.data.weights))
        tests.append((test.data.y, test.weights, test.observations, test.units))
        untuned += recipe.search is not None and not search
    y, weights, observations, units = map(np.concatenate, zip(*tests, strict=True))
    if sample.data.groups is not None:
        observations = np.ones_like(observations)
    elif sample.repetition == Repetition.COUNTS:
        units = np.arange(len(units))
    held = HeldOut(np.concatenate(predicted), y, None if sample.data.weights is None else weights, observations, units)
    return Validation(held, pd.DataFrame(scores).mean().to_dict(), len(tests), untuned)
