"""Colours, markers and labels that all pictures share."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from hullgap.arrays import Floats, Ints
from hullgap.plot.names import label, labels
from hullgap.text import plain

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C6D31", "#555555")  # for any eyes
MARKERS = "o^sDvP"
INK = "#222222"

_MAX_MARKERS = 4000  # per class
_MARKERS_AREA = 4000  # square points for all together, within these limits for each
_SMALLEST_MARKER, _LARGEST_MARKER = 4, 22
_RING_AREA = 3  # in markers' areas
_AREA_PER_LINE_WIDTH = 30
_LEGEND_ROWS = 24
_FEWEST_DATES = 3
_FOOTNOTE_WIDTH = 95  # characters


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


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def scatter(ax: Axes, points: Floats, names: Sequence[Any], codes: Ints, keep: Any = ()) -> None:
    """Draw the points by class. Large classes are thinned out, apart from the rows in ``keep``."""
    size = _marker_size(points)
    for index, name in enumerate(labels(names)):
        rows = np.flatnonzero(codes == index)
        stride = max(math.ceil(len(rows) / _MAX_MARKERS), 1)
        shown = np.union1d(rows[::stride], np.intersect1d(rows, keep)[:_MAX_MARKERS]).astype(int)
        text = name + (f" ({len(shown):,} of {len(rows):,})" if len(shown) < len(rows) else "")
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


def footnote(ax: Axes, *sentences: str, left_out: str = "") -> None:
    """Put the sentences under the picture, and say what was left out of it."""
    every = [*sentences, f"With {left_out} left out." * bool(left_out)]
    lines = [label(line, _FOOTNOTE_WIDTH) for each in every for line in textwrap.wrap(plain(each), _FOOTNOTE_WIDTH)]
    if lines:
        place = {"xycoords": ("axes fraction", ax.xaxis.label), "xytext": (0, -6), "textcoords": "offset points"}
        ax.annotate("\n".join(lines), (0, 0), va="top", fontsize="small", **place)  # type: ignore[arg-type]


def show_dates(ax: Axes, dates: Iterable[str]) -> None:
    """Put dates on any axis that is named for one of those columns. Matplotlib too counts days since 1970."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_label_text() in map(label, dates):
            axis.set_major_locator(locator := AutoDateLocator(minticks=_FEWEST_DATES))  # type: ignore[no-untyped-call]
            axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
