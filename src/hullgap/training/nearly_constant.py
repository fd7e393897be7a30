"""Warning of a model that is nearly constant because a parameter does not suit the units of the data.

scikit-learn's defaults assume standardised columns and targets. We keep those defaults, and say what to change.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix, as_matrix, chunks_of, dense, entries
from hullgap.matrices.typical import median_row, spread_sample, typical_size
from hullgap.models.fit import Fit
from hullgap.models.pairs import winners
from hullgap.models.spaces import gamma_of, is_function, take
from hullgap.native.threads import Team
from hullgap.solvers.settings import DEFAULT_MEMORY
from hullgap.training.rows import MergedRows
from hullgap.training.spaces import KernelOptions
from hullgap.training.targets import middle_of

_SAMPLE_ROWS = 256
_SAMPLE_ENTRIES = 2**16  # so wide rows have a smaller sample
_MIN_SAMPLE_ROWS = 7
_MIN_ROWS_PER_CLASS = 16  # rows in the sample

_MIN_RECALL = 0.75  # over the classes, on the training rows
_MIN_SPREAD_RATIO = 0.3  # of a regression's predictions, over that of its targets

_LARGE_UNIT = 10  # a typical distance of the targets from their median that shows them not to be standardised
_MAX_DOMINANT_COLUMNS = 3  # columns
_MIN_SCALED_DISTANCE = 0.01  # gamma times a typical (squared) distance from the centre; standardised columns give 1


def nearly_constant_advice(
    fit: Fit, rows: MergedRows, kernel: KernelOptions | None, regression_C: float | None = None
) -> str | None:
    """Return a warning if a finished fit has learned little from its rows, and their units explain that."""
    if fit.fit_status:
        return None
    cause = None if kernel is None else _cause_in_gamma(fit, kernel, rows.X, rows.merged.rows)
    if cause is None and regression_C is not None:
        cause = _cause_in_C(regression_C, rows.mean_weight, rows.y)
    if cause is None or not _has_learned_little(fit, rows.X, rows.merged.rows, rows.y):
        return None
    return f"The model has learned little, and may be nearly constant. {cause}"


def _cause_in_C(C: float, mean_weight: float, targets: Floats) -> str | None:
    """Return an explanation if C is far too small for the scale of these targets."""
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


def _cause_in_gamma(fit: Fit, options: KernelOptions, X: Matrix, rows: Ints) -> str | None:
    """Return an explanation if a few large columns or cells make ``gamma="scale"`` too small for all the others."""
    if not (options.gamma == "scale" and options.kernel in ("rbf", "poly", "sigmoid", "laplacian")):
        return None
    gamma = gamma_of(fit.kernel_model.space)
    count = max(min(_SAMPLE_ENTRIES * X.shape[0] // max(X.size, 1), _SAMPLE_ROWS), _MIN_SAMPLE_ROWS)
    sample = as_matrix(X[spread_sample(rows, count)])
    if sp.issparse(sample):
        sample = dense(sample[:, np.union1d(sample.indices, [0])])
    deviations = np.abs(sample - median_row(sample))
    with np.errstate(over="ignore"):
        squares = deviations * deviations
    others = sample.shape[1] - min(_MAX_DOMINANT_COLUMNS, sample.shape[1] // 2)
    terms = deviations if options.kernel == "laplacian" else squares
    terms[:, squares.sum(axis=0).argpartition(others - 1)[others:]] = 0.0
    distances = terms.sum(axis=1)
    if not 0 < gamma * typical_size(distances) < _MIN_SCALED_DISTANCE:
        return None
    column, value = _farthest_cell(X, rows)
    name = column if fit.feature_names_in is None else fit.feature_names_in[column]
    return (
        f"gamma='scale' comes to {gamma:.2g}, since column {name!r} reaches {value:.6g}, and at that gamma "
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


def _has_learned_little(fit: Fit, X: Any, rows: Ints, y: Array) -> bool:
    if fit.classes is None:
        places = spread_sample(np.arange(len(rows)), _SAMPLE_ROWS)
        return _spread_of(_scores(fit, X, rows[places])[:, 0]) < _MIN_SPREAD_RATIO * _spread_of(y[places])
    classes = np.unique(y)
    most = max(_SAMPLE_ROWS // len(classes), _MIN_ROWS_PER_CLASS)
    places = np.concatenate([spread_sample(np.flatnonzero(y == label), most) for label in classes])
    is_right = winners(_scores(fit, X, rows[places]), fit.tie_ranks) == y[places]
    return bool(np.mean([is_right[y[places] == label].mean() for label in classes]) < _MIN_RECALL)


def _scores(fit: Fit, X: Any, rows: Ints) -> Floats:
    model = fit.model
    if model is None:
        # A linear regression. Its intercept does not change the spread.
        return np.asarray(X[rows] @ fit.coef)[:, None]
    some = take(X, rows) if is_function(model.space) else as_matrix(X[rows])
    return np.asarray(model.evaluate(some, lambda scores, _: scores, Team(1), "cpu", DEFAULT_MEMORY))
