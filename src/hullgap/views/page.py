"""A report as one HTML page that needs no other file."""

import base64
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from hullgap.arrays import dense
from hullgap.errors import MissingExtraError
from hullgap.files.cells import spelling
from hullgap.files.dataset import Dataset
from hullgap.files.libsvm import IndexedRows
from hullgap.files.table import Table
from hullgap.results import Verdict
from hullgap.separability.report import Report, basis, facts, heading, overall_facts, pair_name
from hullgap.separability.wording import Source
from hullgap.text import plain

try:
    import jinja2
except ImportError:
    raise MissingExtraError("The HTML page", "plot") from None

_MEANINGS = {
    Verdict.SEPARABLE: "A plane has every row strictly on its own side.",
    Verdict.TOUCHING: "There is no margin, though a plane has no row on its wrong side.",
    Verdict.OVERLAPPING: "A point lies in the hulls of two classes, so no plane separates them.",
    Verdict.UNDECIDED: "Neither a margin nor a shared point was proved.",
}
_MAX_ROWS = 8
_MAX_COLUMNS = 30
_LONGEST_CELL = 60


class Pictures(NamedTuple):
    """The verdicts' ``matrix`` as a PNG, some pairs' ``figures`` as markup, and what those need of the page."""

    matrix: bytes | None
    figures: dict[int, str]
    style: str
    script: str
    policy: str


def report_page(report: Report, source: Source, file: Table | IndexedRows, data: Dataset, pictures: Pictures) -> str:
    places = _places_shown(file, data) if isinstance(file, Table) else []

    def cells(row: int) -> list[str]:
        if isinstance(file, Table):
            values = file.frame.iloc[int(np.searchsorted(file.lines, data.lines[row])), places].tolist()
        else:
            values = [data.y[row], *dense(data.X[[row]][:, :_MAX_COLUMNS])[0]]
        return [str(data.lines[row]), *(plain(spelling(value))[:_LONGEST_CELL] for value in values)]

    pairs = [
        {
            "name": pair_name(pair),
            "verdict": pair.verdict,
            "basis": basis(pair, source),
            "facts": facts(pair, source),
            "picture": pictures.figures.get(index),
            "suspects": [cells(row) for row in (pair.suspects or [])[:_MAX_ROWS]],
        }
        for index, pair in enumerate(report.pairs)
    ]
    columns = (
        list(file.frame.columns[places]) if isinstance(file, Table) else ["label", *data.layout.features[:_MAX_COLUMNS]]
    )
    template = jinja2.Environment(autoescape=True).from_string(
        (files("hullgap.views") / "page.html").read_text("utf-8")
    )
    return template.render(
        name=plain(file.name.replace("\\", "/").rpartition("/")[2]),
        verdict=report.verdict,
        left_out=report.left_out,
        heading=heading(report, source),
        meanings=_MEANINGS,
        matrix=base64.b64encode(pictures.matrix or b"").decode(),
        pictures=pictures,
        pairs=pairs,
        overall=overall_facts(report, source),
        columns=["line", *map(plain, columns)],
        notes=[plain(note) for note in data.notes if not _quotes_a_dropped_column(note, data)],
    )


def _places_shown(table: Table, data: Dataset) -> list[int]:
    """Return the label and the first of the columns that take part. A page is passed on, so it has no other's cells."""
    names = list(table.frame.columns)
    label = getattr(data.layout, "label", None)
    shown = [name for name in names if name != label and name not in data.account.columns][:_MAX_COLUMNS]
    return [place for place, name in enumerate(names) if name == label or name in shown]


def _quotes_a_dropped_column(note: str, data: Dataset) -> bool:
    """A column can be read, and remarked on, before it turns out to be mostly empty."""
    return any(f" {name}: " in note or note.startswith(f"warning: {name} has ") for name in data.account.columns)
