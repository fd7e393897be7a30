"""``--tune``: the search of `SVCCV`, on folds that respect a file's groups and times and are each scaled anew."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import check_scoring

from hullgap.arrays import Floats, Matrix
from hullgap.files.dataset import Dataset
from hullgap.files.tasks import TaskKind
from hullgap.tuning.fitter import configured
from hullgap.tuning.folds import Call
from hullgap.tuning.grid_search import GridSearchCV
from hullgap.tuning.holdout import Criterion, Holdout, NeedsTheGrid
from hullgap.tuning.lattice import GridPoint, Lattice, Site, grid_sites, has_gamma, point_at
from hullgap.tuning.results import warn_of_unfinished
from hullgap.tuning.scoring import Scoring
from hullgap.tuning.walk import Splits, walk
from hullgap.workflows.folds import Split, splits_of
from hullgap.workflows.recipes import TaskRecipe
from hullgap.workflows.samples import Sample
from hullgap.workflows.scaled import scaled, scaling_of
from hullgap.workflows.scores import Figures


def tuned(recipe: TaskRecipe, sample: Sample, scale: str, X: Matrix) -> tuple[GridPoint, Figures]:
    """Return the best parameters for the scaled rows ``X``, and the figures of the search."""
    if recipe.search is None:
        return {}, {}
    data = sample.data
    splits = [split for split in splits_of(sample, recipe.search.folds) if _can_score(recipe, data, split)]
    if not splits:
        return {}, {}
    estimator = recipe.estimator_for(X, data.y, data.weights)
    lattices = recipe.lattices(estimator, X, data.y, data.weights)
    folds = Splits(
        holdout=partial(_holdout, recipe, sample, scale, splits),
        sizes=[(len(np.flatnonzero(train)), len(np.flatnonzero(test))) for train, test in splits],
        row_count=len(data.y),
        entry_count=X.nnz if sp.issparse(X) else X.size,
    )
    best, score = (_by_duels if recipe.search.walks else _by_grid)(recipe, estimator, lattices, folds)
    parameters = point_at(lattices, best)
    C = recipe.estimator.C if recipe.search.is_C_fixed else lattices[0].C.factor ** best.steps.C  # as -C takes it
    shown = {"C": C} | _shown(configured(estimator, parameters), parameters)
    return parameters, {"C": C, "best_params": shown, "best_score": score}


def _by_duels(recipe: TaskRecipe, estimator: Any, lattices: list[Lattice], folds: Splits) -> tuple[Site, float]:
    # The name tells the search that this scorer only predicts, and whether it is accuracy or R2.
    scoring = Scoring(check_scoring(estimator, recipe.scoring), {}, True, recipe.scoring and recipe.scoring.name)
    try:
        walked = walk(estimator, lattices, folds, Criterion(scoring))
    except NeedsTheGrid:
        return _by_grid(recipe, estimator, lattices, folds)
    warn_of_unfinished(walked.trials)
    best = walked.sites.index(walked.winner)
    scores: list[Any] = [trial.test for trial in walked.trials if trial.candidate == best]
    return walked.winner, float(np.mean(scores))


def _by_grid(recipe: TaskRecipe, estimator: Any, lattices: list[Lattice], folds: Splits) -> tuple[Site, float]:
    sites = grid_sites(lattices)
    scores = np.mean([_grid_scores(recipe, folds.holdout(split), sites) for split in range(len(folds.sizes))], axis=0)
    best = int(np.nan_to_num(scores, nan=-np.inf).argmax())
    return sites[best], float(scores[best])


def _grid_scores(recipe: TaskRecipe, holdout: Holdout, sites: list[Site]) -> Floats:
    """Return every candidate's score on one fold."""
    training, held = holdout.training, holdout.held
    X = sp.vstack([training.X, held.X], "csr") if sp.issparse(held.X) else np.concatenate([training.X, held.X])
    weighting = {name: np.concatenate([value, held.keywords[name]]) for name, value in training.keywords.items()}
    rows, count = np.arange(X.shape[0]), len(training.y)
    search = GridSearchCV(
        holdout.estimator,
        [{name: [value] for name, value in point_at(holdout.lattices, site).items()} for site in sites],
        scoring=recipe.scoring,
        cv=[(rows[:count], rows[count:])],
        refit=False,
        error_score="raise",
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"The \S+ landmarks miss")  # the winner's own fit says so, if it counts
        search.fit(X, np.concatenate([training.y, held.y]), **weighting)
    return np.asarray(search.cv_results_["mean_test_score"])


def _holdout(recipe: TaskRecipe, sample: Sample, scale: str, splits: list[Split], split: int) -> Holdout:
    """Return a fold whose training rows alone set the scaling, and the units of the candidates."""
    train, test = (sample.part(observations) for observations in splits[split])
    scaling = scaling_of(train.data, scale)
    training, held = (
        Call(scaled(data.X, scaling), data.y, {} if data.weights is None else {"sample_weight": data.weights})
        for data in (train.data, test.data)
    )
    rows = training.X, train.data.y, train.data.weights
    estimator = recipe.estimator_for(*rows)
    return Holdout(training, held, test.units, estimator, recipe.lattices(estimator, *rows))


def _can_score(recipe: TaskRecipe, data: Dataset, split: Split) -> bool:
    held = data.y[split.test > 0]
    if recipe.scoring is None:
        return data.task == TaskKind.CLASSIFY or len(held) > 1  # which R2 needs
    return recipe.scoring.is_defined_on(held, data.y[split.train > 0])


def _shown(estimator: Any, parameters: GridPoint) -> Figures:
    """Return the winner's parameters other than C. Its gamma is among them even if the user gave that."""
    shown = {name: value for name, value in parameters.items() if name in ("epsilon", "kernel")}
    if not has_gamma(kernel := estimator.kernel):
        return shown
    return {"gamma": estimator.gamma if isinstance(kernel, str) else kernel.get_params()["gamma"]} | shown
