"""Training on a file's rows, with the preparation fitted along with the model."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from hullgap.errors import InputError
from hullgap.files.dataset import Dataset
from hullgap.files.preparation import IndexLayout, Scaling
from hullgap.files.prepared_model import PreparedModel


class CrossValidation(NamedTuple):
    accuracy: float
    standard_error: float
    majority_share: float
    folds: int


def trained(estimator: Any, data: Dataset, scale: str) -> PreparedModel:
    is_plain = isinstance(data.layout, IndexLayout) and scale == "none"
    scaling = None if is_plain else Scaling.fitted(data.X, data.layout.is_numeric, scale)
    return PreparedModel(
        clone(estimator).fit(scaling.apply(data.X) if scaling else data.X, data.y), data.layout, scaling
    )


def shuffled_folds(folds: int) -> Any:
    """Files often come sorted by class or by time, so the folds are shuffled, always in the same way."""
    from sklearn.model_selection import StratifiedKFold

    warnings.filterwarnings("ignore", "The least populated class")  # such a class is simply absent from some folds
    return StratifiedKFold(folds, shuffle=True, random_state=0)


def require_enough_rows(data: Dataset, folds: int) -> None:
    counts = pd.Series(data.y).value_counts().to_numpy()
    if counts[0] < folds or counts[1] < 2:
        raise InputError(
            f"There are too few rows for {folds} folds: the two largest classes have {counts[0]} and {counts[1]}. "
            "Lower --folds."
        )


def cross_validated(estimator: Any, data: Dataset, scale: str, folds: int) -> CrossValidation:
    is_right = np.zeros(len(data.y), bool)
    for _, test in shuffled_folds(folds).split(data.y, data.y):
        model = trained(estimator, data.take(~np.isin(np.arange(len(data.y)), test)), scale)
        held_out = model.scaling.apply(data.X[test]) if model.scaling else data.X[test]
        is_right[test] = model.estimator_.predict(held_out) == data.y[test]
    majority = pd.Series(data.y).value_counts().iloc[0] / len(data.y)
    return CrossValidation(
        float(is_right.mean()), float(is_right.std() / np.sqrt(len(is_right))), float(majority), folds
    )
