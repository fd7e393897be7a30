"""Pictures of the rows themselves: their hulls, and the slab between them."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hullgap.arrays import Floats, Ints, Matrix, dense, slices
from hullgap.docstrings import documented
from hullgap.estimators.hull_classifier import HullClassifier
from hullgap.estimators.records import fit_of
from hullgap.geometry import Hull, Hyperplane
from hullgap.kernels import Linear
from hullgap.plot.boundaries import boundary, kernel_words
from hullgap.plot.shapes import draw_line, draw_slab, outline
from hullgap.plot.style import INK, LabelledPoints, axes, classes_of, colour, legend, mark_support, scatter
from hullgap.results import Verdict
from hullgap.separability.distance import distance

_TOL = 1e-3
_MAX_ASPECT_RATIO = 8  # of the rows' extents, up to which both axes have one scale
_POWER_STEPS = 30
_SAMPLE = 400  # rows from which a feature space's widest direction is found
_ROWS_AT_ONCE = 4096
_OPENINGS = {
    Verdict.SEPARABLE: "",
    Verdict.TOUCHING: "The classes touch",
    Verdict.OVERLAPPING: "The classes overlap",
    Verdict.UNDECIDED: "No gap is known",
}


@dataclass(frozen=True)
class Scene:
    """What is drawn between two classes: the ``tangent`` of hulls that touch, or else the slab of a ``model``."""

    classes: LabelledPoints
    norm: Any
    verdict: Verdict
    model: HullClassifier | None = None
    tangent: Hyperplane | None = None  # positive on the second class

    @classmethod
    def of(cls, classes: LabelledPoints, norm: Any, nu: float | None = None, kernel: Any = "linear") -> "Scene":
        model = slab_model(classes, norm, nu, kernel)
        if not model.nu_[0]:
            return cls(classes, norm, Verdict.SEPARABLE, model)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # only the status is of interest
            sides = (classes.X[classes.codes == index] for index in (1, 0))
            gap = distance(*sides, norm=norm, kernel=fit_of(model).kernel_model.space, tol=_TOL)
        if gap.value:
            return cls(classes, norm, Verdict.SEPARABLE, model)
        if gap.planes and nu is None:
            return cls(classes, norm, Verdict.TOUCHING, tangent=gap.planes[0])
        return cls(classes, norm, Verdict.TOUCHING if gap.planes else Verdict.OVERLAPPING, model)

    @property
    def support(self) -> Ints:
        return (
            np.zeros(0, np.int64) if self.model is None or not self.margin else fit_of(self.model).kernel_model.support
        )

    @property
    def margin(self) -> float:
        return 0.0 if self.model is None else float(self.model.margin_[0])

    @property
    def title(self) -> str:
        if self.model is None:
            rest = "no row is on the wrong side of the plane"
        elif not self.margin:
            rest = "their reduced hulls meet at every nu"
        else:
            hulls = f"reduced hulls (nu = {self.model.nu_[0]:.3g})" if self.model.nu_[0] else "hulls"
            rest = f"{hulls} {2 * self.margin:.3g} apart"
        opening = _OPENINGS[self.verdict]
        return f"{opening}\n{rest}" if opening else rest[0].upper() + rest[1:]


def slab_model(classes: LabelledPoints, norm: Any, nu: float | None = None, kernel: Any = "linear") -> HullClassifier:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The reduced hulls of classes")  # the picture's title says so
        return HullClassifier(norm=norm, nu=nu, kernel=kernel, tol=_TOL).fit(classes.X, classes.codes)


@documented
def hulls(X: Any, y: Any, *, norm: Any = 2, nu: float | None = None, ax: Axes | None = None) -> Axes:
    """Two classes in two columns: their hulls, nearest points and slab, and the norm's ball that touches both.

    Classes that touch are shown with their common tangent. Ones that overlap are shown with reduced hulls, by default
    a little past the critical nu.

    Parameters
    ----------
    X : array or DataFrame
        The rows, with two columns.
    y, norm
    nu : float or None
        How far to reduce the hulls. By default not at all, if they are apart.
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
    >>> ax = hullgap.plot.hulls(X[y < 2, 2:], y[y < 2], norm=1)
    """
    return draw_hulls(Scene.of(classes_of(X, y, two=True, flat=True), norm, nu), ax=axes(ax))


def draw_hulls(scene: Scene, *, ax: Axes) -> Axes:
    classes, model = scene.classes, scene.model
    ax = axes(ax)
    points = dense(classes.X)
    mu = 2 / (model.nu_[0] * len(points)) if model is not None and model.nu_[0] else None
    scatter(ax, points, classes, scene.support)
    mark_support(ax, points, scene.support)
    for index in range(2):
        rows = points[classes.codes == index]
        ax.fill(*outline(Hull(rows)).T, color=colour(index), alpha=0.1 if mu else 0.2, linewidth=0)
        if mu:
            ax.fill(*outline(Hull(rows, mu=max(mu, 1 / len(rows)))).T, color=colour(index), alpha=0.35, linewidth=0)
    if mu:
        ax.fill([], [], color=INK, alpha=0.3, linewidth=0, label="reduced hulls")
    if scene.tangent is not None:
        draw_line(ax, scene.tangent, "plane")
    elif model is not None and scene.margin:
        draw_slab(ax, model.nearest_points_[0], dense(model.coef_)[0], 2 * scene.margin, scene.norm)
    extents = np.ptp(points, axis=0)
    ax.set_aspect("equal" if extents.max() < _MAX_ASPECT_RATIO * extents.min() else "auto")
    ax.set(xlabel=classes.columns[0], ylabel=classes.columns[1], title=scene.title)
    legend(ax)
    return ax


@documented
def direction(
    X: Any,
    y: Any,
    *,
    norm: Any = 2,
    nu: float | None = None,
    kernel: Any = "linear",
    highlight: Any = (),
    ax: Axes | None = None,
) -> Axes:
    """Two classes in any number of columns, seen with the separating direction across, so the gap is true to scale.

    Under a ``kernel`` this is a view of the feature space. If there are two columns and no ``ax`` is given, the input
    space is drawn beside it. The rows at the positions ``highlight`` are boxed.

    Parameters
    ----------
    X, y, norm
    nu : float or None
        How far to reduce the hulls. By default not at all, if they are apart.
    kernel : str, Kernel or callable
        One of `hullgap.kernels`; "linear", "poly" or "rbf", with scikit-learn's default parameters; or a definite
        function of two matrices of rows.
    highlight : list of int
        The positions of rows to mark.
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
    >>> hullgap.plot.direction(X[y < 2], y[y < 2]).get_title()
    'Hulls 1.64 apart'
    """
    scene = Scene.of(classes_of(X, y, two=True), norm, nu, kernel)
    if ax is None and has_two_views(scene):
        import matplotlib.pyplot as plt

        return draw_both_spaces(scene, highlight, ax=plt.subplots(1, 2, figsize=(12, 4.4), layout="constrained")[1])
    return draw_direction(scene, highlight, ax=axes(ax))


def has_two_views(scene: Scene) -> bool:
    return (
        scene.classes.X.shape[1] == 2 and scene.model is not None and fit_of(scene.model).kernel_model.space != Linear()
    )


def draw_both_spaces(scene: Scene, highlight: Any = (), *, ax: Any) -> Axes:
    """Draw the input space and the feature space on the two axes in ``ax``."""
    classes = scene.classes
    boundary(scene.model, dense(classes.X), classes.codes, ax=ax[0])
    ax[0].set(xlabel=classes.columns[0], ylabel=classes.columns[1], title="Input space")
    ax[0].get_legend().remove()
    return draw_direction(scene, highlight, ax=ax[1])


def draw_direction(scene: Scene, highlight: Any = (), *, ax: Axes) -> Axes:
    ax = axes(ax)
    boxed = np.asarray(highlight, np.int64)
    points = np.column_stack(_across_and_up(scene))
    if scene.margin:
        edge = {"edgecolor": INK, "linestyle": "--", "linewidth": 0.8}
        ax.axvspan(-scene.margin, scene.margin, facecolor="#00000014", label="slab", **edge)  # type: ignore[arg-type]
    has_plane = bool(scene.margin) or scene.tangent is not None
    if has_plane:
        ax.axvline(0, color=INK, linewidth=0.8, label="plane")
    scatter(ax, points, scene.classes, np.r_[boxed, scene.support])
    mark_support(ax, points, scene.support)
    if len(boxed):
        across, up = points[boxed].T
        ax.scatter(across, up, s=110, marker="s", facecolors="none", edgecolors=INK, zorder=4, label="suspects")
    space = Linear() if scene.model is None else fit_of(scene.model).kernel_model.space
    is_a_line = scene.classes.X.shape[1] == 1 and space == Linear()
    ax.set_xlabel("distance from the plane" if has_plane else "widest direction")
    ax.set_ylabel("row order" if is_a_line else "widest other direction")
    if space == Linear():
        ax.set_title(scene.title)
    else:
        ax.set_title(f"{scene.title}, in the feature space\n{kernel_words(space)}", fontsize="medium")
    legend(ax)
    return ax


def _across_and_up(scene: Scene) -> tuple[Floats, Floats]:
    """Return each row's distance from the plane, and its place in the widest direction within that."""
    X, model = scene.classes.X, scene.model
    if scene.tangent is not None:
        w = scene.tangent.normal
        across = scene.tangent.signed_distance(X, norm=scene.norm)
    else:
        assert model is not None
        across = model.decision_function(X) * scene.margin
        if fit_of(model).kernel_model.space != Linear():
            across = across if scene.margin else _widest_image_direction(X, fit_of(model).kernel_model.space, across)
            return across, _widest_image_direction(X, fit_of(model).kernel_model.space, across)
        w = dense(model.coef_)[0]
        if not scene.margin:
            w = _widest_direction(X, np.zeros(len(w)))
            across = X @ w
    up = X @ _widest_direction(X, w) if len(w) > 1 else np.linspace(0, 1, len(across))
    return across, up - up.mean()


def _widest_direction(X: Matrix, normal: Floats) -> Floats:
    """Return the first principal direction at right angles to ``normal``, by power iteration."""
    unit = normal / (np.linalg.norm(normal) or 1.0)
    vector = np.random.default_rng(0).normal(size=len(normal))
    for _ in range(_POWER_STEPS):
        scores = X @ (vector - unit * (unit @ vector))
        vector = X.T @ (scores - scores.mean())
        vector /= np.linalg.norm(vector) or 1.0
    vector -= unit * (unit @ vector)
    return np.asarray(vector / (np.linalg.norm(vector) or 1.0))


def _widest_image_direction(X: Matrix, kernel: Any, across: Floats) -> Floats:
    """Return the images' places along their first principal direction, once their places ``across`` are taken out."""
    sample = np.unique(np.linspace(0, len(across) - 1, _SAMPLE).astype(np.int64))

    def products(rows: Ints | slice) -> Floats:
        values = kernel(X[rows], X[sample]) - np.outer(across[rows], across[sample])
        return np.asarray(values - values.mean(axis=1, keepdims=True))

    square = products(sample)
    eigenvalues, eigenvectors = np.linalg.eigh(square - square.mean(axis=0))
    if eigenvalues[-1] <= 0:
        return np.zeros(len(across))
    up = np.concatenate([products(part) @ eigenvectors[:, -1] for part in slices(len(across), _ROWS_AT_ONCE)])
    return np.asarray((up - up.mean()) / np.sqrt(eigenvalues[-1]))
