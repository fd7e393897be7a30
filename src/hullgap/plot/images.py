"""Pictures as bytes, drawn without a window, for files and for the HTML page."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hullgap.arrays import Array, Matrix
from hullgap.kernels import Linear
from hullgap.plot.charts import class_pairs
from hullgap.plot.scenes import direction, hulls
from hullgap.results import Verdict
from hullgap.separability.report import Report

FORMATS = ("png", "svg", "pdf")

_MOST_PICTURES, _MOST_RINGS = 15, 8


def rendered(draw: Callable[..., Any], format: str = "png") -> bytes:
    figure, content = Figure(figsize=(7.2, 4.6), layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # once for every letter; the boxes speak for themselves
        figure.savefig(content, format=format, dpi=130, bbox_inches="tight")
    return content.getvalue()


def report_pictures(report: Report, X: Matrix, y: Array, columns: list[str]) -> tuple[bytes | None, dict[int, bytes]]:
    """The matrix of pairs, if there are several; and a picture for some pairs, the inseparable ones first."""
    import pandas as pd

    pictures, norm = {}, report.norm
    order = sorted(range(len(report.pairs)), key=lambda index: report.pairs[index].verdict == Verdict.SEPARABLE)
    for index in order[:_MOST_PICTURES] if isinstance(report.kernel, Linear) else ():
        pair = report.pairs[index]
        first, second = pair.classes
        rows = np.flatnonzero((y == first) | (y == second) | (second is None))
        labels = y[rows] if second is not None else np.where(y == first, str(first), "the rest")
        if X.shape[1] == 2 and isinstance(X, np.ndarray):
            draw = partial(hulls, pd.DataFrame(X[rows], columns=columns), labels, norm=norm)
        else:
            draw = partial(
                direction,
                X[rows],
                labels,
                norm=norm,
                highlight=np.searchsorted(rows, (pair.suspects or [])[:_MOST_RINGS]),
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The reduced hulls of classes")  # the picture's title says so
            pictures[index] = rendered(draw)
    return rendered(partial(class_pairs, report)) if len(report.pairs) > 1 else None, pictures
