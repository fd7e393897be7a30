"""Pictures of the rows themselves: their hulls, and the slab between them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hullgap.arrays import Floats, Matrix, dense
from hullgap.estimators.hull_classifier import HullClassifier
from hullgap.geometry import Ball, ConvexSet, Hull, Norm
from hullgap.plot.style import INK, Classes, axes, classes_of, colour, legend, scatter


def hulls(X: Any, y: Any, *, norm: Any = 2, nu: float | None = None, ax: Axes | None = None) -> Axes:
    """Two classes in two columns: their hulls, nearest points and slab, and the norm's ball that touches both.

    Classes that overlap are shown with reduced hulls, by default a little past the critical nu.
    """
    classes, ax = classes_of(X, y, two=True, flat=True), axes(ax)
    points, model = dense(classes.X), _fitted(classes, norm, nu)
    mu = 2 / (model.nu_[0] * len(points)) if model.nu_[0] else None
    scatter(ax, points, classes, model.support_)
    for index in range(2):
        rows = points[classes.codes == index]
        ax.fill(*_outline(Hull(rows)).T, color=colour(index), alpha=0.1 if mu else 0.2, linewidth=0)
        if mu:
            ax.fill(*_outline(Hull(rows, mu=max(mu, 1 / len(rows)))).T, color=colour(index), alpha=0.35, linewidth=0)
    if mu:
        ax.fill([], [], color=INK, alpha=0.3, linewidth=0, label="reduced hulls")
    if margin := model.margin_[0]:
        nearest, w = model.nearest_points_[0], dense(model.coef_)[0]
        along = np.array([-w[1], w[0]]) / np.linalg.norm(w) * np.ptp(points, axis=0).sum() * 4
        ball = _outline(Ball(nearest.mean(axis=0), margin, norm=norm))
        ax.fill(
            *ball.T, facecolor="white", edgecolor=INK, linewidth=1, zorder=2, label=f"ball of norm {Norm(norm).p:g}"
        )
        ax.plot(*nearest.T, "-o", color=INK, markersize=5, linewidth=1, zorder=5, label="nearest points")
        ax.autoscale_view()
        limits = ax.get_xlim(), ax.get_ylim()
        corners = [nearest[0] - along, nearest[0] + along, nearest[1] + along, nearest[1] - along]
        ax.fill(
            *np.transpose(corners),
            facecolor="#00000012",
            edgecolor=INK,
            linestyle="--",
            linewidth=0.8,
            zorder=1,
            label="slab",
        )
        ax.plot(
            *np.transpose([nearest.mean(axis=0) + side * along for side in (-1, 1)]),
            color=INK,
            linewidth=1,
            label="bisector",
        )
        ax.set(xlim=limits[0], ylim=limits[1])
    is_alike = np.ptp(points, axis=0).max() < 8 * np.ptp(points, axis=0).min()
    ax.set(
        aspect="equal" if is_alike else "auto",
        xlabel=classes.columns[0],
        ylabel=classes.columns[1],
        title=_title(model),
    )
    legend(ax)
    return ax


def direction(
    X: Any, y: Any, *, norm: Any = 2, nu: float | None = None, highlight: Any = (), ax: Axes | None = None
) -> Axes:
    """Two classes in any number of columns, seen with the separating direction across, so the gap is true to scale.

    The rows at the positions ``highlight`` are ringed.
    """
    classes, ax = classes_of(X, y, two=True), axes(ax)
    model = _fitted(classes, norm, nu)
    w, margin = dense(model.coef_)[0], model.margin_[0]
    if margin:
        across = model.decision_function(classes.X) / Norm(norm).dual(w)
        ax.axvspan(-margin, margin, facecolor="#00000014", edgecolor=INK, linestyle="--", linewidth=0.8, label="slab")
        ax.axvline(0, color=INK, linewidth=0.8)
    else:
        w = _widest_direction(classes.X, np.zeros(len(w)))
        across = classes.X @ w
    up = classes.X @ _widest_direction(classes.X, w) if len(w) > 1 else np.linspace(0, 1, len(across))
    points, rings = np.column_stack([across, up - up.mean()]), np.asarray(highlight, np.int64)
    scatter(ax, points, classes, np.r_[rings, model.support_])
    if len(rings):
        ax.scatter(
            points[rings, 0], points[rings, 1], s=90, facecolors="none", edgecolors=INK, zorder=4, label="suspects"
        )
    ax.set_xlabel("distance from the plane" if margin else "widest direction")
    ax.set(ylabel="widest other direction" if len(w) > 1 else "row order", title=_title(model))
    legend(ax)
    return ax


def _fitted(classes: Classes, norm: Any, nu: float | None) -> HullClassifier:
    return HullClassifier(norm=norm, nu=nu, tol=1e-3).fit(classes.X, classes.codes)


def _title(model: HullClassifier) -> str:
    if not model.margin_[0]:
        return "The reduced hulls meet at every nu"
    hulls = f"Reduced hulls (nu = {model.nu_[0]:.3g})" if model.nu_[0] else "Hulls"
    return f"{hulls} {2 * model.margin_[0]:.3g} apart"


def _outline(body: ConvexSet) -> Floats:
    """A polygon of support points, refined wherever an edge hides another corner."""
    corners = [body.support_point([np.cos(angle), np.sin(angle)]) for angle in np.arange(5) * np.pi / 2 + 0.1]
    size, index = np.ptp(corners, axis=0), 0
    while index < len(corners) - 1 and len(corners) < 500:
        edge = corners[index + 1] - corners[index]
        outward = np.array([edge[1], -edge[0]])
        point = body.support_point(outward) if edge.any() else corners[index]
        if (point - corners[index]) @ outward > 3e-4 * np.abs(outward) @ size:
            corners.insert(index + 1, point)
        else:
            index += 1
    return np.array(corners)


def _widest_direction(X: Matrix, normal: Floats) -> Floats:
    """The first principal direction at right angles to ``normal``, by power iteration."""
    unit = normal / (np.linalg.norm(normal) or 1.0)
    vector = np.random.default_rng(0).normal(size=len(normal))
    for _ in range(30):
        scores = X @ (vector - unit * (unit @ vector))
        vector = X.T @ (scores - scores.mean())
        vector /= np.linalg.norm(vector) or 1.0
    vector -= unit * (unit @ vector)
    return np.asarray(vector / (np.linalg.norm(vector) or 1.0))
