"""Training on a file's rows, with the preparation fitted along with the model."""

import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from hullgap.errors import InputError
from hullgap.files.dataset import Dataset
from hullgap.files.delimited import Dialect
from hullgap.files.preparation import IndexLayout, Scaling
from hullgap.files.prepared_model import PreparedModel
from hullgap.files.reading import read_rows
from hullgap.kernels.naming import kernel_to_json
from hullgap.workflows.rows import Note, RowOptions, choose_rows

_MARGIN_PARAMETERS = ("C", "nu", "norm")
_FIT_ATTRIBUTES = ("n_support", "duality_gap", "n_iter", "fit_status", "margin", "nu")
_SEARCH_ATTRIBUTES = ("best_params", "best_score")


class Training(NamedTuple):
    """A trained model, and the figures of its fit under their JSON keys."""

    model: PreparedModel
    figures: dict[str, Any]
    validation: dict[str, Any]  # empty without cross-validation


def train_on_file(
    estimator: Any,
    file: str,
    dialect: Dialect,
    options: RowOptions,
    *,
    folds: int | None,
    validates: bool,
    note: Note,
    progress: Callable[[], AbstractContextManager[None]],
) -> Training:
    """Return the estimator trained on the file, inside the context that ``progress`` gives.

    ``folds`` is the number that a search or the cross-validation needs, or None if there is neither.
    """
    data, scale = choose_rows(read_rows(file, dialect), options, note)
    if folds:
        _require_enough_rows(data, folds)
    with progress():
        began = time.perf_counter()
        model = _trained(estimator, data, scale)
        seconds = time.perf_counter() - began
        validation = _cross_validated(estimator, data, scale, folds) if folds and validates else {}
    return Training(model, _figures(model.estimator_, data.X.shape, seconds), validation)


def shuffled_folds(folds: int) -> Any:
    """Return a splitter. Files often come sorted by class or by time, so it shuffles, always in the same way."""
    from sklearn.model_selection import StratifiedKFold

    warnings.filterwarnings("ignore", "The least populated class")  # such a class is simply absent from some folds
    return StratifiedKFold(folds, shuffle=True, random_state=0)


def _trained(estimator: Any, data: Dataset, scale: str) -> PreparedModel:
    """Return a copy of the estimator, fitted with its scaling on these rows."""
    if isinstance(data.layout, IndexLayout) and scale == "none":
        return PreparedModel(clone(estimator).fit(data.X, data.y), data.layout)
    scaling = Scaling.fitted(data.X, data.layout.is_numeric, scale)
    return PreparedModel(clone(estimator).fit(scaling.apply(data.X), data.y), data.layout, scaling)


def _require_enough_rows(data: Dataset, folds: int) -> None:
    """Refuse rows that would leave a fold empty, or a fit with one class."""
    largest, second_largest = pd.Series(data.y).value_counts().to_numpy()[:2]
    if largest < folds or second_largest < 2:
        raise InputError(
            f"There are too few rows for {folds} folds: the two largest classes have {largest} and {second_largest}. "
            "Lower --folds."
        )


def _cross_validated(estimator: Any, data: Dataset, scale: str, folds: int) -> dict[str, Any]:
    """Return the accuracy on held-out rows. Each fold fits its own scaling."""
    count = len(data.y)
    is_right = np.zeros(count, bool)
    for _, test in shuffled_folds(folds).split(data.y, data.y):
        model = _trained(estimator, data.take(~np.isin(np.arange(count), test)), scale)
        held_out = model.scaling.apply(data.X[test]) if model.scaling else data.X[test]
        is_right[test] = model.estimator_.predict(held_out) == data.y[test]
    return {
        "cv_accuracy": float(is_right.mean()),
        "cv_standard_error": float(is_right.std() / np.sqrt(count)),
        "majority_share": float(pd.Series(data.y).value_counts().iloc[0] / count),
        "folds": folds,
    }


def _figures(estimator: Any, shape: tuple[int, int], seconds: float) -> dict[str, Any]:
    """Return what describes a fitted classifier, or a search and its best one."""
    best = getattr(estimator, "best_estimator_", estimator)
    figures = {
        "estimator": type(best).__name__,
        "shape": shape,
        "classes": best.classes_.tolist(),
        "kernel": kernel_to_json(best._model.space),
        "seconds": seconds,
    }
    figures |= {name: value for name, value in best.get_params().items() if name in _MARGIN_PARAMETERS}
    for owner, names in ((best, _FIT_ATTRIBUTES), (estimator, _SEARCH_ATTRIBUTES)):
        figures |= {name: getattr(owner, f"{name}_") for name in names if hasattr(owner, f"{name}_")}
    return figures
