"""Pictures of the rows themselves: their hulls, and the slab between them."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hullgap.arrays import Floats, Ints, dense
from hullgap.docstrings import documented
from hullgap.estimators.hull_classifier import HullClassifier
from hullgap.estimators.records import fit_of
from hullgap.geometry import Hull, Hyperplane
from hullgap.geometry.norms import Norm
from hullgap.kernels import Linear
from hullgap.plot.boundaries import boundary, kernel_words
from hullgap.plot.names import SHORT_LABEL, label, labels, spoken
from hullgap.plot.points import LabelledPoints, classes_of
from hullgap.plot.projections import (
    SPREAD_NOTE,
    Upwards,
    pile_captions,
    plane_words,
    spread_out,
    upwards,
    widest_direction,
    widest_image_direction,
)
from hullgap.plot.shapes import draw_line, draw_slab, outline
from hullgap.plot.style import INK, axes, colour, footnote, legend, mark_support, scatter, show_dates
from hullgap.results import Verdict
from hullgap.separability.distance import distance

_TOL = 1e-3
_MAX_ASPECT_RATIO = 8  # of the rows' extents, up to which both axes have one scale
_HEADROOM = 0.22  # for the captions of piles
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
        model = _slab_model(classes, norm, nu, kernel)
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
    def space(self) -> Any:
        return Linear() if self.model is None else fit_of(self.model).kernel_model.space

    @property
    def plane(self) -> Hyperplane | None:
        """That of the linear kernel, positive on the second class."""
        if self.model is None or not self.margin or self.space != Linear():
            return self.tangent
        return Hyperplane(dense(self.model.coef_)[0], -self.model.intercept_[0])

    @property
    def footnotes(self) -> list[str]:
        classes, notes = self.classes, []
        if (plane := self.plane) is not None:
            notes.append(f"The side of {spoken(classes.names)[1]}: {plane_words(classes, plane.normal, plane.offset)}.")
        return notes + ["Distances are measured on the scaled columns."] * (classes.is_scaled and bool(self.margin))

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


def _slab_model(classes: LabelledPoints, norm: Any, nu: float | None = None, kernel: Any = "linear") -> HullClassifier:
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
        The rows, with two columns. A frame is prepared as `check` prepares it.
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
    points, spread = classes.in_own_units(classes.X), classes.spread
    mu = 2 / (model.nu_[0] * len(points)) if model is not None and model.nu_[0] else None
    scatter(ax, points, classes.names, classes.codes, scene.support)
    mark_support(ax, points, scene.support)
    for index in range(2):
        rows = points[classes.codes == index]
        ax.fill(*outline(Hull(rows)).T, color=colour(index), alpha=0.1 if mu else 0.2, linewidth=1.5)
        if mu:
            ax.fill(*outline(Hull(rows, mu=max(mu, 1 / len(rows)))).T, color=colour(index), alpha=0.35, linewidth=0)
    if mu:
        ax.fill([], [], color=INK, alpha=0.3, linewidth=0, label="reduced hulls")
    if (plane := scene.plane) is not None:
        w = plane.normal / spread
        if model is None:
            draw_line(ax, Hyperplane(w, plane.offset + float(w @ classes.centre)), "plane")
        else:
            draw_slab(ax, classes.in_own_units(model.nearest_points_[0]), w, 2 * scene.margin, _own_norm(scene))
    extents = np.ptp(dense(classes.X), axis=0)
    ax.set_aspect(spread[0] / spread[1] if extents.max() < _MAX_ASPECT_RATIO * extents.min() else "auto")
    ax.set(xlabel=label(classes.name_of(0)), ylabel=label(classes.name_of(1)), title=scene.title)
    show_dates(ax, classes.dates)
    footnote(ax, *scene.footnotes, left_out=classes.left_out)
    legend(ax)
    return ax


def _own_norm(scene: Scene) -> Any:
    """Return the norm in which the columns' own units have the lengths of the scaled ones."""
    if not scene.classes.is_scaled:
        return scene.norm
    norm = Norm(scene.norm)
    return Norm(norm.p, np.array(norm.weights or 1.0) / scene.classes.spread)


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
    return scene.classes.X.shape[1] == 2 and bool(scene.space != Linear())


def draw_both_spaces(scene: Scene, highlight: Any = (), *, ax: Any) -> Axes:
    """Draw the input space and the feature space on the two axes in ``ax``."""
    classes = scene.classes
    boundary(classes.model_in_own_units(scene.model), classes.in_own_units(classes.X), classes.codes, ax=ax[0])
    ax[0].set(xlabel=label(classes.name_of(0)), ylabel=label(classes.name_of(1)), title="Input space")
    show_dates(ax[0], classes.dates)
    ax[0].get_legend().remove()
    return draw_direction(scene, highlight, ax=ax[1])


def draw_direction(scene: Scene, highlight: Any = (), *, ax: Axes) -> Axes:
    ax = axes(ax)
    classes, boxed = scene.classes, scene.classes.places_of(highlight)
    across, up = _across_and_up(scene)
    points, is_spread = spread_out(across, up.values, classes.codes)
    if scene.margin:
        edge = {"edgecolor": INK, "linestyle": "--", "linewidth": 0.8}
        ax.axvspan(-scene.margin, scene.margin, facecolor="#00000014", label="slab", **edge)  # type: ignore[arg-type]
    has_plane = bool(scene.margin) or scene.tangent is not None
    if has_plane:
        ax.axvline(0, color=INK, linewidth=0.8, label="plane")
    scatter(ax, points, classes.names, classes.codes, np.r_[boxed, scene.support])
    mark_support(ax, points, scene.support)
    if len(boxed):
        left, height = points[boxed].T
        ax.scatter(left, height, s=110, marker="s", facecolors="none", edgecolors=INK, zorder=4, label="suspects")
    if scene.plane is not None:
        _caption_piles(ax, classes, pile_captions(classes, across, scene.plane.normal))
    ax.set(xlabel="distance from the plane" if has_plane else "widest direction", ylabel=label(up.name))
    if scene.space == Linear():
        ax.set_title(scene.title)
    else:
        ax.set_title(f"{scene.title}, in the feature space\n{kernel_words(scene.space)}", fontsize="medium")
    show_dates(ax, classes.dates)
    footnote(ax, *scene.footnotes, SPREAD_NOTE * is_spread, left_out=classes.left_out)
    legend(ax)
    return ax


def _caption_piles(ax: Axes, classes: LabelledPoints, captions: list[tuple[float, str, Floats]]) -> None:
    names = labels(spoken(classes.names), SHORT_LABEL)
    for place, shared, totals in captions:
        lines = [label(shared), *(f"{name}: {total:,.0f}" for name, total in zip(names, totals, strict=True))]
        ax.text(place, 0.99, "\n".join(lines), transform=ax.get_xaxis_transform(), ha="center", va="top", size="small")
    if captions:
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + _HEADROOM * (high - low))


def _across_and_up(scene: Scene) -> tuple[Floats, Upwards]:
    """Return each row's distance from the plane, or else its place in the widest direction; and a second axis."""
    X, model = scene.classes.X, scene.model
    if model is not None and scene.space != Linear():
        across = model.decision_function(X) * scene.margin
        across = across if scene.margin else widest_image_direction(X, scene.space, across)
        return across, Upwards(widest_image_direction(X, scene.space, across), "widest other direction")
    if (plane := scene.plane) is not None:
        w, across = plane.normal, plane.signed_distance(X, norm=scene.norm)
    else:
        w = widest_direction(X, np.zeros(X.shape[1]))
        across = X @ w
    return across, upwards(scene.classes, across, w)
