"""Where a model of two columns predicts each class, or outliers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from hullgap.arrays import Array, Floats, as_points, dense
from hullgap.errors import InputError
from hullgap.plot.style import (
    INK,
    Classes,
    axes,
    classes_of,
    colour,
    column_labels,
    legend,
    like_rows_of,
    require_two_columns,
    scatter,
)

_STEPS = 300  # along each side
_ROOM = 0.06  # around the rows, as a share of their extent


def boundary(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Where a fitted classifier of two columns predicts each class; for two classes, with its margins.

    A one-class model needs no ``y``. Its picture shows the region of usual rows, and the outliers.
    """
    if hasattr(model, "offset_"):
        return _outlier_boundary(model, X, ax)
    if not hasattr(model, "classes_"):
        raise InputError("The model is not fitted, or it is a regression. Call its fit method first, or draw its tube.")
    if y is None:
        raise InputError("Pass y as well: the picture of a classifier shows each row's class.")
    classes, ax = classes_of(X, y, flat=True), axes(ax)
    grid, known = _Grid(model, X, dense(classes.X)), model.classes_.tolist()
    shades = [colour(classes.names.index(name)) if name in classes.names else "grey" for name in known]
    grid.shade(ax, grid.values(lambda rows: np.searchsorted(model.classes_, model.predict(rows))), shades)
    if len(known) == 2:
        grid.outline(ax, grid.values(model.decision_function), {-1: "--", 0: "-", 1: "--"})
    return _with_rows(ax, classes, "Predicted classes")


def _outlier_boundary(model: Any, X: Any, ax: Axes | None) -> Axes:
    points = dense(as_points(X, "X"))
    require_two_columns(points)
    ax, grid = axes(ax), _Grid(model, X, points)
    scores = grid.values(model.decision_function)
    grid.shade(ax, np.where(scores >= 0, 0.0, np.nan), [colour(0)])
    grid.outline(ax, scores, {0: "-"})
    codes = (model.predict(X) < 0).astype(np.int64)
    title = f"{codes.sum():,} of {len(codes):,} rows are outliers"
    return _with_rows(ax, Classes(points, ["usual", "outlier"], codes, column_labels(X)), title)


def _with_rows(ax: Axes, classes: Classes, title: str) -> Axes:
    scatter(ax, dense(classes.X), classes)
    ax.set(xlabel=classes.columns[0], ylabel=classes.columns[1], title=title)
    legend(ax)
    return ax


class _Grid:
    """Points all over the picture, as far as they lie in the domain of the model's kernel."""

    def __init__(self, model: Any, X: Any, points: Floats) -> None:
        low, high = points.min(axis=0), points.max(axis=0)
        room = np.where(high > low, _ROOM * (high - low), 1.0)
        self._mesh = np.meshgrid(*np.linspace(low - room, high + room, _STEPS).T)
        rows = np.column_stack([side.ravel() for side in self._mesh])
        needs_ball = getattr(getattr(model, "kernel", None), "domain", "") == "open unit ball"
        self._is_inside = (rows**2).sum(axis=1) < (1 if needs_ball else np.inf)
        self._rows = like_rows_of(X, rows[self._is_inside])

    def values(self, function: Callable[[Any], Array]) -> Floats:
        """Return the function's value at each point, or NaN outside the domain."""
        values = np.full(len(self._is_inside), np.nan)
        values[self._is_inside] = function(self._rows)
        return values.reshape(_STEPS, _STEPS)

    def shade(self, ax: Axes, regions: Floats, shades: list[str]) -> None:
        limits = -0.5, len(shades) - 0.5
        ax.pcolormesh(*self._mesh, regions, cmap=ListedColormap(shades), clim=limits, alpha=0.15, rasterized=True)

    def outline(self, ax: Axes, scores: Floats, styles: dict[int, Any]) -> None:
        """Draw a line of each style where the scores have its level."""
        ax.contour(*self._mesh, scores, list(styles), colors=INK, linestyles=list(styles.values()), linewidths=0.9)
