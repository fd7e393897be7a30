"""`explain_rows`: from a model and the user's rows to their `Contributions`."""

import copy
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, as_points, chunks_of, on_host
from hullgap.errors import InputError, warn_caller
from hullgap.estimators.base import Estimator
from hullgap.estimators.records import fit_of
from hullgap.estimators.validation import checked_rows
from hullgap.estimators.wrappers import Unwrapped, unwrapped
from hullgap.explaining.origins import is_polars, joined, origins_of
from hullgap.explaining.result import Contributions, Seen
from hullgap.explaining.scores import Scorer
from hullgap.kernels.naming import kind_of
from hullgap.models.fit import Fit
from hullgap.models.widths import with_columns

BACKGROUND_ROWS = 100  # that are drawn, by default
MIN_BACKGROUND_ROWS = 10  # of the explained ones; a smaller mean says more of those rows than of the model

_SUM_TOLERANCE = 1e-6  # of the sizes that are summed
_AFTER_THE_STEPS = (
    "there are no exact contributions of those. Explain what the last step sees, by explain_rows(model[-1], "
    "model[:-1].transform(X)); or let shap.KernelExplainer estimate them."
)


def explain_rows(model: Any, X: Any, background: Any = None) -> Contributions:
    """Split each row's score among the columns, into exact Shapley values.

    They are the values that shap's ``KernelExplainer`` estimates against the same background. The score is that of
    ``decision_function``, or a regression's prediction. With more than two classes, it is that of the predicted class
    against the runner-up.

    Parameters
    ----------
    model : estimator
        Fitted, with a linear or polynomial kernel or one that is a product over the columns, such as "rbf". It may be
        a search, a saved model, or the end of a pipeline whose other steps keep the columns apart.
    X : rows
        As the model's ``predict`` takes them. A column that is one-hot encoded stays one column.
    background : rows or None
        Those whose cells stand in for unknown ones. All are used. By default, up to 100 rows of ``X``.

    Returns
    -------
    Contributions
        With ``values`` for each row and column, ``base_values``, ``scores``, ``classes``, ``feature_names``, ``data``,
        ``importances`` and ``training_rows(row, top)``.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> result = hullgap.explain_rows(hullgap.SVC().fit(X, y), X)
    >>> result.feature_names[result.importances.argmax()]
    'petal length (cm)'
    """
    inside = unwrapped(model)
    Scorer.require_exact_form(inside.estimator)
    X, background = on_host(X), on_host(background)
    if inside.prepared is not None:
        seen = inside.prepared.seen(X)
        others = None if background is None else inside.prepared.transform(background)
    elif inside.steps:
        seen, others = _through_steps(inside, _as_rows(X, "X"), background)
    else:
        rows = _rows_for(inside.estimator, X)
        seen = Seen(rows, np.arange(rows.shape[1]), _names_of(inside.estimator, X, rows.shape[1]), rows, _ids_of(X))
        others = None if background is None else _rows_for(inside.estimator, background)
    if others is None:
        others = seen.X[background_among(seen.X.shape[0], "X", "Pass background=, such as 100 of the training rows.")]
    return contributions_of(inside, seen, others, np.arange(seen.X.shape[0]))


def background_among(count: int, name: str, cure: str) -> Ints:
    """Return the places of the default background among so many rows."""
    if count < MIN_BACKGROUND_ROWS:
        raise InputError(
            f"Contributions compare a row with others, and {name} has only {count}: too few for a background, which "
            f"needs {MIN_BACKGROUND_ROWS}. {cure}"
        )
    return drawn(count, BACKGROUND_ROWS)


def drawn_by_weight(weights: Floats) -> Ints:
    """Return the places of a background in which each row occurs about as often as its share of the weights says."""
    order = np.random.default_rng(0).permutation(len(weights))
    levels = (np.arange(BACKGROUND_ROWS) + 1 / 2) / BACKGROUND_ROWS * weights.sum()
    return np.sort(order[np.searchsorted(weights[order].cumsum(), levels)])


def drawn(count: int, most: int) -> Ints:
    """Return at most so many of ``count`` places, in order, drawn at random with a fixed seed."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def contributions_of(inside: Unwrapped, seen: Seen, background: Matrix, places: Ints) -> Contributions:
    """Return the contributions of the rows at those places, which ascend."""
    estimator, (centre, unit) = copy.copy(inside.estimator), inside.target  # a copy, which a later fit cannot reach
    kind = kind_of(getattr(inside.estimator, "kernel", None))
    kind._check_cells(seen.X)
    kind._check_cells(background, "The background, row {}, column {}".format)
    if background.shape[1] > seen.X.shape[1]:  # only LIBSVM's files can differ so
        seen = seen.widened(background.shape[1])
    if background.shape[1] < seen.X.shape[1]:
        background = with_columns(background, seen.X.shape[1])
    scorer = Scorer(estimator, seen.X.shape[1])
    X = seen.X if len(places) == seen.X.shape[0] else seen.X[places]
    scores, sides = scorer.contests(X)
    bases = scorer.base_values(background, sides)
    values = scorer.values(X, background, sides, seen.players, len(seen.names))
    _check_sums(values, bases, scores)
    values *= unit
    classes = fit_of(estimator).classes
    return Contributions(
        values,
        centre + unit * bases,
        centre + unit * scores,
        None if classes is None else np.asarray(classes)[sides],
        background.shape[0],
        estimator,
        seen,
        places,
        sides,
        float(unit),
        getattr(inside.prepared, "support_lines", None),
    )


def _check_sums(values: Matrix, bases: Matrix, scores: Matrix) -> None:
    """The scores come by another way than the values, so their agreement shows that rounding has not spoilt them."""
    misses = np.abs(bases + values.sum(axis=1) - scores)
    if not np.isfinite(misses).all():
        raise InputError(
            "The contributions of some rows overflow. They lie far outside the range of the training rows."
        )
    sizes = np.concatenate([np.abs(values[part]).sum(axis=1) for part in chunks_of(values, len(values))])
    if (misses > _SUM_TOLERANCE * (sizes + np.abs(bases) + np.abs(scores))).any():
        warn_caller(
            f"Rounding leaves the contributions up to {misses.max():.2g} away from their scores, since the model's "
            "terms nearly cancel. Standardise the columns, or lower C."
        )


def _rows_for(estimator: Any, X: Any) -> Matrix:
    fit = fit_of(estimator)
    if not fit.takes_any_width:
        return checked_rows(estimator, X)
    rows, width = as_points(X, "X"), fit.kernel_model.vectors.shape[1]
    return rows if rows.shape[1] >= width else with_columns(rows, width)


def _through_steps(inside: Unwrapped, X: Any, background: Any) -> tuple[Seen, Matrix | None]:
    """Return the rows, and any background, as a pipeline's last step sees them."""

    def transform(rows: Any) -> Matrix:
        return _rows_for(inside.estimator, _after(inside.steps, rows))

    rows = transform(X)
    given, outputs, others = X, rows, None
    if background is not None:
        background = _like(X, _as_rows(background, "background"))
        others, given = transform(background), joined(X, background)
        with warnings.catch_warnings(action="ignore"):
            outputs = transform(given)  # afresh, since joining may have changed a type
    if (origins := origins_of(transform, given, outputs)) is None:
        step = type(_first_mixing(inside.steps, given)).__name__
        raise InputError(f"The pipeline's step {step} mixes the columns, so {_AFTER_THE_STEPS}")
    return Seen(rows, origins, _names_of(inside.steps[0], X, X.shape[1]), X, _ids_of(X)), others


def _after(steps: Sequence[Any], rows: Any) -> Any:
    for step in steps:
        rows = step.transform(rows)
    return rows


def _first_mixing(steps: Sequence[Any], X: Any) -> Any:
    """Return the first step after which the columns are mixed. One that gives text or gaps cannot be told."""
    for count, step in enumerate(steps[:-1], start=1):

        def transform(rows: Any, count: int = count) -> Matrix:
            return as_points(_after(steps[:count], rows), "X")

        with suppress(InputError):
            if origins_of(transform, X, transform(X)) is None:
                return step
    return steps[-1]


def _as_rows(X: Any, name: str) -> Any:
    """Return a pipeline's input as a frame of pandas or polars, a sparse matrix or an array."""
    if sp.issparse(X):
        rows = sp.csr_array(X)
    else:
        rows = X if hasattr(X, "iloc") or is_polars(X) else np.asarray(X)
        if isinstance(X, list) and rows.dtype.kind == "U":  # or its numbers would become text
            rows = np.asarray(X, object)
    if len(rows.shape) == 1 and all(isinstance(cell, str) for cell in rows):
        raise InputError(f"{name} is texts, which have no columns, so {_AFTER_THE_STEPS}")
    if len(rows.shape) != 2:
        raise InputError(f"{name} must be a table of rows, but has the shape {rows.shape}. One row of X is X[:1].")
    return rows


def _like(X: Any, background: Any) -> Any:
    """Return the background with the columns of ``X``, in their order."""
    is_frame = hasattr(X, "columns")
    if hasattr(background, "columns") != is_frame or is_polars(X) != is_polars(background):
        raise InputError("X and the background must both be frames of one library, or neither be a frame.")
    if is_frame and list(X.columns) != list(background.columns):
        if missing := [name for name in X.columns if name not in background.columns]:
            raise InputError(f"The background lacks the column {missing[0]!r}, which X has. Give both the same.")
        return background[X.columns]
    if background.shape[1] != X.shape[1]:
        raise InputError(f"X has {X.shape[1]} columns, and the background {background.shape[1]}. Give both the same.")
    return background


def _names_of(first_step: Any, X: Any, width: int) -> list[str]:
    fit = fit_of(first_step) if isinstance(first_step, Estimator) else Fit()
    names = getattr(X, "columns", getattr(first_step, "feature_names_in_", None))
    if names is not None and not fit.takes_any_width:
        return list(map(str, names))
    return [f"x{(fit.index_base or 0) + place}" for place in range(width)]


def _ids_of(X: Any) -> Any:
    return X.index.to_numpy() if hasattr(X, "iloc") else None
