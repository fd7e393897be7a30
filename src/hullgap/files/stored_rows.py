"""The training rows in a model from the command line. A linear one needs none, and so keeps none."""

import copy
from dataclasses import replace
from typing import Any

from hullgap.files.prepared_model import PreparedModel
from hullgap.files.stored_estimators import estimator_in
from hullgap.kernels import Linear
from hullgap.models.bare_planes import without_support


def without_needless_rows(model: PreparedModel) -> PreparedModel:
    """Return the model as it is to be saved: of a search only the best, and with no row that it can predict without."""
    estimator = copy.copy(estimator_in(model)[0])
    if isinstance(estimator._model.space, Linear):
        if hasattr(estimator, "training_p_values_"):
            estimator._own_help = estimator._left_out()  # which needs the rows once more
        estimator._model = without_support(estimator._model)
    if estimator._background is not None:
        estimator._background = estimator._background.without_small_classes()
    return replace(model, estimator_=estimator)


def stored_row_count(model: PreparedModel, format: str) -> int:
    """Return how many training rows can be read from the model's file."""
    estimator: Any = model.estimator_
    has_scores = format == "hullgap" and hasattr(estimator, "training_p_values_")
    if has_scores and isinstance(estimator._model.space, Linear) and estimator.n_features_in_ == 1:
        return int(estimator.shape_fit_[0])  # each row's score is a multiple of its only value
    return len(estimator._model.support)
