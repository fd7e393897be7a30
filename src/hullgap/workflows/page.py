"""Writing a checked file's page. Importing this needs the extra for plots."""

import scipy.sparse as sp

from hullgap.columns import Columns
from hullgap.files.streams import replacing
from hullgap.plot.images import report_pictures
from hullgap.views.page import report_page
from hullgap.workflows.check import CheckedFile


def write_page(path: str, checked: CheckedFile) -> None:
    """Write the verdicts, the suspect rows, and pictures in the scale in which the distances were measured."""
    report, naming, source, data, design = checked
    X = design.X
    axis_names = [design.name_of(column) for column in range(min(X.shape[1], 2))]
    X = Columns.in_use(X).narrowed(X)
    if report.scale == "standard":
        X = X @ sp.diags_array(1 / (spread := design.spread(X)))
        axis_names = [name if unit == 1 else f"{name} / sd" for name, unit in zip(axis_names, spread, strict=False)]
    page = report_page(report, naming, source, data, *report_pictures(report, X, data.y, axis_names))
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))
