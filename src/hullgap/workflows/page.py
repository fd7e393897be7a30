"""Writing a checked file's page. Importing this needs the extra for plots."""

from hullgap.files.writing import replacing
from hullgap.plot.images import report_pictures
from hullgap.views.page import report_page
from hullgap.workflows.check import CheckedFile


def write_page(path: str, checked: CheckedFile) -> None:
    """Write the verdicts, the suspect rows, and pictures in the scale in which the distances were measured."""
    report, naming, source, data, design = checked
    page = report_page(report, naming, source, data, *report_pictures(report, design, data.y))
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))
