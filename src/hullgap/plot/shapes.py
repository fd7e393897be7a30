"""Convex sets in the plane, and what lies between two of them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hullgap.arrays import Floats
from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.geometry import Ball, Hyperplane
from hullgap.geometry.norms import any_norm
from hullgap.geometry.sets import convex_set
from hullgap.geometry.supports import support_of
from hullgap.plot.style import INK, axes, colour, legend
from hullgap.separability.distance import distance

_MAX_CORNERS = 500
_FIRST_ANGLES = np.arange(5) * np.pi / 2 + 0.1  # once round, and off the axes, where a box has ties
_HIDDEN = 3e-4  # of a body's size, the bulge that an edge may cut off
_LINE_LENGTH = 4  # in sizes of the picture


@documented
def bodies(A: Any, B: Any, *, norm: Any = 2, ax: Axes | None = None) -> Axes:
    """Two convex sets in the plane, with their nearest points and the slab between them, or their common tangent.

    Parameters
    ----------
    A : array or ConvexSet
        The first set. Rows stand for their convex hull.
    B : array or ConvexSet
        The second.
    norm, ax

    Returns
    -------
    Axes
        The picture's.

    Examples
    --------
    >>> import hullgap
    >>> from hullgap.geometry import Ball
    >>> hullgap.plot.bodies(Ball([0, 0], 1), Ball([3, 0], 2)).get_title()
    'The sets touch'
    """
    sets = convex_set(A), convex_set(B)
    if any(body.dimension != 2 for body in sets):
        raise InputError(
            f"This picture needs sets in the plane, not in {sets[0].dimension} and {sets[1].dimension} dimensions."
        )
    gap = distance(*sets, norm=norm)
    ax = axes(ax)
    assert gap.points is not None
    for index, (name, body) in enumerate(zip("AB", sets, strict=True)):
        shade = colour(index)
        ax.fill(*outline(body).T, facecolor=f"{shade}44", edgecolor=shade, label=name)
    if gap.value and gap.direction is not None:
        draw_slab(ax, np.array(gap.points), gap.direction, gap.value, norm)
        title = f"The sets are {gap.value:.3g} apart"
    elif gap.planes:
        draw_line(ax, gap.planes[0], "common tangent")
        ax.plot(*gap.points[0], "o", color=INK, markersize=5, label="point of contact")
        title = "The sets touch"
    else:
        ax.plot(*gap.points[0], "o", color=INK, markersize=5, label="a point of both")
        title = "The sets overlap"
    ax.set(aspect="equal", title=title)
    legend(ax)
    return ax


def outline(body: Any) -> Floats:
    """Return a polygon of support points, refined wherever an edge hides another corner."""
    corners = [support_of(body, np.array([np.cos(angle), np.sin(angle)])) for angle in _FIRST_ANGLES]
    size = np.ptp(corners, axis=0)
    index = 0
    while index < len(corners) - 1 and len(corners) < _MAX_CORNERS:
        edge = corners[index + 1] - corners[index]
        outward = np.array([edge[1], -edge[0]])
        point = support_of(body, outward) if edge.any() else corners[index]
        if (point - corners[index]) @ outward > _HIDDEN * np.abs(outward) @ size:
            corners.insert(index + 1, point)
        else:
            index += 1
    return np.array(corners)


def draw_slab(ax: Axes, nearest: Floats, w: Floats, width: float, norm: Any) -> None:
    """Draw two nearest points, the norm's ball that touches both, and the slab with normal ``w`` between them."""
    norm = any_norm(norm)
    middle = nearest.mean(axis=0)
    name = "ball of the norm" if np.isnan(norm.p) or norm.weights else f"ball of norm {norm.p:g}"
    ball = outline(Ball(middle, width / 2, norm=norm))
    ax.fill(*ball.T, facecolor="white", edgecolor=INK, linewidth=1, zorder=2, label=name)
    ax.plot(*nearest.T, "-o", color=INK, markersize=5, linewidth=1, zorder=5, label="nearest points")
    along = _across_the_picture(ax, w)
    corners = np.array([nearest[0] - along, nearest[0] + along, nearest[1] + along, nearest[1] - along])
    ax.fill(*corners.T, facecolor="#00000012", edgecolor=INK, linestyle="--", linewidth=0.8, zorder=1, label="slab")
    draw_line(ax, Hyperplane(w, w @ middle), "bisector")


def draw_line(ax: Axes, plane: Hyperplane, name: str) -> None:
    along = _across_the_picture(ax, plane.normal)
    middle = plane.nearest_point(np.mean([ax.get_xlim(), ax.get_ylim()], axis=1))
    ax.plot(*np.transpose([middle - along, middle + along]), color=INK, linewidth=1, label=name)


def _across_the_picture(ax: Axes, normal: Floats) -> Floats:
    """Fix the picture's limits, and return a step at right angles to the normal that is sure to leave them."""
    ax.autoscale_view()
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    size = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1).sum()
    return np.asarray(np.array([-normal[1], normal[0]]) / np.hypot(*normal) * size * _LINE_LENGTH)
