"""Pictures of a regression: its tube, and its predictions against the actual targets."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import is_regressor

from hullgap.arrays import Floats, as_points, as_targets, dense
from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.estimators.records import fit_of, model_of
from hullgap.plot.names import label
from hullgap.plot.style import INK, axes, colour, column_labels, legend, like_rows_of, scatter

_STEPS = 400
_ON_EDGE = 0.01  # of the tube's half width or the typical residual, by which a fit may miss


@documented
def tube(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """A fitted regression on one column: its curve, the tube in which errors cost nothing, and the rows outside.

    Parameters
    ----------
    model : estimator
        A fitted regression. It may be inside a pipeline or a search.
    X : array or DataFrame
        The rows, with one column.
    y : array
        Their targets.
    ax

    Returns
    -------
    Axes
        The picture's.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> length, width = X[:, [2]], X[:, 3]
    >>> ax = hullgap.plot.tube(hullgap.SVR().fit(length, width), length, width)
    """
    points, targets = dense(as_points(X, "X")), as_targets(y).ravel()
    if points.shape[1] != 1:
        raise InputError(
            f"This picture needs one column, but there are {points.shape[1]}. "
            "Select one (--columns), or draw the predictions."
        )
    half_width = _half_width_of(model)
    residuals = _paired(targets, model.predict(X)) @ [1.0, -1.0]
    grid = np.linspace(points.min(), points.max(), _STEPS)
    curve = model.predict(like_rows_of(X, grid[:, None]))

    ax = axes(ax)
    ax.plot(grid, curve, color=INK, linewidth=1.2, zorder=4, label="prediction")
    if (quantile := getattr(_regressor_in(model), "quantile", None)) is not None:
        title, names, labels = f"The {quantile:g} quantile", ["below", "above"], residuals > 0
    else:
        edges = curve - half_width, curve + half_width
        ax.fill_between(grid, *edges, color=INK, alpha=0.15, linewidth=0, label=f"tube, \u00b1{half_width:.3g}")
        sizes = np.abs(residuals)
        title, names = "Regression and its tube", ["in the tube", "outside"]
        labels = sizes > half_width + _ON_EDGE * max(half_width, float(np.median(sizes)))
    rows = np.column_stack([points, targets])
    scatter(ax, rows, names, labels.astype(np.int64))
    ax.set(xlabel=column_labels(X)[0], ylabel=_name_of(y), title=title)
    legend(ax)
    return ax


@documented
def predictions(y: Any, predicted: Any, *, ax: Axes | None = None) -> Axes:
    """A regression's predictions against the actual targets ``y``. Exact ones would lie on the diagonal.

    Parameters
    ----------
    y : array
        The actual targets.
    predicted : array
        A prediction for each.
    ax

    Returns
    -------
    Axes
        The picture's.

    Examples
    --------
    >>> import hullgap
    >>> hullgap.plot.predictions([1, 2], [2, 1]).get_title()
    'Predicted against actual; RMSE 1'
    """
    rows = _paired(as_targets(y).ravel(), as_targets(predicted).ravel())
    ax = axes(ax)
    ends = [rows.min(), rows.max()]
    ax.plot(ends, ends, color=colour(1), linewidth=1, zorder=4, label="exact")
    scatter(ax, rows, ["rows"], np.zeros(len(rows), np.int64))
    error = np.sqrt(np.mean(np.diff(rows) ** 2))
    name = _name_of(y)
    ax.set(aspect="equal", xlabel=f"actual {name}", ylabel=f"predicted {name}")
    ax.set_title(f"Predicted against actual; RMSE {error:.3g}")
    legend(ax)
    return ax


def _paired(targets: Floats, predicted: Floats) -> Floats:
    if not len(targets) == len(predicted) > 0:
        raise InputError(f"There are {len(targets):,} targets and {len(predicted):,} predictions. Give one for each.")
    return np.column_stack([targets, predicted])


def _regressor_in(model: Any) -> Any:
    """Return the model, or the one inside a search, a pipeline or a stored preparation."""
    model = getattr(model, "estimator_", model)
    model = getattr(model, "best_estimator_", model)
    return model[-1] if hasattr(model, "steps") else model


def _half_width_of(model: Any) -> float:
    """Return epsilon, or for a `NuSVR` the one that it found."""
    model = _regressor_in(model)
    if not (is_regressor(model) and (hasattr(model, "epsilon") or model_of(model) is not None)):
        raise InputError(f"A tube belongs to a support vector regression, not to {type(model).__name__}.")
    return float(model.epsilon if model_of(model) is None else fit_of(model).half_width)


def _name_of(y: Any) -> str:
    return label(getattr(y, "name", None) or "target")
