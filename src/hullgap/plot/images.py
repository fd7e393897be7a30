"""Pictures as bytes, drawn without a window, for files and for the HTML page."""

import io
import warnings
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from hullgap.plot.scenes import draw_both_spaces
from hullgap.text import PROGRAM

FORMATS = ("png", "svg", "pdf")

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
