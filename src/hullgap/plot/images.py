"""Pictures as bytes, drawn without a window, for files and for the HTML page."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.figure import Figure

from hullgap.arrays import Array
from hullgap.columns import Columns
from hullgap.geometry import Hyperplane, Norm
from hullgap.kernels import Linear
from hullgap.plot.charts import class_pairs
from hullgap.plot.scenes import Scene, draw_both_spaces, draw_direction, draw_hulls, slab_model
from hullgap.plot.style import classes_of, label
from hullgap.results import Verdict
from hullgap.separability.design import Design
from hullgap.separability.report import PairReport, Report
from hullgap.text import PROGRAM

FORMATS = ("png", "svg", "pdf")

_MAX_PICTURES = 15
_MAX_BOXED_SUSPECTS = 8  # suspects
_SIZES = {1: (7.2, 4.6), 2: (12, 4.6)}  # in inches, by the number of panels


def rendered(draw: Callable[..., Any], format: str = "png") -> bytes:
    panels = 2 if getattr(draw, "func", None) is draw_both_spaces else 1
    figure, content = Figure(figsize=_SIZES[panels], layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots(1, panels))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # once for every letter; the boxes speak for themselves
        metadata = {"Software" if format == "png" else "Creator": PROGRAM}  # by which a later run knows its own
        figure.savefig(content, format=format, dpi=130, bbox_inches="tight", metadata=metadata)
    return content.getvalue()


def report_pictures(report: Report, design: Design, y: Array) -> tuple[bytes | None, dict[int, bytes]]:
    """Return the matrix of pairs, if there are several; and a picture for some pairs, the inseparable ones first."""
    order = sorted(range(len(report.pairs)), key=lambda index: report.pairs[index].verdict == Verdict.SEPARABLE)
    chosen = order[:_MAX_PICTURES] if isinstance(report.kernel, Linear) else []
    pictures = {index: rendered(pair_drawing(report, report.pairs[index], design, y)) for index in chosen}
    return rendered(partial(class_pairs, report)) if len(report.pairs) > 1 else None, pictures


def pair_drawing(report: Report, pair: PairReport, design: Design, y: Array) -> Callable[..., Any]:
    """Return the drawing of a pair, in the scale of its distances. One that touches is drawn with its own plane."""
    used = Columns.in_use(design.X)
    X, norm = used.narrowed(design.X), Norm(report.norm, report.norm_weights)._on_columns(used.kept)
    spread = design.spread(X) if report.scale == "standard" else np.ones(X.shape[1])
    first, second = pair.classes
    rows = np.flatnonzero((y == first) | (y == second) | (second is None))
    labels = y[rows] if second is not None else np.where(y == first, str(first), "the rest")
    classes = classes_of(X[rows] @ sp.diags_array(1 / spread), labels)
    names = [label(design.name_of(column)) + ("" if unit == 1 else " / sd") for column, unit in enumerate(spread[:2])]
    classes = classes._replace(columns=names)
    if pair.verdict == Verdict.TOUCHING and pair.plane is not None:
        normal = used.narrowed(pair.plane.normal[None])[0] * spread
        sign = 1 if classes.codes[(y[rows] == first).argmax()] else -1
        scene = Scene(classes, norm, pair.verdict, tangent=Hyperplane(sign * normal, sign * pair.plane.offset))
    else:
        scene = Scene(classes, norm, pair.verdict, slab_model(classes, norm))
    if X.shape[1] == 2 and isinstance(X, np.ndarray):
        return partial(draw_hulls, scene)
    return partial(draw_direction, scene, np.searchsorted(rows, (pair.suspects or [])[:_MAX_BOXED_SUSPECTS]))
