"""Where a model of two columns predicts each class, or outliers."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from scipy.spatial import KDTree

from hullgap.arrays import Array, Floats, Ints, Mask, as_points, dense
from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.estimators.records import fit_of, model_of
from hullgap.kernels import Exponential, Kernel
from hullgap.kernels.dot_product import LARGEST_EXPONENT
from hullgap.kernels.naming import kind_of
from hullgap.plot.names import label
from hullgap.plot.points import LabelledPoints, classes_of, require_two_columns
from hullgap.plot.style import INK, axes, colour, column_labels, footnote, legend, like_rows_of, mark_support, scatter

_STEPS = 300  # along each side
_SAME = 1e-9  # of the rows' extent: the rounding of a scaling and its inverse
_ROOM = 0.06  # around the rows, as a share of their extent


@documented
def boundary(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Where a fitted classifier of two columns predicts each class; for two classes, with its margins.

    The model may be inside a pipeline or a search, or be a saved one. Rows that are its support vectors are ringed.
    A one-class model needs no ``y``. Its picture shows the region of usual rows, and the outliers.

    Parameters
    ----------
    model : estimator
        A fitted classifier or one-class model.
    X : array or DataFrame
        The rows, with two columns.
    y : array or None
        Each row's class.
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
    >>> ax = hullgap.plot.boundary(hullgap.SVC().fit(X[:, 2:], y), X[:, 2:], y)
    """
    if hasattr(model, "offset_"):
        return _outlier_boundary(model, X, ax)
    if not hasattr(model, "classes_"):
        raise InputError("The model is not fitted, or it is a regression. Call its fit method first, or draw its tube.")
    if y is None:
        raise InputError("Pass y as well: the picture of a classifier shows each row's class.")
    classes, ax = classes_of(X, y, flat=True), axes(ax)
    if list(classes.columns or ()) != list(getattr(X, "columns", ())):
        raise InputError("The picture of a boundary needs two columns of numbers. For others, draw the direction.")
    grid, known = _Grid(model, X, dense(classes.X)), model.classes_.tolist()
    colours = {key: colour(index) for index, name in enumerate(classes.names) for key in (str(name), name)}
    shades = [colours.get(name) or colours.get(str(name), "grey") for name in known]
    grid.shade(ax, grid.values(lambda rows: np.searchsorted(model.classes_, model.predict(rows))), shades)
    if len(known) == 2:
        grid.outline(ax, grid.values(model.decision_function), {-1: "--", 0: "-", 1: "--"})
    return _with_rows(ax, classes, "Predicted classes", model, X)


def _outlier_boundary(model: Any, X: Any, ax: Axes | None) -> Axes:
    points = dense(as_points(X, "X"))
    require_two_columns(points)
    ax, grid = axes(ax), _Grid(model, X, points)
    scores = grid.values(model.decision_function)
    grid.shade(ax, np.where(scores >= 0, 0.0, np.nan), [colour(0)])
    grid.outline(ax, scores, {0: "-"})
    codes, every = (model.predict(X) < 0).astype(np.int64), np.arange(len(points))
    title = f"{codes.sum():,} of {len(codes):,} rows are outliers"
    return _with_rows(
        ax, LabelledPoints(points, ["usual", "outlier"], codes, np.ones(len(codes)), every), title, model, X
    )


def _with_rows(ax: Axes, classes: LabelledPoints, title: str, model: Any, X: Any) -> Axes:
    points = dense(classes.X)
    estimator, rows = _final_step(model, like_rows_of(X, points))
    support = _support_among(estimator, rows)
    scatter(ax, points, classes.names, classes.codes, support)
    mark_support(ax, points, support, "landmarks" if hasattr(estimator, "n_landmarks") else "support vectors")
    ax.set(xlabel=column_labels(X)[0], ylabel=column_labels(X)[1])
    footnote(ax, left_out=classes.left_out)
    ax.set_title(f"{title}\n{_model_words(estimator)}", fontsize="medium")
    legend(ax)
    return ax


def _final_step(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the estimator that is inside any search, pipeline or stored preparation, and the rows as it sees them."""
    if hasattr(model, "layout"):
        return _final_step(model.estimator_, model.transform(X))
    if hasattr(model, "best_estimator_"):
        return _final_step(model.best_estimator_, X)
    if hasattr(model, "steps"):
        return _final_step(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return model, X


def _support_among(estimator: Any, X: Any) -> Ints:
    """Return the positions of the rows that are support vectors. The rows need not be those of the fit."""
    vectors = getattr(model_of(estimator), "vectors", getattr(estimator, "support_vectors_", None))
    if vectors is None or not np.shape(vectors)[0]:
        return np.zeros(0, np.int64)
    rows = dense(as_points(X, "X"))
    apart = KDTree(dense(as_points(vectors, "The support vectors"))).query(rows)[0]
    return np.flatnonzero(apart <= _SAME * np.ptp(rows, axis=0).max())


def _model_words(estimator: Any) -> str:
    """Return the estimator's kernel, and what sets its margin. A model from LIBSVM does not record that."""
    space = getattr(model_of(estimator), "space", getattr(estimator, "kernel", None))
    words = [type(estimator).__name__, *([] if space is None else [kernel_words(space)])]
    is_from_libsvm = model_of(estimator) is not None and fit_of(estimator).takes_any_width
    has_margin = hasattr(estimator, "get_params") and not is_from_libsvm
    for name in ("C", "nu") if has_margin else ():
        if isinstance(value := estimator.get_params(deep=False).get(name), Real):
            words.append(f"{name} = {value:.3g}")
    return ", ".join(words)


def kernel_words(space: Any) -> str:
    """Return a kernel's name, with its parameters to three digits."""
    if not isinstance(space, Kernel):
        return label(space) if isinstance(space, str) else "a kernel function"
    parameters = [f"{name}={value:.3g}" for name, value in space.get_params().items() if isinstance(value, Real)]
    return f"{type(space).__name__}({', '.join(parameters)})"


def in_domain(kernel: Any, rows: Floats) -> Mask:
    longest = LARGEST_EXPONENT / kernel.gamma if isinstance(kernel, Exponential) else getattr(kernel, "_radius", np.inf)
    is_inside = (rows**2).sum(axis=1) < longest
    return np.asarray(is_inside & (kind_of(kernel)._takes_negative_cells | (rows >= 0).all(axis=1)))


@contextmanager
def _beyond_the_rows() -> Iterator[None]:
    """A picture's corners are far from any row, which is nothing to warn the user of."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* far outside the training rows")
        yield


class _Grid:
    """Points all over the picture, as far as they lie in the domain of the model's kernel."""

    def __init__(self, model: Any, X: Any, points: Floats) -> None:
        low, high = points.min(axis=0), points.max(axis=0)
        room = np.where(high > low, _ROOM * (high - low), 1.0)
        self._mesh = np.meshgrid(*np.linspace(low - room, high + room, _STEPS).T)
        rows = np.column_stack([side.ravel() for side in self._mesh])
        with _beyond_the_rows():
            estimator, seen = _final_step(model, like_rows_of(X, rows))
        self._is_inside = in_domain(getattr(estimator, "kernel", None), dense(as_points(seen, "X")))
        self._rows = like_rows_of(X, rows[self._is_inside])

    def values(self, function: Callable[[Any], Array]) -> Floats:
        """Return the function's value at each point, or NaN outside the domain."""
        values = np.full(len(self._is_inside), np.nan)
        with _beyond_the_rows():
            values[self._is_inside] = function(self._rows)
        return values.reshape(_STEPS, _STEPS)

    def shade(self, ax: Axes, regions: Floats, shades: list[str]) -> None:
        limits = -0.5, len(shades) - 0.5
        ax.pcolormesh(*self._mesh, regions, cmap=ListedColormap(shades), clim=limits, alpha=0.15, rasterized=True)

    def outline(self, ax: Axes, scores: Floats, styles: dict[int, Any]) -> None:
        """Draw a line of each style where the scores have its level."""
        ax.contour(*self._mesh, scores, list(styles), colors=INK, linestyles=list(styles.values()), linewidths=0.9)
