"""Colours, markers and labels that all pictures share."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from hullgap.arrays import Floats, Ints, Matrix, as_points
from hullgap.errors import InputError
from hullgap.proofs.proof import encoded_labels
from hullgap.text import plain

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C6D31", "#555555")  # for any eyes
MARKERS = "o^sDvP"
INK = "#222222"

SHORT_LABEL = 20  # characters

_MAX_MARKERS = 4000  # per class
_MARKERS_AREA = 4000  # square points for all together, within these limits for each
_SMALLEST_MARKER, _LARGEST_MARKER = 4, 22
_RING_AREA = 3  # in markers' areas
_AREA_PER_LINE_WIDTH = 30
_LEGEND_ROWS = 24


class LabelledPoints(NamedTuple):
    """Checked rows, each with its place among the ``names``; and labels for the axes."""

    X: Matrix
    names: list[Any]
    codes: Ints
    columns: list[str]


def classes_of(X: Any, y: Any, *, two: bool = False, flat: bool = False) -> LabelledPoints:
    points = as_points(X, "X")
    names, codes = encoded_labels(y, points.shape[0])
    if two and len(names) != 2:
        raise InputError(f"This picture shows two classes, but there are {len(names)}. Select two (--classes).")
    if flat:
        require_two_columns(points, ", or draw the direction")
    return LabelledPoints(points, names, codes, column_labels(X))


def require_two_columns(points: Matrix, other_cure: str = "") -> None:
    if points.shape[1] != 2:
        raise InputError(
            f"This picture needs two columns, but there are {points.shape[1]}. Select two (--columns){other_cure}."
        )


def column_labels(X: Any) -> list[str]:
    return [label(name) for name in X.columns] if hasattr(X, "columns") else ["x0", "x1"]


def like_rows_of(X: Any, rows: Floats) -> Any:
    """Return the rows as a frame with the columns of ``X``, if that is a frame."""
    return type(X)(rows, columns=X.columns) if hasattr(X, "columns") else rows


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(value: Any, most: int = 32) -> str:
    """Return a user's text, short, and safe from being read as mathematics or as a hidden legend entry."""
    text = plain(value)
    text = text if len(text) <= most else text[: most - 1] + "\u2026"
    return (f" {text}" if text.startswith("_") else text).replace("$", r"\$")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def scatter(ax: Axes, points: Floats, classes: LabelledPoints, keep: Any = ()) -> None:
    """Draw the points by class. Large classes are thinned out, apart from the rows in ``keep``."""
    size = _marker_size(points)
    for index, name in enumerate(classes.names):
        rows = np.flatnonzero(classes.codes == index)
        stride = max(math.ceil(len(rows) / _MAX_MARKERS), 1)
        shown = np.union1d(rows[::stride], np.intersect1d(rows, keep)[:_MAX_MARKERS]).astype(int)
        text = label(name) + (f" ({len(shown):,} of {len(rows):,})" if len(shown) < len(rows) else "")
        marker = MARKERS[index % len(MARKERS)]
        ax.scatter(
            points[shown, 0],
            points[shown, 1],
            s=size,
            color=colour(index),
            marker=marker,
            alpha=0.75,
            linewidths=0,
            label=text,
            zorder=3,
        )


def mark_support(ax: Axes, points: Floats, support: Any, name: str = "support vectors") -> None:
    """Ring the rows at those positions."""
    if len(support):
        rows = points[support[:_MAX_MARKERS]]
        size = _marker_size(points)
        style: dict[str, Any] = {
            "facecolors": "none",
            "edgecolors": INK,
            "linewidths": size / _AREA_PER_LINE_WIDTH,
            "zorder": 4,
        }
        ax.scatter(rows[:, 0], rows[:, 1], s=_RING_AREA * size, label=f"{name} ({len(support):,})", **style)


def _marker_size(points: Floats) -> float:
    return float(np.clip(_MARKERS_AREA / len(points), _SMALLEST_MARKER, _LARGEST_MARKER))


def legend(ax: Axes, handles: Any = None) -> None:
    """Put the legend to the right of the picture."""
    columns = 1 + len(ax.collections) // _LEGEND_ROWS
    ax.legend(
        handles=handles, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small", ncols=columns
    )
