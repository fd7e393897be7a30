"""Writing a checked file's page. Importing this needs the extra for plots."""

from dataclasses import replace
from functools import partial

import numpy as np

from hullgap.files.scaling import Scaling
from hullgap.files.writing import replacing
from hullgap.geometry import Hyperplane, Norm
from hullgap.kernels import Linear
from hullgap.plot.charts import class_pairs
from hullgap.plot.images import rendered
from hullgap.plot.pages import MAX_PAIRS, figure_html, pair_slides, slide_parts
from hullgap.plot.points import LabelledPoints, labelled, standardised
from hullgap.results import Verdict
from hullgap.separability.report import PairReport, Report
from hullgap.views.page import Pictures, report_page
from hullgap.workflows.check import CheckedFile

_MAX_BOXED_SUSPECTS = 8


def write_page(path: str, checked: CheckedFile) -> None:
    """Write the verdicts, the suspect rows, and pictures of some pairs, the inseparable ones first."""
    report, naming, source, data, _ = checked
    order = sorted(range(len(report.pairs)), key=lambda index: report.pairs[index].verdict == Verdict.SEPARABLE)
    classes = _as_checked(checked)
    figures = {index: _figure_of(report, report.pairs[index], classes) for index in order[:MAX_PAIRS]}
    matrix = rendered(partial(class_pairs, replace(report, left_out=""))) if len(report.pairs) > 1 else None
    page = report_page(report, naming, source, data, Pictures(matrix, figures, *slide_parts()))
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _as_checked(checked: CheckedFile) -> LabelledPoints:
    """Return the rows in the scale in which the distances were measured."""
    report, naming, _, data, design = checked
    classes = replace(labelled(design.X, data.y, data.weights), columns=design.names, dates=design.dates)
    if isinstance(report.kernel, Linear):
        return standardised(classes, design) if report.scale == "standard" else classes
    if naming.scale in (None, "none"):
        return classes
    scaling = Scaling.fitted(data.X, data.layout.is_numeric, naming.scale)  # which made the design's rows
    products = 0, design.X.shape[1] - data.X.shape[1]  # interactions, which have no units but those of their factors
    centre, spread = np.pad(scaling.centre, products), np.pad(scaling.spread, products, constant_values=1)
    return replace(classes, scaling=Scaling(scaling.kind, centre, centre, spread))


def _figure_of(report: Report, pair: PairReport, classes: LabelledPoints) -> str:
    first, second = pair.classes
    both = classes.pair(classes.names.index(first), None if second is None else classes.names.index(second))
    tangent = None
    if pair.verdict == Verdict.TOUCHING and pair.plane is not None:  # it is positive on the first class
        normal, offset = pair.plane.normal, pair.plane.offset
        tangent = Hyperplane(-normal * both.spread, float(normal @ both.centre) - offset)
    norm, suspects = Norm(report.norm, report.norm_weights), (pair.suspects or [])[:_MAX_BOXED_SUSPECTS]
    marks = {"suspects": suspects, "witnesses": _witnesses(pair, both), "tangent": tangent}
    return figure_html(pair_slides(both, len(report.pairs), norm, report.kernel, **marks))  # type: ignore[arg-type]


def _witnesses(pair: PairReport, both: LabelledPoints) -> list[int]:
    """Return the rows of the shared point or of the nearest points, so that a sample has the verdict of all."""
    rows = list(pair.proof_rows)
    for code, shares in enumerate(pair.distance.coefficients if pair.distance else ()):
        if shares is not None:
            rows += both.positions[both.codes == code][shares > 0].tolist()
    return rows
