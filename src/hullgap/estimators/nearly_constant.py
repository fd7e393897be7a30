"""Warning of a model that is nearly constant because a parameter does not suit the units of the data.

scikit-learn's defaults assume standardised columns and targets. We keep its numbers, and name the cure.
"""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix, chunks_of, dense, entries, squared_lengths
from hullgap.estimators.outcomes import ENDINGS_ARE_COUNTED
from hullgap.estimators.targets import middle_of
from hullgap.matrices.typical import median_row, spread_sample, typical_size
from hullgap.models.pairs import winners
from hullgap.models.spaces import is_function, take
from hullgap.native.threads import Team
from hullgap.solvers.settings import DEFAULT_MEMORY

_SAMPLE_ROWS = 256
_LEAST_OF_A_CLASS = 16  # rows in the sample

_LEAST_RECALL = 0.75  # over the classes, on the training rows
_LEAST_SPREAD = 0.3  # of a regression's predictions, over that of its targets

_LARGE_UNIT = 10  # a typical distance of the targets from their median that shows them not to be standardised
_MOST_RULING = 3  # columns
_LEAST_VISIBLE = 0.01  # gamma times a typical squared distance from the centre; standardised columns give 1


def warn_if_nearly_constant(estimator: Any, X: Any, rows: Ints, y: Array, mean_weight: float = 1.0) -> None:
    """Warn if the estimator's model has learned little from those rows of ``X``, and their units explain that.

    ``y`` has each one's target, or its place among the classes.
    """
    if ENDINGS_ARE_COUNTED.get():  # a search is meant to try values that do not suit
        return
    cause = _cause_in_gamma(estimator, X, rows) if hasattr(estimator, "kernel") else None
    if cause is None and not is_classifier(estimator):
        cause = _cause_in_C(estimator.C, mean_weight, y)
    if cause is not None and _has_learned_little(estimator, X, rows, y):
        warnings.warn(f"The model has learned little, and may be nearly constant. {cause}", stacklevel=4)


def _cause_in_C(C: float, mean_weight: float, targets: Floats) -> str | None:
    """Return the words for a cap on a typical row's coefficient that is far too small for targets like these."""
    spread = _spread_of(spread_sample(targets, _SAMPLE_ROWS))
    if spread < _LARGE_UNIT * max(C * mean_weight, min(mean_weight, 1.0)):
        return None
    weighted = "" if mean_weight == 1 else f", times weights of about {mean_weight:.2g},"
    return (
        f"C={C:g}{weighted} is far too small for targets that typically lie {spread:.3g} from their median, since C is "
        "in their units. Standardise the targets, as TransformedTargetRegressor does, or try "
        f"C={spread / mean_weight:.1g} and more."
    )


def _spread_of(values: Floats) -> float:
    return typical_size(np.abs(values - middle_of(values)))


def _cause_in_gamma(estimator: Any, X: Matrix, rows: Ints) -> str | None:
    """Return the words for a ``gamma="scale"`` that a few columns or cells have made too small for all the others."""
    if not (estimator.gamma == "scale" and estimator.kernel in ("rbf", "poly", "sigmoid")):
        return None
    sample = as_matrix(X[spread_sample(rows, _SAMPLE_ROWS)])
    if sp.issparse(sample):
        sample = sample[:, np.unique(np.append(sample.indices, 0))]
    deviations = dense(sample) - median_row(sample)
    by_size = np.argsort(squared_lengths(deviations.T))
    others = by_size[: len(by_size) - min(_MOST_RULING, len(by_size) // 2)]
    if not 0 < estimator._gamma * typical_size(squared_lengths(deviations[:, others])) < _LEAST_VISIBLE:
        return None
    column, value = _farthest_cell(X, rows)
    name = estimator.feature_names_in_[column] if hasattr(estimator, "feature_names_in_") else column
    return (
        f"gamma='scale' comes to {estimator._gamma:.2g}, since column {name!r} reaches {value:.6g}, and at that gamma "
        "the smaller columns count for next to nothing. Standardise the columns, as StandardScaler does, and replace "
        "any code for a missing value."
    )


def _farthest_cell(X: Matrix, rows: Ints) -> tuple[int, float]:
    """Return the column and the value of the largest cell."""
    column, value = 0, 0.0
    for chunk in chunks_of(X, len(rows)):
        some = as_matrix(X[rows[chunk]])
        values = entries(some)
        if len(values) and abs(values[place := int(np.abs(values).argmax())]) > abs(value):
            column, value = some.indices[place] if sp.issparse(some) else place % some.shape[1], values[place]
    return int(column), float(value)


def _has_learned_little(estimator: Any, X: Any, rows: Ints, y: Array) -> bool:
    if not is_classifier(estimator):
        places = spread_sample(np.arange(len(rows)), _SAMPLE_ROWS)
        return _spread_of(_scores(estimator, X, rows[places])[:, 0]) < _LEAST_SPREAD * _spread_of(y[places])
    classes = np.unique(y)
    most = max(_SAMPLE_ROWS // len(classes), _LEAST_OF_A_CLASS)
    places = np.concatenate([spread_sample(np.flatnonzero(y == label), most) for label in classes])
    is_right = winners(_scores(estimator, X, rows[places]), estimator._tie_ranks) == y[places]
    return bool(np.mean([is_right[y[places] == label].mean() for label in classes]) < _LEAST_RECALL)


def _scores(estimator: Any, X: Any, rows: Ints) -> Floats:
    if not hasattr(estimator, "kernel"):
        return np.asarray(X[rows] @ estimator.coef_)[:, None]  # a linear regression, whose intercept moves no spread
    model = estimator._model
    some = take(X, rows) if is_function(model.space) else as_matrix(X[rows])
    return np.asarray(model.evaluate(some, lambda scores, _: scores, Team(1), "cpu", DEFAULT_MEMORY))
